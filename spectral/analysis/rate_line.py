"""The final risk against the peak rate, and what is known of it without running it."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spectral import checks
from spectral.analysis.gap_bounds import polynomial_bounds
from spectral.analysis.search import Line, Sample
from spectral.arrays import Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.risks import final_parts, total_risk
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stable_limit
from spectral.errors import SpectralError
from spectral.model.problem import Problem
from spectral.sums.cover import cover
from spectral.sums.pieces import weighted_nodes

_EDGE_MARGIN = 1e-6
_STILL = 1e-9
"""At the lowest rate, even the fastest mode moves only this share of its way."""
_VARIANCE_DIP = 3
"""Additive variance grows with the rate, but for shallow dips. The search watches for deeper."""
_ONE_MODE = Problem([1.0], [1.0], noise_variance=0)


class RateLine(Line):
    """Its variable is the log of the pace: the peak rate times λ_max times the run's reach.

    The best pace changes far less with the momentum or the length than the best rate does. Near
    the limit the scale widens as a mode's phase does, which turns ever faster there.
    """

    def __init__(
        self, setup: Setup, max_lr: float | None, on_sample: Callable[[], None] = lambda: None
    ) -> None:
        self.setup, self.limit, self.on_sample = setup, rate_limit(setup, max_lr), on_sample
        self.refusals: list[str] = []
        fastest = setup.problem.largest_eigenvalue
        self.reach = _reach(setup)
        high = math.log(4 * self.limit * fastest) + math.log(self.reach)
        low = math.log(_STILL) + min(high, 0)
        super().__init__(self._sample, low, high, polynomial_bounds, self._grain)
        still_below = _STILL / (self.limit * self.reach)
        pieces = cover(setup.problem.spectrum, compress=True, still_below=still_below)
        modes = weighted_nodes(pieces)
        self.eigenvalues, self.initial_risks = modes.eigenvalues, modes.weights[0] / 2

    def setup_at(self, point: float) -> Setup:
        lr = self.limit / math.cosh((point - self.high) / 2) ** 2
        return self.setup.changed(schedule=self.setup.schedule.with_lr(lr))

    @property
    def slack(self) -> float:
        """Where the whole run gains little, a share of that gain."""
        gain = float(self.initial_risks.sum()) / max(self.least, 1e-300) - 1
        return super().slack * min(max(gain, 1e-6), 1)

    @property
    def floor(self) -> float:
        """About the least risk if no mode that has reached its target were left ringing."""
        return min(sample.least_before + sample.smooth for sample in self.samples.values())

    @property
    def rings(self) -> bool:
        """Whether the bias was seen to rise with the rate and then fall again."""
        bias = self._biases()
        before, after = np.minimum.accumulate(bias), np.minimum.accumulate(bias[::-1])[::-1]
        return bool((bias / 1.1 > np.maximum(before, after)).any())

    @property
    def is_plain(self) -> bool:
        """Whether all that was seen is a trade of falling bias for rising variance."""
        bias = self._biases()
        falls = bool((bias[1:] / 1.01 <= bias[:-1]).all())
        return falls and self.floor > self.least / 2 and not noise_of(self.setup.problem).couples

    def _biases(self) -> Floats:
        return np.array([self.samples[point].rough for point in sorted(self.samples)])

    def _grain(self, depth: Floats) -> Floats:
        return (0.06 if self.rings else 0.12) / depth

    def _sample(self, point: float) -> Sample:
        self.on_sample()
        setup = self.setup_at(point)
        try:
            bias, variance = final_parts(setup)
        except SpectralError as refusal:
            # The same refusal at every point is the run's own fault, not a point's.
            self.refusals.append(str(refusal))
            if len(self.refusals) > max(len(self.samples) / 2, 5):
                raise
            return Sample(math.inf, math.inf)
        # No mode moves faster than it sets out, so the slow ones keep this much of their risk.
        moved = np.minimum(setup.schedule.lr * self.reach * self.eigenvalues, 1)
        unlearnt = self.initial_risks @ (1 - moved) ** 2
        # Noise that feeds on the error can fall with it, and so bounds nothing.
        lasting = variance / _VARIANCE_DIP if not noise_of(self.setup.problem).couples else 0
        return Sample(bias, variance, float(unlearnt), lasting)


def rate_limit(setup: Setup, max_lr: float | None) -> float:
    if max_lr is not None:
        if not checks.real("max_lr", max_lr, low=0):
            raise SpectralError("max_lr must be positive.")
        return float(max_lr)
    limit = stable_limit(setup)
    if not 0 < limit < math.inf:
        which = "No" if limit == 0 else "Every"
        raise SpectralError(f"{which} rate is stable here, so set the search's limit with max_lr.")
    return limit * (1 - _EDGE_MARGIN)


def _reach(setup: Setup) -> float:
    """The share of its way that a slow mode moves in the run, per unit of peak rate·eigenvalue."""
    lr = 1e-3 / setup.schedule.steps**2
    while True:
        probe = replace(setup.changed(schedule=setup.schedule.with_lr(lr)), problem=_ONE_MODE)
        moved = 1 - math.sqrt(2 * total_risk(probe))
        if moved > 1e-9 or lr > 1:
            return max(moved, 1e-9) / lr
        lr *= 1e6
