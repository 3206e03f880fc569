"""Rules that bring a goal to one smooth factor, of real variables, on an open region.

Each yields the ways to go on, and each way is a list of goals that together imply the first.
"""

import math
from collections.abc import Iterator

import sympy

from spectral.theory.elementary import (
    CORNERED,
    Exp,
    Log,
    Power,
    built,
    linear,
    parts,
    variables,
)
from spectral.theory.exact import Expr
from spectral.theory.prover.algebra import factors
from spectral.theory.prover.goals import Goal
from spectral.theory.prover.sampling import looks_false, sampled
from spectral.theory.prover.steps import Step, projected, replaced

Ways = Iterator[list[Goal]]


def over_the_reals(goal: Goal) -> Ways:
    """Integers: one that has a single value takes it, and the others may be any real number."""
    integers = [x for x in goal.variables if x.is_integer]
    for x in integers:
        if (span := goal.box[x]).low == span.high:
            yield [goal.at({x: sympy.Rational(span.low)})]
            return
    if integers:
        yield [_relaxed(goal)[0]]


def by_branching(goal: Goal) -> Ways:
    """Integers: leave out the gap between two of them, best one in which the goal fails."""
    relaxed, names = _relaxed(goal)
    points = sampled(relaxed)
    failing = points.signs(relaxed.formula) < 0
    for x, real in names.items():
        span = goal.box[x]
        cut = span.middle if span.bounded or span.low == -math.inf else span.low
        gaps = points.values[real][failing]
        below = math.floor(sorted(gaps)[len(gaps) // 2] if len(gaps) else cut)
        if span.low <= below < span.high:
            sides = below - x, x - below - 1
            yield [goal.of(goal.formula, goal.region.where(side, strict=False)) for side in sides]


def _relaxed(goal: Goal) -> tuple[Goal, dict[Expr, Expr]]:
    names = {x: sympy.Dummy(x.name, real=True) for x in goal.variables}  # all, to keep their order
    region = goal.region
    for x, span in goal.box.items():
        for side, end in (1, span.low), (-1, span.high):
            if x.is_integer and abs(end) < math.inf:
                region = region.where(side * (x - sympy.Rational(end)), strict=False)
    integers = {x: real for x, real in names.items() if x.is_integer}
    return goal.of(goal.formula, region).at(names), integers


def by_faces(goal: Goal) -> Ways:
    """A closed end is a case of its own, with one variable less."""
    for formula, strict in goal.region.constraints:
        lines = [(x, line) for x in variables(formula)[::-1] if (line := linear(formula, x))]
        for x, (rise, rest) in sorted(lines, key=lambda found: not found[1][0].is_Rational):
            step = Step(goal)
            if not strict and rise != 0 and (rise.is_Rational or step.points.sign(rise)):
                step.sign(rise)
                inside = goal.of(goal.formula, goal.region.where(formula, strict=True))
                yield step.then(goal.at({x: -rest / rise}), inside)
                return


def by_branches(goal: Goal) -> Ways:
    """The innermost |·|, min, max or variable power is replaced by what it is in each case."""
    for part in parts(goal.formula):
        if part.func in (Power, *CORNERED):
            yield from (_power if part.func is Power else _corner)(goal, part)
            return


def _corner(goal: Goal, part: Expr) -> Ways:
    first, *others = (part.args[0], -part.args[0]) if part.func is sympy.Abs else part.args
    second = others.pop()
    lead = second - first if part.func is sympy.Min else first - second
    above, below = (
        replaced(goal, part, built(part.func, x, *others) if others else x) for x in (first, second)
    )
    if sampled(goal).sign(lead):
        step = Step(goal)
        yield step.then(goal.of(above if step.sign(lead, strict=False) > 0 else below))
    step = Step(goal)
    yield step.split(step.deciding(lead), above, below)
    yield Step(goal).split(lead, above, below)


def _power(goal: Goal, part: Expr) -> Ways:
    (base, exponent), region = part.args, goal.region
    positive = goal.of(
        replaced(goal, part, Exp(exponent * Log(base))), region.where(base, strict=True)
    )
    if sampled(goal).sign(base) > 0:
        yield [Goal(base, True, region), positive]
    size, zero = Exp(exponent * Log(-base)), region.where_zero(base)
    negative = region.where(-base, strict=True)
    yield [
        positive,
        goal.of(replaced(goal, part, sympy.S.Zero), zero.where(exponent, strict=True)),
        goal.of(replaced(goal, part, sympy.S.One), zero.where_zero(exponent)),
        *(goal.of(replaced(goal, part, sign * size), negative) for sign in (1, -1)),
    ]


def by_factors(goal: Goal) -> Ways:
    """Each factor keeps its sign, or the region is split where one of them changes it."""
    step = Step(goal)
    constant, found = factors(step.normal(goal.formula))
    if not constant:
        yield step.then(goal.of(constant))
        return
    sign, changing = sympy.sign(constant), []
    for factor, power in found:
        if factor.func is not Exp and (power % 2 or (goal.strict and power > 0)):
            if step.points.sign(factor):
                sign *= step.sign(factor, strict=goal.strict) ** abs(power)
            else:
                changing.append(factor if power % 2 else built(sympy.Abs, factor))
    if len(changing) < 2:
        way = step.then(goal.of(sign * sympy.Mul(*changing)))
    else:
        way = step.split(step.deciding(min(changing, key=_size)), goal.formula, goal.formula)
    if goal not in way:
        yield way


def without_idle_variables(goal: Goal) -> Ways:
    for x in goal.variables:
        if not goal.formula.has(x):
            step = Step(goal)
            rest = goal.of(goal.formula, projected(goal.region, x, step.ends(x)))
            if not looks_false(rest):
                yield step.then(rest)
                return


def _size(formula: Expr) -> int:
    return len(parts(formula))
