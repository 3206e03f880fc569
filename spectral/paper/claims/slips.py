"""Statements around Theorem 1 that are false as printed, with witnesses in fractions or balls."""

import flint
import sympy

from spectral import schedules
from spectral.paper import hypotheses
from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import reals
from spectral.paper.claims.many_stages import SLOW, lemma_b6
from spectral.paper.claims.notation import (
    ONES,
    A,
    N,
    Q,
    T,
    decompose,
    discriminant,
    frobenius_squared,
    matrix_with_roots,
    momentum_matrix,
)
from spectral.paper.claims.one_stage import certify_long_run, equation_b4, lemma_b5, power_from
from spectral.paper.claims.results import Severity, Verdict
from spectral.paper.claims.upper_bound import theorem_1
from spectral.theory.exact import Expr

ROOTS = (sympy.Rational(9, 10), sympy.Rational(1, 40))
STAGES = 16
LENGTH = 2**STAGES // STAGES
B6_SETTING = (*setting.THEOREM_1, "η0·λ < Aq/(2T), as in Lemma B.6.")
B6_SURVIVES = "Lemma B.6, and so Theorem 1, are not affected."


@claim(
    "theorem-1-small-T",
    Verdict.REFUTED,
    "Theorem 1's bound holds for every T ≥ 16 and every β from 0 to (1 − A/T)².",
    setting.SMALL_STEP,
    setting.SIXTEEN_STEPS,
)
def theorem_1_small_t(evidence: Evidence) -> Finding:
    steps, stages, length = 16, 4, 4
    a = hypotheses.log_factor_of(stages, sympy.log(steps))
    limit = (1 - a / steps) ** 2
    evidence.certify(f"At T = 16, A > T, and the limit on β is {int(limit):,}.", bool(limit >= 1))

    state = ONES
    for stage in range(stages):
        state = momentum_matrix(1, sympy.Rational(1, 4**stage)) ** length * state
    evidence.witness(
        "With β = λ = η0 = w* = 1 and σ = 0, the one mode is in the head and q = 0, so the bound "
        f"is 0. The final error is {state[0]}·w*, and the risk {float(state[0] ** 2 / 2):.4f}.",
        state[0] != 0,
    )
    underdamped = momentum_matrix(sympy.Rational(81, 100), sympy.Rational(1, 4))
    least_squared_norm = frobenius_squared(underdamped**length) / 2
    evidence.witness(
        "Lemma B.5 fails there too: β = 0.81 and x = ¼ give complex eigenvalues and "
        f"‖M^4‖² ≥ {float(least_squared_norm):.3f}.",
        discriminant(underdamped) < 0 and least_squared_norm > 1,
    )
    q = x = sympy.Rational(1, 2)
    error, _ = decompose(momentum_matrix((1 - q) ** 2, x) ** length * ONES)
    evidence.witness(
        f"So does Lemma B.6: β = ¼ and x = ½ < Aq/(2T) give a = {error}.",
        bool(x < a * q / (2 * steps)) and error < 0,
    )
    evidence.uses(lemma_b5, lemma_b6, theorem_1)
    return evidence.refuted(
        "At T = 16 it admits β = 1, where the bound is 0 and the risk is not.",
        repair="Require A ≤ T, that is T ≥ 41,821.",
        consequence="Theorem 1 holds from there on, and the rates of Theorems 3 and 4 concern "
        "large T alone.",
        severity=Severity.MISSING_HYPOTHESIS,
    )


def _first_stage(evidence: Evidence) -> tuple[Expr, Expr]:
    """Lemma B.6's a and b, in exact fractions, for a mode that meets all its hypotheses."""
    steps, beta, x = 2**STAGES, ROOTS[0] * ROOTS[1], (1 - ROOTS[0]) * (1 - ROOTS[1])
    a, q = hypotheses.log_factor_of(STAGES, sympy.log(steps)), 1 - sympy.sqrt(beta)
    limit = SLOW.subs({A: a, Q: q, T: steps})
    evidence.certify(
        f"T = 2^{STAGES}, K = {LENGTH:,}, β = {beta} and x = {x} meet the hypotheses, and give "
        f"γ = {ROOTS}.",
        bool(a / steps <= q) and bool(x < limit),
    )
    first, second = decompose(momentum_matrix(beta, x) ** LENGTH * ONES)
    return first, second


def _ball(fraction: Expr) -> flint.arb:
    return flint.arb(flint.fmpq(fraction.p, fraction.q))


