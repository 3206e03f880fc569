"""Numbers of about 106 bits, each a float and what it rounded away.

The formulas run on NumPy arrays here, and on vector registers in the compiled kernels.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array

Part = Any
"""Plain floats: an array of them, or a vector register while a kernel is compiled."""
Remainder = Callable[[Part, Part, Part], Part]
"""Given a, b and their rounded product, what the rounding left out."""

_NUMBERS_AT_ONCE = 2**14
"""The temporaries of a product of this size stay in the processor's cache."""

_Values = TypeVar("_Values")


class Pair(NamedTuple):
    high: Part
    low: Part


def add(a: Pair, b: Pair) -> Pair:
    total = a.high + b.high
    part = total - a.high
    return _renormalised(total, (a.high - (total - part)) + (b.high - part) + (a.low + b.low))


def subtract(a: Pair, b: Pair) -> Pair:
    return add(a, Pair(-b.high, -b.low))


def multiply(a: Pair, b: Pair, remainder: Remainder) -> Pair:
    product = a.high * b.high
    return _renormalised(
        product, remainder(a.high, b.high, product) + (a.high * b.low + a.low * b.high)
    )


def _renormalised(high: Part, low: Part) -> Pair:
    total = high + low
    return Pair(total, low - (total - high))


def _split_remainder(a: Part, b: Part, product: Part) -> Part:
    """Dekker's product, since NumPy has no fused multiply-add."""

    def halves(x: Part) -> tuple[Part, Part]:
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a1, a2), (b1, b2) = halves(a), halves(b)
    return (a1 * b1 - product) + a1 * b2 + a2 * b1 + a2 * b2


_OPERATIONS: dict[np.ufunc, Callable[..., Pair]] = {
    np.add: add,
    np.subtract: subtract,
    np.multiply: lambda a, b: multiply(a, b, _split_remainder),
    np.negative: lambda a: Pair(-a.high, -a.low),
}


class Wide(np.ndarray[Any, np.dtype[np.complex128]]):
    """An array of double-doubles, stored as complex numbers with the low part as imaginary.

    It adds, subtracts and multiplies. Any other function sees the high parts alone.
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce" and ufunc is np.add:
            return _summed(inputs[0], options.get("axis"))
        if ufunc is np.matmul:
            return _matrix_product(*inputs)
        if ufunc not in _OPERATIONS:
            return getattr(ufunc, method)(*map(rounded, inputs), **options)
        result = wide(*_OPERATIONS[ufunc](*(Pair(x.real, x.imag) for x in map(np.asarray, inputs))))
        for out in options.get("out", ()):
            out[...] = result
        return result

    def __array_function__(self, *call: Any) -> Any:
        return _rewrapped(super().__array_function__(*call))

    def __getitem__(self, index: Any) -> Any:
        return _rewrapped(super().__getitem__(index))


def wide(high: ArrayLike, low: ArrayLike = 0.0) -> "Wide":
    result = np.empty(np.broadcast(high, low).shape, np.complex128)
    result.real, result.imag = high, low
    return result.view(Wide)


def from_exact(values: Any) -> "Wide":
    """From floats, or from fractions or balls, alone or in an array."""
    high = np.array(values, dtype=np.float64)
    if np.asarray(values).dtype != object:
        return wide(high)
    exact = (
        np.frompyfunc(Fraction, 1, 1)(high) if isinstance(np.ravel(values)[0], Fraction) else high
    )
    return wide(high, np.array(values - exact, dtype=np.float64))


def quotient(a: Array, b: Array) -> Array:
    first = rounded(a) / rounded(b)
    return wide(first) + rounded(a - b * first) / rounded(b)


def rounded(values: _Values) -> _Values:
    """The nearest floats of double-doubles. Other numbers pass through."""
    return cast(_Values, np.asarray(values).real) if isinstance(values, Wide) else values


def extended(values: Any) -> Any:
    """As NumPy's longest floats, which on x86 have 64 bits, if they are double-doubles."""
    if not isinstance(values, Wide):
        return values
    return np.asarray(values).real.astype(np.longdouble) + np.asarray(values).imag


def _rewrapped(result: Any) -> Any:
    complex_ = isinstance(result, np.ndarray | np.generic) and result.dtype.kind == "c"
    return np.asarray(result).view(Wide) if complex_ else result


def _matrix_product(left: Array, right: Array) -> Array:
    """As many terms at a time as keep the arrays small."""
    left, right = left[..., None], right[..., None, :, :]
    inner = left.shape[-2]
    some = max(_NUMBERS_AT_ONCE * inner // max(np.broadcast(left, right).size, 1), 1)
    parts = (slice(first, first + some) for first in range(0, inner, some))
    return reduce(np.add, (_summed(left[..., k, :] * right[..., k, :], -2) for k in parts))


def _summed(values: Array, axis: int | None) -> Array:
    """In pairs, so that a long axis takes few passes."""
    rest = values.ravel() if axis is None else np.moveaxis(values, axis, 0)
    while len(rest) > 1:
        half = len(rest) // 2
        rest = np.concatenate([rest[:half] + rest[half : 2 * half], rest[2 * half :]])
    return cast(Array, rest[0])
