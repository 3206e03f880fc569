"""One block of steps at once: the moments are polynomials that obey the step at a few points.

It is the difference equation y(t + 1) − y(t) = F(t)·y(t) + b(t) that is imposed, so no error of
the order of the rate comes in.
"""

from typing import Any, NamedTuple

import numpy as np

from spectral import limits
from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Floats
from spectral.engine.backends.blocks import Layout
from spectral.engine.batch import Batch
from spectral.engine.segments import Segment
from spectral.engine.smooth import radau
from spectral.engine.smooth.decay import Decay
from spectral.engine.smooth.entries import CHANGE, FED, FREE, IDENTITY, PARTS, entries_of
from spectral.engine.smooth.polynomials import Equations, Polynomials
from spectral.engine.smooth.radau import DEGREE
from spectral.engine.smooth.ties import Ties
from spectral.engine.steps.coupled import Coupled
from spectral.engine.system import Step
from spectral.formulas.profiles import Between, Smooth


class Block(NamedTuple):
    """Arrays are [..., entry, mode], with the entries of `Entries`."""

    start: Any
    """[copy]."""
    whole_rise: Any
    """[copy]: after the block's last step."""
    sizes: Floats
    """[field of `algebra`]."""
    decay: Decay | None


class Blocks:
    """Those of one batch in one segment."""

    def __init__(self, batch: Batch, segment: Segment, compiled: bool) -> None:
        self.batch, self.segment, self.system = batch, segment, batch.run.system
        self.entries, self.layout = entries_of(self.system), Layout(compiled, 1, batch.modes)
        # A named shape that can be listed has floats for rates, whose roundings no block sees.
        named = any(isinstance(x, Smooth) and x.named for _, x in segment.pieces.values())
        nudge = max(batch.nudge, ROUNDOFF / 4 * (named and batch.run.steps <= limits.LISTED_RATES))
        self.polynomials = Polynomials(batch, self.layout, len(self.entries.rows) + 1, nudge)
        lam, self.ties = batch.eigenvalues[0], None
        powers = [lam, lam * lam]
        if isinstance(batch, Coupled):
            _, counts, own = batch.weights
            powers += [own * powers[1], counts * powers[1]]
            self.ties = Ties(batch, self.polynomials, self.entries)
        self.powers = self._packed_powers(*powers)
        shape = self.system.noisy_states, self.system.size
        self.parts = batch.precision.zeros(len(PARTS), DEGREE, *shape)
        self.parts[IDENTITY] = np.eye(*shape)

    def solve(self, first: int, steps: int, decay: Decay | None = None) -> Block:
        batch, size, polynomials = self.batch, self.system.noisy_states, self.polynomials
        points = Between(first, steps - 1, radau.POINTS)
        step = Step.of(batch.run.general_table(self.segment, points, batch.precision))
        self.parts[CHANGE] = step.change[:, :size]
        self.parts[FED] = step.push[:, :size, None] * step.query[:, None]
        self.parts[FREE] = self.parts[CHANGE] + self.parts[IDENTITY]
        start, differences = self._start(), radau.differences(steps, batch.precision)
        if decay:
            start[:, :size] *= decay.kept
        polynomials.begin(start)
        moving = np.flatnonzero(rounded(start[:, : self.system.size]).any(axis=(0, 1)))
        if moving.size:
            self._solve_means(differences, decay, int(moving[-1]) + 1)
        self._solve_covariances(differences, step)
        whole_rise = polynomials.unpacked(polynomials.whole_rise)
        if decay:
            decay.tighten(start[:, :size], whole_rise[:, :size], batch.nudge)
        return Block(start, whole_rise, polynomials.unpacked(polynomials.sizes), decay)

    def rise_at(self, interpolation: Any, entry: int) -> Any:
        """[time, copy, mode], in the latest block."""
        rise = self.polynomials.unpacked(self.polynomials.rise[:, :, :, entry])
        return (interpolation @ rise).swapaxes(0, 1)

    def _start(self) -> Any:
        batch, entries = self.batch, self.entries
        start = batch.precision.zeros(batch.copies, len(entries.rows) + 1, batch.modes)
        total, lost = batch.moments[:, entries.rows, entries.columns]
        start[:, :-1], start[:, -1] = (total + lost).swapaxes(0, 1), not self.ties
        return start

    def _packed_powers(self, *powers: Any) -> Any:
        """After a first one of 1, which spare lanes have too."""
        each = self.batch.precision.zeros(self.batch.copies, 1 + len(powers), 1, self.batch.modes)
        for place, power in enumerate(powers, 1):
            each[:, place, 0] = power
        packed = self.layout.pack(each)
        packed[:, :, 0] = 1
        return packed

    def _solve_means(self, differences: Any, decay: Decay | None, modes: int) -> None:
        terms, powers, tiers = self.parts[[CHANGE, FED]], self.powers, self.entries.mean_tiers
        if decay:  # (1 + gain)·A − I
            lam, terms = self.batch.eigenvalues[0], self.parts[[CHANGE, FED, FREE]]
            powers = self._packed_powers(lam + lam * decay.gain, decay.gain)
            tiers = [x._replace(differing=x.unknowns) for x in tiers]
        for tier in tiers:
            own = terms[:, :, *tier.places]
            self.polynomials.solve(Equations(tier, own, powers, differences, modes))

    def _solve_covariances(self, differences: Any, step: Step) -> None:
        """They change by A·C·Aᵀ − C, and by noise in proportion to the last entry."""
        rows, columns = self.entries.upper
        left, right = self.parts.swapaxes(0, 1).reshape(DEGREE, -1).T[self.entries.products]
        terms = self.batch.precision.zeros(3, DEGREE, len(rows), len(rows) + 1)
        terms[..., :-1] = (left * right).sum(axis=0).transpose(0, 3, 1, 2)
        terms[2, ..., -1] = step.push[:, rows] * step.push[:, columns] * step.share[:, None]
        for rank, tier in enumerate(self.entries.covariance_tiers):
            own = terms[:, :, *tier.places]
            equations = Equations(tier, own, self.powers, differences, self.batch.modes)
            if self.ties and not rank:
                self.ties.solve(equations, step.query)
            else:
                self.polynomials.solve(equations)
