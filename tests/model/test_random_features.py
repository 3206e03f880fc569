"""Random features, against contour integrals, matrices made by hand and the mean of many draws."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    classical_nesterov,
    risk,
    risk_curve,
    schedules,
    simulate,
)

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/random_features.json").read_text())
LAW = Problem.power_law(1.5, 2, 300, noise_variance=0.1, noise="gaussian")


@pytest.mark.parametrize("case", REFERENCE)
def test_the_limit_has_the_values_of_contour_integrals(case):
    source = Problem.power_law(
        case["a"], case["b"], case["dim"], noise_variance=case["noise_variance"], noise="gaussian"
    )
    curve = risk_curve(
        source.random_features(case["features"]),
        getattr(schedules, case["schedule"])(case["lr"], case["steps"]),
        HeavyBall(case["momentum"]),
        at=case["at"],
        batch_size=case["batch_size"],
    )
    assert curve.kind == "limit"
    assert curve.loss_floor == pytest.approx(case["floor"], rel=case["tolerance"])
    assert curve.loss == pytest.approx(case["floor_plus_risk"], rel=case["tolerance"])


@pytest.mark.parametrize("count", [100, 400])
def test_the_limit_is_near_the_mean_of_many_draws(count):
    def losses(seed):
        run = schedules.step_decay(0.1, 1024), HeavyBall(0.5)
        return risk_curve(LAW.random_features(count, seed), *run, at=[10, 100, 1024]).loss

    draws = np.array([losses(seed) for seed in range(40)])
    error = draws.std(axis=0) / math.sqrt(len(draws))
    assert (abs(losses(None) - draws.mean(axis=0)) < 3 * error + 0.02 * draws.mean(axis=0)).all()


@pytest.mark.parametrize("count", [5, 12, 30])
def test_a_draw_is_the_problem_of_its_matrix(count):
    source = Problem.power_law(1.5, 2, 12, noise_variance=0.1)
    matrix = np.random.default_rng(7).normal(0, count**-0.5, (12, count))
    seen, labels = (
        source.eigenvalues[:, None] ** 0.5 * matrix,
        source.eigenvalues**0.5 * source.target,
    )
    optimum = np.linalg.lstsq(seen, labels)[0]
    floor = np.sum((seen @ optimum - labels) ** 2) / 2
    by_hand = Problem.from_hessian(seen.T @ seen, optimum, noise_variance=0.1 + 2 * floor)
    run = schedules.cosine(0.1, 300), TorchSGD(0.5, weight_decay=0.01)
    result = risk(source.with_noise("gaussian").random_features(count, seed=7), *run)
    assert result.kind == "exact"
    assert result.loss_floor == pytest.approx(floor, rel=1e-12, abs=1e-25)
    assert result.total == pytest.approx(risk(by_hand.with_noise("gaussian"), *run).total, rel=1e-9)


def test_the_floor_acts_as_noise_in_sampled_training_on_the_features():
    source, random = (
        Problem.power_law(1.5, 2, 20, noise_variance=0, noise="gaussian"),
        np.random.default_rng(0),
    )
    matrix, roots = np.random.default_rng(3).normal(0, 0.5, (20, 4)), source.eigenvalues**0.5
    weights = np.zeros((20_000, 4))
    for _ in range(60):
        x = random.normal(size=(len(weights), 20)) * roots
        weights -= (
            0.1 * (np.vecdot(x @ matrix, weights) - x @ source.target)[:, None] * (x @ matrix)
        )
    losses = np.sum(((weights @ matrix.T - source.target) * roots) ** 2, axis=1) / 2
    expected = risk(source.random_features(4, seed=3), schedules.constant(0.1, 60)).loss
    assert losses.mean() == pytest.approx(expected, abs=4 * losses.std() / math.sqrt(len(losses)))


@pytest.mark.parametrize("count", [10, 99, 101, 400])
def test_equal_eigenvalues_give_the_law_of_marchenko_and_pastur(count):
    """Also for a decay of many e-folds, which only the lower edge survives."""
    from scipy.integrate import quad

    ratio = 100 / count
    low, high = (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2
    steps, lr = math.ceil(10 * high / low), 0.5 / high

    def density(x):
        return math.sqrt((high - x) * (x - low)) / (2 * math.pi * ratio * x)

    points = low * np.geomspace(1.01, 4, 9)
    bias = quad(
        lambda x: density(x) * (1 - lr * x) ** (2 * steps),
        low,
        high,
        points=points[points < high],
        epsabs=0,
    )[0]
    problem = Problem([1.0], 1, weights=[100], noise_variance=0).random_features(count)
    assert problem.loss_floor == pytest.approx(max(100 - count, 0) / 2)
    assert risk(problem, schedules.constant(lr, steps)).bias == pytest.approx(50 * bias, rel=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_any_listed_spectrum_has_the_transforms_that_its_equation_gives(seed):
    from scipy.optimize import brentq

    random = np.random.default_rng(seed)
    size = int(10 ** random.uniform(0.5, 4))
    values = 10 ** np.round(random.uniform(-8, 2, size), random.choice([0, 2, 12]))
    target, weights = random.standard_cauchy(size), random.choice([0.3, 1, 20], size)
    count = math.ceil(weights.sum() * 10 ** random.uniform(-2, 1))
    problem = Problem(values, target, weights=weights, noise_variance=0).random_features(count)
    for shift in np.geomspace(1e-9, 1e3, 7):
        kappa = brentq(
            lambda x: x * (1 - weights @ (values / (values + x)) / count) - shift,  # noqa: B023
            *(shift, 1e12),
            xtol=1e-300,
            maxiter=500,
        )
        seen, kept = problem.eigenvalues, weights * values / (values + kappa)
        own = problem.weights * seen / (seen + shift)
        assert own.sum() == pytest.approx(kept.sum(), rel=2e-5)
        assert own @ (seen * problem.target**2) == pytest.approx(
            kept @ (values * target**2), rel=2e-5
        )


@pytest.mark.parametrize("method", [HeavyBall(0.99), HeavyBall(gap=1e-3), classical_nesterov()])
def test_modes_that_oscillate_get_more_nodes(method):
    problem = LAW.with_noise("additive").random_features(100)
    run = schedules.constant(0.5, 512), method
    finest = problem.at_resolution(64)
    plain = Problem(finest.eigenvalues, finest.target, weights=finest.weights, noise_variance=0.1)
    curve, expected = (risk_curve(x, *run, at=[32, 256, 512]) for x in (problem, plain))
    assert curve.total == pytest.approx(expected.total, rel=1e-4)


@pytest.mark.parametrize(
    "source",
    [
        lambda dim: Problem.power_law(2.5, 3, dim, noise_variance=0),
        lambda dim: Problem.log_law(12, dim, noise_variance=0),
        lambda dim: Problem.exponential(dim, noise_variance=0),
    ],
)
def test_an_infinite_law_is_the_limit_of_its_listed_modes(source):
    listed = source(10**6)
    listed = Problem(listed.eigenvalues, listed.target, noise_variance=0)
    run = schedules.constant(0.5 / listed.largest_eigenvalue, 10**5)
    infinite, finite = (risk(x.random_features(6), run) for x in (source(math.inf), listed))
    assert infinite.loss == pytest.approx(finite.loss, rel=1e-4)


def test_the_floor_falls_as_a_power_of_the_count_up_to_the_largest():
    source = Problem.power_law(2, 2.4, math.inf, noise_variance=0)
    small, large = (source.random_features(count).loss_floor for count in (1e12, 1e15))
    assert large / small == pytest.approx(1000**-1.4, rel=1e-5)


def test_the_noise_can_be_chosen_before_or_after():
    early, late = LAW.random_features(50), LAW.with_noise("additive").random_features(50)
    assert late.noise_variance == early.with_noise("additive").noise_variance == 0.1
    assert late.with_noise("gaussian").noise_variance == early.noise_variance
    assert early.noise_variance == pytest.approx(0.1 + 2 * early.loss_floor)


def test_a_run_that_diverges_is_reported_as_unstable():
    assert not risk(LAW.random_features(50), schedules.constant(1.5, 300)).stable


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LAW.random_features(300), "as many as the rank"),
        (lambda: LAW.random_features(0), "count"),
        (lambda: LAW.random_features(2.5), "count"),
        (lambda: LAW.random_features(10, seed=-1), "seed"),
        (lambda: LAW.random_features(10**7, seed=0), "One draw is a matrix"),
        (lambda: LAW.with_noise("rademacher").random_features(10), "no meaning"),
        (lambda: LAW.random_features(10).with_noise("rademacher"), "no meaning"),
        (lambda: LAW.random_features(10).random_features(5, seed=0), "whole modes"),
        (lambda: Problem([1, 2], 1, start=2, noise_variance=0).random_features(1), "no start"),
        (lambda: Problem([0.0], 1, noise_variance=0).random_features(3), "see nothing"),
        (lambda: Problem.power_law(0.8, 2, math.inf, noise_variance=0).random_features(9), "a > 1"),
        (lambda: Problem.exponential(math.inf, noise_variance=0).random_features(900), "fewer"),
        (lambda: risk(LAW.random_features(10), schedules.constant(0.1, 5), digits=20), "seed"),
        (lambda: simulate(LAW.random_features(10), schedules.constant(0.1, 5)), "seed"),
    ],
)
def test_what_has_no_answer_is_refused(call, message):
    with pytest.raises(SpectralError, match=message):
        call()
