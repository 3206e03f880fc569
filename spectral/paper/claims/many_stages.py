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
    Horizon,
    any_horizon,
    any_matrix,
    momentum_matrix,
)
from spectral.paper.claims.one_stage import lemma_b1
from spectral.paper.claims.positivity import Expression, nonnegatives, reals, units
from spectral.paper.claims.results import Verdict

ZERO = sympy.zeros(2)


def cone_basis(s: Expression) -> Expression:
    """S, which takes (y_t, y_{t−1}) to (y_t, y_t − s·y_{t−1})."""
    return sympy.Matrix([[1, 0], [1, -s]])


def cone_matrix(s: Expression, x: Expression) -> Expression:
    """N with S·M = N·S."""
    margin = (1 - s) ** 2 - x
    return sympy.Matrix([[s + margin, s], [margin, s]])


def any_real_step(proof: Evidence) -> tuple[Expression, Expression]:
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
    proof.ordered(
        "If 0 ≤ G ≤ G' entry by entry, then 0 ≤ N_i·G ≤ N_k·G', because x_k ≤ x_i.",
        ZERO,
        cone_matrix(s, x) * product,
        cone_matrix(s, last) * (product + excess),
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
    proof.trust(notation.INDUCTION, notation.NORMS)
    return proof.proved("It holds entry by entry, in a basis where no entry is negative.")


def _square(entry: Expression) -> Expression:
    return entry**2


def certify_descent(proof: Evidence, run: Horizon) -> tuple[Expression, Expression]:
    """With every x below Aq/(2T), the error y falls from 1 and stays ≥ 0. Returns (s, x)."""
    proof.ordered(
        "x ≤ Aq/(2T) implies x ≤ q²/2, so the eigenvalues are real.",
        run.a * run.q / (2 * run.steps),
        run.q**2 / 2,
    )
    s, x = any_real_step(proof)
    proof.ordered(
        "S·(1, 1) ≥ 0, so the error y that starts from (1, 1) never turns negative.",
        sympy.zeros(2, 1),
        cone_basis(s) * ONES,
    )
    y, fall = nonnegatives("y g")
    proof.equal(
        "Its fall g = y_{t−1} − y_t starts at 0 and becomes βg + x·y ≥ 0, so y never rises.",
        decompose(momentum_matrix(s**2, x) * (y * ONES + fall * E2))[1],
        s**2 * fall + x * y,
    )
    proof.trust(notation.INDUCTION)
    return s, x


def decompose(state: Expression) -> tuple[Expression, Expression]:
    """(a, b) with state = a·(1, 1) + b·(0, 1), as in (B.5)."""
    return state[0], state[1] - state[0]


@claim(
    "lemma-B.6",
    Verdict.PROVED,
    "If η0·λ < Aq/(2T) and M^K·(1, 1) = a·(1, 1) + b·(0, 1), then 0 ≤ a < 1 and b ≤ 8η0·λ/q.",
    *notation.THEOREM_1_SETTING,
)
def lemma_b6(proof: Evidence, constant: Expression = 8) -> Finding:
    s, x = certify_descent(proof, any_horizon())
    first = momentum_matrix(s**2, x) * ONES
    proof.equal("The first step gives y = 1 − x, so 0 ≤ a = y_K < 1.", first[0], 1 - x)
    y, share = units("y share")
    proof.ordered(
        "If g ≤ x/q and y ≤ 1, then βg + x·y ≤ x/q ≤ 8x/q; and b = g_K.",
        s**2 * share * x / (1 - s) + x * y,
        x / (1 - s),
        constant * x / (1 - s),
    )
    return proof.proved("More holds: 0 ≤ b ≤ x/q.")


def expansion(stages: Sequence[Expression]) -> Expression:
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
def lemma_b7(proof: Evidence, formula: Callable[..., Expression] = expansion) -> Finding:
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
