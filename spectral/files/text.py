"""Tables in text, as people and spreadsheets save them."""

import csv
import math
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike, reading

Row = tuple[int, list[str]]
"""A line number with the line's cells."""

_SEPARATORS = ("\t", ";", ",", "|", " ")
_PREVIEW_LINES = 200
_NUMBER_START = re.compile(r"[-+−]?([.,]?\d|(nan|inf(inity)?)$)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z][A-Z/0]+[!?])")
MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")


def plain_name(name: str) -> str:
    """A column's name without case, comment mark or plural: '# Eigenvalues' is 'eigenvalue'."""
    return re.sub(r"[\s_-]+", "", name.lstrip("#% \t")).lower().removesuffix("s")


@dataclass(frozen=True)
class TextTable:
    path: PathLike
    separator: str
    names: list[str] | None
    width: int
    first_line: int

    def numbers(self, columns: Sequence[int]) -> Floats:
        """These columns, as an array of rows. The others may hold anything."""
        values, decimals = array("d"), _Decimals(self)
        for line, cells in self.rows():
            for column in columns:
                try:
                    value = float(cells[column])
                except ValueError:
                    value = decimals.read(cells[column], line, column)
                if not math.isfinite(value):
                    raise self.bad_cell(cells[column], line, column, "is not a finite number")
                values.append(value)
        decimals.check(columns)
        return np.frombuffer(values).reshape(-1, len(columns))

    def rows(self) -> Iterator[Row]:
        count = 0
        for line, cells in _split(_lines(self.path), self.separator, self.path):
            if line < self.first_line or _is_comment(cells):
                continue
            if any(cells[self.width :]) or (self.separator == " " and len(cells) < self.width):
                raise SpectralError(
                    f"{self.path}, line {line}: {len(cells)} cells, where the table has "
                    f"{self.width} columns. Check the separators, and quote text that holds one."
                )
            if (count := count + 1) > limits.LISTED_MODES:
                raise SpectralError(f"{self.path} has more than {limits.LISTED_MODES:,} rows.")
            yield line, cells + [""] * (self.width - len(cells))
        if not count:
            raise SpectralError(f"{self.path} has no rows of numbers.")

    def bad_cell(self, cell: str, line: int, column: int, fault: str) -> SpectralError:
        name = repr(self.names[column]) if self.names else column + 1
        found = f"{cell!r:.40} {fault}" if cell else "the cell is empty"
        return SpectralError(
            f"{self.path}, line {line}, column {name}: {found}. Correct or remove it."
        )


def open_table(path: PathLike, known: Collection[str]) -> TextTable:
    """Find the table: at the first line that names a `known` column, else at the first numbers."""
    preview = list(islice(_lines(path), _PREVIEW_LINES))
    splits = {mark: list(_split(preview, mark, path)) for mark in _SEPARATORS}
    found = (_named(path, mark, rows, known) for mark, rows in splits.items())
    if tables := [table for table in found if table]:
        return max(tables, key=lambda table: (table.first_line, table.width > 1))
    for mark, rows in splits.items():
        numeric = [(line, cells) for line, cells in rows if _is_data(cells)]
        if numeric and (len(numeric[-1][1]) > 1 or mark == " "):
            first, cells = numeric[0]
            width = len(_trimmed(cells))
            if _is_default_header(path, first, _trimmed(cells)):
                return TextTable(path, mark, _trimmed(cells), width, first + 1)
            above = [_trimmed(cells) for line, cells in rows if line < first][-1:]
            names = above[0] if above and len(above[0]) == width else None
            comment = names and _is_comment(names)
            return TextTable(path, mark, None if comment else names, width, first)
    raise SpectralError(f"{path} has no rows of numbers. Give a CSV, TSV, text, .npy or .npz file.")


def _named(path: PathLike, mark: str, rows: list[Row], known: Collection[str]) -> TextTable | None:
    """The table whose header is the last line that names a known column above the numbers."""
    table = None
    for line, cells in rows:
        names = _trimmed(cells[1:] if cells[0] == "#" and mark == " " else cells)
        if any(plain_name(name) in known for name in names):
            # A comment that only mentions a column does not displace a header.
            if not (table and _is_comment(cells)):
                table = TextTable(path, mark, names, len(names), line + 1)
        elif table and not _is_comment(cells):
            fits = len(_trimmed(cells)) <= table.width and (
                mark != " " or len(cells) == table.width
            )
            if fits and any(_NUMBER_START.match(cell) for cell in cells):
                return table if len(cells) > 1 or table.width == 1 else None
    return None


def _is_default_header(path: PathLike, line: int, cells: list[str]) -> bool:
    """pandas heads columns without names 0, 1, 2, …. Only its empty corner cell makes that sure."""
    numbered = cells if cells[0] else cells[1:]
    if numbered != [str(place) for place in range(len(numbered))]:
        return False
    if cells[0]:
        raise SpectralError(
            f"{path}, line {line}: {','.join(cells)!r:.40} may be data, or the header that pandas "
            "gives columns without names. If it is a header, put names there or remove it. If it "
            "is data, write its 0 as 0.0."
        )
    return True


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's #N/A or #DIV/0! is a bad cell, whose row must not vanish."""
    return cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0])


def _is_data(cells: list[str]) -> bool:
    first = next(cell for cell in cells if cell)
    return bool(_NUMBER_START.match(first) or _SPREADSHEET_ERROR.fullmatch(first))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def _lines(path: PathLike) -> Iterator[str]:
    with reading(path) as source, source.open(encoding="utf-8-sig") as file:
        yield from file


def _split(lines: Iterable[str], separator: str, path: PathLike) -> Iterator[Row]:
    """The rows that are not empty."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    # A stray quote in a comment would otherwise swallow the rows after it.
    lines = (line.replace('"', "") if line.startswith("#") else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise SpectralError(f"{path}, line {reader.line_num}: not a table ({error}).") from None


class _Decimals:
    """Reads the cells that `float` does not, and decides whether commas were decimal marks."""

    def __init__(self, table: TextTable) -> None:
        self.table = table
        self.first_comma: tuple[str, int, int] | None = None
        self.certain = False

    def read(self, cell: str, line: int, column: int) -> float:
        try:
            value = float(cell.replace("−", "-").replace(",", "."))
        except ValueError:
            raise self.table.bad_cell(cell, line, column, "is not a number") from None
        if "," in cell:
            self.first_comma = self.first_comma or (cell, line, column)
            self.certain = self.certain or not MAYBE_THOUSANDS.fullmatch(cell)
        return value

    def check(self, columns: Sequence[int]) -> None:
        if self.first_comma is None:
            return
        points = any("." in cells[column] for _, cells in self.table.rows() for column in columns)
        if points or not self.certain:
            fault = "has a comma that may mark decimals or thousands (write 1234.5)"
            raise self.table.bad_cell(*self.first_comma, fault)
