"""A long stage under coupled noise in one block, from its generating function.

All its steps are the same linear map, so the transform Σ y(t)·z^(−t−1) of the moments solves one
small system for each mode, and one equation for their sum. Cauchy's integral around its poles gives
y(n) back, whatever the transients on the way. With z = exp(w/n) that is the inverse of Laplace's
transform, for which the trapezoidal rule on Talbot's contour needs a dozen points.
"""

from typing import NamedTuple

import numpy as np

from spectral.arrays import ROUNDOFF, Array, Floats
from spectral.engine import matrices
from spectral.engine.choice import Leg
from spectral.engine.collocation.algebra import ENDING, FIELDS, LAST
from spectral.engine.collocation.entries import entries_of
from spectral.engine.coupled import Coupled
from spectral.engine.segments import Segment
from spectral.engine.smooth.decay_rates import DecayRates
from spectral.engine.smooth.local_error import LocalError
from spectral.engine.smooth.stepper import Block
from spectral.engine.system import Coefficients

_WORTHWHILE = 8
"""Blocks of collocation grow with the time since the stage began. So much more needs several."""
_DIED_DOWN = 80
"""In e-folds. The poles of an oscillation lie outside the contour, so it has to be gone."""
_MOST_GAIN = 0.9
"""Of the noise's feedback. Nearer to 1 it can make poles that grow or turn, outside the contour."""
_FINER = 1 / 16
"""The error of the finer rule over that of the coarser. Their rate of convergence says 1/230."""


class _Rule(NamedTuple):
    """∮ exp(w)·f(w) dw/(2πi) is the real part of Σ weights·f(points)."""

    points: Array
    weights: Array

    @classmethod
    def talbot(cls, count: int) -> "_Rule":
        """The contour of Trefethen, Weideman and Schmelzer (2006). Its lower half is a mirror."""
        angle = np.pi * np.arange(1, count, 2) / count
        cotangent = 1 / np.tan(0.6407 * angle)
        points = count * (0.5017 * angle * cotangent - 0.6122 + 0.2645j * angle)
        slopes = 0.5017 * (cotangent - 0.6407 * angle * (1 + cotangent**2)) + 0.2645j
        return cls(points, -2j * slopes * np.exp(points))


_FINE, _COARSE = _Rule.talbot(28), _Rule.talbot(24)
_PROBE = _Rule(np.append(_COARSE.points, 1), np.append(_COARSE.weights, 0))
"""With a real point, at which the gain is read."""


class Solved(NamedTuple):
    block: Block
    local: LocalError


class ContourStepper:
    def __init__(self, batch: Coupled, leg: Leg, rates: DecayRates) -> None:
        self.batch, self.leg, self.rates = batch, leg, rates
        self.resume = leg.start
        """The step before which no block is tried."""

    def solve(self, now: int, shortest: int) -> Solved | None:
        """One try for the way to each report, where collocation would need several blocks."""
        if now < self.resume:
            return None
        run, (segment, start, stop, _) = self.batch.run, self.leg
        self.resume = end = min(run.reports[run.reports_after(now)], stop)
        damping = self.rates.oscillation_damping(now, end)
        if (
            end - now < max(_WORTHWHILE * (now - start), shortest)
            or not float(end - now) * damping.min() > _DIED_DOWN
            or self.rates.decays(now, end).min() < 0
            or not (block := _block(self.batch, segment, now, end))
        ):
            return None
        whole = np.ones_like(damping)
        return Solved(
            block, LocalError.of(block, run, damping)._replace(survival=whole, shown=whole)
        )


def _block(batch: Coupled, segment: Segment, start: int, stop: int) -> Block | None:
    stage, entries = _Stage(batch, segment, start), entries_of(batch.run.system)
    (coarse, _), gain = stage.change(_PROBE, stop - start, slice(1))
    if not gain < _MOST_GAIN:
        return None
    (change, terms), _ = stage.change(_FINE, stop - start, slice(None))

    def listed(moments: Floats) -> Floats:
        """[trajectory, entry, mode]."""
        found = moments[entries.rows, entries.columns].swapaxes(0, 1)
        return np.concatenate([found, np.zeros_like(found[:, :1])], axis=1)

    after, sizes = (
        stage.moments + change,
        np.zeros((len(FIELDS), len(entries.rows) + 1, batch.shape[1])),
    )
    sizes[LAST] = listed(_FINER * np.abs(change[:, :, :1] - coarse) + 2 * ROUNDOFF * terms)[0]
    sizes[ENDING] = listed(np.abs(after))[0]
    reports, output = batch.run.reports_in(start, stop), batch.run.output(segment)
    reported = after[None, output, -1], after[None, output, output]
    return Block(
        start, stop, listed(stage.moments), listed(change), sizes, None, reports, output, *reported
    )


