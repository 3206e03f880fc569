"""One step of modes whose noise grows with their errors, in the terms of `matrices`.

A mode's moment is m = λ·E(error at the gradient's point)², and the level of its noise is

    count·(floor + Σ m) + own·m + (m·mixing) + given.

Moments carry their modes' counts, so that nodes can stand for many modes.
"""

from spectral.arithmetic.protocols import Number, Numbers
from spectral.arrays import Indices
from spectral.engine import matrices
from spectral.engine.backends.primitives import combined, largest_and_rest, unrolled
from spectral.engine.backends.sources import Shapes

SIGNAL, COUNT, OWN = range(3)
"""The rows of `weights`."""
Workspace = tuple[Numbers, Numbers, Numbers, Numbers]


def noise_level(count: Number, own: Number, moment: Number, top: Number, rest: Number) -> Number:
    """count·(top + rest) + own·moment, where `top` is the largest moment of any mode.

    In this order nothing cancels when that mode is left out of its own noise.
    """
    return count * (rest + (top - moment)) + (count + own) * moment


def advance(
    moments: Numbers,
    eigenvalues: Numbers,
    weights: Numbers,
    given: Numbers,
    out: Numbers,
    queried: Numbers,
    each_queried: Numbers,
    factors: Numbers,
    mixing: Numbers,
    floor: Numbers,
    output: int,
    workspace: Workspace,
    table: Numbers,
    slots: Indices,
) -> None:
    """Take all packs through the rows that have slots, and report the state `output` into `out`.

    `queried` is left with the moments of the next row, if the table has one more. Packs that all
    have the same `factors` need only the first one's.
    """
    for pack in range(len(moments)):
        _query(pack, moments, weights, table[0], queried, workspace)
    for index in range(len(slots)):
        row, following = table[index], table[min(index + 1, len(table) - 1)]
        top, rest = largest_and_rest(queried)
        for pack in range(len(mixing)):
            given[pack] = combined(each_queried, mixing[pack])
        for pack in range(len(moments)):
            count, own = weights[pack, COUNT], weights[pack, OWN]
            level = given[pack] + noise_level(count, own, queried[pack], top, rest + floor[0])
            nudged = factors[min(pack, len(factors) - 1)]
            _step(moments[pack], eigenvalues[pack], nudged, row, level, workspace)
            _query(pack, moments, weights, following, queried, workspace)
            if index % 32 == 31:
                matrices.flush_means(moments[pack], row.shape[1])
            if slots[index] >= 0:
                out[pack, slots[index]] = moments[pack, 0, output, output]


def workspace_shapes(size: int, sides: int) -> Shapes:
    return (size + 1,), (sides, size, size), (size, size), (2, size + sides - 1, size + 1)


@unrolled
def _query(
    pack: int,
    moments: Numbers,
    weights: Numbers,
    row: Numbers,
    queried: Numbers,
    workspace: Workspace,
) -> None:
    """The means are in units of √signal."""
    _, changes, noise, _ = workspace
    state, size = moments[pack, 0], len(noise)
    left = right = 0.0 * state[0, size]
    for i in range(size):
        left = left + row[size + 1, i] * state[i, size]
        right = right + row[size + 1, i] * state[size, i] if len(changes) > 1 else left
    queried[pack] = matrices.queried(state, row, size) + weights[pack, SIGNAL] * left * right


@unrolled
def _step(
    moments: Numbers,
    eigenvalues: Numbers,
    factors: Numbers,
    row: Numbers,
    level: Number,
    workspace: Workspace,
) -> None:
    keep, changes, noise, work = workspace
    last = len(changes) - 1
    for i in range(len(keep)):
        keep[i] = 1.0
    for side in range(len(changes)):
        matrices.fill_change(changes[side], row, eigenvalues[side], factors[side])
    matrices.fill_noise(noise, row, eigenvalues[0] * eigenvalues[last] * level)
    state = moments.reshape(work.shape)  # the same shape, but known when compiling
    matrices.move(state, keep, changes[0], changes[last], noise, work)
