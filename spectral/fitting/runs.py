"""The modelled losses of some runs, quickly enough to be asked for thousands of times."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from spectral.arrays import Counts, Floats
from spectral.fitting.law import OF_METHOD, LossLaw
from spectral.formulas.profiles import Held, Smooth, joined
from spectral.formulas.stages import Stages
from spectral.schedules import Schedule

_LEVELS, _MOST_STAGES, _RECENT_STEPS = 300, 2000, 16
_MOST_LISTED, _SAMPLES = 10**6, 10**4
_NUDGE = 1e-6


class Runs:
    """The losses are linear in the modes' weights, so the engine runs only for a new method."""

    def __init__(self, law: LossLaw, runs: Iterable[tuple[Schedule, Floats]]) -> None:
        self.law, self._runs = law, []
        for schedule, steps in runs:
            at, order = np.unique(steps, return_inverse=True)
            self._runs.append((in_few_stages(schedule, at), whole_steps(schedule, at), order))
        self._responses = lru_cache(maxsize=6)(self._responses_to)

    def log_losses(self, point: Floats, near: Floats | None = None) -> Floats:
        """With `near`, the method's effect is linearised at that point, and costs no new run."""
        anchor, weights = (point if near is None else near)[OF_METHOD], self.law.weights(point)

        def risks_of(powers: Floats) -> Floats:
            return np.asarray(np.einsum("psm,pm->s", self._responses(*powers), weights))

        risks = anchored = risks_of(anchor)
        for change, nudge in zip(point[OF_METHOD] - anchor, _NUDGE * np.eye(2), strict=True):
            if change:
                risks = risks * (risks_of(anchor + nudge) / anchored) ** (change / _NUDGE)
        return np.asarray(np.log(self.law.floor(point) + risks))

    def sensitivities(self, point: Floats) -> Floats:
        """The derivatives of `log_losses`, with a column for each coordinate."""
        here = self.log_losses(point)
        moved = [self.log_losses(other) for other in point + _NUDGE * np.eye(len(point))]
        return np.asarray((np.array(moved) - here).T / _NUDGE)

    def _responses_to(self, *powers: float) -> Floats:
        method = self.law.method(*powers)
        each = [
            self.law.responses(schedule, method, at)[:, order] for schedule, at, order in self._runs
        ]
        return np.concatenate(each, axis=1)


def whole_steps(schedule: Schedule, steps: Floats) -> list[int]:
    """Past 2^53 a float may have rounded the last step up."""
    return [min(int(step), schedule.steps) for step in steps]


def in_few_stages(schedule: Schedule, at: Floats) -> Schedule:
    """With nearly equal rates replaced by their mean, but never across a jump or one of `at`."""
    if not 0 < schedule.steps < 2**53 or (starts := _even_stretches(schedule)) is None:
        return schedule
    marks = np.append(at, np.maximum(at - _RECENT_STEPS, 0)).astype(np.uint64)
    edges = np.sort(np.hstack([starts, marks, np.uint64(schedule.steps)]), kind="stable")
    edges = edges[np.append(True, np.diff(edges) > 0)]  # far quicker than np.unique
    counts = np.diff(edges)
    rates = schedule.profile.at(edges[:-1] + counts // 2)
    way = np.cumsum(np.abs(np.diff(np.sqrt(rates / (schedule.lr or 1)), prepend=0)))
    levels = np.floor(way * min(_LEVELS, _MOST_STAGES / max(way[-1], 1)))
    cuts = np.flatnonzero((np.diff(levels, prepend=-1) > 0) | np.isin(edges[:-1], marks))
    lengths = np.add.reduceat(counts, cuts)
    stages = Stages(np.add.reduceat(rates * counts, cuts) / lengths, lengths)
    return replace(schedule, profile=joined(Held(stages)))


def _even_stretches(schedule: Schedule) -> Counts | None:
    """The starts of stretches in which the rate hardly moves, or None if samples may miss some."""
    profile = schedule.profile
    formulas = [piece for piece in profile.pieces if not isinstance(piece, Held)]
    if sum(piece.steps for piece in formulas) <= _MOST_LISTED:
        return schedule.stages.starts
    if not all(isinstance(piece, Smooth) and piece.named for piece in formulas):
        return None
    samples = [profile.outline[0]]
    for first, stop in pairwise(profile.edges):
        near = np.geomspace(1, stop - first, _SAMPLES).clip(max=stop - first)
        even = np.linspace(first, stop, _SAMPLES)
        samples.append(np.hstack([first + near, even, stop - near]).astype(np.uint64))
    return np.hstack(samples)
