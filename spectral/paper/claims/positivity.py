"""Bernstein's certificate that a relation between rational functions follows from others.

A premise with a lone symbol on one side gives that symbol a range, which may depend on other
symbols. The goal is rewritten in coordinates in which those ranges are a box. There its numerator
and denominator, or else each of their factors, must have coefficients of one sign.

The test is sound, not complete: `False` means only that there is no certificate.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy

from spectral.paper.claims.facts import Formula, units  # noqa: F401  (users import it here)
from spectral.theory.bernstein import factored, multiplied_out, polynomial_sign
from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import Extent

_SIDES = {"<=": "high", "<": "high", ">=": "low", ">": "low", "==": "value"}


class _End(NamedTuple):
    value: Expr
    is_open: bool


def follows(premises: Sequence[Formula], goal: Formula) -> bool:
    """Whether the goal has a value and holds, wherever the premises do.

    >>> s, t = sympy.symbols("s t", nonnegative=True)
    >>> follows([t <= s, s <= 1], t**2 <= s), follows([t <= s], t**2 <= s)
    (True, False)
    """
    if not goal.is_Relational:
        return goal is sympy.true
    if goal in premises:
        return True
    box = _Box(premise for premise in premises if premise.is_Relational)
    poles = {power.base for power in goal.atoms(sympy.Pow) if power.exp < 0}
    if not all(base.is_positive or box.sign(base, strict=True) for base in poles):
        return False
    if goal.rel_op == "==":
        return box.is_zero(goal.lhs - goal.rhs)
    if goal.rel_op == "!=":
        return bool(box.sign(goal.lhs - goal.rhs, strict=True))
    return box.sign(goal.gts - goal.lts, strict="=" not in goal.rel_op) == 1


class _Box:
    """Coordinates for a set that holds every point at which the premises are true."""

    def __init__(self, premises: Iterable[Formula]) -> None:
        self._ends: dict[Symbol, dict[str, _End]] = {}
        self._places: dict[Symbol, Expr] = {}
        self._extents: dict[Symbol, Extent] = {}
        for premise in sorted(premises, key=lambda premise: premise.rel_op != "=="):
            if not self._bound(premise):
                self._bound(premise.reversed)

    def is_zero(self, value: Expr) -> bool:
        return not multiplied_out(self._fraction(value)[0])[1]

    def sign(self, value: Expr, strict: bool) -> int:
        """1 if it is certainly ≥ 0 (> 0 if `strict`), −1 for the reverse, or else 0."""
        above, below = self._fraction(value)
        if not multiplied_out(below)[1]:
            return 0
        if not multiplied_out(above)[1]:
            return 0 if strict else 1
        sign = self._sign(above, strict)
        return sign and sign * self._sign(below, strict=False)

    def _bound(self, premise: Formula) -> bool:
        """Take it as an end of its left side's range, unless that is taken or makes a circle."""
        if not premise.is_Relational or not premise.lhs.is_Symbol or premise.rel_op == "!=":
            return False
        side, ends = _SIDES[premise.rel_op], self._ends.setdefault(premise.lhs, {})
        if side in ends or "value" in ends or self._depends(premise.rhs, premise.lhs):
            return False
        ends[side] = _End(premise.rhs, "=" not in premise.rel_op)
        return True

    def _depends(self, value: Expr, symbol: Symbol) -> bool:
        ends = (end for own in value.free_symbols for end in self._ends.get(own, {}).values())
        return symbol in value.free_symbols or any(self._depends(end.value, symbol) for end in ends)

    def _fraction(self, value: Expr) -> tuple[Expr, Expr]:
        moved = self._moved(value)
        if moved.has(sympy.nan, sympy.zoo):
            return sympy.S.One, sympy.S.Zero
        above, below = moved.as_numer_denom()
        return above, below

    def _moved(self, value: Expr) -> Expr:
        for symbol in value.free_symbols - self._places.keys():
            self._places[symbol] = self._place(symbol)
        return value.xreplace(self._places)

    def _place(self, symbol: Symbol) -> Expr:
        """The symbol in the box's coordinates. Its own coordinate keeps its name."""
        ends = {
            side: end._replace(value=self._moved(end.value))
            for side, end in self._ends.get(symbol, {}).items()
        }
        if "value" in ends:
            return ends["value"].value
        declared = _End(sympy.S.Zero, bool(symbol.is_positive)) if symbol.is_nonnegative else None
        low, high, zero = ends.get("low", declared), ends.get("high"), Fraction(0)
        own = sympy.Symbol(symbol.name)
        if low and high:
            self._extents[own] = Extent(zero, Fraction(1), low.is_open, high.is_open)
            return low.value + (high.value - low.value) * own
        if end := low or high:
            self._extents[own] = Extent(zero, math.inf, end.is_open, high_open=True)
            return end.value + own if low else end.value - own
        self._extents[own] = Extent(-math.inf, math.inf, low_open=True, high_open=True)
        return own

    def _sign(self, polynomial: Expr, strict: bool) -> int:
        if sign := polynomial_sign(polynomial, self._extents, strict):
            return sign
        sign, factors = factored(polynomial)
        return sign * math.prod(
            polynomial_sign(factor, self._extents, strict) ** power
            for factor, power in factors
            if strict or power % 2
        )
