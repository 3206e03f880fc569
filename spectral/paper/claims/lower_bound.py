"""Theorem 2 and the lemmas of its printed proof.

One coordinate of the optimum is seen through a sufficient statistic y ~ N(±m, 1), where the two
candidates lie 2m standard errors apart.
"""

import math
from collections.abc import Callable

import flint
import sympy

from spectral.paper import bounds
from spectral.paper.claims import ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import LAMBDA, RUN, SIGMA, TARGET
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.results import Severity, Verdict
from spectral.theory.exact import Expr

HALF, QUARTER = sympy.Rational(1, 2), sympy.Rational(1, 4)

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


def _exponent(y: Expr, mean: Expr, variance: Expr = 1) -> Expr:
    """The logarithm of a Gaussian density, without its constant."""
    return -((y - mean) ** 2) / (2 * variance)


def divergence_exponent(lam: Expr, w: Expr, noise: Expr) -> Expr:
    """Lemma A.1's exponent for one observation."""
    return lam * w**2 / noise


@claim(
    "lemma-A.1",
    Verdict.PROVED,
    "The χ² divergence between two optima that differ in one coordinate.",
    GAUSSIAN_MODEL,
)
def lemma_a1(proof: Evidence, exponent: Callable[..., Expr] = divergence_exponent) -> Finding:
    y, u = reals("y u")

    def log_density(optimum: Expr) -> Expr:
        return _exponent(y, LAMBDA * optimum, SIGMA**2 * LAMBDA)

    total = proof.equal(
        "For one observation p_1²/p_0 is a constant times a Gaussian density, and T of them give "
        "its T-th power. With w = 0 that covers the other coordinates.",
        RUN.steps * (2 * log_density(u + TARGET) - log_density(u) - log_density(u + 2 * TARGET)),
        RUN.steps * exponent(LAMBDA, TARGET, SIGMA**2),
    )
    proof.states(
        "If two optima differ by w in one coordinate, then E_0[(dP_1/dP_0)²] = exp({}).", total
    )
    proof.trust(GAUSSIAN_MASS, "The integral over T independent observations is a product.")
    return proof.proved("Complete the square.")


def _certify_bayes_risk(proof: Evidence) -> Callable[[Expr, Expr], Expr]:
    """Returns what y adds to the least error, as a function of y and m, less a factor 1/√(2π)."""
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
    closed = sympy.exp(_exponent(y, 0) - m**2 / 2) / sympy.cosh(m * y)
    proof.equal(
        "For y ~ N(±m, 1) that is φ(y)·exp(−m²/2)/cosh(my).",
        least.subs(densities),
        closed.rewrite(sympy.exp),
    )
    return lambda at, separation: closed.subs({y: at, m: separation})


@claim(
    "lemma-5.7",
    Verdict.PROVED,
    "An algorithm's worst risk is at least its mean risk under the uniform prior on finitely many "
    "optima, such as the corners {0, w_i}, and that risk is a sum over coordinates.",
)
def lemma_5_7(proof: Evidence, constant: Expr = 1) -> Finding:
    worst = nonnegatives("worst")
    proof.induction(
        "The risks at n optima sum to at most n times the worst.",
        start=0,
        step=lambda total, _: total + worst * units("share"),
        low=lambda _: 0,
        high=lambda count: constant * count * worst,
    )
    proof.trust("In the eigenbasis of H the risk is ½·Σ λ·(ŵ − w)², and expectation is linear.")
    return proof.proved("A mean is at most a maximum.")


@claim(
    "lemma-5.8",
    Verdict.PROVED,
    "Under a fixed prior, a randomised algorithm does no better than the best deterministic one.",
)
def lemma_5_8(proof: Evidence, constant: Expr = 1) -> Finding:
    best, excess, chance = nonnegatives("best excess chance")
    proof.induction(
        "Each seed gives a deterministic algorithm. Over any number of seeds, their risks weighted "
        "by their chances sum to at least the best risk times the total chance.",
        start=0,
        step=lambda lead, _: lead + chance * (best + excess) - chance * constant * best,
        low=lambda _: 0,
    )
    proof.trust("An expectation over seeds is a limit of such sums, and commutes with the prior's.")
    return proof.proved("A mean is at least a minimum.")


def _certify_sign_test(proof: Evidence) -> Expr:
    """T observations of a coordinate ±w are one y ~ N(±m, 1). Returns m."""
    seen, total = reals("seen total")
    mean, variance = LAMBDA * TARGET, SIGMA**2 * LAMBDA
    evidence = _exponent(seen, mean, variance) - _exponent(seen, -mean, variance)
    after = proof.closed_form(
        "With Gaussian noise, t observations N(±λw, σ²λ) of a coordinate have the log-likelihood "
        "ratio 2w·S/σ². Their sum S has the mean ±tλw and the variance tσ²λ.",
        start=sympy.zeros(3, 1),
        step=lambda state: state + sympy.Matrix([evidence, mean, variance]),
        formula=lambda t, s: sympy.Matrix([2 * TARGET * s / SIGMA**2, t * mean, t * variance]),
        first=(0, 0),
        advance=lambda t, s: (t + 1, s + seen),
    )
    ratio, centre, spread = after(RUN.steps, total)
    y, m = total / sympy.sqrt(spread), centre / sympy.sqrt(spread)
    proof.equal(
        "So y = S/√(Tσ²λ) ~ N(±m, 1), with m² = Tλw²/σ², has the same ratio as all T of them.",
        _exponent(y, m) - _exponent(y, -m),
        ratio,
    )
    proof.trust(
        "A sum of independent Gaussians is Gaussian. The best guess of a sign depends on the "
        "observations only through their likelihood ratio, to which other coordinates add nothing."
    )
    return m


