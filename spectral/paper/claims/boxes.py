"""Section 4.3.2, on optima with |w*_j| ≤ c: Theorem 4, (4.6) and (4.7)."""

import math

import numpy as np
import sympy

from spectral import schedules
from spectral.calculator.risks import risk
from spectral.display import count_text
from spectral.model.problem import Problem
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import notation, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.lower_bound import theorem_2
from spectral.paper.claims.notation import LAMBDA, LARGEST_X, RUN, SIGMA, TARGET, X
from spectral.paper.claims.positivity import nonnegatives, units
from spectral.paper.claims.power_sums import branches
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Severity, Verdict
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.paper.claims.upper_bound import MODEL, theorem_1_sgd
from spectral.theory.exact import Expr

SIDE, RATE = sympy.symbols("c η0", positive=True)
CONSTANT = 2**26
EIGHTH = sympy.Rational(1, 8)
PLAIN_SGD = "β = 0, step decay, η0·λ_1 ≤ 1 and |w*_j| ≤ c."
STEPS = (2**16, 2**32, 2**48)


def _spectra(dim: float) -> dict[str, Problem]:
    return {
        "i^−1.5": Problem.power_law(1.5, 1.5, dim, noise_variance=1.0),
        "i^−4": Problem.power_law(4, 4, dim, noise_variance=1.0),
        "1/(i·ln²(i + 1))": Problem.log_law(2, dim, noise_variance=1.0),
        "e^−i": Problem.exponential(dim, noise_variance=1.0),
    }


def _parts() -> dict[str, Substitution]:
    """Any mode of Theorem 1's head or tail at β = 0, for T ≥ 2, with |w| ≤ c."""
    where = {
        RUN.q: 1,
        RUN.log2: 1 + nonnegatives("log2"),
        RUN.a: hypotheses.log_factor_of(RUN.log2, RUN.log2 * units("ln")),
        LARGEST_X: units("x_1"),
        LAMBDA: X / RATE,
        TARGET**2: SIDE**2 * units("w"),
    }
    edge = bounds.head_edge(RUN)
    return {
        "head": where | {X: edge + nonnegatives("x")},
        "tail": where | {X: edge * units("x")},
    }


def _certify_upper_bound(
    proof: Evidence, power: Expr, constant: Expr
) -> tuple[Expr, dict[str, Expr]]:
    """Theorem 1 at β = 0 is at most factor·Σ min(x, 1/T). Returns the factor and the minima."""
    terms = [total.args[0] for total in proof.conclusion(theorem_1_sgd)]
    factor = constant * RUN.log2**power * (SIDE**2 / RATE + SIGMA**2)
    minima = {"head": 1 / RUN.steps, "tail": X}
    for (part, where), bias, variance in zip(_parts().items(), terms[:2], terms[2:], strict=True):
        proof.summed(
            f"At β = 0, Theorem 1 gives a {part} mode at most {shown(factor * minima[part])}.",
            bias + variance,
            factor * minima[part],
            over=part,
            where=where,
        )
    return factor, minima


@claim(
    "eq-4.6",
    Verdict.REFUTED,
    "Up to a universal constant, the risk of plain SGD is at most "
    "(1 + σ²)·(k*·L⁴/T + L²·Σ_{j>k*} λ_j·c²), where k* counts the λ_j ≥ 1/T.",
    PLAIN_SGD,
)
def equation_4_6(evidence: Evidence, repaired_power: int = 4, stages: int = 32) -> Finding:
    steps, x = RUN.steps, units("share") / RUN.steps**2
    long_run = {steps: notation.any_steps()}
    error = evidence.induction(
        "Take λ = (T², 1), η0 = 1/λ_1, c = 1 and σ = 0. The second mode keeps 1 − t/T² of its "
        "error after t steps.",
        start=1,
        step=lambda error, _: (1 - x) * error,
        low=lambda t: 1 - t / steps**2,
        high=lambda _: 1,
        steps=steps,
        where=long_run,
    ).low
    least = evidence.at_least(
        "No constant helps: for T ≥ 16 the risk stays above 2/5, while the right side, 2L⁴/T, "
        "falls to 0.",
        error**2 / 2,
        sympy.Rational(2, 5),
        where=long_run,
    )
    exact, printed = (error**2 / 2).subs(steps, 2**stages), sympy.Rational(2 * stages**4, 2**stages)
    evidence.witness(
        f"At T = 2^{stages} the risk is {float(exact):.4f} or more, in exact fractions. That is "
        f"{float(exact / printed):,.0f} times the right side.",
        bool(exact > printed),
    )
    factor, _ = _certify_upper_bound(evidence, repaired_power, CONSTANT)
    return evidence.refuted(
        f"It omits η0: at η0 = 1/λ_1 the risk can stay above {least} while the bound falls to 0.",
        repair=f"The risk is at most {shown(factor)}·Σ min(η0·λ_j, 1/T). That has the printed "
        "form, up to logarithms, when η0, λ_1 and c are of order 1.",
        consequence="Theorem 4 survives, with a constant that depends on η0, c and σ.",
        severity=Severity.MISSING_HYPOTHESIS,
    )


