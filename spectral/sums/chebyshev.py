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

_BLOCK = 3072  # fits the cache, and is too small for BLAS to start its threads
_HALF = NODES // 2


def moments(points: Floats, weights: Floats) -> Floats:
    """[part, degree]: Σ weight·T_degree(point), for weights [part, point].

    Throughout, T_{m+k} = 2·T_m·T_k − T_{m−k} doubles the degrees that are known.
    """
    values = np.empty((_HALF + 1, min(_BLOCK, len(points))))
    values[0] = 1
    sums = []
    for first in range(0, len(points), _BLOCK):
        own = weights[:, first : first + _BLOCK]
        block = values[:, : own.shape[1]]
        _fill_polynomials(block, points[first : first + _BLOCK])
        sums.append(block @ np.concatenate([own, own * block[_HALF]]).T)
    # Along the last axis NumPy adds in pairs, which keeps the error of many blocks small.
    low, mixed = np.array(sums).T.copy().sum(axis=-1).reshape(2, len(weights), -1)
    return np.concatenate([low, 2 * mixed[:, 1:_HALF] - low[:, _HALF - 1 : 0 : -1]], axis=1)


def _fill_polynomials(values: Floats, points: Floats) -> None:
    values[1] = points
    known = 1
    while known < _HALF:
        new = values[known + 1 : 2 * known + 1]
        np.multiply(values[1 : known + 1], 2 * values[known], out=new)
        new -= values[known - 1 :: -1]
        known *= 2
