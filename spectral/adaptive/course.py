"""A run's settings at each step, and the stretches on which they are smooth."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from spectral.adaptive.step import Settings, Shape
from spectral.adaptive.variables import Beyond
from spectral.arrays import Counts
from spectral.engine.linear_form import LR
from spectral.engine.run import settings_of
from spectral.engine.segments import Segment, segments_of
from spectral.engine.system import COUNTED, EMA, SHARE
from spectral.errors import SpectralError
from spectral.formulas.expression import symbol
from spectral.model.grouped import Grouped, split
from spectral.model.training import Training

_AT_ONCE = 2**10


class Course:
    def __init__(self, training: Training, last: int) -> None:
        self.profiles, self.window = settings_of(training)
        self.fixed = {
            name: float(x) if isinstance(x, Fraction) else x
            for name, x in training.arguments.items()
        }
        self.averages = EMA in self.profiles or COUNTED in self.profiles
        self.segments = segments_of(self.profiles, 0, last)
        self._columns = tuple(map(symbol, self.profiles))

    def settings(self, segment: Segment, times: Counts) -> Iterator[Settings]:
        for step, row in zip(
            times.tolist(), segment.table(self._columns, times).tolist(), strict=True
        ):
            values = dict(zip(self.profiles, row, strict=True))
            kept = values.pop(
                EMA, values.pop(COUNTED, 0) * (1 - 1 / max(step + 1 - self.window, 1))
            )
            lr, share = values.pop(LR), values.pop(SHARE)
            yield Settings(lr, self.fixed | values, 1 / share if share else math.inf, kept)

    def each_step(self, segment: Segment, start: int, stop: int) -> Iterator[Settings]:
        for first in range(start, stop, _AT_ONCE):
            yield from self.settings(
                segment, np.arange(first, min(first + _AT_ONCE, stop), dtype=np.uint64)
            )

    def __iter__(self) -> Iterator[Settings]:
        for segment in self.segments:
            yield from self.each_step(segment, segment.start, segment.stop)

    def at(self, segment: Segment, step: int) -> Settings:
        return next(self.each_step(segment, step, step + 1))


def shape_of(training: Training, not_linear: SpectralError) -> Shape:
    course, rule = Course(training, 1 if training.steps else 0), training.method.rule
    values = (course.at(x, 0).arguments for x in course.segments)
    try:
        arguments = next(values, dict.fromkeys(course.fixed, 0.5))
        grouped = isinstance(training.method, Grouped)
        shape = Shape.of(rule, split(arguments)[0] if grouped else arguments)
        if grouped or not shape.linear:
            return shape
        more = ""
    except Beyond as cause:
        more = f" Nor has it a model, since it {cause}."
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        more = ""
    raise SpectralError(f"{not_linear}{more}")
