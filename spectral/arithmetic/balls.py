"""Ball arithmetic, where every number carries a proved radius. Importing this loads flint."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

import numpy as np
from flint import arb, ctx, fmpq

from spectral.arrays import Array, Floats

Balls = Array
"""A NumPy array of flint's arb objects."""

_precision_lock = threading.RLock()  # flint's precision is one setting for all threads


@contextmanager
def precision(bits: int) -> Iterator[None]:
    with _precision_lock, ctx.workprec(bits):
        yield


def ball(value: float | Fraction | arb) -> arb:
    if isinstance(value, Fraction):
        return arb(fmpq(value.numerator, value.denominator))
    return arb(value)


def from_exact(values: object) -> Balls:
    """From floats, integers or fractions, each taken as exactly what it is."""
    return np.asarray(np.frompyfunc(ball, 1, 1)(values))


def to_floats(balls: Balls) -> Floats:
    """The nearest floats, and inf past their range."""
    return np.array(balls, dtype=np.float64)


def pi() -> arb:
    return arb.pi()
