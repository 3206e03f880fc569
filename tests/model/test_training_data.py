"""Intercepts, losses, outputs and starts, against loops in the data's own coordinates."""

from itertools import product

import numpy as np
import pytest

from spectral import (
    Problem,
    SpectralError,
    TorchSGD,
    largest_stable_lr,
    risk,
    risk_by_mode,
    risk_gradient,
    schedules,
    simulate,
    tune,
)

NOISES = ["empirical", "additive", "gaussian", "rademacher"]


def table(rows, features, outputs, seed=0):
    """One feature is constant and one is zero in training, but not in the test rows."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)) / np.sqrt(features)
    X[:, :2] = 0, 0.5
    return {
        "X": X,
        "y": random.normal(size=(rows, outputs)),
        "X_test": random.normal(size=(5, features)),
        "y_test": random.normal(size=(5, outputs)),
        "start": random.normal(size=(features + 1, outputs)),
        "intercept": True,
    }


def momentum(t):
    return 0.5 + 0.3 / (1 + t)


def enumerated(data, variance, rates, decay, ema):
    """Every order of rows, from starts that have the right mean and covariance."""
    X, X_test = (np.c_[data[name], np.ones(len(data[name]))] for name in ("X", "X_test"))
    y, size = data["y"], data["start"].size
    draws = np.sqrt(variance * size) * np.r_[np.eye(size), -np.eye(size)]
    ends = []
    for order in product(range(len(X)), repeat=len(rates)):
        w = shown = data["start"] + draws.reshape(-1, *data["start"].shape)
        buffer = 0
        for t, (row, lr) in enumerate(zip(order, rates, strict=True)):
            gradient = 2 * X[row, :, None] * (X[row] @ w - y[row])[:, None] / y.shape[1]
            buffer = momentum(t) * buffer + gradient + decay * w
            w = w - lr * buffer
            shown = ema * shown + (1 - ema) * w
        ends.append(shown)
    ends = np.array(ends)
    variance = np.mean((X @ (ends - ends.mean(axis=0))) ** 2)
    return np.mean((X @ ends - y) ** 2), np.mean((X_test @ ends - data["y_test"]) ** 2), variance


@pytest.mark.parametrize("shape", [(5, 4, 1), (5, 4, 3), (3, 6, 2), (24, 28, 2)])
@pytest.mark.parametrize(("variance", "decay"), [(0, 0), (0.3, 0), (0, 0.4), (0.3, 0.4)])
def test_every_order_of_rows(shape, variance, decay):
    data, rates = table(*shape), [0.2, 0.3, 0.1][: 2 if shape[0] > 9 else 3]
    problem = Problem.from_data(**data, loss="mse", start_variance=variance)
    method = TorchSGD(momentum, weight_decay=decay)
    found = risk(problem, schedules.from_rates(rates), method, ema=0.3, engine="numpy")
    expected = enumerated(data, variance, rates, decay, 0.3)
    assert (found.loss, found.test_loss, found.variance) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("decay", [0, 0.2])
@pytest.mark.parametrize("started", [False, True])
def test_outputs_add_up_as_one_problem_each(noise, decay, started):
    data = table(12, 5, 3)
    data["start"] *= started
    options = {"noise": noise, "start_variance": 0.1 * started}

    def results(scale, **changes):
        problem = Problem.from_data(**data | changes, **options)
        method = TorchSGD(0.5, weight_decay=decay / scale)
        run = problem, schedules.from_rates(scale * np.linspace(0.1, 0.02, 12)), method
        whole, modes = risk(*run, batch_size=2), risk_by_mode(*run, batch_size=2)
        assert modes.total.sum() == pytest.approx(whole.total, rel=1e-10)
        slopes = scale * risk_gradient(*run, batch_size=2)
        return np.r_[whole.loss, whole.test_loss, modes.bias, modes.variance, slopes]

    each = [results(1, **{x: data[x][:, k] for x in ("y", "y_test", "start")}) for k in range(3)]
    assert results(3) == pytest.approx(np.mean(each, axis=0), rel=1e-9)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("power", [0, 0.3])
def test_sampled_runs_agree(noise, power):
    problem = Problem.from_data(**table(12, 5, 3), loss="mse", start_variance=0.5, noise=noise)
    run = problem.preconditioned(power), schedules.cosine(0.3, 12), TorchSGD(0.5, weight_decay=0.2)
    exact, sampled = risk(*run, batch_size=2), simulate(*run, batch_size=2, runs=8000)
    assert abs(sampled.total - exact.total) < 4 * sampled.standard_error
    assert abs(sampled.test_loss - exact.test_loss) < 4 * sampled.test_standard_error
    assert sampled.variance == pytest.approx(exact.variance, rel=0.1)


@pytest.mark.parametrize("noise", NOISES)
def test_mse_over_four_outputs_doubles_the_stable_rate(noise):
    data = table(12, 5, 4)
    one = Problem.from_data(data["X"], data["y"][:, 0], noise=noise)
    four = Problem.from_data(data["X"], data["y"], loss="mse", noise=noise)
    assert largest_stable_lr(four) == pytest.approx(2 * largest_stable_lr(one), rel=1e-6)


def test_tuning_finds_the_best_rate_from_a_random_start():
    data = table(12, 5, 2) | {"start": None}
    problem = Problem.from_data(**data, loss="mse", start_variance=1)
    method = TorchSGD(0.5, weight_decay=0.1)
    best = tune(problem, schedules.constant(0.1, 20), method)
    grid = [
        risk(problem, schedules.constant(x, 20), method).total for x in np.geomspace(0.01, 1, 9)
    ]
    assert best.risk.total <= min(grid)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": np.ones((2, 6))}, r"shape \(6, 2\)"),
        ({"y_test": np.ones(5)}, "y_test must have 2 columns"),
        ({"loss": "l1"}, "half-mse, mse"),
        ({"start_variance": -1}, "must not be negative"),
        ({"kernel": "ntk"}, "takes no start"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(SpectralError, match=message):
        Problem.from_data(**table(12, 5, 2) | changes)
