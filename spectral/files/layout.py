"""Where the table is among the rows of a text file or a sheet, and whether it has a header."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.advice import option
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.cells import is_missing, is_number, plain_name, value
from spectral.files.table import FileTable, counted

PREVIEW_ROWS = 1000
REMARK = re.compile(r"#+(\s|$)")
"""The start of a line that is surely a comment, unlike the id #1001."""

_SAMPLE_ROWS = 30
_NUMBER_START = re.compile(r"[-+−$€£(]?[.,]?\d")
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


class TextRow(NamedTuple):
    line: int
    cells: list[str]


class Expected(NamedTuple):
    """What the caller knows of a table."""

    names: Collection[str] = ()
    """Names by which a header can be told from a title."""
    header: bool | None = None
    width: int | None = None
    encoding: str | None = None
    records: Callable[[PathLike, str], FileTable | None] | None = None
    """Has the first try at any text, for forms that are no table."""


@dataclass(frozen=True)
class TextLayout:
    path: PathLike
    shape: "_RowPattern"
    header: TextRow | None
    first_line: int
    titles: int

    @property
    def width(self) -> int:
        return len(self.header.cells) if self.header else self.shape.width

    def table(self, rows: Iterable[TextRow]) -> FileTable:
        """Every row from the first line on is in the table, a comment, or a refusal."""
        lines, body, comments, width = [], [], 0, self.width
        for line, cells in rows:
            if line < self.first_line:
                continue
            if self.shape.is_comment(cells):
                comments += 1
                continue
            if any(cells[width:]) or (self.shape.spaced and len(cells) < width):
                raise SpectralError(
                    f"{self.path}, line {line}: {len(cells)} cells, where the table has {width} "
                    "columns. Check the separators, and quote text that holds one."
                )
            lines.append(line)
            body.append(cells[:width] + [""] * (width - len(cells)))
        if not body:
            raise no_numbers(self.path)
        return self.of_columns(list(np.array(body, dtype=object).T), lines, comments)

    def of_columns(
        self, columns: list[np.ndarray], lines: Sequence[int], comments: int
    ) -> FileTable:
        if len(lines) > limits.LISTED_MODES:
            raise SpectralError(f"{self.path} has more than {limits.LISTED_MODES:,} rows.")
        names = self.header.cells if self.header else [""] * len(columns)
        kept = [i for i, c in enumerate(columns) if names[i] or c.dtype != object or c.any()]
        first = columns[kept[0]]
        if _SUMMARY.fullmatch(str(first[-1])) and np.count_nonzero(first == first[-1]) == 1:
            raise SpectralError(
                f"{self.path}, line {lines[-1]}: {first[-1]!r} looks like a summary of the rows "
                "above. Remove that row or, if it is data, rename it."
            )
        remarks = [f"header on line {self.header.line}" if self.header else "no header"]
        remarks += [f"skipped {counted(self.titles, 'line')} above the table"] * bool(self.titles)
        remarks += [f"skipped {counted(comments, 'comment')}"] * bool(comments)
        header = [names[i] for i in kept] if self.header else None
        return FileTable(self.path, header, [columns[i] for i in kept], lines, tuple(remarks))


def find_layout(
    path: PathLike, rows: list[TextRow], expected: Expected, spaced: bool
) -> TextLayout:
    """From the first rows that are not empty. In a `spaced` table no cell can be left out."""
    shape = _RowPattern.of(path, rows, spaced)
    known = {plain_name(name) for name in expected.names}
    start = next((i for i, row in enumerate(rows) if shape.is_data(row.cells)), len(rows) - 1)
    above = [TextRow(row.line, shape.as_names(row.cells, known)) for row in rows[:start]]
    named = [row for row in above if known & set(map(plain_name, row.cells))]
    # A comment that only mentions a column does not displace a header.
    named = [row for row in named if not row.cells[0].startswith("#")] or named
    header = named[-1] if named else None
    if header is None:
        while start and shape.is_spoilt_data(rows[start - 1].cells):
            start -= 1
        uncommented = [row for row in above[:start] if not "".join(row.cells).startswith("#")]
        header = uncommented[-1] if uncommented and uncommented[-1].cells else None
    if header is None and expected.header is not False:
        below = [row.cells for row in rows[start + 1 :] if shape.is_data(row.cells)]
        if expected.header or _numbers_are_names(path, rows[start], below, shape, known):
            header = rows[start]
    if header and expected.header is False:
        start, header = [row.line for row in rows].index(header.line), None
    top = header.line if header else rows[start].line
    return TextLayout(path, shape, header, top + bool(header), sum(row.line < top for row in rows))


def no_numbers(path: PathLike) -> SpectralError:
    return SpectralError(f"{path} has no rows of numbers.")


