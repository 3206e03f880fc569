"""The quadratic problem and the method that stand for a training run, from ten numbers.

Signal and noise each follow a power law over the eigenvalues, up to a soft cut-off. A *point*
holds the ten in the units of the fitted curves, most as logarithms.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spectral import schedules
from spectral.arrays import Floats
from spectral.calculator.setup import Setup
from spectral.calculator.terms import RiskTerms
from spectral.errors import SpectralError
from spectral.model.methods import Method, update_rule
from spectral.model.problem import Problem
from spectral.model.weights import COUNT, SIGNAL
from spectral.refinement import Itemwise
from spectral.schedules import Schedule
from spectral.sums.pieces import Direct

_EIGENVALUES = 0.5 * np.exp(-0.75 * np.arange(64))
"""From a mode that the peak rate learns in a step or two, to one that 2^64 steps hardly move."""
_LEAST_SHARE, _LEAST_LOG_WEIGHT = 1e-12, -200
_FURTHEST = 1e6


class Prior(NamedTuple):
    """But for `unit`, the numbers are about the logarithm if the parameter is `logarithmic`."""

    unit: str | None
    logarithmic: bool
    usual: float
    spread: float
    """With `usual`, a weak normal prior."""
    low: float
    high: float
    resolution: float
    """With a standard error above this, the parameter is called undetermined."""


PARAMETERS = {
    "floor": Prior("loss", False, 0.7, 1, 0, 2, 0.05),
    "signal": Prior("loss", True, -2, 3, -25, 8, 0.35),
    "signal_exponent": Prior(None, True, -0.7, 1, -4, 2, 0.15),
    "head_start": Prior("steps", True, -4, 3, -20, 4, 0.35),
    "early_signal": Prior(None, True, -9, 2, -50, 4, 0.35),
    "noise": Prior("loss", True, -3.5, 3, -25, 8, 0.35),
    "noise_exponent": Prior(None, True, 0, 0.7, -3, 2.5, 0.15),
    "noise_memory": Prior("steps", True, -4.5, 3, -20, 4, 0.35),
    "drift_power": Prior(None, False, 1, 0.25, 0.4, 1.3, 0.1),
    "noise_power": Prior(None, False, 2, 0.4, 1.3, 3, 0.1),
}
OF_PROBLEM, OF_METHOD = slice(8), slice(8, None)


def column(field: str) -> Floats:
    return np.array([getattr(parameter, field) for parameter in PARAMETERS.values()], dtype=float)


_LOGARITHMIC = column("logarithmic") > 0


def values_of(point: Floats) -> Floats:
    """The parameters, from the coordinates in which they are fitted."""
    return np.where(_LOGARITHMIC, np.exp(point), point)


@update_rule
def fitted_sgd(w: Any, gradient: Any, lr: Any, peak: Any, drift: Any, noise: Any) -> Any:
    """SGD toward w = 0, whose pull and whose noise's variance are powers of the rate."""
    share = lr / peak + _LEAST_SHARE
    # At −w, since the distance of a point near +w from w would cancel in floats.
    return w + share ** (noise / 2) * gradient(-(share ** (drift - noise / 2)) * w)


class Units(NamedTuple):
    """The largest rate, the latest step and the median loss of the fitted curves."""

    lr: float
    steps: float
    loss: float


@dataclass(frozen=True)
class LossLaw:
    """For schedules with rates up to `lr`."""

    units: Units
    lr: float

    def __post_init__(self) -> None:
        if self.lr > _FURTHEST * self.units.lr:
            raise SpectralError(
                f"The rate {self.lr:.4g} is over a million times the largest that was fitted, "
                f"{self.units.lr:.4g}. Give it in the units of the fitted runs."
            )

    @cached_property
    def eigenvalues(self) -> Floats:
        """Above the fitted rates the fastest modes give way, so that all stay stable."""
        share = max(self.lr / self.units.lr / 2, 1)
        return np.asarray(_EIGENVALUES / share ** PARAMETERS["drift_power"].high)

    def floor(self, point: Floats) -> float:
        return self.units.loss * float(point[0])

    def method(self, drift_power: float, noise_power: float) -> Method:
        return fitted_sgd(self.units.lr, drift_power, noise_power)

    def weights(self, point: Floats) -> Floats:
        """[signal or noise, mode]."""
        _, signal, decay, head_start, early, noise, forgetting, memory = values_of(point)[
            OF_PROBLEM
        ]
        speeds = 2 * self.units.steps * self.eigenvalues
        # A mode's noise enters with λ², which its weight takes back.
        logs = np.outer([decay, forgetting - 2], np.log(speeds))
        logs -= np.outer([head_start, memory], speeds)
        shapes = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG_WEIGHT))
        shapes *= [[signal], [noise]] / (shapes * self._at_peak).sum(axis=1, keepdims=True)
        shapes[0] *= 1 + early * (speeds * (1 + head_start)) ** 2 / (decay * (decay + 1))
        return np.asarray(self.units.loss * shapes)

    def problem(self, point: Floats) -> Problem:
        return self._weighted(*self.weights(point))

    def responses(self, schedule: Schedule, method: Method, at: list[int]) -> Floats:
        """[bias or variance, step, mode], for weights of 1."""
        setup = Setup.of(self._unweighted, schedule, method)
        terms = RiskTerms(setup, setup.run.reporting(at), (SIGNAL, COUNT))
        return Itemwise.of(terms.at(Direct(setup.spectrum).nodes())).estimate.value

    def _weighted(self, signals: Floats, counts: Floats) -> Problem:
        start = np.sqrt(signals / counts / self.eigenvalues)
        return Problem(self.eigenvalues, 0 * start, start=start, weights=counts, noise_variance=1)

    @cached_property
    def _unweighted(self) -> Problem:
        return self._weighted(*np.ones((2, len(self.eigenvalues))))

    @cached_property
    def _at_peak(self) -> Floats:
        run = schedules.constant(self.units.lr, round(self.units.steps))
        return self.responses(run, self.method(1, 2), [run.steps])[:, 0]
