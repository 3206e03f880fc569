"""The likeliest parameters for some runs, and their uncertainty."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Flags, Floats
from spectral.files.access import PathLike
from spectral.fitting.curves import SCALES, Curve, prepared, shared_loss_kind, warmup_of
from spectral.fitting.given import named_curves
from spectral.fitting.law import Units
from spectral.fitting.model import LossModel
from spectral.fitting.parameters import OF_NORM, OF_SCALE, OF_SCHEDULE, column, values_of
from spectral.fitting.runs import Query, Runs
from spectral.fitting.scatter import TO_DEVIATION, Residuals, Scales, softened
from spectral.fitting.span import Span
from spectral.schedules import Schedule

_STARTS: tuple[dict[str, float], ...] = (
    {},
    {"floor": 0.1, "signal": -1, "noise": -1.5, "head_start": -2, "noise_memory": -3},
    {"floor": 0.4, "noise": -2, "head_start": -6, "noise_memory": -7, "norm_growth": -2},
    {"floor": 0.5, "noise": -2, "norm_growth": 8, "norm_decay": 4},
)
_FIRST_SCALES = Scales(3e-3, 5e-3)
_RUNS_TO_START, _ROUNDS, _STEPS, _LEAST_GAIN = 100, 2, 30, 1e-4
_DISTRUST = 2.5
"""Widens what the data allow, as the model is not the truth. Set by cross-validation."""
_Measured = (
    tuple[Schedule | ArrayLike, ArrayLike, ArrayLike]
    | tuple[Schedule | ArrayLike, ArrayLike, ArrayLike, Mapping[str, float]]
    | PathLike
)


def fit(curves: Iterable[_Measured] | Mapping[str, _Measured]) -> LossModel:
    """Fit a model that predicts the loss of other runs, from some measured ones.

    The runs may differ in their schedules, sizes and batch sizes. Points inside a warm-up are not
    fitted, nor are final losses that diverged.

    Args:
        curves: A list or a dict of runs. Each is the path of a log, or (schedule, steps, losses) as
            from `fitting.read_curve`: the whole schedule or an array of its rates, warm-up
            included, and the loss after each of those numbers of steps. They may begin mid-run, or
            be the final loss alone. A fourth entry may be {"size": …, "batch_size": …}.

    Returns:
        A `LossModel`. Its predictions are those of a fit, not exact values.
    """
    named = named_curves(curves)
    loss_kind = shared_loss_kind(named)
    runs = dict(enumerate(prepared([curve for _, curve in named])))
    data, point, scales = _first_fit([*runs.values()])
    if data.diverged.any():
        # They set the units, and may have led the search astray.
        runs = dict(compress(runs.items(), ~data.diverged))
        data, point, scales = _first_fit([*runs.values()])
    point = data.solved(point, scales)
    scales = data.scales_at(point, scales)

    runs = dict(compress(runs.items(), ~data.diverged))
    highest = max(runs.values(), key=lambda run: (run.schedule.lr, run.steps[-1])).schedule
    return LossModel(
        data.names,
        point,
        data.covariance(point, scales),
        scatter=TO_DEVIATION * scales.jitter,
        misfit=TO_DEVIATION * scales.misfit,
        lowest_loss=data.residuals.lowest,
        units=data.runs.law.units,
        span=Span.of(data.curves)._replace(lr=Span.of([*runs.values()]).lr),
        warmup=warmup_of(highest),
        first_step=min(int(run.steps[0]) for run in runs.values()),
        loss_kind=loss_kind,
        only_finals=all(len(run.steps) == 1 for run in runs.values()),
        diverged=tuple(name for place, (name, _) in enumerate(named) if place not in runs),
    )


def _first_fit(runs: Sequence[Curve]) -> tuple["_Data", Floats, Scales]:
    """From the best of a few starts, on some of the runs if they are many."""
    span, units = Span.of(runs), _units_of(runs)
    names = (*OF_SCHEDULE, *OF_NORM, *(x for y in SCALES if span.varies(y) for x in OF_SCALE[y]))
    data = few = _Data(runs, units, names)
    if len(runs) > _RUNS_TO_START:
        chosen = np.random.default_rng(0).choice(len(runs), _RUNS_TO_START, replace=False)
        few = _Data([runs[place] for place in chosen], units, names)
    usual = dict(zip(names, data.usual, strict=True))
    starts = [few.solved(np.array([*(usual | x).values()]), _FIRST_SCALES) for x in _STARTS]
    point, scales = min(starts, key=lambda x: few.cost(x, _FIRST_SCALES)), _FIRST_SCALES
    # The scatter sets both where a point counts as an outlier and how much the prior matters.
    for _ in range(_ROUNDS):
        scales = few.scales_at(point, scales)
        point = few.solved(point, scales)
    return data, point, data.scales_at(point, scales)


def _units_of(runs: Sequence[Curve]) -> Units:
    return Units(
        max(run.schedule.lr for run in runs),
        max(float(run.steps[-1]) for run in runs),
        float(np.median(np.concatenate([run.losses for run in runs]))),
        max(run.size or 1 for run in runs),
        float(np.exp(np.median(np.log([run.batch_size or 1 for run in runs])))),
    )


class _Data:
    def __init__(self, runs: Sequence[Curve], units: Units, names: tuple[str, ...]) -> None:
        self.names, self.curves = names, runs
        self.usual, self.spread = column(names, "usual"), column(names, "spread")
        queries = [Query(x.schedule, x.steps, x.size or 1, x.batch_size or 1) for x in runs]
        self.runs = Runs.of(units, queries)
        self.log_losses = np.log(np.concatenate([run.losses for run in runs]))
        self.residuals = Residuals(runs, np.full(len(self.log_losses), units.loss))

    @property
    def diverged(self) -> Flags:
        """For each run."""
        return np.asarray(
            self.residuals.diverged[np.cumsum([len(x.steps) for x in self.curves]) - 1]
        )

    def errors(self, point: Floats) -> Floats:
        return np.asarray(self.runs.log_losses(values_of(self.names, point)) - self.log_losses)

    def terms(self, point: Floats, scales: Scales) -> Floats:
        """Their squares add up to −2 log of the posterior."""
        return softened(self._standardised(point, scales))[0]

    def jacobian(self, point: Floats, scales: Scales) -> Floats:
        _, weights = softened(self._standardised(point, scales))
        slopes = self.residuals.whitened(self.runs.sensitivities(self.names, point), scales)
        return weights[:, None] * np.vstack([slopes, np.diag(1 / self.spread)])

    def cost(self, point: Floats, scales: Scales) -> float:
        return float(np.sum(self.terms(point, scales) ** 2))

    def solved(self, start: Floats, scales: Scales) -> Floats:
        from scipy.optimize import least_squares

        found = least_squares(
            partial(self.terms, scales=scales),
            start,
            partial(self.jacobian, scales=scales),
            (column(self.names, "low"), column(self.names, "high")),
            x_scale=self.spread,
            max_nfev=_STEPS,
            ftol=_LEAST_GAIN,
        )
        return np.asarray(found.x)

    def scales_at(self, point: Floats, start: Scales) -> Scales:
        """It also judges afresh where the misfit is large, and which runs diverged."""
        modelled = self.runs.log_losses(values_of(self.names, point))
        self.residuals = Residuals(self.curves, np.exp(modelled))
        errors, slopes = self.errors(point), self.runs.sensitivities(self.names, point)
        return self.residuals.likeliest(errors, slopes, np.diag(self.spread**-2), start)

    def covariance(self, point: Floats, scales: Scales) -> Floats:
        from_data = self.jacobian(point, scales)[: -len(point)] * self.spread / _DISTRUST
        # In units of the prior, and by singular values, which keep it positive.
        _, strengths, axes = np.linalg.svd(np.vstack([from_data, np.eye(len(point))]), False)
        root = axes * self.spread / strengths[:, None]
        return np.asarray(root.T @ root)

    def _standardised(self, point: Floats, scales: Scales) -> Floats:
        """The errors, and the parameters' distances from their usual values."""
        whitened = self.residuals.whitened(self.errors(point), scales)
        return np.append(whitened, (point - self.usual) / self.spread)
