"""The stepper: one block of steps at once, by collocation at Radau's points.

The moments are polynomials that obey the step at a few points. It is the difference equation y(t +
1) − y(t) = F(t)·y(t) + b(t) that is imposed, so no error of the order of the rate comes in.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Array, Floats
from spectral.engine import radau
from spectral.engine.backends.layout import Layout
from spectral.engine.backends.primitives import accumulate
from spectral.engine.batch import Batch
from spectral.engine.collocation.entries import CHANGE, FED, FREE, IDENTITY, PARTS, entries_of
from spectral.engine.coupled import Coupled
from spectral.engine.radau import DEGREE
from spectral.engine.segments import Segment
from spectral.engine.smooth.integrating_factor import IntegratingFactor
from spectral.engine.smooth.polynomials import Equations, Polynomials
from spectral.engine.smooth.schur import Schur
from spectral.engine.system import Coefficients
from spectral.engine.trajectories import TRUNCATED
from spectral.formulas.profiles import Between


class Block(NamedTuple):
    """The steps from `start` up to `stop`, solved but not yet taken, in `Entries`."""

    start: int
    stop: int
    first: Array
    """[trajectory, entry, mode]: the moments at the start."""
    change: Array
    """The same: what the block adds to them."""
    sizes: Floats
    """[field of `algebra`, entry, mode], from which the local error is estimated."""
    factor: IntegratingFactor | None
    reports: range
    output: int
    means: Array
    variances: Array
    """[report, trajectory, mode], of the state `output`."""


class Stepper:
    """For one batch in one segment."""

    def __init__(self, batch: Batch, segment: Segment) -> None:
        self.batch, self.segment, self.entries = batch, segment, entries_of(batch.run.system)
        self._collocation = cache(partial(_Collocation, batch, segment))

    def solve(self, start: int, stop: int, factor: IntegratingFactor | None) -> Block | None:
        """None if a formula may hide a spike between the points, or the equations are singular."""
        if not self.segment.is_plain(start, stop):
            return None
        batch, count = self.batch, self.batch.shape[0]
        # Until it is first pushed, the truncated trajectory is the first one again.
        moments = np.asarray(batch.moments)
        twin = np.array_equal(moments[..., 0, :], moments[..., TRUNCATED, :])
        try:
            return self._collocation(batch.choice.compiles_block(), count - twin).solve(
                start, stop, factor
            )
        except np.linalg.LinAlgError:
            return None

    def advance(self, block: Block) -> None:
        moments = self.batch.moments
        if block.factor:
            moments[:, :, -1] *= block.factor.kept
        change = block.change.swapaxes(0, 1)[self.entries.places]
        moments[0], moments[1] = accumulate(moments[0], moments[1], change)
        # Single steps leave the two triangles apart by rounding, which no block would damp.
        rows, columns = self.entries.upper
        moments[:, columns, rows] = moments[:, rows, columns]


class _Collocation:
    """States a block's equations, for `Polynomials` to solve on one backend."""

    def __init__(self, batch: Batch, segment: Segment, compiled: bool, count: int) -> None:
        """It solves the first `count` trajectories, and takes the first one's for any other."""
        self.batch, self.segment, self.system = batch, segment, batch.run.system
        self.count, self.sources = count, np.arange(batch.shape[0]) % count
        self.entries, self.layout = entries_of(self.system), Layout(compiled, 1, batch.shape[1])
        nudge = max(batch.nudge, ROUNDOFF / 4 * segment.has_rounded_rates(batch.run.steps))
        self.polynomials = Polynomials(batch, self.layout, count, len(self.entries.rows) + 1, nudge)
        lam, self.schur = batch.eigenvalues[0], None
        powers = [lam, lam * lam]
        if isinstance(batch, Coupled):
            _, counts, own = batch.weights
            powers += [own * powers[1], counts * powers[1]]
            self.schur = Schur(batch, self.polynomials, self.entries)
        self.powers = self._packed_powers(*powers)
        shape = self.system.noisy_states, self.system.size
        self.parts = batch.precision.zeros(len(PARTS), DEGREE, *shape)
        self.parts[IDENTITY] = np.eye(*shape)

    def solve(self, start: int, stop: int, factor: IntegratingFactor | None) -> Block:
        batch, size, polynomials = self.batch, self.system.noisy_states, self.polynomials
        points = Between(start, stop - start - 1, radau.POINTS)
        step = Coefficients.of(batch.run.general_table(self.segment, points, batch.precision))
        self.parts[CHANGE] = step.change[:, :size]
        self.parts[FED] = step.push[:, :size, None] * step.query[:, None]
        self.parts[FREE] = self.parts[CHANGE] + self.parts[IDENTITY]
        first, differences = self._start(), radau.differences(stop - start, batch.precision)
        if factor:
            first[:, :size] *= factor.kept
        polynomials.begin(first[: self.count])
        moving = np.flatnonzero(rounded(first[:, : self.system.size]).any(axis=(0, 1)))
        if moving.size:
            self._solve_means(differences, factor, int(moving[-1]) + 1)
        self._solve_covariances(differences, step)
        change, sizes = map(polynomials.unpacked, (polynomials.change, polynomials.sizes))
        change = change[self.sources]
        if factor:
            nudged = slice(1 + batch.trajectories.nudged)
            factor.tighten(first[nudged, :size], change[nudged, :size], batch.nudge)
        reports, output = batch.run.reports_in(start, stop), batch.run.output(self.segment)
        reported = first[:0], first[:0]
        if reports:
            times = [batch.run.reports[index] - start for index in reports]
            reported = self._reported(times, stop - start, first, change, output)
        return Block(start, stop, first, change, sizes, factor, reports, output, *reported)

    def _reported(
        self, times: list[int], steps: int, first: Array, change: Array, output: int
    ) -> tuple[Array, Array]:
        """The output's means and variances after so many of the block's steps."""
        entries = self.entries.places[output, [-1, output]]
        rises = [change[None, :, entries]] * (times[-1] == steps)
        if inner := [time for time in times if time < steps]:
            at_points = self.polynomials.unpacked(self.polynomials.rise[:, :, :, entries])[
                self.sources
            ]
            weights = radau.interpolation(inner, steps, self.batch.precision)
            rises.insert(0, (weights @ at_points.swapaxes(1, 2)).transpose(2, 0, 1, 3))
        values = np.concatenate(rises) + first[:, entries]
        return values[:, :, 0], values[:, :, 1]

    def _start(self) -> Array:
        batch, entries = self.batch, self.entries
        start = batch.precision.zeros(batch.shape[0], len(entries.rows) + 1, batch.shape[1])
        total, lost = batch.moments[:, entries.rows, entries.columns]
        start[:, :-1], start[:, -1] = (total + lost).swapaxes(0, 1), not self.schur
        return start

    def _packed_powers(self, *powers: Array) -> Array:
        """After a first one of 1, which spare lanes have too."""
        each = self.batch.precision.zeros(self.count, 1 + len(powers), 1, self.batch.shape[1])
        for place, power in enumerate(powers, 1):
            each[:, place, 0] = np.atleast_2d(power)[: self.count]
        packed = self.layout.pack(each)
        packed[:, :, 0] = 1
        return packed

    def _solve_means(
        self, differences: Array, factor: IntegratingFactor | None, modes: int
    ) -> None:
        terms, powers, tiers = self.parts[[CHANGE, FED]], self.powers, self.entries.mean_tiers
        if factor:  # (1 + gain)·A − I
            lam, terms = self.batch.eigenvalues[0], self.parts[[CHANGE, FED, FREE]]
            powers = self._packed_powers(lam + lam * factor.gain, factor.gain)
            tiers = [x._replace(differing=x.unknowns) for x in tiers]
        for tier in tiers:
            own = terms[:, :, *tier.places]
            self.polynomials.solve(Equations(tier, own, powers, differences, modes))

    def _solve_covariances(self, differences: Array, step: Coefficients) -> None:
        """They change by A·C·Aᵀ − C, and by noise in proportion to the last entry."""
        rows, columns = self.entries.upper
        left, right = self.parts.swapaxes(0, 1).reshape(DEGREE, -1).T[self.entries.products]
        terms = self.batch.precision.zeros(3, DEGREE, len(rows), len(rows) + 1)
        terms[..., :-1] = (left * right).sum(axis=0).transpose(0, 3, 1, 2)
        terms[2, ..., -1] = step.push[:, rows] * step.push[:, columns] * step.share[:, None]
        for rank, tier in enumerate(self.entries.covariance_tiers):
            own = terms[:, :, *tier.places]
            equations = Equations(tier, own, self.powers, differences, self.batch.shape[1])
            if self.schur and not rank:
                self.schur.solve(equations, step.query)
            else:
                self.polynomials.solve(equations)
