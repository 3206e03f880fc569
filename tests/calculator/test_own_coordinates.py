"""Methods that depend on the coordinates, on data and on a dense Hessian."""

import pickle

import numpy as np
import pytest

from spectral import (
    Problem,
    SpectralError,
    TorchSGD,
    adagrad_norm,
    adamw,
    after,
    clipped_sgd,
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


@pytest.mark.parametrize("method", [sign_sgd(), clipped_sgd(1)])
def test_signs_and_clipping_are_left_to_sampling(method):
    with pytest.raises(SpectralError, match="use simulate"):
        risk(HESSIAN, SCHEDULE, method)
    assert simulate(HESSIAN, SCHEDULE, method).total < 1


def test_groups_of_a_linear_method_are_exact_and_may_diverge():
    run = from_data(), SCHEDULE, with_intercept(TorchSGD(weight_decay=1), weight_decay=0)
    assert (risk(*run).kind, risk(*run, shuffle=True).kind) == ("exact", "model")
    with pytest.raises(SpectralError, match="diverges"):
        risk(run[0], schedules.constant(5, 60), run[2])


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
