"""Interpolation at Chebyshev nodes on [−1, 1], which every kind of panel uses."""

import math
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.budget import TOLERANCE

NODES = 32
"""Enough for a float's digits on a panel of this width, and one row of a kernel's lanes."""
WIDTH = 2.0
"""A panel's width in log λ. A mode's risk is analytic in a strip of half-width π/2 around it."""
WIDEST = 12.0
"""Even where modes barely move, their terms are powers of λ, which a wider panel cannot follow."""
_MARGIN = 100
"""About how far under the tolerance the last coefficients must be for their checks to pass."""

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


class Span(NamedTuple):
    """The positive eigenvalues that are laid on [−1, 1], evenly in their logarithm."""

    low: float
    high: float

    @classmethod
    def of(cls, eigenvalues: Floats) -> "Span":
        return cls(float(eigenvalues.min()), float(eigenvalues.max()))

    @property
    def half(self) -> float:
        return math.log(self.high / self.low) / 2

    @property
    def nodes(self) -> Floats:
        return np.asarray(np.minimum(self.low * np.exp(self.half * (1 + POINTS)), self.high))

    def points(self, eigenvalues: Floats) -> Floats:
        return np.log(eigenvalues / self.low) / (self.half or 1) - 1


def width_for(tolerance: float) -> float:
    """Each degree gains asinh(π/width) in the log of the error, so fewer digits allow more width.

    It is a whole number, so that like tolerances share their panels.
    """
    share = math.log(tolerance / _MARGIN) / math.log(TOLERANCE / _MARGIN)
    return float(round(math.pi / math.sinh(share * math.asinh(math.pi / WIDTH))))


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


def interpolated(points: Floats, values: Floats) -> Floats:
    """[..., point], from values [..., node]."""
    coefficients = values @ COEFFICIENTS
    blocks = (points[first : first + _BLOCK] for first in range(0, len(points), _BLOCK))
    return np.concatenate([coefficients @ _polynomials(x, NODES, np.ones(1)) for x in blocks], -1)


def _polynomials(points: Floats, count: int, factors: Floats) -> Floats:
    """[degree, ..., point]: the first T_degree(point), times the factors."""
    values, twice = np.empty((count, *factors.shape[:-1], len(points))), 2 * points
    values[0] = factors
    np.multiply(factors, points, out=values[1])
    for before, last, new in zip(values, values[1:], values[2:], strict=False):
        np.multiply(last, twice, out=new)
        new -= before
    return values
