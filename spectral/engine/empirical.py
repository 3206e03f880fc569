"""Noise from a data set's own rows, which needs the covariance of every pair of modes.

The work is in matrix products with the rows, so BLAS is this model's compiled kernel.
"""

import math
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.engine import algebra
from spectral.engine.coupled import Recursion
from spectral.engine.floats import drifted_step


class EmpiricalModel(NamedTuple):
    eigenvalues: Floats
    rows: Floats
    """The features over √λ, whose second moment is the identity."""
    residuals: Floats
    start: Floats
    """The initial error times √λ."""
    batch_size: int
    test_rows: Floats

    def noise(self, second_moment: Floats, squared_errors: Floats) -> Floats:
        """The gradient's covariance over √(λ_j·λ_k), given each row's mean squared error."""
        fourth = (self.rows.T * squared_errors) @ self.rows / len(self.rows)
        return np.asarray((fourth - second_moment) / self.batch_size)

    def spread(self, covariance: Floats) -> Floats:
        """The variance of each row's prediction."""
        return np.asarray(np.einsum("ij,ij->i", self.rows @ covariance, self.rows))


class EmpiricalRecursion(Recursion):
    """The state is (totals, lost parts), each [x v y, mode, column].

    The columns are the covariances with each (x v y, mode), and last the mean.
    """

    steps_at_once = 16

    def __init__(self, model: EmpiricalModel, nudge: float, delta: float) -> None:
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
        residuals = np.ldexp(model.residuals, -min(exponent, 10**4))
        means, spreads = self.state[:, :size, :, -1], self.state[:, :size, :, : size * modes]
        mean, lost_mean = means.copy()
        spread, lost = spreads.reshape(2, size, modes, size, modes).copy()
        for row in table:
            change, kick = _blocks(drifted_step(row, *self.nudged), size)
            xx = spread[0, :, 0]
            errors = (model.rows @ mean[0] - residuals) ** 2 + model.spread(xx)
            noise = model.noise(np.outer(mean[0], mean[0]) + xx, errors)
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


def noise_gain(model: EmpiricalModel, row: Floats, delta: float) -> float:
    """At a constant rate, the factor by which noise feeds itself. Under 1 the run is stable."""
    from scipy.sparse.linalg import LinearOperator, eigs

    if delta == 0:
        return math.inf
    settled, modes = _stationary_covariances(row, delta, model.eigenvalues), len(model.start)

    # The added identity and the two spare entries meet ARPACK's needs when the map is 0 or tiny.
    def shifted(flat: Floats) -> Floats:
        covariance = flat[:-2].reshape(modes, modes)
        fed = settled * model.noise(covariance, model.spread(covariance))
        return np.asarray(flat + np.append(fed, [0.0, 0.0]))

    operator = LinearOperator((modes**2 + 2,) * 2, shifted, dtype=np.float64)
    start = np.r_[np.eye(modes).ravel(), 1, 0]
    (largest,) = eigs(operator, k=1, which="LR", v0=start, tol=1e-10, return_eigenvectors=False)
    return float(largest.real) - 1


def _blocks(step: algebra.Step, size: int) -> tuple[Floats, Floats]:
    """Each mode's E as [to, from, mode], and its kick as [to, mode]. Nothing depends on y."""
    entries = np.broadcast_arrays(*algebra.first_change(step).matrix, *algebra.first_sum(step).row)
    kick = algebra.kick(step)
    return np.reshape(entries, (3, 2, -1))[:size], np.array([*kick, kick.x])[:size]


def _stationary_covariances(row: Floats, delta: float, eigenvalues: Floats) -> Floats:
    """[j, k]: where Cov(x_j, x_k) settles when both get the same unit noise."""
    change, kick = _blocks(drifted_step(row, eigenvalues, delta, 0), 2)
    same = np.broadcast_to(np.eye(2)[..., None], change.shape)
    pairs = ((change, same), (same, change), (change, change))
    system = sum(np.einsum("acj,bdk->jkabcd", left, right) for left, right in pairs)
    modes = len(eigenvalues)
    source = np.einsum("aj,bk->jkab", kick, kick).reshape(modes, modes, 4, 1)
    return np.linalg.solve(-np.reshape(system, (modes, modes, 4, 4)), source)[..., 0, 0]
