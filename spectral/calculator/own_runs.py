"""Sampled runs in a problem's own coordinates. Weights are [run, feature × output]."""

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.noise.base import Sampler
from spectral.calculator.noise.empirical import row_sampler
from spectral.calculator.setup import Setup
from spectral.model.axes import Axes
from spectral.model.problem import Problem


def each_mode(problem: Problem) -> list[Floats]:
    """Eigenvalues, target, start and its deviation, with each mode as often as it counts."""
    start = np.zeros_like(problem.target) if problem.start is None else problem.start
    spread = problem.start_spread
    columns = problem.eigenvalues, problem.target, start, 0 * start if spread is None else spread
    return [np.repeat(column, problem.weights.astype(np.intp)) for column in columns]


class OwnRuns:
    def __init__(self, axes: Axes) -> None:
        self.axes, (self.outputs, width) = axes, axes.start.shape
        start, target = axes.start.T.ravel(), (axes.basis @ axes.optimum.T).ravel()
        deviations = np.full(len(start), axes.deviation)
        self.modes = [axes.eigenvalues.repeat(self.outputs), target, start, deviations]
        """As from `each_mode`, but the start is in own coordinates."""
        self.intercepts = np.arange(len(start)) // self.outputs == width - 1

    def in_modes(self, weights: Floats) -> Floats:
        return self._turned(weights, self.axes.basis)

    def sampler(self, setup: Setup, random: np.random.Generator) -> Sampler:
        """Rows are used as they were given: a sign would magnify the rounding of a rotated zero."""
        if (rows := self.axes.rows) and setup.problem.noise == "empirical":
            return row_sampler(rows.train, random)
        return self.turned(noise_of(setup).sampler(self.modes[0], self.modes[1], random))

    def turned(self, in_modes: Sampler) -> Sampler:
        return lambda weights, size: self._turned(
            in_modes(self.in_modes(weights), size), self.axes.basis.T
        )

    def _turned(self, weights: Floats, rotation: Floats) -> Floats:
        matrices = weights.reshape(len(weights), rotation.shape[1], self.outputs)
        turned = np.tensordot(matrices, rotation, (1, 1)).mT
        return turned.reshape(len(weights), len(rotation) * self.outputs)
