"""Interpolation at Chebyshev nodes on [−1, 1], which every kind of panel uses."""

import numpy as np

from spectral.arrays import Floats

NODES = 32
WIDTH = 2.0
"""A panel's width in log λ. A mode's risk is analytic in a strip of half-width π/2 around it."""

_ANGLES = np.pi * np.arange(NODES) / (NODES - 1)
POINTS = -np.cos(_ANGLES)
"""Ascending, with both ends, where a steep function is largest."""
_ENDS_HALVED = np.r_[0.5, np.ones(NODES - 2), 0.5]
COEFFICIENTS = (
    np.cos(
        np.pi * (np.outer(np.arange(NODES)[::-1], np.arange(NODES)) % (2 * NODES - 2)) / (NODES - 1)
    )
    * np.outer(_ENDS_HALVED, _ENDS_HALVED)
    * (2 / (NODES - 1))
)
"""[node, degree]: values times this are the interpolant's Chebyshev coefficients."""
CHECKS = 4 * COEFFICIENTS[:, -4:]
"""The last coefficients bound what the interpolant misses. Four seldom vanish by chance."""

_BLOCK = 2**12


def moments(points: Floats, weights: Floats) -> Floats:
    """[part, degree]: Σ weight·T_degree(point), for weights [part, point]."""
    blocks = []
    for first in range(0, len(points), _BLOCK):
        block = slice(first, first + _BLOCK)
        blocks.append(weights[:, block] @ _polynomials(points[block]).T)
    return blocks[0] if len(blocks) == 1 else np.stack(blocks, axis=-1).sum(axis=-1)


def _polynomials(points: Floats) -> Floats:
    """[degree, point], doubling the degree each round by T_{m+k} = 2·T_m·T_k − T_{m−k}."""
    values = np.empty((NODES + 1, len(points)))
    values[0], values[1] = 1, points
    known = 1
    while known < NODES:
        new = values[known + 1 : 2 * known + 1]
        np.multiply(values[1 : known + 1], 2 * values[known], out=new)
        new -= values[known - 1 :: -1]
        known *= 2
    return values[:NODES]
