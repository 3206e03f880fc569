"""Section 4.3.1, on c_1·i^−a ≤ λ_i ≤ c_2·i^−a and λ_i·w_i² ≤ c_3·i^−b: Theorem 3 and (4.3)."""

import math

import flint
import sympy
from sympy import Eq, exp

from spectral.analysis.scaling import Rates, rates
from spectral.arithmetic import balls
from spectral.model.problem import Problem
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import Fact, Total, hypothesis, positives, trusted
from spectral.paper.claims.linear_methods import minimax_upper
from spectral.paper.claims.lower_bound import theorem_2
from spectral.paper.claims.notation import (
    BOX,
    C1,
    C2,
    C3,
    CAPACITY,
    DIM,
    HALF,
    LAMBDA,
    LARGEST_X,
    LEFT,
    LEVEL,
    MINIMAX,
    MODE,
    NOISE,
    RISK,
    RUN,
    SIGNAL,
    SOURCE,
    SPREAD,
    TOP,
    A,
    L,
    Q,
    T,
    X,
    momentum_entries,
)
from spectral.paper.claims.power_sums import sum_about_knee, sum_over_range
from spectral.paper.claims.printing import formulas_of
from spectral.paper.claims.results import Severity, Verdict
from spectral.paper.claims.upper_bound import (
    certify_short_run,
    in_both_parts,
    theorem_1,
    theorem_1_sgd,
)
from spectral.paper.settings import theorem3_settings
from spectral.theory.exact import Expr

EXPONENT_TOLERANCE = 0.01
LAWS = ((1.5, 3), (2, 2), (3, 2), (4, 2))
STEPS = (2**50, 2**53, 2**57, 2**60)

MINIMAX_EXPONENT = -1 + 1 / SOURCE
WIDTH = C2 / C1
MOST_A = hypotheses.log_factor_of(L, L)

EXPONENTS = hypothesis("Both sums converge.", CAPACITY > 1, SOURCE > 1)
EIGENVALUES = hypothesis(
    "The eigenvalues follow a power law, in any dimension. So does the first.",
    *(LAMBDA >= C1 * MODE**-CAPACITY, LAMBDA <= C2 * MODE**-CAPACITY),
    *(TOP >= C1, TOP <= C2),
)
SOURCE_CONDITION = hypothesis("The source condition.", SIGNAL <= C3 * MODE**-SOURCE)
POWER_LAW = (EXPONENTS, EIGENVALUES, SOURCE_CONDITION, *setting.ALGORITHM_1, setting.ASSUMPTION)
CORNER = hypothesis("The box follows a power law.", Eq(BOX, MODE**-SOURCE))
LARGEST = trusted("λ_1 is the largest eigenvalue.", Eq(X, LARGEST_X * LAMBDA / TOP), LAMBDA <= TOP)

ROUGH, SMOOTH = CAPACITY > SOURCE, CAPACITY <= SOURCE
REGION = hypothesis("Momentum can make up for a rough target.", CAPACITY <= 2 * SOURCE)
MOMENTUM_4_4 = hypothesis(
    "The settings (4.4).", Eq(LARGEST_X, HALF), Eq(Q, A * T ** (1 - CAPACITY / SOURCE)), given=ROUGH
)
LONG_ENOUGH = hypothesis(
    "T is large enough for them, which the paper does not ask: see theorem-3-small-T.",
    A <= T ** (CAPACITY / SOURCE - 1),
    given=ROUGH,
)
RATE_4_5 = hypothesis(
    "The settings (4.5).",
    *(Eq(LARGEST_X, T ** (CAPACITY / SOURCE - 1) / 2), *setting.NO_MOMENTUM.formulas),
    given=SMOOTH,
)


def measure_exponent(evidence: Evidence, name: str, fit: Rates, claimed: float) -> None:
    evidence.measure(
        f"{name}: the risk goes as T^{fit.exponent:.3f}·(log T)^{fit.log_power:.1f}, against the "
        f"exponent {claimed:.3f}.",
        abs(fit.exponent - claimed) < EXPONENT_TOLERANCE,
    )


