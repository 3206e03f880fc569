"""Section 4.3.2, on optima with |w_j| ≤ c: Theorem 4, (4.6) and (4.7)."""

import math

import sympy
from sympy import Eq

from spectral import schedules
from spectral.calculator.risks import risk
from spectral.display import count_text
from spectral.model.problem import Problem
from spectral.paper import bounds
from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import Fact, hypothesis, total
from spectral.paper.claims.lower_bound import theorem_2
from spectral.paper.claims.notation import (
    BOX,
    ERROR,
    LAMBDA,
    LEFT,
    MINIMAX,
    NOISE,
    RATE,
    RISK,
    SIDE,
    SIGNAL,
    SPREAD,
    L,
    T,
    X,
    either,
    t,
)
from spectral.paper.claims.printing import formulas_of
from spectral.paper.claims.results import Severity, Verdict
from spectral.paper.claims.upper_bound import (
    PLAIN_SETTING,
    certify_short_run,
    in_both_parts,
    theorem_1_sgd,
)
from spectral.theory.exact import Expr

IN_CUBE = hypothesis("The optimum is in the cube |w| ≤ c.", SIGNAL <= LAMBDA * SIDE**2)
CUBE = hypothesis("The box is that cube.", Eq(BOX, LAMBDA * SIDE**2))
LEARNT = sympy.Min(X, 1 / T)
STEPS = (2**16, 2**32, 2**48)


def _spectra(dim: float) -> dict[str, Problem]:
    return {
        "i^−1.5": Problem.power_law(1.5, 1.5, dim, noise_variance=1.0),
        "i^−4": Problem.power_law(4, 4, dim, noise_variance=1.0),
        "1/(i·ln²(i + 1))": Problem.log_law(2, dim, noise_variance=1.0),
        "e^−i": Problem.exponential(dim, noise_variance=1.0),
    }


def _certify_upper_bound(proof: Evidence, power: Expr = 4) -> tuple[Fact, Expr]:
    """Theorem 1 at β = 0 is at most factor·Σ min(x, 1/T). Returns that, and the factor."""
    _, left, spread, _ = proof.conclusion(theorem_1_sgd)
    logs, most = certify_short_run(proof, setting.TWO_STEPS), 2**26 * L**power * LEARNT
    known = setting.NO_MOMENTUM, setting.SMALL_STEP, setting.MOVES, logs
    left = in_both_parts(proof, "The error is within this", LEFT <= most / X, left, *known)
    spread = in_both_parts(proof, "And so is the variance", SPREAD <= most, spread, *known)
    each = proof.summed(
        "Sum over the modes.",
        [SIGNAL * LEFT <= most * SIDE**2 / RATE, SPREAD <= most],
        *(left, spread, IN_CUBE, setting.SIZES, setting.MOVES),
    )
    factor = most / LEARNT * (SIDE**2 / RATE + NOISE) / 2
    parts = setting.RISK_IN_PARTS, setting.BY_MODE, setting.SIZES, setting.MOVES
    return proof.show("Add the two.", RISK <= factor * total(LEARNT), each, *parts), factor


