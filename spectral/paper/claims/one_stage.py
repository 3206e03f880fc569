"""Appendix B on the powers of one momentum matrix: Lemmas B.1, B.2, B.3, B.5 and (B.4)."""

from collections.abc import Callable

import sympy

from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import (
    POWER,
    RHO,
    RUN,
    Horizon,
    X,
    any_horizon,
    any_steps,
    discriminant,
    frobenius_squared,
    matrix_with_roots,
    momentum_matrix,
    ranges,
)
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.theory.exact import Expr


def radius_bound(q: Expr, x: Expr) -> Expr:
    """Lemma B.2's bound on ρ for real eigenvalues."""
    return 1 - x / 2 - x / (4 * q)


def real_steps() -> Substitution:
    """Every step with real eigenvalues, by Lemma B.1."""
    return {X: RUN.q**2 * units("x"), RUN.q: units("q")}


def power_from(beta: Expr, before: Expr, now: Expr, after: Expr) -> Expr:
    """M^k from U_{k−1}, U_k and U_{k+1}."""
    return sympy.Matrix([[after, -beta * now], [now, -beta * before]])


@claim(
    "lemma-B.1",
    Verdict.PROVED,
    "Δ² factors, and the eigenvalues of M are real exactly when Δ² ≥ 0.",
    "β ≥ 0",
)
def lemma_b1(proof: Evidence, matrix_of: Callable[..., Expr] = momentum_matrix) -> Finding:
    s, x, z = reals("s x z")
    matrix = matrix_of(s**2, x)
    first, second = (1 - s) ** 2 - x, (1 + s) ** 2 - x
    factored = proof.equal("tr² − 4β has two factors.", discriminant(matrix), first * second)
    proof.equal(
        "4·det(z − M) = (2z − tr)² − Δ², so the roots are real exactly when Δ² ≥ 0.",
        4 * (z * sympy.eye(2) - matrix).det(),
        (2 * z - matrix.trace()) ** 2 - factored,
    )
    proof.ordered(
        "For x ≤ 1 the larger factor is at least |q² − x|, so real means x ≤ q².",
        -second,
        first,
        second,
        where={s: units("s"), x: units("x")},
    )
    proof.states("Δ² = {}, and the eigenvalues of M are real exactly when Δ² ≥ 0.", factored)
    proof.trust("The eigenvalues are the roots of det(z − M).")
    return proof.proved("A polynomial identity.")


@claim(
    "lemma-B.2",
    Verdict.PROVED,
    "A bound on the spectral radius ρ.",
    notation.SMALL_STEP,
    notation.MOMENTUM,
)
def lemma_b2(proof: Evidence, bound: Callable[..., Expr] = radius_bound) -> Finding:
    proof.uses(lemma_b1)
    beta, real = (1 - RUN.q) ** 2, real_steps()
    matrix, z = momentum_matrix(beta, X), bound(RUN.q, X)
    proof.ordered(
        "Real case, x ≤ q², with Z the bound: det(Z − M) ≥ 0, so Z is not between the roots.",
        0,
        (z * sympy.eye(2) - matrix).det(),
        where=real,
    )
    radius = proof.ordered(
        "0 ≤ tr/2 ≤ Z, so Z is above both roots, and the upper root is ρ.",
        0,
        matrix.trace() / 2,
        z,
        where=real,
    )
    proof.ordered("Z ≤ 1 − x/2, which is below 1.", radius, 1 - X / 2, where=real)
    proof.states("ρ ≤ {} if the eigenvalues are real, and ρ = s if not. Either way ρ < 1.", radius)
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
def equation_b4(proof: Evidence, power: Callable[..., Expr] = power_from) -> Finding:
    roots = sympy.symbols("gamma1 gamma2")
    matrix = matrix_with_roots(*roots)

    def formula(first: Expr, second: Expr) -> Expr:
        """The right side, given γ1^(K−1) and γ2^(K−1)."""
        differences = (first * roots[0] ** i - second * roots[1] ** i for i in range(3))
        return power(matrix.det(), *differences) / (roots[0] - roots[1])

    proof.closed_form(
        "The formula gives M at K = 1, and M times it is the formula at K + 1.",
        start=matrix,
        step=lambda state: matrix * state,
        formula=formula,
        first=(1, 1),
        advance=lambda first, second: (first * roots[0], second * roots[1]),
    )
    return proof.proved("Induction on K.")


