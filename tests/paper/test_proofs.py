"""Edit a bound, a proof or a hypothesis so that a result is false, and its verdict must turn.

benchmarks/mutations.py makes such edits at random.
"""

import ast
import inspect
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
from sympy import Rational

from spectral.paper import bounds, hypotheses, sharp
from spectral.paper.claims import (
    CLAIMS,
    Verdict,
    boxes,
    many_stages,
    one_stage,
    past_momentum,
    power_laws,
    setting,
    sharp_energy,
)


@contextmanager
def edited(function, old, new):
    """The function runs the edited source, wherever it has been imported."""
    tree = ast.parse(inspect.getsource(function))
    tree.body[0].decorator_list = []
    source, original, scope = ast.unparse(tree), function.__code__, {}
    assert old in source
    exec(source.replace(old, new), dict(function.__globals__), scope)
    function.__code__ = scope[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original


EDITS = [
    (sharp.sharp, "np.exp(-exponent)", "np.exp(-1.1 * exponent)", "sharp-sgd", "has the bias"),
    (sharp.layout, "steps // stages", "steps // stages + 1", "sharp-sgd", "has the bias"),
    (sharp.sharp, "reach(eigenvalue) >= 1", "reach(eigenvalue) >= 0.01", "sharp-sgd", "has the"),
    (sharp.sharp, "MOMENTUM if method.beta else PLAIN", "PLAIN", "sharp-momentum", "has the bias"),
    (sharp.sharp, "batch_size, low=1)", "batch_size, low=1) ** 2", "sharp-sgd", "has the variance"),
    (sharp._check_run, "> SLACK", "> 3", "sharp-sgd", "wrongly accepts"),
    (sharp._check_run, "< LEAST_DAMPING", "< 0", "sharp-momentum", "wrongly accepts"),
    (hypotheses.check_theorem1, "not is_step_decay(schedule)", "False", "theorem-1-sgd", "accepts"),
    (hypotheses.check_theorem1, "check_additive(problem)", "pass", "theorem-1-sgd", "accepts"),
    (hypotheses.check_additive, "problem.noise != 'additive'", "False", "theorem-2", "accepts"),
    (bounds.theorem1, "bias=learnt + ", "bias=", "theorem-1-sgd", "has the"),
    (bounds.theorem2, "return float(", "return 64 * float(", "theorem-2", "has the value"),
    (bounds.best_linear, "return least", "return 1.001 * least", "best-linear", "has the value"),
    (bounds.least_risk, "/ 8", "/ 4", "theorem-2", "does not follow"),
    (bounds.head_variance, "+ a * a", "- a * a", "lemma-5.1", "does not follow"),
    (one_stage.radius_bound, "4 * q", "q", "lemma-B.2", "does not follow"),
    (boxes.theorem_4.check, "factor * excess", "factor / excess", "theorem-4", "Multiply the two"),
    (power_laws._certify_risk, " + NOISE * variance.bound", "", "past-2b-upper", "Add bias and"),
    (past_momentum._certify_least_risk, "LEFT / 2", "LEFT * 100", "past-2b-lower", "not follow"),
    (past_momentum._certify_least_risk, "/ 16", "* 100", "past-2b-lower", "That is the rate"),
]


@pytest.mark.parametrize(("function", "old", "new", "id", "words"), EDITS)
def test_an_edit_turns_the_verdict(function, old, new, id, words, rerun):
    with edited(function, old, new):
        result = rerun(CLAIMS[id])
    assert result.verdict is Verdict.UNCHECKED
    assert words in result.summary


@pytest.mark.parametrize(
    ("id", "removed"),
    [
        ("theorem-3", power_laws.LONG_ENOUGH),
        ("theorem-3", power_laws.REGION),
        ("theorem-1", setting.MOMENTUM_LIMIT),
        ("theorem-1", setting.STEP_DECAY),
        ("theorem-4", boxes.CUBE),
        ("sharp-momentum", sharp_energy.DAMPED),
        ("sharp-sgd", setting.ASSUMPTION),
        ("past-2b-lower", past_momentum.MANY_MODES),
        ("lemma-B.4", many_stages.NEVER_RISING),
    ],
)
def test_a_removed_hypothesis_is_missed(id, removed, rerun):
    left = tuple(x for x in CLAIMS[id].hypotheses if x is not removed)
    assert rerun(replace(CLAIMS[id], hypotheses=left)).verdict is Verdict.UNCHECKED


def test_a_false_trusted_fact_is_caught_by_exact_risks(rerun, monkeypatch):
    """With it the proof still goes through."""
    false = replace(setting.LAYOUT, formulas=(*setting.LAYOUT.formulas, setting.T >= 2))
    monkeypatch.setattr(setting, "LAYOUT", false)
    assert "fails for step_decay" in rerun(CLAIMS["sharp-sgd"]).summary


@pytest.mark.parametrize("field", sharp.Constants._fields)
def test_a_tenth_off_any_constant_of_the_sharp_bound_turns_the_verdict(field, rerun, monkeypatch):
    value = getattr(sharp.MOMENTUM, field)
    unsafe = value * Rational(11 if field == "speed" else 9, 10)
    monkeypatch.setattr(sharp, "MOMENTUM", sharp.MOMENTUM._replace(**{field: unsafe}))
    id = "sharp-lower" if field == "floor" else "sharp-momentum"
    assert "does not follow" in rerun(CLAIMS[id]).summary


def test_a_broken_lemma_takes_down_what_relies_on_it():
    with edited(one_stage.power_from, "-beta * before", "beta * before"):
        assert "relies on eq-B.4" in CLAIMS["lemma-B.3"].run().summary


# A witness must stop counting against a true statement, and a wrong repair must not pass.
@pytest.mark.parametrize(
    ("id", "changes", "step"),
    [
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
        ("eq-4.3", {"stages": 2}, "of the rate"),
        ("eq-4.6", {"repaired_power": 0}, "in the head"),
        ("eq-4.6", {"stages": 16}, "times the right side"),
        ("theorem-3-small-T", {"stages": 40}, "it is β"),
    ],
)
def test_a_refutation_can_fail(id, changes, step, rerun):
    result = rerun(replace(CLAIMS[id], check=partial(CLAIMS[id].check, **changes)))
    assert result.evidence[-1].kind == "failed"
    assert step in result.evidence[-1].text
