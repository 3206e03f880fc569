"""What the rows that an epoch has used tell of its next batch.

Each model keeps one block, which is zero when an epoch starts. It advances as the state does,
under the Hessian's gradient and a kick.
"""

from typing import NamedTuple, Protocol

import numpy as np

from spectral.adaptive.batch_noise import BatchNoise, Point, diagonal
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.model.epochs import Draw


class Used(NamedTuple):
    block: Floats
    at_point: Floats


class Effects(NamedTuple):
    """On a batch's noise."""

    kick: Floats
    cross: Floats | None = None
    """A block: its covariance with the state."""
    mean: Floats | float = 0.0
    own: Floats | float = 0.0
    """What is added to its covariance."""


class Epoch(Protocol):
    doubt: float
    """For each unit of the rows' leverage, as `Doubts` counts it."""

    def effects(self, used: Used | None, point: Point, noise: Floats, draw: Draw) -> Effects: ...


def batch_share(rows: int, draw: Draw) -> float:
    """The variance of its noise over one row's."""
    return (rows / draw.size - 1) / max(rows - 1, 1)


class Pooled:
    """Two batches of an epoch have the covariance −noise/(rows − 1).

    Only a row's noise at the mean iterate lasts, and that is taken to change only in size. The
    block is the state's covariance with that noise, standardised, if it were in every batch.
    """

    doubt = 35.0

    def __init__(self, noise: BatchNoise, rows: int) -> None:
        self.noise, self.rows = noise, rows

    def effects(self, used: Used | None, point: Point, noise: Floats, draw: Draw) -> Effects:
        sizes = np.sqrt(np.abs(diagonal(noise))) + TINY
        deviations = np.fmin(np.sqrt(self.noise.steady(point)), sizes)
        kick = noise * ((deviations / sizes)[..., None] / sizes[:, None])
        return Effects(kick, used and used.block * (deviations / (1 - self.rows))[:, None, None])


class ByRow:
    """A row in the batch has not been used, so the mean state is off by what it would have done.

    The block has that shift for each row. It changes the row's own error, and so its gradient.
    """

    doubt = 15.0

    def __init__(self, noise: BatchNoise) -> None:
        self.rows, self.hessian = noise.rows, noise.axes.hessian
        self.columns = self.rows.T.copy()

    def effects(self, used: Used | None, point: Point, noise: Floats, draw: Draw) -> Effects:
        x, n, errors = self.rows, len(self.rows), point.by_row
        if used is None:
            return Effects(self._missed(errors))
        shifts = np.einsum("cfr,fr->cr", used.at_point, self.columns)
        mean, gradients = shifts @ x / n, x * (errors / n)[..., None]
        cross = (used.block.reshape(len(errors), -1, n) @ gradients).reshape(
            *used.block.shape[:3], -1
        )
        # Two rows in one batch were both unused, so each one's shift counts in the other's too.
        share = batch_share(n, draw) - (1 - 1 / draw.size) / (n - 1)
        own = (self.columns * shifts[:, None]) @ gradients
        own -= self.hessian @ used.at_point @ gradients + point.slope[..., None] * mean[:, None]
        return Effects(self._missed(errors + 2 * shifts), cross, mean, share * (own + own.mT))

    def _missed(self, errors: Floats) -> Floats:
        """[column, feature, row]: how the others' mean gradient differs from that of all rows."""
        errors = errors / (len(self.rows) - 1)
        mean = errors @ self.rows / len(self.rows)
        return np.asarray(mean[..., None] - self.columns * errors[:, None])
