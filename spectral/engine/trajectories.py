"""A batch runs several times side by side. Each perturbed trajectory shows one kind of error."""

from functools import cache
from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Array, Floats
from spectral.budget import Estimate
from spectral.formulas.tables import Precision

NUDGES = {Precision.FLOAT: 8 * ROUNDOFF, Precision.WIDE: 2.0**-96, Precision.BALL: 0.0}
"""The relative change of λ in a nudged trajectory: more than one step's roundings add up to."""
SAFETY = 8
"""Rounding is taken to do this many times what the nudges do, which may happen to cancel."""
_LONE_SAFETY = 32
"""The same for a single nudged trajectory, which cancels far more often than two do at once."""
TRUNCATED = -1
"""The place of the trajectory that carries the errors of blocks."""


class Trajectories(NamedTuple):
    """The first is the run as given. These follow, on the last axis but one of every array."""

    nudged: int
    """How many have λ and each entry of the step moved a little, as rounding moves them."""
    reweighted: bool = False
    """Whether one has the nodes' weights moved by their error of quadrature."""
    truncated: bool = False
    """Whether one is pushed off the first by each block's error, and carries that on."""

    @property
    def patterns(self) -> list[int]:
        """For each, its row of `nudges`."""
        return [*range(1 + self.nudged), *[0] * (self.reweighted + self.truncated)]

    def estimate(self, values: Array) -> Estimate:
        """From [..., trajectory, mode]."""
        value = rounded(values[..., 0, :])
        apart, none = (
            np.abs(rounded(values[..., 1:, :] - values[..., :1, :])),
            np.zeros(value.shape),
        )
        moved = np.maximum(apart[..., 0, :], apart[..., self.nudged - 1, :])
        return Estimate(
            value,
            (SAFETY if self.nudged > 1 else _LONE_SAFETY) * moved
            + NUDGES[Precision.FLOAT] * np.abs(value),
            apart[..., TRUNCATED, :] if self.truncated else none,
            apart[..., self.nudged, :] if self.reweighted else none,
        )


@cache
def nudges(size: int) -> Floats:
    """[pattern, row, column]: signs and sizes, in no order, by which a matrix is moved.

    They are larger than the nudge of λ, so that the two cannot cancel.
    """
    draws = np.sin(np.outer([0, 2399.963, 5736.214], np.arange(1, size * size + 1) ** 2))
    return np.reshape(np.sign(draws) * (1.5 + np.abs(draws)), (3, size, size))


def push_away(values: Array, error: Floats) -> None:
    """Move the truncated one of [..., trajectory, mode] further from the first."""
    side = rounded(values[..., TRUNCATED, :] - values[..., 0, :])
    values[..., TRUNCATED, :] += np.copysign(error, side)


def inflate(moments: Array, states: slice, relative: Floats) -> None:
    """Enlarge its variances of these states, and keep their covariances consistent."""
    for part in moments[states, :-1, TRUNCATED], moments[:, states, TRUNCATED]:
        part += part * (relative / 2)
