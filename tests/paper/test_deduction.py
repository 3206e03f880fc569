"""The rules of proof let through what follows, and nothing else."""

import random
from itertools import product

import pytest
import sympy
from sympy import Eq, Rational, exp, sqrt

from spectral.paper.claims import (
    Fact,
    Finding,
    Verdict,
    claim,
    hypothesis,
    momentum_matrix,
    naturals,
    nonnegatives,
    positivity,
    reals,
    sequences,
    units,
)
from spectral.paper.claims.facts import Ground, PerMode, Total, definition, total, trusted
from spectral.paper.claims.notation import ERROR, RISK, either
from spectral.paper.claims.positivity import follows
from spectral.theory import smt

Z, N, (R, S), K = units("z"), nonnegatives("n"), reals("r s"), naturals("k")
T, A, B = sympy.symbols("T a b", positive=True)
X, Y = PerMode("x", nonnegative=True), sequences("y")
BELOW = sympy.Dummy("v", negative=True)
SMALL, LARGE = hypothesis("Small.", X <= 1), hypothesis("Large.", T >= 2)
HALVES = hypothesis("It halves.", Eq(Y(0), 1), Eq(Y(K + 1), Y(K) / 2))


@claim("square", Verdict.PROVED, "A square is smaller.", SMALL)
def square(proof):
    proof.states("{}", proof.show("", X**2 <= X, SMALL))
    return proof.proved("")


def run(steps, *hypotheses):
    @claim("trial", Verdict.PROVED, "Anything.", *hypotheses)
    def trial(proof):
        steps(proof)
        return proof.proved("It passed.")

    return trial.run()


def supposing(condition, steps):
    def inside(proof):
        with proof.suppose(condition):
            steps(proof)

    return inside


def bounded(term):
    """A true fact about a term where n ≥ 1, which must not show that n > 0 everywhere."""
    return lambda p: p.show("", N > 0, p.show("", term <= 1 + T, given=N >= 1))


def halving(goal, **more):
    return lambda p: p.induction("", K, goal, base=[HALVES], step=[HALVES], **more)


SOUND = {
    "a range": lambda p: p.show("", Z**2 <= Z),
    "a hypothesis": lambda p: p.show("", X**2 <= X, SMALL),
    "an instance": lambda p: p.show(
        "", T**-2 <= 1 / T, p.show("", Z**2 <= Z).at({Z: 1 / T}), LARGE
    ),
    "cases": lambda p: p.show("", sympy.Min(R, S) <= (R + S) / 2),
    "induction": halving(Eq(Y(K), 2**-K)),
    "induction up to a limit": halving(Y(K) >= Rational(1, 8), until=0),
    "a sum": lambda p: p.summed("", T * X**2 <= T * X, SMALL),
    "minors": lambda p: p.by_minors("", 2 * Z * R * S <= R**2 + S**2, (R, S)),
    "logarithms": supposing(A <= B, lambda p: p.by_logarithms("", T**A <= T**B, LARGE)),
    "a lemma": lambda p: p.show("", X**2 <= 1, *p.conclusion(square), SMALL),
    "a pole that induction is kept from": lambda p: p.induction(
        "", K, K / (T - 1) >= 0, base=[LARGE], step=[LARGE]
    ),
    "a pole in a case": lambda p: p.show("", either(N >= 1, 1 / N, 0) <= 1),
    "a guarded pole": lambda p: p.show("", 1 / N + N >= 2, given=N > 0),
}

