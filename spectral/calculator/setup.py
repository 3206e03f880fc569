"""A caller's arguments, checked and turned into what the engine runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from spectral import checks
from spectral.arrays import Indices
from spectral.display import count_text
from spectral.engine.dispatch import ENGINES
from spectral.engine.run import Rule, Run
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.stages import Stages
from spectral.schedules import Schedule

TOLERANCE = 1e-12


@dataclass(frozen=True)
class Setup:
    problem: Problem
    schedule: Schedule
    method: Method
    batch_size: int = 1
    average_last: int | None = None
    engine: str = "auto"
    compress: bool = True
    tolerance: float = TOLERANCE
    """Searches loosen this for the points that they only compare."""

    def __post_init__(self) -> None:
        check_kinds(problem=self.problem, schedule=self.schedule, method=self.method)
        checks.choice("engine", self.engine, ENGINES)
        object.__setattr__(self, "batch_size", checks.whole("batch_size", self.batch_size, low=1))
        if self.average_last is not None:
            last = checks.whole("average_last", self.average_last, low=1)
            if last > self.schedule.steps:
                raise SpectralError(
                    f"average_last ({count_text(last)}) cannot be more than the run's "
                    f"{count_text(self.schedule.steps)} steps."
                )
            object.__setattr__(self, "average_last", last)

    @property
    def noise_variance(self) -> float:
        """σ² for a whole batch."""
        return self.problem.noise_variance / self.batch_size

    def run(self, at: Sequence[int] | None = None) -> Run:
        """The run that reports after each of these ascending steps, by default only the last."""
        steps = self.schedule.steps
        at = [steps] if at is None else at
        window = steps - (self.average_last or 0)
        first = rule_of(self.method, self.schedule.lr, first=True)
        distinct = first != rule_of(self.method, self.schedule.lr)
        stages, positions = self.schedule.stages.cut([*at, window, min(steps, int(distinct))])
        averaged = [max(step - window, 0) for step in at]
        return run_of(stages, self.method, positions[:-2], int(positions[-2]), averaged)


_KINDS = {
    "problem": (Problem, "Problem.power_law(3, 2, 1000, noise_variance=0.3)"),
    "schedule": (Schedule, "schedules.step_decay(lr, steps) or schedules.from_rates(array)"),
    "method": (Method, "HeavyBall(0.9) or TorchSGD(0.9)"),
}


def check_kinds(**given: object) -> None:
    for name, value in given.items():
        kind, example = _KINDS[name]
        if not isinstance(value, kind):
            raise SpectralError(
                f"{name} must be a {kind.__name__}, such as {example}, not {type(value).__name__}."
            )


def run_of(
    stages: Stages, method: Method, reports: Indices, average_from: int, averaged: Sequence[int]
) -> Run:
    peak = float(stages.rates.max(initial=0))
    rules = rule_of(method, peak), rule_of(method, peak, first=True)
    counts = np.array(averaged, dtype=np.float64)
    return Run(*stages, *rules, 1 - method.beta, average_from, reports, counts)


@lru_cache(maxsize=16)
def rule_of(method: Method, peak: float, *, first: bool = False) -> Rule:
    fixed, at_one = (method.coefficients(Fraction(rate), first) for rate in (0, 1))
    # A buffer of bare gradients is kept times the peak rate, which frees it of λ's units.
    unit = Fraction(peak or 1) if fixed.c == at_one.c else 1
    units = (1, 1 / Fraction(unit), unit, 1)
    return Rule(
        tuple(Fraction(x * u) for x, u in zip(fixed, units, strict=True)),
        tuple(Fraction((y - x) * u) for x, y, u in zip(fixed, at_one, units, strict=True)),
    )