@dataclass(frozen=True)
class _RowPattern:
    """What a row of data looks like, judged from rows well below any title or header."""

    sample: list[list[str]]
    width: int
    numeric: list[int]
    spaced: bool

    @classmethod
    def of(cls, path: PathLike, rows: list[TextRow], spaced: bool) -> "_RowPattern":
        filled = [c for _, c in rows if not _is_remark(c[0]) and any(map(is_number, c))]
        if not filled:
            raise no_numbers(path)
        sample = filled[len(filled) // 2 :][-_SAMPLE_ROWS:]
        width = mode(map(len, sample))
        sample = [cells for cells in sample if len(cells) == width]
        numeric = [
            place
            for place, column in enumerate(zip(*sample, strict=True))
            if sum(map(is_number, column)) >= max(1, sum(value(c) is None for c in column))
        ]
        return cls(sample, width, numeric, spaced)

    def is_data(self, cells: list[str]) -> bool:
        if len(cells) < self.width or self.is_comment(cells):
            return False
        own = [cells[place] for place in self.numeric]
        return all(value(cell) is not None for cell in own) and any(own)

    def is_comment(self, cells: list[str]) -> bool:
        """A row that starts with an id such as #1001, or with a spreadsheet's #N/A, is none."""
        if not cells[0].startswith("#") or is_missing(cells[0]):
            return False
        if _is_remark(cells[0]) or len(cells) != self.width or self.width == 1:
            return True
        ids = all(row[0].lstrip("#").isdecimal() for row in [cells, *self.sample])
        return not ((ids or 0 not in self.numeric) and any(map(is_number, cells[1:])))

    def is_spoilt_data(self, cells: list[str]) -> bool:
        """A row with a bad or absent cell, which must not pass for a header or a title."""
        own = [(i, cells[i]) for i in self.numeric if i < len(cells)]
        numbers = [(i, cell) for i, cell in own if is_number(cell)]
        if self.is_comment(cells) or not own:
            return False
        if all(value(cell) is not None or _NUMBER_START.match(cell) for _, cell in own):
            return bool(numbers) or all(re.search(r"\d[.,]\d", cell) for _, cell in own)
        if len(cells) != self.width or not numbers:
            return False
        # Whole numbers may be names: 0,1,2,label, or any above columns of fractions.
        names = [cell for _, cell in numbers]
        blends_in = any(row[i].isdecimal() for row in self.sample for i, _ in numbers)
        numbered = len(names) > 1 and names == [str(place) for place in range(len(names))]
        return not all(map(str.isdecimal, names)) or (blends_in and not numbered)

    def as_names(self, cells: list[str], known: set[str]) -> list[str]:
        """The row as a name for each column, or nothing if it can only be a title."""
        if self.spaced and cells[0] in ("#", "%") and len(cells) != self.width:
            cells = [f"#{name}" for name in cells[1:2]] + cells[2:]
        is_known = bool(known & set(map(plain_name, cells)))
        if len(cells) == self.width - 1 and self._has_row_names(is_known and len(cells) > 1):
            return ["", *cells]  # R's write.table gives the row names no header
        filled = [place for place, cell in enumerate(cells) if cell]
        if self.spaced:
            return cells if len(cells) == self.width else []
        if len(filled) > 1:
            return cells if is_known or len(cells) >= self.width else []
        return cells if filled == self.numeric[-1:] and len(cells) >= self.width else []

    def _has_row_names(self, in_any_order: bool) -> bool:
        first = [cells[0] for cells in self.sample]
        if 0 in self.numeric and not all(map(str.isdecimal, first)):
            return False
        distinct = len(set(first)) == len(first)
        return distinct and (0 not in self.numeric or in_any_order or _rising(first))


def _numbers_are_names(
    path: PathLike, row: TextRow, below: list[list[str]], shape: _RowPattern, known: set[str]
) -> bool:
    """Whether a first row of numbers is a header: years, or the 0, 1, 2, … of pandas."""
    cells = [row.cells[place] for place in shape.numeric if place < len(row.cells)]
    corner = cells[:1] == [""] or not row.cells[0]
    names = [cell for cell in cells if cell]
    if not (below and all(map(str.isdecimal, names)) and _rising(names)):
        return False
    numbered = names == [str(place) for place in range(len(names))]
    alone = not any(all(other[i].isdecimal() for i in shape.numeric) for other in below)
    years = len(names) > 2 and all(1800 <= int(name) <= 2200 for name in names)
    titled = known & set(map(plain_name, row.cells))
    if (numbered and (corner or titled)) or (alone and (years or (numbered and len(names) > 4))):
        return True
    if numbered or years or (alone and len(names) > 2 and len(below) > 2):
        raise SpectralError(
            f"{path}, line {row.line}: {','.join(row.cells)!r:.40} may be data, or names such as "
            "the header that pandas gives unnamed columns. If it is a header, remove it or put "
            f"words there. If it is data, write its {names[0]} as {names[0]}.0. For a spectrum or "
            f"data, {option('header', True)} or {option('header', False)} also says which."
        )
    return False


def _is_remark(first_cell: str) -> bool:
    return bool(REMARK.match(first_cell)) and not first_cell[2:].isdecimal()


def _rising(whole_numbers: list[str]) -> bool:
    return all(float(a) < float(b) for a, b in pairwise(whole_numbers))
