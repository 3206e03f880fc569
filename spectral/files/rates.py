"""Schedule files: a rate for each step, stages with their lengths, or a training log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spectral import checks
from spectral.advice import option
from spectral.arrays import Counts, Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.logs import Log, Reading, Series, names, read_log
from spectral.files.logs.clocks import can_count
from spectral.files.logs.columns import VALUE, Column
from spectral.files.logs.series import ROWS
from spectral.files.logs.stretches import BETWEEN, SavedRates, Stretches
from spectral.files.saving import write_table
from spectral.files.table import counted


@dataclass(frozen=True)
class LoggedRates:
    log: Log
    series: Series
    between: str | None

    def run(self, steps: int | None, warmup: int) -> SavedRates:
        """The rates that follow the warm-up, in a run of `steps` in all."""
        rows, rates = self._stretches(steps, warmup), self.series.values
        complete = rows.length == len(rates) and rows.starts == list(range(len(rates)))
        if self.between is None and not complete:
            raise self._needs(between=True, unlogged=0 if warmup else rows.unlogged)
        # A warm-up stands for the steps that the log leaves out at its start, and adds any more.
        first = min(warmup, rows.unlogged)
        own = rows.length or (rows.shortest if self.between != "hold" else None)
        if (stop := own if steps is None else steps - warmup + first) is None:
            raise self._needs(steps="its rows are uneven, so the last one's stretch is unknown")
        if stop < first:
            raise SpectralError("The warm-up counts among the steps, so it must be fewer.")
        if complete and stop <= len(rates):
            return SavedRates(rates[:stop], None)
        if self.between is None:
            raise self._needs(between=True)
        return rows.rates(rates, self.between, first, stop)

    def _stretches(self, steps: int | None, warmup: int) -> Stretches:
        series = self.series
        if series.unit == names.STEPS or series.run_steps:
            return series.stretches(series.run_steps or 0)
        if steps is not None:
            return series.stretches(steps if series.unit == names.TOKENS else steps - warmup)
        if series.unit == ROWS:
            return series.stretches(int(series.end))
        raise self._needs(not self.between, f"it counts {series.unit}")

    def _needs(self, between: bool = False, steps: str = "", unlogged: int = 0) -> SpectralError:
        series, clock = self.series, self.series.clock
        lines = [
            f"{self.log} is a log with {counted(len(series.times), 'rate')}, {series.span}. Add:"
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
        if clock and _is_named_as_lengths(clock):
            lines.append(
                f"or else {option('length_column', clock.name)}, if those are stage lengths"
            )
        return SpectralError("\n  ".join(lines))


def read_rates(
    path: PathLike,
    between: str | None = None,
    *,
    run: str | None = None,
    length_column: str | int | None = None,
    reading: Reading,
) -> SavedRates | LoggedRates:
    if reading.step_column is not None and length_column is not None:
        raise SpectralError(f"Give {option('step_column')} or {option('length_column')}, not both.")
    between = None if between is None else checks.named("between", between, BETWEEN)
    return rates_in(read_log(path, reading, run), between, length_column)


def rates_in(
    log: Log,
    between: str | None,
    length_column: str | int | None = None,
    beside: Sequence[int] = (),
) -> SavedRates | LoggedRates:
    """`beside` has the steps that another file of the same run logs."""
    log = _with_only_column_as_rates(log)
    table, rate = log.table, log.column("lr")
    lengths = (
        _lengths(log, rate) if length_column is None else log.given("length_column", length_column)
    )
    if lengths is not None:
        counts, rates = table.counts(lengths.place), table.numbers(rate.place)
        found = f"{counted(len(rates), 'stage')} of {counted(sum(counts), 'step')} in all"
        log.summarise(f"{found}; rate {rate.title}, length {lengths.title}", [rate, lengths])
        return SavedRates(rates, counts)
    if log.clock(rate) is None:
        log.refuse_unnamed_count(rate, lengths=True)
        if not log.candidates("loss"):
            rates = table.numbers(rate.place)[rate.within]
            log.summarise(f"{counted(len(rates), 'row')} of one step; rate {rate.title}", [rate])
            return SavedRates(rates, None)
    series = log.series("lr", beside)
    log.summarise(
        f"a log of {counted(len(table.columns[0]), 'row')} with "
        f"{counted(len(series.times), 'rate')} in {rate.title}, {series.span}",
        [series],
    )
    return LoggedRates(log, series, between)


def write_stages(path: PathLike, rates: Floats, counts: Counts) -> None:
    stepwise = (counts == 1).all()
    write_table(path, {"lr": rates} if stepwise else {"lr": rates, "steps": counts})


def _with_only_column_as_rates(log: Log) -> Log:
    """Where no column is named as rates: a file's only one, or TensorBoard's Value."""
    if log.candidates("lr"):
        return log
    others = [x for x in log.columns if not log.table.is_index(x.place)]
    if len(others) > 1:
        others = [x for x in others if names.words(x.name) == VALUE]
    if len(others) != 1 or (log.reading.step_column is None and names.unit(others[0].name)):
        return log
    return replace(log, reading=replace(log.reading, lr_column=others[0].reference))


def _lengths(log: Log, rate: Column) -> Column | None:
    """A column such as `steps` has the stages' lengths, unless it rises as a running count does."""
    if log.reading.step_column is not None:
        return None
    if [names.words(x.name) for x in log.columns] == ["lr", "steps"]:  # as `write_stages` has it
        return log.columns[1]
    clock = log.clock(rate)
    for column in filter(_is_named_as_lengths, log.columns):
        if column.tagged or can_count(column, rate):
            continue
        if clock is None or names.unit(clock.name) != names.STEPS:
            return column
        raise SpectralError(
            f"{log} may be a log or a list of stages. Add "
            f"{option('step_column', clock.reference)} for a log, or "
            f"{option('length_column', column.reference)} for stages."
        )
    return None


def _is_named_as_lengths(column: Column) -> bool:
    return bool(re.fullmatch(names.LENGTHS, names.words(column.name)))
