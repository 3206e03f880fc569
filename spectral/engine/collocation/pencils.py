"""Linear systems that differ between modes only through a few numbers, such as λ and λ²."""

from typing import NamedTuple

import numpy as np

from spectral.arrays import Array, Floats
from spectral.engine.radau import DEGREE

_MOST_GROWTH = 1e4
"""Elimination without pivots may lose so much, which refinement wins back."""


class Pencil(NamedTuple):
    """differences − Σ_k powers[k, mode]·terms[k], ready to be solved for every mode.

    The unknowns whose columns are the same for all modes are eliminated once, not for each.
    """

    matrices: Floats
    """[power, row, column]: what is left for the others, which are numbered point by point."""
    sizes: Floats
    inverse: Floats
    """[entry, point, entry, point], among the unknowns that are the same."""
    inward: Floats
    outward: Floats
    """The terms from those unknowns to the others, and back."""

    @classmethod
    def of(cls, terms: Floats, differences: Floats, differing: int) -> "Pencil":
        """`terms` is [power, point, row, column], and only its first columns have higher powers."""
        powers, _, entries, _ = terms.shape
        spread = np.zeros((powers, entries, DEGREE, entries, DEGREE))
        np.negative(terms, out=np.einsum("kipjp->kpij", spread))
        np.einsum("ipiq->ipq", spread[0])[:] += differences
        matrices, split = spread.reshape(powers, entries * DEGREE, -1), differing * DEGREE
        inverse: Array = np.zeros(0)
        left = matrices[:, :split, :split]
        if same := entries - differing:
            inverse = np.linalg.inv(matrices[0, split:, split:])
            leak = matrices[0, :split, split:] @ inverse
            if np.abs(leak).max() > _MOST_GROWTH:  # almost undamped, so it needs pivots
                return cls.of(terms, differences, entries)
            left = left - leak @ matrices[:, split:, :split]
        left = left.reshape(powers, differing, DEGREE, differing, DEGREE).transpose(0, 2, 1, 4, 3)
        left = np.ascontiguousarray(left).reshape(powers, split, split)
        return cls(
            left,
            np.abs(left).sum(axis=-1),
            inverse.reshape(same, DEGREE, same, DEGREE),
            terms[:1, :, :differing, differing:],
            terms[:, :, differing:, :differing],
        )

    @property
    def differing(self) -> int:
        return len(self.sizes[0]) // DEGREE
