"""How far single runs scatter around the expected risk."""

import math
from operator import itemgetter
from typing import Unpack

import numpy as np

from spectral.arrays import Indices
from spectral.budget import NEGLIGIBLE, TOLERANCE
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.panels import first_pieces
from spectral.calculator.risks import final_risk
from spectral.calculator.setup import Setup
from spectral.calculator.terms import RiskTerms
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.weights import COUNT, SIGNAL
from spectral.refinement import Evaluation, Quantity
from spectral.schedules import Schedule
from spectral.sums.pieces import Nodes
from spectral.sums.total import Summand, total


@takes_run_options()
def risk_deviation(
    problem: Problem, schedule: Schedule, method: Method = SGD, **options: Unpack[RunOptions]
) -> float:
    """How far the final excess loss of a single run scatters around its expectation.

    The problem's noise must be additive, and is taken to be Gaussian.

    Returns:
        The standard deviation. Its square is Σ (4·b·v + 2·v²) over the modes' biases b and
        variances v.
    """
    setup = Setup.of(problem, schedule, method, **options)
    if problem.noise != "additive":
        raise SpectralError("The exact deviation needs additive noise. For others, use simulate.")
    if setup.training.modelled:
        raise SpectralError(
            "The exact deviation needs independent batches. With shuffle, use simulate."
        )
    drawn = (
        problem.dataset.deviations.any() if problem.dataset else problem.start_spread is not None
    )
    if problem.spectrum.noise is not None or drawn:
        raise SpectralError(
            "The exact deviation needs a fixed start and no noise eigenvalues. Use simulate."
        )
    result = final_risk(setup)
    if not result.variance or result.total == math.inf:
        return result.variance and math.inf
    summand = _SquaredDeviation(setup, result.total, result.variance)
    budget = setup.solver.budget._replace(negligible=NEGLIGIBLE / TOLERANCE)
    relative = total(first_pieces(setup), summand, budget).estimate.value.sum()
    return math.sqrt(relative) * math.sqrt(result.total) * math.sqrt(result.variance)


class _SquaredDeviation(Summand):
    """In units of total·variance, since the square itself can leave the float range."""

    weights = SIGNAL, COUNT

    def __init__(self, setup: Setup, risk: float, variance: float) -> None:
        self.terms, self.units = RiskTerms(setup, setup.run, self.weights), (risk, variance)

    def at(self, nodes: Nodes) -> Quantity:
        return _Products(self, nodes)

    def check_work(self, count: int) -> None:
        self.terms.check_work(count)


class _Products(Quantity):
    def __init__(self, summand: _SquaredDeviation, nodes: Nodes) -> None:
        once = dict.fromkeys(summand.weights, np.ones_like(nodes.eigenvalues))
        self.each, self.units = summand.terms.at(nodes._replace(weights=once)), summand.units
        self.count = self.each.count
        self.weights = np.array([[4 * nodes.weights[SIGNAL]], [2 * nodes.weights[COUNT]]])

    def evaluate(self, items: Indices, level: int) -> Evaluation:
        (each, work), (risk, variance) = self.each.evaluate(items, level), self.units
        parts = each.map(lambda x: self.weights[..., items] * x / risk)
        found = parts.times(each.map(itemgetter(1)).map(lambda x: x / variance))
        found = found.map(lambda x: np.where(np.isnan(x), 0, x))  # an overflow times exactly zero
        return Evaluation(
            found.unless(np.isinf(each.rounding) & (self.weights[..., items] > 0)), work
        )

    def level_above(self, level: int, count: int) -> int | None:
        return self.each.level_above(level, count)
