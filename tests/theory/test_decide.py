import math
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import mpmath
import pytest
import sympy
from drawn_inequalities import drawn, judged, misled
from lemmas import LEMMAS, MORE_LEMMAS, NEARLY_LEMMAS
from sympy import Abs, E, Interval, Max, Rational, cos, cosh, exp, log, oo, pi, sin, sqrt

from spectral import SpectralError
from spectral.theory import decide
from spectral.theory.elementary import from_sympy
from spectral.theory.intervals import Extent, enclose

x, y, z = sympy.symbols("x y z")
n, p = sympy.Symbol("n", integer=True), sympy.Symbol("p", positive=True)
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


@pytest.mark.parametrize(("claim", "ranges"), [*LEMMAS, *MORE_LEMMAS[::18]], ids=str)
def test_the_fields_lemmas_are_proved(claim, ranges):
    assert decide(claim, seconds=60, **ranges).verdict == "proved"


@pytest.mark.parametrize(("claim", "ranges"), NEARLY_LEMMAS, ids=str)
def test_lemmas_that_are_pushed_too_far_are_refuted(claim, ranges):
    spans = {name: r if isinstance(r, Interval) else Interval(*r) for name, r in ranges.items()}
    assert judged(claim, spans, seconds=60) == "refuted"


def test_a_point_without_a_value_is_no_witness():
    result = decide(y / x < 1 + x, x=UNIT, y=(0, x))
    assert result.verdict == "undecided"
    assert result.reason.startswith("1/x has no real value at x = 0")
    assert decide(y / x < 1 + x, x=Interval.Lopen(0, 1), y=(0, x))


def test_a_pole_that_cancels_still_counts():
    assert not decide(sympy.Mul(x, 1 / x, evaluate=False) >= x, x=UNIT)
    assert not decide(x + 1 / x >= 1 / x, x=UNIT)


@pytest.mark.parametrize("claim", [p > 0, p < 0, Max(0, 1 / sympy.Symbol("p", real=True)) >= 0])
def test_what_sympy_decided_without_the_ranges_is_undecided(claim):
    assert "before decide saw it" in decide(claim, p=(-1, 1)).reason


def test_numbers_need_no_ranges():
    assert decide(sqrt(2) > 1)
    assert decide(pi < 3).verdict == "refuted"
    assert decide(sympy.Ge(log(4), 2 * log(2), evaluate=False))


def test_an_undecided_answer_names_its_limit():
    result = decide(exp(x) + exp(y) >= 2 * exp((x + y) / 2), x=UNIT, y=UNIT, seconds=0)
    assert (result.verdict, result.witness, bool(result)) == ("undecided", None, False)
    assert "the 0 seconds ran out" in result.reason
    assert "all digits" in decide(sympy.Ge(sin(2), 2 * sin(1) * cos(1), evaluate=False)).reason
    prime = sympy.Symbol("n", prime=True)  # 4 is no witness, and no rule knows why
    assert "More seconds would not help" in decide(prime**2 + 16 > 8 * prime, n=(2, 5)).reason


def test_declared_properties_are_kept():
    odd = sympy.Symbol("n", odd=True)
    assert decide(n**2 >= n, n=(0, 5))
    assert decide(odd**2 + 3 >= 4 * odd, n=LINE)
    assert decide(odd**2 > 1, n=(0, 4)).witness == {"n": 1}
    assert decide(p + 1 / p >= 2, p=(0, 5))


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
        (exp(y) < 0, {"x": (-2, -1), "y": (log(x), log(x) + 1)}, "no real value at x = "),
        (y >= 0, {"x": UNIT, "y": (0, 1 / x)}, "no real value at x = 0"),
        (p <= 1, {"p": (-1, 1)}, "declared"),
        (sympy.Le(3 * Abs(p), 3 * p + p**2, evaluate=False), {"p": (-sqrt(2), 1)}, "declared"),
        (p <= 2, {"x": UNIT, "p": (x - 1, x)}, "declared"),
        (y <= 2, {"p": (-1, 1), "y": (0, Abs(p))}, "declared"),
        (n > 5, {"n": (0.2, 0.8)}, "empty"),
        (sympy.gamma(x) > 0, {"x": UNIT}, "cannot bound"),
    ],
)
def test_bad_input_is_refused(claim, ranges, words):
    with pytest.raises(SpectralError, match=words):
        decide(claim, **ranges)


def grown(rng, depth, functions):
    if not depth:
        return rng.choice([x, y, x, Rational(rng.randint(-4, 4), 3)])
    a, b = grown(rng, depth - 1, functions), grown(rng, rng.randrange(depth), functions)
    return rng.choice([a + b, a - b, a * b, a**2, a / (1 + b**2), *(f(a) for f in functions)])


GRID = list(product([Fraction(k, 6) for k in range(-6, 7)], [Fraction(k, 4) for k in range(9)]))
SMOOTH = (
    exp,
    sin,
    lambda a: Abs(a, evaluate=False),
    lambda a: log(1 + a**2),
    lambda a: sqrt(1 + a**2),
)


def test_no_verdict_on_drawn_inequalities_is_false():
    verdicts = Counter(judged(*drawn(random.Random(seed)), seconds=0.2) for seed in range(30))
    assert verdicts.keys() == {"proved", "refuted", "undecided", "refused"}


@pytest.mark.parametrize(("claim", "ranges"), NEARLY_LEMMAS[:5], ids=str)
def test_floats_only_steer_the_search(claim, ranges):
    with misled():
        assert not decide(claim, seconds=0.4, **ranges)


def test_bounds_contain_the_values():
    rng = random.Random(1)
    box = {x: Extent(Fraction(-1), Fraction(1)), y: Extent(Fraction(0), Fraction(2))}
    for _ in range(60):
        formula = grown(rng, 3, (*SMOOTH, lambda a: Abs(a, evaluate=False) ** (y + 1)))
        formula += rng.choice(
            [0, ((x - y) / 2) ** 301, (x / 3) ** 9001, (1 + y) ** -Rational(2, 3)]
        )
        low, high = enclose(from_sympy(formula, {"x": x, "y": y}), box)
        with mpmath.workdps(60):
            value = sympy.lambdify((x, y), formula, "mpmath")
            for point in rng.sample(GRID, 5):
                if abs(high) < 1e100 and abs(low) < 1e100:
                    found = value(*map(mpmath.mpmathify, point))
                    assert float(low) <= float(found) <= float(high)