class _Stage:
    """Arrays end in [trajectory, mode], and transforms in [point, trajectory, mode]."""

    def __init__(self, batch: Coupled, segment: Segment, start: int) -> None:
        self.batch, self.moments, size = batch, batch.moments.sum(axis=0), batch.run.system.size
        table = batch.run.general_table(segment, np.array([start], np.uint64), batch.precision)
        (eigenvalues,), (factors,) = batch.eigenvalues, batch.factors
        self.of_means, noise = np.zeros((2, size, size, *batch.shape))
        matrices.fill_change(self.of_means, table[0], eigenvalues, factors)
        matrices.fill_noise(noise, table[0], eigenvalues**2)
        self.upper = rows, columns = np.triu_indices(size)
        self.noise, (query,) = noise[self.upper], Coefficients.of(table).query
        self.reader = query[rows] * query[columns] * (1 + (rows != columns))
        self.of_covariances = _sandwiched(self.of_means)

    def change(self, rule: _Rule, steps: int, some: slice) -> tuple[tuple[Floats, Floats], float]:
        """Of some trajectories' moments, and the sizes of the first one's terms. Then the gain."""
        batch, (rows, columns) = self.batch, self.upper
        shift = np.expm1(rule.points / float(steps))[:, None, None]  # z − 1
        signals, counts, own = batch.weights[:, some]
        means, covariances = self.moments[:, -1, some], self.moments[rows, columns, some]
        of_means, of_covariances = self.of_means[:, :, some], self.of_covariances[:, :, some]

        # Only changes are transformed, so that a mode that barely moves keeps its digits.
        (moved,) = _resolved(of_means, shift, [_applied(of_means, means)]) / shift
        squares, push = signals * means[rows] * means[columns], self.noise[:, some]
        sides = [_applied(of_covariances, covariances), squares, push]
        free, of_squares, pushed = _resolved(of_covariances, shift, sides)
        free /= shift

        sources = 0 if batch.sources is None else batch.sources[some] / shift
        response, seen = (np.tensordot(self.reader, x, 1) for x in (pushed, free + of_squares))
        seen += np.tensordot(self.reader, covariances, 1) / shift
        slack = 1 / (1 - own * response)
        alone, echo = (seen + response * sources) * slack, counts * response * slack
        gain = echo.sum(axis=-1, keepdims=True)
        total = (batch.floor / shift + alone.sum(axis=-1, keepdims=True)) / (1 - gain)
        free += pushed * (counts * total + own * (alone + echo * total) + sources)

        weights = rule.weights * (1 + shift.ravel()) / float(steps)
        change, terms = np.zeros((2, *self.moments[:, :, some].shape))
        for places, transform in ((slice(None), -1), moved), (self.upper, free):
            change[places] = np.tensordot(weights, transform, (0, 1)).real
            terms[places] = np.tensordot(np.abs(weights), np.abs(transform[:, :, :1]), (0, 1))
        stable = slack[-1].real.min() > 0
        return (change, terms[:, :, :1]), float(gain[-1].real.max()) if stable else np.inf


def _sandwiched(change: Floats) -> Floats:
    """The matrix of C ↦ A·C·Aᵀ − C on an upper triangle, where A − I is `change`."""
    rows, columns = np.triu_indices(len(change))
    same = np.eye(len(change))[..., None, None]

    def part(left: Array, right: Array) -> Floats:
        first, second = (rows[:, None], left), (columns[:, None], right)
        return np.asarray(change[first] * (same + change)[second] + same[first] * change[second])

    return np.asarray(part(rows, columns) + part(columns, rows) * (rows != columns)[:, None, None])


def _applied(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray((matrix * vector).sum(axis=1))


def _resolved(matrix: Floats, shift: Array, sides: list[Floats]) -> Array:
    """(shift − matrix)⁻¹·side for each side. LAPACK is slow on so many tiny systems.

    The buffers go first: their own damping makes them good pivots, which the iterate need not be.
    """
    size = len(matrix)
    rows = np.empty((size, len(sides) + size, len(shift), *matrix.shape[2:]), complex)
    rows[:, : len(sides)] = np.stack(sides, axis=1)[:, :, None]
    rows[:, len(sides) :] = -matrix[:, :, None]
    for k in range(size):
        rows[k, len(sides) + k] += shift
    for k in reversed(range(size)):
        pivot = len(sides) + k
        rows[k, :pivot] *= 1 / rows[k, pivot]
        for other in {*range(size)} - {k}:
            rows[other, :pivot] -= rows[other, pivot] * rows[k, :pivot]
    return rows[:, : len(sides)].swapaxes(0, 1)
