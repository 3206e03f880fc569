"""Terms of modes that run uncoupled: the bias under any noise, and the variance under additive."""

from collections.abc import Sequence

import numpy as np

from spectral import limits
from spectral.arrays import Array, Floats, Indices
from spectral.budget import FAINT, Estimate
from spectral.calculator import panels
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.choice import LONG, Rung, Solver, check_work
from spectral.engine.precision import RunQuantity
from spectral.engine.run import Run
from spectral.engine.solving import uncoupled_moments
from spectral.formulas.tables import Precision
from spectral.model.weights import Weight
from spectral.refinement import Evaluation, within
from spectral.sums.interpolation import interpolated
from spectral.sums.pieces import Nodes, Piece, rules_of
from spectral.sums.total import Summand, Total, total
from spectral.work import Work

ADVICE = "Use a named schedule or a formula in place of listed rates, or a smaller dimension."
_REPORTS_AT_ONCE = 2**13
"""Every node has a value at every report, so a very dense curve takes a few passes."""
_FLAT = 2.0**-200
"""With rate × λ under this a mode moves as a flat one does, to all digits and in any run."""


def lifted(setup: Setup, eigenvalues: Floats) -> Floats:
    """The engine gives λ² times a variance, so a mode that is flat or nearly so has a stand-in."""
    top = setup.problem.largest_eigenvalue or 1
    return np.maximum(eigenvalues, _FLAT * top / max(top * setup.schedule.lr, 1))


def for_engine(setup: Setup, nodes: Nodes, weights: Sequence[Weight]) -> Nodes:
    """With these weights alone, and those of variances as counts, whose terms the engine gives."""
    named = {x: nodes.weights[x] for x in weights}
    if all(x.of_means or x.order for x in weights):
        return nodes._replace(weights=named)
    eigenvalues = lifted(setup, nodes.eigenvalues)
    for x in named:
        if not x.of_means:
            named[x] = named[x] * (nodes.eigenvalues ** (x.order / 2) / eigenvalues) ** 2
    return nodes._replace(eigenvalues=eigenvalues, weights=named)


class ModeMoments(RunQuantity):
    """[mean or variance, report, mode], as in `uncoupled_moments`."""

    def __init__(self, run: Run, solver: Solver, start: Start) -> None:
        super().__init__(run, solver, len(start.eigenvalues))
        self.start = start

    def estimate(self, items: Indices, rung: Rung) -> Evaluation:
        return uncoupled_moments(self.run, self.start.select(items), self.solver, rung)

    def enclosed(self, items: Indices) -> Array:
        from spectral.engine.stages import enclosed

        return enclosed.moments(self.run, *map(Precision.BALL.lift, self.start.select(items)))


class RiskTerms(Summand):
    """At each of a run's reports, half the squared mean for a weight of means, and half the
    variance for any other. `beside` is what else the total holds there.
    """

    def __init__(
        self, setup: Setup, run: Run, weights: tuple[Weight, ...], beside: Floats | float = 0.0
    ) -> None:
        self.setup, self.weights, self.outputs = setup, weights, len(run.reports)
        self.beside = np.where(beside < np.inf, beside, np.zeros(self.outputs))
        noisy = setup.problem.noise_variance and not all(x.of_means for x in weights)
        self.run = run if noisy else run.for_means
        self.solver = setup.solver if noisy else setup.solver._replace(means_only=True)

    def at(self, nodes: Nodes) -> ModeMoments:
        return _ModeRisks(self, nodes)

    def only(self, outputs: Indices) -> "RiskTerms":
        run = self.run.reporting([self.run.reports[index] for index in outputs])
        return RiskTerms(self.setup, run, self.weights, self.beside[outputs])

    def check_work(self, count: int) -> None:
        check_work(self.run, count, self.run.updates(LONG), ADVICE)

    def summed(self, proven: Sequence[Piece] = ()) -> Total:
        """Over the problem's modes. `proven` are pieces that summed a run like this one."""
        pieces, budget = panels.first_pieces(self.setup, proven), self.setup.solver.budget
        pieces = panels.ready_for_decay(self.setup, pieces)
        if self.outputs <= _REPORTS_AT_ONCE:
            return total(pieces, self, budget)
        groups = np.array_split(np.arange(self.outputs), -(-self.outputs // _REPORTS_AT_ONCE))
        estimates, found, works = zip(
            *(total(pieces, self.only(x), budget) for x in groups), strict=True
        )
        return Total(Estimate.joined(estimates), found[-1], sum(works, Work()))

    def by_node(self, pieces: Sequence[Piece]) -> tuple[Floats, Work]:
        """[weight, node]: what each adds to the sum at the last report."""
        nodes = Nodes.joined([piece.nodes() for piece in pieces])
        self.check_work(count := len(nodes.eigenvalues))
        budget, rules = self.setup.solver.budget, rules_of(pieces, self.weights)[0]
        each = interpolated(self, nodes, panels.rough_above(self.setup))
        found = within(budget._replace(negligible=budget.negligible / count), each)
        return np.where(rules == 0, 0, found.estimate.value[:, -1] * rules), found.work


class _ModeRisks(ModeMoments):
    """[weight, report, node]."""

    def __init__(self, terms: RiskTerms, nodes: Nodes) -> None:
        nodes = for_engine(terms.setup, nodes, terms.weights)
        start = Start.of(terms.run, nodes.eigenvalues, nodes.offsets)
        super().__init__(terms.run, terms.solver, start)
        self.beside, self.noise_variance = terms.beside, terms.setup.problem.noise_variance
        self.moments = [int(not weight.of_means) for weight in terms.weights]
        """For each weight, 0 for the mean or 1 for the variance."""
        self.weights = np.array([nodes.weights[weight] for weight in terms.weights])[:, None]
        self.factors = np.array([0.5, self.noise_variance / 2])[self.moments, None, None]

    def estimate(self, items: Indices, rung: Rung) -> Evaluation:
        found, work = super().estimate(items, rung)
        fields, weights = np.array(found), self.weights[..., items] * self.factors
        mean = Estimate._make(fields[:, 0])
        fields[:, 0] = mean.times(mean)
        fields = np.where(weights > 0, fields[:, self.moments] * weights, 0)
        return Evaluation(Estimate._make(fields).unless(~np.isfinite(fields).all(axis=0)), work)

    def enclosed(self, items: Indices) -> Array:
        mean, variance = super().enclosed(items)
        weights = Precision.BALL.lift(self.weights[..., items]) * self.factors
        return np.asarray(weights * np.array([mean * mean, variance])[self.moments])

    def size(self, estimate: Estimate, level: int) -> Floats:
        """A node's error counts against its own term or the mean of all, whichever is larger."""
        own = np.abs(estimate.value)
        size = np.maximum(own, (estimate.assured / own.shape[-1]).sum(axis=-1, keepdims=True))
        if level and self.run.updates() > limits.LISTED_RATES:  # no precision is left but that
            size = np.maximum(
                size, FAINT * (own.sum(axis=0) + self.beside[:, None] / own.shape[-1])
            )
        return np.asarray(size)
