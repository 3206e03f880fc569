"""Modes, or pairs of modes, whose noise depends on the iterate.

The second moments are homogeneous, so one power of two can rescale a run that grows past the
float range and comes back.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Flags, Floats
from spectral.engine.backends.blocks import Layout, unrolls
from spectral.engine.batch import Batch, Solver, Start
from spectral.engine.run import Run
from spectral.engine.segments import Segment
from spectral.engine.steps import algebra
from spectral.formulas.tables import Precision

_LARGE = 2.0**200
_STEPS_AT_ONCE = 2**12
_NUMBERS_AT_ONCE = 2**22


class Feedback(NamedTuple):
    """The terms of `algebra`'s noise level. Arrays are [mode] or [copy, mode]."""

    signals: Any
    counts: Any = 0.0
    own: Any = 0.0
    floor: Any = 0.0
    mixing: Floats | None = None
    """[mode, mode]."""
    through: Callable[[Floats], Floats] | None = None
    """For a mixing too large to hold, the function from moments to levels."""
    held: tuple[Any, ...] = ()
    """For each side of a pair, flags of the modes that never move."""
    negligible: float = 1e-290
    """A variance that is too small ever to matter."""


Readout = Callable[[Any], Any]
"""From variances [report, copy, mode] to the sums [report, copy, sum] that are wanted."""


class Coupled(Batch):
    def __init__(
        self,
        run: Run,
        sides: list[Start],
        feedback: Feedback,
        readout: Readout,
        precision: Precision,
        solver: Solver,
    ) -> None:
        copies = 1 if precision is Precision.BALL else 4 - len(sides)
        super().__init__(run, sides, copies, precision, solver)
        self.feedback, self.readout = feedback, readout
        self._shapes = algebra.workspace_shapes(run.system.size, len(sides))
        self.weights = precision.zeros(3, copies, self.modes)
        for place, values in enumerate(feedback[:3]):
            self.weights[place] = precision.lift(np.atleast_2d(values)[:copies])
        self.exponent = 0
        """The true errors are the state's times 2^exponent."""
        self.missed = 0.0
        """The sum of the relative errors that blocks have put into the last copy."""
        self.latest = self.moments[0, 0, 0].copy()
        """Each mode's variance at the latest report."""
        self.sums = np.repeat(readout(self.latest[None]), len(run.reports), axis=0)
        self.exponents = np.zeros(len(run.reports), dtype=np.int64)
        self.rescale()

    @property
    def floor(self) -> Any:
        """In the state's units."""
        return self.precision.lift([self.feedback.floor]) * 2.0 ** max(-2 * self.exponent, -1100)

    @property
    def factors(self) -> Any:
        if not self.feedback.held:
            return super().factors
        return super().factors * ~np.array(self.feedback.held)[:, None, None, None]

    def record(self, reports: range, means: Any, variances: Any) -> None:
        self.sums[reports.start : reports.stop] = self.readout(variances)
        self.exponents[reports.start : reports.stop] = min(2 * self.exponent, 10**4)
        self.latest = variances[-1].copy()

    def give_up(self, step: int) -> None:
        noiseless = not (self.feedback.floor or np.any(rounded(self.moments[0, 0, 0]) != 0))
        variance, self.overflowed = 0.0 if noiseless else np.inf, True
        self.latest = self.precision.lift(np.full(self.latest.shape, variance))
        self.sums[self.run.reports_after(step) :] = variance

    def step_seconds(self, compiled: bool) -> float:
        unrolled = compiled and unrolls(self.moments, self._shapes)
        return (0.4 if unrolled else 1.5) * self.general_seconds(compiled)

    def take_steps(self, segment: Segment, start: int, stop: int) -> None:
        layout = self.layout(stop - start)
        most = max(1, min(_STEPS_AT_ONCE, _NUMBERS_AT_ONCE // self.modes))
        for rows in self.run.rows(segment, start, stop, most, single=True):
            table = self.run.general_table(segment, rows.starts, self.precision)
            self._take(layout, self.run.output(segment), table, rows.slots, int(rows.starts[0]))
            self.report_progress(rows.stop)
            if self.overflowed:
                return

    def _take(self, layout: Layout, output: int, table: Any, slots: Any, first: int) -> None:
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
                    self.record(reports, None, variances)
                self.rescale()

    def _advance(self, layout: Layout, output: int, table: Any, reported: Flags) -> Any:
        moments, out = layout.pack(self.moments), layout.zeros(self.moments, int(reported.sum()))
        given, queried = layout.zeros(moments), layout.zeros(moments)
        fixed = [self.packed(name, layout) for name in ("eigenvalues", "weights")]
        by_block = layout.view(moments), *fixed, *map(layout.view, (given, out, queried))
        shared = self._mixing(layout), layout.numbers(self.floor), output

        def arguments(blocks: slice) -> tuple[Any, ...]:
            own = *(x[blocks] for x in by_block), layout.each_mode(queried[blocks])
            factors = self.packed("factors", layout)[blocks][: None if self.feedback.held else 1]
            return *own, factors, *shared, layout.workspace(moments, self._shapes)

        stride = 1 if self.feedback.through or self.precision is Precision.BALL else len(table)
        advance = layout.bound(
            algebra.advance, arguments, stride * self.step_seconds(True), by_copy=True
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

    def _mixing(self, layout: Layout) -> Any:
        if (key := ("mixing", layout.compiled)) not in self._packed:
            self._packed[key] = layout.mixing(self.feedback.mixing)
        return self._packed[key]

    def _through(self, moments: Floats) -> Any:
        """The costly map is applied once: the nudged copy's levels follow its total moment."""
        assert self.feedback.through
        totals = np.abs(moments).sum(axis=-1, keepdims=True)
        shares = totals / totals[0] if totals[0] else np.ones_like(totals)
        return self.precision.lift(self.feedback.through(moments[0]) * shares)

    def size(self) -> float:
        """The largest second moment."""
        if self.precision is Precision.BALL:
            return 1.0
        state, signals = rounded(self.moments[0, 0, :, 0]), rounded(self.weights[algebra.SIGNAL, 0])
        with np.errstate(all="ignore"):
            return float(np.max(np.abs(signals) * state[-1] * state[-1] + np.abs(state[0])))

    def rescale(self) -> None:
        """Keep the moments inside the float range."""
        if (size := self.size()) > _LARGE or self.exponent:
            shift, states = max(math.frexp(size)[1] // 2, -self.exponent), self.run.system.size
            self.moments = self.moments * 2.0**-shift
            self.moments[:, :states, :states] *= 2.0**-shift
            self.exponent += shift
