"""Rules for one smooth factor on an open region: logarithms, derivatives and substitutions.

Each aims at fewer transcendental terms, or fewer variables. To divide by a term's coefficient and
then differentiate removes a logarithm, and to take logarithms removes an exponential.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import groupby, pairwise, product

import sympy

from spectral.theory.elementary import (
    TRANSCENDENTAL,
    Exp,
    Log,
    linear,
    parts,
    substituted,
    variables,
)
from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import End, Singular, at_point, simplest
from spectral.theory.prover.algebra import collected, factored, factors, slope
from spectral.theory.prover.cases import Ways
from spectral.theory.prover.goals import LOWER, Goal
from spectral.theory.prover.limits import limit
from spectral.theory.prover.sampling import Points, sampled
from spectral.theory.prover.steps import Inapplicable, Step, between, projected

_MOST_TURNS = 8


def by_logarithms(goal: Goal) -> Ways:
    """a ≥ b is log a ≥ log b, which is simpler if a or b is one product."""
    terms, step = _by_exponentials(goal.formula), Step(goal)
    if len(terms) < 2:
        return
    if changing := [c for c in terms.values() if not step.points.sign(c)]:
        if len(terms) == 2:
            yield step.split(step.deciding(changing[0]), goal.formula, goal.formula)
        return
    sides = [[s * c * e for e, c in terms.items() if step.points.sign(c) == s] for s in (1, -1)]
    if min(map(len, sides)) == 1:
        greater, less = (sympy.Add(*side) for side in sides)
        positive = (Goal(side, True, goal.region) for side in (greater, less))
        yield [*positive, goal.of(Log(greater) - Log(less))]


def _by_exponentials(formula: Expr) -> dict[Expr, Expr]:
    return collected(formula, lambda f: f.as_base_exp()[0].func is Exp and bool(f.free_symbols))


def by_substitution(goal: Goal) -> Ways:
    """An argument such as t·x becomes a variable, if then the others factor out."""
    count = len(variables(goal.formula))
    arguments = dict.fromkeys(term.args[0] for term in _terms(goal.formula))
    for argument, x in product(arguments, goal.variables):
        if len(variables(argument)) < 2 or not (line := linear(argument, x)) or line[0] == 0:
            continue
        (rise, rest), new = line, sympy.Dummy("u", real=True)
        moved = substituted(goal.formula, {x: (new - rest) / rise})
        if len(variables(*_terms(moved), *(f for f, _ in factors(moved)[1] if _terms(f)))) < count:
            step = Step(goal)
            direction, ends = step.sign(rise), step.ends(x)
            ends = {side * direction: [rise * end + rest for end in ends[side]] for side in ends}
            yield step.then(goal.of(moved, between(goal.region.without(x), new, ends)))
            return


def by_derivatives(goal: Goal) -> Ways:
    """A monotone or concave formula is least at an end. Any other is split where it turns."""
    yield from sorted(_by_derivatives(goal), key=_terms_in_regions)


def _terms_in_regions(way: list[Goal]) -> int:
    return len({x for goal in way for f, _ in goal.region.constraints for x in _terms(f)})


def _by_derivatives(goal: Goal) -> Ways:
    options = [
        (x, divisor, formula := _divided(goal.formula, divisor), factored(slope(formula, x)))
        for x in variables(goal.formula)
        for divisor in _divisors(goal.formula, x)
    ]
    options.sort(key=lambda option: _difficulty(option[-1]))
    for x, divisor, formula, rise in options:
        with suppress(Inapplicable):
            step = Step(goal)
            if step.points.changes_sign(divisor):
                yield step.split(step.deciding(divisor), goal.formula, goal.formula)
                continue
            sign = step.sign(divisor)
            quotient = goal.of(sign * formula)
            if step.points.sign(rise) or rise == 0:
                ways = _monotone(quotient, x, sign * rise)
            else:
                ways = _turning(goal, quotient, x, sign * rise)
            yield from (step.then(*way) for way in ways)


def _terms(formula: Expr, *x: Symbol) -> list[Expr]:
    found = (part for part in parts(formula) if part.func in TRANSCENDENTAL and part.free_symbols)
    return [part for part in found if not x or part.has(*x)]


def _difficulty(formula: Expr) -> tuple[int, int, int]:
    """Above all, how many unlike terms a factor has. With two, logarithms will give its sign."""
    unlike = (len(_by_terms(factor)) for factor, power in factors(formula)[1] if power > 0)
    return max(unlike, default=0), len(_terms(formula)), len(parts(formula))


def _by_terms(formula: Expr, *x: Symbol) -> dict[Expr, Expr]:
    return collected(formula, lambda factor: bool(_terms(factor, *x)))


def _divisors(formula: Expr, x: Symbol) -> list[Expr]:
    """What makes each term's coefficient free of x, or the term itself if it is an exponential."""
    terms = _by_terms(formula, x)
    found = [sympy.S.One]
    for term, coefficient in terms.items():
        varying = sympy.Mul(*(f**power for f, power in factors(coefficient)[1] if f.has(x)))
        found += [varying] * (len(terms) > 1 and (term != 1 or bool(_terms(formula, x))))
        found += [varying * e for e in _by_exponentials(term) if e != 1]
    return list(dict.fromkeys(found))


def _divided(formula: Expr, divisor: Expr) -> Expr:
    return sympy.Add(*(term * factored(c) / divisor for term, c in _by_terms(formula).items()))


