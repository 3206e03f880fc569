"""The moments along a run, by single steps."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from spectral import progress
from spectral.adaptive.course import Course
from spectral.adaptive.step import Settings
from spectral.arrays import Floats
from spectral.engine.segments import Segment
from spectral.work import Work

Moments = TypeVar("Moments")

SHORTEST = 8
"""A stride costs about so many single steps, and points are kept so far apart."""
_WATCHED = 1.15
"""The ratio of the steps at which the closure is examined."""


class Space(Protocol[Moments]):
    """The coordinates in which a method acts."""

    nodes: int

    def first(self) -> Moments: ...
    def stepped(self, moments: Moments, settings: Settings) -> Moments: ...
    def reported(self, moments: Moments, entry: int | None = None) -> Floats: ...
    def doubts(self, moments: Moments, settings: Settings) -> Floats: ...


class Stepper(Generic[Moments]):
    def __init__(self, space: Space[Moments], course: Course, at: Sequence[int]) -> None:
        self.space, self.course, self.at = space, course, at
        self.now, self.moments = 0, space.first()
        first = space.reported(self.moments)
        self.risks = np.where([step == 0 for step in at], first[:, None], np.inf)
        """[bias, variance or any test loss, report]."""
        self.path: list[tuple[float, ...]] = []
        """At each point passed: the step, the iterate's risk, and the closure's doubts."""
        self.work = Work(1, space.nodes)

    @np.errstate(all="ignore")
    def run(self) -> None:
        for segment in self.course.segments:
            self._step_until(segment, segment.stop)

    def _step_until(self, segment: Segment, stop: int) -> None:
        start, moments = self.now, self.moments
        self._note(Work(steps=stop - start))
        for step, settings in enumerate(self.course.each_step(segment, start, stop), start + 1):
            self._watch(step - 1, moments, settings)
            moments = self.space.stepped(moments, settings)
            if (index := bisect_right(self.at, step) - 1) >= 0 and self.at[index] == step:
                self.risks[:, index] = self.space.reported(moments)
            if (stop - step) % SHORTEST == 0:
                self._reach(step, moments, settings)

    def _reach(self, step: int, moments: Moments, settings: Settings) -> None:
        self.now, self.moments = step, moments
        progress.report("Steps", step / self.at[-1])

    def _watch(self, step: int, moments: Moments, settings: Settings) -> None:
        if not self.path or step > self.path[-1][0] * _WATCHED or step == self.at[-1] - 1:
            risk = self.space.reported(moments, 0)[:2].sum()
            self.path.append((step, risk, *self.space.doubts(moments, settings)))

    def _note(self, work: Work) -> None:
        self.work += work
