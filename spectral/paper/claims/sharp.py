"""The upper bounds of `bounds.sharp`: from a stage to a run, and the sum over modes."""

from itertools import pairwise

import sympy
from sympy import exp

from spectral.paper import sharp
from spectral.paper.claims import setting, ties
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.deduction import Reason
from spectral.paper.claims.facts import Fact, total
from spectral.paper.claims.notation import (
    BIAS,
    GAP,
    LEFT,
    NOISE,
    SIGNAL,
    SPREAD,
    VARIANCE,
    A,
    K,
    L,
    M,
    N,
    T,
    U,
    either,
    j,
)
from spectral.paper.claims.results import Verdict
from spectral.paper.claims.sharp_energy import (
    DAMPED,
    DAMPING,
    LAST_REACH,
    MEAN_ENERGY,
    NOISY,
    REACH,
    STAGE_REACH,
    TWO_RUNS,
    Energy,
    Stages,
    certify_last_reach,
    certify_stages,
    momentum_energy,
    plain_energy,
)
from spectral.paper.claims.sums import weighted
from spectral.theory.exact import Expr

SETTING = (*setting.ALGORITHM_1, setting.ASSUMPTION, setting.SMALL_STEP)
CAPPED_REACH = sympy.Min(U, 1)
_CUTS = (0, 1, 2, 4, 8, 16, 32)
"""A stage's inequality is certified between these reaches, and beyond the last."""


def exact(constants: sharp.Constants) -> sharp.Constants:
    return sharp.Constants(*map(sympy.Rational, constants))


@claim(
    "sharp-sgd",
    Verdict.PROVED,
    "`bounds.sharp` is above the risk of SGD.",
    *SETTING,
    setting.NO_MOMENTUM,
)
def sharp_sgd(proof: Evidence) -> Finding:
    _certify_run(proof, plain_energy(), exact(sharp.PLAIN), among=ties.without_momentum)
    return proof.proved("At any T, by induction over the stages.")


@claim(
    "sharp-momentum",
    Verdict.PROVED,
    "`bounds.sharp` is above the risk of heavy ball.",
    *SETTING,
    setting.GAP_RANGE,
    DAMPED,
)
def sharp_momentum(proof: Evidence) -> Finding:
    _certify_run(proof, momentum_energy(), exact(sharp.MOMENTUM), among=ties.with_momentum)
    proof.show(
        "Theorem 1's hypotheses imply the one on m.",
        DAMPED.formulas,
        DAMPING,
        given=[GAP >= A / T, K >= T / L - 1, T >= A, A >= 512 * L, L >= 4],
    )
    return proof.proved("One energy falls in every stage, whether it oscillates or not.")


def _certify_run(
    proof: Evidence, energy: Energy, constants: sharp.Constants, among: ties.Choice
) -> None:
    stages = certify_stages(proof, energy)
    factor, exponent = constants.bias(U, M, N)
    left = _certify_bias(proof, energy, stages, factor, exponent)

    most = constants.variance(CAPPED_REACH, M, K)[1]
    spread = proof.show(
        "Take the better of the two.",
        SPREAD <= most,
        _certify_any_variance(proof, energy, stages, constants.variance(1, M, K)[1]),
        _certify_slow_variance(proof, energy, stages, constants.variance(U, M, K)[1]),
    )
    bias = weighted(proof, BIAS, SIGNAL, left, sharp.in_risk(factor * exp(-exponent), SIGNAL))
    variance = weighted(proof, VARIANCE, NOISE, spread, sharp.in_risk(most, NOISE))
    proof.states("{} and {}. In each mode, {} and {}.", bias, variance, left, spread)

    ties.holds(proof, bias, variance)
    ties.returns(
        proof,
        sharp.sharp,
        among,
        bias=bias.bound,
        variance=variance.bound,
        total=bias.bound + variance.bound,
        effective_dimension=total(either(U >= 1, 1, 0)),
    )


