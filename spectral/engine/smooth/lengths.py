"""Foreseeing how long the next block can be. A wrong guess costs time, and nothing else."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.engine.smooth.radau import DEGREE

_MOST_SHARE = 0.9


class Verdict(NamedTuple):
    passed: bool
    growth: float
    """How much longer the block could have been."""
    strict_growth: float = 0.0
    """The same, had none of its error been excused."""


def growth(ratios: Floats) -> float:
    """The factor on a block's length that would bring its worst misfit just within bounds."""
    return float(0.92 * np.nanmax(ratios, initial=1e-40) ** (-1 / DEGREE))


@dataclass
class Lengths:
    """Blocks grow with the distance from a stretch's start, and shrink toward its end."""

    total: int
    length: float = 0
    closing: float = math.inf
    """The length that a last block might have, which is excused nothing."""
    retry: float = math.inf
    """After a last block has failed, no other is tried until so few steps are left."""

    def next(self, left: int, shortest: int) -> int:
        """Under `shortest`, single steps are the better choice."""
        if self.length >= shortest and left <= min(1.1 * self.closing, self.retry, 3 * self.length):
            return left
        return int(min(self.length, _MOST_SHARE * left))

    def learn(self, steps: int, left: int, verdict: Verdict) -> None:
        done, after = self.total - left, left - steps * verdict.passed
        if steps == left:
            self.length, self.retry = steps / 2, left / 5
        elif done + steps > 0.6 * self.total:
            # Near the end it is the factor by which the steps that are left shrink that counts.
            self.length = -after * math.expm1(math.log1p(-steps / left) * verdict.growth)
        else:
            widening = (
                min(1 + steps / max(done, 1), 1.8)
                if verdict.passed and 4 * done < left - 3 * steps
                else 1
            )
            self.length = steps * verdict.growth * widening
        if verdict.passed:
            self.closing = steps * verdict.strict_growth
