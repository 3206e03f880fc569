"""One run's log: which column holds a quantity, and on which clock."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spectral import checks
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.logs import names, order, stretches
from spectral.files.logs.columns import Column
from spectral.files.logs.names import EPOCHS, STEPS
from spectral.files.logs.order import NO_COLUMN, Counted
from spectral.files.logs.printed import SCALES
from spectral.files.logs.series import ROWS, Series
from spectral.files.table import FileTable, listed, summaries

FEWEST_ROWS = 3
"""Fewer are a final result, and no curve."""
_NO_CLOCKS = re.compile(r".*(size|param|loss|momentum|decay|time|seed).*")
_SCALED = re.compile(rf"(\d+\.?\d*) ?([{''.join(SCALES)}])")
_MOST_OFFERED, _MANY_STAGES = 8, 16
_STEADY, _MOSTLY = 0.25, 0.9


@dataclass(frozen=True)
class Reading:
    """What the user says of a log, where its names do not."""

    lr_column: str | int | None = None
    loss_column: str | int | None = None
    step_column: str | int | None = None
    step_unit: str | None = None
    on_restart: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, allowed in ("step_unit", names.UNITS), ("on_restart", order.ON_RESTART):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checks.named(name, given, allowed))


@dataclass(frozen=True, eq=False)
class Log:
    table: FileTable
    run: str
    """Its name among those in the table, if it has one."""
    columns: list[Column]
    reading: Reading

    def __str__(self) -> str:
        return f"{self.table.path} ({self.run})" if self.run else str(self.table.path)

    def candidates(self, quantity: str) -> list[Column]:
        """The column given for "lr" or "loss", or else those with the surest name."""
        if (given := getattr(self.reading, f"{quantity}_column", None)) is not None:
            return [self.given(f"{quantity}_column", given)]
        tiers = _by_rank(quantity, self.columns)
        for fewest in (FEWEST_ROWS, 1):  # a logger may head a column that the run hardly fills
            for tier in tiers:
                if filled := [
                    x for x in tier if len(x.rows) >= min(fewest, len(x.table.columns[0]))
                ]:
                    return filled
        return []

    def column(self, quantity: str) -> Column:
        """The one column of a quantity. Several that agree count as one."""
        keyword = f"{quantity}_column"
        if not (found := sorted(self.candidates(quantity), key=lambda x: -len(x.rows))):
            raise SpectralError(
                f"{self} has no column named {quantity} among {self.titles}. "
                f"Give its name or position in {option(keyword)}, or write a header."
            )
        if not found[0].rows.size:
            raise SpectralError(f"{self} has nothing in {found[0].title}.")
        if not all(self._agree(found[0], other) for other in found[1:]):
            raise self._choice(quantity, found)
        return found[0]

    def given(self, keyword: str, column: str | int) -> Column:
        """The column that an option gives, by name or by position from 1."""
        text = str(column).strip()
        for spelling in () if text.isdecimal() else (str, names.words):
            if len(found := [x for x in self.columns if spelling(x.name) == spelling(text)]) == 1:
                return found[0]
        if not any(x.tagged for x in self.columns):
            place = self.table.place(keyword, column)
            if found := [x for x in self.columns if x.place == place]:
                return found[0]
        raise SpectralError(
            f"{self} has no column {text!r}. In {option(keyword)} give one of {self.titles}."
        )

    def clock(self, column: Column) -> Column | None:
        """The surest count that stands on a column's rows."""
        if (given := self.reading.step_column) is not None:
            return None if given == NO_COLUMN else self.given("step_column", given)
        usable = [x for x in self.columns if names.unit(x.name) and can_count(x, column)]
        if not (tiers := _by_rank("step", usable)):
            return None
        # Of a count within each epoch and one of the whole run, the second.
        found = [x for x in tiers[0] if (np.diff(_on(x, column)) >= 0).all()] or tiers[0]
        if any(not np.array_equal(_on(found[0], column), _on(x, column)) for x in found[1:]):
            raise self._choice("step", found)
        if found[0].name == names.CALLS:  # a call for each epoch is no step
            return next((x for x in tiers[-1] if np.diff(_on(x, column)).all()), found[0])
        return found[0]

    def series(self, quantity: str, beside: Sequence[int] = ()) -> Series:
        """`beside` has the steps that another file of the same run logs."""
        column = self.column(quantity)
        if (clock := self.clock(column)) is None:
            self.refuse_unnamed_count(column)
            times = np.searchsorted(column.within, column.rows).astype(np.float64) + 1
            return Series(
                column, None, ROWS, times, column.numbers[column.rows], len(column.within)
            )
        unit = self.reading.step_unit or names.unit(clock.name) or STEPS
        series, every = self._on_clock(column, clock, unit)
        if unit == STEPS and not self.reading.step_unit:
            return self._unless_epochs(series, every, beside)
        if unit == STEPS:
            return series
        step_clocks = [x for x in self.columns if names.unit(x.name) == STEPS and x is not clock]
        elsewhere = [x for x in step_clocks if not (x.tagged or x.is_text or x.name == names.CALLS)]
        steps = [x.numbers[x.rows] for x in elsewhere if np.isnan(x.numbers[column.rows]).all()]
        return replace(series, run_steps=_length(np.concatenate([beside, *steps])))

    def loss_kind(self, column: Column) -> str | None:
        """A plain `loss` in a file such as val.csv is of that kind."""
        found, own = names.loss_kind(column.name), names.words(Path(self.table.path).stem).split()
        if found and not names.kind(column.name) and not self.candidates("lr"):
            return names.kind(own[-1] if own else "") or found
        return found

    def scale(self, quantity: str) -> tuple[Column, float] | None:
        """The run's "size" or "batch_size". A short batch now and then does not count."""
        for column in (x for tier in _by_rank(quantity, self.columns, text=True) for x in tier):
            if not (values := _scales(column)).size:
                continue
            usual = float(np.median(values))
            if np.mean(abs(values - usual) <= _STEADY * usual) < _MOSTLY:
                raise SpectralError(
                    f"In {self}, {column.title} goes from {values.min():g} to {values.max():g}, "
                    f"but a fit takes one for each run. Give it in {option(quantity)}, or leave "
                    "the run out."
                )
            return column, usual
        return None

    def refuse_unnamed_count(self, column: Column, lengths: bool = False) -> None:
        """Without a clock, whole numbers may be one. For a schedule they may also be `lengths`."""
        for other in self.columns if self.reading.step_column is None else ():
            whole = None if other.place == column.place else self.table.whole_numbers(other.place)
            if whole is None or whole.min() < 0 or whole.max() <= 1:
                continue
            if self.table.counts_rows(other.place) or _NO_CLOCKS.fullmatch(names.words(other.name)):
                continue
            if lengths or _runs_on(whole):
                length = f"{option('length_column', other.reference)} if it is how long each rate"
                raise SpectralError(
                    f"In {self}, {other.title} may count steps. Add "
                    f"{option('step_column', other.reference)} if it is the step of each row, "
                    f"{f'{length} lasts, ' * lengths}or {option('step_column', NO_COLUMN)} if not."
                )

    @property
    def titles(self) -> str:
        return listed([column.title for column in self.columns])

    def summarise(self, found: str, used: Sequence[Series | Column]) -> None:
        """Say what was read, and warn of what had to be taken one way or another."""
        series = [x for x in used if isinstance(x, Series)]
        taken = {*used, *(x.column for x in series), *(x.clock for x in series)}
        unused = [column.title for column in self.columns if column not in taken]
        parts = [found, *[f"ignored {listed(unused)}"] * bool(unused), *self.table.remarks]
        summaries.info("Read %s: %s.", self, "; ".join(parts))
        for note in dict.fromkeys(note for x in series for note in x.notes):
            summaries.warning(note)

    def _on_clock(self, column: Column, clock: Column, unit: str) -> tuple[Series, Counted]:
        """Also all the rows on that clock, as the file has them."""
        rows = np.union1d(clock.rows, column.rows)
        every = Counted(rows, clock.numbers[rows])
        uncounted = (
            np.isnan(every.times) | (every.times < 0) | ((every.times % 1 > 0) & (unit == STEPS))
        )
        for row in rows[uncounted][:1]:
            raise self.table.bad_cell(row, clock.place, "is not a plain count, such as 2000")

        def where(row: int) -> str:
            return f"{self.table.where(row)}: {clock.title} {clock.numbers[row]:.15g}"

        logged = Counted(column.rows, clock.numbers[column.rows])
        own, standing, notes = order.in_order(logged, every, self.reading.on_restart, where)
        from_zero = unit == EPOCHS and self._epochs_from_zero(clock)
        end = standing.max() + (_last_gap(np.unique(standing)) if from_zero else 0)
        if unit != STEPS and not end:
            raise SpectralError(
                f"In {self}, {clock.title} is always 0. Give {option('step_column')}."
            )
        series = Series(column, clock, unit, own.times, column.numbers[own.rows], end, from_zero)
        return self._each_once(replace(series, notes=notes), own, where), every

    def _each_once(self, series: Series, own: Counted, where: Callable[[int], str]) -> Series:
        """Of rows with one count, the last. Many rows in each epoch share it."""
        times, values = series.times, series.values
        again = np.diff(times) == 0
        differing, distinct = again & (np.diff(values) != 0), len(times) - again.sum()
        held_out = names.kind(series.column.name) in names.HELD_OUT
        if series.unit == EPOCHS and not held_out and 2 * again.sum() > distinct:
            return replace(series, times=order.spread(times + series.from_zero), from_zero=False)
        notes = series.notes
        if differing.any() and not self.reading.on_restart:
            repeat = f"{where(own.rows[1:][differing][0])} comes a second time"
            if 2 * differing.sum() > max(distinct, 2):
                raise SpectralError(
                    f"{repeat}, as most do, with another {series.column.title}. If the rows are of "
                    "several runs, name them in a column `run`. To keep the last row of each, add "
                    f"{option('on_restart', order.REPLACE)}."
                )
            notes = notes or (f"{repeat}. The later row is kept.",)
        last = np.append(~again, True)
        return replace(series, times=times[last], values=values[last], notes=notes)

    def _epochs_from_zero(self, clock: Column) -> bool:
        """Epoch 0 is trained, unless it only has a loss from before the first rate."""
        epochs = clock.numbers[clock.rows]
        rates = [_on(clock, x) for tier in _by_rank("lr", self.columns) for x in tier]
        trained = next((x for x in rates if x.size), epochs)
        return bool(trained.min(initial=1) == 0 and not (epochs % 1).any())

    def _unless_epochs(self, series: Series, every: Counted, beside: Sequence[int]) -> Series:
        """A column that is logged once an epoch may give the epoch as its step."""
        assert series.clock is not None
        top = _on(series.clock, series.column, series.column.logged).max()
        later = np.unique(np.concatenate([every.times[every.times > top], beside]))
        later = later[later > top]
        if len(series.times) < FEWEST_ROWS or not later.size or later[-1] < 2 * (top + 1):
            return series
        two_counts = len(beside) > 0 or (np.diff(every.times) < 0).any()
        if series.counts_by_ones:
            if later[0] == top + 1 and not two_counts:
                return series
        elif not two_counts or later[-1] < 10 * top or len(beside):
            return series
        in_epochs = replace(series, end=top).as_epochs()
        for epochs in (x for x in self.columns if names.unit(x.name) == EPOCHS and not x.is_text):
            counted = epochs.numbers[epochs.rows]
            if counted.size and top > counted.max() + 1:
                return series
            if counted.size and not series.counts_by_ones:
                from_zero = bool(counted.min() == 0 and top <= counted.max())
                end = max(counted.max() + from_zero, top)
                in_epochs = replace(in_epochs, end=end, from_zero=from_zero)
        note = (
            f"In {self}, {series.column.title} ends at {series.clock.title} {top:.15g} of "
            f"{later[-1]:.15g}, so its count is taken for epochs. If they are steps, add "
            f"{option('step_unit', STEPS)}."
        )
        return replace(in_epochs, run_steps=_length(later), notes=(*series.notes, note))

    def _agree(self, one: Column, other: Column) -> bool:
        """On the counts at which both are logged."""
        here, there = [
            x.rows if (clock := self.clock(x)) is None else clock.numbers[x.rows]
            for x in (one, other)
        ]
        values = one.numbers[one.rows], other.numbers[other.rows]
        if np.array_equal(here, there):
            return np.array_equal(*values)
        _, first, second = np.intersect1d(here, there, return_indices=True)
        return first.size > 1 and np.array_equal(values[0][first], values[1][second])

    def _choice(self, quantity: str, found: list[Column]) -> SpectralError:
        offers = [
            f"{option(f'{quantity}_column', x.reference)} (from {x.numbers[x.rows[0]]:g} to "
            f"{x.numbers[x.rows[-1]]:g})"
            for x in sorted(found, key=self.columns.index)[:_MOST_OFFERED]
        ]
        more = [f"another of the {len(found)}"] * (len(found) > _MOST_OFFERED)
        head = f"{self} has more than one {quantity} column, and they differ. Choose"
        return SpectralError(f"{head} {' or '.join([*offers, *more])}.")