@claim(
    "eq-4.6",
    Verdict.REFUTED,
    "Up to a universal constant, the risk of plain SGD is at most "
    "(1 + σ²)·(k*·L⁴/T + L²·Σ_{j>k*} λ_j·c²), where k* counts the λ_j ≥ 1/T.",
    *PLAIN_SETTING,
    IN_CUBE,
)
def equation_4_6(evidence: Evidence, repaired_power: int = 4, stages: int = 32) -> Finding:
    with evidence.suppose(X <= T**-2):
        kept = evidence.induction(
            "Take λ = (T², 1), η0 = 1/λ_1, c = 1 and σ = 0. The second mode keeps most of its "
            "error.",
            t,
            [ERROR(t) >= 1 - t / T**2, ERROR(t) <= 1],
            base=[setting.STARTS],
            step=[setting.STEPS, setting.NO_MOMENTUM, setting.FALLING],
            until=T,
        )
        least = evidence.show(
            "No constant helps: its risk stays large, while the right side, 2L⁴/T, falls to 0.",
            LEFT / 2 >= sympy.Rational(2, 5),
            *(kept.at({t: T}), setting.ENDS),
            given=T >= 16,
        ).bound
    printed = sympy.Rational(2 * stages**4, 2**stages)
    evidence.witness(
        f"At T = 2^{stages} that is {float(least / printed):,.0f} times the right side, in exact "
        "fractions.",
        bool(least > printed),
    )
    repaired, _ = _certify_upper_bound(evidence, repaired_power)
    ties.holds(evidence, repaired)
    return evidence.refuted(
        f"It omits η0: at η0 = 1/λ_1 the risk can stay above {least} while the bound falls to 0.",
        repair=f"{formulas_of(repaired)}. That has the printed form, up to logarithms, when η0, "
        "λ_1 and c are of order 1.",
        consequence="Theorem 4 survives, with a constant that depends on η0, c and σ.",
        severity=Severity.MISSING_HYPOTHESIS,
    )


@claim(
    "eq-4.7",
    Verdict.PROVED,
    "A lower bound on the minimax risk on a cube.",
    CUBE,
    setting.ASSUMPTION,
)
def equation_4_7(proof: Evidence) -> Finding:
    (least,), level = proof.conclusion(theorem_2), NOISE / T
    term = either(LAMBDA >= level / SIDE**2, level, LAMBDA * SIDE**2) / 8
    each = proof.summed(
        "Each mode's term is that of Theorem 2.",
        bounds.least_risk(BOX, level, sympy.Min) >= term,
        CUBE,
    )
    least = proof.show("So is the sum.", MINIMAX >= total(term), least, each)
    proof.states("{}.", least)
    ties.holds(proof, least)
    return proof.proved("It is Theorem 2 on a cube.")


def _excess_over_minimax(problem: Problem, steps: int) -> float:
    schedule = schedules.step_decay(1 / problem.largest_eigenvalue, steps)
    return risk(problem, schedule, engine="numpy").total / bounds.theorem2(problem, steps)


@claim(
    "theorem-4",
    Verdict.PROVED,
    "For any Hessian, plain SGD with step decay is minimax optimal on the box |w_j| ≤ c, up to "
    "powers of log T.",
    *PLAIN_SETTING,
    *(IN_CUBE, CUBE, setting.SOME_NOISE),
)
def theorem_4(evidence: Evidence) -> Finding:
    upper, factor = _certify_upper_bound(evidence)
    (lower,) = evidence.conclusion(theorem_2)
    excess, known = (
        8 * (RATE / SIDE**2 + 1 / NOISE),
        (setting.SIZES, setting.MOVES, setting.SOME_NOISE),
    )
    each = evidence.summed(
        "Each mode's term is within a factor of Theorem 2's.",
        LEARNT <= excess * bounds.least_risk(BOX, NOISE / T, sympy.Min),
        *(CUBE, *known),
    )
    near = evidence.show("So is their sum.", total(LEARNT) <= excess * MINIMAX, each, lower, *known)
    ratio = evidence.show(
        "Multiply the two.", RISK <= factor * excess * MINIMAX, upper, near, *known
    )
    evidence.states(
        "For any Hessian, {}. The paper holds c and σ constant as T grows. It leaves η0 open, "
        "which must be constant too: see eq-4.6.",
        ratio,
    )
    ties.holds(evidence, ratio)
    worst = 0.0
    for name, problem in _spectra(math.inf).items():
        ratios = [_excess_over_minimax(problem, steps) for steps in STEPS]
        worst = max(worst, *ratios)
        per_log = [r / math.log2(steps) ** 2 for r, steps in zip(ratios, STEPS, strict=True)]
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
    return evidence.proved(
        f"From Theorems 1 and 2, mode by mode. On four spectra the ratio was at most "
        f"{math.ceil(worst)}."
    )
