"""What checking a claim returns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any, overload

from spectral.display import Tabular


class Verdict(StrEnum):
    PROVED = "proved"
    TESTED = "tested"
    REFUTED = "refuted"
    UNCHECKED = "unchecked"


class Severity(StrEnum):
    """How much of the paper a refuted statement takes with it. One question decides: what is the
    least change that makes it true?

    A typo: correct a symbol, sign, index or constant, and everything that the paper draws from the
    statement follows as printed. A missing hypothesis: add a condition that the paper's own uses
    of it meet, and it holds as printed. An error: neither is enough, so a stated result, or the
    argument for one, has to change.
    """

    ERROR = "error"
    MISSING_HYPOTHESIS = "missing hypothesis"
    TYPO = "typo"

    def counted(self, count: int) -> str:
        plural = "missing hypotheses" if self is Severity.MISSING_HYPOTHESIS else f"{self}s"
        return f"{count} {self if count == 1 else plural}"


class Kind(StrEnum):
    """What sort of support one line of evidence gives."""

    CERTIFIED = "certified"
    USES = "uses"
    MEASURED = "measured"
    WITNESS = "witness"
    FAILED = "failed"


@dataclass(frozen=True)
class Line:
    kind: Kind
    text: str


@dataclass(frozen=True, repr=False)
class Result:
    """A claim with the verdict that its check reached, and the one that it should reach."""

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
    """The id of a claim that shows the same fault."""
    inherited: tuple[str, ...] = ()
    """The further steps that the claims it uses take on trust."""
    formulas: tuple[Any, ...] = ()
    """The certified sympy expressions that the statement was printed from."""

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
        failed = any(line.kind is Kind.FAILED for line in self.evidence)
        return self.verdict is self.expected and not failed

    def sections(self) -> dict[str, list[str]]:
        """The whole account as lists of sentences by heading, without the empty ones."""
        sections = {
            "Statement": [self.statement],
            "Hypotheses": list(self.hypotheses),
            "Repair": [self.repair],
            "Main results": [self.consequence],
            "Evidence": [f"{line.kind}: {line.text}" for line in self.evidence],
            "Taken on trust": list(self.trusted),
            "Taken on trust by the claims that it uses": list(self.inherited),
        }
        return {heading: texts for heading, texts in sections.items() if any(texts)}

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(replace(self, formulas=()))
        del fields["formulas"]
        return fields | {"as_expected": self.as_expected, "trusted_steps": self.trusted_steps}

    def __repr__(self) -> str:
        lines = [f"{self.id}: {self.verdict}. {self.remark}"]
        for heading, texts in self.sections().items():
            lines += [heading, *(f"  {text}" for text in texts)]
        return "\n".join(lines)


class Results(Tabular, Sequence[Result]):
    """Results in the order asked for. They print as a table."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._results = tuple(results)
        self.notes = (self.tally,)

    @property
    def as_expected(self) -> bool:
        return all(result.as_expected for result in self)

    @property
    def tally(self) -> str:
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
