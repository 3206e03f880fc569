"""The least value of a function of one variable, whose valleys may be many and narrow.

Between two samples the function is bounded from below by what the samples vouch for, and by a fit
to their neighbours, less its error. A gap is split until that cannot beat the best sample. A smooth
function is thus left alone, and samples that fit badly betray the valleys between them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral.analysis.gap_bounds import ACROSS
from spectral.arrays import Flags, Floats
from spectral.budget import HUGE, TINY

_OFF_CENTRE = 0.46
"""Evenly spaced samples could fall in step with a ripple and hide it."""
_NARROWEST = 1e-13
"""The ends of a narrower gap differ by little more than rounding."""
_STRIDE_GROWTH = 1.4
"""A walk crosses a wide range in few samples, and is still close near its start."""
_DEEPEST = 1e-32
"""A square whose root cancels keeps about this share, the square of a float's precision."""
UNUSABLE = 1e3
"""Stands in for the logarithm of an infinite risk, which SciPy's optimisers cannot take."""


class Probe(NamedTuple):
    """A value in two non-negative parts, and what it tells of other points."""

    rough: float
    """May dip to zero between any two samples."""
    smooth: float
    """Has a logarithm that a polynomial can follow."""
    least_before: float = 0.0
    """The rough part is at least this at every lower point."""
    least_after: float = 0.0
    """The smooth part is at least this at every higher point."""
    least_near: float = 0.0
    """Between two samples, the rough part is at least the lesser of theirs."""

    @property
    def value(self) -> float:
        return min(self.rough + self.smooth, HUGE)


class LineSearch:
    """A function on an interval, with the samples taken so far. Each is computed once.

    `bounds` is one of `gap_bounds`. `grain(depth)` is the widest gap in which to trust it, where
    a dip of the rough part could take the function that share under the best sample.
    """

    def __init__(
        self,
        function: Callable[[float], Probe],
        low: float,
        high: float,
        bounds: Callable[[Floats, Floats], Floats],
        grain: Callable[[Floats], Floats],
    ) -> None:
        self.function, self.low, self.high = function, low, high
        self.bounds, self.grain = bounds, grain
        self.samples: dict[float, Probe] = {}
        self.least = math.inf

    def __call__(self, point: float) -> Probe:
        point = min(max(float(point), self.low), self.high)
        if point not in self.samples:
            self.record(point, self.function(point))
        return self.samples[point]

    def record(self, point: float, sample: Probe) -> None:
        self.least = min(self.least, self.samples.setdefault(point, sample).value)

    @property
    def best(self) -> float:
        """Of points that tie but for rounding, the first that was sampled."""
        least = self.least * (1 + 1e-11)
        return next(point for point, sample in self.samples.items() if sample.value <= least)

    @property
    def slack(self) -> float:
        """A gap is ruled out once it cannot beat the best sample by this share."""
        return 4e-3

    def spread(self, start: float, stride: float) -> None:
        """Walk both ways in growing strides, until nothing further out can win."""
        self._walk(start, -stride, lambda sample: sample.least_before < self.least)
        self._walk(start, stride, lambda sample: sample.least_after < self.least)

    def bracket(self, start: float, stride: float) -> None:
        """Walk both ways only as far as the walls of the nearest valley."""
        for step in -stride, stride:
            self._walk(start, step, lambda sample: sample.value <= self.least)

    def explore(self, budget: Callable[[float], int]) -> None:
        """Rule out every gap, in at most about `budget(least value so far)` samples."""
        while len(self.samples) < budget(self.least) and (points := self._promising()):
            for point in points:
                self(point)

    def polish(self, precision: float, patience: int, wanted: float = math.inf) -> None:
        """Follow the polynomial through the best sample and its neighbours to its bottom.

        That ends when it promises less than `precision`, or has broken `patience` promises.
        Of a bottom above `wanted`, only the first digits of the shortfall are found.
        """
        while patience and len(self.samples) > 2 and TINY < (least := self.least) < HUGE:
            best = self.best
            near = sorted(self.samples, key=lambda point: abs(point - best))[:5]
            offsets = np.array(near) - best
            unit = abs(offsets).max()
            ratios = [min(self(point).value / least, 1e100) for point in near]
            curve = np.linalg.lstsq(np.vander(offsets / unit), ratios)[0]
            turns = np.roots(np.polyder(curve)).real
            turns = turns[(offsets.min() < turns * unit) & (turns * unit < offsets.max())]
            gains = curve[-1] - np.polyval(curve, turns)
            shortfall = max(1 - wanted / least, 0)
            if not (gains > max(precision, shortfall**2 / 1e3)).any():
                return
            reached = self(best + unit * turns[gains.argmax()]).value
            patience -= bool(reached > least * (1 - min(gains.max(), 1) / 2))

    def _walk(self, start: float, step: float, go_on: Callable[[Probe], bool]) -> None:
        point = min(max(start, self.low), self.high)
        while go_on(self(point)) and (point > self.low if step < 0 else point < self.high):
            point, step = point + step, step * _STRIDE_GROWTH

    def _promising(self) -> list[float]:
        """Where to split some of the gaps that may hide a better point."""
        points = np.array(sorted(self.samples))
        widths, least, slack = np.diff(points), self.least, self.slack
        if least <= TINY or not widths.size:
            return []
        fields = np.clip([self.samples[point] for point in points.tolist()], TINY, HUGE).T
        floors = _floors(*fields)
        with np.errstate(over="ignore", invalid="ignore"):
            fitted = np.minimum(self.bounds(points, fields[:2]), HUGE)
        rough, smooth = np.fmax(fitted, floors[..., None])
        bounds = np.minimum(rough + smooth, least) / least
        depths = 1 - np.minimum(floors[0] + smooth.min(axis=1), least) / least
        coarse = (depths > slack) & (widths > self.grain(np.maximum(depths, slack)))
        coarse &= ~_flat(fields[0], slack)
        gaps = np.flatnonzero((coarse | (bounds.min(axis=1) < 1 - slack)) & (widths > _NARROWEST))
        # The lowest lead to a better value, which rules out other gaps. The widest find valleys.
        count, values = 1 + len(points) // 16, fields[0] + fields[1]
        lowest = np.lexsort((-widths[gaps], np.minimum(values[gaps], values[gaps + 1])))[:count]
        gaps = gaps[np.union1d(lowest, np.argsort(-widths[gaps])[: count - 1])]
        bottoms = np.clip(ACROSS[(rough + smooth)[gaps].argmin(axis=1)], 0.3, 0.7)
        return list(points[gaps] + np.where(coarse[gaps], _OFF_CENTRE, bottoms) * widths[gaps])


