"""The one place that chooses how a batch of modes is taken through a run: by what costs least.

Times are rough measurements in seconds. A wrong one costs time, and nothing else.
"""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from spectral import limits
from spectral.budget import Budget
from spectral.display import count_text
from spectral.engine import coupled_step
from spectral.engine.backends import dispatch
from spectral.engine.backends.layout import unrolls
from spectral.engine.backends.primitives import LANES
from spectral.engine.backends.sources import Kernel
from spectral.engine.collocation import algebra
from spectral.engine.linear_form import Vector
from spectral.engine.radau import DEGREE
from spectral.engine.run import Run
from spectral.engine.segments import Segment
from spectral.engine.stages import general, two_by_two
from spectral.errors import SpectralError
from spectral.formulas.tables import Precision

Blocks = Literal["cheaper", "never", "always"]
"""When to solve steps in blocks. The tests compare the last two."""

LONG = 10**5
"""About the most updates that a stretch costs when blocks can solve it."""
LEAST_RADIANS = 16
"""A block with fewer would resolve the oscillation itself, and so not single out a smooth phase."""
WIDE_COST = 12
"""About how many updates in floats one in double-doubles costs."""
_SHORTEST_BLOCK = 8 * DEGREE
"""The points suit an integral. They do for a sum only with some steps between them."""
_FEWEST_BLOCKS = 6
"""A stretch is worth blocks if it holds so many of the shortest, since the first ones fail."""
SHORTEST_STRETCH = _FEWEST_BLOCKS * _SHORTEST_BLOCK
_FEWEST_REPEATS = 8
"""The matrix of a segment costs about as much as so many passes through it."""
_LONGEST_REPEATED = 2**17
"""Its table is held whole."""
_MOST_FACTOR_ENTRIES = 10**8
"""The blocks of a batch with more would take gigabytes."""


class Solver(NamedTuple):
    """What the caller asks of the engine."""

    engine: str
    budget: Budget
    blocks: Blocks = "cheaper"
    means_only: bool = False
    """Whether the variances may be rough."""


class Rung(NamedTuple):
    """A level of precision. Blocks have fewer digits than double-doubles."""

    precision: Precision
    blocks: bool


class Leg(NamedTuple):
    """Steps that are all taken in one way. Past the segment's end, they repeat it."""

    segment: Segment
    start: int
    stop: int
    in_blocks: bool


