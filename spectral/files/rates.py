"""Schedule files: a rate for each step, stages with their lengths, or a training log."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectral import checks
from spectral.advice import option
from spectral.arrays import Counts, Floats
from spectral.errors import SpectralError
from spectral.files import stretches
from spectral.files.access import PathLike
from spectral.files.logs import NO_COLUMN, Log, Series, read_log, words
from spectral.files.saving import write_table
from spectral.files.table import counted

_LENGTHS = re.compile(r"((num|n|number of) ?)?(steps|iters|iterations|updates)")
_NO_CLOCKS = re.compile(r".*(batch ?size|loss|momentum|decay|time|seed).*")


class SavedRates(NamedTuple):
    values: Floats
    counts: list[int] | None
    """The steps for which each holds, unless that is one."""

    def run(self, steps: int | None, warmup: int) -> "SavedRates":
        """A file that is no log has its own length."""
        return self


@dataclass(frozen=True)
class LoggedRates:
    log: Log
    series: Series
    between: str | None

    def run(self, steps: int | None, warmup: int) -> SavedRates:
        """The rates that follow the warm-up, in a run of `steps` in all."""
        rows, rates = self._stretches(None if steps is None else steps - warmup), self.series.values
        complete = rows.length == len(rates) and rows.starts == list(range(len(rates)))
        if self.between is None and not complete:
            raise self._needs(between=True, unlogged=0 if warmup else rows.unlogged)
        # A warm-up stands for the steps that the log leaves out at its start, and adds any more.
        first = min(warmup, rows.unlogged)
        own = rows.length or (rows.marks[-1] + 1 if self.between != "hold" else None)
        if (stop := own if steps is None else steps - warmup + first) is None:
            raise self._needs(steps="its rows are uneven, so the last one's stretch is unknown")
        if stop < first:
            raise SpectralError("The warm-up counts among the steps, so it must be fewer.")
        if complete and stop <= len(rates):
            return SavedRates(rates[:stop], None)
        if self.between is None:
            raise self._needs(between=True)
        if self.between == "linear":
            return SavedRates(rows.interpolated(rates, first, stop), None)
        return SavedRates(rates, rows.held(first, stop))

    def _stretches(self, steps: int | None) -> stretches.Stretches:
        times, last = self.series.times, self.log.last_time
        if not self.log.in_epochs:
            return stretches.of_steps([int(time) for time in times.tolist()], int(last))
        if steps is None:
            raise self._needs(not self.between, "it does not say how long an epoch is")
        return stretches.of_epochs(times, last, steps)

    def _needs(self, between: bool = False, steps: str = "", unlogged: int = 0) -> SpectralError:
        table, times = self.log.table, self.series.times
        clock = table.titles([self.log.clock or 0])
        lines = [
            f"{table.path} is a log with {counted(len(times), 'rate')}, from {clock} "
            f"{times[0]:.15g} to {times[-1]:.15g}. Add:"
        ]
        if between:
            lines.append(
                f"{option('between', 'hold')} (each rate holds for its stretch of steps) or "
                f"{option('between', 'linear')} (a straight line from row to row)"
            )
        if steps:
            lines.append(f"{option('steps')} (the length of the whole run: {steps})")
        if unlogged:
            lines.append(
                f"{option('warmup', unlogged)}, if the rate rose from zero before the first row "
                "(else the first rate holds there)"
            )
        if _LENGTHS.fullmatch(words(clock)):
            lines.append(f"or else {option('length_column', clock)}, if those are stage lengths")
        return SpectralError("\n  ".join(lines))


def read_rates(
    path: PathLike,
    between: str | None = None,
    lr_column: str | int | None = None,
    step_column: str | int | None = None,
    length_column: str | int | None = None,
    encoding: str | None = None,
) -> SavedRates | LoggedRates:
    if between is not None:
        between = checks.named("between", between, stretches.BETWEEN)
    if step_column is not None and length_column is not None:
        raise SpectralError(f"Give {option('step_column')} or {option('length_column')}, not both.")
    log = read_log(path, step_column, encoding)
    table, rate = log.table, log.column("lr", lr_column)
    lengths = None if length_column is None else table.place("length_column", length_column)
    if step_column is None and lengths is None:
        log, lengths = _clock_or_lengths(log, rate)
    if lengths is not None:
        counts, rates = table.counts(lengths), table.numbers(rate)
        if len(rates) != len(counts):
            raise SpectralError(f"The columns of {path} differ in length.")
        found = f"{counted(len(rates), 'stage')} of {counted(sum(counts), 'step')} in all"
        sources = f"rate {table.titles([rate])}, length {table.titles([lengths])}"
        table.summarise(f"{found}; {sources}", [rate, lengths])
        return SavedRates(rates, counts)
    if log.clock is None:
        rates = table.numbers(rate)
        table.summarise(
            f"{counted(len(rates), 'row')} of one step; rate {table.titles([rate])}", [rate]
        )
        return SavedRates(rates, None)
    series = log.series("lr", f"position:{rate + 1}")
    table.summarise(
        f"a log of {counted(len(table.columns[rate]), 'row')} with "
        f"{counted(len(series.times), 'rate')} in {table.titles([rate])}, from "
        f"{table.titles([log.clock])} {series.times[0]:.15g} to {series.times[-1]:.15g}",
        [rate, log.clock],
    )
    return LoggedRates(log, series, between)


def write_stages(path: PathLike, rates: Floats, counts: Counts) -> None:
    stepwise = (counts == 1).all()
    write_table(path, {"lr": rates} if stepwise else {"lr": rates, "steps": counts})


def _clock_or_lengths(log: Log, rate: int) -> tuple[Log, int | None]:
    """A column such as `steps` has the stages' lengths, unless it rises as a running count does."""
    table = log.table
    names = [words(name) for name in table.names or [""] * len(table.columns)]
    if names == ["lr", "steps"]:  # as `write_stages` heads them
        return log, 1
    for place in (i for i, name in enumerate(names) if _LENGTHS.fullmatch(name)):
        counts = table.numbers(place, gaps=True)
        gaps = np.diff(counts[~np.isnan(table.numbers(rate, gaps=True))])
        running = gaps.size and (gaps >= 0).all() and 2 * np.count_nonzero(gaps) > gaps.size
        if log.clock is None or log.in_epochs:
            return (replace(log, clock=place), None) if running else (log, place)
        if not running:
            raise SpectralError(
                f"{table.path} may be a log or a list of stages. Add "
                f"{option('step_column', table.reference(log.clock))} for a log, or "
                f"{option('length_column', table.reference(place))} for stages."
            )
    for place in table.places if log.clock is None else ():
        whole = None if place == rate else table.whole_numbers(place)
        if whole is None or whole.min() < 0 or whole.max() <= 1:
            continue
        if not (table.counts_rows(place) or _NO_CLOCKS.fullmatch(names[place])):
            column = table.reference(place)
            raise SpectralError(
                f"In {table.path}, {table.titles([place])} may count steps. Add "
                f"{option('step_column', column)} if it is the step of each row, "
                f"{option('length_column', column)} if it is how long each rate lasts, or "
                f"{option('step_column', NO_COLUMN)} if each row is one step."
            )
    return log, None
