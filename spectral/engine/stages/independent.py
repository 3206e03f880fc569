"""Modes under additive noise, which know nothing of each other."""

from typing import Any

import numpy as np

from spectral.engine.backends.primitives import LANES
from spectral.engine.batch import WIDE_COST, Batch, Solver, Start
from spectral.engine.run import Rows, Run
from spectral.engine.segments import Segment
from spectral.engine.stages import general, two_by_two
from spectral.formulas.tables import Precision

_SECONDS_AT_ONCE = 0.1
_MOST_ROWS = 2**13


class Independent(Batch):
    def __init__(self, run: Run, start: Start, precision: Precision, solver: Solver) -> None:
        super().__init__(run, [start], 3, precision, solver)
        self.reported = precision.zeros(2, len(run.reports), self.copies, self.modes)
        """[mean or variance, report, copy, mode]."""
        self.reported[0, 0] = self.moments[0, 0, -1]
        self.damping_nudges = np.zeros((self.copies, self.modes))
        self.damping_nudges[1:] = -self.nudge

    def record(self, reports: range, means: Any, variances: Any) -> None:
        self.reported[0, reports.start : reports.stop] = means
        self.reported[1, reports.start : reports.stop] = variances

    def give_up(self, step: int) -> None:
        self.overflowed = True
        self.reported[:, self.run.reports_after(step) :] = np.nan

    def step_seconds(self, compiled: bool) -> float:
        if not self.run.system.two_by_two:
            return self.general_seconds(compiled)
        lanes, wide = self.copies * max(self.modes, LANES), self.precision is Precision.WIDE
        return (WIDE_COST if wide else 1) * (
            1e-7 + 0.7e-9 * lanes if compiled else 40e-6 + 20e-9 * lanes
        )

    def take_steps(self, segment: Segment, start: int, stop: int) -> None:
        most = int(min(max(_SECONDS_AT_ONCE / self.step_seconds(True), 64), _MOST_ROWS))
        for rows in self.run.rows(segment, start, stop, most):
            (self._take if rows.repeats == 1 else self._take_periods)(rows)
            self.report_progress(rows.stop)

    def _take_periods(self, rows: Rows) -> None:
        size, updates = self.run.system.size, len(rows.counts) + 2 * rows.repeats.bit_length()
        layout = self.layout(updates)._replace(copies=1, modes=self.copies * self.modes)
        moments = self.pack(self.moments, layout)
        table = layout.numbers(self.run.general_table(rows.segment, rows.starts, self.precision))
        by_block = (
            layout.view(moments),
            *(self.packed(x, layout) for x in ("eigenvalues", "factors")),
        )
        shapes = (2 * size,), (size, size), (2, size, size), *[(2, size, 2 * size)] * 2

        def arguments(blocks: slice) -> tuple[Any, ...]:
            scratch = (layout.scratch(moments, *shape) for shape in shapes)
            return *(x[blocks] for x in by_block), table, np.uint64(rows.repeats), *scratch

        layout.bound(general.advance_periods, arguments, updates * self.general_seconds(True))()
        self.moments = self.unpack(moments, layout)

    def _take(self, rows: Rows) -> None:
        run, size, fast = self.run, self.run.system.size, self.run.system.two_by_two
        doublings = int(rows.counts.max()).bit_length()
        updates = len(rows.counts) + (doublings > 1 and float(np.log2(1.0 * rows.counts).sum()))
        # NumPy doubles many rows at once, if they are narrow.
        shared = min(1, self.modes / 1000 + 1 / doublings) if fast else 1
        # The copies are independent too, so they may share a block.
        layout = self.layout(updates * shared)._replace(copies=1, modes=self.copies * self.modes)
        reports = run.reports_in(int(rows.starts[0]), rows.stop)
        slots = np.where(rows.slots < 0, -1, rows.slots - reports.start)
        moments = self.pack(self.moments, layout)
        out = layout.zeros(self.moments, len(reports), 2)
        if fast:
            table = rows.segment.table(fast, rows.starts, self.precision)
            function: Any = (
                two_by_two.advance_rows if layout.compiled else two_by_two.advance_arrays
            )
        else:
            table = run.general_table(rows.segment, rows.starts, self.precision)
            function = general.advance
        nudged = self.packed("damping_nudges" if fast else "factors", layout)
        by_block = (
            layout.view(moments),
            self.packed("eigenvalues", layout),
            nudged,
            layout.view(out),
        )
        shapes = (size + 1,), (size, size), (2, size, size), (2, size, size + 1)

        def arguments(blocks: slice) -> tuple[Any, ...]:
            common = *(x[blocks] for x in by_block), layout.numbers(table), rows.counts, slots
            if fast:
                return common
            return *common, run.output(rows.segment), *(layout.scratch(moments, *x) for x in shapes)

        layout.bound(function, arguments, updates * self.step_seconds(True))()
        self.moments = self.unpack(moments, layout)
        if reports:
            self.record(reports, *self.unpack(out, layout).swapaxes(0, 1))
