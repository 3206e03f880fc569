"""The one loop that brings a result within its budget, by more nodes or by more digits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.budget import Budget, Estimate
from spectral.errors import SpectralError
from spectral.work import Work


class Approximation(Protocol):
    """A result so far. Each method is told the errors allowed, and returns a better one."""

    @property
    def estimate(self) -> Estimate: ...
    @property
    def size(self) -> Floats:
        """What each value's error is relative to."""

    def with_more_nodes(self, allowed: Floats) -> Self: ...
    def with_more_digits(self, allowed: Floats) -> Self: ...


Refined = TypeVar("Refined", bound=Approximation)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def refined(approximation: Refined, budget: Budget) -> Refined:
    """The larger error goes first, since it also disturbs the estimate of the other."""
    while True:
        estimate, allowed = approximation.estimate, budget.allowed(approximation.size)
        quadrature, integration = estimate.quadrature, estimate.integration
        if ((quadrature > allowed) & (quadrature > integration)).any():
            approximation = approximation.with_more_nodes(allowed)
        elif (integration > allowed).any():
            approximation = approximation.with_more_digits(allowed)
        else:
            return approximation


class Evaluation(NamedTuple):
    estimate: Estimate
    work: Work


class Quantity(ABC):
    """Arrays [..., item], usually by mode, that can be had at rising levels of precision from 0."""

    count: int
    """The number of items."""

    @abstractmethod
    def evaluate(self, items: Indices, level: int) -> Evaluation: ...

    def level_above(self, level: int, count: int) -> int | None:
        """The next that is worth trying for so many items, if there is one."""
        return None

    def size(self, estimate: Estimate, level: int) -> Floats:
        """What each error is relative to, once some items have reached this level."""
        return np.abs(estimate.value)

    def on_more_nodes(self) -> "Quantity":
        """Only a quantity that reports an error of quadrature is asked."""
        raise NotImplementedError


@dataclass(frozen=True)
class Itemwise:
    """An approximation of a quantity, in which each item has a level of its own."""

    quantity: Quantity
    estimate: Estimate
    levels: Indices
    work: Work

    @classmethod
    def of(cls, quantity: Quantity, earlier: Work = Work()) -> "Itemwise":  # noqa: B008
        estimate, work = quantity.evaluate(np.arange(quantity.count), 0)
        return cls(quantity, estimate, np.zeros(quantity.count, np.intp), earlier + work)

    @property
    def size(self) -> Floats:
        return self.quantity.size(self.estimate, int(self.levels.max()))

    def with_more_nodes(self, allowed: Floats) -> "Itemwise":
        return Itemwise.of(self.quantity.on_more_nodes(), self.work)

    def with_more_digits(self, allowed: Floats) -> "Itemwise":
        over = (self.estimate.integration > allowed).reshape(-1, len(self.levels))
        return self.raised(np.flatnonzero(over.any(axis=0)))

    def extended(self, kept: Indices, quantity: Quantity) -> "Itemwise":
        """For a quantity whose first items are these of its own."""
        parts, work = [self.estimate.map(lambda x: x[..., kept])], self.work
        if (new := np.arange(len(kept), quantity.count)).size:
            estimate, more = quantity.evaluate(new, 0)
            parts, work = [*parts, estimate], work + more
        return Itemwise(quantity, Estimate.joined(parts), np.r_[self.levels[kept], 0 * new], work)

    def raised(self, chosen: Indices) -> "Itemwise":
        """With these items each a level higher."""
        fields, levels, work = np.array(self.estimate), self.levels.copy(), self.work
        for level in set(self.levels[chosen].tolist()):
            items = chosen[self.levels[chosen] == level]
            if (higher := self.quantity.level_above(level, len(items))) is not None:
                fields[..., items], more = self.quantity.evaluate(items, higher)
                levels[items], work = higher, work + more
        if np.array_equal(levels, self.levels):
            raise SpectralError(
                "Rounding keeps this sum from the promised accuracy. Ask for digits."
            )
        return Itemwise(self.quantity, Estimate._make(fields), levels, work)


def within(budget: Budget, quantity: Quantity) -> Itemwise:
    """Every item of it."""
    return refined(Itemwise.of(quantity), budget)
