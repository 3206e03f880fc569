"""Edit a bound, or a certified statement, and its verdict must turn."""

import ast
import copy
import inspect
import random
from contextlib import contextmanager, suppress
from functools import cache

import pytest
import sympy

from spectral import Problem, risk, schedules
from spectral.paper import bounds, hypotheses
from spectral.paper.claims import (
    CLAIMS,
    Evidence,
    Verdict,
    by_mode,
    checking,
    one_stage,
    positivity,
    symbolic_steps,
)
from spectral.paper.claims.linear_methods import best_linear

HUGE = 10**30
UNEDITED = {}  # the results of claims, while nothing is edited


@contextmanager
def edited(function, source):
    """The function runs this source, wherever it has been imported."""
    original, scope = function.__code__, {}
    exec(source, dict(function.__globals__), scope)
    function.__code__ = scope[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original


def remembered(function):
    """The results that an edit to this function cannot reach, so that they are worked out once."""
    unreached = {
        bounds.theorem1: "lemma-5.1 lemma-5.2",
        bounds.head_variance: "lemma-5.2 lemma-5.3 lemma-5.4",
        bounds.tail_variance: "lemma-5.2 lemma-5.3 lemma-5.4",
    }
    default = "lemma-B.3 lemma-B.4 lemma-5.3 lemma-5.5"
    claims = [CLAIMS[id] for id in unreached.get(function, default).split()]
    results = {claim: claim.result(UNEDITED) for claim in claims}
    return results | {key: value for key, value in UNEDITED.items() if isinstance(key, tuple)}


def body(function):
    tree = ast.parse(inspect.getsource(function))
    tree.body[0].decorator_list = []
    return ast.unparse(tree)


@pytest.mark.parametrize(
    ("function", "old", "new", "ids"),
    [
        (bounds.theorem1, "bias=learnt + ", "bias=", "theorem-1"),
        (bounds.theorem1, "noise * (", "noise / 2 * (", "theorem-1"),
        (bounds.theorem1, "hypotheses.check_theorem1(problem, schedule, method)", "", "theorem-1"),
        (bounds.head_bias, "return ", "return 0 * ", "lemma-5.6 theorem-1"),
        (bounds.head_variance, "+ a * a", "- a * a", "lemma-5.1 theorem-1"),
        (bounds.head_variance, "/ run.steps", "/ run.steps ** 2", "theorem-1"),
        (bounds.tail_variance, "/ q ** 2", "* q ** 2", "theorem-1"),
        (bounds.least_risk, "/ 8", "* 8", "theorem-2"),
        (bounds.least_risk, "minimum(signal, level) / 8", "signal + level", "theorem-2"),
        (bounds.theorem2, "return float(", "return 64 * float(", "theorem-2"),
        (hypotheses.log_factor_of, "256", "2", "lemma-B.5 theorem-1"),
        (by_mode._certify_fast_stage, "exponent=7", "exponent=0", "lemma-5.4 theorem-1"),
        (by_mode._certify_fast_stage, "return stage", "return 0 * stage", "lemma-5.4 theorem-1"),
        (one_stage.lemma_b5.check, "exponent=128", "exponent=0", "lemma-B.5"),
    ],
)
def test_an_edit_turns_the_verdict(function, old, new, ids):
    source, memory = body(function), remembered(function)
    assert old in source
    with edited(function, source.replace(old, new)):
        assert not any(CLAIMS[id].result(memory).as_expected for id in ids.split())


# Every constant and operator in the source of the bounds.

SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


def mutants(function):
    tree = ast.parse(body(function))
    for index, node in enumerate(ast.walk(tree)):
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            changes = [("value", value) for value in (0, -8, node.value + 8)]
        elif isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
            changes = [("op", SWAPS[type(node.op)]())]
        else:
            continue
        for change in changes:
            mutant = copy.deepcopy(tree)
            setattr(list(ast.walk(mutant))[index], *change)
            yield ast.unparse(mutant)


@cache
def exact_runs():
    steps = 2**30
    runs = [
        (Problem([x], [w], noise_variance=noise), schedules.step_decay(1, steps), method)
        for method, q in ((hypotheses.heavy_ball_at(q), q) for q in (1, 2e-4))
        for x in (0.5, 2 * q / steps, q / steps / 2)
        for w, noise in ((1, 0), (0.1, 1))
    ]
    return [(run, risk(*run, engine="numpy")) for run in runs]


def upper_bound_is_false():
    pairs = ((bounds.theorem1(*run), exact) for run, exact in exact_runs())
    return any(b.bias < exact.bias or b.variance < exact.variance for b, exact in pairs)


def lower_bound_is_false():
    """Against the better of guessing 0 and the mean of the observations."""
    problems = (Problem([1], [w], noise_variance=1) for w in (0.01, 0.1, 10))
    return any(
        bounds.theorem2(problem, 100) > min(problem.target[0] ** 2, 1 / 100) / 2
        for problem in problems
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("names", "id", "is_false"),
    [
        ("head_edge head_bias tail_bias", "lemma-5.2", upper_bound_is_false),
        ("head_variance tail_variance", "lemma-5.1", upper_bound_is_false),
        ("least_risk theorem2", "theorem-2", lower_bound_is_false),
    ],
)
def test_every_edit_that_makes_a_bound_false_is_caught(names, id, is_false):
    assert not is_false()
    caught = 0
    for function in (getattr(bounds, name) for name in names.split()):
        memory = remembered(function)
        for source in mutants(function):
            with edited(function, source):
                harmful = False
                with suppress(ArithmeticError, ValueError):  # such a bound returns nothing
                    harmful = is_false()
                if harmful:
                    assert not CLAIMS[id].result(dict(memory)).as_expected, source
                    caught += 1
    assert caught >= 2


@pytest.mark.parametrize(("name", "id"), [("C1", "lemma-5.2"), ("C2", "lemma-5.1")])
def test_a_constant_that_is_too_small_is_caught(monkeypatch, name, id):
    memory = remembered(bounds.tail_bias)
    monkeypatch.setattr(bounds, name, sympy.Rational(1, 10**6))
    assert not CLAIMS[id].result(memory).as_expected


def test_best_linear_is_tied_to_its_proof():
    source = body(bounds.best_linear).replace("return least", "return 1.001 * least")
    assert best_linear.run().as_expected
    with edited(bounds.best_linear, source):
        assert not best_linear.run().as_expected


# Every constant of every formula that a claim states.


class Recorder(Evidence):
    """Keeps each step's name, sides and keywords, with the formulas that stand for each side."""

    def __init__(self, memory):
        super().__init__(memory)
        self.steps = []

    def equal(self, text, *sides, **keywords):
        self.steps.append(("equal", sides, keywords, sides))
        return super().equal(text, *sides, **keywords)

    def ordered(self, text, *sides, **keywords):
        self.steps.append(("ordered", sides, keywords, sides))
        return super().ordered(text, *sides, **keywords)

    def summed(self, text, *sides, **keywords):
        sums = super().summed(text, *sides, **keywords)
        self.steps.append(("summed", sides, keywords, sums))
        return sums

    def induction(self, text, **keywords):
        """Its bounds at the end are two sides that nothing but the induction relates."""
        reached = super().induction(text, **keywords)
        self.steps.append(("induction", reached, keywords, reached))
        return reached


def constants(expression, rebuild=lambda new: new, is_exponent=False):
    """Each number in an expression, with the function that puts another in its place."""
    if expression.is_Number:
        yield expression, rebuild, is_exponent
        return
    for index, part in enumerate(expression.args):

        def with_part(new, index=index):
            parts = expression.args
            return rebuild(expression.func(*parts[:index], new, *parts[index + 1 :]))

        yield from constants(part, with_part, is_exponent or (expression.is_Pow and index == 1))


def places(recorder, formula):
    """Each step that has the formula as a side or an entry, as (expression, replay)."""
    for name, sides, keywords, named in recorder.steps:
        for index, label in enumerate(map(symbolic_steps.frozen, named)):
            side = symbolic_steps.frozen(sides[index])
            entries = list(side) if side.is_Matrix else [side]
            labels = list(label) if label.is_Matrix else [label]
            for at, entry in enumerate(entries):
                if formula in (label, labels[at], entry):
                    yield entry, replay(name, sides, keywords, index, at)


def replay(name, sides, keywords, index, at):
    def holds(new):
        side = symbolic_steps.frozen(sides[index])
        changed = new
        if side.is_Matrix:
            changed = sympy.Matrix(*side.shape, [new if i == at else e for i, e in enumerate(side)])
        arguments, named = [*sides[:index], changed, *sides[index + 1 :]], keywords
        if name == "induction":
            key = ("low", "high")[index]
            arguments, named = [], keywords | {key: lambda t: keywords[key](t) + changed - side}
        try:
            getattr(Evidence({}), name)("", *arguments, **named)
        except checking._StepFailedError:
            return False
        return True

    return holds


def at_random_points(test):
    """A stand-in for the prover, which tries exact values."""

    def check(expression):
        if not all(entry.is_rational_function() for entry in positivity._entries(expression)):
            return True  # exact values of such powers are too large to work out
        draw = random.Random(0)

        def value(symbol):
            if isinstance(symbol, positivity._Unit):
                return sympy.Rational(draw.randint(1, 999), 1000) ** draw.choice([1, 9])
            sign = 1 if symbol.is_nonnegative else draw.choice([1, -1])
            return sign * sympy.Integer(7) ** draw.randint(-3, 20)

        symbols = sorted(expression.free_symbols, key=str)
        values = (expression.xreplace({s: value(s) for s in symbols}) for _ in range(5))
        entries = (e for v in values for e in positivity._entries(v))
        return all(test(entry) for entry in entries if entry.is_Rational)

    return check


@pytest.mark.parametrize("id", [id for id, c in CLAIMS.items() if c.expected is Verdict.PROVED])
def test_every_stated_constant_is_needed_by_a_step(id, monkeypatch):
    """A factor or a term must be caught when it goes far the wrong way. An exponent can have room
    both ways, so it must be caught whenever exact values show that the change is false."""
    recorder = Recorder(UNEDITED)
    CLAIMS[id].check(recorder)
    for formula in recorder.formulas:
        found = list(places(recorder, formula))
        assert found, formula
        for entry in {entry for entry, _ in found}:
            steps = [holds for other, holds in found if other == entry]
            whole = sympy.S.One, lambda factor, entry=entry: factor * entry, False
            for number, put, is_exponent in [whole] * bool(entry) + list(constants(entry)):
                if not is_exponent:
                    changes = (put(v) for v in (-HUGE, HUGE, number / HUGE))
                    assert not all(holds(new) for new in changes for holds in steps), (
                        entry,
                        number,
                    )
                    continue
                for new in put(number - 1), put(number + 1):
                    with monkeypatch.context() as patch:
                        patch.setattr(symbolic_steps, "is_zero", at_random_points(lambda v: v == 0))
                        patch.setattr(
                            symbolic_steps, "is_nonnegative", at_random_points(lambda v: v >= 0)
                        )
                        false = [holds for holds in steps if not holds(new)]
                    assert not any(holds(new) for holds in false), new
