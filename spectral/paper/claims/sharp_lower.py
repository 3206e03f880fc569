"""The lower bound of `bounds.sharp`: the noise of one slow stage outlasts the run."""

import sympy
from sympy import Eq

from spectral.paper import sharp
from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.facts import Fact, definition, hypothesis, nonnegatives, same, sequences
from spectral.paper.claims.notation import (
    ERROR,
    GAP,
    NOISE,
    SPREAD,
    STEP_X,
    VARIANCE,
    K,
    M,
    N,
    Q,
    T,
    U,
    X,
    either,
    j,
    k,
    momentum_matrix,
    t,
)
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.sharp import CAPPED_REACH, exact
from spectral.paper.claims.sharp_energy import (
    DAMPING,
    FIRST_REACH,
    LAST_REACH,
    STAGE_REACH,
    certify_last_reach,
    drift,
)
from spectral.paper.claims.sums import weighted
from spectral.theory.exact import Expr

SLOW = sympy.Rational(3, 5)
"""A stage is slow if its span v = (K + 1)·x/(1 − β) is at most this."""
FLOOR = 1 / (80 * K)
"""The variance that every run is shown to leave in a mode that it learns."""

PLAIN_OR_DAMPED = hypothesis(
    "β = 0, or a stage outlasts the momentum's memory.",
    Eq(GAP, 1),
    Eq(Q, 1),
    given=M < sharp.LEAST_DAMPING,
)


@claim(
    "sharp-lower",
    Verdict.PROVED,
    "`bounds.sharp` has a lower bound on the variance, a fixed share of its upper bound.",
    *setting.ALGORITHM_1,
    setting.ADDITIVE,
    setting.SMALL_STEP,
    setting.GAP_RANGE,
    PLAIN_OR_DAMPED,
)
def sharp_lower(proof: Evidence) -> Finding:
    least, with_momentum = (
        exact(constants).variance(CAPPED_REACH, M, K)[0]
        for constants in (sharp.PLAIN, sharp.MOMENTUM)
    )
    least = either(GAP >= 1, least, with_momentum)
    with proof.suppose(M >= sharp.LEAST_DAMPING):
        long = _certify_long_run(proof)
    with proof.suppose(M < sharp.LEAST_DAMPING):
        short = _certify_short_run(proof)
    spread = proof.show("Those are all the runs.", SPREAD >= least, long, short)
    variance = weighted(proof, VARIANCE, NOISE, spread, sharp.in_risk(least, NOISE))
    proof.states("{}.", variance)
    ties.holds(proof, variance)
    ties.returns(proof, sharp.sharp, ties.any_run, variance_lower=variance.bound)
    return proof.proved("So the upper bound on the variance is right up to a constant.")


def _certify_long_run(proof: Evidence) -> Fact:
    chosen = sequences("J", integer=True, nonnegative=True)()
    span = proof.let("v", STAGE_REACH * (K + 1) / K, j)
    long = proof.show("K ≥ m.", K >= M, DAMPING, setting.GAP_RANGE)
    two = proof.trust(
        "⌊log2 T⌋ ≥ 2 from T = 4 on.", sympy.Implies(T >= 4, N >= 2), by=[setting.STEP_DECAY]
    )
    several = proof.show("There are two stages or more.", N >= 2, two, long, setting.LAYOUT)
    exists = proof.show(
        "The last stage but one is slow.",
        16 * LAST_REACH * (K + 1) / K <= SLOW,
        *(certify_last_reach(proof), several, long),
    )
    first = proof.trust(
        "So there is a first slow stage J, and another follows it.",
        span(chosen) <= SLOW,
        sympy.Or(Eq(span(chosen), span(0)), 4 * span(chosen) >= SLOW),
        by=[exists, several],
    )

    lag = sequences("τ", integer=True, nonnegative=True)()
    response, left = _certify_response(proof, span(chosen))
    outlasts = proof.trust(
        "The variance is a sum over the steps' noises. Stage J has K steps or more, each with "
        "h = v/(K + 1). Let y be the response to the one of which least is left, τ steps later.",
        SPREAD >= K * (span(chosen) / (K + 1) * response(lag)) ** 2,
        lag >= K,
        by=[first, setting.LENGTHS, setting.ADDITIVE],
    )
    forgets = proof.induction(
        "The momentum forgets.",
        t,
        [(1 - GAP) ** t >= 0, (1 - GAP) ** t <= 1 / (1 + GAP * t)],
        step=[setting.GAP_RANGE],
    )
    forgotten = proof.show(
        "So little of it is left after a stage.",
        (1 - GAP) ** lag <= 1 / (1 + M),
        *(forgets.at({t: lag}), outlasts, DAMPING),
    )
    v = nonnegatives("v")
    kept = (1 - 4 * v / 3) * M / (1 + M)
    remains = proof.show(
        "That much of the noise remains.",
        response(lag) >= kept.subs(v, span(chosen)),
        *(left.at({t: lag}), forgotten, first),
    )
    floor = proof.let("f", K * (v * kept / (K + 1)) ** 2, v)
    with proof.suppose(v <= SLOW):
        early = proof.show(
            "It is enough if the stage starts the run.",
            floor(v) >= FLOOR * (v * K / (K + 1)) ** 2,
            *(floor, long),
        )
        late = proof.show(
            "It is enough for any u if it does not.",
            floor(v) >= FLOOR,
            *(floor, long),
            given=v >= SLOW / 4,
        )
    here = {v: span(chosen)}
    reached = proof.show(
        "The variance is at least f.",
        SPREAD >= floor(span(chosen)),
        floor,
        outlasts,
        remains,
        first,
    )
    return proof.show(
        "Either way it reaches the bound.",
        SPREAD >= FLOOR * CAPPED_REACH**2,
        *(reached, early.at(here), late.at(here), first),
        proof.show("The first span.", Eq(span(0), U * (K + 1) / K), span),
    )


