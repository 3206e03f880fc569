"""Certificates that an expression keeps its sign on one box.

Each factor is taken by itself. A polynomial has its Bernstein coefficients. Any other has its
bounds, loses a square root by squaring, or is monotone in a symbol and so least on a face, which
is how two sides that touch are told apart.

Every answer is about the points at which the expression is defined.
"""

import math
import time
from contextlib import suppress
from functools import lru_cache
from itertools import product

import sympy

from spectral.theory.bernstein import factored, polynomial_sign
from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import (
    CORNERED,
    Box,
    Singular,
    at_point,
    enclose,
    plus,
    samples,
    times,
)

_MOST_COEFFICIENTS, _MOST_DEGREE = 50_000, 256
_MOST_TERMS = 200
"""To differentiate more would overrun the budget."""


class OutOfTime(Exception):
    """The budget is spent."""


def holds(formula: Expr, box: Box, strict: bool, order: int, deadline: float) -> bool:
    """Whether it is certainly ≥ 0, or > 0 if `strict`, by derivatives up to this order."""
    if time.monotonic() > deadline:
        raise OutOfTime
    try:
        low, high = enclose(formula, box)
        if low > 0 or (low == 0 and not strict):
            return True
        if high < 0:
            return False
        sign, parts = factors(_without_corners(formula, box))
        if not sign:
            return not strict
        for part, power in parts:
            if strict or power % 2:
                sign *= _sign(part, box, strict, order, deadline) ** power
            if not sign:
                break
    except Singular:
        return False
    return sign > 0


@lru_cache(maxsize=1024)
def factors(formula: Expr) -> tuple[int, tuple[tuple[Expr, int], ...]]:
    """The constant's sign, and the factors above and below the line with their powers."""
    names: dict[Expr, sympy.Dummy] = {}

    def rational(part: Expr) -> Expr:
        if part.is_Symbol or part.is_Rational:
            return part
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
            return part.func(*map(rational, part.args))
        base, exponent = part.args if part.is_Pow else part.as_base_exp()
        # x^−y may be defined where x^y is not, so only these two kinds are turned over.
        if (exponent.is_Rational or base is sympy.E) and exponent.could_extract_minus_sign():
            return 1 / names.setdefault(base**-exponent, sympy.Dummy())
        return names.setdefault(part, sympy.Dummy())

    sides = rational(formula).as_numer_denom()
    if not all(map(_is_small, sides)):
        return 1, ((formula, 1),)
    sign, parts, back = 1, [], {name: part for part, name in names.items()}
    for side in sides:
        constant, found = factored(side)
        sign *= constant
        parts += [(factor.xreplace(back), power) for factor, power in found]
    return sign, tuple(parts)


@lru_cache(maxsize=1024)
def is_polynomial(formula: Expr) -> bool:
    """With rational coefficients, and small enough to multiply out."""
    plain = all(
        x.is_Symbol or x.is_Rational or x.is_Add or x.is_Mul or _is_whole_power(x)
        for x in sympy.preorder_traversal(formula)
    )
    return plain and bool(formula.free_symbols) and _is_small(formula)


def _is_whole_power(part: Expr) -> bool:
    return bool(part.is_Pow and part.exp.is_Integer and part.exp > 0)


def _is_small(polynomial: Expr) -> bool:
    def degree(part: Expr, x: Symbol) -> int:
        if part.is_Pow:
            return degree(part.base, x) * int(part.exp)
        inner = [degree(each, x) for each in part.args]
        return max(inner) if part.is_Add else sum(inner) + (part == x)

    sizes = [degree(polynomial, x) + 1 for x in polynomial.free_symbols]
    return math.prod(sizes) <= _MOST_COEFFICIENTS and max(sizes, default=0) <= _MOST_DEGREE


def _sign(factor: Expr, box: Box, strict: bool, order: int, deadline: float) -> int:
    if factor.func is sympy.exp:
        return 1
    box = {x: span for x, span in box.items() if x in factor.free_symbols}
    if is_polynomial(factor):
        if (sign := polynomial_sign(factor, box, strict)) or len(box) == 1:
            return sign
        order = 0
    low, high = enclose(factor, box)
    if low > 0 or (low == 0 and not strict):
        return 1
    if high < 0 or (high == 0 and not strict):
        return -1
    if len(factor.args) > _MOST_TERMS:
        return 0
    if order > 0 and (sign := _by_squaring(factor, box, strict, order - 1, deadline)):
        return sign
    if not box or factor.has(*CORNERED):
        return 0
    enclose(factor, box, whole=True)  # what follows needs it to be continuous
    values = [at_point(factor, point) for point in samples(box)]
    sign = -1 if any(high < 0 for _, high in values) else 1
    if sign < 0 and any(low > 0 for low, _ in values):
        return 0
    signed = sign * factor
    shown = (
        _by_mean_value(signed, box)
        or (order > 0 and _by_a_face(signed, box, strict, order, deadline))
        or (not strict and len(box) > 1 and _by_convexity(signed, box))
    )
    return sign if shown else 0


