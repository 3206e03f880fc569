"""Gauss's elimination of one small system for each mode, many modes at a time.

LAPACK spends most of its time on overhead at these sizes. The kernels take a row of modes as one
number, and seek a pivot only among the equations of one point. That is enough where the steps do
not amplify, as Radau's differences do not either. Elsewhere refinement shows what was lost.

A mode's matrix is Σ_k powers[k]·matrices[k]. Its `factors` are a square array, the exchanges of
rows, and the scale of each row.
"""

from typing import cast

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arithmetic.protocols import Number, Numbers
from spectral.arrays import Array
from spectral.engine.backends.primitives import in_kernels, select
from spectral.engine.backends.sources import Shapes
from spectral.engine.radau import DEGREE

Factors = tuple[Numbers, Numbers, Numbers]
_Place = int | tuple[int, int]
_NUMBERS_AT_ONCE = 2**15
"""NumPy's temporary arrays then stay in the cache, and reuse their pages."""


def factor_shapes(entries: int) -> Shapes:
    size = DEGREE * entries
    return (size, size), (size, entries), (size,)


def _factorise(factors: Factors, matrices: Numbers, sizes: Numbers, powers: Numbers) -> None:
    """L and U share the square, whose diagonal holds the reciprocals of the pivots."""
    lu, swapped, scales = factors
    size, group = swapped.shape
    for i in range(size):
        total = sizes[0, i] * abs(powers[0])
        for k in range(1, len(matrices)):
            total = total + sizes[k, i] * abs(powers[k])
        scales[i] = 1 / total
        for k in range(len(matrices)):
            power = rounded(powers[k]) * scales[i]
            for j in range(size):
                lu[i, j] = lu[i, j] + matrices[k, i, j] * power if k else matrices[k, i, j] * power
    # Four pivots at a time act on the rest, which then passes through the cache less often.
    for first in range(0, size, 4):
        for j in range(first, first + 4):
            for ahead in range(1, group - j % group):
                swapped[j, ahead] = select(abs(lu[j, j]) < abs(lu[j + ahead, j]), 1.0, 0.0)
                for k in range(size):
                    _exchange(lu, (j, k), (j + ahead, k), swapped[j, ahead])
            lu[j, j] = reciprocal = 1 / lu[j, j]
            for i in range(j + 1, size):
                lu[i, j] = share = lu[i, j] * reciprocal
                for k in range(j + 1, first + 4):
                    lu[i, k] = lu[i, k] - share * lu[j, k]
        for i in range(first + 1, size):
            a, b = 1.0 * lu[i, first], lu[i, first + 1] * (1.0 * (i > first + 1))
            c, d = (
                lu[i, first + 2] * (1.0 * (i > first + 2)),
                lu[i, first + 3] * (1.0 * (i > first + 3)),
            )
            for k in range(first + 4, size):
                rest = lu[i, k] - a * lu[first, k] - b * lu[first + 1, k]
                lu[i, k] = rest - c * lu[first + 2, k] - d * lu[first + 3, k]


@in_kernels(_factorise)
def factorise(factors: Factors, matrices: Numbers, sizes: Numbers, powers: Numbers) -> None:
    """`sizes` [power, row] adds up the sizes in each row of the matrices."""
    by_mode = rounded(cast(Array, powers[: len(matrices), 0])).T
    scales = 1 / (np.abs(by_mode) @ sizes)
    flat, inverses = cast(Array, matrices).reshape(len(matrices), -1), factors[0][:, :, 0]
    together = max(1, _NUMBERS_AT_ONCE // flat.shape[1])
    for first in range(0, len(scales), together):
        modes = slice(first, first + together)
        scaled = (by_mode[modes] @ flat).reshape(-1, *matrices.shape[1:])
        scaled *= scales[modes, :, None]
        inverse = np.linalg.inv(scaled)
        inverse *= scales[modes, None]
        inverses[..., modes] = inverse.transpose(1, 2, 0)


def _substitute(found: Numbers, right: Numbers, factors: Factors, column: Numbers) -> None:
    lu, swapped, scales = factors
    size, group = swapped.shape
    for point in range(DEGREE):
        first = point * group
        for entry in range(group):
            column[first + entry] = right[point, entry] * scales[first + entry]
        for j in range(first, first + group):
            for other in range(j + 1, first + group):
                _exchange(column, j, other, swapped[j, other - j])
    for i in range(1, size):
        total = 1.0 * column[i]
        for k in range(i):
            total = total - lu[i, k] * column[k]
        column[i] = total
    for i in range(size - 1, -1, -1):
        total = 1.0 * column[i]
        for k in range(size - 1, i, -1):  # the newest unknown last, so that rows overlap in time
            total = total - lu[i, k] * column[k]
        column[i] = found[i // group, i % group] = total * lu[i, i]


@in_kernels(_substitute)
def substitute(found: Numbers, right: Numbers, factors: Factors, column: Numbers) -> None:
    """The solution and the right-hand side are both [point, entry]. `column` is working memory."""
    sides = cast(Array, right).reshape(-1, *right.shape[2:])
    found[:] = np.einsum("ij...,j...->i...", cast(Array, factors[0]), sides).reshape(found.shape)


def _exchange(array: Numbers, first: _Place, second: _Place, flags: Number) -> None:
    a, b, chosen = 1.0 * array[first], 1.0 * array[second], 0.0 < flags  # noqa: SIM300
    array[first], array[second] = select(chosen, b, a), select(chosen, a, b)
