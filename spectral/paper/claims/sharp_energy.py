"""One stage of one mode, seen through an energy: a quadratic form that every step shrinks.

A mode's error y is scaled so that its risk is y²/2. A step then adds x·ξ to it, where the noise ξ
has the variance σ². The energies and their numbers are witnesses: a wrong one fails a step.
"""

from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Eq, exp

from spectral.paper import sharp
from spectral.paper.claims import setting
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.deduction import Reason
from spectral.paper.claims.facts import (
    Fact,
    Name,
    hypothesis,
    nonnegatives,
    reals,
    sequences,
    trusted,
    units,
)
from spectral.paper.claims.notation import (
    GAP,
    LEFT,
    SPREAD,
    STAGE_LENGTH,
    K,
    M,
    N,
    U,
    X,
    j,
    k,
    momentum_matrix,
)
from spectral.theory.exact import Expr

REACH = nonnegatives("a")
"""That of any stage. The first has u, and stage j has u/4^j."""
STAGE_REACH, LAST_REACH = U / 4**j, U / 4**N

FIRST_REACH = trusted("A mode's reach.", Eq(U, sharp.reach_of(X, K, GAP)))
DAMPING = trusted("The run's damping.", Eq(M, sharp.damping_of(K, GAP)))
DAMPED = hypothesis("A stage outlasts the momentum's memory.", M >= sharp.LEAST_DAMPING)

NOISY = units("ν")
MEAN_ENERGY = sequences("e", nonnegative=True)
"""e(ν, j, k) is the mean of E after k steps of stage j: from the error 1 without noise if ν = 0,
and from the optimum with σ = 1 if ν = 1."""
FINAL_SQUARE = sequences("Y", nonnegative=True)
TWO_RUNS = trusted(
    "Y(ν) is the last mean square: from the error 1 without noise if ν = 0, and from the optimum "
    "with σ = 1 if ν = 1. e(ν, j, k) is the mean of E after k steps of stage j.",
    Eq(LEFT, FINAL_SQUARE(0)),
    Eq(SPREAD, FINAL_SQUARE(1)),
)


class Energy(NamedTuple):
    """A form in (y_t, y_{t−1}), and what is claimed of it in terms of a and m.

    Attributes:
        form: E, from a step's x, 1 − β and the state.
        regime: The hypotheses on the momentum.
        amplitude: y² ≤ amplitude·E.
        start: E at the start of a run.
        rate: A stage multiplies E by at most exp(−rate).
        level: Noise holds K·E at this level or below.
        kick: For a ≤ 1, a step's noise adds at most kick/K².
        ceiling: K·E is below this at the start of a stage.
    """

    form: Callable[[Expr, Expr, Expr], Expr]
    regime: tuple[Fact, ...]
    amplitude: Expr
    start: Expr
    rate: Expr
    level: Expr
    kick: Expr
    ceiling: Expr


def drift(gap: Expr, state: Expr) -> Expr:
    """z = (y_t − β·y_{t−1})/(1 − β), which moves as plain SGD does at the rate x/(1 − β)."""
    return (state[0] - (1 - gap) * state[1]) / gap


def plain_energy() -> Energy:
    a = REACH
    return Energy(
        form=lambda _x, _gap, state: state[0] ** 2,
        regime=(setting.NO_MOMENTUM,),
        amplitude=1,
        start=sympy.S.One,
        rate=2 * a,
        level=a,
        kick=a**2,
        ceiling=2 + 5 * a,
    )


def momentum_energy() -> Energy:
    def form(x: Expr, gap: Expr, state: Expr) -> Expr:
        beta, (now, before) = 1 - gap, state
        coupling = (1 + 3 * beta) / (1 + beta)
        oscillation = (1 + beta) * (now - before) ** 2 / 2 + coupling * x * now * before
        # Without the factor 1 + x, the form could grow when the rate drops.
        return (1 + x) * (drift(gap, state) ** 2 + oscillation / gap**2)

    a = REACH
    return Energy(
        form=form,
        regime=(setting.GAP_RANGE, DAMPED),
        amplitude=2,
        start=1 + 4 * a / M,
        rate=2 * a / (1 + 4 * a / M),
        level=a * (1 + 10 * a / M),
        kick=2 * a**2 * (1 + 1 / M),
        ceiling=sympy.Rational(9, 4) + 5 * a * (1 + 44 * a / M),
    )


class Stages(NamedTuple):
    """What is known of the mean energy in stage j, and the names that it is written in."""

    rate: Name
    level: Name
    run: tuple[Fact, ...]
    """The ranges of m, K and 1 − β."""
    start: Fact
    whole: Fact
    """What a whole stage does, in terms of what it `keeps`."""
    keeps: Name
    decay: Fact
    slow: Fact
    """What a whole stage adds at most, for u ≤ 1."""
    end: Fact


