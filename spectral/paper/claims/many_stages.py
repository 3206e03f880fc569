"""Appendix B on products of different momentum matrices: Lemmas B.4, B.6 and B.7."""

import sympy
from sympy import Eq

from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import (
    Fact,
    Name,
    definition,
    hypothesis,
    naturals,
    same,
    sequences,
)
from spectral.paper.claims.notation import (
    BETA,
    E2,
    ERROR,
    LAST_ERROR,
    ONES,
    STEP_X,
    A,
    Matrices,
    Q,
    T,
    X,
    decompose,
    frobenius_squared,
    j,
    k,
    momentum_matrix,
    state,
    t,
)
from spectral.paper.claims.one_stage import (
    FIRST_POWER,
    FROBENIUS,
    NEXT_POWER,
    NORM,
    POWER,
    certify_long_run,
    z,
)
from spectral.paper.claims.results import Verdict
from spectral.theory.exact import Expr

s = naturals("s")
PRODUCT, PRODUCT_NORM = Matrices("R"), sequences("‖R‖²", nonnegative=True)
SLOW = A * Q / (2 * T)
"""A step with x up to this is slow: it has real eigenvalues, well apart."""

FIRST_PRODUCT = definition(
    "R(s, k) is the product of k matrices from step s on.", same(PRODUCT(s, 0), sympy.eye(2))
)
NEXT_PRODUCT = definition(
    "One more.", same(PRODUCT(s, k + 1), momentum_matrix(BETA, STEP_X(s + k)) * PRODUCT(s, k))
)
PRODUCT_FROBENIUS = definition(
    "Its squared Frobenius norm.", Eq(PRODUCT_NORM(s, k), frobenius_squared(PRODUCT(s, k)))
)
NEVER_RISING = hypothesis("Step sizes never increase.", STEP_X(t + k) <= STEP_X(t))


@claim(
    "lemma-B.4",
    Verdict.PROVED,
    "A product of matrices with real eigenvalues is bounded by the power of the last.",
    setting.Q_RANGE,
    NEVER_RISING,
)
def lemma_b4(proof: Evidence) -> Finding:
    with proof.suppose(STEP_X(s) <= Q**2, z <= STEP_X(s + k - 1)):
        between = proof.show(
            "Every step lies between the first and the last.",
            [STEP_X(s + t) >= z, STEP_X(s + t) <= Q**2],
            *(NEVER_RISING.at({t: s, k: t}), NEVER_RISING.at({t: s + t, k: k - 1 - t})),
            given=t + 1 <= k,
        )
        facts, own, power = zip(*(_certify_column(proof, x, between) for x in (0, 1)), strict=True)
        norms = proof.show(
            "Each norm is the sum over the columns.",
            [
                Eq(PRODUCT_NORM(s, k), sum(x(s, k) for x in own)),
                Eq(NORM(z, k), sum(x(z, k) for x in power)),
            ],
            *(*own, *power, PRODUCT_FROBENIUS, FROBENIUS),
        )
        most = proof.show(
            "So it is larger for the power.", PRODUCT_NORM(s, k) <= NORM(z, k), norms, *facts
        )
    proof.states("For the product R(s, k) of k matrices from step s on: {}.", most)
    return proof.proved("It holds entry by entry, in a basis where no entry is negative.")


def _certify_column(proof: Evidence, column: int, between: Fact) -> tuple[Fact, Name, Name]:
    """The squares in one column of the product are at most those of the power. Names both sums."""
    root, sign = 1 - Q, (1, -1)[column]

    def in_cone(
        names: str, matrix: Expr, x: Expr, step: Fact, index: Expr
    ) -> tuple[list[Name], Fact]:
        """In the coordinates y and d = y − √β·y', no entry of a step is negative."""
        now, before = sign * matrix[:, column]
        bodies = now, now - root * before, before**2
        y, d, p = (
            proof.let(f"{name}{column + 1}", body, index, t)
            for name, body in zip(names, bodies, strict=True)
        )
        y_now, d_now, margin = y(index, t), d(index, t), Q**2 - x
        moves = proof.equal(
            "A step in those coordinates.",
            sympy.Matrix([name(index, t + 1) for name in (y, d, p)]),
            sympy.Matrix(
                [(root + margin) * y_now + root * d_now, margin * y_now + root * d_now, y_now**2]
            ),
            *(y, d, p, step.at({k: t})),
        )
        return [y, d, p], moves

    own, own_step = in_cone("ydp", PRODUCT(s, t), STEP_X(s + t), NEXT_PRODUCT, s)
    power, power_step = in_cone("YDP", POWER(z, t), z, NEXT_POWER, z)
    pairs = [(low(s, t), high(z, t)) for low, high in zip(own, power, strict=True)]
    ordered = proof.induction(
        "The product stays between 0 and the power.",
        t,
        [[low >= 0 for low, _ in pairs[:2]], [high >= low for low, high in pairs]],
        base=[*own, *power, FIRST_PRODUCT, FIRST_POWER, setting.Q_RANGE],
        step=[own_step, power_step, between, setting.Q_RANGE],
        until=k,
    )
    low, high = (
        proof.let(f"{name}{column + 1}", frobenius_squared(matrix[:, column]), index, k)
        for name, matrix, index in (("c", PRODUCT(s, k), s), ("C", POWER(z, k), z))
    )
    squares = proof.show(
        "The squares of the column.",
        [
            Eq(low(s, k), own[0](s, k) ** 2 + own[2](s, k)),
            Eq(high(z, k), power[0](z, k) ** 2 + power[2](z, k)),
        ],
        *(low, high, *own, *power),
    )
    return (
        proof.show("They are in order too.", low(s, k) <= high(z, k), squares, ordered.at({t: k})),
        low,
        high,
    )


