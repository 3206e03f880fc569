"""The error budget: the tolerances and floors, and the errors that are held against them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from spectral.arrays import Flags, Floats

TOLERANCE = 1e-12
"""What is promised by default. Floats have four digits more, which ordinary runs use up."""
COUPLED_TOLERANCE = 1e-11
"""For a variance under noise that feeds on the error, which passes errors on between modes."""
INFINITE_TOLERANCE = 1e-9
"""For a sum over infinitely many modes, whose nodes grow in number with the digits."""
LIMIT_TOLERANCE = 1e-4
"""For the limit of random features, which is itself some percent from a mean over draws."""

NEGLIGIBLE = 1e-30
"""Under this share of the initial risk, a part of the risk owes no digits of its own."""
FAINT = 1e-6
"""The same as a share of the total, where a run is too long to be stepped in high precision."""
UNDERFLOWING = 1e-200
"""A moment this small is near enough to the subnormal floats to have lost digits on its way."""
TINY, HUGE = 1e-300, 1e300
"""They stand in for zero and infinity, where those would spoil a quotient or a logarithm."""


class Estimate(NamedTuple):
    """Values, and their absolute errors by source. An unknown one is 0, with infinite rounding."""

    value: Floats
    rounding: Floats
    """Of the arithmetic. More digits lower it."""
    truncation: Floats
    """Of polynomials in t that stand for many steps. More digits, or single steps, lower it."""
    quadrature: Floats
    """Of nodes that stand for many modes. More nodes lower it."""

    @classmethod
    def exact(cls, value: Floats) -> "Estimate":
        return cls(value, *np.zeros((3, *value.shape)))

    @classmethod
    def joined(cls, parts: Iterable["Estimate"], axis: int = -1) -> "Estimate":
        first, *others = parts
        fields = zip(first, *others, strict=True)
        return cls._make(np.concatenate(x, axis) for x in fields) if others else first

    @property
    def integration(self) -> Floats:
        """The errors of following the nodes through the run."""
        return self.rounding + self.truncation

    @property
    def error(self) -> Floats:
        return np.where(np.isinf(self.value), np.inf, self.integration + self.quadrature)

    @property
    def assured(self) -> Floats:
        """The least true size. A wild estimate must not excuse the errors of others."""
        return np.asarray(np.fmax(np.abs(self.value) - self.integration, 0))

    def map(self, function: Callable[[Floats], Floats]) -> "Estimate":
        """For a selection, or a sum with positive weights."""
        return Estimate._make(map(function, self))

    def plus(self, other: "Estimate") -> "Estimate":
        return Estimate._make(map(np.add, self, other))

    def times(self, other: "Estimate") -> "Estimate":
        """An error's product with another is counted with its own source."""
        size, bound = np.abs(self.value), np.abs(other.value) + other.integration
        errors = (
            own * bound + size * theirs for own, theirs in zip(self[1:], other[1:], strict=True)
        )
        return Estimate(self.value * other.value, *errors)

    def unless(self, unknown: Flags | np.bool_) -> "Estimate":
        if not unknown.any():
            return self
        blanks = 0, np.inf, 0, 0
        return Estimate._make(np.where(unknown, *x) for x in zip(blanks, self, strict=True))


class Budget(NamedTuple):
    """A value may be off by `tolerance` times its size, or times `negligible` if that is larger."""

    tolerance: float = TOLERANCE
    negligible: float = 0.0

    def at_least(self, tolerance: float) -> "Budget":
        return self._replace(tolerance=max(self.tolerance, tolerance))

    def allowed(self, size: Floats) -> Floats:
        """For quadrature, and the same again for integration."""
        return np.maximum(self.tolerance / 2 * size, self.floor)

    @property
    def floor(self) -> float:
        """An absolute error that is always small enough."""
        return max(self.tolerance / 2 * self.negligible, TINY)

    @property
    def per_item(self) -> float:
        """The same for one of the modes in a sum, however many there are."""
        return self.floor / 2**30

    def per_block(self, redoing: bool) -> float:
        """The relative local error of one block. Some tens of them add up, few at their limit.

        A run is redone because it magnifies errors, so it then needs far smaller ones.
        """
        return self.tolerance / (1000 if redoing else 20)

    def per_chunk(self) -> "Budget":
        """For modes that are summed ahead of the others. Both their own size and a share of the
        others' excuse their errors, which then leave half of what is allowed.
        """
        return self._replace(tolerance=self.tolerance / 4)
