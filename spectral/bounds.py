"""The paper's bounds on the excess risk, and the best that a linear method can do.

For every run that they apply to, theorem2 ≤ best_linear ≤ the exact risk ≤ theorem1.

Each formula is a function of plain arithmetic for one mode, with x = η₀λ. The bounds here run it on
floats, and `spectral verify` runs the same function on symbols to prove it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from spectral import checks
from spectral.analysis.information import least_linear_risk
from spectral.calculator.setup import check_kinds
from spectral.display import Tabular
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.paper import hypotheses
from spectral.paper.hypotheses import Horizon
from spectral.paper.sharp import sharp
from spectral.schedules import Schedule
from spectral.sums.formula import formula_sums

__all__ = ["C1", "C2", "UpperBound", "best_linear", "sharp", "theorem1", "theorem2"]

C1 = 1024
C2 = 729


def head_edge(run: Horizon) -> Any:
    """The least x of a mode in the head. The other modes are the tail."""
    return run.q / run.steps


def tail_bias(run: Horizon) -> Any:
    """Theorem 1's bias for a mode of the tail, over λw²."""
    return C1 * run.log2**2


def head_bias(run: Horizon, x: Any) -> Any:
    """Theorem 1's bias for a mode of the head, over λw²."""
    return tail_bias(run) * run.a * run.q / run.steps / x


def head_variance(run: Horizon, largest_x: Any) -> Any:
    """Theorem 1's variance for a mode of the head, over σ²."""
    a = run.a
    return C2 * (largest_x**2 + a * a) / run.steps


def tail_variance(run: Horizon, x: Any) -> Any:
    """Theorem 1's variance for a mode of the tail, over σ²."""
    q = run.q
    return C2 * x**2 * run.steps / q**2


def least_risk(signal: Any, level: Any, minimum: Callable[[Any, Any], Any] = min) -> Any:
    """Theorem 2 for a mode with the signal λw², at the noise level σ²/T."""
    return minimum(signal, level) / 8


@dataclass(frozen=True, repr=False)
class UpperBound(Tabular):
    """Theorem 1's two terms. They bound the paper's Bias and Variance, which are twice ours."""

    bias: float
    variance: float
    effective_dimension: float
    """k*, the number of modes with η₀λ ≥ (1 − √β)/T."""

    @property
    def total(self) -> float:
        return self.bias + self.variance

    def columns(self) -> dict[str, Any]:
        names = ("bias", "variance", "total", "effective_dimension")
        return {name: [getattr(self, name)] for name in names}


def theorem1(
    problem: Problem, schedule: Schedule, method: Method = SGD, *, batch_size: int = 1
) -> UpperBound:
    """The upper bound for Algorithm 1. With n = log₂T, q = 1 − √β and A = 256·n·ln T,

        bias     = C1·n²·(A·q/(η₀T)·Σ_{j≤k*} w_j² + Σ_{j>k*} λ_j·w_j²)
        variance = C2·σ²·((λ₁²η₀² + A²)·k*/T + η₀²T/q²·Σ_{j>k*} λ_j²)

    Args:
        problem: One with additive noise.
        schedule: Step decay (3.2), with η₀λ₁ ≤ 1.
        method: Plain SGD for any T ≥ 2, or heavy ball with A ≤ T and β ≤ (1 − A/T)².
        batch_size: Divides the noise variance.

    Returns:
        Both terms, their `total`, and k*. A run outside these hypotheses is refused.
    """
    check_kinds(problem=problem, schedule=schedule, method=method)
    hypotheses.check_theorem1(problem, schedule, method)
    noise = problem.noise_variance / checks.whole("batch_size", batch_size, low=1)
    run, lr = hypotheses.horizon(schedule.steps, hypotheses.root_gap(method)), schedule.lr
    head, tail = problem.spectrum.split(lambda eigenvalue, _: eigenvalue * lr >= head_edge(run))
    learnt, count = formula_sums(head, lambda m: head_bias(run, lr * m.eigenvalues), lambda _: 1)
    signals, faint = formula_sums(
        tail, lambda _: 1, lambda m: tail_variance(run, lr * m.eigenvalues)
    )
    count = round(count) if math.isclose(count, round(count), rel_tol=1e-12) else count
    return UpperBound(
        bias=learnt + signals * tail_bias(run),
        variance=noise * (count * head_variance(run, lr * problem.largest_eigenvalue) + faint),
        effective_dimension=count,
    )


def theorem2(problem: Problem, steps: int, *, batch_size: int = 1) -> float:
    """⅛ Σ min(s, ε), with s = λw² and ε = σ²/T.

    No algorithm does better on every target in the box |w_j| ≤ |target_j|.

    Args:
        problem: One with additive noise.
        steps: T.
        batch_size: Examples in each step. It multiplies T.

    Returns:
        The lower bound on the excess risk.
    """
    samples = _samples(problem, steps, batch_size)
    level = problem.noise_variance / samples
    if not level:
        return 0.0
    strong, weak = problem.spectrum.split(lambda _, signal: signal >= level)
    _, count = formula_sums(strong, lambda _: 0, lambda _: 1)
    signals, _ = formula_sums(weak, lambda _: 1, lambda _: 0)
    # The weak modes' terms are linear in their signals, so these count as one mode.
    return float(count * least_risk(math.inf, level) + least_risk(signals, math.inf))


def best_linear(problem: Problem, steps: int, *, batch_size: int = 1) -> float:
    """½ Σ s·ε/(s + ε): the least risk of any method that is linear in the T gradients.

    That covers every schedule, momentum and average.

    Args:
        problem: One with additive noise.
        steps: T.
        batch_size: Examples in each step. It multiplies T.

    Returns:
        The least excess risk.
    """
    return least_linear_risk(problem, _samples(problem, steps, batch_size))


def _samples(problem: Problem, steps: int, batch_size: int) -> int:
    check_kinds(problem=problem)
    hypotheses.check_additive(problem)
    return checks.whole("steps", steps, low=1) * checks.whole("batch_size", batch_size, low=1)
