"""A number that is tuned with the rate, on the scale that it is searched on."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from spectral import checks
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError

ON_LIMIT = 1e-3
"""A best point this near to a limit is reported as on it, since polishing stops short."""


@dataclass(frozen=True)
class Coordinate(ABC):
    """A number on a scale on which the risk changes evenly: the log of its distance from `pole`.

    The point 0 is the end of its range that is furthest from the pole.
    """

    name: str
    far: Fraction
    near: Fraction
    pole: Fraction
    binding: bool
    """Whether the caller set the range, so that even the value as given has to lie in it."""

    @abstractmethod
    def value_in(self, setup: Setup) -> Fraction: ...

    @abstractmethod
    def with_value(self, setup: Setup, value: Fraction) -> Setup: ...

    @property
    def end(self) -> float:
        return self.point_of(self.near)

    def point_in(self, setup: Setup) -> float:
        return self.point_of(self.value_in(setup))

    def confined(self, setup: Setup) -> Setup:
        value = self.value_in(setup)
        outside = (value - self.far) * (value - self.near) > 0
        return self.applied(setup, self.point_in(setup)) if self.binding and outside else setup

    def point_of(self, value: Fraction) -> float:
        low, high = sorted((self.far, self.near))
        return math.log((min(max(value, low), high) - self.pole) / (self.far - self.pole))

    def value_at(self, point: float) -> Fraction:
        """A float, or 1 less a float, so that it can be shown and typed again."""
        if not self.end < point < 0:
            return self.far if point >= 0 else self.near
        value = self.pole + (self.far - self.pole) * Fraction(math.exp(point))
        return 1 - Fraction(float(1 - value)) if 0 < 1 - value < 1e-4 else Fraction(float(value))

    def applied(self, setup: Setup, point: float) -> Setup:
        return self.with_value(setup, self.value_at(point))

    def ends_met(self, setup: Setup) -> list[str]:
        """In words, any end of the range on which this setup lies."""
        point = self.point_in(setup)
        return [self.words(end) for end in (0, self.end) if abs(point - end) < ON_LIMIT]

    def words(self, point: float) -> str:
        value = self.value_at(point)
        return f"1 − {float(1 - value):.3g}" if 0 < 1 - value < 0.01 else f"{float(value):.6g}"


def checked_range(name: str, limits: Any) -> tuple[Fraction, Fraction]:
    ends = [checks.exact(f"an end of the range of {name}", x) for x in checks.as_list(limits)]
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise SpectralError(f"The range of {name} must be (low, high), with low under high.")
    return ends[0], ends[1]
