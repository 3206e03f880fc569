"""What a period of steps would do if it were repeated for ever, read from their product."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from spectral.arithmetic.bounded import Bounded
from spectral.arrays import COMPLEX_STEP, ROUNDOFF, Counts, Flags, Floats
from spectral.engine.frozen import Roots
from spectral.engine.linear_form import LR
from spectral.engine.system import SHARE, System
from spectral.formulas.expression import symbol
from spectral.formulas.profiles import Profile
from spectral.formulas.tables import Precision, tabulate

_NEUTRAL = 128 * ROUNDOFF
"""So little growth in a step is the rounding of an undamped mode."""


class Cycles(NamedTuple):
    """Some periods of a run, which answer as `Frozen` steps do. Arrays are [phase, row, 1, ...]."""

    change: Floats
    push: Floats
    query: Floats
    shares: Floats
    """[row, 1]."""
    unit: float

    @classmethod
    def at(
        cls,
        system: System,
        profiles: Mapping[str, Profile],
        starts: Counts,
        period: int,
        scales: Floats | None = None,
    ) -> "Cycles":
        """The periods from these steps on, each at each of any `scales` on the rate."""
        steps = starts[:, None] + np.arange(period, dtype=np.uint64)
        distinct, places = np.unique(steps, return_inverse=True)
        settings = np.array([x.at(distinct.astype(np.uint64))[places] for x in profiles.values()])
        factors = np.ones(1) if scales is None else scales
        settings = np.unique(settings, axis=1).repeat(len(factors), axis=1)
        values = dict(zip(profiles, settings, strict=True))
        values[LR] *= np.resize(factors, len(values[LR]))[:, None]

        def symbols(precision: Precision, rows: Any) -> dict[Any, Any]:
            lift = Bounded if precision is Precision.FLOAT else precision.lift
            return {name: lift(x.T.ravel()[rows]) for name, x in values.items()}

        (change, push, query), size = system.form, system.own_states
        entries = *(x for row in change for x in row), *push, *query, symbol(SHARE)
        flat = tabulate(entries, symbols, values[LR].size, Precision.FLOAT)
        table = flat[:, :-1].reshape(period, -1, 1, size + 2, size)
        shares = flat[:, -1].reshape(period, -1, 1).max(axis=0)
        parts = table[..., :size, :], table[..., size, :, None], table[..., size + 1, None, :]
        return cls(*parts, shares, float(system.unit))

    def rows(self, index: Any) -> "Cycles":
        change, push, query = (x[:, index] for x in self[:3])
        return Cycles(change, push, query, self.shares[index], self.unit)

    def stable(self, eigenvalues: Floats) -> Flags:
        """[row, mode]: no root of the product is outside the unit circle."""
        decay = self.roots(eigenvalues).decay.min(axis=0)
        return np.asarray(decay > -_NEUTRAL * self.period)

    @np.errstate(all="ignore")
    def roots(self, eigenvalues: Floats) -> Roots:
        """Of a whole period."""
        change = np.nan_to_num(self._product(eigenvalues), nan=np.inf).clip(-1e100, 1e100)
        moves = np.moveaxis(np.linalg.eigvals(change), -1, 0)
        growth = np.maximum(2 * moves.real + np.abs(moves) ** 2, -1 + ROUNDOFF)
        return Roots(-np.log1p(growth) / 2, np.abs(np.angle(1 + moves)))

    def gains(self, eigenvalues: Floats) -> Floats:
        """[row, mode]: the largest steady λ·variance at the gradient's point, under unit noise."""
        levels = np.ones((self.period, 1, len(eigenvalues)))
        return np.asarray(self.response(eigenvalues, eigenvalues)(levels).max(axis=0))

    def speeds(self, steps: int) -> Floats:
        """[row]: how far a slow mode moves in a step of so long a run, per unit of λ."""
        change = self._product(np.array([1j * COMPLEX_STEP / self.unit]))[:, 0]
        pace = self.period / max(steps, 1)
        shifted = pace * np.eye(change.shape[-1]) - change.real
        moved = np.linalg.solve(shifted, change.imag[..., :1] / COMPLEX_STEP)
        return np.asarray(np.abs(moved[:, 0, 0]) * self.unit / max(steps, 1))

    @property
    def period(self) -> int:
        return len(self.change)

    def pair_response(self, eigenvalues: Floats) -> Callable[[Floats], Floats]:
        """For a single row, and arrays [phase, mode, mode]."""
        steady = self.response(
            eigenvalues.repeat(len(eigenvalues)), np.tile(eigenvalues, len(eigenvalues))
        )
        return lambda levels: steady(levels.reshape(self.period, 1, -1)).reshape(levels.shape)

    @np.errstate(all="ignore")
    def response(self, left: Floats, right: Floats) -> Callable[[Floats], Floats]:
        """From levels of noise [phase, row, pair] to the steady moments.

        Those are of pairs of modes with these eigenvalues, at the gradient's point.
        """
        size, identity = self.change.shape[-1], np.eye(self.change.shape[-1])
        steps = [[identity + self._step(t, x) for x in (left, right)] for t in range(self.period)]
        strength = (left * self.unit) * (right * self.unit) * self.shares
        first, second = self._product(left), self._product(right)
        # A period changes the covariance S by E·S + S·Fᵀ + E·S·Fᵀ, which the noise has to undo.
        terms = (first, identity), (identity, second), (first, second)
        change = sum(np.einsum("...ik,...jl->...ijkl", *term) for term in terms)
        change = np.reshape(change, (*first.shape[:2], size * size, size * size))
        neutral = ~np.isfinite(np.linalg.slogdet(change)[1])
        inverse = np.linalg.inv(np.where(neutral[..., None, None], np.eye(size * size), change))

        def swept(covariance: Floats, levels: Floats) -> tuple[Floats, Floats]:
            seen = []
            for (a, b), push, query, level in zip(
                steps, self.push, self.query, levels, strict=True
            ):
                seen.append((query @ covariance @ query.mT)[..., 0, 0])
                noise = (level * strength)[..., None, None] * (push @ push.mT)
                covariance = a @ covariance @ b.mT + noise
            return covariance, np.array(seen)

        def steady_moments(levels: Floats) -> Floats:
            gathered, _ = swept(np.zeros_like(first), levels)
            steady = -inverse @ gathered.reshape(*inverse.shape[:-1], 1)
            moments = swept(steady.reshape(first.shape), levels)[1]
            return np.where(neutral & (moments != 0), np.inf, moments)

        return steady_moments

    def _step(self, phase: int, eigenvalues: Any) -> Any:
        """E as [row, mode, state, state]."""
        fed = self.push[phase] @ self.query[phase]
        return self.change[phase] + (eigenvalues * self.unit)[:, None, None] * fed

    def _product(self, eigenvalues: Any) -> Any:
        """Less the identity, which would round a slow mode's move away."""
        total = self._step(0, eigenvalues)
        for phase in range(1, self.period):
            step = self._step(phase, eigenvalues)
            total = total + step + step @ total
        return total
