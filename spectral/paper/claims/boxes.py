"""Section 4.3.2, on optima with |w*_j| ≤ c: Theorem 4, (4.6) and (4.7)."""

import math

import flint
import numpy as np
import sympy

from spectral import Problem, bounds, risk, schedules
from spectral.arithmetic import balls
from spectral.display import count_text
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.lower_bound import theorem_2
from spectral.paper.claims.notation import Horizon, any_steps
from spectral.paper.claims.positivity import Expression, nonnegatives, units
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.upper_bound import bias_term, theorem_1, variance_term

PLAIN_SGD = "β = 0, step decay, η0·λ_1 ≤ 1 and |w*_j| ≤ c."
STEPS = (2**16, 2**32, 2**48)


def _spectra(dim: float) -> dict[str, Problem]:
    return {
        "i^−1.5": Problem.power_law(1.5, 1.5, dim, noise_variance=1.0),
        "i^−4": Problem.power_law(4, 4, dim, noise_variance=1.0),
        "1/(i·ln²(i + 1))": Problem.log_law(2, dim, noise_variance=1.0),
        "e^−i": Problem.exponential(dim, noise_variance=1.0),
    }


def _certify_upper_bound(proof: Evidence, power: int) -> None:
    """Theorem 1 at β = 0, mode by mode, with `signal` for c²/η0."""
    signal, noise = nonnegatives("signal noise")
    ln_share, x = units("ln x")
    log2, steps = 4 + nonnegatives("log2"), any_steps()
    run = Horizon(steps, log2, ln_share * log2, 256 * ln_share * log2**2, 1, steps / log2)
    allowed = 2**26 * log2**power * (signal + noise)

    def parts(at: Expression) -> Expression:
        bias, variance = sympy.Matrix(bias_term(run, at)), sympy.Matrix(variance_term(run, at))
        return signal * at * bias + noise * variance

    proof.ordered(
        "At β = 0, a head mode's part of Theorem 1 is at most 2^26·L⁴·(c²/η0 + σ²)/T.",
        parts(x)[0],
        allowed / steps,
    )
    proof.ordered(
        "A tail mode's part is at most 2^26·L⁴·(c²/η0 + σ²)·η0·λ.",
        parts(x / steps)[1],
        allowed * x / steps,
    )
    proof.uses(theorem_1)


@claim(
    "eq-4.6",
    Verdict.REFUTED,
    "Up to a universal constant, the risk of plain SGD is at most "
    "(1 + σ²)·(k*·L⁴/T + L²·Σ_{j>k*} λ_j·c²), where k* counts the λ_j ≥ 1/T.",
    PLAIN_SGD,
)
def equation_4_6(evidence: Evidence, repaired_power: int = 4) -> Finding:
    stages = 32
    steps = 2**stages
    with balls.precision(256):
        error = math.prod(
            (1 - flint.arb(1) / (steps * 4**stage)) ** (steps // stages) for stage in range(stages)
        )
        exact, printed = error**2 / 2, flint.arb(stages**4) / steps
    evidence.witness(
        f"With d = λ = c = 1, σ = 0, η0 = 1/T and T = 2^32, the risk is {float(exact):.4f} in ball "
        f"arithmetic. That is {float(exact / printed):,.0f} times the right side, L⁴/T = 2^−12.",
        exact > printed,
    )
    log2, stage = 4 + nonnegatives("log2"), sympy.Symbol("stage")
    total_rate = sympy.summation(sympy.Rational(1, 4) ** stage, (stage, 0, sympy.oo)) / log2
    evidence.ordered(
        "No constant helps. Whenever L = log2 T is a power of 2, the stages are equal and the "
        "steps sum to at most 4/(3L) ≤ ⅓, so the risk stays above 2/9 while L⁴/T falls to 0.",
        sympy.Rational(2, 9),
        (1 - total_rate) ** 2 / 2,
    )
    _certify_upper_bound(evidence, repaired_power)
    evidence.trust("A product of factors 1 − v_t in [0, 1] is at least 1 − Σ v_t.")
    return evidence.refuted(
        f"It omits η0: the risk is {float(exact):.2f} where it allows 2^−12.",
        repair="For A ≤ T the risk is at most 2^26·L⁴·(c²/η0 + σ²)·Σ min(η0·λ_j, 1/T). That has "
        "the printed form, up to logarithms, when η0, λ_1 and c are of order 1.",
        consequence="Theorem 4 survives for η0 of order 1/λ_1, with a constant that depends on "
        "λ_1, c and σ.",
    )


@claim(
    "eq-4.7",
    Verdict.TESTED,
    "On the box |w*_j| ≤ c the minimax risk is at least ⅛·(k·σ²/T + Σ_{j>k} λ_j·c²), where k "
    "counts the λ_j ≥ σ²/(Tc²).",
)
def equation_4_7(evidence: Evidence, constant: float = 1 / 8) -> Finding:
    evidence.uses(theorem_2)
    ratios, shares = [], []
    for problem in _spectra(10_000).values():
        for steps in (1, 100, *STEPS):
            level = problem.noise_variance / steps
            strong = problem.eigenvalues >= level
            printed = constant * (strong.sum() * level + problem.eigenvalues[~strong].sum())
            ratios.append(printed / bounds.theorem2(problem, steps))
            shares.append(printed / bounds.best_linear(problem, steps))
    evidence.measure(
        f"In {len(ratios)} cases, with four spectra and T from 1 to 2^48, it equals Theorem 2's "
        "bound for w̄ = c to 1e-12.",
        np.allclose(ratios, 1, rtol=0, atol=1e-12),
    )
    evidence.measure(
        f"It is between {min(shares):.2f} and {max(shares):.2f} of the best linear method's risk.",
        max(shares) <= 1,
    )
    return evidence.tested("It is Theorem 2 on a cube.")


def _excess_over_minimax(problem: Problem, steps: int) -> float:
    schedule = schedules.step_decay(1 / problem.largest_eigenvalue, steps)
    return risk(problem, schedule, engine="numpy").total / bounds.theorem2(problem, steps)


@claim(
    "theorem-4",
    Verdict.TESTED,
    "For any Hessian, plain SGD with step decay is minimax optimal on the box |w*_j| ≤ c, up to "
    "powers of log T.",
    PLAIN_SGD,
    "η0 is of order 1/λ_1, which the paper does not ask: see eq-4.6.",
    "λ_1, c and σ > 0 are fixed as T grows. The constant depends on them.",
)
def theorem_4(evidence: Evidence, log_power: int = 2) -> Finding:
    worst = 0.0
    for name, problem in _spectra(math.inf).items():
        ratios = [_excess_over_minimax(problem, steps) for steps in STEPS]
        worst = max(worst, *ratios)
        per_log = [
            r / math.log2(steps) ** log_power for r, steps in zip(ratios, STEPS, strict=True)
        ]
        evidence.measure(
            f"For λ_i = {name} in infinite dimension, the risk over Theorem 2's bound is "
            f"{', '.join(f'{ratio:.1f}' for ratio in ratios)} at T = "
            f"{', '.join(map(count_text, STEPS))}. It grows more slowly than L².",
            min(ratios) >= 1 and max(per_log) == per_log[0],
        )
    steps = STEPS[0]
    steep = _excess_over_minimax(Problem([steps**2, 1], 1, noise_variance=1.0), steps)
    evidence.measure(
        f"It is not uniform in H: for λ = (T², 1) and T = 2^16 the ratio is {steep:,.0f}.",
        steep > steps,
    )
    _certify_upper_bound(evidence, power=4)
    return evidence.tested(f"At most {math.ceil(worst)} times the lower bound, on four spectra.")
