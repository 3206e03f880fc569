"""Section 4.3.1, on λ_i = i^−a and λ_i·w*_i² ≤ i^−b: Theorem 3 and (4.3)."""

import math
from collections.abc import Sequence
from itertools import product

import flint
import sympy

from spectral.analysis.scaling import Rates, rates
from spectral.arithmetic import balls
from spectral.model.problem import Problem
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import notation, ties
from spectral.paper.claims.by_mode import ERROR, lemma_5_5
from spectral.paper.claims.checking import Evidence, Finding, claim
from spectral.paper.claims.lower_bound import theorem_2
from spectral.paper.claims.notation import LAMBDA, LARGEST_X, RUN, SIGMA, TARGET, X
from spectral.paper.claims.positivity import nonnegatives, reals, units
from spectral.paper.claims.power_sums import (
    MODE,
    at_least_one,
    branches,
    least_count,
    logarithm,
    powers_ordered,
    state_product,
    sum_about_knee,
    up_to,
)
from spectral.paper.claims.printing import shown
from spectral.paper.claims.results import Severity, Verdict
from spectral.paper.claims.symbolic_steps import Substitution
from spectral.paper.claims.upper_bound import MODEL, lemma_5_1, theorem_1
from spectral.paper.settings import theorem3_settings
from spectral.theory.exact import Expr

EXPONENT_TOLERANCE = 0.01
LAWS = ((1.5, 3), (2, 2), (3, 2), (4, 2))
STEPS = (2**50, 2**53, 2**57, 2**60)

CAPACITY, SOURCE, RATIO = sympy.symbols("a b p", positive=True)
MINIMAX_EXPONENT = -1 + 1 / SOURCE
HALF = sympy.Rational(1, 2)
POWER_LAW = "λ_i = i^−a and λ_i·w*_i² ≤ i^−b, with a > 1 and b > 1, in any dimension."

_T, _L, _A = RUN.steps, RUN.log2, RUN.a


def measure_exponent(evidence: Evidence, name: str, fit: Rates, claimed: float) -> None:
    evidence.measure(
        f"{name}: the risk goes as T^{fit.exponent:.3f}·(log T)^{fit.log_power:.1f}, against the "
        f"exponent {claimed:.3f}.",
        abs(fit.exponent - claimed) < EXPONENT_TOLERANCE,
    )


def _share_of_rate(b: float, noise: float, steps: int, dim: float) -> float:
    """Theorem 2's bound over (σ²/T)^(1 − 1/b). It does not depend on a."""
    problem = Problem.power_law(2, b, dim, noise_variance=noise)
    return float(bounds.theorem2(problem, steps) / (noise / steps) ** (1 - 1 / b))


@claim(
    "eq-4.3",
    Verdict.PROVED,
    "On the box λ_i·w*_i² ≤ i^−b, the minimax risk is at least a constant times (σ²/T)^(1 − 1/b).",
    "b > 1",
    "1 ≤ (T/σ²)^(1/b) ≤ d, which the paper does not ask.",
)
def equation_4_3(
    proof: Evidence, constant: Expr = 1, shift: Expr = 0, share: Expr = HALF
) -> Finding:
    (total,) = proof.conclusion(theorem_2)
    term = total.args[0].subs(ties.BOX, sympy.sqrt(MODE**-SOURCE / LAMBDA))
    level = SIGMA**2 / _T
    knee, each = level ** (-1 / SOURCE), bounds.least_risk(level, level, sympy.Min)
    where = {SOURCE: 1 + nonnegatives("b"), sympy.log(SIGMA): reals("log")} | at_least_one(_T)
    for branch in branches(term):
        powers_ordered(
            proof,
            f"Up to k = (T/σ²)^(1/b), Theorem 2's {shown(branch)} is at least {shown(each)}.",
            each,
            branch,
            where | up_to(knee),
        )
    factor = constant * share * each / level
    rate = sympy.Pow(level, shift - MINIMAX_EXPONENT)
    count = least_count(proof, knee, share)
    statement = "On the box λ_i·w*_i² ≤ i^−b the minimax risk is at least {}."
    state_product(proof, statement, factor * rate, count * each, where)

    shares = []
    for b, noise, steps in product((1.1, 2, 5), (0.01, 1.0), (1, 31, 1000, 2**30, 2**60)):
        least_dim = math.ceil((steps / noise) ** (1 / b))
        shares += [_share_of_rate(b, noise, steps, dim) for dim in (least_dim, math.inf)]
    proof.measure(
        f"In {len(shares)} cases, with b from 1.1 to 5, T from 1 to 2^60, and d at its least or "
        f"infinite, Theorem 2's bound is at least {min(shares):.3f} times that rate.",
        min(shares) >= float(factor),
    )
    few_modes, much_noise = _share_of_rate(2, 1.0, 2**60, 100), _share_of_rate(2, 1e12, 1, math.inf)
    proof.measure(
        f"Both limits are needed. For b = 2 the factor is {few_modes:.0e} with d = 100 and "
        f"T = 2^60, and {much_noise:.0e} with σ² = 10^12 and T = 1.",
        max(few_modes, much_noise) < float(factor),
    )
    return proof.proved(f"From Theorem 2, with the constant {factor}, for d large enough.")


