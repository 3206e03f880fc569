"""The size of a Gaussian batch's errors. Given their mean square, the gradient is Gaussian."""

import math
from functools import lru_cache

import numpy as np

from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.model.quadrature import gauss_rule


@lru_cache(maxsize=64)
def error_sizes(batch_size: float) -> tuple[Floats, Floats]:
    """Gauss's rule for χ²/size, in its root. A small batch needs more points for a clip's kink."""
    width = 9 / math.sqrt(2 * batch_size)
    edges = np.linspace(max(1 - width, 0), 1 + width, 2001)
    roots = edges[1:] / 2 + edges[:-1] / 2
    logs = (batch_size - 1) * np.log(roots) - batch_size * (roots - 1) * (roots + 1) / 2
    chances = np.exp(logs - logs.max())
    nodes, weights = gauss_rule(
        roots, np.array([chances + TINY]), 2 + math.ceil(4 / math.sqrt(batch_size))
    )
    return nodes**2, weights[0] / weights.sum()
