"""Logs that are a record for each moment: JSON in any file, or lines that a script printed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.cells import as_cells
from spectral.files.logs import names
from spectral.files.logs.printed import pairs, printed_records
from spectral.files.table import FileTable, counted

Record = dict[str, object]

_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_TABLE_ROW = re.compile(r'[\s",;]*[\d.]+"?\s*[,;\t]|[-+\d\s.,;|eE"]*$')
_MOST_GROUPS, _SAMPLE_CHARACTERS = 32, 50_000


def records_table(path: PathLike, text: str) -> FileTable | None:
    """None for text of any other form, such as a table."""
    if _JSON.match(text):
        with suppress(json.JSONDecodeError):
            records = _of_document(json.loads(text))
            return _table(path, records) if records else None
    if not _has_records(text):
        return None
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    found = dict(_json_lines(lines))
    if 2 * len(found) <= len(lines):
        found = {} if _JSON.match(text) and not found else printed_records(lines)
    else:
        _refuse_broken(path, {number: x for number, x in lines.items() if number not in found})
    if not found:
        return None
    skipped = len(lines) - len(found)
    remarks = (f"skipped {counted(skipped, 'other line')}",) * bool(skipped)
    return _table(path, list(found.values()), list(found), remarks)


def _has_records(text: str) -> bool:
    """By its start, middle and end, since a table may be too long to go through line by line."""
    starts = {0, len(text) // 2, max(len(text) - _SAMPLE_CHARACTERS, 0)}
    sample = [x for at in starts for x in text[at : at + _SAMPLE_CHARACTERS].split("\n")]
    other = [line for line in sample if not _TABLE_ROW.match(line)]
    return 10 * len(other) > len(sample) and any(
        _JSON.match(line) or any(map(names.is_measured, pairs(line))) for line in other
    )


def _of_document(document: list[object] | Record) -> list[Record]:
    """Hugging Face's trainer state, or a list of records."""
    if isinstance(document, dict):
        if not isinstance(history := document.get("log_history"), list):
            return []
        document = [*history, {"step": document.get("global_step")}]
    return [dict(_flat(record)) for record in document if isinstance(record, dict)]


def _json_lines(lines: dict[int, str]) -> Iterator[tuple[int, Record]]:
    for number, line in lines.items():
        if line.lstrip().startswith("{"):
            with suppress(json.JSONDecodeError):
                yield number, dict(_flat(json.loads(line)))


def _refuse_broken(path: PathLike, skipped: dict[int, str]) -> None:
    """A line that was never finished is no fault, since a run may be stopped at any time."""
    for number, line in skipped.items():
        if _JSON.match(line) and line.rstrip(", ").endswith("}"):
            raise SpectralError(
                f"{path}, line {number}: this is not JSON. Correct it, or remove it."
            )


def _flat(value: object, name: str = "") -> Iterator[tuple[str, object]]:
    """
    >>> dict(_flat({"train": {"loss": 2}, "lr": [0.1, 0.2]}))
    {'train/loss': 2, 'lr/0': 0.1, 'lr/1': 0.2}
    """
    if isinstance(value, dict):
        for key, inner in value.items():
            if name or isinstance(inner, dict | list):
                yield from _flat(inner, f"{name}/{key}" if name else key)
            else:
                yield key, inner
    elif not isinstance(value, list):
        yield name, value
    elif len(value) <= _MOST_GROUPS:
        for group, inner in enumerate(value):
            yield from _flat(inner, f"{name}/{group}" if len(value) > 1 else name)


def _table(
    path: PathLike,
    records: list[Record],
    lines: list[int] | None = None,
    remarks: tuple[str, ...] = (),
) -> FileTable | None:
    header = list(dict.fromkeys(name for record in records for name in record))
    columns = [as_cells([record.get(name) for record in records]) for name in header]
    return FileTable(path, header, columns, lines, remarks) if header else None
