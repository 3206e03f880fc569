"""A run as the engine sees it: rows of equal steps, and the places at which to report."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Counts, Floats, Indices


class Rule(NamedTuple):
    """The coefficients (a, e, c, d) of a step, exactly: each is fixed + slope·rate."""

    fixed: tuple[Fraction, ...]
    slope: tuple[Fraction, ...]


@dataclass(frozen=True, eq=False)
class Run:
    rates: Floats
    counts: Counts
    rule: Rule
    first_rule: Rule
    """The rule of row 0."""
    delta: Fraction
    average_from: int
    """The first row whose iterates are summed. The number of rows, if none is."""
    reports: Indices
    """How many rows precede each report, ascending and without repeats."""
    averaged: Floats
    """How many iterates each report averages. At 0 it is of the iterate itself."""

    @cached_property
    def updates(self) -> int:
        """The steps and doublings that one mode takes."""
        long = self.counts[self.counts > 1]
        return len(self.counts) + int(np.log2(long.astype(np.float64)).sum())

    def slices(self, most: int, *, at_reports: bool = False) -> Iterator[slice]:
        """The rows up to the last report, in slices that share a rule and average or do not."""
        last = int(self.reports[-1])
        edges = {0, self.average_from, last, int(self.first_rule != self.rule)}
        edges.update(self.reports.tolist() if at_reports else [])
        for start, stop in pairwise(sorted(edge for edge in edges if edge <= last)):
            for low in range(start, stop, most):
                yield slice(low, min(low + most, stop))

    def reporting(self, reports: slice) -> "Run":
        """The same run with only some of its reports."""
        return replace(self, reports=self.reports[reports], averaged=self.averaged[reports])

    def averages(self, rows: slice) -> bool:
        return bool(rows.start >= self.average_from)

    def rule_of(self, rows: slice) -> Rule:
        return self.rule if rows.start else self.first_rule

    def coefficients(self, rows: slice, number: Callable[[Fraction], Any] = float) -> Any:
        """An array [row, (a, e, c, d)] of the type that `number` makes."""
        fixed, slope = (np.array([number(x) for x in part]) for part in self.rule_of(rows))
        return fixed + slope * self.rates[rows, None]

    def slots(self, rows: slice) -> Indices:
        """For each row the index of the report that follows it, or −1."""
        slots = np.full(rows.stop - rows.start, -1)
        low, high = np.searchsorted(self.reports, [rows.start, rows.stop], side="right")
        slots[self.reports[low:high] - rows.start - 1] = np.arange(low, high)
        return slots
