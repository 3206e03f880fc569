"""Floats that carry a running bound on their rounding error."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from spectral.arrays import ROUNDOFF, Array

_PROBE = 2.0**16
"""An argument's error is magnified by this, so that its effect shows above rounding."""


@dataclass(frozen=True)
class Bounded:
    value: Array | float
    error: Array | float = 0.0

    @classmethod
    def of(cls, number: Fraction) -> "Bounded":
        value = np.float64(number)
        return cls(value, 0.0 if value == number else ROUNDOFF * abs(value))

    def __add__(self, other: "Bounded") -> "Bounded":
        return _rounded(self.value + other.value, self.error + other.error)

    def __mul__(self, other: "Bounded") -> "Bounded":
        error = np.abs(self.value) * other.error + np.abs(other.value) * self.error
        return _rounded(self.value * other.value, error)

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error)

    def __array_ufunc__(self, function: np.ufunc, _: str, *arguments: "Bounded") -> "Bounded":
        values = [argument.value for argument in arguments]
        value, error = function(*values), 0.0
        for place, argument in enumerate(arguments):
            moved = [
                *values[:place],
                argument.value + _PROBE * argument.error,
                *values[place + 1 :],
            ]
            error = error + abs(function(*moved) - value) / _PROBE
        return _rounded(value, error)


def _rounded(value: Array | float, error: Array | float) -> Bounded:
    return Bounded(value, error + ROUNDOFF * np.abs(value))
