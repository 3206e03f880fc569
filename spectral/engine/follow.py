"""Taking a batch through a whole run, each stretch by the solver that costs least."""

from typing import Any, NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Floats
from spectral.engine.backends import dispatch
from spectral.engine.batch import NUDGES, Batch, Solver, Start, check_work, spread_of
from spectral.engine.run import Run
from spectral.engine.smooth.coupled import CoupledMarch
from spectral.engine.smooth.independent import FAINT_VARIANCE, IndependentMarch
from spectral.engine.smooth.march import shortest_block
from spectral.engine.stages.independent import Independent
from spectral.engine.steps.coupled import Coupled
from spectral.formulas.tables import Precision

LONG = 10**5
"""About the most updates that a stretch costs when blocks can solve it."""

_FEWEST_BLOCKS = 6
_MODES_AT_ONCE, _MODES_ALIKE = 2**12, 2**8
_TRUSTED_VARIANCE_ERROR = 1e-6
"""Past this the error is no longer linear in the nudge, and its estimate means nothing."""


class Estimate(NamedTuple):
    """Arrays [mean or variance, report, mode]. The variance is times λ and per unit of σ².

    Where the numbers cannot be trusted at all, the values are 0 and the errors infinite.
    """

    value: Floats
    error: Floats


def check_independent_work(run: Run, modes: int, solver: Solver) -> None:
    advice = "Use a named schedule or a formula in place of listed rates, or a smaller dimension."
    check_work(run, modes, run.updates(LONG if solver.blocks else None), advice)


def estimate(run: Run, start: Start, precision: Precision, solver: Solver) -> Estimate:
    """Independent modes, in floats or double-doubles."""
    modes = len(start.eigenvalues)
    smooth = any(segment.smooth for segment in run.segments)
    most = modes if not smooth and dispatch.compiles(solver.engine) else _MODES_AT_ONCE
    order: Any = slice(None)
    if smooth:  # modes of like speed need the same few blocks
        order = np.argsort(start.eigenvalues)
        most = _MODES_ALIKE if 1.25 * _MODES_ALIKE < modes < most else most
    start, parts = start.select(order), []
    for last in range(modes, 0, -most)[::-1]:
        batch = Independent(run, start.select(slice(max(last - most, 0), last)), precision, solver)
        parts.append(follow(batch).reported)
    copies = np.concatenate(parts, axis=-1)
    copies[..., order] = copies.copy() if smooth else copies
    divisors = np.array(run.divisors, dtype=np.float64)[:, None] ** [[[1]], [[2]]]
    with np.errstate(all="ignore"):
        value = rounded(copies[..., 0, :]) / divisors
        error = spread_of(copies) / divisors + NUDGES[Precision.FLOAT] * np.abs(value)
        linear = max(_TRUSTED_VARIANCE_ERROR, solver.tolerance)
        trusted = error[1] <= linear * value[1] + FAINT_VARIANCE
        trusted &= np.isfinite(error[0]) & np.isfinite(value[1])
    if not trusted.all():
        value[:, ~trusted], error[:, ~trusted] = 0, np.inf
    return Estimate(value, error)


def follow(batch: Any) -> Any:
    for segment in batch.run.segments:
        march = _march_for(batch, segment.smooth)
        stretches: Any = [(segment.start, segment.stop, False)]
        if march:
            stretches = segment.stretches(_FEWEST_BLOCKS * shortest_block(batch))
        for start, stop, long in stretches:
            if batch.overflowed:
                return batch
            if long:
                march(batch, segment, start, stop).finish()
            else:
                batch.take_steps(segment, start, stop)
    return batch


def _march_for(batch: Batch, smooth: bool) -> Any:
    if not batch.solver.blocks or batch.precision is Precision.BALL:
        return None
    if isinstance(batch, Coupled):
        return len(batch.eigenvalues) == 1 and CoupledMarch
    return smooth and IndependentMarch
