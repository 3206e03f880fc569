"""The schedule with the least predicted final loss, and the best of each usual shape."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from spectral import checks, limits, schedules
from spectral.advice import option
from spectral.analysis.descent import LEAST_SHARE, FallingRates, descend
from spectral.arrays import Floats
from spectral.calculator.results import Kind
from spectral.calculator.risks import total_risk
from spectral.calculator.setup import Setup
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.formulas.profiles import Held, joined
from spectral.formulas.stages import Stages
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.shares import Steps, counted
from spectral.schedules import Schedule

_DECAY_SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)
_PLAIN_SHAPES = ("constant", "cosine", "linear")
_EVEN_STAGES, _HALVINGS, _WARMUP_STAGES = 64, 3, 8
_RESOLUTION = 0.02
_ITERATIONS = 100
KEY = (
    "lr is the peak rate, loss the model's final loss, and low to high its 95% band.",
    "wsd is warm-up, stable, decay: 'over N' holds the peak, then falls in the last N steps.",
)


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Plan(Tabular):
    """Schedules in order of their predicted final loss, the best first.

    Attributes:
        schedules: Each `Schedule`, by name.
        losses: The predicted final loss of each.
        low: The lower end of each prediction's 95% band.
        high: The upper end.
        kind: Always "model": the losses are those of a fit.
    """

    schedules: dict[str, Schedule]
    losses: Floats
    low: Floats
    high: Floats
    notes: tuple[str, ...] = ()
    kind: Kind = "model"

    @property
    def schedule(self) -> Schedule:
        """The best schedule."""
        return next(iter(self.schedules.values()))

    @property
    def loss(self) -> float:
        """The best schedule's predicted final loss."""
        return float(self.losses[0])

    def save(self, path: PathLike) -> None:
        """Write the best schedule for a training script (docs/files.md).

        Args:
            path: The file to write, such as "schedule.csv".
        """
        self.schedule.save(path)

    def columns(self) -> dict[str, Any]:
        peaks = [schedule.lr for schedule in self.schedules.values()]
        losses = {"loss": self.losses, "low": self.low, "high": self.high}
        return {"schedule": list(self.schedules), "lr": peaks} | losses


def candidates(
    problem: Problem, method: Method, steps: int, lr: float, warmup: Steps
) -> dict[str, Schedule]:
    """The best of each usual shape, and the optimised schedule, by name."""
    steps = checks.whole("steps", steps, 1, limits.STEPS)
    if (warmup := counted("warmup", warmup, steps)) >= steps:
        raise SpectralError(
            f"The warm-up of {warmup} steps leaves none of the {steps}. Give more steps, or a "
            f"shorter {option('warmup')}."
        )
    stages = _CoarseRun(problem, method, steps, warmup)
    families = [{x: schedules.SHAPES[x](lr, steps, warmup=warmup)} for x in _PLAIN_SHAPES]
    decays = sorted({max(round(share * (steps - warmup)), 1) for share in _DECAY_SHARES})
    for cooldown in ("linear", "sqrt"):
        wsd = partial(schedules.warmup_stable_decay, lr, steps, warmup=warmup, cooldown=cooldown)
        families.append({f"wsd, {cooldown} over {x}": wsd(decay=x) for x in decays})
    bests = [stages.best_of(family) for family in families]
    found = {name: schedule for _, name, schedule in bests}
    found["optimised"] = stages.optimised(min(bests, key=itemgetter(0))[2], lr)
    return found


class _CoarseRun:
    """A run in about 80 stages that shorten toward its end, on which to search."""

    def __init__(self, problem: Problem, method: Method, steps: int, warmup: int) -> None:
        self.problem, self.method, self.warmup, length = problem, method, warmup, steps - warmup
        # Stages of one length share their work, so there are few lengths.
        longest = max(length // _EVEN_STAGES, 1)
        late = [max(longest >> x, 1) for x in range(_HALVINGS, 0, -1) for _ in range(4)]
        left = {x for x in accumulate([0, *late, *[longest] * 2 * _EVEN_STAGES]) if x < length}
        ramp = range(0, warmup, max(-(-warmup // _WARMUP_STAGES), 1))
        edges = [*ramp, *sorted(steps - x for x in {*left, length})]
        self.ramp, self.counts = len(ramp), [b - a for a, b in pairwise(edges)]
        self.middles = np.array([(a + b) // 2 for a, b in pairwise(edges)], np.uint64)

    def best_of(self, shapes: dict[str, Schedule]) -> tuple[float, str, Schedule]:
        """The best of the shapes, each at its best peak rate, after its risk and its name."""
        return min((self._tuned(*named) for named in shapes.items()), key=itemgetter(0))

    def optimised(self, start: Schedule, lr: float) -> Schedule:
        setup = self._setup(start)
        rates = descend(setup, FallingRates(setup.schedule, lr), _ITERATIONS).rates
        stages = zip(rates.tolist(), self.counts[self.ramp :], strict=True)
        return schedules.piecewise(stages, warmup=self.warmup)

    def _tuned(self, name: str, shape: Schedule) -> tuple[float, str, Schedule]:
        from scipy.optimize import minimize_scalar

        def risk_at(fall: float) -> float:
            return total_risk(self._setup(shape.scaled(math.exp(-fall))))

        if (at_peak := risk_at(0)) <= risk_at(_RESOLUTION):
            return at_peak, name, shape
        span, options = (0, -math.log(LEAST_SHARE)), {"xatol": _RESOLUTION}
        best = minimize_scalar(risk_at, bounds=span, method="bounded", options=options)  # type: ignore[call-overload]
        return best.fun, name, shape.scaled(math.exp(-best.x))

    def _setup(self, shape: Schedule) -> Setup:
        rates = shape.profile.at(self.middles)
        profile = joined(Held(Stages(rates, np.array(self.counts, np.uint64))))
        schedule = Schedule("stages", profile, float(rates.max()), self.warmup, None)
        return Setup.of(self.problem, schedule, self.method).changed(tolerance=1e-8)
