"""Polynomials in t on a block of steps, held as their rise at the right Radau points."""

from fractions import Fraction
from functools import cache
from operator import truediv

import numpy as np
from numpy.polynomial import legendre

from spectral.arithmetic.double_double import quotient, rounded
from spectral.arrays import Array, Floats
from spectral.budget import UNDERFLOWING
from spectral.formulas.tables import Precision

DEGREE = 16
"""About one for each digit. The factors of a block cost its cube."""

_inner = legendre.legroots([0] * (DEGREE - 1) + [-1, 1]).real[:-1]
POINTS: Floats = np.append((_inner + 1) / 2, 1.0)
"""As shares of the distance from the block's first step to its last."""

_ALL = np.append(0.0, POINTS)

CHECKS: Floats = np.linalg.inv(legendre.legvander(2 * _ALL - 1, DEGREE))[[DEGREE // 2, -2, -1], 1:]
"""From a rise to three of its Legendre coefficients: a middle one and the last two."""


def differences(steps: int, precision: Precision) -> Array:
    """From the rise to y(t + 1) − y(t) at the points: a finite Taylor series, which is exact."""
    divide = Fraction if precision is Precision.WIDE else truediv
    scales = precision.lift([divide(1, (steps - 1) ** k) for k in range(1, DEGREE + 1)])
    return (scales[None] @ _taylor_terms(precision)).reshape(DEGREE, DEGREE)


@cache
def _exact_gaps() -> tuple[Array, Array]:
    """The points' differences, with 1 on the diagonal, and their barycentric weights."""
    points = np.array([Fraction(x) for x in _ALL])
    gaps = points[:, None] - points + np.eye(DEGREE + 1, dtype=int)
    return gaps, 1 / gaps.prod(axis=1)


@cache
def _taylor_terms(precision: Precision) -> Array:
    """The k-th derivative over k!, in double-doubles: its rounding would add up over the blocks."""
    gaps, weights = _exact_gaps()
    exact = weights / weights[:, None] / gaps
    np.fill_diagonal(exact, (1 / gaps).sum(axis=1) - 1)
    terms = [Precision.WIDE.lift(exact)]
    for k in range(2, DEGREE + 1):
        terms.append(terms[-1] @ terms[0] * Precision.WIDE.lift(Fraction(1, k)))
    table = np.stack(terms)[:, 1:, 1:].reshape(DEGREE, -1)
    return table if precision is Precision.WIDE else np.ascontiguousarray(rounded(table))


def interpolation(times: list[int], steps: int, precision: Precision) -> Array:
    """From the rise at the points to that after so many of the block's steps."""
    share, divide = (Fraction, quotient) if precision is Precision.WIDE else (truediv, truediv)
    gaps = precision.lift([share(time, steps - 1) for time in times])[:, None] - _ALL
    gaps[gaps == 0] = UNDERFLOWING**0.5
    terms = divide(precision.lift(_exact_gaps()[1]), gaps)
    return divide(terms, terms.sum(axis=1)[:, None])[:, 1:]
