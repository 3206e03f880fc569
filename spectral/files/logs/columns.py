"""The columns of each run in a table, however the table is laid out."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.errors import SpectralError
from spectral.files.logs import names
from spectral.files.table import FileTable

VALUE = "value"
_TAG = r"tag|key|metric( name)?|name|variable"
_RUN = r"(run|experiment|trial)( (name|id))?|name|seed|version"
_SPLIT = r"split|mode|phase|stage|set|subset"
_BOARD = ["Wall time", "Step", "Value"]
_UNIX_TIME = 1e9


@dataclass(frozen=True, eq=False)
class Column:
    table: FileTable
    place: int
    name: str
    within: Indices
    """The rows of the table that it may have."""
    tagged: bool = False
    """The name stands in a cell of each of those rows, and not in the header."""

    @cached_property
    def numbers(self) -> Floats:
        """For every row of the table, with NaN in the gaps."""
        return self.table.numbers(self.place, gaps=True)

    @cached_property
    def logged(self) -> Indices:
        """The rows that have anything, if only a NaN."""
        cells = self.table.columns[self.place][self.within]
        if self.tagged or cells.ndim != 1 or cells.dtype.kind not in "Of":
            return self.within
        return np.compress(cells != "" if cells.dtype == object else ~np.isnan(cells), self.within)

    @cached_property
    def rows(self) -> Indices:
        """Those that have a number."""
        return self.within[~np.isnan(self.numbers[self.within])]

    @property
    def held_out(self) -> bool:
        return names.kind(self.name) in names.HELD_OUT

    @cached_property
    def is_text(self) -> bool:
        cells = self.table.columns[self.place]
        return FileTable(self.table.path, None, [cells[self.logged]]).is_text(0)

    @property
    def title(self) -> str:
        return self.name or f"column {self.place + 1}"

    @property
    def reference(self) -> str:
        """What to give an option so that it finds this column."""
        renamed = (
            self.name and self.name != (self.table.names or [""] * (self.place + 1))[self.place]
        )
        return self.name if renamed else self.table.reference(self.place)


def runs_in(table: FileTable) -> dict[str, list[Column]]:
    """By the runs' names. That of a table's only run may be empty."""
    if len({len(column) for column in table.columns}) > 1:
        raise SpectralError(f"The columns of {table.path} differ in length.")
    table = _without_repeated_headers(_with_board_header(table))
    rows = np.arange(len(table.columns[0]))
    titles = table.names or [""] * len(table.columns)
    columns = [Column(table, place, name, rows) for place, name in enumerate(titles)]
    runs = _side_by_side(columns) or _one_below_another(columns) or {"": columns}
    return {run: _by_split(_by_tag(own)) for run, own in runs.items()}


def tokens_of(text: str) -> list[str]:
    """
    >>> tokens_of("run-lr0.1-tag-Loss_val")
    ['run', 'lr0.1', 'tag', 'loss', 'val']
    """
    return re.findall(r"[^\W_]+(?:\.\d+)*", text.lower())


def _with_board_header(table: FileTable) -> FileTable:
    """TensorBoard's download as JSON has the columns of its CSV, without their names."""
    if table.names or len(table.columns) != len(_BOARD) or table.is_text(0):
        return table
    return replace(table, names=_BOARD) if table.numbers(0, gaps=True)[0] > _UNIX_TIME else table


def _without_repeated_headers(table: FileTable) -> FileTable:
    """A resumed run may write its header again."""
    named = zip(table.columns, table.names or [], strict=False)
    same = [np.isin(x, [name, name.lower()]) for x, name in named if x.dtype == object]
    kept = np.flatnonzero(2 * np.sum(same, axis=0) <= len(table.columns))
    if not same or len(kept) in (0, len(same[0])):
        return table
    return replace(
        table,
        columns=[column[kept] for column in table.columns],
        lines=table.lines and [table.lines[row] for row in kept.tolist()],
        remarks=(*table.remarks, "skipped a repeated header"),
    )


def _side_by_side(columns: list[Column]) -> dict[str, list[Column]]:
    """A chart of Weights & Biases is exported with the names RUN - METRIC."""
    parts = {column: column.name.rpartition(" - ") for column in columns}
    titles = {column.name for column in columns}
    if not any(
        run and (f"{column.name}__MIN" in titles or names.is_measured(metric))
        for column, (run, _, metric) in parts.items()
    ) or any(not run and names.is_measured(metric) for run, _, metric in parts.values()):
        return {}
    runs: dict[str, list[Column]] = {}
    for column, (run, _, metric) in parts.items():
        if run and not metric.endswith(("__MIN", "__MAX")):
            runs.setdefault(run, []).append(replace(column, name=metric))
    shared = [column for column, (run, _, _) in parts.items() if not run]
    for own in runs.values():
        measured = [x for x in own if not names.unit(x.name)] or own
        rows = np.unique(np.concatenate([column.logged for column in measured]))
        own[:] = [replace(column, within=rows) for column in (*shared, *own)]
    return runs


