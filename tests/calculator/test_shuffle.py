"""Shuffled epochs, against every order of a few rows and against sampled runs."""

import json
from itertools import permutations, product

import numpy as np
import pytest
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
def test_the_model_follows_real_shuffling(name):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    problem = Problem.from_data(*((x - x.mean(axis=0)) / x.std(axis=0) for x in (features, labels)))
    epoch, method = -(-len(labels) // 16), TorchSGD(0.9)
    schedule = schedules.cosine(largest_stable_lr(problem, method, batch_size=16) / 20, 10 * epoch)
    options = {"at": range(epoch, 10 * epoch + 1, epoch), "batch_size": 16, "shuffle": True}
    model = risk_curve(problem, schedule, method, **options)
    sampled = simulate_curve(problem, schedule, method, runs=500, **options)
    np.testing.assert_allclose(model.loss, sampled.loss, rtol=0.03)
    np.testing.assert_allclose(model.total, sampled.total, rtol=0.15)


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


@pytest.mark.parametrize("size", [2, 7, 16, 49])
@pytest.mark.parametrize("beta", [0, 0.9])
def test_the_verdict_matches_what_the_risk_does(size, beta):
    problem, method, options = regression(), HeavyBall(beta), {"batch_size": size, "shuffle": True}
    limit = largest_stable_lr(problem, method, **options)
    for share in 0.7, 1.4:
        schedule = schedules.constant(share * limit, 800)
        curve = risk_curve(problem, schedule, method, at=[400, 800], **options)
        assert curve.stable == (curve.total[1] < 2 * curve.total[0]) == (share < 1)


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
