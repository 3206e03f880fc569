"""Runs that follow the covariance of every pair of modes. All is carried times √λ."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from spectral.arrays import Floats
from spectral.engine import algebra
from spectral.engine.coupled import Recursion
from spectral.engine.floats import drifted_step


@dataclass(frozen=True, eq=False)
class PairModel(ABC):
    eigenvalues: Floats
    start: Floats
    """The initial error times √λ."""
    test_rows: Floats
    """Their features over √λ."""
    batch_size: int

    @abstractmethod
    def noise(self, mean: Floats, covariance: Floats, exponent: int) -> Floats:
        """The gradient's covariance over √(λ_j·λ_k), where errors are in units of 2^exponent."""


@dataclass(frozen=True, eq=False)
class IndependentFeatures(PairModel):
    """The diagonal models in full. Only a test loss depends on the entries off the diagonal."""

    own: float
    noise_variance: float

    def noise(self, mean: Floats, covariance: Floats, exponent: int) -> Floats:
        moments = np.outer(mean, mean) + covariance
        common = math.ldexp(self.noise_variance, -2 * exponent) + moments.trace()
        np.fill_diagonal(moments, common + self.own * moments.diagonal())
        return np.asarray(moments / self.batch_size)


class PairRecursion(Recursion):
    """The state is (totals, lost parts), each [x v y, mode, column].

    The columns are the covariances with each (x v y, mode), and last the mean.
    """

    steps_at_once = 16

    def __init__(self, model: PairModel, nudge: float, delta: float) -> None:
        self.model = model
        self.nudged = (
            (1 + nudge) * model.eigenvalues,
            (1 - nudge) * delta,
            -nudge * model.eigenvalues,
        )
        self.modes = len(model.start)
        self.state = np.zeros((2, 3, self.modes, 3 * self.modes + 1))
        self.state[0, 0, :, -1] = model.start

    def advance(self, table: Floats, averaging: bool, exponent: int) -> None:
        model, modes, size = self.model, self.modes, 3 if averaging else 2
        means, spreads = self.state[:, :size, :, -1], self.state[:, :size, :, : size * modes]
        mean, lost_mean = means.copy()
        spread, lost = spreads.reshape(2, size, modes, size, modes).copy()
        for row in table:
            change, kick = change_blocks(drifted_step(row, *self.nudged), size)
            noise = model.noise(mean[0], spread[0, :, 0], exponent)
            # A·Q·Aᵀ − Q = E·Q + (Q + E·Q)·Eᵀ, with one block of E for each mode.
            delta = np.einsum("abj,bjck->ajck", change, spread[:2])
            delta += np.einsum("ajbk,cbk->ajck", (spread + delta)[:, :, :2], change)
            delta += kick[:, :, None, None] * noise[:, None, :] * kick
            spread, lost = algebra.accumulate(spread, lost, delta)
            moved = np.einsum("abj,bj->aj", change, mean[:2])
            mean, lost_mean = algebra.accumulate(mean, lost_mean, moved)
        means[:], spreads[:] = (mean, lost_mean), np.reshape([spread, lost], spreads.shape)

    def size(self) -> float:
        errors = self.state[0, 0]
        return float(np.max(errors[:, -1] ** 2 + np.abs(errors.diagonal())))

    def rescale(self, exponent: int) -> None:
        self.state[:] = np.ldexp(self.state, exponent * np.r_[np.full(3 * self.modes, 2), 1])

    def variances(self, averaging: bool) -> tuple[Floats, float]:
        field = 2 if averaging else 0
        covariance = self.state[0, field, :, field * self.modes :][:, : self.modes]
        test = self.model.test_rows
        return covariance.diagonal().copy(), float(
            np.sum(test @ covariance * test) / max(len(test), 1)
        )


def change_blocks(step: algebra.Step, size: int) -> tuple[Floats, Floats]:
    """Each mode's E as [to, from, mode], and its kick as [to, mode]. Nothing depends on y."""
    entries = np.broadcast_arrays(*algebra.first_change(step).matrix, *algebra.first_sum(step).row)
    kick = algebra.kick(step)
    return np.reshape(entries, (3, 2, -1))[:size], np.array([*kick, kick.x])[:size]
