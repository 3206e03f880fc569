"""Runs on models of any number of random features, and the best of them for one budget."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from spectral import limits
from spectral.analysis.scaling import at_steps
from spectral.analysis.size_search import least_size
from spectral.analysis.tuning import Tuned, tune
from spectral.arrays import Floats
from spectral.calculator.results import Risk
from spectral.calculator.risks import risk, total_risk
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stable_limit
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.shares import counted
from spectral.schedules import Schedule

_TOLERANCE = 1e-3
"""Of the runs that are only compared. Their errors are usually far under it."""
_CURVE_POINTS = 15
_FEW_STEPS = 1000
"""Under so many, rounding the steps down makes the loss ragged by more than that tolerance."""
_RAGGED_TRIALS, _TUNED_TRIALS = 24, 2
_PAST_THE_RANK = 4000
"""The limit refuses a count at the rank, and takes one that is larger by one part in so many."""


@dataclass(frozen=True, repr=False, eq=False)
class SizedRun:
    """The best run for one budget. `risk(problem, schedule, method, **options)` repeats it.

    Attributes:
        features: The number of random features.
        problem: The problem that they see.
        schedule: The schedule, at its length and rate.
        method: The method, with any parameters that were tuned.
        options: The run's keywords, such as its `batch_size`.
        risk: Its final `Risk`.
        tuned: What `tune` gave, or None if the rate was kept.
    """

    features: int
    problem: Problem
    schedule: Schedule
    method: Method
    options: Mapping[str, Any]
    risk: Risk
    tuned: Tuned | None

    @property
    def excess(self) -> float:
        """The loss, less any floor that the problem had before it was given features."""
        return _missed(self.problem) + self.risk.total

    def __repr__(self) -> str:
        return f"SizedRun({count_text(self.features)} features, {self.schedule}, {self.method})"


class Best(NamedTuple):
    run: SizedRun
    remarks: tuple[str, ...]
    """Why its size is not at the bottom of a valley, if it is not."""


@dataclass
class Sizes:
    """`tuning` holds the keywords of `tune`, or is None to keep the rate."""

    source: Problem
    schedule: Schedule | Callable[[int], Schedule]
    method: Method | Callable[[int], Method]
    batch_size: int
    options: dict[str, Any]
    tuning: dict[str, Any] | None
    _problems: dict[int, Problem] = field(default_factory=dict)

    def best(self, compute: int, guess: float) -> Best:
        updates = compute // self.batch_size
        low, high = updates // (limits.STEPS + 1) + 1, min(updates, limits.FEATURES)
        refusals: dict[int, SpectralError] = {}
        losses: dict[int, float] = {}

        @cache
        def loss(size: int) -> float:
            try:
                losses[size] = self._rough_loss(size, updates)
            except SpectralError as refusal:
                refusals[size] = refusal
            return losses.get(size, math.inf)

        size = self._across_stages(loss, updates, low, high, guess)
        if loss(size) == math.inf:
            cause = next(iter(refusals.values()), "Every run diverges. Lower the rate.")
            raise SpectralError(f"No size can be run at a compute of {compute:.4g}. {cause}")
        trials = _RAGGED_TRIALS if self.tuning is None else _TUNED_TRIALS
        size = min([size, *_thrifty(size, updates, high)[:trials]], key=loss)
        remarks = []
        if size in (low, high):
            few, many = ("one feature", "one step")
            few = few if low == 1 else "the fewest features that 2^64 steps allow"
            many = many if high == updates else "the most features that are allowed"
            remarks.append(f"The best run has {few if size == low else many}, an end of its range.")
        tried = sorted(losses | refusals)
        place = tried.index(size)
        for other in refusals.keys() & tried[max(place - 1, 0) : place + 2]:
            remarks.append(f"The best size is next to some that cannot run. {refusals[other]}")
        twice = (x for x in (2 * size, size // 2) if low <= x <= high)
        slack = loss(size) * (1 + _TOLERANCE)
        # Most valleys have already shown their walls.
        walls = sum(
            any(losses.get(x, math.inf) > slack for x in tried if start <= x <= stop)
            for start, stop in ((size // 2, size), (size, 2 * size))
        )
        if walls < 2 and any(loss(other) <= slack for other in twice):
            remarks.append("The size hardly matters: half or twice the best is as good to 0.1%.")
        return Best(self._run(size, updates), tuple(remarks))

    def curve(self, run: SizedRun, least: float, most: float) -> tuple[Floats, Floats]:
        """Compute from `least` to `most`, and the final `excess` of this size with each."""
        cost, own = run.features * run.options["batch_size"], run.schedule.steps
        spaced = np.geomspace(least / cost, most / cost, _CURVE_POINTS)
        lengths = sorted({own, *(min(max(int(x), 1), limits.STEPS) for x in spaced)})

        def final(steps: int) -> float:
            schedule, method, options = self.call(steps)
            if run.tuned:
                schedule, method = run.schedule.with_steps(steps), run.method
                options = dict(run.options)
                if last := options.get("average_last"):
                    options["average_last"] = max(
                        counted("average_last", last, own) * steps // own, 1
                    )
            options["tolerance"] = _TOLERANCE
            return total_risk(Setup.of(run.problem, schedule, method, **options))

        totals = np.full(len(lengths), np.nan)
        for place, steps in enumerate(lengths):
            with suppress(SpectralError):  # a length that cannot run leaves a gap
                totals[place] = final(steps)
        return cost * np.array(lengths, dtype=np.float64), _missed(run.problem) + totals

    def call(self, steps: int) -> tuple[Schedule, Method, dict[str, Any]]:
        options = {name: at_steps(value, steps) for name, value in self.options.items()}
        options["batch_size"] = self.batch_size
        return at_steps(self.schedule, steps), at_steps(self.method, steps), options

    def _across_stages(
        self, loss: Callable[[int], float], updates: int, low: int, high: int, guess: float
    ) -> int:
        """Step decay gains a stage at each power of two, so each doubling has its own valley."""
        size = min(max(round(guess), low), high)
        if not self._gains_stages(updates // size):
            return least_size(loss, low, high, size)

        def doubling(power: int, start: float) -> int | None:
            first, last = self._sizes_of(power, updates)
            first, last = max(first, low), min(last, high)
            return least_size(loss, first, last, start) if first <= last else None

        # The longest runs of each doubling are alike, so those have one valley.
        def longest(power: int) -> int:
            return min(max(self._sizes_of(power, updates)[0], low), high)

        def lengths(steps: int) -> float:
            return loss(longest(steps.bit_length()))

        power = least_size(lengths, 1, updates // low, updates // size).bit_length()
        for way in -1, 1:
            while power + way > 0 and lengths(2 ** (power + way) - 1) < lengths(2**power - 1):
                power += way
        found = map(partial(doubling, start=0), (power, power + 1))
        return min([longest(power), *filter(None, found)], key=loss)

    def _sizes_of(self, power: int, updates: int) -> tuple[int, int]:
        """The least and largest size whose steps after the warm-up have so many binary digits."""

        def last_with(body: int) -> int:
            low, high = 0, updates + 1
            while high - low > 1:
                size = (low + high) // 2
                low, high = (size, high) if self._body(updates // size) >= body else (low, size)
            return low

        return last_with(2**power) + 1, last_with(2 ** (power - 1))

    def _body(self, steps: int) -> int:
        given = self.schedule
        warmup = given.warmup * steps // max(given.steps, 1) if isinstance(given, Schedule) else 0
        return steps - warmup

    def _gains_stages(self, steps: int) -> bool:
        schedule: Schedule = at_steps(self.schedule, steps)
        return schedule.name == "step_decay" and "stages" not in schedule.options

    def problem(self, size: int) -> Problem:
        if size not in self._problems:
            try:
                self._problems[size] = self.source.random_features(size)
            except SpectralError as refusal:
                try:
                    larger = self.source.random_features(size + 1 + size // _PAST_THE_RANK)
                except SpectralError:
                    raise refusal from None
                self._problems[size] = larger
        return self._problems[size]

    def _rough_loss(self, size: int, updates: int) -> float:
        problem = self.problem(size)
        schedule, method, options = self.call(_steps(problem, updates))
        options["tolerance"] = max(options["tolerance"], _TOLERANCE)
        if self.tuning is not None:
            keywords = self._search(problem, updates) | options
            return _missed(problem) + tune(problem, schedule, method, **keywords).least
        setup = Setup.of(problem, schedule, method, **options)
        if schedule.lr >= (limit := stable_limit(setup)):
            raise SpectralError(
                f"At a size of {count_text(size)}, only rates below {limit:.4g} are stable. "
                "Lower the rate, or have it tuned."
            )
        return _missed(problem) + total_risk(setup)

    def _search(self, problem: Problem, updates: int) -> dict[str, Any]:
        """A batch size is tuned on all the samples that this size can pay for."""
        assert self.tuning
        if "batch_size" not in self.tuning["parameters"]:
            return self.tuning
        return self.tuning | {"samples": updates * self.batch_size // _count(problem)}

    def _run(self, size: int, updates: int) -> SizedRun:
        problem = self.problem(size)
        schedule, method, options = self.call(_steps(problem, updates))
        if self.tuning is None:
            result = risk(problem, schedule, method, **options)
            return SizedRun(_count(problem), problem, schedule, method, options, result, None)
        best = tune(problem, schedule, method, **self._search(problem, updates), **options)
        options |= best.options
        return SizedRun(
            _count(problem), problem, best.schedule, best.method, options, best.risk, best
        )


def _thrifty(size: int, updates: int, high: int) -> list[int]:
    """Sizes about as good as this one, the first of which waste the least by rounding."""
    if (steps := updates // size) >= _FEW_STEPS:
        return []
    # A valley rises with the square of the distance, and rounding costs up to 1/steps.
    reach = math.ceil(2 * steps**0.5)
    near = {updates // length for length in range(max(steps - reach, 1), steps + reach + 1)}
    return sorted(
        (other for other in near if 0 < other <= high),
        key=lambda other: updates % other / updates + math.log(other / size) ** 2 / 4,
    )


def _count(problem: Problem) -> int:
    assert problem.features
    return problem.features.size


def _steps(problem: Problem, updates: int) -> int:
    if updates < _count(problem):
        raise SpectralError("As many features as the rank have no limit, and more get no step.")
    return updates // _count(problem)


def _missed(problem: Problem) -> float:
    assert problem.features and problem.features.limit  # noqa: PT018
    return problem.features.limit.floor
