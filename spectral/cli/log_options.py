"""The options that say how training logs are read for a fit."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from spectral import advice
from spectral.cli import counts
from spectral.cli.problem_options import refuse_unused
from spectral.cli.run_options import ShapeDetails, shape_name
from spectral.cli.wiring import flag
from spectral.errors import SpectralError
from spectral.files.logs import Reading
from spectral.fitting import Curve
from spectral.fitting.curves import SCALES
from spectral.fitting.logged import Shape
from spectral.fitting.plan import ROW_FOR_EACH_SHAPE
from spectral.fitting.reading import OF_RATES, curves_in
from spectral.schedules import Schedule

Curves = dict[str, Curve]


def _in_panel(panel: str) -> Callable[[str, str], Any]:
    return lambda metavar, text: typer.Option(metavar=metavar, help=text, rich_help_panel=panel)


_log = _in_panel("Logs")
_run = _in_panel("The logged runs: one value, or a list with one for each")


@dataclass(frozen=True)
class LogOptions:
    warmup: Annotated[str | None, _run("N", "The steps of the warm-up.")] = None
    run_steps: Annotated[
        str | None, _run("T", "The run's steps, if its log counts epochs, tokens or nothing.")
    ] = None
    run_size: Annotated[str | None, _run("N", "The model's size (a column size).")] = None
    run_batch_size: Annotated[str | None, _run("B", "The batch size (a column batch_size).")] = None
    schedule: Annotated[
        str | None, _run("NAME", "For a log without rates, a shape such as cosine or wsd.")
    ] = None
    lr: Annotated[str | None, _run("RATE", "That schedule's peak rate.")] = None
    end_lr: Annotated[str | None, _run("RATE", "Its last rate (0).")] = None
    decay: Annotated[str | None, _run("N", "wsd: the steps that decay (20%).")] = None
    schedule_file: Annotated[
        list[Path] | None, _run("FILE", "Or a file that has the rates. Repeat it for a list.")
    ] = None
    run: Annotated[
        list[str] | None, _log("NAME", "Read only this run of a folder or a file. Repeatable.")
    ] = None
    between: Annotated[str, _log("HOW", "The rates between a log's rows: linear or hold.")] = (
        "linear"
    )
    lr_column: Annotated[
        str | None, _log("COLUMN", "The rates' column, or none to replace them.")
    ] = None
    loss_column: Annotated[
        str | None, _log("COLUMN", "The losses' column (the validation loss, if any).")
    ] = None
    step_column: Annotated[str | None, _log("COLUMN", "The steps' column, or none.")] = None
    step_unit: Annotated[
        str | None, _log("UNIT", "What that column counts: steps, epochs or tokens.")
    ] = None
    on_restart: Annotated[
        str | None, _log("HOW", "Where the count starts again: append, or replace earlier rows.")
    ] = None
    encoding: Annotated[
        str | None, _log("NAME", "The logs' encoding: utf-8, cp1252, utf-16 and so on.")
    ] = None

    def read(self, logs: list[Path], others: list[Path], *, tables: bool) -> tuple[Curves, Curves]:
        """The runs to fit, and the held-out ones. Beside `tables`, a shape may be theirs alone."""
        if not logs and not others:
            for name in (x for x in OF_RATES if getattr(self, x) and not tables):
                raise SpectralError(
                    f"{flag(name, None)} says how a log without rates was run, and no log is "
                    f"given.\n{ROW_FOR_EACH_SHAPE}"
                )
            return {}, {}
        with advice.spelled(run_flag):
            found = curves_in([*logs, *others], self._keywords(), ("schedule", "lr") * tables)
        fitted = {x.name: x.curve for x in found if x.source < len(logs)}
        return fitted, {x.name: x.curve for x in found if x.name not in fitted}

    def _keywords(self) -> dict[str, Any]:
        same = ("between", "run", "schedule_file", *(field.name for field in fields(Reading)))
        keywords = {name: getattr(self, name) for name in same}
        for name in "warmup", "run_steps", *SCALES:
            text = getattr(self, f"run_{name}" if name in SCALES else name)
            keywords[name] = None if text is None else counts.counts(run_flag(name, None), text)
        return keywords | {"lr": _rates("--lr", self.lr), "schedule": self._shapes()}

    def _shapes(self) -> list[Shape]:
        if self.schedule is None:
            refuse_unused(self, ("end_lr", "decay"), "--schedule")
            return []
        shapes = [shape_name(name) for name in self.schedule.split(",")]
        ends: list[float | None] = [*_rates("--end-lr", self.end_lr)] or [None]
        decays = self.decay.split(",") if self.decay else [None]
        runs = max(map(len, (shapes, ends, decays)))
        if any(len(given) not in (1, runs) for given in (shapes, ends, decays)):
            raise SpectralError("The lists of --schedule, --end-lr and --decay differ in length.")
        ShapeDetails(end_lr=ends[0], decay=decays[0]).check_used(shapes)
        return list(islice(map(_shape, cycle(shapes), cycle(ends), cycle(decays)), runs))


def _shape(name: str, end_lr: float | None, decay: str | None) -> Shape:
    def build(lr: float, steps: int, warmup: int) -> Schedule:
        return ShapeDetails(str(warmup), end_lr=end_lr, decay=decay).named(name, lr, steps)

    return build


def _rates(option: str, text: str | None) -> list[float]:
    try:
        return [float(rate) for rate in text.split(",")] if text else []
    except ValueError:
        raise SpectralError(f"{option} takes numbers, such as 3e-4 or 0.1,0.05.") from None


def run_flag(name: str, value: object) -> str:
    """The plain --size and --batch-size would be those of the run to plan."""
    return flag(f"run_{name}" if name in SCALES else name, value)
