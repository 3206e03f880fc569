"""Sums over the modes i = 1, 2, …, d of terms that are flat up to a knee, and then fall."""

import sympy

from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.deduction import Reason
from spectral.paper.claims.facts import Fact, positives, total, trusted
from spectral.paper.claims.notation import DIM, MODE, either
from spectral.theory.exact import Expr

_KNEE, _DECAY = positives("k p")


def _shape(knee: Expr, decay: Expr) -> Expr:
    return either(knee >= MODE, 1, (knee / MODE) ** decay)


_AREA = trusted(
    "The sum over i ≥ 1 of a falling function is at most its integral from 0.",
    total(_shape(_KNEE, _DECAY)) <= _KNEE + _KNEE / (_DECAY - 1),
    given=_DECAY > 1,
)


def sum_about_knee(
    proof: Evidence,
    early: Fact,
    late: Fact,
    *reasons: Fact,
    knee: Expr,
    decay: Expr,
    size: Expr,
) -> Fact:
    """Σ term ≤ size·decay/(decay − 1), from two bounds on a term that are products of powers.

    `early` must give size/knee up to the knee, and `late` that times (knee/i)^decay past it.
    """
    (bounded,), k, most = early.formulas, proof.let("k", knee), proof.let("S", size)
    term, height = bounded.lhs, most() / k()
    goal, cases = term <= height * _shape(k(), decay), []
    for side, case, fact, bound in (
        ("Up to the knee k", MODE <= k(), early, height),
        ("Past it", MODE > k(), late, height * (k() / MODE) ** decay),
    ):
        with proof.suppose(case):
            powers = proof.by_logarithms(
                f"{side}, compare powers.", fact.bound <= bound, k, most, *reasons
            )
            cases.append(proof.show("That bounds the term.", goal, fact, powers))
    each = proof.summed("Sum over the modes.", goal, *cases)
    area, factor = _AREA.at({_KNEE: k(), _DECAY: decay}), decay / (decay - 1)
    whole = proof.show(
        "So the sum is of the size S.", total(term) <= factor * most(), each, area, *reasons
    )
    return proof.show("Written out.", total(term) <= factor * size, whole, most, *reasons)


def sum_over_range(proof: Evidence, mode: Fact, low: Expr, length: Expr, *reasons: Reason) -> Fact:
    """Σ term ≥ bound·length/2, from term ≥ bound for the modes from `low` to `low + length`."""
    (bounded,), inside = mode.formulas, either(sympy.And(MODE > low, MODE <= low + length), 1, 0)
    each = proof.summed("Count those modes alone.", bounded.lhs >= bounded.rhs * inside, mode)
    with proof.suppose(length >= 1, low + length <= DIM):
        count = proof.trust(
            "An interval of a length of 1 or more holds a whole number, and less than 1 is lost.",
            *(total(inside) >= 1, total(inside) >= length - 1),
        )
    enough = proof.show("There are enough of them.", total(inside) >= length / 2, count, *reasons)
    return proof.show(
        "So the sum is large.", total(bounded.lhs) >= bounded.rhs * length / 2, each, enough
    )
