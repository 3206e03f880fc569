"""Lemmas 5.4 and 5.6: bounds on one mode.

The proofs split the steps in two. A slow step has x ≤ Aq/(2T) and does little harm. After a fast
one comes a whole stage that contracts so much that nothing else matters.
"""

from typing import NamedTuple

import sympy
from sympy import Eq

from spectral.paper import bounds
from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.decomposition import AFTER, NORM_SUM, NORMS_ADD
from spectral.paper.claims.facts import Fact, sequences, trusted
from spectral.paper.claims.many_stages import PRODUCT_NORM, SLOW, certify_descent, lemma_b4, s
from spectral.paper.claims.notation import (
    LARGEST_X,
    LEFT,
    RUN,
    STAGE_LENGTH,
    STEP_X,
    A,
    N,
    Q,
    T,
    X,
    head_or_tail,
    j,
    k,
    t,
)
from spectral.paper.claims.one_stage import (
    NORM,
    RADIUS,
    SPLIT,
    certify_contraction,
    certify_long_run,
    lemma_b1,
    lemma_b2,
    lemma_b3,
    lemma_b5,
    z,
)
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import search, share_of
from spectral.paper.hypotheses import Horizon
from spectral.theory.exact import Expr

STAGE_X = X / 4**j
REST = sequences("O", nonnegative=True)
FIRST_STEP, STAGE, STEPS_LEFT = sequences("s j k", integer=True, nonnegative=True)

LAST_STEP = trusted(
    "The last step is in stage n − 1.",
    Eq(STEP_X(T - 1), X / 4 ** (N - 1)),
    needs=[setting.STEP_DECAY],
)
STAGE_STARTS = trusted(
    "Stage j starts at step s(j). O(j) is the squared operator norm of all the stages from it on: "
    "‖PQ‖ ≤ ‖P‖·‖Q‖, and ‖P‖ ≤ ‖P‖_F.",
    Eq(STEP_X(FIRST_STEP(j)), STAGE_X),
    FIRST_STEP(j) <= T,
    REST(j) <= NORM(STAGE_X, STAGE_LENGTH(j)) * REST(j + 1),
    REST(j) <= PRODUCT_NORM(FIRST_STEP(j), T - FIRST_STEP(j)),
    given=j + 1 <= N,
    needs=[setting.STEP_DECAY],
)
NO_STAGE = trusted("The empty product.", Eq(REST(N), 1))


def norm_sum_bound(run: Horizon, x: Expr, largest_x: Expr) -> tuple[Expr, Expr]:
    """Lemma 5.4, for the head and for the tail."""
    return (729 * largest_x**2 + 256 * run.a**2) / run.steps, 64 * x**2 * run.steps / run.q**2


def bias_bound() -> Expr:
    """Lemma 5.6, divided by λ. It is one mode's part of Theorem 1's bias term, over λw²."""
    return head_or_tail(bounds.head_bias(RUN, X), bounds.tail_bias(RUN))


class Products(NamedTuple):
    """What is known of the matrices up to the end of a run."""

    run: tuple[Fact, ...]
    last_is_slow: Fact
    real: Fact
    """The norm of all the steps from one with real eigenvalues on."""
    fast: Fact
    """That of all the stages from one on that is fast, or follows a fast one."""


