"""The rate of Algorithm 1 for a > 2b, from both sides. The paper leaves it without proof."""

from sympy import Eq

from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import Fact, hypothesis, same, sequences
from spectral.paper.claims.linear_methods import least_risk, minimax_upper
from spectral.paper.claims.notation import (
    BOX,
    CAPACITY,
    DIM,
    ERROR,
    HALF,
    LAMBDA,
    LARGEST_RATE,
    LARGEST_X,
    LAST_ERROR,
    LEFT,
    LEVEL,
    MINIMAX,
    MODE,
    RISK,
    SIGNAL,
    SOURCE,
    STEP_X,
    A,
    Q,
    T,
    momentum_matrix,
    state,
    t,
)
from spectral.paper.claims.power_laws import (
    CORNER,
    EXPONENTS,
    MINIMAX_EXPONENT,
    POWER_LAW,
    certify_with_momentum,
)
from spectral.paper.claims.power_sums import sum_about_knee, sum_over_range
from spectral.paper.claims.results import Verdict

EXPONENT = 2 * (1 - SOURCE) / CAPACITY
SLOW = 1 / (2 * T**2)
"""No step with x up to this can move a mode half of its way."""
KNEE = (LARGEST_RATE / SLOW) ** (1 / CAPACITY)

_MOMENTUM = sequences("β")
ANY_MOMENTA = hypothesis(
    "Heavy ball, with momenta in [0, 1] that are fixed before the run.",
    same(state(t + 1), momentum_matrix(_MOMENTUM(t), STEP_X(t)) * state(t)),
    *(_MOMENTUM(t) >= 0, _MOMENTUM(t) <= 1),
)
BOUNDED_RATES = hypothesis(
    "So are the rates, and none exceeds η.", STEP_X(t) <= LARGEST_RATE * LAMBDA
)
EXACT_LAW = hypothesis(
    "The spectrum is a power law, and the optimum is at the corner of the box.",
    *(Eq(LAMBDA, MODE**-CAPACITY), Eq(SIGNAL, BOX)),
)
MANY_MODES = hypothesis(
    "There are modes too slow to be learnt.", LARGEST_RATE >= 1, DIM >= 2 * KNEE
)


def _certify_error_left(proof: Evidence) -> Fact:
    fall = proof.let("f", LAST_ERROR(t) - ERROR(t), t)
    step = proof.show(
        "A step in terms of the error's last fall.",
        [
            Eq(fall(t + 1), _MOMENTUM(t) * fall(t) + STEP_X(t) * ERROR(t)),
            Eq(ERROR(t + 1), ERROR(t) - fall(t + 1)),
            *ANY_MOMENTA.formulas[-2:],
        ],
        *(fall, ANY_MOMENTA),
    )
    least = 1 - SLOW * t * (t + 1) / 2
    with proof.suppose(LARGEST_RATE * LAMBDA <= SLOW):
        slow = proof.show("Every step of such a mode is small.", STEP_X(t) <= SLOW, BOUNDED_RATES)
        room = proof.show("Half is always left.", least >= HALF, given=t <= T)
        falls = proof.induction(
            "The fall grows no faster than t, and the loss no faster than t².",
            t,
            [ERROR(t) >= least, ERROR(t) <= 1, fall(t) >= 0, fall(t) <= SLOW * t],
            base=[fall, setting.STARTS],
            step=[step, slow, room],
            until=T,
        )
        return proof.show(
            "So at the end too.", LEFT >= HALF**2, setting.ENDS, falls.at({t: T}), room.at({t: T})
        )


