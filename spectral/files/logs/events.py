"""TensorBoard's event files, read by its own library. It loads only when one comes up."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spectral import progress
from spectral.errors import SpectralError
from spectral.files.access import PathLike, reading
from spectral.files.formats import needing
from spectral.files.logs import names
from spectral.files.table import FileTable, summaries

_FRAME_BYTES = 16
"""A record's length and two checksums."""
_OWN_CLOCKS = {"epoch": r"(.*/)?epoch_.*", "samples": r".*( vs (samples|tokens)|/Samples/.*)"}
"""Tags whose step counts something else, as Keras, Megatron and DeepSpeed write them."""


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and not path.name.endswith(".profile-empty")


def event_runs(folder: Path) -> dict[Path, list[Path]]:
    """The event files of each run in a folder, the oldest first, as their names have it."""
    files = sorted(filter(is_event_file, filter(Path.is_file, folder.rglob("*"))))
    folders = {file.parent for file in files}
    runs = defaultdict(list)
    for file in files:
        own = file.parent
        runs[own.parent if own != folder and _is_part(own, folders) else own].append(file)
    return runs


def events_table(path: PathLike, run: Path, files: list[Path]) -> FileTable:
    """A row for every scalar. A tag from a folder inside the `run` starts with that folder."""
    tags, steps, values = [], [], []
    for file in files:
        part = "" if file.parent == run else f"{file.parent.name}/"
        with reading(file), progress.waiting("Reading"):
            for tag, step, value in _scalars(file):
                tags.append(part + tag)
                steps.append(step)
                values.append(value)
    clock_of = {tag: _clock(tag) for tag in set(tags)}
    clocks = np.array([clock_of[tag] for tag in tags], dtype=object)
    columns = {"tag": np.array(tags, dtype=object), "value": _as_written(np.array(values))}
    for clock in sorted(set(clock_of.values())):
        columns[clock] = np.where(clocks == clock, steps, np.nan)
    return FileTable(path, list(columns), list(columns.values()))


def has_curves(table: FileTable) -> bool:
    tags = table.columns[0].tolist()
    return len(set(tags)) < len(tags)


def _is_part(folder: Path, folders: set[Path]) -> bool:
    """Keras writes train/ beside validation/, and add_scalars Loss_val/ inside its run."""

    def names_a_part(other: Path) -> bool:
        return set(names.words(other.name).split()) <= names.PART_WORDS

    if folder.parent in folders:
        return names_a_part(folder) or names.kind(folder.name) is not None
    return all(names_a_part(other) for other in folders if other.parent == folder.parent)


def _clock(tag: str) -> str:
    return next((name for name, tags in _OWN_CLOCKS.items() if re.fullmatch(tags, tag)), "step")


def _scalars(file: Path) -> Iterator[tuple[str, int, float]]:
    """Every one. The library's EventAccumulator would keep a sample, and drop resumed steps."""
    with needing(file, "tensorboard", extra="tensorboard"):
        from google.protobuf.message import DecodeError
        from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
        from tensorboard.compat.proto import event_pb2, types_pb2
        from tensorboard.util.tensor_util import make_ndarray

    numeric = {getattr(types_pb2, f"DT_{x}") for x in ("HALF", "FLOAT", "DOUBLE", "INT32", "INT64")}
    file.open("rb").close()  # the library has errors of its own for a file that it cannot open
    unread = size = file.stat().st_size
    for record in RawEventFileLoader(str(file.resolve())).Load():
        try:
            event = event_pb2.Event.FromString(record)
        except DecodeError:
            break
        unread -= len(record) + _FRAME_BYTES
        for entry in event.summary.value:
            if entry.HasField("simple_value"):
                yield entry.tag, event.step, entry.simple_value
            elif entry.tensor.dtype in numeric and not entry.tensor.tensor_shape.dim:
                yield entry.tag, event.step, float(make_ndarray(entry.tensor))
    if size and unread == size:
        raise SpectralError(f"{file} is damaged, or is no event file of TensorBoard's.")
    if unread > 0:
        summaries.warning(f"{file} is unfinished or damaged: {unread:,} bytes at its end are lost.")


def _as_written(values: np.ndarray) -> np.ndarray:
    """Most are stored in single precision, where 0.1 becomes 0.10000000149."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    values = np.where(single == values, single.astype(str).astype(np.float64), values)
    return np.where(np.isinf(values), np.nan, values)
