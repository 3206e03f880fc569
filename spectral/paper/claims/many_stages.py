"""Appendix B on products of different momentum matrices: Lemmas B.4, B.6 and B.7."""

from collections.abc import Callable, Sequence
from math import prod

import sympy

from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import (
    E1,
    E2,
    ONES,
    RUN,
    X,
    any_horizon,
    any_matrix,
    momentum_matrix,
    ranges,
    slow_limit,
)
from spectral.paper.claims.one_stage import lemma_b1, real_steps
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr

ZERO = sympy.zeros(2)


def cone_basis(s: Expr) -> Expr:
    """S, which takes (y_t, y_{t−1}) to (y_t, y_t − s·y_{t−1})."""
    return sympy.Matrix([[1, 0], [1, -s]])


def cone_matrix(s: Expr, x: Expr) -> Expr:
    """N with S·M = N·S."""
    margin = (1 - s) ** 2 - x
    return sympy.Matrix([[s + margin, s], [margin, s]])


def any_real_step(proof: Evidence) -> tuple[Expr, Expr]:
    """Symbols (s, x) for every step with real eigenvalues, certified to keep the cone."""
    s, t = units("s t")
    x = (1 - s) ** 2 * t
    proof.equal(
        "S·M = N·S for S = [[1, 0], [1, −s]], N = [[s + e, s], [e, s]] and e = q² − x.",
        cone_basis(s) * momentum_matrix(s**2, x),
        cone_matrix(s, x) * cone_basis(s),
    )
    proof.ordered("No entry of N is negative when x ≤ q².", ZERO, cone_matrix(s, x))
    return s, x


@claim(
    "lemma-B.4",
    Verdict.PROVED,
    "If M_1 has real eigenvalues, then ‖M_k ⋯ M_1‖ ≤ ‖M_k ⋯ M_1‖_F ≤ ‖(M_k)^k‖_F.",
    notation.SMALL_STEP,
    notation.MOMENTUM,
    notation.NEVER_RISING,
)
def lemma_b4(proof: Evidence, never_rising: bool = True) -> Finding:
    proof.uses(lemma_b1)
    s, x = any_real_step(proof)
    last = (x if never_rising else (1 - s) ** 2) * units("last")
    product, excess = (sympy.Matrix(2, 2, nonnegatives(f"{name}:4")) for name in "gd")

    def both(state: Expr, _: Expr) -> Expr:
        actual = cone_matrix(s, x) * state[:, :2]
        return actual.row_join(cone_matrix(s, last) * (state[:, :2] + state[:, 2:]) - actual)

    proof.induction(
        "A product G of N's and the same power G' of N_k keep 0 ≤ G ≤ G' entry by entry, because "
        "x_k ≤ x_i.",
        start=sympy.eye(2).row_join(ZERO),
        step=both,
        low=lambda _: ZERO.row_join(ZERO),
    )
    proof.ordered(
        "The first row of a product of M's is that of G·S, and its squares grow with G.",
        (E1.T * product * cone_basis(s)).applyfunc(_square),
        (E1.T * (product + excess) * cone_basis(s)).applyfunc(_square),
    )
    proof.equal(
        "The second row is the first row of the product without its last factor.",
        E2.T * momentum_matrix(s**2, x),
        E1.T,
    )
    proof.trust(notation.NORMS)
    return proof.proved("It holds entry by entry, in a basis where no entry is negative.")


def _square(entry: Expr) -> Expr:
    return entry**2


def certify_slow_steps(proof: Evidence) -> Expr:
    """Returns a bound, in q alone, on the x of a slow step."""
    return proof.ordered(
        f"A slow step has x ≤ {shown(slow_limit())} ≤ q²/2 ≤ q², so its eigenvalues are real.",
        sympy.Matrix([slow_limit(), RUN.q**2 / 2]),
        sympy.Matrix([RUN.q**2 / 2, RUN.q**2]),
        where=ranges(any_horizon()),
    )[0]


def _next_fall(beta: Expr, x: Expr, y: Expr, fall: Expr) -> Expr:
    """The next y_{t−1} − y_t, read from the matrix."""
    return decompose(momentum_matrix(beta, x) * (y * ONES + fall * E2))[1]


