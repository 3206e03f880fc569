"""Noise of a fixed level σ², which leaves the modes independent."""

from collections.abc import Sequence

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.independent import RiskTerms, summed
from spectral.calculator.noise.base import Noise, Sampler
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.cycles import Cycles
from spectral.engine.frozen import Frozen
from spectral.engine.gradients.adjoint import Weighted
from spectral.engine.run import Run
from spectral.sums.pieces import Piece, weighted_nodes

_MODES_AT_ONCE = 2**11


class Additive(Noise):
    name, couples = "additive", False

    def variances(self, setup: Setup, run: Run, *, by_mode: Sequence[Piece] = ()) -> None:
        return None

    def gain(self, frozen: Frozen | Cycles, *, roughly: bool = False) -> float:
        return 0.0

    def weighted(self, setup: Setup) -> list[Weighted]:
        """The nodes that sum this setup's own run."""
        nodes = weighted_nodes(summed(setup, RiskTerms(setup, setup.run, self.variance)).pieces)
        groups = []
        for first in range(0, len(nodes.eigenvalues), _MODES_AT_ONCE):
            eigenvalues, _, (signals, counts), offsets = nodes.select(
                slice(first, first + _MODES_AT_ONCE)
            )
            levels = np.outer([self.variance, 0, 0], counts)
            groups.append(Weighted([Start.of(setup.run, eigenvalues, offsets)], signals, levels))
        return groups

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        def gradient(weights: Floats, batch_size: int) -> Floats:
            deviations = np.sqrt(eigenvalues * self.variance / batch_size)
            noise = deviations * random.standard_normal(weights.shape)
            return np.asarray(eigenvalues * (weights - target) + noise)

        return gradient
