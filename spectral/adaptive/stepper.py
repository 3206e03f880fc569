"""The moments along a run, by single steps."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np

from spectral import progress
from spectral.adaptive.course import Course
from spectral.adaptive.gauge import Gauge
from spectral.adaptive.step import Settings, Shape
from spectral.adaptive.trust import Doubts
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
    shape: Shape

    def first(self) -> Moments: ...
    def stepped(self, moments: Moments, settings: Settings) -> Moments: ...
    def reported(self, moments: Moments, entry: int | None = None) -> Floats: ...
    def gauge(self, moments: Moments, settings: Settings) -> Gauge: ...


class Stepper(Generic[Moments]):
    def __init__(
        self, space: Space[Moments], course: Course, at: Sequence[int], floor: float
    ) -> None:
        self.space, self.course, self.at = space, course, at
        self.now, self.moments = 0, space.first()
        first = space.reported(self.moments)
        self.risks = np.where([step == 0 for step in at], first[:, None], np.inf)
        """[bias, variance or any test loss, report]."""
        self.doubts = Doubts(space.shape, floor)
        self.sizes: dict[int, float] = {}
        """At each step that was examined, the sum of the risks of each coordinate's error alone."""
        self._watched = -1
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
        if step > self._watched and (step > self._watched * _WATCHED or step == self.at[-1] - 1):
            gauge, self._watched = self.space.gauge(moments, settings), step
            bias, variance = self.space.reported(moments, 0)[:2]
            self.doubts.note(step, bias, variance, gauge)
            self.sizes[step] = float(np.sum(gauge.counts * (gauge.bias + np.abs(gauge.variance))))

    def _note(self, work: Work) -> None:
        self.work += work
