"""Modes, or pairs of modes, whose noise depends on the iterate.

The second moments are homogeneous, so one power of two can rescale a run that grows past the
float range and comes back.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Array, Flags, Floats, Indices
from spectral.budget import TINY
from spectral.engine import coupled_step
from spectral.engine.backends.layout import Layout
from spectral.engine.batch import Batch, Start
from spectral.engine.choice import Choice
from spectral.engine.segments import Segment
from spectral.formulas.tables import Precision
from spectral.work import Work

PAST_FLOATS = 1100
"""A factor of two to this power takes a number of order 1 out of the float range."""
_LARGE = 2.0**200
"""Moments past this are rescaled, which leaves room for many steps of growth."""
_STEPS_AT_ONCE, _NUMBERS_AT_ONCE = 2**12, 2**22
"""In a kernel, which neither rescales nor shows progress: at most, and times the modes."""


class Feedback(NamedTuple):
    """The terms of the noise level in `coupled_step`. Arrays are [mode]."""

    signals: Array | float
    counts: Array | float = 0.0
    own: Array | float = 0.0
    floor: Array | float = 0.0
    reweighted: tuple[Floats, Floats] | None = None
    """For nodes, the signals and counts moved by their errors of quadrature."""
    mixing: Floats | None = None
    """[mode, mode]."""
    through: Callable[[Floats], Floats] | None = None
    """For a mixing too large to hold, the function from moments to levels."""
    held: tuple[Flags, ...] = ()
    """For each side of a pair, flags of the modes that never move."""
    negligible: float = TINY
    """A variance that is too small ever to matter."""
    sources: Array | None = None
    """[as given or reweighted, mode]: a constant in each mode's own level, beside the floor."""


Readout = Callable[[Array], Array]
"""From variances [report, trajectory, mode] to the sums [report, trajectory, sum] that are wanted.
"""


