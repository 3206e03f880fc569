"""One step of modes whose noise grows with their errors, in the terms of `matrices`.

A mode's moment is m = λ·E(error at the gradient's point)², and the level of its noise is

    count·(floor + Σ m) + own·m + (m·mixing) + given.

Moments carry their modes' counts, so that nodes can stand for many modes.
"""

from spectral.arrays import Indices
from spectral.engine import matrices
from spectral.engine.backends.primitives import Number, largest_and_rest, mixed
from spectral.engine.matrices import Matrix

SIGNAL, COUNT, OWN = range(3)


def noise_level(count: Number, own: Number, moment: Number, top: Number, rest: Number) -> Number:
    """count·(top + rest) + own·moment, where `top` is the largest moment of any mode.

    In this order nothing cancels when that mode is left out of its own noise.
    """
    return count * (rest + (top - moment)) + (count + own) * moment


def moment_of(state: Matrix, row: Matrix, signal: Number) -> Number:
    """`state` has the covariance and the means. The latter are in units of √signal."""
    size = state.shape[1] - 1
    left = right = 0.0 * state[0, size]
    for i in range(size):
        left = left + row[size + 1, i] * state[i, size]
        right = right + row[size + 1, i] * state[size, i] if len(state) > size else left
    return matrices.queried(state, row, size) + signal * left * right


def advance(
    moments: Matrix,
    eigenvalues: Matrix,
    factors: Matrix,
    weights: Matrix,
    given: Matrix,
    out: Matrix,
    queried: Matrix,
    each_queried: Matrix,
    mixing: Matrix,
    floor: Matrix,
    output: int,
    keep: Matrix,
    changes: Matrix,
    noise: Matrix,
    work: Matrix,
    table: Matrix,
    slots: Indices,
) -> None:
    """Take all blocks through the table's rows, and report the state `output` into `out`.

    A last row that has no slot is not taken: it only leaves its moments in `queried`.
    """
    size, last = len(noise), len(changes) - 1
    for i in range(len(keep)):
        keep[i] = 1.0
    for index in range(len(table)):
        row = table[index]
        for block in range(len(moments)):
            queried[block] = moment_of(moments[block, 0], row, weights[block, SIGNAL])
        if index == len(slots):
            return
        top, rest = largest_and_rest(queried)
        for block in range(len(moments)):
            count, own = weights[block, COUNT], weights[block, OWN]
            level = given[block] + noise_level(count, own, queried[block], top, rest + floor[0])
            if len(mixing):
                level = level + mixed(mixing[block], each_queried)
            for side in range(len(changes)):
                matrices.fill_change(
                    changes[side], row, eigenvalues[block, side], factors[block, side]
                )
            matrices.fill_noise(
                noise, row, eigenvalues[block, 0] * eigenvalues[block, last] * level
            )
            matrices.move(moments[block], keep, changes[0], changes[last], noise, work)
            if index % 32 == 31:
                matrices.flush_means(moments[block], size)
            if slots[index] >= 0:
                out[block, slots[index]] = moments[block, 0, output, output]
