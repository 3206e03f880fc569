"""A claim, and the evidence that its check has to gather before it may name a verdict."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar, cast

from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Kind, Line, Result, Severity, Verdict
from spectral.paper.claims.symbolic_steps import SymbolicSteps, frozen
from spectral.theory.exact import Expr

Shared = TypeVar("Shared")

# What one call of `verify` has worked out so far. Nothing is remembered between calls.
Memo = dict[Hashable, Any]


class Finding(NamedTuple):
    """What a check returns, from `proved`, `tested`, `refuted` or `unchecked` of its `Evidence`.

    Attributes:
        verdict: The outcome.
        summary: The finding in a sentence or two.
        repair: For a refuted claim, the change that makes it true.
        consequence: For a refuted claim, what that means for the paper's main results.
        severity: For a refuted claim, how grave the fault is.
        same_as: The id of a claim that shows the same fault, if there is one.
    """

    verdict: Verdict
    summary: str
    repair: str = ""
    consequence: str = ""
    severity: Severity | None = None
    same_as: str = ""


class _StepFailedError(Exception):
    """A step of a check did not hold."""


class Evidence(SymbolicSteps):
    """What a check is given. Each method runs one step, and a step that fails ends the check.

    Args:
        memory: What this call of `verify` has worked out so far.

    Attributes:
        lines: The steps that have run.
        trusted: The steps that are taken on trust.
        inherited: Those that the claims it uses take on trust.
        statement: The statement, once `states` has printed it.
        formulas: The formulas in that statement.
    """

    def __init__(self, memory: Memo) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.trusted: list[str] = []
        self.inherited: list[str] = []
        self.statement = ""
        self.formulas: tuple[Expr, ...] = ()
        self._memory = memory

    def states(self, template: str, *formulas: Expr) -> None:
        """Print the claim's statement from certified formulas. `conclusion` hands them on.

        Args:
            template: The statement, with a {} for each formula.
            *formulas: Each must be a side of an earlier step, or an entry of one.
        """
        exact = tuple(frozen(formula) for formula in formulas)
        for formula in exact:
            if formula not in self._certified:
                raise _StepFailedError(f"it states {shown(formula)}, which no step certified.")
        self.statement, self.formulas = template.format(*map(shown, exact)), exact

    def conclusion(self, other: Claim) -> tuple[Expr, ...]:
        """Rely on another claim, and take up what it states.

        Args:
            other: A claim whose check proves it.

        Returns:
            The formulas in its statement.
        """
        self.uses(other)
        return other.result(self._memory).formulas

    @documented
    def certify(self, text: str, holds: bool) -> None:
        """Record a fact that exact arithmetic, or arithmetic with proved errors, has decided.

        Args:
            holds: Whether it is true.
        """
        self._record(Kind.CERTIFIED, text, holds)

    @documented
    def measure(self, text: str, holds: bool) -> None:
        """Record a numerical comparison. It supports a claim, and cannot prove it.

        Args:
            holds: Whether the comparison came out as claimed.
        """
        self._record(Kind.MEASURED, text, holds)

    @documented
    def witness(self, text: str, holds: bool) -> None:
        """Record a case that contradicts the claim.

        Args:
            holds: Whether the case does contradict it.
        """
        self._record(Kind.WITNESS, text, holds)

    def uses(self, *claims: Claim) -> None:
        """Rely on other claims.

        Args:
            *claims: Claims whose own checks must prove them.
        """
        for other in claims:
            result = other.result(self._memory)
            if result.verdict is not Verdict.PROVED:
                raise _StepFailedError(f"it relies on {other.id}, which is not proved.")
            self.inherited += [*result.trusted, *result.inherited]
        line = Line(Kind.USES, ", ".join(other.id for other in claims))
        if line not in self.lines:
            self.lines.append(line)

    def trust(self, *steps: str) -> None:
        """Name steps of the argument that no machine checks.

        Args:
            *steps: Each step in words.
        """
        self.trusted += [step for step in steps if step not in self.trusted]

    def shared(self, compute: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """Work something out once for all the claims of one call of `verify`.

        Args:
            compute: A function.
            *arguments: Hashable arguments for it.

        Returns:
            `compute(*arguments)`.
        """
        key = (compute, arguments)
        if key not in self._memory:
            self._memory[key] = compute(*arguments)
        return cast(Shared, self._memory[key])

    def proved(self, summary: str) -> Finding:
        """End as proved, which needs a certified step.

        Args:
            summary: The finding in a sentence or two.

        Returns:
            The `Finding` for the check to return.
        """
        self._require(Kind.CERTIFIED)
        return Finding(Verdict.PROVED, summary)

    def tested(self, summary: str) -> Finding:
        """End as tested, which needs a measured step.

        Args:
            summary: The finding in a sentence or two.

        Returns:
            The `Finding` for the check to return.
        """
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
        """End as refuted, which needs a witness.

        Args:
            summary: The finding in a sentence or two.
            repair: The change that makes the claim true.
            consequence: What the fault means for the paper's main results.
            severity: "typo", "missing hypothesis" or "error".
            same_as: The id of a claim that shows the same fault, so that it counts once.

        Returns:
            The `Finding` for the check to return.
        """
        self._require(Kind.WITNESS)
        if severity is not None and severity not in list(Severity):
            raise SpectralError(f"severity must be one of {', '.join(Severity)}, not {severity!r}.")
        grade = None if severity is None else Severity(severity)
        return Finding(Verdict.REFUTED, summary, repair, consequence, grade, same_as)

    def unchecked(self, reason: str) -> Finding:
        """End without a verdict.

        Args:
            reason: Why there is none.

        Returns:
            The `Finding` for the check to return.
        """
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
    """A statement with its check. `claim` makes one.

    Attributes:
        id: Its name.
        expected: The usual verdict. It only tells a surprise from the usual outcome.
        statement: What is claimed.
        hypotheses: The conditions under which it is claimed.
        check: The function from an `Evidence` to a `Finding`.
    """

    id: str
    expected: Verdict
    statement: str
    hypotheses: tuple[str, ...]
    check: Callable[..., Finding]

    def run(self, **changes: Any) -> Result:
        """Run the check afresh.

        Args:
            **changes: Other values for the constants that the check takes as keywords.

        Returns:
            The `Result`.
        """
        return self._run({}, changes)

    def result(self, memory: Memo) -> Result:
        """Internal: run the check, unless this call of `verify` already has.

        Args:
            memory: What that call has worked out so far.

        Returns:
            The `Result`.
        """
        if self not in memory:
            memory[self] = self._run(memory, {})
        return cast(Result, memory[self])

    def _run(self, memory: Memo, changes: dict[str, Any]) -> Result:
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
    """Make a claim of the function that checks it (docs/verifying.md).

    Args:
        id: The claim's name.
        expected: The verdict that the check should reach.
        statement: What is claimed.
        *hypotheses: The conditions under which it is claimed.

    Returns:
        A decorator that turns a function of an `Evidence` into a `Claim`.
    """
    return lambda check: Claim(id, expected, statement, hypotheses, check)
