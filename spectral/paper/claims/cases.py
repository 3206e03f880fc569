"""Awkward runs, inside the hypotheses and just outside, with a value for each symbol.

The values are read from the run itself and from its exact risk, not from any bound.
"""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from sympy.core.function import AppliedUndef

from spectral import schedules
from spectral.calculator.risks import risk
from spectral.model.methods import Method
from spectral.model.optimisers import SGD, HeavyBall, TorchSGD
from spectral.model.problem import Problem
from spectral.paper import hypotheses
from spectral.paper.claims import setting
from spectral.paper.claims.facts import Fact
from spectral.paper.claims.notation import (
    BIAS,
    BOX,
    C1,
    C2,
    C3,
    CAPACITY,
    DIM,
    GAP,
    LAMBDA,
    LARGEST_RATE,
    LARGEST_X,
    LEVEL,
    MINIMAX,
    MODE,
    NOISE,
    RATE,
    RISK,
    SIDE,
    SIGNAL,
    SOURCE,
    TOP,
    VARIANCE,
    A,
    K,
    L,
    M,
    N,
    Q,
    T,
    U,
    X,
)
from spectral.paper.claims.values import Values, has_value, is_true
from spectral.schedules import Schedule

_STEPS = (1, 2, 3, 4, 7, 16, 17, 223, 256, 5000, 41_820, 41_821, 2**16 - 1, 10**6, 2**40, 2**64)
_NOISES = (0, 1e-12, 0.7, 1e12)
_SCALES = (1e-6, 0.3, 1e6)
_DAMPINGS = (1, 8, 16, 31.9, 32, 100)
_BESIDE = (0.999, 1, 1.001)
_LAWS = ((1.1, 6), (1.5, 3), (2, 2), (2.2, 2), (3, 2), (4, 2), (5, 2), (4, 1.1), (12, 3))


@dataclass(frozen=True)
class Case:
    """A run.

    Attributes:
        breaks: The hypotheses in words that it does not meet.
        more: The values of a class of problems that it belongs to.
    """

    problem: Problem
    schedule: Schedule
    method: Method = SGD
    batch_size: int = 1
    breaks: tuple[Fact, ...] = ()
    more: Values = field(default_factory=dict)

    def meets(self, hypotheses: Sequence[Fact]) -> bool:
        if set(self.breaks) & set(hypotheses):
            return False
        formulas = [x for x in hypotheses if not x.whole.atoms(AppliedUndef)]
        return all(has_value(x.whole, self.values) and is_true(x, self.values) for x in formulas)

    @cached_property
    def values(self) -> Values:
        problem, steps, rate = self.problem, self.schedule.steps, self.schedule.lr
        lengths = [int(x) for x in schedules.step_decay(1, steps).stages[1]]
        gap = 1.0 if setting.HEAVY_BALL in self.breaks else float(self.method.gap)
        way = problem.target - (0 if problem.start is None else problem.start)
        x = rate * problem.eigenvalues
        signals, stage = problem.eigenvalues * way**2, min(lengths)
        noise = problem.noise_variance / self.batch_size
        return {
            **{T: steps, N: len(lengths), K: stage, L: math.log2(steps)},
            **{A: hypotheses.log_factor(steps), RATE: rate, LARGEST_RATE: max(rate, 1)},
            **{
                GAP: gap,
                Q: gap / (1 + math.sqrt(1 - gap)) if gap <= 1 else math.nan,
                M: gap * stage,
            },
            **{NOISE: noise, SIDE: np.max(np.abs(way)), TOP: problem.largest_eigenvalue},
            **({LEVEL: noise / steps} if noise else {}),
            **{LAMBDA: problem.eigenvalues, X: x, LARGEST_X: x.max(), U: x * stage / gap},
            **{SIGNAL: signals, BOX: signals, MODE: np.arange(1.0, len(x) + 1), DIM: len(x)},
            **self.more,
        }

    @cached_property
    def outcome(self) -> Values:
        """With the exact risk. For Minimax there stands that of the best linear method, which is
        at most 1.25 times as large."""
        run = self.problem, self.schedule, self.method
        exact = risk(*run, batch_size=self.batch_size, engine="numpy")
        box, level = self.values[BOX], self.values[NOISE] / self.values[T]
        linear = np.sum(box * level / (box + level)) / 2 if level else 0.0
        risks = {RISK: exact.total, BIAS: exact.bias, VARIANCE: exact.variance, MINIMAX: linear}
        return {**self.values, **risks}


