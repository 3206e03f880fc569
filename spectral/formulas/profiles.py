"""A number for each step of a run, in pieces that are held in stages or given by a formula.

Rates, momenta and batch sizes are all profiles. Nothing is listed until it is asked for.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from spectral.arithmetic.bounded import Bounded
from spectral.arrays import ROUNDOFF, Counts, Floats
from spectral.formulas.expression import Expression, call, symbol
from spectral.formulas.stages import Stages, check_listable, each_once
from spectral.formulas.tables import Precision, tabulate

T, LEFT = "steps done", "steps left"
"""A formula's symbols: the steps of its piece that are done, and those that are left."""

LONGEST_PERIOD = 1024
"""Steps that repeat within so many are taken, and judged, as a whole."""

_HALF_RANGE = 2**63
_SAMPLED_IN_FULL = 2**12


class Between(NamedTuple):
    """The times first + span·fractions, which need not be whole steps."""

    first: int
    span: int
    fractions: Floats


Times = Counts | Between


def count_of(times: Times) -> int:
    return len(times.fractions if isinstance(times, Between) else times)


def shifted(times: Times, start: int, rows: Any = slice(None)) -> Times:
    """Some of the times, counted from `start`."""
    if isinstance(times, Between):
        return Between(times.first - start, times.span, times.fractions[rows])
    return np.asarray(times[rows] - np.uint64(start))


def time_values(times: Times, precision: Precision) -> Any:
    if isinstance(times, Between):
        first, span = (precision.lift(Fraction(x)) for x in times[:2])
        values = precision.lift(times.fractions) * span + first
        return Bounded(values, 2 * ROUNDOFF * values) if precision is Precision.FLOAT else values
    if precision is Precision.FLOAT:
        return Bounded(1.0 * times, ROUNDOFF * times * (times > 2**53))
    low = times & np.uint64(2**32 - 1)
    return precision.lift(1.0 * (times - low)) + precision.lift(1.0 * low)


@dataclass(frozen=True, eq=False)
class Held:
    """Values that each hold for some steps. `exact` has them as fractions, if floats cannot."""

    stages: Stages
    exact: Any = None

    @cached_property
    def steps(self) -> int:
        return self.stages.steps

    @property
    def listed(self) -> bool:
        """Whether each step has a value of its own."""
        return len(self.stages.rates) == self.steps

    @cached_property
    def starts(self) -> Counts:
        return self.stages.starts

    def at(self, times: Times, precision: Precision) -> Any:
        if isinstance(times, Between):  # these never straddle two stages
            times = np.full(len(times.fractions), times.first, dtype=np.uint64)
        index = (
            times.view(np.int64) if self.listed else self.starts.searchsorted(times, "right") - 1
        )
        if precision is not Precision.FLOAT:
            return precision.lift(self.values[index])
        values = self.stages.rates[index]
        return Bounded(values, 0.0 if self.exact is None else ROUNDOFF * abs(values))

    @cached_property
    def outline(self) -> tuple[Counts, Floats]:
        """Steps and values that show the piece's shape."""
        return self.starts, self.stages.rates

    def rescaled(self, old: float, new: Fraction) -> "Held":
        """Dividing first makes a value of `old` come out as exactly `new`."""
        if self.exact is None and is_float(new):
            return Held(self.stages._replace(rates=self.stages.rates / old * float(new)))
        return self._mapped(lambda x: x / Fraction(old) * new)

    def complement(self) -> "Held":
        return self._mapped(lambda x: 1 - x)

    def zeros(self) -> "Held":
        return Held(self.stages._replace(rates=1.0 * (self.stages.rates == 0)))

    def after(self, steps: int) -> "Held":
        ends = accumulate(self.stages.counts.tolist(), initial=0)
        return held(self.values, (max(b, steps) - max(a, steps) for a, b in pairwise(ends)))

    @property
    def values(self) -> Any:
        return self.stages.rates if self.exact is None else self.exact

    def _mapped(self, function: Callable[[Fraction], Fraction]) -> "Held":
        return held(map(function, map(Fraction, self.values)), self.stages.counts.tolist())


