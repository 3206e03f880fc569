"""The best rate for every step, or for each of some stages."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np

from spectral import checks, limits, schedules
from spectral.analysis.descent import FreeRates, descend
from spectral.analysis.information import least_linear_risk
from spectral.analysis.rate_line import RateLine, rate_limit
from spectral.analysis.response import drifts
from spectral.analysis.run_search import RunSearch
from spectral.analysis.tuning import Tuned, nearness_to_edge, run_options, shown_ema
from spectral.arrays import Floats
from spectral.budget import NEGLIGIBLE, TINY, TOLERANCE
from spectral.calculator.noise import noise_of
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.risks import final_risk, total_risk
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.published import following
from spectral.model.shares import Steps, counted
from spectral.schedules import Schedule

_RESTARTS = 3
"""A descent that its nodes misled starts again on every mode, which seldom needs repeating."""


@takes_run_options()
def optimal_schedule(
    problem: Problem,
    steps: int,
    method: Method = SGD,
    *,
    max_lr: float | None = None,
    stages: int | None = None,
    warmup: Steps = 0,
    iterations: int = 1000,
    **options: Unpack[RunOptions],
) -> Tuned:
    """Choose every rate of a schedule freely, for the least final risk.

    The search (L-BFGS-B) starts from one of some roughly tuned shapes, and finds a local optimum.

    Args:
        steps: The number of steps T. More than 10⁶ need `stages`.
        stages: Choose a rate for each of this many stages of equal length, up to 10,000. By default
            each step has its own.
        warmup: How many of the steps, or what share, are not free, but rise in a line from zero
            toward the first rate that is.
        iterations: The most iterations of each descent.

    Returns:
        A `Tuned` with the `schedule` and its `risk`. The first note says if the search converged.
    """
    steps = checks.whole("steps", steps, low=1)
    iterations = checks.whole("iterations", iterations, low=1)
    if stages is None and steps > limits.OPTIMISED_RATES:
        raise SpectralError(
            f"A free rate for each of {count_text(steps)} steps is past the limit of "
            f"{limits.OPTIMISED_RATES:,}. Optimise a number of stages instead."
        )
    warmup = checks.whole("warmup", counted("warmup", warmup, steps), high=limits.OPTIMISED_RATES)
    flat = schedules.constant(1, steps, warmup=warmup)
    size = free = steps - warmup
    if stages is not None:
        size = checks.whole("stages", stages, 1, min(free, limits.OPTIMISED_STAGES))
    setup = Setup.of(problem, flat, method, **options)
    setup = setup.changed(method=following(method, setup.schedule))  # the same for every shape
    limit = rate_limit(setup, max_lr)
    setup, evaluations, least_unit = _best_shape(setup, size, limit)
    least, level = total_risk(setup), False
    learnt = NEGLIGIBLE * problem.spectrum.risk_scale
    agreement = max(1e-6, setup.numerics.tolerance)
    # The objective's nodes suit the schedule that it began with, so each result is checked in full.
    for _ in range(_RESTARTS):
        if least <= learnt:
            break
        variables = FreeRates(setup.schedule, limit, least_unit, staged=size < free)
        rates, modelled, count, level = descend(setup, variables, iterations)
        found = setup.changed(schedule=_schedule(rates, flat))
        actual, evaluations = total_risk(found), evaluations + count
        setup, least = (found, actual) if actual < least else (setup, least)
        if math.isclose(actual, modelled, rel_tol=agreement, abs_tol=TINY):
            break
        level, setup = False, setup.changed(compress=False)

    return _reported(setup, limit, evaluations, level or least <= learnt)


def _reported(setup: Setup, limit: float, evaluations: int, converged: bool) -> Tuned:
    risk, on_limit = final_risk(setup), setup.schedule.lr >= limit * (1 - 1e-9)
    notes = [
        "This is a local optimum."
        if converged
        else "The search stopped on a slope: it ran out of iterations, or of digits."
    ]
    if on_limit:
        notes.append(f"Some rates lie on the limit of {limit:.6g}.")
    floor = None
    # Weight decay from a start other than zero is a guess at the optimum, which no bound covers.
    # Nor does it cover shuffled epochs, whose noise cancels, or noise eigenvalues.
    plain = not noise_of(setup).couples and setup.spectrum.noise is None
    if plain and not (drifts(setup) or setup.training.shuffle):
        floor = least_linear_risk(setup.problem, setup.training.examples)
    if floor:
        notes.append(
            f"Its risk is {risk.total / floor:.4g} times the least of any linear method that knows "
            "only the gradients."
        )
    schedule = replace(setup.schedule, name="optimal")
    said = (*notes, *nearness_to_edge(setup), *risk.notes)
    found = schedule, setup.method, risk, evaluations, on_limit, floor, said, shown_ema(setup)
    return Tuned(*found, options=run_options(setup))


def _schedule(rates: Floats, like: Schedule) -> Schedule:
    """These rates in equal stages, with the length and the warm-up of another schedule."""
    free = like.steps - like.warmup
    if len(rates) == free:
        return schedules.from_rates(rates, warmup=like.warmup)
    body = schedules.piecewise((rate, 1) for rate in rates).with_steps(free)
    if not like.warmup:
        return body
    return schedules.piecewise(zip(*body.stages, strict=True), warmup=like.warmup)


def _best_shape(setup: Setup, size: int, limit: float) -> tuple[Setup, int, float]:
    """With the evaluations, and a rate that has some effect if the shape's own have none."""
    time, given = np.arange(size) / size, setup.schedule
    shapes = [1 - time, (1 - time) ** 3, 4.0 ** -np.floor(time * min(size, math.log2(given.steps)))]
    if setup.run.system.average or setup.run.system.own_states > 1:
        shapes.append(np.ones(size))  # an average, which may be the method's own, needs no decay
    # A descent may stop early, so where it starts must not depend on the tolerance.
    starts = [setup.changed(schedule=_schedule(x, given), tolerance=TOLERANCE) for x in shapes]
    line, evaluations = _roughly_best(starts, limit)
    # With many modes or much noise, no valley is so deep that the descent has to start in it.
    if (line.dip or line.floor > line.least / 2) and not line.is_still:
        return setup.changed(schedule=line.setup_at(line.best).schedule), evaluations, 0.0
    searches = [RunSearch(start, limit) for start in starts]
    best = min(searches, key=lambda search: search.least_risk)
    felt = float(best.found.rate_at(min(0, best.found.high))) if best.found.is_still else 0.0
    evaluations += sum(search.evaluations for search in searches)
    return setup.changed(schedule=best.best_setup.schedule), evaluations, felt


def _roughly_best(starts: list[Setup], limit: float) -> tuple[RateLine, int]:
    """The shapes are compared at the first one's best pace. The descent does the rest."""
    first, *others = lines = [RateLine(start, limit) for start in starts]
    first.bracket(first.high / 2, 1.5)
    for line in others:
        line(first.best)
    best = min(lines, key=lambda line: line.least)
    best.bracket(best.best, 0.5)
    return best, sum(len(line.samples) for line in lines)
