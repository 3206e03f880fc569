"""Sampled runs in a problem's own coordinates. Weights are [run, feature × output]."""

from typing import Any

import numpy as np

from spectral.analysis.iterates import Iterates
from spectral.arrays import Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.noise.base import Sampler
from spectral.calculator.noise.empirical import row_sampler
from spectral.calculator.setup import Setup
from spectral.model.axes import Axes
from spectral.model.grouped import by_coordinate


class OwnRuns:
    def __init__(self, axes: Axes) -> None:
        self.axes, (self.outputs, width) = axes, axes.start.shape
        self.start = axes.start.T.ravel()
        self.deviations = np.full(len(self.start), axes.deviation)
        self.eigenvalues = axes.eigenvalues.repeat(self.outputs)
        self.target = (axes.basis @ axes.optimum.T).ravel()
        self.intercepts = np.arange(len(self.start)) // self.outputs == width - 1

    def in_modes(self, weights: Floats) -> Floats:
        return self._turned(weights, self.axes.basis)

    def sampler(self, setup: Setup, random: np.random.Generator) -> Sampler:
        """Rows are used as they were given: a sign would magnify the rounding of a rotated zero."""
        if (rows := self.axes.rows) and setup.problem.noise == "empirical":
            return row_sampler(rows.train, random)
        in_modes = noise_of(setup).sampler(self.eigenvalues, self.target, random)
        return lambda weights, size: self._turned(
            in_modes(self.in_modes(weights), size), self.axes.basis.T
        )

    def settings(self, lr: float, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return by_coordinate(lr, arguments, self.intercepts, lambda x: x.view(Iterates))

    def _turned(self, weights: Floats, rotation: Floats) -> Floats:
        matrices = weights.reshape(len(weights), rotation.shape[1], self.outputs)
        turned = np.tensordot(matrices, rotation, (1, 1)).mT
        return turned.reshape(len(weights), len(rotation) * self.outputs)
