"""Shuffled epochs, against every order of a few rows and against sampled runs."""

import json
from itertools import permutations, product

import numpy as np
import pytest
from shuffled_cases import BATCH, EPOCHS, SETTINGS, case, rows_of
from sklearn import datasets
from typer.testing import CliRunner

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    final_risks,
    largest_stable_lr,
    risk,
    risk_by_mode,
    risk_curve,
    risk_gradient,
    schedules,
    simulate,
    simulate_curve,
)
from spectral.cli.app import app
from spectral.model.noise import NOISE_MODELS

SIGNS, LABELS = np.array([1.0, -1, 1, 1, -1]) * 1.25, np.array([0.3, 2.0, -1.0, 4.0, 0.5])
"""Every row has the same curvature, so its noise does not depend on the iterate."""
TEST = np.array([0.5, 2.0]), np.array([1.0, -1.0])
HEAVY_TAILED = "Student t", "lognormal norms", "one outlier"
RATES, DECAY = [0.3, 0.1, 0.4, 0.2, 0.25], 0.1


def momentum(t):
    return 0.5 + 0.05 * t


def five_rows(noise):
    held_out = {"X_test": TEST[0][:, None], "y_test": TEST[1]}
    return Problem.from_data(SIGNS[:, None], LABELS, noise=noise, **held_out)


def regression(noise="empirical", rows=50):
    random = np.random.default_rng(0)
    features = random.standard_normal((rows + 20, 4)) * [1, 0.7, 0.5, 0.1]
    labels = features.sum(axis=1) + random.standard_normal(rows + 20)
    held_out = {"X_test": features[rows:], "y_test": labels[rows:]}
    return Problem.from_data(features[:rows], labels[:rows], noise=noise, **held_out)


def losses_over_all_orders(sizes, ema=None, average_last=None):
    """Training and test loss after each step. `sizes` has the batches of each of two epochs."""
    orders = np.array(list(product(permutations(range(5)), repeat=2)))
    batches = [
        rows
        for epoch, own in enumerate(sizes)
        for rows in np.split(orders[:, epoch], np.cumsum(own), axis=1)[:-1]
    ]
    w, buffer, shown, past, losses = np.zeros(len(orders)), 0, 0, [], []
    for t, (rate, rows) in enumerate(zip(RATES, batches, strict=True)):
        gradient = np.mean(SIGNS[rows] * (SIGNS[rows] * w[:, None] - LABELS[rows]), axis=1)
        buffer = momentum(t) * buffer + gradient + DECAY * w
        past.append(w := w - rate * buffer)
        shown = ema * shown + (1 - ema) * w if ema else w
        if average_last and t >= 5 - average_last:
            shown = np.mean(past[-(t - 4 + average_last) :], axis=0)
        losses.append(
            [np.mean((np.outer(shown, x) - y) ** 2) / 2 for x, y in ((SIGNS, LABELS), TEST)]
        )
    return np.array(losses).T


BATCHES = [
    ({"batch_size": 2}, ([2, 2, 1], [2, 2])),
    ({"batch_size": [(3, 2), (1, 3)]}, ([3, 2], [1, 1, 1])),
    ({"batch_size": [(1, 3), (2, 2)]}, ([1, 1, 1], [2, 2])),
    ({"batch_size": [(9, 1), (1, 4)]}, ([5], [1, 1, 1, 1])),
    ({"batch_size": [(1, 3), (2, 2)], "drop_last": True}, ([1, 1, 1], [2, 2])),
]
RUN = schedules.from_rates(RATES), TorchSGD(momentum, weight_decay=DECAY)


@pytest.mark.parametrize("noise", ["additive", "rademacher", "empirical"])
@pytest.mark.parametrize("average", [{}, {"ema": 0.75}, {"average_last": 3}])
@pytest.mark.parametrize(("batches", "sizes"), BATCHES)
def test_exact_where_the_noise_does_not_depend_on_the_iterate(noise, average, batches, sizes):
    curve = risk_curve(five_rows(noise), *RUN, at=range(1, 6), shuffle=True, **batches, **average)
    expected = losses_over_all_orders(sizes, **average)
    np.testing.assert_allclose([curve.loss, curve.test_loss], expected, rtol=1e-11)


@pytest.mark.parametrize(("batches", "sizes"), BATCHES)
def test_sampled_runs_take_those_same_orders(batches, sizes):
    problem = five_rows("additive")
    sampled = simulate_curve(problem, *RUN, at=range(1, 6), runs=20_000, shuffle=True, **batches)
    misses = np.abs(sampled.loss - losses_over_all_orders(sizes)[0])
    assert (misses < 4 * sampled.standard_error + 1e-12).all()


