"""Noise from a data set's own rows, which needs the covariance of every pair of modes.

The work is in matrix products with the rows, so BLAS is this model's compiled kernel.
"""

import math
from dataclasses import dataclass

import numpy as np

from spectral.arrays import Floats
from spectral.engine.floats import drifted_step
from spectral.engine.pairs import PairModel, change_blocks


@dataclass(frozen=True, eq=False)
class EmpiricalModel(PairModel):
    rows: Floats
    """The features over √λ, whose second moment is the identity."""
    residuals: Floats

    def noise(self, mean: Floats, covariance: Floats, exponent: int) -> Floats:
        errors = self.rows @ mean - np.ldexp(self.residuals, -min(exponent, 10**4))
        return self.feedback(covariance, errors**2) - np.outer(mean, mean) / self.batch_size

    def feedback(self, covariance: Floats, squared_errors: Floats | float = 0.0) -> Floats:
        """The noise that this covariance makes, with that of each row's own squared error."""
        spread = np.einsum("ij,ij->i", self.rows @ covariance, self.rows)
        fourth = (self.rows.T * (spread + squared_errors)) @ self.rows / len(self.rows)
        return np.asarray((fourth - covariance) / self.batch_size)


def noise_gain(model: EmpiricalModel, row: Floats, delta: float) -> float:
    """At a constant rate, the factor by which noise feeds itself. Under 1 the run is stable."""
    from scipy.sparse.linalg import LinearOperator, eigs

    if delta == 0:
        return math.inf
    settled, modes = _stationary_covariances(row, delta, model.eigenvalues), len(model.start)

    # The added identity and the two spare entries meet ARPACK's needs when the map is 0 or tiny.
    def shifted(flat: Floats) -> Floats:
        covariance = flat[:-2].reshape(modes, modes)
        fed = settled * model.feedback(covariance)
        return np.asarray(flat + np.append(fed, [0.0, 0.0]))

    operator = LinearOperator((modes**2 + 2,) * 2, shifted, dtype=np.float64)
    start = np.r_[np.eye(modes).ravel(), 1, 0]
    (largest,) = eigs(operator, k=1, which="LR", v0=start, tol=1e-10, return_eigenvectors=False)
    return float(largest.real) - 1


def _stationary_covariances(row: Floats, delta: float, eigenvalues: Floats) -> Floats:
    """[j, k]: where Cov(x_j, x_k) settles when both get the same unit noise."""
    change, kick = change_blocks(drifted_step(row, eigenvalues, delta, 0), 2)
    same = np.broadcast_to(np.eye(2)[..., None], change.shape)
    pairs = ((change, same), (same, change), (change, change))
    system = sum(np.einsum("acj,bdk->jkabcd", left, right) for left, right in pairs)
    modes = len(eigenvalues)
    source = np.einsum("aj,bk->jkab", kick, kick).reshape(modes, modes, 4, 1)
    return np.linalg.solve(-np.reshape(system, (modes, modes, 4, 4)), source)[..., 0, 0]
