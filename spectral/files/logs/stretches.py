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
_SAMPLE_ROWS = 1000


class SavedRates(NamedTuple):
    values: Floats
    counts: list[int] | None
    """The steps for which each holds, unless that is one."""

    def run(self, steps: int | None, warmup: int) -> "SavedRates":
        """A file that is no log has its own length."""
        return self


class Stretches(NamedTuple):
    """Row i was logged at step `marks[i]`, and stands for the steps from `starts[i]` on."""

    marks: list[int]
    starts: list[int]
    length: int | None
    """That of the run, if the rows show it."""
    unlogged: int = 0
    """Steps before a first row that comes too late to stand for them."""

    @property
    def shortest(self) -> int:
        """The fewest steps that have all the rows."""
        return self.marks[-1] + 1

    def rates(self, values: Floats, between: str, first: int, stop: int) -> SavedRates:
        """Those of the steps `first` … `stop` − 1. Earlier rows belong to a warm-up."""
        if between == "linear":
            return SavedRates(self._interpolated(values, first, stop), None)
        later = min(int(np.searchsorted(self.marks, first)), len(self.marks) - 1)
        # The first row keeps a step, as its rate is the one that a warm-up rises to.
        starts = (min(max(edge, first + 1), stop) for edge in self.starts[later + 1 :])
        return SavedRates(values[later:], [b - a for a, b in pairwise([first, *starts, stop])])

    def _interpolated(self, rates: Floats, first: int, stop: int) -> Floats:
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
    usual = usual_interval(steps)
    # 1, 50, 100, … marks ends, with the first step thrown in.
    if first > 1 or (len(gaps) > 1 and gaps[0] == usual - 1):
        from_zero = usual == 1 or ends_from_zero(steps)
        starts = [0, *(step + from_zero for step in steps[:-1])]
        length = last + (from_zero and (last == steps[-1] or last % usual > 0))
        return Stretches(steps, starts, length, first if first > 2 * usual else 0)
    marks, seen = [step - first for step in steps], last - first + 1
    if set(gaps[-2:]) == {usual} and (len(gaps) > 1 or usual == 1):
        return Stretches(marks, marks, max(marks[-1] + usual, seen))
    closed = last > steps[-1] or (len(gaps) > 2 and gaps[-1] < gaps[-2] == gaps[-3])
    return Stretches(marks, marks, seen if closed else None)


def usual_interval(steps: list[int]) -> int:
    middle = steps[max(len(steps) // 2 - _SAMPLE_ROWS, 0) :][: 2 * _SAMPLE_ROWS]
    gaps = [after - before for before, after in pairwise(middle)]
    return median_low(gaps[1:] or gaps or [max(steps[0], 1)])


def ends_from_zero(steps: list[int]) -> bool:
    """Rows at 49, 99, 149 come after 50, 100 and 150 steps."""
    usual = usual_interval(steps)
    return steps[0] > 1 and usual > 1 and (steps[len(steps) // 2] + 1) % usual == 0


def length_of(steps: list[int]) -> int:
    """That of a run whose last row has the last of these steps.

    >>> [length_of(steps) for steps in ([0, 50, 100], [49, 99], [0, 1, 2])]
    [100, 100, 3]
    """
    usual = usual_interval(steps)
    every_step_from_zero = steps[0] == 0 and usual == 1 and len(steps) > 1
    return steps[-1] + (every_step_from_zero or (ends_from_zero(steps) and steps[-1] % usual > 0))