def test_drop_last_starts_a_new_epoch_after_the_whole_batches():
    problem, schedule = five_rows("empirical"), schedules.constant(0.2, 7)
    dropped = {"batch_size": 2, "shuffle": True, "drop_last": True}
    restarted = {"batch_size": [(2, 2), (2, 2), (2, 2), (2, 1)], "shuffle": True}
    for function in risk, simulate:
        expected = function(problem, schedule, **restarted).total
        assert function(problem, schedule, **dropped).total == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("noise", NOISE_MODELS)
@pytest.mark.parametrize("size", [50, 64])
def test_a_full_batch_is_gradient_descent(noise, size):
    problem, schedule = regression(noise), schedules.cosine(0.5, 30)
    features, labels = (np.squeeze(x) for x in problem.dataset.train)
    w = buffer = np.zeros(4)
    for rate in schedule.rates():
        buffer = 0.9 * buffer + features.T @ (features @ w - labels) / 50 + DECAY * w
        w = w - rate * buffer
    run = problem, schedule, TorchSGD(0.9, weight_decay=DECAY)
    result, sampled = (f(*run, batch_size=size, shuffle=True) for f in (risk, simulate))
    assert (result.variance, result.stable, result.notes) == (0, True, ())
    expected = np.mean((features @ w - labels) ** 2) / 2
    assert [result.loss, sampled.loss] == pytest.approx([expected] * 2, rel=1e-10)
    assert largest_stable_lr(problem, batch_size=size, shuffle=True) == pytest.approx(
        2 / problem.largest_eigenvalue
    )


@pytest.mark.parametrize("name", ["diabetes", "wine", "breast_cancer"])
@pytest.mark.parametrize("noise", ["empirical", "rademacher"])
def test_the_excess_risk_follows_real_shuffling(name, noise):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    problem = Problem.from_data(*((x - x.mean(axis=0)) / x.std(axis=0) for x in (features, labels)))
    epoch, method = -(-len(labels) // 16), TorchSGD(0.9)
    schedule = schedules.cosine(largest_stable_lr(problem, method, batch_size=16) / 20, 10 * epoch)
    options = {"at": range(epoch, 10 * epoch + 1, epoch), "batch_size": 16, "shuffle": True}
    model = risk_curve(problem.with_noise(noise), schedule, method, **options)
    sampled = simulate_curve(problem, schedule, method, runs=500, **options)
    np.testing.assert_allclose(model.loss, sampled.loss, rtol=0.03)
    np.testing.assert_allclose(model.total, sampled.total, rtol=0.15)


@pytest.mark.parametrize(
    ("name", "setting"),
    [*product(["wine"], SETTINGS), *product(HEAVY_TAILED, ["drop_last", "averaged"])],
)
def test_every_epoch_is_near_sampled_runs_at_half_the_stable_rate(name, setting):
    run, options = case(name, setting)
    model, sampled = risk_curve(*run, **options), simulate_curve(*run, runs=10_000, **options)
    np.testing.assert_allclose(model.loss, sampled.loss, rtol=0.03)
    np.testing.assert_allclose(model.test_loss, sampled.test_loss, rtol=0.03)


def losses_of_sampled_epochs(data, rate, beta, shuffles=150):
    """Training and test loss, over every sequence of these epochs.

    A long row in a short last batch is rare and costly. Sampled runs seldom have that twice.
    """
    (x, y), rank = data.train, data.rank
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(len(x)), (shuffles, 1)), axis=1)
    # With every rotation, each row is in each place equally often.
    rows = np.vstack([np.roll(rows, shift, axis=1) for shift in range(len(x))])
    # The weights and the buffer, as linear functions of their first values and of 1.
    w, buffer, one = np.split(np.eye(2 * rank + 1), [rank, 2 * rank])
    for batch in np.split(rows, range(BATCH, len(x), BATCH), axis=1):
        errors = x[batch] @ w - y[batch][..., None] * one
        buffer = beta * buffer + x[batch].mT @ errors / batch.shape[1]
        w = w - rate * buffer
    maps = np.concatenate([w, buffer, np.tile(one, (len(rows), 1, 1))], axis=1)
    moments, losses = one.T @ one, []
    readouts = [np.c_[a, 0 * a, -b] for a, b in (data.train, data.test)]
    for _ in range(EPOCHS):
        moments = np.tensordot(maps @ moments, maps, [(0, 2), (0, 2)]) / len(rows)
        losses.append([np.vecdot(each @ moments, each).mean() / 2 for each in readouts])
    return losses


@pytest.mark.parametrize(("setting", "beta"), [("plain", 0), ("momentum", 0.9)])
@pytest.mark.parametrize("name", HEAVY_TAILED)
def test_heavy_tails_with_a_last_batch_of_two(name, setting, beta):
    (problem, schedule, method), options = case(name, setting)
    model = risk_curve(problem, schedule, method, **options)
    expected = losses_of_sampled_epochs(problem.dataset, schedule.lr, beta)
    np.testing.assert_allclose(np.c_[model.loss, model.test_loss], expected, rtol=0.03)


