"""What a step has to show, as a question about polynomials, and who answers it.

Whatever is not arithmetic, such as exp(−s), y(t) or a sum over modes, becomes an unknown of which
only the sign and the cited facts are known.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import sympy
from sympy.core.function import AppliedUndef

from spectral.paper.claims import positivity
from spectral.paper.claims.facts import Formula, Unit, defined, listed
from spectral.paper.claims.printing import shown
from spectral.theory import smt
from spectral.theory.exact import Expr

SECONDS = 20
"""z3's time for one question. No step of a claim takes a twentieth of that."""


class NotShownError(Exception):
    """The goal does not follow, or else the text says why z3 could not tell."""


class Premise(NamedTuple):
    formula: Formula
    conditions: tuple[Formula, ...] = ()


@dataclass(frozen=True)
class Obligation:
    """An implication between relations of polynomials, or of their quotients.

    Attributes:
        premises: The sympy formulas that are assumed.
        goal: The one that has to follow.
        certified: Whether Bernstein's certificate showed that. If not, z3 did.
    """

    premises: tuple[Formula, ...]
    goal: Formula
    certified: bool

    def smtlib(self) -> str:
        """The question for any SMT solver.

        Returns:
            A script in SMT-LIB, to which the answer `unsat` is a proof.
        """
        return smt.smtlib(self.premises, self.goal)


def discharged(premises: Iterable[Premise], goal: Formula) -> Obligation:
    """Raises `NotShownError` unless the goal follows."""
    unknowns = _Unknowns()
    goal = unknowns.formula(goal)
    cited = [
        Premise(unknowns.formula(formula), tuple(map(unknowns.formula, conditions)))
        for formula, conditions in premises
    ]
    return _answered(_connected([*cited, *unknowns.premises], goal), goal)


@lru_cache(maxsize=4096)  # many claims take the same step
def _answered(relevant: tuple[Premise, ...], goal: Formula) -> Obligation:
    formulas = tuple(
        sympy.Implies(sympy.And(*conditions), formula) if conditions else formula
        for formula, conditions in relevant
    )
    certified = positivity.follows(_in_force(relevant), goal)
    if not certified and not (answer := smt.implies(formulas, goal, seconds=SECONDS)):
        raise NotShownError(answer.reason)
    return Obligation(formulas, goal, certified)


def _connected(premises: Sequence[Premise], goal: Formula) -> tuple[Premise, ...]:
    """Those that share a symbol with the goal, or with one that does."""
    symbols = [sympy.Tuple(formula, *conditions).free_symbols for formula, conditions in premises]
    reached = goal.free_symbols
    for _ in premises:
        reached = reached.union(*(own for own in symbols if own & reached))
    pairs = zip(premises, symbols, strict=True)
    return tuple(premise for premise, own in pairs if own <= reached or not reached)


def _in_force(premises: Sequence[Premise]) -> list[Formula]:
    """The formulas whose conditions have a certificate, in their order."""
    met = [not conditions for _, conditions in premises]
    while True:
        known = [premise.formula for premise, is_met in zip(premises, met, strict=True) if is_met]
        now = [
            is_met or all(positivity.follows(known, condition) for condition in premise.conditions)
            for premise, is_met in zip(premises, met, strict=True)
        ]
        if now == met:
            return known
        met = now


class _Unknowns:
    """Gives equal terms one real symbol, and gathers what is known of each."""

    def __init__(self) -> None:
        self.premises: list[Premise] = []
        self._symbols: dict[Expr, Expr] = {}

    def formula(self, formula: Formula) -> Formula:
        if formula.is_Relational:
            return formula.func(*map(self._term, formula.args), evaluate=False)
        return formula.func(*map(self.formula, formula.args)) if formula.args else formula

    def _term(self, part: Expr) -> Expr:
        if part.is_Rational:
            return part
        if part.is_Add or part.is_Mul:
            return part.func(*map(self._term, part.args))
        if part.is_Pow and part.exp.is_Integer:
            base = self._term(part.base)
            # z3 stalls on a quotient within a denominator.
            return (sympy.together(base) if part.exp < 0 and base.is_Add else base) ** part.exp
        if part.is_Pow and (part.base.is_positive or _only_counts(part.exp)):
            return self._power(*part.args)
        return self._unknown(part)

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        """So that 4^(j + 1) is seen to be 4·(2^j)²."""
        if base.is_Integer and (root := sympy.perfect_power(base)):
            base, exponent = sympy.Integer(root[0]), root[1] * exponent
        product = sympy.S.One
        for term in sympy.Add.make_args(exponent):
            times, rest = term.as_coeff_Mul()
            factor = sympy.Pow(base, rest / times.q)
            product *= (self._term(base) if factor == base else self._unknown(factor)) ** times.p
        return product

    def _unknown(self, part: Expr) -> Expr:
        key = (part.func, *map(self._term, part.args)) if isinstance(part, AppliedUndef) else part
        if key not in self._symbols:
            name = shown(part)
            while any(name == symbol.name for symbol in self._symbols.values()):
                name += "'"
            sign = "positive" if part.is_positive else "nonnegative" if part.is_nonnegative else ""
            self._symbols[key] = symbol = sympy.Symbol(name, **{sign or "real": True})
            self.premises += self._known(part, symbol)
        return self._symbols[key]

    def _known(self, part: Expr, symbol: Expr) -> list[Premise]:
        if isinstance(part, Unit):
            return [Premise(symbol <= 1)]
        if part.func is sympy.Abs:
            (inner,) = part.args
            part = sympy.Piecewise((inner, inner >= 0), (-inner, True))
        if part.func is sympy.Min:
            first, second = part.args[0], sympy.Min(*part.args[1:])
            part = sympy.Piecewise((first, first <= second), (second, True))
        if part.func is sympy.Piecewise:
            known, earlier = [], list[Formula]()
            for value, condition in part.args:
                # The equation would also say that the value is at no pole.
                conditions = tuple(map(self.formula, listed(earlier, condition, defined(value))))
                equation = sympy.Eq(symbol, self._term(value), evaluate=False)
                known.append(Premise(equation, conditions))
                earlier.append(~condition)
            return known
        return [Premise(symbol >= 1)] if part.is_integer and part.is_positive else []


def _only_counts(exponent: Expr) -> bool:
    """Whether the laws of powers hold for it at any base."""
    parts = (x for term in sympy.Add.make_args(exponent) for x in term.as_coeff_Mul())
    return all(part.is_integer and part.is_nonnegative for part in parts)
