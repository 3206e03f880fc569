import math
import random
from fractions import Fraction
from itertools import product

import mpmath
import pytest
import sympy
from sympy import Abs, E, Interval, Max, Rational, cos, cosh, exp, log, oo, pi, sin, sqrt

from spectral import SpectralError
from spectral.theory import decide
from spectral.theory.intervals import Extent, Singular, enclose

x, y, z = sympy.symbols("x y z")
UNIT, LINE, RAY = (0, 1), (-oo, oo), (0, math.inf)
TINY = Rational(1, 10**30)

TRUE = [
    (x**2 - x + Rational(26, 100) >= 0, {"x": UNIT}),
    (x * (1 - x) <= 0.25, {"x": LINE}),
    (x <= Rational(1, 10), {"x": (0, 0.1)}),
    ((x**2 - 2) ** 2 >= 0, {"x": RAY}),
    ((3 * x - 1) ** 2 + TINY > 0, {"x": UNIT}),
    (x * (1 - x) > 0, {"x": Interval.open(0, 1)}),
    (x + 1 / x >= 2, {"x": Interval.open(0, oo)}),
    (2 * x * y <= x**2 + y**2, {"x": LINE, "y": LINE}),
    (x * y <= x**2 + y**2, {"x": (-1, 1), "y": (-1, 2)}),
    (x * y * z + 2 >= x + y + z, {"x": UNIT, "y": UNIT, "z": UNIT}),
    (y**2 <= x * y, {"x": (0, 3), "y": (0, x)}),
    (1 - x <= exp(-x), {"x": UNIT}),
    (1 + x <= exp(x), {"x": LINE}),
    (1 + x < exp(x), {"x": Interval.Lopen(0, 1)}),
    (exp(-x) <= 1 - x + x**2 / 2, {"x": RAY}),
    (log(1 + x) <= x, {"x": Interval.open(-1, oo)}),
    (log(1 + x) >= 2 * x / (2 + x), {"x": RAY}),
    (x * exp(-x) <= 1 / E, {"x": (0, 50)}),
    (sqrt(1 - x) <= 1 - x / 2, {"x": UNIT}),
    (sqrt(x) <= (1 + x) / 2, {"x": (0, 9)}),
    (2 * sqrt(x * y) <= x + y, {"x": UNIT, "y": RAY}),
    (x**2 + 2 >= 2 * sqrt(2) * x, {"x": (0, 2)}),
    (1 - x * y <= exp(-x * y), {"x": UNIT, "y": (0, 5)}),
    (cosh(x) <= 1 + x**2, {"x": (-2, 2)}),
    (cos(x) >= 1 - x**2 / 2, {"x": (-3, 3)}),
    (sin(x) <= x, {"x": (0, pi)}),
    (Abs(1 - x) <= Max(1, x), {"x": (0, 4)}),
    ((1 - x) ** 1000 <= 1, {"x": (0, 2)}),
    ((x >= x**2) & (x**2 >= x**3), {"x": UNIT}),
    (sympy.Eq((x + 1) ** 2, x**2 + 2 * x + 1), {"x": LINE}),
]
FALSE = [
    (x * (1 - x) <= Rational(1, 5), {"x": UNIT}),
    (x * (1 - x) > 0, {"x": UNIT}),
    ((x**2 - 2) ** 2 > 0, {"x": RAY}),
    ((x**2 - 2) ** 2 >= TINY, {"x": RAY}),
    ((7 * x - 3) ** 2 + (y - 1) ** 2 > 0, {"x": UNIT, "y": (0, 3)}),
    (1 / x >= 1, {"x": (-1, 1)}),
    (1 / (3 * x - 1) ** 2 <= 10**12, {"x": UNIT}),
    (x <= 10**40, {"x": RAY}),
    (1 - x < exp(-x), {"x": UNIT}),
    (1 - x + TINY <= exp(-x), {"x": (-1, 2)}),
    (exp(x) >= 1 + x + x**2 / 2, {"x": (-TINY, 1)}),
    (log(x) <= x ** Rational(1, 10), {"x": (4, oo)}),
    (x * exp(-x) < 1 / E, {"x": (0, 50)}),
    (x ** (-y) > 0, {"x": UNIT, "y": (-2, -1)}),
    (2 * sqrt(x * y) < x + y, {"x": (1, 2), "y": (1, 3)}),
    (3 * x * y <= x**2 + y**2, {"x": UNIT, "y": UNIT}),
    (y < x, {"x": (1, 2), "y": (0, x)}),
]


@pytest.mark.parametrize(("claim", "ranges"), TRUE, ids=str)
def test_true_claims_are_proved(claim, ranges):
    assert decide(claim, **ranges).verdict == "proved"