def _certify_response(proof: Evidence, span: Expr) -> tuple[Expr, Fact]:
    """What is left of a noise from a stage of this span, over its step's h = x/(1 − β)."""
    y, before, spent, stages_spent = sequences("y y' H H'")
    h, stage = sequences("h", nonnegative=True), sequences("j", integer=True, nonnegative=True)
    now, after = (sympy.Matrix([y(time), before(time)]) for time in (t, t + 1))
    begins = definition(
        "y is that response, h(t) its later steps' x/(1 − β), and H their sum.",
        same(
            sympy.Matrix([y(0), before(0), spent(0), stages_spent(0)]), sympy.Matrix([GAP, 0, 0, 0])
        ),
    )
    moves = definition("A step.", same(after, momentum_matrix(1 - GAP, h(t) * GAP) * now))
    adds = definition("The sum.", Eq(spent(t + 1), spent(t) + h(t)))
    by_stage = proof.trust(
        "H'(j) sums h over j whole stages from J on, and step t lies within j(t) of them.",
        stages_spent(j + 1) <= stages_spent(j) + span / 4**j,
        spent(t) <= stages_spent(stage(t)),
        by=[setting.LENGTHS],
    )
    most = 4 * span / 3
    geometric = proof.induction(
        "The spans have a geometric sum.",
        j,
        stages_spent(j) <= most * (1 - 4**-j),
        base=[begins],
        step=[by_stage],
    )
    bounded = proof.show(
        "So H is bounded.", spent(t) <= most, by_stage, geometric.at({j: stage(t)})
    )

    z = proof.let("z", drift(GAP, now), t)
    step = proof.show(
        "z moves as plain SGD does, and y follows it.",
        [Eq(z(t + 1), z(t) - h(t) * y(t)), Eq(y(t + 1), (1 - GAP) * y(t) + GAP * z(t + 1))],
        *(z, moves),
    )
    with proof.suppose(span <= SLOW):
        drifts = proof.induction(
            "Both stay between 0 and 1, and z loses at most H.",
            t,
            [y(t) >= 0, y(t) <= 1, z(t) >= 1 - spent(t), z(t) <= 1],
            base=[z, begins, setting.GAP_RANGE],
            step=[step, adds, bounded.at({t: t + 1}), setting.GAP_RANGE],
        )
        ahead = proof.show("So z stays large.", z(t) >= 1 - most, drifts, bounded)
        return y, proof.induction(
            "And y catches up with it.",
            t,
            y(t) >= (1 - most) * (1 - (1 - GAP) ** t),
            base=[begins],
            step=[step, ahead.at({t: t + 1}), setting.GAP_RANGE],
        )


def _certify_short_run(proof: Evidence) -> Fact:
    """Plain SGD with short stages: to learn a share f of a mode costs f²/T."""
    y, x, spread = ERROR, STEP_X(t), sequences("V", nonnegative=True)
    step = proof.show(
        "Without momentum a step multiplies the error by 1 − x.",
        [Eq(y(t + 1), (1 - x) * y(t)), x <= 1],
        *(setting.STEPS, PLAIN_OR_DAMPED, setting.FALLING, setting.SMALL_STEP),
    )
    noise = proof.trust(
        "The noise adds x² to the variance V(t) in each step.",
        Eq(spread(t + 1), (1 - x) ** 2 * spread(t) + x**2),
        Eq(SPREAD, spread(T)),
        by=[step, setting.ADDITIVE],
    )
    costs = proof.induction(
        "To remove a share f of the error in t steps costs a variance of f²/t.",
        t,
        (1 - y(t)) ** 2 <= t * spread(t),
        base=[setting.STARTS],
        step=[step, noise],
    )
    positive = proof.induction(
        "The error keeps its sign.", t, y(t) >= 0, base=[setting.STARTS], step=[step]
    )
    first = proof.induction(
        "The first stage removes much of it.",
        t,
        y(t) <= 1 / (1 + X * t),
        base=[setting.STARTS],
        step=[step, setting.FIRST_STAGE, positive],
        until=K,
    )
    later = {t: K + k}
    stays = proof.induction(
        "None comes back.", k, y(K + k) <= y(K), step=[step.at(later), positive.at(later)]
    )
    learnt = proof.show(
        "So the run removes at least u/(1 + u).",
        y(T) <= 1 / (1 + U),
        *(stays.at({k: T - K}), first.at({t: K}), FIRST_REACH, PLAIN_OR_DAMPED, setting.LAYOUT),
    )
    outgrows = proof.induction("2^n outgrows n.", k, 2 ** (k + 10) >= 66 * (k + 10))
    short = proof.show(
        "Short stages are few.",
        T <= 20 * K,
        *(outgrows.at({k: N - 10}), setting.LAYOUT, setting.DOUBLINGS, DAMPING, PLAIN_OR_DAMPED),
    )
    return proof.show(
        "That reaches the bound.",
        SPREAD >= FLOOR * CAPPED_REACH**2,
        *(noise, costs.at({t: T}), learnt, short),
    )
