"""Theorem 3's step size and momentum."""

from typing import NamedTuple

from spectral import checks
from spectral.budget import TINY
from spectral.errors import SpectralError
from spectral.model.optimisers import SGD, HeavyBall
from spectral.paper.hypotheses import heavy_ball_at, least_steps, log_factor
from spectral.schedules import Schedule, step_decay


class Settings(NamedTuple):
    """A schedule and a method, in the order in which `risk` takes them.

    Attributes:
        schedule: Step decay from Theorem 3's first rate.
        method: Heavy ball with Theorem 3's momentum.
    """

    schedule: Schedule
    method: HeavyBall


def theorem3_settings(a: float, b: float, steps: int, largest_eigenvalue: float = 1.0) -> Settings:
    """The rate and momentum with which Theorem 3 reaches the best rate on a power law.

    For a ≤ b they are (4.5): no momentum and the first rate T^(a/b − 1)/2λ₁. For b < a ≤ 2b they
    are (4.4): the first rate 1/2λ₁ and 1 − √β = A·T^(−(a − b)/b), with A = 256·log₂T·ln T.

    Args:
        a: The exponent of the eigenvalues, as in `Problem.power_law`: over 1 and at most 2b.
        b: The exponent of the modes' shares of the initial risk, over 1.
        steps: The number of steps T. If it is too small for the momentum, the refusal names the
            least.
        largest_eigenvalue: The problem's λ₁.

    Returns:
        The pair (schedule, method).

    >>> schedule, method = theorem3_settings(3, 2, 2**40)
    >>> schedule, round(method.momentum, 4)
    (step_decay(lr=0.5, steps=2^40), 0.5318)
    """
    a, b = checks.real("a", a), checks.real("b", b)
    steps = checks.whole("steps", steps, low=1)
    if min(a, b) <= 1 or a > 2 * b:
        raise SpectralError(
            f"Theorem 3 covers a > 1, b > 1 and a ≤ 2b, not a = {a:g}, b = {b:g}. "
            "Choose the rate and momentum yourself, or tune them."
        )
    lr = 1 / (2 * checks.real("largest_eigenvalue", largest_eigenvalue, low=TINY))
    if a <= b:
        return Settings(step_decay(lr * steps ** (a / b - 1), steps), SGD)
    exponent = (a - b) / b
    root_gap = log_factor(steps) / steps**exponent
    if steps < 16 or root_gap > 1:
        least = least_steps(exponent)
        start = f"T = {least:,}" if least else "a T beyond 10^300"
        raise SpectralError(
            f"Theorem 3's momentum (4.4) needs A ≤ T^((a − b)/b). For a = {a:g}, b = {b:g} that "
            f"first holds at {start}, and here T = {steps:,}."
        )
    return Settings(step_decay(lr, steps), heavy_ball_at(root_gap))
