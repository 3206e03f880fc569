"""A polynomial lies between its Bernstein coefficients on a box. Only their signs are needed."""

import math
import operator
from functools import lru_cache, reduce
from itertools import product, starmap
from typing import Any

import numpy as np
import sympy
from flint import fmpq, fmpq_mpoly_ctx, fmpz_poly

from spectral.theory.exact import Formula
from spectral.theory.intervals import Box, End, Span


def polynomial_sign(polynomial: Formula, box: Box, strict: bool) -> int:
    """1 if it is certainly ≥ 0 on the box (> 0 if `strict`), −1 for the reverse, or else 0."""
    symbols, table = _coefficients(polynomial)
    spans = [box[x] for x in symbols]
    for span in spans:
        if span.low == -math.inf and span.high == math.inf:
            return 0
        table = np.tensordot(table, _basis(span.low, span.high, len(table) - 1), (0, 0))
    sign = 1 if table.min() >= 0 else -1 if table.max() <= 0 else 0
    if sign and strict:
        # Inside a face the value is zero only if all of that face's coefficients are.
        faces = product(*map(_least_faces, spans))
        return sign if all(np.any(table[face] != 0) for face in faces) else 0
    return sign


def _least_faces(span: Span) -> list[Any]:
    return [0] * (not span.low_open) + [-1] * (not span.high_open) or [slice(None)]


@lru_cache(maxsize=256)
def _coefficients(polynomial: Formula) -> tuple[list[Any], Any]:
    symbols, whole = _multiplied_out(polynomial)
    table = np.zeros([max(int(degree), 0) + 1 for degree in whole.degrees()], object)
    scale = math.lcm(*(int(x.q) for x in whole.coeffs()))
    for powers, coefficient in whole.terms():
        table[tuple(map(int, powers))] = int(coefficient * scale)
    return symbols, table


def factored(polynomial: Formula) -> tuple[int, list[tuple[Formula, int]]]:
    """The sign of its constant, and its irreducible factors with their powers."""
    symbols, whole = _multiplied_out(polynomial)
    constant, found = whole.factor()

    def term(powers: Any, coefficient: Any) -> Formula:
        monomial = (x ** int(power) for x, power in zip(symbols, powers, strict=True))
        return sympy.Mul(sympy.Rational(int(coefficient.p), int(coefficient.q)), *monomial)

    parts = [(sympy.Add(*starmap(term, part.terms())), int(power)) for part, power in found]
    return (constant > 0) - (constant < 0), parts


def _multiplied_out(polynomial: Formula) -> tuple[list[Any], Any]:
    """In flint, which is far faster at this than sympy."""
    symbols = list(sympy.ordered(polynomial.free_symbols)) or [sympy.Dummy()]
    ring = fmpq_mpoly_ctx.get(("x", len(symbols)), "lex")

    def converted(part: Formula) -> Any:
        if part.is_Symbol:
            return ring.gen(symbols.index(part))
        if part.is_Rational:
            return ring.constant(fmpq(int(part.p), int(part.q)))
        if part.is_Pow:
            return converted(part.base) ** int(part.exp)
        return reduce(operator.add if part.is_Add else operator.mul, map(converted, part.args))

    return symbols, converted(polynomial)


@lru_cache(maxsize=1024)
def _basis(low: End, high: End, degree: int) -> Any:
    """Row k is x^k with its denominator cleared, where x = (a + c·s)/(b + d·s) and s ≥ 0."""
    a, b = (-1, 0) if low == -math.inf else low.as_integer_ratio()
    c, d = (1, 0) if high == math.inf else high.as_integer_ratio()
    rows = (fmpz_poly([a, c]) ** k * fmpz_poly([b, d]) ** (degree - k) for k in range(degree + 1))
    return np.array([[int(row[j]) for j in range(degree + 1)] for row in rows], object)
