"""What the algebra needs beside + − ×, on a number that holds many modes.

The bodies that cast to `Array` are NumPy's. A kernel has its own, here or in `vectors`.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar, cast

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arithmetic.protocols import Mask, Number, Numbers
from spectral.arrays import Array, Flags, Floats
from spectral.budget import UNDERFLOWING

_SIMD = cast(dict[str, list[str]], np.show_config("dicts").get("SIMD Extensions", {}))
INSTRUCTIONS = *_SIMD.get("baseline", ()), *_SIMD.get("found", ())
"""This processor's vector instructions, by NumPy's names."""
LANES = 32 if any(x.startswith(("AVX512", "X86_V4")) for x in INSTRUCTIONS) else 16
"""The modes that a kernel takes together: four of x86's vector registers, whose latencies overlap.
With more, too many values wait on the stack."""
UNROLLED: set[Callable[..., None]] = set()
LOOPS: dict[Callable[..., object], Callable[..., object]] = {}

_Function = TypeVar("_Function", bound=Callable[..., object])


def in_kernels(loops: Callable[..., object]) -> Callable[[_Function], _Function]:
    """Marks a function on whole arrays, in whose place a kernel runs these loops."""

    def marked(function: _Function) -> _Function:
        LOOPS[function] = loops
        return function

    return marked


def unrolled(function: Callable[..., None]) -> Callable[..., None]:
    """Marks a function whose loops all run over its last argument, a `Layout.workspace`."""
    UNROLLED.add(function)
    return function


def select(condition: Mask, if_true: Number, if_false: Number) -> Number:
    return np.where(cast(Flags, condition), cast(Array, if_true), cast(Array, if_false))


def accumulate(total: Number, lost: Number, change: Number) -> tuple[Number, Number]:
    """Kahan's sum: the new total, and what rounding has left out of it so far."""
    owed = change + lost
    result = total + owed
    return result, owed - (result - total)


def flushed(value: Number) -> Number:
    """Zero for a mean that is about to turn subnormal, which is slow.

    Growth that could bring it back overflows the variance first, and that mode is redone.
    """
    return select(abs(value) < UNDERFLOWING, 0.0, value)


def largest_and_rest(packs: Iterable[Numbers]) -> tuple[Array | float, Array]:
    """Of all the modes in all packs, the entry of largest size and the sum of the others."""
    (values,) = cast(Array, packs)
    if values.dtype == object:  # balls have the digits to spare
        return 0, values.sum(axis=-1)[..., None]
    place = np.abs(values).argmax(axis=-1)[..., None]
    others = np.where(np.arange(values.shape[-1]) == place, 0.0, values)
    return np.take_along_axis(values, place, -1), others.sum(axis=-1)[..., None]


INTRINSICS = select, largest_and_rest, rounded
"""`vectors` has a kernel's version of these."""


def _indices(count: int) -> Iterable[int | slice]:
    return range(count)


@in_kernels(_indices)
def each(count: int) -> Iterable[int | slice]:
    """The indices of a loop whose turns do not depend on each other. NumPy takes all at once."""
    return (slice(None),)


def _largest(numbers: Numbers) -> Number:
    top = abs(numbers[0])
    for index in range(1, len(numbers)):
        top = select(abs(numbers[index]) < top, top, abs(numbers[index]))
    return top


@in_kernels(_largest)
def largest(numbers: Numbers) -> Number:
    """For each mode, the greatest size among these numbers."""
    return cast(Floats, np.abs(rounded(cast(Array, numbers))).max(axis=0))


def _combined(coefficients: Numbers, numbers: Numbers) -> Number:
    total = coefficients[0] * numbers[0]
    for index in range(1, len(numbers)):
        total = total + coefficients[index] * numbers[index]
    return total


@in_kernels(_combined)
def combined(coefficients: Numbers, numbers: Numbers) -> Number:
    """Σ coefficients[i]·numbers[i]. The first are from `Layout.coefficients` or `each_mode`."""
    return cast(Array, coefficients) @ cast(Array, numbers[..., 0, :])
