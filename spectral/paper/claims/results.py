"""What checking a claim returns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, overload

from spectral.display import Tabular


class Verdict(StrEnum):
    PROVED = "proved"
    TESTED = "tested"
    REFUTED = "refuted"
    UNCHECKED = "unchecked"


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
        }
        return {heading: texts for heading, texts in sections.items() if any(texts)}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"as_expected": self.as_expected}

    def __repr__(self) -> str:
        lines = [f"{self.id}: {self.verdict}. {self.summary}"]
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
        text = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
        surprises = ", ".join(result.id for result in self if not result.as_expected)
        return f"{text}. Not as expected: {surprises}." if surprises else f"{text}."

    def columns(self) -> dict[str, Any]:
        names = ("id", "verdict", "summary")
        return {name: [str(getattr(result, name)) for result in self] for name in names}

    def __repr__(self) -> str:
        width = max((len(result.id) for result in self), default=0)
        rows = [f"{result.id:{width}}  {result.verdict:9}  {result.summary}" for result in self]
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
