"""Tables in text: the separator, and the cells between."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.cells import is_number
from spectral.files.layout import PREVIEW_ROWS, REMARK, Expected, TextLayout, TextRow, find_layout
from spectral.files.table import FileTable

_SPACES = " "
_PREVIEW_CHARACTERS = 300_000
_SAMPLE_LINES = 20
_BLOCK_CHARACTERS = 2**20
_RUN_TOGETHER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?([ \t,;|]+[-+]?[\d.]+(e[-+]?\d+)?)+", re.I)
_DECIMAL_COMMA = re.compile(r"[-+−]?\d+(,\d+)?(e[-+]?\d+)?", re.IGNORECASE)


def text_table(path: PathLike, text: str, expected: Expected) -> FileTable:
    text = text.rstrip("\n")
    preview, size = [], 0
    for line in islice(_lines(text), PREVIEW_ROWS):
        preview.append(line)
        if (size := size + len(line)) > _PREVIEW_CHARACTERS and len(preview) > 10:
            break
    separator = _separator(preview, expected.width)
    rows = list(_rows(path, preview, separator))
    layout = find_layout(path, rows, expected, spaced=separator == _SPACES)
    if size >= len(text):
        return layout.table(rows)
    return _plain_table(text, separator, layout) or layout.table(
        _rows(path, _lines(text), separator)
    )


def _lines(text: str) -> Iterator[str]:
    """A block at a time, since a list of all lines takes several times the text's memory."""

    def blocks() -> Iterator[list[str]]:
        start = 0
        while start < len(text):
            stop = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
            yield [f"{line}\n" for line in text[start:stop].removesuffix("\n").split("\n")]
            start = stop

    return chain.from_iterable(blocks())


def _separator(preview: list[str], width: int | None) -> str:
    """The mark that sets the most numbers apart and leaves none run together, else spaces."""
    lines = [line.strip(" \n") for line in preview if line.strip() and not REMARK.match(line)]
    if _is_one_column_of_decimals(lines, width):
        return _SPACES
    lines = [line for line in lines if re.search(r"\d", line)]
    lines = lines[-_SAMPLE_LINES:]

    def merit(mark: str) -> tuple[bool, int]:
        try:
            rows = list(_split(lines, mark))
        except csv.Error:  # under the wrong mark, a long line is one oversized cell
            return False, 0
        sample = rows[len(rows) // 2 :]  # below any title
        if mark != _SPACES and 2 * sum(len(row) > 1 for row in sample) < len(sample):
            return False, 0
        numbers = sum(map(is_number, chain(*sample)))
        together = (_RUN_TOGETHER.fullmatch(c) and not is_number(c) for c in chain(*rows))
        return bool(numbers) and not any(together), numbers

    merits = {mark: merit(mark) for mark in "\t;,|"}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][0] or merits[best][1] > merit(_SPACES)[1] else _SPACES


def _is_one_column_of_decimals(lines: list[str], width: int | None) -> bool:
    """Rows such as 2,5 are two whole numbers, unless something shows that they are not."""
    start = next((i for i, line in enumerate(lines) if _DECIMAL_COMMA.fullmatch(line)), 0)
    body, header = lines[start:], lines[start - 1] if start else ""
    if "," in header or not all(map(_DECIMAL_COMMA.fullmatch, body)):
        return False
    certain = any("," not in line or re.search(r",0\d", line) for line in body)
    return certain or (width == 1 if width else bool(header))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == _SPACES:
        # pandas writes a missing value in a single column as "", which is no empty row.
        lines = (re.sub(r"[ \t]+", " ", line.strip()) for line in lines)
        lines = ("NaN\n" if line == '""' else f"{line}\n" for line in lines)
    # A stray quote in a comment would otherwise swallow the rows after it.
    lines = (
        line.replace('"', "") if line[:1] == "#" and line.count('"') % 2 else line for line in lines
    )
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=separator != _SPACES):
        yield [cell.strip(" \t\xa0") for cell in row]


def _rows(path: PathLike, lines: Iterable[str], separator: str) -> Iterator[TextRow]:
    """The rows that are not empty."""
    line = 1
    try:
        for cells in _split(lines, separator):
            further = "".join(cells).count("\n")
            if further and any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error("a quote is not closed, and takes in the rows after it")
            if any(cells):
                yield TextRow(line, cells)
            line += 1 + further
    except csv.Error as error:
        raise SpectralError(f"{path}, line {line}: not a table ({error}).") from None


def _holds_rows(cell: str, separator: str) -> bool:
    rows = (line.split(separator) for line in cell.split("\n") if separator in line)
    return "\n" in cell and any(2 * sum(map(is_number, cells)) >= len(cells) for cells in rows)


def _plain_table(text: str, separator: str, layout: TextLayout) -> FileTable | None:
    """By NumPy's parser, if each line is a row and each number is plain and exact as a float."""
    kinds = ["O"] * layout.width
    for place in layout.shape.numeric:
        sample = [cells[place] for cells in layout.shape.sample]
        if "," in "".join(sample):  # then 2.000 in another column may be two thousand
            return None
        with suppress(ValueError, IndexError):
            np.array(sample, dtype=float)
            kinds[place] = "f8"
    lines = range(layout.first_line, text.count("\n") + 2)
    if "f8" not in kinds:
        return None
    try:
        rows = np.loadtxt(
            islice(_lines(text), layout.first_line - 1, None),
            dtype=[("", kind) for kind in kinds],
            delimiter=None if separator == _SPACES else separator,
            comments=None,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    columns = [rows[name] for name in rows.dtype.names or ()]
    exact = all(c.dtype == object or (np.abs(c) < 2**53).all() for c in columns)
    if not exact or len(rows) != len(lines) or (columns[0].dtype == object and "\n# " in text):
        return None
    stripped = np.frompyfunc(str.strip, 1, 1)
    return layout.of_columns(
        [np.asarray(stripped(c)) if c.dtype == object else c for c in columns], lines, 0
    )
