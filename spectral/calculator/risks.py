"""The risk at the end of a run, and along it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.calculator.enclosure import Enclosure, enclosure
from spectral.calculator.held_out import held_out_loss
from spectral.calculator.independent import RiskTerms, summed
from spectral.calculator.nodes import rough_above
from spectral.calculator.noise import noise_of
from spectral.calculator.noise.base import Variances
from spectral.calculator.results import Risk, RiskCurve, step_array
from spectral.calculator.setup import Setup
from spectral.calculator.shuffled.risks import follows_rows, shuffled_risks
from spectral.calculator.stability import instability_notes
from spectral.docstrings import documented
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held
from spectral.model.epochs import MODEL_NOTE
from spectral.model.methods import Method, Parameter
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.training import BatchSize
from spectral.schedules import Schedule
from spectral.sums.adaptive import Total
from spectral.sums.pieces import Piece

_CURVE_POINTS = 100
_MOST_STAGE_ENDS = 256
_REPORTS_AT_ONCE = 2**13


@overload
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = ...,
    *,
    batch_size: BatchSize = ...,
    average_last: int | None = ...,
    ema: Parameter = ...,
    shuffle: bool = ...,
    drop_last: bool = ...,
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
    batch_size: BatchSize = ...,
    average_last: int | None = ...,
    ema: Parameter = ...,
    shuffle: bool = ...,
    drop_last: bool = ...,
    engine: str = ...,
    compress: bool = ...,
    digits: int,
) -> Enclosure: ...
@documented
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: BatchSize = 1,
    average_last: int | None = None,
    ema: Parameter = None,
    shuffle: bool = False,
    drop_last: bool = False,
    engine: str = "auto",
    compress: bool = True,
    digits: int | None = None,
) -> Risk | Enclosure:
    """The expected excess loss after the schedule's last step, as bias plus variance.

    It is computed from the mean and covariance of the iterates, with no sampling.

    Args:
        digits: Compute this many significant digits, up to 2,000, with a proved bound on the error.
            It needs a finite spectrum. A `Fraction` that you give is not rounded.

    Returns:
        A `Risk` with `bias`, `variance` and their `total`, and for data the `loss`. With `digits`,
        an `Enclosure` of the three in mpmath numbers.

    >>> from spectral import HeavyBall, schedules
    >>> problem = Problem([1.0], [1.0], noise_variance=0.3)
    >>> result = risk(problem, schedules.constant(0.25, 10), HeavyBall(0.25))
    >>> f"{result.bias:.6e} {result.variance:.6e}"
    '1.716614e-05 2.777624e-02'
    >>> exact = risk(problem, schedules.step_decay(0.5, 2**64), HeavyBall(0.9), digits=30)
    >>> low, high = exact.intervals["total"]
    >>> low <= exact.total <= high and exact.error < 1e-30 * exact.total
    True
    """
    setup = Setup.of(
        problem,
        schedule,
        method,
        batch_size=batch_size,
        average_last=average_last,
        ema=ema,
        shuffle=shuffle,
        drop_last=drop_last,
        engine=engine,
        compress=compress,
    )
    return final_risk(setup) if digits is None else _enclosed(setup, digits)


@documented
def risk_curve(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    at: Iterable[int] | None = None,
    batch_size: BatchSize = 1,
    average_last: int | None = None,
    ema: Parameter = None,
    shuffle: bool = False,
    drop_last: bool = False,
    engine: str = "auto",
    compress: bool = True,
) -> RiskCurve:
    """The risk along one run.

    With `average_last`, the curve is of the iterate until the average begins, and from there of the
    mean so far.

    Args:
        at: The numbers of steps after which to measure, from 0 to T. By default step 0, log-spaced
            steps and the ends of the schedule's stages.

    Returns:
        A `RiskCurve`, whose `bias`, `variance` and `total` are arrays in the order of `at`.

    >>> from spectral import schedules
    >>> problem = Problem([1.0, 0.1], [1.0, 2.0], noise_variance=0.3)
    >>> curve = risk_curve(problem, schedules.constant(0.5, 2), at=[0, 1, 2])
    >>> curve.to_frame()[["steps", "bias", "variance"]]
       steps      bias  variance
    0      0  0.700000  0.000000
    1      1  0.305500  0.037875
    2      2  0.194151  0.047588
    """
    setup = Setup.of(
        problem,
        schedule,
        method,
        batch_size=batch_size,
        average_last=average_last,
        ema=ema,
        shuffle=shuffle,
        drop_last=drop_last,
        engine=engine,
        compress=compress,
    )
    steps = _default_steps(schedule) if at is None else checked_steps("at", at, schedule.steps)
    ascending, order = np.unique(step_array(steps), return_inverse=True)
    arrays, facts = _calculate(setup, ascending.tolist())
    ordered = {name: values[order] for name, values in arrays.items()}
    return RiskCurve(steps=step_array(steps), **ordered, **facts)


def final_risk(setup: Setup) -> Risk:
    arrays, facts = _calculate(setup, [setup.schedule.steps])
    values: dict[str, Any] = {name: float(array[0]) for name, array in arrays.items()}
    return Risk(**values, **facts)


def final_parts(setup: Setup, proven: Sequence[Piece] = ()) -> tuple[float, float, list[Piece]]:
    """For searches: the final bias and variance, and pieces from which a like run can start."""
    if follows_rows(setup):
        bias, variance = _parts(setup, [setup.schedule.steps])
        return float(bias[0]), float(variance[0]), []
    ((bias, variance), _, pieces), _ = _sums(setup, setup.run, proven)
    # Amplified modes are split off anew for each run, into copies that are too large to keep.
    lasting = rough_above(setup) == math.inf
    return float(bias[0]), float(variance[0]), pieces if lasting else []


def total_risk(setup: Setup) -> float:
    bias, variance = _parts(setup, [setup.schedule.steps])
    return float(bias[0]) + float(variance[0])


def stability_facts(setup: Setup, *shown: Any) -> dict[str, Any]:
    """A result's `stable` and `notes`, from the risks that it shows, in the order of the steps."""

    def risks_at(steps: list[int], **solver: float) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(_parts(setup.changed(**solver), steps).sum(axis=0))

    notes = instability_notes(setup, max(shown), shown[-1], risks_at)
    return {"stable": not notes, "notes": notes + (MODEL_NOTE,) * setup.training.modelled}