@dataclass(frozen=True, eq=False)
class Smooth:
    """An analytic formula in T.

    A `named` shape may also use LEFT, does not cancel, and has no narrow features. Its value at a
    whole step is the float that the formula gives.
    """

    formula: Expression
    steps: int
    named: bool = False
    extremes: tuple[int, ...] = ()
    """The steps at which it is least and greatest, if they may lie between its ends."""

    @cached_property
    def in_t(self) -> Expression:
        return self.formula.substitute({LEFT: self.steps - symbol(T)})

    def at(self, times: Times, precision: Precision) -> Any:
        if self.named and (precision is Precision.FLOAT or not isinstance(times, Between)):
            values = self._rounded(times)
        else:

            def symbols(kind: Precision, rows: Any) -> dict[Any, Any]:
                return {T: time_values(shifted(times, 0, rows), kind)}

            values = tabulate([self.in_t], symbols, count_of(times), precision)[:, 0]
            if precision is not Precision.FLOAT:
                return values
        return Bounded(values) if precision is Precision.FLOAT else precision.lift(values)

    def _rounded(self, times: Times) -> Any:
        """Near the end t/T rounds to 1, so what is left is counted from there."""
        if isinstance(times, Between):
            first, span, fractions = times
            done = float(first) + float(span) * fractions
            left = float(self.steps - first - span) + float(span) * (1 - fractions)
        else:
            done, left = times.astype(np.float64), (np.uint64(self.steps - 1) - times) + 1.0
        return self.formula.evaluate({T: done, LEFT: left}) + np.zeros(len(done))

    @cached_property
    def outline(self) -> tuple[Counts, Floats]:
        steps = spread(self.steps, 16 if self.named else _SAMPLED_IN_FULL)
        if self.extremes:
            steps = np.union1d(steps, np.array(self.extremes, np.uint64))
        return steps, self.at(steps, Precision.FLOAT).value

    def rescaled(self, old: float, new: Fraction) -> "Smooth":
        if self.named and is_float(new):
            return replace(self, formula=call("divide", self.formula, old) * new)
        return replace(self, formula=self.in_t / old * new, named=False)

    def complement(self) -> "Smooth":
        return replace(self, formula=1 - self.in_t, named=False)

    def zeros(self) -> Held:
        """Those that its outline shows."""
        steps, values = self.outline
        found = steps[values == 0].tolist()
        edges = [0, *(t + after for t in found for after in (0, 1)), self.steps]
        return held([*[0, 1] * len(found), 0], (stop - start for start, stop in pairwise(edges)))

    def after(self, steps: int) -> "Smooth":
        formula = self.formula.substitute({T: symbol(T) + steps})
        extremes = tuple(t - steps for t in self.extremes if t >= steps)
        return Smooth(formula, self.steps - steps, self.named, extremes)


@dataclass(frozen=True, eq=False)
class Periodic:
    """Values that repeat. The `cycle` has one for each step of a period."""

    cycle: Held
    steps: int

    def at(self, times: Times, precision: Precision) -> Any:
        assert not isinstance(times, Between)
        return self.cycle.at(times % np.uint64(self.cycle.steps), precision)

    @cached_property
    def outline(self) -> tuple[Counts, Floats]:
        """Enough periods to show that it rises more than once."""
        steps = np.arange(min(3 * self.cycle.steps, self.steps), dtype=np.uint64)
        return steps, self.at(steps, Precision.FLOAT).value

    def rescaled(self, old: float, new: Fraction) -> "Periodic":
        return Periodic(self.cycle.rescaled(old, new), self.steps)

    def complement(self) -> "Periodic":
        return Periodic(self.cycle.complement(), self.steps)

    def zeros(self) -> "Periodic":
        return Periodic(self.cycle.zeros(), self.steps)

    def after(self, steps: int) -> "Periodic":
        values = np.roll(self.cycle.values, -(steps % self.cycle.steps))
        return Periodic(held(values, [1] * len(values)), self.steps - steps)


Piece = Held | Smooth | Periodic


