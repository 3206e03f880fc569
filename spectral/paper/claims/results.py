"""What checking a claim returns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from operator import itemgetter
from typing import Any, overload

from spectral.display import Tabular
from spectral.paper.claims.facts import Fact
from spectral.paper.claims.obligations import Obligation
from spectral.theory.exact import Expr


class Verdict(StrEnum):
    """The outcome of checking a statement.

    Attributes:
        PROVED: It follows from its hypotheses and any steps on trust, for all parameters.
        TESTED: Numerical checks found nothing against it.
        REFUTED: A case contradicts it.
        UNCHECKED: It has no check, or its check failed.
    """

    PROVED = "proved"
    TESTED = "tested"
    REFUTED = "refuted"
    UNCHECKED = "unchecked"


class Severity(StrEnum):
    """How much of the paper a refuted statement takes with it, by the least change that mends it.

    Attributes:
        ERROR: Neither change below is enough, so a stated result or its argument has to change.
        MISSING_HYPOTHESIS: It holds as printed under a condition that the paper's own uses of it
            meet.
        TYPO: With a symbol, sign, index or constant corrected, all that the paper draws from it
            follows as printed.
    """

    ERROR = "error"
    MISSING_HYPOTHESIS = "missing hypothesis"
    TYPO = "typo"

    def counted(self, count: int) -> str:
        """Internal: a count of such faults in words.

        Args:
            count: How many.

        Returns:
            Text such as "2 typos".
        """
        plural = "missing hypotheses" if self is Severity.MISSING_HYPOTHESIS else f"{self}s"
        return f"{count} {self if count == 1 else plural}"


class Kind(StrEnum):
    """What sort of support one line of evidence gives.

    Attributes:
        CERTIFIED: A fact that exact arithmetic, or arithmetic with proved error bounds, decided.
        DEFINED: What a symbol stands for.
        USES: Reliance on other claims, which are proved.
        MEASURED: A numerical comparison.
        WITNESS: A case against the claim.
        FAILED: A step that did not hold.
    """

    CERTIFIED = "certified"
    DEFINED = "defined"
    USES = "uses"
    MEASURED = "measured"
    WITNESS = "witness"
    FAILED = "failed"


@dataclass(frozen=True)
class Line:
    """One step of a check.

    Attributes:
        kind: The sort of support that it gives.
        text: The step in words.
        label: What later steps call it, such as "S3".
        formula: The formula that it derived or defined, as text.
        reasons: The labels of what it was derived from.
        obligations: The questions about polynomials that it came down to.
    """

    kind: Kind
    text: str
    label: str = ""
    formula: str = ""
    reasons: tuple[str, ...] = ()
    obligations: tuple[Obligation, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        formula = self.formula and f"⟦{self.formula}⟧"
        reasons = f"from {', '.join(self.reasons)}" if self.reasons else ""
        return " ".join(filter(None, [self.label, f"{self.kind}:", self.text, formula, reasons]))


@dataclass(frozen=True, repr=False)
class Result:
    """A claim with the verdict that its check reached, and the one that it should reach.

    Attributes:
        id: The claim's name, such as "lemma-B.1".
        verdict: What the check found.
        expected: What it usually finds.
        summary: The finding in a sentence or two.
        statement: What is claimed.
        hypotheses: The conditions under which it is claimed.
        evidence: The steps that the check ran.
        trusted: The steps of the argument that no machine checks.
        repair: For a refuted claim, the change that makes it true.
        consequence: For a refuted claim, what that means for the paper's main results.
        severity: For a refuted claim, how grave the fault is.
        same_as: The id of a claim that shows the same fault, if there is one.
        inherited: The further steps that the claims it uses take on trust.
        inherited_from: For each of those, a claim whose verdict shows it in its place.
        facts: The derived facts that the statement was printed from.
        definitions: The sympy equations that define sequences, here and in the claims that it uses.
    """

    id: str
    verdict: Verdict
    expected: Verdict
    summary: str
    statement: str
    hypotheses: tuple[str, ...]
    evidence: tuple[Line, ...]
    trusted: tuple[str, ...]
    repair: str = ""
    consequence: str = ""
    severity: Severity | None = None
    same_as: str = ""
    inherited: tuple[str, ...] = ()
    inherited_from: tuple[str, ...] = ()
    facts: tuple[Fact, ...] = ()
    definitions: tuple[Expr, ...] = ()

    @property
    def formulas(self) -> tuple[Expr, ...]:
        """Each of `facts` as one sympy formula."""
        return tuple(fact.whole for fact in self.facts)

    @property
    def trusted_steps(self) -> int:
        """How many different steps no machine checks, here and in the claims that it uses."""
        return len(self.trusted) + len(self.inherited)

    @property
    def remark(self) -> str:
        """The summary, with the severity of a refutation or the trust that any other needs."""
        if self.severity:
            same = f", the same as {self.same_as}" if self.same_as else ""
            return f"{self.summary} ({self.severity.capitalize()}{same}.)"
        if self.verdict is Verdict.PROVED or self.trusted_steps:
            plural = "" if self.trusted_steps == 1 else "s"
            return f"{self.summary} ({self.trusted_steps} step{plural} on trust.)"
        return self.summary

    @property
    def as_expected(self) -> bool:
        """Whether the verdict is the expected one, and no step failed."""
        failed = any(line.kind is Kind.FAILED for line in self.evidence)
        return self.verdict is self.expected and not failed

    def sections(self) -> dict[str, list[str]]:
        """The whole account of the check.

        Returns:
            Lists of sentences by heading, without the empty ones.
        """
        sections = {
            "Statement": [self.statement],
            "Hypotheses": _numbered("H", self.hypotheses),
            "Repair": [self.repair],
            "Main results": [self.consequence],
            "Evidence": [str(line) for line in self.evidence],
            "Taken on trust": _numbered("T", self.trusted),
            "Taken on trust by the claims that it uses": [
                f"In {source}: {text}"
                for source, text in sorted(
                    zip(self.inherited_from, self.inherited, strict=True), key=itemgetter(0)
                )
            ],
        }
        return {heading: texts for heading, texts in sections.items() if any(texts)}

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            Every field that holds no sympy formulas, with `as_expected` and `trusted_steps`.
        """
        return _plain(self, but=("facts", "definitions")) | {
            "evidence": tuple(_plain(line, but=("obligations",)) for line in self.evidence),
            "as_expected": self.as_expected,
            "trusted_steps": self.trusted_steps,
        }

    def __repr__(self) -> str:
        lines = [f"{self.id}: {self.verdict}. {self.remark}"]
        for heading, texts in self.sections().items():
            lines += [heading, *(f"  {text}" for text in texts)]
        return "\n".join(lines)


