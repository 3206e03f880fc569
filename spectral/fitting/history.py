"""The rates that led up to each step, in bins that are finest where the loss remembers most."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.schedules import Schedule

_RECENT_BINS, _EVEN_BINS, _WARMUP_BINS, _JUMPS = 32, 16, 4, 12
_LEAST_JUMP = 0.02
"""As a share of the peak rate."""


class History(NamedTuple):
    """A row for each step asked about. Its bins go back in time from that step."""

    rates: Floats
    counts: Floats

    @classmethod
    def of(cls, schedule: Schedule, at: Floats) -> "History":
        rates, lengths = schedule.stages
        counts = np.asarray(lengths, dtype=np.float64)
        ends = np.append(0, np.cumsum(counts))
        jumps = np.round(np.abs(np.diff(rates)) / (schedule.lr or 1), 9)
        largest = np.argsort(-jumps, kind="stable")[:_JUMPS]
        # Each bin holds its mean rate, so a sudden change has to fall on an edge.
        fixed = np.append(
            ends[1 + largest[jumps[largest] > _LEAST_JUMP]],
            np.linspace(0, schedule.warmup, _WARMUP_BINS + 1),
        )
        now = at[:, None]
        ages = np.hstack(
            [
                now ** np.linspace(0, 1, _RECENT_BINS),
                now * np.linspace(0, 1, _EVEN_BINS + 1),
                now - fixed,
            ]
        )
        ages = np.sort(np.clip(np.round(ages), 0, now), axis=1)
        summed = np.interp(now - ages, ends, np.append(0, np.cumsum(rates * counts)))
        widths = np.diff(ages, axis=1)
        return cls(np.maximum(-np.diff(summed, axis=1), 0) / np.maximum(widths, 1), widths)

    @classmethod
    def stacked(cls, parts: "list[History]") -> "History":
        width = max(part.rates.shape[1] for part in parts)
        rates, counts = (
            np.vstack([np.pad(x, ((0, 0), (0, width - x.shape[1]))) for x in field])
            for field in zip(*parts, strict=True)
        )
        return cls(rates, counts)

    def in_units(self, lr: float, steps: float) -> "History":
        return History(self.rates / lr, self.counts / steps)


def checked_schedule(schedule: object) -> Schedule:
    if not isinstance(schedule, Schedule):
        raise SpectralError(
            f"Expected a schedule, not a {type(schedule).__name__}. Use schedules.from_rates for "
            "a rate at each step, or a named one such as schedules.cosine."
        )
    return schedule


def checked_steps(name: str, steps: ArrayLike, schedule: Schedule) -> Floats:
    given = checks.array(name, steps, most=limits.LISTED_RATES)
    if not given.size:
        raise SpectralError(f"There are too few points: {name} must hold at least one.")
    for step in given[(given < 0) | (given > schedule.steps) | (given % 1 > 0)][:1]:
        raise SpectralError(
            f"Each of {name} must be a whole number from 0 to the schedule's {schedule.steps} "
            f"steps, not {step:.15g}. The schedule starts at step 0, with any warm-up."
        )
    return given
