"""From a caller's arrays or matrices to a checked, listed spectrum."""

import math

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.model.spectra import Listed, unit_weights

NEGATIVE_POLICIES = ("drop", "abs")


def checked_spectrum(
    eigenvalues: ArrayLike, target: ArrayLike, weights: ArrayLike | None, negative: str | None
) -> Listed:
    values = checks.array("eigenvalues", eigenvalues)
    if not values.size:
        raise SpectralError("eigenvalues is empty. Give at least one.")
    if np.isscalar(target):
        optimum: Floats = np.broadcast_to(checks.real("target", target), values.shape)
    else:
        optimum = checks.array("target", target)
    counts = unit_weights(values.size)
    if weights is not None:
        counts = checks.non_negative("weights", checks.array("weights", weights))
    for name, column in (("target", optimum), ("weights", counts)):
        if len(column) != len(values):
            raise SpectralError(
                f"The lengths differ: {len(values):,} eigenvalues, but {name} has "
                f"{len(column):,} entries. Give one for each eigenvalue."
            )
    spectrum = _without_negatives(Listed(values, optimum, counts), negative)
    if not math.isfinite(spectrum.risk_scale):
        raise SpectralError("The initial risk ½ Σ λ·target² is past the float range. Rescale it.")
    return spectrum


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


def _without_negatives(spectrum: Listed, policy: str | None) -> Listed:
    if policy is not None:
        checks.choice("negative", policy, NEGATIVE_POLICIES)
    values = spectrum.eigenvalues
    if values.min() >= 0:
        return spectrum
    if policy is None and (count := checks.clearly_negative(values)):
        raise SpectralError(
            f"{count:,} of the eigenvalues are negative beyond rounding (the lowest is "
            f"{values.min():g}), so the loss has no minimum. Add {option('negative', 'drop')} or "
            f"{option('negative', 'abs')}."
        )
    mended = np.abs(values) if policy == "abs" else np.maximum(values, 0)
    result = Listed(mended, spectrum.target, spectrum.weights)
    if policy == "drop":
        result = result.select(values >= -checks.ROUNDING * values.max(initial=0))
    if not result.size:
        raise SpectralError("Every eigenvalue is negative, so dropping them leaves nothing.")
    for column in (result.eigenvalues, result.target, result.weights):
        column.flags.writeable = False
    return result
