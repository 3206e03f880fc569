"""Theorem 2 and the lemmas of its printed proof.

One coordinate of the optimum is seen through a sufficient statistic y ~ N(±m, 1), where the two
candidates lie 2m standard errors apart.
"""

from collections.abc import Callable

import flint
import sympy

from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.positivity import Expression, nonnegatives, reals, units
from spectral.paper.claims.results import Verdict

HALF, QUARTER, EIGHTH = (sympy.Rational(1, n) for n in (2, 4, 8))

GAUSSIAN_MODEL = "Observations are H·w* + N(0, σ²H), independent, with σ > 0 and λ > 0."
TWO_POINTS = "The coordinate is 0 or w, with Tλw² ≤ σ² as in (5.6)."
GAUSSIAN_MASS = "A Gaussian density integrates to 1."
THEOREM_2_SURVIVES = "Theorem 2 survives with its constant, by another proof: see theorem-2."


def bayes_risk(separation: float) -> flint.arb:
    """The least mean squared error for a sign θ = ±1 from y ~ N(θ·separation, 1), as a ball.

    It is exp(−m²/2)·E[1/cosh(m·z)] for a standard normal z.
    """
    m, reach = flint.arb(separation), flint.arb(12)

    def integrand(z: flint.acb, _analytic: bool) -> flint.acb:
        return (-(z * z + m * m) / 2).exp() / (m * z).cosh()

    inside = flint.acb.integral(integrand, -reach, reach).real / (2 * flint.arb.pi()).sqrt()
    outside = (reach / flint.arb(2).sqrt()).erfc()
    return inside + flint.arb(0, outside.upper())


def _least_sum_of_risks() -> flint.arb:
    """For y ~ N(w, 1) with w in {0, 1}: the candidates are ½ ± ½, and a sum is twice a mean."""
    return 2 * bayes_risk(0.5) / 4


def _exponent(y: Expression, mean: Expression, variance: Expression = 1) -> Expression:
    """The logarithm of a Gaussian density, without its constant."""
    return -((y - mean) ** 2) / (2 * variance)


def divergence_exponent(lam: Expression, w: Expression, noise: Expression) -> Expression:
    """Lemma A.1's exponent for one observation."""
    return lam * w**2 / noise


@claim(
    "lemma-A.1",
    Verdict.PROVED,
    "If two optima differ by w in one coordinate, then E_0[(dP_1/dP_0)²] = exp(Tλw²/σ²).",
    GAUSSIAN_MODEL,
)
def lemma_a1(proof: Evidence, exponent: Callable[..., Expression] = divergence_exponent) -> Finding:
    y, u, w, lam, noise = reals("y u w lambda noise")

    def log_density(optimum: Expression) -> Expression:
        return _exponent(y, lam * optimum, noise * lam)

    proof.equal(
        "For one observation p_1²/p_0 is exp(λw²/σ²) times a Gaussian density. "
        "With w = 0 that covers the other coordinates.",
        2 * log_density(u + w) - log_density(u),
        log_density(u + 2 * w) + exponent(lam, w, noise),
    )
    proof.trust(GAUSSIAN_MASS, "The integral over T independent observations is a product.")
    return proof.proved("Complete the square.")


def _certify_bayes_risk(proof: Evidence) -> None:
    plus, minus = nonnegatives("plus minus")
    guess, y, m = reals("guess y m")
    least = 2 * plus * minus / (plus + minus)
    proof.ordered(
        "Where the signs ±1 have densities p and p', every guess has a mean squared error of at "
        "least 2pp'/(p + p').",
        least,
        (plus * (guess - 1) ** 2 + minus * (guess + 1) ** 2) / 2,
    )
    densities = {plus: sympy.exp(_exponent(y, m)), minus: sympy.exp(_exponent(y, -m))}
    proof.equal(
        "For y ~ N(±m, 1) that is φ(y)·exp(−m²/2)/cosh(my).",
        least.subs(densities),
        sympy.exp(_exponent(y, 0) - m**2 / 2) / sympy.cosh(m * y).rewrite(sympy.exp),
    )


