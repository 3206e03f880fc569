"""The rate of Algorithm 1 for a > 2b, from both sides. The paper leaves it without proof."""

import math

import sympy

from spectral import schedules
from spectral.calculator.risks import risk
from spectral.model.problem import Problem
from spectral.paper import hypotheses
from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import RUN, SIGMA
from spectral.paper.claims.positivity import nonnegatives, units
from spectral.paper.claims.power_laws import (
    CAPACITY,
    HALF,
    MINIMAX_EXPONENT,
    POWER_LAW,
    SOURCE,
    certify_with_momentum,
)
from spectral.paper.claims.power_sums import (
    MODE,
    at_least_one,
    from_on,
    least_count,
    powers_ordered,
    state_product,
    up_to,
)
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.upper_bound import MODEL
from spectral.theory.exact import Expr

EXPONENT = 2 * (1 - SOURCE) / CAPACITY
LARGEST_RATE = sympy.Symbol("η", positive=True)
CASES = ((5, 2, 2**30), (5, 2, 2**60), (4, 1.5, 2**20), (8, 3, 2**40))


def _risks_over(bound: Expr) -> list[float]:
    """The exact risk at η0 = ½ and Theorem 1's largest momentum, over a bound."""
    ratios = []
    for a, b, steps in CASES:
        problem = Problem.power_law(a, b, math.inf, noise_variance=1.0)
        method = hypotheses.heavy_ball_at(hypotheses.log_factor(steps) / steps)
        exact = risk(problem, schedules.step_decay(1 / 2, steps), method, engine="numpy").total
        run = {RUN.steps: steps, RUN.log2: math.log2(steps), SIGMA: 1, LARGEST_RATE: 1}
        ratios.append(exact / float(bound.subs(run | {CAPACITY: a, SOURCE: b})))
    return ratios


def _certify_error_left(proof: Evidence, x: Expr) -> Expr:
    """The least share of its error that a mode keeps, if no step has more than this x."""
    steps = RUN.steps
    matrix = notation.momentum_matrix(units("beta"), x * units("share"))

    def step(state: Expr, _: Expr) -> Expr:
        error, move = state
        after, before = matrix * sympy.Matrix([error, error + move])
        return sympy.Matrix([after, before - after])

    reached = proof.induction(
        f"If every x_t ≤ X = {shown(x)} and every β_t is in [0, 1], a mode's mean error "
        "stays in [1 − X·t(t + 1)/2, 1] and its last move in [0, X·t].",
        start=sympy.Matrix([1, 0]),
        step=step,
        low=lambda t: sympy.Matrix([1 - x * t * (t + 1) / 2, 0]),
        high=lambda t: sympy.Matrix([1, x * t]),
        steps=steps,
        where={steps: 1 + nonnegatives("steps")},
    )
    return reached.low[0]


@claim(
    "past-2b-lower",
    Verdict.PROVED,
    "With any momenta and any bounded step sizes, heavy ball's risk is at least a constant times "
    "T^(−2(b − 1)/a).",
    "λ_i = i^−a and λ_i·w*_i² = i^−b, with a > 1, b > 1 and d ≥ 2·(2ηT²)^(1/a).",
    "Every β_t is in [0, 1] and every η_t in [0, η], with η ≥ 1. They are fixed before the run.",
    MODEL,
)
def lower_rate(proof: Evidence, left: Expr = HALF, shift: Expr = 0, constant: Expr = 1) -> Finding:
    steps = RUN.steps
    x = 1 / (2 * steps**2)
    left = proof.at_least(
        f"So {left} of the error is left at the end.",
        _certify_error_left(proof, x),
        left,
        where={steps: 1 + nonnegatives("steps")},
    )
    proof.trust("The noise has mean 0, and the risk is convex: it is at least that of the mean.")
    where = {CAPACITY: 1 + nonnegatives("a"), SOURCE: 1 + nonnegatives("b")}
    where |= at_least_one(steps, LARGEST_RATE)
    knee = (LARGEST_RATE / x) ** (1 / CAPACITY)
    powers_ordered(proof, "k = (η/X)^(1/a) is at least 1.", 1, knee, where)
    powers_ordered(
        proof,
        "Every mode from k on has such steps.",
        LARGEST_RATE * MODE**-CAPACITY,
        x,
        where | from_on(knee),
    )
    term = left**2 * MODE**-SOURCE / 2
    each = term.subs(MODE, 2 * knee)
    powers_ordered(
        proof,
        "Up to 2k, each keeps at least the last one's risk.",
        each,
        term,
        where | up_to(2 * knee),
    )
    factor = constant * HALF * term.subs(MODE, 2) * (2 * LARGEST_RATE) ** ((1 - SOURCE) / CAPACITY)
    rate = steps ** (EXPONENT + shift)
    count = least_count(proof, knee, HALF)
    statement = "The risk of heavy ball is at least {}."
    bound = state_product(proof, statement, factor * rate, count * each, where)
    proof.equal(
        "Its exponent exceeds the minimax one by (b − 1)(a − 2b)/(ab), so exactly when a > 2b.",
        EXPONENT - MINIMAX_EXPONENT,
        (SOURCE - 1) * (CAPACITY - 2 * SOURCE) / (CAPACITY * SOURCE),
    )
    ratios = _risks_over(bound)
    proof.measure(
        f"In {len(ratios)} runs of 2^20 to 2^60 steps, the exact risk is {min(ratios):,.0f} to "
        f"{max(ratios):,.0f} times that.",
        min(ratios) >= 1,
    )
    return proof.proved("For a > 2b, heavy ball with bounded steps is never minimax optimal.")


@claim(
    "past-2b-upper",
    Verdict.PROVED,
    "For a ≥ 2b, Theorem 1's largest momentum gives the rate T^(−2(b − 1)/a), up to powers of L.",
    POWER_LAW,
    "a ≥ 2b, η0 = ½ and β = (1 − A/T)².",
    MODEL,
    notation.STEP_DECAY,
    "T ≥ 16 and A ≤ T.",
)
def upper_rate(proof: Evidence, shift: Expr = 0, narrowest: Expr = 2) -> Finding:
    region = {SOURCE: 1 + nonnegatives("b"), CAPACITY: narrowest * SOURCE + nonnegatives("a")}
    bound = certify_with_momentum(proof, RUN.a / RUN.steps, EXPONENT + shift, region)
    proof.states(f"For a ≥ {narrowest}b the risk of Algorithm 1 is at most {{}}.", bound)
    ratios = _risks_over(bound)
    proof.measure(
        f"In {len(ratios)} runs of 2^20 to 2^60 steps, the exact risk is at most "
        f"{max(ratios):.0e} of that.",
        max(ratios) <= 1,
    )
    return proof.proved(
        "With past-2b-lower, the rate of Algorithm 1 is T^(−2(b − 1)/a) up to logarithms. Other "
        "algorithms are not covered."
    )