def _certify_least_error(proof: Evidence) -> Expr:
    """Returns a fraction below the mean squared error of any guess of the sign, for |m| ≤ 1."""
    integrand = _certify_bayes_risk(proof)
    k = nonnegatives("k")
    term_ratio = sympy.factorial(2 * k) / (2**k * sympy.factorial(k))
    proof.ordered(
        "cosh v ≤ exp(v²/2), since the ratio of their Taylor terms starts at 1 and never rises.",
        1,
        sympy.combsimp(term_ratio.subs(k, k + 1) / term_ratio),
    )
    y, m = reals("y"), units("m")
    precision = 1 + m**2

    def error(separation: Expr, exp: Callable[..., Expr]) -> Expr:
        """The square of the bound."""
        return exp(-(separation**2)) / (1 + separation**2)

    smaller = integrand(y, m).replace(sympy.cosh, lambda v: sympy.exp(v**2 / 2))
    density_squared = precision * sympy.exp(2 * _exponent(y, 0, 1 / precision))
    squared = proof.equal(
        "That leaves exp(−m²/2)/√(1 + m²) times a Gaussian density of variance 1/(1 + m²).",
        smaller**2 / density_squared,
        error(m, sympy.exp),
    )
    proof.ordered("That factor falls as |m| grows.", sympy.simplify(squared.diff(m) / squared), 0)
    reached, scale = error(flint.arb(1), flint.arb.exp).sqrt(), 10**4
    below = math.floor(float(reached) * scale)
    proof.certify(
        f"At m = 1 it is 1/√(2e) ≥ {below / scale}, in ball arithmetic. The exact least error, "
        f"{float(bayes_risk(1)):.12f}, is larger, as it must be.",
        flint.fmpq(below, scale) <= reached < bayes_risk(1),
    )
    proof.trust(GAUSSIAN_MASS, "The Taylor series of cosh and exp.")
    return sympy.Rational(below, scale)


@claim(
    "theorem-2",
    Verdict.PROVED,
    "No algorithm has a risk below `bounds.theorem2` on every optimum in a box.",
    "T ≥ 1. The algorithm may be randomised.",
)
def theorem_2(proof: Evidence) -> Finding:
    proof.uses(lemma_5_7, lemma_5_8)
    m, error = _certify_sign_test(proof), _certify_least_error(proof)
    (guess, sign), share = reals("guess sign"), units("share")
    weight = proof.equal(
        "An estimate g·w of the coordinate θ·w has the risk ½λw²·(g − θ)².",
        LAMBDA * (guess * TARGET - sign * TARGET) ** 2 / 2 / (guess - sign) ** 2,
        LAMBDA * TARGET**2 / 2,
    )
    signal, level = LAMBDA * ties.BOX**2, SIGMA**2 / RUN.steps
    chosen = sympy.Min(signal, level)
    prior = {TARGET**2: chosen / LAMBDA}
    proof.ordered(
        "Let the prior be independent signs ±w, with λw² = min(λw̄², σ²/T), where the paper has "
        "{0, w}. It is inside the box.",
        TARGET**2,
        ties.BOX**2,
        where=prior | {chosen: signal * share},
    )
    below_level = prior | {chosen: level * share}
    proof.ordered("It has m² ≤ 1.", m**2, 1, where=below_level)
    total = proof.summed(
        f"So each coordinate's mean risk is at least {float(error / 2)}·λw², which is at least "
        "its term of the bound.",
        bounds.least_risk(signal, level, sympy.Min),
        weight * error,
        where=below_level,
    ).low
    proof.states(
        "For any algorithm that sees T observations, there are an optimum in the box |w| ≤ w̄ "
        "and a "
        "noise within Assumption 3.1 that give a risk of at least {}.",
        total,
    )
    ties.lower_bound(proof, bounds.theorem2, total)
    return proof.proved(f"By a repaired argument, which allows the constant {float(error / 2)}.")


@claim(
    "lemma-5.9",
    Verdict.REFUTED,
    "The least mean risk under the uniform prior on the corners is at least ½·Σ_k λ_k·S_k, where "
    "S_k is the least sum of the two squared errors in a test of coordinate k.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def lemma_5_9(evidence: Evidence, printed: Expr = HALF, repaired: Expr = QUARTER) -> Finding:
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
        severity=Severity.ERROR,
    )


@claim(
    "eq-A.9",
    Verdict.REFUTED,
    "E_0[(dP_1/dP_0)²] = exp(Tλw²/σ²) ≤ 1.",
    GAUSSIAN_MODEL,
    TWO_POINTS,
)
def equation_a9(evidence: Evidence, repaired_exponent: Expr = 1) -> Finding:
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
    (divergence,) = evidence.conclusion(lemma_a1)
    density = nonnegatives("density")
    g = density / (density + density)
    evidence.witness(
        f"With λ = 0 the two laws are the same, so (A.9) holds. Then c = 1 gives g = {g} "
        f"everywhere, E_0[g²] = {g**2} and E_1[g] = {g}.",
        divergence.subs(LAMBDA, 0) == 0 and g**2 == QUARTER and g > printed,
    )
    evidence.ordered(
        "Repair: the line before gives E_1[g]² ≤ ¼, so E_1[g] ≤ ½. The last line then has "
        "(1 − ½)² ≥ ¼, which is what Lemma 5.10 states.",
        QUARTER * sympy.ones(2, 1),
        sympy.Matrix([repaired**2, (1 - repaired) ** 2]),
    )
    return evidence.refuted(
        f"A square root is missed: {g} is not ≤ {printed}.",
        repair="Put ½ for ¼, and ≥ for > in the last line.",
        consequence="None of its own. Lemma 5.10 fails through (A.9).",
        severity=Severity.TYPO,
    )