def cases(seed: int = 0, each: int = 12) -> list[Case]:
    """`each` sets how many there are for one T, and for one power law."""
    draw = random.Random(seed)
    few = [_few_modes(draw, steps) for steps in _STEPS for _ in range(each)]
    laws = [_power_law(draw, *law) for law in _LAWS for _ in range(each)]
    return [*few, *laws, *_other_runs()]


def _few_modes(draw: random.Random, steps: int) -> Case:
    """Modes beside the boundaries between a bound's cases, at extreme scales."""
    stage, limit = steps // max(1, steps.bit_length() - 1), hypotheses.log_factor(steps) / steps
    q = min(1, limit * draw.choice([0.01, *_BESIDE, 1, 10])) or 0.5
    gaps = 1, 1, q * (2 - q), q * (2 - q), min(1, draw.choice(_DAMPINGS) / stage), 0.5
    gap = draw.choice(gaps)
    q = gap / (1 + math.sqrt(1 - gap))
    edges = [1, q**2, gap / stage, gap / stage, q / steps, q / steps]
    shares = [1e-6, 0.02, 0.3, 0.99, 1.01, 3]
    sizes = [
        min(1, draw.choice(edges) * draw.choice(shares)) for _ in range(draw.choice([1, 1, 4]))
    ]
    sizes[0] = draw.choice([sizes[0]] * 8 + [1, 1, 1.001, 2.5])

    rate, noise = draw.choice(_SCALES), draw.choice(_NOISES)
    eigenvalues = np.sort(sizes)[::-1] / rate
    balanced = math.sqrt((noise or 1) / steps / eigenvalues[-1]) * draw.choice(shares)
    way = draw.choice([*_SCALES, balanced, balanced, balanced])
    problem = Problem(eigenvalues, -way, start=draw.choice([0, way]), noise_variance=noise)
    schedule = schedules.step_decay(draw.choice([rate] * 20 + [0]), steps)
    return Case(problem, schedule, HeavyBall(gap=gap), draw.choice([1, 3]))


def _power_law(draw: random.Random, a: float, b: float) -> Case:
    """Theorem 3's settings on a law that is exact, or that wanders between its constants."""
    steps = draw.choice([2, 16, 1000, 2**16, 2**20, 2**24, 2**40, 2**64])
    modes = np.arange(1.0, draw.choice([1, 30, 3000, 3000]) + 1)
    exact = draw.random() < 1 / 2
    low, width, box = (1, 1, 1) if exact else map(draw.choice, (_SCALES, (1.5, 1000), _SCALES))
    eigenvalues = low * modes**-a * np.maximum(1, width / modes ** draw.choice([0, 10]))
    ways = np.sqrt(box * modes**-b / eigenvalues)
    problem = Problem(eigenvalues, ways, noise_variance=draw.choice(_NOISES))
    rate = steps ** min(0, a / b - 1) / (2 * eigenvalues[0])
    q = 1 if a <= b else min(1, hypotheses.log_factor(steps) / steps ** min(1, a / b - 1))
    law = {CAPACITY: a, SOURCE: b, C1: low, C2: low * width, C3: box}
    return Case(problem, schedules.step_decay(rate, steps), hypotheses.heavy_ball_at(q), more=law)


def _other_runs() -> Iterator[Case]:
    """Each breaks one hypothesis that is no formula, without momentum and with some."""
    steps, modes = 2**20, ([1.0, 0.1], [1.0, 1.0])
    plain = Case(Problem(*modes, noise_variance=1), schedules.step_decay(0.1, steps))
    for method in TorchSGD(0.5), TorchSGD(weight_decay=0.1), HeavyBall(_rising):
        yield replace(plain, method=method, breaks=(setting.HEAVY_BALL,))
    yield replace(plain, method=HeavyBall(-0.1))
    for case in plain, replace(plain, method=HeavyBall(0.5)):
        yield case
        for schedule in (
            schedules.constant(0.1, steps),
            schedules.cosine(0.1, steps),
            schedules.step_decay(0.1, steps, factor=0.5),
            schedules.step_decay(0.1, steps, stages=3),
            schedules.step_decay(0.1, steps, warmup=5),
        ):
            yield replace(case, schedule=schedule, breaks=(setting.STEP_DECAY,))
        for problem in (
            Problem(*modes, noise_variance=1, noise="gaussian"),
            Problem(*modes, noise_variance=1, noise_eigenvalues=[1.0, 1.0]),
        ):
            yield replace(case, problem=problem, breaks=(setting.ASSUMPTION, setting.ADDITIVE))


def _rising(step: float) -> float:
    return step / 2**21
