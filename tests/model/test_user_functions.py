"""Functions of t and updates as users write them, against plain calls and plain forms."""

import math
import numbers
import sys
from collections import namedtuple
from contextlib import suppress
from fractions import Fraction
from itertools import count

import numpy as np
import pytest

from spectral import (
    HeavyBall,
    Problem,
    TorchSGD,
    risk,
    risk_curve,
    schedules,
    simulate,
    update_rule,
)
from spectral.errors import SpectralError

PROBLEM = Problem([1, 0.3, 0.01], [1, -2, 3], noise_variance=0.3)
SHORT = schedules.constant(0.1, 50)
State = namedtuple("State", "w u")


def looked_up(t):
    try:
        return {19995: 0.5}[t]
    except Exception:
        return 0.1


def suppressed(condition):
    def rate(t):
        with suppress(Exception):
            return 0.5 if condition(t) else 0.1
        return 0.1

    return rate


class Typed:
    def __call__(self, t):
        return 0.5 if type(t) is int and t == 19995 else 0.1


@pytest.mark.parametrize(
    "function",
    [
        looked_up,
        Typed(),
        suppressed(lambda t: t == 19995),
        suppressed(lambda t: t ^ 19995 == 0),
        lambda t: 0.5 if isinstance(t, numbers.Integral) and t == 19995 else 0.1,
        lambda t: 0.5 if hasattr(t, "bit_length") and t == 19995 else 0.1,
        lambda t: 0.5 if np.isscalar(t) and t == 19995 else 0.1,
        lambda t: 0.5 if f"{t}" == "19995" else 0.1,
    ],
)
def test_a_function_that_tells_a_symbol_from_a_number_is_called_plainly(function):
    schedule = schedules.formula(function, 20000)
    assert risk(PROBLEM, schedule).total == pytest.approx(0.025999, abs=1e-6)


def test_a_momentum_that_asks_for_an_int():
    method = HeavyBall(lambda t: 0.9 if not isinstance(t, int) or t != 19995 else 0.1)
    total = risk(PROBLEM, schedules.constant(0.1, 20000), method).total
    assert total == pytest.approx(0.049715, abs=1e-6)


def test_a_function_with_state_is_refused():
    calls, counter, random = [], count(), np.random.default_rng(0)

    def counting(t):
        calls.append(t)
        return 0.1 if len(calls) < 500 else 0.01

    for function in counting, lambda t: 0.1 * (next(counter) < 500), lambda t: random.random():
        with pytest.raises(SpectralError, match="different values for the same t"):
            schedules.formula(function, 2000)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: np.interp(t, [0, 1e3, 1e9], [0, 0.1, 0]),
        lambda t: 0.1 * 2.0 ** -int(math.log2(t + 1)),
        lambda t: np.clip(t / 1000, 0.01, 0.1),
        lambda t: np.where(t < 1000, t / 1e4, 0.1),
        lambda t: Fraction(1, 10) / (t + 1) * np.float64(2),
        lambda t: np.float64(0.1) / math.log(t + 2, 10),
    ],
)
def test_a_long_formula(function):
    at = [0, 1, 6, 7, 8, 999, 1000, 1001, 2**29 - 2, 2**29 - 1, 9 * 10**8]
    values = schedules.formula(function, 10**9).profile.at(np.array(at, np.uint64))
    np.testing.assert_allclose(values, [float(function(t)) for t in at], rtol=1e-12)


