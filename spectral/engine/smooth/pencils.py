"""Linear systems that differ between modes only through a few numbers, such as λ and λ²."""

from functools import partial
from typing import Any

import numpy as np

from spectral.arrays import Flags, Floats
from spectral.engine.backends import dispatch


class Pencil:
    """Σ_k powers[k, mode]·matrices[k], where powers[0] is 1, ready to be solved for every mode.

    The unknowns whose columns are the same for all modes are eliminated once, not for each.
    """

    def __init__(self, matrices: Floats, powers: Floats, differs: Flags, compiled: bool) -> None:
        self.powers = powers
        self.varying, self.fixed = varying, fixed = (
            np.flatnonzero(differs),
            np.flatnonzero(~differs),
        )
        columns, constant = matrices[:, :, varying], matrices[0][:, fixed]
        self.fixed_inverse = np.linalg.inv(constant[fixed])
        self.leak = constant[varying] @ self.fixed_inverse
        self.back = self.fixed_inverse @ columns[:, fixed]
        self.inverses = _inverses(self.reduced(columns), powers, compiled)

    def reduced(self, right: Floats) -> Floats:
        """Right-hand sides [..., unknown, column] of the system in the varying unknowns alone."""
        return np.asarray(right[..., self.varying, :] - self.leak @ right[..., self.fixed, :])

    def solve(self, right: Floats) -> Floats:
        """[copy, unknown, mode]."""
        result = np.empty_like(right)
        sides = np.ascontiguousarray(self.reduced(right).T)
        result[:, self.varying] = found = np.ascontiguousarray((self.inverses @ sides).T)
        if self.fixed.size:
            rest = self.fixed_inverse @ right[:, self.fixed]
            for back, power in zip(self.back, self.powers, strict=True):
                rest -= back @ found * power
            result[:, self.fixed] = rest
        return result


def _inverses(matrices: Floats, powers: Floats, compiled: bool) -> Floats:
    size, modes = matrices.shape[-1], powers.shape[1]
    each = (powers.T @ matrices.reshape(len(matrices), -1)).reshape(modes, size, size)
    if not compiled:
        scales = np.abs(each).max(axis=-1, keepdims=True)
        return np.asarray(np.linalg.inv(each / scales) / scales.mT)
    from spectral.engine.backends.compiler import kernel

    threads = dispatch.thread_count() if each.size * size > 10**7 else 1
    invert = kernel(_invert, each)
    dispatch.run_all([partial(invert, part) for part in np.array_split(each, threads)], threads)
    return np.asarray(each)


def _invert(matrices: Any) -> None:
    """Gauss and Jordan, in place. At these sizes LAPACK spends most of its time on overhead."""
    size = matrices.shape[1]
    scales, order, lead = np.empty(size), np.empty(size, np.intp), np.empty(size)
    for matrix in matrices:
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += abs(matrix[i, j])
            scales[i] = 1 / total
        for k in range(size):
            best = k
            for i in range(k + 1, size):
                if abs(matrix[i, k]) * scales[i] > abs(matrix[best, k]) * scales[best]:
                    best = i
            order[k], scales[best] = best, scales[k]
            pivot = 1 / matrix[best, k]
            matrix[best, k] = 1
            for j in range(size):
                lead[j] = matrix[best, j] * pivot
                matrix[best, j] = matrix[k, j]
            for i in range(size):
                factor, matrix[i, k] = matrix[i, k], 0
                for j in range(size):
                    matrix[i, j] -= factor * lead[j]
            matrix[k] = lead
        for k in range(size - 1, -1, -1):
            for i in range(size):
                matrix[i, k], matrix[i, order[k]] = matrix[i, order[k]], matrix[i, k]
