"""Theorem 1 and its two halves, Lemmas 5.1 and 5.2, from the bounds on single modes."""

import math

import numpy as np
import sympy

from spectral import schedules
from spectral.arrays import Floats
from spectral.calculator.risks import risk
from spectral.model.problem import Problem
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import notation, ties
from spectral.paper.claims.by_mode import (
    ERROR,
    NORM,
    STEP_X,
    bias_bound,
    certify_last_stage,
    lemma_5_3,
    lemma_5_4,
    lemma_5_5,
    lemma_5_6,
    stage_ratio,
)
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import (
    E1,
    LARGEST_X,
    RUN,
    Horizon,
    X,
    any_horizon,
    momentum_matrix,
    ranges,
)
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.probes import Probes
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import Cases, Closest, search, share_of
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.theory.exact import Expr

MODEL = "Assumption 3.1, and w_0 = 0."
SETTING = (*notation.THEOREM_1_SETTING, MODEL)
STATEMENT = "The risk of {} is at most {{}} + {{}} + {{}} + {{}}."


def variance_term(run: Horizon, x: Expr, largest_x: Expr = None) -> Cases:
    """One mode's part of Theorem 1's variance term, over σ². By default it is the largest mode."""
    top = x if largest_x is None else largest_x
    return Cases(bounds.head_variance(run, top), bounds.tail_variance(run, x))


bias_term = bias_bound


def _variance_share(modes: Probes) -> Floats:
    return share_of(variance_term(modes.run, modes.x), modes.variance, modes)


def _bias_share(modes: Probes) -> Floats:
    return share_of(bias_term(modes.run, modes.x), modes.bias, modes)


def _summed(
    proof: Evidence, weight: Expr, known: Cases, allowed: Cases, where: Substitution
) -> list[Expr]:
    """The right side's sums over the head and the tail."""
    return [
        proof.summed(
            f"In the {part}, with the weight {shown(weight)}, each mode's {shown(term)} is within "
            "its part of the right side.",
            term,
            bound,
            weight=weight,
            over=part,
            where=where,
        ).high
        for part, term, bound in zip(Cases._fields, known, allowed, strict=True)
    ]


def _variance_sums(proof: Evidence, known: Cases, where: Substitution) -> list[Expr]:
    (term,) = proof.conclusion(lemma_5_3)
    weight = term / (STEP_X * NORM) ** 2
    return _summed(proof, weight, known, variance_term(RUN, X, LARGEST_X), where)


def _bias_sums(proof: Evidence, known: Cases, where: Substitution) -> list[Expr]:
    (term,) = proof.conclusion(lemma_5_5)
    return _summed(proof, term / ERROR**2, known, bias_term(RUN, X), where)


@claim("lemma-5.1", Verdict.PROVED, "⟨H, C_T⟩ is at most Theorem 1's variance term.", *SETTING)
def lemma_5_1(proof: Evidence) -> Finding:
    sums = _variance_sums(proof, Cases(*proof.conclusion(lemma_5_4)), ranges(any_horizon()))
    proof.states("⟨H, C_T⟩ ≤ {} + {}.", *sums)
    closest = search(proof, "the variance", _variance_share)
    return proof.proved(f"From Lemmas 5.3 and 5.4. {closest.remark}")


@claim("lemma-5.2", Verdict.PROVED, "⟨H, B_T⟩ is at most Theorem 1's bias term.", *SETTING)
def lemma_5_2(proof: Evidence) -> Finding:
    sums = _bias_sums(proof, Cases(*proof.conclusion(lemma_5_6)), ranges(any_horizon()))
    proof.states("⟨H, B_T⟩ ≤ {} + {}.", *sums)
    closest = search(proof, "the bias", _bias_share)
    return proof.proved(f"From Lemmas 5.5 and 5.6. {closest.remark}")


def _by_the_calculator(mode: Closest) -> float:
    """The larger of the two shares, from `risk` with its error control and `bounds.theorem1`."""
    problem = Problem([mode.x], [1.0], noise_variance=1.0)
    run = problem, schedules.step_decay(1.0, mode.steps), hypotheses.heavy_ball_at(mode.q)
    exact, bound = risk(*run, engine="numpy"), bounds.theorem1(*run)
    return max(exact.bias / bound.bias, exact.variance / bound.variance)


