"""The runs in a file or a folder, and the files that belong to one run."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from spectral.advice import option
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.formats import read_table
from spectral.files.layout import Expected
from spectral.files.logs import events
from spectral.files.logs.columns import runs_in
from spectral.files.logs.log import Log, Reading
from spectral.files.logs.records import records_table
from spectral.files.table import FileTable, listed

_HEADER_NAMES = ("lr", "rate", "learning_rate", "step", "epoch", "loss", "val_loss", "tokens")
_LOG_ENDINGS = (".csv", ".tsv", ".jsonl", ".log")


class Found(NamedTuple):
    log: Log
    name: str
    """Tells it from the other runs in its file or folder. Empty if there are none."""


def read_logs(path: PathLike, reading: Reading) -> list[Found]:
    """Each run that a file or a folder holds."""
    found = []
    for place, table in _tables(path, reading.encoding).items():
        for run, columns in runs_in(table).items():
            name = "/".join(filter(None, (place, run))) or Path(path).name
            found.append(Found(Log(table, run, columns, reading), name))
    return found if len(found) > 1 else [Found(found[0].log, "")]


def read_log(
    path: PathLike, reading: Reading | None = None, run: str | None = None, like: str = ""
) -> Log:
    """The one run in a file or a folder that has rates, or the one that is named `like` this."""
    found = read_logs(path, reading or Reading())
    found = chosen(found, [] if run is None else [run], [path])
    with_rates = [x for x in found if x.log.has("lr")] or found
    with_rates = [x for x in with_rates if like and x.log.run == like] or with_rates
    if len(with_rates) > 1:
        raise several_runs(path, [x.name for x in with_rates])
    return with_rates[0].log


def chosen(found: list[Found], runs: Collection[str], paths: Sequence[PathLike]) -> list[Found]:
    """Only these runs, of those that stand among others."""
    known = [name for x in found if (name := x.name or x.log.run)]
    for run in (run for run in runs if run not in known):
        there = f"The runs are {listed(known)}" if known else f"Leave out {option('run')}"
        raise SpectralError(f"There is no run {run!r} in {listed(list(map(str, paths)))}. {there}.")
    return [x for x in found if not (runs and x.name) or x.name in runs]


def several_runs(path: PathLike, runs: list[str], otherwise: str = "") -> SpectralError:
    return SpectralError(
        f"{path} holds {len(runs)} runs: {listed(runs)}. Choose one, as in "
        f"{option('run', runs[0])}{otherwise}."
    )


def _tables(path: PathLike, encoding: str | None) -> dict[str, FileTable]:
    """By where they are within the path."""
    source = Path(path).expanduser()
    if not source.is_dir():
        if events.is_event_file(source) and source.suffix not in _LOG_ENDINGS:
            return {"": _with_scalars(events.events_table(path, source.parent, [source]))}
        return {"": _file_table(path, encoding)}
    if runs := events.event_runs(source):
        places = {run.relative_to(source): run for run in runs}
        tables = {
            "/".join(place.parts): events.events_table(Path(path, place), run, runs[run])
            for place, run in places.items()
        }
        # add_hparams writes a folder of its own, with one step.
        filled = {place: table for place, table in tables.items() if events.has_curves(table)}
        return filled or {"": _with_scalars(next(iter(tables.values())))}
    files = sorted(x.relative_to(source) for x in source.rglob("*") if x.suffix in _LOG_ENDINGS)
    files = [x for x in files if not any(part.startswith(".") for part in x.parts)]
    if not files:
        raise SpectralError(
            f"The folder {path} has no event files of TensorBoard's, and none that end in "
            f"{', '.join(_LOG_ENDINGS)}. Give the path of each log."
        )
    return {file.as_posix(): _file_table(Path(path, file), encoding) for file in files}


def _file_table(path: PathLike, encoding: str | None) -> FileTable:
    table = read_table(path, Expected(_HEADER_NAMES, encoding=encoding, records=records_table))
    return table.as_column() if table.is_one_row() and len(table.columns) > 2 else table


def _with_scalars(table: FileTable) -> FileTable:
    if not table.columns[0].size:
        raise SpectralError(f"{table.path} has no scalars, such as add_scalar writes.")
    return table
