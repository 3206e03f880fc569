"""Methods that depend on the coordinates, on data and on a dense Hessian."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from spectral import (
    Problem,
    SpectralError,
    TorchSGD,
    adagrad_norm,
    adamw,
    after,
    clipped_sgd,
    largest_stable_lr,
    risk,
    risk_curve,
    schedules,
    sign_sgd,
    simulate,
    simulate_curve,
    with_intercept,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 4)) @ RANDOM.normal(size=(4, 4)) * [1, 0.5, 0.2, 0.1]
Y = X @ RANDOM.normal(size=(4, 2)) + 1 + RANDOM.normal(size=(80, 2)) / 2
START = RANDOM.normal(size=(5, 2)) / 3
SCHEDULE, AT = schedules.cosine(0.03, 60), [0, 7, 30, 60]


def from_data(**options):
    options = {"start": START, "start_variance": 0.05, "intercept": True} | options
    return Problem.from_data(X[:60], Y[:60], X_test=X[60:], y_test=Y[60:], loss="mse", **options)


@pytest.mark.parametrize("noise", ["empirical", "gaussian", "rademacher", "additive"])
def test_equal_groups_give_the_exact_result(noise):
    problem, method = from_data(noise=noise), TorchSGD(0.8, 0.2, weight_decay=0.1)
    options = {"at": AT, "batch_size": 3, "ema": 0.7, "engine": "numpy"}
    exact = risk_curve(problem, SCHEDULE, method, **options)
    found = risk_curve(problem, SCHEDULE, with_intercept(method), **options)
    assert found.kind == "exact"
    for name in "bias", "variance", "test_loss":
        assert getattr(found, name) == pytest.approx(getattr(exact, name), rel=1e-10, abs=1e-13)
    assert (abs(found.total - exact.total) <= found.error + exact.error).all()


@pytest.mark.parametrize(
    ("method", "lr", "noise", "options"),
    [
        (adamw(), 0.03, None, {}),
        (adamw(), 0.03, "gaussian", {"average_last": 20, "batch_size": 32}),
        (adagrad_norm(1), 0.3, None, {"shuffle": True, "drop_last": True}),
        (with_intercept(adamw(weight_decay=1), weight_decay=0), 0.03, None, {"shuffle": True}),
        (with_intercept(TorchSGD(0.5), lr_factor=3), 0.03, None, {"shuffle": True, "ema": 0.9}),
    ],
)
def test_data_agree_with_sampled_runs(method, lr, noise, options):
    run = from_data(noise=noise), SCHEDULE.with_lr(lr), method
    options = {"at": AT, "batch_size": 8} | options
    found = risk_curve(*run, **options)
    sampled = simulate_curve(*run, runs=1000, **options)
    assert found.kind == "model"
    assert found.loss == pytest.approx(sampled.loss, rel=0.03)
    assert found.test_loss == pytest.approx(sampled.test_loss, rel=0.03)


def test_a_hessian_is_used_in_its_own_coordinates():
    hessian, optimum, w = X.T @ X / len(X), np.arange(4.0), START[:4, 0]
    problem = Problem.from_hessian(hessian, optimum, start=w, noise_variance=0)
    state, method = adamw.start(w), adamw()
    for lr in SCHEDULE.rates():
        state = adamw.update(state, lambda w: hessian @ (w - optimum), lr)
    real = (state[0] - optimum) @ hessian @ (state[0] - optimum) / 2
    assert risk(problem, SCHEDULE, method).total == pytest.approx(real, rel=1e-9)
    assert simulate(problem, SCHEDULE, method, runs=2).total == pytest.approx(real, rel=1e-9)


def test_a_diagonal_hessian_is_its_spectrum():
    values, optimum, noise = [0.1, 1, 0.4], [2, -1, 1], {"noise_variance": 1, "noise": "gaussian"}
    problems = (
        Problem(values, optimum, **noise),
        Problem.from_hessian(np.diag(values), optimum, **noise),
    )
    plain, dense = (risk(x, SCHEDULE, adamw(), batch_size=16).total for x in problems)
    assert dense == pytest.approx(plain, rel=1e-3)  # a spectrum leaves out the modes' covariances


def test_a_feature_that_only_test_rows_have_never_moves():
    rows, test = np.c_[X[:, :2], np.zeros(80), X[:, 2:]], np.eye(5)[2:3]
    problem = Problem.from_data(rows, Y[:, 0], X_test=test, y_test=[1])
    assert risk(problem, SCHEDULE, adamw(), batch_size=8).test_loss == 0.5
    assert risk(problem, SCHEDULE, sign_sgd(), batch_size=32).test_loss == 0.5
    assert simulate(problem, SCHEDULE, sign_sgd(), runs=2).test_loss == 0.5


def test_large_data_keep_the_noise_of_their_rows():
    rows = np.random.default_rng(1).normal(size=(1100, 100))
    run = schedules.constant(0.001, 1), adamw()
    problem = Problem.from_data(rows, rows[:, 0])
    assert (problem.noise, risk(problem, *run, batch_size=64).noise) == ("rademacher", "empirical")
    assert risk(problem.with_noise("additive"), *run).noise == "additive"


def test_the_intercept_follows_what_it_does_not_set():
    method = with_intercept(adamw(), weight_decay=0).replace(beta1=0.5, intercept_lr_factor=2)
    assert method == with_intercept(adamw(0.5), weight_decay=0, lr_factor=2)
    assert pickle.loads(pickle.dumps(method)) == method


HESSIAN = Problem.from_hessian([[2, 1], [1, 2]], [1, 0], noise_variance=1)
REFUSALS = {
    "a kernel": (Problem.from_kernel(X @ X.T, Y), adamw()),
    "kernel or": (Problem.from_data(X, Y, kernel="ntk"), sign_sgd()),
    "preconditioned": (from_data().preconditioned(0.5), adamw()),
    "preconditioned problem": (HESSIAN.preconditioned(0.5), adamw()),
    "an earlier run": (after(HESSIAN, SCHEDULE, engine="numpy"), adamw()),
    "intercept=True": (Problem.from_data(X, Y), with_intercept(TorchSGD(), lr_factor=2)),
    "this problem has none": (Problem([1], [1], noise_variance=1), with_intercept(adamw())),
}


@pytest.mark.parametrize("function", [risk, simulate])
@pytest.mark.parametrize("cause", REFUSALS)
def test_missing_coordinates_are_refused(cause, function):
    problem, method = REFUSALS[cause]
    with pytest.raises(SpectralError, match=cause):
        function(problem, SCHEDULE, method)


@pytest.mark.parametrize(
    ("method", "lr", "noise", "options"),
    [
        (sign_sgd(), 0.02, None, {"shuffle": True, "ema": 0.8}),
        (sign_sgd(), 0.02, "gaussian", {"batch_size": 1}),
        (clipped_sgd(0.5), 0.05, None, {"batch_size": 16}),
    ],
)
def test_signs_and_clipping_agree_with_sampled_runs(method, lr, noise, options):
    run = from_data(noise=noise), SCHEDULE.with_lr(lr), method
    options = {"at": AT, "batch_size": 8} | options
    found, sampled = risk_curve(*run, **options), simulate_curve(*run, runs=2000, **options)
    assert found.total == pytest.approx(sampled.total, rel=0.05)
    assert found.test_loss == pytest.approx(sampled.test_loss, rel=0.03)


@pytest.mark.parametrize("method", [sign_sgd(), clipped_sgd(1)], ids=str)
def test_signs_and_clipping_on_a_diagonal_hessian_are_those_of_its_spectrum(method):
    values, noise = np.linspace(1, 0.1, 20), {"noise_variance": 1, "noise": "gaussian"}
    problems = Problem(values, 1, **noise), Problem.from_hessian(np.diag(values), [1] * 20, **noise)
    plain, dense = (risk(x, SCHEDULE, method, batch_size=2).total for x in problems)
    assert dense == pytest.approx(plain, rel=0.01)


def test_the_signs_of_two_coordinates_follow_the_arcsine_law():
    problem = Problem.from_hessian([[1, 0.9], [0.9, 1]], [0, 0], noise_variance=1)
    found = risk(problem, schedules.constant(1, 1), sign_sgd()).total
    assert found == pytest.approx(1 + 0.9 * 2 / np.pi * np.arcsin(0.9), rel=1e-9)


def test_groups_of_a_linear_method_are_exact_unless_they_are_shuffled():
    run = from_data(), SCHEDULE, with_intercept(TorchSGD(weight_decay=1), weight_decay=0)
    assert (risk(*run).kind, risk(*run, shuffle=True).kind) == ("exact", "model")
    assert not risk(*run).notes


@pytest.mark.parametrize("noise", ["empirical", "gaussian", "additive"])
@pytest.mark.parametrize("share", [0.99, 1.01])
def test_groups_are_stable_up_to_the_same_rate(noise, share):
    problem, method = from_data(noise=noise), TorchSGD(0.8, 0.2, weight_decay=0.1)
    schedule = schedules.cosine(share * largest_stable_lr(problem, method, batch_size=2), 5)
    found = risk(problem, schedule, with_intercept(method), batch_size=2)
    assert found.stable == (share < 1) == (not found.notes)


@pytest.mark.parametrize("shuffle", [False, True])
def test_groups_that_overflow_are_unstable(shuffle):
    run = from_data(), schedules.constant(1e6, 60), with_intercept(TorchSGD(), lr_factor=2)
    found = risk(*run, batch_size=8, shuffle=shuffle)
    assert (found.total, found.stable) == (np.inf, False)


def test_groups_say_when_plain_floats_fall_short():
    problem = Problem.from_data(X[:, :2], X[:, 0] + 1, intercept=True)
    run = problem, schedules.constant(0.2, 800)
    exact, found = (risk(*run, x, batch_size=16) for x in (TorchSGD(), with_intercept(TorchSGD())))
    assert 1e-11 * exact.total < abs(found.total - exact.total) < found.error
    assert "plain floats" in found.notes[0]


def test_groups_in_shuffled_epochs_follow_each_row():
    rows, labels = load_breast_cancer(return_X_y=True)
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    problem = Problem.from_data(rows[:320, :15], labels[:320], intercept=True)
    method = with_intercept(TorchSGD(0.9, weight_decay=0.05), weight_decay=0, lr_factor=2)
    run = problem, schedules.constant(0.01, 40), method
    options = {"at": [20, 40], "batch_size": 16, "shuffle": True}
    sampled = simulate_curve(*run, runs=4000, **options)
    assert risk_curve(*run, **options).total == pytest.approx(sampled.total, rel=0.04)


def test_a_run_that_the_closure_cannot_follow_is_refused():
    with pytest.raises(SpectralError, match="far off"):
        risk(from_data(), schedules.constant(0.3, 60), adamw(beta2=0.5))


def test_too_much_work_is_refused():
    with pytest.raises(SpectralError, match="past the limit"):
        risk(HESSIAN, schedules.constant(0.01, 10**9), adamw())


@pytest.mark.parametrize("changes", [{"lr_factor": -1}, {"lr_factor": None}, {"beta": 0.5}])
def test_bad_settings_for_the_intercept_are_refused(changes):
    with pytest.raises(SpectralError, match=next(iter(changes))):
        with_intercept(adamw(), **changes)
