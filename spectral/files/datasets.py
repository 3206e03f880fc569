"""Data files: named arrays, or a table with label columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectral.advice import option
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.categories import Categories
from spectral.files.cells import plain_name
from spectral.files.formats import Arrays, as_table, is_sparse, read_file
from spectral.files.layout import Expected
from spectral.files.table import FileTable, counted, summaries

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

    labels: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    """Features, though they look like an index."""
    header: bool | None = None
    one_hot: Sequence[str] = ()
    """Features or labels that become a column for each category."""
    encoding: str | None = None


def read_data(path: PathLike, test_path: PathLike | None, selection: Selection) -> Arrays:
    """The arrays X (or K) and y, and any test arrays, as `Problem.from_data` names them."""
    categories = Categories()
    arrays, names = _read(path, selection, categories)
    if test_path is None:
        return arrays
    test, test_names = _read(test_path, selection, categories)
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


def _read(path: PathLike, selection: Selection, categories: Categories) -> tuple[Arrays, list[str]]:
    """The arrays, and the features' names if they have some."""
    given = [*(selection.labels or _LABEL_NAMES), *selection.one_hot]
    # Any row of data could hold a number, so only words mark a header.
    words = [name for name in given if not name.isdecimal()]
    found = read_file(path, Expected(words, selection.header, encoding=selection.encoding))
    if isinstance(found, FileTable):
        return _from_table(found, selection, categories)
    matrices = [array for array in found.values() if sum(n > 1 for n in array.shape) > 1]
    if len(found) == 1 or not (matrices or {"x", "k"} & set(map(str.lower, found))):
        return _from_table(as_table(path, found), selection, categories)
    if selection.labels or selection.ignore or selection.keep or selection.one_hot:
        raise SpectralError(
            f"{path} holds arrays, not named columns. Leave out {option('label')}, "
            f"{option('ignore')}, {option('keep')} and {option('one_hot')}."
        )
    return _from_arrays(path, found), []


def _from_table(
    table: FileTable, selection: Selection, categories: Categories
) -> tuple[Arrays, list[str]]:
    labels = [table.place("label", column) for column in selection.labels] or [_label(table)]
    if len(set(labels)) < len(labels):
        raise SpectralError(f"{option('label')} gives the same column twice. Give each once.")
    encoded = {table.place("one_hot", column): column for column in selection.one_hot}
    features = _features(table, labels, set(encoded), selection)
    for label in labels:
        if label not in encoded and table.is_text(label):
            raise SpectralError(
                f"{table.path}: the label, {table.titles([label])}, is not numbers. Write two "
                f"classes as 1 and -1, add {option('one_hot', table.reference(label))}, or give "
                f"another column in {option('label')}."
            )
    blocks = {
        i: categories.one_hot(table, i, encoded[i]) if i in encoded else table.numbers(i)[:, None]
        for i in [*labels, *features]
    }
    if len({len(block) for block in blocks.values()}) > 1:
        raise SpectralError(f"The columns of {table.path} differ in length.")
    X, y = (np.hstack([blocks[i] for i in places]) for places in (features, labels))
    outputs = f" ({y.shape[1]:,} outputs)" if y.shape[1] > 1 else ""
    table.summarise(
        f"{counted(len(y), 'row')}; label {table.titles(labels)}{outputs}; "
        f"{counted(X.shape[1], 'feature')} ({table.titles(features)})",
        blocks,
    )
    names = table.names and [
        f"{table.names[i].lower()} {part}" for i in features for part in range(blocks[i].shape[1])
    ]
    return {"X": X, "y": y if outputs else y[:, 0]}, names or []


def _label(table: FileTable) -> int:
    places = [i for i, name in enumerate(table.names or []) if plain_name(name) in _LABEL_NAMES]
    if len(places) == 1:
        return places[0]
    raise SpectralError(
        f"{table.path} has {'more than one' if places else 'no'} column named label, y or target. "
        f"Its columns are {table.titles(table.places)}. Give the label's name or position in "
        f"{option('label')}: for the last, {option('label', table.reference(table.places[-1]))}."
    )


def _features(
    table: FileTable, labels: list[int], encoded: set[int], selection: Selection
) -> list[int]:
    ignored = {table.place("ignore", column) for column in selection.ignore}
    if both := sorted(ignored & encoded):
        raise SpectralError(
            f"{table.titles(both)} is in both {option('ignore')} and {option('one_hot')}. Keep one."
        )
    unused = {*labels, *ignored}
    kept = encoded | {table.place("keep", column) for column in selection.keep}
    features = [i for i in table.places if i not in unused and (i in kept or not table.is_index(i))]
    if not features:
        raise SpectralError(f"{table.path} has no feature columns beside the label.")

    def ignoring(places: list[int]) -> str:
        return option("ignore", ",".join([*selection.ignore, *map(table.reference, places)]))

    if texts := [place for place in features if place not in encoded and table.is_text(place)]:
        raise SpectralError(
            f"{table.path} has text, or nothing, in {table.titles(texts)}. Write those "
            f"as numbers, give each in {option('one_hot')}, or leave them out with "
            f"{ignoring(texts)}."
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
        rows = np.shape(arrays.get(f"{kind}_test", 0))
        parts.append(counted(rows[0] if len(rows) == 2 else arrays["y_test"].size, "test row"))
    if unused := [name for name in stored if name.lower() not in _ARRAY_NAMES]:
        parts.append(f"ignored {', '.join(unused):.200}")
    summaries.info("Read %s: %s.", path, "; ".join(parts))
    return arrays
