"""What section 6.1 says of each panel of Figure 5.1, against the exact curves."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import flint

from spectral.analysis.scaling import Rates, final_risks, rates
from spectral.calculator.results import RiskCurve
from spectral.paper import bounds
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.power_laws import EXPONENT_TOLERANCE, measure_exponent
from spectral.paper.claims.results import Severity, Verdict
from spectral.paper.panels import PANELS, PAPER_DIM, CurveRecipe

STEPS = (2**36, 2**40, 2**44, 2**48)
ASYMPTOTIC = "Rates are up to powers of log T, in infinite dimension, from T = 2^36 to 2^48."
NO_THEOREM_AFFECTED = "Only the description is wrong. The experiment bears out the theorems."


def _curve(series: CurveRecipe, dim: float, steps: Sequence[int]) -> RiskCurve:
    problem = series.problem(dim)
    return final_risks(problem, series.schedule, series.method, steps=steps, engine="numpy")


def _fit(series: CurveRecipe) -> Rates:
    problem = series.problem(math.inf)
    return rates(problem, series.schedule, series.method, steps=STEPS, engine="numpy")


def _measure_panel(evidence: Evidence, panel: str, exponents: Sequence[float]) -> list[Rates]:
    fits = []
    for series, exponent in zip(PANELS[panel].series, exponents, strict=True):
        fits.append(_fit(series))
        measure_exponent(evidence, series.plain_label, fits[-1], exponent)
    return fits


@claim(
    "figure-5.1a",
    Verdict.TESTED,
    "For a = 4 and b = 1.5, heavy ball with β = 0.9 is slower than the optimal T^(−1/3) at both "
    "noise levels, and β = 0.99 brings a large variance.",
    ASYMPTOTIC,
    "The noise is σ = 0.3 or 0.03, as this panel says. The rest of section 6.1 has σ² = 0.3.",
)
def figure_a(evidence: Evidence, exponent: float = -1 / 8) -> Finding:
    _measure_panel(evidence, "a", [exponent] * 4)
    light, _, heavy, _ = PANELS["a"].series
    usual, more = (_curve(series, PAPER_DIM, [2**8, 2**16]) for series in (light, heavy))
    evidence.measure(
        f"At d = 30,000, σ = 0.3 and T = 2^8, the variance is {more.variance[0]:.3g} for "
        f"β = 0.99, against {usual.variance[0]:.2g} for β = 0.9.",
        more.variance[0] > usual.total[0],
    )
    evidence.measure(
        f"It does not explode, but passes. By T = 2^16 it is {more.variance[1]:.1g}, and β = 0.99 "
        f"has the lower risk: {more.total[1]:.3f} against {usual.total[1]:.3f}.",
        more.total[1] < usual.total[1],
    )
    return evidence.tested("The rate is T^(−1/8). The large variance is a transient.")


@claim(
    "figure-5.1b",
    Verdict.REFUTED,
    "For a = 3 and b = 2, the momentum 1 − 10/√T reaches the optimal rate, which is T^(−1/3), and "
    "the other two momenta are slower.",
    ASYMPTOTIC,
    "The text prints this momentum once as 10/√T, which is read as 1 − 10/√T.",
)
def figure_b(evidence: Evidence, printed: Fraction = Fraction(-1, 3)) -> Finding:
    optimal = -1 + Fraction(1, 2)
    best, _, _ = _measure_panel(evidence, "b", [float(optimal), -2 / 5, -1 / 3])
    evidence.witness(
        f"The paper's own exponent −1 + 1/b is {optimal}, not {printed}, and the first series "
        f"has it: its last slope is {best.slopes[-1]:.3f}.",
        optimal != printed and best.slopes[-1] < printed - EXPONENT_TOLERANCE,
    )
    return evidence.refuted(
        "The optimal rate is T^(−1/2). T^(−1/3) is plain SGD's.",
        repair="Put T^(−1/2) for T^(−1/3).",
        consequence=NO_THEOREM_AFFECTED,
        severity=Severity.TYPO,
    )


@claim(
    "figure-5.1c",
    Verdict.TESTED,
    "For λ_i = i^−a and w*_i = 1, plain SGD from η0 = 0.1 has the optimal rate T^(−1 + 1/a).",
    ASYMPTOTIC,
)
def figure_c(evidence: Evidence, powers: Sequence[float] = (1.5, 2, 3)) -> Finding:
    _measure_panel(evidence, "c", [-1 + 1 / a for a in powers])
    return evidence.tested("The exponent is −1 + 1/a for a = 1.5, 2 and 3.")


@claim(
    "figure-5.1d",
    Verdict.REFUTED,
    "For λ_i = 1/(i·ln^c(i + 1)) and w*_i = 1, plain SGD from η0 = 0.1 has the optimal rate, "
    "which is (log T)^c.",
    "c > 1, in infinite dimension.",
)
def figure_d(evidence: Evidence, powers: Sequence[int] = (2, 3, 4)) -> Finding:
    # Σ λ_i for c = 2: two terms, and the integral of 1/(i·ln²i) from 2 for the others.
    log_2, log_3 = flint.arb(2).log(), flint.arb(3).log()
    initial = (1 / log_2**2 + 1 / (2 * log_3**2) + 1 / log_2) / 2
    evidence.witness(
        "(log T)^c grows without limit, but for c = 2 the estimate w = 0 has a risk below 2 for "
        f"every T: at most {float(initial):.3f}, in ball arithmetic.",
        initial < 2,
    )
    steps = (2**32, 2**48, 2**64)
    for series, c in zip(PANELS["d"].series, powers, strict=True):
        risks = _curve(series, math.inf, steps).total
        limits = [math.log(count) ** (1 - c) / (2 * (c - 1)) for count in steps]
        shares = risks / limits
        excess = risks[-1] / bounds.theorem2(series.problem(math.inf), steps[-1])
        evidence.measure(
            f"Repair, for {series.label}: at T = 2^32, 2^48 and 2^64 the risk is "
            f"{', '.join(f'{share:.2f}' for share in shares)} times (ln T)^(1−c)/(2c − 2), and at "
            f"the last {excess:.1f} times Theorem 2's bound.",
            all(earlier > later for earlier, later in pairwise([*shares, 1])),
        )
    return evidence.refuted(
        "(log T)^c grows. The rate is (log T)^(1−c).",
        repair="Put (log T)^(1−c) for (log T)^c. The risk nears that rate slowly, from above.",
        consequence=NO_THEOREM_AFFECTED,
        severity=Severity.TYPO,
    )


@claim(
    "figure-5.1e",
    Verdict.TESTED,
    "For a = 1.5 and b = 3, plain SGD has the optimal rate T^(−2/3) from η0 = T^(−1/2), and about "
    "T^(−1/3) from η0 = 1.",
    ASYMPTOTIC,
)
def figure_e(evidence: Evidence, exponents: Sequence[float] = (-2 / 3, -1 / 3)) -> Finding:
    small, large = _measure_panel(evidence, "e", exponents)
    return evidence.tested(f"The exponents are {small.exponent:.3f} and {large.exponent:.3f}.")


@claim(
    "figure-5.1f",
    Verdict.TESTED,
    "For a = 1.25 and b = 3.75, plain SGD has the optimal rate T^(−0.733) from η0 = T^(−2/3), and "
    "about T^(−0.2) from η0 = 1.",
    ASYMPTOTIC,
)
def figure_f(evidence: Evidence, exponents: Sequence[float] = (-11 / 15, -1 / 5)) -> Finding:
    small, large = _measure_panel(evidence, "f", exponents)
    return evidence.tested(f"The exponents are {small.exponent:.3f} and {large.exponent:.3f}.")
