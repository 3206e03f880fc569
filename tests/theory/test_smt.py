import pytest
import sympy
import z3
from sympy import Abs, Eq, Implies, Max, Min, Ne, Not, Rational, ceiling, exp, floor, log, sqrt

from spectral import SpectralError
from spectral.theory.smt import implies, smtlib

x, y, z = sympy.symbols("x y z")
n, p = sympy.Symbol("n", integer=True), sympy.Symbol("p", positive=True)

FOLLOWS = [
    ([], (x + y + z) ** 2 <= 3 * (x**2 + y**2 + z**2)),
    ([y > 0, y <= x, x <= 1], Abs(1 - 2 * x / (1 + y)) <= (1 - y) / (1 + y)),
    ([], p + 1 / p >= 2),
    ([], n**2 - 3 * n + Rational(21, 10) > 0),
    ([1 / x > y], Ne(x, 0)),
    ([x >= 0, y >= 0], 2 * sqrt(x * y) <= x + y),
    ([x > 1], x ** Rational(-2, 3) < 1),
    ([x > 1], x**13 > x**12),
    ([], Max(x, y, z) + Min(-x, -y) >= 0),
    ([], (floor(x) > x - 1) & (ceiling(x) >= floor(x))),
    ([], Implies(x > 2, x**2 > 4) & Not((x > 1) & (x**2 < 1))),
    ([], Eq(x, 0) | (1 / x**2 > 0)),
    ([exp(x) >= 1 + x, x >= 0], 1 / exp(x) ** y > 0),
    ([log(x) <= y], x > 0),
]
FAILS = [
    ([], 1 / x**2 >= 0),
    ([], Not((1 / x**2 < 0) & (y > 0))),
    ([], sqrt(x) >= 0),
    ([Implies(1 / x > 0, y > 0)], Ne(x, 0)),
    ([], x ** Rational(1, 3) * x >= 0),
    ([x >= 0], (x**2 + x) / x >= 1),
    ([x >= 0], x + 1 / x >= 1 / x),
    ([], x**2 - 3 * x + Rational(21, 10) > 0),
    ([], sympy.Dummy("x") <= sympy.Dummy("x")),
    ([], sympy.Symbol("a| (and") > sympy.Symbol("λ") + sympy.Symbol("abs")),
    ([x > 0], sympy.false),
]


@pytest.mark.parametrize(("assumptions", "goal"), FOLLOWS, ids=str)
def test_what_follows_is_proved_and_its_script_stands_alone(assumptions, goal):
    assert implies(assumptions, goal).verdict == "proved"
    context = z3.Context()
    assert z3.Z3_eval_smtlib2_string(context.ref(), smtlib(assumptions, goal)) == "unsat\n"


@pytest.mark.parametrize(("assumptions", "goal"), FAILS, ids=str)
def test_what_is_false_or_has_no_value_is_refuted(assumptions, goal):
    answer = implies(assumptions, goal)
    assert answer.verdict == "refuted"
    assert all(x.subs(answer.model) for x in assumptions if x.is_Relational)


def test_a_model_is_exact():
    assert implies([x < 0], (x**2 - 2) ** 2 > 0).model == {x: -sqrt(2)}
    root = implies([x > 0, x < 1], Ne(x**5 - 3 * x + 1, 0)).model[x]
    assert root == sympy.CRootOf(x**5 - 3 * x + 1, 1)


@pytest.mark.parametrize(
    "goal",
    [exp(x) >= 1 + x, log(x) ** 2 >= 0, (x**y) ** 2 >= 0, sympy.tan(x) ** 2 >= 0, sympy.pi * p > p],
    ids=str,
)
def test_a_model_of_opaque_terms_refutes_nothing(goal):
    answer = implies([], goal)
    assert answer.verdict == "unknown"
    assert answer.model


def test_the_limit_is_named():
    v = sympy.symbols("v:9", positive=True)
    answer = implies([], sum(a**9 for a in v) >= 9 * sympy.prod(v), seconds=0.05)
    assert (answer.verdict, answer.reason) == ("unknown", "z3 ran out of its 0.05 s")


@pytest.mark.parametrize("goal", [x > 0.5, x, "x > 0"], ids=str)
def test_what_is_no_exact_relation_is_refused(goal):
    with pytest.raises(SpectralError):
        implies([], goal)
