"""The options that name tables of final losses for a fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spectral import advice
from spectral.cli import counts
from spectral.cli.log_options import Curves, LogOptions, run_flag
from spectral.cli.problem_options import refuse_unused
from spectral.errors import SpectralError
from spectral.fitting.finals import has_many_runs, read_finals

_table = partial(typer.Option, rich_help_panel="Tables of final losses")
_OF_LOGS = ("run_steps", "schedule_file", "run", "step_unit", "on_restart")


@dataclass(frozen=True)
class FinalOptions:
    finals: Annotated[
        list[Path] | None, _table(metavar="FILE", help="Fit a table with a row for each run.")
    ] = None
    predict_finals: Annotated[
        list[Path] | None, _table(metavar="FILE", help="Score the model on such a table.")
    ] = None
    columns: Annotated[
        str | None, _table(metavar="ROLE=NAME", help="Name its columns, as in size=N,steps=K.")
    ] = None

    @property
    def paths(self) -> list[Path]:
        return [*(self.finals or []), *(self.predict_finals or [])]

    def read(self, logs: LogOptions, *, alone: bool) -> dict[Path, Curves]:
        """The options for the logged runs stand in for the columns that a table lacks."""
        if not self.paths:
            refuse_unused(self, ("columns",), "--finals")
            return {}
        if alone:
            refuse_unused(logs, _OF_LOGS, "logs")
        keywords: dict[str, Any] = {"schedule": logs.schedule, "encoding": logs.encoding}
        for name in "lr", "end_lr", "run_size", "run_batch_size", "warmup", "decay":
            if (text := getattr(logs, name)) is not None:
                parse = counts.share_or_count if name in ("warmup", "decay") else counts.number
                keywords[name.removeprefix("run_")] = parse(run_flag(name, None), text)
        named = {"loss": logs.loss_column, "lr": logs.lr_column, "steps": logs.step_column}
        columns = {role: column for role, column in named.items() if column} | self._roles()
        with advice.spelled(_flag):
            return {path: read_finals(path, columns=columns, **keywords) for path in self.paths}

    def _roles(self) -> dict[str, str]:
        pairs = [pair.partition("=") for pair in self.columns.split(",")] if self.columns else []
        if not all(column for _, _, column in pairs):
            raise SpectralError("--columns takes pairs of ROLE=NAME, as in size=N,steps=K.")
        return {role.strip().replace("-", "_"): column for role, _, column in pairs}


@contextmanager
def pointing_to_finals(logs: list[Path]) -> Iterator[None]:
    """A table of runs that is given as a log fails for some reason that is beside the point."""
    try:
        yield
    except SpectralError as error:
        for path in filter(has_many_runs, logs):
            hint = f"If {path} has a row for each run, give it as --finals or --predict-finals."
            raise SpectralError(f"{error}\n{hint}") from None
        raise


def _flag(name: str, value: object) -> str:
    if isinstance(value, dict):
        value = ",".join(f"{role}={column}" for role, column in value.items())
    return run_flag(name, value)
