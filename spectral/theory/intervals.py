"""Proved bounds on an expression over a box. Arithmetic is exact, and functions use balls."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from itertools import islice, product
from typing import Any, NamedTuple

import sympy
from flint import arb

from spectral.arithmetic import balls
from spectral.theory.elementary import WAVES, Exp, Log, Power, is_root
from spectral.theory.exact import Expr, Symbol, fraction

End = Any
"""A fraction, or ±inf as a float."""
Ends = tuple[End, End]

_MOST_CORNERS = 64
_BITS, _MOST_BITS = 128, 1024
_LARGEST_EXPONENT = 2**12
_LONGEST = 2**13
"""The bits up to which a power is exact."""
_SMALLEST = Fraction(1, 2**_LONGEST)
_ZERO, _ONE = Fraction(0), Fraction(1)


class Extent(NamedTuple):
    """One symbol's range. An infinite end is open."""

    low: End
    high: End
    low_open: bool = False
    high_open: bool = False

    @property
    def closed_ends(self) -> list[Fraction]:
        return [self.low] * (not self.low_open) + [self.high] * (not self.high_open)

    @property
    def bounded(self) -> bool:
        return bool(self.low != -math.inf and self.high != math.inf)

    @property
    def middle(self) -> Fraction:
        """A simple number well inside."""
        if self.bounded:
            third = (self.high - self.low) / 3
            return simplest(self.low + third, self.high - third) if third else self.low
        if self.low < 0 < self.high:
            return _ZERO
        return Fraction(4 * self.low + 1 if self.low >= 0 else 4 * self.high - 1)


Box = Mapping[Symbol, Extent]


class Singular(Exception):
    """The expression may have no value somewhere in the box."""


def simplest(low: End, high: End) -> Fraction:
    """The fraction with the least denominator strictly between two ends.

    >>> simplest(Fraction(3, 10), Fraction(1, 2))
    Fraction(1, 3)
    """
    if low < 0:
        return _ZERO if high > 0 else -simplest(-high, -low)
    wholes = []
    while (whole := math.floor(low)) + 1 >= high:
        wholes.append(whole)
        low, high = 1 / (high - whole), 1 / (low - whole) if low != whole else math.inf
    return reduce(lambda rest, part: part + 1 / rest, reversed(wholes), Fraction(whole + 1))


def samples(box: Box) -> Iterator[dict[Symbol, Fraction]]:
    """A point well inside, then corners."""
    yield {x: span.middle for x, span in box.items()}
    corners = product(*(span.closed_ends or [span.middle] for span in box.values()))
    yield from (dict(zip(box, corner, strict=True)) for corner in islice(corners, _MOST_CORNERS))


def at_point(formula: Expr, point: Mapping[Symbol, Fraction]) -> Ends:
    """Raises `Singular` unless the expression certainly has a real value there."""
    return enclose(formula, {x: Extent(value, value) for x, value in point.items()}, whole=True)


def enclose(formula: Expr, box: Box, *, whole: bool = False) -> Ends:
    """Bounds wherever it is defined. With `whole` it must be so on the box and all its faces."""

    def log(x: Ends) -> Ends:
        if x[1] <= 0 or (whole and x[0] <= 0):
            raise Singular
        low = _in_balls("log", x[0])[0] if x[0] > 0 else -math.inf
        return low, math.inf if x[1] == math.inf else _in_balls("log", x[1])[1]

    def power(x: Ends, exponent: Expr) -> Ends:
        if exponent.is_Rational and exponent < 0:
            return _reciprocal(power(x, -exponent), whole)
        short = exponent.is_Rational and exponent.p * max(map(_length, x)) <= _LONGEST
        if exponent.is_Integer and short:
            return _whole_power(x, int(exponent))
        if exponent.is_Integer:
            size = by_logarithm(_absolute(x), bounds(exponent))
            return times(size, _whole_power(_signs(x), int(exponent) % 2))
        if x[0] < 0 and not (whole or exponent.is_Rational):  # the exponent may be a whole number
            size = by_logarithm(_absolute(x), bounds(exponent))[1]
            return -size, size
        if x[1] < 0 or (whole and x[0] < 0):
            raise Singular
        if short and exponent.q <= _LONGEST:
            high = math.inf if x[1] == math.inf else _root(x[1], exponent.q)[1]
            return _whole_power((_root(max(x[0], _ZERO), exponent.q)[0], high), exponent.p)
        return by_logarithm(x, bounds(exponent))

    def by_logarithm(x: Ends, y: Ends) -> Ends:
        if x[0] <= 0 < y[0]:
            return _ZERO, by_logarithm((x[1], x[1]), y)[1] if 0 < x[1] < math.inf else x[1]
        return _exp(times(y, log(x)))

    known: dict[Expr, Ends] = {}

    def bounds(part: Expr) -> Ends:
        if part not in known:
            low, high = from_arguments(part)
            known[part] = _shortened(low, 0), _shortened(high, 1)
        return known[part]

    def from_arguments(part: Expr) -> Ends:
        if part.is_Symbol:
            return box[part][:2]
        if part.is_Rational:
            return (fraction(part),) * 2
        if part is sympy.pi:
            return _in_balls("acos", -_ONE)
        if is_root(part):
            low, high = part.poly.intervals(eps=sympy.Rational(1, 2**_BITS))[part.index][0]
            return fraction(low), fraction(high)
        if part.is_Pow or part.func is Power:
            return power(bounds(part.args[0]), part.args[1])
        inner = [bounds(x) for x in part.args]
        if part.is_Add or part.is_Mul:
            return reduce(plus if part.is_Add else times, inner)
        if part.func in (sympy.Min, sympy.Max):
            pick = min if part.func is sympy.Min else max
            return pick(x[0] for x in inner), pick(x[1] for x in inner)
        if part.func in WAVES:
            return _wave(part.func.__name__, inner[0])
        if function := {Exp: _exp, Log: log, sympy.Abs: _absolute}.get(part.func):
            return function(inner[0])
        raise Singular

    return bounds(formula)


