"""Noise that depends on the iterate, and problems made from data."""

import itertools
import math
import tracemalloc

import numpy as np
import oracles
import pandas as pd
import pytest
from cases import assert_parts, initial_risk
from hypothesis import given
from hypothesis import strategies as st

import examples
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    largest_stable_lr,
    risk,
    risk_by_mode,
    risk_curve,
    schedules,
)

noises = st.sampled_from(["gaussian", "rademacher"])


def small_data(rows=6, features=3):
    random = np.random.default_rng(1)
    shapes = {"X": (rows, features), "y": rows, "X_test": (4, features), "y_test": 4}
    return {name: random.normal(size=shape) for name, shape in shapes.items()}


@given(
    noises.flatmap(lambda noise: examples.problems(-6, noise)),
    examples.short_stage_lists,
    examples.methods,
    st.data(),
)
def test_diagonal_models_match_plain_steps(engine, problem, stages, method, data):
    schedule = schedules.piecewise(stages)
    options = {
        "batch_size": 2,
        "average_last": data.draw(st.none() | st.integers(1, schedule.steps)),
    }
    exact = oracles.stepped_risk(problem, schedule.rates(), method, **options)
    result = risk(problem, schedule, method, engine=engine, **options)
    assert_parts(result, exact, problem, 1e-11)


@pytest.mark.parametrize("average_last", [None, 3])
def test_empirical_noise_is_the_mean_over_every_sequence_of_rows(average_last):
    data, rates, train, test = small_data(), [0.2, 0.1, 0.15, 0.05], [], []
    for rows in itertools.product(range(6), repeat=4):
        weights, buffer, iterates = np.zeros(3), 0, []
        for rate, row in zip(rates, rows, strict=True):
            buffer = 0.5 * buffer + data["X"][row] * (data["X"][row] @ weights - data["y"][row])
            iterates.append(weights := weights - rate * buffer)
        final = np.mean(iterates[-(average_last or 1) :], axis=0)
        train.append(np.mean((data["X"] @ final - data["y"]) ** 2) / 2)
        test.append(np.mean((data["X_test"] @ final - data["y_test"]) ** 2) / 2)
    result = risk(
        Problem.from_data(**data),
        schedules.from_rates(rates),
        TorchSGD(0.5),
        average_last=average_last,
    )
    assert result.noise == "empirical"
    assert (result.loss, result.test_loss) == pytest.approx(
        (np.mean(train), np.mean(test)), rel=1e-12
    )


@pytest.mark.parametrize("noise", ["additive", "gaussian", "rademacher"])
def test_testing_on_the_training_rows_gives_the_training_loss(noise):
    data = small_data()
    problem = Problem.from_data(
        data["X"], data["y"], X_test=data["X"], y_test=data["y"], noise=noise
    )
    curve = risk_curve(problem, schedules.cosine(0.1, 50), HeavyBall(0.5), average_last=20)
    np.testing.assert_allclose(curve.test_loss, curve.loss, rtol=1e-12)


def test_empirical_noise_on_all_sign_patterns_is_rademacher_noise():
    signs = np.array(list(itertools.product([-1, 1], repeat=4)))
    features = signs[:, :3] * np.sqrt([1, 0.3, 0.01])
    problem = Problem.from_data(features, features @ [1, -2, 3] + 0.5 * signs[:, 3])
    other, method = problem.with_noise("rademacher"), HeavyBall(0.8)
    assert problem.noise_variance == pytest.approx(0.25)
    schedule = schedules.step_decay(0.05, 600)
    assert_parts(risk(problem, schedule, method), risk(other, schedule, method), problem, 1e-11)
    # Pairs of modes can be unstable before any single one is, so empirical noise is no laxer.
    assert largest_stable_lr(problem, method) == pytest.approx(largest_stable_lr(other, method))


