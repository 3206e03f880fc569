"""The hypotheses, definitions and trusted facts that several claims share."""

from math import factorial

import sympy
from sympy import Eq, exp

from spectral.paper import hypotheses
from spectral.paper.claims.facts import (
    Fact,
    hypothesis,
    nonnegatives,
    reals,
    same,
    total,
    trusted,
)
from spectral.paper.claims.notation import (
    BETA,
    BIAS,
    ERROR,
    GAP,
    LAMBDA,
    LARGEST_X,
    LEFT,
    LEVEL,
    NOISE,
    ONES,
    RATE,
    RISK,
    RUN,
    SIGNAL,
    SPREAD,
    STAGE_LENGTH,
    STEP_X,
    VARIANCE,
    A,
    K,
    L,
    N,
    Q,
    T,
    X,
    j,
    k,
    momentum_matrix,
    state,
    t,
)
from spectral.theory.exact import Expr

# What is run, and on what.

ASSUMPTION = hypothesis(
    "Assumption 3.1: given the past, a gradient's noise has mean 0 and a covariance of at most σ²H."
)
ADDITIVE = hypothesis("The noise is additive, with the covariance σ²H.")
HEAVY_BALL = hypothesis("The method is Algorithm 1, with a constant momentum β < 1.")
STEP_DECAY = hypothesis(
    "The schedule is step decay (3.2) in n = max(1, ⌊L⌋) stages, whose lengths differ by at most 1."
)
ALGORITHM_1 = (HEAVY_BALL, STEP_DECAY)

SMALL_STEP = hypothesis("η0·λ_1 ≤ 1.", X <= LARGEST_X, LARGEST_X <= 1)
MOVES = hypothesis("η0 > 0.", X > 0)
SOME_NOISE = hypothesis("σ > 0, and ε is its level after T steps.", Eq(NOISE, T * LEVEL))
Q_RANGE, GAP_RANGE = (hypothesis("β ≥ 0.", side <= 1) for side in (Q, GAP))
NO_MOMENTUM = hypothesis("β = 0.", Eq(Q, 1), Eq(GAP, 1))
TWO_STEPS = hypothesis("There are two steps or more.", T >= hypotheses.LEAST_SGD_STEPS)
SIXTEEN_STEPS = hypothesis("There are 16 steps or more.", T >= 16)
MOMENTUM_LIMIT = hypothesis(
    f"β ≤ (1 − A/T)² with A ≤ T, so T ≥ {hypotheses.least_steps():,}. The paper does not ask "
    "A ≤ T: see theorem-1-small-T.",
    T >= A,
    Q >= A / T,
)
LONG_RUN = (SIXTEEN_STEPS, Q_RANGE, MOMENTUM_LIMIT)
THEOREM_1 = (*ALGORITHM_1, SMALL_STEP, *LONG_RUN)
NOT_AS_PRINTED = "It needs A ≤ T, and fails as printed at T = 16."

# What the symbols mean.

LOG_FACTOR = trusted("The paper's A.", Eq(A, hypotheses.log_factor_of(L, RUN.ln)))
SIZES = trusted("A mode's first step size.", Eq(X, RATE * LAMBDA))
STARTS = trusted("A run starts at rest.", same(state(0), ONES))
ENDS = trusted("What is left at the end.", Eq(LEFT, ERROR(T) ** 2))
STEPS = trusted(
    "A step of the mean.",
    same(state(t + 1), momentum_matrix(BETA, STEP_X(t)) * state(t)),
    needs=[HEAVY_BALL],
)

RISK_IN_PARTS = trusted(
    "Noise of mean 0 adds its variance to the risk of the mean.",
    Eq(RISK, BIAS + VARIANCE),
    needs=[ASSUMPTION],
)
BY_MODE = trusted(
    "H has an orthonormal eigenbasis, in which the risk is ½·Σ λ·(w_T − w*)².",
    Eq(BIAS, total(SIGNAL * LEFT / 2)),
    Eq(VARIANCE, total(NOISE * SPREAD / 2)),
)

# Step decay.

LAYOUT = trusted("The stages share T steps.", T >= N * K, T <= N * (K + 1), needs=[STEP_DECAY])
DOUBLINGS = trusted("n is about log2 T.", T <= 2 * 2**N, 2**N <= 2 * T, needs=[STEP_DECAY])
FEW_STAGES = trusted("n = ⌊L⌋.", N <= L, given=T >= 2, needs=[STEP_DECAY])
LENGTHS = trusted(
    "Stage j has K or K + 1 steps.",
    STAGE_LENGTH(j) >= K,
    STAGE_LENGTH(j) <= K + 1,
    STAGE_LENGTH(j) <= T,
    needs=[STEP_DECAY],
)
FALLING = trusted("No step exceeds the first.", STEP_X(t) <= X, needs=[STEP_DECAY])
NEVER_RISES = trusted("Nor any earlier one.", STEP_X(t + k) <= STEP_X(t), needs=[STEP_DECAY])
FIRST_STAGE = trusted(
    "The first stage has the first rate.", Eq(STEP_X(t), X), given=t + 1 <= K, needs=[STEP_DECAY]
)

# Logarithms and the exponential.

LOGARITHMS = trusted("⅔ < ln 2 < 1.", RUN.ln >= 2 * L / 3, RUN.ln <= L)
LOG_OF_TWO, LOG_OF_SIXTEEN = (
    trusted(f"log2 {2**power} = {power}.", L >= power, given=T >= 2**power) for power in (1, 4)
)

_v, _first, _second = reals("v v_1 v_2")
_ratio, _size = nonnegatives("r v")

_EXP_RISES = trusted(
    "exp rises, and takes sums to products.",
    exp(-_first) * exp(-_second) <= exp(-_v),
    given=_v <= _first + _second,
)
_POWERS_DECAY = trusted("r ≤ exp(r − 1).", _ratio**k <= exp(-_v), given=_v <= (1 - _ratio) * k)


def taylor(value: Expr, degree: int) -> Expr:
    return sum(value**power / sympy.Integer(factorial(power)) for power in range(degree + 1))


_EXP_BEATS_CUBIC = trusted(
    "exp is above its Taylor polynomial.", exp(-_size) <= 1 / taylor(_size, 3)
)


def exp_falls(least: Expr, first: Expr, second: Expr = 0) -> Fact:
    """exp(−first)·exp(−second) ≤ exp(−least), if least ≤ first + second."""
    return _EXP_RISES.at({_v: least, _first: first, _second: second})


def power_decays(ratio: Expr, steps: Expr, least: Expr) -> Fact:
    """ratio^steps ≤ exp(−least), if least ≤ (1 − ratio)·steps."""
    return _POWERS_DECAY.at({_ratio: ratio, k: steps, _v: least})


def exp_beats_cubic(size: Expr) -> Fact:
    """exp(−size) ≤ 1/(1 + size + size²/2 + size³/6)."""
    return _EXP_BEATS_CUBIC.at({_size: size})
