"""The best rate for every step, or for each of some stages."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np

from spectral import checks, limits, progress, schedules
from spectral.analysis.information import least_linear_risk
from spectral.analysis.rate_line import rate_limit
from spectral.analysis.response import drifts
from spectral.analysis.run_search import Search
from spectral.analysis.survey import LEARNT
from spectral.analysis.tuning import Tuned, shown_ema
from spectral.arrays import Floats
from spectral.calculator.gradient import Objective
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
from spectral.schedules import Schedule

_RESTARTS = 3
_UNUSABLE = 1e3
"""Stands in for the logarithm of an infinite risk, which L-BFGS-B cannot take."""
_LEVEL = 1e-2
"""At an optimum, a unit move of every variable promises to gain less than this share."""


@takes_run_options()
def optimal_schedule(
    problem: Problem,
    steps: int,
    method: Method = SGD,
    *,
    max_lr: float | None = None,
    stages: int | None = None,
    warmup: int = 0,
    iterations: int = 1000,
    **options: Unpack[RunOptions],
) -> Tuned:
    """Choose every rate of a schedule freely, for the least final risk.

    The search (L-BFGS-B) starts from the best of some tuned shapes, and finds a local optimum.

    Args:
        steps: The number of steps T. More than 10⁶ need `stages`.
        stages: Choose a rate for each of this many stages of equal length, up to 10,000. By default
            each step has its own.
        warmup: How many of the steps are not free, but rise in a line from zero toward the first
            rate that is.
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
    warmup = checks.whole("warmup", warmup, high=limits.OPTIMISED_RATES)
    flat = schedules.constant(1, steps, warmup=warmup)
    size = free = steps - warmup
    if stages is not None:
        size = checks.whole("stages", stages, 1, min(free, limits.OPTIMISED_STAGES))
    setup = Setup.of(problem, flat, method, **options)
    setup = setup.changed(method=following(method, setup.schedule))  # the same for every shape
    limit = rate_limit(setup, max_lr)
    setup, evaluations, least_unit = _best_shape(setup, size, limit)
    least, level = total_risk(setup), False
    learnt = LEARNT * problem.spectrum.risk_scale
    # The objective's nodes suit the schedule that it began with, so each result is checked in full.
    for _ in range(_RESTARTS):
        if least <= learnt:
            break
        rates, modelled, count, level = _descend(setup, limit, least_unit, size < free, iterations)
        found = setup.changed(schedule=_schedule(rates, flat))
        actual, evaluations = total_risk(found), evaluations + count
        setup, least = (found, actual) if actual < least else (setup, least)
        if math.isclose(actual, modelled, rel_tol=1e-6, abs_tol=1e-300):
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
    # Nor does it cover shuffled epochs, whose noise cancels.
    if not (noise_of(setup).couples or drifts(setup) or setup.training.shuffle):
        floor = least_linear_risk(setup.problem, setup.training.examples)
    if floor:
        notes.append(f"Its risk is {risk.total / floor:.4g} times the least of any linear method.")
    schedule = replace(setup.schedule, name="optimal")
    said = (*notes, *risk.notes)
    return Tuned(schedule, setup.method, risk, evaluations, on_limit, floor, said, shown_ema(setup))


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
    searches = [Search(setup.changed(schedule=_schedule(shape, given)), limit) for shape in shapes]
    best = min(searches, key=lambda search: search.least_risk)
    felt = float(best.found.rate_at(min(0, best.found.high))) if best.found.is_still else 0.0
    evaluations = sum(search.evaluations for search in searches)
    return setup.changed(schedule=best.best_setup.schedule), evaluations, felt


def _descend(
    setup: Setup, limit: float, least_unit: float, staged: bool, iterations: int
) -> tuple[Floats, float, int, bool]:
    """The rates, their risk on the objective's nodes, the evaluations, and whether it is level."""
    from scipy.optimize import Bounds, minimize

    objective, stages, warmup = Objective(setup), setup.schedule.stages, setup.schedule.warmup
    ramp = stages.starts[stages.starts < warmup] / max(warmup, 1)
    start = stages.rates[len(ramp) :]
    # A single stage of 2^64 steps is stored as two halves, which share its rate.
    tied = len(set(start)) == 1 and setup.schedule.steps == limits.STEPS
    # The variable is asinh(rate/unit): logarithmic for large rates, and able to reach zero.
    unit = max(start.min(), start.max() * 1e-30) if staged else start.max() / 10
    unit, count = max(unit, least_unit) or limit, 0

    def rates_at(point: Floats) -> Floats:
        return np.asarray(np.minimum(unit * np.sinh(np.broadcast_to(point, start.shape)), limit))

    def log_risk(point: Floats) -> tuple[float, Floats]:
        nonlocal count
        progress.report("Optimising", min((count := count + 1) / iterations, 0.99))
        rates = rates_at(point)
        risk, slopes = objective(np.r_[ramp * rates[0], rates])
        if not (1e-300 < risk < math.inf and np.isfinite(slopes).all()):
            return (-700.0 if abs(risk) <= 1e-300 else _UNUSABLE), np.zeros_like(point)
        gradient = slopes[len(ramp) :]
        gradient[0] += ramp @ slopes[: len(ramp)]
        gradient = gradient.sum(keepdims=True) if tied else gradient
        return math.log(risk), gradient * unit * np.cosh(point) / risk

    point, top = np.arcsinh((start[:1] if tied else start) / unit), math.asinh(limit / unit)
    value, left, level, gain = math.inf, iterations, False, math.inf
    # L-BFGS-B also stops where its memory misleads it, so the slopes decide, and it starts afresh.
    while left > 0 and gain > 1e-9 and not level:
        result = minimize(
            log_risk,
            point,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(0, top),
            options={"maxiter": left, "maxfun": 3 * left, "ftol": 1e-11, "gtol": 1e-10},
        )
        point, left = result.x, left - max(result.nit, 1)
        reached, slopes = log_risk(point)
        value, gain = reached, value - reached
        room = np.minimum(np.where(slopes > 0, point, top - point), 1)
        level = value < _UNUSABLE and float(abs(slopes) @ room) < _LEVEL
    progress.report("Optimising", 1.0)
    return rates_at(point), math.exp(min(value, 700)), count, level