def certify_descent(proof: Evidence) -> Expr:
    """If every step is slow, the error y falls from 1 and stays ≥ 0. Returns the bound on y."""
    certify_slow_steps(proof)
    s, x = any_real_step(proof)

    def step(state: Expr, _: Expr) -> Expr:
        fall = _next_fall(s**2, x, state[0], state[2])
        return sympy.Matrix([cone_matrix(s, x) * state[:2, :], fall, state[3] + fall])

    least = proof.induction(
        "From (1, 1), S·(y_t, y_{t−1}) stays ≥ 0, and so does the fall g = y_{t−1} − y_t. So "
        "0 ≤ y ≤ 1, and y never rises.",
        start=sympy.Matrix([cone_basis(s) * ONES, decompose(ONES)[1], -ONES[0]]),
        step=step,
        low=lambda _: sympy.Matrix([0, 0, 0, -1]),  # the last entry is −y
    ).low
    return -least[3]


def decompose(state: Expr) -> tuple[Expr, Expr]:
    """(a, b) with state = a·(1, 1) + b·(0, 1), as in (B.5)."""
    return state[0], state[1] - state[0]


@claim(
    "lemma-B.6",
    Verdict.PROVED,
    "If η0·λ < Aq/(2T) and M^K·(1, 1) = a·(1, 1) + b·(0, 1), then 0 ≤ a < 1 and b is small.",
    *notation.THEOREM_1_SETTING,
)
def lemma_b6(proof: Evidence, constant: Expr = 8) -> Finding:
    y, beta = certify_descent(proof) * units("y"), (1 - RUN.q) ** 2
    first = momentum_matrix(beta, X) * ONES
    proof.equal("The first step gives y = 1 − x, so 0 ≤ a = y_K < 1.", first[0], 1 - X)
    fall = proof.induction(
        "The fall starts at 0 and becomes βg + x·y, so it stays in [0, x/q]; and b = g_K.",
        start=0,
        step=lambda g, _: _next_fall(beta, X, y, g),
        low=lambda _: 0,
        high=lambda _: X / RUN.q,
        where=real_steps(),
    ).high
    most = proof.ordered(
        "That is within the bound.", fall, constant * X / RUN.q, where=real_steps()
    )
    proof.states(
        "If η0·λ < {} and M^K·(1, 1) = a·(1, 1) + b·(0, 1), then 0 ≤ a < 1 and b ≤ {}.",
        slow_limit(),
        most,
    )
    return proof.proved(f"More holds: 0 ≤ b ≤ {shown(fall)}. {notation.NOT_AS_PRINTED}")


def expansion(stages: Sequence[Expr]) -> Expr:
    """The right side of Lemma B.7 for these stage matrices, the first stage first."""
    a, b = zip(*(decompose(stage * ONES) for stage in stages), strict=True)
    total = prod(a) * ONES
    for index in range(len(stages)):
        later = prod(reversed(stages[index + 1 :]), start=sympy.eye(2))
        total += b[index] * prod(a[:index]) * later * E2
    return total


@claim(
    "lemma-B.7",
    Verdict.PROVED,
    "If stage i has the matrix G_i, and G_i·(1, 1) = a_i·(1, 1) + b_i·(0, 1), then "
    "G_{n−1} ⋯ G_0·(1, 1) = a_0 ⋯ a_{n−1}·(1, 1) + Σ_i b_i·a_0 ⋯ a_{i−1}·G_{n−1} ⋯ G_{i+1}·(0, 1).",
)
def lemma_b7(proof: Evidence, formula: Callable[..., Expr] = expansion) -> Finding:
    stages = [any_matrix("g") for _ in range(3)]
    for count in (1, 2, 3):
        proof.equal(
            f"The formula holds for n = {count}, whatever the matrices.",
            prod(reversed(stages[:count])) * ONES,
            formula(stages[:count]),
        )
    stage, rest, weight = stages[0], any_matrix("r", 2, 1), reals("w")
    a, b = decompose(stage * ONES)
    proof.equal(
        "One more stage takes w·(1, 1) + r to a·w·(1, 1) + b·w·(0, 1) + G·r, for any w, r and G. "
        "That is the formula for n + 1.",
        stage * (weight * ONES + rest),
        a * weight * ONES + b * weight * E2 + stage * rest,
    )
    proof.trust(notation.INDUCTION, "G distributes over the terms of the sum r.")
    return proof.proved("Induction on the stages, with arbitrary matrices.")
