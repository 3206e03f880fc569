"""The schedule with the least predicted final loss, and the best of each usual shape."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spectral import checks, limits, schedules
from spectral.advice import option
from spectral.arrays import Floats
from spectral.display import Tabular
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.fitting.history import History
from spectral.schedules import Schedule

if TYPE_CHECKING:
    from spectral.fitting.model import LossModel

_DECAY_SHARES = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)
_PEAK_SHARES = np.geomspace(1, 1e-3, 121)
_EVEN_STAGES, _LATE_STAGES = 64, 24
_LEAST_SHARE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Tabular):
    """Schedules by name, the best first, with each one's predicted final loss and its band."""

    schedules: dict[str, Schedule]
    losses: Floats
    low: Floats
    high: Floats
    notes: tuple[str, ...] = ()

    @property
    def schedule(self) -> Schedule:
        return next(iter(self.schedules.values()))

    @property
    def loss(self) -> float:
        return float(self.losses[0])

    def save(self, path: PathLike) -> None:
        """Write the best schedule to `path`, for a training script (docs/files.md)."""
        self.schedule.save(path)

    def columns(self) -> dict[str, Any]:
        peaks = [schedule.lr for schedule in self.schedules.values()]
        losses = {"loss": self.losses, "low": self.low, "high": self.high}
        return {"schedule": list(self.schedules), "lr": peaks} | losses


def plan(model: LossModel, steps: int, lr: float, warmup: int) -> Plan:
    steps = checks.whole("steps", steps, 1, limits.LISTED_RATES)
    if (warmup := checks.whole("warmup", warmup)) >= steps:
        raise SpectralError(
            f"The warm-up of {warmup} steps leaves none of the {steps}. Give more steps, or a "
            f"shorter {option('warmup')}."
        )
    found = dict(
        _best_of(model, [(name, schedules.SHAPES[name](lr, steps, warmup=warmup))])
        for name in ("constant", "cosine", "linear")
    )
    for cooldown in ("linear", "sqrt"):
        decays = sorted({max(round(share * (steps - warmup)), 1) for share in _DECAY_SHARES})
        name, best = _best_of(
            model,
            (
                (
                    f"wsd, {cooldown} over {decay}",
                    schedules.warmup_stable_decay(
                        lr, steps, warmup=warmup, decay=decay, cooldown=cooldown
                    ),
                )
                for decay in decays
            ),
        )
        found[name] = best
    start = min(found.values(), key=lambda schedule: model.predict(schedule)[0])
    found["optimised"] = _optimised(model, start, lr)
    ranked = dict(sorted(found.items(), key=lambda item: model.predict(item[1])[0]))
    rows = [(model.predict(schedule), *model.band(schedule)) for schedule in ranked.values()]
    losses, low, high = np.array(rows)[:, :, 0].T
    return Plan(ranked, losses, low, high, model.cautions(next(iter(ranked.values()))))


def _best_of(model: LossModel, shapes: Iterable[tuple[str, Schedule]]) -> tuple[str, Schedule]:
    """The best of the shapes, each at its best peak rate."""

    def tuned(name: str, shape: Schedule) -> tuple[float, str, Schedule]:
        rates, counts = History.of(shape, np.array([float(shape.steps)]))
        losses = model.losses(History(_PEAK_SHARES[:, None] * rates, counts))
        return losses.min(), name, shape.scaled(float(_PEAK_SHARES[losses.argmin()]))

    return min((tuned(*shape) for shape in shapes), key=lambda found: found[0])[1:]


def _optimised(model: LossModel, start: Schedule, lr: float) -> Schedule:
    """Stages that shorten toward the end. Each falls from the last by a factor that is sought."""
    from scipy.optimize import minimize

    warmup, length = start.warmup, start.steps - start.warmup
    left = np.append(np.linspace(0, length, _EVEN_STAGES), np.geomspace(1, length, _LATE_STAGES))
    edges = length - np.unique(left.round().astype(int))[::-1]
    counts = np.diff(edges)
    ramp = History.of(start.with_lr(1), np.array([float(warmup)]))
    bins = np.append(counts[::-1], ramp.counts)[None]

    def rates_of(falls: Floats) -> Floats:
        return np.asarray(lr * np.exp(-np.cumsum(falls, axis=-1)))

    def loss_and_slopes(falls: Floats) -> tuple[float, Floats]:
        step = 1e-6
        rates = rates_of(np.vstack([falls, falls + step * np.eye(len(falls))]))
        history = History(np.hstack([rates[:, ::-1], rates[:, :1] * ramp.rates]), bins)
        losses = np.log(model.losses(history) / model.units.loss)
        return losses[0], (losses[1:] - losses[0]) / step

    shares = np.maximum(start.rates()[warmup + edges[:-1] + counts // 2] / lr, _LEAST_SHARE)
    falls = np.maximum(-np.diff(np.log(shares), prepend=0), 0)
    bounds = [(0, None)] * len(falls)
    stopping: Any = {"maxiter": 400, "ftol": 1e-12, "gtol": 1e-9}
    found = minimize(loss_and_slopes, falls, jac=True, bounds=bounds, options=stopping)
    stages = zip(rates_of(found.x).tolist(), counts.tolist(), strict=True)
    return schedules.piecewise(stages, warmup=warmup)
