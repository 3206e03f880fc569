"""A rate for every step, from rates that were logged now and then."""

from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError

BETWEEN = ("hold", "linear")


class Stretches(NamedTuple):
    """Row i was logged at step `marks[i]`, and stands for the steps from `starts[i]` on."""

    marks: list[int]
    starts: list[int]
    length: int | None
    """That of the run, if the rows show it."""
    unlogged: int = 0
    """Steps before a first row that comes too late to stand for them."""

    def held(self, first: int, stop: int) -> list[int]:
        """For how many of the steps `first` … `stop` − 1 each row's rate holds."""
        # The first row keeps a step, as its rate is the one that a warm-up rises to.
        edges = [first, *(min(max(edge, first + 1), stop) for edge in self.starts[1:]), stop]
        return [after - before for before, after in pairwise(edges)]

    def interpolated(self, rates: Floats, first: int, stop: int) -> Floats:
        if stop - first > limits.LISTED_RATES:
            raise SpectralError(
                f"A rate for each of {stop - first:,} steps is past the limit of "
                f"{limits.LISTED_RATES:,}. Use {option('between', 'hold')}."
            )
        return np.interp(np.arange(first, stop), self.marks, rates)


def of_steps(steps: list[int], last: int) -> Stretches:
    """`last` is the latest step on any row of the log, with a rate or without.

    A log that has the run's first step marks where each stretch starts. Any other marks the ends.

    >>> logs = [0, 50, 100], [1, 51, 101], [50, 100, 150], [49, 99, 149]
    >>> {(*found.starts, found.length) for found in (of_steps(log, log[-1]) for log in logs)}
    {(0, 50, 100, 150)}
    """
    first, gaps = steps[0], [after - before for before, after in pairwise(steps)]
    usual = median_low(gaps[1:] or gaps or [max(first, 1)])
    # 1, 50, 100, … marks ends, with the first step thrown in.
    if first > 1 or (len(gaps) > 1 and gaps[0] == usual - 1):
        from_zero = int((steps[len(steps) // 2] + 1) % usual == 0)
        starts = [0, *(step + from_zero for step in steps[:-1])]
        return Stretches(steps, starts, last + from_zero, first if first > 2 * usual else 0)
    marks, seen = [step - first for step in steps], last - first + 1
    if set(gaps[-2:]) == {usual} and (len(gaps) > 1 or usual == 1):
        return Stretches(marks, marks, max(marks[-1] + usual, seen))
    closed = last > steps[-1] or (len(gaps) > 2 and gaps[-1] < gaps[-2] == gaps[-3])
    return Stretches(marks, marks, seen if closed else None)


def of_epochs(epochs: Floats, last: float, length: int) -> Stretches:
    """The run's `length`, shared evenly among epochs that count from 0, or up to their ends."""
    from_zero = epochs[0] == 0 and not (epochs % 1).any()
    total = max(last + 1, epochs[-1] + np.diff(epochs)[-1:].sum()) if from_zero else last
    marks = [round(float(epoch) * length / total) for epoch in epochs]
    return Stretches(marks, marks if from_zero else [0, *marks[:-1]], length)
