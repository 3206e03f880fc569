"""A caller's numbers and expressions as exact sympy ones."""

from fractions import Fraction
from typing import Any

import sympy

from spectral import checks
from spectral.errors import SpectralError

Expr = Any
"""A sympy expression, relation or matrix, or a plain number. sympy has no stubs."""
Symbol = Any
"""A sympy symbol."""


def as_written(value: Fraction) -> Fraction:
    """The decimal of up to 15 digits that a float stands for, if there is one.

    >>> as_written(Fraction(0.1)), as_written(Fraction(1, 3))
    (Fraction(1, 10), Fraction(1, 3))
    """
    text = f"{float(value):.15g}" if abs(value) < 1e308 else "0"
    return Fraction(text) if float(text) == value else value


def exact(name: str, value: object) -> Expr:
    """Without floats. Text is refused, not evaluated."""
    if isinstance(value, sympy.Expr):
        if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I):
            raise SpectralError(f"{name} must be real and finite, but it is {value}.")
        floats = {x: as_written(fraction(sympy.Rational(x))) for x in value.atoms(sympy.Float)}
        return value.xreplace({x: sympy.Rational(number) for x, number in floats.items()})
    if isinstance(value, Fraction | int) and not isinstance(value, bool):
        return sympy.Rational(value)
    return sympy.Rational(as_written(checks.exact(name, value)))


def fraction(number: Expr) -> Fraction:
    return Fraction(int(number.p), int(number.q))
