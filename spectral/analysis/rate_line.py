"""The final risk against the peak rate, and what is known of it without running it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spectral import checks
from spectral.analysis.gap_bounds import polynomial_bounds
from spectral.analysis.response import HEAVY_MODES, STILL, Response
from spectral.analysis.search import LineSearch, Probe, valleys
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.calculator.noise import noise_of
from spectral.calculator.risks import final_parts, total_risk
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stable_limit
from spectral.errors import SpectralError
from spectral.sums.pieces import Piece

PLACEHOLDER_LR = 2.0**200
"""The peak of a shape whose rate is only to be tuned. A search never runs it."""
_EDGE_MARGIN = 1e-6
"""The edge of stability is itself unstable, so the search stays this share under it."""
_VARIANCE_DIP = 3
"""Additive variance grows with the rate, but for shallow dips. The search watches for deeper."""
_SCANNED_RATES, _SCANNED_UPDATES, _SCAN_PER_STEP = 2**16, 2e9, 3
"""The first two bound a scan's time. Three rates to a radian of phase skip no valley."""
_MOST_VALLEYS = 200
"""Each valley that is visited costs a whole run."""
_NEAR = 2.0
"""Rates this close on the line need much the same nodes."""


class RateLine(LineSearch):
    """Its variable is the log of the pace: the peak rate times λ_max times the run's reach.

    The best pace changes far less with the momentum or the length than the best rate does. Near
    the limit the scale widens as a mode's phase does, which turns ever faster there.
    """

    def __init__(
        self, setup: Setup, max_lr: float | None, on_sample: Callable[[], None] = lambda: None
    ) -> None:
        self.setup, self.limit, self.on_sample = setup, rate_limit(setup, max_lr), on_sample
        self.refusals: list[str] = []
        self._pieces: dict[float, list[Piece]] = {}
        self.response = Response(setup, self.limit)
        fastest = setup.problem.largest_eigenvalue
        high = math.log(4 * self.limit * fastest) + math.log(self.response.reach)
        low = math.log(STILL) + min(high, 0)
        super().__init__(self._sample, low, high, polynomial_bounds, self._grain)
        # Noise that feeds on the error can fall with it, and the rate damps that of a second rate.
        # That of a shuffled epoch cancels, by a share that depends on the rate.
        self.variance_grows = not (
            noise_of(setup).couples or self.response.second_rate or setup.training.shuffle
        )

    @staticmethod
    def value_of(setup: Setup) -> float:
        """What this search minimises."""
        return total_risk(setup)

    def rate_at(self, points: Any) -> Any:
        return self.limit / np.cosh((points - self.high) / 2) ** 2

    def setup_at(self, point: float) -> Setup:
        return self.setup.with_lr(float(self.rate_at(point)))

    def rules_out(self, lr: float) -> bool:
        """Whether the samples vouch that this rate is no better than the best."""
        if lr > self.limit:
            return False
        return self.least < max(
            sample.least_before if lr < self.rate_at(point) else sample.least_after
            for point, sample in self.samples.items()
        )

    @property
    def initial_risk(self) -> float:
        return float(self.response.modes[1].sum())

    @property
    def is_still(self) -> bool:
        """Whether the best rate gains nothing on a rate of zero."""
        if self.response.second_rate or not self.response.proportional:
            return self(self.low).value <= self.least * (1 + STILL)
        return self.initial_risk <= self.least * (1 + STILL)

    @property
    def end_met(self) -> str | None:
        """A note, if the best rate lies on an end of the search other than its `limit`."""
        zero = "a rate of zero" if self.response.second_rate else "not moving"
        note = f"The best rate lies on the search's lower limit: {zero} is as good."
        return note if self.is_still else None

    @property
    def slack(self) -> float:
        """Where the whole run gains little, a share of that gain."""
        gain = abs(self.initial_risk / max(self.least, TINY) - 1)
        return super().slack * min(max(gain, 1e-6), 1)

    @property
    def floor(self) -> float:
        """About the least risk if no mode that has reached its target still oscillated."""
        return min(sample.least_before + sample.smooth for sample in self.samples.values())

    @property
    def dip(self) -> float:
        """About the share of the least value that a valley not yet seen must keep."""
        return self.response.dip

    @property
    def oscillates(self) -> bool:
        """Whether the bias was seen to rise with the rate and then fall again."""
        bias = self._biases()
        before, after = np.minimum.accumulate(bias), np.minimum.accumulate(bias[::-1])[::-1]
        return bool((bias / 1.1 > np.maximum(before, after)).any())

    @property
    def is_plain(self) -> bool:
        """Whether all that was seen is a trade of falling bias for rising variance."""
        bias = self._biases()
        falls = bool((bias[1:] / 1.01 <= bias[:-1]).all())
        return falls and self.floor > self.least / 2 and self.variance_grows

    def scan(self) -> bool:
        """Visit the valleys in which the heaviest modes leave room, if so many can be listed.

        That is far cheaper than to feel for them in a large spectrum. True if none was left out.
        """
        if not (self.response.proportional and self.variance_grows and self.response.dip):
            return False
        known = np.array(sorted(self.samples))
        _, variances, unlearnt, *_ = np.array([self.samples[x] for x in known.tolist()]).T
        room = np.flatnonzero(unlearnt[1:] + np.minimum(variances[1:], variances[:-1]) < self.least)
        if not room.size:
            return True
        low, high = known[room[0]], known[room[-1] + 1]
        # A mode's phase turns by at most a radian a step, for each unit of the line.
        needed = 100 + _SCAN_PER_STEP * self.setup.schedule.steps * (high - low)
        afforded = _SCANNED_UPDATES / HEAVY_MODES / self.response.run.updates()
        if afforded < min(needed, len(known)):
            return False

        def estimates(points: Floats) -> Floats:
            return self.response.biases(self.rate_at(points)) + np.interp(points, known, variances)

        count = int(min(needed, afforded, _SCANNED_RATES))
        points, values = valleys(estimates, low, high, count)
        for point, value in zip(points[:_MOST_VALLEYS], values, strict=False):
            if value > self.least * (1 - self.slack):
                return count == int(needed)
            self(point)
        return count == int(needed) and len(points) <= _MOST_VALLEYS

    def _biases(self) -> Floats:
        return np.array([self.samples[point].rough for point in sorted(self.samples)])

    def _grain(self, depth: Floats) -> Floats:
        return (0.06 if self.oscillates else 0.12) / depth

    def _pieces_under(self, point: float) -> list[Piece]:
        """Those of the next lower rate if it is near, since a higher one seldom needs fewer."""
        lower = [other for other in self._pieces if point - _NEAR < other < point]
        return self._pieces[max(lower)] if lower else []

    def _sample(self, point: float) -> Probe:
        self.on_sample()
        try:
            return self._measured(point)
        except SpectralError as refusal:
            # The same refusal at every point is the run's own fault, not a point's.
            self.refusals.append(str(refusal))
            if len(self.refusals) > max(len(self.samples) / 2, 5):
                raise
            return Probe(math.inf, math.inf)

    def _measured(self, point: float) -> Probe:
        setup = self.setup_at(point)
        bias, variance, self._pieces[point] = final_parts(setup, self._pieces_under(point))
        lasting = variance / _VARIANCE_DIP if self.variance_grows else 0
        return Probe(bias, variance, min(self.response.unlearnt(setup), bias), lasting)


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
