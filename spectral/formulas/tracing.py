"""Running a user's function on expressions, to learn the formula that it computes."""

import math
import numbers
import operator
import sys
from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from spectral import checks
from spectral.errors import SpectralError
from spectral.formulas.expression import FUNCTIONS, PI, ZERO, Expression, call, expression
from spectral.formulas.profiles import T
from spectral.formulas.trust import doubt, examined_by

Bounds = Callable[[Expression, str], tuple[Any, Any]]
"""An expression's least and greatest value. It is told what they are needed for."""


class Undecided(Exception):
    """The function branches on something whose value is not known.

    It does so where `formula` passes `level`, and at about so many `jumps` in all.
    """

    def __init__(self, formula: Expression = ZERO, level: Any = 0, jumps: Any = 1) -> None:
        self.formula, self.level, self.jumps = formula, level, jumps


class NotANumber(SpectralError):
    """An array stands where one number is needed."""


def _binary(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def forward(self: "Traced", other: Any) -> "Traced":
        return Traced(operation(self.expression, formula_of(other)), self.bounds)

    def reflected(self: "Traced", other: Any) -> "Traced":
        return Traced(operation(formula_of(other), self.expression), self.bounds)

    return forward, reflected


def _comparison(holds: Callable[[Any, Any], bool]) -> Any:
    def compare(self: "Traced", other: Any) -> bool:
        if not isinstance(other, Traced | numbers.Real | np.ndarray):
            return NotImplemented  # type: ignore[no-any-return]
        if isinstance(other, float) and math.isinf(other):
            return holds(0, other)
        difference = self - other
        low, high = difference.range("a comparison, such as a sign or clipping")
        if holds(low, 0) != holds(high, 0) or low < 0 < high:
            raise Undecided(difference.expression)
        return holds(low, 0)

    return compare


class Traced:
    """A number as the user's code sees it. It records what is done to it."""

    def __init__(self, value: Any, bounds: Bounds) -> None:
        self.expression, self.bounds = expression(value), bounds

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        examined_by(sys._getframe(1))
        return Traced

    def __getattr__(self, name: str) -> Any:
        if hasattr(0, name) or hasattr(0.0, name):
            examined_by(sys._getframe(1))
        raise AttributeError(f"a number in a formula has no attribute {name!r}")

    def __repr__(self) -> str:
        doubt("turns t into text")
        return f"Traced({self.expression})"

    def range(self, purpose: str) -> tuple[Any, Any]:
        if self.expression.symbols:
            return self.bounds(self.expression, purpose)
        exact = self.expression.constant
        return (self.expression.evaluate({}) if exact is None else exact,) * 2

    def _known(self, rounding: Callable[[Any], Any], purpose: str) -> Any:
        low, high = self.range(purpose)
        if rounding(low) != rounding(high):
            raise Undecided(self.expression, round((low + high) / 2), high - low)
        return rounding(low)

    __add__, __radd__ = _binary(operator.add)
    __sub__, __rsub__ = _binary(operator.sub)
    __mul__, __rmul__ = _binary(operator.mul)
    __truediv__, __rtruediv__ = _binary(operator.truediv)
    __pow__, __rpow__ = _binary(operator.pow)
    __lt__, __le__, __eq__ = map(_comparison, (operator.lt, operator.le, operator.eq))
    __gt__, __ge__, __ne__ = map(_comparison, (operator.gt, operator.ge, operator.ne))

    def __neg__(self) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    copy = clone = __pos__

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> Any:
        return self._known(float, "a conversion to float")

    def __floor__(self) -> Any:
        whole = self.expression - (rest := self.expression.terms.get((), 0))
        if list(whole.terms) == [(T,)] and whole.terms[T,].denominator == 1:
            return Traced(whole + math.floor(rest), self.bounds)
        return self._known(math.floor, "rounding")

    def __ceil__(self) -> Any:
        return self._known(math.ceil, "rounding")

    def __round__(self, digits: int | None = None) -> Any:
        return self._known(lambda x: round(x, digits), "rounding")

    def __index__(self) -> Any:
        return self._known(int, "rounding")

    def __floordiv__(self, other: Any) -> Any:
        return math.floor(self / other)

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __array_ufunc__(self, function: Any, _: str, *arguments: Any, **__: Any) -> Any:
        traced = (
            x if isinstance(x, Traced) else Traced(formula_of(x), self.bounds) for x in arguments
        )
        return applied(function.__name__, *traced)

    def __array_function__(self, function: Any, _: Any, arguments: Any, named: Any) -> Any:
        return _BY_BRANCHES.get(function, function.__wrapped__)(*arguments, **named)


def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    if period is not None or (np.diff(xp) < 0).any():
        return np.interp(float(x), xp, fp, left, right, period)
    xp, fp = ([checks.exact("a knot", knot) for knot in knots] for knots in (xp, fp))
    if x < xp[0]:
        return fp[0] if left is None else left
    if x > xp[-1]:
        return fp[-1] if right is None else right
    i = bisect_right(xp, x) - 1
    if i == len(xp) - 1:
        return fp[i]
    return (x - xp[i]) * ((fp[i + 1] - fp[i]) / (xp[i + 1] - xp[i])) + fp[i]


def _clip(a: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Any:
    low, high = named.get("min", a_min), named.get("max", a_max)
    a = a if low is None or low == -math.inf else max(a, low)
    return a if high is None or high == math.inf else min(a, high)


_BY_BRANCHES: dict[Any, Callable[..., Any]] = {
    np.interp: _interp,
    np.clip: _clip,
    np.where: lambda condition, x, y: x if condition else y,
}


def formula_of(value: Any) -> Expression:
    """The float nearest to π counts as π, or a cosine would miss its zero."""
    if isinstance(value, np.generic | np.ndarray):
        if value.ndim:
            raise NotANumber(f"An array of shape {value.shape} stands where a number is needed.")
        value = value.item()
    if isinstance(value, Traced):
        return value.expression
    if isinstance(value, float) and value == math.pi:
        return PI
    return expression(Fraction(value) if isinstance(value, bool) else checks.exact("it", value))


BY_OTHERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, short) for name, short in (
        ("add", "add"), ("subtract", "sub"), ("multiply", "mul"), ("divide", "truediv"),
        ("power", "pow"), ("pow", "pow"), ("negative", "neg"), ("less", "lt"), ("greater", "gt"),
        ("less_equal", "le"), ("greater_equal", "ge"), ("remainder", "mod"),
        ("floor_divide", "floordiv"), ("equal", "eq"), ("not_equal", "ne"),
    )},
    "absolute": abs, "fabs": abs, "minimum": min, "maximum": max,
    "floor": math.floor, "ceil": math.ceil,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "log2": lambda x: applied("log", x) / Traced(call("log", 2), x.bounds),
    "log10": lambda x: applied("log", x) / Traced(call("log", 10), x.bounds),
}  # fmt: skip


def applied(name: str, *arguments: Traced) -> Any:
    if name in BY_OTHERS:
        return BY_OTHERS[name](*arguments)
    if name in FUNCTIONS and len(arguments) == 1:
        return Traced(call(name, arguments[0].expression), arguments[0].bounds)
    return getattr(np, name)(*(x._known(float, f"the function {name}") for x in arguments))
