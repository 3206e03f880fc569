"""The covariance of one example's gradient, in a problem's own coordinates.

A column is one output of one case. Errors are [column, feature], and covariances add a feature.
"""

from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.model.axes import Axes


class Point(NamedTuple):
    """Where the gradient is taken."""

    error: Floats
    covariance: Floats
    slope: Floats
    """The mean of the full gradient."""
    scatter: Floats
    """Its covariance."""

    @property
    def squares(self) -> Floats:
        """The full gradient's second moments."""
        return np.asarray(self.scatter + self.slope[..., None] * self.slope[:, None])


class Pass(NamedTuple):
    """What the last pass through the rows found."""

    noise: Floats
    squares: Floats
    """[column, row]: the expected square of each error."""
    shares: Floats
    """The part of that from the weights' spread, over its mean."""


class BatchNoise:
    def __init__(self, axes: Axes, model: str, variance: float, drift: float) -> None:
        """A pass through the rows is kept until their squared errors `drift` by that share."""
        self.axes, self.model, self.variance, self.drift = axes, model, variance, drift
        if axes.rows:
            self.rows = axes.rows.train.features
            self.row_squares = self.rows**2
            self.residuals = axes.optimum @ self.rows.T - axes.labels

    def at(self, point: Point, last: Pass | None) -> tuple[Floats, Pass | None]:
        if self.model == "empirical":
            return self._of_rows(point, last)
        hessian, basis = self.axes.hessian, self.axes.basis
        if self.model == "additive":
            return np.broadcast_to(self.variance * hessian, point.scatter.shape), None
        level = self.variance + self._spread(point) + np.vecdot(point.error, point.slope)[:, None]
        noise = level[..., None] * hessian + (squares := point.squares)
        if self.model == "rademacher":  # its signs are drawn in the eigenbasis
            noise -= 2 * (basis.T * np.vecdot(basis @ squares, basis)[:, None]) @ basis
        return noise, None

    def steady(self, point: Point) -> Floats:
        """Each coordinate's variance at the mean iterate."""
        if self.model == "empirical":
            squares = self._errors(point) ** 2 @ self.row_squares / len(self.rows)
            return np.asarray(np.abs(squares - point.slope**2))
        still = point._replace(covariance=0 * point.scatter, scatter=0 * point.scatter)
        return np.abs(diagonal(self.at(still, None)[0]))

    def kurtosis(self, point: Point, last: Pass | None) -> Floats:
        """Of one example's gradient, by coordinate. A rare feature's is large."""
        if last is None:
            return np.full(point.error.shape, 9.0 if self.model == "gaussian" else 3.0)
        steady, varying = self._errors(point) ** 2, last.shares * self._spread(point)
        fourth = (steady**2 + 6 * steady * varying + 3 * varying**2) @ self.row_squares**2
        second = (steady + varying) @ self.row_squares
        return np.asarray(np.fmax(len(self.rows) * fourth / (second**2 + TINY), 1))

    def _of_rows(self, point: Point, last: Pass | None) -> tuple[Floats, Pass]:
        rows, steady, spread = self.rows, self._errors(point) ** 2, self._spread(point)
        if last and self.drift:
            squares = steady + last.shares * spread
            now, then = (x / (x.sum(axis=1, keepdims=True) + TINY) for x in (squares, last.squares))
            if np.abs(now - then).sum(axis=1).mean() < self.drift:
                # Each coordinate's variance is new, and only their correlations are old.
                variances = squares @ self.row_squares / len(rows)
                variances -= diagonal(point.scatter) + point.slope**2
                scales = np.sqrt(np.abs(variances) / (np.abs(diagonal(last.noise)) + TINY))
                return last.noise * scales[..., None] * scales[:, None], last
        varying = np.array([np.vecdot(rows @ x, rows) for x in point.covariance])
        squares = np.abs(steady + varying)
        weighted = (rows * x[:, None] for x in np.sqrt(squares / len(rows)))
        noise = np.array([x.T @ x for x in weighted]) - point.squares
        return noise, Pass(noise, squares, np.where(spread > 0, varying / (spread + TINY), 1))

    def _errors(self, point: Point) -> Floats:
        moved = (point.error @ self.rows.T).reshape(-1, *self.residuals.shape)
        return np.asarray((moved + self.residuals).reshape(-1, len(self.rows)))

    def _spread(self, point: Point) -> Floats:
        """[column, 1]: what the weights' covariance adds to the mean squared error."""
        return np.tensordot(point.covariance, self.axes.hessian)[:, None]


def diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
