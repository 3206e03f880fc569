"""Taking modes through a whole run at one level of precision, and what comes of that."""

from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from spectral.arrays import Array
from spectral.budget import UNDERFLOWING, Estimate
from spectral.engine.batch import Batch, Start
from spectral.engine.batching import batches
from spectral.engine.choice import Choice, Rung, Solver
from spectral.engine.coupled import Coupled, Feedback, Readout
from spectral.engine.run import Run
from spectral.engine.smooth.decay_rates import remembered
from spectral.engine.smooth.integrator import integrate
from spectral.engine.uncoupled import Uncoupled
from spectral.formulas.tables import Precision
from spectral.refinement import Evaluation
from spectral.work import Work

_LINEAR = 1e-6
"""A variance's error past this share is no longer linear in the nudge, so it means nothing."""

_Batch = TypeVar("_Batch", bound=Batch)


def advanced(batch: _Batch) -> _Batch:
    legs = batch.choice.legs
    if batch.is_redone and not batch.choice.sides:
        legs = remembered(batch)
    if legs and legs[0].start > batch.run.first:
        batch.moments[:] = 0
    for leg in legs:
        if batch.overflowed:
            break
        if leg.in_blocks:
            integrate(batch, leg)
        else:
            batch.take_steps(leg.segment, leg.start, leg.stop)
    return batch


@np.errstate(all="ignore")
def uncoupled_moments(run: Run, start: Start, solver: Solver, rung: Rung) -> Evaluation:
    """[mean or variance, report, mode]. The variance is times λ and per unit of σ²."""
    order, sizes = batches(run, start.eigenvalues, solver, rung)
    start, parts, work = start if order is None else start.select(order), [], Work()
    for first, last in pairwise(accumulate(sizes, initial=0)):
        batch = advanced(
            Uncoupled(Choice(run, solver, rung, last - first), start.select(slice(first, last)))
        )
        parts.append(batch.trajectories.estimate(batch.reported))
        work += batch.work
    found = Estimate.joined(parts)
    if order is not None:
        places = np.argsort(order)
        found = found.map(lambda x: x[..., places])
    if run.sums_iterates:
        divisors = np.array(run.divisors, dtype=np.float64)[:, None] ** [[[1]], [[2]]]
        found = found.map(lambda x: x / divisors)
    (_, variance), (of_mean, of_variance) = found.value, found.integration
    most = max(_LINEAR, solver.budget.tolerance)
    linear = solver.means_only or of_variance <= most * variance + UNDERFLOWING
    return Evaluation(found.unless(~(linear & np.isfinite(of_mean) & np.isfinite(variance))), work)


@np.errstate(all="ignore")
def coupled_sums(
    choice: Choice, sides: list[Start], feedback: Feedback, readout: Readout
) -> Evaluation:
    """[report, sum]: half of each of the readout's sums. One past the float range is infinite."""
    batch = advanced(Coupled(choice, sides, feedback, readout))
    scale = 0.5 / np.array(choice.run.divisors, dtype=np.float64)[:, None] ** 2
    found = batch.trajectories.estimate(batch.sums)
    value, *errors = (np.ldexp(x * scale, batch.exponents[:, None]) for x in found)
    finite = np.isfinite(value)
    errors = [np.where(finite, np.nan_to_num(x, nan=np.inf, posinf=np.inf), 0) for x in errors]
    return Evaluation(Estimate(np.where(finite, value, np.inf), *errors), batch.work)


def enclosed_coupled_sums(
    run: Run, solver: Solver, sides: list[Start], feedback: Feedback, readout: Readout
) -> Array:
    """The same in balls."""
    choice = Choice(run, solver, Rung(Precision.BALL, False), len(sides[0].eigenvalues), len(sides))
    sums = advanced(Coupled(choice, sides, feedback, readout)).sums[:, 0]
    return np.asarray(sums / (2 * np.array(run.divisors, dtype=object)[:, None] ** 2))
