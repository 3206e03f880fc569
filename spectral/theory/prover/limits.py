"""The limit of a formula at an end of one variable's range, for all values of the others.

At a distance s from that end, each part is s^k·(c + O(s^ε)) for some ε > 0. The coefficient c is a
polynomial in log s, and may be zero. sympy's `limit` would assume that coefficients are not.
"""

import sympy

from spectral.theory.elementary import WAVES, Exp, Log, linear, substituted
from spectral.theory.exact import Expr, Symbol
from spectral.theory.prover.algebra import factored
from spectral.theory.prover.steps import Inapplicable, Step

_DISTANCE, _ITS_LOG = sympy.Dummy("s", positive=True), sympy.Dummy("log_s", real=True)
_ZERO, _ONE = sympy.S.Zero, sympy.S.One
_FLAT = sympy.Integer(1000)
"""The order that exp(−1/s) is given. Any would be true."""


def limit(step: Step, formula: Expr, x: Symbol, end: Expr | None, side: int) -> Expr:
    """It must be finite. `end` is None at infinity, and `side` leads from it into the range."""
    near = -side / _DISTANCE if end is None else end + side * _DISTANCE
    return _constant(_value(*_leading(step, _tidy(substituted(formula, {x: near})))))


def _tidy(part: Expr) -> Expr:
    """Multiplied out where terms may cancel, and with one exponential in each product."""
    if not any(x.has(_DISTANCE) for x in part.atoms(Exp)):
        return factored(part)
    if part.is_Add:
        return sympy.Add(*map(_tidy, part.args))
    powers = [x.as_base_exp() for x in sympy.Mul.make_args(part)]
    exponent = sympy.Add(*(x.args[0] * power for x, power in powers if x.func is Exp))
    return sympy.Mul(Exp(exponent), *(x**power for x, power in powers if x.func is not Exp))


def _leading(step: Step, part: Expr) -> tuple[Expr, Expr]:
    """The coefficient and the order."""
    if not part.has(_DISTANCE):
        return part, _ZERO
    if part == _DISTANCE:
        return _ONE, _ONE
    if part.is_Add or part.is_Mul:
        terms = [_leading(step, x) for x in part.args]
        if part.is_Mul:
            return sympy.Mul(*(c for c, _ in terms)), sympy.Add(*(k for _, k in terms))
        least = min(k for _, k in terms)
        return sympy.Add(*(c for c, k in terms if k == least)), least
    c, k = _leading(step, _tidy(part.args[0]))
    if part.is_Pow:
        if not (part.exp > 0 and (part.exp.is_Integer or c == 0)):
            c = _constant(c)
            if step.sign(c) < 0 and not part.exp.is_Integer:
                raise Inapplicable
        return c**part.exp, k * part.exp
    if part.func is Log and step.sign(c := _constant(c)) > 0:
        return Log(c) + k * _ITS_LOG, _ZERO
    if part.func is Exp:
        return _exponential(step, c, k)
    if part.func in WAVES:
        return part.func(_constant(_value(c, k))), _ZERO
    raise Inapplicable


def _exponential(step: Step, c: Expr, k: Expr) -> tuple[Expr, Expr]:
    if k < 0 and step.sign(_constant(c)) < 0:
        return _ZERO, _FLAT
    if line := linear(_value(c, k), _ITS_LOG):
        power, rest = factored(line[0]), line[1]
        if power.is_Rational:
            return Exp(rest), power
        if step.sign(power) > 0:
            return _ZERO, _ZERO
    raise Inapplicable


def _value(c: Expr, k: Expr) -> Expr:
    """The part, but for O(s^ε)."""
    if k < 0:
        raise Inapplicable
    return _ZERO if k > 0 else c


def _constant(c: Expr) -> Expr:
    if c.has(_ITS_LOG):
        c = factored(c)
    if c.has(_ITS_LOG, sympy.nan):
        raise Inapplicable
    return c
