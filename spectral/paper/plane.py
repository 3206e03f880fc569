"""Figure 4.1: where in the (a, b) plane SGD and momentum reach the minimax rate, as measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from spectral import progress
from spectral.analysis.scaling import rates
from spectral.arrays import Floats
from spectral.display import Tabular
from spectral.model.optimisers import HeavyBall
from spectral.model.problem import Problem
from spectral.schedules import step_decay

__all__ = ["Plane", "measured_plane"]

A_VALUES = tuple(np.arange(1.25, 6.01, 0.25).tolist())
B_VALUES = tuple(np.arange(1.25, 4.01, 0.25).tolist())
STEPS = (2**36, 2**40, 2**44, 2**48)
SETTLED = (
    "For a > 2b, Algorithm 1's best rate is T^(−2(b − 1)/a) up to logarithms, which is slower than "
    "the minimax rate: see `spectral verify past-2b-lower past-2b-upper`.",
    "Still open there: whether other algorithms, such as several passes or PCA, are optimal.",
)


@dataclass(frozen=True, repr=False, eq=False)
class Plane(Tabular):
    """The powers of T at which the risk falls on power laws, as arrays [a, b].

    Attributes:
        a: The exponent of the eigenvalues at each point.
        b: The exponent of the modes' shares of the initial risk.
        minimax: The best power that any algorithm has.
        sgd: The power fitted to plain SGD with step decay.
        momentum: The power fitted to heavy ball with step decay.
    """

    a: Floats
    b: Floats
    minimax: Floats
    sgd: Floats
    momentum: Floats

    def columns(self) -> dict[str, Any]:
        names = ("a", "b", "minimax", "sgd", "momentum")
        return {name: getattr(self, name).ravel() for name in names}


def measured_plane(
    a_values: Sequence[float] = A_VALUES, b_values: Sequence[float] = B_VALUES
) -> Plane:
    """Figure 4.1: the measured rates of SGD and of momentum over a grid of power laws.

    They are fitted in infinite dimension with σ² = 1, to runs of 2^36 to 2^48 steps.

    Args:
        a_values: The values of a in `Problem.power_law`, by default 1.25 to 6 in quarters.
        b_values: The values of b, by default 1.25 to 4 in quarters.

    Returns:
        A `Plane`, which `plots.plane` draws.
    """
    points = list(product(a_values, b_values))
    rows = [(a, b, *_exponents(a, b)) for a, b in progress.track(points, "Points")]
    return Plane(*np.array(rows).T.reshape(5, len(a_values), len(b_values)))


def _exponents(a: float, b: float) -> tuple[float | None, float, float]:
    """Theorem 3's powers of T, with a momentum that exists at every T and for a > 2b too.

    The gap is (64·log₂T/T)^θ with θ = (a − b)/b, held at θ = 1: a smaller gap would leave the
    modes oscillating at the end of each stage.
    """
    problem = Problem.power_law(a, b, math.inf, noise_variance=1)
    theta = min((a - b) / b, 1)
    sgd = rates(problem, lambda t: step_decay(t ** min(theta, 0) / 2, t), steps=STEPS)
    if theta <= 0:
        return sgd.minimax, sgd.exponent, sgd.exponent
    momentum = rates(
        problem,
        lambda t: step_decay(1 / 2, t),
        lambda t: HeavyBall(gap=(64 * math.log2(t) / t) ** theta),
        steps=STEPS,
    )
    return sgd.minimax, sgd.exponent, momentum.exponent