def _one_below_another(columns: list[Column]) -> dict[str, list[Column]]:
    """A column names each row's run. Steps that only rise are of one run under new names."""
    clocks = [x for x in columns if names.unit(x.name) and not x.is_text]
    if all((np.diff(x.numbers[x.rows]) > 0).all() for x in clocks) or any(
        (np.diff(x.numbers[x.rows]) > 0).all() and len(x.rows) == len(x.within) for x in clocks
    ):
        return {}
    for labels in (x for x in _named(columns, _RUN) if x is not _tags(columns)):
        runs = dict(_groups(labels))
        if 1 < len(runs) <= len(labels.logged) / 2:
            return {run: [replace(x, within=rows) for x in columns] for run, rows in runs.items()}
    return {}


def _tags(columns: list[Column]) -> Column | None:
    found = [x for x in _named(columns, _TAG) if x.is_text] if _named(columns, VALUE) else []
    return min(found, key=lambda x: names.words(x.name) == "name", default=None)


def _by_tag(columns: list[Column]) -> list[Column]:
    """A column `value` is named by a column of tags, or else by its file."""
    if not (values := _named(columns, VALUE)):
        return columns
    value = values[0]
    if (tags := _tags(columns)) is None:
        if any(names.is_measured(x.name) for x in columns):
            return columns
        name = _quantity_in(Path(value.table.path).stem)
        return [replace(x, name=name) if x is value and name else x for x in columns]
    own = [Column(value.table, value.place, tag, rows, tagged=True) for tag, rows in _groups(tags)]
    # Any other tag may count steps in a way of its own.
    measured = [x.within for x in own if names.is_measured(x.name)]
    rows = np.sort(np.concatenate([value.within[:0], *measured]))
    others = [x for x in columns if x not in (tags, value)]
    return [replace(x, within=rows) if names.unit(x.name) else x for x in others] + own


def _quantity_in(stem: str) -> str:
    """
    >>> [_quantity_in(x) for x in ("run-lr_0.1-tag-Loss_val", "loss_sweep_lr", "lr_0.1")]
    ['validation loss', 'lr', '']
    """
    tag = " ".join(tokens_of(stem.rpartition("-tag-")[2]))
    found = re.findall(r"loss\b|\b(?:lr|learning ?rate)\b(?! \d)", tag)
    if not found or found[-1] != "loss":
        return "lr" if found else ""
    return f"{names.kind(stem) or ''} loss".strip()


def _by_split(columns: list[Column]) -> list[Column]:
    """Where a column says which rows are of validation, those rows make columns of their own."""
    for labels in _named(columns, _SPLIT):
        held_out = {x: rows for x, rows in _groups(labels) if names.kind(x) in names.HELD_OUT}
        if held_out:
            rest = np.setdiff1d(labels.within, np.concatenate(list(held_out.values())))
            return [part for x in columns for part in _parts(x, rest, held_out)]
    return columns


def _parts(column: Column, rest: Indices, held_out: dict[str, Indices]) -> Iterator[Column]:
    if names.unit(column.name) or names.kind(column.name) or re.fullmatch(_SPLIT, column.name):
        yield column
        return
    for label, rows in {"": rest, **held_out}.items():
        name = f"{label} {column.name}".strip()
        part = replace(column, name=name, within=np.intersect1d(column.within, rows))
        if part.logged.size:
            yield part


def _named(columns: list[Column], pattern: str) -> list[Column]:
    return [x for x in columns if not x.tagged and re.fullmatch(pattern, names.words(x.name))]


def _groups(labels: Column) -> Iterator[tuple[str, Indices]]:
    """The rows of each label, in the order in which the labels first come."""
    groups: dict[object, list[int]] = {}
    cells = labels.table.columns[labels.place][labels.logged]
    for row, label in zip(labels.logged.tolist(), cells.tolist(), strict=True):
        groups.setdefault(label, []).append(row)
    spellings: dict[str, list[object]] = {}
    for label in groups:
        spellings.setdefault(_plain(str(label)), []).append(label)
    for same in spellings.values():
        name = f"{same[0]:.15g}" if isinstance(same[0], float) else str(same[0])
        yield name, np.sort(np.concatenate([groups[label] for label in same]))


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip(" .")
