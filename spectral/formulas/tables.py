"""Expressions as tables of floats, double-doubles or balls, right to their last digits."""

import math
from collections.abc import Callable, Sequence
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np

from spectral.arithmetic import double_double
from spectral.arithmetic.bounded import Bounded
from spectral.arithmetic.double_double import extended
from spectral.arrays import ROUNDOFF, Array, Floats
from spectral.formulas.expression import Arithmetic, Expression
from spectral.work import PRECISIONS


class Precision(Enum):
    """Balls are at flint's current precision."""

    FLOAT, WIDE, BALL = PRECISIONS

    def lift(self, values: object) -> Array:
        """Floats or fractions as an array of this kind."""
        if self is Precision.BALL:
            from spectral.arithmetic import balls

            return balls.from_exact(values)
        if self is Precision.WIDE:
            return double_double.from_exact(values)
        return np.asarray(values, dtype=np.float64)

    def from_extended(self, values: Array) -> Array:
        """From NumPy's longest floats."""
        high = values.astype(np.float64)
        return double_double.wide(high, values - high) if self is Precision.WIDE else high

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape) if self is Precision.FLOAT else self.lift(np.zeros(shape))


Symbols = Callable[[Precision, Any], dict[Any, Any]]
"""The symbols' values in some rows of the table. Floats come as `Bounded`."""

_ALLOWED_ERROR = 32 * ROUNDOFF
_BALL_BITS = 320
_BOUNDED = Arithmetic(Bounded.of, lambda: Bounded(math.pi, ROUNDOFF * math.pi), fixed=True)
_EXTENDED = Arithmetic(
    lambda x: extended(double_double.from_exact(x)),
    lambda: np.arccos(np.longdouble(-1)),
    fixed=True,
)
_EXTENDED_GAIN = float(np.finfo(np.float64).eps / np.finfo(np.longdouble).eps)
_WIDE_CALLS: dict[str, Callable[..., Any]] = {
    "divide": double_double.quotient,
    "square": lambda x: x * x,
}
_WIDE = Arithmetic(double_double.from_exact, lambda: None, _WIDE_CALLS.__getitem__)


def tabulate(
    expressions: Sequence[Expression], symbols: Symbols, rows: int, precision: Precision
) -> Any:
    """An array [row, expression]. Entries that cancel in floats are redone with more bits."""
    if precision is Precision.FLOAT:
        return _in_floats(expressions, symbols, rows)
    if precision is Precision.BALL:
        return _filled(expressions, symbols(precision, slice(None)), rows, precision)
    return _in_double_doubles(expressions, symbols, rows)


def ball_arithmetic() -> Arithmetic:
    from spectral.arithmetic import balls

    return Arithmetic(balls.ball, balls.pi)


def _filled(
    expressions: Sequence[Expression], values: dict[Any, Any], rows: int, precision: Precision
) -> Any:
    arithmetic = _WIDE if precision is Precision.WIDE else ball_arithmetic()
    table = np.empty_like(precision.zeros(1), shape=(rows, len(expressions)))
    for column, expression in enumerate(expressions):
        table[:, column] = expression.evaluate(values, arithmetic)
    return table


def _in_floats(expressions: Sequence[Expression], symbols: Symbols, rows: int) -> Floats:
    values, table = symbols(Precision.FLOAT, slice(None)), np.zeros((rows, len(expressions)))
    plain = {name: number.value for name, number in values.items()}
    with np.errstate(all="ignore"):
        for column, expression in enumerate(expressions):
            if not expression.terms:
                continue
            if len(expression.terms) <= 1 and not expression.calls:
                table[:, column] = expression.evaluate(plain)
                continue
            table[:, column], loss = _bounded(expression, values)
            if (loss <= 1).all():
                continue
            loss = np.broadcast_to(loss, rows)
            if (redo := np.flatnonzero((loss > 1) & (loss <= _EXTENDED_GAIN))).size:
                longer = {x: extended(y) for x, y in symbols(Precision.WIDE, redo).items()}
                table[redo, column] = expression.evaluate(longer, _EXTENDED)
            if (redo := np.flatnonzero(~(loss <= _EXTENDED_GAIN))).size:
                table[redo, column] = _in_balls([expression], symbols, redo)[:, 0]
    return table


def _in_double_doubles(expressions: Sequence[Expression], symbols: Symbols, rows: int) -> Any:
    """Balls take the functions that these lack, and quotients in which even floats cancel."""
    if any(call.name not in _WIDE_CALLS for x in expressions for call in x.calls):
        return double_double.from_exact(_in_balls(expressions, symbols, np.arange(rows)))
    with np.errstate(all="ignore"):
        table = _filled(expressions, symbols(Precision.WIDE, slice(None)), rows, Precision.WIDE)
        if not (rational := [x for x in expressions if x.calls]):
            return table
        values, sound = symbols(Precision.FLOAT, slice(None)), np.isfinite(table).all(axis=1)
        for expression in rational:
            sound &= _bounded(expression, values)[1] <= 1
    if (redo := np.flatnonzero(~sound)).size:
        table[redo] = double_double.from_exact(_in_balls(expressions, symbols, redo))
    return table


def _bounded(expression: Expression, values: dict[Any, Any]) -> tuple[Any, Floats]:
    """In floats, and their errors over what is allowed."""
    number = expression.evaluate(values, _BOUNDED)
    allowed = _ALLOWED_ERROR * abs(number.value)
    return number.value, np.where(number.error <= allowed, 0, number.error / allowed)


def _in_balls(expressions: Sequence[Expression], symbols: Symbols, rows: Any) -> Any:
    """What so many bits cannot tell from zero is zero."""
    from spectral.arithmetic import balls

    with balls.precision(_BALL_BITS):
        table = _filled(expressions, symbols(Precision.BALL, rows), len(rows), Precision.BALL)
    zero = balls.ball(Fraction(0))
    return np.frompyfunc(lambda x: x if x != 0 or not x.is_finite() else zero, 1, 1)(table)