@pytest.mark.parametrize("rows", [3, 20], ids=["more features than rows", "more rows"])
def test_features_and_their_kernel_give_the_same_problem(rows):
    data = small_data(rows, 5)
    X, y, X_test = data["X"], data["y"], data["X_test"]
    problems = (
        Problem.from_data(**data),
        Problem.from_kernel(X @ X.T, y, K_test=X_test @ X.T, y_test=data["y_test"]),
    )
    first, second = (risk(problem, schedules.constant(0.05, 30)) for problem in problems)
    assert (first.total, first.test_loss) == pytest.approx(
        (second.total, second.test_loss), rel=1e-9
    )
    for problem in problems:
        assert initial_risk(problem) + problem.loss_floor == pytest.approx(np.mean(y**2) / 2)


def test_the_ntk_is_the_limit_of_a_wide_relu_layer():
    data, random = small_data(), np.random.default_rng(2)
    active = (data["X"] @ random.normal(size=(3, 400_000)) > 0).astype(float)
    kernel = data["X"] @ data["X"].T * (active @ active.T) / active.shape[1]
    problem = Problem.from_data(data["X"], data["y"], kernel="ntk")
    np.testing.assert_allclose(problem.eigenvalues, np.linalg.eigvalsh(kernel / 6)[::-1], rtol=0.02)


def test_test_columns_in_data_frames_are_matched_by_name():
    data, schedule = small_data(), schedules.constant(0.1, 5)
    X, X_test = (pd.DataFrame(data[name], columns=list("abc")) for name in ("X", "X_test"))
    shuffled = Problem.from_data(**data | {"X": X, "X_test": X_test[list("cab")]})
    assert risk(shuffled, schedule).test_loss == pytest.approx(
        risk(Problem.from_data(**data), schedule).test_loss
    )


def test_large_data_defaults_to_rademacher_noise():
    data = small_data(400, 250)
    assert Problem.from_data(data["X"], data["y"]).noise == "rademacher"


@pytest.mark.parametrize("noise", ["gaussian", "rademacher", "empirical"])
@pytest.mark.parametrize("method", [HeavyBall(), HeavyBall(0.7), TorchSGD(0.7, nesterov=True)])
def test_runs_diverge_just_past_the_largest_stable_rate(noise, method):
    problem = Problem.from_data(**small_data(), noise=noise)
    limit = largest_stable_lr(problem, method, batch_size=2)
    assert limit < largest_stable_lr(problem.with_noise("additive"), method)
    below, above = (
        risk_curve(
            problem, schedules.constant(limit * share, 3000), method, at=[2000, 3000], batch_size=2
        )
        for share in (0.98, 1.02)
    )
    assert (below.stable, above.stable) == (True, False)
    assert below.total[1] == pytest.approx(below.total[0], rel=1e-2)
    assert above.total[1] > 30 * above.total[0]
    assert f"{noise} noise" in above.notes[0]


def test_a_coupled_run_that_overflows_and_comes_back(engine):
    problem = Problem([1.0, 0.8], [1.0, 1.0], noise_variance=0.3, noise="gaussian")
    schedule = schedules.piecewise([(20, 150), (0.25, 2500)])
    exact = oracles.stepped_risk(problem, schedule.rates(), HeavyBall())
    curve = risk_curve(problem, schedule, at=[150, 2650], engine=engine)
    assert curve.variance[0] == math.inf
    assert curve.variance[1] == pytest.approx(float(exact[1]), rel=1e-11)


@pytest.mark.parametrize("noise", ["gaussian", "rademacher"])
@pytest.mark.parametrize(
    "method", [HeavyBall(0.5), HeavyBall(0.999)], ids=["smooth", "oscillating"]
)
def test_compression_keeps_the_coupled_promise(noise, method):
    random = np.random.default_rng(0)
    problem = Problem(
        10 ** random.uniform(-5, -1, 6000),
        random.normal(size=6000),
        noise_variance=0.3,
        noise=noise,
    )
    run = problem, schedules.cosine(0.5, 1000), method
    exact = risk(*run, batch_size=10**5, compress=False)
    assert_parts(risk(*run, batch_size=10**5), exact, problem, 1e-11)
    assert risk_by_mode(*run, batch_size=10**5).total.sum() == pytest.approx(exact.total, rel=1e-11)