def _on_power_law(terms: Sequence[Expr], lr: Expr, q: Expr) -> list[Expr]:
    """For mode i, at the corner of the box."""
    eigenvalue = MODE**-CAPACITY
    mode = {LAMBDA: eigenvalue, X: lr * eigenvalue, TARGET**2: MODE**-SOURCE / eigenvalue, RUN.q: q}
    return [term.xreplace(mode) for term in terms]


def _largest_constant(terms: Sequence[Expr]) -> Expr:
    return max(term.as_coeff_Mul()[0] for term in terms)


def _head_size(lr: Expr, q: Expr) -> Expr:
    """The real k with i ≤ k in Theorem 1's head."""
    return (lr / bounds.head_edge(RUN).subs(RUN.q, q)) ** (1 / CAPACITY)


def _certify_variance(proof: Evidence, lr: Expr, q: Expr, rate: Expr, where: Substitution) -> Expr:
    powers_ordered(proof, "The step size is within Theorem 1's limit.", lr, 1, where)
    head, tail = (total.args[0] for total in proof.conclusion(lemma_5_1))
    head = proof.ordered(
        "In the head's variance, x_1 ≤ 1 ≤ A.",
        head,
        head.subs(LARGEST_X, _A),
        where={LARGEST_X: units("x_1"), _A: 1 + nonnegatives("A")},
    )
    return sum_about_knee(
        proof,
        "variance",
        _on_power_law([head, tail], lr, q),
        knee=_head_size(lr, q),
        decay=sympy.Integer(2),
        size=_largest_constant([head, tail]) * SIGMA**2 * _A**2 * rate,
        where=where,
    )


def _in_logarithms(proof: Evidence, total: Expr, rate: Expr, where: Substitution) -> Expr:
    """Returns the bound with L alone. The powers of the other bases are just positive numbers."""
    powers = {p: nonnegatives("power") for p in total.atoms(sympy.Pow) if not p.exp.is_number}
    factor = total.xreplace({rate: 1})
    return proof.ordered(
        "Add bias and variance. In A, ln T ≤ L.",
        total,
        factor.subs(_A, hypotheses.log_factor_of(_L, _L)) * rate,
        where={**where, **powers, _A: hypotheses.log_factor_of(_L, _L * units("ln"))},
    )


def certify_with_momentum(
    proof: Evidence, q: Expr, exponent: Expr, region: Substitution, slack: Expr = 2
) -> Expr:
    """Theorem 1 at η0 = ½ and this q, summed over the modes. Returns a multiple of T^exponent."""
    where, rate = {**region, **at_least_one(_T, _L, _A)}, _T**exponent
    proof.trust("A bias term rises with w², so the corner of the box is the worst case.")
    powers_ordered(proof, "The momentum is within Theorem 1's limit.", _A / _T, q, where)
    terms = [total.args[0] for total in proof.conclusion(theorem_1)[:2]]
    bias = sum_about_knee(
        proof,
        "bias",
        _on_power_law(terms, HALF, q),
        knee=_head_size(HALF, q),
        decay=SOURCE,
        size=slack * _largest_constant(terms) * _L**2 * _A**2 * rate,
        where=where,
    )
    variance = _certify_variance(proof, HALF, q, rate, where)
    return _in_logarithms(proof, bias + variance, rate, region)


