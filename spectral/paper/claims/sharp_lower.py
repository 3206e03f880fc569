"""The lower bound of `bounds.sharp`: the noise of one slow stage outlasts the run."""

from itertools import count

import sympy

from spectral.paper import sharp
from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import E1, momentum_matrix
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.sharp import BY_MODE, DAMPED, SETTING, exact
from spectral.paper.claims.sharp_energy import K, M, U, certify_last_reach, drift
from spectral.theory.exact import Expr

_SLOW = sympy.Rational(3, 5)
"""A stage is slow if its span v = (K + 1)·x/(1 − β) is at most this."""


@claim(
    "sharp-lower",
    Verdict.PROVED,
    "`bounds.sharp` has a lower bound on the variance, a fixed share of its upper bound.",
    *SETTING,
    f"β = 0, or {DAMPED}",
    "The noise has covariance σ²H.",
)
def sharp_lower(proof: Evidence) -> Finding:
    plain, momentum = (
        exact(constants).variance(U, M, K)[0] for constants in (sharp.PLAIN, sharp.MOMENTUM)
    )
    least = sympy.Rational(sharp.LEAST_DAMPING)
    _certify_long_run(proof, sympy.Matrix([plain, momentum]), least)
    _certify_short_run(proof, plain, least)
    bound, weight = sympy.Symbol("B", positive=True), nonnegatives("weight")
    half = proof.summed(
        "A mode with a variance of B or more adds at least σ²·B/2. Sum over the modes.",
        sharp.in_risk(bound, 1),
        (bound + nonnegatives("more")) / 2,
        weight=weight,
    )
    proof.trust(notation.INDUCTION, BY_MODE, "The variance is a sum over the steps' noises.")
    proof.states(
        "Variance ≥ σ²·Σ {}, with u capped at 1 in B = {} for SGD and B = {} with momentum.",
        half.low.args[0] / weight,
        plain,
        momentum,
    )
    return proof.proved("So the upper bound on the variance is right up to a constant.")


def _certify_power(proof: Evidence, fall: Expr, steps: Expr) -> Expr:
    """Returns a bound on (1 − fall)^steps."""
    rate = units("f")
    reached = proof.induction(
        "(1 − f)^k ≤ 1/(1 + f·k) for 0 ≤ f ≤ 1.",
        start=1,
        step=lambda power, _: (1 - rate) * power,
        low=lambda _: 0,
        high=lambda t: 1 / (1 + rate * t),
    )
    (time,) = reached.high.free_symbols - {rate}
    return reached.high.xreplace({rate: fall, time: steps})


def _certify_response(proof: Evidence, spent: Expr, memory: Expr) -> Expr:
    """Returns the least that is left of a unit of noise, over its step's h = x/(1 − β).

    The later steps have Σ h ≤ `spent` ≤ 1, and there are k of them with β^k ≤ `memory`.
    """
    gap, h, state = units("gap"), reals("h"), sympy.Matrix(reals("now before"))

    def step(z: Expr, y: Expr, h: Expr) -> Expr:
        return sympy.Matrix([z - h * y, (1 - gap) * y + gap * (z - h * y)])

    def seen(vector: Expr) -> Expr:
        return sympy.Matrix([drift(gap, vector), vector[0]])

    proof.equal(
        "With z = (y − βy')/(1 − β) and h = x/(1 − β), a step is z ← z − h·y, then "
        "y ← β·y + (1 − β)·z.",
        seen(momentum_matrix(1 - gap, h * gap) * state),
        step(drift(gap, state), state[0], h),
    )
    total, done, share, power, high_z, high_y = units("S done share p z y")
    so_far, h = total * done, total * (1 - done) * share

    def low(so_far: Expr, power: Expr) -> Expr:
        return sympy.Matrix([1 - so_far, (1 - total) * (1 - power)])

    proof.ordered(
        "Let the later steps have Σ h ≤ S ≤ 1. A unit of noise, over its own h, starts with "
        "1 − (Σ h so far) ≤ z ≤ 1 and (1 − S)(1 − β^k) ≤ y ≤ 1.",
        low(0, 1),
        seen(gap * E1),
        notation.ONES,
    )
    z, y = (
        least + (1 - least) * part
        for least, part in zip(low(so_far, power), (high_z, high_y), strict=True)
    )
    proof.ordered(
        "Every step keeps that.", low(so_far + h, (1 - gap) * power), step(z, y, h), notation.ONES
    )
    return low(0, power)[1].xreplace({total: spent, power: memory})


