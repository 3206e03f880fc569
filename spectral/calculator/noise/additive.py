"""Noise of a fixed level σ², which leaves the modes uncoupled."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from spectral.arrays import Array, Floats, Indices
from spectral.calculator.exact_modes import enclosed_terms
from spectral.calculator.held_out import held_out_loss
from spectral.calculator.noise.base import Adjoint, NodeRisks, Noise, Outcome, Sampler
from spectral.calculator.noise.draws import normals
from spectral.calculator.setup import Setup
from spectral.calculator.terms import RiskTerms, for_engine
from spectral.engine.batch import Start
from spectral.engine.gradients import readouts
from spectral.engine.gradients.adjoint import Weighted
from spectral.engine.run import Repeated
from spectral.model.problem import Problem
from spectral.model.weights import SIGNAL, TEST_NOISE, TEST_SIGNAL
from spectral.sums.pieces import Piece, weighted_nodes

_MODES_AT_ONCE = 2**11
"""In a gradient, whose states they bound."""
_SHORT_STAGE = 64
"""Up to this mean length, a gradient takes stages quicker step by step."""


class Additive(Noise):
    couples = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.weights = SIGNAL, self.floor_weight

    def outcome(
        self, setup: Setup, at: Sequence[int], *, tested: bool = False, proven: Sequence[Piece] = ()
    ) -> Outcome:
        run = setup.run.reporting(at)
        on_test = (TEST_SIGNAL, TEST_NOISE) if tested and not self.dataset else ()
        sums, pieces, work = RiskTerms(setup, run, self.weights + on_test).summed(proven)
        found = Outcome(sums.map(itemgetter(0)), sums.map(itemgetter(1)), work, None, pieces)
        if on_test:
            with np.errstate(over="ignore"):
                return found._replace(test_loss=sums.value[2:].sum(axis=0))
        return found._replace(test_loss=held_out_loss(setup, run, found.total)) if tested else found

    def by_node(self, setup: Setup, pieces: Sequence[Piece]) -> NodeRisks:
        (bias, variance), work = RiskTerms(setup, setup.run, self.weights).by_node(pieces)
        return NodeRisks(bias, variance, pieces, work)

    def enclosed(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        bias, variance = enclosed_terms(setup, bits)
        return bias, variance

    def enclosed_test_loss(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        bias, variance = enclosed_terms(setup, bits, tested=True)
        return bias, variance

    def adjoint(self, setup: Setup) -> Adjoint:
        """On the nodes that sum this setup's own run."""
        run, groups = setup.run, []
        nodes = weighted_nodes(self.outcome(setup, run.reports).pieces)
        nodes = for_engine(setup, nodes, self.weights)
        for first in range(0, len(nodes.eigenvalues), _MODES_AT_ONCE):
            eigenvalues, _, weights, offsets = nodes.select(slice(first, first + _MODES_AT_ONCE))
            levels = np.outer([self.variance, 0, 0], weights[self.floor_weight])
            groups.append(Weighted([Start.of(run, eigenvalues, offsets)], weights[SIGNAL], levels))
        varies = any(segment.smooth or segment.period > 1 for segment in run.segments)
        single = varies or run.steps <= _SHORT_STAGE * len(setup.schedule.stages.counts)
        return Adjoint.over(setup, readouts.risk_and_gradient, groups, single=single)

    def gain(self, repeated: Repeated, *, roughly: bool = False) -> float:
        return 0.0

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        levels = eigenvalues if (own := self.noise_eigenvalues()) is None else own

        deviations = np.sqrt(levels * self.variance)

        def gradient(weights: Floats, batch_size: int | Indices) -> Floats:
            found, errors = normals(random, *weights.shape), weights - target
            found *= deviations * batch_size**-0.5
            errors *= eigenvalues
            return np.add(found, errors, out=found)

        return gradient
