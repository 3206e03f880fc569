"""A claim, and the evidence that its check has to gather before it may name a verdict."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from string import Formatter
from typing import Any, NamedTuple, TypeVar, cast

import sympy

from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.paper.claims.deduction import Deduction, Reason
from spectral.paper.claims.facts import (
    Fact,
    Ground,
    StepFailedError,
    hypothesis,
    listed,
    variables_in,
)
from spectral.paper.claims.obligations import NotShownError, Premise, discharged
from spectral.paper.claims.printing import formulas_of, in_full
from spectral.paper.claims.results import Kind, Line, Result, Severity, Verdict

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


class Evidence(Deduction):
    """What a check is given. Each method runs one step, and a step that fails ends the check.

    Args:
        memory: What this call of `verify` has worked out so far.
        hypotheses: The claim's hypotheses.

    Attributes:
        inherited: What the claims that it uses take on trust, each with the claim that does.
        statement: The statement, once `states` has printed it.
        stated: The facts in that statement.
    """

    def __init__(self, memory: Memo, hypotheses: Sequence[Fact] = ()) -> None:
        super().__init__(hypotheses)
        self.inherited: dict[str, str] = {}
        self.statement = ""
        self.stated: tuple[Fact, ...] = ()
        self._memory = memory

    def states(self, template: str, *facts: Fact) -> None:
        """Print the claim's statement from what the proof has derived. `conclusion` hands it on.

        Args:
            template: The statement, with a {} for each fact.
            *facts: Each must be what a step of this proof returned, or a claim that it uses.
        """
        fields = [field for _, *field in Formatter().parse(template) if field[0] is not None]
        prints_each = facts and fields == [["", "", None]] * len(facts)
        if not prints_each or not set(facts) <= set(self.cited(Ground.PROOF)):
            raise StepFailedError("its statement is not made of what the steps derived.")
        self.statement, self.stated = template.format(*map(formulas_of, facts)), facts

    def conclusion(self, other: Claim, *reasons: Reason) -> tuple[Fact, ...]:
        """Rely on another claim, and take up what it states.

        Args:
            other: A claim whose check proves it.
            *reasons: The facts that give those of its hypotheses which this claim does not list.

        Returns:
            The facts in its statement.
        """
        self.uses(other)
        supposed = ()
        if missing := [x for x in other.hypotheses if x not in self.hypotheses]:
            supposed = self._meet(other, missing, reasons).conditions
        stated = other.result(self._memory).facts
        facts = tuple(replace(x, conditions=listed(supposed, x.conditions)) for x in stated)
        self._labels |= dict.fromkeys(facts, other.id)
        return facts

    def _meet(self, other: Claim, hypotheses: Sequence[Fact], reasons: Sequence[Reason]) -> Fact:
        text = f"The hypotheses of {other.id} hold."
        self._require_whole_run(text)
        for needed in hypotheses:
            shared = variables_in(*needed.formulas) & variables_in(*self._supposed)
            if needed.conditions or shared or not needed.formulas:
                self.label(needed)  # only listing it will do
        return self.show(text, [needed.formulas for needed in hypotheses], *reasons)

    @documented
    def certify(self, text: str, holds: bool) -> None:
        """Record what exact arithmetic, or arithmetic with proved errors, says of one case.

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
        """Require that other claims are proved, as a repair does that points to them.

        Args:
            *claims: Claims whose own checks must prove them.
        """
        for other in claims:
            result = other.result(self._memory)
            if result.verdict is not Verdict.PROVED:
                raise StepFailedError(f"it relies on {other.id}, which is not proved.")
            self._definitions.add(result.definitions)
            self.inherited |= zip(result.inherited, result.inherited_from, strict=True)
            self.inherited |= dict.fromkeys(result.trusted, result.id)
        line = Line(Kind.USES, ", ".join(other.id for other in claims))
        if line not in self.lines:
            self.lines.append(line)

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
        """End as proved. Without `states`, what is proved is each fact that no later step cites,
        and the verdict lists it as taken on trust that the claim's words say no more.

        Args:
            summary: The finding in a sentence or two.

        Returns:
            The `Finding` for the check to return.
        """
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

    def _close(self, verdict: Verdict) -> None:
        """What a verdict needs of the proof as a whole."""
        if verdict is Verdict.PROVED and not self.stated:
            cited = {reason for line in self.lines for reason in line.reasons}
            self.stated = tuple(x for x in self.cited(Ground.PROOF) if self.label(x) not in cited)
            if not self.stated:
                raise StepFailedError("no step has derived anything.")
            steps = ", ".join(map(self.label, self.stated))
            self.trust(f"The statement's words say no more than the formulas of {steps}.")
        if self.cited(Ground.PROOF):
            self._require_consistent_hypotheses()

    def _require_consistent_hypotheses(self) -> None:
        """As written, in each case that a step cited, and with all variables at 0 or at 1."""
        cases = [*self.hypotheses, *self._cases_assumed]
        for general in self.hypotheses:
            if variables := variables_in(*general.formulas, *general.conditions):
                for value in (0, 1):
                    with suppress(TypeError):  # sympy's refusal to compare at a pole
                        cases.append(general.at(dict.fromkeys(variables, value)))
        try:
            discharged([Premise(x, y.conditions) for y in cases for x in y.formulas], sympy.false)
        except NotShownError as reason:
            if str(reason):
                raise StepFailedError(f"as {reason}, its hypotheses may be at odds.") from None
        else:
            raise StepFailedError("its hypotheses contradict each other.")

    def _record(self, kind: Kind, text: str, holds: bool) -> None:
        if not holds:
            raise StepFailedError(text)
        self.lines.append(Line(kind, text))

    def _require(self, kind: Kind) -> None:
        if not any(line.kind is kind for line in self.lines):
            raise StepFailedError(f"the verdict needs a line of evidence of the kind '{kind}'")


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
    hypotheses: tuple[Fact, ...]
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
        evidence = Evidence(memory, self.hypotheses)
        try:
            finding = self.check(evidence, **changes)
            evidence._close(finding.verdict)
        except (SpectralError, ArithmeticError) as failure:
            evidence.lines.append(Line(Kind.FAILED, str(failure)))
            finding = evidence.unchecked(f"The check failed: {failure}")
        trusted = tuple(map(in_full, evidence.cited(Ground.TRUST)))
        inherited = {x: source for x, source in evidence.inherited.items() if x not in trusted}
        return Result(
            id=self.id,
            expected=self.expected,
            statement=evidence.statement or self.statement,
            hypotheses=tuple(map(in_full, self.hypotheses)),
            evidence=tuple(evidence.lines),
            trusted=trusted,
            inherited=tuple(inherited),
            inherited_from=tuple(inherited.values()),
            facts=evidence.stated,
            definitions=evidence._definitions.equations,
            **finding._asdict(),
        )


def claim(
    id: str, expected: Verdict, statement: str, *hypotheses: Fact | str
) -> Callable[[Callable[..., Finding]], Claim]:
    """Make a claim of the function that checks it (docs/verifying.md).

    Args:
        id: The claim's name.
        expected: The verdict that the check should reach.
        statement: What is claimed.
        *hypotheses: The conditions under which it is claimed, from `hypothesis` or in words.

    Returns:
        A decorator that turns a function of an `Evidence` into a `Claim`.
    """
    conditions = tuple(hypothesis(x) if isinstance(x, str) else x for x in hypotheses)
    return lambda check: Claim(id, expected, statement, conditions, check)