def _by_squaring(factor: Expr, box: Box, strict: bool, order: int, deadline: float) -> int:
    """a + b·√c has the sign of whichever term has the larger square."""
    if (parts := _around_a_root(factor)) is None:
        return 0
    a, b, c = parts
    for leading, excess in (a, a**2 - b**2 * c), (b, b**2 * c - a**2):
        for sign in 1, -1:
            if holds(sign * leading, box, False, 0, deadline):
                if holds(excess, box, strict, order, deadline):
                    return sign
                break
    return 0


@lru_cache(maxsize=1024)
def _around_a_root(factor: Expr) -> tuple[Expr, Expr, Expr] | None:
    """(a, b, c) with factor = a + b·√c, if it has that form."""
    for part in sympy.preorder_traversal(factor):
        if part.is_Pow and part.exp is sympy.S.Half:
            named = factor.xreplace({part: (root := sympy.Dummy(real=True))})
            if named.is_polynomial(root) and not (slope := named.diff(root)).has(root):
                return named.xreplace({root: sympy.S.Zero}), slope, part.base
    return None


def _by_mean_value(formula: Expr, box: Box) -> bool:
    if not all(span.bounded for span in box.values()):
        return False
    centre = {x: (span.low + span.high) / 2 for x, span in box.items()}
    total = at_point(formula, centre)
    for x, span in box.items():
        offsets = span.low - centre[x], span.high - centre[x]
        total = plus(total, times(enclose(_slope(formula, x), box), offsets))
    return bool(total[0] > 0)


def _by_a_face(formula: Expr, box: Box, strict: bool, order: int, deadline: float) -> bool:
    for x, span in box.items():
        for direction, end, is_open in (
            (1, span.low, span.low_open),
            (-1, span.high, span.high_open),
        ):
            if abs(end) == math.inf:
                continue
            slope, face = direction * _slope(formula, x), formula.xreplace({x: sympy.Rational(end)})
            if not holds(slope, box, False, order - 1, deadline):
                continue
            return holds(face, box, strict, order, deadline) or (
                strict
                and is_open
                and holds(face, box, False, order, deadline)
                and holds(slope, box, True, order - 1, deadline)
            )
    return False


def _by_convexity(formula: Expr, box: Box) -> bool:
    """A convex function lies above its tangent plane at a corner."""
    with suppress(Singular):
        for corner in product(*(span.closed_ends for span in box.values())):
            point = dict(zip(box, corner, strict=True))
            if at_point(formula, point) != (0, 0):
                continue
            slopes = ((at_point(_slope(formula, x), point), point[x] == box[x].low) for x in box)
            if all(low >= 0 if rising else high <= 0 for (low, high), rising in slopes):
                return _is_convex(formula, box)
    return False


def _is_convex(formula: Expr, box: Box) -> bool:
    """Gaussian elimination of the Hessian's bounds meets only positive pivots."""
    rows = [[enclose(_slope(_slope(formula, x), y), box, whole=True) for y in box] for x in box]
    while rows:
        (low, high), *first = rows[0]
        if low <= 0 or high == math.inf:
            return False
        scale = -1 / low, -1 / high
        rows = [
            [plus(x, times(times(row[0], y), scale)) for x, y in zip(row[1:], first, strict=True)]
            for row in rows[1:]
        ]
    return True


@lru_cache(maxsize=1024)
def _slope(formula: Expr, x: Symbol) -> Expr:
    return formula.diff(x)


def _without_corners(formula: Expr, box: Box) -> Expr:
    """Each |·|, min and max as the branch that it takes on the whole box, if there is one."""

    def branch(part: Expr) -> Expr:
        options = (part.args[0], -part.args[0]) if part.func is sympy.Abs else part.args
        sign = -1 if part.func is sympy.Min else 1
        for x in options:
            if all(enclose(sign * (x - y), box)[0] >= 0 for y in options):
                return x
        return part

    return (
        formula.replace(lambda x: x.func in CORNERED, branch) if formula.has(*CORNERED) else formula
    )