def _certify_least_risk(proof: Evidence) -> Fact:
    left, knee = _certify_error_left(proof), proof.let("k", KNEE)
    with proof.suppose(MODE > knee(), MODE <= 2 * knee()):
        signal = proof.let("s", (2 * knee()) ** -SOURCE)
        modes = proof.by_logarithms(
            "The modes from k to 2k have such steps, and a signal of s or more.",
            [LARGEST_RATE * MODE**-CAPACITY <= SLOW, MODE**-SOURCE >= signal()],
            *(signal, knee, EXPONENTS),
        )
        term = SIGNAL * LEFT / 2
        each = proof.show(
            "So each keeps this risk.", term >= signal() / 8, modes, left, EXACT_LAW, CORNER
        )
    some = proof.by_logarithms("The knee is past the first mode.", knee() >= 1, knee, MANY_MODES)
    added = sum_over_range(proof, each, knee(), knee(), some, MANY_MODES, knee)
    rate = 2**-SOURCE * (2 * LARGEST_RATE) ** ((1 - SOURCE) / CAPACITY) * T**EXPONENT / 16
    product = proof.by_logarithms("That is the rate.", added.bound >= rate, signal, knee)
    return proof.show(
        "The variance only adds to it.",
        RISK >= rate,
        setting.RISK_IN_PARTS,
        setting.BY_MODE,
        added,
        product,
    )


def _certify_minimax_risk(proof: Evidence) -> Fact:
    (most,) = proof.conclusion(minimax_upper)
    known = CORNER, setting.SOME_NOISE
    early, late = (
        proof.show("The best linear method does this well.", least_risk(BOX) <= bound / 2, *known)
        for bound in (LEVEL, MODE**-SOURCE)
    )
    size = LEVEL**-MINIMAX_EXPONENT / 2
    added = sum_about_knee(
        proof, early, late, EXPONENTS, knee=LEVEL ** (-1 / SOURCE), decay=SOURCE, size=size
    )
    return proof.show("So does the best algorithm.", MINIMAX <= added.bound, most, added, EXPONENTS)


@claim(
    "past-2b-lower",
    Verdict.PROVED,
    "With any momenta and any bounded step sizes, heavy ball's risk is at least a constant times "
    "T^(−2(b − 1)/a).",
    *(EXPONENTS, CORNER, EXACT_LAW, MANY_MODES),
    *(ANY_MOMENTA, BOUNDED_RATES, setting.ASSUMPTION, setting.SOME_NOISE),
)
def lower_rate(proof: Evidence) -> Finding:
    least, most = _certify_least_risk(proof), _certify_minimax_risk(proof)
    slower = proof.show(
        "The first exponent of T exceeds the second by (b − 1)(a − 2b)/(ab).",
        EXPONENT > MINIMAX_EXPONENT,
        EXPONENTS,
        given=CAPACITY > 2 * SOURCE,
    )
    proof.states(
        "Heavy ball has {}, while {}. So their ratio grows as a power of T at a fixed σ: {}.",
        *(least, most, slower),
    )
    ties.holds(proof, least, most, slower)
    return proof.proved("For a > 2b, heavy ball with bounded steps is never minimax optimal.")


TOO_ROUGH = hypothesis("The target is too rough for Theorem 3.", CAPACITY >= 2 * SOURCE)
MOST_MOMENTUM = hypothesis(
    "Theorem 1's largest momentum, and the first rate of (4.4).",
    *(Eq(LARGEST_X, HALF), Eq(Q, A / T), A <= T),
)


@claim(
    "past-2b-upper",
    Verdict.PROVED,
    "For a ≥ 2b, Theorem 1's largest momentum gives the rate T^(−2(b − 1)/a), up to powers of L.",
    *POWER_LAW,
    *(setting.SIXTEEN_STEPS, TOO_ROUGH, MOST_MOMENTUM),
)
def upper_rate(proof: Evidence) -> Finding:
    knee, rate = T ** (2 / CAPACITY), T**EXPONENT
    most = certify_with_momentum(proof, knee, rate, MOST_MOMENTUM, TOO_ROUGH, EXPONENTS)
    proof.states("{}.", most)
    ties.holds(proof, most)
    return proof.proved(
        "With past-2b-lower, the rate of Algorithm 1 is T^(−2(b − 1)/a) up to logarithms. Other "
        "algorithms are not covered."
    )
