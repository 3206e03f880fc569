"""Appendix B on the powers of one momentum matrix: Lemmas B.1, B.2, B.3, B.5 and (B.4)."""

from collections.abc import Callable

import sympy

from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import (
    Horizon,
    any_horizon,
    any_steps,
    discriminant,
    frobenius_squared,
    matrix_with_roots,
    momentum_matrix,
)
from spectral.paper.claims.positivity import Expression, nonnegatives, reals, units
from spectral.paper.claims.results import Verdict


def radius_bound(q: Expression, x: Expression) -> Expression:
    """Lemma B.2's bound on ρ for real eigenvalues."""
    return 1 - x / 2 - x / (4 * q)


def power_from(
    beta: Expression, before: Expression, now: Expression, after: Expression
) -> Expression:
    """M^k from U_{k−1}, U_k and U_{k+1}."""
    return sympy.Matrix([[after, -beta * now], [now, -beta * before]])


@claim(
    "lemma-B.1",
    Verdict.PROVED,
    "Δ² = (q² − x)((1 + s)² − x), and the eigenvalues of M are real exactly when Δ² ≥ 0.",
    "β ≥ 0",
)
def lemma_b1(proof: Evidence, matrix_of: Callable[..., Expression] = momentum_matrix) -> Finding:
    s, x, z = reals("s x z")
    matrix = matrix_of(s**2, x)
    factored = ((1 - s) ** 2 - x) * ((1 + s) ** 2 - x)
    proof.equal("tr² − 4β = (q² − x)((1 + s)² − x).", discriminant(matrix), factored)
    proof.equal(
        "4·det(z − M) = (2z − tr)² − Δ², so the roots are real exactly when Δ² ≥ 0.",
        4 * (z * sympy.eye(2) - matrix).det(),
        (2 * z - matrix.trace()) ** 2 - factored,
    )
    s, x = units("s x")
    proof.ordered(
        "For x ≤ 1 the second factor is at least |q² − x|, so real means x ≤ q².",
        x - (1 + s) ** 2,
        (1 - s) ** 2 - x,
        (1 + s) ** 2 - x,
    )
    proof.trust("The eigenvalues are the roots of det(z − M).")
    return proof.proved("A polynomial identity.")


@claim(
    "lemma-B.2",
    Verdict.PROVED,
    "ρ ≤ 1 − x/2 − x/(4q) if the eigenvalues are real, and ρ = s if not. In both cases ρ < 1.",
    notation.SMALL_STEP,
    notation.MOMENTUM,
)
def lemma_b2(proof: Evidence, bound: Callable[..., Expression] = radius_bound) -> Finding:
    proof.uses(lemma_b1)
    q, t = units("q t")
    beta, x = (1 - q) ** 2, q**2 * t
    matrix, z = momentum_matrix(beta, x), bound(q, x)
    proof.ordered(
        "Real case, x ≤ q², with Z the bound: det(Z − M) ≥ 0, so Z is not between the roots.",
        0,
        (z * sympy.eye(2) - matrix).det(),
    )
    proof.ordered(
        "0 ≤ tr/2 ≤ Z, so Z is above both roots, and the upper root is ρ.", 0, matrix.trace() / 2, z
    )
    proof.ordered("Z ≤ 1 − x/2, which is below 1.", z, 1 - x / 2)
    proof.equal(
        "Complex case: ρ² = γ·γ̄ = det M = β.", momentum_matrix(beta, reals("x")).det(), beta
    )
    proof.trust("A monic quadratic is negative between its roots, and tr/2 is their midpoint.")
    return proof.proved("Non-negative Bernstein coefficients on the whole range.")


@claim(
    "eq-B.4",
    Verdict.PROVED,
    "M^K = [[U_{K+1}, −β·U_K], [U_K, −β·U_{K−1}]] for every K ≥ 1.",
    "γ1 ≠ γ2",
)
def equation_b4(proof: Evidence, power: Callable[..., Expression] = power_from) -> Finding:
    roots = sympy.symbols("gamma1 gamma2")
    matrix = matrix_with_roots(*roots)

    def formula(first: Expression, second: Expression) -> Expression:
        """The right side, given γ1^(K−1) and γ2^(K−1)."""
        differences = (first * roots[0] ** i - second * roots[1] ** i for i in range(3))
        return power(matrix.det(), *differences) / (roots[0] - roots[1])

    first, second = sympy.symbols("first second")
    proof.equal("The formula gives M at K = 1.", formula(1, 1), matrix)
    proof.equal(
        "M times the formula at K is the formula at K + 1, with γ^(K−1) as free symbols.",
        matrix * formula(first, second),
        formula(first * roots[0], second * roots[1]),
    )
    proof.trust(notation.INDUCTION)
    return proof.proved("Induction on K.")