@claim(
    "theorem-2",
    Verdict.PROVED,
    "For any algorithm that sees T observations, there are an optimum in the box |w*_i| ≤ w̄_i and "
    "a noise within Assumption 3.1 that give a risk of at least ⅛·Σ min(λ_i·w̄_i², σ²/T).",
    "T ≥ 1. The algorithm may be randomised.",
)
def theorem_2(proof: Evidence, constant: Expression = EIGHTH) -> Finding:
    proof.trust(
        "The worst risk is at least the mean risk under a prior: here independent signs ±w_i, "
        "with λ_i·w_i² = min(λ_i·w̄_i², σ²/T), and Gaussian noise. The printed prior is {0, w_i}.",
        "Under that prior the scaled mean of a coordinate's observations, y ~ N(±m, 1) with "
        "m² = Tλw²/σ² ≤ 1, is sufficient for its sign. The other coordinates and the algorithm's "
        "own randomness are independent of both.",
    )
    _certify_bayes_risk(proof)
    k = nonnegatives("k")
    term_ratio = sympy.factorial(2 * k) / (2**k * sympy.factorial(k))
    proof.ordered(
        "cosh v ≤ exp(v²/2), since the ratio of their Taylor terms starts at 1 and never rises.",
        1,
        sympy.combsimp(term_ratio.subs(k, k + 1) / term_ratio),
    )
    y, m = reals("y"), units("m")
    proof.equal(
        "φ(y)·exp(−m²y²/2) is a Gaussian of variance 1/(1 + m²), so the error is at least "
        "exp(−m²/2)/√(1 + m²).",
        _exponent(y, 0) - (m * y) ** 2 / 2,
        _exponent(y, 0, 1 / (1 + m**2)),
    )
    proof.ordered("m² ≤ 1 and 1 + m² ≤ 2, so that is at least 1/√(2e).", m**2, 1)
    reached = 1 / (8 * flint.arb.const_e()).sqrt()
    proof.certify(
        f"The risk is ½λw² times the error, and 1/√(8e) = {float(reached):.4f} ≥ {constant}.",
        reached >= flint.fmpq(constant.p, constant.q),
    )
    sharp = bayes_risk(1) / 2
    proof.certify(
        f"The exact Bayes risk at m = 1 gives {float(sharp):.12f}, which is larger, as it must be.",
        sharp > reached,
    )
    proof.trust(GAUSSIAN_MASS, "The Taylor series of cosh and exp, and that exp is increasing.")
    return proof.proved(f"By a repaired argument, which gives {float(reached):.4f} for ⅛.")


@claim(
    "lemma-5.7",
    Verdict.UNCHECKED,
    "The minimax risk is at least the least mean risk under the uniform prior on the corners "
    "{0, w_i}, and that risk is a sum over coordinates.",
)
def lemma_5_7(evidence: Evidence) -> Finding:
    return evidence.unchecked("Measure theory (a supremum is at least a mean): nothing to compute.")


@claim(
    "lemma-5.8",
    Verdict.UNCHECKED,
    "Under a fixed prior, a randomised algorithm does no better than the best deterministic one.",
)
def lemma_5_8(evidence: Evidence) -> Finding:
    return evidence.unchecked("Measure theory (Yao's principle): nothing to compute.")


@claim(
    "lemma-5.9",
    Verdict.REFUTED,
    "The least mean risk under the uniform prior on the corners is at least ½·Σ_k λ_k·S_k, where "
    "S_k is the least sum of the two squared errors in a test of coordinate k.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def lemma_5_9(
    evidence: Evidence, printed: Expression = HALF, repaired: Expression = QUARTER
) -> Finding:
    _certify_bayes_risk(evidence)
    least_sum = _least_sum_of_risks()
    left, right = least_sum / 4, least_sum * printed.p / printed.q
    evidence.witness(
        f"With d = T = λ = σ = w = 1, in ball arithmetic, the left side is {float(left):.6f} "
        f"and the right side {float(right):.6f}.",
        left < right,
    )
    d = nonnegatives("d")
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
    )


@claim(
    "lemma-5.10",
    Verdict.REFUTED,
    "An estimate whose mean squared error is at most w²/4 when the coordinate is 0 has one of at "
    "least w²/4 when it is w.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def lemma_5_10(
    evidence: Evidence, printed: Expression = QUARTER, repaired: str = "0.39797"
) -> Finding:
    slope, offset = sympy.Rational(1, 5), sympy.Rational(2, 5)
    at_0, at_1 = ((slope * w + offset - w) ** 2 + slope**2 for w in (0, 1))
    evidence.witness(
        f"For y ~ N(w, 1) the estimate (y + 2)/5 has the errors {at_0} at w = 0 and {at_1} at "
        f"w = 1. Both are below {printed}.",
        at_0 <= printed and at_1 < printed,
    )
    _certify_bayes_risk(evidence)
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
    )


@claim(
    "eq-A.9",
    Verdict.REFUTED,
    "E_0[(dP_1/dP_0)²] = exp(Tλw²/σ²) ≤ 1.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def equation_a9(evidence: Evidence, repaired_exponent: Expression = 1) -> Finding:
    evidence.uses(lemma_a1)
    steps, lam, noise = nonnegatives("T lambda noise")
    largest = sympy.sqrt(noise / (steps * lam))
    value = sympy.exp(steps * divergence_exponent(lam, largest, noise))
    evidence.witness(
        f"Wherever λw̄² ≥ σ²/T, (5.6) takes w² = σ²/(Tλ), and the value is {float(value):.5f}.",
        bool(value > 1),
    )
    evidence.ordered(
        "Repair: the exponent is at most 1 for every w that (5.6) can take.",
        steps * divergence_exponent(lam, largest * units("share"), noise),
        repaired_exponent,
    )
    return evidence.refuted(
        "The value reaches e, not 1.",
        repair="Put ≤ e for ≤ 1.",
        consequence=f"This slip is what breaks Lemma 5.10. {THEOREM_2_SURVIVES}",
    )
