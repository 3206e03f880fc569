"""docs/sharp.md is read as it is displayed, and held to the certified formulas."""

import re
from functools import cache
from itertools import pairwise

import pytest
import sympy
from manual import ROOT
from sympy import Interval
from sympy.parsing import sympy_parser

from spectral.paper import sharp
from spectral.paper.claims import sharp_energy, sharp_lower
from spectral.paper.claims.notation import K, M, N, U, momentum_matrix
from spectral.paper.claims.sharp import CAPPED_REACH, exact
from spectral.theory import decide
from spectral.theory.prover.algebra import factored

PAGE = (ROOT / "docs" / "sharp.md").read_text("utf-8")
PLAIN, MOMENTUM = 1, 2
"""The tables' columns."""
ONLY_WITH_MOMENTUM = {*range(8, 18), 20, 21, 22, 26, 27}
ABOUT_STAGES = range(18, 25)
"""These formulas hold for any reach."""

x, y, before, beta, a, v = sympy.symbols("x y y_before β a v", real=True)
SIGNS = {"=": sympy.Eq, "≤": sympy.Le, "≥": sympy.Ge, ">": sympy.Gt}
PYTHON = {"y⁺": "y_next", "y′": "y_before", "−": "-", "·": "*", "²": "**2", "³": "**3", "^": "**"}


def parsed(text, names):
    for written, plain in PYTHON.items():
        text = text.replace(written, plain)
    known = {"exp": sympy.exp, "min": sympy.Min, "Integer": sympy.Integer}
    products = re.sub(r"(\d)(?=[^\W\d])", r"\1*", text)
    return sympy.parse_expr(products, dict(names), (sympy_parser.auto_number,), known)


def define(head, body, names):
    name, *parameters = re.findall(r"[^\s(),]+", head.replace("′", "_before").replace("⁺", "_next"))
    own = {parameter: sympy.Dummy(real=True) for parameter in parameters}
    value = parsed(body, names | own)
    names[name] = sympy.Lambda(tuple(own.values()), value) if own else value


def relations(text, names):
    sides, signs = (pieces := re.split(" ([=≤≥>]) ", text))[::2], pieces[1::2]
    if signs[0] == "=" and is_new(sides[0], names):
        define(sides[0], sides[1], names)
        sides, signs = sides[1:], signs[1:]
    pairs = pairwise(parsed(side, names) for side in sides) if signs else ()
    return [SIGNS[sign](*pair, evaluate=False) for sign, pair in zip(signs, pairs, strict=True)]


def is_new(head, names):
    name = re.fullmatch(r"([^\W\d]⁺?)(\(.*\))?", head)
    return name and name[1].replace("⁺", "_next") not in names


@cache
def read(column, any_reach):
    """The names that the page defines, its theorem, and its relations with their conditions."""
    gap = 1 - beta if column == MOMENTUM else sympy.S.One
    names = {"x": x, "y": y, "y_before": before, "β": 1 - gap, "g": gap, "m": M, "v": v}
    names |= {"u": U, "n": N, "K": M / gap, "a": a if any_reach else x * M / gap**2}
    theorem, stated, number = {}, [], 0
    for line in PAGE.splitlines():
        if row := re.fullmatch(r"\| (.+) ([=≤≥]) \| (.+) \| (.+) \|", line):
            if row[2] == "=":
                define(row[1], row[2 + column], names)
            else:
                theorem[row[1] + row[2]] = parsed(row[2 + column], names | {"K": K})
        elif formulas := re.fullmatch(r"(?:\((\d+)\) +| {5})(\S.*)", line):
            if not line.startswith(" "):
                number += 1
                assert int(formulas[1]) == number
            for formula in formulas[2].split(",   "):
                claim, _, condition = formula.partition(" if ")
                stated += [(number, condition, relation) for relation in relations(claim, names)]
    return names, theorem, stated


def same(first, second):
    return factored(sympy.sympify(first - second)) == 0


