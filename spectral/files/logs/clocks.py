"""A log's count of steps, epochs or tokens, and a column's values against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spectral.advice import option
from spectral.arrays import Floats, Indices
from spectral.errors import SpectralError
from spectral.files.logs import names, order, stretches
from spectral.files.logs.columns import Column
from spectral.files.logs.names import EPOCHS, STEPS
from spectral.files.logs.order import NO_COLUMN, Counted
from spectral.files.logs.series import FEWEST_ROWS, ROWS, Series

_MANY_STAGES, _SHORTEST_EPOCH = 16, 10


@dataclass(frozen=True)
class Clock:
    counts: Column
    columns: list[Column]
    """All those of its run."""
    stated_unit: str | None
    on_restart: str | None

    @property
    def unit(self) -> str:
        return self.stated_unit or names.unit(self.counts.name) or STEPS

    def series(self, column: Column, beside: Sequence[int]) -> Series:
        """`beside` has the steps that another file of the same run logs."""
        every, logged = (
            self._every_row(column),
            Counted(column.rows, counts_on(self.counts, column)),
        )
        if self.unit == STEPS and not self.on_restart:
            self._refuse_count_within_epochs(column)
        own, standing, notes = order.in_order(logged, every, self.on_restart, self._where)
        from_zero = self.unit == EPOCHS and self._starts_with_epoch_0()
        end = standing.max() + (_last_gap(np.unique(standing)) if from_zero else 0)
        if self.unit != STEPS and not end:
            raise SpectralError(
                f"{self._where(own.rows[-1])} is the last count. {order.other_clock()}"
            )
        values = column.numbers[own.rows]
        series = Series(column, self.counts, self.unit, own.times, values, end, from_zero)
        series = self._each_once(replace(series, notes=notes), own.rows)
        if self.unit != STEPS:
            return replace(series, run_steps=_length(self._steps_elsewhere(column, beside)))
        return series if self.stated_unit else self._unless_epochs(series, every, beside)

    def _every_row(self, column: Column) -> Counted:
        rows = np.union1d(self.counts.rows, column.rows)
        times, of_steps = self.counts.numbers[rows], self.unit == STEPS
        for row in rows[np.isnan(times) | (times < 0) | ((times % 1 > 0) & of_steps)][:1]:
            unless = f" (if it is no count of steps, say so in {option('step_unit')})"
            fault = "is not a plain count, such as 2000" + unless * of_steps
            raise column.table.bad_cell(row, self.counts.place, fault)
        return Counted(rows, times)

    def _where(self, row: int) -> str:
        return (
            f"{self.counts.table.where(row)}: {self.counts.title} {self.counts.numbers[row]:.15g}"
        )

    def _others(self, unit: str) -> list[Column]:
        others = [x for x in self.columns if names.unit(x.name) == unit and x is not self.counts]
        return [x for x in others if not x.is_text]

    def _refuse_count_within_epochs(self, column: Column) -> None:
        """Such a count is no higher in the last epoch than in the first."""
        for epochs in (x for x in self._others(EPOCHS) if can_count(x, column)):
            own, times = epochs.numbers[column.rows], self.counts.numbers[column.rows]
            first, last = times[own == np.nanmin(own)], times[own == np.nanmax(own)]
            if np.nanmin(own) < np.nanmax(own) and last.max() <= first.max():
                raise SpectralError(
                    f"{self._where(column.rows[own > np.nanmin(own)][0])} counts within each "
                    "epoch. "
                    f"Add {option('step_column', epochs.reference)} to go by the epochs, or "
                    f"{option('step_column', NO_COLUMN)} if each row is one step."
                )

    def _starts_with_epoch_0(self) -> bool:
        """It is trained, unless it has only a validation loss from before the start."""
        epochs = self.counts.numbers[self.counts.rows]
        training = [x for x in self.columns if names.is_measured(x.name) and not x.held_out]
        trained = np.concatenate([[], *(counts_on(self.counts, x, x.logged) for x in training)])
        return bool((trained if trained.size else epochs).min() == 0 and not (epochs % 1).any())

    def _each_once(self, series: Series, rows: Indices) -> Series:
        """Of rows with one count, the last. Many rows of training in each epoch share it."""
        times, values, notes = series.times, series.values, series.notes
        again = np.diff(times) == 0
        differing, distinct = again & (np.diff(values) != 0), len(times) - again.sum()
        if series.unit == EPOCHS and not series.column.held_out and 2 * again.sum() > distinct:
            return replace(series, times=order.spread(times + series.from_zero), from_zero=False)
        if differing.any() and not self.on_restart:
            repeat = f"{self._where(rows[1:][differing][0])} comes a second time"
            if 2 * differing.sum() > max(distinct, 2):
                raise SpectralError(
                    f"{repeat}, as most do, with another {series.column.title}. If the rows are of "
                    "several runs, name them in a column `run`. To keep the last row of each, add "
                    f"{option('on_restart', order.REPLACE)}. {order.other_clock()}"
                )
            notes = notes or (f"{repeat}. The later row is kept.",)
        last = np.append(~again, True)
        return replace(series, times=times[last], values=values[last], notes=notes)

    def _steps_elsewhere(self, column: Column, beside: Sequence[int]) -> Floats:
        """Those that are counted on other rows than a column's."""
        clocks = [x for x in self._others(STEPS) if not (x.tagged or x.name == names.CALLS)]
        steps = [x.numbers[x.rows] for x in clocks if not counts_on(x, column).size]
        return np.concatenate([np.array(beside, np.float64), *steps])

    def _unless_epochs(self, series: Series, every: Counted, beside: Sequence[int]) -> Series:
        """A column that is logged once an epoch may give the epoch as its step."""
        top = counts_on(self.counts, series.column, series.column.logged).max()
        steps = np.unique(np.concatenate([every.times, beside]))
        later = steps[steps > top]
        if len(series.times) < FEWEST_ROWS or steps[-1] < 2 * (top + 1):
            return series
        # One count would never fall from row to row, and would go on as it was.
        falls = (np.diff(every.times) < 0).any()
        if series.counts_by_ones:
            own_count = falls or len(beside) > 0 or later[0] > top + 1
        else:
            own_count = falls and steps[-1] >= _SHORTEST_EPOCH * top
        epochs = np.concatenate([[], *(x.numbers[x.rows] for x in self._others(EPOCHS))])
        if not own_count or top > epochs.max(initial=0 if epochs.size else top) + 1:
            return series
        found = replace(series, end=top).as_epochs()
        if epochs.size and not series.counts_by_ones:
            from_zero = bool(epochs.min() == 0 and top <= epochs.max())
            found = replace(found, end=max(epochs.max() + from_zero, top), from_zero=from_zero)
        note = (
            f"In {self.counts.table.path}, {series.column.title} ends at {self.counts.title} "
            f"{top:.15g} of {steps[-1]:.15g}, so its count is taken for epochs. If they are steps, "
            f"add {option('step_unit', STEPS)}."
        )
        return replace(found, run_steps=_length(later), notes=(*series.notes, note))


