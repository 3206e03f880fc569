"""What is run: a schedule, a method, the batches and the average that is reported."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from spectral import checks
from spectral.arrays import Indices
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.formulas.functions import profile_of
from spectral.formulas.profiles import Profile, held, joined
from spectral.model import batch_sizes
from spectral.model.epochs import Epochs
from spectral.model.methods import Complement, Method, Parameter
from spectral.model.published import following
from spectral.model.schedule import Schedule
from spectral.model.shares import counted


@dataclass(frozen=True)
class Training:
    schedule: Schedule
    method: Method
    batch_size: Any = 1
    average_last: int | None = None
    ema: Parameter = None
    shuffle: bool = False
    """Go through the rows in epochs, each in a new order, instead of drawing with replacement."""
    drop_last: bool = False
    """Leave out an epoch's last batch if it is short."""
    rows: int | None = None
    """The number of training rows, for a problem from data."""
    steady: bool = False
    """Leave out what the method does only at its first step, as stability does."""
    _traced: dict[Any, Profile] = field(default_factory=dict, repr=False, compare=False)
    """Shared by the variations that one search makes, so that a function is studied once."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "batch_size", batch_sizes.checked_batches(self.batch_size, self.steps)
        )
        if self.average_last is not None:
            last = counted("average_last", self.average_last, self.steps, low=1)
            if last > self.steps:
                raise SpectralError(
                    f"average_last ({count_text(last)}) cannot be more than the run's "
                    f"{count_text(self.steps)} steps."
                )
            object.__setattr__(self, "average_last", last)
        if self.ema is not None and self.average_last is not None:
            raise SpectralError("Give ema or average_last, not both: one average is reported.")
        if self.ema is not None and not callable(self.ema):
            object.__setattr__(self, "ema", _checked_ema(self.ema))
        self._check_shuffling()

    def _check_shuffling(self) -> None:
        for name in "shuffle", "drop_last":
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise SpectralError(f"{name} must be True or False, not {value!r}.")
        if self.drop_last and not self.shuffle:
            raise SpectralError("drop_last needs shuffle: only an epoch has a last batch.")
        if self.shuffle and self.epochs is None:
            raise SpectralError(
                "shuffle needs rows to shuffle, and this problem has only a spectrum. Build it "
                "from data, or leave shuffle out to draw fresh examples."
            )

    def with_lr(self, lr: float) -> "Training":
        """At another positive peak rate. Nothing else depends on that, so the rest is shared."""
        shared = {name: getattr(self, name) for name in ("arguments", "noise_shares", "ema_decay")}
        training = copy(self)
        vars(training).update(shared, schedule=self.schedule.with_lr(lr))
        return training

    @cached_property
    def epochs(self) -> Epochs | None:
        """None where examples are drawn independently."""
        if not (self.shuffle and self.rows):
            return None
        return Epochs(self.rows, self.batch_stages, self.drop_last)

    @property
    def modelled(self) -> bool:
        """Whether its noise follows the model of shuffled epochs."""
        return self.epochs is not None and self.epochs.random

    @property
    def steps(self) -> int:
        return self.schedule.steps

    @property
    def batch_stages(self) -> batch_sizes.BatchStages:
        if callable(sizes := self.batch_size):
            return batch_sizes.stages_of(self._sizes) or ((1, 0),)
        return ((sizes, self.steps),) if isinstance(sizes, int) else sizes

    def batches(self, runs: int, random: np.random.Generator) -> Iterator[int | Indices]:
        """For sampling: each step's batch size, or in shuffled epochs its rows."""
        if self.epochs:
            return self.epochs.shuffled(runs, random)
        return (size for size, steps in self.batch_stages for _ in range(steps))

    @property
    def examples(self) -> int:
        if self.epochs:
            return self.epochs.examples
        return sum(map(batch_sizes.examples_in, self._sizes.pieces))

    @cached_property
    def noise_shares(self) -> Profile:
        """The variance of a batch's noise over one example's: 1/size, unless it is shuffled."""
        if not self.epochs:
            if isinstance(self.batch_size, int):
                return _constant_share(self.batch_size, self.steps)
            return joined(*map(batch_sizes.reciprocal, self._sizes.pieces))
        sizes, counts = zip(*self.epochs.stages, strict=True)
        return joined(held(map(self.epochs.mean_share, sizes), counts))

    @property
    def _sizes(self) -> Profile:
        if not callable(function := self.batch_size):
            return joined(held(*zip(*self.batch_stages, strict=True)))
        if (key := ("batch_size", function, self.steps)) not in self._traced:
            self._traced[key] = batch_sizes.traced_sizes(function, self.steps)
        return self._traced[key]

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The update's own parameters, with a profile for each that varies."""
        method = following(self.method, self.schedule)
        usual = method.arguments()
        arguments = {name: self._over_run(name, value) for name, value in usual.items()}
        for name, value in arguments.items():
            self._check_extremes(value, partial(_with_value, method, name))
        for name, first in method.arguments(first_step=not self.steady).items():
            if first != usual[name] and self.steps:
                later = arguments[name]
                later = later if isinstance(later, Profile) else joined(held([later], [self.steps]))
                arguments[name] = joined(held([first], [1]), later.after(1))
        return arguments | method._switches(arguments)

    @cached_property
    def ema_decay(self) -> Any:
        decay = self._over_run("ema", self.ema)
        self._check_extremes(decay, _checked_ema)
        return decay

    def _check_extremes(self, value: Any, check: Callable[[float], object]) -> None:
        """What varies passes the same check as a number, at its least and its greatest."""
        if not isinstance(value, Profile) or not self.steps:
            return
        at, values = value.outline
        values = values[at <= np.uint64(self.steps - 1)]
        for index in values.argmin(), values.argmax():
            try:
                check(float(values[index]))
            except SpectralError as error:
                raise SpectralError(f"At t = {at[index]}, {error}") from None

    def _over_run(self, name: str, value: Any) -> Any:
        if isinstance(value, Complement):
            return self._over_run("gap", value.gap).complement()
        if isinstance(value, Profile) and value.steps < self.steps:
            raise SpectralError(
                f"{name} has values for {count_text(value.steps)} steps, but the run has "
                f"{count_text(self.steps)}. Give one for each step. An update takes a fixed "
                "tuple only where its default is a tuple."
            )
        if not callable(value):
            return value
        if (value, self.steps) not in self._traced:
            self._traced[value, self.steps] = profile_of(name, value, self.steps)
        return self._traced[value, self.steps]


@lru_cache(maxsize=16)
def _constant_share(size: int, steps: int) -> Profile:
    """To make and study a profile is a good part of a quick run."""
    return joined(held([Fraction(1, size)], [steps]))


def _checked_ema(decay: Any) -> Fraction:
    return checks.exact("ema", decay, 0, 1)


def _with_value(method: Method, name: str, value: float) -> Method:
    return method.replace(**{name: value})
