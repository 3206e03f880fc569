"""A file's columns, whatever its format, and the numbers in them."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectral import checks
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files import cells
from spectral.files.access import PathLike
from spectral.files.cells import plain_name

summaries = logging.getLogger("spectral.files")
"""Gets one line for each file that is read."""

_ROW_NAMES = re.compile(r"|unnamed:\d+(level\d)?|row\.?name|\.\.\.1|indexlevel\d")
_ROW_NUMBERS = re.compile(r"id|i|idx|index|level0|no\.?|nr\.?|row(id|number|num)?|s\.?no\.?")
_MOST_NAMED = 12


@dataclass(frozen=True, eq=False)
class FileTable:
    path: PathLike
    names: list[str] | None
    columns: Sequence[NDArray[Any]]
    """Numbers, or objects that are the text of the cells."""
    lines: Sequence[int] | None = None
    """Where the rows are, in a file that has lines."""
    remarks: tuple[str, ...] = ()
    """What else the summary says: the header, and lines that are no rows."""
    index_columns: int = 0
    """How many of the first columns the file itself marks as its index."""

    @property
    def places(self) -> range:
        return range(len(self.columns))

    def find(self, *names: str) -> int | None:
        """The position of the one column that has any of these names."""
        wanted = {plain_name(name) for name in names}
        places = [i for i, name in enumerate(self.names or []) if plain_name(name) in wanted]
        if len(places) > 1:
            raise SpectralError(f"{self.path} has more than one {names[0]} column. Keep one.")
        return places[0] if places else None

    def place(self, keyword: str, column: str | int) -> int:
        """The column that an option gives, by name or by position from 1."""
        given, names = str(column).strip(), self.names or []
        name, position = given.removeprefix("name:"), given.removeprefix("position:")
        named = names.index(name) if names.count(name) == 1 else self.find(name)
        if not (position.isdecimal() and int(position) - 1 in self.places):
            if named is not None:
                return named
            raise SpectralError(
                f"{self.path} has no column {given!r}. In {option(keyword)} give a name or a "
                f"position from 1. The columns are {self.titles(self.places)}."
            )
        if named not in (None, int(position) - 1):
            raise SpectralError(
                f"In {self.path}, {given} is the name of one column and the position of another. "
                f"Give {option(keyword, f'name:{given}')} or "
                f"{option(keyword, f'position:{given}')}."
            )
        return int(position) - 1

    def reference(self, place: int) -> str:
        """What to give an option so that it finds this column."""
        names = self.names or []
        name = names[place] if names else ""
        if name and names.count(name) == 1 and "," not in name and not name.isdecimal():
            return name
        return f"position:{place + 1}" if str(place + 1) in names else str(place + 1)

    def titles(self, places: Sequence[int]) -> str:
        return listed([(self.names and self.names[i]) or f"column {i + 1}" for i in places])

    def numbers(self, place: int, *, gaps: bool = False) -> Floats:
        """A column of finite numbers. With `gaps`, a missing one is NaN."""
        column = self.columns[place]
        if column.dtype.kind not in "Of" or column.ndim != 1:
            return checks.array(f"{self.titles([place])} in {self.path}", column)
        values = self._parsed(place) if column.dtype == object else column.astype(np.float64)
        for row in np.flatnonzero(np.isinf(values) if gaps else ~np.isfinite(values))[:1]:
            raise self.bad_cell(row, place, "is not a finite number")
        return values

    def counts(self, place: int) -> list[int]:
        """Counts do not go through floats, which hold only 53 of their 64 bits."""
        self.numbers(place)
        counts = []
        for row, cell in enumerate(map(str, self._with_points(place).tolist())):
            count = Decimal("NaN")
            with suppress(ArithmeticError):
                count = Decimal(cell)
            if count != count.to_integral_value() or cells.MAYBE_THOUSANDS.fullmatch(cell):
                raise self.bad_cell(row, place, "is not a plain count, such as 2000")
            counts.append(int(count))
        return counts

    def is_text(self, place: int) -> bool:
        """Most of the column is not numbers, so it is more than a slip in one cell."""
        column = self.columns[place]
        if column.dtype != object or column.ndim != 1:
            return column.dtype.kind not in "biuf"
        filled = [cell for cell in column[:: 1 + len(column) // 100] if not cells.is_missing(cell)]
        return 2 * sum(map(cells.is_number, filled)) < max(len(filled), 1)

    def whole_numbers(self, place: int) -> Floats | None:
        with suppress(SpectralError):
            if not ((values := self.numbers(place)) % 1).any():
                return values
        return None

    def counts_rows(self, place: int) -> bool:
        """The column is 0, 1, 2, … or 1, 2, 3, …."""
        values = self.whole_numbers(place)
        if values is None or len(values) < 2:
            return False
        return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())

    def is_index(self, place: int) -> bool:
        """The column names the rows, as pandas, R and databases save them."""
        if self.names is None:
            return False
        name, column = plain_name(self.names[place]), self.columns[place]
        if place < self.index_columns or _ROW_NAMES.fullmatch(name):
            return True
        if not _ROW_NUMBERS.fullmatch(name):
            return False
        if name != "id":
            return self.counts_rows(place)
        distinct = len(set(column.flat)) == column.size > 1
        return distinct and (self.is_text(place) or self.whole_numbers(place) is not None)

    def as_column(self) -> "FileTable":
        """A table of one row, turned on its side."""
        row = np.concatenate([self.columns[i] for i in self.places if not self.is_index(i)])
        lines = self.lines and [self.lines[0]] * len(row)
        return FileTable(
            self.path, None, [row], lines, (*self.remarks, "one row, read as a column")
        )

    def is_one_row(self) -> bool:
        """One row of several numbers, under no names but those that pandas makes up."""
        unnamed = all(name.isdecimal() or not name for name in self.names or [])
        return unnamed and len(self.columns) > 1 and self.columns[0].size == 1

    def where(self, row: int) -> str:
        return (
            f"{self.path}, line {self.lines[row]}" if self.lines else f"{self.path}, row {row + 1}"
        )

    def bad_cell(self, row: int, place: int, fault: str) -> SpectralError:
        name = repr(self.names[place]) if self.names else place + 1
        cell = str(self.columns[place][row])
        found = f"{cell!r:.40} {fault}" if cell else "the cell is empty"
        return SpectralError(
            f"{self.where(row)}, column {name}: {found}. Correct it, or remove its row."
        )

    def summarise(self, found: str, used: Iterable[int]) -> None:
        unused = sorted(set(self.places) - set(used))
        ignored = [f"ignored {self.titles(unused)}"] if unused else []
        summaries.info("Read %s: %s.", self.path, "; ".join([found, *ignored, *self.remarks]))

    def _parsed(self, place: int) -> Floats:
        column = self._with_points(place)
        with suppress(ValueError):
            return np.where(column == "", "nan", column).astype(np.float64)
        values = [None if cell.startswith("#") else cells.value(cell) for cell in column]
        if None in values:
            raise self.bad_cell(values.index(None), place, "is not a number")
        return np.array(values)

    def _with_points(self, place: int) -> NDArray[Any]:
        """The cells with no thousands marks, and a point for decimals. The table decides 1,234."""
        column, marks = self.columns[place], self._decimal_marks
        if column.dtype != object or marks is None:
            return column
        plain = np.array([cells.ungrouped(cell) for cell in column], dtype=object)
        for row, cell in enumerate(plain):
            if len(marks) == 1 and cells.MAYBE_THOUSANDS.fullmatch(cell) and cell[-4] not in marks:
                plain[row] = cell[:-4] + cell[-3:]
            elif "," in cell and cells.is_number(cell):
                if marks != {","}:
                    fault = "has a comma that may mark decimals or thousands (write 1234.5)"
                    raise self.bad_cell(row, place, fault)
                plain[row] = cell.replace(",", ".")
        return plain

    @cached_property
    def _decimal_marks(self) -> set[str] | None:
        """None where no number has a comma, so that a point is a point."""
        texts = [i for i in self.places if self.columns[i].dtype == object]
        if not any("," in "".join(self.columns[i]) and not self.is_text(i) for i in texts):
            return None
        return cells.decimal_marks(chain(*(self.columns[i] for i in texts if not self.is_text(i))))


def listed(titles: Sequence[str]) -> str:
    shown = (f"{x:.60}" if x.isprintable() else repr(x) for x in titles[:_MOST_NAMED])
    more = f" and {len(titles) - _MOST_NAMED:,} more" if len(titles) > _MOST_NAMED else ""
    return ", ".join(shown) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
