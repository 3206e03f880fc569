"""One step of one mode, seen through an energy: a quadratic form that every step shrinks.

A mode's error y is scaled so that its risk is y²/2. A step then adds x·ξ to it, where the noise ξ
has variance σ², here 1. The energies and their numbers are witnesses: a wrong one fails a step.
"""

from collections.abc import Callable
from typing import NamedTuple

import sympy

from spectral.paper import sharp
from spectral.paper.claims.checking import Evidence
from spectral.paper.claims.notation import E1, ONES, momentum_matrix
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.theory.exact import Expr

U, A, M, K, N = sympy.symbols("u a m K n", positive=True)
"""The first stage's reach, any stage's reach, the damping, a stage's steps, and the stages."""


class Energy(NamedTuple):
    """A form in (y_t, y_{t−1}), and what is claimed of it in terms of a and m."""

    text: str
    form: Callable[[Expr, Expr, Expr], Expr]
    gap: Expr
    least_damping: Expr
    amplitude: Expr
    start: Expr
    rate: Expr
    level: Expr
    kick: Expr
    ceiling: Expr

    def dampings(self) -> Substitution:
        return {M: self.least_damping + nonnegatives("m")}


def drift(gap: Expr, state: Expr) -> Expr:
    """z = (y_t − β·y_{t−1})/(1 − β), which moves as plain SGD does at the rate x/(1 − β)."""
    return (state[0] - (1 - gap) * state[1]) / gap


def plain_energy() -> Energy:
    return Energy(
        text="E = y²",
        form=lambda _x, _gap, state: state[0] ** 2,
        gap=sympy.S.One,
        least_damping=1,
        amplitude=1,
        start=sympy.S.One,
        rate=2 * A,
        level=A,
        kick=A**2,
        ceiling=2 + 5 * A,
    )


def momentum_energy() -> Energy:
    def form(x: Expr, gap: Expr, state: Expr) -> Expr:
        beta, (now, before) = 1 - gap, state
        oscillation = (1 + beta) * (now - before) ** 2 / 2 + (1 + 3 * beta) / (
            1 + beta
        ) * x * now * before
        # Without the factor 1 + x, the form could grow when the rate drops.
        return (1 + x) * (drift(gap, state) ** 2 + oscillation / gap**2)

    return Energy(
        text="E = (1 + x)·(z² + ((1 + β)(y − y')²/2 + x·y·y'·(1 + 3β)/(1 + β))/(1 − β)²), with y' "
        "the error a step earlier and z = (y − βy')/(1 − β)",
        form=form,
        gap=units("gap"),
        least_damping=sympy.Rational(sharp.LEAST_DAMPING),
        amplitude=2,
        start=1 + 4 * A / M,
        rate=2 * A / (1 + 4 * A / M),
        level=A * (1 + 10 * A / M),
        kick=2 * A**2 * (1 + 1 / M),
        ceiling=sympy.Rational(9, 4) + 5 * A * (1 + 44 * A / M),
    )


def certify_steps(proof: Evidence, energy: Energy) -> Energy:
    """Certify what `energy` claims of single steps, for all x and β in [0, 1], and return it."""
    x, gap, state = units("x"), energy.gap, sympy.Matrix(reals("now before"))
    stage = nonnegatives("K")
    run = {A: sharp.reach_of(x, stage, gap), M: sharp.damping_of(stage, gap), K: stage}

    def form(vector: Expr, rate: Expr = x) -> Expr:
        return energy.form(rate, gap, vector)

    def never_negative(text: str, difference: Expr) -> None:
        matrix = sympy.hessian(difference.xreplace(run), list(state)).applyfunc(sympy.factor)
        minors = [matrix[0, 0], matrix[1, 1], matrix[0, 0] * matrix[1, 1] - matrix[0, 1] ** 2]
        proof.ordered(text, sympy.zeros(3, 1), sympy.Matrix(minors).applyfunc(sympy.factor))

    never_negative(
        f"Let {energy.text}. Then y² ≤ {energy.amplitude}·E.",
        energy.amplitude * form(state) - state[0] ** 2,
    )
    never_negative(
        "E does not grow when the rate drops to a quarter.", form(state) - form(state, x / 4)
    )
    root = 1 - energy.rate / (2 * K)
    never_negative(
        "In a stage of reach a, a step without noise multiplies E by at most θ = (1 − r/(2K))², "
        f"where r = {shown(energy.rate)}.",
        root**2 * form(state) - form(momentum_matrix(1 - gap, x) * state),
    )
    proof.ordered("0 ≤ r/(2K) ≤ 1, so θ^K ≤ exp(−r).", 0, root, 1, where=run)
    proof.ordered(
        f"E starts at {shown(energy.start)} or less.", form(ONES), energy.start, where=run
    )
    proof.ordered(
        f"Noise adds at most (1 − θ)·F/K to the mean of E, where F = {shown(energy.level)}.",
        form(x * E1),
        (1 - root**2) * energy.level / K,
        where=run,
    )
    # With a ≤ 1 ≤ m, x = a·(1 − β)²/m.
    reach, damping = units("a"), 1 + nonnegatives("m")
    slow = {x: reach * gap**2 / damping, stage: damping / gap}
    proof.ordered(
        f"If a ≤ 1, it adds at most ({shown(energy.kick)})/K².",
        form(x * E1),
        energy.kick / K**2,
        where=run | slow,
    )
    proof.trust(
        "A quadratic form in two variables is never negative if no principal minor is.",
        "The noise has mean 0 given the past, so the means of a quadratic form add.",
    )
    return energy


def certify_last_reach(proof: Evidence, least_stages: int) -> Expr:
    """Returns a bound on u/4^n, the reach of a stage after the last, if n ≥ `least_stages`."""
    x, gap, share = units("x gap share")
    two_to_n, stages = nonnegatives("power"), least_stages + nonnegatives("n")
    stage = share * 2 * two_to_n / stages
    return proof.ordered(
        f"K ≤ T/n ≤ 2·2^n/n, so for n ≥ {least_stages} the reach falls to u/4^n ≤ "
        f"{shown(4 / (least_stages**2 * M))}.",
        sharp.reach_of(x, stage, gap) / two_to_n**2,
        4 / (least_stages**2 * M),
        where={M: sharp.damping_of(stage, gap)},
    )
