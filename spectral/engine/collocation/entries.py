"""A system's moments as one list of entries: the means, the covariances, and the level of noise."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spectral.arrays import Flags, Floats, Indices
from spectral.engine.system import System
from spectral.engine.trajectories import nudges

CHANGE, FED, FREE, IDENTITY, NOTHING = PARTS = range(5)
"""The matrices P, G, I + P, I and 0, where the step is A = I + P + λ·G."""

_SANDWICHES = (
    [(CHANGE, FREE), (FED, FREE), (FED, FED)],
    [(IDENTITY, CHANGE), (FREE, FED), (NOTHING, NOTHING)],
)
"""Each power of λ in A·C·Aᵀ − C is a sum of two left·C·rightᵀ. These are [term, power, side]."""


class Tier(NamedTuple):
    """Unknowns that are solved together. None depends on a later tier.

    An average is solved after what it averages, so that its size cannot swamp their digits.
    """

    entries: Indices
    """The unknowns that λ multiplies, then the other unknowns, then what is known by now."""
    differing: int
    unknowns: int
    places: tuple[Indices, Indices]
    """Where its equations stand in the matrix of all means, or of all covariances."""
    nudges: Floats
    """[pattern, 1, 1, row, column]."""


class Entries(NamedTuple):
    rows: Indices
    columns: Indices
    """Of each entry but the last, in the moments' matrix."""
    places: Indices
    """[row, column]: the entry there. A covariance that is always zero has the last one."""
    upper: tuple[Indices, Indices]
    """The two states of each covariance."""
    products: Indices
    """[side, term, power, covariance, covariance]: the factors of those sums among the `PARTS`."""
    mean_tiers: list[Tier]
    covariance_tiers: list[Tier]


@lru_cache(maxsize=64)
def entries_of(system: System) -> Entries:
    size, states = system.size, np.arange(system.noisy_states)
    first, second = np.triu_indices(len(states))
    rows, columns = np.append(np.arange(size), first), np.append(np.full(size, size), second)
    places = np.full((size, size + 1), len(rows))
    places[rows, columns] = np.arange(len(rows))
    places[second, first] = places[first, second]

    averaged = 1 * (states >= system.own_states)
    queried = np.isin(states, [place for place, x in enumerate(system.form.query) if x])
    means = _tiers(averaged, queried, 0, size)
    covariances = _tiers(
        averaged[first] + averaged[second], queried[first] | queried[second], size, len(first) + 1
    )
    products = _products(first, second, (len(PARTS), len(states), size))
    return Entries(rows, columns, places, (first, second), products, means, covariances)


def _products(first: Indices, second: Indices, shape: tuple[int, ...]) -> Indices:
    """A covariance off the diagonal stands in C twice."""
    parts = np.array(_SANDWICHES).transpose(2, 0, 1)[..., None, None]
    states = np.array([first, second])[:, None, None]
    rows, columns = states[..., None], states[..., None, :]
    mirrored = np.where(first == second, NOTHING, parts), rows, columns[::-1]
    both = [np.ravel_multi_index(x, shape) for x in ((parts, rows, columns), mirrored)]
    return np.concatenate(both, axis=1)


def _tiers(ranks: Indices, differs: Flags, offset: int, count: int) -> list[Tier]:
    """Of `count` entries from `offset` on. Those past the ranked ones are known from the start."""
    tiers, known = [], np.arange(len(ranks), count)
    for rank in range(ranks.max() + 1):
        own = np.flatnonzero(ranks == rank)
        rows = own[np.argsort(~differs[own], kind="stable")]
        columns = np.concatenate([rows, known])
        pattern = np.pad(nudges(len(rows)), [(0, 0), (0, 0), (0, len(known))])[:, None, None]
        differing = max(int(differs[own].sum()), 1)
        tiers.append(
            Tier(columns + offset, differing, len(rows), (rows[:, None], columns), pattern)
        )
        known = columns
    return tiers
