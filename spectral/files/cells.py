"""Numbers as people and spreadsheets write them in a cell."""

import math
import re
from collections.abc import Iterable

import numpy as np

_MISSING = re.compile(
    r"|[?.\-–—]|--|[-+]?nan|n/?a|<na>|null|none|missing|#N/A|#[A-Z][A-Z/0]+[!?]", re.IGNORECASE
)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2})((?:([,.'’\xa0\u202f])\d{3})(?:\3\d{3})*)([.,]\d+)?")
MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")


def as_cells(values: Iterable[object]) -> np.ndarray:
    return np.array(["" if entry is None else str(entry).strip() for entry in values], object)


def value(cell: str) -> float | None:
    """The cell's number, NaN if it is marked as missing, and None for text.

    >>> [value(cell) for cell in ("−2,5", "1,234.5", "1.234.567", "TRUE", "?", "1.2.3")]
    [-2.5, 1234.5, 1234567.0, 1.0, nan, None]
    """
    try:
        return float(ungrouped(cell).replace(",", "."))
    except ValueError:
        return math.nan if is_missing(cell) else _BOOLEANS.get(cell.lower())


def ungrouped(cell: str) -> str:
    """Without those thousands marks that cannot be anything else."""
    cell = cell.replace("−", "-")
    if (parts := _GROUPED.fullmatch(cell)) and not MAYBE_THOUSANDS.fullmatch(cell):
        head, groups, mark, decimals = parts.groups("")
        if not decimals.startswith(mark):
            return head + groups.replace(mark, "") + decimals
    return cell


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str) -> bool:
    return (number := value(cell)) is not None and not math.isnan(number)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those of the point and the comma that some number can only be using for decimals."""
    sure = (cell for cell in set(cells) if not MAYBE_THOUSANDS.fullmatch(cell) and is_number(cell))
    return set("".join(map(ungrouped, sure))) & set(".,")


def plain_name(name: str) -> str:
    """A column's name without case, comment mark or plural: '# Eigenvalues' is 'eigenvalue'."""
    return re.sub(r"[\s_-]+", "", name.lstrip("#% \t")).lower().removesuffix("s")
