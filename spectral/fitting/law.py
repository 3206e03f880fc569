"""Floor + bias + variance of SGD on a power law of modes, in the limit of small steps.

Modes with density λ^(k−1)·exp(−λ·s) each decay as exp(−λ·τ), where τ = Σ lr, so together they
decay as (τ + s)^−k. That closed form stands in for `risk_curve`, which a fit would have to call
thousands of times. Rates, steps and losses are in the units of the fitted curves.
"""

from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.fitting.history import History

_LEAST = 1e-12


class Parameter(NamedTuple):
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
    "floor": Parameter("loss", False, 0.7, 1, 0, 2, 0.05),
    "signal": Parameter("loss", True, -2, 3, -25, 8, 0.35),
    "signal_exponent": Parameter(None, True, -0.7, 1, -4, 2, 0.15),
    "head_start": Parameter("steps", True, -4, 3, -20, 4, 0.35),
    "early_signal": Parameter(None, True, -9, 2, -50, 4, 0.35),
    "noise": Parameter("loss", True, -3.5, 3, -25, 8, 0.35),
    "noise_exponent": Parameter(None, True, 0, 0.7, -3, 2.5, 0.15),
    "noise_memory": Parameter("steps", True, -4.5, 3, -20, 4, 0.35),
    "drift_power": Parameter(None, False, 1, 0.25, 0.4, 1.3, 0.1),
    "noise_power": Parameter(None, False, 2, 0.4, 1.3, 3, 0.1),
}
LOGARITHMIC = np.array([parameter.logarithmic for parameter in PARAMETERS.values()])


def column(field: str) -> Floats:
    return np.array([getattr(parameter, field) for parameter in PARAMETERS.values()], dtype=float)


def values_of(point: Floats) -> Floats:
    """The parameters, from the coordinates in which they are fitted."""
    return np.where(LOGARITHMIC, np.exp(point), point)


def log_losses(point: Floats, history: History) -> Floats:
    floor, signal, decay, head_start, early, noise, forgetting, memory, drift_power, noise_power = (
        values_of(point)
    )
    log_rates = np.log(np.maximum(history.rates, _LEAST))
    ages = np.cumsum(history.counts * np.exp(drift_power * log_rates), axis=1)
    progress = (ages[:, -1] + head_start) / (1 + head_start)
    bias = signal * progress**-decay * (1 + early / progress**2)
    kept = np.diff(_remembered(ages / memory, forgetting), axis=1, prepend=0)
    injected = np.exp((noise_power - drift_power) * log_rates)
    variance = noise * (injected * kept).sum(axis=1) / _remembered(1 / memory, forgetting)
    return np.asarray(np.log(floor + bias + variance))


def sensitivities(point: Floats, history: History) -> Floats:
    """The derivatives of `log_losses`, with a column for each coordinate."""
    step, here = 1e-6, log_losses(point, history)
    moved = [log_losses(other, history) for other in point + step * np.eye(len(point))]
    return np.asarray((np.array(moved) - here).T / step)


def _remembered(ages: Floats, exponent: float) -> Floats:
    """The integral of (1 + age)^−exponent from 0."""
    power = (1 - exponent) or _LEAST
    return np.asarray(np.expm1(power * np.log1p(ages)) / power)
