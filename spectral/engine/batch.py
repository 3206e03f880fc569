"""Modes on their way through a run, in copies whose differences show the error."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from spectral import limits, progress
from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Floats
from spectral.display import count_text
from spectral.engine.backends import dispatch
from spectral.engine.backends.blocks import Layout
from spectral.engine.backends.primitives import LANES
from spectral.engine.run import Run
from spectral.engine.segments import Segment
from spectral.engine.system import nudges
from spectral.errors import SpectralError
from spectral.formulas.tables import Precision

TOLERANCE = 1e-12
SAFETY = 8
"""An error is taken to be this many times the difference between the copies."""
NUDGES = {Precision.FLOAT: 8 * ROUNDOFF, Precision.WIDE: 2.0**-96, Precision.BALL: 0.0}
WIDE_COST = 12
"""About how many updates in floats one in double-doubles costs."""

_SIGNS = np.array([[0.0], [1], [-1]])


class Solver(NamedTuple):
    """How a result is computed."""

    engine: str = "auto"
    compress: bool = True
    tolerance: float = TOLERANCE
    """Searches loosen this for the points that they only compare."""
    blocks: bool = True
    """Whether smooth stretches may be solved in blocks, which follow a mean only down to 1e-30."""
    negligible: float = 1e-30
    """Down to this share of the initial risk, a part keeps its relative accuracy."""


class Start(NamedTuple):
    """Modes at step 0."""

    eigenvalues: Any
    states: Any
    """The mean, as [state, mode]."""

    @classmethod
    def of(cls, run: Run, eigenvalues: Any, offsets: Any) -> "Start":
        """`offsets` has each mode's error at step 0, and its optimum."""
        return cls(eigenvalues, np.array(run.system.starts(*offsets)))

    def select(self, index: Any) -> "Start":
        return Start(self.eigenvalues[index], self.states[:, index])


class Batch(ABC):
    """The first copy is the run as given. The others have λ and each matrix entry nudged.

    Arrays are [..., copy, mode]. With two `sides`, each "mode" is a pair of modes.
    """

    def __init__(
        self, run: Run, sides: list[Start], copies: int, precision: Precision, solver: Solver
    ) -> None:
        self.run, self.precision, self.solver = run, precision, solver
        self.copies, self.modes = copies, len(sides[0].eigenvalues)
        self.nudge, size, lift = NUDGES[precision], run.system.size, precision.lift
        self.moments = precision.zeros(2, size + len(sides) - 1, size + 1, copies, self.modes)
        """As in `matrices`."""
        self.moments[0, :size, size] = lift(sides[0].states[:, None])
        if len(sides) > 1:
            self.moments[0, size, :size] = lift(sides[1].states[:, None])
        given = lift(np.array([side.eigenvalues for side in sides])[:, None])
        self.eigenvalues = (
            given * lift(run.system.unit) * (lift(1.0) + self.nudge * _SIGNS[:copies])
        )
        self.steps_taken, self.overflowed = 0, False
        self._packed: dict[tuple[str, bool], Any] = {}

    @abstractmethod
    def take_steps(self, segment: Segment, start: int, stop: int) -> None:
        """Advance through these steps, without collocation."""

    @abstractmethod
    def record(self, reports: range, means: Any, variances: Any) -> None:
        """Keep what is wanted of arrays [report, copy, mode]."""

    @abstractmethod
    def give_up(self, step: int) -> None:
        """Everything has overflowed by this step."""

    @abstractmethod
    def step_seconds(self, compiled: bool) -> float:
        """About what one update of the whole batch takes."""

    def general_seconds(self, compiled: bool) -> float:
        work = (self.run.system.size + 1) ** 3 * (
            WIDE_COST if self.precision is Precision.WIDE else 1
        )
        lanes = self.copies * max(self.modes, LANES)
        return work * (0.15e-9 * lanes if compiled else 5e-6 + 3e-9 * lanes)

    def layout(self, updates: float) -> Layout:
        seconds = updates * self.step_seconds(False)
        compiled = self.precision is not Precision.BALL and dispatch.compiles(
            self.solver.engine, seconds
        )
        return Layout(compiled, self.copies, self.modes)

    @property
    def factors(self) -> Any:
        """[side, row, column, copy, mode], by which the entries of E are nudged."""
        size = self.run.system.size
        pattern = np.moveaxis(nudges(size)[: self.copies], 0, -1)
        factors = self.precision.lift(1.0) + self.nudge * pattern[..., None]
        return np.broadcast_to(
            factors, (len(self.eigenvalues), size, size, self.copies, self.modes)
        )

    def pack(self, array: Any, layout: Layout) -> Any:
        """The layout may take the copies for further modes."""
        return layout.pack(array.reshape(*array.shape[:-2], layout.copies, layout.modes))

    def unpack(self, packed: Any, layout: Layout) -> Any:
        array = layout.unpack(packed)
        return array.reshape(*array.shape[:-2], self.copies, self.modes)

    def packed(self, name: str, layout: Layout) -> Any:
        """An attribute that never changes, as the algebra takes it."""
        if (key := (name, layout.compiled)) not in self._packed:
            self._packed[key] = layout.view(self.pack(getattr(self, name), layout))
        return self._packed[key]

    def report_progress(self, step: int) -> None:
        progress.report("Steps", (step - self.run.first) / self.run.steps)


def spread_of(copies: Any) -> Floats:
    """The error of the first copy, from an array [..., copy, mode]."""
    differences = np.abs(rounded(copies[..., 1:, :] - copies[..., :1, :]))
    return np.asarray(SAFETY * differences.max(axis=-2))


def push_away(copies: Any, error: Floats) -> None:
    """Move the last of [..., copy, mode] further from the first."""
    side = rounded(copies[..., -1, :] - copies[..., 0, :])
    copies[..., -1, :] += np.copysign(error / SAFETY, side)


def inflate(moments: Any, states: slice, relative: Floats) -> None:
    """Enlarge the last copy's variances of these states, and keep its covariance consistent."""
    for part in moments[states, :-1, -1], moments[:, states, -1]:
        part += part * (relative / SAFETY / 2)


def check_work(run: Run, modes: int, updates: int, advice: str) -> None:
    """An update of a system with many states counts as several."""
    weight = max(1, run.system.size**3 // 27)
    if modes * updates * weight > limits.FLOAT_UPDATES or updates > limits.SINGLE_STEPS:
        raise SpectralError(
            f"This run is too large: {count_text(modes)} modes have to be followed through "
            f"{count_text(updates)} updates each. The limit is {count_text(limits.SINGLE_STEPS)} "
            f"for each, and {count_text(limits.FLOAT_UPDATES // weight)} in all. {advice}"
        )
