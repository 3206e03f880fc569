"""An adaptive method in a spectrum's eigenbasis, where each mode has its own few moments."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from spectral.adaptive.step import Settings, Shape, Step
from spectral.arrays import COMPLEX_STEP, Array, Floats
from spectral.budget import TINY
from spectral.engine.coupled_step import noise_level
from spectral.model.noise import OWN_SHARES
from spectral.model.quadrature import gauss_rule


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

    def doubts(self, moments: Floats, settings: Settings) -> Floats:
        """Two ways in which a square is not its expectation, each as a mean over the risk.

        One is how far this step's square alone moves the step. The other is the share of it that
        comes from the iterate's own spread, which lasts and so does not average out.
        """
        products = self.noise == "gaussian" and not self.shape.by_batch
        kurtosis = 3 + 6 * products / settings.batch_size
        step, chances, forms, _ = self._stepped(moments[:, None], settings._replace(lr=1), kurtosis)
        square = step.covariance[self.size, self.size].real
        assert step.taken is not None
        lasting = step.covariance[0, self.size].real ** 2 / (moments[self.places[0, 0]] + TINY)
        lasting /= square + step.taken.form[0].real ** 2 + TINY
        risks = np.abs(self.terms(moments, 0)).sum(axis=0)
        return np.asarray(
            chances @ np.array([step.strays(forms), lasting]) @ risks / (risks.sum() + TINY)
        )

    def _squares(self, moments: Floats, entry: int | None) -> Floats:
        entry = self.shown if entry is None else entry
        error = moments[entry] - self.modes.target
        return np.array([error * error, moments[self.places[entry, entry]]])

    def _stepped(
        self, moments: Array, settings: Settings, kurtosis: float | None = None
    ) -> tuple[Step, Floats, Array, list[Array]]:
        """A case is one variant of the moments, at one size of the batch's errors."""
        by_size = self.shape.by_batch and self.noise == "gaussian"
        sizes, chances = _error_sizes(settings.batch_size) if by_size else np.ones((2, 1))
        cases = np.tile(moments, (1, len(sizes), 1)) if by_size else moments
        gradient = partial(
            self._gradient,
            settings.batch_size,
            sizes.repeat(moments.shape[1])[:, None] if by_size else None,
        )
        step = Step(cases[: self.size], cases[self.places], self.modes.counts, gradient, kurtosis)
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


@lru_cache(maxsize=64)
def _error_sizes(batch_size: float) -> tuple[Floats, Floats]:
    """Gauss's rule for χ²/size, in its root. A small batch needs more points for a clip's kink."""
    width = 9 / math.sqrt(2 * batch_size)
    edges = np.linspace(max(1 - width, 0), 1 + width, 2001)
    roots = edges[1:] / 2 + edges[:-1] / 2
    logs = (batch_size - 1) * np.log(roots) - batch_size * (roots - 1) * (roots + 1) / 2
    chances = np.exp(logs - logs.max())
    nodes, weights = gauss_rule(
        roots, np.array([chances + TINY]), 2 + math.ceil(4 / math.sqrt(batch_size))
    )
    return nodes**2, weights[0] / weights.sum()
