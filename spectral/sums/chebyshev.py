"""Interpolation at Chebyshev nodes on [−1, 1], which every kind of panel uses."""

import numpy as np

from spectral.arrays import Floats

NODES = 32
"""Enough for a float's digits on a panel of this width, and one row of a kernel's lanes."""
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

_BLOCK = 4096  # fits the cache, and is too small for BLAS to start its threads
_LOW = 8
_HIGH = NODES // _LOW


def _from_products() -> Floats:
    """[8a + b, degree]: the T_degree from products, by 2·T_8a·T_b = T_{8a+b} + T_{|8a−b|}."""
    degrees, unit = np.arange(NODES), np.eye(NODES)
    return np.linalg.inv((unit + unit[abs(degrees - 2 * (degrees % _LOW))]) / 2).round().T


_FROM_PRODUCTS = _from_products()


def moments(points: Floats, weights: Floats) -> Floats:
    """[part, degree]: Σ weight·T_degree(point), for weights [part, point].

    A few low and a few high degrees are enough, since one matrix product pairs them all.
    """
    sums = []
    for first in range(0, len(points), _BLOCK):
        own = slice(first, first + _BLOCK)
        low = _polynomials(points[own], _LOW + 1, np.ones(1))
        high = _polynomials(low[_LOW], _HIGH, weights[:, own])  # T_a(T_8) is T_8a
        sums.append(low[:_LOW] @ high.reshape(-1, low.shape[1]).T)
    # Along the last axis NumPy adds in pairs, which keeps the error of many blocks small.
    products = np.array(sums).T.copy().sum(axis=-1).reshape(_HIGH, len(weights), _LOW)
    return np.asarray(products.swapaxes(0, 1).reshape(-1, NODES) @ _FROM_PRODUCTS)


def _polynomials(points: Floats, count: int, factors: Floats) -> Floats:
    """[degree, ..., point]: the first T_degree(point), times the factors."""
    values, twice = np.empty((count, *factors.shape[:-1], len(points))), 2 * points
    values[0] = factors
    np.multiply(factors, points, out=values[1])
    for before, last, new in zip(values, values[1:], values[2:], strict=False):
        np.multiply(last, twice, out=new)
        new -= before
    return values
