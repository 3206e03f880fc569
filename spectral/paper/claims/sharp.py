"""The upper bounds of `bounds.sharp`: from one step to a stage, a run, and the sum over modes."""

from itertools import pairwise
from math import factorial

import sympy

from spectral.paper import sharp
from spectral.paper.claims import notation
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.sharp_energy import (
    A,
    Energy,
    K,
    M,
    N,
    U,
    certify_last_reach,
    certify_steps,
    momentum_energy,
    plain_energy,
)
from spectral.theory.exact import Expr

SETTING = (
    "Algorithm 1 with additive noise, and x = η0·λ ≤ 1 for every mode.",
    "Step decay (3.2) in n = max(1, ⌊L⌋) stages, each of K or K + 1 steps.",
    "u = x·K/(1 − β) is a mode's reach, and m = (1 − β)·K.",
)
DAMPED = f"0 ≤ β < 1 and m ≥ {sharp.LEAST_DAMPING}, which Theorem 1's hypotheses imply."
BY_MODE = "In the eigenbasis of H the risk is ½·Σ λ·(w_T − w*)², and each mode runs on its own."
_CUTS = (0, 1, 2, 4, 8, 16, 32)
"""The stage's inequality is certified between these reaches, and beyond the last."""


def exact(constants: sharp.Constants) -> sharp.Constants:
    return sharp.Constants(*map(sympy.Rational, constants))


@claim("sharp-sgd", Verdict.PROVED, "`bounds.sharp` is above the risk of SGD.", *SETTING, "β = 0")
def sharp_sgd(proof: Evidence) -> Finding:
    _certify_run(proof, certify_steps(proof, plain_energy()), exact(sharp.PLAIN))
    return proof.proved("At any T, by induction over the stages.")


@claim(
    "sharp-momentum",
    Verdict.PROVED,
    "`bounds.sharp` is above the risk of heavy ball.",
    *SETTING,
    DAMPED,
)
def sharp_momentum(proof: Evidence) -> Finding:
    energy, run = certify_steps(proof, momentum_energy()), notation.any_horizon()
    proof.at_least(
        "Under Theorem 1's hypotheses 1 − β ≥ q ≥ A/T and K ≥ T/L − 1, so m is large enough.",
        sharp.damping_of(run.stage, run.q),
        energy.least_damping,
    )
    _certify_run(proof, energy, exact(sharp.MOMENTUM))
    return proof.proved("One energy falls in every stage, whether it oscillates or not.")


def _certify_run(proof: Evidence, energy: Energy, constants: sharp.Constants) -> None:
    factor, exponent = _certify_bias(proof, energy, constants)
    head = _certify_any_variance(proof, energy, constants)
    tail = _certify_slow_variance(proof, energy, constants)
    proof.equal(
        "Both bounds on the variance are multiples of min(u, 1)², so that is all there is to sum.",
        sympy.Matrix(constants.variance(U, M, K)),
        sympy.Matrix(constants.variance(1, M, K)) * U**2,
    )
    bound, share, weight = nonnegatives("bound"), units("share"), nonnegatives("weight")
    square = sympy.Symbol("B", positive=True)
    half = proof.summed(
        "A mode with y² ≤ B adds at most B/2 to the risk, times λw² or σ². Sum over the modes.",
        share * square / 2,
        sharp.in_risk(square, 1),
        weight=weight,
        where={square: bound},
    )
    proof.trust(notation.INDUCTION, notation.EXPONENTIAL, BY_MODE)
    proof.states(
        "Bias ≤ Σ λw²·{} with B = c·exp(−s), c = {} and s = {}. Variance ≤ σ²·Σ {} with B = {} if "
        "u ≥ 1, and B = {} if not.",
        *(term := half.high.args[0] / weight, factor, exponent),
        *(term, head, tail),
    )