UNSOUND = {
    "a false step": lambda p: p.show("", Z <= Z**2),
    "an expression and itself": lambda p: p.equal("", T * A, A * T),
    "the same, in order": lambda p: p.ordered("", R, R),
    "a hypothesis that is not cited": lambda p: p.show("", X**2 <= X),
    "one that is not listed": lambda p: p.show("", T >= 2, hypothesis("Larger.", T >= 3)),
    "trust that needs one": lambda p: p.trust("", T >= 2, by=[hypothesis("In words.")]),
    "a forged fact": lambda p: p.show("", T >= 2, Fact(Ground.PROOF, "", (T >= 3,))),
    "a forgotten condition": lambda p: p.show("", R >= 0, p.show("", R >= 0, given=R >= 1)),
    "an instance out of range": lambda p: p.show("", T**2 <= T, p.show("", Z**2 <= Z).at({Z: T})),
    "an instance of a quantity": lambda p: p.show("", A >= 2, LARGE.at({T: A})),
    "a fraction for a count": lambda p: p.show("", T >= 2, LARGE, HALVES.at({K: N})),
    "an instance at a pole": lambda p: p.show("", N > 0, p.show("", R**2 + 1 > R).at({R: 1 / N})),
    "a pole": lambda p: p.show("", 1 / N + N >= 2),
    "a pole that cancels": lambda p: p.equal("", (R**2 - 1) / (R - 1), R + 1),
    "a pole in a function": lambda p: p.show("", exp(1 / R) * Z <= exp(1 / R)),
    "a pole that the first case hides": lambda p: p.induction("", K, K / N >= 0),
    "a pole in a case of a cited fact": bounded(either(T > T / (1 + T), 1 / N, 0)),
    "a pole in a cited minimum": bounded(sympy.Min(1 / N, T)),
    "a pole in a cited modulus": bounded(abs(1 / N - 1)),
    "cases that leave some out": lambda p: p.show(
        "", Z * (x := sympy.Piecewise((R, R > 1))) ** 2 <= x**2
    ),
    "a function with no real value": lambda p: p.show("", (x := sympy.asin(R)) ** 2 + 1 >= x),
    "an instance out of another range": lambda p: p.show(
        "", T <= 1, p.show("", sympy.Min(-BELOW, T) + Z >= Z**2).at({BELOW: T, Z: 0})
    ),
    "induction that skips a case": lambda p: p.induction(
        "", (i := sympy.Dummy(integer=True, positive=True)), i * (i - 2) >= 0
    ),
    "logarithms that cancel": supposing(
        [R <= -1, S <= -1], lambda p: p.by_logarithms("", R * sqrt(S / R) / sqrt(R * S) >= 1)
    ),
    "a mode for a constant in a name": lambda p: p.show(
        "", Eq((f := p.let("f", Total(sympy.Min(N, X)), N))(X), Total(X)), f
    ),
    "a float": lambda p: p.show("", Z / 2 <= 0.9 * Z),
    "two symbols of one name": lambda p: p.show("", units("z") <= Z),
    "two sequences of one name": lambda p: p.show("", sequences("y")(0) >= 1, HALVES),
    "a false first case": halving(Y(K) <= Rational(1, 2)),
    "a false next case": halving(Y(K) >= Rational(1, 8)),
    "a false second case": halving(Y(K) >= 1 - K * (K - 1), depth=2),
    "induction on what is supposed": supposing(K <= 0, halving(Y(K) >= 1)),
    "induction on the reals": lambda p: p.induction("", N, N * (N - 1) >= 0),
    "a sum over some modes": supposing(X <= T, lambda p: p.summed("", X**2 <= T * X)),
    "a strict sum": lambda p: p.summed("", X < 2, SMALL),
    "a mode for a constant": lambda p: p.summed("", sympy.Min(N, X) <= X).at({N: X}),
    "an indefinite form": lambda p: p.by_minors("", 3 * Z * R * S <= R**2 + S**2, (R, S)),
    "a negative form": lambda p: p.by_minors("", R**2 + S**2 <= Z * R**2, (R, S)),
    "no form": lambda p: p.by_minors("", R**4 <= R**2 + S**2, (R, S)),
    "powers of a small base": supposing(A <= B, lambda p: p.by_logarithms("", T**A <= T**B)),
    "the logarithm of 0": lambda p: p.by_logarithms("", X < 2 * X),
    "a name out of its range": lambda p: p.show("", (f := p.let("f", 2 * N, N))(R) <= 2 * R, f),
    "a name with a free variable": lambda p: p.let("f", R + S, R),
    "stating a hypothesis": lambda p: p.states("{}", SMALL),
    "stating trust": lambda p: p.states("{}", p.trust("", T >= 3)),
    "stating something else": lambda p: p.states("All is well.", p.show("", Z**2 <= Z)),
    "stating braces": lambda p: p.states("All is well{{}}", p.show("", Z**2 <= Z)),
    "only a case": lambda p: p.certify("", True),
    "only a measurement": lambda p: p.measure("", True),
}


