"""The proofs of the rates hold, and fail when a constant or exponent moves the unsafe way."""

from dataclasses import replace
from functools import partial

import pytest
from sympy import Rational, Symbol, log

from spectral.paper.claims import boxes, past_momentum, power_laws, slips
from spectral.paper.claims.positivity import is_zero
from spectral.paper.claims.power_sums import logarithm

LITTLE = Rational(1, 1000)
LESS, MORE = 1 - LITTLE, 1 + LITTLE


@pytest.fixture(scope="module")
def memory():
    """Theorems 1 and 2 are proved once."""
    return {}


@pytest.mark.parametrize(
    "claim",
    [
        power_laws.equation_4_3,
        power_laws.theorem_3,
        past_momentum.lower_rate,
        past_momentum.upper_rate,
        boxes.equation_4_7,
        boxes.theorem_4,
    ],
    ids=lambda claim: claim.id,
)
def test_each_rate_is_proved_and_measured(claim, memory):
    result = claim.result(memory)
    assert result.verdict == "proved", result.summary
    assert result.formulas
    assert any(line.kind == "measured" for line in result.evidence)


@pytest.mark.parametrize(
    ("claim", "change", "step"),
    [
        (power_laws.equation_4_3, {"constant": MORE}, "give the rate"),
        (power_laws.equation_4_3, {"shift": -LITTLE}, "give the rate"),
        (power_laws.equation_4_3, {"share": MORE / 2}, "An interval"),
        (power_laws.theorem_3, {"shift": -LITTLE}, "bias"),
        (power_laws.theorem_3, {"sgd_shift": -LITTLE}, "bias"),
        (power_laws.theorem_3, {"widest": 2 * MORE}, "momentum is within"),
        (power_laws.theorem_3, {"slack": 1}, "bias"),
        (power_laws.theorem_3, {"sgd_slack": 1}, "bias"),
        (past_momentum.lower_rate, {"left": MORE / 2}, "is left"),
        (past_momentum.lower_rate, {"shift": LITTLE}, "give the rate"),
        (past_momentum.lower_rate, {"constant": MORE}, "give the rate"),
        (past_momentum.upper_rate, {"shift": -LITTLE}, "bias"),
        (past_momentum.upper_rate, {"narrowest": 2 * LESS}, "variance"),
        (boxes.equation_4_7, {"constant": MORE / 8}, "strong mode"),
        (boxes.theorem_4, {"power": 3}, "head mode"),
        (boxes.theorem_4, {"constant": 2**25}, "head mode"),
        (boxes.theorem_4, {"slack": LESS}, "either side"),
        (boxes.equation_4_6, {"stages": 16}, "times the right side"),
        (power_laws.theorem_3_small_t, {"stages": 40}, "it is β"),
    ],
)
def test_an_unsafe_change_fails_at_its_step(claim, change, step, memory):
    result = replace(claim, check=partial(claim.check, **change)).result(memory)
    assert result.verdict == "unchecked"
    assert step in result.summary


@pytest.mark.parametrize(
    ("claim", "severity"),
    [
        (power_laws.theorem_3_small_t, "missing hypothesis"),
        (slips.theorem_1_small_t, "missing hypothesis"),
        (boxes.equation_4_6, "missing hypothesis"),
        (slips.equation_b6, "typo"),
        (slips.sign_of_b, "typo"),
        (slips.last_step_size, "typo"),
    ],
)
def test_a_refutation_is_graded(claim, severity, memory):
    result = claim.result(memory)
    assert (result.verdict, result.severity) == ("refuted", severity)


def test_the_logarithm_of_a_product_agrees_with_its_value():
    x, p = Symbol("x", positive=True), Symbol("p", positive=True)
    product, point = Rational(9, 20) * (2 * x) ** (p - 1) / x**3, {x: 7, p: Rational(5, 3)}
    assert float(logarithm(product).subs(point)) == pytest.approx(float(log(product.subs(point))))
    assert is_zero(logarithm(1))