class Coupled(Batch):
    def __init__(
        self, choice: Choice, sides: list[Start], feedback: Feedback, readout: Readout
    ) -> None:
        in_floats = choice.rung.precision is not Precision.BALL  # a ball carries its own error
        reweighted = feedback.reweighted if in_floats else None
        super().__init__(choice, sides, int(in_floats), reweighted is not None)
        self.feedback, self.readout = feedback, readout
        self._shapes = coupled_step.workspace_shapes(self.run.system.size, len(sides))
        self.weights = self.precision.zeros(3, *self.shape)
        for place, values in enumerate((feedback.signals, feedback.counts, feedback.own)):
            self.weights[place] = self.precision.lift(values)
        if reweighted:
            self.weights[:2, 1 + self.trajectories.nudged] = self.precision.lift(reweighted)
        self.exponent = 0
        """The true errors are the state's times 2^exponent."""
        self.sums = np.repeat(readout(self.moments[0, 0, :1]), len(self.run.reports), axis=0)
        self.exponents = np.zeros(len(self.run.reports), dtype=np.int64)
        self.rescale()

    @property
    def floor(self) -> Array:
        """In the state's units."""
        return self.precision.lift([self.feedback.floor]) * self._unit

    @property
    def sources(self) -> Array | None:
        """[trajectory, mode], in the state's units."""
        if (given := self.feedback.sources) is None:
            return None
        rows = np.zeros(self.shape[0], np.intp)
        if self.trajectories.reweighted:
            rows[1 + self.trajectories.nudged] = 1
        return self.precision.lift(given[rows]) * self._unit

    @property
    def _unit(self) -> float:
        return 2.0 ** max(-2 * self.exponent, -PAST_FLOATS)

    @property
    def factors(self) -> Array:
        if not self.feedback.held:
            return super().factors
        return super().factors * ~np.array(self.feedback.held)[:, None, None, None]

    def record(self, reports: range, means: Array, variances: Array) -> None:
        self.sums[reports.start : reports.stop] = self.readout(variances)
        self.exponents[reports.start : reports.stop] = min(2 * self.exponent, 4 * PAST_FLOATS)

    def give_up(self, step: int) -> None:
        forced = self.feedback.floor or self.feedback.sources is not None
        noiseless = not (forced or np.any(rounded(self.moments[0, 0, 0]) != 0))
        variance, self.overflowed = 0.0 if noiseless else np.inf, True
        self.sums[self.run.reports_after(step) :] = variance

    def take_steps(self, segment: Segment, start: int, stop: int) -> None:
        layout = Layout(self.choice.compiles_steps(stop - start), *self.shape)
        most = max(1, min(_STEPS_AT_ONCE, _NUMBERS_AT_ONCE // self.shape[1]))
        for rows in self.run.rows(segment, start, stop, most, single=True):
            table = self.run.general_table(segment, rows.starts, self.precision)
            self._take(layout, self.run.output(segment), table, rows.slots, int(rows.starts[0]))
            self.note(Work(steps=len(table)), rows.stop)
            if self.overflowed:
                return

    def _take(self, layout: Layout, output: int, table: Array, slots: Indices, first: int) -> None:
        """These steps, or each half of them by itself if the moments leave the float range."""
        before = self.moments.copy()
        with np.errstate(all="ignore"):
            variances = self._advance(layout, output, table, slots >= 0)
            size = self.size()
            lost = not size < _LARGE**4 or (self.exponent > 0 and size < _LARGE**-3)
            if lost and (half := len(table) // 2):
                self.moments = before
                self._take(layout, output, table[:half], slots[:half], first)
                if not self.overflowed:
                    self._take(layout, output, table[half:], slots[half:], first + half)
            elif not math.isfinite(size):
                self.give_up(first)
            else:
                if reports := self.run.reports_in(first, first + len(table)):
                    self.record(reports, variances[:0], variances)
                self.rescale()

    def _advance(self, layout: Layout, output: int, table: Array, reported: Flags) -> Array:
        moments, out = layout.pack(self.moments), layout.zeros(self.moments, int(reported.sum()))
        given, queried = layout.zeros(moments), layout.zeros(moments)
        if (sources := self.sources) is not None:
            layout.pack(sources, given)
        fixed = [self.packed(name, layout) for name in ("eigenvalues", "weights")]
        by_pack = layout.view(moments), *fixed, *map(layout.view, (given, out, queried))
        shared = self._mixing(layout), layout.numbers(self.floor), output

        def arguments(packs: slice) -> tuple[object, ...]:
            own = *(x[packs] for x in by_pack), layout.each_mode(queried[packs])
            factors = self.packed("factors", layout)[packs][: None if self.feedback.held else 1]
            return *own, factors, *shared, layout.workspace(moments, self._shapes)

        stride = 1 if self.feedback.through or self.precision is Precision.BALL else len(table)
        advance = layout.bound(
            coupled_step.advance,
            arguments,
            stride * self.choice.step_seconds(True),
            by_trajectory=True,
        )
        rows, slots = layout.numbers(table), np.where(reported, np.cumsum(reported) - 1, -1)
        if self.feedback.through:
            advance(rows, slots[:0])
        for first in range(0, len(table), stride):
            if self.feedback.through:
                layout.pack(self._through(rounded(layout.unpack(queried))), given)
            advance(rows[first:], slots[first : first + stride])
            if self.precision is Precision.BALL:
                moments[:, 1] = 0  # nothing was lost, and its radius would only add to the others
        self.moments = layout.unpack(moments)
        return layout.unpack(out)

    def _mixing(self, layout: Layout) -> Array:
        if (key := ("mixing", layout.compiled)) not in self._packed:
            self._packed[key] = layout.mixing(self.feedback.mixing)
        return self._packed[key]

    def _through(self, moments: Floats) -> Array:
        """The costly map is applied once: nudged levels follow their total moment."""
        assert self.feedback.through
        totals = np.abs(moments).sum(axis=-1, keepdims=True)
        shares = totals / totals[0] if totals[0] else np.ones_like(totals)
        return self.precision.lift(self.feedback.through(moments[0]) * shares)

    def size(self) -> float:
        """The largest second moment."""
        if self.precision is Precision.BALL:
            return 1.0
        state, signals = (
            rounded(self.moments[0, 0, :, 0]),
            rounded(self.weights[coupled_step.SIGNAL, 0]),
        )
        with np.errstate(all="ignore"):
            return float(np.max(np.abs(signals) * state[-1] * state[-1] + np.abs(state[0])))

    def rescale(self) -> None:
        """Keep the moments inside the float range."""
        if (size := self.size()) > _LARGE or self.exponent:
            shift, states = max(math.frexp(size)[1] // 2, -self.exponent), self.run.system.size
            self.moments = self.moments * 2.0**-shift
            self.moments[:, :states, :states] *= 2.0**-shift
            self.exponent += shift
