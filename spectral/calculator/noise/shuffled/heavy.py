"""The few rows that move the iterate most, followed exactly.

The set of them that the epoch has used is a Markov chain. The iterate's moments are kept for each
set, times its chance. A row's gradient enters the noise with a weight: 1/b if it is in the batch,
less 1/n.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.noise.shuffled.tape import Taped
from spectral.calculator.noise.shuffled.update import Update
from spectral.model.dataset import Sample
from spectral.model.epochs import Draw

_DRAWS_KEPT = 32


class Sets(NamedTuple):
    """EpochMoments about the mean over all sets, summed over the outputs."""

    chances: Taped
    """[set, 1, 1]."""
    first: Taped
    """[set, state, output]."""
    second: Taped
    """[set, state, state]."""


class HeavyRows:
    def __init__(self, heavy: Sample, light: Sample) -> None:
        """The samples' labels are residuals."""
        self.count, others = len(heavy.features), len(light.features)
        self.rows = self.count + others
        # A heavy row takes an average light row's place in its batch. A few combinations of the
        # light rows stand for that row, and are exact along the heavy ones.
        mix = np.linalg.qr(light.features @ heavy.features.T).Q.T / math.sqrt(others or 1)
        self.features, self.residuals = (
            np.vstack([own, mix @ rest]) for own, rest in zip(heavy, light, strict=True)
        )
        self._signs = np.hstack([np.eye(self.count), -np.ones((self.count, len(mix)))])
        # A move leads from a set to any that contains it.
        sets = np.arange(2**self.count)
        after, before = np.nonzero(sets & ~sets[:, None] == 0)
        self._from, self._to = np.eye(len(sets))[before], np.eye(len(sets))[:, after]
        self._drawn = (after - before)[:, None] >> np.arange(self.count) & 1
        self._counts = self._drawn.sum(axis=1), self.count - np.bitwise_count(after)
        self._tables = lru_cache(_DRAWS_KEPT)(self._tabulated)

    def unused(self, sets: Sets) -> Sets:
        """At the start of an epoch."""
        none = np.eye(2**self.count, 1)[..., None]
        return Sets._make(moment.sum(0) * none for moment in sets)

    def step(self, sets: Sets, update: Update, point: Taped, draw: Draw) -> tuple[Sets, Taped]:
        """The next moments without the other rows' noise, and the mean of these rows' noise."""
        if not self.count:
            return sets._replace(second=update.on_both_sides(sets.second)), point * 0.0
        x, (between, once, moves, twice) = self.features, self._tables(draw)
        at_mean = x @ point - self.residuals
        # In each set: the rows' errors, their products with the states, and with each other.
        errors = sets.chances * at_mean + x @ update.queried(sets.first)
        cross = x @ update.queried(sets.second) + at_mean @ sets.first.swap()
        own = x @ update.queried(cross.swap()) + at_mean @ errors.swap()

        chances, first, second = (_mixed(between, moment) for moment in sets)
        errors, cross = ((once @ each.swap(0, 1)).swap(0, 1) for each in (errors, cross))
        own = _mixed(moves, _mixed(self._from, own) * twice)

        mean = errors.sum(0)
        centred = errors - chances * mean
        own = own - centred @ mean.swap() - mean @ errors.swap()
        kicks = update.pushed(Taped(x.T))
        gained = update.advanced(cross.swap() - first @ mean.swap()) + kicks @ (own * 0.5)
        first = update.advanced(first) + kicks @ centred
        second = update.on_both_sides(second) + (kicks @ gained.swap()).plus_transpose()
        return Sets(chances, first, second), x.T @ mean[0]

    def _tabulated(self, draw: Draw) -> tuple[Floats, Floats, Floats, Floats]:
        """Chances between sets, plain and times a weight. Then by move, with pairs of weights."""
        moves = self._to * self._chances(draw)
        weights = (self._drawn / draw.size - 1 / self.rows) @ self._signs
        once = (moves * weights.T[:, None]) @ self._from
        return moves @ self._from, once, moves, weights[:, None] * weights[..., None]

    def _chances(self, draw: Draw) -> Floats:
        """Of each move: that the batch takes these unused rows, and leaves the others."""
        counts, later = range(self.count + 1), draw.left - draw.size
        ways = [[math.perm(draw.size, k) * math.perm(later, m) for m in counts] for k in counts]
        every = [[max(math.perm(draw.left, k + m), 1) for m in counts] for k in counts]
        chances = np.array(ways, np.float64) / np.array(every, np.float64)
        return np.asarray(chances[self._counts])


def _mixed(matrix: Floats, stack: Taped) -> Taped:
    count, *shape = stack.shape
    return (matrix @ stack.reshape(count, -1)).reshape(len(matrix), *shape)
