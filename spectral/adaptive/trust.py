"""Where the closure holds. The factors here are measured by `benchmarks/adaptive_accuracy.py`.

A step that is off by some share puts the risk off by that share for each e-fold that it falls.
"""

from collections.abc import Sequence

import numpy as np

from spectral.arrays import Floats
from spectral.budget import TINY

_SAMPLES = (np.arange(32) + 0.5) / 32
"""Shares of the steps before a report."""
_OF_SQUARES, _OF_LATE_SQUARES, _OF_SPREAD = 4, 7.6, 4
_DENSE = 1.5
"""The bound in a problem's own coordinates. There one large mode can give every coordinate a
lasting spread, which does harm only as far as the squares vary. On a seeded draw of small data
sets, runs within it were at most 13% off."""
_UNPOOLED = 2.5
"""A single batch's norm also depends on the direction of the step, and so does more harm."""
_CAUSES = (
    "its squared gradients vary too much to be replaced by their means. Use a larger batch, a "
    "lower rate or a longer memory (beta2 or alpha)",
    "its gradients come mostly from the iterate's own spread, as at the edge of stability or "
    "with little noise in the labels. Use a lower rate",
)


def doubts_at(
    path: Floats, at: Sequence[int], excess_kurtosis: float, by_batch: bool, dense: bool
) -> dict[int, str]:
    """`path` is [point, (step, risk, how far one square moves the step, the share that lasts)]."""
    steps, risks, strays, lasting = path.T
    variances = _UNPOOLED * strays**2 / 2 if by_batch else _pooled(steps, strays, excess_kurtosis)
    times = np.outer(np.array(at, np.float64), _SAMPLES)
    logs, variances, lasting = (
        np.interp(times, steps, x) for x in (np.log(np.abs(risks) + TINY), variances, lasting)
    )
    fall, late = np.ptp(logs, axis=1), np.ptp(logs[:, len(_SAMPLES) // 2 :], axis=1)
    squares = (_OF_SQUARES * fall + _OF_LATE_SQUARES * late) * variances.mean(axis=1)
    spread = _OF_SPREAD * fall * lasting.mean(axis=1)
    doubts = squares * (1 + spread) / _DENSE if dense else squares + spread
    causes = (_CAUSES[not x] for x in squares > spread)
    return {step: cause for step, cause, x in zip(at, causes, doubts, strict=True) if not x <= 1}


def _pooled(steps: Floats, strays: Floats, excess: float) -> Floats:
    """The relative variance of the step's size, from all the squares that it still remembers."""
    kept, variance, found = (1 - np.fmin(2 * strays / excess, 0.999)) ** 2, 0.0, []
    for count, keeps, added in zip(
        np.diff(steps, prepend=-1), kept, strays**2 / excess, strict=True
    ):
        left = keeps**count
        variance = variance * left + added * (count if keeps == 1 else (1 - left) / (1 - keeps))
        found.append(variance)
    return np.array(found)
