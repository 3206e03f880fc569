"""Excel workbooks: the sheet that holds the table, and formulas that have no value yet."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.cells import as_cells, is_number, plain_name
from spectral.files.layout import PREVIEW_ROWS, Expected, TextRow, find_layout, no_numbers
from spectral.files.table import FileTable


def workbook_table(path: PathLike, content: bytes, expected: Expected) -> FileTable:
    """The first visible sheet whose table has an expected name, else the one with the most rows."""
    from openpyxl import load_workbook

    sheets = load_workbook(io.BytesIO(content), data_only=True).worksheets
    hidden = ", ".join(repr(sheet.title) for sheet in sheets if sheet.sheet_state != "visible")
    found, known = [], set(map(plain_name, expected.names))
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        pending = list(_uncomputed(content, sheet))
        for cell in pending:
            cell.value = 0.5  # any number, so that the sheet competes with its true shape
        if (table := _sheet_table(path, sheet, expected)) is None:
            continue
        found.append((table, sheet.title, pending))
        if known & set(map(plain_name, table.names or [])):
            del found[:-1]
            break
    if not found and hidden:
        raise SpectralError(
            f"{path} has no rows of numbers on a visible sheet. If they are on {hidden}, unhide it."
        )
    if not found:
        raise no_numbers(path)
    table, title, pending = max(found, key=lambda entry: len(entry[0].columns[0]))
    if pending:
        raise SpectralError(
            f"{path}, sheet {title!r}, cell {pending[0].coordinate}: the formula has no stored "
            "value. Recalculate and save the file in a spreadsheet program, or write numbers there."
        )
    skipped = [f"skipped the hidden {hidden}"] if hidden else []
    return replace(table, remarks=(f"sheet {title!r}", *skipped, *table.remarks))


def _sheet_table(path: PathLike, sheet: Any, expected: Expected) -> FileTable | None:
    numbered = enumerate(sheet.iter_rows(min_row=1, values_only=True), 1)
    rows = [TextRow(line, list(as_cells(values))) for line, values in numbered]
    rows = [row for row in rows if any(row.cells)]
    if not any(is_number(cell) for row in rows for cell in row.cells):
        return None
    return find_layout(path, rows[:PREVIEW_ROWS], expected, spaced=False).table(rows)


def _uncomputed(content: bytes, sheet: Any) -> Iterator[Any]:
    """openpyxl stores no value with a formula. XlsxWriter stores 0, and asks for recalculation."""
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(io.BytesIO(content))
    settings = b"".join(archive.read(x) for x in archive.namelist() if x.endswith("workbook.xml"))
    placeholders = (None, 0) if re.search(rb'fullCalcOnLoad="(1|true)"', settings) else (None,)
    written = load_workbook(io.BytesIO(content), read_only=True)[sheet.title]
    written.reset_dimensions()  # some programs store wrong ones
    for formula in (cell for row in written.iter_rows() for cell in row if cell.data_type == "f"):
        cell = sheet[formula.coordinate]
        if cell.data_type == "n" and cell.value in placeholders:  # an empty text is a result
            yield cell
