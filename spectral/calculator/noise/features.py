"""Features that are independent in the eigenbasis, which tie the modes only through their sum.

With m_j = λ_j·E x_j², mode j's gradient noise has the variance λ_j·(σ² + Σ m + own·m_j)/batch size.
With several outputs the sum is over one output's modes, so on average it is that share of all.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.calculator import nodes
from spectral.calculator.noise.base import Noise, Sampler, Variances, least_squares
from spectral.calculator.noise.coupled import CoupledSums
from spectral.calculator.noise.covariances import between_modes
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine.batch import SAFETY, Start
from spectral.engine.cycles import Cycles
from spectral.engine.frozen import Frozen
from spectral.engine.gradients.adjoint import Weighted
from spectral.engine.run import Run
from spectral.engine.steps.coupled import Feedback
from spectral.errors import SpectralError
from spectral.model.spectra import Exponential, Listed
from spectral.sums.cover import cover
from spectral.sums.pieces import Direct, Panel, Piece, weighted_nodes

_ADVICE = "Use a named schedule or a formula in place of listed rates, or additive noise."


class _IndependentFeatures(Noise):
    own: ClassVar[float]
    """What a mode's own second moment adds to its noise, beside its part in the sum."""

    @abstractmethod
    def draw(self, random: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """Features of variance 1."""

    def variances(self, setup: Setup, run: Run, *, by_mode: Sequence[Piece] = ()) -> Variances:
        test = self.dataset and self.dataset.test
        sums, (value, error), pieces = self._followed(setup, run, by_mode, every_mode=bool(test))
        tested = (
            value[-1] + between_modes(setup, run, value[-1])
            if test and run.steps and not by_mode
            else np.zeros(len(run.reports))
        )
        return Variances(np.maximum(value[0], 0), error[0], tested, sums.by_mode, pieces)

    def sums(
        self, setup: Setup, run: Run, start: Start, signals: Any, counts: Any, floor: Any
    ) -> CoupledSums:
        """Of these modes, or of nodes with weights for each copy."""
        readout = np.ones((len(start.eigenvalues), 1))
        own = self._own(np.atleast_2d(counts)[0])
        feedback = Feedback(signals, counts / self.outputs, own, floor * self.outputs)
        return CoupledSums(setup, run, [start], feedback, readout)

    def gain(self, frozen: Frozen | Cycles, *, roughly: bool = False) -> float:
        """A mode settles at m = g·(Σ m + own·m), where g is its gain under unit noise."""
        eigenvalues, counts = self._counted
        if counts is None:
            return math.inf if frozen.passed.any() else 0.0
        gains = frozen.gains(eigenvalues)
        if not np.isfinite(gains).all() or ((slack := 1 - self._own(counts) * gains) <= 0).any():
            return math.inf
        return float(np.max(gains / slack @ counts)) / self.outputs

    def weighted(self, setup: Setup) -> list[Weighted]:
        _, _, pieces = self._followed(setup, setup.run, every_mode=False)
        eigenvalues, _, (signals, counts), offsets = weighted_nodes(pieces)
        own = self._own(counts) + 0 * counts
        levels = np.array([counts * self.variance, counts / self.outputs, own])
        return [Weighted([Start.of(setup.run, eigenvalues, offsets)], signals, levels)]

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        optimum, roots = target.reshape(-1, self.outputs), np.sqrt(eigenvalues[:: self.outputs])

        def example(runs: int) -> tuple[Floats, Floats]:
            features = roots * self.draw(random, (runs, len(roots)))
            noise = random.normal(0, math.sqrt(self.variance), (runs, self.outputs))
            return features[:, None], (features @ optimum + noise)[:, None]

        return lambda weights, size: least_squares(
            weights, (example(len(weights)) for _ in range(size))
        )

    def _followed(
        self, setup: Setup, run: Run, first: Sequence[Piece] = (), *, every_mode: bool
    ) -> tuple[CoupledSums, tuple[Floats, Floats], list[Piece]]:
        """On nodes, refined until a copy of the run whose weights are off by their doubt agrees."""
        pieces: list[Piece] = [Direct(setup.spectrum)]
        if not (every_mode or self._shares_differ):
            pieces = list(first) or nodes.first_pieces(setup)
        while True:
            if (size := sum(piece.size for piece in pieces)) > limits.COUPLED_MODES:
                raise SpectralError(
                    f"{self.name} noise couples the modes, and {count_text(size)} would have to be "
                    f"followed one by one, past the limit of {limits.COUPLED_MODES:,}. Use "
                    "additive noise, less momentum or a smaller dim."
                )
            modes, doubted = weighted_nodes(pieces), weighted_nodes(pieces, 1 / SAFETY)
            signals, counts = np.stack([modes.weights, modes.weights, doubted.weights], axis=1)
            start = Start.of(run, modes.eigenvalues, modes.offsets)
            sums = self.sums(setup, run, start, signals, counts, self.variance)
            if self.dataset and self.dataset.test:
                tested = np.resize(self.dataset.test_weights, size) * every_mode
                sums.readout = np.column_stack([sums.readout, tested])
            if (
                not self.variance
                and run.steps
                and run.frozen.stable(modes.eigenvalues).all()
                and self.gain(run.frozen) < 1
            ):
                sums.feedback = sums.feedback._replace(negligible=sums.floor / size / 1e3)
            value, error = sums.settled(_ADVICE)
            good = np.isinf(value[0]) | (error[0] <= sums.solver.tolerance * value[0] + sums.floor)
            if good.all() or not any(isinstance(piece, Panel) for piece in pieces):
                return sums, (value, error), pieces
            pieces = [x for p in pieces for x in (p.refined() if isinstance(p, Panel) else [p])]

    def _own(self, counts: Any) -> Any:
        """A mode is left out of its own noise only as far as it counts in the sum."""
        return np.where(counts < -self.own, -counts, self.own) if self._shares_differ else self.own

    @cached_property
    def _shares_differ(self) -> bool:
        weights = self.spectrum.weights if isinstance(self.spectrum, Listed) else np.ones(1)
        return bool(((weights > 0) & (weights < -self.own)).any())

    @cached_property
    def _counted(self) -> tuple[Floats, Any]:
        """Eigenvalues and counts for a sum of terms that are linear in small λ. None diverges."""
        spectrum = self.spectrum
        if isinstance(spectrum, Listed):
            moving = (spectrum.eigenvalues > 0) & (spectrum.weights > 0)
            return spectrum.eigenvalues[moving], spectrum.weights[moving]
        plain = spectrum.with_unit_target()
        endless = spectrum.size == math.inf and not isinstance(spectrum, Exponential)
        if endless and (spectrum.falloff, getattr(spectrum, "c", 0)) <= (1, 1):
            return np.zeros(0), None
        by_signal = endless and plain.power == 1
        plain = plain if by_signal else plain.part(0, limits.DIMENSION)
        found = weighted_nodes(
            cover(plain, compress=True, still_below=1e-12 * plain.largest_eigenvalue)
        )
        return found.eigenvalues, found.weights[
            0
        ] / found.eigenvalues if by_signal else found.weights[1]


class Gaussian(_IndependentFeatures):
    name, own = "gaussian", 1.0

    def draw(self, random: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return random.standard_normal(shape)


class Rademacher(_IndependentFeatures):
    name, own = "rademacher", -1.0

    def draw(self, random: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return random.choice([-1.0, 1.0], shape)