COLUMNS = [
    (PLAIN, sharp.PLAIN, sharp_energy.plain_energy()),
    (MOMENTUM, sharp.MOMENTUM, sharp_energy.momentum_energy()),
]


@pytest.mark.parametrize(("column", "constants", "energy"), COLUMNS, ids=["plain", "momentum"])
def test_the_tables_are_the_certified_ones(column, constants, energy):
    names, theorem, _ = read(column, any_reach=False)
    factor, exponent = exact(constants).bias(U, M, N)
    least, most = exact(constants).variance(CAPPED_REACH, M, K)
    assert theorem.keys() == {"B≤", "V≤", "V≥"}
    shown, decay = theorem["B≤"].as_independent(sympy.exp, as_Add=False)
    assert same(shown, factor)
    assert same(decay.exp, -exponent)
    assert same(theorem["V≤"], most)
    assert same(theorem["V≥"], least)

    state, reach = sympy.Matrix([y, before]), sharp_energy.REACH
    assert same(names["y_next"], (momentum_matrix(names["β"], x) * state)[0])
    assert same(names["E"](x, *state), energy.form(x, names["g"], state))
    assert same(names["Z"](*state), sharp_energy.drift(names["g"], state))
    assert names["α"] == energy.amplitude
    fields = {"S": "start", "r": "rate", "Λ": "level", "k": "kick", "G": "ceiling"}
    for name, field in fields.items():
        assert same(names[name](reach), getattr(energy, field))

    # What the page's argument arrives at is its theorem.
    assert same(names["C"] * CAPPED_REACH**2 / K, most)
    assert same(names["α"] * names["S"](U), factor)
    assert same(4 * names["r"](U) * (1 - 4**-N) / 3, exponent)


def test_the_thresholds_are_the_certified_ones():
    assert set(re.findall(r"m [≥<] (\d+)", PAGE)) == {str(sharp.LEAST_DAMPING)}
    assert set(re.findall(r"v ≤ (\d+/\d+)", PAGE)) == {str(sharp_lower.SLOW)}


@pytest.mark.parametrize("column", [PLAIN, MOMENTUM], ids=["plain", "momentum"])
@pytest.mark.parametrize("any_reach", [False, True], ids=["steps", "stages"])
def test_each_numbered_formula_is_true(column, any_reach):
    least = sharp.LEAST_DAMPING if column == MOMENTUM else 1
    ranges = {"m": (least, sympy.oo), "a": (0, sympy.oo), "β": Interval.Ropen(0, 1), "x": (0, 1)}
    names, _, stated = read(column, any_reach)
    narrowed = {
        "": {},
        "x > 0": {"x": Interval.Lopen(0, 1)},
        "a ≤ 1": {"x": (0, names["g"] ** 2 / M)},
        "0 ≤ v ≤ 3/5": {"v": (0, 0.6)},
        "3/20 ≤ v ≤ 3/5": {"v": (0.15, 0.6)},
    }
    assert stated[-1][0] == 27
    for number, condition, relation in stated:
        if (number in ABOUT_STAGES) != any_reach:
            continue
        if column == PLAIN and number in ONLY_WITH_MOMENTUM:
            continue
        if relation.rel_op == "==":
            assert same(relation.lhs, relation.rhs), number
        else:
            for margin in without_the_state(relation.gts - relation.lts):
                goal = sympy.Ge(margin, 0, evaluate=False)
                assert decide(goal, seconds=60, **ranges | narrowed[condition]), number


def without_the_state(margin):
    """A quadratic form in y and y′ is not negative if its minors are not."""
    if not margin.has(y, before):
        return [factored(margin)]
    first, second, both = (margin.subs({y: i, before: j}) for i, j in ((1, 0), (0, 1), (1, 1)))
    first, second, cross = map(factored, (first, second, both - first - second))
    assert same(margin, first * y**2 + cross * y * before + second * before**2)
    return [first, second, factored(4 * first * second - cross**2)]
