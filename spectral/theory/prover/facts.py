"""A goal as a query for z3, with new variables for exp, log and the like, and facts about them.

The facts are the terms' bounds, and that a convex function lies above its tangents: at the other
arguments that it has in the goal, and at the point where its value is plain.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

import sympy

from spectral.theory import smt
from spectral.theory.elementary import TRANSCENDENTAL, Exp, Log, Power, parts, substituted
from spectral.theory.exact import Expr, Symbol
from spectral.theory.intervals import Singular, enclose
from spectral.theory.prover.goals import Goal

_GRID = 2**40
"""Bounds are rounded outward to such fractions, as long ones slow the solver."""
_ZERO, _ONE = sympy.S.Zero, sympy.S.One


def ask(goal: Goal, seconds: float) -> smt.Answer:
    """If the goal has such terms, a model refutes nothing, though it is worth a look."""
    formulas = [goal.formula, *(formula for formula, _ in goal.region.constraints)]
    names = {term: sympy.Dummy(real=True) for term in _terms(formulas)}

    def named(formula: Expr) -> Expr:
        return substituted(formula, names)

    assumptions = [_sign(named(formula), strict) for formula, strict in goal.region.constraints]
    assumptions.append(_sign(-named(goal.formula), not goal.strict))
    assumptions += [*_bounds(goal, names), *_tangents(names), *_waves(names)]
    answer = smt.implies(assumptions, sympy.false, seconds=seconds)
    return replace(answer, verdict="unknown") if names and not answer else answer


def _terms(formulas: list[Expr]) -> list[Expr]:
    found = (part for formula in formulas for part in parts(formula))
    return list(dict.fromkeys(x for x in found if x.func in TRANSCENDENTAL or x is sympy.pi))


def _sign(formula: Expr, strict: bool = False) -> Expr:
    if formula is sympy.nan:
        raise Singular
    return (sympy.Gt if strict else sympy.Ge)(formula, _ZERO, evaluate=False)


def _zero(formula: Expr) -> Expr:
    return sympy.Eq(formula, _ZERO, evaluate=False)


def _if(premise: Expr, conclusion: Expr) -> Expr:
    return sympy.Implies(premise, conclusion, evaluate=False)


def _bounds(goal: Goal, names: dict[Expr, Symbol]) -> Iterator[Expr]:
    for term, name in names.items():
        with suppress(Singular):
            low, high = enclose(term, goal.box)
            for end, side in (low, 1), (-high, -1):
                if abs(end) < _GRID:
                    rounded = Fraction(math.floor(end * _GRID), _GRID)
                    yield _sign(side * name - sympy.Rational(rounded))


def _tangents(names: dict[Expr, Symbol]) -> Iterator[Expr]:
    graph = [(_ZERO, _ONE)]  # of exp, on which each logarithm names a point too
    for term, name in names.items():
        x, *rest = (substituted(x, names) for x in term.args or [term])
        if term.func in (Exp, Log):
            graph.append((x, name) if term.func is Exp else (name, x))
        elif term.func is Power:
            yield from (_if(_sign(x), fact) for fact in _power(name, x, *rest))
    yield from (_sign(y, True) for _, y in graph)
    for (x, y), (at, value) in permutations(graph, 2):
        yield _sign(gap := y - value * (1 + x - at))
        yield _if(_zero(gap), _zero(x - at))


def _power(value: Symbol, base: Expr, exponent: Expr) -> Iterator[Expr]:
    """For a base ≥ 0. It is convex in the base, or concave if the exponent is between 0 and 1."""
    yield _sign(value)
    yield _if(_sign(base, True), _sign(value, True))
    gap, curvature = value - 1 - exponent * (base - 1), exponent * (exponent - 1)
    yield _if(_sign(curvature), _sign(gap))
    yield _if(_sign(-curvature), _sign(-gap))
    for plain, power in (_ONE, 0), (base, 1):
        for side in 1, -1:
            rises = _sign(side * (exponent - power) * (base - 1))
            yield _if(_sign(base, True), _if(rises, _sign(side * (value - plain))))


def _waves(names: dict[Expr, Symbol]) -> Iterator[Expr]:
    for term, name in names.items():
        if term.func is sympy.sin:
            yield _sign(substituted(term.args[0], names) ** 2 - name**2)
            if (other := sympy.cos(term.args[0])) in names:
                yield _zero(name**2 + names[other] ** 2 - 1)
