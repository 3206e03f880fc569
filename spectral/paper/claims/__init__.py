"""The paper's statements, each with a check that proves, tests or refutes it."""

from spectral.paper.claims.catalogue import CLAIMS, verify
from spectral.paper.claims.checking import Claim, Evidence, Finding, claim
from spectral.paper.claims.facts import (
    Fact,
    hypothesis,
    naturals,
    nonnegatives,
    reals,
    sequences,
    units,
)
from spectral.paper.claims.notation import NOTATION, momentum_matrix
from spectral.paper.claims.report import markdown, smtlib
from spectral.paper.claims.results import Result, Results, Severity, Verdict

__all__ = [
    "CLAIMS",
    "NOTATION",
    "Claim",
    "Evidence",
    "Fact",
    "Finding",
    "Result",
    "Results",
    "Severity",
    "Verdict",
    "claim",
    "hypothesis",
    "markdown",
    "momentum_matrix",
    "naturals",
    "nonnegatives",
    "reals",
    "sequences",
    "smtlib",
    "units",
    "verify",
]
