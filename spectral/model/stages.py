"""Step sizes as stages: each rate with the number of steps for which it holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Counts, Floats, Indices
from spectral.display import count_text
from spectral.errors import SpectralError

_HALF_RANGE = 2**63


class Stages(NamedTuple):
    """`rates[i]` holds for `counts[i]` steps, and no count is zero."""

    rates: Floats
    counts: Counts

    @property
    def starts(self) -> Counts:
        """The index of each stage's first update. Unlike the ends, these fit 64 bits."""
        starts = np.zeros_like(self.counts)
        np.cumsum(self.counts[:-1], out=starts[1:])
        return starts

    @property
    def steps(self) -> int:
        return int(self.counts[:-1].sum()) + int(self.counts[-1:].sum())

    def each_step(self) -> Floats:
        check_listable(self.steps)
        return np.repeat(self.rates, self.counts.astype(np.intp))

    def cut(self, steps: Sequence[int]) -> tuple["Stages", Indices]:
        """The same rates with a stage boundary at each step, and how many stages precede each."""
        total = self.steps
        inside = np.array([step for step in steps if step < total], dtype=np.uint64)
        positions = np.full(len(steps), len(self.rates))
        if not inside.size:
            return self, positions
        starts, cuts = self.starts, np.unique(inside)
        places = np.searchsorted(starts, cuts, side="right")
        new = starts[places - 1] != cuts
        starts = np.insert(starts, places[new], cuts[new])
        rates = np.insert(self.rates, places[new], self.rates[places[new] - 1])
        counts = np.append(np.diff(starts), np.uint64(total - int(starts[-1])))
        positions[:] = len(rates)
        positions[[step < total for step in steps]] = np.searchsorted(starts, inside)
        return Stages(rates, counts), positions


def held(pairs: Sequence[tuple[float, int]]) -> Stages:
    """Stages from (rate, steps) pairs."""
    kept = [(rate, count) for rate, count in pairs if count]
    if len(kept) == 1 and kept[0][1] == 2 * _HALF_RANGE:  # one more than 64 bits can count
        kept = [(kept[0][0], _HALF_RANGE)] * 2
    rates = np.array([rate for rate, _ in kept], dtype=np.float64)
    return Stages(rates, np.array([count for _, count in kept], dtype=np.uint64))


def each_once(rates: Floats) -> Stages:
    return Stages(rates, np.broadcast_to(np.uint64(1), rates.shape))


def joined(*parts: Stages) -> Stages:
    filled = [part for part in parts if part.rates.size] or [parts[0]]
    if len(filled) == 1:
        return filled[0]
    rates, counts = zip(*filled, strict=True)
    return Stages(np.concatenate(rates), np.concatenate(counts))


def fractions(steps: int) -> Floats:
    """t/steps for each update t, for a rate that changes at every step."""
    check_listable(steps)
    return np.arange(steps, dtype=np.float64) / max(steps, 1)


def check_listable(steps: int) -> None:
    if steps > limits.LISTED_RATES:
        raise SpectralError(
            f"A rate for each of {count_text(steps)} steps is too many: the limit is "
            f"{count_text(limits.LISTED_RATES)}. A schedule in stages (step decay, constant, "
            "piecewise) goes up to 2^64 steps."
        )
