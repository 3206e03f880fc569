"""Stages of a system of any size, by repeated squaring."""

import numpy as np

from spectral.arithmetic.protocols import Numbers
from spectral.arrays import Array, Counts, Floats, Indices
from spectral.engine import matrices


def advance(
    moments: Numbers,
    eigenvalues: Numbers,
    factors: Numbers,
    out: Numbers,
    table: Numbers,
    counts: Counts,
    slots: Indices,
    output: int,
    keep: Numbers,
    change: Numbers,
    noise: Numbers,
    work: Numbers,
) -> None:
    """Take each pack through the table's rows, and report the state `output` into `out`."""
    size = len(change)
    for pack in range(len(moments)):
        state, eigenvalue, nudged = moments[pack], eigenvalues[pack, 0], factors[pack, 0]
        for index in range(len(table)):
            matrices.fill_change(change, table[index], eigenvalue, nudged)
            matrices.fill_noise(noise[0], table[index], eigenvalue * eigenvalue)
            _repeat(state, counts[index], keep, change, noise, work)
            if index % 32 == 31:
                matrices.flush_means(state, size)
            if slots[index] >= 0:
                out[pack, slots[index], 0] = state[0, output, size]
                out[pack, slots[index], 1] = state[0, output, output]


def advance_periods(
    moments: Numbers,
    eigenvalues: Numbers,
    factors: Numbers,
    table: Numbers,
    repeats: np.uint64,
    keep: Numbers,
    change: Numbers,
    noise: Numbers,
    work: Numbers,
    span: Numbers,
) -> None:
    """Take each pack so often through all the table's steps, by a power of their product.

    `span` has a mean for each unit vector, whose compensated sums keep a slow mode's move.
    """
    size = len(change)
    for pack in range(len(moments)):
        eigenvalue = eigenvalues[pack, 0]
        for j in range(2 * size):
            keep[j] = 1.0
            for i in range(size):
                span[0, i, j], span[1, i, j] = 1.0 * (j == size + i), 0.0
        for index in range(len(table)):
            matrices.fill_change(change, table[index], eigenvalue, factors[pack, 0])
            matrices.fill_noise(noise[0], table[index], eigenvalue * eigenvalue)
            matrices.move(span, keep, change, change, noise[0], work)
        for i in range(size):
            for j in range(size):
                change[i, j] = (span[0, i, size + j] - 1.0 * (i == j)) + span[1, i, size + j]
                noise[0, i, j] = span[0, i, j] + span[1, i, j]
        _repeat(moments[pack], repeats, keep, change, noise, work)


def span_of(row: Array, eigenvalues: Floats, count: np.uint64) -> tuple[Array, Array]:
    """The matrix and the noise of `count` steps, in NumPy. The row's entries may be arrays."""
    size, shape = row.shape[1], np.broadcast(row[0, 0], eigenvalues).shape

    def zeros(*leading: int) -> Array:
        return np.zeros((*leading, *shape), row.dtype)

    state, change, noise = zeros(2, size, 2 * size), zeros(size, size), zeros(2, size, size)
    state[0, range(size), range(size, 2 * size)] = 1  # one mean for each unit vector
    matrices.fill_change(change, row, eigenvalues, np.ones((size, size)))
    matrices.fill_noise(noise[0], row, eigenvalues * eigenvalues)
    with np.errstate(all="ignore"):
        _repeat(state, count, zeros(2 * size), change, noise, zeros(2, size, 2 * size))
    return state[0, :, size:], state[0, :, :size]


def _repeat(
    state: Numbers, count: np.uint64, keep: Numbers, change: Numbers, noise: Numbers, work: Numbers
) -> None:
    """Apply one step's `change` and `noise` this often. Both are used up."""
    one = np.uint64(1)
    for i in range(len(keep)):
        keep[i] = 1.0
    while True:
        if count & one:
            matrices.move(state, keep, change, change, noise[0], work)
        count = count >> one
        if not count:
            return
        matrices.rebalance(keep, change)
        for i in range(len(change)):
            for j in range(len(change)):
                noise[1, i, j] = 0.0
        matrices.move(noise, keep, change, change, noise[0], work)
        matrices.square(keep, change, work)
