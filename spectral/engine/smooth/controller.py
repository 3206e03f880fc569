"""The step-size controller: it proposes each block's length, and accepts or rejects the block.

A plain controller tried 2 to 4.5 times as many blocks. Apart from `accepts`, a wrong guess here
costs time and nothing else, and the constants are those that tried the fewest.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from spectral.engine.radau import DEGREE
from spectral.engine.smooth.local_error import Ratios

_CAUTION = 0.88
"""The safety factor on a length that would just pass."""
_SHRINKING = 0.1, 0.85
"""The least and the greatest factor on the length of a block that failed."""
_TRENDS = 0.7, 2.2
"""The same for how far the last two blocks' trend is continued."""
_SUDDEN = 5
"""Growth past this is read from an error too small to show a trend."""
_WIDEST_SPAN = 0.8
"""Moments are singular near the end, so a block that covers much more than half the way fails."""
_SLIVER = 1.4
"""A last block may be this much wider than foreseen, rather than leave a few steps over."""


class Proposal(NamedTuple):
    steps: int
    in_one_block: bool


@dataclass
class Controller:
    """Blocks follow the trend of those before them, and shrink toward an end where modes freeze.

    There the moments change on the scale of the steps that are left plus `margin`. So a block's
    span is the logarithm of the factor by which it shrinks that sum.
    """

    margin: float
    leaps: list[int]
    """The steps to leave after each of some far longer blocks, which are tried until one fails."""
    buffer_steps: float
    """How long the buffers' first transients last."""
    first_steps: float
    """The single steps to take before a block is tried, as a share of the shortest block."""
    span: float = 0
    ideal: float = 0
    """The span that the last block could have had."""
    stepped: int = 0
    """The single steps since a block last passed. They double, so that few blocks fail."""
    latest: int = 0
    """The length of the last block that passed, unless single steps have followed it."""
    wait: int = 0
    """After a block has failed, the steps until the oscillation that it missed will have died."""

    def propose(self, left: int, shortest: int) -> Proposal:
        """`shortest` is the length under which a block costs more than its steps."""
        if steps := self._foreseen(left):
            self.leaps = [x for x in self.leaps if left - x > 2 * steps]
            steps = left - self.leaps[0] if self.leaps else steps
        if steps >= shortest:
            return Proposal(steps, True)
        steps, few = max(int(shortest * self.first_steps), self.stepped // 2), 3 * shortest
        if steps < self.buffer_steps < few:  # cheaper than the blocks that would fail
            steps, self.buffer_steps = int(self.buffer_steps), 0
        steps = left if left < few else min(steps, left)
        self.stepped, self.latest, left = self.stepped + steps, 0, left - steps
        self.span, self.ideal = self._span(min(max(shortest, self.stepped // 2), left), left), 0
        return Proposal(steps, False)

    def accepts(self, steps: int, left: int, ratios: Ratios | None) -> bool:
        """A block passes if no local error is over what is allowed. None has no solution."""
        self.wait = 0 if ratios is None else ratios.wait
        if ratios is not None and ratios.worst <= 1:
            self._lengthen(steps, left, _growth(ratios.foreseen))
            return True
        growth = 0.5 if ratios is None else _growth(ratios.worst)
        self._shorten(steps, left, min(max(growth, _SHRINKING[0]), _SHRINKING[1]))
        return False

    def _lengthen(self, steps: int, left: int, growth: float) -> None:
        self.stepped, self.latest = 0, steps
        if self.leaps[1:]:
            self.leaps.pop(0)
            return
        span = self._span(steps, left) * growth
        before, self.ideal = self.ideal, span * (growth < _SUDDEN)
        if before and self.ideal:
            span *= min(max(self.ideal / before, _TRENDS[0]), _TRENDS[1])
        self.span = min(span, _WIDEST_SPAN)

    def _shorten(self, steps: int, left: int, growth: float) -> None:
        if self.leaps:
            self.leaps = []
        elif steps == left:
            self.margin, self.ideal = min(self.margin, left / 4), 0
            self.span = self._span(steps // 2, left)
        else:
            self.span = min(self._span(steps, left) * growth, _WIDEST_SPAN)

    def _foreseen(self, left: int) -> int:
        if self._span(left, left) <= _SLIVER * self.span:
            return left
        return min(round(-(left + self.margin) * math.expm1(-self.span)), left)

    def _span(self, steps: int, left: int) -> float:
        return math.log1p(steps / (left - steps + self.margin))


def _growth(ratio: float) -> float:
    """The factor on a block's length that would bring this ratio of errors just under 1."""
    return float(_CAUTION * ratio ** (-1 / DEGREE))