@claim(
    "eq-4.3",
    Verdict.REFUTED,
    "On the box λ_i·w_i² ≤ i^−b, the minimax risk is at least a constant times (σ²/T)^(1 − 1/b).",
    *(EXPONENTS, CORNER, setting.SOME_NOISE, setting.ASSUMPTION),
)
def equation_4_3(evidence: Evidence, stages: int = 60) -> Finding:
    (most,) = evidence.conclusion(minimax_upper)
    one_mode = most.bound.replace(Total, lambda term: term).subs({BOX: 1, NOISE: 1, T: 2**stages})
    share = one_mode * 2 ** (stages // 2)
    evidence.witness(
        f"With d = σ = 1 and b = 2 the minimax risk is below 1/(2T). At T = 2^{stages} that is "
        f"{float(share):.1e} of the rate, in exact fractions, and it falls on as 1/√T.",
        bool(share < sympy.Rational(1, 10**9)),
    )

    (least,) = evidence.conclusion(theorem_2)
    knee = evidence.let("k", LEVEL ** (-1 / SOURCE))
    term = bounds.least_risk(BOX, NOISE / T, sympy.Min)
    with evidence.suppose(MODE <= knee()):
        strong = evidence.by_logarithms(
            "Repair: modes up to k stand out from the noise.",
            MODE**-SOURCE >= LEVEL,
            knee,
            EXPONENTS,
        )
        each = evidence.show(
            "So each adds the most.", term >= LEVEL / 8, strong, CORNER, setting.SOME_NOISE
        )
    with evidence.suppose(knee.body >= 1, knee.body <= DIM):
        added = sum_over_range(evidence, each, 0, knee(), knee)
        rate = LEVEL**-MINIMAX_EXPONENT / 16
        product = evidence.by_logarithms("That is the rate.", added.bound >= rate, knee, EXPONENTS)
        repaired = evidence.show("By Theorem 2.", MINIMAX >= rate, least, added, product)
    ties.holds(evidence, repaired)
    return evidence.refuted(
        "It needs enough modes, and noise that does not drown the first.",
        repair=f"Require 1 ≤ (T/σ²)^(1/b) ≤ d. With ε = σ²/T: {formulas_of(repaired)}.",
        consequence="The paper takes d to be large and σ constant, so its optimal rate stands.",
        severity=Severity.MISSING_HYPOTHESIS,
    )


def certify_steps(proof: Evidence, *first: Fact) -> tuple[Fact, Fact]:
    """Returns how x falls with i, and Theorem 1's hypotheses on it. `first` gives x_1."""
    inside = proof.show(
        "The first step size is within Theorem 1's limits.", [LARGEST_X > 0, LARGEST_X <= 1], *first
    )
    law = proof.show(
        "The step sizes follow the power law.",
        [
            X <= WIDTH * LARGEST_X * MODE**-CAPACITY,
            X >= LARGEST_X * MODE**-CAPACITY / WIDTH,
            C2 >= C1,
        ],
        *(LARGEST, EIGENVALUES),
    )
    return law, proof.show("So do all.", [X > 0, X <= LARGEST_X, LARGEST_X <= 1], LARGEST, inside)


def _certify_variance(
    proof: Evidence, spread: Fact, knee: Expr, rate: Expr, *reasons: Fact
) -> Fact:
    flat = 2 * bounds.C2 * MOST_A**2 / T
    early, late = (
        in_both_parts(proof, "The variance is within this", SPREAD <= bound, spread, *reasons)
        for bound in (flat, flat * (X * T / Q) ** 2)
    )
    size = flat * T * WIDTH**2 * rate
    return sum_about_knee(
        proof, early, late, *reasons, knee=knee, decay=sympy.Integer(2), size=size
    )


def _certify_risk(proof: Evidence, bias: Fact, variance: Fact) -> Fact:
    return proof.show(
        "Add bias and variance.",
        RISK <= (bias.bound + NOISE * variance.bound) / 2,
        *(setting.RISK_IN_PARTS, setting.BY_MODE, bias, variance, EXPONENTS),
    )


def certify_with_momentum(proof: Evidence, knee: Expr, rate: Expr, *reasons: Fact) -> Fact:
    """Theorem 1, summed over the modes about this knee, gives a multiple of `rate`."""
    law, small = certify_steps(proof, *reasons)
    logs = certify_short_run(proof, setting.SIXTEEN_STEPS)
    limits = proof.by_logarithms(
        "The momentum is within Theorem 1's limits.", [T >= A, Q >= A / T, Q <= 1], *reasons, logs
    )
    _, left, spread = proof.conclusion(theorem_1, small, limits)
    known = (*reasons, law, small, logs)

    signal, most = C3 * MODE**-SOURCE, bounds.tail_bias(RUN) * A
    early, late = (
        proof.show(
            "Times the signal.",
            SIGNAL * LEFT <= signal * bound,
            SOURCE_CONDITION,
            in_both_parts(proof, "What is left is within this", LEFT <= bound, left, small, logs),
        )
        for bound in (bounds.head_bias(RUN, X), most)
    )
    size = 2 * WIDTH * C3 * bounds.tail_bias(RUN) * MOST_A**2 * rate
    bias = sum_about_knee(proof, early, late, *known, knee=knee, decay=SOURCE, size=size)
    return _certify_risk(proof, bias, _certify_variance(proof, spread, knee, rate, *known))


def _certify_without_momentum(proof: Evidence, knee: Expr, rate: Expr) -> Fact:
    """Theorem 1's bias stops at T^(−a/b) for b > a + 1, so this takes the first stage's decay."""
    power = proof.by_logarithms("The rate is lowered.", T ** (CAPACITY / SOURCE - 1) <= 1)
    law, small = certify_steps(proof, RATE_4_5, power)
    logs = certify_short_run(proof, setting.SIXTEEN_STEPS)
    *_, spread, decays = proof.conclusion(theorem_1_sgd, small, RATE_4_5, setting.SIXTEEN_STEPS)
    known = (RATE_4_5, EXPONENTS, law, small, logs)

    decay, order, (v, p) = X * T / L, SOURCE / CAPACITY, positives("v p")
    beats = trusted("exp beats every power, since ln v ≤ v.", exp(-v) <= (p / v) ** p)
    early, late = (
        proof.show(
            "What is left, times the signal.",
            SIGNAL * LEFT <= C3 * MODE**-SOURCE * bound,
            *(SOURCE_CONDITION, decays, fact, small),
        )
        for bound, fact in (
            ((order / decay) ** order, beats.at({v: decay, p: order})),
            (1, setting.exp_falls(0, decay)),
        )
    )
    size = C3 * (2 * WIDTH * order) ** order * L ** ((SOURCE - 1) / CAPACITY) * rate
    earlier = knee * L ** (-1 / CAPACITY)
    bias = sum_about_knee(proof, early, late, *known, knee=earlier, decay=SOURCE, size=size)
    return _certify_risk(proof, bias, _certify_variance(proof, spread, knee, rate, *known))


def _rates_with_settings(a: float, b: float) -> Rates:
    return rates(
        Problem.power_law(a, b, math.inf, noise_variance=1.0),
        lambda steps: theorem3_settings(a, b, steps).schedule,
        lambda steps: theorem3_settings(a, b, steps).method,
        steps=STEPS,
        engine="numpy",
    )


@claim(
    "theorem-3",
    Verdict.PROVED,
    "With the momentum (4.4) for b < a ≤ 2b, or the step size (4.5) for a ≤ b, the risk is of "
    "order T^(−1 + 1/b), up to powers of L.",
    *POWER_LAW,
    *(setting.SIXTEEN_STEPS, REGION, MOMENTUM_4_4, LONG_ENOUGH, RATE_4_5),
)
def theorem_3(proof: Evidence) -> Finding:
    knee, rate = T ** (1 / SOURCE), T**MINIMAX_EXPONENT
    with proof.suppose(ROUGH):
        heavy = certify_with_momentum(
            proof, knee, rate, MOMENTUM_4_4, LONG_ENOUGH, REGION, EXPONENTS
        )
    with proof.suppose(SMOOTH):
        plain = _certify_without_momentum(proof, knee, rate)
    proof.states("With the momentum (4.4): {}. With the step size (4.5): {}.", heavy, plain)
    ties.holds(proof, heavy, plain)
    for a, b in LAWS:
        exponent = float(MINIMAX_EXPONENT.subs(SOURCE, b))
        measure_exponent(proof, f"a = {a}, b = {b}", _rates_with_settings(a, b), exponent)
    return proof.proved(
        "For T large enough, with powers of L no larger than the paper's. It fails as printed at "
        "small T."
    )


@claim(
    "theorem-3-small-T",
    Verdict.REFUTED,
    "For every T ≥ 16, (4.4) is a momentum that Theorem 1 admits.",
    "b < a ≤ 2b",
)
def theorem_3_small_t(evidence: Evidence, stages: int = 20) -> Finding:
    steps = 2**stages
    lengths = [steps // stages + (stage < steps % stages) for stage in range(stages)]
    with balls.precision(256):
        a = hypotheses.log_factor_of(stages, flint.arb(steps).log())
        beta = (1 - a / flint.arb(steps).sqrt()) ** 2
        evidence.witness(
            f"At a = 3, b = 2 and T = 2^{stages} it is β = {float(beta):,.0f}, in ball arithmetic.",
            beta > 1,
        )
        state = flint.arb_mat([[1], [1]])
        for stage, length in enumerate(lengths):
            entries = momentum_entries(beta, flint.arb(1) / (2 * 4**stage))
            state = flint.arb_mat(entries) ** length * state
        digits = abs(state[0, 0]).log() / flint.arb(10).log()
    evidence.witness(
        f"The run diverges: the first mode's error grows by 10^{float(digits):,.0f}.",
        digits > 1000,
    )
    evidence.uses(theorem_3)
    return evidence.refuted(
        f"At a = 3, b = 2 and T = 2^{stages} it prescribes β = {float(beta):,.0f}.",
        repair="Require A ≤ T^((a − b)/b). For a = 3 and b = 2 that is "
        f"T ≥ {hypotheses.least_steps(1 / 2):,}.",
        consequence="Theorem 3 holds from there on, so its rate stands.",
        severity=Severity.MISSING_HYPOTHESIS,
    )
