"""Formulas as rational functions of their symbols, roots, exponentials and logarithms."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, reduce

import sympy

from spectral.theory.bernstein import factor_list
from spectral.theory.elementary import MOST_DEGREE, MOST_ROOT, Exp, Log, is_short, parts
from spectral.theory.exact import Expr, Symbol

_MOST_COEFFICIENTS = 50_000

Factors = tuple[tuple[Expr, int], ...]


@lru_cache(maxsize=4096)
def factors(formula: Expr) -> tuple[Expr, Factors]:
    """A rational constant, and factors with their powers, which are negative below the line."""
    names: dict[Expr, Symbol] = defaultdict(sympy.Dummy)
    units = _common_units(formula)

    def rational(part: Expr) -> Expr:
        if part.is_Symbol or part.is_Rational:
            return part
        if part.is_Add or part.is_Mul or (part.is_Pow and part.exp.is_Integer):
            return part.func(*map(rational, part.args))
        if part.is_Pow and part.exp.is_Rational:
            whole, rest = divmod(part.exp.p, part.exp.q)
            root = part.base ** sympy.Rational(1, part.exp.q)
            return rational(part.base) ** whole * names[root] ** rest
        if part.func is Exp:
            multiple, term = part.args[0].as_coeff_Mul()
            return names[Exp(units[part] * term)] ** (multiple / units[part])
        return names[part]

    above, below = rational(formula).as_numer_denom()
    if not (_is_small(above) and _is_small(below)):
        return _as_written(formula)
    (top, upper), (bottom, lower) = factor_list(above), factor_list(below)
    if not bottom:
        return _as_written(formula)
    powers: dict[Expr, int] = defaultdict(int)
    back = {name: part for part, name in names.items()}
    for factor, power in upper + [(factor, -power) for factor, power in lower]:
        powers[factor.xreplace(back)] += power
    return top / bottom, tuple((factor, power) for factor, power in powers.items() if power)


def _as_written(formula: Expr) -> tuple[Expr, Factors]:
    return sympy.S.One, ((formula, 1),)


def _common_units(formula: Expr) -> dict[Expr, Expr]:
    """For each exp(c·u), the g that makes it and its like low powers of one exp(g·u)."""
    alike: dict[Expr, dict[Expr, Expr]] = defaultdict(dict)
    for part in parts(formula):
        if part.func is Exp:
            multiple, term = part.args[0].as_coeff_Mul()
            alike[term][part] = abs(multiple)
    units: dict[Expr, Expr] = {}
    for multiples in alike.values():
        unit = reduce(sympy.gcd, multiples.values())
        near = max(multiples.values()) <= MOST_ROOT * unit
        units |= dict.fromkeys(multiples, unit) if near else multiples
    return units


def factored(formula: Expr) -> Expr:
    constant, found = factors(formula)
    return sympy.Mul(constant, *(factor**power for factor, power in found))


@lru_cache(maxsize=1024)
def is_polynomial(formula: Expr) -> bool:
    """With rational coefficients, and small enough to multiply out."""
    plain = all(
        x.is_Symbol or x.is_Rational or x.is_Add or x.is_Mul or _is_whole_power(x)
        for x in parts(formula)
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
    return math.prod(sizes) <= _MOST_COEFFICIENTS and max(sizes, default=0) <= MOST_DEGREE + 1


@lru_cache(maxsize=4096)
def slope(formula: Expr, x: Symbol) -> Expr:
    """The derivative. sympy's `diff` spends most of its time on asking whether that is zero."""
    if not formula.has(x):
        return sympy.S.Zero
    if formula == x:
        return sympy.S.One
    inner = formula.args
    if formula.is_Add:
        return sympy.Add(*(slope(term, x) for term in inner))
    if formula.is_Mul:
        return sympy.Add(
            *(sympy.Mul(*inner[:i], slope(f, x), *inner[i + 1 :]) for i, f in enumerate(inner))
        )
    if formula.is_Pow:
        return formula.exp * formula.base ** (formula.exp - 1) * slope(formula.base, x)
    return sympy.Add(*(formula.fdiff(i + 1) * slope(f, x) for i, f in enumerate(inner) if f.has(x)))


def collected(formula: Expr, chosen: Callable[[Expr], bool]) -> dict[Expr, Expr]:
    """A sum's coefficient of each product of the chosen factors."""
    found: dict[Expr, Expr] = defaultdict(lambda: sympy.S.Zero)
    for term in sympy.Add.make_args(formula):
        ours, others = sympy.sift(sympy.Mul.make_args(term), chosen, binary=True)
        found[sympy.Mul(*ours)] += sympy.Mul(*others)
    return dict(found)


@lru_cache(maxsize=1024)
def exponential(exponent: Expr) -> Expr:
    """exp of it, as a product over its terms. So x·x^(p − 1) and x^p come out alike."""
    names = {x: sympy.Dummy() for x in parts(exponent) if x.is_Function or _is_radical(x)}
    back = {name: part for part, name in names.items()}
    above, below = exponent.xreplace(names).as_numer_denom()
    if not (above.free_symbols | below.free_symbols and _is_small(above) and _is_small(below)):
        return Exp(exponent)
    above, below = sympy.cancel(above / below).as_numer_denom()
    (whole,), rest = sympy.reduced(above, [below]) if below.free_symbols else ([above / below], 0)
    content, below = below.as_content_primitive()
    terms = [*sympy.Add.make_args(sympy.expand(whole))]
    terms += [term / content / below for term in sympy.Add.make_args(rest)]

    def factor(term: Expr) -> Expr:
        multiple, rest = term.as_coeff_Mul()
        return rest.args[0] ** multiple if rest.func is Log and is_short(multiple) else Exp(term)

    return sympy.Mul(*(factor(term.xreplace(back)) for term in terms))


def _is_radical(part: Expr) -> bool:
    return bool(part.is_Pow and not part.exp.is_Integer)
