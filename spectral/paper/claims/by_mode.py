"""Lemmas 5.3 to 5.6: the risk as a sum over modes, and a bound on each mode.

The proofs split the steps in two. A slow step has x ≤ Aq/(2T) and does little harm. After a fast
one comes a whole stage that contracts so much that nothing else matters.
"""

from collections.abc import Callable

import flint
import sympy

from spectral import schedules
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.many_stages import certify_descent, certify_slow_steps, lemma_b4
from spectral.paper.claims.notation import (
    E1,
    LAMBDA,
    LARGEST_X,
    ONES,
    RHO,
    RUN,
    SIGMA,
    TARGET,
    Horizon,
    X,
    any_horizon,
    any_matrix,
    any_symmetric,
    discriminant,
    momentum_matrix,
    ranges,
    slow_limit,
)
from spectral.paper.claims.one_stage import (
    certify_any_power,
    certify_contraction,
    lemma_b2,
    lemma_b3,
    lemma_b5,
)
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.probes import bias_by_matrices
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import Cases, sample, search, share_of
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.theory.exact import Expr

PRODUCT = "P_t = M_{{T−1}} ⋯ M_{{t+1}}"
FIRST_ENTRY = "y is the first entry of M_{{T−1}} ⋯ M_0·(1, 1)"
STEP_X, NORM, ERROR = sympy.symbols("x_t ‖P_t‖ y", real=True)


def norm_sum_bound(run: Horizon, x: Expr, largest_x: Expr = None) -> Cases:
    """Lemma 5.4. By default the mode is itself the largest."""
    top = x if largest_x is None else largest_x
    return Cases((729 * top**2 + 256 * run.a**2) / run.steps, 64 * x**2 * run.steps / run.q**2)


def bias_bound(run: Horizon, x: Expr) -> Cases:
    """Lemma 5.6, divided by λ. It is one mode's part of Theorem 1's bias term, over λw²."""
    return Cases(bounds.head_bias(run, x), bounds.tail_bias(run))


def stage_ratio() -> Expr:
    """What step decay multiplies the rate by, read from the schedule that users run."""
    first, second, *_ = schedules.step_decay(1.0, 16).stages.rates
    return sympy.Rational(second) / sympy.Rational(first)


def certify_last_stage(proof: Evidence, where: Substitution) -> Expr:
    """Returns a bound on x in the last stage."""
    ratio, two_to_n = stage_ratio(), RUN.steps / (1 + units("excess"))
    return proof.ordered(
        "With n = ⌊L⌋ stages, T/2 ≤ 2^n ≤ T, so the last has x ≤ 4/4^n ≤ 16/T².",
        X * two_to_n ** sympy.log(ratio, 2) / ratio,
        16 / RUN.steps**2,
        where=where,
    )


def _certify_blocks(proof: Evidence) -> None:
    beta, own, other = reals("beta own other")
    identity, moments = sympy.eye(2), any_symmetric("c", 4)
    whole = sympy.Matrix.vstack(
        ((1 + beta) * identity - sympy.diag(own, other)).row_join(-beta * identity),
        identity.row_join(sympy.zeros(2)),
    )
    step, entries = momentum_matrix(beta, own), [0, 2]
    proof.equal(
        "In the eigenbasis of H, (5.2) takes a mode's 2×2 block C to M·C·Mᵀ plus its own noise, "
        "however it is correlated with another mode.",
        (whole * moments * whole.T).extract(entries, entries),
        step * moments.extract(entries, entries) * step.T,
    )
    proof.trust(
        "H has an orthonormal eigenbasis, and what holds beside one mode holds beside many."
    )


