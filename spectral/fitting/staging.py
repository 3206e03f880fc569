"""Schedules cut into a few stages of constant rate, end to end, so that all are solved at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.formulas.profiles import Periodic, Smooth
from spectral.schedules import Schedule

_LEVELS, _CUTS_IN_TIME, _MOST_LEVELS = 16, 8, 2000
"""For each unit of detail: the stages of a fall to zero, of a constant run, and of any run."""
_RISE_SHARE = 0.4
"""A rise, such as a warm-up, needs fewer stages than a fall."""
_MOST_LISTED, _SAMPLES, _RECENT_STEPS = 10_000, 400, 8
_LAST_STEP = np.nextafter(2.0**64, 0)


@dataclass(frozen=True)
class Staged:
    """Each run begins with an empty stage, at `first`. The stages in `reports` end on a point."""

    rates: Floats
    counts: Floats
    first: Indices
    reports: Indices

    @classmethod
    def of(cls, runs: Iterable[tuple[Schedule, Floats]], detail: int = 1) -> "Staged":
        rates, counts, first, reports, done = [], [], [], [], 0
        for schedule, at in runs:
            edges, means = stages_of(schedule, at, detail)
            rates.append(np.append(0, means))
            counts.append(np.diff(edges, prepend=0))
            first.append(done)
            reports.append(done + edges.searchsorted(at))
            done += len(edges)
        return cls(np.hstack(rates), np.hstack(counts), np.array(first), np.hstack(reports))

    @classmethod
    def alike(cls, rates: Floats, counts: Floats) -> "Staged":
        """A run for each row of rates, all with these counts, that report at their ends."""
        first = np.arange(len(rates)) * (len(counts) + 1)
        every = np.tile(np.append(0, counts), len(rates))
        return cls(np.pad(rates, ((0, 0), (1, 0))).ravel(), every, first, first + len(counts))

    def recurrence(self, kept: Floats, added: Floats) -> Floats:
        """x = kept·x + added after each stage, on the last axis. Each run starts afresh."""
        from scipy.linalg.blas import dtbsv

        band = np.ones((kept.size + 1, 2))
        below = band[:-1, 1].reshape(kept.shape)
        np.negative(kept, out=below)
        below[..., self.first] = band[-1] = 0
        # It is a bidiagonal system, and BLAS has the loop that NumPy lacks.
        solved = dtbsv(1, band[1:].T, added.ravel(), lower=True, diag=True)
        return np.asarray(solved).reshape(kept.shape)


def stages_of(schedule: Schedule, at: Floats, detail: int) -> tuple[Floats, Floats]:
    """Edges, and the mean rate between them. No stage spans a large jump or one of `at`."""
    marks = _marks(np.unique(np.append(at, 0.0)), detail)
    edges = np.union1d(_even_stretches(schedule, detail), marks)
    edges = edges[edges <= marks[-1]]
    counts = np.diff(edges)
    if not counts.size:
        return edges, counts
    middles = np.minimum(edges[:-1] + counts // 2, _LAST_STEP).astype(np.uint64)
    rates = schedule.profile.at(np.minimum(middles, np.uint64(schedule.steps - 1)))
    moves = np.diff(np.sqrt(rates / (schedule.lr or 1)), prepend=0)
    way = np.cumsum(np.maximum(-moves, _RISE_SHARE * moves))
    levels = np.floor(way * detail * min(_LEVELS, _MOST_LEVELS / max(way[-1], 1)))
    cuts = np.union1d(np.flatnonzero(np.diff(levels)) + 1, edges.searchsorted(marks[:-1]))
    means = np.add.reduceat(rates * counts, cuts) / np.add.reduceat(counts, cuts)
    return np.append(edges[cuts], edges[-1]), means


def _marks(points: Floats, detail: int) -> Floats:
    """Stages are short at the start, where the norm grows, and before a point, which feels them."""
    ends = np.append(points[1:2], points[-1])
    early = np.outer(ends, np.linspace(0, 1, _CUTS_IN_TIME * detail + 1) ** 2).ravel()
    gaps = np.diff(points, prepend=0)[:, None]
    back = gaps * 4.0 ** -np.arange(1, 12, 1 / min(detail, 2))
    return np.unique(
        np.hstack([points, early, (points[:, None] - back)[back * detail >= _RECENT_STEPS]]) // 1
    )


def _even_stretches(schedule: Schedule, detail: int) -> Floats:
    """The starts of stretches in which the rate hardly moves."""
    profile, samples = schedule.profile, _SAMPLES * detail
    if schedule.steps <= _MOST_LISTED or any(
        isinstance(piece, Periodic) for piece in profile.pieces
    ):
        return schedule.stages.starts.astype(np.float64)
    starts = [profile.outline[0].astype(np.float64)]
    for piece, (first, stop) in zip(
        profile.pieces, pairwise(map(float, profile.edges)), strict=True
    ):
        if isinstance(piece, Smooth):
            near = np.geomspace(1, float(piece.steps), samples // 2)
            starts += [first + near, np.linspace(first, stop, samples), stop - near]
    return np.hstack(starts).clip(min=0).round()
