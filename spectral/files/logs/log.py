"""One run's log: which column holds a quantity, and on which clock."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spectral import checks
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.logs import names, order
from spectral.files.logs.clocks import Clock, by_row, can_count, counts_on, runs_on
from spectral.files.logs.columns import Column
from spectral.files.logs.order import NO_COLUMN
from spectral.files.logs.printed import SCALES
from spectral.files.logs.series import FEWEST_ROWS, Series
from spectral.files.table import FileTable, listed, summaries

_NO_CLOCKS = re.compile(r".*(size|param|loss|momentum|decay|time|seed).*")
_SCALED = re.compile(rf"(\d+\.?\d*) ?([{''.join(SCALES)}])")
_MOST_OFFERED = 8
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

    def has(self, quantity: str) -> bool:
        """A column that an option names may be in another of the files."""
        if (given := getattr(self.reading, f"{quantity}_column")) is None:
            return bool(self.candidates(quantity))
        with suppress(SpectralError):
            return self.given(f"{quantity}_column", given).logged.size > 0
        return False

    def column(self, quantity: str) -> Column:
        """The one column of a quantity. Several that agree count as one."""
        keyword = f"{quantity}_column"
        found = sorted(self.candidates(quantity), key=lambda x: -len(x.rows))
        found = found or [x for x in self.columns if names.rank(quantity, x.name)][:1]
        if not found:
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

    def for_its_rates(self) -> "Log":
        """As a second file, which need not have the columns that the options name in the first."""
        reading = replace(self.reading, loss_column=None)
        if reading.step_column not in (None, NO_COLUMN) and not self.has("step"):
            reading = replace(reading, step_column=None)
        return replace(self, reading=reading)

    def clock(self, column: Column) -> Column | None:
        """The surest count that stands on a column's rows."""
        if (given := self.reading.step_column) is not None:
            return None if given == NO_COLUMN else self.given("step_column", given)
        usable = [x for x in self.columns if names.unit(x.name) and can_count(x, column)]
        if not (tiers := _by_rank("step", usable)):
            return None
        # Of a count within each epoch and one of the whole run, the second.
        found = [x for x in tiers[0] if (np.diff(counts_on(x, column)) >= 0).all()] or tiers[0]
        if any(
            not np.array_equal(counts_on(found[0], column), counts_on(x, column)) for x in found[1:]
        ):
            raise self._choice("step", found)
        if found[0].name == names.CALLS:  # a call for each epoch is no step
            return next((x for x in tiers[-1] if np.diff(counts_on(x, column)).all()), found[0])
        return found[0]

    def series(self, quantity: str, beside: Sequence[int] = ()) -> Series:
        """`beside` has the steps that another file of the same run logs."""
        column = self.column(quantity)
        if (counts := self.clock(column)) is None:
            self.refuse_unnamed_count(column)
            return by_row(column, self.columns)
        clock = Clock(counts, self.columns, self.reading.step_unit, self.reading.on_restart)
        return clock.series(column, beside)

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
            if lengths or runs_on(whole):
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
        # The rate and the loss of one step may stand on two rows, but one note will do.
        for note in {x.partition(": ")[2] or x: x for y in series for x in y.notes}.values():
            summaries.warning(note)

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


def _scales(column: Column) -> Floats:
    """Its positive numbers, which may be written as 124M."""
    with suppress(SpectralError):
        return np.asarray((values := column.numbers[column.rows])[values > 0])
    cells = column.table.columns[column.place][column.logged]
    found = [_SCALED.fullmatch(str(cell)) for cell in cells]
    if not all(found) and not column.is_text:
        return column.numbers  # which names the bad cell
    return np.array([float(x[1]) * SCALES[x[2]] for x in found if x])
