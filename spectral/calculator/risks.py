"""The risk at the end of a run, and along it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np

from spectral import checks, limits
from spectral.calculator.adaptive import Doubtful, adaptive_outcome
from spectral.calculator.enclosure import Enclosure, enclosure
from spectral.calculator.limit import limit_outcome
from spectral.calculator.noise import noise_of
from spectral.calculator.noise.base import Outcome
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.panels import rough_above
from spectral.calculator.results import Risk, RiskCurve, step_array
from spectral.calculator.setup import Setup, exact_for
from spectral.calculator.stability import stability
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held
from spectral.model.adaptive import CLOSURE
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule
from spectral.sums.pieces import Piece

_CURVE_POINTS = 100
_MOST_STAGE_ENDS = 256


@overload
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = ...,
    *,
    digits: None = ...,
    **options: Unpack[RunOptions],
) -> Risk: ...
@overload
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = ...,
    *,
    digits: int,
    **options: Unpack[RunOptions],
) -> Enclosure: ...
@takes_run_options()
def risk(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    digits: int | None = None,
    **options: Unpack[RunOptions],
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
    setup = Setup.of(problem, schedule, method, **options)
    return final_risk(setup) if digits is None else enclosure(setup, digits)


@takes_run_options()
def risk_curve(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    at: Iterable[int] | None = None,
    **options: Unpack[RunOptions],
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
    setup = Setup.of(problem, schedule, method, **options)
    steps = _default_steps(schedule) if at is None else checked_steps("at", at, schedule.steps)
    try:
        return curve_at(setup, steps)
    except Doubtful as doubt:
        if at is not None or not doubt.rest or schedule.steps in doubt.steps:
            raise
        arrays, facts = _fields(setup, doubt.rest)
        curve = RiskCurve(steps=step_array(sorted({*steps} - {*doubt.steps})), **arrays, **facts)
        span = f"{count_text(doubt.steps[0])} to {count_text(doubt.steps[-1])}"
        note = f"Points from step {span} are left out, since the model may be far off there."
        return replace(curve, notes=(note, *curve.notes))


def curve_at(setup: Setup, steps: list[int]) -> RiskCurve:
    ascending, order = np.unique(step_array(steps), return_inverse=True)
    arrays, facts = _calculate(setup, ascending.tolist())
    ordered = {name: values[order] for name, values in arrays.items()}
    return RiskCurve(steps=step_array(steps), **ordered, **facts)


def outcome_of(
    setup: Setup, at: Sequence[int], *, tested: bool = False, proven: Sequence[Piece] = ()
) -> Outcome:
    if setup.adaptive:
        return adaptive_outcome(setup, at)
    return noise_of(setup).outcome(setup, at, tested=tested, proven=proven)


def final_risk(setup: Setup) -> Risk:
    arrays, facts = _calculate(setup, [setup.schedule.steps])
    values: dict[str, Any] = {name: float(array[0]) for name, array in arrays.items()}
    return Risk(**values, **facts)


def final_parts(setup: Setup, proven: Sequence[Piece] = ()) -> tuple[float, float, list[Piece]]:
    """For searches: the final bias and variance, and pieces from which a like run can start."""
    found = outcome_of(setup, [setup.schedule.steps], proven=proven)
    # Amplified modes are split off anew for each run, into copies that are too large to keep.
    lasting = found.pieces if found.pieces and rough_above(setup) == math.inf else []
    return float(found.bias.value[0]), float(found.variance.value[0]), list(lasting)


def total_risk(setup: Setup) -> float:
    return float(outcome_of(setup, [setup.schedule.steps]).total[0])


def checked_steps(name: str, steps: Iterable[int], most: int = limits.STEPS) -> list[int]:
    given = checks.as_list(steps, limits.CURVE_POINTS + 1)
    if not 0 < len(given) <= limits.CURVE_POINTS:
        raise SpectralError(f"{name} must hold between 1 and {limits.CURVE_POINTS:,} entries.")
    return [checks.whole(f"an entry of {name}", step, high=most) for step in given]


def _calculate(setup: Setup, at: Sequence[int]) -> tuple[dict[str, Any], dict[str, Any]]:
    def solve(setup: Setup) -> Outcome:
        return outcome_of(setup, at, tested=setup.problem.is_tested)

    return _fields(setup, limit_outcome(setup, solve) if setup.problem.is_limit else solve(setup))


def _fields(setup: Setup, found: Outcome) -> tuple[dict[str, Any], dict[str, Any]]:
    """A result's fields: those that are arrays by step, and the others."""
    problem = setup.problem
    with np.errstate(over="ignore"):
        error = found.bias.error + found.variance.error
    arrays = {"bias": found.bias.value, "variance": found.variance.value, "error": error}
    if found.test_loss is not None:
        arrays["test_loss"] = found.test_loss
    facts = {
        "noise": problem.noise,
        "kind": setup.kind,
        "exact_for": CLOSURE if setup.closed else exact_for(problem, setup.kind),
        "loss_floor": problem.loss_floor,
        "work": found.work,
    }
    stable, notes = stability(setup, (total := found.total).max(), total[-1])
    return arrays, facts | {"stable": stable, "notes": notes + found.notes}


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
