"""The two sweeps of the adjoint under coupled noise, in the terms of `matrices`.

A mode's second moment S, mean and covariance together, follows S' = A·S·Aᵀ + level·N, with the
level of `coupled_step`. The risk is linear in S, with a weight W that is carried back from the
end. For pairs of modes, every ordered pair has its own entry.
"""

from spectral.arithmetic.protocols import Number, Numbers
from spectral.engine import matrices
from spectral.engine.backends.primitives import combined, flushed, largest_and_rest
from spectral.engine.coupled_step import noise_level

FLOOR, COUNT, OWN = range(3)
"""The rows of `weights`."""
LEFT, RIGHT, NOISE, LEFT_SLOPE, NOISE_SLOPE, PARTS = range(6)
"""What a row does: the two sides' A and the noise N, and then derivatives in the rate."""


def forward(
    history: Numbers,
    levels: Numbers,
    eigenvalues: Numbers,
    factors: Numbers,
    weights: Numbers,
    queried: Numbers,
    each_queried: Numbers,
    mixing: Numbers,
    table: Numbers,
    span: Numbers,
    work: Numbers,
) -> None:
    """From history[pack, 0], fill in the moments after each row and the levels within it."""
    size, sides = len(work), eigenvalues.shape[1]
    for index in range(len(table)):
        for pack in range(len(history)):
            queried[pack] = matrices.queried(history[pack, index], table[index], size)
        top, rest = largest_and_rest(queried)
        for pack in range(len(history)):
            count, own = weights[pack, COUNT], weights[pack, OWN]
            level = weights[pack, FLOOR] + noise_level(count, own, queried[pack], top, rest)
            if len(mixing):
                level = level + combined(each_queried, mixing[pack])
            levels[pack, index] = level
            _fill_step(span, table[index], eigenvalues[pack], factors[pack])
            _multiply(work, span[LEFT], history[pack, index])
            right, after = span[sides - 1], history[pack, index + 1]
            for i in range(size):
                for j in range(size):
                    total = level * span[NOISE, i, j]
                    for k in range(size):
                        total = total + work[i, k] * right[j, k]
                    after[i, j] = flushed(total)


def backward(
    history: Numbers,
    levels: Numbers,
    eigenvalues: Numbers,
    factors: Numbers,
    weights: Numbers,
    queried: Numbers,
    each_queried: Numbers,
    mixing: Numbers,
    table: Numbers,
    span: Numbers,
    work: Numbers,
    weight: Numbers,
    fed: Numbers,
    slopes: Numbers,
    out: Numbers,
) -> None:
    """Take `weight` from the end of the rows to their start, and add their derivatives to `out`."""
    size, sides = len(work), eigenvalues.shape[1]
    for index in range(len(table) - 1, -1, -1):
        row, slope = table[index], slopes[index]
        for pack in range(len(history)):
            after = weight[pack]
            _fill_step(span, row, eigenvalues[pack], factors[pack])
            _fill_slope(span, row, slope, eigenvalues[pack], factors[pack])
            queried[pack] = _pairing(after, span[NOISE])
            fed[pack] = weights[pack, COUNT] * queried[pack]
            change = levels[pack, index] * _pairing(after, span[NOISE_SLOPE])
            _multiply(work, after, span[sides - 1])
            _multiply(after, span[LEFT_SLOPE], history[pack, index])
            out[index] = out[index] + change + 2.0 * _pairing(work, after)
            for i in range(size):
                for j in range(size):
                    total = span[LEFT, 0, i] * work[0, j]
                    for k in range(1, size):
                        total = total + span[LEFT, k, i] * work[k, j]
                    after[i, j] = flushed(total)
        top, rest = largest_and_rest(fed)
        for pack in range(len(history)):
            through = top + rest + weights[pack, OWN] * queried[pack]
            if len(mixing):
                through = through + combined(each_queried, mixing[pack])
            moved = 0.0 * through
            for i in range(size):
                for j in range(size):
                    seen = row[size + 1, j]
                    weight[pack, i, j] = weight[pack, i, j] + through * (row[size + 1, i] * seen)
                    moved = moved + history[pack, index, i, j] * (slope[size + 1, i] * seen)
            out[index] = out[index] + 2.0 * through * moved


def _fill_step(span: Numbers, row: Numbers, eigenvalues: Numbers, factors: Numbers) -> None:
    for side in range(len(eigenvalues)):
        matrices.fill_change(span[side], row, eigenvalues[side], factors[side])
        for i in range(span.shape[1]):
            span[side, i, i] = span[side, i, i] + 1.0
    matrices.fill_noise(span[NOISE], row, eigenvalues[0] * eigenvalues[len(eigenvalues) - 1])


def _fill_slope(
    span: Numbers, row: Numbers, slope: Numbers, eigenvalues: Numbers, factors: Numbers
) -> None:
    size = span.shape[1]
    strength = eigenvalues[0] * eigenvalues[len(eigenvalues) - 1] * row[size + 2, 0]
    for i in range(size):
        for j in range(size):
            fed = slope[size, i] * row[size + 1, j] + row[size, i] * slope[size + 1, j]
            span[LEFT_SLOPE, i, j] = (slope[i, j] + fed * eigenvalues[0]) * factors[0, i, j]
            left, right = matrices.noise_push(row, size, i), matrices.noise_push(row, size, j)
            pushed = slope[size, i] * right + left * slope[size, j]
            span[NOISE_SLOPE, i, j] = pushed * strength


def _multiply(out: Numbers, left: Numbers, right: Numbers) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            total = left[i, 0] * right[0, j]
            for k in range(1, len(out)):
                total = total + left[i, k] * right[k, j]
            out[i, j] = total


def _pairing(left: Numbers, right: Numbers) -> Number:
    """tr(left·rightᵀ)."""
    total = 0.0 * left[0, 0]
    for i in range(len(left)):
        for j in range(len(left)):
            total = total + left[i, j] * right[i, j]
    return total
