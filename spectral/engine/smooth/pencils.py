"""Linear systems that differ between modes only through a few numbers, such as λ and λ²."""

from functools import partial
from typing import Any

import numpy as np

from spectral.arrays import Flags, Floats
from spectral.engine.backends import dispatch
from spectral.engine.backends.blocks import aligned, records
from spectral.engine.backends.primitives import LANES

_MOST_GROWTH = 1e4
_UNTHREADED_PRODUCTS = 2**18


class Pencil:
    """Σ_k powers[k, mode]·matrices[k], where powers[0] is 1, ready to be solved for every mode.

    The unknowns whose columns are the same for all modes are eliminated once, not for each.
    """

    def __init__(self, matrices: Floats, powers: Floats, differs: Flags, compiled: bool) -> None:
        identity, same = np.eye(len(differs)), ~differs
        known = np.linalg.solve(matrices[0][same][:, same], identity[same])
        leak = matrices[0][differs][:, same] @ known
        if np.abs(leak).max() > _MOST_GROWTH:  # almost no damping: only pivoting keeps its digits
            differs, known, leak = differs | True, known[:0], 0 * identity
        self.powers, self.differs, self.compiled = powers, differs, compiled
        self.reduce = identity[differs] - leak
        """From a right-hand side to that of the unknowns that differ."""
        self.known, self.back = known, known @ matrices[:, :, differs]
        self.transposed = _transposed_inverses(
            self.reduce @ matrices[:, :, differs], powers, compiled
        )
        """[mode]: the transposed inverse of what is left."""

    def solve(self, right: Floats) -> Floats:
        """[copy, unknown, mode]."""
        sides = times(self.reduce, right)
        found = _products(sides, self.transposed, self.compiled).transpose(1, 2, 0).copy()
        if not self.known.size:
            return found
        rest = times(self.known, right)
        for back, power in zip(self.back, self.powers, strict=True):
            rest -= times(back, found) * power
        result = np.empty_like(right)
        result[:, self.differs], result[:, ~self.differs] = found, rest
        return result


def times(matrix: Floats, array: Any) -> Any:
    """matrix @ array, in parts too small for BLAS to start its threads.

    On a busy machine those cost many times what such a product does.
    """
    width = max(_UNTHREADED_PRODUCTS // matrix.size, LANES)
    if array.shape[-1] <= width:
        return matrix @ array
    parts = [
        matrix @ array[..., first : first + width] for first in range(0, array.shape[-1], width)
    ]
    return np.concatenate(parts, axis=-1)


def _in_vectors(rows: Floats) -> Any:
    return records(rows.reshape(*rows.shape[:-1], -1, LANES))


def _products(rows: Floats, matrices: Floats, compiled: bool) -> Floats:
    """From [copy, row, mode] to [mode, copy, column], without the columns that pad the matrices."""
    if not compiled:
        return np.asarray(rows.transpose(2, 0, 1) @ matrices)
    from spectral.engine.backends.compiler import kernel

    out = aligned((len(matrices), len(rows), matrices.shape[-1]))
    arguments = _in_vectors(out), rows, _in_vectors(matrices)
    kernel(_multiply, *arguments)(*arguments)
    return np.asarray(out[..., : rows.shape[1]])


def _multiply(out: Any, rows: Any, matrices: Any) -> None:
    for mode in range(len(out)):
        for row in range(len(rows)):
            for part in range(out.shape[2]):
                total = rows[row, 0, mode] * matrices[mode, 0, part]
                for k in range(1, rows.shape[1]):
                    total = total + rows[row, k, mode] * matrices[mode, k, part]
                out[mode, row, part] = total


def _transposed_inverses(matrices: Floats, powers: Floats, compiled: bool) -> Floats:
    size, modes = matrices.shape[-1], powers.shape[1]
    scales = np.ascontiguousarray(1 / times(np.abs(matrices).sum(axis=-1).T, np.abs(powers)).T)
    if not compiled:
        each = np.einsum("km,kij->mij", powers, matrices) * scales[..., None]
        return np.asarray((np.linalg.inv(each) * scales[:, None]).mT)
    from spectral.engine.backends.compiler import kernel

    width = LANES * -(-size // LANES)
    shared, out = aligned((len(matrices) + 1, size, width)), aligned((modes, size, width))
    shared[:-1, :, :size], shared[:-1, :, size:], shared[-1] = matrices, 0, 1 - np.eye(size, width)
    threads, calls = dispatch.thread_count() if modes * size**3 > 2 * 10**7 else 1, []
    for thread in range(threads):
        own, work = (
            slice(modes * thread // threads, modes * (thread + 1) // threads),
            aligned((size, width)),
        )
        calls.append(
            (
                out[own],
                powers.T[own].copy(),
                scales[own],
                _in_vectors(shared),
                work,
                _in_vectors(work),
            )
        )
    invert = kernel(_invert, *calls[0])
    dispatch.run_all([partial(invert, *call) for call in calls], threads)
    return np.asarray(out)


def _invert(out: Any, powers: Any, scales: Any, shared: Any, matrix: Any, rows: Any) -> None:
    """Gauss and Jordan. At these sizes LAPACK spends most of its time on overhead.

    `matrix` and `rows` are the same memory, as numbers and as vectors. `shared` has the matrices,
    and last one whose row k is 0 at k and 1 elsewhere.
    """
    size, parts = rows.shape
    order, factors = np.empty(size, np.intp), np.empty(size)
    for mode in range(len(out)):
        scale = scales[mode]
        for i in range(size):
            order[i] = i
            for part in range(parts):
                total = 1.0 * shared[0, i, part]
                for k in range(1, len(shared) - 1):
                    total = total + powers[mode, k] * shared[k, i, part]
                rows[i, part] = total
        for k in range(size):
            best, largest = k, 0.0
            for i in range(size):
                factors[i] = matrix[i, k]
            for i in range(k, size):
                if abs(factors[i]) * scale[i] > largest:
                    best, largest = i, abs(factors[i]) * scale[i]
            pivot = 1 / factors[best]
            order[k], order[best], scale[best], factors[best] = (
                order[best],
                order[k],
                scale[k],
                factors[k],
            )
            for part in range(parts):
                others = 1.0 * shared[-1, k, part]
                lead = (rows[best, part] * others + (1 - others)) * pivot
                rows[best, part] = 1.0 * rows[k, part]
                for i in range(size):
                    rows[i, part] = rows[i, part] * others - factors[i] * lead
                rows[k, part] = lead
        for k in range(size):
            column = out[mode, order[k]]
            for i in range(size):
                column[i] = matrix[i, k]
            for i in range(size, len(column)):
                column[i] = 0