def _certify_without_momentum(proof: Evidence, exponent: Expr, slack: Expr) -> Expr:
    """Theorem 1's bias stops at T^(−a/b) for b > a + 1, so this takes the first stage's decay."""
    region = {CAPACITY: 1 + nonnegatives("a"), RATIO: 1 + nonnegatives("p")}
    region[SOURCE] = RATIO * CAPACITY
    where, rate = region | at_least_one(_T, _L, _A, RATIO), _T**exponent
    lr, x = _T ** (CAPACITY / SOURCE - 1) / 2, units("x")
    kept = proof.induction(
        "With β = 0, any steps leave between none and all of an error.",
        start=1,
        step=lambda error, _: (notation.momentum_matrix(0, x) * error * notation.ONES)[0],
        low=lambda _: 0,
        high=lambda _: 1,
    ).high
    proof.trust(
        "The first stage has K ≥ T/(2L) steps, and 1 − x ≤ exp(−x), so y² ≤ exp(−u) with u = xT/L.",
        "ln v ≤ v.",
    )
    u = sympy.Symbol("u", positive=True)
    left = (RATIO / u) ** RATIO
    proof.ordered(
        "With p = b/a, exp(−u) ≤ (p/u)^p.",
        -u,
        logarithm(left),
        where={sympy.log(u): sympy.log(RATIO) + u / RATIO - nonnegatives("gap")},
    )
    (term,) = proof.conclusion(lemma_5_5)
    terms = [term.subs(ERROR**2, square) for square in (left.subs(u, X * _T / _L), kept**2)]
    bias = sum_about_knee(
        proof,
        "bias",
        _on_power_law(terms, lr, 1),
        knee=(lr * _T / _L) ** (1 / CAPACITY),
        decay=SOURCE,
        size=(slack * RATIO) ** RATIO * _L ** ((SOURCE - 1) / CAPACITY) * rate,
        where=where,
    )
    variance = _certify_variance(proof, lr, 1, rate, where)
    return _in_logarithms(proof, bias + variance, rate, region)


def _rates_with_settings(a: float, b: float) -> Rates:
    return rates(
        Problem.power_law(a, b, math.inf, noise_variance=1.0),
        lambda steps: theorem3_settings(a, b, steps).schedule,
        lambda steps: theorem3_settings(a, b, steps).method,
        steps=STEPS,
        engine="numpy",
    )


@claim(
    "theorem-3",
    Verdict.PROVED,
    "With the momentum (4.4) for b < a ≤ 2b, or the step size (4.5) for a ≤ b, the risk is of "
    "order T^(−1 + 1/b), up to powers of L.",
    POWER_LAW,
    MODEL,
    notation.STEP_DECAY,
    "T ≥ 16 and A ≤ T. For (4.4), A ≤ T^((a − b)/b): see theorem-3-small-T.",
)
def theorem_3(
    proof: Evidence,
    shift: Expr = 0,
    sgd_shift: Expr = 0,
    widest: Expr = 2,
    slack: Expr = 2,
    sgd_slack: Expr = 2,
) -> Finding:
    region = {SOURCE: 1 + nonnegatives("b"), CAPACITY: SOURCE * (1 + (widest - 1) * units("a"))}
    q = _A * _T ** (1 - CAPACITY / SOURCE)
    heavy = certify_with_momentum(proof, q, MINIMAX_EXPONENT + shift, region, slack)
    plain = _certify_without_momentum(proof, MINIMAX_EXPONENT + sgd_shift, sgd_slack)
    proof.states(
        f"For b < a ≤ {widest}b, the momentum (4.4) gives a risk of at most {{}}. For a ≤ b and "
        "p = b/a, the step size (4.5) gives at most {}.",
        heavy,
        plain,
    )
    for a, b in LAWS:
        exponent = float(MINIMAX_EXPONENT.subs(SOURCE, b))
        measure_exponent(proof, f"a = {a}, b = {b}", _rates_with_settings(a, b), exponent)
    return proof.proved(
        "For T large enough, with powers of L no larger than the paper's. It fails as printed at "
        "small T."
    )


@claim(
    "theorem-3-small-T",
    Verdict.REFUTED,
    "For every T ≥ 16, (4.4) is a momentum that Theorem 1 admits.",
    "b < a ≤ 2b",
)
def theorem_3_small_t(evidence: Evidence, stages: int = 20) -> Finding:
    steps = 2**stages
    lengths = [steps // stages + (stage < steps % stages) for stage in range(stages)]
    with balls.precision(256):
        a = hypotheses.log_factor_of(stages, flint.arb(steps).log())
        beta = (1 - a / flint.arb(steps).sqrt()) ** 2
        evidence.witness(
            f"At a = 3, b = 2 and T = 2^{stages} it is β = {float(beta):,.0f}, in ball arithmetic.",
            beta > 1,
        )
        state = flint.arb_mat([[1], [1]])
        for stage, length in enumerate(lengths):
            entries = notation.momentum_entries(beta, flint.arb(1) / (2 * 4**stage))
            state = flint.arb_mat(entries) ** length * state
        digits = abs(state[0, 0]).log() / flint.arb(10).log()
    evidence.witness(
        f"The run diverges: the first mode's error grows by 10^{float(digits):,.0f}.",
        digits > 1000,
    )
    evidence.uses(theorem_3)
    return evidence.refuted(
        f"At a = 3, b = 2 and T = 2^{stages} it prescribes β = {float(beta):,.0f}.",
        repair="Require A ≤ T^((a − b)/b). For a = 3 and b = 2 that is "
        f"T ≥ {hypotheses.least_steps(1 / 2):,}.",
        consequence="Theorem 3 holds from there on, so its rate stands.",
        severity=Severity.MISSING_HYPOTHESIS,
    )
