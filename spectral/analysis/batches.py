"""The fewest steps that reach a target risk, against the batch size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Unpack

import numpy as np

from spectral import checks, limits, progress
from spectral.analysis.coordinates import Parameters, coordinates_of, ranges_of
from spectral.analysis.critical import critical_batch
from spectral.analysis.run_search import RunSearch
from spectral.analysis.tuning import Tuned, tuned
from spectral.budget import TINY
from spectral.calculator.noise import noise_of
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.risks import checked_steps, total_risk
from spectral.calculator.setup import Setup
from spectral.display import Tabular, count_text
from spectral.docstrings import documented
from spectral.engine.run import settings_of
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held, Profile
from spectral.model.adaptive import CLOSURE_NOTE
from spectral.model.methods import Complement, Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.shares import Steps, counted
from spectral.schedules import Schedule, constant

_STEPWISE_REACH = 10**5
"""Where each step is computed, a search of longer runs takes too long to be the default."""
_RESOLUTION = 1e-6
"""The share of the steps to which they are found. Tuned risks tell no closer lengths apart."""
_VALLEYS_FOLLOWED = 3
"""After this many false leads, a full search at each length is the cheaper way."""
_DEEPER = 1e-8
"""A search that gains this share has met another valley, which a longer run may have too."""


@documented
@dataclass(frozen=True, repr=False, eq=False)
class StepsToTarget(Tabular):
    """The fewest steps that reach a risk, for each batch size.

    Attributes:
        target: The risk that was to be reached.
        batch_sizes: The sizes that were tried, in rising order, or the one function of t.
        runs: For each size the shortest run that reaches the target, as a `Tuned`, or None.
        examples: How many each run uses: the sum of its batch sizes, less what short batches lack.
    """

    target: float
    batch_sizes: tuple[Any, ...]
    runs: tuple[Tuned | None, ...]
    examples: tuple[int | None, ...]
    notes: tuple[str, ...] = ()

    @property
    def steps(self) -> list[int | None]:
        """The length of each run, or None where the target is not reached."""
        return [run.schedule.steps if run else None for run in self.runs]

    @property
    def critical_batch_size(self) -> float | None:
        """The size that needs twice the fewest examples, or None if these sizes do not tell."""
        return critical_batch(self.batch_sizes, self.examples).size

    def columns(self) -> dict[str, Any]:
        rows = [run.row() if run else {} for run in self.runs]
        chosen = (name for run in self.runs if run for name in run.tuned_parameters)
        usual = ["momentum"] * all("momentum" in row for row in rows if row)
        names = "lr", *usual, *chosen, "total"
        kinds = [run.risk.kind if run else None for run in self.runs]
        return {
            "batch_size": ["f(t)" if callable(x) else x for x in self.batch_sizes],
            "steps": self.steps,
            "examples": list(self.examples),
            **{name: [row.get(name) for row in rows] for name in names},
            **({"kind": kinds} if set(kinds) - {"exact", None} else {}),
        }


@takes_run_options()
def steps_to_target(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    target: float,
    batch_sizes: Iterable[int] | None = None,
    tune_momentum: bool = False,
    parameters: Parameters = None,
    max_lr: float | None = None,
    max_steps: int | None = None,
    **options: Unpack[RunOptions],
) -> StepsToTarget:
    """The fewest steps in which a tuned run reaches a risk, for each batch size.

    The search takes the tuned risk to fall with the number of steps. It is then exact up to 10⁶
    steps, and good to six digits beyond.

    Args:
        schedule: The shape, which is stretched to each length that is tried, and tuned there.
        target: The risk to reach: positive, and under the initial risk.
        batch_sizes: The numbers of examples in a step to try, by default `batch_size` alone.
        max_steps: The longest run to try. By default 2^64, or 10⁵ for runs that have to be computed
            step by step, as under empirical noise or `shuffle`.
        batch_size: One size or a function of t, in place of `batch_sizes`.
        average_last: A share of each length that is tried, such as 0.5, or a number of iterates,
            which no run is then shorter than.

    Returns:
        A `StepsToTarget` with the `steps` and the tuned `runs` by batch size, and the
        `critical_batch_size`.
    """
    if not checks.real("the target risk", target, low=0):
        raise SpectralError("The target risk must be positive.")
    given = options.get("batch_size", 1)
    if np.iterable(given) or (given != 1 and batch_sizes is not None):
        raise SpectralError("Give one batch_size or some batch_sizes: not both, and no stages.")
    if batch_sizes is not None:
        sizes: list[Any] = sorted(set(checked_steps("batch_sizes", batch_sizes)))
    else:
        sizes = [given if callable(given) else checks.whole("batch_size", given, low=1)]
    options["batch_size"], last = sizes[0], options.pop("average_last", None)
    base = Setup.of(problem, schedule, method, **options)
    if max_steps is None:
        max_steps = _longest(base)
    most = checks.whole("max_steps", max_steps, low=1)
    if total_risk(base.changed(schedule=constant(0, 0))) <= target:
        raise SpectralError(
            "The initial risk is already at or under the target. Choose a lower one."
        )

    runs: list[Tuned | None] = []
    examples: list[int | None] = []
    guess, pace, ranges = 64, None, ranges_of(parameters)
    for size in progress.track(sizes, "Batch sizes"):
        lengths = _Lengths(
            base.changed(batch_size=size), last, target, max_lr, ranges, tune_momentum, pace
        )
        least = lengths.shortest(guess, most)
        runs.append(tuned(lengths.searches[least]) if least else None)
        examples.append(lengths.searches[least].best_setup.training.examples if least else None)
        guess, pace = least or most, lengths.pace
    shown = ("f(t)" if callable(size) else count_text(size) for size in sizes)
    missed = [size for size, run in zip(shown, runs, strict=True) if run is None]
    note = f"{count_text(most)} steps do not reach the target at batch size {', '.join(missed)}."
    notes = [note] if missed else []
    if len(sizes) > 1:
        notes.append(critical_batch(sizes, examples).note)
    if base.closed:
        notes.append(CLOSURE_NOTE)
    if any(run and run.risk.shuffled for run in runs):
        notes.append(
            "Shuffled epochs are a model. Their risk dips as each one ends, so a shorter run "
            "may also reach the target."
        )
    return StepsToTarget(target, tuple(sizes), tuple(runs), tuple(examples), tuple(notes))


@dataclass
class _Lengths:
    """One shape at many lengths, each tuned from where the last one was best."""

    base: Setup
    average_last: Steps | None
    target: float
    max_lr: float | None
    parameters: Parameters
    tune_momentum: bool
    pace: float | None
    searches: dict[int, RunSearch] = field(default_factory=dict)

    def shortest(self, guess: int, most: int) -> int | None:
        """Following one valley is cheap. A full search then shows that no shorter run will do."""
        for _ in range(0 if self.tune_momentum or self.parameters else _VALLEYS_FOLLOWED):
            short, enough = _first_crossing(partial(self.excess, nearby=True), guess, most)
            followed = self.searches.get(short)
            if not short or self.excess(short) > 0:
                gain = 1 - self.searches[short].least_risk / followed.least_risk if followed else 0
                if enough and gain > _DEEPER:
                    self.excess(enough, nearby=True)
                return enough
            guess = most = short
        return _first_crossing(self.excess, guess, most)[1]

    def excess(self, steps: int, nearby: bool = False) -> float:
        """The log of the least risk found at this length, over the target."""
        schedule, last = self.base.schedule.with_steps(steps), self.average_last
        # A run may be so short that only a leading rate of zero is left, or too few iterates.
        if not schedule.lr or (last and counted("average_last", last, steps) > steps):
            return 1.0
        setup = self.base.changed(schedule=schedule, average_last=last)
        coordinates = coordinates_of(setup, self.parameters, self.tune_momentum)
        enough = 0.0 if coordinates else self.target
        search = RunSearch(setup, self.max_lr, coordinates, self.pace, nearby, enough)
        best = min(search, self.searches.get(steps, search), key=lambda s: s.least_risk)
        self.searches[steps], self.pace = best, best.pace
        return math.log(max(best.least_risk / self.target, TINY))


def _longest(setup: Setup) -> int:
    """2^64, unless the cost grows with the length or a parameter's values end sooner."""
    given = setup.method.exact_parameters.values()
    values = (x.gap if isinstance(x, Complement) else x for x in given)
    if lengths := [x.steps for x in values if isinstance(x, Profile)]:
        return min(lengths)

    def stages(steps: int) -> int:
        profiles = settings_of(setup.changed(schedule=setup.schedule.with_steps(steps)).training)[
            0
        ].values()
        return sum(len(x.starts) if isinstance(x, Held) else 1 for p in profiles for x in p.pieces)

    stepwise = noise_of(setup).stepwise or setup.training.shuffle
    stepwise = stepwise or stages(2**14) > stages(2**13) + 20
    return (
        _STEPWISE_REACH if stepwise else limits.ADAPTIVE_STEPS if setup.adaptive else limits.STEPS
    )


def _first_crossing(
    excess: Callable[[int], float], guess: int, most: int
) -> tuple[int, int | None]:
    """The T ≤ `most` on either side of where a falling function reaches 0, by secants in log T."""
    guess = min(guess, most)
    low, high, tried = 0, math.inf, [(guess, excess(guess))]
    while True:
        steps, value = tried[-1]
        low, high = (low, steps) if value <= 0 else (steps, high)
        if high - low <= max(1, _RESOLUTION * low):
            return low, int(high)
        if low >= most:
            return low, None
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
