"""A batch size that is a function of t, against the same sizes listed as stages."""

import math
from itertools import groupby

import numpy as np
import pytest

import spectral
from spectral import HeavyBall, Problem, SpectralError, risk, schedules
from spectral.model.training import Training

PROBLEM = Problem.power_law(1.5, 2, 12, noise_variance=0.3)
METHOD = HeavyBall(0.5)
FUNCTIONS = {
    "line": lambda t: 1 + t,
    "square": lambda t: (2 + t) ** 2,
    "triangle": lambda t: 1 + t * (t + 1) / 2,
    "ramp": lambda t: min(1 + t, 700),
    "jump": lambda t: 2 if t < 1000 else 16,
    "doubling": lambda t: 2 ** (t // 500),
    "cycle": lambda t: 1 + t % 3,
    "root": lambda t: math.ceil(math.sqrt(1 + t)),
}


def listed(function, steps):
    return [(size, len(list(alike))) for size, alike in groupby(map(function, range(steps)))]


@pytest.mark.parametrize("noise", ["additive", "gaussian"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_its_listed_sizes(name, noise):
    function, shape = FUNCTIONS[name], schedules.constant(0.1, 1201)
    run = PROBLEM.with_noise(noise), shape, METHOD
    expected = risk(*run, batch_size=listed(function, 1201)).total
    assert risk(*run, batch_size=function).total == pytest.approx(expected, rel=2e-11, abs=0)
    assert Training(shape, METHOD, function).examples == sum(map(function, range(1201)))


def test_a_power_that_is_whole_at_every_step_is_listed():
    run = PROBLEM, schedules.constant(0.1, 40)
    expected = risk(*run, batch_size=[(2**t, 1) for t in range(40)]).total
    assert risk(*run, batch_size=lambda t: 2**t).total == pytest.approx(expected, rel=1e-12, abs=0)


def test_the_longest_run_is_not_listed():
    steps, one = 2**64, Problem([1.0], [1.0], noise_variance=1)
    shape, level = schedules.constant(0.5, steps), 1 / 6  # η/(2(2 − η)) over the last size
    for function in (
        *map(FUNCTIONS.get, ("line", "square", "ramp")),
        lambda t: 2 ** (10 * t // steps),
    ):
        found = risk(one, shape, batch_size=function).total
        assert found == pytest.approx(level / function(steps - 1), rel=1e-11, abs=0)
    assert Training(shape, METHOD, FUNCTIONS["line"]).examples == steps * (steps + 1) // 2


def test_a_long_formula_is_integrated_in_blocks():
    steps, one = 10**6, Problem([1.0], [0.0], noise_variance=1)
    t, lr = np.arange(steps), 3e-6
    expected = math.fsum(lr**2 / 2 * np.exp(2 * np.log1p(-lr) * (steps - 1 - t)) / (1 + t))
    found = risk(one, schedules.constant(lr, steps), batch_size=FUNCTIONS["line"])
    assert found.total == pytest.approx(expected, rel=1e-11, abs=0)
    assert found.work.blocks


SHORT = schedules.cosine(0.2, 30)
RANDOM = np.random.default_rng(0)
DATA = Problem.from_data(RANDOM.normal(size=(12, 3)), RANDOM.normal(size=12))
CALLS = {
    "curve": lambda **x: spectral.risk_curve(PROBLEM, SHORT, METHOD, **x).total,
    "features": lambda **x: risk(PROBLEM.random_features(5), SHORT, **x).total,
    "digits": lambda **x: float(risk(PROBLEM, SHORT, digits=20, **x).total),
    "shuffled": lambda **x: risk(DATA, SHORT, shuffle=True, **x).total,
    "simulate": lambda **x: spectral.simulate(DATA, SHORT, runs=4, **x).total,
    "gradient": lambda **x: spectral.risk_gradient(PROBLEM, SHORT, METHOD, **x),
    "stability": lambda **x: spectral.largest_stable_lr(DATA, steps=30, **x),
    "tune": lambda **x: spectral.tune(PROBLEM, SHORT, **x).risk.total,
    "optimal": lambda **x: spectral.optimal_schedule(PROBLEM, 30, stages=2, **x).best_linear,
}


@pytest.mark.parametrize("name", CALLS)
def test_every_function_of_a_run_takes_one(name):
    def size(t):
        return min(1 + t, 5)

    expected = CALLS[name](batch_size=listed(size, 30))
    assert CALLS[name](batch_size=size) == pytest.approx(expected, rel=1e-9)


def test_sampled_runs_agree():
    run, size = (PROBLEM.with_noise("gaussian"), SHORT, METHOD), lambda t: 1 + t // 4
    sampled = spectral.simulate(*run, runs=2000, seed=1, batch_size=size)
    assert abs(sampled.total - risk(*run, batch_size=size).total) < 4 * sampled.standard_error


def test_runs_of_other_lengths():
    size = FUNCTIONS["line"]
    found = spectral.steps_to_target(PROBLEM, SHORT, target=0.02, batch_size=size)
    (steps,) = found.steps
    assert found.examples == (steps * (steps + 1) // 2,)
    assert found.columns()["batch_size"] == ["f(t)"]
    assert spectral.tune(PROBLEM, SHORT.with_steps(steps - 1), batch_size=size).least > 0.02
    finals = spectral.final_risks(PROBLEM, SHORT, steps=[30], batch_size=lambda _: size)
    assert finals.total[0] == risk(PROBLEM, SHORT, batch_size=size).total


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t: 2.5, "2.5 at t = 0.*Round it"),
        (lambda t: (1 + t) ** 0.5, "at t = 1,.*Round it"),
        (lambda t: 1 + t * (t - 1) / 4, "1.5 at t = 2"),
        (lambda t: 4 if t < 10**9 else 4.5, "4.5 at t = 1000000000"),
        (lambda t: t, "at t = 0.*1 or more"),
        (lambda t: (t - 10**6) ** 2, "at t = 1000000,.*1 or more"),
        (lambda t: (t - 10**6) ** 2 * (t + 1) - 2, "-2.0 at t = 1000000,"),
        (lambda t: t % 2, "at t = 0.*1 or more"),
    ],
)
def test_a_size_is_whole_and_positive(function, message):
    with pytest.raises(SpectralError, match=message):
        risk(PROBLEM, schedules.constant(0.1, 2**40), batch_size=function)