def _monotone(goal: Goal, x: Symbol, rise: Expr) -> Ways:
    side = sampled(goal).sign(rise) or LOWER
    ends = Step(goal).ends(x)[side]
    for end in ends or [None]:
        with suppress(Inapplicable):
            step, (value,) = _along(goal, x, {side: end})
            inward = Goal(side * rise, False, step.goal.region)
            yield step.then(value, inward)
            if goal.strict:
                weak = Goal(value.formula, False, value.region)
                yield step.then(weak, goal.of(inward.formula, inward.region))
    if len(ends) > 1:
        step = Step(goal)
        yield step.split(step.deciding(ends[0] - ends[1]), goal.formula, goal.formula)


def _turning(goal: Goal, quotient: Goal, x: Symbol, rise: Expr) -> Ways:
    points = sampled(goal)
    for turn in dict.fromkeys(_turns(goal, x, rise)):
        if points.changes_sign(x - turn) and not points.signs(substituted(rise, {x: turn})).any():
            step = Step(goal)
            yield step.split(x - step.normal(turn), goal.formula, goal.formula)
            return
    if points.sign(curvature := slope(rise, x)) < 0:
        ends = Step(goal).ends(x)
        step, values = _along(quotient, x, {side: next(iter(ends[side]), None) for side in ends})
        weak = (Goal(value.formula, False, value.region) for value in values)
        yield step.then(*weak, goal.of(-curvature, step.goal.region))
    elif goal.variables == [x] and points.changes_sign(rise):
        yield from _without_tails(goal, x, rise)


def _without_tails(goal: Goal, x: Symbol, rise: Expr) -> Ways:
    """Boxes cannot reach an end at which there is only a limit. Cut off its monotone stretch."""
    span, stretches = goal.box[x], _stretches(sampled(goal), x, rise)
    for end, inward in (span.low, stretches[0]), (span.high, stretches[-1][::-1]):
        inner = inward[len(inward) // 2], inward[-1]
        if len(inward) > 2 and not _has_value(slope(goal.formula, x), x, end):
            cut = sympy.Rational(simplest(min(inner), max(inner)))
            yield Step(goal).split(x - cut, goal.formula, goal.formula)
            return


def _has_value(formula: Expr, x: Symbol, at: End) -> bool:
    with suppress(Singular):
        return abs(at) < math.inf and bool(at_point(formula, {x: at}))
    return False


def _stretches(points: Points, x: Symbol, rise: Expr) -> list[list[Fraction]]:
    """The samples in order, grouped by the derivative's sign."""
    signs = {
        at: sign for at, sign in zip(points.values[x], points.signs(rise), strict=True) if sign
    }
    return [list(map(Fraction, run)) for _, run in groupby(sorted(signs), key=signs.get)]


def _along(goal: Goal, x: Symbol, chosen: dict[int, Expr | None]) -> tuple[Step, list[Goal]]:
    """A step on a region that reaches to these ends of x, and the goals for the limits there."""
    step = Step(goal)
    ends = step.ends(x)
    rest = step.within(projected(goal.region, x, ends))
    ends |= {side: [] if end is None else [end] for side, end in chosen.items()}
    step = step.within(between(rest.goal.region, x, ends))
    for part in parts(goal.formula):  # it has to be smooth all the way
        if part.func is Log or (part.is_Pow and not part.exp.is_Integer):
            step.needs.append(Goal(part.args[0], True, step.goal.region))
        elif part.is_Pow and part.exp < 0:
            step.sign(part.base)
    values = (limit(rest, goal.formula, x, end, side) for side, end in chosen.items())
    return step, [goal.of(value, rest.goal.region) for value in values]


def _turns(goal: Goal, x: Symbol, rise: Expr) -> Iterator[Expr]:
    """Guesses at where the derivative is zero."""
    points = sampled(goal)
    for factor, power in factors(rise)[1]:
        if power > 0 and points.changes_sign(factor):
            yield from _solutions(factor, x)
            if len(terms := _by_exponentials(factor)) == 2:
                a, b = (Step(goal).normal(Log(points.sign(c) * c * e)) for e, c in terms.items())
                for inner, _ in factors(a - b)[1]:
                    yield from _solutions(inner, x)
    yield from (sympy.S.Zero, sympy.S.One, *(y for y in goal.variables if y != x))
    if goal.variables == [x]:
        for before, after in pairwise(_stretches(points, x, rise)[:_MOST_TURNS]):
            yield sympy.Rational(simplest(before[-1], after[0]))
    for term in _terms(rise, x):
        yield from _solutions(term.args[0] - int(term.func is Log), x)


def _solutions(formula: Expr, x: Symbol) -> Iterator[Expr]:
    """Of formula = 0, if x stands in it only within one term that can be undone."""
    terms = collected(formula, lambda factor: bool(factor.has(x)))
    rest = terms.pop(sympy.S.One, sympy.S.Zero)
    if len(terms) != 1:
        return
    ((term, coefficient),) = terms.items()
    value = factored(-rest / coefficient)
    if term == x:
        yield value
    elif term.is_Pow:
        yield from _solutions(term.base - value ** (1 / term.exp), x)
    elif term.func in (Exp, Log):
        inverse = Log if term.func is Exp else Exp
        yield from _solutions(term.args[0] - inverse(value), x)
    elif term.is_Add:
        yield from _solutions(term - value, x)
