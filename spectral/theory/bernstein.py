"""A polynomial lies between its Bernstein coefficients on a box. Only their signs are needed."""

import math
import operator
from functools import lru_cache, reduce
from itertools import product, starmap

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import Box, Extent


class NoPolynomial(ValueError):
    """The expression is no polynomial with rational coefficients."""


def polynomial_sign(polynomial: Expr, box: Box, strict: bool = False) -> int:
    """1 if it is certainly ≥ 0 on the box (> 0 if `strict`), −1 for the reverse, or else 0.

    With x = (a + c·s)/(b + d·s), each symbol's range is s ≥ 0. Once the denominators are cleared,
    the coefficients in s have the signs of the Bernstein ones.
    """
    symbols, degrees, homogeneous = _homogeneous(polynomial)
    spans, ring = [box[x] for x in symbols], _ring(len(symbols))
    above, below = [], []
    for axis, (span, s) in enumerate(zip(spans, ring.gens(), strict=True)):
        if span.low == -math.inf and span.high == math.inf:
            if any(powers[axis] % 2 for powers in homogeneous.monoms()):
                return 0
            spans[axis] = span = span._replace(low=0, low_open=False)  # it is even in this symbol
        a, b = (-1, 0) if span.low == -math.inf else span.low.as_integer_ratio()
        c, d = (1, 0) if span.high == math.inf else span.high.as_integer_ratio()
        above.append(a + c * s)
        below.append(b + d * s)
    moved = homogeneous.compose(*above, *below, ctx=ring) if symbols else homogeneous
    coefficients = moved.coeffs() or [0]
    sign = 1 if min(coefficients) >= 0 else -1 if max(coefficients) <= 0 else 0
    if sign and strict:
        # Inside a face the value is zero only if all of that face's coefficients are.
        ends = list(map(_closed_ends, spans, degrees))
        axes = [axis for axis, powers in enumerate(ends) if powers]
        present = {tuple(powers[axis] for axis in axes) for powers in moved.monoms()}
        return sign if present.issuperset(product(*filter(None, ends))) else 0
    return sign


def _closed_ends(span: Extent, degree: int) -> list[int]:
    """The powers of s whose coefficients give the values there."""
    return [0] * (not span.low_open) + [degree] * (not span.high_open)


@lru_cache(maxsize=256)
def _homogeneous(polynomial: Expr) -> tuple[list[Symbol], list[int], fmpq_mpoly]:
    """Its symbols and degrees, and itself with each x^k as x^k·y^(degree − k) for a new y."""
    symbols, whole = multiplied_out(polynomial)
    degrees = [max(int(degree), 0) for degree in whole.degrees()]
    terms = {(*powers, *map(operator.sub, degrees, powers)): c for powers, c in whole.terms()}
    return symbols, degrees, _ring(2 * len(degrees)).from_dict(terms)


def factored(polynomial: Expr) -> tuple[int, list[tuple[Expr, int]]]:
    """The sign of its constant, and its irreducible factors with their powers."""
    constant, parts = factor_list(polynomial)
    return int(sympy.sign(constant)), parts


def factor_list(polynomial: Expr) -> tuple[Expr, list[tuple[Expr, int]]]:
    """As sympy's, but far faster."""
    symbols, whole = multiplied_out(polynomial)
    constant, found = whole.factor()

    def term(powers: tuple[int, ...], coefficient: fmpq) -> Expr:
        monomial = (x ** int(power) for x, power in zip(symbols, powers, strict=True))
        return sympy.Mul(sympy.Rational(int(coefficient.p), int(coefficient.q)), *monomial)

    parts = [(sympy.Add(*starmap(term, part.terms())), int(power)) for part, power in found]
    return sympy.Rational(int(constant.p), int(constant.q)), parts


def multiplied_out(polynomial: Expr) -> tuple[list[Symbol], fmpq_mpoly]:
    """In flint, which is far faster at this than sympy."""
    symbols = list(sympy.ordered(polynomial.free_symbols))
    ring = _ring(len(symbols))

    def converted(part: Expr) -> fmpq_mpoly:
        if part.is_Symbol:
            return ring.gen(symbols.index(part))
        if part.is_Rational:
            return ring.constant(fmpq(int(part.p), int(part.q)))
        if part.is_Pow and part.exp.is_Integer and part.exp >= 0:
            return converted(part.base) ** int(part.exp)
        if part.is_Add or part.is_Mul:
            return reduce(operator.add if part.is_Add else operator.mul, map(converted, part.args))
        raise NoPolynomial

    return symbols, converted(polynomial)


def _ring(symbols: int) -> fmpq_mpoly_ctx:
    return fmpq_mpoly_ctx.get(("x", symbols), "lex")
