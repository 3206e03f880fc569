"""Each certificate must fail when its claim is made false."""

from functools import partial

import pytest
import sympy
from sympy import Rational

from spectral.paper.claims import (
    CLAIMS,
    Verdict,
    by_mode,
    lower_bound,
    many_stages,
    one_stage,
    verify,
)
from spectral.paper.claims.notation import E1, any_horizon, momentum_matrix
from spectral.paper.claims.positivity import is_nonnegative, is_zero, nonnegatives, reals, units
from spectral.paper.claims.search import Cases


def scaled(bound, head=1, tail=1):
    def smaller(*arguments):
        cases = bound(*arguments)
        return Cases(cases.head * head, cases.tail * tail)

    return smaller


def with_wrong_corner(beta, before, now, after):
    return one_stage.power_from(beta, -before, now, after)


TINY = Rational(1, 10**14)

# (id, a change that makes the statement false, words of the step that has to notice)
FALSIFIED = [
    ("lemma-B.1", {"matrix_of": lambda beta, x: momentum_matrix(beta, -x)}, "tr² − 4β"),
    ("lemma-B.2", {"bound": lambda q, x: 1 - x / 2 - x / q}, "det(Z − M)"),
    ("lemma-B.2", {"bound": lambda q, x: -1}, "tr/2 ≤ Z"),
    ("lemma-B.3", {"separated": 1}, "the bound with Δ"),
    ("lemma-B.3", {"linear": 2}, "One step"),
    ("lemma-B.4", {"never_rising": False}, "x_k ≤ x_i"),
    ("lemma-B.5", {"horizon": partial(any_horizon, constant=Rational(1, 2))}, "K ≥"),
    ("lemma-B.6", {"constant": Rational(1, 4)}, "within the bound"),
    ("lemma-B.7", {"formula": lambda stages: many_stages.expansion(stages[::-1])}, "n = 2"),
    ("eq-B.4", {"power": with_wrong_corner}, "K + 1"),
    ("lemma-A.1", {"exponent": lambda *a: lower_bound.divergence_exponent(*a) / 2}, "p_1²/p_0"),
    ("lemma-5.7", {"constant": Rational(1, 2)}, "times the worst"),
    ("lemma-5.8", {"constant": 2}, "Each seed"),
    ("best-linear", {"constant": 2}, "least at one c"),
    ("lemma-5.3", {"constant": Rational(1, 4)}, "Noise of variance"),
    ("lemma-5.4", {"bound": scaled(by_mode.norm_sum_bound, tail=TINY)}, "tail's bound"),
    ("lemma-5.4", {"bound": scaled(by_mode.norm_sum_bound, head=TINY)}, "In the head"),
    ("lemma-5.5", {"start": E1}, "block of B_t"),
    ("lemma-5.6", {"bound": scaled(by_mode.bias_bound, tail=TINY)}, "starts slow"),
    ("lemma-5.6", {"bound": scaled(by_mode.bias_bound, head=TINY)}, "starts slow"),
    ("theorem-1-sgd", {"constant": TINY}, "½(b + v)²"),
    ("theorem-1", {"constant": TINY}, "½(b + v)²"),
]

# A witness must stop counting against a true statement, and a wrong repair must not pass.
MISREFUTED = [
    ("lemma-5.9", {"printed": Rational(1, 5)}, "the left side"),
    ("lemma-5.9", {"repaired": Rational(1, 3)}, "Repair"),
    ("lemma-5.10", {"printed": Rational(1, 10)}, "(y + 2)/5"),
    ("lemma-5.10", {"repaired": "0.398"}, "Repair"),
    ("eq-A.10", {"printed": Rational(1, 2)}, "the two laws"),
    ("eq-A.10", {"repaired": Rational(1, 3)}, "Repair"),
    ("eq-A.9", {"repaired_exponent": Rational(1, 2)}, "Repair"),
    ("eq-B.6", {"printed_drop": 1}, "the line gives"),
    ("eq-B.6", {"repaired_drop": 2}, "Repair"),
    ("sign-of-b", {"printed_sign": 1}, "it gives"),
    ("sign-of-b", {"repaired_sign": -1}, "Repair"),
    ("last-step-size", {"printed": 4}, "last step size"),
    ("last-step-size", {"repaired": 2}, "Repair"),
    ("eq-4.6", {"repaired_power": 0}, "head mode"),
]


@pytest.mark.parametrize(("id", "changes", "step"), FALSIFIED + MISREFUTED)
def test_a_false_statement_fails_its_check(id, changes, step):
    result = CLAIMS[id].run(**changes)
    assert result.verdict is Verdict.UNCHECKED
    assert not result.as_expected
    assert result.evidence[-1].kind == "failed"
    assert step in result.evidence[-1].text


def test_every_proof_is_falsified():
    """Here, or through the formulas that it states, in test_proofs_bind.py."""
    proofs = {id for id, claim in CLAIMS.items() if claim.expected is Verdict.PROVED}
    others = proofs - {id for id, _, _ in FALSIFIED} - {"engine"}  # test_proofs_engine.py
    assert [result.id for result in verify(sorted(others)) if not result.formulas] == []


def test_a_broken_lemma_takes_down_what_relies_on_it(monkeypatch):
    monkeypatch.setattr(many_stages, "cone_basis", lambda s: sympy.Matrix([[1, 0], [1, s]]))
    result = CLAIMS["lemma-5.4"].run()
    assert result.verdict is Verdict.UNCHECKED
    assert "relies on lemma-B.4" in result.summary


T, U = units("t u")
N = nonnegatives("n")
R, S = reals("r s")


@pytest.mark.parametrize(
    "expression",
    [0, 3, 1 - T * U, N / (1 + N), (T - 1) / (-2 - N), N * (R - S) ** 2, R**2 + 1, T * (1 - T)],
)
def test_positivity_accepts(expression):
    assert is_nonnegative(expression)


@pytest.mark.parametrize(
    "expression",
    [
        -1,
        R,
        R**3,
        sympy.exp(T) - 2,
        R * S,
        1 - N,
        T - U,
        1 / (2 * T - 1),
        -((R - S) ** 2),
        (2 * T - 1) ** 2 - TINY,
        R**2 + S**2 - 3 * R * S,
        sympy.Matrix([T, -T]),
    ],
)
def test_positivity_rejects_what_is_negative_somewhere(expression):
    assert not is_nonnegative(expression)


def test_symbols_with_one_name_stay_apart():
    assert not is_zero(units("t") - units("t"))


def test_floats_are_no_certificate():
    with pytest.raises(TypeError, match="exact"):
        is_nonnegative(0.1 * T)