def _lower_branches(proof: Evidence) -> list[Expr]:
    """A mode's term of Theorem 2 on the cube is one of these."""
    (total,) = proof.conclusion(theorem_2)
    return branches(total.args[0].subs(ties.BOX, SIDE))


@claim(
    "eq-4.7",
    Verdict.PROVED,
    "On the box |w*_j| ≤ c the minimax risk is at least ⅛·(k·σ²/T + Σ_{j>k} λ_j·c²), where k "
    "counts the λ_j ≥ σ²/(Tc²).",
)
def equation_4_7(evidence: Evidence, constant: Expr = EIGHTH) -> Finding:
    options, edge = sympy.Matrix(_lower_branches(evidence)), SIGMA**2 / (RUN.steps * SIDE**2)
    cases = {
        "strong": (constant * SIGMA**2 / RUN.steps, edge + nonnegatives("more")),
        "weak": (constant * LAMBDA * SIDE**2, edge * units("share")),
    }
    sums = [
        evidence.summed(
            f"For a {name} mode, {shown(term)} is within both sides of Theorem 2's minimum.",
            term,
            option,
            over=name,
            where={LAMBDA: eigenvalue},
        ).low
        for name, (term, eigenvalue) in cases.items()
        for option in options
    ]
    evidence.states(
        "On the box |w*_j| ≤ c the minimax risk is at least {} + {}, where the strong modes have "
        f"λ ≥ {shown(edge)}.",
        *dict.fromkeys(sums),
    )
    ratios, shares = [], []
    for problem in _spectra(10_000).values():
        for steps in (1, 100, *STEPS):
            level = problem.noise_variance / steps
            strong = problem.eigenvalues >= level
            printed = float(constant) * (strong.sum() * level + problem.eigenvalues[~strong].sum())
            ratios.append(printed / bounds.theorem2(problem, steps))
            shares.append(printed / bounds.best_linear(problem, steps))
    evidence.measure(
        f"In {len(ratios)} cases, with four spectra and T from 1 to 2^48, it equals Theorem 2's "
        "bound for w̄ = c to 1e-12.",
        np.allclose(ratios, 1, rtol=0, atol=1e-12),
    )
    evidence.measure(
        f"It is between {min(shares):.2f} and {max(shares):.2f} of the best linear method's risk.",
        bool(max(shares) <= 1),
    )
    return evidence.proved("It is Theorem 2 on a cube.")


def _excess_over_minimax(problem: Problem, steps: int) -> float:
    schedule = schedules.step_decay(1 / problem.largest_eigenvalue, steps)
    return risk(problem, schedule, engine="numpy").total / bounds.theorem2(problem, steps)


@claim(
    "theorem-4",
    Verdict.PROVED,
    "For any Hessian, plain SGD with step decay is minimax optimal on the box |w*_j| ≤ c, up to "
    "powers of log T.",
    PLAIN_SGD,
    MODEL,
    "T ≥ 2. η0, c and σ > 0 are fixed as T grows, which the paper does not ask: see eq-4.6.",
)
def theorem_4(
    evidence: Evidence,
    power: Expr = 4,
    constant: Expr = CONSTANT,
    slack: Expr = 1,
) -> Finding:
    factor, minima = _certify_upper_bound(evidence, power, constant)
    options = sympy.Matrix(_lower_branches(evidence))
    excess = slack * (RATE / SIDE**2 + 1 / SIGMA**2) / bounds.least_risk(1, 1, sympy.Min)
    for part, where in _parts().items():
        evidence.ordered(
            f"In the {part}, {shown(minima[part])} is at most {shown(excess)} times either side of "
            "Theorem 2's minimum.",
            minima[part] * notation.ONES,
            excess * options,
            where=where,
        )
    ratio = evidence.equal("Multiply the two.", factor * excess, sympy.factor(factor * excess))
    evidence.states(
        "For any Hessian, the risk of plain SGD with step decay on the box |w*_j| ≤ c is at most "
        "{} times the minimax risk.",
        ratio,
    )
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
