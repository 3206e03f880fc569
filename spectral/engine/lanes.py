"""What the compiled kernels share: the algebra made compilable, and blocks of modes.

A block is one flat array of [field, lane], with a mode in each lane. Constant offsets and a loop
over lanes innermost let the compiler use vector instructions.
"""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable

from spectral.arrays import Floats
from spectral.engine import algebra, double_double, floats, sensitivity
from spectral.engine.algebra import Covariance, Matrix, Span, Step, Sum, Tally, Vector
from spectral.engine.double_double import loaded, storable
from spectral.engine.floats import EIGENVALUE, LANES, LOST, PEAK_Y, PEAK_YY, XX, XY, YY, X, Y

Function = TypeVar("Function", bound=Callable[..., Any])

_PLAIN_MODULES = (algebra, floats, sensitivity)
# Reassociation stays off: it would optimise the compensated sums away.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}


def inlined(function: Function) -> Function:
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Threads call these side by side. numba's own `parallel` would break later forks."""
    return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))


def source_checksum() -> int:
    """A kernel mentions this, as numba's cache misses changes in the files that it inlines."""
    files = (*map(inspect.getfile, _PLAIN_MODULES), double_double.__file__, __file__)
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in files))


for _module in _PLAIN_MODULES:
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__ and _function is not floats.select:
            inlined(_function)


def _select(condition, if_true, if_false):  # type: ignore[no-untyped-def]
    return lambda condition, if_true, if_false: if_true if condition else if_false


overload(floats.select, jit_options={"forceinline": True})(_select)


def to_blocks(state: Floats, fields: int) -> Floats:
    """From [field, mode] to [block, field·lane], with room for `fields`. Spare lanes hold zeros."""
    count = -(-state.shape[1] // LANES)
    padded = np.zeros((fields, count * LANES), state.dtype)
    padded[: len(state), : state.shape[1]] = state
    return np.ascontiguousarray(padded.reshape(fields, count, LANES).swapaxes(0, 1)).reshape(
        count, -1
    )


def from_blocks(blocks: Floats, state: Floats) -> None:
    fields = blocks.reshape(len(blocks), -1, LANES)[:, : len(state)]
    state[:] = fields.swapaxes(0, 1).reshape(len(state), -1)[:, : state.shape[1]]


@inlined
def get(block: Floats, field: int, lane: int) -> Any:
    return loaded(block[field * LANES + lane])


@inlined
def put(block: Floats, field: int, lane: int, value: float) -> None:
    block[field * LANES + lane] = storable(value)


@inlined
def get_three(block: Floats, field: int, lane: int) -> tuple[Any, Any, Any]:
    return get(block, field, lane), get(block, field + 1, lane), get(block, field + 2, lane)


@inlined
def put_three(block: Floats, field: int, lane: int, values: tuple[Any, Any, Any]) -> None:
    put(block, field, lane, values[0])
    put(block, field + 1, lane, values[1])
    put(block, field + 2, lane, values[2])


@inlined
def get_vector(block: Floats, field: int, lane: int) -> Vector:
    return Vector(get(block, field, lane), get(block, field + 1, lane))


@inlined
def get_covariance(block: Floats, field: int, lane: int) -> Covariance:
    xx, xv, vv = get_three(block, field, lane)
    return Covariance(xx, xv, vv)


@inlined
def get_tally(block: Floats, field: int, lane: int) -> Tally:
    return Tally(get_vector(block, field, lane), get(block, field + 2, lane))


@inlined
def get_step(block: Floats, lane: int, row: tuple[float, float, float, float]) -> Step:
    eigenvalue, delta, drift = get_three(block, EIGENVALUE, lane)
    return floats.drifted_step(row, eigenvalue, delta, drift)


@inlined
def get_row(table: Floats, index: int) -> tuple[float, float, float, float]:
    row = table[index]
    return loaded(row[0]), loaded(row[1]), loaded(row[2]), loaded(row[3])


@inlined
def add(block: Floats, field: int, lane: int, keep: float, change: float) -> None:
    total, lost = get(block, field, lane), get(block, LOST + field, lane)
    total, lost = algebra.accumulate(keep * total, keep * lost, change)
    put(block, field, lane, total)
    put(block, LOST + field, lane, lost)


@inlined
def move(block: Floats, lane: int, keep: float, span: Span) -> None:
    mean = algebra.apply(span.matrix, get_vector(block, X, lane))
    spread = algebra.covariance_change(
        keep, span.matrix, get_covariance(block, XX, lane), span.noise
    )
    add(block, X, lane, keep, mean.x)
    add(block, X + 1, lane, keep, mean.v)
    add(block, XX, lane, keep, spread.xx)
    add(block, XX + 1, lane, keep, spread.xv)
    add(block, XX + 2, lane, keep, spread.vv)


@inlined
def add_to_sum(block: Floats, lane: int, keep: float, matrix: Matrix, gain: Sum) -> None:
    spread, tally = get_covariance(block, XX, lane), get_tally(block, XY, lane)
    change = algebra.tally_change(keep, matrix, gain, spread, tally)
    add(block, Y, lane, 1.0, algebra.dot(gain.row, get_vector(block, X, lane)))
    add(block, XY, lane, keep, change.cross.x)
    add(block, XY + 1, lane, keep, change.cross.v)
    add(block, YY, lane, 1.0, change.variance)
    put(block, PEAK_Y, lane, max(abs(get(block, PEAK_Y, lane)), abs(get(block, Y, lane))))
    put(block, PEAK_YY, lane, max(abs(get(block, PEAK_YY, lane)), abs(get(block, YY, lane))))


@inlined
def flush_decayed(block: Floats) -> None:
    """Zero the means before they turn subnormal, which is slow.

    Growth that could bring 1e-200 back overflows the variance first, and that mode is redone.
    """
    for index in range(X * LANES, XX * LANES):
        decayed = abs(block[index].real) < 1e-200
        block[index] = 0.0 if decayed else block[index]
        block[LOST * LANES + index] = 0.0 if decayed else block[LOST * LANES + index]
