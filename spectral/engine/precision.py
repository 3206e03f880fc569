"""The levels of precision of what a run gives: floats, double-doubles and balls."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from spectral import limits, progress
from spectral.arrays import ROUNDOFF, Array, Indices
from spectral.budget import Estimate
from spectral.engine.backends.primitives import LANES
from spectral.engine.choice import LONG, WIDE_COST, Choice, Rung, Solver, check_work, has_blocks
from spectral.engine.enclosing import BallRun
from spectral.engine.run import Run
from spectral.formulas.tables import Precision
from spectral.refinement import Evaluation, Quantity
from spectral.work import Work

LADDER = (
    Rung(Precision.FLOAT, blocks=True),
    Rung(Precision.WIDE, blocks=True),
    Rung(Precision.WIDE, blocks=False),
    Rung(Precision.BALL, blocks=False),
)
_BALL_SECONDS = 8e-6
"""Of one update."""
_FEW_BALL_UPDATES = 300
"""They take less time than to set up a pass in double-doubles."""
_NUMBERS_AT_ONCE = {Precision.FLOAT: 2**16, Precision.WIDE: 2**14}
"""Modes × reports. More would leave the cache, or keep the progress bar waiting."""


class RunQuantity(Quantity):
    """Something that a run gives for each of `count` items. A level is a place in the LADDER."""

    sides = 0
    """As in `Choice`."""

    def __init__(self, run: Run, solver: Solver, count: int) -> None:
        self.run, self.solver, self.count = run, solver, count

    @abstractmethod
    def estimate(self, items: Indices, rung: Rung) -> Evaluation:
        """In floats or double-doubles."""

    @abstractmethod
    def enclosed(self, items: Indices) -> Array:
        """In balls, at the current precision."""

    @property
    def modes(self) -> int:
        """Those that an item holds."""
        return 1

    def check_work(self, advice: str, count: int | None = None) -> None:
        """Refuse if floats would take too long for all its items, or for so many."""
        modes = self.modes * (self.count if count is None else count)
        check_work(self.run, modes, self._updates(LADDER[0]), advice)

    def evaluate(self, items: Indices, level: int) -> Evaluation:
        if (rung := LADDER[level]).precision is Precision.BALL:
            balls = self._in_balls.enclose(self.enclosed, items, floor=self.solver.budget.per_item)
            value = np.array(balls, dtype=np.float64)
            rounding = np.nan_to_num(2 * ROUNDOFF * np.abs(value), posinf=0)
            work = Work(1, len(items) * self.modes, 0, 0, self.run.updates(), rung.precision.value)
            return Evaluation(Estimate.exact(value)._replace(rounding=rounding), work)
        parts = [self.estimate(chunk, rung) for chunk in self._chunks(items, rung.precision)]
        estimates, works = zip(*parts, strict=True)
        return Evaluation(Estimate.joined(estimates), sum(works[1:], works[0]))

    def level_above(self, level: int, count: int) -> int | None:
        higher = range(level + 1, len(LADDER))
        return next((x for x in higher if self._is_worth(LADDER[x], count)), None)

    @property
    def _in_balls(self) -> BallRun:
        return BallRun(self.run, self.modes * bool(self.sides))

    def _has_blocks(self) -> bool:
        return any(has_blocks(segment, self.solver, self.sides) for segment in self.run.segments)

    def _updates(self, rung: Rung) -> int:
        long = LONG if rung.blocks and self._has_blocks() else None
        return self.run.updates(long, single=bool(self.sides))

    def _is_worth(self, rung: Rung, count: int) -> bool:
        """Double-doubles are tried only where balls, which always do, would be far slower."""
        if rung.precision is Precision.BALL:
            return True
        in_balls, own = count * self._in_balls.updates, WIDE_COST * self._updates(rung)
        if not (rung.blocks or self._has_blocks()) or in_balls < _FEW_BALL_UPDATES:
            return False
        if max(count, LANES) * own > limits.FLOAT_UPDATES:
            return False
        choice = Choice(self.run, self.solver, rung, count * self.modes, self.sides)
        quicker = choice.beats(in_balls * _BALL_SECONDS, self._updates(rung))
        return quicker or in_balls > limits.BALL_UPDATES / 50

    def _chunks(self, items: Indices, precision: Precision) -> Iterator[Indices]:
        width = max(_NUMBERS_AT_ONCE[precision] // len(self.run.reports), LANES)
        label = "Modes" if precision is Precision.FLOAT else "High precision"
        return (items[x : x + width] for x in progress.track(range(0, len(items), width), label))