@pytest.mark.parametrize("name", SOUND)
def test_what_follows_is_proved(name):
    result = run(SOUND[name], SMALL, LARGE, HALVES)
    assert result.verdict is Verdict.PROVED, result.summary


@pytest.mark.parametrize("name", UNSOUND)
def test_what_does_not_follow_is_not(name):
    assert run(UNSOUND[name], SMALL, LARGE, HALVES).evidence[-1].kind == "failed"


F, G, SIZE = *sequences("f g"), sequences("s", nonnegative=True)
NO_DEFINITIONS = {
    "of a quantity": [Eq(RISK, 0)],
    "of the notation's sequence": [Eq(ERROR(K), 0)],
    "of what a hypothesis is about": [Eq(Y(0), T)],
    "by an inequality": [F(K) >= T],
    "twice": [Eq(F(0), T), Eq(F(0), 1)],
    "in cases that overlap": [Eq(F(K + 1), T), Eq(F(2), 1)],
    "in cases that overlap at other values": [Eq(F(K + 1), T), Eq(F(K + 2), 1)],
    "by itself": [Eq(F(K), F(K) + T)],
    "in a circle": [Eq(F(K), G(K) + T), Eq(G(K), F(K))],
    "by later values": [Eq(SIZE(K), SIZE(K + 1) + 1)],
    "with a free variable": [Eq(F(0), R)],
    "at a place that repeats": [Eq(F(R**2), R)],
    "at a quantity": [Eq(F(T), 0), Eq(F(A), 1)],
    "at a pole": [Eq(F(0), 1 / N)],
    "at a quantity's pole": [Eq(F(0), 1 / X)],
    "against its sign": [Eq(SIZE(0), 1 - T)],
}


def defining(*equations):
    return lambda p: p.show("", Z**2 <= Z, definition("", equations))


@pytest.mark.parametrize("name", NO_DEFINITIONS)
def test_a_definition_may_not_say_more(name):
    assert "is no definition" in run(defining(*NO_DEFINITIONS[name]), HALVES).summary


def test_a_name_has_one_definition_and_no_circle():
    def again(proof):
        defining(Eq(proof.let("h", R + T, R)(0), 1))(proof)

    def circle(proof):
        defining(Eq(F(R), proof.let("h", F(R) + T, R)(R)))(proof)

    assert "conflicts with" in run(again).summary
    assert "circle" in run(circle).summary


def test_definitions_come_with_a_lemma_and_with_those_that_it_uses():
    doubles = definition("", Eq(F(0), 1), Eq(F(K + 1), 2 * F(K)))

    @claim("grows", Verdict.PROVED, "")
    def grows(proof):
        proof.states("{}", proof.induction("", K, F(K) >= 1, base=[doubles], step=[doubles]))
        return proof.proved("")

    @claim("positive", Verdict.PROVED, "")
    def positive(proof):
        proof.states("{}", proof.show("", F(K) > 0, *proof.conclusion(grows)))
        return proof.proved("")

    def after(other):
        return lambda p: p.show("", F(0) > 0, p.conclusion(positive)[0].at({K: 0}), other)

    def before(proof):
        defining(Eq(F(0), T))(proof)
        proof.conclusion(positive)

    assert positive.run().remark == " (0 steps on trust.)"
    assert run(after(doubles)).as_expected
    assert "conflicts with f(0) = 1" in run(after(definition("", Eq(F(0), T)))).summary
    assert "conflicts with f(0) = T" in run(before).summary


@pytest.mark.parametrize(
    ("formulas", "case"),
    [
        ([T >= 5, T <= 3], {}),
        ([T + 1 <= 1 / (1 + T)], {}),
        ([Z >= Rational(1, 2)], {}),
        ([Y(K) >= 1, Y(0) <= 0], {}),
        ([Y(K) >= 1, Y(7) <= 0], {K: 7}),
    ],
)
def test_hypotheses_that_contradict_each_other_prove_nothing(formulas, case):
    first, *rest = (hypothesis("", formula) for formula in formulas)
    result = run(lambda p: p.show("", Z**2 <= Z, first.at(case)), first, *rest)
    assert result.verdict is Verdict.UNCHECKED
    assert "contradict each other" in result.summary


