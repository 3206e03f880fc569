"""The paper's bounds on the excess risk, and the best that a linear method can do.

For every run that they apply to, theorem2 ≤ best_linear ≤ the exact risk ≤ theorem1.
"""

import math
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
from spectral.schedules import Schedule
from spectral.sums.formula import formula_sums

__all__ = ["C1", "C2", "UpperBound", "best_linear", "theorem1", "theorem2"]

C1 = 1024
C2 = 729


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

    A run outside the theorem's hypotheses is refused.
    """
    check_kinds(problem=problem, schedule=schedule, method=method)
    hypotheses.check_theorem1(problem, schedule, method)
    noise = problem.noise_variance / checks.whole("batch_size", batch_size, low=1)
    steps, lr, q = schedule.steps, schedule.lr, hypotheses.root_gap(method)
    a = hypotheses.log_factor(steps)
    head, tail = problem.spectrum.split(lambda eigenvalue, _: eigenvalue * lr >= q / steps)
    targets, count = formula_sums(head, lambda m: 1 / (lr * m.eigenvalues), lambda _: 1)
    signals, squares = formula_sums(tail, lambda _: 1, lambda m: (lr * m.eigenvalues) ** 2)
    count = round(count) if math.isclose(count, round(count), rel_tol=1e-12) else count
    learnt = ((problem.largest_eigenvalue * lr) ** 2 + a * a) * count / steps
    return UpperBound(
        bias=C1 * math.log2(steps) ** 2 * (a * q / steps * targets + signals),
        variance=C2 * noise * (learnt + steps / q**2 * squares),
        effective_dimension=count,
    )


def theorem2(problem: Problem, steps: int, *, batch_size: int = 1) -> float:
    """⅛ Σ min(s, ε), with s = λw² and ε = σ²/T.

    No algorithm does better on every target in the box |w_j| ≤ |target_j|.
    """
    samples = _samples(problem, steps, batch_size)
    level = problem.noise_variance / samples
    if not level:
        return 0.0
    strong, weak = problem.spectrum.split(lambda _, signal: signal >= level)
    _, count = formula_sums(strong, lambda _: 0, lambda _: 1)
    signals, _ = formula_sums(weak, lambda _: 1, lambda _: 0)
    return (count * level + signals) / 8


def best_linear(problem: Problem, steps: int, *, batch_size: int = 1) -> float:
    """½ Σ s·ε/(s + ε): the least risk of any method that is linear in the T gradients.

    That covers every schedule, momentum and average.
    """
    return least_linear_risk(problem, _samples(problem, steps, batch_size))


def _samples(problem: Problem, steps: int, batch_size: int) -> int:
    check_kinds(problem=problem)
    hypotheses.check_additive(problem)
    return checks.whole("steps", steps, low=1) * checks.whole("batch_size", batch_size, low=1)
