"""What is to be proved: that a formula is ≥ 0, or > 0, wherever it has a value in a region.

That it has one throughout is a matter of further goals.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import sympy

from spectral.theory.elementary import Log, Power, linear, parts, substituted, variables
from spectral.theory.exact import Expr, Symbol, fraction
from spectral.theory.intervals import Box, Extent, Singular, enclose

Point = dict[Symbol, Expr]


class Constraint(NamedTuple):
    """The formula has a value, which is ≥ 0, or > 0 if `strict`."""

    formula: Expr
    strict: bool


class Bound(NamedTuple):
    end: Expr
    strict: bool


LOWER, UPPER = 1, -1
"""The sides of a range, as the direction that leads into it."""
_NEVER = Constraint(sympy.S.NegativeOne, True)


@dataclass(frozen=True)
class Region:
    """The points that meet all constraints. To drop one only makes a goal stronger."""

    constraints: tuple[Constraint, ...] = ()

    def where(self, formula: Expr, *, strict: bool) -> "Region":
        if formula is sympy.nan or _NEVER in self.constraints:
            return self
        if not formula.free_symbols:
            with suppress(Singular):
                low, high = enclose(formula, {})
                if low > 0 or (low == 0 and not strict):
                    return self
                if high < 0 or (high == 0 and strict):
                    return Region((_NEVER,))
        formula = formula.primitive()[1] if formula.is_Add else _without_size(formula)
        if (formula, True) in self.constraints:
            return self
        kept = {x for x in self.constraints if x.formula != formula} | {Constraint(formula, strict)}
        return Region(tuple(sorted(kept, key=lambda x: x.formula.sort_key())))

    def where_zero(self, formula: Expr) -> "Region":
        return self.where(formula, strict=False).where(-formula, strict=False)

    def without(self, x: Symbol) -> "Region":
        return Region(tuple(c for c in self.constraints if not c.formula.has(x)))

    def at(self, values: Mapping[Symbol, Expr]) -> "Region":
        region = Region()
        for formula, strict in self.constraints:
            region = region.where(substituted(formula, values), strict=strict)
        return region

    @property
    def is_empty(self) -> bool:
        """Plainly so. A region may be empty without showing it."""
        return _NEVER in self.constraints or any(
            span.low > span.high or (span.low == span.high and len(span.closed_ends) < 2)
            for span in self.box.values()
        )

    @cached_property
    def variables(self) -> list[Symbol]:
        return variables(*(formula for formula, _ in self.constraints))

    def bounds(self, x: Symbol, side: int) -> list[Bound]:
        """Those that are plainly written, in terms of earlier variables."""
        found = []
        for formula, strict in self.constraints:
            line = variables(formula)[-1:] == [x] and linear(formula, x)
            if line and line[0].is_Rational and line[0] * side > 0:
                found.append(Bound(-line[1] / line[0], strict))
        return found

    @cached_property
    def box(self) -> Box:
        """One that holds the region."""
        box: dict[Symbol, Extent] = {}
        for x in self.variables:
            (low, low_open), (high, high_open) = (self._end(x, s, box) for s in (LOWER, UPPER))
            box[x] = Extent(low, -high, low_open, high_open)
        return box

    def _end(self, x: Symbol, side: int, box: Box) -> tuple[Fraction | float, bool]:
        """The greatest lower bound on side·x, and whether it is open."""
        ends: list[tuple[Fraction | float, bool]] = [(-math.inf, True)]
        for end, strict in self.bounds(x, side):
            with suppress(Singular):
                low = enclose(side * end, box)[0]
                if x.is_integer and low > -math.inf:
                    low, strict = Fraction(math.floor(low) + 1 if strict else math.ceil(low)), False
                ends.append((low, strict))
        return max(ends)


WHOLE_LINE = Extent(-math.inf, math.inf, True, True)


@dataclass(frozen=True)
class Goal:
    formula: Expr
    strict: bool
    region: Region

    def of(self, formula: Expr, region: Region | None = None) -> "Goal":
        """A goal that is as strict. If the formula is lost, its region has to be empty."""
        lost = formula is sympy.nan
        return Goal(_NEVER.formula if lost else formula, self.strict, region or self.region)

    def at(self, values: Mapping[Symbol, Expr]) -> "Goal":
        return self.of(substituted(self.formula, values), self.region.at(values))

    @cached_property
    def variables(self) -> list[Symbol]:
        return variables(self.formula, *self.region.variables)

    @cached_property
    def box(self) -> Box:
        return {x: self.region.box.get(x, WHOLE_LINE) for x in self.variables}

    def chart(self) -> tuple[Box, dict[Symbol, Expr]]:
        """A box, and the variables in terms of its points, which then cover the region."""
        box, values = {}, dict[Symbol, Expr]()
        for x, span in self.box.items():
            low, high = (self._chart_end(x, side, values) for side in (LOWER, UPPER))
            if span.low == span.high:
                values[x] = sympy.Rational(span.low)
            elif all(bound is None or bound.end.is_Rational for bound in (low, high)):
                box[x], values[x] = span, x
            elif low and high:
                box[x] = Extent(Fraction(0), Fraction(1), low.strict, high.strict)
                values[x] = low.end + (high.end - low.end) * x
            elif bound := low or high:
                box[x] = Extent(Fraction(0), math.inf, bound.strict, True)
                values[x] = bound.end + x if low else bound.end - x
        real = {x: sympy.Dummy(x.name, real=True) for x in box}
        charted = {x: substituted(value, real) for x, value in values.items()}
        return {real[x]: span for x, span in box.items()}, charted

    def _chart_end(self, x: Symbol, side: int, values: Mapping[Symbol, Expr]) -> Bound | None:
        bounds = self.region.bounds(x, side)
        for end, strict in bounds:
            if not end.is_Rational:
                return Bound(substituted(end, values), strict)
        return max(bounds, key=lambda bound: side * fraction(bound.end), default=None)


def charted(values: Mapping[Symbol, Expr], at: Mapping[Symbol, Fraction]) -> Point:
    """The point of a region for one of its chart."""
    exact = {x: sympy.Rational(value) for x, value in at.items()}
    return {x: substituted(value, exact) for x, value in values.items()}


def domain_of_power(base: Expr, exponent: Expr, region: Region) -> Iterator[Goal]:
    """The goals that give it a value throughout, if its base and exponent have one."""
    if exponent.is_Rational and exponent < 0:
        yield Goal(sympy.Abs(base, evaluate=False) if exponent.is_Integer else base, True, region)
        return
    if not exponent.is_integer:
        yield Goal(base, False, region)
    if not exponent.is_Rational:
        yield Goal(exponent, False, region.where_zero(base))


def domain(formula: Expr, region: Region) -> Iterator[Goal]:
    """The goals that give it a value throughout."""
    for part in parts(formula):
        if part.is_Pow or part.func is Power:
            yield from domain_of_power(part.args[0], part.args[1], region)
        elif part.func is Log:
            yield Goal(part.args[0], True, region)


def _without_size(formula: Expr) -> Expr:
    size, rest = formula.as_coeff_Mul()
    return sympy.sign(size) * rest
