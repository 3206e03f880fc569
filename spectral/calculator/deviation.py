"""How far single runs scatter around the expected risk."""

import math

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.additive import RiskTerms, summed
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem
from spectral.schedules import Schedule
from spectral.sums.adaptive import Summand, Terms
from spectral.sums.pieces import Modes


def risk_deviation(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: int = 1,
    average_last: int | None = None,
    engine: str = "auto",
) -> float:
    """The standard deviation of one run's final excess risk, if the additive noise is Gaussian.

    Its square is Σ (4·b·v + 2·v²) over the modes' biases b and variances v.
    """
    setup = Setup(problem, schedule, method, batch_size, average_last, engine)
    if problem.noise != "additive":
        raise SpectralError("The exact deviation needs additive noise. For others, use simulate.")
    return math.sqrt(sum(summed(setup, _SquaredDeviation(setup)).value[:, 0].tolist()))


class _SquaredDeviation(Summand):
    _FACTORS = np.array([[4], [2]])

    def __init__(self, setup: Setup) -> None:
        self.risk = RiskTerms(setup, setup.run(), setup.noise_variance)
        self.floor = max(self.risk.floor * setup.problem.spectrum.risk_scale, self.floor)

    def estimate(self, modes: Modes) -> Terms:
        value, error = self.risk.estimate(_each_once(modes))
        weights = (self._FACTORS * modes.weights)[:, None]
        spread = weights * (error * (value[1] + error[1]) + value * error[1])
        return Terms.checked(weights * value * value[1], spread, weights)

    def exact(self, modes: Modes) -> Floats:
        value = self.risk.exact(_each_once(modes))
        terms = (self._FACTORS * modes.weights)[:, None] * value * value[1]
        return np.where(np.isnan(terms), 0, terms)  # an overflow times a factor of exactly zero

    def check_work(self, nodes: int) -> None:
        self.risk.check_work(nodes)


def _each_once(modes: Modes) -> Modes:
    return modes._replace(weights=np.ones_like(modes.weights))
