"""What Theorem 1 asks of a run."""

import math
from typing import Any, NamedTuple

from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import HeavyBall
from spectral.model.problem import Problem
from spectral.schedules import Schedule, step_decay

LEAST_SGD_STEPS = 2

SLACK = 1 + 1e-14
"""Settings on a limit arrive rounded, so one within this factor of it is taken to be on it."""

Quantity = Any
"""What a bound's formula runs on: floats for a caller, and sympy expressions for its proof."""


class Horizon(NamedTuple):
    """T, its two logarithms, A, q = 1 − √β and a stage's length K, as numbers or as symbols."""

    steps: Quantity
    log2: Quantity
    ln: Quantity
    a: Quantity
    q: Quantity
    stage: Quantity


def log_factor_of(log2: Quantity, ln: Quantity) -> Quantity:
    """The paper's A, from the two logarithms of T."""
    return 256 * log2 * ln


def log_factor(steps: float) -> float:
    """The paper's A for a run of this many steps."""
    return float(log_factor_of(math.log2(steps), math.log(steps)))


def horizon(steps: int, q: Quantity) -> Horizon:
    """In floats."""
    log2 = math.log2(steps)
    return Horizon(float(steps), log2, math.log(steps), log_factor(steps), q, steps / log2)


def least_steps(exponent: float = 1.0) -> int | None:
    """The T ≥ 16 from which A ≤ T^exponent, or None if that is past the float range.

    >>> least_steps()
    41821
    """

    def holds(steps: int) -> bool:
        return bool(log_factor(steps) <= steps**exponent)

    low, high = 16, 10**300
    if not holds(high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def root_gap(method: Method) -> float:
    """1 − √β, without cancellation."""
    return float(method.gap) / (1 + math.sqrt(method.momentum))


def heavy_ball_at(root_gap: float) -> HeavyBall:
    """The method with 1 − √β = `root_gap`. Theorem 1's largest momentum has A/T there."""
    return (
        HeavyBall((1 - root_gap) ** 2)
        if root_gap > 0.5
        else HeavyBall(gap=root_gap * (2 - root_gap))
    )


def check_additive(problem: Problem) -> None:
    problem.check_one_covariance("The bounds")
    if problem.noise != "additive":
        raise SpectralError(
            f"The bounds assume additive noise (Assumption 3.1), not {problem.noise} noise. "
            "Use the additive model for them, or `risk` for this one."
        )


def check_theorem1(problem: Problem, schedule: Schedule, method: Method) -> None:
    """Refuse, naming the first hypothesis that fails."""
    check_additive(problem)
    steps = schedule.steps
    if not isinstance(method, HeavyBall) or not isinstance(method.momentum, float):
        raise SpectralError(
            f"Theorem 1 is about HeavyBall (Algorithm 1) with a constant momentum, not {method}."
        )
    if not is_step_decay(schedule):
        raise SpectralError(f"Theorem 1 is about step decay (3.2) without warm-up, not {schedule}.")
    if steps < LEAST_SGD_STEPS:
        raise SpectralError(f"Theorem 1 needs at least {LEAST_SGD_STEPS} steps, since log₂1 = 0.")
    if not 0 < schedule.lr * problem.largest_eigenvalue <= SLACK:
        raise SpectralError(
            "Theorem 1 needs a rate with 0 < η₀·λ₁ ≤ 1. Here the rate lr times the largest "
            f"eigenvalue is {schedule.lr * problem.largest_eigenvalue:.6g}."
        )
    if method.beta == 0:
        return
    if log_factor(steps) > steps:
        raise SpectralError(
            f"With momentum, Theorem 1 needs A = 256·log₂T·ln T ≤ T, which holds from "
            f"T = {least_steps():,} steps on. Here T = {count_text(steps)}. Plain SGD needs no "
            "such length."
        )
    limit = heavy_ball_at(log_factor(steps) / steps)
    if method.beta < 0 or method.gap * SLACK < limit.gap:
        raise SpectralError(
            f"Theorem 1 needs a momentum 0 ≤ β ≤ (1 − A/T)², which is {limit.momentum:.6g} (a gap "
            f"of {limit.gap:.6g}) at this T. Here it is {method}."
        )


def is_step_decay(schedule: Schedule) -> bool:
    expected = step_decay(schedule.lr, schedule.steps).stages
    return (
        schedule.profile.in_stages
        and len(expected.rates) == len(schedule.stages.rates)
        and all((own == other).all() for own, other in zip(schedule.stages, expected, strict=True))
    )