def _second_line(roots: tuple[Expr, ...], k: int, drop: int) -> Expr:
    """Line two of (B.6), with the exponent K − drop − i in its second sum."""
    first, second = roots
    leading = sum(first ** (k - i) * second**i for i in range(k + 1))
    trailing = sum(first ** (k - drop - i) * second**i for i in range(k))
    return leading - first * second * trailing


@claim(
    "eq-B.6",
    Verdict.REFUTED,
    "The second line of (B.6): a = Σ_{i≤K} γ1^(K−i)·γ2^i − β·Σ_{i<K} γ1^(K−i)·γ2^i.",
    *B6_SETTING,
)
def equation_b6(evidence: Evidence, printed_drop: int = 0, repaired_drop: int = 1) -> Finding:
    true, _ = _first_stage(evidence)
    ratio = _second_line(tuple(map(_ball, ROOTS)), LENGTH, printed_drop) / _ball(true)
    evidence.witness(
        f"There the line gives {float(ratio):.5f} times a, in ball arithmetic.",
        not ratio.contains(1),
    )
    evidence.uses(equation_b4)
    first, second = reals("gamma1 gamma2")
    evidence.equal(
        "Repair: with the exponent K − 1 − i the line is a at K = 1.",
        _second_line((first, second), 1, repaired_drop),
        decompose(matrix_with_roots(first, second) * ONES)[0],
    )
    first_power, second_power = reals("first second")
    evidence.equal(
        "U_{K+1} = γ1·U_K + γ2^K, so U_K = Σ_{i<K} γ1^(K−1−i)·γ2^i for every K, and "
        "a = U_{K+1} − β·U_K.",
        first * first_power - second * second_power,
        first * (first_power - second_power) + (first - second) * second_power,
    )
    evidence.trust("The induction principle.")
    return evidence.refuted(
        f"An exponent is off by one: the line gives {float(ratio):.5f} times a.",
        repair="The second sum has the exponent K − 1 − i.",
        consequence=B6_SURVIVES,
        severity=Severity.TYPO,
    )


@claim(
    "sign-of-b",
    Verdict.REFUTED,
    "In the proof of Lemma B.6, b = −x·U_K.",
    *B6_SETTING,
)
def sign_of_b(evidence: Evidence, printed_sign: int = -1, repaired_sign: int = 1) -> Finding:
    _, true = _first_stage(evidence)
    first, second = ROOTS
    u = (first**LENGTH - second**LENGTH) / (first - second)
    ratio = printed_sign * (1 - first) * (1 - second) * u / true
    evidence.witness(f"There it gives {ratio} times b, in exact fractions.", ratio != 1)
    evidence.uses(equation_b4)
    beta, x, before, now = reals("beta x before now")
    after = momentum_matrix(beta, x).trace() * now - beta * before
    evidence.equal(
        "Repair: (B.4) and U_{K+1} = tr·U_K − β·U_{K−1} give b = x·U_K for every K.",
        decompose(power_from(beta, before, now, after) * ONES)[1],
        repaired_sign * x * now,
    )
    return evidence.refuted(
        f"The sign is wrong: it gives {ratio} times b.",
        repair="b = +x·U_K.",
        consequence=f"The proof goes on with |b|. {B6_SURVIVES}",
        severity=Severity.TYPO,
    )


@claim(
    "last-step-size",
    Verdict.REFUTED,
    "In (B.19), the last stage of step decay has the step size η0/T².",
    "T is a power of 2.",
    *setting.LONG_RUN,
)
def last_step_size(evidence: Evidence, printed: int = 1, repaired: int = 4) -> Finding:
    steps = 2**16
    factor = sympy.Rational(schedules.step_decay(1.0, steps).stages.rates[-1]) * steps**2
    evidence.witness(f"At T = 2^16 the last step size is {factor}η0/T².", factor != printed)
    evidence.equal(
        "Repair: η0/4^(n−1) = 4η0/T² for every T = 2^n.", 1 / 4 ** (N - 1), repaired / (2**N) ** 2
    )
    evidence.show(
        "(B.19) still ends where it should, and the proof of Lemma 5.4 still has the last η·λ "
        "within half of A²/(4T²).",
        [repaired * SLOW / T**2 <= Q**2 / 2, repaired / T**2 <= A**2 / (8 * T**2)],
        *certify_long_run(evidence),
    )
    return evidence.refuted(
        "The last step size is 4η0/T², not η0/T².",
        repair="Put 4η0/T² for η0/T².",
        consequence="Every use has room for the factor 4, so Theorem 1 is not affected. Section "
        "3.1 gives only the order 1/T², which is right.",
        severity=Severity.TYPO,
    )
