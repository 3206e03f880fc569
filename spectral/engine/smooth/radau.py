"""Polynomials in t on a block of steps, held as their rise at the right Radau points."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from spectral.arrays import Floats

DEGREE = 16
MIDDLE_DEGREE = 8

_inner = legendre.legroots([0] * (DEGREE - 1) + [-1, 1])[:-1]
POINTS: Floats = np.append((_inner + 1) / 2, 1.0)
"""As shares of the distance from the block's first step to its last."""

_ALL = np.append(0.0, POINTS)
_GAPS = _ALL[:, None] - _ALL + np.eye(DEGREE + 1)
_WEIGHTS = 1 / _GAPS.prod(axis=1)
_DERIVATIVE = _WEIGHTS / _WEIGHTS[:, None] / _GAPS
np.fill_diagonal(_DERIVATIVE, (1 / _GAPS - np.eye(DEGREE + 1)).sum(axis=1))
_TAYLOR = np.array(
    [
        np.linalg.matrix_power(_DERIVATIVE, k)[1:, 1:] / math.factorial(k)
        for k in range(1, DEGREE + 1)
    ]
)

CHECKS: Floats = np.linalg.inv(legendre.legvander(2 * _ALL - 1, DEGREE))[
    [MIDDLE_DEGREE, -2, -1], 1:
]
"""From a rise to three of its Legendre coefficients: a middle one and the last two."""


def differences(steps: int) -> Floats:
    """From the rise to y(t + 1) − y(t) at the points: a finite Taylor series, which is exact."""
    return np.tensordot((1 / (steps - 1)) ** np.arange(1, DEGREE + 1), _TAYLOR, 1)


def interpolation(shares: Floats) -> Any:
    """From the rise at the points to that at these shares of the block."""
    gaps = shares[:, None] - _ALL
    terms = _WEIGHTS / np.where(gaps == 0, 1e-200, gaps)
    return (terms / terms.sum(axis=1, keepdims=True))[:, 1:]
