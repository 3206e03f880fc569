"""The fewest steps that reach a target risk, against the batch size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from spectral import checks, limits, progress
from spectral.analysis.tuning import Search, Tuned
from spectral.calculator.risks import checked_steps, total_risk
from spectral.calculator.setup import Setup
from spectral.display import Tabular, count_text
from spectral.errors import SpectralError
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem
from spectral.schedules import Schedule, constant

_STEPWISE_REACH = 10**5
_RESOLUTION = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class StepsToTarget(Tabular):
    target: float
    batch_sizes: tuple[int, ...]
    runs: tuple[Tuned | None, ...]
    """For each batch size the shortest tuned run that reaches the target, if there is one."""
    notes: tuple[str, ...] = ()

    @property
    def steps(self) -> list[int | None]:
        return [run.schedule.steps if run else None for run in self.runs]

    def columns(self) -> dict[str, Any]:
        pairs = zip(self.steps, self.batch_sizes, strict=True)
        rows = [run.row() if run else {} for run in self.runs]
        return {
            "batch_size": list(self.batch_sizes),
            "steps": self.steps,
            "examples": [steps and steps * size for steps, size in pairs],
            **{name: [row.get(name) for row in rows] for name in ("lr", "momentum", "total")},
        }


def steps_to_target(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    target: float,
    batch_sizes: Iterable[int] = (1,),
    tune_momentum: bool = False,
    max_lr: float | None = None,
    max_steps: int | None = None,
    engine: str = "auto",
    compress: bool = True,
) -> StepsToTarget:
    """The least T at which the schedule's shape, stretched and tuned, ends at or under `target`.

    The search takes the tuned risk to fall with T. It is exact up to 10⁶ steps, and good to six
    digits beyond. `max_steps` is 2^64 for runs in stages and 10⁵ for those that go step by step.
    """
    if not checks.real("the target risk", target, low=0):
        raise SpectralError("The target risk must be positive.")
    sizes = sorted(set(checked_steps("batch_sizes", batch_sizes)))
    base = Setup(problem, schedule, method, sizes[0], None, engine, compress)
    if max_steps is None:
        max_steps = limits.STEPS if _is_staged(base) else _STEPWISE_REACH
    most = checks.whole("max_steps", max_steps, low=1)
    if total_risk(replace(base, schedule=constant(0, 0))) <= target:
        raise SpectralError(
            "The initial risk is already at or under the target. Choose a lower one."
        )

    runs: list[Tuned | None] = []
    guess = 64
    for size in progress.track(sizes, "Batch sizes"):
        searches: dict[int, Search] = {}

        def excess(steps: int, size: int = size, searches: dict[int, Search] = searches) -> float:
            setup = replace(base, schedule=schedule.with_steps(steps), batch_size=size)
            if not setup.schedule.lr:  # so short that only a leading rate of zero is left
                return 1.0
            best = min(searches.values(), key=lambda s: abs(s.least_risk - target), default=None)
            searches[steps] = search = Search(setup, max_lr)
            search.run(tune_momentum, best.landscape.best() if best else None)
            return math.log(max(search.least_risk, 1e-320) / target)

        least = _first_crossing(excess, min(guess, most), most)
        runs.append(searches[least].result() if least else None)
        guess = least or most
    missed = [count_text(size) for size, run in zip(sizes, runs, strict=True) if run is None]
    note = f"{count_text(most)} steps do not reach the target at batch size {', '.join(missed)}."
    return StepsToTarget(target, tuple(sizes), tuple(runs), (note,) if missed else ())


def _is_staged(setup: Setup) -> bool:
    """Whether the cost of a run stays small however far it is stretched."""
    schedule = setup.schedule
    few_stages = len(schedule.with_steps(2**16).stages.rates) < 500
    return setup.problem.noise == "additive" and not schedule.warmup and few_stages


def _first_crossing(excess: Callable[[int], float], guess: int, most: int) -> int | None:
    """The least T ≤ `most` at which a falling function is ≤ 0, by secants in log T."""
    low, high, tried = 0, math.inf, [(guess, excess(guess))]
    while True:
        steps, value = tried[-1]
        low, high = (low, steps) if value <= 0 else (steps, high)
        if high - low <= max(1, _RESOLUTION * low):
            return int(high)
        if low >= most:
            return None
        slope = -1.0
        if len(tried) > 1:
            slope = min((value - tried[-2][1]) / math.log(steps / tried[-2][0]), -1e-3)
        reach = math.log(max(16, steps**0.5))
        aim = steps * math.exp(min(max(-value / slope, -reach), reach))
        # Secants can crawl where the function bends, so they then alternate with halving.
        if high < math.inf and (not low <= aim <= high or (len(tried) > 6 and len(tried) % 2)):
            aim = math.sqrt(max(low, 1) * high)
        margin = max(1, int(_RESOLUTION * low / 2))
        steps = int(min(max(math.ceil(aim), low + margin), high - margin, most))
        tried.append((steps, excess(steps)))