def _certify_products(proof: Evidence) -> Products:
    run = certify_long_run(proof)
    small = proof.show("No stage overshoots.", STAGE_X <= 1, setting.SMALL_STEP)
    tiny = proof.show(
        "The last step is tiny.",
        STEP_X(T - 1) <= 16 / T**2,
        *(LAST_STEP, setting.DOUBLINGS, setting.SMALL_STEP),
    )
    last = proof.show("So it is slow.", [STEP_X(T - 1) <= SLOW, SLOW <= Q**2 / 2], tiny, *run)
    real = _certify_real_rest(proof, last)

    (underdamped,) = proof.conclusion(lemma_b5)
    earlier = {j: N - k - 1}
    rest = proof.induction(
        "Going back, a stage with complex eigenvalues does not expand, and one with real ones is "
        "followed only by such.",
        k,
        REST(N - k) <= 64 / Q**2,
        base=[NO_STAGE, setting.Q_RANGE],
        step=[
            *(STAGE_STARTS.at(earlier), small.at(earlier)),
            underdamped.at({z: STAGE_X}).at(earlier),
            real.at({s: FIRST_STEP(j)}).at(earlier),
        ],
        until=N,
    )

    real_radius, complex_radius, _ = proof.conclusion(lemma_b2)
    contracts, inside = certify_contraction(proof, run), RADIUS(z) <= 1 - A / (32 * T)
    with proof.suppose(z >= SLOW / 4):
        cases = [
            proof.show(
                "A stage that is not too slow has a small ρ.", inside, radius, *run, given=case
            )
            for radius, case in ((real_radius, z <= Q**2), (complex_radius, z > Q**2))
        ]
        shrinks = proof.show("So it contracts.", contracts.formulas, contracts, *cases)
    with proof.suppose(STAGE_X >= SLOW / 4, j + 1 <= N):
        both = proof.show(
            "And the rest cannot undo that.",
            REST(j) <= 9 / T**6 * 64 / Q**2,
            *(STAGE_STARTS, shrinks.at({z: STAGE_X}), small, rest.at({k: N - j - 1})),
        )
        return Products(run, last, real, proof.show("In terms of T.", REST(j) <= T**-4, both, *run))


def _certify_real_rest(proof: Evidence, last: Fact) -> Fact:
    factors, *_ = proof.conclusion(lemma_b1)
    *_, radius = proof.conclusion(lemma_b2)
    first, apart, _ = proof.conclusion(lemma_b3)
    (product,) = proof.conclusion(lemma_b4, setting.NEVER_RISES)
    with proof.suppose(z <= Q**2 / 2):
        split = proof.show(
            "Slow eigenvalues lie apart.", SPLIT(z) >= Q**2 / 4, factors, setting.Q_RANGE
        )
        power = proof.induction(
            "So no power of a slow step is large.",
            k,
            NORM(z, k) <= 64 / Q**2,
            base=[first, setting.Q_RANGE],
            step=[apart, split, certify_radius_powers(proof, radius).at({k: k + 1})],
            depth=2,
        )
    to_the_end = {z: STEP_X(T - 1), k: T - s}
    return proof.show(
        "That bounds all the steps from one with real eigenvalues on.",
        PRODUCT_NORM(s, T - s) <= 64 / Q**2,
        *(product.at(to_the_end), power.at(to_the_end), last, setting.Q_RANGE),
        given=[STEP_X(s) <= Q**2, s <= T],
    )


def certify_radius_powers(proof: Evidence, radius: Fact) -> Fact:
    return proof.induction("ρ ≤ 1.", k, RADIUS(z) ** k <= 1, step=[radius])


def _certify_fast_step(proof: Evidence, products: Products) -> Fact:
    *_, radius = proof.conclusion(lemma_b2)
    first, _, growth = proof.conclusion(lemma_b3)
    power = proof.induction(
        "No power grows faster than k.",
        k,
        NORM(z, k) <= 9 * (k + 1) ** 2,
        base=[first],
        step=[growth, certify_radius_powers(proof, radius)],
        depth=2,
    )
    stage, left, x = STAGE(t), STEPS_LEFT(t), STEP_X(t)
    place = proof.trust(
        "Step t is in stage j(t), which has k(t) more steps. That is the last stage, or another "
        "follows.",
        Eq(x, X / 4**stage),
        left + 1 <= T,
        AFTER(t) <= NORM(x, left) * REST(stage + 1),
        sympy.Or(Eq(x, STEP_X(T - 1)), stage + 2 <= N),
        by=[setting.STEP_DECAY],
    )
    with proof.suppose(x > SLOW):
        follows = proof.show(
            "A fast step has a next stage, which contracts.",
            REST(stage + 1) <= T**-4,
            *(place, products.last_is_slow, products.fast.at({j: stage + 1})),
        )
        own = proof.show(
            "The rest of its own stage does little harm.",
            NORM(x, left) <= 9 * T**2,
            *(power.at({z: x, k: left}), place, setting.FALLING, setting.SMALL_STEP),
        )
        return proof.show(
            "So its noise is all but gone.", AFTER(t) <= 9 / T**2, place, follows, own
        )