def _numbered(letter: str, texts: Sequence[str]) -> list[str]:
    return [f"{letter}{number} {text}" for number, text in enumerate(texts, 1)]


def _plain(record: Line | Result, but: tuple[str, ...]) -> dict[str, Any]:
    return {x.name: getattr(record, x.name) for x in fields(record) if x.name not in but}


class Results(Tabular, Sequence[Result]):
    """A sequence with a `Result` for each claim, in the order asked for. It prints as a table.

    Args:
        results: The entries.

    Attributes:
        notes: The tally.
    """

    def __init__(self, results: Sequence[Result]) -> None:
        self._results = tuple(results)
        self.notes = (self.tally,)

    @property
    def as_expected(self) -> bool:
        """Whether every claim reached its expected verdict."""
        return all(result.as_expected for result in self)

    @property
    def tally(self) -> str:
        """A sentence that counts the verdicts, and names any that were not expected."""
        counts = Counter(result.verdict for result in self)
        parts = {verdict: f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]}
        faults = Counter({r.same_as or r.id: r.severity for r in self}.values())
        if graded := [grade.counted(faults[grade]) for grade in Severity if faults[grade]]:
            parts[Verdict.REFUTED] += f" ({', '.join(graded)})"
        text = ", ".join(parts.values())
        surprises = ", ".join(result.id for result in self if not result.as_expected)
        return f"{text}. Not as expected: {surprises}." if surprises else f"{text}."

    def columns(self) -> dict[str, Any]:
        names = ("id", "verdict", "summary")
        return {name: [str(getattr(result, name)) for result in self] for name in names} | {
            "severity": [str(result.severity or "") for result in self],
            "trusted_steps": [result.trusted_steps for result in self],
        }

    def __repr__(self) -> str:
        width = max((len(result.id) for result in self), default=0)
        rows = [f"{result.id:{width}}  {result.verdict:9}  {result.remark}" for result in self]
        return "\n".join([*rows, self.tally])

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]
