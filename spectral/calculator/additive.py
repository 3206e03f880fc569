"""Bias and variance under additive noise, where the modes are independent."""

import math

import numpy as np

from spectral import progress
from spectral.arrays import Floats, Indices
from spectral.calculator.setup import TOLERANCE, Setup
from spectral.engine import propagate
from spectral.engine.run import Run
from spectral.sums import adaptive
from spectral.sums.adaptive import Summand, Terms, Total
from spectral.sums.cover import cover
from spectral.sums.pieces import Modes

INFINITE_TOLERANCE = 1e-9
NEGLIGIBLE = 1e-30
"""Down to this share of the initial risk, a part keeps its relative accuracy."""


class RiskTerms(Summand):
    """A mode's bias and variance at each of a run's reports."""

    def __init__(self, setup: Setup, run: Run, noise_variance: float) -> None:
        self.run, self.engine, self.outputs = run, setup.engine, len(run.reports)
        self.factors = np.array([[0.5], [noise_variance / 2]])
        self.floor = max(TOLERANCE * NEGLIGIBLE * setup.problem.spectrum.risk_scale, 1e-305)

    def estimate(self, modes: Modes, wide: bool = False) -> Terms:
        mean, variance, mean_error, error = propagate.estimate(
            self.run, modes.eigenvalues, self.engine, wide=wide
        )
        weights = (self.factors * modes.weights)[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            value = weights * np.array([mean * mean, variance])
            error = weights * np.array([(2 * np.abs(mean) + mean_error) * mean_error, error])
        return Terms.checked(value, error, weights)

    def exact(self, modes: Modes) -> Floats:
        count = len(modes.eigenvalues)
        value, left = np.empty((2, self.outputs, count)), np.ones(count, dtype=bool)
        if propagate.worth_widening(self.run, count, self.engine):
            width = max(64, 2**14 // self.outputs)
            for first in progress.track(range(0, count, width), "High precision"):
                own = slice(first, first + width)
                value[..., own], error = self.estimate(modes.select(own), wide=True)
                settled = error <= TOLERANCE / 100 * value[..., own] + self.floor / 2**30
                left[own] = ~settled.all(axis=(0, 1))
        if left.any():
            value[..., left] = self._in_balls(modes.select(left))
        return value

    def _in_balls(self, modes: Modes) -> Floats:
        from spectral.engine import balls

        def measure(chosen: Indices) -> balls.Balls:
            outcome = balls.propagate(self.run, balls.from_floats(modes.eigenvalues[chosen]))
            weights = balls.from_floats(modes.weights[:, chosen]) * self.factors
            return weights[:, None] * np.array([outcome.mean * outcome.mean, outcome.variance])

        count = len(modes.eigenvalues)
        return balls.to_floats(balls.enclose(self.run, count, measure, floor=self.floor / 2**30))

    def check_work(self, nodes: int) -> None:
        propagate.check_work(self.run, nodes)


def summed(setup: Setup, summand: Summand) -> Total:
    """The sum over the problem's modes of terms that come from this setup's run."""
    spectrum = setup.problem.spectrum
    pieces = cover(
        spectrum,
        compress=setup.compress,
        rough_above=resonant_above(setup),
        still_below=_still_below(setup) if spectrum.size == math.inf else math.inf,
    )
    tolerance = max(setup.tolerance, INFINITE_TOLERANCE if spectrum.size == math.inf else 0)
    return adaptive.total(pieces, summand, tolerance)


def resonant_above(setup: Setup) -> float:
    """A rate that rises more than once can pump a ringing mode, in a band too narrow for nodes."""
    changes = np.diff(setup.schedule.stages.rates)
    rising = changes[changes != 0] > 0
    if not setup.method.beta or np.count_nonzero(rising[1:] > rising[:-1]) + rising[:1].sum() < 2:
        return math.inf
    # Modes ring from rate·λ = (1 − √β)², which is at least δ²/4.
    return (1 - abs(setup.method.momentum)) ** 2 / 4 / setup.schedule.lr


def _still_below(setup: Setup) -> float:
    """No mode under this eigenvalue moves by more than 1e-11 of its way."""
    rates, counts = setup.schedule.stages
    memory = min(setup.schedule.steps, 1 / max(min(setup.method.gap, 1), 1e-300))
    with np.errstate(over="ignore"):
        reach = float(rates @ counts) * memory
    return 1e-11 / reach if reach else math.inf