@dataclass(frozen=True)
class Choice:
    run: Run
    solver: Solver
    rung: Rung
    modes: int
    sides: int = 0
    """0 for uncoupled modes, 1 for coupled ones and 2 for pairs of them."""

    @cached_property
    def legs(self) -> list[Leg]:
        legs = [leg for segment in self.run.segments for leg in self._legs(segment)]
        if self.sides or len(legs) < _FEWEST_REPEATS:
            return legs
        groups = (list(group) for _, group in groupby(legs, self._likeness))
        return [
            leg
            for x in groups
            for leg in (x if len(x) < _FEWEST_REPEATS else [x[0]._replace(stop=x[-1].stop)])
        ]

    @property
    def two_by_two(self) -> Vector | None:
        """The coefficients for the fast algebra of two states, if it is taken for stages."""
        return None if self.sides else self.run.system.two_by_two

    @property
    def has_phase_function(self) -> bool:
        """Whether a leg in blocks may take many oscillations in one."""
        return self.two_by_two is not None and self.run.system.size == 2

    def has_contour(self, segment: Segment) -> bool:
        """Whether a leg in blocks is a stage that may be taken whole, by an integral in floats."""
        return not segment.smooth and self.rung.precision is Precision.FLOAT

    def compiles_steps(self, updates: float, *, periods: bool = False) -> bool:
        kernels = [Kernel(general.advance_periods, self._wide)] if periods else self._step_kernels
        if self.rung.precision is Precision.BALL:
            return False
        each = self.step_seconds(False) - self.step_seconds(True)
        return self._compiles(kernels, updates * each, 0 if periods else self._rows * each)

    def compiles_block(self) -> bool:
        saving = self._block_seconds(False) - self._block_seconds(True)
        return self._compiles(self._block_kernels, saving)

    def beats(self, seconds: float, updates: int) -> bool:
        """Whether its updates take less than another way's seconds, in NumPy or else compiled."""
        if updates * self.step_seconds(False) < seconds:
            return True
        blocks = any(leg.in_blocks for leg in self.legs)
        return self._compiles(self._block_kernels if blocks else self._step_kernels, seconds)

    @property
    def has_compiled_steps(self) -> bool:
        return dispatch.chooser.has(self.solver.engine, self._step_kernels)

    @property
    def shortest_block(self) -> int:
        """The steps that cost as much as one block."""
        compiled = dispatch.chooser.has(self.solver.engine, self._block_kernels)
        steps = self._block_seconds(compiled) / self.step_seconds(self.has_compiled_steps)
        return int(min(max(steps * (self.solver.blocks != "always"), _SHORTEST_BLOCK), 2**64))

    def step_seconds(self, compiled: bool) -> float:
        """Of one update of the whole batch."""
        lanes, size = 3 * max(self.modes, LANES), self.run.system.size
        if self.two_by_two:
            seconds = 1e-7 + 0.7e-9 * lanes if compiled else 60e-6 + 45e-9 * lanes
        else:
            seconds = (size + 1) ** 3 * (0.15e-9 * lanes if compiled else 5e-6 + 3e-9 * lanes)
        if self.sides:  # small coupled steps in floats are unrolled
            unrolled = compiled and size <= 4 and self.rung.precision is Precision.FLOAT
            seconds *= 0.4 if unrolled else 1.5
        return seconds * self._slowdown

    def _block_seconds(self, compiled: bool) -> float:
        states = self.run.system.own_states
        unknowns = DEGREE * states * (states + 1) // 2
        if self.modes * unknowns**2 > _MOST_FACTOR_ENTRIES:
            return math.inf
        in_numpy = 1.5e-3, 1.4e-6 * unknowns + 2.5e-10 * unknowns**3
        fixed, by_mode = (6e-4, 1e-9 * unknowns**2) if compiled else in_numpy
        return (fixed + self.modes * by_mode) * (1.5 if self.sides else 1) * self._slowdown

    @property
    def _slowdown(self) -> int:
        return WIDE_COST if self._wide else 1

    @property
    def _wide(self) -> bool:
        return self.rung.precision is Precision.WIDE

    @cached_property
    def _rows(self) -> int:
        """The steps or stages that are sure to be taken one after another."""
        total = 0
        for leg in self.legs:
            if leg.in_blocks or leg.segment.period > 1 or leg.stop > leg.segment.stop:
                continue
            stages = None if self.sides or leg.segment.smooth else leg.segment.stage_starts
            total += leg.stop - leg.start if stages is None else len(stages)
        return total

    @cached_property
    def _step_kernels(self) -> list[Kernel]:
        if not self.sides:
            function = two_by_two.advance_rows if self.two_by_two else general.advance
            return [Kernel(function, self._wide)]
        shapes = coupled_step.workspace_shapes(self.run.system.size, self.sides)
        return [Kernel(coupled_step.advance, self._wide, shapes * unrolls(shapes, wide=self._wide))]

    @cached_property
    def _block_kernels(self) -> list[Kernel]:
        coupling = [Kernel(algebra.fill_levels, self._wide)] if self.sides else []
        return [Kernel(algebra.refine, self._wide), *coupling]

    def _compiles(self, kernels: list[Kernel], saving: float, in_all: float = 0) -> bool:
        engine = self.solver.engine
        return dispatch.chooser.compiles(engine, kernels, saving, self.run.steps, in_all)

    def _likeness(self, leg: Leg) -> Hashable:
        segment, start, stop, in_blocks = leg
        alone = in_blocks or stop - start > _LONGEST_REPEATED or self.run.reports_in(start, stop)
        return segment.shape if segment.smooth and not alone else leg

    def _legs(self, segment: Segment) -> Iterator[Leg]:
        long = segment.stop - segment.start >= SHORTEST_STRETCH
        if long and self.rung.blocks and has_blocks(segment, self.solver, self.sides):
            stretches = segment.stretches(_FEWEST_BLOCKS * self.shortest_block)
            yield from (Leg(segment, *stretch) for stretch in stretches)
        else:
            yield Leg(segment, segment.start, segment.stop, False)


def has_blocks(segment: Segment, solver: Solver, sides: int) -> bool:
    """Uncoupled modes double a stage instead, and pairs are coupled through more than one sum."""
    return solver.blocks != "never" and (sides == 1 or (not sides and segment.smooth))


def check_work(run: Run, modes: int, updates: int, advice: str) -> None:
    """An update of a system with many states counts as several."""
    weight = max(1, run.system.size**3 // 27)
    if modes * updates * weight > limits.FLOAT_UPDATES or updates > limits.SINGLE_STEPS:
        raise SpectralError(
            f"This run is too large: {count_text(modes)} modes have to be followed through "
            f"{count_text(updates)} updates each. The limit is {count_text(limits.SINGLE_STEPS)} "
            f"for each, and {count_text(limits.FLOAT_UPDATES // weight)} in all. {advice}"
        )