def checked_steps(name: str, steps: Iterable[int], most: int = limits.STEPS) -> list[int]:
    given = checks.as_list(steps, limits.CURVE_POINTS + 1)
    if not 0 < len(given) <= limits.CURVE_POINTS:
        raise SpectralError(f"{name} must hold between 1 and {limits.CURVE_POINTS:,} entries.")
    return [checks.whole(f"an entry of {name}", step, high=most) for step in given]


def _enclosed(setup: Setup, digits: int) -> Enclosure:
    result = enclosure(setup, digits)
    return replace(result, **stability_facts(setup, result.total))


def _parts(setup: Setup, at: Sequence[int]) -> Floats:
    """[bias or variance, report]."""
    if follows_rows(setup):
        return shuffled_risks(setup, at).parts
    return _sums(setup, setup.run.reporting(at))[0].value


def _sums(setup: Setup, run: Run, proven: Sequence[Piece] = ()) -> tuple[Total, Variances | None]:
    """Values and errors as [bias or variance, report], and the coupled run if there was one."""
    coupled = noise_of(setup.problem).variances(setup, run)
    noise = 0 if coupled else setup.problem.noise_variance
    beside = coupled.total if coupled else np.zeros(len(run.reports))
    # Every node has a value at every report, so a very dense curve takes a few passes.
    parts = (slice(x, x + _REPORTS_AT_ONCE) for x in range(0, len(beside), _REPORTS_AT_ONCE))
    summands = (RiskTerms(setup, run.reporting(run.reports[x]), noise, beside[x]) for x in parts)
    sums = [summed(setup, summand, proven) for summand in summands]
    values, errors = np.concatenate([each[:2] for each in sums], axis=-1)
    if coupled:
        values[1], errors[1] = coupled.total, coupled.error
    return Total(values, errors, sums[-1].pieces), coupled


def _calculate(setup: Setup, at: Sequence[int]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A result's fields: those that are arrays by step, and the others."""
    problem, test_loss = setup.problem, None
    tested = problem.dataset and problem.dataset.test
    with np.errstate(over="ignore"):
        if follows_rows(setup):
            (bias, variance), error, test_loss, _ = shuffled_risks(setup, at)
        else:
            run = setup.run.reporting(at)
            ((bias, variance), errors, _), coupled = _sums(setup, run)
            error = errors.sum(axis=0)
            if tested:
                test_loss = held_out_loss(setup, run, coupled, np.isfinite(bias + variance))
        total = bias + variance
    arrays: dict[str, Any] = {"bias": bias, "variance": variance, "error": error}
    if tested:
        arrays["test_loss"] = test_loss
    facts = {"noise": problem.noise, "loss_floor": problem.loss_floor}
    facts["shuffled"] = setup.training.modelled
    return arrays, facts | stability_facts(setup, total.max(), total[-1])


def _default_steps(schedule: Schedule) -> list[int]:
    total, profile = schedule.steps, schedule.profile
    spaced = {
        min(int(step), total)
        for step in np.geomspace(1, float(max(total, 1)), _CURVE_POINTS)[:-1].round()
    }
    ends = list(range(total)) if total <= _MOST_STAGE_ENDS and not profile.in_stages else []
    for start, piece in zip(profile.edges, profile.pieces, strict=False):
        if isinstance(piece, Held):
            counts = piece.stages.counts
            long = np.flatnonzero((counts > 1) | (len(counts) <= _MOST_STAGE_ENDS))
            # A point just after a change of rate shows how suddenly the risk follows it.
            ends += [
                start + int(piece.starts[i]) + int(counts[i]) // part
                for i in long[:: 1 + len(long) // _MOST_STAGE_ENDS]
                for part in (1, 50)
            ]
    # Log spacing is thin at the end, where a decaying rate does most of its work.
    late = [total * part // 64 for part in (*range(16, 48, 2), *range(48, 64))]
    last = profile.edges[-2] if profile.pieces else 0
    late += [last + (total - last) * part // 8 for part in range(8)]
    edges = profile.edges[:: 1 + len(profile.edges) // _MOST_STAGE_ENDS]
    return sorted({total, *edges, *spaced, *ends, *late})