def _certify_bias(proof: Evidence, energy: Energy, constants: sharp.Constants) -> tuple[Expr, Expr]:
    """Returns (c, s), with y² ≤ c·exp(−s) at the end of a run without noise."""
    factor, exponent = constants.bias(U, M, N)
    anywhere = {U: nonnegatives("u"), **energy.dampings()}

    def gathered(reach: Expr) -> Expr:
        return 4 * energy.rate.subs(A, U) * (1 - reach / U) / 3

    proof.ordered(
        "The stages before one of reach a have Σ r ≥ (4/3)·r(u)·(1 − a/u). That is 0 at a = u, and "
        "passes from a to a/4.",
        sympy.Matrix([gathered(U), gathered(A / 4)]),
        sympy.Matrix([0, gathered(A) + energy.rate]),
        where={A: U * units("share"), **anywhere},
    )
    exponent = proof.at_least(
        "At the end a = u/4^n, so the run multiplies E by at most exp(−s).",
        gathered(U * 4**-N),
        exponent,
        where={4**-N: units("fall"), **anywhere},
    )
    factor = proof.ordered(
        "So y² ≤ c·exp(−s).", energy.amplitude * energy.start.subs(A, U), factor, where=anywhere
    )
    return factor, exponent


def _certify_any_variance(proof: Evidence, energy: Energy, constants: sharp.Constants) -> Expr:
    """Returns a bound on the variance that holds for every reach."""
    ceiling, level = energy.ceiling, energy.level
    theta, first, limit = reals("theta first limit")
    mixed = proof.closed_form(
        "Within a stage, k steps take K·E from G to at most θ^k·G + (1 − θ^k)·F.",
        start=first,
        step=lambda mean: theta * mean + (1 - theta) * limit,
        formula=lambda power: power * first + (1 - power) * limit,
        first=[1],
        advance=lambda power: [theta * power],
    )
    proof.ordered(
        f"Let G(a) = {shown(ceiling)}. Then 0 ≤ F ≤ G: a run starts below G, and a larger θ^k is "
        "worse.",
        0,
        level,
        ceiling,
        where={A: nonnegatives("a"), **energy.dampings()},
    )
    left = 1 / sum(energy.rate**power / factorial(power) for power in range(4))
    proof.trust("exp(r) ≥ 1 + r + r²/2 + r³/6 for r ≥ 0.")
    after = mixed(left).xreplace({first: ceiling, limit: level})
    room = sympy.factor(ceiling.subs(A, A / 4) - after)
    reaches = [low + (high - low) * units("a") for low, high in pairwise(_CUTS)]
    reaches.append(_CUTS[-1] + nonnegatives("a"))
    proof.ordered(
        "For every a ≥ 0, a stage that starts with K·E ≤ G(a) ends with K·E ≤ G(a/4).",
        sympy.zeros(len(reaches), 1),
        sympy.Matrix([room.xreplace({A: reach}) for reach in reaches]),
        where=energy.dampings(),
    )
    last = certify_last_reach(proof, least_stages=1) * units("share")
    return proof.ordered(
        "So the run ends with K·E ≤ G(u/4^n), which bounds the variance.",
        energy.amplitude * ceiling.subs(A, last) / K,
        constants.variance(1, M, K)[1],
        where={K: nonnegatives("K"), **energy.dampings()},
    )


def _certify_slow_variance(proof: Evidence, energy: Energy, constants: sharp.Constants) -> Expr:
    """Returns a bound on the variance for u ≤ 1, where it is enough that no step enlarges E."""
    slow = {A: U * units("share"), U: units("u"), K: M + nonnegatives("K"), **energy.dampings()}

    def gathered(reach: Expr) -> Expr:
        return 16 * (1 + 1 / M) * (energy.kick.subs(A, U) - energy.kick.subs(A, reach)) / (15 * K)

    proof.ordered(
        "If u ≤ 1, the stages before one of reach a add a geometric sum to E. It is 0 at a = u, "
        "and passes from a to a/4 over at most K + 1 steps.",
        sympy.Matrix([0, gathered(A) + (K + 1) * energy.kick / K**2]),
        sympy.Matrix([gathered(U), gathered(A / 4)]),
        where=slow,
    )
    return proof.ordered(
        "The whole sum bounds the variance.",
        energy.amplitude * gathered(A),
        constants.variance(U, M, K)[1],
        where=slow,
    )
