"""Each format, read by its library. The libraries load only when their format comes up."""

import importlib
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spectral import limits, progress
from spectral.errors import SpectralError
from spectral.files.access import PathLike, reading
from spectral.files.cells import as_cells
from spectral.files.decoding import decoded
from spectral.files.layout import Expected, no_numbers
from spectral.files.table import FileTable
from spectral.files.text import text_table
from spectral.files.workbooks import workbook_table

Arrays = dict[str, Any]

_PACKED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_LABEL = r"[ \t]*[-+]?[\d.][\d.eE+-]*"
_LIBSVM = re.compile(  # rows of zeros have a label alone, so the first pair may come later
    rf"(?:(?:{_LABEL})?[ \t]*(?:#.*)?\n)*+{_LABEL}(?:[ \t]+(?:\d+|qid):[^\s:]+)+\s*[#\n]"
)
_REFUSED = {
    r"\.(pt|pth|ckpt|pkl|pickle|joblib)$": "is a pickle, which can run code and is never loaded. "
    "Save its arrays with np.savez (a tensor as tensor.detach().cpu().numpy())",
    r"\.tfevents\.(?!.*\.csv$)": "is TensorBoard's record of a run, and is read only as a log",
    r"\.(xls|xlsb|ods|numbers)$": "is a kind of spreadsheet that is not read. Save it as .xlsx",
}


def read_file(path: PathLike, expected: Expected) -> FileTable | Arrays:
    """A table, or arrays by name. The file is opened once, so it may be a pipe."""
    name = Path(Path(path).name.lower())
    packing = _PACKED.get(name.suffix)
    name = Path(name.stem) if packing else name
    for pattern, reason in _REFUSED.items():
        if re.search(pattern, name.name):
            raise SpectralError(f"{path} {reason}.")
    kind, parse = _FORMATS.get(name.suffix, ("text", _text))
    with reading(path) as source, progress.waiting("Reading"), source.open("rb") as file:
        try:
            unpacked = importlib.import_module(packing).open(file) if packing else file
            return parse(path, _within_limit(path, unpacked), expected)
        except (SpectralError, MemoryError, ImportError):
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            raise SpectralError(f"{path} cannot be read as {kind}: {error!s:.200}") from None


def read_table(path: PathLike, expected: Expected) -> FileTable:
    found = read_file(path, expected)
    return found if isinstance(found, FileTable) else as_table(path, found)


def as_table(path: PathLike, arrays: Arrays) -> FileTable:
    """Each array is a column, unless there is just one and it has columns of its own."""
    if any(map(is_sparse, arrays.values())):
        raise SpectralError(f"{path} holds a sparse matrix, which is read only as data X with y.")
    columns = [np.atleast_1d(np.squeeze(array)) for array in arrays.values()]
    if not columns or not columns[0].size:
        raise no_numbers(path)
    if len(columns) == 1 and (fields := columns[0].dtype.names):
        return FileTable(path, list(fields), [columns[0][name] for name in fields])
    if len(columns) == 1 and np.ndim(matrix := next(iter(arrays.values()))) == 2:
        return FileTable(path, None, list(matrix.T))
    unnamed = all(name.startswith("arr_") for name in arrays)
    return FileTable(path, None if unnamed else list(arrays), columns)


def is_sparse(matrix: object) -> bool:
    return hasattr(matrix, "toarray")


def _within_limit(path: PathLike, file: io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    while block := file.read(2**24):
        _check_size(path, content.tell() + content.write(block))
    if zipfile.is_zipfile(content):
        _check_size(path, sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()))
    return content.getvalue()


