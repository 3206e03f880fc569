"""From a bound on each mode to a bound on the run."""

from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.facts import Fact, total
from spectral.theory.exact import Expr


def weighted(
    proof: Evidence, part: Expr, weight: Expr, mode: Fact, term: Expr, parts: Fact = setting.BY_MODE
) -> Fact:
    """Bound the bias or the variance by Σ `term`, given the same bound on a mode's B or V."""
    (known,) = mode.formulas
    each = proof.summed("Sum over the modes.", known.func(weight * known.lhs / 2, term), mode)
    return proof.show("That is this part of the risk.", known.func(part, total(term)), parts, each)
