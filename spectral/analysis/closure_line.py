"""An adaptive method's risk against its peak rate, which is taken to have one valley."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spectral.analysis.rate_line import PLACEHOLDER_LR, rate_limit
from spectral.analysis.search import UNUSABLE, LineSearch, Probe
from spectral.budget import HUGE, TINY
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError

_REACH = math.log(1e6)
"""The rates tried lie within this of the one given, and lower by as much as the run is long."""
_RESOLUTION = 0.04
"""Of the best rate. Its risk is then nearer the least than the model's own numerical error."""
_STRIDE, _USUAL_LR = 0.7, 1e-3


class ClosureLine(LineSearch):
    """A `RateSearch` in the log of the rate. It has no edge of stability, but one of the model."""

    is_plain, is_still, oscillates, dip = True, False, False, 1.0

    def __init__(
        self,
        setup: Setup,
        max_lr: float | None,
        on_sample: Callable[[], None],
        value_of: Callable[[Setup], float],
    ) -> None:
        self.setup, self.on_sample, self._value_of = setup, on_sample, value_of
        given = _USUAL_LR if setup.schedule.lr == PLACEHOLDER_LR else setup.schedule.lr
        self._unit = given / math.exp(_REACH)
        self.limit = (
            self._unit * math.exp(2 * _REACH) if max_lr is None else rate_limit(setup, max_lr)
        )
        self._refused: dict[float, str] = {}
        high = math.log(self.limit / self._unit)
        low = min(high - _REACH, 0) - math.log(setup.schedule.steps)
        super().__init__(self._sample, low, high, np.minimum, np.asarray)

    def rate_at(self, points: Any) -> Any:
        return np.minimum(self._unit * np.exp(points), self.limit)

    def setup_at(self, point: float) -> Setup:
        return self.setup.with_lr(float(self.rate_at(point)))

    def rules_out(self, lr: float) -> bool:
        return True  # the search has started from it

    def spread(self, start: float, stride: float) -> None:
        """Down to where the model holds, and from there to the walls of the valley."""
        point = min(start, self.high)
        while self(point).value >= HUGE:
            if point <= self.low or len(self._refused) > _REACH:
                raise SpectralError(next(iter(self._refused.values())))
            point -= 3 * _STRIDE
        super().bracket(point, _STRIDE)

    def bracket(self, start: float, stride: float) -> None:
        self.spread(start, stride)

    def explore(self, budget: Callable[[float], int]) -> None:
        pass

    def scan(self) -> bool:
        return True

    def polish(self, precision: float, patience: int, wanted: float = math.inf) -> None:
        from scipy.optimize import minimize_scalar

        def log_value(point: float) -> float:
            return min(math.log(max(self(point).value, TINY)), UNUSABLE)

        low, high = self._neighbours()
        if high - low > 4 * _RESOLUTION:
            minimize_scalar(log_value, bounds=(low, high), options={"xatol": _RESOLUTION})

    @property
    def refusals(self) -> list[str]:
        """Only those beside the best rate, where a better one may lie."""
        return [self._refused[x] for x in self._neighbours() if x in self._refused]

    @property
    def end_met(self) -> str | None:
        note = "The best rate lies where the model ends. A higher one may do better."
        return note if self.refusals else None

    @property
    def floor(self) -> float:
        return self.least

    def _neighbours(self) -> tuple[float, float]:
        points = sorted(self.samples)
        place = points.index(self.best)
        return points[max(place - 1, 0)], points[min(place + 1, len(points) - 1)]

    def _sample(self, point: float) -> Probe:
        self.on_sample()
        try:
            return Probe(self._value_of(self.setup_at(point)), 0)
        except SpectralError as refusal:
            self._refused[point] = str(refusal)
            return Probe(math.inf, math.inf)
