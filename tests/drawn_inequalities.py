"""Random inequalities with poles, dependent ranges and declared signs, and a judge in mpmath."""

from contextlib import contextmanager
from unittest.mock import patch

import mpmath
import sympy
from sympy import Abs, Interval, Max, Min, Rational, cos, exp, log, oo, sin, sqrt

from spectral import SpectralError
from spectral.theory import decide
from spectral.theory.prover.sampling import Points

DIGITS = 120
ZERO = 1e-80
TINY = Rational(1, 10**30)
HALF = Rational(1, 2)
DECLARED = [{}, {}, {"real": True}, {"positive": True}, {"nonnegative": True}, {"integer": True}]
UNUSABLE = (
    *(sympy.I, sympy.zoo, sympy.nan, oo, -oo, sympy.Subs, sympy.Derivative),
    *(sympy.re, sympy.im, sympy.arg, sympy.sign, sympy.atan2, sympy.Heaviside),
    *(sympy.Piecewise, sympy.conjugate, sympy.cosh, sympy.sinh),
)
"""What sympy may bring in as it differentiates or substitutes."""


class NoValue(Exception):
    pass


def value(formula, point):
    """Over the reals, with 0⁰ = 1."""
    if formula.is_Symbol:
        return point[formula.name]
    if formula in (oo, -oo):
        return mpmath.mpf(float(formula))
    if formula.is_Atom or isinstance(formula, sympy.CRootOf):
        return mpmath.mpf(formula.evalf(DIGITS))
    inner = [value(x, point) for x in formula.args]
    if formula.is_Add:
        total = mpmath.fsum(inner)
        return total if abs(total) > ZERO * max(map(abs, inner)) else mpmath.mpf(0)
    if (formula.is_Pow or formula.func in (exp, sin, cos)) and abs(inner[-1]) > 1e30:
        raise OverflowError
    if formula.is_Pow:
        base, exponent = inner
        if (base == 0 and exponent < 0) or (base < 0 and exponent != int(exponent)):
            raise NoValue
        return base**exponent
    if formula.func is log:
        if inner[0] <= 0:
            raise NoValue
        return mpmath.log(inner[0]) if abs(inner[0] - 1) > ZERO else mpmath.mpf(0)
    whole = {sympy.Mul: mpmath.fprod, Max: max, Min: min}.get(formula.func)
    return (
        whole(inner)
        if whole
        else {exp: mpmath.exp, sin: mpmath.sin, cos: mpmath.cos, Abs: abs}[formula.func](*inner)
    )


def margin(claim, point):
    greater, less = value(claim.gts, point), value(claim.lts, point)
    return greater - less if abs(greater - less) > ZERO * (abs(greater) + abs(less)) else 0


def formula(rng, depth, x, y):
    if not depth:
        return rng.choice([x, x, y, 1 - x, x * y, Rational(rng.randint(-2, 4), 2)])
    a, b = formula(rng, depth - 1, x, y), formula(rng, rng.randrange(depth), x, y)
    return rng.choice(
        [
            *(lambda: a + b, lambda: a - b, lambda: a * b, lambda: a / b, lambda: a**2),
            *(lambda: a**b, lambda: (1 + a) ** y, lambda: exp(-a), lambda: exp(a) - b),
            *(lambda: log(a), lambda: log(1 + a) - b, lambda: b * log(1 + a**2), lambda: sqrt(a)),
            *(lambda: Abs(a), lambda: Max(a, b), lambda: Min(a, 1), lambda: sin(a)),
        ]
    )()


def interval(rng, ends):
    return Interval(*rng.choice(ends), rng.random() < 0.4, rng.random() < 0.4)


def drawn(rng):
    """A claim whose sides tend to touch, or to cross by less than floats can see."""
    x, y = (sympy.Symbol(name, **rng.choice(DECLARED)) for name in "xy")
    fixed = [(0, 1), (0, 1), (0, oo), (1, oo), (HALF, 3), (-1, 1), (-oo, oo), (-sqrt(2), 2)]
    dependent = [(0, x), (x, oo), (x, x + 1), (0, 1 / x), (log(x), x), (-oo, x**2), (0, sqrt(x))]
    while True:
        try:
            ranges = {"x": interval(rng, fixed), "y": interval(rng, rng.choice([fixed, dependent]))}
            left = formula(rng, rng.choice([1, 2, 2, 3]), x, y)
            at = rng.choice([0, 1, HALF, y])
            tangent = left.subs(x, at) + left.diff(x).subs(x, at) * (x - at)
            right = rng.choice([left.subs(x, at), tangent, tangent, formula(rng, 1, x, y)])
            right += rng.choice([0, 0, 0, TINY, -TINY])
            relation = rng.choice([sympy.Ge, sympy.Le, sympy.Ge, sympy.Le, sympy.Gt, sympy.Lt])
            claim = relation(left, right, evaluate=False)
        except (TypeError, ValueError):  # sympy has met a complex number
            continue
        spans = all(isinstance(span, Interval) for span in ranges.values())
        usable = spans and claim.has(x) and not claim.has(*UNUSABLE)
        if usable and (has_sound_ranges(claim, ranges) or rng.random() < 0.1):
            return claim, ranges


