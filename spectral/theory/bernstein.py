"""A polynomial lies between its Bernstein coefficients on a box. Only their signs are needed."""

import math
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import sympy
from flint import fmpz_poly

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
def _coefficients(polynomial: Formula) -> tuple[tuple[Any, ...], Any]:
    whole = sympy.Poly(polynomial).clear_denoms(convert=True)[1]
    table = np.zeros([degree + 1 for degree in whole.degree_list()], object)
    for powers, coefficient in whole.terms():
        table[powers] = int(coefficient)
    return whole.gens, table


@lru_cache(maxsize=1024)
def _basis(low: End, high: End, degree: int) -> Any:
    """Row k is x^k with its denominator cleared, where x = (a + c·s)/(b + d·s) and s ≥ 0."""
    a, b = (-1, 0) if low == -math.inf else low.as_integer_ratio()
    c, d = (1, 0) if high == math.inf else high.as_integer_ratio()
    rows = (fmpz_poly([a, c]) ** k * fmpz_poly([b, d]) ** (degree - k) for k in range(degree + 1))
    return np.array([[int(row[j]) for j in range(degree + 1)] for row in rows], object)
