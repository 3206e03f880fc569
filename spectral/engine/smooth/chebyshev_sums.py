"""Differences and running sums of polynomials in t, held at Chebyshev points of a block."""

import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from spectral.arrays import Array, Floats

COUNT = 22
"""Enough for extended precision on a block that halves its distance from a singular point."""
POINTS: Floats = (1 - np.cos(np.pi * np.arange(COUNT) / (COUNT - 1))) / 2
"""As shares of the distance from the block's first step to its last."""


class Calculus(NamedTuple):
    """Matrices that act on values [point, mode]. Each is exact for polynomials."""

    coefficients: Array
    difference: Array
    """To f(t + 1) − f(t) at the points."""
    sums: Array
    """To the sum of f over the steps before t, at the points."""
    values_at: Array
    sums_at: Array
    """To f, and to that sum, after some given numbers of steps."""

    @classmethod
    def of(cls, steps: int, times: list[int], kind: np.dtype[np.floating]) -> "Calculus":
        at_points, inverse, integral, powers = _tables(kind)
        step = 2 / kind.type(steps - 1)
        scales = step ** np.arange(COUNT + 1)
        taylor, bernoulli = _series(kind)
        difference = np.tensordot(taylor * scales, powers, 1)
        # Euler and Maclaurin's series ends, as Taylor's does.
        summed = integral / step + np.tensordot(bernoulli * scales, powers, 1)
        summed = summed @ inverse
        later = chebyshev.chebvander(np.array(times, kind) * step - 1, COUNT)
        first = at_points[0]
        return cls(
            inverse,
            at_points @ difference @ inverse,
            (at_points - first) @ summed,
            later @ inverse,
            (later - first) @ summed,
        )


@cache
def _tables(kind: np.dtype[np.floating]) -> tuple[Array, Array, Array, Array]:
    """From coefficients to values and back, their integral, and each power of their derivative.

    There is one coefficient more than there are points, for a sum's.
    """
    at_points = chebyshev.chebvander(2 * POINTS.astype(kind) - 1, COUNT)
    square, identity = at_points[:, :-1], np.eye(COUNT + 1, dtype=kind)
    inverse = np.linalg.inv(square.astype(np.float64)).astype(kind)
    inverse += inverse @ (identity[1:, 1:] - square @ inverse)
    derivative = np.pad(chebyshev.chebder(identity), [(0, 1), (0, 0)])
    powers = np.array([np.linalg.matrix_power(derivative, k) for k in range(COUNT + 1)])
    return at_points, np.pad(inverse, [(0, 1), (0, 0)]), chebyshev.chebint(identity)[:-1], powers


@cache
def _series(kind: np.dtype[np.floating]) -> Array:
    """The coefficients of e^x − 1, and of 1/(e^x − 1) − 1/x."""
    taylor = [Fraction(1, math.factorial(k)) for k in range(COUNT + 3)]
    reciprocal = [Fraction(1)]
    for k in range(1, COUNT + 2):
        reciprocal.append(
            -sum((taylor[j + 1] * reciprocal[k - j] for j in range(1, k + 1)), Fraction(0))
        )
    series = [Fraction(0), *taylor[1 : COUNT + 1]], reciprocal[1:]
    return np.array(
        [[kind.type(x.numerator) / kind.type(x.denominator) for x in row] for row in series]
    )
