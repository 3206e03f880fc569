"""Columns of numbers, from text, .npy or .npz alike, and back."""

import csv
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike, reading, writing
from spectral.files.text import open_table, plain_name


@dataclass(frozen=True)
class Table:
    path: PathLike
    names: list[str] | None
    width: int
    read: Callable[[Sequence[int]], list[Floats]]
    """Reads the columns at these positions."""

    def find(self, *names: str) -> int | None:
        """The position of the one column that has any of these names."""
        wanted = {plain_name(name) for name in names}
        places = [i for i, name in enumerate(self.names or []) if plain_name(name) in wanted]
        if len(places) > 1:
            raise SpectralError(f"{self.path} has more than one {names[0]} column. Keep one.")
        return places[0] if places else None


def is_numpy_file(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".npy", ".npz")


def read_table(path: PathLike, known: Collection[str]) -> Table:
    """`known` are column names by which a header can be told from a title."""
    if not is_numpy_file(path):
        text = open_table(path, {plain_name(name) for name in known})
        return Table(path, text.names, text.width, lambda columns: list(text.numbers(columns).T))
    arrays = read_arrays(path)
    names: list[str] | None = list(arrays)
    columns = list(arrays.values())
    if len(columns) == 1 and columns[0].dtype.names:
        names = list(columns[0].dtype.names)
        columns = [columns[0][name] for name in names]
    elif len(columns) == 1 and columns[0].ndim == 2:
        names, columns = None, list(columns[0].T)
    elif all(name.startswith("arr_") for name in arrays):
        names = None

    def read(places: Sequence[int]) -> list[Floats]:
        labels = names or [f"column {i + 1}" for i in range(len(columns))]
        return [checks.array(f"{labels[i]} in {path}", columns[i]) for i in places]

    return Table(path, names, len(columns), read)


def read_arrays(path: PathLike) -> dict[str, Any]:
    """The arrays of a .npz by name, or the one of a .npy. Nothing is unpickled."""
    with reading(path) as source:
        try:
            loaded = np.load(source, mmap_mode="r", allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"arr_0": loaded}
            with loaded:
                if sum(entry.file_size for entry in loaded.zip.infolist()) <= limits.FILE_BYTES:
                    return {name: np.asarray(loaded[name]) for name in loaded.files}
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            raise SpectralError(
                f"{path} is not a NumPy file of plain arrays: it is damaged, or holds pickled "
                "objects, which are never loaded. Save numeric arrays with np.save or np.savez."
            ) from None
    raise SpectralError(f"{path} unpacks to more than {limits.FILE_BYTES >> 30} GiB, the limit.")


def table_ending(path: PathLike) -> str:
    """Refuse a name that promises a format which is not written."""
    ending = Path(path).suffix.lower()
    if ending not in ("", ".csv", ".tsv", ".txt", ".dat", ".npz"):
        raise SpectralError(f"Cannot write {path}: a table's name ends in .csv, .tsv or .npz.")
    return ending


def write_table(path: PathLike, columns: Mapping[str, Any]) -> None:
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


def _plain_array(values: Any) -> Any:
    """Gaps and counts past 64 bits become floats, as objects would have to be pickled."""
    array = np.asarray(values)
    return array.astype(np.float64) if array.dtype == object else array
