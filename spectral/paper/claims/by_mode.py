"""Lemmas 5.3 to 5.6: the risk as a sum over modes, and a bound on each mode.

The proofs split the steps in two. A slow step has x ≤ Aq/(2T) and does little harm. After a fast
one comes a whole stage that contracts so much that nothing else matters.
"""

from collections.abc import Callable

import sympy

from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.many_stages import certify_descent, lemma_b4
from spectral.paper.claims.notation import (
    E1,
    ONES,
    Horizon,
    any_horizon,
    any_matrix,
    any_symmetric,
    discriminant,
    momentum_matrix,
)
from spectral.paper.claims.one_stage import (
    certify_contraction,
    lemma_b2,
    lemma_b3,
    lemma_b5,
    radius_bound,
)
from spectral.paper.claims.positivity import Expression, nonnegatives, reals, units
from spectral.paper.claims.probes import bias_by_matrices
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import Cases, sample, search, share_of

BLOCKS = "In the eigenbasis of H the recursion splits into one 2×2 block for each mode."
PRODUCT = "P_t = M_{T−1} ⋯ M_{t+1}"


def norm_sum_bound(run: Horizon, x: Expression) -> Cases:
    """Lemma 5.4. A larger λ_1 only raises it, so here λ_1 is the mode's own λ."""
    return Cases((729 * x**2 + 256 * run.a**2) / run.steps, 64 * x**2 * run.steps / run.q**2)


def bias_bound(run: Horizon, x: Expression, constant: Expression = 1024) -> Cases:
    """Lemma 5.6, divided by λ."""
    tail = constant * run.log2**2
    return Cases(tail * run.a * run.q / (x * run.steps), tail)


@claim(
    "lemma-5.3",
    Verdict.PROVED,
    f"⟨H, C_T⟩ ≤ σ²·Σ_j Σ_t x_t²·‖P_t‖², where {PRODUCT} for mode j.",
    "The noise has mean 0 and covariance at most σ²H (Assumption 3.1).",
)
def lemma_5_3(proof: Evidence, constant: Expression = 1) -> Finding:
    step, earlier, noise = any_matrix("m"), any_matrix("p"), any_symmetric("n")
    proof.equal(
        "A step of (5.2) takes each term P·N·Pᵀ to (MP)·N·(MP)ᵀ, so C_T = Σ_t P_t·N_t·P_tᵀ.",
        step * (earlier * noise * earlier.T) * step.T,
        (step * earlier) * noise * (step * earlier).T,
    )
    column = earlier * E1
    proof.ordered(
        "Noise of variance v adds η²·v·(P·e1)_1² to the first entry. With v ≤ σ²λ, that is at most "
        "η²·σ²λ·|P·e1|², and |P·e1| ≤ ‖P‖.",
        (earlier * E1 * E1.T * earlier.T)[0, 0],
        constant * column.dot(column),
    )
    proof.trust(notation.INDUCTION, BLOCKS)
    closest = search(proof, "the variance", lambda modes: modes.variance / modes.norms_at_least)
    return proof.proved(f"Unroll the recursion. {closest.remark}")


def _certify_fast_stage(proof: Evidence, run: Horizon) -> Expression:
    """Returns a bound on the norm of a whole stage with x > Aq/(8T), times all that follows it."""
    proof.uses(lemma_b2, lemma_b3, lemma_b4, lemma_b5)
    limit = 1 - run.a / (32 * run.steps)
    x = run.a * run.q / (8 * run.steps) + nonnegatives("more")
    proof.ordered(
        "A stage with x > Aq/(8T) and real eigenvalues has ρ ≤ 1 − A/(32T), by Lemma B.2.",
        radius_bound(run.q, x),
        limit,
    )
    proof.ordered("So has one with complex eigenvalues, where ρ = s.", 1 - run.q, limit)
    certify_contraction(proof, run, slowness=32, exponent=7)
    proof.trust(
        "As x falls, the stages with complex eigenvalues come first. By Lemma B.5 each has a norm "
        "of at most 1, and by Lemmas B.4 and B.3 the rest together have one of at most 3T."
    )
    return (3 / run.steps**6) * (3 * run.steps)


