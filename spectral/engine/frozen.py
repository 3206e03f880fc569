"""What a step would do if it were repeated for ever, read from its characteristic polynomial."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Counts, Flags, Floats
from spectral.budget import HUGE
from spectral.engine.segments import Segment
from spectral.engine.system import SHARE, System
from spectral.formulas.expression import symbol

_SHARE = symbol(SHARE)


class Roots(NamedTuple):
    """The step's eigenvalues μ = exp(−decay ± i·frequency), as arrays [root, row, mode]."""

    decay: Floats
    frequency: Floats


class Frozen(NamedTuple):
    """Some steps of a run. Polynomials are [coefficient, row, 1], as in `Characteristic`."""

    free: Floats
    fed: Floats
    passed: Floats
    shares: Floats
    unit: float

    @classmethod
    def at(
        cls, system: System, places: list[tuple[Segment, Counts]], rates: Floats | None = None
    ) -> "Frozen":
        """`places` has segments with times in them. With `rates`, each time is taken at each."""
        free, fed, passed = system.characteristic
        columns = (*free, *fed, *passed, _SHARE)

        def table(segment: Segment, times: Counts) -> Any:
            if rates is None:
                return segment.table(columns, times)
            return segment.table(
                columns, np.repeat(times, len(rates)), rates=np.tile(rates, len(times))
            )

        rows = np.concatenate([table(*place) for place in places]).T[..., None]
        size = len(free)
        return cls(
            rows[:size], rows[size : 2 * size], rows[2 * size : -1], rows[-1], float(system.unit)
        )

    def rows(self, index: Any) -> "Frozen":
        free, fed, passed, shares = (x[..., index, :] for x in self[:4])
        return Frozen(free, fed, passed, shares, self.unit)

    def polynomials(self, eigenvalues: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.free + self.fed * (eigenvalues * self.unit)

    def stable(self, eigenvalues: Floats) -> Flags:
        """[row, mode]: no root is outside the unit circle, or at −1."""
        pivots, _ = _routh(self.polynomials(eigenvalues))
        return np.asarray((pivots[0] > 0) & ~(pivots < 0).any(axis=0))

    def gains(self, eigenvalues: Floats) -> Floats:
        """[row, mode]: the steady λ·variance at the gradient's point, under unit noise."""
        numerator = self.passed * (eigenvalues * self.unit)
        pivots, energy = _routh(self.polynomials(eigenvalues), numerator, numerator)
        bounded = (pivots > 0).all(axis=0) & (energy >= 0)
        return np.where(numerator.any(axis=0), np.where(bounded, energy * self.shares, np.inf), 0)

    @property
    def period(self) -> int:
        return 1

    def pair_response(self, eigenvalues: Floats) -> Callable[[Floats], Floats]:
        """For one row: from the noise's covariances [1, mode, mode] to the steady ones."""
        own = self.gains(eigenvalues)[0]
        left, passed = self.polynomials(eigenvalues), self.passed * (eigenvalues * self.unit)
        right, numerator = left.swapaxes(1, 2), _product(passed, left.swapaxes(1, 2))
        _, energy = _routh(_product(left, right), numerator, numerator.swapaxes(1, 2))
        bound = np.sqrt(np.outer(own, own))  # Cauchy and Schwarz, where damping is all but lost
        gains = np.clip(np.nan_to_num(energy * self.shares), -bound, bound)
        np.fill_diagonal(gains, own)
        return lambda levels: gains * levels

    def roots(self, eigenvalues: Floats) -> Roots:
        with np.errstate(all="ignore"):
            w = _roots(self.polynomials(eigenvalues))
            x, y = w.real.copy(), np.abs(w.imag)
            decay = -np.log1p(np.maximum(4 * x / ((1 - x) ** 2 + y * y), -1 + 1e-9)) / 2
            frequency = np.arctan2(2 * y, 1 - (x * x + y * y))
        return Roots(np.where(np.isnan(decay), 0, decay.clip(-HUGE)), np.fmin(frequency, np.pi))

    def speeds(self, steps: int) -> Floats:
        """[row]: how far a slow mode moves in a step of so long a run, per unit of λ."""
        w = 1 / (2 * max(steps, 1) + 1)
        response = np.polyval(self.fed, w) / np.polyval(self.free, w)
        return np.asarray(np.abs(response[:, 0]) * self.unit / max(steps, 1))


def _routh(polynomials: Floats, *numerators: Floats) -> tuple[Floats, Any]:
    """The pivots of Routh's table, and with two numerators the sum over all steps of the product
    of their responses, by Åström's recursion.
    """
    a, energy = list(polynomials), 0.0
    tops = [list(numerator) for numerator in numerators]
    with np.errstate(all="ignore"):
        for k in range(len(a) - 1):
            if tops:
                energy = energy + tops[0][k] / a[k + 1] * (tops[1][k] / a[k])
            for row in a, *tops:
                for i in range(k + 2, len(a) - 1, 2):
                    row[i] = row[i] - row[k] / a[k + 1] * a[i + 1]
    return np.array(a), energy


def _product(first: Floats, second: Floats) -> Floats:
    result = np.zeros((len(first) + len(second) - 1, *np.broadcast(first[0], second[0]).shape))
    for place, coefficient in enumerate(first):
        result[place : place + len(second)] += coefficient * second
    return result


def _roots(a: Floats) -> Any:
    """With relative accuracy, also for those that are tiny beside the others."""
    if len(a) == 2:
        return (-a[1:] / a[0]).astype(complex)
    if len(a) == 3:
        square = a[1] ** 2 - 4 * a[0] * a[2]
        root = np.sqrt(np.abs(square)) * np.where(square < 0, 1j, 1)  # quicker than a complex one
        larger = -(a[1] + np.copysign(1, a[1]) * root) / 2
        return np.array([larger / a[0], a[2] / larger])
    companion = np.zeros((*a.shape[1:], len(a) - 1, len(a) - 1)) + np.eye(len(a) - 1, k=-1)
    companion[..., 0, :] = np.nan_to_num(
        np.moveaxis(-a[1:] / a[0], 0, -1), posinf=1e100, neginf=-1e100
    )
    w = np.moveaxis(np.linalg.eigvals(companion), -1, 0).astype(complex)
    slope = a[:-1] * np.arange(len(a) - 1, 0, -1)[:, None, None]
    for _ in range(2):
        w = w - np.nan_to_num(np.polyval(a, w) / np.polyval(slope, w), posinf=0, neginf=0)
    return w
