"""All other rows, each to first order in its effect on the rest.

A row in the batch is one that the epoch has not used before. So its gradient is taken at the
iterate's moments given that: the mean is off by δ_i, and the covariance by D_i. Both start each
epoch at zero, and lose 1/(n − 1) of what the row would have added at each step.

With features x_i, δ_i is x_i times a sum over past steps of a response and the row's error, less
its mean over the rows. D_i is (x_i·x_iᵀ − H) times one matrix for all rows, entry by entry.
"""

from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.noise.shuffled.tape import Taped, zeros
from spectral.calculator.noise.shuffled.update import Update
from spectral.model.dataset import Sample
from spectral.model.epochs import Draw


class Memory(NamedTuple):
    responses: Taped
    """[state, past step]: what is left of a unit gradient in every mode."""
    reach: Taped
    """[state, 1]: their sum."""
    errors: Taped
    """[row, past step, output]."""
    centre: Taped
    """[state, output]."""
    pooled: Taped
    """[state, state]: the matrix that all D_i share."""


class LightRows:
    def __init__(self, light: Sample, leverages: Floats, all_features: Floats) -> None:
        """The sample's labels are residuals."""
        (features, self.residuals), rows = light, len(all_features)
        self.features, self.rows = features, rows
        self._columns = features.T.copy()
        self._squares, self._leverages = features**2, leverages[:, None]
        self._hessian = features.T @ features / rows
        # A row's D_i matters in proportion to its leverage, so the shared matrix is fitted so.
        self._weighted = (features * self._leverages).T @ features / rows
        totals = np.diag(self._weighted)[:, None]
        scales = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
        self._fit = scales * (self._squares * self._leverages).T / rows
        self._slopes = scales * self._weighted
        self._curvatures = np.diag(self._hessian)[:, None]
        self._fourth = scales * _fourth_moments(features, rows)
        # Two rows can act on each other in either order, and within one mode both orders count.
        self._interaction = _fourth_moments(all_features, rows) * (1 + np.eye(len(totals)))

    def forgotten(self, states: int) -> Memory:
        """At the start of an epoch."""
        rows, outputs = self.residuals.shape
        shapes = (states, 0), (states, 1), (rows, 0, outputs), (states, outputs), (states, states)
        return Memory._make(zeros(*shape) for shape in shapes)

    def step(
        self, memory: Memory, update: Update, point: Taped, covariance: Taped, draw: Draw
    ) -> tuple[Memory, Taped, Taped]:
        """The next memory, the mean of these rows' noise, and what it adds to the covariance."""
        x, columns, hessian, n = self.features, self._columns, self._hessian, self.rows
        responses, reach, past, centre, pooled = memory
        modes, each = len(columns), 1 / (n - 1)
        errors = x @ point - self.residuals
        gradient = columns @ errors * (1 / n)

        # The mean: each row's error is off by x_i·δ_i.
        own_effects = self._squares @ update.queried(responses)
        shifts = (own_effects[:, None] @ past)[:, 0] - x @ update.queried(centre)
        mean = columns @ shifts * (1 / n)

        # The covariance of the states with the noise. D_i·x_i is leverage·`spread`·x_i.
        overlaps = (past @ errors[..., None])[..., 0]
        traces = update.by_mode(responses @ overlaps.swap()) * columns[:, None]
        spread = update.by_mode(update.queried(pooled).swap()).dot(self._fourth[:, None])
        cross = (traces.reshape(covariance.shape[0], len(x)) @ x) * (1 / n)
        cross = cross + (spread * self._weighted[:, None]).reshape(-1, modes)
        cross = cross - centre @ gradient.swap()

        # The noise's own covariance. Two rows in one batch were both unused, so each one's shift
        # also counts in the other's gradient.
        at_point = update.queried(covariance).swap()
        among_modes = update.queried(at_point)
        squared = errors.dot(errors) + (x @ among_modes).dot(x)
        extra = errors.dot(shifts) * 2.0
        extra = extra + self._squares @ (update.query @ spread)[:, 0] * self._leverages
        paired = 2 * (n - 1) / max(n - 2, 1)
        share = (n - draw.size) * each / draw.size
        extra_share = share - (1 - 1 / draw.size) * each * (paired - 1)
        levels = squared * share + extra * extra_share
        own = columns @ (levels * (1 / n) * x)
        own = own - (hessian @ among_modes @ hessian + gradient @ gradient.swap()) * share
        moved = hessian @ update.queried(cross) + gradient @ mean.swap()
        own = own - moved.plus_transpose() * extra_share
        gained = update.pushed(update.gained(cross, own).swap()).plus_transpose()
        if draw.last:
            return memory, mean, gained

        # δ_i and D_i meet more curvature than H: without row i the others fill more of each batch,
        # and an unused row has yet to shrink the error along itself.
        stiffer = (self._interaction @ update.queried(reach) - self._curvatures * paired) * -each
        change = update.push * update.query * stiffer[..., None]
        without = update._replace(matrices=update.matrices + change)
        units = update.pushed(Taped(np.ones((modes, 1))))
        missed = (errors + shifts * paired) * -each
        centre = without.advanced(centre) + update.pushed(columns @ missed * (1 / n))

        # The same two covariances for one row alone, as multiples of its features.
        shifted = update.by_mode(responses).dot((self._fit @ overlaps)[:, None])
        shifted = shifted + spread * (self._fit @ self._leverages)[:, None]
        alone = update.by_mode(at_point).dot(self._slopes[:, None]) + shifted * 2.0
        kicks = self._fit @ (levels - (squared + extra) * each)
        lost = without.gained(alone.reshape(-1, 1), kicks) * -each
        pooled = without.on_both_sides(pooled) + (units * lost.swap()).plus_transpose()

        responses, past = without.advanced(responses).joined(units), past.joined(missed[:, None])
        states, length = responses.shape
        if length > 2 * states:  # a sum for each state says the same in less room
            responses, past = Taped(np.eye(states)), responses @ past
        reach = update.advanced(reach) + units
        return Memory(responses, reach, past, centre, pooled), mean, gained


def _fourth_moments(features: Floats, rows: int) -> Floats:
    """The mean squares of the entries of x·xᵀ − H, with H taken to be diagonal."""
    squares = features**2
    return np.asarray(squares.T @ squares / rows - np.diag(squares.sum(axis=0) / rows) ** 2)
