"""Foreseeing how long the next block can be. A wrong guess costs time, and nothing else."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.engine.smooth.radau import DEGREE

_WIDEST = 0.8
_TRENDS = 0.7, 2.2
_STRETCH = 1.4
"""A last block may be this much wider than foreseen, rather than leave a sliver."""
_SUDDEN = 5
"""Growth past this is read from a misfit too small to show a trend."""


class Verdict(NamedTuple):
    passed: bool
    growth: float
    """How much longer the block could have been."""


def growth(ratios: Floats) -> float:
    """The factor on a block's length that would bring its worst misfit just within bounds."""
    return float(0.88 * np.nanmax(ratios, initial=1e-40) ** (-1 / DEGREE))


@dataclass
class Lengths:
    """Blocks follow the trend of those before them, and shrink toward an end where modes freeze.

    There the moments change on the scale of the steps that are left plus `margin`. So a block's
    span is the logarithm of the factor by which it shrinks that sum.
    """

    margin: float
    leaps: list[int]
    """The steps to leave after each of some far longer blocks, which are tried until one fails."""
    span: float = 0
    ideal: float = 0
    """The span that the last block could have had."""

    def restart(self, steps: int, left: int) -> None:
        self.span, self.ideal = self._span(min(steps, left), left), 0

    def next(self, left: int) -> int:
        steps = self._foreseen(left)
        self.leaps = [x for x in self.leaps if left - x > 2 * steps] if steps else self.leaps
        return left - self.leaps[0] if steps and self.leaps else steps

    def _foreseen(self, left: int) -> int:
        if self._span(left, left) <= _STRETCH * self.span:
            return left
        return min(round(-(left + self.margin) * math.expm1(-self.span)), left)

    def learn(self, steps: int, left: int, verdict: Verdict) -> None:
        if self.leaps and not verdict.passed:
            self.leaps = []
            return
        if self.leaps[1:]:
            self.leaps.pop(0)
            return
        if steps == left and not verdict.passed:
            self.margin, self.ideal = min(self.margin, left / 4), 0
            self.span = self._span(steps // 2, left)
            return
        self.span = self._span(steps, left) * verdict.growth
        if verdict.passed:
            before, self.ideal = self.ideal, self.span * (verdict.growth < _SUDDEN)
            if before and self.ideal:
                self.span *= min(max(self.ideal / before, _TRENDS[0]), _TRENDS[1])
        self.span = min(self.span, _WIDEST)

    def _span(self, steps: int, left: int) -> float:
        return math.log1p(steps / (left - steps + self.margin))