def _certify_bias(
    proof: Evidence, energy: Energy, stages: Stages, factor: Expr, exponent: Expr
) -> Fact:
    rate, start, quiet = stages.rate, energy.start.subs(REACH, U), {NOISY: 0}
    gathered = proof.let("R", 4 * rate(U) * (1 - 4**-j) / 3, j)
    gathers = proof.show(
        "Each stage's r is at least a quarter of the one before.",
        gathered(j + 1) <= gathered(j) + rate(STAGE_REACH),
        *(gathered, rate),
    )
    stage = proof.show(
        "Without noise, a stage multiplies the mean by at most exp(−r).",
        MEAN_ENERGY(0, j + 1, 0) <= exp(-rate(STAGE_REACH)) * MEAN_ENERGY(0, j, 0),
        *(stages.whole.at(quiet), stages.decay),
    )
    falls = proof.induction(
        "So the exponents add up.",
        j,
        MEAN_ENERGY(0, j, 0) <= start * exp(-gathered(j)),
        base=[stages.start.at(quiet), gathered],
        step=[stage, gathers, setting.exp_falls(gathered(j + 1), gathered(j), rate(STAGE_REACH))],
    )
    enough = proof.show(
        "At the end they reach the bound's exponent, and its factor covers the start.",
        [exponent <= gathered(N), energy.amplitude * start <= factor],
        *(gathered, rate),
    )
    return proof.show(
        "That bounds what is left.",
        LEFT <= factor * exp(-exponent),
        *(TWO_RUNS, stages.end.at(quiet), falls.at({j: N}), enough),
        setting.exp_falls(exponent, gathered(N)),
    )


def _certify_any_variance(proof: Evidence, energy: Energy, stages: Stages, bound: Expr) -> Fact:
    a, here, noisy = REACH, {REACH: STAGE_REACH}, {NOISY: 1}
    rate, level, ceiling = stages.rate, stages.level, proof.let("G", energy.ceiling, REACH)
    known: list[Reason] = [ceiling, rate, level, *stages.run]
    above = proof.show("G is above the noise's level.", level(a) <= ceiling(a), *known)

    after = level(a) + (ceiling(a) - level(a)) / setting.taylor(rate(a), 3) <= ceiling(a / 4)
    ranges = [*([a >= low, a <= high] for low, high in pairwise(_CUTS)), [a >= _CUTS[-1]]]
    pieces = [proof.show("A stage leaves room below G.", after, *known, given=x) for x in ranges]
    room = proof.show("Those are all the reaches.", after, *pieces)

    keeps = proof.show(
        "A stage keeps no more than that.",
        stages.keeps(j) <= 1 / setting.taylor(rate(STAGE_REACH), 3),
        *(stages.decay, setting.exp_beats_cubic(rate(STAGE_REACH))),
    )
    below = proof.induction(
        "So each stage starts below G.",
        j,
        MEAN_ENERGY(1, j, 0) <= ceiling(STAGE_REACH) / K,
        base=[stages.start.at(noisy)],
        step=[stages.whole.at(noisy), keeps, above.at(here), room.at(here)],
    )
    small = proof.show(
        "G is small at the end.",
        energy.amplitude * ceiling(a) / K <= bound,
        *known,
        given=a <= 4 / M,
    )
    return proof.show(
        "That bounds the variance at any reach.",
        SPREAD <= bound,
        *(TWO_RUNS, stages.end.at(noisy), below.at({j: N})),
        *(small.at({a: LAST_REACH}), certify_last_reach(proof)),
    )


def _certify_slow_variance(proof: Evidence, energy: Energy, stages: Stages, bound: Expr) -> Fact:
    noisy, first = {NOISY: 1}, energy.kick.subs(REACH, U)
    with proof.suppose(U <= 1):
        slow = proof.induction("Every stage is slow.", j, STAGE_REACH <= 1)
        whole = 16 * (K + 1) * first / (15 * K**2)
        gathered = proof.induction(
            "The stages add a geometric sum.",
            j,
            MEAN_ENERGY(1, j, 0) <= whole * (1 - 16**-j),
            base=[stages.start.at(noisy)],
            step=[stages.slow.at(noisy), slow],
        )
        fits = proof.show("The whole sum fits.", energy.amplitude * whole <= bound, *stages.run)
        return proof.show(
            "That bounds the variance of a slow mode.",
            SPREAD <= bound,
            *(TWO_RUNS, stages.end.at(noisy), gathered.at({j: N}), fits),
        )