def valleys(
    function: Callable[[Floats], Floats], low: float, high: float, count: int
) -> tuple[Floats, Floats]:
    """The bottoms that so many even samples show and their values, the lowest first."""
    points, width = np.linspace(low, high, count, retstep=True)
    values = np.r_[np.inf, function(points), np.inf]
    points = points[(values[1:-1] <= values[:-2]) & (values[1:-1] < values[2:])]
    for step in width / 2, width / 16:
        around = np.clip(points + step * np.array([[-1], [0], [1]]), low, high)
        left, middle, right = function(around.ravel()).reshape(3, -1)
        shifts = (left - right) / np.maximum(2 * (left + right - 2 * middle), TINY + 1e-9 * middle)
        points = np.clip(points + step * np.clip(shifts, -2, 2), low, high)
    order = np.argsort(values := function(points))
    return points[order], values[order]


def _flat(values: Floats, share: float) -> Flags:
    """[gap]: whether its ends and their neighbours all agree, so that nothing is going on there."""
    if len(values) < 4:
        return np.zeros(len(values) - 1, dtype=bool)
    firsts = np.clip(np.arange(len(values) - 1) - 1, 0, len(values) - 4)
    windows = values[firsts + np.arange(4)[:, None]]
    return np.asarray(np.ptp(windows, axis=0) < share * windows.min(axis=0))


def _floors(rough: Floats, smooth: Floats, before: Floats, after: Floats, near: Floats) -> Floats:
    """[part, gap]: what the samples vouch for. Nor does a dip go deeper than floats resolve."""
    local = np.array([np.maximum(near, _DEEPEST * rough), _DEEPEST * smooth])
    far = [_onward(before[::-1], rough[::-1])[::-1], _onward(after, smooth)]
    return np.asarray(np.maximum(np.minimum(local[:, :-1], local[:, 1:]), far))


def _onward(claims: Floats, values: Floats) -> Floats:
    """The floor in each gap from the claims before it, unless a value shows them to be false."""
    floors = np.maximum.accumulate(claims)[:-1]
    return np.asarray(floors * (floors <= 1.1 * values[1:]).all())
