"""The algebra of a system of any size, on matrices whose entries each hold many modes.

NumPy and the kernels run these same functions, in floats, double-doubles or balls.

A span of steps has the matrix A = diag(keep) + N, where each `keep` is 0 or 1. An entry near 1 is
thus held as its distance from 1, and one near 0 as itself, so that neither loses digits.

`moments` is [value or lost, row, column]: the covariance times λ, with the mean as a last column.
For a pair of modes it is their covariance, with the second one's mean as a last row.
"""

from spectral.arithmetic.protocols import Number, Numbers
from spectral.engine.backends.primitives import accumulate, flushed, select


def fill_change(change: Numbers, row: Numbers, eigenvalue: Number, factors: Numbers) -> None:
    """E = P + λ·g·qᵀ from a row of the system's table, each entry times its factor."""
    size = len(change)
    for i in range(size):
        push = row[size, i] * eigenvalue
        for j in range(size):
            change[i, j] = (row[i, j] + push * row[size + 1, j]) * factors[i, j]


def noise_push(row: Numbers, size: int, state: int) -> Number:
    """g, plus what only the noise gives."""
    return row[size, state] + row[size + 2, state] * (1.0 if state else 0.0)


def fill_noise(noise: Numbers, row: Numbers, strength: Number) -> None:
    """h·hᵀ·strength·share, where h is the push of the noise."""
    size = len(noise)
    shared = strength * row[size + 2, 0]
    for i in range(size):
        push = shared * noise_push(row, size, i)
        for j in range(size):
            noise[i, j] = push * noise_push(row, size, j)


def move(
    moments: Numbers, keep: Numbers, left: Numbers, right: Numbers, noise: Numbers, work: Numbers
) -> None:
    """S becomes A_left·S·A_rightᵀ + noise, by adding its change with a compensated sum."""
    size, (rows, columns) = len(left), moments.shape[1:3]
    zero = 0 * keep[0]
    for i in range(rows):
        for j in range(columns):
            moved = zero
            for k in range(size if i < size else 0):
                moved = moved + left[i, k] * moments[0, k, j]
            work[0, i, j] = moved
            work[1, i, j] = keep[i] * moments[0, i, j] + moved
    for i in range(rows):
        for j in range(columns):
            change = work[0, i, j] * keep[j]
            for k in range(size if j < size else 0):
                change = change + work[1, i, k] * right[j, k]
            if i < size and j < size:
                change = change + noise[i, j]
            kept = keep[i] * keep[j]
            total, lost = accumulate(kept * moments[0, i, j], kept * moments[1, i, j], change)
            moments[0, i, j] = total
            moments[1, i, j] = lost


def square(keep: Numbers, change: Numbers, work: Numbers) -> None:
    """A becomes A²."""
    size = len(change)
    for i in range(size):
        for j in range(size):
            total = (keep[i] + keep[j]) * change[i, j]
            for k in range(size):
                total = total + change[i, k] * change[k, j]
            work[0, i, j] = total
    for i in range(size):
        for j in range(size):
            change[i, j] = work[0, i, j]


def rebalance(keep: Numbers, change: Numbers) -> None:
    """Hold each diagonal entry from whichever of 0 and 1 is nearer. A itself stays the same."""
    for i in range(len(change)):
        nearer = select(abs(change[i, i] + (keep[i] - 1.0)) < 0.5, 1.0, 0.0)
        change[i, i] = change[i, i] + (keep[i] - nearer)
        keep[i] = nearer


def queried(matrix: Numbers, row: Numbers, size: int) -> Number:
    """qᵀ·S·q."""
    total = 0 * matrix[0, 0]
    for i in range(size):
        for j in range(size):
            total = total + matrix[i, j] * (row[size + 1, i] * row[size + 1, j])
    return total


def flush_means(moments: Numbers, size: int) -> None:
    for part in range(2):
        for i in range(size):
            moments[part, i, size] = flushed(moments[part, i, size])
            if moments.shape[1] > size:
                moments[part, size, i] = flushed(moments[part, size, i])