@claim(
    "lemma-5.4",
    Verdict.PROVED,
    f"With {PRODUCT}, the sum Σ_t x_t²·‖P_t‖² is at most (729·λ_1²η0² + 256A²)/T in the head, and "
    "at most 64·η0²λ²·T/q² in the tail.",
    *notation.THEOREM_1_SETTING,
)
def lemma_5_4(proof: Evidence, bound: Callable[..., Cases] = norm_sum_bound) -> Finding:
    run = any_horizon()
    steps, slow_limit = run.steps, run.a * run.q / (2 * run.steps)
    proof.ordered(
        "The tail is slow: q/T ≤ Aq/(2T) ≤ q²/2.", run.q / steps, slow_limit, run.q**2 / 2
    )
    q, share = units("q share")
    proof.ordered(
        "A slow step has Δ² ≥ q²/4, and every step after it is slow too.",
        q**2 / 4,
        discriminant(momentum_matrix((1 - q) ** 2, share * q**2 / 2)),
    )
    x, slow_norm = units("x"), 8 / run.q
    proof.ordered(
        "So after a slow step ‖P_t‖ ≤ max(3, 4/Δ) ≤ 8/q, by Lemmas B.4 and B.3.",
        sympy.Matrix([3, 4 / (run.q / 2)]),
        slow_norm * ONES,
    )
    allowed = bound(run, x)
    proof.ordered("T such terms fit the tail's bound.", steps * (x * slow_norm) ** 2, allowed.tail)
    proof.ordered(
        "In the head each is at most 1/T of the bound.",
        (slow_limit * slow_norm) ** 2,
        allowed.head / steps,
    )
    two_to_n = steps / (1 + units("excess"))
    proof.ordered(
        "With n = ⌊L⌋ stages, T/2 ≤ 2^n ≤ T, and the last is slow: its x ≤ 4/4^n ≤ 16/T² ≤ "
        "Aq/(2T). So a fast step has a next stage, with x > Aq/(8T).",
        4 * x / two_to_n**2,
        16 / steps**2,
        slow_limit,
    )
    fast_norm = 3 * steps * _certify_fast_stage(proof, run)
    proof.ordered(
        "The rest of the fast step's own stage has a norm of at most 3T, so ‖P_t‖ ≤ 27T^−4, and "
        "this term too is at most 1/T of the head's bound.",
        (x * fast_norm) ** 2,
        allowed.head / steps,
    )
    proof.trust("Each x_t ≤ η0·λ ≤ η0·λ_1 ≤ 1, and both bounds grow with these.")
    closest = search(
        proof,
        "the sum, with ‖·‖_F for ‖·‖,",
        lambda modes: share_of(bound(modes.run, modes.x), modes.norms_at_most, modes),
    )
    return proof.proved(f"From Lemmas B.2 to B.5. {closest.remark}")


@claim(
    "lemma-5.5",
    Verdict.PROVED,
    "⟨H, B_T⟩ = Σ_j λ_j·w*_j²·y_j², where y_j is the first entry of M_{T−1} ⋯ M_0·(1, 1).",
    "w_0 = w_{−1} = 0",
)
def lemma_5_5(proof: Evidence, start: Expression = ONES) -> Finding:
    step, state, target = any_matrix("m"), any_matrix("z", 2, 1), reals("w")
    proof.equal(
        "A step of (5.2) takes B = z·zᵀ to (Mz)·(Mz)ᵀ.",
        step * (state * state.T) * step.T,
        (step * state) * (step * state).T,
    )
    initial = sympy.Matrix([-target, -target])
    proof.equal(
        "From z = (−w*, −w*), the first entry of P·z·zᵀ·Pᵀ is w*²·y² for any P.",
        (step * initial * initial.T * step.T)[0, 0],
        target**2 * (step * start)[0] ** 2,
    )
    proof.trust(notation.INDUCTION, BLOCKS)
    gaps = [gap for modes in sample() for gap in abs(modes.bias - bias_by_matrices(modes))]
    proof.measure(
        f"On {len(gaps)} modes across the whole range, the engine's y² is within 1e-12 of the "
        "paper's matrices multiplied in 512 bits.",
        all(gap < 1e-12 for gap in gaps),
    )
    return proof.proved("An identity. The engine agrees with it to rounding.")


@claim(
    "lemma-5.6",
    Verdict.PROVED,
    "With y the first entry of M_{T−1} ⋯ M_0·(1, 1), λ·y² is at most 1024·L²·Aq/(η0·T) in the "
    "head, and at most 1024·L²·λ in the tail.",
    *notation.THEOREM_1_SETTING,
)
def lemma_5_6(proof: Evidence, bound: Callable[..., Cases] = bias_bound) -> Finding:
    run = any_horizon()
    slow_limit = run.a * run.q / (2 * run.steps)
    certify_descent(proof, run)
    proof.ordered("The tail is slow: q/T ≤ Aq/(2T).", run.q / run.steps, slow_limit)
    slow = bound(run, slow_limit * units("share"))
    proof.ordered(
        "So a run that starts slow has y² ≤ 1, with no logarithm. That is within both bounds.",
        sympy.ones(2, 1),
        sympy.Matrix(slow),
    )
    norm = _certify_fast_stage(proof, run)
    proof.ordered(
        "A run that starts fast has y² ≤ 2·(9T^−5)², which is within the head's bound.",
        2 * norm**2,
        bound(run, units("x")).head,
    )
    closest = search(
        proof, "λ·y²", lambda modes: share_of(bound(modes.run, modes.x), modes.bias, modes)
    )
    return proof.proved(f"From Lemmas B.2 to B.5. {closest.remark}")
