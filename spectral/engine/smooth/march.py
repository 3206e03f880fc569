"""A long stretch in blocks that check themselves, with single steps wherever none passes."""

import math
from abc import ABC, abstractmethod
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Flags, Floats
from spectral.engine.backends import dispatch
from spectral.engine.backends.primitives import accumulate
from spectral.engine.batch import WIDE_COST, Batch, check_work
from spectral.engine.segments import Segment
from spectral.engine.smooth import radau
from spectral.engine.smooth.block import Block, Blocks
from spectral.engine.smooth.checks import Misfit, misfit_of
from spectral.engine.smooth.entries import entries_of
from spectral.engine.smooth.forgetting import Forgetting
from spectral.engine.smooth.lengths import Lengths, Verdict, growth
from spectral.engine.steps.coupled import Coupled
from spectral.formulas.tables import Precision

SHORTEST_BLOCK = 128
_SHARES = {Precision.FLOAT: 1 / 20, Precision.WIDE: 1 / 1000}
"""Of the tolerance, what one block may take."""
_END_SHARE = 0.02
"""Of the last coefficient, what is left at a block's end, where Radau points do far better."""
_STIFF_END_SHARE = 0.25
"""The same for a fast mode. It soon forgets that error, so only a report shows it."""

_FEW_STEPS = 16
"""The points suit an integral, not a sum. In a short block that shows, and growth carries it on."""
_STEEP_START = 20
"""It shows this much more where a formula changes within the block's first few steps."""
_ROUNDING = {Precision.FLOAT: (1, 1 / 2), Precision.WIDE: (1 / 16, 1 / 32)}
"""The share of `Misfit.rounding` that counts, between a block's ends and at its end."""
_MOST_NUMBERS = 10**8
_RINGING = (
    "They ring for too long to be solved in blocks: use less momentum, or fewer steps or modes."
)


def block_seconds(batch: Batch, compiled: bool) -> float:
    states = batch.run.system.own_states
    unknowns = radau.DEGREE * states * (states + 1) // 2
    if batch.modes * unknowns**2 > _MOST_NUMBERS:
        return math.inf
    fixed, by_mode = (6e-4, 1e-9 * unknowns**2) if compiled else (2.5e-3, 2.5e-10 * unknowns**3)
    seconds = (fixed + batch.modes * by_mode) * (1.5 if isinstance(batch, Coupled) else 1)
    return seconds * (WIDE_COST if batch.precision is Precision.WIDE else 1)


def shortest_block(batch: Batch) -> int:
    """The steps that cost as much as one block."""
    compiled = dispatch.compiles(batch.solver.engine)
    steps = block_seconds(batch, compiled) / batch.step_seconds(compiled)
    return int(min(max(steps, SHORTEST_BLOCK), 2**64))