def plus(x: Ends, y: Ends) -> Ends:
    low = -math.inf if -math.inf in (x[0], y[0]) else x[0] + y[0]
    return low, math.inf if math.inf in (x[1], y[1]) else x[1] + y[1]


def times(x: Ends, y: Ends) -> Ends:
    def product(a: End, b: End) -> End:
        if not (a and b):
            return _ZERO
        if isinstance(a, float) or isinstance(b, float):
            return math.inf if (a > 0) == (b > 0) else -math.inf
        return a * b

    products = [product(a, b) for a in x for b in y]
    return min(products), max(products)


def _length(x: End) -> int:
    return 1 if isinstance(x, float) else max(n.bit_length() for n in x.as_integer_ratio())


def _shortened(x: End, side: int) -> End:
    """Rounded down (side 0) or up (side 1), if it has grown too long to compute with."""
    if _length(x) <= 2 * _LONGEST:
        return x
    if abs(x) < _SMALLEST:
        return (-_SMALLEST if x < 0 else _ZERO, _SMALLEST if x > 0 else _ZERO)[side]
    if abs(x) > 1 / _SMALLEST:
        return ((1 / _SMALLEST, math.inf) if x > 0 else (-math.inf, -1 / _SMALLEST))[side]
    return _in_balls("__pos__", x)[side]


def _absolute(x: Ends) -> Ends:
    return max(x[0], -x[1], _ZERO), max(-x[0], x[1])


def _signs(x: Ends) -> Ends:
    return _ONE if x[0] >= 0 else -_ONE, _ONE if x[1] >= 0 else -_ONE


def _whole_power(x: Ends, exponent: int) -> Ends:
    low, high = x if exponent % 2 else _absolute(x)
    return low**exponent, high**exponent


def _reciprocal(x: Ends, whole: bool) -> Ends:
    low, high = x
    if (whole and low <= 0 <= high) or low == high == 0:
        raise Singular
    if low < 0 < high:
        return -math.inf, math.inf
    return (
        (_ZERO if high == math.inf else 1 / high) if high else -math.inf,
        (_ZERO if low == -math.inf else 1 / low) if low else math.inf,
    )


def _exp(x: Ends) -> Ends:
    (low, high), most = x, _LARGEST_EXPONENT
    return (
        _ZERO if low < -most else _in_balls("exp", min(low, most))[0],
        math.inf if high > most else _in_balls("exp", max(high, -most))[1],
    )


def _root(x: Fraction, degree: int) -> Ends:
    (top, is_exact), (bottom, also) = (
        sympy.integer_nthroot(n, degree) for n in x.as_integer_ratio()
    )
    return (Fraction(top, bottom),) * 2 if is_exact and also else _in_balls("root", x, degree)


def _wave(name: str, x: Ends) -> Ends:
    if not Extent(*x).bounded:
        return -_ONE, _ONE
    with balls.precision(_bits(x[0])):
        low, high = _ends(getattr(balls.ball(x[0]).union(balls.ball(x[1])), name)())
    return max(low, -_ONE), min(high, _ONE)


@lru_cache(maxsize=4096)
def _in_balls(name: str, x: End, *more: int) -> Ends:
    with balls.precision(_bits(x)):
        return _ends(getattr(balls.ball(x), name)(*more))


def _bits(x: End) -> int:
    """More for a long fraction, which tends to lie near where two sides cancel."""
    return min(_BITS + 4 * _length(x), _MOST_BITS)


def _ends(ball: arb) -> Ends:
    if not ball.is_finite():
        raise Singular
    ends = (end.man_exp() for end in (ball.lower(), ball.upper()))
    low, high = (int(mantissa) * Fraction(2) ** int(exponent) for mantissa, exponent in ends)
    return low, high
