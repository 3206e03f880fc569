"""How measured losses lie around the model: jitter, and a misfit that neighbouring points share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral.arrays import Flags, Floats
from spectral.fitting.curves import Curve

_FREEDOM = 10
"""Of Student's t, which forgives outliers. With fewer, the fit sinks below a noise of spikes."""
TO_DEVIATION = math.sqrt(_FREEDOM / (_FREEDOM - 2))
_FLOOR_SHARE = 0.85
"""The misfit grows as the loss above this share of the lowest does."""
_CORRELATION_LENGTH = 0.5
"""Along a curve: the change in the logarithm of the step, plus that in the share of the peak."""
_USUAL_SCALE, _SPREAD, _LEAST_SCALE = 2e-3, 2.0, 1e-5
_FAR_ABOVE, _LEAST_RISE = 9, math.log(1.1)
"""A run diverged if it ends so many median misfits above the model, and by so much at least."""


class Scales(NamedTuple):
    """As shares of the loss. The misfit is that at the lowest fitted loss."""

    jitter: float
    misfit: float


def growth(losses: Floats, lowest: float) -> Floats:
    """A model of the loss above a floor errs in proportion to that part."""
    return (1 - _FLOOR_SHARE * np.minimum(lowest / losses, 1)) / (1 - _FLOOR_SHARE)


def softened(z: Floats) -> tuple[Floats, Floats]:
    """Numbers whose squares are −2 log of Student's density, and their derivatives."""
    size = np.maximum(np.abs(z), 1e-8)
    soft = np.sqrt((_FREEDOM + 1) * np.log1p(size**2 / _FREEDOM))
    return np.sign(z) * soft, (_FREEDOM + 1) * size / (_FREEDOM + size**2) / soft


class Residuals:
    """The errors of the log losses of some curves, as a Gaussian process with heavy tails."""

    def __init__(self, curves: Sequence[Curve], modelled: Floats) -> None:
        """With measured losses for `modelled`, the misfit would absorb their jitter."""
        from scipy.sparse import block_diag, coo_array, csr_array

        lengths = np.array([len(curve.steps) for curve in curves])
        self.lowest = float(modelled.min())
        self._growth = growth(modelled, self.lowest)
        each = zip(curves, np.split(self._growth, lengths.cumsum()[:-1]), strict=True)
        parts = [np.linalg.eigh(_correlations(curve) * np.outer(x, x)) for curve, x in each]
        self._variances = np.concatenate([part.eigenvalues for part in parts]).clip(min=0)
        blocks = [coo_array(part.eigenvectors.T) for part in parts]
        self._onto_axes: csr_array[np.float64] = block_diag(blocks, format="csr")
        self._axes = self._onto_axes.T.tocsr()
        errors = np.log(modelled / np.concatenate([curve.losses for curve in curves]))
        self.diverged = np.repeat(lengths == 1, lengths) & self._far_above(errors)

    def whitened(self, errors: Floats, scales: Scales) -> Floats:
        """Independent and of scale 1, along the first axis. An outlier stays in its place."""
        return np.asarray(self._axes @ self._on_axes(np.asarray(self._onto_axes @ errors), scales))

    def likeliest(self, errors: Floats, slopes: Floats, prior: Floats, start: Scales) -> Scales:
        """By restricted likelihood, which allows for what the parameters have absorbed."""
        from scipy.optimize import minimize

        turned = np.asarray(self._onto_axes @ slopes)

        def cost(logs: Floats) -> float:
            scales = Scales(*np.exp(logs))
            whitened = self._on_axes(turned, scales)
            return float(
                np.sum(softened(self.whitened(errors, scales))[0] ** 2)
                + 2 * np.log(self._deviations(scales))[~self.diverged].sum()
                + np.linalg.slogdet(whitened.T @ whitened + prior).logabsdet
                + np.sum(((logs - math.log(_USUAL_SCALE)) / _SPREAD) ** 2)
            )

        bounds = [(math.log(_LEAST_SCALE), 0)] * 2
        found = minimize(cost, np.log(start), bounds=bounds, tol=1e-6)
        return Scales(*np.exp(found.x).tolist())

    def _far_above(self, errors: Floats) -> Flags:
        """A curve shows that it diverged. A final loss shows it only beside the others."""
        usual = np.median(np.abs(errors) / self._growth) * self._growth
        return np.asarray(-errors > np.maximum(_FAR_ABOVE * usual, _LEAST_RISE))

    def _on_axes(self, turned: Floats, scales: Scales) -> Floats:
        return np.asarray((turned.T * (~self.diverged / self._deviations(scales))).T)

    def _deviations(self, scales: Scales) -> Floats:
        return np.asarray(np.sqrt(scales.jitter**2 + scales.misfit**2 * self._variances))


def _correlations(curve: Curve) -> Floats:
    if len(curve.steps) == 1:
        return np.ones((1, 1))
    before = np.nextafter(curve.steps, 0).astype(np.uint64)
    shares = curve.schedule.profile.at(before) / curve.schedule.lr
    places = np.log1p(curve.steps) + np.cumsum(np.abs(np.diff(shares, prepend=0)))
    return np.asarray(np.exp(-np.abs(places[:, None] - places) / _CORRELATION_LENGTH))
