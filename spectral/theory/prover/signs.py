"""Certificates that an expression keeps its sign on one box.

Each factor is taken by itself. A polynomial has its Bernstein coefficients. Any other has its
bounds, or is monotone or convex and so least on a face, which is how two sides that touch are told
apart.

Every answer is about the points at which the expression is defined.
"""

import math
import time
from contextlib import suppress
from itertools import product

import sympy

from spectral.theory.bernstein import polynomial_sign
from spectral.theory.elementary import CORNERED, Exp, parts, substituted
from spectral.theory.exact import Expr
from spectral.theory.intervals import Box, Singular, at_point, enclose, plus, samples, times
from spectral.theory.prover.algebra import factors, is_polynomial, slope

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
        constant, found = factors(_without_corners(formula, box))
        if not constant:
            return not strict
        sign = 1 if constant > 0 else -1
        for part, power in found:
            if strict or power % 2:
                sign *= _sign(part, box, strict, order, deadline) ** abs(power)
            if not sign:
                break
    except Singular:
        return False
    return sign > 0


def _sign(factor: Expr, box: Box, strict: bool, order: int, deadline: float) -> int:
    if factor.func is Exp:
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


def _by_mean_value(formula: Expr, box: Box) -> bool:
    if not all(span.bounded for span in box.values()):
        return False
    centre = {x: (span.low + span.high) / 2 for x, span in box.items()}
    total = at_point(formula, centre)
    for x, span in box.items():
        offsets = span.low - centre[x], span.high - centre[x]
        total = plus(total, times(enclose(slope(formula, x), box), offsets))
    return bool(total[0] > 0)


def _by_a_face(formula: Expr, box: Box, strict: bool, order: int, deadline: float) -> bool:
    for x, span in box.items():
        for direction, end in (1, span.low), (-1, span.high):
            inward = direction * slope(formula, x)
            if abs(end) < math.inf and holds(inward, box, False, order - 1, deadline):
                face = substituted(formula, {x: sympy.Rational(end)})
                return holds(face, box, strict, order, deadline)
    return False


def _by_convexity(formula: Expr, box: Box) -> bool:
    """A convex function lies above its tangent plane at a corner."""
    with suppress(Singular):
        for corner in product(*(span.closed_ends for span in box.values())):
            point = dict(zip(box, corner, strict=True))
            if at_point(formula, point) != (0, 0):
                continue
            slopes = ((at_point(slope(formula, x), point), point[x] == box[x].low) for x in box)
            if all(low >= 0 if rising else high <= 0 for (low, high), rising in slopes):
                return _is_convex(formula, box)
    return False


def _is_convex(formula: Expr, box: Box) -> bool:
    """Gaussian elimination of the Hessian's bounds meets only positive pivots."""
    rows = [[enclose(slope(slope(formula, x), y), box, whole=True) for y in box] for x in box]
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


def _without_corners(formula: Expr, box: Box) -> Expr:
    """Each |·|, min and max as the branch that it takes on the whole box, if there is one."""

    def branch(part: Expr) -> Expr:
        options = (part.args[0], -part.args[0]) if part.func is sympy.Abs else part.args
        sign = -1 if part.func is sympy.Min else 1
        for x in options:
            if all(enclose(sign * (x - y), box)[0] >= 0 for y in options):
                return x
        return part

    corners = (part for part in parts(formula) if part.func in CORNERED)
    taken = next(({part: x} for part in corners if (x := branch(part)) != part), None)
    return _without_corners(substituted(formula, taken), box) if taken else formula
