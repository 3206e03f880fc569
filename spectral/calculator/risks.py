"""The risk at the end of a run, and along it."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.calculator import additive, minibatch
from spectral.calculator.enclosure import Enclosure, enclosure
from spectral.calculator.held_out import held_out_loss
from spectral.calculator.results import Risk, RiskCurve, step_array
from spectral.calculator.setup import Setup
from spectral.calculator.stability import instability_notes
from spectral.engine.coupled import Variances
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem
from spectral.schedules import Schedule

_CURVE_POINTS = 100
_MOST_STAGE_ENDS = 256
_REPORTS_AT_ONCE = 2**13


@overload
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = ...,
    *,
    batch_size: int = ...,
    average_last: int | None = ...,
    engine: str = ...,
    compress: bool = ...,
    digits: None = ...,
) -> Risk: ...
@overload
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = ...,
    *,
    batch_size: int = ...,
    average_last: int | None = ...,
    engine: str = ...,
    compress: bool = ...,
    digits: int,
) -> Enclosure: ...
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: int = 1,
    average_last: int | None = None,
    engine: str = "auto",
    compress: bool = True,
    digits: int | None = None,
) -> Risk | Enclosure:
    """The expected bias, variance and excess risk after the schedule's last step.

    `average_last=n` gives the risk of the mean of the last n iterates, the final one included.
    `engine` is "auto", "numpy" or "numba". `compress=False` takes every mode by itself.
    `digits` gives a proved enclosure in mpmath numbers.

    >>> from spectral import HeavyBall, schedules
    >>> problem = Problem([1.0], [1.0], noise_variance=0.3)
    >>> result = risk(problem, schedules.constant(0.25, 10), HeavyBall(0.25))
    >>> f"{result.bias:.6e} {result.variance:.6e}"
    '1.716614e-05 2.777624e-02'
    """
    setup = Setup(problem, schedule, method, batch_size, average_last, engine, compress)
    return final_risk(setup) if digits is None else enclosure(setup, digits)


def risk_curve(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    at: Iterable[int] | None = None,
    batch_size: int = 1,
    average_last: int | None = None,
    engine: str = "auto",
    compress: bool = True,
) -> RiskCurve:
    """The risk after each of the steps `at` of one run, in the order given.

    By default these are step 0, log-spaced steps and the ends of the stages. Once an average has
    begun, the curve is of the mean of the iterates averaged so far.
    """
    setup = Setup(problem, schedule, method, batch_size, average_last, engine, compress)
    steps = _default_steps(schedule) if at is None else checked_steps("at", at, schedule.steps)
    ascending, order = np.unique(step_array(steps), return_inverse=True)
    arrays, facts = _calculate(setup, ascending.tolist())
    ordered = {name: values[order] for name, values in arrays.items()}
    return RiskCurve(steps=step_array(steps), **ordered, **facts)


def final_risk(setup: Setup) -> Risk:
    arrays, facts = _calculate(setup, [setup.schedule.steps])
    values: dict[str, Any] = {name: float(array[0]) for name, array in arrays.items()}
    return Risk(**values, **facts)


def total_risk(setup: Setup) -> float:
    """The final risk alone, for searches, which need nothing else of a result."""
    (bias, variance), _, _ = _sums(setup, setup.run())
    return float(bias[0]) + float(variance[0])


def checked_steps(name: str, steps: Iterable[int], most: int = limits.STEPS) -> list[int]:
    given = checks.as_list(steps, limits.CURVE_POINTS + 1)
    if not 0 < len(given) <= limits.CURVE_POINTS:
        raise SpectralError(f"{name} must hold between 1 and {limits.CURVE_POINTS:,} entries.")
    return [checks.whole(f"an entry of {name}", step, high=most) for step in given]


def _sums(setup: Setup, run: Run) -> tuple[Floats, Floats, Variances | None]:
    """Values and errors as [bias or variance, report], and the coupled run if there was one."""
    coupled = None if setup.problem.noise == "additive" else minibatch.variances(setup, run)
    noise = 0 if coupled else setup.noise_variance
    # Every node has a value at every report, so a very dense curve takes a few passes.
    parts = (
        run.reporting(slice(first, first + _REPORTS_AT_ONCE))
        for first in range(0, len(run.reports), _REPORTS_AT_ONCE)
    )
    sums = [additive.summed(setup, additive.RiskTerms(setup, part, noise))[:2] for part in parts]
    values, errors = np.concatenate(sums, axis=-1)
    if coupled:
        values[1], errors[1] = coupled.total, coupled.error
    return values, errors, coupled


def _calculate(setup: Setup, at: Sequence[int]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A result's fields: those that are arrays by step, and the others."""
    problem, run = setup.problem, setup.run(at)
    (bias, variance), errors, coupled = _sums(setup, run)
    notes = unstable = instability_notes(setup)
    if coupled and not unstable and (coupled.error > minibatch.TOLERANCE * variance).any():
        notes = ("This variance may have fewer than 11 right digits: see its error.",)
    with np.errstate(over="ignore"):
        arrays = {"bias": bias, "variance": variance, "error": errors.sum(axis=0)}
        if problem.dataset and problem.dataset.test:
            finite = np.isfinite(bias + variance)
            arrays["test_loss"], caveats = held_out_loss(setup, run, coupled, finite)
            notes += caveats
    facts = {"noise": problem.noise, "stable": not unstable, "notes": notes}
    return arrays, facts | {"loss_floor": problem.loss_floor}


def _default_steps(schedule: Schedule) -> list[int]:
    total, stages = schedule.steps, schedule.stages
    spaced = {
        min(int(step), total)
        for step in np.geomspace(1, float(max(total, 1)), _CURVE_POINTS)[:-1].round()
    }
    long = np.flatnonzero((stages.counts > 1) | (len(stages.counts) <= _MOST_STAGE_ENDS))
    long = long[:: 1 + len(long) // _MOST_STAGE_ENDS]
    starts = stages.starts[long].tolist()
    ends = (
        start + count for start, count in zip(starts, stages.counts[long].tolist(), strict=True)
    )
    # Log spacing is thin at the end, where a decaying rate does most of its work.
    late = (total * part // 16 for part in range(8, 16))
    return sorted({0, total, schedule.warmup, *spaced, *starts, *ends, *late})