def test_stages_are_found_in_order_and_endless_jumps_are_refused():
    stages = schedules.formula(lambda t: [0.1, 0.1, 0.2][t // 10**9 % 3], 7 * 10**9).stages
    assert stages.rates.tolist() == [0.1, 0.2, 0.1, 0.2, 0.1]
    assert stages.counts.tolist() == [x * 10**9 for x in (2, 1, 2, 1, 1)]
    with pytest.raises(SpectralError, match="jumps too often"):
        schedules.formula(lambda t: [0.1, 0.2][t // 10**4 % 2], 2**40)


def by_name(s, gradient, lr):
    u = 0.9 * s.u + lr * gradient(s.w)
    return State(s.w - u, u)


def in_place(s, gradient, lr):
    s[1] *= 0.9
    s[1] += lr * gradient(s[0])
    s[0] -= s[1]
    return s


def by_key(s, gradient, lr):
    u = 0.9 * s["u"] + lr * gradient(s["w"])
    return {"u": u, "w": s["w"] - u}


def with_options(s, gradient, lr, betas=(0.5, 0.9), mode="a"):
    u = betas[mode == "a"] * s[1] + lr * gradient(s[0])
    return s[0] - u, u


@pytest.mark.parametrize(
    ("update", "start"),
    [
        (by_name, lambda w: State(w, 0)),
        (in_place, lambda w: [w, 0]),
        (by_key, lambda w: {"w": w, "u": 0}),
        (with_options, lambda w: (w, 0)),
    ],
)
@pytest.mark.parametrize("run", [risk, simulate])
def test_heavy_ball_in_other_words(update, start, run):
    total = run(PROBLEM, SHORT, update_rule(update, start=start)()).total
    assert total == pytest.approx(run(PROBLEM, SHORT, HeavyBall(0.9)).total, rel=1e-12)


def test_a_matrix_form_is_told_what_to_write():
    @update_rule(start=lambda w: (w, 0))
    def matrix(s, gradient, lr):
        return np.eye(2) @ np.array(s) + lr * np.array([-1, 1]) * gradient(s[0])

    with pytest.raises(SpectralError, match="row by row"):
        risk(PROBLEM, SHORT, matrix())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ema": lambda t: 2}, "ema must be at most 1"),
        ({"method": HeavyBall(lambda t: 1.5)}, "momentum must be above"),
        ({"method": HeavyBall(gap=lambda t: 0.1 - t / 100)}, "t = 49, momentum"),
        ({"method": HeavyBall([1.5] * 50)}, "momentum must be above"),
        ({"method": TorchSGD(0.9, weight_decay=lambda t: -1)}, "must not be negative"),
        ({"batch_size": lambda t: 1 + t / 2}, "1.5 at t = 1"),
    ],
)
def test_what_varies_is_checked(options, message):
    with pytest.raises(SpectralError, match=message):
        risk(PROBLEM, SHORT, **options)


def test_a_formula_is_not_stretched():
    longer = schedules.formula(lambda t: 1 / (1 + t), 100).with_steps(200)
    np.testing.assert_allclose(longer.rates(), 1 / np.arange(1, 201), rtol=1e-14)


def test_a_rule_that_keeps_state_or_draws_is_told_how_to_take_t():
    k, calls, generator = 0, [], np.random.default_rng(0)

    def counting(w, gradient, lr):
        nonlocal k
        k += 1
        return w - lr / k**0.5 * gradient(w)

    def late(w, gradient, lr):
        calls.append(None)
        return w - lr * (1 if len(calls) < 20 else 0.1) * gradient(w)

    def drawing(w, gradient, lr):
        return w - lr * generator.random() * gradient(w)

    def seldom(w, gradient, lr):
        return w - lr * (2 if np.random.default_rng().random() < 1e-3 else 1) * gradient(w)

    for update in counting, late, drawing, seldom:
        with pytest.raises(SpectralError, match=r"rule\(k=lambda t: t \+ 1\)"):
            risk(PROBLEM, SHORT, update_rule(update)())
    rule = update_rule(lambda w, gradient, lr, k: w - lr / k**0.5 * gradient(w))
    listed = schedules.from_rates(0.1 / np.sqrt(np.arange(1, 51)))
    advised = risk(PROBLEM, SHORT, rule(k=lambda t: t + 1))
    assert advised.total == pytest.approx(risk(PROBLEM, listed).total, rel=1e-13)


@pytest.mark.parametrize(("centre", "steps"), [(712340, 10**6), (3, 10**6), (2**45 + 7, 2**49)])
def test_a_narrow_peak_is_found(centre, steps):
    def bump(height):
        return schedules.formula(
            lambda t: 0.1 + height * math.exp(-(((t - centre) / 30) ** 2)), steps
        )

    assert bump(3).lr == pytest.approx(3.1, rel=1e-15)
    scaled = bump(3).with_lr(1).profile.at(np.array([centre], np.uint64))
    assert scaled == pytest.approx([1], rel=1e-15)
    with pytest.raises(SpectralError, match=f"not be negative, but it is -1e-05 at t = {centre}"):
        bump(-0.10001)
    method = HeavyBall(lambda t: 0.5 + 0.6 * math.exp(-(((t - centre) / 30) ** 2)))
    with pytest.raises(SpectralError, match="momentum must be above"):
        risk(PROBLEM, schedules.constant(0.1, steps), method)


def test_a_narrow_peak_makes_a_run_unstable():
    spike = schedules.formula(lambda t: 0.1 + 3 * math.exp(-(((t - 712340) / 30) ** 2)), 10**6)
    assert not risk_curve(PROBLEM, spike, at=[712360]).stable


class Cosine:
    __slots__ = ("steps",)

    def __init__(self, steps):
        self.steps = steps

    def share(self, t):
        return (1 + math.cos(math.pi * t / self.steps)) / 2

    def __call__(self, t):
        return 0.1 * self.share(t)


class Floored(Cosine):
    def __call__(self, t):
        return 0.01 + super().__call__(t)


FIRST_STEPS = range(1000)


@pytest.mark.parametrize(
    "shape",
    [
        lambda T: lambda t: 0.5 if t / T == 0.95 else 0.1,
        lambda T: lambda t: 0.5 if t / T >= 0.07 else 0.1,
        lambda T: lambda t: 0.5 if t * 0.1 == T * 0.03 else 0.1,
        lambda T: lambda t: 0.5 if t in range(1000) else 0.1,
        lambda T: lambda t: 0.5 if t in FIRST_STEPS else 0.1,
        lambda T: lambda t: 0.5 if t in range(1000, 10, -100) else 0.1,
        lambda T: lambda t: 0.1 * abs(2 * t / T - 1) ** 1.5,
        lambda T: lambda t: 0.1 * ((2 * t / T - 1) ** 2) ** 0.75,
        lambda T: lambda t: 0.1 * 0.999 ** (t // (T // 1000)),
        lambda T: lambda t: 0.1 * (t % 4 == 3),
        lambda T: lambda t: 0.01 if t < 1001 else [0.1, 0.2, 0.4][t // 2 % 3],
        lambda T: lambda t: 0.1 + 0.1 * math.cos(t / 1e4),
        Cosine,
        Floored,
        lambda T: Cosine(T).share,
    ],
)
def test_a_traced_function_means_what_plain_calls_return(shape):
    short, long = shape(200_000), shape(10**9)
    rates = schedules.formula(short, 200_000).rates()
    np.testing.assert_allclose(rates, list(map(short, range(200_000))), rtol=1e-9, atol=1e-11)
    marks = 0, 1000, 7 * 10**7, 3 * 10**8, 5 * 10**8, 95 * 10**7
    at = [t + after for t in marks for after in range(-4, 5) if t + after >= 0]
    values = schedules.formula(long, 10**9).profile.at(np.array(at, np.uint64))
    np.testing.assert_allclose(values, list(map(long, at)), rtol=1e-9, atol=1e-8)


def test_a_function_is_read_rightly_from_inside_a_debugger():
    found = []

    def debugger(*_):  # the interpreter traces nothing while its trace function runs
        found.append(schedules.formula(looked_up, 20000).lr)

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        (lambda: None)()
    finally:
        sys.settrace(before)
    assert found == [0.5]


def test_a_function_may_seed_a_generator_with_t():
    def jitter(t):
        return np.random.default_rng(t).random()

    assert schedules.formula(jitter, 300).rates().tolist() == list(map(jitter, range(300)))