@pytest.mark.parametrize(("claim", "ranges"), FALSE, ids=str)
def test_false_claims_have_an_exact_witness_in_range(claim, ranges):
    result = decide(claim, **ranges)
    assert result.verdict == "refuted"
    point = {sympy.Symbol(name): value for name, value in result.witness.items()}
    assert not any(value.has(sympy.Float) for value in point.values())
    margin = (claim.gts - claim.lts).subs(point).evalf(150, maxn=400)
    assert margin < 0 or (margin == 0 and claim.rel_op in "<>")
    for name, (low, high) in ranges.items():
        assert low <= result.witness[name] <= sympy.S(high).subs(point)


@pytest.mark.parametrize(
    "claim", [1 / x**2 >= 0, sqrt(x) >= 0, log(x) <= x, 1 / (2 * x**2 - 1) ** 2 > 0], ids=str
)
def test_a_side_without_a_value_is_not_proved(claim):
    result = decide(claim, x=(-1, 1), seconds=0.2)
    assert result.verdict == "undecided"
    assert "no real value" in result.reason


def test_a_spent_budget_is_undecided():
    result = decide(exp(x) + exp(y) >= 2 * exp((x + y) / 2), x=UNIT, y=UNIT, seconds=0.1)
    assert (result.verdict, result.witness, bool(result)) == ("undecided", None, False)


def test_declared_properties_are_kept():
    n, p = sympy.Symbol("n", integer=True), sympy.Symbol("p", positive=True)
    assert decide(n**2 >= n, n=(0, 5), seconds=0.1).verdict != "refuted"
    assert decide(p + 1 / p >= 2, p=(0, 5))
    with pytest.raises(SpectralError, match="declared"):
        decide(p <= 1, p=(-1, 1))


@pytest.mark.parametrize(
    ("claim", "ranges", "words"),
    [
        ("x > 0", {"x": UNIT}, "sympy relation"),
        (x == 1, {"x": UNIT}, "sympy relation"),
        (x > y, {"x": UNIT}, "range for y"),
        (x > 0, {"x": (1, 0)}, "empty"),
        (x > 0, {"x": ("0", 1)}, "must be a number"),
        (x > 0, {"x": (0, math.nan)}, "finite"),
        (x > y, {"x": (-1, 1), "y": (0, x)}, "in order"),
        (sympy.gamma(x) > 0, {"x": UNIT}, "cannot bound"),
    ],
)
def test_bad_input_is_refused(claim, ranges, words):
    with pytest.raises(SpectralError, match=words):
        decide(claim, **ranges)


def drawn(rng, depth, functions):
    if not depth:
        return rng.choice([x, y, x, Rational(rng.randint(-4, 4), 3)])
    a, b = drawn(rng, depth - 1, functions), drawn(rng, rng.randrange(depth), functions)
    return rng.choice([a + b, a - b, a * b, a**2, a / (1 + b**2), *(f(a) for f in functions)])


GRID = list(product([Fraction(k, 6) for k in range(-6, 7)], [Fraction(k, 4) for k in range(9)]))
SMOOTH = (exp, sin, Abs, lambda a: log(1 + a**2), lambda a: sqrt(1 + a**2))


@pytest.mark.parametrize("functions", [(), SMOOTH], ids=["rational", "transcendental"])
def test_verdicts_agree_with_a_dense_grid(functions):
    """Each claim is put at the grid's least value, where a wrong proof is likeliest."""
    rng, verdicts = random.Random(0), []
    for _ in range(25):
        formula = drawn(rng, 3, functions)
        with mpmath.workdps(40):
            value = sympy.lambdify((x, y), formula, "mpmath")
            at = min(GRID, key=lambda point: value(*map(mpmath.mpmathify, point)))
        least = formula.subs(dict(zip((x, y), at, strict=True)))
        ranges = {"x": (-1, 1), "y": (0, 2), "seconds": 0.05}
        assert not decide(formula > least, **ranges)
        assert not decide(formula >= least + TINY, **ranges)
        result = decide(formula >= least, **ranges)
        if result.witness:
            assert (formula - least).subs(result.witness).evalf(60) < 0
        verdicts.append(result.verdict)
    assert "proved" in verdicts


def test_bounds_contain_the_values():
    rng = random.Random(1)
    box = {x: Extent(Fraction(-1), Fraction(1)), y: Extent(Fraction(0), Fraction(2))}
    for _ in range(60):
        formula = drawn(rng, 3, (*SMOOTH, lambda a: Abs(a) ** (y + 1)))
        formula += rng.choice(
            [0, ((x - y) / 2) ** 301, (x / 3) ** 9001, (1 + y) ** -Rational(2, 3)]
        )
        try:
            low, high = enclose(formula, box)
        except Singular:
            continue
        with mpmath.workdps(60):
            value = sympy.lambdify((x, y), formula, "mpmath")
            for point in rng.sample(GRID, 5):
                if abs(high) < 1e100 and abs(low) < 1e100:
                    found = value(*map(mpmath.mpmathify, point))
                    assert float(low) <= float(found) <= float(high)
