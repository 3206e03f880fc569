"""Data files: named arrays, or a table with a label column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectral.advice import option
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.cells import plain_name
from spectral.files.formats import Arrays, as_table, is_sparse, read_file
from spectral.files.layout import Expected
from spectral.files.table import Table, counted, summaries

_LABEL_NAMES = ("label", "y", "target")
_ARRAY_NAMES = {name.lower(): name for name in ("X", "K", "y", "X_test", "K_test", "y_test")} | {
    "x_train": "X",
    "k_train": "K",
    "y_train": "y",
}
_SURELY_AN_INDEX = 5
"""Rows from which a column 0, 1, 2, … is unlikely to be chance."""


@dataclass(frozen=True)
class Selection:
    """Which columns of a table are what, each by name or by position from 1."""

    label: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    """Features, though they look like an index."""
    header: bool | None = None


def read_data(path: PathLike, test_path: PathLike | None, selection: Selection) -> Arrays:
    """The arrays X (or K) and y, and any test arrays, as `Problem.from_data` names them."""
    arrays, names = _read(path, selection)
    if test_path is None:
        return arrays
    test, test_names = _read(test_path, selection)
    kind = "K" if "K" in arrays else "X"
    if kind not in test or sorted(names) != sorted(test_names):
        raise SpectralError(f"{test_path} must have the same columns or arrays as {path}.")
    rows = test[kind]
    if names != test_names:
        if len(set(names)) < len(names):
            raise SpectralError(f"{path} repeats a name, so {test_path} needs its column order.")
        rows = rows[:, [test_names.index(name) for name in names]]
    if is_sparse(rows) and is_sparse(arrays[kind]):  # LIBSVM leaves out columns of zeros
        width = max(rows.shape[1], arrays[kind].shape[1])
        for matrix in rows, arrays[kind]:
            matrix.resize(matrix.shape[0], width)
    return arrays | {f"{kind}_test": rows, "y_test": test["y"]}


def _read(path: PathLike, selection: Selection) -> tuple[Arrays, list[str]]:
    """The arrays, and the features' names if they have some."""
    given = [selection.label] if selection.label else _LABEL_NAMES
    # Any row of data could hold a number, so only words mark a header.
    found = read_file(path, Expected([n for n in given if not n.isdecimal()], selection.header))
    if isinstance(found, Table):
        return _from_table(found, selection)
    matrices = [array for array in found.values() if sum(n > 1 for n in array.shape) > 1]
    if len(found) == 1 or not (matrices or {"x", "k"} & set(map(str.lower, found))):
        return _from_table(as_table(path, found), selection)
    if selection.label or selection.ignore or selection.keep:
        raise SpectralError(
            f"{path} holds arrays, not named columns. Leave out {option('label')}, "
            f"{option('ignore')} and {option('keep')}."
        )
    return _from_arrays(path, found), []


def _from_table(table: Table, selection: Selection) -> tuple[Arrays, list[str]]:
    label = table.place("label", selection.label) if selection.label else _label(table)
    features = _features(table, label, selection)
    if table.is_text(label):
        raise SpectralError(
            f"{table.path}: the label, {table.titles([label])}, is not numbers. Write two classes "
            f"as 1 and -1, or give another column in {option('label')}."
        )
    labels, *columns = (table.numbers(place) for place in [label, *features])
    if any(len(column) != len(labels) for column in columns):
        raise SpectralError(f"The columns of {table.path} differ in length.")
    table.summarise(
        f"{counted(len(labels), 'row')}; label {table.titles([label])}; "
        f"{counted(len(features), 'feature')} ({table.titles(features)})",
        [label, *features],
    )
    names = [table.names[place].lower() for place in features] if table.names else []
    return {"X": np.column_stack(columns), "y": labels}, names


def _label(table: Table) -> int:
    places = [i for i, name in enumerate(table.names or []) if plain_name(name) in _LABEL_NAMES]
    if len(places) == 1:
        return places[0]
    raise SpectralError(
        f"{table.path} has {'more than one' if places else 'no'} column named label, y or target. "
        f"Its columns are {table.titles(table.places)}. Give the label's name or position in "
        f"{option('label')}: for the last, {option('label', table.reference(table.places[-1]))}."
    )


def _features(table: Table, label: int, selection: Selection) -> list[int]:
    unused = {label, *(table.place("ignore", column) for column in selection.ignore)}
    kept = {table.place("keep", column) for column in selection.keep}
    features = [i for i in table.places if i not in unused and (i in kept or not table.is_index(i))]
    if not features:
        raise SpectralError(f"{table.path} has no feature columns beside the label.")

    def ignoring(places: list[int]) -> str:
        return option("ignore", ",".join([*selection.ignore, *map(table.reference, places)]))

    if texts := [place for place in features if table.is_text(place)]:
        raise SpectralError(
            f"{table.path} has text, or nothing, in {table.titles(texts)}. Write those "
            f"as numbers, or leave them out with {ignoring(texts)}."
        )
    first, several = features[0], len(features) > 1 and len(table.columns[0]) >= _SURELY_AN_INDEX
    if several and first not in kept and table.counts_rows(first):
        raise SpectralError(
            f"In {table.path}, {table.titles([first])} counts the rows. If it is an index, add "
            f"{ignoring([first])}. If it is a feature, add "
            f"{option('keep', ','.join([*selection.keep, table.reference(first)]))}."
        )
    return features


def _from_arrays(path: PathLike, stored: Arrays) -> Arrays:
    arrays = {_ARRAY_NAMES[n.lower()]: stored[n] for n in stored if n.lower() in _ARRAY_NAMES}
    kind, other = ("K", "X") if "K" in arrays else ("X", "K")
    if not {kind, "y"} <= set(arrays) or {other, f"{other}_test"} & set(arrays):
        raise SpectralError(
            f"{path} must hold y and either features X or a kernel matrix K (and optionally "
            f"y_test with X_test or K_test). It holds {', '.join(stored)[:200]}."
        )
    matrix = arrays[kind]
    if matrix.ndim != 2:
        raise SpectralError(f"{kind} in {path} must be a matrix, but its shape is {matrix.shape}.")
    width = len(set(matrix.nonzero()[1])) if is_sparse(matrix) else matrix.shape[1]
    parts = [counted(matrix.shape[0], "row"), "label y"]
    parts.append("kernel K" if kind == "K" else f"{counted(width, 'feature')} in X")
    if "y_test" in arrays:
        parts.append(counted(arrays["y_test"].size, "test row"))
    if unused := [name for name in stored if name.lower() not in _ARRAY_NAMES]:
        parts.append(f"ignored {', '.join(unused):.200}")
    summaries.info("Read %s: %s.", path, "; ".join(parts))
    return arrays
