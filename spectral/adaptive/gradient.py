"""A batch's gradient in a problem's own coordinates, with all its covariances."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectral.adaptive.batch_noise import BatchNoise, Pass, diagonal
from spectral.adaptive.used_rows import Epoch, Used
from spectral.arrays import Array, Floats
from spectral.budget import TINY
from spectral.model.epochs import Draw


class Moments(NamedTuple):
    """A block is [column, feature, random entry, anything]."""

    means: Floats
    """[random entry, case, output × feature], as a `Step` takes them."""
    known: Floats
    covariance: Floats
    """A block, whose last axis is feature × entry."""
    drawn: Floats | None
    """A block: the factors on what is random in the start."""
    used: Floats | None = None
    """The block that an `Epoch` keeps."""
    last: Pass | None = None
    step: int = 0


class Batch(NamedTuple):
    share: float
    """The variance of its noise over one example's."""
    size: float | None = None
    """The mean square of its errors over what is expected, if that is given."""
    epoch: tuple[Epoch, Draw] | None = None


class Gradient:
    """It gives a `Step` the diagonals of the covariances, and keeps the rest."""

    def __init__(self, noise: BatchNoise, moments: Moments, batch: Batch) -> None:
        self.noise, self.moments, self.batch = noise, moments, batch
        self.hessian = noise.axes.hessian * (batch.size or 1)
        self.of_used: Floats | None = None
        self._taken = False

    def __call__(self, form: Array, *_: Array) -> tuple[Array, Array, Array]:
        """Every call is for the same point."""
        if not self._taken:
            self._take(form)
        entries, cases = self.moments.means.shape[:2]
        shared = np.zeros((entries + 2, *form.shape[1:]))
        shared[:entries] = by_case(np.einsum("cfaf->acf", self.shared), cases)
        return by_case(self.mean, cases), by_case(diagonal(self.covariance), cases), shared

    def at_point(self, block: Floats) -> Floats:
        return block[:, :, 0] if self.loads is None else (self.loads @ block)[:, :, 0]

    @cached_property
    def cumulants(self) -> Floats:
        """[skew or excess kurtosis, column, feature] of the batch's noise."""
        share = self.batch.share * (self.batch.size is None)
        skew, excess = self.noise.cumulants(self.point, self.last)
        return np.array([skew * share**0.5, excess * share])

    def shape(self) -> tuple[Floats, Floats]:
        """The same of the whole gradient, as a `Step` takes them."""
        (skew, excess), cases = self.cumulants, self.moments.means.shape[1]
        fresh = np.clip(self.fresh / (diagonal(self.covariance) + TINY), 0, 1)
        return by_case(skew * fresh**1.5, cases), by_case(excess * fresh**2, cases)

    def of_norm(self, by_size: bool) -> Floats:
        """[case]: the relative variance of the squared norm, with or without the size given."""
        point, share, cases = self.point, self.batch.share, self.moments.means.shape[1]
        noise = self.covariance - point.scatter

        def total(values: Floats) -> Floats:
            return np.asarray(values.reshape(cases, -1).sum(axis=1))

        gaussian, tails = 2 * total(noise**2), np.zeros(cases)
        if self.last:
            squares = self.noise.squares(point, self.last).reshape(cases, -1, len(self.noise.rows))
            norms = squares.sum(axis=1) * self.noise.row_squares.sum(axis=1)
            tails = np.fmax(share**2 * norms.var(axis=1) - gaussian, 0)
        elif self.noise.model == "gaussian" and not by_size:
            tails = 2 * total(self.fresh) ** 2
        variance = gaussian + 4 * total(noise * point.squares) + share * tails
        return variance / (total(diagonal(self.covariance) + point.slope**2) ** 2 + TINY)

    def _take(self, form: Array) -> None:
        moments, (share, size, epoch), width = self.moments, self.batch, len(self.hessian)
        entries, hessian, self._taken = len(moments.means), self.noise.axes.hessian, True
        loads = by_column(form[1 : entries + 1], width)[:, :, None]
        self.loads = None if (loads == np.eye(entries)[0]).all() else loads
        with_point = self.at_point(moments.covariance)
        pushed = hessian @ with_point
        self.shared = np.ascontiguousarray(pushed.mT).reshape(-1, width, entries, width)
        point = self.point = self.noise.point(
            by_column(form[0], width),
            self._columns_at_point(with_point),
            self._columns_at_point(pushed) @ hessian,
        )
        noise, self.last = self.noise.at(point, moments.last)
        self.mean, scatter = point.slope, point.scatter
        if size is not None:
            noise = size * (noise - 2 * point.squares)
            self.mean, scatter, self.shared = (
                size * self.mean,
                size**2 * scatter,
                size * self.shared,
            )
        self.covariance, self.fresh = scatter + share * noise, share * np.abs(diagonal(noise))
        if epoch:
            self._without_used_rows(noise, *epoch)

    def _columns_at_point(self, matrices: Floats) -> Floats:
        """From [column, feature, feature × entry]."""
        by_entry = matrices.reshape(*matrices.shape[:2], matrices.shape[1], -1)
        if self.loads is None:
            return by_entry[..., 0].copy()
        return np.asarray(np.vecdot(by_entry, self.loads[:, None, :, 0]))

    def _without_used_rows(self, noise: Floats, epoch: Epoch, draw: Draw) -> None:
        block = self.moments.used
        used = None if block is None else Used(block, self.at_point(block))
        self.of_used, cross, mean, own = epoch.effects(used, self.point, noise, draw)
        if used and cross is not None:
            self.of_used += self.hessian @ used.at_point
            self.shared += cross
            through = self.hessian @ self.at_point(cross)
            self.mean, self.covariance = (
                self.mean + mean,
                self.covariance + through + through.mT + own,
            )


def by_column(values: Array, width: int) -> Floats:
    """From [..., case, output × feature] to [column, feature, ...]."""
    columns = values.reshape(*values.shape[:-2], -1, width)
    return np.ascontiguousarray(np.moveaxis(columns, (-2, -1), (0, 1)))


def by_case(values: Floats, cases: int) -> Floats:
    """From [..., column, feature] to [..., case, output × feature]."""
    return values.reshape(*values.shape[:-2], cases, -1)