def _by_rank(quantity: str, columns: list[Column], text: bool = False) -> list[list[Column]]:
    """The columns with a name of the quantity, in tiers of equally sure names."""
    tiers: dict[names.Rank, list[Column]] = {}
    for column in columns:
        if (rank := names.rank(quantity, column.name)) and (text or not column.is_text):
            tiers.setdefault(rank, []).append(column)
    return [tiers[rank] for rank in sorted(tiers)]


def _on(clock: Column, column: Column, rows: np.ndarray | None = None) -> Floats:
    """The counts on a column's rows, where there are any."""
    times = clock.numbers[column.rows if rows is None else rows]
    return np.asarray(times[~np.isnan(times)])


def can_count(clock: Column, column: Column) -> bool:
    if clock.tagged or clock.place == column.place or (clock.logged.size and clock.is_text):
        return False
    times = _on(clock, column)
    if 2 * len(times) < len(column.rows) or not times.size:
        return False
    return not names.may_be_a_length(clock.name) or _runs_on(times)


def _runs_on(counts: Floats) -> bool:
    """It rises as a running count does, which a resumed run sets back now and then."""
    moves = np.diff(counts)
    rises = np.count_nonzero(moves > 0)
    return bool(
        2 * rises > min(moves.size, _MANY_STAGES) and 5 * np.count_nonzero(moves < 0) <= rises
    )


def _last_gap(epochs: Floats) -> float:
    """The epochs that the last row stands for."""
    gaps = set(np.diff(epochs)[-2:].tolist())
    return float(gaps.pop()) if len(gaps) == 1 else 1.0


def _length(steps: Floats) -> int | None:
    return stretches.length_of([int(x) for x in np.unique(steps)]) or None if steps.size else None


def _scales(column: Column) -> Floats:
    """Its positive numbers, which may be written as 124M."""
    with suppress(SpectralError):
        return np.asarray((values := column.numbers[column.rows])[values > 0])
    cells = column.table.columns[column.place][column.logged]
    found = [_SCALED.fullmatch(str(cell)) for cell in cells]
    if not all(found) and not column.is_text:
        return column.numbers  # which names the bad cell
    return np.array([float(x[1]) * SCALES[x[2]] for x in found if x])
