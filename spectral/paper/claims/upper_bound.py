"""Theorem 1 and its two halves, Lemmas 5.1 and 5.2, from the bounds on single modes."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import sympy

from spectral import Problem, bounds, risk, schedules
from spectral.arrays import Floats
from spectral.paper import hypotheses
from spectral.paper.claims import notation
from spectral.paper.claims.by_mode import (
    bias_bound,
    lemma_5_3,
    lemma_5_4,
    lemma_5_5,
    lemma_5_6,
    norm_sum_bound,
)
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.notation import E1, Horizon, any_horizon, momentum_matrix
from spectral.paper.claims.positivity import Expression, reals, units
from spectral.paper.claims.probes import Probes
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.search import Cases, Closest, search, share_of

BIAS_TERM = "C1·L²·(Aq/(η0·T)·Σ_head w*_j² + Σ_tail λ_j·w*_j²)"
VARIANCE_TERM = "C2·σ²·((λ_1²η0² + A²)·k*/T + η0²T/q²·Σ_tail λ_j²)"
SETTING = (*notation.THEOREM_1_SETTING, "Assumption 3.1, and w_0 = 0.")


def variance_term(run: Horizon, x: Expression, constant: Expression = bounds.C2) -> Cases:
    """One mode's part of Theorem 1's variance term, over σ², with λ_1 at its least."""
    return Cases(constant * (x**2 + run.a**2) / run.steps, constant * x**2 * run.steps / run.q**2)


def bias_term(run: Horizon, x: Expression, constant: Expression = bounds.C1) -> Cases:
    """One mode's part of Theorem 1's bias term, over λw². It has the form of Lemma 5.6."""
    return bias_bound(run, x, constant)


def _variance_share(modes: Probes) -> Floats:
    return share_of(variance_term(modes.run, modes.x), modes.variance, modes)


def _bias_share(modes: Probes) -> Floats:
    return share_of(bias_term(modes.run, modes.x), modes.bias, modes)


def _certify_sum(
    proof: Evidence, lemma: str, bound: Callable[..., Cases], term: Callable[..., Cases]
) -> None:
    run, x = any_horizon(), units("x")
    proof.ordered(
        f"Lemma {lemma}'s bounds are within each mode's part of the right side, in head and tail.",
        sympy.Matrix(bound(run, x)),
        sympy.Matrix(term(run, x)),
    )
    proof.trust("Bounds on single modes may be summed.")


@claim("lemma-5.1", Verdict.PROVED, f"⟨H, C_T⟩ ≤ {VARIANCE_TERM}, with C2 = {bounds.C2}.", *SETTING)
def lemma_5_1(proof: Evidence, constant: Expression = bounds.C2) -> Finding:
    _certify_sum(proof, "5.4", norm_sum_bound, partial(variance_term, constant=constant))
    proof.uses(lemma_5_3, lemma_5_4)
    closest = search(proof, "the variance", _variance_share)
    return proof.proved(f"From Lemmas 5.3 and 5.4. {closest.remark}")


@claim("lemma-5.2", Verdict.PROVED, f"⟨H, B_T⟩ ≤ {BIAS_TERM}, with C1 = {bounds.C1}.", *SETTING)
def lemma_5_2(proof: Evidence, constant: Expression = bounds.C1) -> Finding:
    _certify_sum(proof, "5.6", bias_bound, partial(bias_term, constant=constant))
    proof.uses(lemma_5_5, lemma_5_6)
    closest = search(proof, "the bias", _bias_share)
    return proof.proved(f"From Lemmas 5.5 and 5.6. {closest.remark}")


def _by_the_calculator(mode: Closest) -> float:
    """The larger of the two shares, from `risk` with its error control and `bounds.theorem1`."""
    problem = Problem([mode.x], [1.0], noise_variance=1.0)
    run = problem, schedules.step_decay(1.0, mode.steps), hypotheses.heavy_ball_at(mode.q)
    exact, bound = risk(*run, engine="numpy"), bounds.theorem1(*run)
    return max(exact.bias / bound.bias, exact.variance / bound.variance)


@claim(
    "theorem-1",
    Verdict.PROVED,
    f"The risk of Algorithm 1 is at most {BIAS_TERM} + {VARIANCE_TERM}, with C1 = {bounds.C1} and "
    f"C2 = {bounds.C2}.",
    *SETTING,
)
def theorem_1(proof: Evidence, constant: Expression = 1) -> Finding:
    beta, rate, lam, now, before, noise = reals("beta eta lambda now before noise")
    velocity = beta * (before - now) + rate * (lam * now + noise)
    proof.equal(
        "In one mode, with u_t = w_{t−1} − w_t, a step of Algorithm 1 multiplies the last two "
        "errors by M and adds noise.",
        sympy.Matrix([now - velocity, now]),
        momentum_matrix(beta, rate * lam) * sympy.Matrix([now, before]) - rate * noise * E1,
    )
    proof.trust(
        "So the error is b + v, its parts from the start and from the noise. Each step's noise has "
        "mean 0 given the past, so their second moments are the B_T and C_T of (5.2)."
    )
    mean, deviation = reals("mean deviation")
    proof.ordered(
        "½(b + v)² ≤ b² + v², so the risk is at most ⟨H, B_T⟩ + ⟨H, C_T⟩.",
        (mean + deviation) ** 2 / 2,
        constant * (mean**2 + deviation**2),
    )
    proof.uses(lemma_5_1, lemma_5_2)
    proof.trust("Expectation is linear and monotone.")
    closest = search(
        proof, "the risk", lambda modes: np.maximum(_bias_share(modes), _variance_share(modes)) / 2
    )
    again = _by_the_calculator(closest)
    proof.measure(
        f"At the closer of those points, `risk` over `bounds.theorem1` is {again:.3g} too.",
        math.isclose(again, closest.ratio, rel_tol=1e-9),
    )
    return proof.proved(f"For A ≤ T, from Lemmas 5.1 and 5.2. {closest.remark}")
