"""The final risk and its derivative in each row's rate, by one sweep back through the run.

States are kept at every √T-th row and recomputed in between, so memory grows as modes × √T.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arrays import Array, Counts, Flags, Floats
from spectral.engine.backends import dispatch
from spectral.engine.backends.layout import Layout
from spectral.engine.backends.sources import Kernel
from spectral.engine.batch import Start
from spectral.engine.gradients import sweeps
from spectral.engine.run import Run
from spectral.formulas.tables import Precision

_NUMBERS_KEPT = 2**18
"""A history of 2 MB costs little, and saves a short run its second sweep forward."""
_ALL_ROWS = 2**62
"""More than any table has, so that a segment comes in one part."""


class Weighted(NamedTuple):
    """Modes, or pairs of them, whose second moments carry their weights. Arrays are [mode]."""

    sides: list[Start]
    signals: Floats
    levels: Floats
    """[floor, count or own, mode], as in `sweeps`."""
    counted: Flags | float = 1.0
    """How much of each second moment is risk."""
    mixing: Floats | None = None
    held: tuple[Flags, ...] = ()


class Table(NamedTuple):
    starts: Counts
    counts: Counts
    rows: Floats
    slopes: Floats

    @classmethod
    def of(cls, run: Run, *, single: bool) -> "Table":
        parts = [
            (
                rows.starts,
                rows.counts,
                table := run.general_table(segment, rows.starts, Precision.FLOAT),
                segment.slopes(run.system.general, rows.starts).reshape(table.shape),
            )
            for segment in run.segments
            for rows in run.rows(segment, segment.start, segment.stop, _ALL_ROWS, single=single)
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def part(self, rows: slice) -> "Table":
        return Table._make(field[rows] for field in self)


def risk_and_gradient(run: Run, table: Table, modes: Weighted, engine: str) -> tuple[float, Floats]:
    """For modes that noise ties together. The rows must be single steps."""
    size, count, rows = run.system.size, len(modes.signals), len(table.counts)
    seconds = rows * size**3 * (60e-6 + 30e-9 * count)
    kernels = Kernel(sweeps.forward), Kernel(sweeps.backward)
    compiled = dispatch.chooser.compiles(engine, kernels, seconds, rows)
    sweep = _Sweep(run, modes, Layout(compiled, 1, count))
    layout, output = sweep.layout, run.output(run.segments[-1])
    length = min(max(math.isqrt(rows), _NUMBERS_KEPT // (count * size * size), 1), rows)
    parts = [slice(first, first + length) for first in range(0, rows, length)]
    history, levels = (
        layout.zeros(modes.signals, length + 1, size, size),
        layout.zeros(modes.signals, length),
    )
    first = modes.sides[0].states[:, None] * modes.sides[-1].states * modes.signals
    starts = [layout.pack(first[..., None, :])]
    for part in progress.track(parts, "Steps"):
        history[:, 0] = starts[-1]
        sweep.run(sweeps.forward, history, levels, table.part(part))
        starts.append(history[:, len(table.counts[part])].copy())
    final = np.zeros((size, size, 1, count))
    final[output, output] = modes.counted / 2 / float(run.divisors[-1]) ** 2
    weight, gradient = layout.pack(final), np.empty(rows)
    with np.errstate(all="ignore"):
        risk = float(np.sum(weight * starts.pop(), where=weight != 0))
        for part in progress.track(parts[::-1], "Steps back"):
            history[:, 0], own = starts.pop(), table.part(part)
            if part != parts[-1]:
                sweep.run(sweeps.forward, history, levels, own)
            out = np.zeros((len(own.counts), *levels.shape[2:]))
            more = (
                layout.view(weight),
                layout.view(np.zeros_like(levels[:, 0])),
                own.slopes,
                layout.view(out),
            )
            sweep.run(sweeps.backward, history, levels, own, *more)
            gradient[part] = out.reshape(len(out), -1).sum(axis=1)
    return risk, gradient


class _Sweep:
    def __init__(self, run: Run, modes: Weighted, layout: Layout) -> None:
        self.layout, self.size = layout, run.system.size
        eigenvalues = np.array([run.scaled(side.eigenvalues) for side in modes.sides])
        factors = np.ones((len(modes.sides), self.size, self.size, 1, layout.modes))
        if modes.held:
            factors *= ~np.array(modes.held)[:, None, None, None]
        fixed = eigenvalues[:, None], factors, modes.levels[:, None]
        queried = layout.zeros(factors)
        self.fixed = (
            *(layout.view(layout.pack(x)) for x in fixed),
            layout.view(queried),
            layout.each_mode(queried),
            layout.mixing(modes.mixing),
        )
        self.scratch = [
            layout.scratch(factors, *x, self.size, self.size) for x in ([sweeps.PARTS], [])
        ]

    def run(
        self,
        function: Callable[..., None],
        history: Floats,
        levels: Floats,
        table: Table,
        *more: Array,
    ) -> None:
        given = *map(self.layout.view, (history, levels)), *self.fixed, table.rows, *self.scratch
        self.layout.bound(function, lambda _: given, 0, by_trajectory=True)(*more)
