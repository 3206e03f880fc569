"""One step of a proof. It guesses signs from samples, and each guess becomes a goal of its own."""

import numpy as np
import sympy

from spectral.theory.elementary import (
    Exp,
    Log,
    built,
    is_root,
    linear,
    substituted,
    variables,
)
from spectral.theory.exact import Expr, Symbol
from spectral.theory.prover.algebra import exponential, factors
from spectral.theory.prover.goals import LOWER, UPPER, Goal, Region, domain
from spectral.theory.prover.sampling import sampled

_LARGEST_PRIME = 1000


class Inapplicable(Exception):
    """The rule does not fit this goal."""


class Step:
    """Gathers the goals that together imply one goal."""

    def __init__(self, goal: Goal, needs: list[Goal] | None = None) -> None:
        self.goal, self.points = goal, sampled(goal)
        self.needs = [] if needs is None else needs

    def within(self, region: Region) -> "Step":
        """The same step, for guesses about another region."""
        return Step(self.goal.of(self.goal.formula, region), self.needs)

    def then(self, *goals: Goal) -> list[Goal]:
        return list(dict.fromkeys([*self.needs, *goals]))

    def sign(self, formula: Expr, *, strict: bool = True) -> int:
        """1 or −1, which it is to keep throughout the region."""
        if formula.is_Rational and formula:
            return 1 if formula > 0 else -1
        if formula.func is Exp:
            return 1
        if not (sign := self.points.sign(formula)):
            raise Inapplicable
        self.needs.append(Goal(sign * formula, strict, self.goal.region))
        return sign

    def deciding(self, formula: Expr) -> Expr:
        """A simpler formula with the same sign: its factors that change sign, or x − c."""
        constant, found = factors(formula)
        result = sympy.sign(constant)
        for factor, power in found:
            fixed = self.points.sign(factor)
            result *= self.sign(factor) ** abs(power) if fixed else factor ** abs(power)
        for x in variables(result)[-1:]:
            if (line := linear(result, x)) and self.points.sign(line[0]):
                return self.sign(line[0]) * (x + line[1] / line[0])
        return result

    def split(self, formula: Expr, above: Expr, below: Expr) -> list[Goal]:
        """To prove `above` where the formula is positive, `below` where negative, and one at 0."""
        goal, region = self.goal, self.goal.region
        if formula.could_extract_minus_sign():  # so that one split is not made in two ways
            formula, above, below = -formula, below, above
        return self.then(
            *domain(formula, region),
            goal.of(above, region.where(formula, strict=False)),
            goal.of(below, region.where(-formula, strict=True)),
        )

    def ends(self, x: Symbol) -> dict[int, list[Expr]]:
        """Strict bounds on x in terms of the other variables, by side. Idle ones are left out."""
        found: dict[int, dict[Expr, tuple[Expr, Expr]]] = {LOWER: {}, UPPER: {}}
        for formula, strict in self.goal.region.constraints:
            plain = linear(formula, x)
            for factor in [formula] if plain else [factor for factor, _ in factors(formula)[1]]:
                if strict and factor.has(x) and (line := linear(factor, x)):
                    side = self.points.sign(factor) * self.points.sign(line[0])
                    found.get(side, {}).setdefault(-line[1] / line[0], (factor, line[0]))
        ends: dict[int, list[Expr]] = {LOWER: [], UPPER: []}
        for side, options in found.items():
            values = [side * self.points.evaluate(end).value for end in options]
            for index in np.unique(np.argmax(values, axis=0)) if values else ():
                end, (factor, rise) = list(options.items())[index]
                ends[self.sign(factor) * self.sign(rise)].append(end)
        return ends

    def normal(self, part: Expr) -> Expr:
        """With each logarithm of a product, and each exponential of a sum, taken apart."""
        if not part.args or is_root(part):
            return part
        inner = [self.normal(x) for x in part.args]
        if part.func is Exp:
            return exponential(inner[0])
        return self.logarithm(inner[0]) if part.func is Log else built(part.func, *inner)

    def logarithm(self, formula: Expr) -> Expr:
        constant, found = factors(formula)
        if not constant or not all(f.func is Exp or self.points.sign(f) for f, _ in found):
            return Log(formula)
        primes = sympy.factorrat(abs(constant), limit=_LARGEST_PRIME)
        total = sympy.Add(*(power * Log(prime) for prime, power in primes.items()))
        for factor, power in found:
            if factor.is_Pow and factor.exp.is_Rational and not factor.exp.is_Integer:
                total += power * factor.exp * self.logarithm(factor.base)
            else:
                total += power * Log(self.sign(factor) * factor)
        return total


def between(region: Region, x: Expr, ends: dict[int, list[Expr]]) -> Region:
    for side, found in ends.items():
        for end in found:
            region = region.where(side * (x - end), strict=True)
    return region


def projected(region: Region, x: Symbol, ends: dict[int, list[Expr]]) -> Region:
    """Where the other variables lie, by Fourier–Motzkin elimination."""
    region = region.without(x)
    for low in ends[LOWER]:
        region = between(region, low, {UPPER: ends[UPPER]})
    return region


def replaced(goal: Goal, part: Expr, by: Expr) -> Expr:
    return substituted(goal.formula, {part: by})
