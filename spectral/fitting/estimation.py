"""Robust least squares on the log of the loss, with a weak prior, and its uncertainty."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Floats
from spectral.files.access import PathLike
from spectral.fitting import law
from spectral.fitting.curves import prepared, shared_loss_kind, warmup_of
from spectral.fitting.given import named_curves
from spectral.fitting.model import COVERAGE, DEVIATIONS, LossModel
from spectral.fitting.runs import Runs
from spectral.schedules import Schedule

_STARTS: tuple[dict[str, float], ...] = (
    {},
    {"floor": 0.1, "signal": -1, "noise": -1.5, "head_start": -2, "noise_memory": -3},
    {"floor": 0.4, "noise": -2, "head_start": -6, "early_signal": -16, "noise_memory": -7},
)
_FIRST_SCATTER, _LEAST_SCATTER = 3e-3, 1e-5
_USUAL, _SPREAD = law.column("usual"), law.column("spread")
_MOST_ROUNDS, _FIRST_RADIUS, _LEAST_STEP, _LEAST_GAIN = 8, 0.3, 1e-4, 1e-4
_MEDIAN_TO_DEVIATION = 1.4826
_DISTRUST = 5.0
"""Widens what the data allow, as the model is not the truth. Set by cross-validation."""
_Measured = tuple[Schedule | ArrayLike, ArrayLike, ArrayLike] | PathLike


def fit(curves: Iterable[_Measured] | Mapping[str, _Measured]) -> LossModel:
    """Fit a model that predicts the loss under any schedule, from a few measured runs.

    The runs should differ only in their schedules. Points inside a warm-up are not fitted.

    Args:
        curves: A list or a dict of runs. Each is the path of a log, or (schedule, steps, losses) as
            from `fitting.read_curve`: the whole schedule or an array of its rates, warm-up
            included, and the loss after each of those numbers of steps. They may begin mid-run.
            The rate must vary within or between the runs.

    Returns:
        A `LossModel`. Its predictions are those of a fit, not exact values.
    """
    named = named_curves(curves)
    loss_kind = shared_loss_kind(named)
    runs = prepared([curve for _, curve in named])
    losses = np.concatenate([run.losses for run in runs])
    highest = max(runs, key=lambda run: run.schedule.lr).schedule
    longest = max(float(run.steps[-1]) for run in runs)
    units = law.Units(highest.lr, longest, float(np.median(losses)))
    data = _Data(Runs(law.LossLaw(units, units.lr), (run[:2] for run in runs)), np.log(losses))

    usual = dict(zip(law.PARAMETERS, _USUAL, strict=True))
    starts = [np.array(list((usual | start).values())) for start in _STARTS]
    plain = [data.solve_near(start, _FIRST_SCATTER, radius=0) for start in starts]
    point = data.solve(min(plain, key=lambda x: data.cost(x, _FIRST_SCATTER)), _FIRST_SCATTER)
    # The scatter sets both where a point counts as an outlier and how much the prior matters.
    for _ in range(3):
        point = data.solve(point, data.scatter(point))
    scatter = data.scatter(point)
    covariance = data.covariance(point, scatter, [len(run.steps) for run in runs])
    # The misfits have heavier tails than a normal law, and the band has to hold those.
    reach = float(np.quantile(np.abs(data.misfit(point)), COVERAGE)) / DEVIATIONS
    first = min(int(run.steps[0]) for run in runs)
    return LossModel(
        point, covariance, max(scatter, reach), units, warmup_of(highest), first, loss_kind
    )


@dataclass(frozen=True)
class _Data:
    runs: Runs
    log_losses: Floats

    def misfit(self, point: Floats) -> Floats:
        return self.runs.log_losses(point) - self.log_losses

    def scatter(self, point: Floats) -> float:
        typical = float(np.median(np.abs(self.misfit(point))))
        return max(_MEDIAN_TO_DEVIATION * typical, _LEAST_SCATTER)

    def residuals(self, point: Floats, scatter: float, near: Floats | None = None) -> Floats:
        z = (self.runs.log_losses(point, near) - self.log_losses) / scatter
        # Its square is the pseudo-Huber loss. scipy's own would soften the prior too.
        return np.append(z * np.sqrt(2 / (1 + np.hypot(1, z))), (point - _USUAL) / _SPREAD)

    def cost(self, point: Floats, scatter: float) -> float:
        return float(np.sum(self.residuals(point, scatter) ** 2))

    def solve(self, start: Floats, scatter: float) -> Floats:
        """The best point. A new method needs a run of the engine, so it moves in a few rounds."""
        point, cost, radius = start, self.cost(start, scatter), _FIRST_RADIUS
        for _ in range(_MOST_ROUNDS):
            moved = self.solve_near(point, scatter, radius)
            step = np.abs(moved - point)[law.OF_METHOD].max()
            if (gain := cost - self.cost(moved, scatter)) < 0:
                # The rest of the point may only have to catch up with the method.
                moved = self.solve_near(moved, scatter, 0)
                gain = cost - self.cost(moved, scatter)
            if gain > 0:
                point, cost = moved, cost - gain
            if step < _LEAST_STEP or 0 <= gain < _LEAST_GAIN * cost:
                break
            radius = radius if gain > 0 else step / 3
        return point

    def solve_near(self, start: Floats, scatter: float, radius: float) -> Floats:
        """The best point whose method's powers lie within `radius` of the start's."""
        from scipy.optimize import least_squares

        free = slice(None) if radius else law.OF_PROBLEM
        reach = np.full(len(start), np.inf)
        reach[law.OF_METHOD] = radius
        low = np.maximum(law.column("low"), start - reach)[free]
        high = np.minimum(law.column("high"), start + reach)[free]

        def whole(part: Floats) -> Floats:
            return np.append(part, start[len(part) :])

        def residuals(part: Floats) -> Floats:
            return self.residuals(whole(part), scatter, start)

        found = least_squares(
            residuals, start[free], bounds=(low, high), max_nfev=40, ftol=_LEAST_GAIN
        )
        return whole(found.x)

    def covariance(self, point: Floats, scatter: float, lengths: list[int]) -> Floats:
        """Misfits along a curve are alike, so a curve counts for fewer points than it has."""
        information = np.diag(_SPREAD**-2)
        cuts = np.cumsum(lengths)[:-1]
        misfits = np.split(self.misfit(point) / scatter, cuts)
        slopes = np.split(self.runs.sensitivities(point) / scatter, cuts)
        for misfit, slope in zip(misfits, slopes, strict=True):
            clipped = np.clip(misfit, -3, 3)
            inflation = _correlation_length(clipped) * max(float(np.mean(clipped**2)), 1)
            weights = 1 / np.maximum(np.abs(misfit) / 3, 1) ** 2
            information += (slope.T * weights) @ slope / (inflation * _DISTRUST**2)
        return np.asarray(np.linalg.pinv(information, rcond=1e-15, hermitian=True))


def _correlation_length(misfits: Floats) -> float:
    """The autocorrelations, summed both ways up to the first that is not positive."""
    products = np.correlate(misfits, misfits, "full")[len(misfits) - 1 :]
    positive = products[np.logical_and.accumulate(products > 0)]
    return float(2 * positive.sum() / positive[0] - 1) if positive.size else 1.0
