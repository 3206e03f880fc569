"""Data files: a .npz of named arrays, or a table with a label column."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.tables import read_arrays, read_table

_LABEL_NAMES = ("label", "y", "target")
_ARRAY_NAMES = {name.lower(): name for name in ("X", "K", "y", "X_test", "K_test", "y_test")} | {
    "x_train": "X",
    "k_train": "K",
    "y_train": "y",
}


def read_dataset(
    path: PathLike, label: str | None = None, ignore: Sequence[str] = ()
) -> tuple[dict[str, Any], list[str]]:
    """The arrays X (or K) and y, any test arrays, and the features' names if they have some."""
    if Path(path).suffix.lower() == ".npz":
        return _from_arrays(path), []
    candidates = (label,) if label else _LABEL_NAMES
    # A number is a position, never a name: any row of data could hold that name.
    position = int(label) if label and label.isdecimal() else None
    table = read_table(path, candidates if position is None else ())
    place = table.find(*candidates)
    if position is not None:
        place = position - 1 if 1 <= position <= table.width else None
    if place is None:
        found = f"Its columns are {', '.join(table.names)[:200]}. " if table.names else ""
        raise SpectralError(
            f"{path} has no column named {' or '.join(candidates)}. {found}"
            "Give the label column's name, or its position from 1, with --label."
        )
    # A column without a name, or with the one pandas gives it, is a saved row index.
    names = table.names or ["feature"] * table.width
    indices = {i for i, name in enumerate(names) if not name or name.startswith("Unnamed: ")}
    for name in ignore:
        if (unused := table.find(name)) is None:
            raise SpectralError(f"{path} has no column {name!r} to ignore.")
        indices.add(unused)
    features = [i for i in range(table.width) if i != place and i not in indices]
    if not features:
        raise SpectralError(f"{path} has no feature columns beside the label.")
    try:
        labels, *columns = table.read([place, *features])
    except SpectralError as error:
        raise SpectralError(f"{error} A column that is no feature goes in --ignore.") from None
    feature_names = [names[i].lower() for i in features] if table.names else []
    return {"X": np.column_stack(columns), "y": labels}, feature_names


def _from_arrays(path: PathLike) -> dict[str, Any]:
    stored = read_arrays(path)
    arrays = {_ARRAY_NAMES[n.lower()]: stored[n] for n in stored if n.lower() in _ARRAY_NAMES}
    kind, other = ("K", "X") if "K" in arrays else ("X", "K")
    if not {kind, "y"} <= set(arrays) or {other, f"{other}_test"} & set(arrays):
        raise SpectralError(
            f"{path} must hold y and either features X or a kernel matrix K (and optionally "
            f"y_test with X_test or K_test). It holds {', '.join(stored)[:200]}."
        )
    return arrays
