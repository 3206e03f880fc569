"""Polynomials in t on a block of steps, held as their rise at the right Radau points."""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from spectral.arrays import Floats
from spectral.formulas.tables import Precision

DEGREE = 16
MIDDLE_DEGREE = 8

_inner = legendre.legroots([0] * (DEGREE - 1) + [-1, 1])[:-1]
POINTS: Floats = np.append((_inner + 1) / 2, 1.0)
"""As shares of the distance from the block's first step to its last."""

_ALL = np.append(0.0, POINTS)
_WEIGHTS = 1 / (_ALL[:, None] - _ALL + np.eye(DEGREE + 1)).prod(axis=1)

CHECKS: Floats = np.linalg.inv(legendre.legvander(2 * _ALL - 1, DEGREE))[
    [MIDDLE_DEGREE, -2, -1], 1:
]
"""From a rise to three of its Legendre coefficients: a middle one and the last two."""


def differences(steps: int, precision: Precision) -> Any:
    """From the rise to y(t + 1) − y(t) at the points: a finite Taylor series, which is exact."""
    step = Fraction(1, steps - 1)
    first, later = _derivatives(precision)
    return first * precision.lift(step) + np.tensordot(
        float(step) ** np.arange(2, DEGREE + 1), later, 1
    )


@cache
def _derivatives(precision: Precision) -> tuple[Any, Floats]:
    """The first, to the last digit since its rounding would add up, and the others over k!."""
    points, identity = np.array([Fraction(x) for x in _ALL]), np.eye(DEGREE + 1, dtype=int)
    gaps = points[:, None] - points + identity
    first = gaps.prod(axis=1)[:, None] / gaps.prod(axis=1) / gaps
    np.fill_diagonal(first, (1 / gaps - identity).sum(axis=1))
    powers = (np.linalg.matrix_power(first.astype(float), k) for k in range(2, DEGREE + 1))
    later = [power[1:, 1:] / math.factorial(k) for k, power in enumerate(powers, 2)]
    return precision.lift(first[1:, 1:]), np.array(later)


def interpolation(shares: Floats) -> Any:
    """From the rise at the points to that at these shares of the block."""
    gaps = shares[:, None] - _ALL
    terms = _WEIGHTS / np.where(gaps == 0, 1e-200, gaps)
    return (terms / terms.sum(axis=1, keepdims=True))[:, 1:]
