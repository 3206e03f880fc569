"""The optimiser of schedules: L-BFGS-B on the log of the risk, with a rate for each stage."""

import math
from typing import NamedTuple

import numpy as np

from spectral import limits, progress
from spectral.analysis.search import UNUSABLE
from spectral.arrays import Floats
from spectral.budget import HUGE, NEGLIGIBLE, TINY
from spectral.calculator.gradient import Objective
from spectral.calculator.setup import Setup
from spectral.schedules import Schedule

LEAST_SHARE = 1e-6
"""Of the highest rate. A falling schedule starts no lower, since its logarithm needs a floor."""
_LEVEL = 1e-2
"""At an optimum, a unit move of every variable promises to gain less than this share."""


class FreeRates:
    """Any rates up to `limit`, as asinh(rate/unit): logarithmic if large, and able to reach 0."""

    def __init__(self, schedule: Schedule, limit: float, least_unit: float, staged: bool) -> None:
        rates = _after_warmup(schedule)
        unit = max(rates.min(), rates.max() * NEGLIGIBLE) if staged else rates.max() / 10
        self.limit, self.unit, self.size = limit, max(unit, least_unit) or limit, len(rates)
        # A single stage of 2^64 steps is stored as two halves, which share its rate.
        self.tied = len(set(rates)) == 1 and schedule.steps == limits.STEPS
        self.start: Floats = np.arcsinh((rates[:1] if self.tied else rates) / self.unit)
        self.top = math.asinh(limit / self.unit)

    def rates(self, point: Floats) -> Floats:
        return np.minimum(self.unit * np.sinh(np.broadcast_to(point, self.size)), self.limit)

    def gradient(self, point: Floats, by_rate: Floats) -> Floats:
        slopes = by_rate.sum(keepdims=True) if self.tied else by_rate
        return np.asarray(slopes * self.unit * np.cosh(point))


class FallingRates:
    """Rates that never rise, as the log of each stage's fall from the last, or from `limit`."""

    top = math.inf

    def __init__(self, schedule: Schedule, limit: float) -> None:
        self.limit, shares = limit, np.maximum(_after_warmup(schedule) / limit, LEAST_SHARE)
        self.start: Floats = np.maximum(-np.diff(np.log(shares), prepend=0), 0)

    def rates(self, point: Floats) -> Floats:
        return self.limit * np.maximum(np.exp(-np.cumsum(point)), LEAST_SHARE**2)

    def gradient(self, point: Floats, by_rate: Floats) -> Floats:
        return -np.cumsum((by_rate * self.rates(point))[::-1])[::-1]


class Descent(NamedTuple):
    rates: Floats
    """Of the stages after the warm-up."""
    risk: float
    """On the nodes that suit the schedule at the start."""
    evaluations: int
    level: bool


def descend(setup: Setup, variables: FreeRates | FallingRates, iterations: int) -> Descent:
    """Over the stages of the setup's schedule. Its warm-up rises toward the first free rate."""
    from scipy.optimize import Bounds, minimize

    objective, stages, warmup = Objective(setup), setup.schedule.stages, setup.schedule.warmup
    ramp, count = (stages.starts + stages.counts // 2)[stages.starts < warmup] / max(warmup, 1), 0

    def log_risk(point: Floats) -> tuple[float, Floats]:
        nonlocal count
        progress.report("Optimising", min((count := count + 1) / iterations, 0.99))
        rates = variables.rates(point)
        risk, slopes = objective(np.r_[ramp * rates[0], rates])
        if not (TINY < risk < math.inf and np.isfinite(slopes).all()):
            return (math.log(TINY) if abs(risk) <= TINY else UNUSABLE), np.zeros_like(point)
        by_rate = slopes[len(ramp) :]
        by_rate[0] += ramp @ slopes[: len(ramp)]
        return math.log(risk), variables.gradient(point, by_rate) / risk

    point, value, left, level, gain = variables.start, math.inf, iterations, False, math.inf
    # L-BFGS-B also stops where its memory misleads it, so the slopes decide, and it starts afresh.
    while left > 0 and gain > 1e-9 and not level:
        result = minimize(
            log_risk,
            point,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(0, variables.top),
            options={"maxiter": left, "maxfun": 3 * left, "ftol": 1e-11, "gtol": 1e-10},
        )
        point, left = result.x, left - max(result.nit, 1)
        reached, slopes = log_risk(point)
        value, gain = reached, value - reached
        room = np.minimum(np.where(slopes > 0, point, variables.top - point), 1)
        level = value < UNUSABLE and float(abs(slopes) @ room) < _LEVEL
    progress.report("Optimising", 1.0)
    return Descent(variables.rates(point), math.exp(min(value, math.log(HUGE))), count, level)


def _after_warmup(schedule: Schedule) -> Floats:
    return schedule.stages.rates[schedule.stages.starts >= schedule.warmup]
