"""A pass over a table's rows x: the mean of x·xᵀ times the row's squared error xᵀ·M·x.

Both matrices are symmetric, and are given by their upper triangles, row after row.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import numpy as np

from spectral.arrays import Floats
from spectral.engine.backends import dispatch

_ROWS_AT_ONCE = 1024
_BAND = 24
"""The rows of a triangle that are multiplied together. Fewer would slow BLAS down."""
_WORTH_THREADS, _WORTH_BLAS_THREADS = 4 * 10**6, 10**8
"""In rows × columns². On a busy machine, BLAS's threads wait longer than a small pass takes."""


def occurrences(width: int) -> Floats:
    """How often each entry of an upper triangle stands in its symmetric matrix."""
    return np.where(np.equal(*np.triu_indices(width)), 1.0, 2.0)


@contextmanager
def row_passes(rows: Floats) -> Iterator[Callable[[Floats], Floats]]:
    """The pass as a function of M, which must be positive semidefinite."""
    height, width = rows.shape
    parts = [x.T.copy() for x in np.array_split(rows, -(-height // _ROWS_AT_ONCE))]
    left, right = np.triu_indices(width)
    upper, counts = left * width + right, occurrences(width)
    triangle = np.zeros((width, width))

    def passed(moments: Floats) -> Floats:
        triangle.ravel()[upper] = moments * counts
        totals = share([partial(_weighted_by_errors, part, triangle) for part in parts])
        return np.asarray(sum(x.take(upper) for x in totals) / height)

    shared = _WORTH_THREADS <= rows.size * width < _WORTH_BLAS_THREADS
    with blas_threads(rows), dispatch.crew(dispatch.thread_count() if shared else 1) as share:
        yield passed


@contextmanager
def moment_passes(fourth_moments: Floats, width: int) -> Iterator[Callable[[Floats], Floats]]:
    """The same from the rows' fourth moments [pair, pair], at a cost that no row adds to."""
    from scipy.linalg.blas import dsymv  # it reads half the matrix, and memory sets the pace

    counts = occurrences(width)
    with _blas_limited(1):
        yield lambda moments: dsymv(1.0, fourth_moments.T, moments * counts)


def blas_threads(rows: Floats) -> AbstractContextManager[None]:
    """Only one, unless passes over these rows are long."""
    return _blas_limited(None if rows.size * rows.shape[1] >= _WORTH_BLAS_THREADS else 1)


@contextmanager
def _blas_limited(threads: int | None) -> Iterator[None]:
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    with threadpool_limits(threads, "blas"):
        yield


@np.errstate(all="ignore")
def _weighted_by_errors(columns: Floats, triangle: Floats) -> Floats:
    work = np.empty_like(columns)
    for first in range(0, len(columns), _BAND):
        band = slice(first, first + _BAND)
        np.matmul(triangle[band, first:], columns[first:], out=work[band])
    errors = np.einsum("ij,ij->j", work, columns)
    np.multiply(columns, np.sqrt(np.abs(errors)), out=work)
    return np.asarray(work @ work.T)  # a product with itself takes half the work
