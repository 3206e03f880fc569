"""Pairs of modes whose means multiply to what all outputs and a random start give together.

Summed over the outputs, the covariance of two modes follows the recursion of one output. Its
source is a sum of products of means, and a mean is linear in two numbers, the first error and the
optimum. So however many outputs there are, two products do: each is a layer of pairs.
"""

import numpy as np

from spectral.arrays import ROUNDOFF, Floats, Indices
from spectral.engine.batch import Start
from spectral.engine.run import Run


def layered_pairs(
    run: Run, eigenvalues: Floats, offsets: Floats, deviations: Floats, pairs: tuple[Indices, ...]
) -> list[Start]:
    """The two sides of these pairs, in one or two layers that follow each other.

    `offsets` is [first error or optimum, mode, output]. `deviations` is the random part of each
    mode's first error, as a root sum of squares over the outputs. No other mode shares it.
    """
    left, right = pairs
    shared = offsets.transpose(1, 0, 2) * [[1], [run.system.pulled]]
    own = np.outer(deviations, [1, 0])
    whole = np.dstack([shared, own])
    _, sizes, directions = np.linalg.svd(whole, full_matrices=False)
    layers = 1 + bool((sizes[:, 1] > 8 * ROUNDOFF * sizes[:, 0]).any())
    lefts, rights = [], []
    for direction in directions.transpose(1, 0, 2)[:layers]:
        lefts.append(np.vecdot(whole, direction[:, None])[left].T)
        products = (direction[:, :-1] @ shared.transpose(1, 2, 0))[:, left, right]
        rights.append(products + own[left].T * direction[left, -1] * (left == right))
    return [
        Start.of(run, np.tile(eigenvalues[side], layers), np.hstack(parts))
        for side, parts in ((left, lefts), (right, rights))
    ]
