"""The exact values against really sampled runs."""

import numpy as np
import pytest
from scipy import stats

from spectral import (
    HeavyBall,
    Problem,
    TorchSGD,
    risk,
    risk_curve,
    schedules,
    simulate,
    simulate_curve,
)
from spectral.calculator.noise.draws import normals

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(12, 3)) * [1, 0.5, 0.2], RANDOM.normal(size=12)
SCHEDULE = schedules.cosine(0.15, 30, warmup=3)


@pytest.mark.parametrize("noise", ["additive", "gaussian", "rademacher", "empirical"])
@pytest.mark.parametrize(
    ("method", "average_last"),
    [
        (HeavyBall(0.8), None),
        (TorchSGD(0.8, dampening=0.3), 10),
        (TorchSGD(0.8, nesterov=True), None),
    ],
    ids=str,
)
def test_sampled_runs_agree(noise, method, average_last):
    run = Problem.from_data(X, Y, noise=noise), SCHEDULE, method
    options = {"batch_size": 2, "average_last": average_last}
    exact, sampled = risk(*run, **options), simulate(*run, runs=20_000, **options)
    assert sampled.standard_error < 0.015 * exact.total
    assert abs(sampled.total - exact.total) < 4 * sampled.standard_error
    assert sampled.variance == pytest.approx(exact.variance, rel=0.05)


def test_a_sampled_curve_with_weights():
    problem = Problem([1.0, 0.1], [1.0, 3.0], weights=[1, 4], noise_variance=0.3, noise="gaussian")
    at = [30, 0, 7]
    sampled = simulate_curve(problem, SCHEDULE, at=at, runs=5000)
    difference = abs(sampled.total - risk_curve(problem, SCHEDULE, at=at).total)
    assert (difference < 4 * sampled.standard_error + 1e-12).all()


def test_the_seed_decides_the_runs_and_divergence_is_infinite():
    problem = Problem([1.0], [1.0], noise_variance=1)
    first, again, other = (simulate(problem, SCHEDULE, seed=seed).total for seed in (1, 1, 2))
    assert first == again != other
    assert simulate(problem, schedules.constant(50, 1000), runs=2).total == np.inf


def test_the_normal_numbers_are_normal_and_independent():
    first, second = normals(np.random.default_rng(0), 2, 10**6)
    assert stats.kstest(first, "norm").pvalue > 0.01 < stats.kstest(second, "norm").pvalue
    assert abs(np.corrcoef(first**2, second**2)[0, 1]) < 4e-3
    assert np.mean(second**4) == pytest.approx(3, abs=0.04)
