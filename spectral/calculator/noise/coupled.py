"""What the models of noise that feeds on the error have in common.

The mean does not feel such noise, so the bias is summed as under additive noise.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array, Floats, Indices
from spectral.budget import COUPLED_TOLERANCE, Estimate
from spectral.calculator.held_out import held_out_loss
from spectral.calculator.noise.base import NodeRisks, Noise, Outcome
from spectral.calculator.setup import Setup
from spectral.calculator.terms import RiskTerms
from spectral.engine.batch import Start
from spectral.engine.choice import Choice, Rung
from spectral.engine.coupled import Feedback, Readout
from spectral.engine.precision import LADDER, RunQuantity
from spectral.engine.run import Run
from spectral.engine.solving import coupled_sums, enclosed_coupled_sums
from spectral.errors import SpectralError
from spectral.formulas.tables import Precision
from spectral.model.weights import SIGNAL, TEST_SIGNAL
from spectral.refinement import Evaluation, Itemwise, within
from spectral.sums.pieces import Piece
from spectral.work import Work


class Variances(NamedTuple):
    """Arrays by report."""

    total: Estimate
    on_test_rows: Floats
    """What the variance adds to their loss, if that was asked for."""
    work: Work


class CoupledNoise(Noise):
    weights = (SIGNAL,)

    @abstractmethod
    def variances(self, setup: Setup, run: Run, tested: bool) -> Variances: ...

    @abstractmethod
    def variance_by_node(
        self, setup: Setup, pieces: Sequence[Piece]
    ) -> tuple[Floats, Sequence[Piece], Work]:
        """As in `NodeRisks`."""

    def test_loss(self, setup: Setup, run: Run, bias: Floats) -> tuple[Floats, Work]:
        """Under test eigenvalues, from its bias. Models that need rows never have them."""
        raise NotImplementedError

    def outcome(
        self, setup: Setup, at: Sequence[int], *, tested: bool = False, proven: Sequence[Piece] = ()
    ) -> Outcome:
        run = setup.run.reporting(at)
        on_test = (TEST_SIGNAL,) if tested and not self.dataset else ()
        variance, on_test_rows, work = self.variances(setup, run, tested and not on_test)
        terms = RiskTerms(setup, run, self.weights + on_test, variance.value)
        sums, pieces, more = terms.summed(proven)
        found = Outcome(sums.map(itemgetter(0)), variance, work + more, None, pieces)
        if on_test:
            test_loss, more = self.test_loss(setup, run, sums.value[1])
            return found._replace(test_loss=test_loss, work=found.work + more)
        if not tested:
            return found
        return found._replace(test_loss=held_out_loss(setup, run, found.total, on_test_rows))

    def by_node(self, setup: Setup, pieces: Sequence[Piece]) -> NodeRisks:
        variance, pieces, work = self.variance_by_node(setup, pieces)
        (bias,), more = RiskTerms(setup, setup.run, self.weights).by_node(pieces)
        return NodeRisks(bias, variance, pieces, work + more)


class CoupledSums(RunQuantity):
    """[sum, report, 1], for weights [mode, sum]: half of each sum of the modes' variances.

    All modes are one item, since none can be followed without the others. With `by_mode`, each
    mode's own variance follows the sums.
    """

    def __init__(
        self,
        setup: Setup,
        run: Run,
        sides: list[Start],
        feedback: Feedback,
        weights: Floats,
        *,
        by_mode: bool = False,
    ) -> None:
        budget = setup.solver.budget.at_least(COUPLED_TOLERANCE)
        super().__init__(run, setup.solver._replace(budget=budget), 1)
        self.starts, self.sides, self.feedback = sides, len(sides), feedback
        self.weights, self.readout = weights, _readout(weights, by_mode)

    @property
    def modes(self) -> int:
        return len(self.weights)

    def solved(self) -> Itemwise:
        return within(self.solver.budget, self)

    def estimate(self, items: Indices, rung: Rung) -> Evaluation:
        choice = Choice(self.run, self.solver, rung, self.modes, self.sides)
        found, work = coupled_sums(choice, self.starts, self.feedback, self.readout)
        return Evaluation(found.map(lambda x: x.T[..., None]), work)

    def evaluate(self, items: Indices, level: int) -> Evaluation:
        found, work = super().evaluate(items, level)
        if LADDER[level].precision is not Precision.BALL or not self.feedback.reweighted:
            return Evaluation(found, work)
        # Balls have no perturbed trajectories, so the reweighted one is a run of its own.
        (signals, counts), moved = self.feedback.reweighted, copy(self)
        moved.feedback = self.feedback._replace(signals=signals, counts=counts, reweighted=None)
        if (sources := self.feedback.sources) is not None:
            moved.feedback = moved.feedback._replace(sources=sources[1:])
        other, more = moved.evaluate(items, level)
        apart = np.nan_to_num(np.abs(other.value - found.value))
        return Evaluation(found._replace(quadrature=apart), work + more)

    def enclosed(self, items: Indices) -> Array:
        if self.feedback.through:
            raise SpectralError(
                "This run is too ill-conditioned for empirical noise at this rank. Use a rate "
                "further from the edge of stability, or another model of noise."
            )
        sums = enclosed_coupled_sums(
            self.run, self.solver, self.starts, self.feedback, self.readout
        )
        return sums.T[..., None]

    def size(self, estimate: Estimate, level: int) -> Floats:
        """Only the sums are watched: a single node's share moves with its weight."""
        size = np.abs(estimate.value)
        size[self.weights.shape[1] :] = np.inf
        return size


def variance_of(found: Itemwise) -> Estimate:
    """The first of some coupled sums, by report."""
    first = found.estimate.map(lambda x: x[0, :, 0])
    return first._replace(value=np.maximum(first.value, 0))


def _readout(weights: Floats, by_mode: bool) -> Readout:
    def sums(variances: Array) -> Array:
        found = (variances[..., None] * weights).sum(axis=-2)
        return np.concatenate([found, variances], axis=-1) if by_mode else found

    return sums


def spectral_radius(
    linear: Callable[[Floats], Floats], start: Floats, roughly: bool = False
) -> float:
    """Of a map that keeps levels of noise positive, such as `start`.

    A long period crowds its eigenvalues, so digits are slow. `roughly` needs only the side of 1.
    """
    from scipy.sparse.linalg import LinearOperator, eigs

    # The added identity and two spare entries meet ARPACK's needs when the map is 0 or tiny.
    def shifted(flat: Floats) -> Floats:
        return np.asarray(flat + np.append(linear(flat[:-2].reshape(start.shape)), [0.0, 0.0]))

    operator = LinearOperator((start.size + 2,) * 2, shifted, dtype=np.float64)
    first = np.append(start, [1, 0])
    for share in (3e-2, 1e-3, 1e-10) if roughly else (1e-10,):
        (largest,) = eigs(operator, k=1, which="LR", v0=first, tol=share, return_eigenvectors=False)
        if abs((radius := float(largest.real) - 1) - 1) > 4 * share:
            break
    return radius
