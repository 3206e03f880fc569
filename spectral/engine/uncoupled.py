"""Modes under additive noise, which know nothing of each other."""

from collections.abc import Callable

import numpy as np

from spectral.arrays import Array
from spectral.engine.backends.layout import Layout
from spectral.engine.batch import Batch, Start
from spectral.engine.choice import Choice
from spectral.engine.run import Rows
from spectral.engine.segments import Segment
from spectral.engine.stages import general, two_by_two
from spectral.work import Work

_SECONDS_AT_ONCE = 0.1
"""In a kernel, which neither shows progress nor heeds Ctrl-C."""
_ROWS_AT_ONCE = 64, 2**13
"""The fewest that outweigh the cost of a call, and the most whose table stays in the cache."""


class Uncoupled(Batch):
    def __init__(self, choice: Choice, start: Start) -> None:
        super().__init__(choice, [start], nudged=2, reweighted=False)
        self.reported = self.precision.zeros(2, len(self.run.reports), *self.shape)
        """[mean or variance, report, trajectory, mode]."""
        self.reported[0, 0] = self.moments[0, 0, -1]
        self.damping_nudges = np.zeros(self.shape)
        self.damping_nudges[1 : 1 + self.trajectories.nudged] = -self.nudge

    def record(self, reports: range, means: Array, variances: Array) -> None:
        self.reported[0, reports.start : reports.stop] = means
        self.reported[1, reports.start : reports.stop] = variances

    def give_up(self, step: int) -> None:
        self.overflowed = True
        self.reported[:, self.run.reports_after(step) :] = np.nan

    def take_steps(self, segment: Segment, start: int, stop: int) -> None:
        most = int(_SECONDS_AT_ONCE / self.choice.step_seconds(True))
        for rows in self.run.rows(segment, start, stop, sorted([most, *_ROWS_AT_ONCE])[1]):
            (self._take if rows.repeats == 1 else self._take_periods)(rows)
            self.note(Work(steps=len(rows.counts)), rows.stop)

    def _layout(self, updates: float, *, periods: bool = False) -> Layout:
        """The trajectories are independent too, so they may share a row of lanes."""
        compiled = self.choice.compiles_steps(updates, periods=periods)
        return Layout(compiled, 1, self.shape[0] * self.shape[1])

    def _take_periods(self, rows: Rows) -> None:
        size, updates = self.run.system.size, len(rows.counts) + 2 * rows.repeats.bit_length()
        layout = self._layout(updates, periods=True)
        moments = self.pack(self.moments, layout)
        table = layout.numbers(self.run.general_table(rows.segment, rows.starts, self.precision))
        by_pack = (
            layout.view(moments),
            *(self.packed(x, layout) for x in ("eigenvalues", "factors")),
        )
        shapes = (2 * size,), (size, size), (2, size, size), *[(2, size, 2 * size)] * 2

        def arguments(packs: slice) -> tuple[object, ...]:
            scratch = (layout.scratch(moments, *shape) for shape in shapes)
            return *(x[packs] for x in by_pack), table, np.uint64(rows.repeats), *scratch

        layout.bound(general.advance_periods, arguments, updates * self.choice.step_seconds(True))()
        self.moments = self.unpack(moments, layout)

    def _take(self, rows: Rows) -> None:
        run, size, fast = self.run, self.run.system.size, self.choice.two_by_two
        doublings = int(rows.counts.max()).bit_length()
        updates = len(rows.counts) + (doublings > 1 and float(np.log2(1.0 * rows.counts).sum()))
        # NumPy doubles many rows at once, if they are narrow.
        shared = min(1, self.shape[1] / 1000 + 1 / doublings) if fast else 1
        layout = self._layout(updates * shared)
        reports = run.reports_in(int(rows.starts[0]), rows.stop)
        slots = np.where(rows.slots < 0, -1, rows.slots - reports.start)
        moments = self.pack(self.moments, layout)
        out = layout.zeros(self.moments, len(reports), 2)
        if fast:
            table = rows.segment.table(fast, rows.starts, self.precision)
            function: Callable[..., None] = (
                two_by_two.advance_rows if layout.compiled else two_by_two.advance_arrays
            )
        else:
            table = run.general_table(rows.segment, rows.starts, self.precision)
            function = general.advance
        nudged = self.packed("damping_nudges" if fast else "factors", layout)
        by_pack = (
            layout.view(moments),
            self.packed("eigenvalues", layout),
            nudged,
            layout.view(out),
        )
        shapes = (size + 1,), (size, size), (2, size, size), (2, size, size + 1)

        def arguments(packs: slice) -> tuple[object, ...]:
            common = *(x[packs] for x in by_pack), layout.numbers(table), rows.counts, slots
            if fast:
                return common
            return *common, run.output(rows.segment), *(layout.scratch(moments, *x) for x in shapes)

        layout.bound(function, arguments, updates * self.choice.step_seconds(True))()
        self.moments = self.unpack(moments, layout)
        if reports:
            self.record(reports, *self.unpack(out, layout).swapaxes(0, 1))
