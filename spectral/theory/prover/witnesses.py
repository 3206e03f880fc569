"""Points at which a goal may fail, and the exact check of whether it does."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import sympy

from spectral.arrays import Floats
from spectral.theory.elementary import substituted
from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import Extent, Singular, at_point, samples, simplest
from spectral.theory.prover.goals import Goal, Point, Region, charted, domain
from spectral.theory.prover.sampling import REACH, Points, placed, sampled
from spectral.theory.prover.search import Search

_CLIMBERS, _CLIMBS, _BEST = 256, 100, 4
_EXTREMES = (12, 24, 48)
_DIGITS = (0, 1, 2, 3, 5, 8, 12, 16)


def fails_at(search: Search, goal: Goal, point: Point, given: Iterable[Goal] = ()) -> bool:
    """Whether the point is in the region, and the formula has a value there of the wrong sign.

    The `given` goals have to hold there too.
    """
    everywhere = Region()
    claims = [Goal(-goal.formula, not goal.strict, everywhere), *given]
    claims += [Goal(formula, strict, everywhere) for formula, strict in goal.region.constraints]
    for formula in goal.formula, *(formula for formula, _ in goal.region.constraints):
        claims += domain(formula, everywhere)
    whole = all(value.is_integer for x, value in point.items() if x.is_integer)
    return (
        whole
        and sympy.nan not in (goal.formula, *point.values())
        and all(search.proves(claim.at(point), 0) for claim in claims)
    )


def corners(goal: Goal) -> Iterator[Point]:
    """A simple point well inside, and the corners."""
    box, values = goal.chart()
    return (charted(values, point) for point in samples(box))


def extremes(goal: Goal) -> Iterator[Point]:
    """Points nearer to an end, or further out, than floats can tell."""
    box, values = goal.chart()
    middle, formula = next(samples(box)), substituted(goal.formula, values)
    for digits, (x, span) in product(_EXTREMES, box.items()):
        for value in _beside_the_ends(span, Fraction(10) ** digits):
            if _is_negative(formula, point := middle | {x: value}):
                yield charted(values, point)


def _beside_the_ends(span: Extent, scale: Fraction) -> Iterator[Fraction]:
    for end, side in (span.low, 1), (span.high, -1):
        yield -side * scale if abs(end) == math.inf else end + side / scale


def _is_negative(formula: Expr, point: dict[Symbol, Fraction]) -> bool:
    with suppress(Singular):
        return bool(at_point(formula, point)[1] < 0)
    return False


def lowest(goal: Goal, seed: int) -> Iterator[Point]:
    """Simple fractions near where floats show the least margin. From seed 1 on, after a descent."""
    points = _descended(goal, seed) if seed and goal.variables else sampled(goal)
    margins = _margins(goal, points)
    sizes = sum(np.abs(np.log(np.abs(x) + 1e-3)) for x in points.values.values())
    order = np.lexsort((margins, np.where(margins < -1, sizes, np.inf)))  # plain failures first
    best = [i for i in order[:_BEST] if np.isfinite(margins[i])]
    for digits in _DIGITS:
        for index in best:
            point = {x: _near(points.values[x][index], digits) for x in goal.variables}
            floats = Points({x: np.array([float(value)]) for x, value in point.items()}, 1)
            sign = floats.signs(goal.formula)[0]
            if sign < 0 or (sign == 0 and goal.strict and digits <= 2):
                yield point


def _near(value: float, digits: int) -> Expr:
    if not digits:
        return sympy.Integer(round(value))
    centre = Fraction(value)
    radius = abs(centre) / 10**digits
    return sympy.Rational(simplest(centre - radius, centre + radius) if radius else centre)


def _margins(goal: Goal, points: Points) -> Floats:
    """The formula's values in units of their rounding errors, and so whatever their scale."""
    value, error = points.evaluate(goal.formula)
    with np.errstate(all="ignore"):
        margins = value / (error + np.spacing(np.abs(value)))
    finite = np.isfinite([margins, *points.values.values()]).all(axis=0)
    return np.where(finite & points.inside(goal.region), margins, np.inf)


def _descended(goal: Goal, seed: int) -> Points:
    """Many independent random descents. One population would gather where the sides just meet."""
    rng, shape = np.random.default_rng(seed), (len(goal.variables), _CLIMBERS)
    at, margins = 3 * rng.standard_normal(shape), np.full(_CLIMBERS, np.inf)
    strides = np.ones(_CLIMBERS)
    for _ in range(_CLIMBS):
        tried = np.clip(at + strides * rng.standard_normal(shape), -REACH, REACH)
        found = _margins(goal, placed(goal.region, goal.variables, tried))
        better = found <= margins
        at, margins = np.where(better, tried, at), np.minimum(found, margins)
        strides = np.minimum(strides * np.where(better, 1.6, 0.87), REACH)
    return placed(goal.region, goal.variables, at)
