"""Theorem 2, and the lemmas of its printed proof that hold."""

import sympy
from sympy import Eq

from spectral.paper import bounds
from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import (
    Fact,
    PerMode,
    definition,
    hypothesis,
    positives,
    reals,
    sequences,
    total,
)
from spectral.paper.claims.gaussians import (
    LEAST_ERROR,
    SEPARATION,
    certify_least_error,
    log_density,
)
from spectral.paper.claims.notation import BOX, LAMBDA, LEVEL, MINIMAX, NOISE, SIGNAL, T, j
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr

GAUSSIAN_MODEL = hypothesis("Observations are H·w* + N(0, σ²H), independent, with λ > 0.")
LOG_DIVERGENCE = PerMode("ln χ", real=True)
WORST, MEAN, BEST = sympy.symbols("Worst Mean Best", nonnegative=True)
LEAST_SIGN_ERROR = sympy.Rational(4288, 10_000)
"""Just below 1/√(2e)."""


@claim(
    "lemma-A.1",
    Verdict.PROVED,
    "The χ² divergence between two optima that differ in one coordinate.",
    GAUSSIAN_MODEL,
    setting.SOME_NOISE,
)
def lemma_a1(proof: Evidence) -> Finding:
    y, (optimum, way) = reals("y"), sympy.symbols("w_0 w", cls=PerMode, real=True)
    apart = proof.trust("The optima differ by w.", Eq(SIGNAL, LAMBDA * way**2))

    def exponent(seen: Expr) -> Expr:
        first, second, third = (
            log_density(seen, LAMBDA * (optimum + times * way), T * LEVEL * LAMBDA)
            for times in range(3)
        )
        return 2 * second - first - third

    constant = proof.equal(
        "For one observation, p_1²/p_0 is a constant times a third Gaussian density.",
        exponent(y),
        exponent(0),
    )
    product = proof.trust(
        "A density integrates to 1, and the integral over T independent observations is a product.",
        Eq(LOG_DIVERGENCE, T * exponent(0)),
        by=[constant, GAUSSIAN_MODEL, setting.SOME_NOISE],
    )
    divergence = proof.equal(
        "Work out the constant.", LOG_DIVERGENCE, SIGNAL / LEVEL, product, apart
    )
    proof.states(
        "If two optima differ by w in one coordinate, χ = E_0[(dP_1/dP_0)²] has {}.", divergence
    )
    return proof.proved("Complete the square.")


@claim("lemma-5.7", Verdict.PROVED, "An algorithm's worst risk is at least its mean risk.")
def lemma_5_7(proof: Evidence) -> Finding:
    risk, added = sequences("r S")
    corners = sympy.Symbol("J", positive=True, integer=True)
    sums = definition("S sums the r.", Eq(added(0), 0), Eq(added(j + 1), added(j) + risk(j)))
    mean = proof.trust(
        "An algorithm has the risks r(j) at J optima in the box, and none above Worst.",
        *(Eq(MEAN, added(corners) / corners), risk(j) <= WORST),
    )
    each = proof.induction("Add them up.", j, added(j) <= j * WORST, base=[sums], step=[sums, mean])
    worst = proof.show("Divide by their number.", WORST >= MEAN, mean, each.at({j: corners}))
    proof.states(
        "An algorithm's worst risk on the box is at least its mean risk under the uniform prior on "
        "finitely many optima, such as the corners: {}.",
        worst,
    )
    return proof.proved("A mean is at most a maximum.")