def test_five_rows_are_exact_whatever_their_lengths():
    random = np.random.default_rng(1)
    orders = np.array(list(product(permutations(range(5)), repeat=2)))
    x, y = random.standard_t(3, (5, 2)), random.standard_normal((5, 3))
    x = np.c_[x, x.sum(axis=1)]  # only test rows reach the third direction
    x_test, y_test, start = random.standard_normal((3, 3, 3))
    problem = Problem.from_data(x, y, X_test=x_test, y_test=y_test, start=start, start_variance=0.5)
    # The loss is quadratic in the start, so these six have the mean of a random one.
    starts = start + np.sqrt(1.5) * np.r_[np.eye(3), -np.eye(3)][:, None, :, None]
    w, buffer, losses = starts, 0, []
    batches = np.split(orders.reshape(-1, 10), [2, 4, 5, 7, 9], axis=1)
    for rate, rows in zip(RATES, batches, strict=False):
        gradient = x[rows].mT @ (x[rows] @ w - y[rows]) / y[rows][0].size
        buffer = 0.5 * buffer + gradient + DECAY * w
        w = w - rate * buffer
        losses.append([np.mean((a @ w - b) ** 2) / 2 for a, b in ((x, y), (x_test, y_test))])
    run = problem, RUN[0], TorchSGD(0.5, weight_decay=DECAY)
    curve = risk_curve(*run, at=range(1, 6), batch_size=2, shuffle=True)
    np.testing.assert_allclose(np.c_[curve.loss, curve.test_loss], losses, rtol=1e-11)


@pytest.mark.parametrize("average", [{}, {"ema": 0.75}, {"average_last": 7}])
@pytest.mark.parametrize("size", [1, 3])
def test_many_rows_of_one_curvature_are_exact(average, size):
    random = np.random.default_rng(2)
    x, y = random.choice([-1.25, 1.25], (20, 1)), random.standard_normal(20)
    run, options = (
        (schedules.cosine(0.3, 45), TorchSGD(0.5, weight_decay=DECAY)),
        {"batch_size": size, "shuffle": True},
    )
    rows, exact = (
        risk_curve(Problem.from_data(x, y, noise=noise), *run, **options, **average)
        for noise in ("empirical", "additive")
    )
    np.testing.assert_allclose([rows.bias, rows.variance], [exact.bias, exact.variance], rtol=1e-9)


def test_an_outlier_acts_once_in_each_epoch():
    x = np.eye(40, 1)
    options = {"at": [10, 20, 30], "batch_size": 4, "shuffle": True}
    curve = risk_curve(Problem.from_data(x, x[:, 0]), schedules.constant(3, 30), **options)
    np.testing.assert_allclose(curve.loss, (1 - 3 / 4) ** np.array([2, 4, 6]) / 80, rtol=1e-9)


def test_the_gradient_is_that_of_the_risk_with_heavy_rows_and_long_epochs():
    random = np.random.default_rng(3)
    x, y = random.standard_t(2, (23, 2)), random.standard_normal((23, 2))
    problem, method = Problem.from_data(x, y, start_variance=0.3), TorchSGD(0.5, nesterov=True)
    options = {"batch_size": [(1, 25), (7, 5)], "shuffle": True, "average_last": 4}
    rates, direction = np.linspace(0.01, 0.005, 30), np.cos(np.arange(30))
    low, high = (
        risk(problem, schedules.from_rates(rates + step * direction), method, **options).total
        for step in (-1e-7, 1e-7)
    )
    gradient = risk_gradient(problem, schedules.from_rates(rates), method, **options)
    assert gradient @ direction == pytest.approx((high - low) / 2e-7, rel=1e-6)


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_the_scale_of_the_features_does_not_matter(scale):
    x, y = rows_of("Student t")
    plain, scaled = (
        risk(
            Problem.from_data(x * s, y),
            schedules.cosine(0.02 / s**2, 20),
            batch_size=16,
            shuffle=True,
        )
        for s in (1, scale)
    )
    assert scaled.loss == pytest.approx(plain.loss, rel=1e-9)


def test_a_run_that_overflows_is_infinite():
    run, options = (regression(), schedules.constant(1e3, 400)), {"batch_size": 8, "shuffle": True}
    result = risk(*run, **options)
    assert (result.total, result.test_loss, result.stable) == (np.inf, np.inf, False)
    assert np.isinf(risk_by_mode(*run, **options).total).all()


