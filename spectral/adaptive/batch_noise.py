"""The covariance of one example's gradient, in a problem's own coordinates.

A column is one output of one case. Errors are [column, feature], and covariances add a feature.
"""

from functools import cached_property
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
    by_row: Floats
    """[column, row]: the mean errors, under empirical noise."""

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

    def point(self, weights: Floats, covariance: Floats, scatter: Floats) -> Point:
        optimum = self.axes.optimum
        error = (weights.reshape(-1, *optimum.shape) - optimum).reshape(weights.shape)
        by_row = np.empty((len(error), 0))
        if self.model == "empirical":
            moved = (error @ self.rows.T).reshape(-1, *self.residuals.shape)
            by_row = (moved + self.residuals).reshape(len(error), -1)
        return Point(error, covariance, error @ self.axes.hessian, scatter, by_row)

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
            squares = point.by_row**2 @ self.row_squares / len(self.rows)
            return np.asarray(np.abs(squares - point.slope**2))
        still = point._replace(covariance=0 * point.scatter, scatter=0 * point.scatter)
        return np.abs(diagonal(self.at(still, None)[0]))

    def cumulants(self, point: Point, last: Pass | None) -> tuple[Floats, Floats]:
        """The skew and the excess kurtosis of one example's gradient, by coordinate."""
        if last is None:
            zeros = np.zeros(point.error.shape)
            return zeros, zeros + 6 * (self.model == "gaussian")
        errors, varying, mean = point.by_row, last.shares * self._spread(point), point.slope
        steady, rows = errors * errors, len(self.rows)
        second = (steady + varying) @ self.row_squares / rows
        third = errors * (steady + 3 * varying) @ self._row_powers[0] / rows
        fourth = (steady * (steady + 6 * varying) + 3 * varying**2) @ self._row_powers[1] / rows
        fourth += mean * (mean * (6 * second - 3 * mean**2) - 4 * third)
        third += mean * (2 * mean**2 - 3 * second)
        variance = np.abs(second - mean**2)
        return third / (variance**1.5 + TINY), np.fmax(fourth / (variance**2 + TINY), 1) - 3

    def squares(self, point: Point, last: Pass) -> Floats:
        """[column, row]: the expected square of each error."""
        return point.by_row**2 + last.shares * self._spread(point)

    def leverage(self, point: Point, last: Pass, reach: Floats) -> float:
        """The share of its own error that a row removes in an epoch, as a mean over the noise.

        `reach` is how far a unit of one row's gradient moves each weight.
        """
        rows = self.rows * np.sqrt(np.nan_to_num(reach) * (diagonal(self.axes.hessian) > 0))
        values, vectors = np.linalg.eigh(np.nan_to_num(rows.T @ rows))
        shares = np.fmin((rows @ vectors) ** 2 @ (1 / (1 + np.abs(values))), 1)
        noises = self.squares(point, last).mean(axis=0) * shares
        return float(noises @ shares / (noises.sum() + TINY))

    @cached_property
    def _row_powers(self) -> tuple[Floats, Floats]:
        return self.row_squares * self.rows, self.row_squares**2

    def _of_rows(self, point: Point, last: Pass | None) -> tuple[Floats, Pass]:
        rows, steady, spread = self.rows, point.by_row**2, self._spread(point)
        if last and self.drift:
            squares = self.squares(point, last)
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

    def _spread(self, point: Point) -> Floats:
        """[column, 1]: what the weights' covariance adds to the mean squared error."""
        return np.tensordot(point.covariance, self.axes.hessian)[:, None]


def diagonal(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
