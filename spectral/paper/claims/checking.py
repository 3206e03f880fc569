"""A claim, and the evidence that its check has to gather before it may name a verdict."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import sympy

from spectral.errors import SpectralError
from spectral.paper.claims.positivity import (
    Expression,
    is_nonnegative,
    is_zero,
    nonnegatives,
    reals,
    units,
)
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Kind, Line, Result, Severity, Verdict

Value = TypeVar("Value")

# What one call of `verify` has worked out so far. Nothing is remembered between calls.
Memory = dict[Hashable, Any]

# Hypotheses: each named symbol as an expression in symbols that range freely.
Where = Mapping[Expression, Expression]


class Finding(NamedTuple):
    verdict: Verdict
    summary: str
    repair: str = ""
    consequence: str = ""
    severity: Severity | None = None
    same_as: str = ""


class Between(NamedTuple):
    low: Expression
    high: Expression


class _StepFailedError(Exception):
    """A step of a check did not hold."""


class Evidence:
    """Each method runs one step and records it. A step that fails ends the check."""

    def __init__(self, memory: Memory) -> None:
        self.lines: list[Line] = []
        self.trusted: list[str] = []
        self.inherited: list[str] = []
        self.statement = ""
        self.formulas: tuple[Expression, ...] = ()
        self._certified: set[Expression] = set()
        self._memory = memory

    def equal(
        self, text: str, left: Expression, right: Expression, *, where: Where | None = None
    ) -> Expression:
        """Certify left = right for all values of the symbols, and return `right`.

        In every step, `where` maps named symbols to their ranges, as {T: 16 + nonnegatives("t")}.
        What is returned keeps the names.
        """
        self.certify(text, is_zero(_within(left - right, where)))
        self._keep(left, right)
        return right

    def ordered(
        self,
        text: str,
        first: Expression,
        second: Expression,
        *rest: Expression,
        where: Where | None = None,
    ) -> Expression:
        """Certify first ≤ second ≤ … for all values, entry by entry, and return the last."""
        chain = (first, second, *rest)
        self.certify(text, _rises(chain, where))
        self._keep(*chain)
        return chain[-1]

    def at_least(
        self,
        text: str,
        first: Expression,
        second: Expression,
        *rest: Expression,
        where: Where | None = None,
    ) -> Expression:
        """Certify first ≥ second ≥ …, and return the last."""
        chain = (first, second, *rest)[::-1]
        self.ordered(text, *chain, where=where)
        return chain[0]

    def induction(
        self,
        text: str,
        *,
        start: Expression,
        step: Callable[[Expression, Expression], Expression],
        low: Callable[[Expression], Expression],
        high: Callable[[Expression], Expression] | None = None,
        steps: Expression = None,
        where: Where | None = None,
    ) -> Between:
        """Certify low(t) ≤ state ≤ high(t) after every number t of steps, or every t ≤ `steps`.

        The state is a scalar or a matrix. It is `start` at t = 0, and then step(state, t). A symbol
        that only `step` holds may take a new value at each step. Returns both bounds at
        t = `steps`, or at any t.
        """
        t = nonnegatives("t") if steps is None else (steps - 1) * units("t")

        def holds(state: Expression, time: Expression) -> bool:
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

    def closed_form(
        self,
        text: str,
        *,
        start: Expression,
        step: Callable[[Expression], Expression],
        formula: Callable[..., Expression],
        first: Sequence[Expression],
        advance: Callable[..., Sequence[Expression]],
    ) -> Callable[..., Expression]:
        """Certify by induction that the state is formula(*values) at every step. Returns `formula`.

        The values are simple sequences, such as t or γ^t: `first`, and then advance(*values).
        """
        values = [reals("value") for _ in first]
        self.certify(
            text,
            is_zero(formula(*first) - start)
            and is_zero(step(formula(*values)) - formula(*advance(*values))),
        )
        return formula

    def summed(
        self,
        text: str,
        term: Expression,
        bound: Expression,
        *,
        weight: Expression = 1,
        over: str = "",
        where: Where | None = None,
    ) -> Between:
        """Certify Σ weight·term ≤ Σ weight·bound, over any modes within `where`. Returns both sums.

        It needs weight ≥ 0 and term ≤ bound for every mode. `over` names the modes, as "head".
        """
        self.certify(text, _rises([0, weight], where) and _rises([term, bound], where))
        total = sympy.Function(f"Σ_{over}" if over else "Σ")
        sums = Between(total(weight * term), total(weight * bound))
        self._keep(term, bound, *sums)
        return sums

    def states(self, template: str, *formulas: Expression) -> None:
        """Print the claim's statement, with these formulas for the {} of `template`.

        Each must be a side of an earlier step, or an entry of one. `conclusion` hands them on.
        """
        exact = tuple(_frozen(formula) for formula in formulas)
        for formula in exact:
            if formula not in self._certified:
                raise _StepFailedError(f"it states {shown(formula)}, which no step certified.")
        self.statement, self.formulas = template.format(*map(shown, exact)), exact

    def conclusion(self, other: Claim) -> tuple[Expression, ...]:
        """Rely on another claim, and return the formulas that it states."""
        self.uses(other)
        return other.result(self._memory).formulas

    def certify(self, text: str, holds: bool) -> None:
        """Record a fact that exact or ball arithmetic has decided."""
        self._record(Kind.CERTIFIED, text, holds)

    def measure(self, text: str, holds: bool) -> None:
        """Record a numerical comparison. It supports a claim, and cannot prove it."""
        self._record(Kind.MEASURED, text, holds)

    def witness(self, text: str, holds: bool) -> None:
        """Record a case that contradicts the claim."""
        self._record(Kind.WITNESS, text, holds)

    def uses(self, *claims: Claim) -> None:
        """Rely on other claims, whose own checks must prove them."""
        for other in claims:
            result = other.result(self._memory)
            if result.verdict is not Verdict.PROVED:
                raise _StepFailedError(f"it relies on {other.id}, which is not proved.")
            self.inherited += [*result.trusted, *result.inherited]
        line = Line(Kind.USES, ", ".join(other.id for other in claims))
        if line not in self.lines:
            self.lines.append(line)

    def trust(self, *steps: str) -> None:
        """Name steps of the argument that no machine checks."""
        self.trusted += [step for step in steps if step not in self.trusted]

    def shared(self, compute: Callable[..., Value], *arguments: Hashable) -> Value:
        """`compute(*arguments)`, worked out once for all the claims of one call of `verify`."""
        key = (compute, arguments)
        if key not in self._memory:
            self._memory[key] = compute(*arguments)
        return cast(Value, self._memory[key])

    def proved(self, summary: str) -> Finding:
        self._require(Kind.CERTIFIED)
        return Finding(Verdict.PROVED, summary)

    def tested(self, summary: str) -> Finding:
        self._require(Kind.MEASURED)
        return Finding(Verdict.TESTED, summary)

    def refuted(
        self,
        summary: str,
        *,
        repair: str,
        consequence: str,
        severity: Severity | str | None = None,
        same_as: str = "",
    ) -> Finding:
        """`same_as` is the id of a claim that shows the same fault, so that it counts once."""
        self._require(Kind.WITNESS)
        if severity is not None and severity not in list(Severity):
            raise SpectralError(f"severity must be one of {', '.join(Severity)}, not {severity!r}.")
        grade = None if severity is None else Severity(severity)
        return Finding(Verdict.REFUTED, summary, repair, consequence, grade, same_as)

    def unchecked(self, reason: str) -> Finding:
        return Finding(Verdict.UNCHECKED, reason)

    def _keep(self, *sides: Expression) -> None:
        for side in map(_frozen, sides):
            self._certified |= {side, *(side if side.is_Matrix else ())}

    def _record(self, kind: Kind, text: str, holds: bool) -> None:
        if not holds:
            raise _StepFailedError(text)
        self.lines.append(Line(kind, text))

    def _require(self, kind: Kind) -> None:
        if not any(line.kind is kind for line in self.lines):
            raise _StepFailedError(f"the verdict needs a line of evidence of the kind '{kind}'")


def _frozen(expression: Expression) -> Expression:
    value = sympy.sympify(expression, strict=True)
    return sympy.ImmutableMatrix(value) if value.is_Matrix else value


def _within(expression: Expression, where: Where | None) -> Expression:
    """With every name replaced by its range. A range may hold other names."""
    value = _frozen(expression)
    ranges = {name: _frozen(values) for name, values in (where or {}).items()}
    for _ in ranges:
        value = value.xreplace(ranges)
    return value


def _rises(chain: Sequence[Expression], where: Where | None) -> bool:
    return all(is_nonnegative(_within(high - low, where)) for low, high in pairwise(chain))


def _each(value: Expression, function: Callable[[Expression], Expression]) -> Expression:
    return value.applyfunc(function) if _frozen(value).is_Matrix else function(value)


@dataclass(frozen=True)
class Claim:
    """A statement with its check. `expected` only tells a surprise from the usual outcome."""

    id: str
    expected: Verdict
    statement: str
    hypotheses: tuple[str, ...]
    check: Callable[..., Finding]

    def run(self, **changes: Any) -> Result:
        """Run the check afresh. `changes` replace the constants that it takes as keywords."""
        return self._run({}, changes)

    def result(self, memory: Memory) -> Result:
        if self not in memory:
            memory[self] = self._run(memory, {})
        return cast(Result, memory[self])

    def _run(self, memory: Memory, changes: dict[str, Any]) -> Result:
        evidence = Evidence(memory)
        try:
            finding = self.check(evidence, **changes)
        except (_StepFailedError, SpectralError, ArithmeticError) as failure:
            evidence.lines.append(Line(Kind.FAILED, str(failure)))
            finding = evidence.unchecked(f"The check failed: {failure}")
        return Result(
            id=self.id,
            expected=self.expected,
            statement=evidence.statement or self.statement,
            hypotheses=self.hypotheses,
            evidence=tuple(evidence.lines),
            trusted=tuple(evidence.trusted),
            inherited=tuple(
                step for step in dict.fromkeys(evidence.inherited) if step not in evidence.trusted
            ),
            formulas=evidence.formulas,
            **finding._asdict(),
        )


def claim(
    id: str, expected: Verdict, statement: str, *hypotheses: str
) -> Callable[[Callable[..., Finding]], Claim]:
    """Make a claim of the function that checks it."""
    return lambda check: Claim(id, expected, statement, hypotheses, check)
