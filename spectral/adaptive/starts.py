"""A random start as a mixture of narrower ones.

A sum of squares remembers how large its own run's first gradients were, so one expectation cannot
stand for all starts. The directions that decide those gradients get a quadrature instead.
"""

import math
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.model.axes import Axes

_COVERED = 0.95
"""The share of the first gradient's variance that lies in the directions of the quadrature."""
_NODES = 4
"""Of Gauss's rule, where one direction is enough."""


class Starts(NamedTuple):
    means: Floats
    """[case, output, feature]."""
    chances: Floats
    spread: Floats
    """[feature, feature]: a root of the covariance that is left within each case."""

    @classmethod
    def of(cls, axes: Axes, most: int) -> "Starts":
        """With at most so many cases, a power of two."""
        nodes, chances = np.zeros((1, 0)), np.ones(1)
        if axes.deviation and most > 1:
            shares = np.cumsum((axes.eigenvalues / axes.eigenvalues[0]) ** 2)
            count = int(np.searchsorted(shares, _COVERED * shares[-1])) + 1
            nodes, chances = _normal_rule(min(count, max(most // 4, 1)), most)
        leading = axes.basis[: nodes.shape[1]]
        means = axes.start + axes.deviation * (nodes @ leading)[:, None]
        return cls(
            means, chances, axes.deviation * (np.eye(leading.shape[1]) - leading.T @ leading)
        )


def _normal_rule(dimension: int, most: int) -> tuple[Floats, Floats]:
    """Nodes and weights for a standard normal vector, exact up to its third moments."""
    if dimension == 1:
        nodes, weights = np.polynomial.hermite_e.hermegauss(min(_NODES, most))
        return nodes[:, None], weights / weights.sum()
    from scipy.special import ndtri
    from scipy.stats import qmc

    half = ndtri(qmc.Sobol(dimension, scramble=False).random(most // 2) + 1 / most)
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = left @ right * math.sqrt(len(half))
    return np.vstack([half, -half]), np.full(most, 1 / most)
