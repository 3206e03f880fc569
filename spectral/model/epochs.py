"""Batches that go through a data set's rows in epochs, each in a new order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Indices
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held, Profile, joined
from spectral.formulas.stages import each_once

MODEL = "a model of shuffled epochs, exact only where the noise does not depend on the iterate"
MODEL_NOTE = f"The risk is from {MODEL}. simulate samples the real thing."


class Draw(NamedTuple):
    """One step's batch."""

    size: int
    left: int
    """The rows that the epoch has not used yet, this batch included."""
    last: bool
    """Whether it ends its epoch."""


@dataclass(frozen=True)
class Epochs:
    """Each stage of (batch size, steps) starts a new epoch, as a new `DataLoader` would."""

    rows: int
    stages: tuple[tuple[int, int], ...]
    drop_last: bool = False

    def __post_init__(self) -> None:
        if self.drop_last and (largest := max(size for size, _ in self.stages)) > self.rows:
            raise SpectralError(
                f"drop_last leaves no batch of {count_text(largest)} from {self.rows:,} rows. "
                "Lower batch_size, or leave drop_last out."
            )
        if self.random and sum(steps for _, steps in self.stages) > limits.LISTED_RATES:
            raise SpectralError(
                f"Shuffled epochs go step by step, up to {count_text(limits.LISTED_RATES)} steps. "
                "Use fewer, or leave shuffle out to draw with replacement."
            )

    @property
    def random(self) -> bool:
        """Whether the order matters, which it does not at full batch."""
        return any(size < self.rows for size, steps in self.stages if steps)

    def draws(self) -> Iterator[Draw]:
        for size, steps in self.stages:
            yield from islice(cycle(self._epoch(size)), steps)

    def shuffled(self, runs: int, random: np.random.Generator) -> Iterator[Indices]:
        """Each step's rows, as [run, example]."""
        if runs * self.rows > 5 * limits.SAMPLED_NUMBERS:
            raise SpectralError(
                f"{runs:,} orders of {self.rows:,} rows are too many to hold. Use fewer runs."
            )
        orders = np.tile(np.arange(self.rows), (runs, 1))
        for size, left, _ in self.draws():
            if not (used := self.rows - left):
                random.permuted(orders, axis=1, out=orders)
            yield orders[:, used : used + size]

    @property
    def examples(self) -> int:
        total = 0
        for size, steps in self.stages:
            used = self.rows - self.drop_last * (self.rows % size)
            epochs, rest = divmod(steps, -(-used // size))
            total += epochs * used + rest * size
        return total

    def mean_share(self, size: int) -> Fraction:
        """The variance of a batch's noise over one row's, on average over an epoch."""
        whole, rest = divmod(self.rows, size)
        short = bool(rest) and not self.drop_last
        total = whole * self._share(size, self.rows) + short * self._share(rest or 1, self.rows)
        return total / (whole + short)

    def fresh_shares(self) -> Profile:
        """The same for the part of each step's noise that the epoch's past does not foretell."""
        return self._each_step(lambda draw: self._share(draw.size, draw.left))

    def recoils(self) -> Profile:
        """How far the mean noise of the unused rows moves against that part."""
        return self._each_step(
            lambda draw: Fraction(0 if draw.last else Fraction(draw.size, draw.left - draw.size))
        )

    def ends(self) -> Profile:
        """1 at the last step of an epoch, and otherwise 0."""
        return self._each_step(lambda draw: Fraction(draw.last))

    def _share(self, size: int, left: int) -> Fraction:
        return Fraction(self.rows * (left - size), max(self.rows - 1, 1) * size * left)

    def _epoch(self, size: int) -> Iterator[Draw]:
        fewest = size if self.drop_last else 1
        for left in range(self.rows, fewest - 1, -size):
            yield Draw(min(size, left), left, left - size < fewest)

    def _each_step(self, value: Callable[[Draw], Fraction]) -> Profile:
        exact, floats = [], []
        for size, steps in self.stages:
            if draws := list(islice(self._epoch(size), steps)):
                draws.append(draws[(steps - 1) % len(draws)]._replace(last=True))
                values = np.array([value(draw) for draw in draws])
                index = np.append(np.arange(steps - 1) % (len(draws) - 1), -1)
                exact.append(values[index])
                floats.append(values.astype(np.float64)[index])
        return joined(Held(each_once(np.concatenate(floats)), np.concatenate(exact)))
