"""The final test loss against the peak rate, of which nothing is known without running it."""

import math
from collections.abc import Callable

import numpy as np

from spectral import checks
from spectral.analysis.rate_line import RateLine
from spectral.analysis.search import Probe
from spectral.arrays import Floats
from spectral.calculator.risks import final_risk
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError

_FIRST_GAP, _GRAIN = 1.0, 0.25
_BARELY_MOVING = -4.0
"""Under this log of the pace no mode gets far, so the loss is nearly a parabola in the rate."""


class HeldOutLine(RateLine):
    """Learning more can raise a test loss, so no sample rules out any other rate."""

    def __init__(
        self, setup: Setup, max_lr: float | None, on_sample: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__(setup, max_lr, on_sample)
        self.variance_grows = False

    @staticmethod
    def value_of(setup: Setup) -> float:
        return final_risk(setup).values()["test_loss"]

    def spread(self, start: float, stride: float) -> None:
        """Over the whole range, wherever a like search ended."""
        moving = min(self.high, 0) + _BARELY_MOVING
        count = math.ceil((self.high - moving) / _FIRST_GAP) + 1
        slow = np.linspace(self.low, moving, 4, endpoint=False)
        for point in *slow, *np.linspace(moving, self.high, count):
            self(point)

    @property
    def initial_risk(self) -> float:
        return self(self.low).value

    @property
    def slack(self) -> float:
        """Much of a test loss is noise that no run removes, so small shares matter."""
        return super().slack / 4

    @property
    def floor(self) -> float:
        return 0.0

    @property
    def dip(self) -> float:
        return 0.0

    def _grain(self, depth: Floats) -> Floats:
        return np.full_like(depth, _GRAIN)

    def _measured(self, point: float) -> Probe:
        return Probe(self.value_of(self.setup_at(point)), 0)


def line_for(minimise: str, setup: Setup) -> type[RateLine]:
    """The search that suits what is to be minimised."""
    if checks.named("minimise", minimise, ("risk", "test-loss")) == "risk":
        return RateLine
    if not setup.problem.is_tested:
        raise SpectralError(
            "There is no test loss to minimise, since the problem has no test rows. Give data "
            "with X_test and y_test (on the command line, --data with --test-data), or give "
            "test_eigenvalues (a spectrum file's column, or --test-exponent)."
        )
    return HeldOutLine