@pytest.mark.parametrize("noise", NOISE_MODELS)
def test_the_relatives_of_risk_agree_with_it(noise):
    problem, method = regression(noise), TorchSGD(0.5, weight_decay=DECAY)
    options = {"batch_size": 16, "shuffle": True, "ema": 0.5}
    rates, direction = np.linspace(0.3, 0.1, 10), np.cos(np.arange(10))
    run = problem, schedules.from_rates(rates), method

    def total(step):
        return risk(
            problem, schedules.from_rates(rates + step * direction), method, **options
        ).total

    assert risk_by_mode(*run, **options).total.sum() == pytest.approx(total(0), rel=1e-10)
    assert final_risks(*run, steps=[10], **options).total == pytest.approx([total(0)], rel=1e-10)
    slope = (total(1e-5) - total(-1e-5)) / 2e-5
    assert risk_gradient(*run, **options) @ direction == pytest.approx(slope, rel=1e-6)
    if noise != "empirical":
        assert float(risk(*run, digits=15, **options).total) == pytest.approx(total(0), rel=1e-10)


def test_the_result_says_that_it_is_a_model():
    run = regression(), schedules.constant(0.1, 20)
    options = {"batch_size": 8, "shuffle": True}
    for result in risk(*run, **options), final_risks(*run, steps=[10, 20], **options):
        assert result.stable
        assert "a model of shuffled epochs" in result.exact_for
        assert result.exact_for in repr(result)
    assert "model" not in risk(*run, batch_size=8).exact_for


@pytest.mark.parametrize(("size", "beta"), [*product([2, 7, 16], [0, 0.9]), (49, 0.9)])
def test_the_verdict_matches_what_the_risk_does(size, beta):
    problem, method, options = regression(), HeavyBall(beta), {"batch_size": size, "shuffle": True}
    limit = largest_stable_lr(problem, method, **options)
    for share in 0.7, 1.4:
        schedule = schedules.constant(share * limit, 800)
        curve = risk_curve(problem, schedule, method, at=[400, 800], **options)
        assert curve.stable == (curve.total[1] < 2 * curve.total[0]) == (share < 1)


def test_the_limit_is_cautious_where_a_nearly_full_batch_follows_each_single_row():
    problem, options = regression(), {"batch_size": 49, "shuffle": True}
    schedule = schedules.constant(1.4 * largest_stable_lr(problem, **options), 40)
    result, sampled = (
        risk(problem, schedule, **options),
        simulate(problem, schedule, runs=20_000, **options),
    )
    assert not result.stable
    assert result.loss == pytest.approx(sampled.loss, rel=0.03)


def test_what_cannot_be_shuffled_is_refused():
    short, long = schedules.constant(0.1, 10), schedules.constant(0.1, 2**40)
    for function in risk, simulate:
        with pytest.raises(SpectralError, match="needs rows"):
            function(Problem([1.0], [1.0], noise_variance=1), short, shuffle=True)
    for schedule, options, cause in [
        (short, {"drop_last": True}, "needs shuffle"),
        (short, {"shuffle": "no"}, "True or False"),
        (short, {"shuffle": True, "drop_last": True, "batch_size": 51}, "leaves no batch"),
        (long, {"shuffle": True}, "step by step"),
    ]:
        with pytest.raises(SpectralError, match=cause):
            risk(regression("additive"), schedule, **options)
    for function in risk, risk_gradient:
        with pytest.raises(SpectralError, match="limit under empirical noise"):
            function(regression(), schedules.constant(0.1, 10**7), shuffle=True)


@pytest.mark.parametrize("command", ["risk", "curve"])
def test_the_command_line(command, tmp_path):
    np.savetxt(
        path := tmp_path / "rows.csv",
        np.c_[SIGNS, LABELS],
        delimiter=",",
        header="x,y",
        comments="",
    )
    options = "--schedule constant --lr 0.2 --steps 6 --momentum 0 --batch-size 2 --shuffle --json"
    printed = CliRunner().invoke(app, [command, "--data", str(path), *options.split()]).stdout
    expected = risk(five_rows("empirical"), schedules.constant(0.2, 6), batch_size=2, shuffle=True)
    assert np.ravel(json.loads(printed)["total"])[-1] == pytest.approx(expected.total)
    assert json.loads(printed)["exact_for"] == expected.exact_for


def test_large_data_shuffle_their_own_rows_unless_a_noise_was_chosen():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(2600, 64)), random.normal(size=2600)
    default, chosen = (Problem.from_data(X, y, noise=x) for x in (None, "rademacher"))
    run, options = schedules.constant(0.01, 3), {"batch_size": 16, "shuffle": True}
    assert risk(default, run).noise == risk(chosen, run, **options).noise == "rademacher"
    shuffled = risk(default, run, **options)
    assert (shuffled.noise, shuffled.kind) == ("empirical", "model")