@dataclass(frozen=True, eq=False)
class Profile:
    pieces: tuple[Piece, ...]

    @cached_property
    def edges(self) -> list[int]:
        """Where each piece starts, and last the end."""
        return list(accumulate((piece.steps for piece in self.pieces), initial=0))

    @property
    def steps(self) -> int:
        return self.edges[-1]

    @cached_property
    def outline(self) -> tuple[Counts, Floats]:
        """Every stage, and samples of every formula."""
        if len(self.pieces) == 1:
            return self.pieces[0].outline
        parts = [(np.zeros(0, np.uint64), np.zeros(0))]
        for start, piece in zip(self.edges, self.pieces, strict=False):
            parts.append((piece.outline[0] + np.uint64(start), piece.outline[1]))
        steps, values = map(np.concatenate, zip(*parts, strict=True))
        return steps, values

    def at(self, steps: Counts) -> Floats:
        """The values at some ascending steps."""
        parts = np.split(steps, steps.searchsorted(np.array(self.edges[1:-1], np.uint64)))
        placed = zip(self.edges, self.pieces, parts, strict=False)
        return np.concatenate(
            [x.at(own - np.uint64(start), Precision.FLOAT).value for start, x, own in placed]
        )

    def zeros(self) -> "Profile":
        """1 where it is exactly 0, and 0 elsewhere."""
        return Profile(tuple(piece.zeros() for piece in self.pieces))

    @property
    def in_stages(self) -> bool:
        return all(isinstance(piece, Held) for piece in self.pieces)

    @cached_property
    def oscillates(self) -> bool:
        """Whether it rises more than once."""
        values = self.outline[1]
        if len(values) < 4:
            return False
        changes = values[1:] - values[:-1]
        rising = changes[changes != 0] > 0
        return bool(np.count_nonzero(rising[1:] > rising[:-1]) + np.count_nonzero(rising[:1]) > 1)

    @cached_property
    def period(self) -> int:
        """The steps after which its last rises and falls repeat, or 1 if they do not.

        The values themselves may drift, as when every fourth step has a decaying rate.
        """
        if not self.oscillates:
            return 1
        count = min(self.steps, 4 * LONGEST_PERIOD)
        values = self.at(np.arange(count, dtype=np.uint64) + np.uint64(self.steps - count))
        moves = np.sign(np.diff(values)).astype(np.int8).tobytes()
        for tail in moves, moves[len(moves) // 2 :]:  # the first half may be a warm-up
            half = (len(tail) + 1) // 2
            period = tail.find(tail[: half - 1], 1)
            if 1 < period <= min(half, LONGEST_PERIOD) and tail[period:] == tail[:-period]:
                return period
        return 1

    @cached_property
    def stages(self) -> Stages:
        """With a stage for each step of a formula."""
        check_listable(sum(piece.steps for piece in self.pieces if not isinstance(piece, Held)))
        parts = [
            piece.stages
            if isinstance(piece, Held)
            else each_once(piece.at(np.arange(piece.steps, dtype=np.uint64), Precision.FLOAT).value)
            for piece in self.pieces
        ] or [held([], []).stages]
        stages = parts[0]
        if len(parts) > 1:
            stages = Stages(*map(np.concatenate, zip(*parts, strict=True)))
        stages.rates.flags.writeable = False
        return stages

    def rescaled(self, old: float, new: Fraction) -> "Profile":
        return Profile(tuple(piece.rescaled(old, new) for piece in self.pieces))

    def after(self, steps: int) -> "Profile":
        """Without its first steps."""
        placed = zip(self.edges, self.pieces, strict=False)
        return joined(*(x.after(min(max(steps - start, 0), x.steps)) for start, x in placed))

    def complement(self) -> "Profile":
        """One minus each value, exactly."""
        return Profile(tuple(piece.complement() for piece in self.pieces))


def joined(*parts: Piece | Profile) -> Profile:
    pieces = (x for part in parts for x in (part.pieces if isinstance(part, Profile) else [part]))
    return Profile(tuple(piece for piece in pieces if piece.steps))


def held(values: Iterable[float | Fraction], counts: Iterable[int]) -> Held:
    kept = [(value, count) for value, count in zip(values, counts, strict=True) if count]
    if len(kept) == 1 and kept[0][1] == 2 * _HALF_RANGE:  # one more than 64 bits can count
        kept = [(kept[0][0], _HALF_RANGE)] * 2
    floats = [float(value) for value, _ in kept]
    stages = Stages(np.array(floats), np.array([count for _, count in kept], dtype=np.uint64))
    if all(is_float(value) for value, _ in kept):
        return Held(stages)
    return Held(stages, np.array([Fraction(value) for value, _ in kept]))


def is_float(number: float | Fraction) -> bool:
    """Whether a float holds it exactly."""
    return float(number).as_integer_ratio() == number.as_integer_ratio()


def spread(steps: int, count: int) -> Counts:
    """Steps of a run: about `count` evenly spaced, and doubling distances from both ends."""
    if steps <= count:
        return np.arange(steps, dtype=np.uint64)
    near = [2**power - 1 for power in range(0, (steps - 1).bit_length(), 1 if count > 16 else 4)]
    even = (steps * part // count for part in range(count))
    return np.array(sorted({*near, *even, *(steps - 1 - x for x in near)}), dtype=np.uint64)
