"""The language that `decide` works in: sympy's, with exp, log and powers that stay as written.

sympy's own are complex, and eager: it would multiply out (2/3)^t at t = 10⁹.
"""

from collections.abc import Mapping

import sympy

from spectral.errors import SpectralError
from spectral.theory.exact import Expr, Symbol, exact

CORNERED = (sympy.Abs, sympy.Min, sympy.Max)
WAVES = (sympy.sin, sympy.cos)
MOST_DEGREE, MOST_ROOT = 256, 16


class Exp(sympy.Function):  # type: ignore[misc]
    is_real = True

    @classmethod
    def eval(cls, x: Expr) -> Expr:
        return sympy.S.One if x == 0 else x.args[0] if x.func is Log else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return self


class Log(sympy.Function):  # type: ignore[misc]
    is_real = True

    @classmethod
    def eval(cls, x: Expr) -> Expr:
        return sympy.S.Zero if x == 1 else x.args[0] if x.func is Exp else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return 1 / self.args[0]


class Power(sympy.Function):  # type: ignore[misc]
    """With a variable or a long exponent. 0⁰ is 1, and a negative base needs a whole exponent."""

    is_real = True

    @classmethod
    def eval(cls, base: Expr, exponent: Expr) -> Expr:
        if is_short(exponent) or base == 1:
            return base**exponent
        return Exp(base.args[0] * exponent) if base.func is Exp else None

    def fdiff(self, argindex: int = 1) -> Expr:
        base, exponent = self.args
        return exponent * Power(base, exponent - 1) if argindex == 1 else self * Log(base)


def _power(base: Expr, exponent: Expr) -> Expr:
    """An even or odd exponent is put to use at once, since later it may count as any number."""
    if is_short(exponent) or exponent.is_even is None or not exponent.is_integer:
        return built(Power, base, exponent)
    odd = int(exponent.is_odd)
    return base**odd * built(Power, built(sympy.Abs, base), exponent - odd)


TRANSCENDENTAL = (Exp, Log, Power, *WAVES)
_OURS = {
    sympy.exp: Exp,
    sympy.log: Log,
    sympy.Pow: _power,
    sympy.sinh: lambda x: (Exp(x) - Exp(-x)) / 2,
    sympy.cosh: lambda x: (Exp(x) + Exp(-x)) / 2,
    sympy.tanh: lambda x: 1 - 2 / (Exp(2 * x) + 1),
} | {same: same for same in (sympy.Add, sympy.Mul, *WAVES, *CORNERED)}


def is_short(exponent: Expr) -> bool:
    """Whether such a power is left to algebra."""
    return bool(exponent.is_Rational and abs(exponent) <= MOST_DEGREE and exponent.q <= MOST_ROOT)


def from_sympy(part: Expr, values: Mapping[str, Expr]) -> Expr:
    """A caller's expression, with each symbol replaced by the value of its name."""
    if part.is_Symbol:
        return values[part.name]
    if part.is_Number or part is sympy.pi:
        return exact("each number", part)
    if part is sympy.E:
        return Exp(1)
    if part.func not in _OURS:
        raise SpectralError(
            f"decide cannot bound {part}. Write it with arithmetic, powers, exp, log, sin, cos, "
            "sinh, cosh, tanh, Abs, Min and Max, of symbols made with real=True."
        )
    return built(_OURS[part.func], *(from_sympy(x, values) for x in part.args))


def to_sympy(part: Expr) -> Expr:
    theirs = {Exp: sympy.exp, Log: sympy.log, Power: sympy.Pow}.get(part.func, part.func)
    return theirs(*map(to_sympy, part.args)) if part.args and not is_root(part) else part


def is_root(part: Expr) -> bool:
    """Whether it is a number that only its polynomial names."""
    return isinstance(part, sympy.CRootOf)


def built(function: Expr, *arguments: Expr) -> Expr:
    """NaN if sympy makes it complex or infinite."""
    if sympy.nan in arguments:
        return sympy.nan
    if function in CORNERED and not all(x.is_Rational for x in arguments):
        return function(*arguments, evaluate=False)
    result = function(*arguments)
    if function in (Power, sympy.Pow):
        complex_root = any(x.base.is_Number and x.base < 0 for x in result.atoms(sympy.Pow))
        return sympy.nan if complex_root or result.has(sympy.zoo, sympy.I) else result
    return result


def substituted(part: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """It has the same value wherever the first has one, or else is NaN."""
    if part in values:
        return values[part]
    if not part.args or is_root(part):
        return part
    inner = tuple(substituted(x, values) for x in part.args)
    return part if inner == part.args else built(part.func, *inner)


def parts(formula: Expr) -> list[Expr]:
    """Each once, and after all that it is made of."""
    inner = () if is_root(formula) else formula.args
    return list(dict.fromkeys([*(part for x in inner for part in parts(x)), formula]))


def variables(*formulas: Expr) -> list[Symbol]:
    """In the order in which they were made."""
    return sorted({x for f in formulas for x in f.free_symbols}, key=lambda x: x.dummy_index)


def linear(formula: Expr, x: Symbol) -> tuple[Expr, Expr] | None:
    """(a, b) if it is written as a·x + b."""
    if not formula.has(x):
        return sympy.S.Zero, formula
    if formula == x:
        return sympy.S.One, sympy.S.Zero
    if formula.is_Mul:
        rest, inner = formula.as_independent(x, as_Add=False)
        found = None if inner.is_Mul else linear(inner, x)
        return found and (rest * found[0], rest * found[1])
    terms = [linear(term, x) for term in formula.args] if formula.is_Add else [None]
    if None in terms:
        return None
    slopes, rests = zip(*filter(None, terms), strict=True)
    return sympy.Add(*slopes), sympy.Add(*rests)
