"""The moments along a run: by single steps, and by backward differences where they are smooth.

A polynomial through the last few points is made to obey the true step at the newest. That is the
stiff BDF method, for a recursion in place of a differential equation.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from spectral import limits
from spectral.adaptive.course import Course
from spectral.adaptive.eigenbasis import Eigenbasis
from spectral.adaptive.step import Settings
from spectral.adaptive.stepper import SHORTEST, Stepper
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.engine.segments import Segment
from spectral.errors import SpectralError
from spectral.work import Work

_DEGREE = 3
_TOLERANCE = 3e-4
"""Of the distance between a stride's prediction and its result, which is some ten times its error.
"""
_MOST_CORRECTIONS = 8
"""They leave out the sums that tie the modes together, and so converge only linearly."""
_GROWTH = 0.3, 1.6
"""The least and the greatest factor on a stride. With a greater one BDF would be unstable."""


class Integrator(Stepper[Floats]):
    space: Eigenbasis

    def __init__(
        self, space: Eigenbasis, course: Course, at: Sequence[int], floor: float, strides: bool
    ) -> None:
        super().__init__(space, course, at, floor)
        self.strides, self.times, self.history = strides, [0], [self.moments]

    @np.errstate(all="ignore")
    def run(self) -> None:
        for segment in self.course.segments:
            for start, stop, smooth in segment.stretches(8 * SHORTEST * _DEGREE):
                if smooth and self.strides:
                    self._stride_through(segment, start, stop)
                else:
                    self._step_until(segment, stop)

    def _stride_through(self, segment: Segment, start: int, stop: int) -> None:
        stride = 0.0
        while (now := self.times[-1]) < stop:
            if stride < SHORTEST or stop - now < 2 * SHORTEST:
                # They grow in number, so that few strides fail.
                ahead = max((_DEGREE + 1) * SHORTEST, min(self.work.steps, now - start) // 4)
                self._step_until(segment, min(now + ahead, stop))
                stride = SHORTEST
                continue
            # A rate that falls to zero freezes each mode on the scale of the steps that are left.
            end = now + min(int(stride), (stop - now) // 2)
            error = self._try(segment, end) if segment.is_plain(now, end) else math.inf
            self._note(Work(blocks=int(error <= 1), rejected=int(not error <= 1)))
            growth = 0.85 * max(error, 1e-9) ** (-1 / (_DEGREE + 1)) if error < math.inf else 0
            stride = (end - now) * min(max(growth, _GROWTH[0]), _GROWTH[1])

    def _try(self, segment: Segment, end: int) -> float:
        """The stride's error over the tolerance. It is taken if that is at most 1."""
        settings, space = self.course.at(segment, end), self.space
        moments = predicted = self._interpolated(end)
        nodes = [*self.times[-_DEGREE:], end]
        *weights, own = _lagrange(nodes, end + 1) - np.eye(len(nodes))[-1]
        past = self.history[-_DEGREE:]
        after, slopes = space.linearised(moments, settings)
        try:
            inverse = np.linalg.inv((1 + own) * np.eye(len(moments)) - slopes)
        except np.linalg.LinAlgError:
            return math.inf
        for _ in range(_MOST_CORRECTIONS):
            missed = (
                after - moments - sum(w * (x - moments) for w, x in zip(weights, past, strict=True))
            )
            change = (inverse @ missed.T[..., None])[..., 0].T
            moments = moments + change
            if not (moved := space.distance(moments, change)) > _TOLERANCE / 10:
                break
            after = space.advanced(moments[:, None], settings)[:, 0]
        error = space.distance(moments, moments - predicted) / _TOLERANCE
        if not (moved <= _TOLERANCE / 10 and np.isfinite(moments).all()):
            return math.inf
        if error <= 1:
            self._reach(end, moments, settings)
            self._report(self.times[-2])
            self._watch(end, moments, settings)
        return error

    def _reach(self, step: int, moments: Floats, settings: Settings) -> None:
        self.times = [*self.times[-_DEGREE:], step]
        self.history = [*self.history[-_DEGREE:], moments]
        super()._reach(step, moments, settings)

    def _report(self, after: int) -> None:
        for index in range(bisect_right(self.at, after), bisect_right(self.at, self.times[-1])):
            self.risks[:, index] = self.space.reported(self._interpolated(self.at[index]))

    def _interpolated(self, step: int) -> Floats:
        last, weights = self.history[-1], _lagrange(self.times, step)
        return np.asarray(
            last + sum(w * (x - last) for w, x in zip(weights, self.history, strict=True))
        )

    def _note(self, work: Work) -> None:
        super()._note(work)
        steps = self.work.steps + SHORTEST * (self.work.blocks + self.work.rejected)
        if steps * max(self.work.nodes, 1000) > limits.ADAPTIVE_UPDATES:
            raise SpectralError(
                f"The model of this method would take {count_text(steps)} single steps of "
                f"{count_text(self.work.nodes)} modes. Use a named schedule or a formula, a law in "
                "place of a list, or a lower rate."
            )


def _lagrange(nodes: list[int], step: int) -> Floats:
    """The weights of the polynomial's value there."""
    return np.array([math.prod((step - y) / (x - y) for y in nodes if y != x) for x in nodes])
