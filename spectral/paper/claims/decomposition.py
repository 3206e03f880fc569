"""Lemmas 5.3 and 5.5: the variance and the bias, in terms of each mode's matrices."""

import sympy
from sympy import Eq

from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import Fact, definition, reals, same, sequences, total, trusted
from spectral.paper.claims.notation import (
    BETA,
    BIAS,
    E1,
    LEFT,
    ONES,
    SIGNAL,
    SPREAD,
    STEP_X,
    Matrices,
    T,
    any_symmetric,
    momentum_matrix,
    state,
    t,
)
from spectral.paper.claims.probes import bias_by_matrices
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import sample, search
from spectral.theory.exact import Expr

AFTER = sequences("‖P‖²", nonnegative=True)
NORM_SUM = sequences("N")

NORMS_ADD = definition(
    "‖P‖²(t) is the squared operator norm of P_t = M_{T−1} ⋯ M_{t+1}, and N(t) sums the terms of "
    "the first t steps.",
    Eq(NORM_SUM(0), 0),
    Eq(NORM_SUM(t + 1), NORM_SUM(t) + STEP_X(t) ** 2 * AFTER(t)),
)


def _certify_blocks(proof: Evidence) -> Fact:
    beta, own, other = reals("β z z'")
    identity, moments = sympy.eye(2), any_symmetric("c", 4)
    whole = sympy.Matrix.vstack(
        ((1 + beta) * identity - sympy.diag(own, other)).row_join(-beta * identity),
        identity.row_join(sympy.zeros(2)),
    )
    step, entries = momentum_matrix(beta, own), [0, 2]
    return proof.equal(
        "In the eigenbasis of H, (5.2) takes a mode's 2×2 block C to M·C·Mᵀ, however it is "
        "correlated with another mode.",
        (whole * moments * whole.T).extract(entries, entries).expand(),
        step * moments.extract(entries, entries) * step.T,
    )


def _moved(block: Expr) -> Expr:
    step = momentum_matrix(BETA, STEP_X(t))
    return step * block * step.T


@claim(
    "lemma-5.3",
    Verdict.PROVED,
    "A mode's variance is at most a sum of the norms of the products that follow each step.",
    setting.HEAVY_BALL,
    setting.ASSUMPTION,
)
def lemma_5_3(proof: Evidence) -> Finding:
    block, later, noise = Matrices("C"), Matrices("P"), sequences("ν", nonnegative=True)
    recursion = proof.trust(
        "So the mode's block of C_t, times λ/σ², follows (5.2) with a share ν of the most noise.",
        same(block(t + 1), _moved(block(t)) + noise(t) * STEP_X(t) ** 2 * E1 * E1.T),
        noise(t) <= 1,
        by=[_certify_blocks(proof), setting.HEAVY_BALL, setting.ASSUMPTION],
    )
    ends = proof.trust(
        "That block starts at 0 and ends in V. P(t) is the product of the matrices from step t on.",
        *(same(block(0), sympy.zeros(2)), Eq(SPREAD, block(T)[0, 0]), same(later(T), sympy.eye(2))),
    )
    product = trusted(
        "One step earlier.",
        same(later(t), later(t + 1) * momentum_matrix(BETA, STEP_X(t))),
        given=t + 1 <= T,
    )
    entry = proof.trust("No entry exceeds the norm.", AFTER(t) >= later(t + 1)[0, 0] ** 2)

    final = proof.let("Φ", (later(t) * block(t) * later(t).T)[0, 0], t)
    gain = proof.show(
        "Φ is what the noise so far leaves at the end. A step adds its own.",
        Eq(final(t + 1), final(t) + noise(t) * STEP_X(t) ** 2 * later(t + 1)[0, 0] ** 2),
        *(final, recursion, product),
        given=t + 1 <= T,
    )
    below = proof.induction(
        "That is no more than the step's term.",
        t,
        final(t) <= NORM_SUM(t),
        base=[final, ends, NORMS_ADD],
        step=[gain, NORMS_ADD, entry, recursion],
        until=T,
    )
    spread = proof.show("At the end Φ is V.", SPREAD <= NORM_SUM(T), below.at({t: T}), final, ends)
    proof.states("{}, where N(T) = Σ_t x(t)²·‖M_{{T−1}} ⋯ M_{{t+1}}‖².", spread)
    closest = search(proof, "the variance", lambda modes: modes.variance / modes.norms_at_least)
    return proof.proved(f"Induction on the steps. {closest.remark}")


@claim("lemma-5.5", Verdict.PROVED, "The bias is a sum over modes.", setting.HEAVY_BALL)
def lemma_5_5(proof: Evidence) -> Finding:
    block = Matrices("B")
    recursion = proof.trust(
        "So the mode's block of B_t, times λ, follows (5.2) from the error (−w, −w), and the bias "
        "is ⟨H, B_T⟩/2.",
        same(block(0), SIGNAL * ONES * ONES.T),
        same(block(t + 1), _moved(block(t))),
        Eq(BIAS, total(block(T)[0, 0] / 2)),
        by=[_certify_blocks(proof)],
    )
    outer = proof.induction(
        "It stays an outer product.",
        t,
        same(block(t), SIGNAL * state(t) * state(t).T),
        base=[recursion, setting.STARTS],
        step=[recursion, setting.STEPS],
    )
    each = proof.summed(
        "Sum over the modes.", Eq(block(T)[0, 0], SIGNAL * LEFT), outer.at({t: T}), setting.ENDS
    )
    bias = proof.equal("That is the bias.", BIAS, total(SIGNAL * LEFT / 2), recursion, each)
    proof.states("{}.", bias)
    gaps = [gap for modes in sample() for gap in abs(modes.bias - bias_by_matrices(modes))]
    proof.measure(
        f"On {len(gaps)} modes across the whole range, the engine's y² is within 1e-12 of the "
        "paper's matrices multiplied in 512 bits.",
        all(gap < 1e-12 for gap in gaps),
    )
    return proof.proved("An identity. The engine agrees with it to rounding.")
