"""A bound on the risk of Algorithm 1 that is within a constant factor of it.

The formulas are plain arithmetic, so they run on floats here and on symbols in `claims/sharp.py`.
A run has n stages, the shortest of K steps.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from spectral import checks
from spectral.arrays import Floats
from spectral.calculator.results import Kind, kind_column
from spectral.calculator.setup import check_kinds, kind_of
from spectral.display import Tabular, count_text
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD, HeavyBall
from spectral.model.problem import Problem
from spectral.paper import hypotheses
from spectral.paper.hypotheses import SLACK, Quantity
from spectral.schedules import Schedule
from spectral.sums.formula import formula_sums
from spectral.sums.pieces import Nodes

LEAST_DAMPING = 32
"""With momentum, m must be at least this. Theorem 1's hypotheses give over 2,000."""

_OUTWARD = 1 + 1e-10
"""Covers the error of the sums. Without momentum a slow mode's bias all but meets its bound."""


def reach_of(x: Quantity, stage: Quantity, gap: Quantity) -> Quantity:
    """u = ηλK/(1 − β): how far a stage moves a mode, in units of its error."""
    return x * (stage / gap)


def damping_of(stage: Quantity, gap: Quantity) -> Quantity:
    """m = (1 − β)·K: how many times a stage outlasts the momentum's memory."""
    return gap * stage


class Constants(NamedTuple):
    """The numbers in the bounds on one mode."""

    amplitude: Quantity
    overshoot: Quantity
    speed: Quantity
    slowdown: Quantity
    noise: Quantity
    short_run: Quantity
    floor: Quantity

    def bias(
        self, reach: Quantity, damping: Quantity, stages: Quantity
    ) -> tuple[Quantity, Quantity]:
        """(c, s), where at most c·exp(−s) of the mode's λw² is left."""
        stiffness = reach / damping
        factor = self.amplitude * (1 + self.overshoot * stiffness)
        return factor, self.speed * reach * (1 - 4**-stages) / (1 + self.slowdown * stiffness)

    def variance(
        self, capped_reach: Quantity, damping: Quantity, stage: Quantity
    ) -> tuple[Quantity, Quantity]:
        """The least and the most that λ·Var(w_T)/σ² can be, given min(u, 1)."""
        order = capped_reach**2 / stage
        return order / self.floor, self.noise * (1 + self.short_run / damping) * order


PLAIN = Constants(
    amplitude=1, overshoot=0, speed=Fraction(8, 3), slowdown=0, noise=2, short_run=10, floor=80
)
MOMENTUM = PLAIN._replace(amplitude=2, overshoot=4, slowdown=4, noise=Fraction(9, 2), short_run=11)


def in_risk(square: Quantity, weight: Quantity) -> Quantity:
    """What a bound on a mode's square adds to the risk. The weight is λw², or σ²."""
    return weight * square / 2


@documented
@dataclass(frozen=True, repr=False)
class SharpBound(Tabular):
    """Bounds on the values that `risk` returns.

    Attributes:
        bias: An upper bound on the bias.
        variance: An upper bound on the variance.
        variance_lower: A lower bound on the variance: the same sum with a smaller constant.
        effective_dimension: The number of modes that the run learns: those with η₀λK ≥ 1 − β, for
            the first rate η₀ and stages of K steps.
    """

    bias: float
    variance: float
    variance_lower: float
    effective_dimension: float
    kind: Kind = "exact"

    @property
    def total(self) -> float:
        """An upper bound on the risk: `bias` plus `variance`."""
        return self.bias + self.variance

    def columns(self) -> dict[str, Any]:
        names = ("bias", "variance", "total", "variance_lower", "effective_dimension")
        return {name: [getattr(self, name)] for name in names} | kind_column(self.kind)


def sharp(
    problem: Problem, schedule: Schedule, method: Method = SGD, *, batch_size: int = 1
) -> SharpBound:
    """A proved upper bound for heavy ball with step decay that lies near the exact risk.

    docs/bounds.md has the formula. A run outside the hypotheses below is refused.

    Args:
        problem: A `Problem` with additive noise.
        schedule: `step_decay` with its defaults, and a rate of at most 1 over the largest
            eigenvalue.
        method: Plain SGD at any T, or `HeavyBall` with β > 0 and (1 − β)·⌊T/⌊log₂T⌋⌋ ≥ 32.
        batch_size: The examples in each step, which divide σ².

    Returns:
        A `SharpBound` on the `bias`, `variance` and `total`, with a lower bound on the variance.
    """
    check_kinds(problem=problem, schedule=schedule, method=method)
    noise = problem.noise_variance / checks.whole("batch_size", batch_size, low=1)
    _check_run(problem, schedule, method)
    (stages, stage), gap = layout(schedule.steps), float(method.gap)
    constants = Constants(*map(float, MOMENTUM if method.beta else PLAIN))
    damping = damping_of(stage, gap)

    def reach(eigenvalues: Quantity) -> Quantity:
        return reach_of(schedule.lr * eigenvalues, stage, gap)

    def left(modes: Nodes) -> Floats:
        factor, exponent = constants.bias(reach(modes.eigenvalues), damping, stages)
        return np.asarray(factor * np.exp(-exponent))

    head, tail = problem.spectrum.split(lambda eigenvalue, _: reach(eigenvalue) >= 1)
    learnt, count = formula_sums(head, left, lambda _: 1)
    unlearnt, squares = formula_sums(tail, left, lambda modes: reach(modes.eigenvalues) ** 2)
    # Both bounds are multiples of min(u, 1)², so one sum serves them.
    least, most = constants.variance((count + squares) ** 0.5, damping, stage)
    return SharpBound(
        bias=in_risk(learnt + unlearnt, 1) * _OUTWARD,
        variance=in_risk(most, noise),
        variance_lower=in_risk(least, noise),
        effective_dimension=float(round(count)),
        kind=kind_of(problem),
    )


def layout(steps: int) -> tuple[int, int]:
    """(n, K). Each of the n stages of step decay has K or K + 1 steps."""
    stages = max(1, steps.bit_length() - 1)
    return stages, steps // stages


def _check_run(problem: Problem, schedule: Schedule, method: Method) -> None:
    hypotheses.check_additive(problem)
    if not isinstance(method, HeavyBall) or not isinstance(method.momentum, float):
        raise SpectralError(
            "The sharp bound is about SGD or HeavyBall (Algorithm 1) with a constant momentum, "
            f"not {method}."
        )
    if not schedule.steps or not hypotheses.is_step_decay(schedule):
        raise SpectralError(
            "The sharp bound is about step_decay(lr, steps) with at least one step, its default "
            f"factor and stages, and no warm-up, not {schedule}."
        )
    if (first := schedule.lr * problem.largest_eigenvalue) > SLACK:
        raise SpectralError(
            "The sharp bound needs a rate with η₀·λ₁ ≤ 1. Here the rate lr times the largest "
            f"eigenvalue is {first:.6g}."
        )
    _, stage = layout(schedule.steps)
    if method.beta < 0 or (method.beta and damping_of(stage, method.gap) * SLACK < LEAST_DAMPING):
        raise SpectralError(
            f"The sharp bound needs β = 0, or β > 0 with (1 − β)·K ≥ {LEAST_DAMPING}. Here a stage "
            f"has K = {count_text(stage)} steps and the method is {method}. Use less momentum or "
            "more steps."
        )
