"""Empirical noise under shuffled epochs, in which each row acts once."""

from collections.abc import Sequence

from spectral.budget import Estimate
from spectral.calculator.noise.base import Adjoint, NodeRisks, Outcome
from spectral.calculator.noise.empirical import Empirical
from spectral.calculator.noise.shuffled.gradient import ShuffledGradient
from spectral.calculator.noise.shuffled.risks import shuffled_risks
from spectral.calculator.setup import Setup
from spectral.sums.pieces import Piece
from spectral.work import Work


class ShuffledRows(Empirical):
    """It steps in plain floats, since as a model it has far fewer digits than they do."""

    def outcome(
        self, setup: Setup, at: Sequence[int], *, tested: bool = False, proven: Sequence[Piece] = ()
    ) -> Outcome:
        (bias, variance), rounding, test_loss, _ = shuffled_risks(setup, at)
        parts = Estimate.exact(bias), Estimate.exact(variance)._replace(rounding=rounding)
        return Outcome(*parts, self._work(at[-1]), test_loss if tested else None)

    def by_node(self, setup: Setup, pieces: Sequence[Piece]) -> NodeRisks:
        bias, variance = shuffled_risks(setup, [setup.schedule.steps]).by_mode
        return NodeRisks(bias, variance, pieces, self._work(setup.schedule.steps))

    def adjoint(self, setup: Setup) -> Adjoint:
        gradient = ShuffledGradient(setup)
        return Adjoint(gradient.run, True, lambda _, table: gradient(table))

    def _work(self, steps: int) -> Work:
        return Work(passes=1, nodes=self.dataset.rank, steps=steps)
