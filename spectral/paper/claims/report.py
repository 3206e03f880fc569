"""Results as a Markdown page, such as docs/verdicts.md, and their steps as SMT-LIB."""

import re

from spectral.paper.claims.notation import NOTATION
from spectral.paper.claims.results import Result, Results

INTRODUCTION = """\
# Verdicts on the paper

The statements of *The Optimality of (Accelerated) SGD for High-Dimensional Quadratic
Optimization*, each with the outcome of its check. `spectral verify --markdown FILE` writes this
page, and [Verifying the paper](verifying.md) says what the verdicts mean."""


def markdown(results: Results) -> str:
    """Write verdicts as a page, such as docs/verdicts.md.

    Args:
        results: What `verify` returned.

    Returns:
        The page's Markdown.
    """
    rows = [f"| {_link(r)} | {r.verdict} | {_plain(r.remark)} |" for r in results]
    table = "\n".join(["| Claim | Verdict | In short |", "|---|---|---|", *rows])
    blocks = [INTRODUCTION, results.tally, table, "## Notation", _plain(NOTATION)]
    for result in results:
        blocks += [f"## {result.id}", f"**{result.verdict.title()}.** {_plain(result.remark)}"]
        blocks += [_section(heading, texts) for heading, texts in result.sections().items()]
    return "\n\n".join(blocks) + "\n"


def smtlib(results: Results) -> str:
    """Write the steps of these claims for an SMT solver, such as z3.

    Args:
        results: What `verify` returned.

    Returns:
        A script that echoes each step's label, and asks its questions. Every answer should be
        `unsat`.
    """
    scripts = [
        f'; {line}\n(echo "{result.id} {line.label}")\n'
        + "".join(f"{obligation.smtlib()}(reset)\n" for obligation in line.obligations)
        for result in results
        for line in result.evidence
        if line.obligations
    ]
    return "\n".join(scripts)


def _section(heading: str, texts: list[str]) -> str:
    if len(texts) == 1:
        return f"**{heading}.** {_plain(texts[0])}"
    return "\n".join([f"**{heading}**", "", *(f"- {_plain(text)}" for text in texts)])


def _link(result: Result) -> str:
    anchor = result.id.lower().replace(".", "")
    return f"[{result.id}](#{anchor})"


def _plain(text: str) -> str:
    """Formulas are full of characters that Markdown would read as markup."""
    return re.sub(r"([*_|~]|<(?! ))", r"\\\1", text)
