"""The quadratic problem and the method that stand for a training run.

Signal and noise each follow a power law over the eigenvalues, up to a soft cut-off. The size and
the batch size move and scale those laws. The rate that acts is the run's over the weights' norm.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import ROUNDOFF, Floats
from spectral.budget import TINY
from spectral.errors import SpectralError
from spectral.fitting.parameters import PARAMETERS, Values
from spectral.fitting.staging import Staged
from spectral.formulas.profiles import Held, joined
from spectral.formulas.stages import Stages
from spectral.model.methods import Method, update_rule
from spectral.model.problem import Problem
from spectral.schedules import Schedule

_EIGENVALUES = 0.5 * np.exp(-0.75 * np.arange(64))
"""From a mode that the peak rate learns in a step or two, to one that 2^64 steps hardly move."""
_LEAST_SHARE, _LOG_RANGE = 1e-12, 200
_FURTHEST, _DETAIL = 1e6, 8


@update_rule
def fitted_sgd(w: Any, gradient: Any, lr: Any, peak: Any, drift: Any, noise: Any) -> Any:
    """SGD toward w = 0, whose pull and whose noise's variance are powers of the rate."""
    share = lr / peak + _LEAST_SHARE
    # At −w, since the distance of a point near +w from w would cancel in floats.
    return w + share ** (noise / 2) * gradient(-(share ** (drift - noise / 2)) * w)


def held(
    shares: Floats, counts: Floats, eigenvalues: Floats, values: Values
) -> tuple[Floats, Floats]:
    """What stages of `fitted_sgd` keep of a mode's risk, and add to it for each unit of noise."""
    shares = shares + _LEAST_SHARE
    pull = eigenvalues * shares**values.drift_power
    lost = np.minimum(pull * (2 - pull), 1 - ROUNDOFF)
    change = np.expm1(np.log1p(-lost) * counts)
    return 1 + change, change / lost * -(shares**values.noise_power)


class Units(NamedTuple):
    """The fitted runs' largest rate, latest step, median loss, largest size and median batch."""

    lr: float
    steps: float
    loss: float
    size: float = 1
    batch_size: float = 1


@dataclass(frozen=True)
class LossLaw:
    """For schedules with rates up to `lr`. Sizes and batch sizes are in `units`."""

    units: Units
    lr: float

    def __post_init__(self) -> None:
        if self.lr > _FURTHEST * self.units.lr:
            raise SpectralError(
                f"The rate {self.lr:.4g} is over a million times the largest that was fitted, "
                f"{self.units.lr:.4g}. Give it in the units of the fitted runs."
            )

    @cached_property
    def eigenvalues(self) -> Floats:
        """Above the fitted rates the fastest modes give way, so that all stay stable."""
        share = max(self.lr / self.units.lr / 2, 1)
        return np.asarray(_EIGENVALUES / share ** PARAMETERS["drift_power"].high)

    def acting(self, values: Values, staged: Staged) -> Floats:
        """Each stage's share of the largest rate, over the weights' norm, which starts at 1."""
        shares = staged.rates / self.units.lr
        kept, added = _norm_stage(values, shares, staged.counts / self.units.steps)
        norms = np.sqrt(1 + staged.recurrence(kept, added))
        # The mean of 1/norm over a stage, where the square grows in a line.
        return np.asarray(shares * 2 / (norms + np.roll(norms, 1)))

    def acting_schedule(
        self, values: Values, schedule: Schedule, at: Floats
    ) -> tuple[Schedule, list[int]]:
        """For `method`, up to the last of `at`, and those steps as the engine takes them."""
        # Past 2^53 a float may have rounded the last step up.
        reports = [min(int(step), schedule.steps) for step in at]
        if not values.norm_growth or not at.any():
            return schedule, reports
        staged = Staged.of([(schedule, at)], _DETAIL)
        rates = self.acting(values, staged)[1:] * self._peak(values)
        edges = [min(int(edge), schedule.steps) for edge in staged.counts.cumsum()]
        edges[-1] = max(reports)
        counts = np.array([stop - first for first, stop in pairwise(edges)], np.uint64)
        profile = joined(Held(Stages(rates, counts)))
        return Schedule("acting", profile, float(rates.max()), 0, None), reports

    def method(self, values: Values) -> Method:
        return fitted_sgd(self._peak(values), values.drift_power, values.noise_power)

    def floor(self, values: Values, sizes: Floats) -> Floats:
        return self.units.loss * (values.floor + values.size_loss * sizes**-values.size_exponent)

    def weights(self, values: Values, sizes: Floats, batches: Floats) -> Floats:
        """[signal or noise, size and batch size, mode], for the responses that `held` gives."""
        norm, decay = _usual_norm(values), values.signal_exponent
        useful = batches * (1 + 1 / values.critical_batch) / (1 + batches / values.critical_batch)
        pace = sizes**values.pace_by_size * useful**values.pace_by_batch
        usual = 2 * self.units.steps * self.eigenvalues
        speeds = usual / (pace[:, None] * norm**values.drift_power)
        bias, variance = self._at_peak(values)
        signal = _gamma_law(speeds, usual, bias, decay, values.head_start)
        early = (speeds * (1 + values.head_start)) ** 2 / (decay * (decay + 1))
        signal *= 1 + values.early_signal * early
        signal *= values.signal * sizes[:, None] ** values.signal_by_size
        noise = _gamma_law(speeds, usual, variance, values.noise_exponent, values.noise_memory)
        level = values.noise * sizes**values.noise_by_size * batches**-values.noise_by_batch
        noise *= (level * pace * norm**values.noise_power)[:, None]
        return self.units.loss * np.array([signal, noise])

    def problem(self, values: Values, size: Floats, batch_size: Floats) -> Problem:
        signals, noises = 2 * self.weights(values, size, batch_size)[:, 0]
        counts = noises / self.eigenvalues**2
        start = np.sqrt(signals / counts / self.eigenvalues)
        return Problem(self.eigenvalues, 0 * start, start=start, weights=counts, noise_variance=1)

    def _peak(self, values: Values) -> float:
        """So that at the usual norm a rate acts as it is."""
        return self.units.lr * _usual_norm(values)

    def _at_peak(self, values: Values) -> tuple[Floats, Floats]:
        return held(np.ones(1), np.round([self.units.steps]), self.eigenvalues, values)


def _gamma_law(
    speeds: Floats, usual: Floats, responses: Floats, exponent: float, cut_off: float
) -> Floats:
    """Scaled so that at the `usual` speeds it would give these responses a sum of 1."""
    logs, unit = (exponent * np.log(x) - cut_off * x for x in (speeds, usual))
    shape, scale = (np.exp((x - unit.max()).clip(-_LOG_RANGE, _LOG_RANGE)) for x in (logs, unit))
    return np.asarray(shape / (scale @ responses))


def _norm_stage(values: Values, shares: Floats, times: Floats) -> tuple[Floats, Floats]:
    """What the squared norm has gained obeys n′ = growth·share² − decay·share·n."""
    decayed = values.norm_decay * shares * times + TINY
    lasting = -np.expm1(-decayed) / decayed
    return np.exp(-decayed), values.norm_growth * shares**2 * times * lasting


def _usual_norm(values: Values) -> float:
    """Halfway between the first and the last of the longest run, if that held the largest rate."""
    return (1 + math.sqrt(1 + _norm_stage(values, np.ones(1), np.ones(1))[1][0])) / 2
