"""Schedule files: a column `lr` and, for stages, a column `steps`."""

from decimal import Decimal, InvalidOperation

import numpy as np

from spectral.arrays import Counts, Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.tables import is_numpy_file, read_arrays, read_table, write_table
from spectral.files.text import MAYBE_THOUSANDS, open_table, plain_name

_RATE_NAMES = ("lr", "rate", "learningrate")


def read_stages(path: PathLike) -> tuple[Floats, list[int] | None]:
    """The rates, and the steps for which each holds if the file says."""
    table = read_table(path, _RATE_NAMES)
    place = 0 if table.width == 1 else table.find(*_RATE_NAMES)
    if place is None:
        raise SpectralError(
            f"{path} has several columns and none named lr. Give it the header lr, or lr,steps "
            "for stages."
        )
    (rates,) = table.read([place])
    # Only the plural counts: a column `step` numbers the rows of a training log.
    names = [name.strip("# ").lower() for name in table.names or []]
    if "steps" not in names:
        return rates, None
    return rates, _exact_counts(path, names.index("steps"))


def write_stages(path: PathLike, rates: Floats, counts: Counts) -> None:
    stepwise = (counts == 1).all()
    write_table(path, {"lr": rates} if stepwise else {"lr": rates, "steps": counts})


def _exact_counts(path: PathLike, column: int) -> list[int]:
    """Counts do not go through floats, which hold only 53 of their 64 bits."""
    if is_numpy_file(path):
        arrays = read_arrays(path)
        source = arrays.get("arr_0", arrays)
        names = source.dtype.names if isinstance(source, np.ndarray) else list(source)
        return list(source[(names or [])[column]].tolist())
    table = open_table(path, {plain_name(name) for name in _RATE_NAMES})
    counts = []
    for line, cells in table.rows():
        try:
            count = Decimal(cells[column])
            if (
                count.adjusted() > 20
                or count != int(count)
                or MAYBE_THOUSANDS.fullmatch(cells[column])
            ):
                raise InvalidOperation
        except (ArithmeticError, ValueError):
            raise table.bad_cell(
                cells[column], line, column, "is not a plain count, such as 2000"
            ) from None
        counts.append(int(count))
    return counts
