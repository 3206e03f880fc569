"""The model's named numbers, and what is believed of each before any run is seen.

A *point* holds those that were fitted, in the units of the fitted runs, most as logarithms.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats


class Values(NamedTuple):
    """A default is the value at which a parameter does nothing (docs/fitting.md)."""

    floor: float
    signal: float
    signal_exponent: float
    head_start: float
    early_signal: float
    noise: float
    noise_exponent: float
    noise_memory: float
    drift_power: float
    noise_power: float
    norm_growth: float = 0
    norm_decay: float = 0
    size_loss: float = 0
    size_exponent: float = 0
    signal_by_size: float = 0
    pace_by_size: float = 0
    noise_by_size: float = 0
    pace_by_batch: float = 0
    critical_batch: float = math.inf
    noise_by_batch: float = 0


class Prior(NamedTuple):
    """But for `unit`, the numbers are about the logarithm if the parameter is `logarithmic`."""

    unit: str | None
    logarithmic: bool
    usual: float
    spread: float
    """With `usual`, a prior of heavy tails, which gives way where the runs insist."""
    low: float
    high: float
    resolution: float
    """With a standard error above this, the parameter is called undetermined."""


OF_SCHEDULE = {
    "floor": Prior("loss", False, 0.7, 1, 0, 2, 0.05),
    "signal": Prior("loss", True, -2, 3, -25, 8, 0.35),
    "signal_exponent": Prior(None, True, -0.65, 0.7, -4, 2, 0.15),
    "head_start": Prior("steps", True, -4, 1, -20, 4, 0.35),
    "early_signal": Prior(None, True, -9, 2, -50, 4, 0.35),
    "noise": Prior("loss", True, -3.5, 3, -25, 8, 0.35),
    "noise_exponent": Prior(None, True, 0.1, 0.5, -3, 2.5, 0.15),
    "noise_memory": Prior("steps", True, -6, 3, -20, 4, 0.35),
    "drift_power": Prior(None, False, 1, 0.02, 0.4, 1.3, 0.1),
    "noise_power": Prior(None, False, 1.9, 0.3, 1.3, 3, 0.1),
}
OF_NORM = {
    "norm_growth": Prior(None, True, 3, 2, -12, 12, 0.35),
    "norm_decay": Prior(None, True, 1.4, 1.2, -12, 8, 0.35),
}
OF_SCALE = {
    "size": {
        "size_loss": Prior("loss", True, -2, 1.5, -20, 2, 0.35),
        "size_exponent": Prior(None, True, -1.1, 0.4, -4, 1, 0.15),
        "signal_by_size": Prior(None, False, 0, 0.1, -2, 2, 0.05),
        "pace_by_size": Prior(None, False, 0, 0.1, -2, 2, 0.05),
        "noise_by_size": Prior(None, False, 0, 0.2, -2, 2, 0.05),
    },
    "batch_size": {
        "pace_by_batch": Prior(None, False, 0.5, 0.5, -0.5, 2, 0.1),
        "critical_batch": Prior("batch_size", True, 1, 2, -10, 12, 0.35),
        "noise_by_batch": Prior(None, False, 0.5, 0.5, -1, 2, 0.1),
    },
}
"""Fitted only where the runs differ in that."""
PARAMETERS = OF_SCHEDULE | OF_NORM | OF_SCALE["size"] | OF_SCALE["batch_size"]


def column(names: Sequence[str], field: str) -> Floats:
    return np.array([getattr(PARAMETERS[name], field) for name in names], dtype=float)


def values_of(names: Sequence[str], point: Floats) -> Values:
    """The parameters, from the coordinates in which they are fitted."""
    pairs = zip(names, point.tolist(), strict=True)
    return Values(**{name: math.exp(x) if PARAMETERS[name].logarithmic else x for name, x in pairs})
