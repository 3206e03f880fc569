"""What is tuned of a run beside its method: the batch size, the shape's options and the window."""

import inspect
import math
from abc import abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from spectral import checks, limits
from spectral.analysis.samples import Samples
from spectral.analysis.search_scale import Coordinate, checked_range
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.shapes import COOLDOWNS, usual_decay, usual_stages
from spectral.model.shares import share_of
from spectral.schedules import SHAPES, Schedule, shape_options

IN_ORDER = "batch_size", "warmup", "decay"
"""Each of these sets the room for those after it, so they are applied first."""

_SHARES = "warmup", "decay", "average_last"
_LONGEST_WARMUP, _HIGHEST_POWER, _MOST_STAGES = Fraction(1, 2), Fraction(16), 100
"""Ends of default ranges, past which a shape has little left to change."""


def options_of(schedule: Schedule) -> dict[str, Any]:
    """The keywords that make a named shape, defaults included. Any other schedule has none."""
    if (shape := schedule.name.replace("_", "-")) not in SHAPES:
        return {}
    keywords = inspect.signature(SHAPES[shape]).parameters
    steps, warmup = schedule.steps, schedule.warmup
    values = {name: keywords[name].default for name in shape_options(shape)} | schedule.options
    if "decay" in values:
        values["decay"] = int(schedule.options.get("decay", usual_decay(steps, warmup)))
    if "stages" in values:
        values["stages"] = values["stages"] or usual_stages(steps - warmup)
    return values | {"warmup": warmup}


def _reshaped(setup: Setup, name: str, value: Any) -> Setup:
    old = setup.schedule
    options: dict[str, Any] = {**old.options, "warmup": old.warmup, name: value}
    if "decay" in options:
        options["decay"] = min(int(options["decay"]), old.steps - options["warmup"])
    if "end_lr" in options:
        options["end_lr"] = float(options["end_lr"])
    return setup.changed(schedule=SHAPES[old.name.replace("_", "-")](old.lr, old.steps, **options))


class ShapeNumber(Coordinate):
    """`end_lr` counts as a share of the peak, with which it is scaled."""

    def value_in(self, setup: Setup) -> Fraction:
        return Fraction(options_of(setup.schedule)[self.name]) / self._unit(setup)

    def with_value(self, setup: Setup, value: Fraction) -> Setup:
        return _reshaped(setup, self.name, float(value * self._unit(setup)))

    def words(self, point: float) -> str:
        return super().words(point) + " times the peak" * (
            self.name == "end_lr" and point > self.end
        )

    def _unit(self, setup: Setup) -> Fraction:
        return Fraction(setup.schedule.lr if self.name == "end_lr" else 1)


class Count(Coordinate):
    """A whole number. One of steps is searched as a share, which suits a run of any length."""

    @abstractmethod
    def count_in(self, setup: Setup) -> int: ...

    @abstractmethod
    def with_count(self, setup: Setup, count: int) -> Setup: ...

    def value_in(self, setup: Setup) -> Fraction:
        return Fraction(self.count_in(setup), self._unit(setup))

    def with_value(self, setup: Setup, value: Fraction) -> Setup:
        least, most = self._bounds(setup)
        return self.with_count(setup, min(max(round(value * self._unit(setup)), least), most))

    def beside(self, setup: Setup, places: int) -> float:
        """The point that lies so many counts above this setup's."""
        return self.point_of(Fraction(self.count_in(setup) + places, self._unit(setup)))

    def ends_met(self, setup: Setup) -> list[str]:
        count = self.count_in(setup)
        return [count_text(count)] * (count in self._bounds(setup))

    def _bounds(self, setup: Setup) -> tuple[int, int]:
        unit, least = self._unit(setup), int(self.name == "average_last")
        most = max(math.floor(self.far * unit), least)
        if self.name in ("warmup", "decay"):
            most = min(most, unit - (1 if self.name == "warmup" else setup.schedule.warmup))
        return min(max(math.ceil(self.near * unit), least), most), most

    def _unit(self, setup: Setup) -> int:
        return setup.schedule.steps if self.name in _SHARES else 1


class ShapeCount(Count):
    def count_in(self, setup: Setup) -> int:
        return int(options_of(setup.schedule)[self.name])

    def with_count(self, setup: Setup, count: int) -> Setup:
        return _reshaped(setup, self.name, count)


class Window(Count):
    def count_in(self, setup: Setup) -> int:
        return setup.training.average_last or 1

    def with_count(self, setup: Setup, count: int) -> Setup:
        return setup.changed(average_last=count)