def allowed(number, span, symbol, point):
    for end, side, is_open in (span.start, 1, span.left_open), (span.end, -1, span.right_open):
        gap = 1 if end.is_infinite else side * (number - value(end, point))
        if gap < -ZERO or (is_open and gap <= ZERO):
            return False
    return not (
        (symbol.is_integer and number != int(number))
        or (symbol.is_nonnegative and number < 0)
        or (symbol.is_positive and number == 0)
    )


def symbols(claim, ranges):
    found = claim.free_symbols.union(*(span.free_symbols for span in ranges.values()))
    return {name: sympy.Symbol(name) for name in ranges} | {x.name: x for x in found}


def grid(claim, ranges):
    """Each range's ends, points just inside them, and simple numbers. An end may have no value."""
    points, declared = [{}], symbols(claim, ranges)
    simple = [mpmath.mpf(k) / 4 for k in (-200, -8, -4, -2, 0, 1, 2, 3, 4, 6, 8, 12, 40, 4000)]
    for name, span in ranges.items():
        grown = []
        for point in points:
            ends = [value(end, point) for end in (span.start, span.end) if not end.is_infinite]
            near = [end + step for end in ends for step in (0, 2**-7, -(2**-7), 2**-60, -(2**-60))]
            options = {*simple, *near, *point.values()}
            grown += [point | {name: v} for v in options if allowed(v, span, declared[name], point)]
        points = grown
    return points


def counterexample(claim, ranges):
    """A point of the grid at which it fails or has no value, if there is one."""
    with mpmath.workdps(DIGITS):
        for point in grid(claim, ranges):
            try:
                if margin(claim, point) < 0:
                    return point
                if claim.rel_op in "<>" and margin(claim, point) == 0 and is_tie(claim, point):
                    return point
            except NoValue:
                return point
            except OverflowError:
                continue
    return None


def is_tie(claim, point):
    if any(abs(v) > 100 or 4 * v != int(4 * v) for v in point.values()):
        return False
    exact = {x: Rational(int(4 * point[x.name]), 4) for x in claim.free_symbols}
    return claim.gts.subs(exact) == claim.lts.subs(exact)


def is_witness(claim, ranges, witness):
    with mpmath.workdps(DIGITS):
        point = {name: value(number, {}) for name, number in witness.items()}
        declared = symbols(claim, ranges)
        inside = all(allowed(point[x], span, declared[x], point) for x, span in ranges.items())
        found = margin(claim, point)
    return inside and (found < 0 or (found == 0 and claim.rel_op in "<>"))


def has_sound_ranges(claim, ranges):
    """On the grid: ends that are real and in order, and signs as they were declared."""
    (x, y), (first, second) = symbols(claim, ranges).values(), ranges.values()
    with mpmath.workdps(DIGITS):
        for point in grid(x, {"x": first}):
            try:
                low, high = (value(end, point) for end in (second.start, second.end))
            except NoValue:
                return False
            if low > high or (y.is_nonnegative and low < 0):
                return False
        return bool(grid(claim, ranges)) and not (x.is_nonnegative and first.start < 0)


def judged(claim, ranges, seconds):
    """The verdict, once it has been checked."""
    try:
        result = decide(claim, seconds=seconds, **ranges)
    except SpectralError:
        assert not has_sound_ranges(claim, ranges), (claim, ranges)
        return "refused"
    if result.verdict == "proved":
        assert has_sound_ranges(claim, ranges), (claim, ranges)
        assert counterexample(claim, ranges) is None, (claim, ranges)
    if result.verdict == "refuted":
        assert is_witness(claim, ranges, result.witness), (claim, ranges, result)
    return result.verdict


@contextmanager
def misled():
    """No witness counts, and floats show only the commoner sign. A false claim now looks true."""

    def commoner(points, formula):
        return 1 if points.signs(formula).sum() >= 0 else -1

    with (
        patch("spectral.theory.inequalities.fails_at", return_value=False),
        patch("spectral.theory.prover.search.looks_false", return_value=False),
        patch.object(Points, "sign", commoner),
    ):
        yield
