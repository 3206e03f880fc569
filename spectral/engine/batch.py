"""Modes on their way through a run."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arrays import Array
from spectral.engine.backends.layout import Layout
from spectral.engine.choice import Choice
from spectral.engine.run import Run
from spectral.engine.segments import Segment
from spectral.engine.trajectories import NUDGES, Trajectories, nudges
from spectral.formulas.tables import Precision
from spectral.work import Work

_SIGNS = np.array([[0.0], [1], [-1]])
"""Of the nudge of λ, by pattern."""


class Start(NamedTuple):
    """Modes at step 0."""

    eigenvalues: Array
    states: Array
    """The mean, as [state, mode]."""

    @classmethod
    def of(cls, run: Run, eigenvalues: Array, offsets: Array | tuple[Array, Array]) -> "Start":
        """`offsets` has each mode's error at step 0, and its optimum."""
        return cls(eigenvalues, np.array(run.system.starts(*offsets)))

    def select(self, index: slice | Array) -> "Start":
        return Start(self.eigenvalues[index], self.states[:, index])


class Batch(ABC):
    """Arrays are [..., trajectory, mode]. With two `sides`, each "mode" is a pair of modes."""

    def __init__(self, choice: Choice, sides: list[Start], nudged: int, reweighted: bool) -> None:
        self.choice, self.run, self.precision = choice, choice.run, choice.rung.precision
        truncated = any(leg.in_blocks for leg in choice.legs)
        self.trajectories = Trajectories(nudged, reweighted, truncated)
        signs = _SIGNS.take(self.trajectories.patterns, axis=0)
        self.shape = len(signs), choice.modes
        self.nudge, size, lift = NUDGES[self.precision], self.run.system.size, self.precision.lift
        self.moments = self.precision.zeros(2, size + len(sides) - 1, size + 1, *self.shape)
        """As in `matrices`."""
        self.moments[0, :size, size] = lift(sides[0].states[:, None])
        if len(sides) > 1:
            self.moments[0, size, :size] = lift(sides[1].states[:, None])
        given = lift(np.array([side.eigenvalues for side in sides])[:, None])
        self.eigenvalues = given * lift(self.run.system.unit) * (lift(1.0) + self.nudge * signs)
        self.work = Work(1, choice.modes, precision=self.precision.value)
        self.overflowed = False
        self._packed: dict[tuple[str, bool], Array] = {}

    @abstractmethod
    def take_steps(self, segment: Segment, start: int, stop: int) -> None:
        """Advance through these steps, without blocks."""

    @abstractmethod
    def record(self, reports: range, means: Array, variances: Array) -> None:
        """Keep what is wanted of arrays [report, trajectory, mode]."""

    @abstractmethod
    def give_up(self, step: int) -> None:
        """Everything has overflowed by this step."""

    @property
    def factors(self) -> Array:
        """[side, row, column, trajectory, mode], by which the entries of E are nudged."""
        size = self.run.system.size
        pattern = nudges(size).take(self.trajectories.patterns, axis=0).transpose(1, 2, 0)
        factors = self.precision.lift(1.0) + self.nudge * pattern[..., None]
        return np.broadcast_to(factors, (len(self.eigenvalues), size, size, *self.shape))

    def pack(self, array: Array, layout: Layout) -> Array:
        """The layout may take the trajectories for further modes."""
        return layout.pack(array.reshape(*array.shape[:-2], layout.trajectories, layout.modes))

    def unpack(self, packed: Array, layout: Layout) -> Array:
        array = layout.unpack(packed)
        return array.reshape(*array.shape[:-2], *self.shape)

    def packed(self, name: str, layout: Layout) -> Array:
        """An attribute that never changes, as the algebra takes it."""
        if (key := (name, layout.compiled)) not in self._packed:
            self._packed[key] = layout.view(self.pack(getattr(self, name), layout))
        return self._packed[key]

    def note(self, work: Work, step: int) -> None:
        """What was done to reach this step."""
        self.work += work
        progress.report("Steps", (step - self.run.first) / self.run.steps)

    @property
    def is_redone(self) -> bool:
        """Whether floats have failed these modes, which then get more care."""
        return self.precision is not Precision.FLOAT
