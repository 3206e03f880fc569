"""Runs that start where another ended."""

import math
from functools import partial

import numpy as np
import pytest
from covariances import losses

from spectral import HeavyBall, Problem, SpectralError, TorchSGD, after, risk, schedules, simulate

NOISES = ["additive", "gaussian", "rademacher"]
close = partial(pytest.approx, rel=1e-12, abs=0)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("momentum", "decay", "ema"), [(0, 0, 0), (0.5, 0.125, 0.75)])
def test_three_tasks_against_the_full_covariance(noise, momentum, decay, ema):
    stages = [
        ([0.25, 0.1, 0.2], [1, 0.25, 0], [1, -2, 3], [0.5, 0, 2], [1, 1, 1]),
        ([0.1, 0.3], [0, 1, 0.5], [2, 0, 3], [0.25, 1, 0], [1, 0, 2]),
        ([0.2, 0.2], [0.5, 0.5, 1], [0, 1, -1], [1, 1, 1], [3, 2, 1]),
    ]
    start, method = [0.5, 1, -1], TorchSGD(momentum=momentum, weight_decay=decay)
    expected = losses(stages, start, noise=noise, momentum=momentum, decay=decay, ema=ema)
    run = (
        Problem([1, 1, 1], 0, start=start, noise_variance=1, noise=noise),
        schedules.constant(1, 0),
    )
    for (rates, *columns), values in zip(stages, expected, strict=True):
        names = "eigenvalues", "target", "noise_eigenvalues", "test_eigenvalues"
        problem = after(*run, method, ema=ema or None, **dict(zip(names, columns, strict=True)))
        run = problem, schedules.from_rates(rates)
        found = risk(*run, method, ema=ema or None)
        assert [found.total, found.test_loss] == close([float(x) for x in values])


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("variance", [0, 0.3])
def test_two_runs_of_sgd_are_one(noise, variance):
    problem = Problem.power_law(1.5, 2, 200, noise_variance=variance, noise=noise, test_exponent=1)
    first, second = schedules.cosine(0.3, 150), schedules.constant(0.1, 50)
    joined = risk(problem, schedules.from_rates(np.r_[first.rates(), second.rates()]))
    found = risk(after(problem, first), second)
    assert [found.total, found.test_loss] == close([joined.total, joined.test_loss], rel=1e-11)


def test_a_mode_keeps_its_digits_near_the_optimum_and_near_zero():
    none = schedules.constant(1, 0)
    learnt = after(Problem([1], [1], noise_variance=0), schedules.constant(0.4, 60))
    assert risk(learnt, none).total == close(0.6**120 / 2)
    slow = after(Problem([1e-14], [1], noise_variance=0), schedules.constant(0.5, 2), target=0)
    assert risk(slow, none).total == close(1e-14**3 / 2)


def test_a_long_run_with_momentum_is_handed_over_whole():
    problem = Problem.power_law(2, 2.5, 100, noise_variance=0.3).preconditioned(0.25)
    run = problem, schedules.cosine(0.1, 10**9), HeavyBall(0.9)
    assert risk(after(*run), schedules.constant(1, 0)).bias == close(risk(*run).total)


def test_the_new_problem_can_be_sampled_and_saved(tmp_path):
    problem = Problem([1, 0.1], [1, 2], noise_variance=2, weights=[1, 3], test_eigenvalues=1)
    tuned, schedule = (
        after(problem, schedules.constant(0.8, 30), target=1),
        schedules.constant(0.1, 3),
    )
    exact, sampled = risk(tuned, schedule), simulate(tuned, schedule, runs=4000)
    assert abs(sampled.test_loss - exact.test_loss) < 4 * sampled.test_standard_error
    tuned.save(tmp_path / "tuned.csv")
    again = Problem.from_file(tmp_path / "tuned.csv", noise_variance=2)
    assert risk(again, schedule).test_loss == close(exact.test_loss)


@pytest.mark.parametrize(
    ("problem", "given", "words"),
    [
        (Problem.power_law(2, 2, math.inf, noise_variance=1), {}, "every mode listed"),
        (Problem.from_data([[1.0], [2.0]], [1.0, 0.0]), {}, "on data"),
        (Problem([1, 2], 1, noise_variance=1), {"eigenvalues": [1]}, "has 2 modes"),
        (Problem([1, 2], 1, noise_variance=1), {"target": [1]}, "target has 1"),
        (Problem([100], 1, noise_variance=1), {}, "overflows"),
        (Problem([100], 1, noise_variance=1, noise="gaussian"), {}, "overflows"),
    ],
)
def test_refusals(problem, given, words):
    with pytest.raises(SpectralError, match=words):
        after(problem, schedules.constant(0.1, 1000), **given)
