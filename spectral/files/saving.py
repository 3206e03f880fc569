"""Columns of numbers, written as text or .npz."""

import csv
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from spectral.errors import SpectralError
from spectral.files.access import PathLike, writing


def table_ending(path: PathLike) -> str:
    """Refuse a name that promises a format which is not written."""
    ending = Path(path).suffix.lower()
    if ending not in ("", ".csv", ".tsv", ".txt", ".dat", ".npz"):
        raise SpectralError(f"Cannot write {path}: a table's name ends in .csv, .tsv or .npz.")
    return ending


def write_table(path: PathLike, columns: Mapping[str, Collection[object]]) -> None:
    """Write a .npz, a .tsv or else a CSV. Floats keep every digit."""
    ending = table_ending(path)
    with writing(path) as draft:
        if ending == ".npz":
            np.savez(draft, **{name: _plain_array(values) for name, values in columns.items()})
            return
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter="\t" if ending == ".tsv" else ",")
            writer.writerow(columns)
            writer.writerows(zip(*columns.values(), strict=True))


def _plain_array(values: Collection[object]) -> Any:
    """Gaps and counts past 64 bits become floats, as objects would have to be pickled."""
    array = np.asarray(values)
    return array.astype(np.float64) if array.dtype == object else array
