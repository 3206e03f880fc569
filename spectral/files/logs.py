"""Training logs: quantities such as the rate and the loss, each against the step or the epoch."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.formats import read_table
from spectral.files.layout import Expected
from spectral.files.table import FileTable

NO_COLUMN = "none"
"""As the step column, says that each row is one step."""

_PREFIX = r"(.* )?"
_VALIDATION, _TRAINING = r"(val|valid|validation|eval|evaluation|dev)", r"train(ing)?"
_LOSSES = {
    rf"{_VALIDATION} ?loss( epoch)?|loss {_VALIDATION}": "validation",
    r"test ?loss( epoch)?|loss test": "test",
    r"loss": "training",
    rf"{_TRAINING} ?loss( step)?|loss {_TRAINING}": "training",
}
"""The kind of loss that each name stands for. That of one training batch is the noisiest."""
LOSS_KINDS = tuple(dict.fromkeys(_LOSSES.values()))
_PATTERNS = {
    "lr": (
        r"(lr|rate|learning ?rate)s?",
        rf"{_PREFIX}(lr\d*|learning ?rate)(?!.* (min|max|momentum|decay|step)$)( .*)?",
        r"eta|step ?size",
    ),
    "step": (
        rf"{_PREFIX}global ?step",
        r"(train(er|ing)? |optimi[sz]er )?(step|it|iter|iteration|update)( (num|number|no|idx))?",
        r"_step",  # Weights & Biases counts its calls here, which are steps if nothing else is
    ),
    "epoch": (rf"{_PREFIX}epoch",),
    "loss": tuple(_LOSSES),
}
"""The names that loggers give each quantity, as `words` leaves them, the surest first."""

_TENSORBOARD = ["wall time", "step", "value"]
_HEADER_NAMES = ("lr", "rate", "learning_rate", "step", "epoch", "loss")


class Series(NamedTuple):
    """One quantity, at the steps or epochs where it was logged, in rising order."""

    times: Floats
    values: Floats
    place: int


@dataclass(frozen=True)
class Log:
    table: FileTable
    clock: int | None
    """The column of steps or epochs. Without one, each row is a step."""

    @property
    def in_epochs(self) -> bool:
        names = self.table.names
        return self.clock is not None and names is not None and "epoch" in words(names[self.clock])

    @property
    def last_time(self) -> float:
        """That of the last row, whatever it logs."""
        return float(np.nanmax(self._times(len(self.table.columns[0]))))

    def series(self, quantity: str, column: str | int | None = None) -> Series:
        """The column given, or else the one that loggers use for "lr" or "loss"."""
        place = self.column(quantity, column)
        values = self.table.numbers(place, gaps=self.clock is not None)
        times, rows = self._times(len(values)), np.flatnonzero(~np.isnan(values))
        if not rows.size:
            raise SpectralError(f"{self.table.path} has nothing in {self.table.titles([place])}.")
        for row in rows[np.isnan(times[rows])][:1]:
            raise self.table.bad_cell(row, self.clock or 0, "is not a step")
        rows = rows[np.argsort(times[rows], kind="stable")]
        again = np.diff(times[rows]) == 0
        # A step may be logged twice in a row with one value. Otherwise the count has restarted.
        apart = np.diff(np.searchsorted(np.sort(rows), rows)) > 1
        for row in rows[1:][again & (apart | (np.diff(values[rows]) != 0) | self.in_epochs)][:1]:
            raise SpectralError(
                f"{self.table.where(row)}: {self.table.titles([self.clock or 0])} "
                f"{times[row]:.15g} comes a second time. If the run was resumed, remove the rows "
                f"that it redid. If another column counts the whole run's steps, give it in "
                f"{option('step_column')}. If each row is one step, give "
                f"{option('step_column', NO_COLUMN)}."
            )
        rows = rows[np.append(True, ~again)]
        return Series(times[rows], values[rows], place)

    def column(self, quantity: str, column: str | int | None = None) -> int:
        table, keyword = self.table, f"{quantity}_column"
        if column is not None:
            return table.place(keyword, column)
        if (place := _named(table, quantity)) is not None:
            return place
        if [words(name) for name in table.names or []] == _TENSORBOARD:
            return _TENSORBOARD.index("value")
        others = [i for i in table.places if i != self.clock and not table.is_index(i)]
        if len(others) == 1 and self.clock is None:
            return others[0]
        raise SpectralError(
            f"{table.path} has no column named {quantity} among {table.titles(table.places)}. "
            f"Give its name or position in {option(keyword)}, or write a header."
        )

    def loss_kind(self, place: int) -> str | None:
        """Whether a column has the validation, test or training loss, if its name says."""
        name = words(self.table.names[place]) if self.table.names else ""
        return next((kind for names, kind in _LOSSES.items() if re.fullmatch(names, name)), None)

    def _times(self, rows: int) -> Floats:
        if self.clock is None:
            return np.arange(rows, dtype=np.float64)
        times = self.table.numbers(self.clock, gaps=True)
        if len(times) != rows:
            raise SpectralError(f"The columns of {self.table.path} differ in length.")
        for row in np.flatnonzero((times < 0) | ((times % 1 > 0) & (not self.in_epochs)))[:1]:
            raise self.table.bad_cell(row, self.clock, "is not a plain count, such as 2000")
        return times


def read_log(
    path: PathLike, step_column: str | int | None = None, encoding: str | None = None
) -> Log:
    """A log, whose `series("lr")` and `series("loss")` may be on different rows."""
    table = read_table(path, Expected(_HEADER_NAMES, encoding=encoding))
    if table.is_one_row() and len(table.columns) > 2:
        table = table.as_column()
    if step_column is not None:
        return Log(
            table, None if step_column == NO_COLUMN else table.place("step_column", step_column)
        )
    step = _named(table, "step")
    return Log(table, _named(table, "epoch") if step is None else step)


def words(name: str) -> str:
    """
    >>> [words(name) for name in ("train/learning_rate", "lr-SGD", "globalStep", "_step")]
    ['train learning rate', 'lr sgd', 'globalstep', '_step']
    """
    return name if name == "_step" else " ".join(re.findall(r"[^\W_]+", name.lower()))


def _named(table: FileTable, quantity: str) -> int | None:
    for pattern in _PATTERNS.get(quantity, (re.escape(words(quantity)),)):
        places = [
            i for i, name in enumerate(table.names or []) if re.fullmatch(pattern, words(name))
        ]
        if quantity == "loss":  # a logger may head a column that the run never fills
            places = [i for i in places if not np.isnan(table.numbers(i, gaps=True)).all()]
        columns = [table.numbers(place, gaps=True) for place in places]
        if any(not np.array_equal(columns[0], other, equal_nan=True) for other in columns[1:]):
            keyword = "step_column" if quantity == "epoch" else f"{quantity}_column"
            raise SpectralError(
                f"{table.path} has more than one {quantity} column, and they differ: "
                f"{table.titles(places)}. Choose one, as in "
                f"{option(keyword, table.reference(places[0]))}."
            )
        if places:
            return places[0]
    return None