@claim(
    "lemma-5.3",
    Verdict.PROVED,
    "⟨H, C_T⟩ is at most a sum over modes and steps of the norms of the products that follow.",
    "The noise has mean 0 and covariance at most σ²H (Assumption 3.1).",
)
def lemma_5_3(proof: Evidence, constant: Expr = 1) -> Finding:
    _certify_blocks(proof)
    later, moments = any_matrix("p"), any_symmetric("c")
    step, rate = momentum_matrix(reals("beta"), STEP_X), STEP_X / LAMBDA
    noise = SIGMA**2 * LAMBDA * units("share")

    def final_risk(product: Expr, block: Expr) -> Expr:
        return LAMBDA * (product * block * product.T)[0, 0]

    gain = proof.equal(
        "Let F_t = λ·(P_t·C_{t+1}·P_tᵀ)_11, which starts at 0 and ends as the mode's part of "
        "⟨H, C_T⟩. With P_{t−1} = P_t·M_t, noise of variance v ≤ σ²λ adds x_t²·(P_t)_11²·v/λ.",
        final_risk(later, step * moments * step.T + rate**2 * noise * E1 * E1.T)
        - final_risk(later * step, moments),
        STEP_X**2 * later[0, 0] ** 2 * noise / LAMBDA,
    )
    proof.trust("‖P‖² ≥ |P·e1|².")
    column = later * E1
    where = {NORM**2: column.dot(column) + nonnegatives("rest")}
    term = proof.ordered(
        "Noise of variance v adds no more than the step's term.",
        gain,
        constant * SIGMA**2 * STEP_X**2 * NORM**2,
        where=where,
    )
    proof.induction(
        "So the sum of the terms so far, less F_t, is never negative.",
        start=0,
        step=lambda room, _: room + term - gain,
        low=lambda _: 0,
        where=where,
    )
    proof.states(f"⟨H, C_T⟩ ≤ Σ_modes Σ_t {{}}, where {PRODUCT}.", term)
    closest = search(proof, "the variance", lambda modes: modes.variance / modes.norms_at_least)
    return proof.proved(f"Induction on the steps. {closest.remark}")


def _certify_slow_tail(proof: Evidence, where: Substitution) -> None:
    edge = bounds.head_edge(RUN)
    proof.ordered(f"The tail, x < {shown(edge)}, is slow.", edge, slow_limit(), where=where)


def _certify_fast_stage(proof: Evidence, where: Substitution) -> Expr:
    """Returns a bound on the squared norm of a stage that is fast, or follows a fast one, times
    all that comes after it."""
    (real_radius,), (underdamped,) = proof.conclusion(lemma_b2), proof.conclusion(lemma_b5)
    least = slow_limit() * stage_ratio()
    radius = proof.ordered(
        f"A stage with x > {shown(least)} contracts, by Lemma B.2, whether its eigenvalues are "
        "real or complex.",
        sympy.Matrix([real_radius.subs(X, least + nonnegatives("more")), 1 - RUN.q]),
        (1 - RUN.a / (32 * RUN.steps)) * ONES,
        where=where,
    )[0]
    stage = certify_contraction(proof, radius, exponent=7, where=where)
    proof.ordered(
        "No number of stages with complex eigenvalues expands, by Lemma B.5.", underdamped, 1
    )
    proof.uses(lemma_b4)
    proof.trust(
        "As x falls, the stages with complex eigenvalues come first. Lemma B.4 bounds the rest "
        "together by one power."
    )
    return stage * certify_any_power(proof)


def _check_on_a_fast_run(proof: Evidence, bound: Expr) -> None:
    """The search cannot test a bound in the fast case, where floats underflow."""
    steps = 2**16
    x = float(slow_limit().subs(zip(RUN, hypotheses.horizon(steps, 1), strict=True)))
    left = flint.arb(1)
    for rate, count in zip(*schedules.step_decay(1.01 * x, steps).stages, strict=True):
        left *= (1 - flint.arb(float(rate))) ** (2 * int(count))
    proof.measure(
        f"A run of SGD that is only just fast has y² = {left.str(2, radius=False)} at T = 2^16, "
        "within that.",
        left < flint.arb(float(bound.subs(RUN.steps, steps))),
    )


def _certify_slow_norm(proof: Evidence) -> Expr:
    """Returns a bound on ‖P_t‖² after a slow step."""
    slow, where = certify_slow_steps(proof), {RUN.q: units("q"), RHO: units("rho")}
    least = proof.at_least(
        "A slow step has Δ² ≥ q²/4, and every step after it is slow too.",
        discriminant(momentum_matrix((1 - RUN.q) ** 2, slow * units("share"))),
        RUN.q**2 / 4,
        where=where,
    )
    one, apart, _ = proof.conclusion(lemma_b3)
    most = (apart / least).subs(RHO, 1)
    proof.uses(lemma_b4)
    return proof.ordered(
        f"So after a slow step ‖P_t‖² ≤ {shown(most)}, by Lemmas B.4 and B.3.",
        sympy.Matrix([1, one, apart / least]),
        most * sympy.ones(3, 1),
        where=where,
    )[0]


