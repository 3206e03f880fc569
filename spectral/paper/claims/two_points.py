"""The lemmas of Theorem 2's printed proof that are false as they stand."""

import flint
import sympy
from sympy import exp

from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import naturals, nonnegatives, reals
from spectral.paper.claims.gaussians import bayes_risk, certify_bayes_risk
from spectral.paper.claims.lower_bound import GAUSSIAN_MODEL, LOG_DIVERGENCE, lemma_a1
from spectral.paper.claims.notation import HALF, LEVEL, SIGNAL
from spectral.paper.claims.results import Severity, Verdict
from spectral.theory.exact import Expr

QUARTER = sympy.Rational(1, 4)
TWO_POINTS = "The coordinate is 0 or w, with Tλw² ≤ σ² as in (5.6)."
THEOREM_2_SURVIVES = "Theorem 2 survives with its constant, by another proof: see theorem-2."


def _least_sum_of_risks() -> flint.arb:
    """For y ~ N(w, 1) with w in {0, 1}: the candidates are ½ ± ½, and a sum is twice a mean."""
    return 2 * bayes_risk(0.5) / 4


@claim(
    "lemma-5.9",
    Verdict.REFUTED,
    "The least mean risk under the uniform prior on the corners is at least ½·Σ_k λ_k·S_k, where "
    "S_k is the least sum of the two squared errors in a test of coordinate k.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def lemma_5_9(evidence: Evidence, printed: Expr = HALF, repaired: Expr = QUARTER) -> Finding:
    certify_bayes_risk(evidence)
    least_sum = _least_sum_of_risks()
    left, right = least_sum / 4, least_sum * printed.p / printed.q
    evidence.witness(
        f"With d = T = λ = σ = w = 1, in ball arithmetic, the left side is {float(left):.6f} "
        f"and the right side {float(right):.6f}.",
        left < right,
    )
    d = naturals("d")
    evidence.equal(
        "Repair: the risk's ½, times 2^(d−1) pairs of corners, times a corner's mass 2^−d, is ¼.",
        HALF * 2 ** (d - 1) / 2**d,
        repaired,
    )
    evidence.trust("An infimum of a sum is at least the sum of the infima.")
    return evidence.refuted(
        f"A factor 2 is lost: {float(left):.6f} is not ≥ {float(right):.6f}.",
        repair="Put ¼ for ½ on the right.",
        consequence=f"With Lemma 5.10 repaired too, the printed proof gives {float(left):.4f} in "
        f"the place of ⅛. {THEOREM_2_SURVIVES}",
        severity=Severity.ERROR,
    )


@claim(
    "lemma-5.10",
    Verdict.REFUTED,
    "An estimate whose mean squared error is at most w²/4 when the coordinate is 0 has one of at "
    "least w²/4 when it is w.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def lemma_5_10(evidence: Evidence, printed: Expr = QUARTER, repaired: str = "0.39797") -> Finding:
    slope, offset = sympy.Rational(1, 5), sympy.Rational(2, 5)
    at_0, at_1 = ((slope * w + offset - w) ** 2 + slope**2 for w in (0, 1))
    evidence.witness(
        f"For y ~ N(w, 1) the estimate (y + 2)/5 has the errors {at_0} at w = 0 and {at_1} at "
        f"w = 1. Both are below {printed}.",
        at_0 <= printed and at_1 < printed,
    )
    certify_bayes_risk(evidence)
    least_sum = _least_sum_of_risks()
    evidence.certify(
        f"Repair: at Tλw² = σ² the least sum of the two errors is {float(least_sum):.8f}·w², in "
        "ball arithmetic.",
        least_sum >= flint.arb(repaired),
    )
    evidence.trust("A smaller Tλw²/σ² cannot help, since an estimator is free to add noise.")
    return evidence.refuted(
        f"One estimator has the error {at_1}, below ¼, at both points.",
        repair=f"The two errors sum to at least {repaired}·w².",
        consequence=THEOREM_2_SURVIVES,
        severity=Severity.ERROR,
    )


@claim(
    "eq-A.9",
    Verdict.REFUTED,
    "E_0[(dP_1/dP_0)²] = exp(Tλw²/σ²) ≤ 1.",
    GAUSSIAN_MODEL,
    setting.SOME_NOISE,
    TWO_POINTS,
)
def equation_a9(evidence: Evidence, repaired_exponent: Expr = 1) -> Finding:
    (divergence,) = evidence.conclusion(lemma_a1)
    value = exp(divergence.bound.subs(SIGNAL, LEVEL))
    evidence.witness(
        f"Wherever λw̄² ≥ σ²/T, (5.6) takes w² = σ²/(Tλ), and the value is {float(value):.5f}.",
        bool(value > 1),
    )
    evidence.show(
        "Repair: the exponent is at most 1 for every w that (5.6) can take.",
        LOG_DIVERGENCE <= repaired_exponent,
        divergence,
        given=SIGNAL <= LEVEL,
    )
    return evidence.refuted(
        "The value reaches e, not 1.",
        repair="Put ≤ e for ≤ 1.",
        consequence=f"This slip is what breaks Lemma 5.10. {THEOREM_2_SURVIVES}",
        severity=Severity.ERROR,
        same_as=lemma_5_10.id,
    )


@claim(
    "eq-A.10",
    Verdict.REFUTED,
    "If g = p_1/(p_1 + c·p_0) has E_0[g²] = ¼, and (A.9) holds, then E_1[g] ≤ ¼.",
    "H is positive semidefinite, as in Lemma 5.10.",
)
def equation_a10(evidence: Evidence, printed: Expr = QUARTER, repaired: Expr = HALF) -> Finding:
    density = nonnegatives("density")
    g = density / (density + density)
    evidence.witness(
        f"With λ = 0 the two laws are the same, so (A.9) holds. Then c = 1 gives g = {g} "
        f"everywhere, E_0[g²] = {g**2} and E_1[g] = {g}.",
        g**2 == QUARTER and g > printed,
    )
    mean = reals("E_1[g]")
    evidence.show(
        "Repair: the line before gives E_1[g]² ≤ ¼. The last line then has what Lemma 5.10 states.",
        [mean <= repaired, (1 - mean) ** 2 >= QUARTER],
        given=mean**2 <= QUARTER,
    )
    return evidence.refuted(
        f"A square root is missed: {g} is not ≤ {printed}.",
        repair="Put ½ for ¼, and ≥ for > in the last line.",
        consequence="None of its own. Lemma 5.10 fails through (A.9).",
        severity=Severity.TYPO,
    )
