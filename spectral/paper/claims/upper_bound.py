"""Theorem 1 and its two halves, Lemmas 5.1 and 5.2, from the bounds on single modes."""

import math

import numpy as np
from sympy import exp

from spectral import schedules
from spectral.arrays import Floats
from spectral.calculator.risks import risk
from spectral.model.problem import Problem
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import setting, ties
from spectral.paper.claims.by_mode import bias_bound, lemma_5_4, lemma_5_6
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.decomposition import lemma_5_3, lemma_5_5
from spectral.paper.claims.deduction import Reason
from spectral.paper.claims.facts import Fact, Formula, total
from spectral.paper.claims.notation import (
    BIAS,
    LARGEST_X,
    LEFT,
    NOISE,
    RISK,
    RUN,
    SIGNAL,
    SPREAD,
    VARIANCE,
    A,
    K,
    L,
    N,
    T,
    X,
    head_or_tail,
    k,
)
from spectral.paper.claims.probes import Probes
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import Closest, search, share_of
from spectral.paper.claims.sharp import sharp_sgd
from spectral.paper.claims.sharp_energy import DAMPING, FIRST_REACH
from spectral.paper.claims.sums import weighted
from spectral.theory.exact import Expr

SETTING = (*setting.THEOREM_1, setting.MOVES, setting.ASSUMPTION)
PLAIN_SETTING = (
    *setting.ALGORITHM_1,
    *(setting.SMALL_STEP, setting.NO_MOMENTUM, setting.TWO_STEPS),
    *(setting.MOVES, setting.ASSUMPTION),
)
PARTS = X >= bounds.head_edge(RUN), X < bounds.head_edge(RUN)


def variance_bound() -> Expr:
    """One mode's part of Theorem 1's variance term, over σ²."""
    return head_or_tail(bounds.head_variance(RUN, LARGEST_X), bounds.tail_variance(RUN, X))


def in_both_parts(proof: Evidence, text: str, goal: Formula, *reasons: Reason) -> Fact:
    cases = [
        proof.show(f"{text}, in the {name}.", goal, *reasons, given=part)
        for name, part in zip(("head", "tail"), PARTS, strict=True)
    ]
    return proof.show("So in every mode.", goal, *cases)


@claim(
    "lemma-5.1",
    Verdict.PROVED,
    "⟨H, C_T⟩ is at most Theorem 1's variance term.",
    *setting.THEOREM_1,
    setting.ASSUMPTION,
)
def lemma_5_1(proof: Evidence) -> Finding:
    norms = *proof.conclusion(lemma_5_3), *proof.conclusion(lemma_5_4)
    spread = in_both_parts(
        proof, "Lemma 5.4 is within the term", SPREAD <= variance_bound(), *norms
    )
    variance = weighted(proof, VARIANCE, NOISE, spread, NOISE * spread.bound / 2)
    proof.states("For Variance = ⟨H, C_T⟩/2, {}. In each mode, {}.", variance, spread)
    ties.holds(proof, variance)
    closest = search(proof, "the variance", lambda modes: share_of(spread, modes.variance, modes))
    return proof.proved(f"From Lemmas 5.3 and 5.4. {closest.remark}")


@claim(
    "lemma-5.2",
    Verdict.PROVED,
    "⟨H, B_T⟩ is at most Theorem 1's bias term.",
    *setting.THEOREM_1,
    setting.MOVES,
)
def lemma_5_2(proof: Evidence) -> Finding:
    (parts,), (left,) = proof.conclusion(lemma_5_5), proof.conclusion(lemma_5_6)
    bias = weighted(proof, BIAS, SIGNAL, left, SIGNAL * left.bound / 2, parts)
    proof.states("For Bias = ⟨H, B_T⟩/2, {}.", bias)
    ties.holds(proof, bias)
    return proof.proved("From Lemmas 5.5 and 5.6.")


def _certify_risk(proof: Evidence, bias: Fact, variance: Fact, among: ties.Choice) -> Fact:
    """The paper's two terms are twice these bounds, so Theorem 1 has a factor 2 to spare."""
    terms = {"bias": 2 * bias.bound, "variance": 2 * variance.bound}
    whole = proof.show(
        "Add the two.", RISK <= sum(terms.values()), setting.RISK_IN_PARTS, bias, variance
    )
    ties.holds(proof, whole, bias, variance)
    head = total(head_or_tail(1, 0))
    ties.returns(
        proof, bounds.theorem1, among, total=whole.bound, effective_dimension=head, **terms
    )
    return whole


