"""The options that say how a problem is run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spectral import checks, schedules
from spectral.cli import counts, options
from spectral.cli.problem_options import refuse_unused
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.files.rates import LoggedRates, Rates, read_rates
from spectral.model.methods import Method
from spectral.model.optimisers import METHOD_NAMES, SGD, method_named
from spectral.schedules import SHAPES, Schedule

_SHAPE_OPTIONS = {"power": "polynomial", "end_lr": "polynomial", "decay": "wsd"}
_FILE_OPTIONS = ("between", "lr_column", "step_column", "length_column")


@dataclass(frozen=True)
class ShapeDetails:
    warmup: options.Warmup = None
    decay: options.Decay = None
    power: options.Power = None
    end_lr: options.EndLr = None

    def check_used(self, shapes: list[str]) -> None:
        for name, shape in _SHAPE_OPTIONS.items():
            if shape not in shapes:
                refuse_unused(self, (name,), f"the schedule {shape}")

    def named(self, shape: str, lr: float, steps: int) -> Schedule:
        names = ["warmup", *(name for name, owner in _SHAPE_OPTIONS.items() if owner == shape)]
        details = {name: value for name in names if (value := getattr(self, name)) is not None}
        for name in {"warmup", "decay"} & set(details):
            details[name] = counts.share_or_count(f"--{name}", details[name], steps)
        return SHAPES[shape](lr, steps, **details)


@dataclass(frozen=True)
class ShapeOptions(ShapeDetails):
    schedule: options.Shape = None
    piecewise: options.Piecewise = None
    schedule_file: options.ScheduleFile = None
    between: options.Between = None
    lr_column: options.LrColumn = None
    step_column: options.StepColumn = None
    length_column: options.LengthColumn = None

    def build(self, lr: float | None, steps: int | None, *, any_lr: bool = False) -> Schedule:
        """Listed rates are rescaled to `lr` and made to last `steps` where those are given."""
        if sum(x is not None for x in (self.schedule, self.piecewise, self.schedule_file)) > 1:
            raise SpectralError("Give only one of --schedule, --piecewise and --schedule-file.")
        shape = shape_name(self.schedule or "step-decay")
        self.check_used([shape])
        if not self.schedule_file:
            refuse_unused(self, _FILE_OPTIONS, "--schedule-file")
        if listed := self._listed(steps):
            return listed if lr is None else listed.with_lr(lr)
        if any_lr and lr is None and not self.end_lr:
            lr = 1.0
        if lr is None or steps is None:
            missing = [name for name, value in (("--steps", steps), ("--lr", lr)) if value is None]
            raise SpectralError(f"Add {' and '.join(missing)}: the schedule {shape} needs that.")
        return self.named(shape, lr, steps)

    @cached_property
    def _read(self) -> Rates | LoggedRates | None:
        reading = {name: getattr(self, name) for name in _FILE_OPTIONS}
        return read_rates(self.schedule_file, **reading) if self.schedule_file else None

    def _listed(self, steps: int | None) -> Schedule | None:
        if self.piecewise is None and self.schedule_file is None:
            return None
        warmup = counts.count("--warmup before listed rates", self.warmup or "0")
        if self._read:
            return schedules.from_read(self._read, steps, warmup)
        try:
            pairs = [stage.split(":") for stage in (self.piecewise or "").split(",")]
            stages = [(float(rate), length) for rate, length in pairs]
        except ValueError:
            raise SpectralError(
                "--piecewise takes RATE:STEPS pairs, as in 0.1:1e4,0.01:5000."
            ) from None
        listed = schedules.piecewise(
            [(rate, counts.count("a stage's steps", n)) for rate, n in stages], warmup=warmup
        )
        return listed if steps is None else listed.with_steps(steps)


@dataclass(frozen=True)
class MethodOptions:
    method: options.MethodName = "heavy-ball"
    momentum: options.Momentum = None
    gap: options.Gap = None
    dampening: options.Dampening = None

    def build(self) -> Method:
        if self.momentum is not None and self.gap is not None:
            raise SpectralError("Give --momentum or --gap (1 − momentum), not both.")
        return method_named(
            self.method, self.momentum or 0.0, gap=self.gap, dampening=self.dampening or 0.0
        )


@dataclass(frozen=True)
class MethodChoices:
    methods: options.MethodNames = "sgd,heavy-ball"
    momentum: options.SharedMomentum = None
    gap: options.Gap = None
    dampening: options.Dampening = None

    def build(self) -> list[Method]:
        names = [checks.named("a method", name, METHOD_NAMES) for name in self.methods.split(",")]
        if set(names) == {"sgd"}:
            refuse_unused(self, ("momentum", "gap"), "a method that has momentum")
        if "torch" not in names:
            refuse_unused(self, ("dampening",), "the method torch")
        momentum = 0.9 if self.momentum is None and self.gap is None else self.momentum
        methods = [
            SGD
            if name == "sgd"
            else MethodOptions(
                name, momentum, self.gap, self.dampening if name == "torch" else None
            ).build()
            for name in names
        ]
        return list(dict.fromkeys(methods))


@dataclass(frozen=True)
class EngineOptions:
    engine: options.Engine = "auto"
    no_compress: options.NoCompress = False

    def speed(self) -> dict[str, Any]:
        return {"engine": self.engine, "compress": not self.no_compress}


@dataclass(frozen=True)
class RunOptions(EngineOptions):
    batch_size: options.BatchSize = "1"
    average_last: options.AverageLast = None

    @property
    def batch(self) -> int:
        return counts.count("--batch-size", self.batch_size)

    def averaged(self, steps: int) -> int | None:
        last = self.average_last
        return None if last is None else counts.share_or_count("--average-last", last, steps)

    def summary(self, steps: int) -> list[str]:
        last = self.averaged(steps)
        batch = [f"batches of {count_text(self.batch)}"] if self.batch != 1 else []
        return batch + ([f"mean of the last {count_text(last)} iterates"] if last else [])

    def keywords(self, steps: int) -> dict[str, Any]:
        return {"batch_size": self.batch, "average_last": self.averaged(steps), **self.speed()}

    def keywords_by_steps(self) -> dict[str, Any]:
        return {"batch_size": self.batch, "average_last": self.averaged, **self.speed()}


def shape_name(text: str) -> str:
    name = checks.named("the schedule", text, SHAPES)
    return "wsd" if name == "warmup-stable-decay" else name


def one_length(steps: str | None) -> int | None:
    return None if steps is None else counts.count("--steps", steps)