def _certify_risk(proof: Evidence, sums: list[Expr], constant: Expr) -> Expr:
    """Returns the bound's four terms, given the sums that bound ⟨H, B_T⟩ and ⟨H, C_T⟩."""
    beta, rate, lam, now, before, noise = reals("beta eta lambda now before noise")
    velocity = beta * (before - now) + rate * (lam * now + noise)
    proof.equal(
        "In one mode, with u_t = w_{t−1} − w_t, a step of Algorithm 1 multiplies the last two "
        "errors by M and adds noise.",
        sympy.Matrix([now - velocity, now]),
        momentum_matrix(beta, rate * lam) * sympy.Matrix([now, before]) - rate * noise * E1,
    )
    proof.trust(
        "So the error is b + v, its parts from the start and from the noise. Each step's noise has "
        "mean 0 given the past, so their second moments are the B_T and C_T of (5.2)."
    )
    mean, deviation = reals("mean deviation")
    squares = mean**2 + deviation**2
    most = proof.ordered(
        "½(b + v)² ≤ b² + v², so the risk is at most ⟨H, B_T⟩ + ⟨H, C_T⟩.",
        (mean + deviation) ** 2 / 2,
        constant * squares,
    )
    proof.trust("Expectation is linear and monotone.")
    terms = sympy.Matrix(sums)
    return proof.ordered(
        "Put in the bounds on those two.",
        sympy.cancel(most / squares) * terms,
        terms,
        where={total: nonnegatives("sum") for total in sums},
    )


def _any_sgd_horizon() -> Horizon:
    """q = 1 and every T ≥ 2, with stages of at least T/(2L) steps."""
    least = sympy.Integer(hypotheses.LEAST_SGD_STEPS)
    steps, doublings = least + nonnegatives("steps"), sympy.floor(sympy.log(least, 2))
    log2 = doublings + nonnegatives("log2")
    ln = doublings * sympy.Rational(2, 3) + nonnegatives("ln")  # ln 2 > ⅔
    stage = steps / (2 * log2) + nonnegatives("stage")
    return Horizon(steps, log2, ln, hypotheses.log_factor_of(log2, ln), sympy.S.One, stage)


@claim(
    "theorem-1-sgd",
    Verdict.PROVED,
    "Without momentum, Theorem 1 holds for short runs too.",
    notation.SMALL_STEP,
    notation.STEP_DECAY,
    f"β = 0 and T ≥ {hypotheses.LEAST_SGD_STEPS}.",
    MODEL,
)
def theorem_1_sgd(proof: Evidence, constant: Expr = 1) -> Finding:
    where = ranges(_any_sgd_horizon())
    proof.trust("Each of n ≤ L nearly equal stages has at least ⌊T/n⌋ ≥ T/(2L) steps.")
    x = X * units("share")

    def stepped(error: Expr, rate: Expr) -> Expr:
        return (momentum_matrix(0, rate) * sympy.Matrix([error, reals("before")]))[0]

    kept = proof.induction(
        "With β = 0, any steps leave between none and all of an error.",
        start=1,
        step=lambda error, _: stepped(error, x),
        low=lambda _: 0,
        high=lambda _: 1,
        where=where,
    ).high
    stage = proof.induction(
        "K steps at one x leave at most 1/(1 + xK) of it.",
        start=1,
        step=lambda error, _: stepped(error, X),
        low=lambda _: 0,
        high=lambda t: 1 / (1 + X * t),
        steps=RUN.stage,
        where={X: units("x"), RUN.stage: 1 + nonnegatives("stage")},
    ).high
    bias = _bias_sums(proof, Cases((stage * kept) ** 2, kept**2), where)

    last = certify_last_stage(proof, where)
    each = proof.ordered(
        "A step's noise is cut down by the next stage, or else it is in the last one. Either way "
        "it adds at most (16L/T)²·σ² to the mode's part of ⟨H, C_T⟩.",
        sympy.Matrix([x * kept * stage.subs(X, x * stage_ratio()), last * kept]),
        16 * RUN.log2 / RUN.steps * notation.ONES,
        where=where,
    )[0]
    proof.trust("Lemma 5.3 holds with (P_t)_11 for ‖P_t‖, as its second step shows.")
    known = Cases(RUN.steps * each**2, RUN.steps * (X * kept) ** 2)
    terms = _certify_risk(proof, bias + _variance_sums(proof, known, where), constant)
    proof.states(STATEMENT.format("SGD, with q = 1,"), *terms)
    ties.theorem1(proof, terms, ties.SHORT_RUNS)
    return proof.proved(f"Without momentum it holds from T = {hypotheses.LEAST_SGD_STEPS} on.")


@claim(
    "theorem-1", Verdict.PROVED, "The risk of Algorithm 1 is at most `bounds.theorem1`.", *SETTING
)
def theorem_1(proof: Evidence, constant: Expr = 1) -> Finding:
    sums = [*proof.conclusion(lemma_5_2), *proof.conclusion(lemma_5_1)]
    terms = _certify_risk(proof, sums, constant)
    proof.states(STATEMENT.format("Algorithm 1"), *terms)
    ties.theorem1(proof, terms, ties.LONG_RUNS)
    closest = search(
        proof, "the risk", lambda modes: np.maximum(_bias_share(modes), _variance_share(modes)) / 2
    )
    again = _by_the_calculator(closest)
    proof.measure(
        f"At the closer of those points, `risk` over `bounds.theorem1` is {again:.3g} too.",
        math.isclose(again, closest.ratio, rel_tol=1e-9),
    )
    return proof.proved(f"For A ≤ T, from Lemmas 5.1 and 5.2. {closest.remark}")
