"""A stretch of time on which the system's coefficients can be tabulated."""

import math
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from spectral import limits
from spectral.arithmetic.bounded import Bounded
from spectral.arrays import COMPLEX_STEP, Counts, Floats
from spectral.engine.linear_form import LR, Vector
from spectral.errors import SpectralError
from spectral.formulas.enclosures import has_no_narrow_feature
from spectral.formulas.expression import Expression, symbol
from spectral.formulas.profiles import (
    LONGEST_PERIOD,
    Between,
    Held,
    Periodic,
    Piece,
    Profile,
    Smooth,
    T,
    Times,
    count_of,
    shifted,
    time_values,
)
from spectral.formulas.tables import Precision, Symbols, tabulate


@dataclass(frozen=True, eq=False)
class Segment:
    """The steps from `start` up to `stop`, on which each symbol follows one piece."""

    start: int
    stop: int
    pieces: Mapping[str, tuple[int, Piece]]
    """By symbol, where its piece starts and the piece."""
    _substituted: dict[tuple[Vector, bool], Vector] = field(default_factory=dict)

    @cached_property
    def smooth(self) -> bool:
        return any(isinstance(piece, Smooth) for _, piece in self.pieces.values())

    @cached_property
    def formulas(self) -> dict[str, Expression]:
        """Users' formulas in the run's own t. They go into the system's, where terms can cancel."""
        return {
            name: piece.in_t.substitute({T: symbol(T) - start})
            for name, (start, piece) in self.pieces.items()
            if isinstance(piece, Smooth) and not piece.named
        }

    @cached_property
    def period(self) -> int:
        """The steps after which all that is not held repeats, or 1 if nothing or not all does."""
        cycles = (x.cycle.steps for _, x in self.pieces.values() if isinstance(x, Periodic))
        period = math.lcm(*cycles)
        return 1 if period > LONGEST_PERIOD or self.smooth or self.held_starts is None else period

    @cached_property
    def stage_starts(self) -> Counts | None:
        """Where each stage starts. None stands for every step."""
        repeats = any(isinstance(piece, Periodic) for _, piece in self.pieces.values())
        return None if repeats else self.held_starts

    @cached_property
    def held_starts(self) -> Counts | None:
        """The first step and each at which a held value changes. None stands for every step."""
        pieces = [(start, x) for start, x in self.pieces.values() if isinstance(x, Held)]
        if any(piece.listed for _, piece in pieces):
            return None
        parts = [x.starts + np.uint64(start) for start, x in pieces if len(x.starts) > 1]
        first = np.array([self.start], np.uint64)
        if not parts:
            return first
        starts = reduce(np.union1d, parts)
        low, high = starts.searchsorted(np.array([self.start, self.stop - 1], np.uint64), "right")
        return np.concatenate([first, starts[low:high]])

    @property
    def has_one_stage(self) -> bool:
        """Whether all that changes in it is smooth."""
        return self.stage_starts is not None and len(self.stage_starts) == 1

    @cached_property
    def stage_lengths(self) -> Floats | None:
        """As floats, since one stage may have 2^64 steps."""
        if (starts := self.held_starts if self.period > 1 else self.stage_starts) is None:
            return None
        ends = np.concatenate([starts[1:], np.array([self.stop - 1], np.uint64)])
        return np.asarray(ends - starts + 1.0)

    @cached_property
    def shape(self) -> Hashable:
        """Equal for two smooth segments that take the same steps, as restarts do."""

        def shape_of(start: int, piece: Piece) -> Hashable:
            if isinstance(piece, Smooth):
                return piece.formula, piece.steps, piece.named, self.start - start
            return piece if isinstance(piece, Held) and len(piece.starts) == 1 else self

        return self.stop - self.start, *(shape_of(*x) for x in self.pieces.values())

    def stretches(self, long: int) -> Iterator[tuple[int, int, bool]]:
        """(start, stop, is long): each stage of at least `long` steps, and what lies between."""
        done, starts = self.start, self.stage_starts
        if starts is not None:
            lasts = np.append(starts[1:] - np.uint64(1), np.uint64(self.stop - 1))
            for index in np.flatnonzero(lasts - starts >= long - 1):
                if done < starts[index]:
                    yield done, int(starts[index]), False
                yield int(starts[index]), (done := int(lasts[index]) + 1), True
        if done < self.stop:
            yield done, self.stop, False

    def table(
        self,
        expressions: Vector,
        times: Times,
        precision: Precision = Precision.FLOAT,
        rates: Floats | None = None,
    ) -> Any:
        """[time, expression]. `rates` has one for each time, in place of the schedule's."""
        substituted, symbols = self._prepared(expressions, times, rates)
        table = tabulate(substituted, symbols, count_of(times), precision)
        if precision is Precision.FLOAT and np.isnan(table).any():
            row = np.isnan(table).any(axis=1).argmax()
            step = times.first if isinstance(times, Between) else times[row]
            raise SpectralError(
                f"The update has no finite value at t = {step}. Check its parameters there."
            )
        return table

    def slopes(self, expressions: Vector, times: Times) -> Floats:
        """The table's derivative in the rate, by a complex step."""
        rates = self.table((symbol(LR),), times)[:, 0]
        substituted, symbols = self._prepared(expressions, times, rates)
        values = {name: x.value for name, x in symbols(Precision.FLOAT, slice(None)).items()}
        tiny = COMPLEX_STEP * (rates.max() or 1)
        values[LR] = rates + 1j * tiny
        slopes = np.zeros((len(rates), len(substituted)))
        for column, expression in enumerate(substituted):
            if LR in expression.symbols:
                slopes[:, column] = expression.evaluate(values).imag / tiny
        return slopes

    def _prepared(
        self, expressions: Vector, times: Times, rates: Floats | None
    ) -> tuple[Vector, Symbols]:
        if self.formulas:
            if (key := (expressions, rates is None)) not in self._substituted:
                own = {name: x for name, x in self.formulas.items() if name != LR or rates is None}
                self._substituted[key] = tuple(x.substitute(own) for x in expressions)
            expressions = self._substituted[key]
        needed = frozenset[str]().union(*(x.symbols for x in expressions))

        def value(name: str, precision: Precision, rows: Any) -> Any:
            if name == T:
                return time_values(shifted(times, 0, rows), precision)
            if name == LR and rates is not None:
                given = rates[rows]
                return Bounded(given) if precision is Precision.FLOAT else precision.lift(given)
            start, piece = self.pieces[name]
            return piece.at(shifted(times, start, rows), precision)

        return expressions, lambda *which: {name: value(name, *which) for name in needed}

    def has_rounded_rates(self, steps: int) -> bool:
        """A named shape that can be listed has floats for rates, whose roundings no block sees."""
        named = any(isinstance(x, Smooth) and x.named for _, x in self.pieces.values())
        return named and steps <= limits.LISTED_RATES

    def is_plain(self, first: int, last: int) -> bool:
        """Whether samples between these steps show all that the formulas do."""
        return all(has_no_narrow_feature(x, first, last) for x in self.formulas.values())


def segments_of(profiles: Mapping[str, Profile], first: int, last: int) -> list[Segment]:
    inner = (x for p in profiles.values() for x in p.edges if first < x < last)

    def placed(profile: Profile, step: int) -> tuple[int, Piece]:
        index = bisect_right(profile.edges, step) - 1
        return profile.edges[index], profile.pieces[index]

    return [
        Segment(start, stop, {name: placed(p, start) for name, p in profiles.items()})
        for start, stop in pairwise(sorted({first, *inner, last}))
    ]
