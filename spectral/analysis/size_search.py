"""The whole number at which a function with one valley on a log scale is least."""

import math
from collections.abc import Callable

import numpy as np

from spectral.budget import LIMIT_TOLERANCE, TINY

_GRID = math.log(2) / 3
"""A walk lands on multiples of this in log size, so that searches share their sizes."""
_GAIN = LIMIT_TOLERANCE / 10
"""A search ends when it can gain less than this share."""
_NARROW = 3 * _GRID
"""Over so much of log size, a parabola's promise is believed."""
_INSIDE = 1 / 8
"""How far from an end of the range, as a share of the gap, to look for a valley beside it."""


def least_size(function: Callable[[int], float], low: int, high: int, guess: float) -> int:
    """From `low` to `high`. The function is infinite where it has no value, and its logarithm is
    smooth elsewhere.
    """
    heights: dict[int, float] = {}

    def sample(size: int) -> None:
        heights[size] = math.log(max(function(size), TINY))

    sample(min(max(round(guess), low), high))
    strides = {-1: 1, 1: 1}
    while True:
        sizes = sorted(heights)
        best = min(heights, key=heights.__getitem__)  # of equals, the first that was sampled
        lost = heights[best] == math.inf
        open_ends = [
            (strides[way], way, end)
            for way, end, limit in ((1, sizes[-1], high), (-1, sizes[0], low))
            if end != limit and (lost or end == best)
        ]
        if open_ends:
            stride, way, end = min(open_ends)
            aim = round(math.exp(_GRID * (round(math.log(end) / _GRID) + way * stride)))
            sample(min(max(aim, end + 1), high) if way > 0 else max(min(aim, end - 1), low))
            strides[way] *= 2
        elif not lost and (size := _closer(heights, sizes, best)):
            sample(size)
        else:
            return best


def _closer(heights: dict[int, float], sizes: list[int], best: int) -> int | None:
    """A size between the best and a neighbour that may still beat it."""
    place = sizes.index(best)
    near = sizes[max(place - 1, 0) : place + 2]
    offsets = {size: math.log1p((size - best) / best) for size in near}
    rises = [heights[size] - heights[best] for size in near]
    gaps = [size for size in near if abs(size - best) > 1 and abs(offsets[size]) > _GAIN]
    if not gaps or max(rises) < _GAIN or heights[best] <= math.log(TINY):
        return None
    side = max(gaps, key=lambda size: abs(offsets[size]))
    aim = offsets[side] / 2
    if len(near) == 2:
        if abs(offsets[side]) < _GRID * _INSIDE**2:
            return None
        aim = offsets[side] * _INSIDE
    elif max(rises) < math.inf and abs(offsets[side]) < _NARROW:
        bend, slope, _ = np.polyfit(list(offsets.values()), rises, 2)
        if slope**2 < 4 * bend * _GAIN:
            return None
        aim = -slope / bend / 2
        if (toward := near[0 if aim < 0 else -1]) in gaps:
            side = toward
    first, last = sorted((best, side))
    return min(max(best + round(best * math.expm1(aim)), first + 1), last - 1)