@claim("lemma-5.8", Verdict.PROVED, "Randomness does not help against a fixed prior.")
def lemma_5_8(proof: Evidence) -> Finding:
    (risk, added, mass), chance = sequences("r S P"), sequences("p", nonnegative=True)
    seeds = sympy.Symbol("J", positive=True, integer=True)
    fixed = proof.trust(
        "Seed j has the chance p(j), and gives a deterministic algorithm whose mean risk r(j) is "
        "no less than Best.",
        risk(j) >= BEST,
    )
    sums = definition(
        "S sums p·r over the first seeds, and P sums p.",
        *(Eq(added(0), 0), Eq(added(j + 1), added(j) + chance(j) * risk(j))),
        *(Eq(mass(0), 0), Eq(mass(j + 1), mass(j) + chance(j))),
    )
    each = proof.induction(
        "Add them up.", j, added(j) >= BEST * mass(j), base=[sums], step=[sums, fixed]
    )
    mean = proof.trust(
        "An expectation over seeds is such a sum or a limit of them, and commutes with the "
        "prior's.",
        *(Eq(MEAN, added(seeds)), Eq(mass(seeds), 1)),
    )
    best = proof.show("The chances sum to 1.", MEAN >= BEST, mean, each.at({j: seeds}))
    proof.states(
        "Under a fixed prior, a randomised algorithm's mean risk is at least that of the best "
        "deterministic one: {}.",
        best,
    )
    return proof.proved("A mean is at least a minimum.")


def _certify_sign_test(proof: Evidence) -> list[Fact]:
    """T observations of a coordinate ±w are as good as one y ~ N(±m, 1), with m² = Tλw²/σ²."""
    (seen, way), (count, noise) = reals("S w"), positives("t σ²")
    mean, variance = count * LAMBDA * way, count * noise * LAMBDA
    return [
        proof.equal(
            "The sum S of t observations N(±λw, σ²λ) has a log-likelihood ratio that is linear in "
            "S and free of t. So it has the same ratio as all t of them.",
            log_density(seen, mean, variance) - log_density(seen, -mean, variance),
            2 * way * seen / noise,
        )
    ]


@claim(
    "theorem-2",
    Verdict.PROVED,
    "No algorithm has a risk below `bounds.theorem2` on every optimum in a box.",
    setting.ASSUMPTION,
)
def theorem_2(proof: Evidence) -> Finding:
    level, own = NOISE / T, PerMode("b", nonnegative=True)
    prior = proof.let("s", sympy.Min(BOX, level))
    inside = proof.show(
        "Let the prior be independent signs ±w with λw² = s, where the paper has {0, w}. It is "
        "inside the box, and no mode stands out from the noise.",
        [prior() <= BOX, prior() <= level],
        prior,
    )
    by_mode = proof.trust(
        "The risk is ½·Σ λ·(ŵ − w)², so the best mean risk sums that of each mode, b.",
        BEST >= total(own),
        by=[inside],
    )
    with proof.suppose(NOISE > 0):
        separation = T * prior() / NOISE
        test = proof.trust(
            "Take Gaussian noise. A sum of independent Gaussians is Gaussian. The best guess of a "
            "sign depends only on its likelihood ratio, to which other coordinates add nothing.",
            Eq(own, prior() * LEAST_ERROR(separation) / 2),
            by=[*_certify_sign_test(proof), setting.ASSUMPTION],
        )
    error = certify_least_error(proof, LEAST_SIGN_ERROR).at({SEPARATION: separation})
    each = proof.show(
        "So each mode has this risk.", own >= LEAST_SIGN_ERROR * prior() / 2, test, error, inside
    )
    term = bounds.least_risk(BOX, level, sympy.Min)
    terms = proof.summed("That is at least its term of the bound.", own >= term, each, prior)
    worst = proof.show(
        "And the worst risk is at least their sum.",
        WORST >= total(term),
        *(*proof.conclusion(lemma_5_7), *proof.conclusion(lemma_5_8), by_mode, terms),
    )
    every = proof.trust(
        "The algorithm was any one, so the same holds for the infimum over all of them.",
        MINIMAX >= worst.bound,
        by=[worst],
    )
    least = proof.show("That is the theorem.", MINIMAX >= total(term), every)
    proof.states(
        "Over all algorithms that see T observations, randomised or not, and all such noise, {}.",
        least,
    )
    ties.holds(proof, least)
    ties.returns_least(proof, bounds.theorem2, least.bound)
    constant = float(LEAST_SIGN_ERROR / 2)
    return proof.proved(f"By a repaired argument, which allows the constant {constant}.")
