"""A cheaper model of noise finds the valley, and a few true runs correct it to the bottom.

What it misses counts as a factor on its variance, which changes slowly with the rate.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from spectral.analysis.rate_line import RateLine
from spectral.analysis.search import LineSearch, Probe
from spectral.calculator.noise import noise_of
from spectral.calculator.setup import Setup
from spectral.calculator.terms import RiskTerms
from spectral.model.weights import SIGNAL

_WORTH_GUIDING = 10**8
"""In steps × rows × rank². A smaller run takes no longer than one of its guide."""
_LIKE = 10.0
"""A guide whose variance is off by more than this factor cannot rule out other valleys."""
_MOST_CORRECTIONS = 6
"""Each about squares the error, so a guide that needs more is not converging."""
_APART, _REACH = 1e-3, 1.0
"""On the line: two samples this far apart show the factor's slope, which holds about so far."""


def guide_for(setup: Setup) -> Setup | None:
    """The same run under the nearest model of noise that takes steps in blocks, if that pays."""
    data = setup.problem.dataset
    if data and noise_of(setup).stepwise and setup.run.steps * data.step_cost > _WORTH_GUIDING:
        return replace(setup, problem=setup.problem.with_noise("rademacher"))
    return None


def least_risk_of(setup: Setup) -> float:
    """A floor under the risk, for which no model of noise has to be run."""
    if setup.training.modelled:  # there even the mean depends on the model
        return 0.0
    return float(RiskTerms(setup, setup.run, (SIGNAL,)).summed().estimate.assured[0, 0])


def has_one_valley(line: LineSearch) -> bool:
    values = np.array([line.samples[point].value for point in sorted(line.samples)])
    bottom, level = values.argmin(), 1 + line.slack
    walls = values[bottom::-1], values[bottom:]
    return all((x >= np.maximum.accumulate(x) / level).all() for x in walls)


def follow(guide: RateLine, rates: RateLine, precision: float) -> bool:
    """Sample `rates` down to the bottom of the guide's valley. False if the guide is no good."""
    point, logs = guide.best, {}
    for _ in range(_MOST_CORRECTIONS):
        true, guessed = rates(point), guide(point)
        if not guessed.smooth / _LIKE < true.value - guessed.rough < guessed.smooth * _LIKE:
            return False
        logs[point] = math.log((true.value - guessed.rough) / guessed.smooth)
        corrected = _Corrected(guide, logs)
        corrected.descend(precision)
        if not has_one_valley(corrected):
            return False
        point = corrected.best
        if len(logs) == 1:
            if abs(point - guide.best) < _APART:
                point = guide.best + (_APART if guide.best + _APART < guide.high else -_APART)
        elif point in logs or corrected.doubt < precision:
            rates.record(point, corrected(point))
            return True
    return False


class _Corrected(LineSearch):
    """The guide with its variance times a factor, whose `logs` are known at some points."""

    def __init__(self, guide: RateLine, logs: dict[float, float]) -> None:
        super().__init__(self._sample, guide.low, guide.high, guide.bounds, guide.grain)
        self.guide, self.known, self.logs = guide, np.array(list(logs)), list(logs.values())
        self.factor = Polynomial.fit(self.known - self.known[0], self.logs, len(logs) - 1, [])
        for point in list(guide.samples):
            self(point)

    def descend(self, precision: float) -> None:
        """The guide's samples crowd around its own bottom, so they cannot be used to `polish`."""
        from scipy.optimize import minimize_scalar

        best = self.best
        higher = [x for x, own in self.samples.items() if own.value > self.least * (1 + precision)]
        low = max((x for x in higher if x < best), default=self.low)
        high = min((x for x in higher if x > best), default=self.high)
        options: Any = {"xatol": math.sqrt(precision) / 10}
        minimize_scalar(lambda x: self(x).value, bounds=(low, high), options=options)

    @property
    def doubt(self) -> float:
        """The share by which the true bottom may lie under the true value at the best point.

        The factor's first unknown coefficient is taken to be as large as its log and its slope.
        """
        offsets = self.known - self.best
        tilt = np.abs(self.factor.coef[:2]).sum() * Polynomial.fromroots(offsets).deriv()(0)
        rises = np.array([self(x).value / self.least - 1 for x in self.known])
        curvature = np.mean(2 * rises / offsets**2)
        return float(tilt**2 / (2 * curvature)) if curvature > 0 else math.inf

    def _sample(self, point: float) -> Probe:
        near = min(max(point, self.known.min() - _REACH), self.known.max() + _REACH)
        change = np.clip(self.factor(near - self.known[0]), min(self.logs) - 1, max(self.logs) + 1)
        guessed = self.guide(point)
        return Probe(guessed.rough, guessed.smooth * math.exp(change))
