"""A bound on how far off the closure is along a run, in units of the most that is allowed.

Each step's drift and noise are in doubt by some share. A wrong drift puts the bias off by that
share for each e-fold that it falls. A wrong noise stays in the variance until that is renewed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral.adaptive.gauge import Gauge
from spectral.adaptive.step import Shape
from spectral.arrays import Floats
from spectral.budget import TINY

CAUSES = (
    "its squared gradients vary too much to be replaced by their means. Use a larger batch, a "
    "lower rate or a longer memory (beta2 or alpha)",
    "the size of its gradients follows the iterate's own spread, as at the edge of stability or "
    "with little noise in the labels. Use a lower rate",
    "its gradients have heavy tails, as with rare features. Use a larger batch",
    "single rows move the iterate too far for its model of shuffled epochs. Use a lower rate",
)
_OF_SQUARES, _OF_FOLLOWING, _OF_SIGNS, _OF_TAILS = 8, 12, 6.5, 45
_OF_CLIPS, _OF_CLIPPED_TAILS = 4.5, 15
"""They were chosen on 900 settings like the benchmark's, so that none within was far off."""


class _Rates(NamedTuple):
    drift: Floats
    noise: Floats
    """By cause: how far each is in doubt."""
    renewal: float
    """The share of the variance that one step replaces."""

    def averaged_with(self, other: "_Rates") -> "_Rates":
        return _Rates._make((getattr(self, x) + getattr(other, x)) / 2 for x in self._fields)


class _Mark(NamedTuple):
    step: int
    bias: float
    variance: float
    rates: _Rates
    of_bias: Floats
    of_variance: Floats
    of_epochs: float


class Doubts:
    def __init__(self, shape: Shape, floor: float) -> None:
        """`floor` is the risk at which the iterate's error adds as much noise as the labels do."""
        self.shape, self.floor = shape, floor
        self._clips = shape.by_batch and shape.pooled
        self._fading = 1 if self._clips else 0.5
        """An early delay matters less as slower modes take over, but a mean square remembers it."""
        self._marks: list[_Mark] = []
        self._unsteady: Floats | float = 0.0
        """The relative variance of each coordinate's mean square."""

    def note(self, step: int, bias: float, variance: float, gauge: Gauge) -> None:
        count, variance = step - (self._marks[-1].step if self._marks else -1), abs(variance)
        rates = self._rates(gauge, count)
        of_bias, of_variance, of_epochs = 0 * rates.drift, rates.noise, gauge.of_epochs
        if self._marks:
            last = self._marks[-1]
            drift, noise, renewal = rates.averaged_with(last.rates)
            hidden = min(variance, last.variance) + TINY
            fall = abs(np.log((bias + hidden) / (last.bias + hidden)))
            of_bias = last.of_bias * ((last.step + 1) / (step + 1)) ** self._fading + drift * fall
            # Noise that the risk itself makes hands that risk's doubt on.
            fed = np.array([bias, variance]) / (bias + variance + self.floor + TINY)
            lost = max(1 - fed[1], 1e-9)
            new = -np.expm1(-renewal * count * lost)
            of_variance = last.of_variance * (1 - new) + (noise + fed[0] * of_bias) * new / lost
            of_epochs = max(of_epochs, last.of_epochs)
        self._marks.append(_Mark(step, bias, variance, rates, of_bias, of_variance, of_epochs))

    def at(self, steps: Sequence[int], bias: Floats, variance: Floats) -> Floats:
        """[cause, report], for the risks that are reported at these steps."""
        table = np.array([[x.step, *x.of_bias, *x.of_variance, x.of_epochs] for x in self._marks])
        found = np.array([np.interp(np.array(steps, float), table[:, 0], x) for x in table.T[1:]])
        of_bias, of_variance = np.split(found[:-1], 2)
        own = (of_bias * bias + of_variance * variance) / (bias + variance + TINY)
        return np.vstack([own, found[-1]])

    def _rates(self, gauge: Gauge, count: int) -> _Rates:
        (weight, reach, lag), counts = gauge.response, gauge.counts
        squares = np.array([gauge.steady, gauge.lasting, gauge.fresh])
        steady, lasting, fresh = squares / (squares.sum(axis=0) + TINY)
        varying = fresh * ((2 + gauge.excess) * fresh + 4 * (steady + lasting))
        if self.shape.pooled:
            sums = (squares * counts).sum(axis=2, keepdims=True)
            varying, steady, lasting = gauge.of_norm[:, None], 0, sums[1] / (sums.sum(0) + TINY)
        kept = (1 - np.fmax(weight, 1e-12)) ** 2
        added = weight**2 * varying * (1 - kept**count) / (1 - kept)
        self._unsteady = self._unsteady * kept**count + added
        unsteady = self._unsteady / (1 + self._unsteady)
        # A mean square that adapts faster than the iterate moves cancels part of each run's error.
        relaxation = np.fmin(reach * gauge.curvature, 1 / lag)
        follows = _OF_FOLLOWING * weight / (weight + relaxation * (1 - weight) + TINY)
        skewed = _OF_SIGNS * self.shape.signed * lasting  # a sign leaves no Gaussian error
        tails = _OF_TAILS * self.shape.signed * fresh**2 * (1 - 8 / (8 + np.abs(gauge.excess)))
        drift = _OF_SQUARES * unsteady * (1 + unsteady), follows * lasting, tails
        if self._clips:
            skew = _OF_CLIPPED_TAILS * unsteady**2 * np.any(gauge.excess)
            drift = _OF_CLIPS * unsteady, follows * lasting, tails + skew
        noise = _OF_SQUARES * unsteady, (follows + skewed) * (lasting + steady), tails

        variances, gained = np.abs(gauge.variance), reach**2 * gauge.fresh * gauge.curvature / 2
        descents = counts * reach * (gauge.steady + gauge.lasting)
        spreads = counts * (variances if variances.any() else gained)
        renewed = np.sum(counts * np.fmin(gained, variances / lag)) / (spreads.sum() + TINY)
        return _Rates(_means(drift, descents), _means(noise, spreads), renewed)


def _means(values: Sequence[Floats], weights: Floats) -> Floats:
    return np.array([np.sum(x * weights) for x in values]) / float(weights.sum() + TINY)
