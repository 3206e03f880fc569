"""What the algebra needs beside + − ×, on a number that holds many modes."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.budget import UNDERFLOWING

Number = Any
"""An array of modes, a row of them in a kernel, or a symbol in a proof."""

LANES = 32
"""The modes that a kernel takes together."""
UNROLLED: set[Callable[..., None]] = set()
LOOPS: dict[Callable[..., Any], Callable[..., Any]] = {}

_Function = TypeVar("_Function", bound=Callable[..., Any])


def in_kernels(loops: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Marks a function on whole arrays, in whose place a kernel runs these loops."""

    def marked(function: _Function) -> _Function:
        LOOPS[function] = loops
        return function

    return marked


def unrolled(function: Callable[..., None]) -> Callable[..., None]:
    """Marks a function whose loops all run over its last argument, a `Layout.workspace`."""
    UNROLLED.add(function)
    return function


def select(condition: Any, if_true: Number, if_false: Number) -> Number:
    return np.where(condition, if_true, if_false)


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


def largest_and_rest(blocks: Any) -> tuple[Number, Number]:
    """Of all the modes in all blocks, the entry of largest size and the sum of the others."""
    (values,) = blocks
    if values.dtype == object:  # balls have the digits to spare
        return 0, values.sum(axis=-1)[..., None]
    place = np.abs(values).argmax(axis=-1)[..., None]
    others = np.where(np.arange(values.shape[-1]) == place, 0.0, values)
    return np.take_along_axis(values, place, -1), others.sum(axis=-1)[..., None]


def _indices(count: int) -> Any:
    return range(count)


@in_kernels(_indices)
def each(count: int) -> Any:
    """The indices of a loop whose turns do not depend on each other. NumPy takes all at once."""
    return (slice(None),)


def _largest(numbers: Any) -> Number:
    top = abs(numbers[0])
    for index in range(1, len(numbers)):
        top = select(abs(numbers[index]) < top, top, abs(numbers[index]))
    return top


@in_kernels(_largest)
def largest(numbers: Any) -> Number:
    """For each mode, the greatest size among these numbers."""
    return np.abs(rounded(numbers)).max(axis=0)


def _combined(coefficients: Any, numbers: Any) -> Number:
    total = coefficients[0] * numbers[0]
    for index in range(1, len(numbers)):
        total = total + coefficients[index] * numbers[index]
    return total


@in_kernels(_combined)
def combined(coefficients: Any, numbers: Any) -> Number:
    """Σ coefficients[i]·numbers[i]. The first are from `Layout.coefficients` or `each_mode`."""
    return coefficients @ numbers[..., 0, :]
