"""Decide the sign of a rational function for all values of its symbols, in exact arithmetic.

The numerator and the denominator, or else each of their factors, must have Bernstein coefficients
of one sign. The test is sound, not complete: `False` means only that there is no certificate.

Every symbol made here is new, so that two with one name cannot narrow a statement by accident.
"""

import math
from fractions import Fraction

import sympy

from spectral.errors import SpectralError
from spectral.theory.bernstein import NoPolynomial, factored, multiplied_out, polynomial_sign
from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import Box, Extent


class _InexactError(SpectralError, TypeError):
    """A float has reached a certificate."""


class _Unit(sympy.Dummy):  # type: ignore[misc]
    """A symbol that ranges over [0, 1]."""


def units(names: str) -> Expr:
    """Symbols that range over [0, 1] in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=_Unit, nonnegative=True)


def nonnegatives(names: str) -> Expr:
    """Symbols that range over [0, ∞) in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=sympy.Dummy, nonnegative=True)


def reals(names: str) -> Expr:
    """Symbols that range over all real numbers in the steps of a proof.

    Args:
        names: Their names, with spaces between.

    Returns:
        One sympy symbol, or a tuple of several.
    """
    return sympy.symbols(names, cls=sympy.Dummy, real=True)


def is_zero(expression: Expr) -> bool:
    """Whether a scalar, or each entry of a matrix, vanishes identically."""
    return all(_entry_is_zero(entry) for entry in _entries(expression))


def is_nonnegative(expression: Expr) -> bool:
    """Whether a scalar, or each entry of a matrix, is certainly ≥ 0 wherever it is defined.

    >>> t = units("t")
    >>> is_nonnegative(t - t**2), is_nonnegative(t - 2 * t**2)
    (True, False)
    """
    return all(_entry_is_nonnegative(entry) for entry in _entries(expression))


def _entries(expression: Expr) -> list[Expr]:
    value = sympy.sympify(expression, strict=True)
    if value.has(sympy.Float):
        raise _InexactError(f"A certificate takes exact numbers, but {value} holds a float.")
    return list(value) if value.is_Matrix else [value]


def _fraction(expression: Expr) -> tuple[Expr, Expr]:
    numerator, denominator = sympy.fraction(sympy.together(expression))
    return numerator, denominator


def _entry_is_zero(expression: Expr) -> bool:
    try:
        return not multiplied_out(expression)[1]  # many times faster than `expand`
    except NoPolynomial:
        return bool(sympy.expand(_fraction(expression)[0]) == 0)


def _entry_is_nonnegative(expression: Expr) -> bool:
    if expression.has(sympy.nan, sympy.zoo) or not expression.is_rational_function():
        return False
    box = {symbol: _range(symbol) for symbol in expression.free_symbols}
    above, below = _fraction(expression)
    try:
        certain = _sign(above, box) * _sign(below, box) == 1 or _entry_is_zero(above)
        return certain and not _entry_is_zero(below)
    except NoPolynomial:  # it holds an irrational number
        return False


def _range(symbol: Symbol) -> Extent:
    if isinstance(symbol, _Unit):
        return Extent(Fraction(0), Fraction(1))
    if symbol.is_nonnegative:
        return Extent(Fraction(0), math.inf, high_open=True)
    return Extent(-math.inf, math.inf, low_open=True, high_open=True)


def _sign(polynomial: Expr, box: Box) -> int:
    """1 if never negative, −1 if never positive, and 0 if unknown."""
    if sign := polynomial_sign(polynomial, box):
        return sign
    sign, factors = factored(polynomial)
    return sign * math.prod(polynomial_sign(factor, box) for factor, power in factors if power % 2)
