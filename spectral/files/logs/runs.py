"""Runs to fit, each with the log of its losses and that of its rates."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spectral.advice import option
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.logs import names
from spectral.files.logs.columns import VALUE, tokens_of
from spectral.files.logs.log import Log, Reading
from spectral.files.logs.series import FEWEST_ROWS
from spectral.files.logs.sources import Found, chosen, read_logs
from spectral.files.table import summaries


@dataclass(frozen=True)
class LoggedRun:
    source: int
    """The place of its path among those given."""
    name: str
    """Tells it from the other runs in that file or folder. Empty if there are none."""
    losses: Log
    rates: Log | None


def find_runs(
    paths: Sequence[PathLike],
    reading: Reading,
    only: Collection[str],
    rate_files: Sequence[PathLike],
) -> list[LoggedRun]:
    """A log of losses alone takes the rates of the file that is named like it."""
    taken = {_resolved(path) for path in rate_files}
    sources = {x: place for place, path in enumerate(paths) for x in read_logs(path, reading)}
    found = chosen(list(sources), only, paths)
    found = [x for x in found if _resolved(x.log.table.path) not in taken] or found
    with_rates = [x.log for x in found if _holds(x.log, "lr", "loss")]
    runs, idle = [], []
    for entry in found:
        log = _with_losses(entry.log, entry.log in with_rates)
        if log and (not entry.name or len(log.candidates("loss")[0].rows) >= FEWEST_ROWS):
            rates = entry.log if entry.log in with_rates else None
            runs.append(LoggedRun(sources[entry], entry.name, log, rates))
        else:
            idle.append(entry)
    spare = [x.log for x in idle if x.log in with_rates]
    runs = _least_noisy([_with_rates(run, spare, runs) for run in runs])
    _account_for([x for x in idle if all(x.log is not run.rates for run in runs)], runs)
    return runs


def _resolved(path: PathLike) -> Path:
    return Path(path).expanduser().resolve()


def _holds(log: Log, quantity: str, other: str) -> bool:
    """Under a name such as Value, an option may find the column of the other quantity."""
    return log.has(quantity) and not (
        getattr(log.reading, f"{other}_column") is None
        and log.candidates(quantity) == log.candidates(other)
    )


def _with_losses(log: Log, has_rates: bool) -> Log | None:
    """One column of values that nothing names is taken for losses."""
    if _holds(log, "loss", "lr"):
        return log
    values = [x for x in log.columns if names.words(x.name) == VALUE]
    if has_rates or not values or log.reading.loss_column is not None:
        return None
    return replace(log, reading=replace(log.reading, loss_column=values[0].reference))


def _label(log: Log) -> Counter[str]:
    """The words that say which run a log is of, and not which part of it."""
    path = _resolved(log.table.path)
    text = log.run or str(path if path.is_dir() else path.with_suffix(""))
    return Counter(x for x in tokens_of(text.partition("-tag-")[0]) if x not in names.PART_WORDS)


def _with_rates(run: LoggedRun, spare: list[Log], runs: list[LoggedRun]) -> LoggedRun:
    if run.rates:
        return run
    label = _label(run.losses)
    # Rates that are named for no run in particular, such as lr.csv, serve every run.
    fitting = [x for x in spare if _label(x) <= label]
    if len(spare) == 1 == sum(x.rates is None for x in runs) and not (
        run.losses.run and spare[0].run
    ):
        fitting = spare
    fitting += [x.rates for x in runs if x.rates and _is_same_run(x, run)]
    most = max((_label(x).total() for x in fitting), default=0)
    nearest = [x for x in fitting if _label(x).total() == most]
    return replace(run, rates=nearest[0]) if len(nearest) == 1 else run


def _is_same_run(one: LoggedRun, other: LoggedRun) -> bool:
    """Two kinds of loss under one name, as in a_train.csv and a_val.csv."""
    kinds = {_kind(one), _kind(other)} - {None}
    return len(kinds) == 2 and _label(one.losses) == _label(other.losses)


def _kind(run: LoggedRun) -> str | None:
    return run.losses.loss_kind(run.losses.candidates("loss")[0])


def _least_noisy(runs: list[LoggedRun]) -> list[LoggedRun]:
    def is_better(other: LoggedRun, run: LoggedRun) -> bool:
        shared = other.rates is run.rates and other.rates is not None and _is_same_run(other, run)
        return shared and names.LOSS_KINDS.index(_kind(other)) < names.LOSS_KINDS.index(_kind(run))

    return [run for run in runs if not any(is_better(other, run) for other in runs)]


def _account_for(unused: list[Found], runs: list[LoggedRun]) -> None:
    """A folder may hold anything, but a file that was given by name has to be of use."""
    for log, name in unused:
        if name and runs:
            summaries.warning(f"Left out {log}, which has no curve of losses.")
        elif log.has("lr") and any(run.rates is None for run in runs):
            raise SpectralError(
                f"{log} has rates and no losses, and its name does not say whose they are. Give "
                f"each log's file of rates, in order, as in "
                f"{option('schedule_file', str(log.table.path))}."
            )
        else:
            log.column("loss")
            raise SpectralError(f"{log} needs a column of rates and another of losses.")
