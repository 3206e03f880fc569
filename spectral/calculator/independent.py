"""Terms of modes that run independently: the bias under any noise, and additive variance."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.calculator import nodes
from spectral.calculator.setup import Setup
from spectral.engine import follow
from spectral.engine.batch import TOLERANCE, Solver, Start
from spectral.engine.precision import Quantity, settle
from spectral.engine.run import Run
from spectral.formulas.tables import Precision
from spectral.sums import adaptive
from spectral.sums.adaptive import Summand, Terms, Total
from spectral.sums.pieces import Modes, Piece

_FAINT = 1e-6
"""On a very long run, a part below this share of the total may have fewer digits of its own."""


class Moments(Quantity):
    """[mean or variance, report, mode], as in `follow.Estimate`."""

    def __init__(self, run: Run, start: Start, solver: Solver) -> None:
        self.run, self.start, self.solver = run, start, solver

    def estimate(
        self, items: Indices, precision: Precision, solver: Solver
    ) -> tuple[Floats, Floats]:
        return follow.estimate(self.run, self.start.select(items), precision, solver)

    def enclosed(self, items: Indices) -> Any:
        from spectral.engine.stages import enclosed

        return enclosed.moments(self.run, *map(Precision.BALL.lift, self.start.select(items)))


class ModeTerms(Moments):
    """[bias or variance, report, mode], with the modes' weights."""

    beside: Any = 0.0
    """[report, 1]: a mode's share of any variance that is computed elsewhere."""

    def __init__(self, run: Run, modes: Modes, noise_variance: float, solver: Solver) -> None:
        run = run if noise_variance else run.for_means
        super().__init__(run, Start.of(run, modes.eigenvalues, modes.offsets), solver)
        self.weights, self.factors = modes.weights, np.array([[0.5], [noise_variance / 2]])

    def estimate(self, items: Any, precision: Precision, solver: Solver) -> tuple[Floats, Floats]:
        (mean, variance), (mean_error, error) = super().estimate(items, precision, solver)
        weights = (self.factors * self.weights[:, items])[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            value = weights * np.array([mean * mean, variance])
            error = weights * np.array([(2 * np.abs(mean) + mean_error) * mean_error, error])
        return Terms.checked(value, error, weights)

    def tolerable(self, value: Floats) -> Any:
        return _FAINT * self.solver.tolerance * (value.sum(axis=0) + self.beside)

    def enclosed(self, items: Indices) -> Any:
        mean, variance = super().enclosed(items)
        weights = Precision.BALL.lift(self.weights[:, items]) * self.factors
        return weights[:, None] * np.array([mean * mean, variance])


class RiskTerms(Summand):
    """A mode's bias and variance at each of a run's reports.

    Under coupled noise it has no variance, and `coupled` has the total one at each report.
    """

    def __init__(self, setup: Setup, run: Run, noise_variance: float, coupled: Any = 0.0) -> None:
        self.setup, self.run, self.noise_variance = setup, run, noise_variance
        self.outputs = len(run.reports)
        self.coupled = coupled + np.zeros(self.outputs)
        self.solver = setup.solver._replace(tolerance=nodes.tolerance_of(setup))
        self.floor = max(TOLERANCE * self.solver.negligible * setup.spectrum.risk_scale, 1e-305)

    def only(self, outputs: Indices) -> "RiskTerms":
        run = self.run.reporting([self.run.reports[index] for index in outputs])
        return RiskTerms(self.setup, run, self.noise_variance, self.coupled[outputs])

    def of(self, modes: Modes) -> ModeTerms:
        terms = ModeTerms(self.run, modes, self.noise_variance, self.solver)
        terms.floor = self.floor / 2**30
        return terms

    def estimate(self, modes: Modes) -> Terms:
        return Terms(*self.of(modes).estimate(slice(None), Precision.FLOAT, self.solver))

    def exact(self, modes: Modes, negligible: Floats) -> Terms:
        terms, count = self.of(modes), len(modes.eigenvalues)
        terms.negligible = negligible
        # A small share, since a sum may ask several times.
        terms.beside = np.nan_to_num(self.coupled, posinf=0)[:, None] / (16 * count)
        return Terms(*settle(terms, count, Precision.WIDE))

    def check_work(self, count: int) -> None:
        follow.check_independent_work(self.run, count, self.solver)


def summed(setup: Setup, summand: Summand, proven: Sequence[Piece] = ()) -> Total:
    """The sum over the problem's modes of terms that come from this setup's run."""
    pieces = nodes.ready_for_decay(setup, nodes.first_pieces(setup, proven), summand.floor)
    return adaptive.total(pieces, summand, nodes.tolerance_of(setup))