def certify_stages(proof: Evidence, energy: Energy) -> Stages:
    """From what a step does to the mean, to what a whole stage does."""
    regime = energy.regime
    run = (*regime, proof.show("In terms of m.", [Eq(K, M / GAP), M >= 1], *regime, DAMPING))
    rate, level = proof.let("r", energy.rate, REACH), proof.let("Λ", energy.level, REACH)
    root = proof.let("θ", 1 - rate(REACH) * GAP / (2 * M), REACH)
    step = _certify_step(proof, energy, run, root, rate, level)

    theta, settled = root(STAGE_REACH), NOISY * level(STAGE_REACH) / K
    steps = proof.induction(
        "Within a stage the mean moves toward the noise's level.",
        k,
        _mean(k) <= settled + theta ** (2 * k) * (_mean(0) - settled),
        step=[step.next, step.noise, step.inside, *run],
    )
    keeps = proof.let("p", theta ** (2 * STAGE_LENGTH(j)), j)
    whole = proof.show(
        "So a stage keeps the share p of the way there.",
        _mean(0, j + 1) <= settled + keeps(j) * (_mean(0) - settled),
        *(keeps, steps.at({k: STAGE_LENGTH(j)}), step.drop),
    )
    decays = setting.power_decays(theta, 2 * STAGE_LENGTH(j), rate(STAGE_REACH))
    enough = proof.show(
        "K steps are enough.", decays.conditions[-1], root, setting.LENGTHS, DAMPING
    )
    decay = proof.show(
        "That share is at most exp(−r).",
        keeps(j) <= exp(-rate(STAGE_REACH)),
        *(keeps, decays, enough, step.share, step.inside),
    )
    with proof.suppose(STAGE_REACH <= 1):
        added = NOISY * energy.kick.subs(REACH, STAGE_REACH) / K**2
        steps = proof.induction(
            "In a slow stage it is enough that no step enlarges E.",
            k,
            _mean(k) <= _mean(0) + k * added,
            step=[step.next, step.slow_noise, step.share, step.inside],
        )
        slow = proof.show(
            "It has at most K + 1 steps.",
            _mean(0, j + 1) <= _mean(0) + (K + 1) * added,
            *(step.drop, steps.at({k: STAGE_LENGTH(j)}), setting.LENGTHS),
        )
    return Stages(rate, level, run, step.start, whole, keeps, decay, slow, step.end)


class _Step(NamedTuple):
    """What is known of the mean energy from one step of stage j to the next."""

    start: Fact
    next: Fact
    inside: Fact
    """The condition of the next three."""
    share: Fact
    noise: Fact
    slow_noise: Fact
    drop: Fact
    end: Fact


def _mean(steps: Expr, stage: Expr = j) -> Expr:
    return MEAN_ENERGY(NOISY, stage, steps)


def _certify_step(
    proof: Evidence, energy: Energy, run: tuple[Fact, ...], root: Name, rate: Name, level: Name
) -> _Step:
    """From what a step does to any state, to what it does to the mean."""
    x, vector, per_reach = units("z"), sympy.Matrix(reals("y y'")), GAP**2 / M
    a, square = x / per_reach, vector[0] ** 2
    form = proof.let("E", energy.form(REACH * per_reach, GAP, vector), REACH, *vector, by=run)
    now, moved = form(a, *vector), form(a, *momentum_matrix(1 - GAP, x) * vector)
    dropped, kick, theta = form(a / 4, *vector), form(a, x, 0), root(a)

    known: list[Reason] = [form, root, rate, level, *energy.regime]
    bounded = proof.by_minors("E bounds y².", square <= energy.amplitude * now, vector, *known)
    falls = proof.by_minors("A new stage does not raise E.", dropped <= now, vector, *known)
    shrinks = proof.by_minors("A step shrinks E.", moved <= theta**2 * now, vector, *known)
    share = proof.show("θ is a share.", [theta >= 0, theta <= 1], *known)
    start = proof.show("E at the start.", form(a, 1, 1) <= energy.start.subs(REACH, a), *known)
    noise = proof.show("The noise's E.", kick <= (1 - theta**2) * level(a) * GAP / M, *known)
    slow_noise = proof.show(
        "The same in a slow stage.",
        kick <= energy.kick.subs(REACH, a) / K**2,
        *(*known, *run),
        given=x <= per_reach,
    )

    here = {x: STAGE_REACH * per_reach}
    inside = proof.show(
        "Every stage has z ≤ 1.", here[x] <= 1, FIRST_REACH, DAMPING, setting.SMALL_STEP
    )

    def averaged(text: str, fact: Fact, means: dict[Expr, Expr], *more: Fact) -> Fact:
        """A linear inequality between values of E holds between their means."""
        formulas = [formula.xreplace(here | means) for formula in fact.formulas]
        return proof.trust(text, formulas, by=[fact, inside, *setting.ALGORITHM_1, TWO_RUNS, *more])

    first = proof.trust("A run starts at rest.", Eq(_mean(0, 0), (1 - NOISY) * form(U, 1, 1)))
    return _Step(
        start=proof.show(
            "So its first mean is small.",
            _mean(0, 0) <= (1 - NOISY) * energy.start.subs(REACH, U),
            *(first, start.at({x: U * per_reach}), inside.at({j: 0})),
        ),
        next=averaged(
            "Take means over a step. The noise has mean 0 given the past, so it adds at most its "
            "own E.",
            shrinks,
            {moved: _mean(k + 1) - NOISY * kick.xreplace(here), now: _mean(k)},
            setting.ASSUMPTION,
        ),
        inside=inside,
        share=share.at(here),
        noise=noise.at(here),
        slow_noise=slow_noise.at(here),
        drop=averaged(
            "Take means between stages.",
            falls,
            {dropped: _mean(0, j + 1), now: _mean(STAGE_LENGTH(j))},
        ),
        end=averaged(
            "Take means at the end.", bounded, {square: FINAL_SQUARE(NOISY), now: _mean(0, N)}
        ),
    )


def certify_last_reach(proof: Evidence) -> Fact:
    """A bound on u/4^n, the reach of a stage after the last."""
    length = proof.show("A stage is short.", K <= 2 * 2**N / N, setting.LAYOUT, setting.DOUBLINGS)
    return proof.show(
        "So the rate falls far.",
        LAST_REACH <= 4 / (N**2 * M),
        *(length, FIRST_REACH, DAMPING, setting.SMALL_STEP),
    )