def by_row(column: Column, columns: list[Column]) -> Series:
    """Without a clock, each row that has a rate or a loss counts."""
    measured = [x for x in columns if names.is_measured(x.name) and not x.is_text]
    rows = np.unique(np.concatenate([x.rows for x in (column, *measured)]))
    rows = rows if measured else column.within
    times = np.searchsorted(rows, column.rows).astype(np.float64) + 1
    return Series(column, None, ROWS, times, column.numbers[column.rows], len(rows))


def counts_on(counts: Column, column: Column, rows: Indices | None = None) -> Floats:
    """Those on a column's rows, where there are any."""
    times = counts.numbers[column.rows if rows is None else rows]
    return np.compress(~np.isnan(times), times)


def can_count(counts: Column, column: Column) -> bool:
    """Whether a column with a clock's name is one, for most rows of the other."""
    if counts.tagged or counts.place == column.place or counts.is_text:
        return False
    times = counts_on(counts, column)
    if 2 * len(times) < len(column.rows) or not times.size:
        return False
    return not names.may_be_a_length(counts.name) or runs_on(times)


def runs_on(counts: Floats) -> bool:
    """It rises as a running count does, which a resumed run sets back now and then."""
    moves = np.diff(counts)
    rises, falls = np.count_nonzero(moves > 0), np.count_nonzero(moves < 0)
    return bool(2 * rises > min(moves.size, _MANY_STAGES) and 5 * falls <= rises)


def _last_gap(epochs: Floats) -> float:
    """The epochs that the last row stands for."""
    gaps = set(np.diff(epochs)[-2:].tolist())
    return float(gaps.pop()) if len(gaps) == 1 else 1.0


def _length(steps: Floats) -> int | None:
    return stretches.length_of([int(x) for x in np.unique(steps)]) if steps.any() else None
