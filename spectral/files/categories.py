"""Columns of categories, as columns of 0 and 1."""

from unicodedata import normalize

import numpy as np

from spectral import limits
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files import cells
from spectral.files.table import FileTable, counted, summaries


class Categories:
    """The first table to be encoded, the training rows, decides what a column's categories are."""

    def __init__(self) -> None:
        self._known: dict[str, dict[str | float, int]] = {}

    def one_hot(self, table: FileTable, place: int, name: str) -> Floats:
        """[row, category]. `name` is the same for this column in every table."""
        values, title = _values(table, place), table.titles([place])
        if name not in self._known:
            found = sorted(set(values), key=lambda value: (isinstance(value, str), value))
            self._known[name] = {value: i for i, value in enumerate(found)}
            _note_lookalikes(table, title, [x for x in found if isinstance(x, str)])
        known = self._known[name]
        if len(known) * len(values) > limits.DENSE_DIMENSION**2:
            raise SpectralError(
                f"{table.path} has {len(known):,} categories in {title}, too many for "
                f"{len(values):,} rows. Merge some, or leave it out with {option('ignore')}."
            )
        codes = np.array([known.get(value, -1) for value in values])
        if (unseen := np.flatnonzero(codes < 0)).size:
            summaries.info(
                "%s: in %s, %s is a value that no training row has, such as %.40r. It counts as 0 "
                "in every category.",
                table.path,
                counted(len(unseen), "row"),
                title,
                values[unseen[0]],
            )
        return np.asarray(codes[:, None] == np.arange(len(known)), dtype=np.float64)


def _note_lookalikes(table: FileTable, title: str, texts: list[str]) -> None:
    """They may be a slip or, as A and A+ are, meant, so they stay apart."""
    seen: dict[str, str] = {}
    for text in texts:
        if (other := seen.setdefault("".join(filter(str.isalnum, text.casefold())), text)) != text:
            note = "%s: in %s, %.40r and %.40r count as different categories."
            summaries.info(note, table.path, title, other, text)
            return


def _values(table: FileTable, place: int) -> list[str | float]:
    """Numbers are compared as numbers, so 1 and 1.0 are one category."""
    texts = [normalize("NFKC", str(cell)).strip() for cell in table.columns[place].tolist()]
    for row, text in enumerate(texts):
        if text.lower() in ("", "nan"):
            raise table.bad_cell(row, place, "is not a category")
    numbers = {text: cells.value(text) for text in set(texts) if cells.is_number(text)}
    return [x if (x := numbers.get(text)) is not None and x == x else text for text in texts]