@claim(
    "lemma-B.3",
    Verdict.PROVED,
    "‖M‖_F ≤ 3, and ‖M^k‖_F ≤ min(4ρ^(k−1)/|Δ|, 3k·ρ^(k−2)) for every k ≥ 2.",
    notation.SMALL_STEP,
    notation.MOMENTUM,
)
def lemma_b3(proof: Evidence, separated: Expression = 4, linear: Expression = 3) -> Finding:
    proof.uses(lemma_b2)
    first = momentum_matrix(*units("beta x"))
    proof.ordered("‖M‖_F ≤ 3.", frobenius_squared(first), linear**2)
    _bound_the_sequence(proof)

    rho, share = units("rho share")
    beta, k = rho**2 * share, 2 + nonnegatives("k")
    # Both sides are divided by ρ^(k−2), and each U is a signed fraction of its bound.
    fractions = [2 * unit - 1 for unit in units("u:3")]
    times_delta = [2 * rho ** (i + 1) * fraction for i, fraction in enumerate(fractions)]
    proof.ordered(
        "|Δ·U_j| ≤ 2ρ^j and β ≤ ρ² ≤ 1 give |Δ|·‖M^k‖_F ≤ 4ρ^(k−1).",
        frobenius_squared(power_from(beta, *times_delta)),
        (separated * rho) ** 2,
    )
    plain = [(k - 1 + i) * rho**i * fraction for i, fraction in enumerate(fractions)]
    proof.ordered(
        "|U_j| ≤ j·ρ^(j−1) gives ‖M^k‖_F ≤ 3k·ρ^(k−2).",
        frobenius_squared(power_from(beta, *plain)),
        (linear * k) ** 2,
    )
    proof.trust(notation.INDUCTION, "β = γ1·γ2 ≤ ρ², and |tr| ≤ 2ρ.")
    return proof.proved("Induction on k, critical damping included.")


def _bound_the_sequence(proof: Evidence) -> None:
    """|Δ·U_k| ≤ 2ρ^k and |U_k| ≤ k·ρ^(k−1), with U_k defined by its recurrence."""
    beta, x, before, now, root, other = reals("beta x before now root other")
    matrix = momentum_matrix(beta, x)
    trace = matrix.trace()
    after = trace * now - beta * before
    proof.equal(
        "Let U_0 = 0, U_1 = 1 and U_{k+1} = tr·U_k − β·U_{k−1}. Then (B.4) holds at k = 1.",
        power_from(beta, 0, 1, trace),
        matrix,
    )
    proof.equal(
        "It passes from k to k + 1, whether or not γ1 = γ2.",
        matrix * power_from(beta, before, now, after),
        power_from(beta, now, after, trace * after - beta * now),
    )
    left = sympy.Matrix([[1, -root]])
    proof.equal(
        "Real case: U_{k+1} − γ1·U_k gains a factor γ2 each step, so it is γ2^k. The same with the "
        "roots swapped gives Δ·U_k = γ1^k − γ2^k, of size at most 2ρ^k.",
        left * matrix_with_roots(root, other),
        other * left,
    )

    def energy(previous: Expression, current: Expression) -> Expression:
        return (current - trace * previous / 2) ** 2 - discriminant(matrix) * previous**2 / 4

    proof.equal(
        "Complex case: (U_{k+1} − tr·U_k/2)² + |Δ·U_k|²/4 gains a factor β each step, so it is "
        "ρ^2k, and each of its terms is at most that.",
        energy(now, after),
        beta * energy(before, now),
    )
    k = nonnegatives("k")
    c, u, rest = (2 * unit - 1 for unit in units("c u rest"))
    proof.ordered(
        "In both cases U_{k+1} = c·U_k + r with |c| ≤ ρ and |r| ≤ ρ^k, which carries "
        "|U_k| ≤ k·ρ^(k−1) to k + 1.",
        -(k + 1),
        c * k * u + rest,
        k + 1,
    )


def certify_contraction(proof: Evidence, run: Horizon, slowness: int, exponent: int) -> None:
    """A whole stage with ρ ≤ 1 − A/(slowness·T) has ‖M^K‖ ≤ 3T·T^−exponent, by Lemma B.3."""
    gap = "A/T" if slowness == 1 else f"A/({slowness}T)"
    proof.ordered("A stage has K ≥ T/L − 1 ≥ 2 steps.", 2, run.stage)
    proof.trust("Each of n ≤ L nearly equal stages has at least T/n − 1 steps, and at most T.")
    proof.ordered(
        f"(K − 2)·{gap} ≥ {exponent}·ln T, so a stage with ρ ≤ 1 − {gap} has "
        f"‖M^K‖ ≤ 3K·ρ^(K−2) ≤ 3T^−{exponent - 1}.",
        exponent * run.ln,
        (run.stage - 2) * run.a / (slowness * run.steps),
    )
    proof.trust(notation.EXPONENTIAL, notation.NORMS)


@claim(
    "lemma-B.5",
    Verdict.PROVED,
    "A stage with complex eigenvalues does not expand: ‖M^K‖ ≤ 1.",
    *notation.THEOREM_1_SETTING,
)
def lemma_b5(proof: Evidence, horizon: Callable[[], Horizon] = any_horizon) -> Finding:
    proof.uses(lemma_b2, lemma_b3)
    run = horizon()
    proof.ordered("ρ = s ≤ 1 − A/T.", 1 - run.q, 1 - run.a / run.steps)
    certify_contraction(proof, run, slowness=1, exponent=128)
    proof.ordered("3T^−127 ≤ 1.", 3 / any_steps() ** 127, 1)
    return proof.proved("The norm is at most 3T^−127.")
