"""The stretches of a run on which a user's function takes the same branches.

The function runs on a symbol, and interval arithmetic settles each branch for a whole stretch.
Where it cannot, the stretch is split.
"""

import math
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from spectral.formulas.enclosures import enclosure
from spectral.formulas.expression import Arithmetic, Expression, symbol
from spectral.formulas.profiles import LONGEST_PERIOD, T
from spectral.formulas.rebinding import traceable
from spectral.formulas.tracing import Traced, Undecided, formula_of
from spectral.formulas.trust import Distrusted, watched

_STEPS_PER_QUESTION = 50
"""Settling a branch takes as long as about so many plain calls, so no more are worth asking."""
_MOST_QUESTIONS = 50_000
"""Some seconds' worth, and enough for 10,000 stages."""
_QUESTIONS_PER_JUMP = 4
_EXACT = Arithmetic(Fraction, Fraction, fixed=True)


class Stretch(NamedTuple):
    start: int
    stop: int
    formula: Expression | None
    """None for a single step whose branch balls cannot settle, as at log₂ 8 = 3."""
    joints: frozenset[int] = frozenset()
    """The steps next to a change of branch. Floats can put that one step away from exact numbers.
    """


class Tracer:
    def __init__(self, function: Callable[[Any], Any], steps: int) -> None:
        self.function, self.steps = traceable(function), steps
        self.questions = min(steps // _STEPS_PER_QUESTION + 2, _MOST_QUESTIONS)

    def stretches(self) -> list[Stretch]:
        return self._split(symbol(T), self.steps)

    def cycles(self) -> tuple[int, list[int]] | None:
        """A period, and the steps between which the function repeats with it, if there are such.

        On the steps t = period·k + phase, its formula in k is then a constant for each phase.
        """
        period = 1
        while (factor := self._modulus(period)) > 1:
            if (period := period * factor) > LONGEST_PERIOD:
                return None
        if period == 1 or self.questions < period * _QUESTIONS_PER_JUMP:
            return None
        edges, count = {self.steps}, -(-self.steps // period)
        for phase in range(period):
            for start, _, formula, _ in self._split(symbol(T) * period + phase, count):
                if formula is not None and formula.symbols:
                    return None
                edges.add(start * period)
        return period, sorted(edges)

    def _modulus(self, period: int) -> int:
        """That of the first rounding which the function does on the later steps t = period·k."""
        count = self.steps // period
        try:
            self._formula(symbol(T) * period, count - count // 4, max(count, 1))
        except Undecided as branch:
            if branch.jumps > 1 and (line := _line(branch.formula)):
                return line[0].denominator
        return 1

    def _split(self, time: Expression, count: int) -> list[Stretch]:
        """The longest parts go first, so that too many jumps show before any is pinned down."""
        found, waiting = [], deque([(0, count)])
        while waiting:
            start, stop = waiting.popleft()
            try:
                found.append(Stretch(start, stop, self._formula(time, start, stop)))
            except Undecided as branch:
                if stop - start == 1:
                    found.append(Stretch(start, stop, None))
                    continue
                stages = branch.jumps if _line(branch.formula) else 1
                if self.questions < min(stages, stop - start) * _QUESTIONS_PER_JUMP:
                    raise
                waiting += pairwise([start, _crossing(branch, start, stop), stop])
        merged = []
        for formula, group in groupby(sorted(found), lambda stretch: stretch.formula):
            alike = list(group)
            joints = frozenset(t for part in alike for t in (part.start, part.stop - 1))
            whole = Stretch(alike[0].start, alike[-1].stop, formula, joints)
            merged += alike if formula is None else [whole]
        return merged

    def _formula(self, time: Expression, start: int, stop: int) -> Expression:
        self.questions -= 1
        try:
            traced = Traced(time, partial(self._bounds, start, stop - 1))
            return formula_of(watched(self.function, traced))
        except (Undecided, Distrusted):
            raise
        except Exception as error:  # whatever it does with t, plain calls will tell
            raise Distrusted("does something that cannot be read as a formula in t") from error

    def _bounds(
        self, first: int, last: int, formula: Expression, _: str
    ) -> tuple[Fraction, Fraction]:
        self.questions -= 1
        if _line(formula) or (first == last and not formula.calls):
            low, high = sorted(formula.evaluate({T: Fraction(t)}, _EXACT) for t in (first, last))
            return low, high
        if not (ball := enclosure(formula, first, last)).is_finite():
            raise Undecided
        middle, radius = map(_fraction, (ball.mid(), ball.rad()))
        return middle - radius, middle + radius


def _fraction(exact: Any) -> Fraction:
    """Far past the float range, only the sign of its exponent matters."""
    mantissa, exponent = map(int, exact.man_exp())
    return mantissa * Fraction(2) ** max(min(exponent, 4000), -4000)


def _line(formula: Expression) -> tuple[Fraction, Fraction] | None:
    """The slope and the intercept, if it is one in t."""
    terms = formula.terms
    straight = (T,) in terms and terms.keys() <= {(T,), ()}
    return (terms[T,], terms.get((), Fraction(0))) if straight else None


def _crossing(branch: Undecided, start: int, stop: int) -> int:
    """Where to split: at the change of branch if that is on a line, and otherwise in the middle."""
    if line := _line(branch.formula):
        step = math.ceil((branch.level - line[1]) / line[0])
        if start <= step < stop:
            return max(step, start + 1)
    return (start + stop) // 2
