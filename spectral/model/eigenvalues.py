"""From a caller's arrays or matrices to a checked, listed spectrum."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.model.spectra import Listed, unit_weights

NEGATIVE_POLICIES = ("drop", "abs")


class Given(NamedTuple):
    """A listed problem's own numbers: floats, or fractions where floats would round them."""

    eigenvalues: Any
    target: Any
    weights: Any
    start: Any = None
    spread: Any = None
    """The standard deviation of the start."""
    noise: Any = None
    test: Any = None
    """The eigenvalues of the additive noise and of the test loss, if they have their own."""
    way: Any = None
    """target − start, where it is known to more digits than that difference has."""
    basis: Any = None
    """[mode, coordinate], if it came from a dense Hessian or a draw of features."""
    power: Fraction = Fraction(1)
    """A preconditioner raises the eigenvalues to this."""

    def select(self, index: Any) -> "Given":
        return Given._make([*(x if x is None else x[index] for x in self[:-1]), self.power])

    def scales(self) -> Floats:
        """What the preconditioner multiplies the weights by."""
        eigenvalues = np.asarray(self.eigenvalues, np.float64)
        return np.where(eigenvalues > 0, eigenvalues, 1) ** float((1 - self.power) / 2)

    def mean_way(self) -> Floats:
        """From the mean start to the optimum, before any preconditioner."""
        if self.way is not None:
            return np.asarray(self.way)
        return np.asarray(self.target if self.start is None else self.target - self.start, float)

    def in_floats(self) -> tuple[Listed, Floats, Floats | None]:
        """The spectrum, the optimum and the start, in the preconditioned coordinates."""
        eigenvalues, optimum, weights = (np.asarray(x, np.float64) for x in self[:3])
        start, noise, test = (
            None if x is None else np.asarray(x, np.float64)
            for x in (self.start, self.noise, self.test)
        )
        with np.errstate(all="ignore"):
            way = optimum if start is None else self.mean_way()
            way = way if self.spread is None else np.hypot(way, self.spread)
            if self.power != 1:
                scales = self.scales()
                eigenvalues = np.where(eigenvalues > 0, eigenvalues ** float(self.power), 0)
                way, optimum = way * scales, optimum * scales
                start = None if start is None else start * scales
                noise, test = (None if x is None else x / scales / scales for x in (noise, test))
        for column in eigenvalues, way, optimum, weights, start, noise, test:
            if column is not None:
                column.flags.writeable = False
        spectrum = Listed(eigenvalues, way, weights, None, noise, test)
        if not math.isfinite(spectrum.risk_scale + spectrum.test_scale):
            raise SpectralError(
                "The initial risk ½ Σ λ·target² is past the float range. Rescale it."
            )
        return spectrum, optimum, start


def checked_spectrum(
    eigenvalues: ArrayLike,
    target: ArrayLike,
    weights: ArrayLike | None = None,
    negative: str | None = None,
    start: ArrayLike | None = None,
    *,
    noise_eigenvalues: ArrayLike | None = None,
    test_eigenvalues: ArrayLike | None = None,
    start_deviation: ArrayLike | None = None,
    basis: ArrayLike | None = None,
) -> Given:
    values = checks.array("eigenvalues", eigenvalues)
    if not values.size:
        raise SpectralError("eigenvalues is empty. Give at least one.")

    def column(name: str, given: Any, one_for_all: bool = True) -> Any:
        if one_for_all and not np.iterable(given):
            return np.broadcast_to(
                checks.unrounded(given, np.array([checks.real(name, given)])), values.shape
            )
        floats = checks.array(name, given)
        if len(floats) != len(values):
            raise SpectralError(
                f"The lengths differ: {len(values):,} eigenvalues, but {name} has "
                f"{len(floats):,} entries. Give one for each eigenvalue."
            )
        return checks.unrounded(given, floats if one_for_all else checks.non_negative(name, floats))

    def sizes(name: str, given: Any) -> Any:
        if given is None:
            return None
        checks.non_negative(name, np.asarray(found := column(name, given), np.float64))
        return found

    optimum = column("target", target)
    counts = unit_weights(values.size) if weights is None else column("weights", weights, False)
    first = None if start is None else column("start", start)
    if (spread := sizes("start_deviation", start_deviation)) is not None and first is None:
        first = np.zeros(values.size)
    others = (
        sizes("noise_eigenvalues", noise_eigenvalues),
        sizes("test_eigenvalues", test_eigenvalues),
    )
    given = Given(checks.unrounded(eigenvalues, values), optimum, counts, first, spread, *others)
    given = given._replace(basis=basis)
    return _without_negatives(given, values, negative)


def symmetric_matrix(name: str, values: ArrayLike, roundoff: float = 0.0) -> Floats:
    matrix = checks.array(name, values, ndim=2, most=limits.DENSE_DIMENSION)
    if matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise SpectralError(f"{name} must be a square matrix, but its shape is {matrix.shape}.")
    skew = np.abs(matrix - matrix.T)
    # An entry and its mirror may be long sums, added up in different orders.
    if skew.max() > np.clip(256 * roundoff, checks.ROUNDING, 0.01) * np.abs(matrix).max():
        row, column = np.unravel_index(skew.argmax(), skew.shape)
        raise SpectralError(
            f"{name} is not symmetric: entry ({row}, {column}) is {matrix[row, column]:g} and its "
            f"mirror is {matrix[column, row]:g}. If that is only noise, pass (M + M.T)/2."
        )
    return (matrix + matrix.T) / 2


def _without_negatives(given: Given, values: Floats, policy: str | None) -> Given:
    if policy is not None:
        checks.choice("negative", policy, NEGATIVE_POLICIES)
    if values.min() >= 0:
        return given
    if policy is None and (count := checks.clearly_negative(values)):
        raise SpectralError(
            f"{count:,} of the eigenvalues are negative beyond rounding (the lowest is "
            f"{values.min():g}), so the loss has no minimum. Add {option('negative', 'drop')} or "
            f"{option('negative', 'abs')}."
        )
    own = given.eigenvalues
    result = given._replace(eigenvalues=np.abs(own) if policy == "abs" else np.maximum(own, 0))
    if policy == "drop":
        result = result.select(values >= -checks.ROUNDING * values.max(initial=0))
    if not len(result.eigenvalues):
        raise SpectralError("Every eigenvalue is negative, so dropping them leaves nothing.")
    return result