def _check_size(path: PathLike, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise SpectralError(
            f"{path} unpacks to more than {limits.FILE_BYTES >> 30} GiB, the limit."
        )


@contextmanager
def needing(path: PathLike, package: str, extra: str = "formats") -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise SpectralError(
            f"Reading {path} needs {package}. Run `pip install {package}`, or in a clone of this "
            f"project `pip install '.[{extra}]'`."
        ) from None


def _text(path: PathLike, content: bytes, expected: Expected) -> FileTable | Arrays:
    try:
        text = _decoded(path, content, expected)
    except SpectralError as error:
        raise SpectralError(f"{error} If it is no text, end its name in {_ENDINGS}.") from None
    if expected.records and (table := expected.records(path, text)):
        return table
    if _LIBSVM.match(text[: 2**20] + "\n"):
        return _libsvm(path, text.encode(), expected)
    return text_table(path, text, expected)


def _libsvm(path: PathLike, content: bytes, expected: Expected) -> Arrays:
    with needing(path, "scikit-learn"):
        from sklearn.datasets import load_svmlight_file

    # Column 0 stays, though mostly empty, so that training and test files agree on the numbering.
    features, labels = load_svmlight_file(io.BytesIO(content), zero_based=True)
    return {"X": features, "y": labels}


def _numpy(path: PathLike, content: bytes, expected: Expected) -> Arrays:
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        return {"arr_0": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError:
        raise ValueError(
            "it is damaged, or holds pickled objects, which are never loaded."
        ) from None


def _matlab(path: PathLike, content: bytes, expected: Expected) -> Arrays:
    from scipy.io import loadmat

    try:
        stored = loadmat(io.BytesIO(content))  # type: ignore[arg-type, unused-ignore]
    except NotImplementedError:
        raise ValueError("it is of version 7.3. Save it with save(…, '-v7').") from None
    arrays = {name: array for name, array in stored.items() if not name.startswith("__")}
    return {name: array for name, array in arrays.items() if not array.dtype.hasobject}


def _parquet(path: PathLike, content: bytes, expected: Expected) -> FileTable:
    import pandas as pd

    with needing(path, "pyarrow"):
        frame = pd.read_parquet(io.BytesIO(content))
    # A named index is no feature, but it may hold the steps of a log.
    index = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(index) if index else frame
    if frame.empty:
        raise no_numbers(path)
    columns = [column.to_numpy() for _, column in frame.items()]
    columns = [as_cells(column) if column.dtype == object else column for column in columns]
    return FileTable(path, list(map(str, frame.columns)), columns, index_columns=len(index))


def _json(path: PathLike, content: bytes, expected: Expected) -> FileTable:
    """Lists by name, or a list of records, rows or numbers."""
    text = _decoded(path, content, expected)
    if expected.records and (table := expected.records(path, text)):
        return table
    found = json.loads(text)
    if not isinstance(found, dict):
        return _records(path, found)
    # pandas writes each column as a mapping from the row's index.
    lists = {k: list(v.values()) if isinstance(v, dict) else v for k, v in found.items()}
    return as_table(path, {k: as_cells(v) for k, v in lists.items() if isinstance(v, list)})


def _json_lines(path: PathLike, content: bytes, expected: Expected) -> FileTable:
    text = _decoded(path, content, expected)
    if expected.records and (table := expected.records(path, text)):
        return table
    return _records(path, [json.loads(line) for line in text.split("\n") if line.strip()])


def _decoded(path: PathLike, content: bytes, expected: Expected) -> str:
    return decoded(path, content, expected.encoding).replace("\r\n", "\n").replace("\r", "\n")


def _records(path: PathLike, records: list[Any]) -> FileTable:
    if not any(records):
        raise no_numbers(path)
    if isinstance(records[0], dict):
        names = list(dict.fromkeys(name for record in records for name in record))
        return FileTable(path, names, [as_cells([r.get(name) for r in records]) for name in names])
    rows = [record if isinstance(record, list) else [record] for record in records]
    return FileTable(path, None, [as_cells(column) for column in zip(*rows, strict=True)])


_Parser = Callable[[PathLike, bytes, Expected], FileTable | Arrays]
_FORMATS: dict[str, tuple[str, _Parser]] = {
    **dict.fromkeys((".npy", ".npz"), ("a NumPy file of plain arrays", _numpy)),
    **dict.fromkeys((".xlsx", ".xlsm"), ("an Excel workbook", workbook_table)),
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".jsonl", ".ndjson"), ("JSON lines", _json_lines)),
    ".json": ("a table in JSON", _json),
    ".mat": ("a MATLAB file", _matlab),
}
_ENDINGS = ", ".join([*_FORMATS, *_PACKED])
