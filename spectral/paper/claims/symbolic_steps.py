"""The steps of a proof that compare formulas, for all values of their symbols."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import sympy

from spectral.docstrings import documented
from spectral.paper.claims.positivity import is_nonnegative, is_zero, nonnegatives, reals, units
from spectral.theory.exact import Expr

# Hypotheses: each named symbol as an expression in symbols that range freely.
Substitution = Mapping[Expr, Expr]


class Between(NamedTuple):
    """Two sympy expressions that enclose a quantity.

    Attributes:
        low: The lower one.
        high: The upper one.
    """

    low: Expr
    high: Expr


class SymbolicSteps(ABC):
    def __init__(self) -> None:
        self._certified: set[Expr] = set()

    @abstractmethod
    def certify(self, text: str, holds: bool) -> None: ...

    @documented
    def equal(
        self, text: str, left: Expr, right: Expr, *, where: Substitution | None = None
    ) -> Expr:
        """Certify that two formulas are equal for all values of their symbols.

        In every step, `where` may give ranges, as {T: 16 + nonnegatives("t")}. What is returned
        keeps the names.

        Args:
            left: A sympy expression or matrix.
            right: Another.

        Returns:
            `right`.
        """
        self.certify(text, is_zero(_within(left - right, where)))
        self._keep(left, right)
        return right

    @documented
    def ordered(
        self,
        text: str,
        first: Expr,
        second: Expr,
        *rest: Expr,
        where: Substitution | None = None,
    ) -> Expr:
        """Certify first ≤ second ≤ … for all values of the symbols, entry by entry.

        Args:
            first: The least formula.
            second: The next.
            *rest: Any further ones.

        Returns:
            The last formula.
        """
        chain = (first, second, *rest)
        self.certify(text, _rises(chain, where))
        self._keep(*chain)
        return chain[-1]

    @documented
    def at_least(
        self,
        text: str,
        first: Expr,
        second: Expr,
        *rest: Expr,
        where: Substitution | None = None,
    ) -> Expr:
        """Certify first ≥ second ≥ … for all values of the symbols, entry by entry.

        Args:
            first: The greatest formula.
            second: The next.
            *rest: Any further ones.

        Returns:
            The last formula.
        """
        chain = (first, second, *rest)[::-1]
        self.ordered(text, *chain, where=where)
        return chain[0]

    @documented
    def induction(
        self,
        text: str,
        *,
        start: Expr,
        step: Callable[[Expr, Expr], Expr],
        low: Callable[[Expr], Expr],
        high: Callable[[Expr], Expr] | None = None,
        steps: Expr = None,
        where: Substitution | None = None,
    ) -> Between:
        """Certify low(t) ≤ state ≤ high(t) after every number t of steps.

        Args:
            start: The state at t = 0, a scalar or a matrix.
            step: Gives the next state from (state, t). A symbol that only this holds may take a new
                value at each step.
            low: Gives the lower bound from t.
            high: Gives the upper bound from t, if there is one.
            steps: The last t, if there is one.

        Returns:
            Both bounds at t = `steps`, or at any t.
        """
        t = nonnegatives("t") if steps is None else (steps - 1) * units("t")

        def holds(state: Expr, time: Expr) -> bool:
            return _rises([low(time), state, *([high(time)] if high else [])], where)

        if high:
            state = low(t) + _each(high(t) - low(t), lambda width: width * units("share"))
        else:
            state = _each(low(t), lambda least: least + nonnegatives("more"))
        self.certify(text, holds(start, sympy.S.Zero) and holds(step(state, t), t + 1))
        end = t if steps is None else steps
        reached = Between(low(end), high(end) if high else sympy.oo)
        self._keep(*reached)
        return reached

    @documented
    def closed_form(
        self,
        text: str,
        *,
        start: Expr,
        step: Callable[[Expr], Expr],
        formula: Callable[..., Expr],
        first: Sequence[Expr],
        advance: Callable[..., Sequence[Expr]],
    ) -> Callable[..., Expr]:
        """Certify by induction that a state is formula(*values) at every step.

        Args:
            start: The first state.
            step: Gives the next state from a state.
            formula: Gives the state from the values, which are simple sequences such as t or γ^t.
            first: The first values.
            advance: Gives the next values from the values.

        Returns:
            `formula`.
        """
        values = [reals("value") for _ in first]
        self.certify(
            text,
            is_zero(formula(*first) - start)
            and is_zero(step(formula(*values)) - formula(*advance(*values))),
        )
        return formula

    @documented
    def summed(
        self,
        text: str,
        term: Expr,
        bound: Expr,
        *,
        weight: Expr = 1,
        over: str = "",
        where: Substitution | None = None,
    ) -> Between:
        """Certify Σ weight·term ≤ Σ weight·bound, over any modes within `where`.

        Args:
            term: One mode's term.
            bound: A formula that is at least `term` in every mode.
            weight: A factor that is never negative.
            over: A name for the modes, such as "head".

        Returns:
            Both sums.
        """
        self.certify(text, _rises([0, weight], where) and _rises([term, bound], where))
        total = sympy.Function(f"Σ_{over}" if over else "Σ")
        sums = Between(total(weight * term), total(weight * bound))
        self._keep(term, bound, *sums)
        return sums

    def _keep(self, *sides: Expr) -> None:
        for side in map(frozen, sides):
            self._certified |= {side, *(side if side.is_Matrix else ())}


def frozen(expression: Expr) -> Expr:
    value = sympy.sympify(expression, strict=True)
    return sympy.ImmutableMatrix(value) if value.is_Matrix else value


def _within(expression: Expr, where: Substitution | None) -> Expr:
    """With every name replaced by its range. A range may hold other names."""
    value = frozen(expression)
    ranges = {name: frozen(values) for name, values in (where or {}).items()}
    for _ in ranges:
        value = value.xreplace(ranges)
    return value


def _rises(chain: Sequence[Expr], where: Substitution | None) -> bool:
    return all(is_nonnegative(_within(high - low, where)) for low, high in pairwise(chain))


def _each(value: Expr, function: Callable[[Expr], Expr]) -> Expr:
    return value.applyfunc(function) if frozen(value).is_Matrix else function(value)
