"""A claim, and the evidence that its check has to gather before it may name a verdict."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

from spectral.errors import SpectralError
from spectral.paper.claims.positivity import Expression, is_nonnegative, is_zero
from spectral.paper.claims.results import Kind, Line, Result, Verdict

Value = TypeVar("Value")

# What one call of `verify` has worked out so far. Nothing is remembered between calls.
Memory = dict[Hashable, Any]


class Finding(NamedTuple):
    verdict: Verdict
    summary: str
    repair: str = ""
    consequence: str = ""


class _StepFailedError(Exception):
    """A step of a check did not hold."""


class Evidence:
    """Each method runs one step and records it. A step that fails ends the check."""

    def __init__(self, memory: Memory) -> None:
        self.lines: list[Line] = []
        self.trusted: list[str] = []
        self._memory = memory

    def equal(self, text: str, left: Expression, right: Expression) -> None:
        """Certify left = right for all values of the symbols."""
        self.certify(text, is_zero(left - right))

    def ordered(self, text: str, first: Expression, second: Expression, *rest: Expression) -> None:
        """Certify first ≤ second ≤ … for all values of the symbols, entry by entry."""
        pairs = pairwise((first, second, *rest))
        self.certify(text, all(is_nonnegative(high - low) for low, high in pairs))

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
            if other.result(self._memory).verdict is not Verdict.PROVED:
                raise _StepFailedError(f"it relies on {other.id}, which is not proved.")
        self.lines.append(Line(Kind.USES, ", ".join(other.id for other in claims)))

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

    def refuted(self, summary: str, *, repair: str, consequence: str) -> Finding:
        self._require(Kind.WITNESS)
        return Finding(Verdict.REFUTED, summary, repair, consequence)

    def unchecked(self, reason: str) -> Finding:
        return Finding(Verdict.UNCHECKED, reason)

    def _record(self, kind: Kind, text: str, holds: bool) -> None:
        if not holds:
            raise _StepFailedError(text)
        self.lines.append(Line(kind, text))

    def _require(self, kind: Kind) -> None:
        if not any(line.kind is kind for line in self.lines):
            raise _StepFailedError(f"the verdict needs a line of evidence of the kind '{kind}'")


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
        except (_StepFailedError, SpectralError) as failure:
            evidence.lines.append(Line(Kind.FAILED, str(failure)))
            finding = evidence.unchecked(f"The check failed: {failure}")
        return Result(
            id=self.id,
            expected=self.expected,
            statement=self.statement,
            hypotheses=self.hypotheses,
            evidence=tuple(evidence.lines),
            trusted=tuple(evidence.trusted),
            **finding._asdict(),
        )


def claim(
    id: str, expected: Verdict, statement: str, *hypotheses: str
) -> Callable[[Callable[..., Finding]], Claim]:
    """Make a claim of the function that checks it."""
    return lambda check: Claim(id, expected, statement, hypotheses, check)