def test_a_hypothesis_may_leave_out_0():
    size = sympy.Dummy("v", positive=True)
    falls = hypothesis("", Y(size) <= 1 / size, Eq(Y(size + 1), Y(size) / size))
    guarded = hypothesis("", Eq(F(N), 1 / N), given=N > 0)
    assert run(lambda p: p.show("", Y(2) <= 1, falls.at({size: 2})), falls, guarded).as_expected


def test_a_verdict_that_is_returned_by_hand_needs_a_proof_too():
    forged = claim("forged", Verdict.PROVED, "Anything.")(lambda _: Finding(Verdict.PROVED, ""))
    assert forged.run().verdict is Verdict.UNCHECKED


def test_a_lemma_needs_its_hypotheses():
    tiny = hypothesis("Tiny.", X <= Rational(1, 2))
    assert run(lambda p: p.conclusion(square, tiny), tiny).as_expected
    assert "does not follow that x ≤ 1" in run(lambda p: p.conclusion(square)).summary
    # They are about every mode, so it is not enough that one mode meets them.
    assert not run(supposing(X <= 1, lambda p: p.conclusion(square))).as_expected


def test_a_step_that_z3_cannot_decide_is_not_called_false(monkeypatch):
    monkeypatch.setattr(smt, "implies", lambda *_, **__: smt.Answer("unknown", None, "z3 gave up"))
    summary = run(lambda p: p.show("Hard.", R**4 + 7 > 5 * R)).summary
    assert "Hard. As z3 gave up, it is open whether" in summary


def test_a_verdict_shows_each_formula_and_its_reasons():
    known = trusted("Known.", T >= 3)
    result = run(lambda p: p.show("So.", T * X <= T**2 / 3, SMALL, known), SMALL)
    assert str(result.evidence[0]) == "S1 certified: So. ⟦x·T ≤ T²/3⟧ from H1, T1"
    assert result.trusted[0] == "Known. ⟦T ≥ 3⟧"
    assert result.formulas == (T * X <= T**2 / 3,)


def test_only_common_factors_leave_a_sum():
    assert total(T * (X + A * Y(0)) + 2) == T * (Total(X) + A * Total(Y(0))) + 2 * Total(1)


def test_a_claim_in_words_ends_on_its_last_steps():
    @claim("trace", Verdict.PROVED, "The trace of M lies in [0, 2].", "0 ≤ β ≤ 1", "0 ≤ x ≤ 1")
    def trace(proof, most=2):
        beta, x = positivity.units("beta x")
        proof.ordered("0 ≤ tr ≤ 2.", 0, momentum_matrix(beta, x).trace(), most)
        return proof.proved("It is linear in β and x.")

    assert (trace.run().verdict, trace.run(most=1).verdict) == ("proved", "unchecked")
    assert trace.run().trusted == ("The statement's words say no more than the formulas of S1.",)
    assert square.run().trusted == ()


def test_no_certificate_has_a_counterexample():
    draw, (u, v), w = random.Random(0), sympy.symbols("u v", nonnegative=True), sympy.Symbol("w")
    terms = [u, v, w, u * v, w**2, u - w, v / (1 + u), 1 / v, *map(sympy.S, (0, 1, 2))]
    grid = [Rational(x, 2) for x in (-2, 0, 1, 2, 5)]
    points = [dict(zip((u, v, w), x, strict=True)) for x in product(grid[1:], grid[1:], grid)]

    def relation(left):
        kind = draw.choice([sympy.Le, sympy.Ge, sympy.Lt, sympy.Gt, sympy.Eq])
        return kind(left, draw.choice(terms) + draw.choice(terms), evaluate=False)

    def holds(formula, point):
        sides = [side.xreplace(point) for side in formula.args]
        return all(side.is_Rational for side in sides) and bool(formula.func(*sides))

    certified = 0
    for _ in range(800):
        premises = [relation(draw.choice([u, v, w])) for _ in range(draw.randint(1, 3))]
        if follows(premises, goal := relation(draw.choice(terms))):
            certified += 1
            inside = (x for x in points if all(holds(premise, x) for premise in premises))
            assert all(holds(goal, x) for x in inside), (premises, goal)
    assert certified > 30