@dataclass(frozen=True)
class Batch(Count):
    samples: Samples

    def count_in(self, setup: Setup) -> int:
        return int(setup.training.batch_size)

    def with_count(self, setup: Setup, count: int) -> Setup:
        """Of the sizes that give as many steps, the largest wastes the fewest samples."""
        if not setup.training.shuffle:
            count = min(self.samples.count // (self.samples.count // count), int(self.far))
        return self.samples.spent(setup, count)

    def beside(self, setup: Setup, places: int) -> float:
        """Where the steps are fewer than the size, it is they that are counted."""
        steps = setup.schedule.steps
        if setup.training.shuffle or self.count_in(setup) < steps:
            return super().beside(setup, places)
        return self.point_of(Fraction(self.samples.count // max(steps - places, 1)))


@dataclass(frozen=True)
class Choice:
    """An option of the shape that has names for values, each of which gets a search of its own."""

    name: str
    values: tuple[str, ...]

    def applied(self, setup: Setup, value: str) -> Setup:
        return _reshaped(setup, self.name, value)

    def confined(self, setup: Setup) -> Setup:
        allowed = options_of(setup.schedule)[self.name] in self.values
        return setup if allowed else self.applied(setup, self.values[0])

    def ends_met(self, setup: Setup) -> list[str]:
        return []


def run_names(schedule: Schedule) -> list[str]:
    return ["batch_size", "average_last", *options_of(schedule)]


def batch_coordinate(setup: Setup, given: Any, samples: Samples | None) -> Batch:
    if samples is None:
        raise SpectralError(
            "At a fixed number of steps the largest batch is the best. To tune batch_size, fix "
            "the number of examples: give samples to tune or compare (--samples to spectral tune)."
        )
    training = setup.training
    if not isinstance(training.batch_size, int):
        raise SpectralError(
            "Only one batch size can be tuned, not stages or a function of t. Leave batch_size "
            "out, or sweep the numbers in it."
        )
    least, most = -(-samples.count // limits.STEPS), samples.count // samples.fewest_steps
    most = min(most, training.rows if training.shuffle and training.rows else limits.STEPS)
    if given is not None:
        low, high = _whole_range("batch_size", given, limits.STEPS)
        if low > most:
            raise SpectralError(
                f"No batch size over {count_text(most)} can be run on these samples. Lower the "
                "range of batch_size, or give more samples."
            )
        least, most = max(least, low), min(most, high)
    return Batch("batch_size", Fraction(most), Fraction(least), Fraction(0), True, samples)


def run_coordinate(setup: Setup, name: str, given: Any, batch: Batch | None) -> Coordinate | Choice:
    """For any of `run_names` but the batch size. `given` is the caller's range, or None."""
    schedule, binding = setup.schedule, given is not None
    steps = batch.samples.count // int(batch.near) if batch else max(schedule.steps, 1)
    zero, one, instant = Fraction(0), Fraction(1), Fraction(1, steps)
    if name == "average_last":
        if setup.training.ema is not None:
            raise SpectralError("To tune average_last, leave out ema: one average is reported.")
    elif schedule.options.get("end_lr", 0) > schedule.lr * (1 + 1e-12):  # type: ignore[operator]
        raise SpectralError(f"To tune {name}, give a shape that falls: its end_lr is above its lr.")
    if name == "cooldown":
        names = checks.as_list(given) if binding else list(COOLDOWNS)
        if not names:
            raise SpectralError(f"Give cooldown some of {', '.join(COOLDOWNS)} to choose from.")
        return Choice(name, tuple(checks.named(name, x, COOLDOWNS) for x in names))
    if name in _SHARES:
        usual = zero, _LONGEST_WARMUP if name == "warmup" else one
        low, high = _share_range(name, given, None if batch else steps) if binding else usual
        kind = Window if name == "average_last" else ShapeCount
        return kind(name, high, low, -instant, binding)
    if name == "stages":
        ends = _whole_range(name, given, limits.OPTIMISED_STAGES) if binding else (1, _MOST_STAGES)
        return ShapeCount(name, Fraction(ends[1]), Fraction(ends[0]), zero, binding)
    low, high, pole = {
        "end_lr": (zero, one, -instant),
        "factor": (zero, one, -one / 4),
        "power": (zero, _HIGHEST_POWER, -one / 4),
        "offset": (one / 16, Fraction(16 * steps), zero),
    }[name]
    low, high = checked_range(name, given) if binding else (low, high)
    if name == "end_lr" and high > 1:
        raise SpectralError("The range of end_lr is in shares of the peak rate, from 0 to 1.")
    coordinate = ShapeNumber(name, high, low, pole, binding)
    for end in low, high:
        coordinate.with_value(setup, end)  # the shape may refuse such values
    return coordinate


def _whole_range(name: str, given: Any, most: int) -> tuple[int, int]:
    ends = checked_range(name, given)
    low, high = (checks.whole(f"an end of the range of {name}", x, 1, most) for x in ends)
    return low, high


def _share_range(name: str, given: Any, steps: int | None) -> tuple[Fraction, Fraction]:
    """A range that goes past 1 is in steps. `steps` is None where the run's length varies."""
    ends = checks.as_list(given)
    shares = [share_of(f"an end of the range of {name}", x) for x in ends]
    if any(share is None and x > 1 for x, share in zip(ends, shares, strict=True)):
        if steps is None:
            raise SpectralError(
                f"The run's length changes with the batch size, so give the range of {name} in "
                "shares, such as (0.1, 0.5)."
            )
        shares = [
            Fraction(checks.whole(name, x, 0, steps), steps) if share is None else share
            for x, share in zip(ends, shares, strict=True)
        ]
    low, high = checked_range(
        name, [x if s is None else s for x, s in zip(ends, shares, strict=True)]
    )
    if low < 0 or high > 1:
        raise SpectralError(f"The range of {name} must lie within the run: shares from 0 to 1.")
    return low, high