def _certify_long_run(proof: Evidence, bound: Expr, least: Expr) -> None:
    """`bound`, a formula in u ≤ 1, is below the variance if m ≥ `least`."""
    run = {M: least + nonnegatives("m"), K: M + nonnegatives("K")}
    span = sympy.Symbol("v", positive=True)
    proof.certify(
        "A run of one stage is too short for such an m, so n ≥ 2.",
        all(sharp.layout(steps)[1] < least for steps in (1, 2, 3)) and sharp.layout(4)[0] == 2,
    )
    proof.ordered(
        f"Call a stage slow if v = (K + 1)·h ≤ {_SLOW}. The last but one is slow.",
        4**2 * certify_last_reach(proof, least_stages=2) * (K + 1) / K,
        _SLOW,
        where=run,
    )
    spent = 4 * span / 3
    proof.ordered(
        "From a slow stage on, Σ h ≤ v + v/4 + … ≤ 4v/3 ≤ 1.",
        span + spent.subs(span, span / 4),
        spent,
        1,
        where={span: _SLOW * units("v")},
    )
    left = _certify_response(proof, spent, _certify_power(proof, M / K, K))
    variance = K * (span / (K + 1) * left) ** 2 * sympy.ones(*bound.shape)
    proof.at_least(
        "Take the first slow stage. It has K steps or more, and K more follow. If it starts the "
        "run, then u ≤ v, and its noise alone gives the bound.",
        variance,
        bound,
        where={span: _SLOW * units("v"), U: span * K / (K + 1), **run},
    )
    proof.at_least(
        f"If not, then v ≥ {_SLOW / 4}, and its noise gives the bound for any u.",
        variance,
        bound,
        where={span: _SLOW * (1 + 3 * units("v")) / 4, U: units("u"), **run},
    )


def _certify_short_run(proof: Evidence, bound: Expr, least: Expr) -> None:
    """The same for plain SGD with K < `least`: to learn a share f of a mode costs f²/T."""
    x, learnt, time, more = units("x"), reals("f"), nonnegatives("t"), nonnegatives("more")
    keep = momentum_matrix(0, x)[0, 0]

    def after(variance: Expr) -> Expr:
        return keep**2 * variance + x**2

    known = learnt**2 / time
    proof.ordered(
        "A step of plain SGD keeps variances in order.", after(known), after(known + more)
    )
    proof.ordered(
        "Plain SGD that has removed a share f of the error in t steps has a variance of at least "
        "f²/t. That holds after one step, and passes from t to t + 1.",
        sympy.Matrix([(1 - keep) ** 2, (1 - keep * (1 - learnt)) ** 2 / (time + 1)]),
        sympy.Matrix([after(0), after(known)]),
    )
    proof.trust("2^n/n never falls as n grows, so K stays large once T is.")
    enough = next(2**n for n in count(1) if sharp.layout(2**n)[1] >= least)
    most = max(sympy.Rational(steps, sharp.layout(steps)[1]) for steps in range(1, enough))
    variance = (1 - _certify_power(proof, U / K, K)) ** 2 / (most * K)
    text = f"If K < {least}, then T < {enough} and T ≤ {most}·K. The first stage has f ≥ u/(1 + u)"
    stage = {K: nonnegatives("K"), M: K}
    proof.at_least(
        f"{text}, which gives the bound for u ≤ 1.", variance, bound, where={U: units("u"), **stage}
    )
    proof.at_least(
        "And for u ≥ 1.", variance, bound.subs(U, 1), where={U: 1 + nonnegatives("u"), **stage}
    )
