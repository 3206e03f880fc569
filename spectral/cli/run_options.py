"""The options that say how a problem is run."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from spectral import advice, checks, schedules
from spectral.analysis.rate_line import PLACEHOLDER_LR
from spectral.budget import TOLERANCE
from spectral.cli import counts, options
from spectral.cli.problem_options import refuse_unused
from spectral.cli.wiring import flag
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.files.logs import Reading
from spectral.files.logs.stretches import SavedRates
from spectral.files.rates import LoggedRates, read_rates
from spectral.model.shares import counted
from spectral.schedules import SHAPES, Schedule, shape_options

_KEYWORDS = {"decay_stages": "stages"}
"""Where a shape's keyword is not the option's name: --stages belongs to tune."""
_MOST_CYCLES = 1000
_SHAPE_STEPS = 1000
_OF_A_LOG = ("lr_column", "step_column", "step_unit", "on_restart")
_FILE_OPTIONS = ("between", "run", "length_column", *_OF_A_LOG)


@dataclass(frozen=True)
class ShapeDetails:
    warmup: options.Warmup = None
    cycles: options.Cycles = None
    end_lr: options.EndLr = None
    factor: options.Factor = None
    decay_stages: options.DecayStages = None
    power: options.Power = None
    offset: options.Offset = None
    decay: options.Decay = None
    cooldown: options.Cooldown = None

    def check_used(self, shapes: list[str]) -> None:
        if not shapes:
            refuse_unused(self, ("cycles",), "a named --schedule")
        for name in (x.name for x in fields(ShapeDetails) if x.name not in ("warmup", "cycles")):
            owners = [x for x in SHAPES if _KEYWORDS.get(name, name) in shape_options(x)]
            if not set(owners) & set(shapes):
                names = " or ".join(dict.fromkeys(map(shape_name, owners)))
                refuse_unused(self, (name,), f"the schedule {names}")

    def named(self, shape: str, lr: float, steps: int) -> Schedule:
        if self.cycles is None:
            return self._cycle(shape, lr, steps)
        most = min(max(steps, 1), _MOST_CYCLES)
        cycles = checks.whole("--cycles", counts.count("--cycles", self.cycles), 1, most)
        ends = pairwise(steps * number // cycles for number in range(cycles + 1))
        parts = [self._cycle(shape, lr, stop - start) for start, stop in ends]
        name, shown = f"restarted_{parts[0].name}", parts[0].options
        return replace(schedules.join(*parts), name=name, options=shown)

    def _cycle(self, shape: str, lr: float, steps: int) -> Schedule:
        given = {_KEYWORDS.get(x.name, x.name): getattr(self, x.name) for x in fields(ShapeDetails)}
        details = {name: given[name] for name in shape_options(shape) if given[name] is not None}
        for name in {"warmup", "decay"} & set(details):
            details[name] = counts.share_or_count(f"--{name}", details[name])
        if "stages" in details:
            details["stages"] = counts.count("--decay-stages", details["stages"])
        return SHAPES[shape](lr, steps, **details)


@dataclass(frozen=True)
class ShapeOptions(ShapeDetails):
    schedule: options.Shape = None
    piecewise: options.Piecewise = None
    schedule_file: options.ScheduleFile = None
    between: options.Between = None
    lr_column: options.LrColumn = None
    step_column: options.StepColumn = None
    step_unit: options.StepUnit = None
    on_restart: options.OnRestart = None
    run: options.Run = None
    length_column: options.LengthColumn = None
    schedule_encoding: options.ScheduleEncoding = None
    # Shared with the problem's files, so it does not show that a shape was asked for.
    encoding: options.Encoding = field(default=None, compare=False)

    def build(self, lr: float | None, steps: int | None, *, any_lr: bool = False) -> Schedule:
        """Listed rates are rescaled to `lr` and made to last `steps` where those are given."""
        if sum(x is not None for x in (self.schedule, self.piecewise, self.schedule_file)) > 1:
            raise SpectralError("Give only one of --schedule, --piecewise and --schedule-file.")
        shape = shape_name(self.schedule or "step-decay")
        self.check_used([] if self.piecewise or self.schedule_file else [shape])
        if not self.schedule_file:
            refuse_unused(self, (*_FILE_OPTIONS, "schedule_encoding"), "--schedule-file")
        if listed := self._listed(steps):
            return listed if lr is None else listed.with_lr(lr)
        if any_lr and lr is None and not self.end_lr:
            lr = PLACEHOLDER_LR
        if lr is None or steps is None:
            missing = [name for name, value in (("--steps", steps), ("--lr", lr)) if value is None]
            raise SpectralError(f"Add {' and '.join(missing)}: the schedule {shape} needs that.")
        return self.named(shape, lr, steps)

    def stretchable(self, lr: float | None = None) -> Schedule:
        """For a search over the steps. Without `lr`, the rate is to be tuned too."""
        if any(text and not text.endswith("%") for text in (self.warmup, self.decay)):
            raise SpectralError("The steps vary here, so give --warmup and --decay as shares: 5%.")
        return self.build(lr, None if self.schedule_file else _SHAPE_STEPS, any_lr=True)

    @cached_property
    def _read(self) -> SavedRates | LoggedRates | None:
        if not self.schedule_file:
            return None
        given = {name: getattr(self, name) for name in _OF_A_LOG}
        reading = Reading(encoding=self.schedule_encoding or self.encoding, **given)
        with advice.spelled(_schedule_flag):
            return read_rates(
                self.schedule_file,
                self.between,
                run=self.run,
                length_column=self.length_column,
                reading=reading,
            )

    def _listed(self, steps: int | None) -> Schedule | None:
        if self.piecewise is None and self.schedule_file is None:
            return None
        warmup = counts.count("--warmup before listed rates", self.warmup or "0")
        if self._read:
            return schedules.from_read(self._read, steps, warmup)
        form = "RATE:STEPS pairs, as in 0.1:1e4,0.01:5000"
        stages = counts.stages("--piecewise", self.piecewise or "", form)
        listed = schedules.piecewise(stages, warmup=warmup)
        return listed if steps is None else listed.with_steps(steps)


@dataclass(frozen=True)
class EpochOptions:
    shuffle: options.Shuffle = False
    drop_last: options.DropLast = False

    def __post_init__(self) -> None:
        if self.drop_last and not self.shuffle:
            raise SpectralError("--drop-last needs --shuffle: only an epoch has a last batch.")

    def epochs(self) -> dict[str, Any]:
        return {"shuffle": self.shuffle, "drop_last": self.drop_last}


@dataclass(frozen=True)
class UnbatchedOptions(EpochOptions):
    """The keywords of a run, but for the batch size."""

    engine: options.Engine = "auto"
    no_compress: options.NoCompress = False
    tolerance: options.Tolerance = TOLERANCE
    average_last: options.AverageLast = None
    ema: options.Ema = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.average_last is not None and self.ema is not None:
            raise SpectralError("Give --ema or --average-last, not both: one average is reported.")

    def unbatched(self) -> dict[str, Any]:
        last = self.average_last
        given = None if last is None else counts.share_or_count("--average-last", last)
        speed = {
            "engine": self.engine,
            "compress": not self.no_compress,
            "tolerance": self.tolerance,
        }
        return {"average_last": given, "ema": self.ema} | self.epochs() | speed

    def summary(self, steps: int | None = None) -> list[str]:
        parts = ["shuffled epochs"] if self.shuffle else []
        parts += ["no short batches"] if self.drop_last else []
        if last := self.unbatched()["average_last"]:
            shown = count_text(counted("--average-last", last, steps)) if steps else last
            parts.append(f"mean of the last {shown} iterates")
        return parts + ([] if self.ema is None else [f"moving average with decay {self.ema!r}"])


@dataclass(frozen=True)
class _Batches:
    batch_size: options.BatchStages = "1"


@dataclass(frozen=True)
class TrainingOptions(UnbatchedOptions, _Batches):
    @property
    def in_stages(self) -> bool:
        return ":" in self.batch_size

    def batches(self, steps: int) -> int | list[tuple[int, int]]:
        return counts.batch_size(self.batch_size, steps)

    def summary(self, steps: int | None = None) -> list[str]:
        if isinstance(sizes := self.batches(steps or 0), int):
            parts = [f"batches of {count_text(sizes)}"] if sizes != 1 else []
        else:
            stages = (f"{count_text(size)} for {count_text(n)} steps" for size, n in sizes)
            parts = [f"batches of {', then '.join(stages)}"]
        return parts + super().summary(steps)

    def keywords(self, steps: int) -> dict[str, Any]:
        return {"batch_size": self.batches(steps)} | self.unbatched()

    def keywords_by_steps(self) -> dict[str, Any]:
        sizes = self.batches if self.in_stages else self.batches(0)
        return {"batch_size": sizes} | self.unbatched()


def _schedule_flag(name: str, value: object) -> str:
    """Advice for the schedule's file must not change how the problem's is read."""
    return flag("schedule_encoding" if name == "encoding" else name, value)


def shape_name(text: str) -> str:
    name = checks.named("the schedule", text, SHAPES)
    return "wsd" if name == "warmup-stable-decay" else name


def one_length(steps: str | None) -> int | None:
    return None if steps is None else counts.count("--steps", steps)
