"""Laying modes out for a backend, and calling a function of the algebra on them.

Outside, an array is [..., trajectory, mode]. The algebra sees [pack, ...] with many modes in each
entry. A pack has all of them in NumPy, and a row of LANES in a kernel.
"""

import ctypes
import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from spectral.arrays import Array
from spectral.engine.backends import dispatch
from spectral.engine.backends.primitives import LANES
from spectral.engine.backends.sources import Shapes

_SECONDS_WORTH_THREADS = 2e-3
"""A shorter call gains less from threads than it costs to wake them."""
_MOST_UNROLLED = 150
"""The entries of a workspace. The code, and the time to compile it, grow faster than they do."""


class Layout(NamedTuple):
    compiled: bool
    trajectories: int
    modes: int

    @property
    def packs_per_trajectory(self) -> int:
        return -(-self.modes // LANES) if self.compiled else 1

    def pack(self, array: Array, into: Array | None = None) -> Array:
        """Spare lanes hold zeros. In NumPy the result is a view, unless it goes `into` an array."""
        if not self.compiled:
            if into is not None:
                into[0] = array
            return array[None]
        packed = self.zeros(array, *array.shape[:-2]) if into is None else into
        whole = self.modes - self.modes % LANES
        spread = self._spread(packed)
        spread[..., : whole // LANES, :] = array[..., :whole].reshape(*array.shape[:-1], -1, LANES)
        spread[..., whole // LANES :, : self.modes - whole] = array[..., None, whole:]
        return packed

    def unpack(self, packed: Array) -> Array:
        if not self.compiled:
            return packed[0, ...]
        shape = *packed.shape[1:-1], self.trajectories, self.packs_per_trajectory * LANES
        return self._spread(packed).reshape(shape)[..., : self.modes]

    def zeros(self, like: Array, *shape: int) -> Array:
        """Packed already."""
        if self.compiled:
            packed = aligned(
                (self.trajectories * self.packs_per_trajectory, *shape, LANES), like.dtype
            )
            packed[...] = 0
            return packed.view(type(like))
        return np.zeros_like(like, shape=(1, *shape, self.trajectories, self.modes), order="C")

    def _spread(self, packed: Array) -> Array:
        """A view [..., trajectory, pack, lane]."""
        by_trajectory = packed.reshape(
            self.trajectories, self.packs_per_trajectory, *packed.shape[1:]
        )
        return by_trajectory.transpose(*range(2, by_trajectory.ndim - 1), 0, 1, -1)

    def view(self, packed: Array) -> Array:
        """As the algebra takes it."""
        return records(packed) if self.compiled else packed

    def numbers(self, table: Array) -> Array:
        """A table whose entries are the same for every mode."""
        wide = self.compiled and table.dtype.kind == "c"
        return records(np.ascontiguousarray(table)[..., None]) if wide else table

    def coefficients(self, table: Array) -> Array:
        """The same for a table whose last axis goes into `primitives.combined`."""
        return self.numbers(np.ascontiguousarray(table)) if self.compiled else table[..., None, :]

    def each_mode(self, packed: Array) -> Array:
        """A packed array [pack] as one entry for each mode, which shares its memory."""
        return records(packed.reshape(-1, 1)) if self.compiled else packed[0]

    def mixing(self, matrix: Array | None) -> Array:
        """A matrix [mode, mode] for `primitives.combined`, or no packs at all for None."""
        rows = np.zeros((1, self.modes)) if matrix is None else matrix
        packed = self._replace(trajectories=1).pack(rows[:, None])[: 0 if matrix is None else None]
        return self.view(packed)

    def bound(
        self,
        function: Callable[..., None],
        arguments: Callable[[slice], tuple[object, ...]],
        seconds: float,
        *,
        by_trajectory: bool = False,
    ) -> Callable[..., None]:
        """The function for all packs, which then takes any further arguments.

        `arguments` gives the first ones for some of the packs. `seconds` is a call's likely time.
        """
        if not self.compiled:
            return partial(np.errstate(all="ignore")(function), *arguments(slice(None)))
        from spectral.engine.backends.compiler import kernel

        threads = dispatch.thread_count() if seconds > _SECONDS_WORTH_THREADS else 1
        packs = self.trajectories * self.packs_per_trajectory
        size = self.packs_per_trajectory if by_trajectory else -(-packs // threads)
        calls = [arguments(slice(first, first + size)) for first in range(0, packs, size)]

        def call(*more: object) -> None:
            compiled = kernel(function, *calls[0], *more)
            dispatch.run_all([partial(compiled, *first, *more) for first in calls], threads)

        return call

    def scratch(self, like: Array, *shape: int) -> Array:
        """Working memory of one pack."""
        return (
            self.view(self._replace(trajectories=1, modes=1).zeros(like, *shape)[0])
            if self.compiled
            else self.zeros(like, *shape)[0]
        )

    def workspace(self, like: Array, shapes: Shapes) -> tuple[Array, ...]:
        """Scratch for an `unrolled` function. Where it is small, a kernel gets only the shapes, as
        types. It is then compiled for these alone, and keeps the entries in registers.
        """
        if self.compiled and unrolls(shapes, wide=like.dtype != np.float64):
            return tuple(np.empty(0, _record(like.dtype, *shape, LANES)) for shape in shapes)
        return tuple(self.scratch(like, *shape) for shape in shapes)


def unrolls(shapes: Shapes, *, wide: bool) -> bool:
    """Double-doubles, or a larger workspace, would take too long to compile."""
    return not wide and sum(map(math.prod, shapes)) <= _MOST_UNROLLED


def aligned(shape: tuple[int, ...], kind: DTypeLike = np.float64) -> Array:
    """An empty array on a cache line's edge. Off it, a kernel's vectors cost twice as much."""
    raw = np.empty(math.prod(shape) * np.dtype(kind).itemsize + 64, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))  # faster than raw.ctypes
    return np.ndarray(shape, kind, raw, -address % 64)


def records(array: Array) -> Array:
    """A view in which the last axis is one number, for a kernel."""
    return np.asarray(array).view(_record(array.dtype, array.shape[-1]))[..., 0]


@cache
def _record(kind: np.dtype, *shape: int) -> np.dtype:
    return np.dtype([("lanes", kind, shape)])
