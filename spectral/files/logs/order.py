"""A log's rows in the order of training, where its count repeats or goes back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral.advice import option
from spectral.arrays import Flags, Floats, Indices
from spectral.errors import SpectralError

NO_COLUMN = "none"
"""As the step column, says that the log has none."""
REPLACE, APPEND = ON_RESTART = ("replace", "append")


class Counted(NamedTuple):
    """Some rows of a log, with the count on each."""

    rows: Indices
    times: Floats

    def only(self, kept: Flags | Indices | slice) -> "Counted":
        return Counted(self.rows[kept], self.times[kept])


class Ordered(NamedTuple):
    own: Counted
    every: Floats
    """The counts on all the rows that stand, whatever they log."""
    notes: tuple[str, ...]


def in_order(
    own: Counted, every: Counted, on_restart: str | None, where: Callable[[int], str]
) -> Ordered:
    """One column's rows, among `every` row on its clock. `where` names a row and its count.

    A count that goes back is of a resumed run, whose later rows replace the earlier. One that goes
    back to its start may as well be of a second stage, so `on_restart` has to say.
    """
    if _is_unsorted(own.times):
        order = np.argsort(own.times, kind="stable")
        return Ordered(own.only(order), every.times, ())
    notes: tuple[str, ...] = ()
    if len(own.times) > 2 and own.times[-1] < own.times[-2] and not on_restart:
        notes = (
            f"{where(own.rows[-1])} comes last, as for an earlier checkpoint, and is left out.",
        )
        own = own.only(slice(-1))
    back = np.flatnonzero(np.diff(own.times) < 0) + 1
    restarts = own.rows[back[own.times[back] <= max(own.times[0], usual_gap(own.times))]]
    if restarts.size and on_restart is None:
        raise SpectralError(
            f"{where(restarts[0])} starts the count again. Add {option('on_restart', APPEND)} if "
            f"training went on from where it was, or {option('on_restart', REPLACE)} if it began "
            "anew, to keep the later rows. Separate runs need a file or a folder each. "
            f"{other_clock()}"
        )
    if restarts.size and on_restart == APPEND:
        every = _counted_on(every, restarts)
        own = Counted(own.rows, every.times[np.searchsorted(every.rows, own.rows)])
        back = np.flatnonzero(np.diff(own.times) < 0) + 1
    if not back.size:
        return Ordered(own, every.times, notes)
    resumed = f"{where(own.rows[back[0]])} goes back, as in a resumed run. The later rows are kept."
    standing = every.times[(every.rows >= own.rows[back[-1]]) | (every.times <= own.times[-1])]
    earliest_later = np.minimum.accumulate(own.times[::-1])[::-1]
    return Ordered(own.only(own.times <= earliest_later), standing, (*notes, resumed))


def other_clock() -> str:
    """The advice for any count that repeats."""
    return (
        f"If another column counts the whole run, give it in {option('step_column')}; if each row "
        f"is one step, {option('step_column', NO_COLUMN)}."
    )


def usual_gap(times: Floats) -> float:
    """The lower median of the steps forward."""
    gaps = np.sort(np.diff(times))
    gaps = gaps[gaps > 0]
    return float(gaps[(len(gaps) - 1) // 2]) if gaps.size else 1.0


def spread(times: Floats) -> Floats:
    """Rows that end at one count share the way to it evenly.

    >>> spread(np.array([1.0, 1, 2, 2, 2, 2])).tolist()
    [0.5, 1.0, 1.25, 1.5, 1.75, 2.0]
    """
    ends, sizes = np.unique(times, return_counts=True)
    start = max(ends[0] - usual_gap(ends), 0)
    rows = np.arange(1, len(times) + 1)
    return np.asarray(np.interp(rows, [0, *np.cumsum(sizes)], [start, *ends]))


def _is_unsorted(times: Floats) -> bool:
    """The rows were reversed or sorted by something else, and no two stretches overlap."""
    moves, gaps = np.diff(times), np.diff(np.sort(times))
    if (moves <= 0).all() or not (moves < 0).any() or not gaps.all():
        return bool((moves <= 0).all() and moves.any())
    usual = usual_gap(times)
    overlaps = np.count_nonzero(gaps < usual) > np.count_nonzero(abs(moves) < usual)
    return bool(not overlaps or 3 * np.count_nonzero(moves < 0) > len(times))


def _counted_on(every: Counted, restarts: Indices) -> Counted:
    """Each stage's count goes on from the end of the one before."""
    times, gap = every.times.copy(), usual_gap(every.times)
    falls = np.flatnonzero(np.diff(times) < 0) + 1
    # The stage began where the count last fell, which may be on a row of another column.
    marks = np.searchsorted(falls, np.searchsorted(every.rows, restarts), side="right") - 1
    first, *later = np.split(times, np.unique(falls[marks]))
    for before, stage in zip([first, *later], later, strict=False):
        stage += before.max() + gap * (stage[0] == 0)
    return Counted(every.rows, times)
