"""An adaptive method in a spectrum's eigenbasis, where each mode has its own few moments."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from spectral.adaptive.gauge import Gauge, responding
from spectral.adaptive.sizes import error_sizes
from spectral.adaptive.step import Settings, Shape, Step
from spectral.arrays import COMPLEX_STEP, Array, Floats
from spectral.budget import TINY
from spectral.engine.coupled_step import noise_level
from spectral.model.noise import OWN_SHARES


class Modes(NamedTuple):
    """True modes, or nodes that each stand for `counts` of them."""

    eigenvalues: Floats
    target: Floats
    start: Floats
    spread: Floats
    counts: Floats
    noise: Floats | None = None
    test: Floats | None = None
    """The eigenvalues of the additive noise and of the test loss, if they have their own."""


class Eigenbasis:
    """Its moments are [mean, covariance or known entry, mode]."""

    def __init__(
        self, modes: Modes, noise: str, variance: float, shape: Shape, averages: bool
    ) -> None:
        self.modes, self.noise, self.variance, self.shape = modes, noise, variance, shape
        self.size = sum(shape.random) + averages
        self.shown = self.size - 1 if averages else 0
        self.upper = np.triu_indices(self.size)
        self.places = np.zeros((self.size, self.size), np.intp)
        self.places[self.upper] = self.size + np.arange(len(self.upper[0]))
        self.places = np.maximum(self.places, self.places.T)
        self._losses = [
            x * modes.counts / 2 for x in (modes.eigenvalues, modes.test) if x is not None
        ]
        self.weights = self._losses[0]
        self.nodes = len(self.weights)

    def first(self) -> Floats:
        factors, known = self.shape.first(len(self.weights))
        factors = np.append(factors, np.ones(self.size - len(factors)))
        covariance = np.outer(np.outer(factors, factors)[self.upper], self.modes.spread**2)
        return np.vstack([np.outer(factors, self.modes.start), covariance, known])

    def terms(self, moments: Floats, entry: int | None = None) -> Floats:
        """[bias or variance, mode], of the entry that is reported."""
        return self.weights * self._squares(moments, entry)

    def reported(self, moments: Floats, entry: int | None = None) -> Floats:
        """The bias, the variance and any test loss."""
        squares = self._squares(moments, entry)
        tested = (squares.sum(axis=0) @ x for x in self._losses[1:])
        return np.array([*squares @ self.weights, *tested])

    def stepped(self, moments: Floats, settings: Settings) -> Floats:
        return self.advanced(moments[:, None], settings)[:, 0]

    def distance(self, moments: Floats, change: Floats) -> float:
        """How far a change of the moments could move the risk or test loss, as a share of it."""

        def share(entry: int, weights: Floats) -> float:
            bias, variance = weights * self._squares(moments, entry)
            if variance.sum() < -_ROUNDING * bias.sum():  # as past the edge of stability
                return math.inf
            moved = np.abs(change[entry]) * np.sqrt(np.abs(weights * (bias + variance)))
            spread = np.abs(change[self.places[entry, entry]]) @ weights
            return float((2 * moved.sum() + spread) / (bias.sum() + variance.sum() + TINY))

        return max(share(entry, x) for entry in {0, self.shown} for x in self._losses)

    def advanced(self, moments: Array, settings: Settings) -> Array:
        """[row, variant, mode], for moments of that shape."""
        step, chances, forms, known = self._stepped(moments, settings)
        forms = forms.reshape(*forms.shape[:2], len(chances), *moments.shape[1:])
        covariance = step.covariance.reshape(*step.covariance.shape[:2], *forms.shape[2:])
        means, loads = forms[:, 0], forms[:, 1:]
        # As changes, so that an average over the batch's sizes keeps the digits of a slow move.
        moves = means - moments[: self.size, None]
        apart = moves - np.tensordot(moves, chances, (1, 0))[:, None]
        shared = np.einsum("ijcvn,ajcvn->aicvn", covariance, loads)
        left, right = self.upper
        products = (shared[left] * loads[right]).sum(axis=1) + apart[left] * apart[right]
        known = [np.broadcast_to(x, step.means.shape[1:]).reshape(means.shape[1:]) for x in known]
        changes = (
            np.concatenate([means, products, np.reshape(known, (-1, *means.shape[1:]))])
            - moments[:, None]
        )
        return np.asarray(moments + np.tensordot(changes, chances, (1, 0)))

    def linearised(self, moments: Floats, settings: Settings) -> tuple[Floats, Floats]:
        """The next moments, and [mode, row, column] their derivatives within each mode."""
        steps = COMPLEX_STEP * np.fmax(np.abs(moments), _LEAST_SIZE)
        nudged = moments[:, None] + 1j * np.eye(len(moments))[..., None] * steps
        found = self.advanced(nudged, settings)
        return found[:, 0].real, np.moveaxis(found.imag / steps, -1, 0)

    def gauge(self, moments: Floats, settings: Settings) -> Gauge:
        step, response = responding(lambda x: self._stepped(moments[:, None], x)[::2], settings)
        modes, (_, chances) = self.modes, self._sizes(settings)
        assert step.taken is not None
        steady = step.taken.form[0] ** 2
        lasting = step.covariance[0, self.size] ** 2 / (moments[self.places[0, 0]] + TINY)
        fresh = np.abs(step.covariance[self.size, self.size] - lasting)
        excess = 6 / settings.batch_size * (self.noise == "gaussian" and not self.shape.by_batch)
        # A third of that excess is from the size of the batch's errors, which all modes share.
        own = (fresh * ((2 + 2 * excess / 3) * fresh + 4 * (steady + lasting))) @ modes.counts
        shared, norm = fresh @ modes.counts, (steady + lasting + fresh) @ modes.counts
        bias, variance = modes.eigenvalues / 2 * self._squares(moments, 0)
        return Gauge(
            response,
            np.outer(chances, modes.counts),
            modes.eigenvalues,
            bias,
            variance,
            steady,
            lasting,
            fresh,
            excess,
            (own + excess / 3 * shared**2) / (norm**2 + TINY),
        )

    def _squares(self, moments: Floats, entry: int | None) -> Floats:
        entry = self.shown if entry is None else entry
        error = moments[entry] - self.modes.target
        return np.array([error * error, moments[self.places[entry, entry]]])

    def _sizes(self, settings: Settings) -> tuple[Floats | None, Floats]:
        """Of the batch's errors, where they matter, and their chances."""
        by_size = self.shape.by_batch and self.noise == "gaussian"
        return error_sizes(settings.batch_size) if by_size else (None, np.ones(1))

    def _stepped(
        self, moments: Array, settings: Settings
    ) -> tuple[Step, Floats, Array, list[Array]]:
        """A case is one variant of the moments, at one size of the batch's errors."""
        (sizes, chances), cases = self._sizes(settings), moments
        if sizes is not None:
            cases, sizes = (
                np.tile(moments, (1, len(sizes), 1)),
                sizes.repeat(moments.shape[1])[:, None],
            )
        gradient = partial(self._gradient, settings.batch_size, sizes)
        step = Step(cases[: self.size], cases[self.places], self.modes.counts, gradient)
        return step, chances, *step.taken_by(self.shape, cases[self.places[-1, -1] + 1 :], settings)

    def _gradient(
        self, batch_size: float, sizes: Floats | None, form: Array, variance: Array, shared: Array
    ) -> tuple[Array, Array, Array]:
        """Given the mean square of a Gaussian batch's errors, the gradient is itself Gaussian."""
        eigenvalues, error = self.modes.eigenvalues, form[0] - self.modes.target
        level: float | Array = self.variance
        apart: float | Floats = 0.0
        slope = eigenvalues
        if self.modes.noise is not None:  # it is added to the gradient, and not to the labels
            level, apart = 0, self.variance * self.modes.noise
        if self.noise in OWN_SHARES:
            own = eigenvalues * (error * error + variance)
            total = (own.real @ self.modes.counts)[..., None]
            share = OWN_SHARES[self.noise] if sizes is None else -1
            level = np.asarray(noise_level(1.0, share, own, total, level))
        if sizes is not None:
            level, slope = level * sizes, slope * sizes
        noise = (eigenvalues * level + apart) / batch_size
        return slope * error, slope**2 * variance + noise, slope * shared


_ROUNDING = 1e-12
_LEAST_SIZE = 1e-100
"""Of a moment that is nudged, so that its complex step does not underflow."""
