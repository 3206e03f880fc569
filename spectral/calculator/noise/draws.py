"""What the samplers share: normal numbers, and the gradient of a drawn batch."""

import math
from collections.abc import Iterable

import numpy as np

from spectral.arrays import Floats

_SAMPLED_AT_ONCE = 2**16


def normals(random: np.random.Generator, *shape: int) -> Floats:
    """Box and Muller's pairs in single precision, where vector instructions make them half as
    costly as NumPy's own. They end at 6.7 deviations, and their variance is within 1e-6 of 1.
    """
    half = -(-math.prod(shape) // 2)
    bits = random.bit_generator.random_raw(half).view(np.int32).astype(np.float32)
    radii = np.sqrt(-np.log(np.square(bits[:half] * 2**-31) + 2**-64))
    angles, pairs = bits[half:] * (math.pi * 2**-31), np.empty((2, half))
    np.multiply(radii, np.cos(angles), out=pairs[0])
    np.multiply(radii, np.sin(angles), out=pairs[1])
    return pairs.ravel()[: math.prod(shape)].reshape(shape)


def group_sizes(examples: int, numbers: int) -> list[int]:
    """A batch is drawn in groups that fit the cache. One example has so many numbers."""
    most = max(_SAMPLED_AT_ONCE // numbers, 1)
    return [min(most, examples - first) for first in range(0, examples, most)]


def least_squares(weights: Floats, examples: Iterable[tuple[Floats, Floats]]) -> Floats:
    """The mean gradient over groups of features and labels, each [run, example, column].

    `weights` is [run, direction × output]. Directions past the features have no gradient.
    """
    total, count = np.zeros(weights.shape), 0
    for features, labels in examples:
        shape, width = (len(weights), -1, labels.shape[2]), features.shape[2]
        errors = features @ weights.reshape(shape)[:, :width] - labels
        product = np.multiply if features.shape[1] == 1 else np.matmul  # the same, and quicker
        total.reshape(shape)[:, :width] += product(features.mT, errors)
        count += features.shape[1]
    return total / count