@claim(
    "lemma-5.4",
    Verdict.PROVED,
    "A bound on Σ_t x_t²·‖P_t‖² for a mode of the head, and one for a mode of the tail.",
    setting.STEP_DECAY,
    setting.SMALL_STEP,
    *setting.LONG_RUN,
)
def lemma_5_4(proof: Evidence) -> Finding:
    products, x = _certify_products(proof), STEP_X(t)
    allowed = proof.let("Z", head_or_tail(*norm_sum_bound(RUN, X, LARGEST_X)))
    fits, edge = x**2 * AFTER(t) <= allowed() / T, bounds.head_edge(RUN)
    with proof.suppose(t + 1 <= T):
        frobenius = proof.trust("‖P‖ ≤ ‖P‖_F.", AFTER(t) <= PRODUCT_NORM(t + 1, T - t - 1))
        slow = proof.show(
            "After a slow step all are slow.",
            AFTER(t) <= 64 / Q**2,
            *(frobenius, products.real.at({s: t + 1}), products.last_is_slow),
            setting.NEVER_RISES.at({k: 1}),
            given=x <= SLOW,
        )
        fast = _certify_fast_step(proof, products)
        is_slow = proof.show(
            "The tail is slow.", x <= SLOW, setting.FALLING, *products.run, given=X < edge
        )
        cases = [
            proof.show(
                "A term of the tail.", fits, allowed, slow, setting.FALLING, is_slow, given=X < edge
            ),
            proof.show(
                "A slow one of the head.", fits, allowed, slow, given=[X >= edge, x <= SLOW]
            ),
            proof.show(
                "A fast one.",
                fits,
                *(allowed, fast, setting.FALLING, setting.SMALL_STEP),
                given=[X >= edge, x > SLOW],
            ),
        ]
        each = proof.show("So each term is at most 1/T of the bound.", fits, *cases)
    partial = proof.induction(
        "Add them.",
        t,
        NORM_SUM(t) <= t * allowed() / T,
        base=[NORMS_ADD],
        step=[NORMS_ADD, each],
        until=T,
    )
    whole = proof.show("All T of them.", NORM_SUM(T) <= allowed.body, allowed, partial.at({t: T}))
    proof.states("For N(T) = Σ_t x(t)²·‖M_{{T−1}} ⋯ M_{{t+1}}‖², {}.", whole)
    closest = search(
        proof,
        "the sum, with ‖·‖_F for ‖·‖,",
        lambda modes: share_of(whole, modes.norms_at_most, modes),
    )
    return proof.proved(f"From Lemmas B.2 to B.5. {closest.remark}")


@claim(
    "lemma-5.6",
    Verdict.PROVED,
    "A bound on the share of the first error that is left, in the head and in the tail.",
    *setting.THEOREM_1,
    setting.MOVES,
)
def lemma_5_6(proof: Evidence) -> Finding:
    products, edge = _certify_products(proof), bounds.head_edge(RUN)
    run, goal = (*products.run, setting.MOVES), LEFT <= bias_bound()
    descent = certify_descent(proof, products.run).at({t: T})
    with proof.suppose(X <= SLOW):
        slow = proof.show(
            "A slow start leaves at most all.", LEFT <= 1, setting.ENDS, descent, setting.Q_RANGE
        )
        cases = [
            proof.show("That is within the bound.", goal, slow, *run, given=part)
            for part in (X >= edge, X < edge)
        ]
    with proof.suppose(X > SLOW):
        start = proof.trust("The start (1, 1) has the squared norm 2.", LEFT <= 2 * REST(0))
        fast = proof.show(
            "A fast start leaves little.", LEFT <= 2 / T**4, start, products.fast.at({j: 0})
        )
        head = proof.show("It is in the head.", X >= edge, *run)
        small = proof.show("No step overshoots.", X <= 1, setting.SMALL_STEP)
        cases.append(proof.show("And within that bound.", goal, fast, head, small, *run))
    left = proof.show("Those are all the modes.", goal, *cases)
    proof.states("{}.", left)
    closest = search(proof, "y²", lambda modes: share_of(left, modes.bias, modes))
    return proof.proved(f"From Lemmas B.2 to B.5. {closest.remark}")