@claim(
    "lemma-B.3",
    Verdict.PROVED,
    "Bounds on ‖M^k‖_F.",
    notation.SMALL_STEP,
    notation.MOMENTUM,
)
def lemma_b3(proof: Evidence, separated: Expr = 4, linear: Expr = 3) -> Finding:
    proof.uses(lemma_b2)
    first = momentum_matrix(*units("beta x"))
    one = proof.ordered("One step is bounded.", frobenius_squared(first), linear**2)
    growth = _bound_the_sequence(proof)

    beta, where = RHO**2 * units("share"), {RHO: units("rho"), POWER: 2 + nonnegatives("k")}
    # Both sides are divided by ρ^(k−2), and each U is a signed fraction of its bound.
    fractions = [2 * unit - 1 for unit in units("u:3")]
    times_delta = [2 * RHO ** (i + 1) * fraction for i, fraction in enumerate(fractions)]
    apart = proof.ordered(
        "|Δ·U_j| ≤ 2ρ^j and β ≤ ρ² ≤ 1 give the bound with Δ.",
        frobenius_squared(power_from(beta, *times_delta)),
        (separated * RHO) ** 2,
        where=where,
    )
    plain = [growth(POWER - 1 + i) * RHO**i * fraction for i, fraction in enumerate(fractions)]
    close = proof.ordered(
        "|U_j| ≤ j·ρ^(j−1) gives the bound with k.",
        frobenius_squared(power_from(beta, *plain)),
        (linear * POWER) ** 2,
        where=where,
    )
    proof.states(
        "‖M‖_F² ≤ {}. For every k ≥ 2, (‖M^k‖_F/ρ^(k−2))² is at most {}/|Δ²|, and at most {}.",
        one,
        apart,
        close,
    )
    proof.trust("β = γ1·γ2 ≤ ρ², and |tr| ≤ 2ρ.")
    return proof.proved("Induction on k, critical damping included.")


def _bound_the_sequence(proof: Evidence) -> Callable[[Expr], Expr]:
    """|Δ·U_k| ≤ 2ρ^k, and |U_k|/ρ^(k−1) is at most the function of k that is returned."""
    beta, x, before, now, root, other = reals("beta x before now root other")
    matrix = momentum_matrix(beta, x)
    trace = matrix.trace()

    def advance(previous: Expr, current: Expr) -> tuple[Expr, Expr]:
        return current, trace * current - beta * previous

    proof.closed_form(
        "With U_0 = 0, U_1 = 1 and U_{k+1} = tr·U_k − β·U_{k−1}, (B.4) holds even if γ1 = γ2.",
        start=matrix,
        step=lambda state: matrix * state,
        formula=lambda previous, current: power_from(beta, previous, *advance(previous, current)),
        first=(0, 1),
        advance=advance,
    )
    proof.closed_form(
        "Real case: U_{k+1} = γ1·U_k + γ2^k, and Δ·U_k = γ1^k − γ2^k, of size at most 2ρ^k.",
        start=notation.E1,
        step=lambda state: matrix_with_roots(root, other) * state,
        formula=lambda u, power: sympy.Matrix([root * u + power, u]),
        first=(0, 1),
        advance=lambda u, power: (root * u + power, other * power),
    )
    proof.closed_form(
        "That recurrence sums to Δ·U_k = γ1^k − γ2^k.",
        start=sympy.Matrix([0, 1]),
        step=lambda state: sympy.Matrix([[root, root - other], [0, other]]) * state,
        formula=lambda first, second: sympy.Matrix([first - second, second]),
        first=(1, 1),
        advance=lambda first, second: (root * first, other * second),
    )

    def energy(previous: Expr, current: Expr) -> Expr:
        return (current - trace * previous / 2) ** 2 - discriminant(matrix) * previous**2 / 4

    proof.equal(
        "Complex case: (U_{k+1} − tr·U_k/2)² + |Δ·U_k|²/4 starts at 1 and gains a factor β each "
        "step, so it is ρ^2k, and each of its terms is at most that.",
        sympy.Matrix([energy(0, 1), energy(*advance(before, now))]),
        sympy.Matrix([1, beta * energy(before, now)]),
    )
    proof.trust("What starts at 1 and gains a factor β each step is β^k.")
    c, rest = (2 * unit - 1 for unit in units("c rest"))
    reached = proof.induction(
        "In both cases U_{k+1} = c·U_k + r with |c| ≤ ρ and |r| ≤ ρ^k, so |U_k| ≤ k·ρ^(k−1).",
        start=0,
        step=lambda u, _: c * u + rest,
        low=lambda k: -k,
        high=lambda k: k,
        steps=POWER,
        where={POWER: 1 + nonnegatives("k")},
    )
    return lambda k: reached.high.subs(POWER, k)


