"""Cutting a goal's region into boxes, until each has a certificate."""

import time
from collections import deque
from contextlib import suppress
from fractions import Fraction

import sympy

from spectral.theory.elementary import substituted
from spectral.theory.exact import Symbol
from spectral.theory.intervals import Box, Singular, at_point, samples, simplest
from spectral.theory.prover.goals import Goal, Point, charted
from spectral.theory.prover.signs import OutOfTime, holds

MOST_CUTS = 400
"""Of one symbol's range."""
_GRACE = 4


class Subdivision:
    """It can be taken up again where it was left."""

    def __init__(self, goal: Goal) -> None:
        box, self._values = goal.chart()
        self._formula, self._strict = substituted(goal.formula, self._values), goal.strict
        self._axes = [x for x in box if self._formula.has(x)]
        self._waiting = deque([(box, 0)])
        self.boxes, self._overrun = 0, 0.0
        self.stuck_at: Point | None = None
        """A point at which the goal seems to fail, or that more cuts would not settle."""

    def proves(self, seconds: float, deadline: float) -> bool:
        """A box that is begun may overrun the time, which is then taken off the next turn."""
        start, order = time.monotonic(), {1: 8, 2: 3}.get(len(self._axes), 1)
        until, latest = start + seconds - self._overrun, min(start + _GRACE * seconds, deadline)
        with suppress(OutOfTime):
            while self._waiting and self.stuck_at is None and time.monotonic() < until:
                box, cuts = self._waiting[0]
                if not holds(self._formula, box, self._strict, min(order, 1 + cuts // 2), latest):
                    self._cut(box, cuts)
                self._waiting.popleft()
                self.boxes += 1
        self._overrun = max(time.monotonic() - until, 0)
        return not self._waiting and self.stuck_at is None

    def _cut(self, box: Box, cuts: int) -> None:
        spent = cuts >= MOST_CUTS * len(self._axes)
        for point in samples(box):
            if spent or self._fails(point):
                self.stuck_at = charted(self._values, point)
                return
        turn, axis = divmod(cuts, len(self._axes))
        span = box[x := self._axes[axis]]
        # Sides tend to touch at simple numbers, and a certificate needs those on a face.
        cut = span.middle if turn % 2 else simplest(span.low, span.high)
        halves = span._replace(high=cut, high_open=False), span._replace(low=cut, low_open=False)
        self._waiting += [({**box, x: half}, cuts + 1) for half in halves]

    def _fails(self, point: dict[Symbol, Fraction]) -> bool:
        with suppress(Singular):
            low, high = at_point(self._formula, point)
            if not self._strict or low > 0 or high < 0:
                return bool(high < 0)
            exact = {x: sympy.Rational(value) for x, value in point.items()}
            return bool(substituted(self._formula, exact) == 0)
        return False