def certify_short_run(proof: Evidence, steps: Fact) -> Fact:
    """The ranges of L and A from T = 2 on."""
    return proof.show(
        "A is of the order of L².",
        [L >= 1, A >= 128 * L**2, A <= hypotheses.log_factor_of(L, L)],
        *(steps, setting.LOG_OF_TWO, setting.LOGARITHMS, setting.LOG_FACTOR),
    )


@claim(
    "theorem-1-sgd",
    Verdict.PROVED,
    "Without momentum, Theorem 1 holds for short runs too.",
    *PLAIN_SETTING,
)
def theorem_1_sgd(proof: Evidence) -> Finding:
    *_, left, spread = proof.conclusion(sharp_sgd)
    logs, plain, decay = certify_short_run(proof, setting.TWO_STEPS), setting.NO_MOMENTUM, X * T / L
    stage = proof.show(
        "A stage is long.",
        [K >= T / (2 * L), K <= T],
        *(setting.LAYOUT, setting.FEW_STAGES, setting.TWO_STEPS),
    )
    run = stage, plain, FIRST_REACH, DAMPING

    (exponential,) = left.bound.atoms(exp)
    falls = setting.exp_falls(decay, -exponential.exp)
    four = proof.induction("There is a stage.", k, 2 ** (k + 1) >= 2 + k).at({k: N - 1})
    enough = proof.show("The exponent is large.", falls.conditions, *run, four)
    decays = proof.show("So the error decays.", LEFT <= exp(-decay), left, falls, enough)
    left = proof.show(
        "In fractions.", LEFT <= 1 / (1 + decay), decays, setting.exp_beats_cubic(decay)
    )
    left = in_both_parts(
        proof, "That is within the bias term", LEFT <= bias_bound(), left, logs, plain
    )

    both = proof.show(
        "The variance in terms of T.", [SPREAD <= 44 * L / T, SPREAD <= 22 * X**2 * T], spread, *run
    )
    spread = in_both_parts(
        proof, "That is within the variance term", SPREAD <= variance_bound(), both, logs, plain
    )

    bias = weighted(proof, BIAS, SIGNAL, left, SIGNAL * left.bound / 2)
    variance = weighted(proof, VARIANCE, NOISE, spread, NOISE * spread.bound / 2)
    whole = _certify_risk(proof, bias, variance, ties.without_momentum)
    proof.states("{}. In each mode, {} and {}, and also {}.", whole, left, spread, decays)
    return proof.proved(f"Without momentum it holds from T = {hypotheses.LEAST_SGD_STEPS} on.")


@claim(
    "theorem-1", Verdict.PROVED, "The risk of Algorithm 1 is at most `bounds.theorem1`.", *SETTING
)
def theorem_1(proof: Evidence) -> Finding:
    (bias,), (variance, spread) = proof.conclusion(lemma_5_2), proof.conclusion(lemma_5_1)
    (left,) = proof.conclusion(lemma_5_6)
    whole = _certify_risk(proof, bias, variance, ties.with_momentum)
    proof.states("{}. In each mode, {} and {}.", whole, left, spread)

    def share(modes: Probes) -> Floats:
        shares = share_of(left, modes.bias, modes), share_of(spread, modes.variance, modes)
        return np.maximum(*shares) / 2

    closest = search(proof, "the risk", share)
    again = _by_the_calculator(closest)
    proof.measure(
        f"At the closer of those points, `risk` over `bounds.theorem1` is {again:.3g} too.",
        math.isclose(again, closest.ratio, rel_tol=1e-9),
    )
    return proof.proved(f"For A ≤ T, from Lemmas 5.1 and 5.2. {closest.remark}")


def _by_the_calculator(mode: Closest) -> float:
    """The larger of the two shares, from `risk` with its error control and `bounds.theorem1`."""
    problem = Problem([mode.x], [1.0], noise_variance=1.0)
    run = problem, schedules.step_decay(1.0, mode.steps), hypotheses.heavy_ball_at(mode.q)
    exact, bound = risk(*run, engine="numpy"), bounds.theorem1(*run)
    return max(exact.bias / bound.bias, exact.variance / bound.variance)