def test_coupled_memory_does_not_grow_with_the_steps():
    problem, peaks = Problem.power_law(2, 2, 100, noise_variance=1, noise="gaussian"), []
    for steps in 10**5, 10**6, 10**12:
        tracemalloc.start()
        risk(problem, schedules.constant(0.1, steps), engine="numba")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_impossible_combinations_say_what_to_use():
    with pytest.raises(SpectralError, match="rademacher"):
        Problem([1.0], [1.0], noise_variance=1, noise="empirical")
    with pytest.raises(SpectralError, match="Use rademacher or additive noise"):
        risk(Problem.from_data(**small_data()), schedules.step_decay(0.1, 2**40))


@pytest.mark.parametrize(
    ("eigenvalues", "target", "weights", "noise_variance"),
    [
        ([1], 1e9, [1], 1),
        ([1], 1, [0.3], 1e-10),
        ([1, 1e-10], 1, [1, 1], 0),
        ([1e-9, 1], 1, [1, 1], 0),
    ],
)
def test_a_dominant_mode_does_not_cancel_the_rest_of_its_noise(
    engine, eigenvalues, target, weights, noise_variance
):
    problem = Problem(
        eigenvalues, target, weights=weights, noise_variance=noise_variance, noise="rademacher"
    )
    schedule = schedules.constant(0.1, 10)
    # A mode that is alone is left out of the whole total, which makes its noise additive.
    plain = problem.with_noise("additive") if len(eigenvalues) == 1 else problem
    exact = oracles.stepped_risk(plain, schedule.rates(), HeavyBall())
    assert_parts(risk(problem, schedule, engine=engine), exact, problem, 1e-11)


def test_correlated_test_rows_see_the_covariances_between_modes():
    signs = np.array(list(itertools.product([-1, 1], repeat=4)))
    X, X_test = signs[:, :3] * [1, 0.8, 0.5], np.array([[1, 1, 1], [2, 1.5, 2]])
    problem = Problem.from_data(X, X.sum(axis=1) + 0.1 * signs[:, 3], X_test=X_test, y_test=[3, 5])
    other, run = problem.with_noise("rademacher"), (schedules.constant(0.2, 10), HeavyBall(0.3))
    assert risk(other, *run).test_loss == pytest.approx(risk(problem, *run).test_loss, rel=1e-12)
    long = schedules.constant(0.1, 30_000)
    assert risk(other, long).test_loss == pytest.approx(risk(problem, long).test_loss, rel=1e-11)


@pytest.mark.parametrize("noise", ["additive", "gaussian"])
def test_a_mode_without_weight_does_not_set_the_stable_rate(noise):
    problem = Problem([100, 1], 1, weights=[0, 1], noise_variance=1, noise=noise)
    assert largest_stable_lr(problem) == largest_stable_lr(
        Problem([1], 1, noise_variance=1, noise=noise)
    )


def test_full_dampening_is_stable_at_any_rate():
    assert risk(
        Problem.from_data(**small_data()), schedules.constant(9, 10), TorchSGD(0.9, 1)
    ).stable


def test_too_many_modes_for_empirical_noise_are_named_as_the_cause(monkeypatch):
    monkeypatch.setattr("spectral.limits.EMPIRICAL_MODES", 2)
    problem = Problem.from_data(np.eye(3), np.ones(3), noise="empirical")
    with pytest.raises(SpectralError, match="limited to 2 modes"):
        risk(problem, schedules.constant(0.1, 5))
    with pytest.raises(SpectralError, match="limited to 2 modes"):
        largest_stable_lr(problem)