def certify_descent(proof: Evidence, run: tuple[Fact, ...]) -> Fact:
    """If the run starts slow, its error falls from 1 and keeps its sign."""
    y, before = state(t)
    with proof.suppose(X <= SLOW):
        real = proof.show(
            "Slow steps have real eigenvalues.", STEP_X(t) <= Q**2, setting.FALLING, *run
        )
        return proof.induction(
            "So the error falls, but by no more than the factor √β.",
            t,
            [y >= (1 - Q) * before, y <= before, before >= 0, before <= 1],
            base=[setting.STARTS],
            step=[setting.STEPS, real, setting.Q_RANGE],
        )


@claim(
    "lemma-B.6",
    Verdict.PROVED,
    "If η0·λ ≤ Aq/(2T) and M^K·(1, 1) = a·(1, 1) + b·(0, 1), then 0 ≤ a < 1 and b is small.",
    *setting.ALGORITHM_1,
    setting.MOVES,
    *setting.LONG_RUN,
)
def lemma_b6(proof: Evidence) -> Finding:
    descent = certify_descent(proof, certify_long_run(proof))
    a, b = decompose(state(t + 1))
    with proof.suppose(X <= SLOW):
        share = proof.show(
            "The error is a share.", [ERROR(t) >= 0, ERROR(t) <= 1], descent, setting.Q_RANGE
        )
        falls = proof.induction(
            "The first step gives 1 − x, and no later one more.",
            t,
            a <= 1 - X,
            base=[setting.STARTS, setting.STEPS.at({t: 0}), setting.FIRST_STAGE.at({t: 0})],
            step=[descent.at({t: t + 2}), setting.STEPS.at({t: t + 1})],
        )
        fall = proof.induction(
            "The fall b starts at 0 and becomes βb + x·y.",
            t,
            LAST_ERROR(t) <= ERROR(t) + X / Q,
            base=[setting.STARTS],
            step=[setting.STEPS, share, setting.FALLING, setting.Q_RANGE],
        )
        bounds = proof.show(
            "That is within the lemma's bounds.",
            [a >= 0, a < 1, b <= 8 * X / Q],
            *(share.at({t: t + 1}), falls, fall.at({t: t + 1}), setting.MOVES),
        )
    proof.states("After any step, with a = y and b = y' − y: {}.", bounds)
    return proof.proved(f"More holds: b ≤ x/q. {setting.NOT_AS_PRINTED}")


@claim("lemma-B.7", Verdict.PROVED, "A product of stages, split along (1, 1) and (0, 1).")
def lemma_b7(proof: Evidence) -> Finding:
    stage, left, rest, weight = Matrices("G"), Matrices("v", 1), Matrices("r", 1), sequences("w")
    a, b = decompose(stage(j) * ONES)
    first = definition(
        "v(j) is the left side for j stages, w(j) the product of the a's, and r(j) the sum.",
        *(same(left(0), ONES), Eq(weight(0), 1), same(rest(0), 0 * ONES)),
    )
    following = definition(
        "One more stage multiplies each term of the sum by G, and adds a term.",
        same(left(j + 1), stage(j) * left(j)),
        Eq(weight(j + 1), a * weight(j)),
        same(rest(j + 1), stage(j) * rest(j) + b * weight(j) * E2),
    )
    both = proof.induction(
        "Both sides take the same step.",
        j,
        same(left(j), weight(j) * ONES + rest(j)),
        base=[first],
        step=[following],
    )
    proof.states(
        "If stage i has the matrix G_i, and G_i·(1, 1) = a_i·(1, 1) + b_i·(0, 1), then "
        "v(j) = G_{{j−1}} ⋯ G_0·(1, 1), w(j) = a_0 ⋯ a_{{j−1}} and "
        "r(j) = Σ_i b_i·w(i)·G_{{j−1}} ⋯ G_{{i+1}}·(0, 1) have {}.",
        both,
    )
    return proof.proved("Induction on the stages, with arbitrary matrices.")
