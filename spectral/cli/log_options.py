"""The options that say how training logs are read for a fit."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from spectral.cli import counts
from spectral.errors import SpectralError
from spectral.fitting import Curve, read_curve

Curves = dict[str, Curve]
_log = partial(typer.Option, rich_help_panel="Logs")


@dataclass(frozen=True)
class LogOptions:
    warmup: Annotated[
        str | None, _log(metavar="N", help="The runs' warm-up steps, or a list: one for each log.")
    ] = None
    between: Annotated[
        str, _log(metavar="HOW", help="The rates between a log's rows: linear or hold.")
    ] = "linear"
    run_steps: Annotated[
        str | None, _log(metavar="T", help="For logs in epochs: the runs' steps, or a list.")
    ] = None
    lr_column: Annotated[
        str | None, _log(metavar="COLUMN", help="The name or position of the rates.")
    ] = None
    loss_column: Annotated[
        str | None, _log(metavar="COLUMN", help="The losses' column (the validation loss, if any).")
    ] = None
    step_column: Annotated[
        str | None, _log(metavar="COLUMN", help="The steps' column. none: a step a row.")
    ] = None
    encoding: Annotated[
        str | None,
        _log(metavar="NAME", help="The logs' encoding: utf-8, cp1252, utf-16 and so on."),
    ] = None

    def read(self, logs: list[Path], others: list[Path]) -> tuple[Curves, Curves]:
        """The runs to fit, and the held-out ones."""
        paths = [*logs, *others]
        warmups = _for_each("--warmup", self.warmup, len(paths))
        lengths = _for_each("--run-steps", self.run_steps, len(paths))
        short = len({path.name for path in paths}) == len(paths)
        curves = {
            path.name if short else str(path): read_curve(
                path,
                self.between,
                warmup=warmup,
                run_steps=length,
                lr_column=self.lr_column,
                loss_column=self.loss_column,
                step_column=self.step_column,
                encoding=self.encoding,
            )
            for path, warmup, length in zip(paths, warmups, lengths, strict=True)
        }
        named = list(curves.items())
        return dict(named[: len(logs)]), dict(named[len(logs) :])


def _for_each(flag: str, text: str | None, logs: int) -> list[int | None]:
    given: list[int | None] = [None] if text is None else [*counts.counts(flag, text)]
    if len(given) not in (1, logs):
        raise SpectralError(f"{flag} takes one number, or one for each log, not {len(given)}.")
    return given * (logs // len(given)) if logs else []