@pytest.mark.parametrize("noise", ["gaussian", "rademacher"])
def test_pairs_of_nodes_give_the_covariances_of_all_pairs_of_modes(noise):
    random, rank = np.random.default_rng(0), 150
    X = random.normal(size=(200, rank)) / np.arange(1, rank + 1) ** 0.25
    y, X_test = X.sum(axis=1), random.normal(size=(9, 1)) + random.normal(size=(9, rank)) / 9
    problem = Problem.from_data(
        X, y, X_test=X_test, y_test=np.ones(9), noise=noise, noise_variance=0.1
    )
    lam, (rows, labels), own = (
        problem.eigenvalues,
        problem.dataset.test,
        {"gaussian": 1, "rademacher": -1}[noise],
    )
    mean, moments = -problem.target, np.outer(problem.target, problem.target)
    for _ in range(40):
        level = np.outer(lam, lam) * moments
        np.fill_diagonal(
            level, lam * (0.1 + lam @ moments.diagonal() + own * lam * moments.diagonal())
        )
        mean, moments = (
            mean * (1 - 0.1 * lam),
            moments * np.outer(1 - 0.1 * lam, 1 - 0.1 * lam) + 0.01 * level / 2,
        )
    spread = np.mean(np.sum(rows @ (moments - np.outer(mean, mean)) * rows, axis=1))
    exact = (np.mean((rows @ (problem.target + mean) - labels) ** 2) + spread) / 2
    result = risk(problem, schedules.constant(0.1, 40), batch_size=2)
    assert result.test_loss == pytest.approx(exact, rel=1e-11)


def test_the_test_loss_of_nearly_collinear_features():
    data = small_data(20)
    data["X"][:, 2] = data["X"][:, 1] + 1e-9 * data["X"][:, 2]
    X, y, weights = data["X"], data["y"], np.zeros(3)
    for _ in range(50):
        weights = weights - 0.1 * X.T @ (X @ weights - y) / len(y)
    exact = np.mean((data["X_test"] @ weights - data["y_test"]) ** 2) / 2
    problem = Problem.from_data(**data, noise="additive", noise_variance=0)
    assert risk(problem, schedules.constant(0.1, 50)).test_loss == pytest.approx(exact, rel=1e-12)


def test_empirical_noise_with_almost_no_damping(engine):
    problem, method = Problem.from_data(**small_data(20)), HeavyBall(gap=1e-11)
    assert not risk(problem, schedules.constant(0.01, 20), method, engine=engine).stable
    # Energy is fed in proportion to the rate, and lost in proportion to the gap.
    limits = [largest_stable_lr(problem, x) / x.gap for x in (method, HeavyBall(gap=1e-7))]
    assert limits[0] == pytest.approx(limits[1], rel=1e-4)


def test_many_features_pass_over_the_rows_to_the_same_result(engine, monkeypatch):
    run = schedules.cosine(0.05, 40), TorchSGD(0.5, weight_decay=0.1)
    summed_once = risk(Problem.from_data(**small_data(20)), *run, ema=0.9)
    monkeypatch.setattr("spectral.calculator.noise.empirical._FEW_PAIRS", 0)
    result = risk(Problem.from_data(**small_data(20)), *run, ema=0.9, engine=engine)
    assert (result.total, result.test_loss) == pytest.approx(
        (summed_once.total, summed_once.test_loss), rel=1e-12
    )


def test_step_zero_needs_no_covariances(monkeypatch):
    monkeypatch.setattr("spectral.limits.EMPIRICAL_MODES", 1)
    rows, labels = np.diag([1.0, 2, 3]), np.array([1.0, -1, 2])
    problem = Problem.from_data(rows, labels, X_test=rows, y_test=labels, noise="rademacher")
    assert risk_curve(problem, schedules.constant(0.1, 9), at=[0]).test_loss == pytest.approx([1])
