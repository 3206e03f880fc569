"""Which uncoupled modes go through a run together."""

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.engine.choice import LEAST_RADIANS, SHORTEST_STRETCH, Choice, Rung, Solver
from spectral.engine.frozen import Frozen
from spectral.engine.run import Run
from spectral.formulas.profiles import spread

_MODES_IN_CACHE = 2**11
_MODES_ALIKE = 2**8
"""Modes of like speed need the same few blocks, so some hundreds of nodes go in several batches."""
_BAND = 12
"""The ratio of the eigenvalues that oscillate together. Near a turning point the slowest holds up
the phase function, and the fastest sets the length of the other blocks."""
_LASTING = 4096
"""Oscillations that die within so many steps are as quickly stepped through."""
_FOLDS = 35
"""Of decay, after which an oscillation is under the tolerance."""


def batches(
    run: Run, eigenvalues: Floats, solver: Solver, rung: Rung
) -> tuple[Indices | None, list[int]]:
    """An order for the modes, unless any will do, and the sizes of the batches in it."""
    if not any(x.smooth and x.stop - x.start >= SHORTEST_STRETCH for x in run.segments):
        modes = len(eigenvalues)
        whole = Choice(run, solver, rung, modes).has_compiled_steps
        return None, _sizes(modes, modes if whole else _MODES_IN_CACHE)
    order = np.argsort(eigenvalues)
    bands = _bands(run, eigenvalues[order]) if solver.blocks != "never" else np.zeros(len(order))
    sizes = []
    for count in np.diff(np.flatnonzero(np.diff(bands, prepend=np.inf, append=np.inf))).tolist():
        few = 1.25 * _MODES_ALIKE < count < _MODES_IN_CACHE
        sizes += _sizes(count, _MODES_ALIKE if few else _MODES_IN_CACHE)
    return order, sizes


def _sizes(count: int, most: int) -> list[int]:
    whole, rest = divmod(count, most)
    return [rest] * bool(rest) + [most] * whole


def _bands(run: Run, ascending: Floats) -> Floats:
    """0 for modes that do not oscillate for long, and for the others a number for each band."""
    none = np.zeros(len(ascending))
    if (
        run.system.size != 2
        or not run.system.two_by_two
        or run.steps < _LASTING
        or not ascending[-1]
    ):
        return none
    # The product of the two roots is the same for every λ that is small.
    gaps = run.frozen.free[1] / run.frozen.free[0]
    if np.abs(gaps).min() * _LASTING > _FOLDS:
        return none
    bands = np.floor(
        np.log(ascending[-1] / np.fmax(ascending, np.finfo(float).tiny)) / np.log(_BAND)
    )
    names = np.unique(bands)
    radians, tops = np.zeros(len(names)), ascending[-1] / _BAND**names
    for segment in (x for x in run.segments if x.smooth and x.stop - x.start > _LASTING):
        times = spread(segment.stop - segment.start, 17) + np.uint64(segment.start)
        decay, frequency = (x[0, 1:] for x in Frozen.at(run.system, [(segment, times)]).roots(tops))
        lengths = np.diff(times).astype(np.float64)[:, None]
        alive = np.cumsum(decay * lengths, axis=0) - decay * lengths < _FOLDS
        radians += np.sum(frequency * np.fmin(lengths, _FOLDS / np.abs(decay)) * alive, axis=0)
    # With only a few blocks of the phase function, a batch of their own does not pay.
    lasting = radians[names.searchsorted(bands)] > 8 * LEAST_RADIANS
    return np.where(lasting, bands + 1, 0)
