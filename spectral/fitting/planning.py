"""The schedule with the least predicted final loss, and the best of each usual shape."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter

import numpy as np

from spectral import checks, limits, schedules
from spectral.advice import option
from spectral.analysis.descent import FallingRates
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.fitting.fitted import DEVIATIONS, Fitted
from spectral.fitting.law import LossLaw
from spectral.fitting.runs import Runs
from spectral.fitting.staging import Staged, stages_of
from spectral.model.shares import Steps, counted
from spectral.schedules import Schedule

_DECAY_SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)
_PLAIN_SHAPES = ("constant", "cosine", "linear")
_EVEN_STAGES, _HALVINGS, _WARMUP_STAGES = 64, 3, 8
_PEAKS_AT_ONCE, _BELOW_FITTED = 24, 0.1
_PEAK_STEP, _FLAT = 0.05, 1e-12
_ITERATIONS, _NUDGE = 60, 1e-6


@dataclass(frozen=True)
class Planner:
    """For one size and batch size, and rates up to `max_lr`. Its losses are logarithms."""

    model: Fitted
    max_lr: float
    size: float
    batch_size: float

    @property
    def min_lr(self) -> float:
        """The lowest peak. Further below the fitted ones, a gain would be the model's fancy."""
        return _BELOW_FITTED * min(self.model.span.lr.low, self.max_lr)

    def candidates(self, steps: int, warmup: Steps) -> dict[str, Schedule]:
        """The best of each usual shape, and the optimised schedule, by name."""
        steps, lr = checks.whole("steps", steps, 1, limits.STEPS), self.max_lr
        if (warmup := counted("warmup", warmup, steps)) >= steps:
            raise SpectralError(
                f"The warm-up of {warmup} steps leaves none of the {steps}. Give more steps, or a "
                f"shorter {option('warmup')}."
            )
        families = [{x: schedules.SHAPES[x](lr, steps, warmup=warmup)} for x in _PLAIN_SHAPES]
        decays = sorted({max(round(share * (steps - warmup)), 1) for share in _DECAY_SHARES})
        for cooldown in ("linear", "sqrt"):
            wsd = partial(
                schedules.warmup_stable_decay, lr, steps, warmup=warmup, cooldown=cooldown
            )
            families.append({f"wsd, {cooldown} over {x}": wsd(decay=x) for x in decays})
        bests = [
            min(((*self.tuned(shape), name) for name, shape in family.items()), key=itemgetter(0))
            for family in families
        ]
        found = {name: schedule for _, schedule, name in bests}
        if self.model.only_finals:  # a free shape would exploit what they leave open
            return found
        return found | {"optimised": self._optimised(min(bests, key=itemgetter(0))[1])}

    def tuned(self, shape: Schedule) -> tuple[float, Schedule]:
        """The least loss of a shape that peaks at `max_lr`, and that shape at its best peak."""
        edges, rates = stages_of(shape, np.array([float(shape.steps)]), 1)
        low, high = self.min_lr / self.max_lr, 1.0
        for _ in range(2):
            factors = np.geomspace(low, high, _PEAKS_AT_ONCE)
            losses = self._losses(np.outer(factors, rates), np.diff(edges))
            best = int(losses.argmin())
            low, high = factors.take([best - 1, best + 1], mode="clip")
        return float(losses[best]), shape.scaled(factors[best])

    def peak_range(self, best: Schedule) -> tuple[float, float]:
        """Where its best peak lies at 95%, by the delta method on a parabola in the log rate."""
        edges, rates = stages_of(best, np.array([float(best.steps)]), 1)
        runs = self._runs(np.outer(np.exp([-_PEAK_STEP, 0, _PEAK_STEP]), rates), np.diff(edges))
        below, here, above = runs.log_losses(self.model.values)
        central = np.array([[-1, 0, 1]]) / (2 * _PEAK_STEP)
        moves = central @ runs.sensitivities(self.model.names, self.model.point)
        error = DEVIATIONS * np.sqrt(self.model.variances(moves))
        slopes = central @ [below, here, above] + error * [1, -1]
        curvature = max((below - 2 * here + above) / _PEAK_STEP**2, _FLAT)
        tried = np.log([self.min_lr / best.lr, self.max_lr / best.lr])
        low, high = (best.lr * np.exp(np.clip(-slopes / curvature, *tried))).tolist()
        return min(low, best.lr), max(high, best.lr)

    def _optimised(self, start: Schedule) -> Schedule:
        """Over about 80 stages, whose rates never rise after the warm-up."""
        from scipy.optimize import Bounds, minimize

        warmup = start.warmup
        ramp = np.unique(np.linspace(0, warmup, _WARMUP_STAGES + 1).round())
        rising = (ramp[:-1] + ramp[1:] - 1) / 2 / max(warmup, 1)
        edges = _shortening(warmup, start.steps)
        counts = [stop - first for first, stop in pairwise(edges)]
        first = start.profile.at(np.array([(a + b) // 2 for a, b in pairwise(edges)], np.uint64))
        variables = FallingRates(schedules.piecewise(zip(first, counts, strict=True)), self.max_lr)
        lengths = np.append(np.diff(ramp), np.array(counts, float))

        def loss_and_slopes(point: Floats) -> tuple[float, Floats]:
            points = [point, *(point + _NUDGE * np.eye(len(point)))]
            rates = np.array([variables.rates(x) for x in points])
            losses = self._losses(np.hstack([rates[:, :1] * rising, rates]), lengths)
            return losses[0], (losses[1:] - losses[0]) / _NUDGE

        falls = np.append(np.log(self.max_lr / self.min_lr), np.full(len(counts) - 1, np.inf))
        options = {"maxiter": _ITERATIONS, "ftol": 1e-10, "gtol": 1e-9}
        found = minimize(  # type: ignore[call-overload]
            loss_and_slopes, variables.start, jac=True, bounds=Bounds(0, falls), options=options
        )
        stages = zip(variables.rates(found.x).tolist(), counts, strict=True)
        return schedules.piecewise(stages, warmup=warmup)

    def _losses(self, rates: Floats, counts: Floats) -> Floats:
        return self._runs(rates, counts).log_losses(self.model.values)

    def _runs(self, rates: Floats, counts: Floats) -> Runs:
        """A run for each row of rates, which reports at its end."""
        scales = np.tile([self.size, self.batch_size], (len(rates), 1))
        return Runs(LossLaw(self.model.units, self.max_lr), Staged.alike(rates, counts), scales)


def _shortening(first: int, stop: int) -> list[int]:
    """The edges of stages that are even but for the last few."""
    longest = max((stop - first) // _EVEN_STAGES, 1)
    late = [max(longest >> x, 1) for x in range(_HALVINGS, 0, -1) for _ in range(4)]
    left = accumulate([0, *late, *[longest] * 2 * _EVEN_STAGES])
    return sorted({max(stop - x, first) for x in left})