class March(ABC):
    """The loop that chooses the blocks. What a block is allowed depends on the kind of noise."""

    settling: ClassVar[float]
    """The single steps to take before a block is tried, as a share of what a block costs."""

    def __init__(self, batch: Batch, segment: Segment, start: int, stop: int) -> None:
        self.batch, self.segment, self.now, self.stop = batch, segment, start, stop
        self.run, self.system = batch.run, batch.run.system
        eigenvalues = rounded(batch.eigenvalues[0, 0]) / float(self.system.unit)
        careful = batch.precision is Precision.WIDE
        self.forgetting = Forgetting(self.run, segment, start, stop, eigenvalues, careful)
        self.tolerance = _SHARES[batch.precision] * batch.solver.tolerance
        self.output = self.run.output(segment)
        self.needed = 0.0
        """After a block has failed, the single steps until its ringing will have died down."""
        self.entries = entries_of(self.system)
        self.blocks = cache(partial(Blocks, batch, segment))

    def leaps(self) -> list[int]:
        """For the first blocks, the steps that could be left after each."""
        return []

    def solve(self, blocks: Blocks, steps: int, lasting: Floats) -> Block:
        """`lasting` has the e-folds by which a transient that the block misses would fall."""
        return blocks.solve(self.now, steps)

    @abstractmethod
    def allowances(self, steps: int, shown: Floats, misfit: Misfit) -> Floats:
        """How large the misfits of a block of this length may be, if this share of them shows."""

    @abstractmethod
    def account(self, steps: int, misfit: Misfit, errors: Floats) -> None:
        """Note the errors that a block has added."""

    @abstractmethod
    def mark(self, values: list[Any], step: int, misfit: Misfit, errors: Floats) -> None:
        """Make the last copy of the reports from this step on differ by their errors."""

    @abstractmethod
    def settle(self) -> None:
        """Put the errors so far into the last copy, where single steps carry them on."""

    @abstractmethod
    def followed(self) -> Flags:
        """The modes that have not overflowed."""

    def finish(self) -> None:
        lengths, stepped = Lengths(self.forgetting.margin(), self.leaps()), 0
        buffered = self.forgetting.buffer_steps()
        while (left := self.stop - self.now) and self.followed().any():
            shortest = shortest_block(self.batch)
            if (steps := lengths.next(left)) < shortest:
                count = max(int(shortest * self.settling), stepped // 2)
                if count < buffered < 3 * shortest:  # cheaper than the blocks that would fail
                    count, buffered = int(buffered), 0
                stepped += self._take_steps(left if left < 3 * shortest else min(count, left))
                lengths.restart(max(shortest, stepped // 2), self.stop - self.now)
                continue
            self._count(shortest)
            with np.errstate(all="ignore"):
                verdict = self._try(steps)
            lengths.learn(steps, left, verdict)
            stepped *= not verdict.passed
            self.batch.report_progress(self.now)
        with np.errstate(all="ignore"):
            self.settle()
        if left:
            self.batch.give_up(self.now)

    def _take_steps(self, count: int) -> int:
        self._count(count, min(self.needed, self.stop - self.now))
        with np.errstate(all="ignore"):
            self.settle()
        self.batch.take_steps(self.segment, self.now, self.now + count)
        self.now += count
        return count

    def _count(self, steps: int, foreseen: float = 0) -> None:
        total = self.batch.steps_taken + max(steps, int(foreseen))
        check_work(self.run, self.batch.modes, total, _RINGING)
        self.batch.steps_taken += steps

    def _try(self, steps: int) -> Verdict:
        """Take a block if it passes."""
        self.needed, end = 0, self.now + steps
        if not self.segment.is_plain(self.now, end):
            return Verdict(False, 0.5)
        compiled = dispatch.compiles(self.batch.solver.engine, block_seconds(self.batch, False))
        blocks, ringing = self.blocks(compiled), self.forgetting.ringing_rate(self.now, end)
        try:
            block = self.solve(blocks, steps, float(steps) * ringing)
        except np.linalg.LinAlgError:
            return Verdict(False, 0.5)
        misfit = misfit_of(block, self.system, self.entries.places)
        if reports := self.run.reports_in(self.now, end):
            values = self._reported(blocks, block, reports, steps)
            sizes = misfit.size[1, int(self.output > 0)]
            np.minimum(sizes, np.abs(rounded(values[1][:, 0])).min(axis=0), out=sizes)
        # What counts is the share of the misfit that is left where a value is used.
        rise = np.fmin(misfit.size[1, 0] / misfit.opening[1, 0], 1e3)
        lasting = np.exp(-float(steps) * np.minimum(ringing, 2 * ringing))  # variances grow twice
        survival = _END_SHARE + _FEW_STEPS / steps * (_STEEP_START + rise) + 2 * lasting
        first = self.run.reports[reports.start] if reports else end
        shown = np.maximum(survival, 1 if first < end else _STIFF_END_SHARE * bool(reports))
        allowed = self.allowances(steps, shown, misfit)
        ratio = np.where(self.followed() & (misfit.excess != 0), misfit.excess / allowed, 0)
        ratio = np.fmin(ratio, 1e300).max(axis=(0, 1))
        if ratio.max() > 1:
            waits = np.log(ratio) / ringing
            self.needed = np.max(waits, where=(ratio > 1) & (ringing > 0), initial=0)
            return Verdict(False, min(max(growth(ratio), 0.1), 0.85))

        between, at_end = _ROUNDING[self.batch.precision]
        if reports:
            errors = misfit.errors(shown, between if first < end else at_end)
            self.mark(values, first, misfit, errors)
            self.batch.record(reports, *values)
        self._accept(block)
        self.account(steps, misfit, misfit.errors(survival, at_end))
        self.now = end
        # The last coefficient sinks into rounding, but falls as the square of the middle one.
        last, excess, middle, _, size, _ = misfit
        foreseen = np.maximum(np.fmin(last, middle**2 / size), excess)
        return Verdict(True, growth(foreseen / np.maximum(allowed, last - excess)))

    def _reported(self, blocks: Blocks, block: Block, reports: range, steps: int) -> list[Any]:
        """The output's means and variances, as [report, copy, mode]."""
        times = [self.run.reports[index] - self.now for index in reports]
        inner = [time for time in times if time < steps]
        weights = radau.interpolation(inner, steps, self.batch.precision) if inner else None
        values = []
        for entry in self.entries.places[self.output, [-1, self.output]]:
            inside = [blocks.rise_at(weights, entry)] if inner else []
            rises = np.concatenate([*inside, block.whole_rise[None, :, entry]])
            values.append(rises[: len(times)] + block.start[:, entry])
        return values

    def _accept(self, block: Block) -> None:
        moments, entries = self.batch.moments, self.entries
        if block.decay:
            moments[:, :, -1] *= block.decay.kept
        change = block.whole_rise.swapaxes(0, 1)[entries.places]
        moments[0], moments[1] = accumulate(moments[0], moments[1], change)
        # Single steps leave the two triangles apart by rounding, which no block would damp.
        rows, columns = entries.upper
        moments[:, columns, rows] = moments[:, rows, columns]
