"""A block's polynomials: solved in floats, and refined in the batch's own precision."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Array, Floats
from spectral.engine import radau
from spectral.engine.backends.layout import Layout
from spectral.engine.backends.primitives import LANES
from spectral.engine.batch import Batch
from spectral.engine.collocation import algebra
from spectral.engine.collocation.elimination import factor_shapes
from spectral.engine.collocation.entries import Tier
from spectral.engine.collocation.pencils import Pencil
from spectral.engine.radau import DEGREE
from spectral.formulas.tables import Precision

FURTHER_SWEEPS = 3
"""After the first two. A block that needs more is too ill-conditioned, and fails."""
_CONVERGED = {Precision.FLOAT: 1e-9, Precision.WIDE: 1e-13}
"""After a correction this small, the next would be under the rounding or the local error."""
_SECONDS_PER_PRODUCT = 5e-11
"""In a kernel's elimination, roughly. It only decides whether threads are worth waking."""
_FLOATS = np.zeros(0)
"""Asks a `Layout` for plain floats, whatever the batch's precision."""


class Equations(NamedTuple):
    """Of one tier, as `algebra` states them."""

    tier: Tier
    terms: Array
    """[power, point, row, column]."""
    powers: Array
    """[trajectory, power], packed."""
    differences: Array
    modes: int
    """Past so many, all entries are zero."""


class Polynomials:
    """Its arrays are packed, and serve for one block after another."""

    def __init__(
        self, batch: Batch, layout: Layout, count: int, entries: int, nudge: float
    ) -> None:
        """For the batch's first `count` trajectories."""
        self.batch, self.layout, self.nudge = batch, layout, nudge
        self.patterns = batch.trajectories.patterns[:count]
        self.start, self.change = (layout.zeros(batch.moments, count, entries) for _ in range(2))
        self.rise = layout.zeros(batch.moments, count, DEGREE, entries)
        self.sizes = layout.zeros(_FLOATS, len(algebra.FIELDS), entries)
        arrays = self.start, self.rise, self.change, self.sizes
        self.views = [layout.view(x) for x in arrays]
        self._uncoupled = np.zeros((0, 0)), np.zeros((0, 0)), layout.zeros(_FLOATS, 0, 0)
        # Each thread has its own, by its first pack.
        self._factors = cache(partial(_factors, layout))
        self._workspace = cache(partial(_workspace, layout, self.start))

    def begin(self, start: Array) -> None:
        """From [trajectory, entry, mode]."""
        self.layout.pack(start[:, :, None], self.start)
        self.rise[...], self.change[...], self.sizes[...] = 0, 0, 0

    def solve(self, equations: Equations) -> None:
        """For modes that know nothing of each other."""
        own = rounded(equations.terms[..., : equations.tier.unknowns])
        refine = self.refiner(equations, own, *self._uncoupled)
        refine(range(2), fresh=True)
        for sweep in range(2, 2 + FURTHER_SWEEPS):
            if self.converged:
                break
            refine(range(sweep, sweep + 1), fresh=self.layout.packs_per_trajectory > 1)

    @property
    def converged(self) -> bool:
        return not self.sizes[:, algebra.UNCONVERGED].any()

    def refiner(
        self, equations: Equations, own: Floats, seen: Floats, pushes: Floats, totals: Floats
    ) -> Callable[..., None]:
        """A function that takes some sweeps of `algebra.refine`.

        `own` has the terms of a mode's matrix.
        """
        tier, terms, powers, differences, modes = equations
        layout = self.layout._replace(modes=modes) if self.layout.compiled else self.layout
        pencil = Pencil.of(own, rounded(differences), tier.differing)
        nudged = terms + terms * (self.nudge * tier.nudges[self.patterns])
        shared = (
            (tier.entries, layout.coefficients(nudged), layout.coefficients(differences)),
            (*pencil[:2], *map(layout.coefficients, pencil[2:])),
            (layout.coefficients(seen), pushes),
            layout.coefficients(radau.CHECKS),
            _CONVERGED[self.batch.precision],
        )
        by_pack = *self.views, layout.view(powers), layout.view(totals)

        def arguments(packs: slice) -> tuple[object, ...]:
            arrays = tuple(x[packs] for x in by_pack)
            kept = len(arrays[0]) if len(pushes) else 1
            factors = self._factors(packs.start, kept, pencil.differing)
            sizes = pencil.differing, tier.unknowns, len(tier.entries)
            return arrays, factors, self._workspace(packs.start, *sizes), *shared

        seconds = _SECONDS_PER_PRODUCT * layout.modes * (DEGREE * pencil.differing) ** 3 / 3
        bound = layout.bound(algebra.refine, arguments, seconds)

        def refine(sweeps: range, *, fresh: bool = False, repeated: bool = False) -> None:
            bound(sweeps.start, sweeps.stop, fresh, repeated)

        return refine

    def unpacked(self, packed: Array) -> Array:
        """[..., mode]."""
        return self.layout.unpack(packed)[..., 0, :]


def _factors(layout: Layout, _: int, packs: int, differing: int) -> tuple[Array, ...]:
    """For so many packs."""
    layout = layout._replace(modes=packs * LANES) if layout.compiled else layout
    return tuple(layout.view(layout.zeros(_FLOATS, *x)) for x in factor_shapes(differing))


def _workspace(
    layout: Layout, like: Array, _: int, differing: int, unknowns: int, entries: int
) -> tuple[Array, ...]:
    shapes = (DEGREE, unknowns), (DEGREE, unknowns), (DEGREE * differing,)
    return layout.scratch(like, DEGREE, entries), *(layout.scratch(_FLOATS, *x) for x in shapes)