@claim(
    "lemma-5.4",
    Verdict.PROVED,
    "A bound on Σ_t x_t²·‖P_t‖² for a mode of the head, and one for a mode of the tail.",
    *notation.THEOREM_1_SETTING,
)
def lemma_5_4(proof: Evidence, bound: Callable[..., Cases] = norm_sum_bound) -> Finding:
    where, allowed = ranges(any_horizon()), bound(RUN, X, LARGEST_X)
    x, slow_x = X * units("share"), slow_limit() * units("share")
    _certify_slow_tail(proof, where)
    slow_norm = _certify_slow_norm(proof)
    tail = proof.ordered(
        "T such terms fit the tail's bound.",
        RUN.steps * x**2 * slow_norm,
        allowed.tail,
        where=where,
    )
    proof.ordered(
        "In the head each is at most 1/T of the bound.",
        RUN.steps * slow_x**2 * slow_norm,
        allowed.head,
        where=where,
    )
    proof.ordered(
        "That is slow, so a fast step has a next stage.",
        certify_last_stage(proof, where),
        slow_limit(),
        where=where,
    )
    fast_norm = certify_any_power(proof) * _certify_fast_stage(proof, where)
    head = proof.ordered(
        f"With the rest of its own stage, a fast step has ‖P_t‖² ≤ {shown(fast_norm)}, and this "
        "term too is at most 1/T of the head's bound.",
        RUN.steps * x**2 * fast_norm,
        allowed.head,
        where=where,
    )
    _check_on_a_fast_run(proof, fast_norm)
    proof.states(
        f"With {PRODUCT}, Σ_t x_t²·‖P_t‖² is at most {{}} in the head, and {{}} in the tail.",
        head,
        tail,
    )
    closest = search(
        proof,
        "the sum, with ‖·‖_F for ‖·‖,",
        lambda modes: share_of(bound(modes.run, modes.x), modes.norms_at_most, modes),
    )
    return proof.proved(f"From Lemmas B.2 to B.5. {closest.remark}")


@claim(
    "lemma-5.5",
    Verdict.PROVED,
    "⟨H, B_T⟩ is a sum over modes.",
    "w_0 = w_{−1} = 0",
)
def lemma_5_5(proof: Evidence, start: Expr = ONES) -> Finding:
    _certify_blocks(proof)
    step, initial = momentum_matrix(*reals("beta x")), -TARGET * ONES
    block = proof.closed_form(
        "From the error (−w, −w), a mode's block of B_t is w²·z·zᵀ, with z = M_{t−1} ⋯ M_0·(1, 1).",
        start=initial * initial.T,
        step=lambda moments: step * moments * step.T,
        formula=lambda *z: TARGET**2 * sympy.Matrix(z) * sympy.Matrix(z).T,
        first=tuple(start),
        advance=lambda *z: tuple(step * sympy.Matrix(z)),
    )
    term = proof.equal(
        "H weighs its first entry by λ.",
        LAMBDA * block(ERROR, reals("before"))[0, 0],
        LAMBDA * TARGET**2 * ERROR**2,
    )
    proof.states(f"⟨H, B_T⟩ = Σ_modes {{}}, where {FIRST_ENTRY}.", term)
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
    "A bound on the share of the first error that is left, in the head and in the tail.",
    *notation.THEOREM_1_SETTING,
)
def lemma_5_6(proof: Evidence, bound: Callable[..., Cases] = bias_bound) -> Finding:
    where, allowed = ranges(any_horizon()), bound(RUN, X)
    error = certify_descent(proof)
    _certify_slow_tail(proof, where)
    head, tail = proof.ordered(
        f"So a run that starts slow has y² ≤ {error**2}, with no logarithm. That is within both "
        "bounds.",
        error**2 * ONES,
        sympy.Matrix(allowed),
        where=where | {X: slow_limit() * units("share")},
    )
    fast = ONES.dot(ONES) * _certify_fast_stage(proof, where)
    proof.ordered(
        f"A run that starts fast has y² ≤ {shown(fast)}, which is within the head's bound.",
        fast,
        head,
        where=where,
    )
    _check_on_a_fast_run(proof, fast)
    proof.states(
        f"If {FIRST_ENTRY}, y² is at most {{}} in the head, and {{}} in the tail.", head, tail
    )
    closest = search(
        proof, "y²", lambda modes: share_of(bound(modes.run, modes.x), modes.bias, modes)
    )
    return proof.proved(f"From Lemmas B.2 to B.5. {closest.remark}")
