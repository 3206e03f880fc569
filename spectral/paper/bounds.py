"""Theorems 1 and 2, and the least risk of a linear method.

Each formula is a function of plain arithmetic for one mode, with x = η₀λ. The bounds here run it on
floats, and `spectral verify` runs the same function on symbols to prove it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from spectral import checks
from spectral.analysis.information import least_linear_risk
from spectral.calculator.results import Kind, kind_column
from spectral.calculator.setup import check_kinds, kind_of
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.paper import hypotheses
from spectral.paper.hypotheses import Horizon, Quantity
from spectral.schedules import Schedule
from spectral.sums.formula import formula_sums

C1 = 1024
C2 = 729


def head_edge(run: Horizon) -> Quantity:
    """The least x of a mode in the head. The other modes are the tail."""
    return run.q / run.steps


def tail_bias(run: Horizon) -> Quantity:
    """Theorem 1's bias for a mode of the tail, over λw²."""
    return C1 * run.log2**2


def head_bias(run: Horizon, x: Quantity) -> Quantity:
    """Theorem 1's bias for a mode of the head, over λw²."""
    return tail_bias(run) * run.a * run.q / run.steps / x


def head_variance(run: Horizon, largest_x: Quantity) -> Quantity:
    """Theorem 1's variance for a mode of the head, over σ²."""
    a = run.a
    return C2 * (largest_x**2 + a * a) / run.steps


def tail_variance(run: Horizon, x: Quantity) -> Quantity:
    """Theorem 1's variance for a mode of the tail, over σ²."""
    q = run.q
    return C2 * x**2 * run.steps / q**2


def least_risk(
    signal: Quantity, level: Quantity, minimum: Callable[[Quantity, Quantity], Quantity] = min
) -> Quantity:
    """Theorem 2 for a mode with the signal λw², at the noise level σ²/T."""
    return minimum(signal, level) / 8


@documented
@dataclass(frozen=True, repr=False)
class UpperBound(Tabular):
    """Theorem 1's two terms. They bound the paper's Bias and Variance, which are twice ours.

    Attributes:
        bias: The bound on twice the bias.
        variance: The bound on twice the variance.
        effective_dimension: k*, the number of modes with η₀λ ≥ (1 − √β)/T, for the first rate η₀.
    """

    bias: float
    variance: float
    effective_dimension: float
    kind: Kind = "exact"

    @property
    def total(self) -> float:
        """The sum of both terms."""
        return self.bias + self.variance

    def columns(self) -> dict[str, Any]:
        names = ("bias", "variance", "total", "effective_dimension")
        return {name: [getattr(self, name)] for name in names} | kind_column(self.kind)


def theorem1(
    problem: Problem, schedule: Schedule, method: Method = SGD, *, batch_size: int = 1
) -> UpperBound:
    """The paper's upper bound for heavy ball with step decay (Theorem 1).

    With the first rate η₀, w = target − start, n = log₂T (not rounded), q = 1 − √β,
    A = 256·n·ln T, C1 = 1024, C2 = 729, and k* modes that have η₀λ ≥ q/T:

        bias     = C1·n²·(A·q/(η₀T)·Σ_{j≤k*} w_j² + Σ_{j>k*} λ_j·w_j²)
        variance = C2·σ²·((λ₁²η₀² + A²)·k*/T + η₀²T/q²·Σ_{j>k*} λ_j²)

    A run outside the hypotheses below is refused, with the one that fails.

    Args:
        problem: A `Problem` with additive noise.
        schedule: `step_decay` with its defaults, and η₀λ₁ ≤ 1 for the largest eigenvalue λ₁.
        method: Plain SGD for any T ≥ 2, or `HeavyBall` with T ≥ 41,821 and β ≤ (1 − A/T)².
        batch_size: The examples in each step, which divide σ².

    Returns:
        An `UpperBound` with both terms, their `total`, and k*.

    >>> from spectral import risk, theorem3_settings
    >>> hard = Problem.power_law(3, 2, math.inf, noise_variance=1)
    >>> run = hard, *theorem3_settings(3, 2, 2**40)
    >>> theorem2(hard, 2**40) < risk(*run).total < theorem1(*run).total
    True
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
        kind=kind_of(problem),
    )


@documented
def theorem2(problem: Problem, steps: int, *, batch_size: int = 1) -> float:
    """The paper's lower bound (Theorem 2): ⅛ Σ min(λw², σ²/T), with w = target − start.

    No algorithm does better on every problem whose |target − start| is at most as large in each
    mode.

    Args:
        problem: A `Problem` with additive noise.
        batch_size: The examples in each step. It multiplies T.

    Returns:
        The lower bound on the risk.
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


@documented
def best_linear(problem: Problem, steps: int, *, batch_size: int = 1) -> float:
    """The least risk of a method that knows only its T gradients, and is linear in them.

    That covers every schedule, momentum and average, but not weight decay, which moves toward 0
    whatever the gradients say. It is ½ Σ s·ε/(s + ε) over the modes, with
    s = λ·(target − start)² and ε = σ²/T.

    Args:
        problem: A `Problem` with additive noise.
        batch_size: The examples in each step. It multiplies T.

    Returns:
        That risk.
    """
    return least_linear_risk(problem, _samples(problem, steps, batch_size))


def _samples(problem: Problem, steps: int, batch_size: int) -> int:
    check_kinds(problem=problem)
    hypotheses.check_additive(problem)
    return checks.whole("steps", steps, low=1) * checks.whole("batch_size", batch_size, low=1)