def certify_any_power(proof: Evidence) -> Expr:
    """Returns a bound on ‖M^k‖_F² for every k ≤ T, which is also one on it over ρ^(2k−4)."""
    one, _, close = proof.conclusion(lemma_b3)
    most = close.subs(POWER, RUN.steps)
    proof.ordered(
        f"By Lemma B.3, ‖M^k‖² ≤ {shown(most)} for every k ≤ T.",
        sympy.Matrix([1, one, close]),
        most * sympy.ones(3, 1),
        where={POWER: RUN.steps * units("k"), RUN.steps: any_steps()},
    )
    return most


def certify_contraction(proof: Evidence, radius: Expr, exponent: int, where: Substitution) -> Expr:
    """Returns a bound on ‖M^K‖² for a whole stage with ρ ≤ `radius`."""
    proof.ordered("A stage has K ≥ T/L − 1 ≥ 2 steps.", 2, RUN.stage, where=where)
    proof.trust("Each of n ≤ L nearly equal stages has at least T/n − 1 steps, and at most T.")
    decay = proof.at_least(
        f"With ρ ≤ {shown(radius)}, (K − 2)·(1 − ρ) ≥ {exponent}·ln T, so ρ^(K−2) ≤ T^−{exponent}.",
        (RUN.stage - 2) * (1 - radius),
        exponent * RUN.ln,
        where=where,
    )
    proof.trust(notation.EXPONENTIAL, notation.NORMS)
    return certify_any_power(proof) * (RUN.steps ** (-decay / RUN.ln)) ** 2


@claim(
    "lemma-B.5",
    Verdict.PROVED,
    "A stage with complex eigenvalues does not expand.",
    *notation.THEOREM_1_SETTING,
)
def lemma_b5(proof: Evidence, horizon: Callable[[], Horizon] = any_horizon) -> Finding:
    proof.uses(lemma_b2)
    where = ranges(horizon())
    radius = proof.ordered("ρ = s ≤ 1 − A/T.", 1 - RUN.q, 1 - RUN.a / RUN.steps, where=where)
    squared = certify_contraction(proof, radius, exponent=128, where=where)
    most = proof.ordered(
        f"So ‖M^K‖² ≤ {shown(squared)} ≤ 1.", squared, 1, where={RUN.steps: any_steps()}
    )
    proof.states("A stage with complex eigenvalues has ‖M^K‖² ≤ {}.", most)
    return proof.proved(f"‖M^K‖ ≤ {shown(sympy.sqrt(squared))}. {notation.NOT_AS_PRINTED}")
