"""Runs whose loss rose for good, which no model of a falling loss can follow."""

from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.errors import SpectralError
from spectral.files.logs.names import HELD_OUT
from spectral.schedules import Schedule

_MOST_BLOCKS, _SUDDEN_RISE, _SLOW_RISE = 20, 1.15, 2.0
_LEAST_BLOCK = 3
"""The median of so many rows ignores one spike."""


class Diverged(SpectralError):
    """Nothing can be done with such a run but to leave it out."""

    def __init__(self, cause: str, rise: "Rise | None" = None) -> None:
        super().__init__(cause, rise)
        self.cause, self.rise = cause, rise

    def __str__(self) -> str:
        return f"{self.cause} Leave it out, or remove the rows after that."


class Rise(NamedTuple):
    step: float
    lowest: float
    last: float

    def __str__(self) -> str:
        return f"rose from {self.lowest:.4g} near step {self.step:.15g} to {self.last:.4g}"


def lasting_rise(schedule: Schedule, steps: Floats, losses: Floats) -> Rise | None:
    """A loss that ends well above its lowest, by more than scatter or a raised rate explains."""
    if len(steps) < _LEAST_BLOCK or losses.min() <= 0:
        return None
    logs = np.log(losses)
    count = len(logs) // _LEAST_BLOCK if len(logs) >= 3 * _LEAST_BLOCK else len(logs)
    blocks = np.array_split(np.arange(len(logs)), min(_MOST_BLOCKS, count))
    levels = np.array([np.median(logs[block]) for block in blocks])
    scatter = 5 * np.median(np.abs(np.diff(logs[len(logs) // 2 :]))) / np.sqrt(len(blocks[-1]))
    # A steady blow-up has large differences too, but not large second differences.
    scatter = min(scatter, 5 * np.median(np.abs(np.diff(logs, 2))))
    lowest = int(levels.argmin())
    since = steps[blocks[lowest][0]]
    at = np.clip([since, steps[-1] - 1], 0, schedule.steps - 1)
    before, after = schedule.profile.at(at.astype(np.uint64))
    explained = np.log(max(after, before, TINY) / max(before, TINY))
    rise = levels[-1] - levels[lowest] - scatter - explained
    jump = np.diff(levels).max() - scatter - explained
    if rise > np.log(_SLOW_RISE) or min(rise, jump) > np.log(_SUDDEN_RISE):
        return Rise(since, np.exp(levels[lowest]), np.exp(levels[-1]))
    if np.median(logs[-_LEAST_BLOCK:]) < logs[-1] - np.log(_SLOW_RISE) and logs[-1] > logs[0]:
        return Rise(since, np.exp(levels[lowest]), losses[-1])  # a blow-up that ended the run
    return None


def refuse_divergence(
    name: str, schedule: Schedule, steps: Floats, losses: Floats, loss_kind: str | None
) -> None:
    if rise := lasting_rise(schedule, steps, losses):
        held_out = loss_kind in HELD_OUT
        fault = f"overfitted or diverged: its {loss_kind}" if held_out else "diverged: its"
        raise Diverged(f"The run in {name} {fault} loss {rise}.", rise)
