"""Sums of the variances of modes that noise ties together, as one quantity to be settled."""

from typing import Any

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Floats, Indices
from spectral.calculator.nodes import tolerance_of
from spectral.calculator.setup import Setup
from spectral.engine.batch import NUDGES, SAFETY, Solver, Start, check_work
from spectral.engine.follow import LONG, follow
from spectral.engine.precision import Quantity, settle
from spectral.engine.run import Run
from spectral.engine.steps.coupled import Coupled, Feedback
from spectral.errors import SpectralError
from spectral.formulas.tables import Precision

TOLERANCE = 1e-11


class CoupledSums(Quantity):
    """[sum, report, 1]: half of each column of `readout` [mode, sum] times the modes' variances."""

    def __init__(
        self, setup: Setup, run: Run, sides: list[Start], feedback: Feedback, readout: Any
    ) -> None:
        self.run, self.sides, self.feedback, self.readout = run, sides, feedback, readout
        self.solver = setup.solver._replace(tolerance=max(tolerance_of(setup), TOLERANCE))
        self.floor = max(TOLERANCE * self.solver.negligible * setup.spectrum.risk_scale, 1e-300)
        self.doubt: Any = 0.0
        """[sum, report]: the error that more digits may not remove."""
        self.by_mode = np.zeros(0)

    def settled(self, advice: str) -> tuple[Floats, Floats]:
        """Values and errors [sum, report]."""
        check_work(self.run, len(self.readout), self.updates(True), advice)
        value, error = settle(self, 1)
        return value[..., 0], np.maximum(error[..., 0], self.doubt)

    def estimate(
        self, items: Indices, precision: Precision, solver: Solver
    ) -> tuple[Floats, Floats]:
        batch = self._followed(precision, solver)
        scale = 0.5 / np.array(self.run.divisors, dtype=np.float64) ** 2
        with np.errstate(all="ignore"):
            first = batch.sums[:, :1]
            parts = np.concatenate(
                [rounded(first), np.abs(rounded(batch.sums[:, 1:] - first))], axis=1
            )
            value, *differences = np.ldexp(parts.transpose(1, 2, 0) * scale, batch.exponents)
            self.by_mode = np.ldexp(rounded(batch.latest[0]) * scale[-1], batch.exponents[-1])
            errors = SAFETY * np.array(differences) + NUDGES[Precision.FLOAT] * np.abs(value)
            missed = batch.missed * np.abs(value)
        errors[:, ~np.isfinite(value)], value[np.isnan(value)] = np.inf, np.inf
        # The last copy has the doubt of the nodes' weights, if any, and the errors of blocks.
        self.doubt, weights = errors[-1], rounded(batch.weights)
        by_blocks = np.array_equal(weights[:, 0], weights[:, -1]) | (self.doubt <= missed)
        # `settle` allows a quarter of the tolerance, and the doubt may take all of it.
        error = np.maximum(errors[0], np.where(by_blocks, self.doubt / 4, 0))
        return value[..., None], error[..., None]

    def enclosed(self, items: Indices) -> Any:
        if self.feedback.through:
            raise SpectralError(
                "This run is too ill-conditioned for empirical noise at this rank. Use a rate "
                "further from the edge of stability, or another model of noise."
            )
        batch, self.doubt = self._followed(Precision.BALL, self.solver), 0.0
        divisors = 2 * np.array(self.run.divisors, dtype=object) ** 2
        self.by_mode = np.array(batch.latest[0] / divisors[-1], dtype=np.float64)
        return (batch.sums[:, 0].T / divisors)[..., None]

    def updates(self, blocks: bool) -> int:
        return self.run.updates(LONG if blocks and self.may_have_blocks else None, single=True)

    @property
    def may_have_blocks(self) -> bool:
        return len(self.sides) == 1

    def ball_updates(self) -> int:
        return coupled_ball_updates(self.run, len(self.readout))

    def _followed(self, precision: Precision, solver: Solver) -> Any:
        def sums(variances: Any) -> Any:
            return (variances[..., None] * self.readout).sum(axis=-2)

        return follow(Coupled(self.run, self.sides, self.feedback, sums, precision, solver))


def coupled_ball_updates(run: Run, modes: int) -> int:
    """Step by step the radii grow, so the precision has to grow with the run."""
    by_step = (20 + 4 * modes) * max(1, run.system.size**2 // 4)
    return run.steps * by_step * (1 + run.steps // 500)
