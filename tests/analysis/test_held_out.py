"""Tuning for the loss on test rows, against dense scans of a recursion written out here."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    compare,
    risk,
    schedules,
    steps_to_target,
    tune,
)
from spectral.cli.app import app


def overfitting(seed, rows=24, columns=20):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows + 60, columns)) * np.arange(1, columns + 1) ** -0.7
    y = X @ random.normal(size=columns) + 1.5 * random.normal(size=len(X))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def problem_of(X, y, X_test, y_test, **options):
    return Problem.from_data(X, y, X_test=X_test, y_test=y_test, **options)


def descent_losses(data, shape, peaks, momentum):
    """Full-batch heavy ball at every peak rate at once."""
    X, y, X_test, y_test = data
    weights, velocity = np.zeros((2, len(peaks), X.shape[1]))
    for share in shape.rates():
        velocity = momentum * velocity + share * peaks[:, None] * ((weights @ X.T - y) @ X) / len(y)
        weights = weights - velocity
    return np.mean((weights @ X_test.T - y_test) ** 2, axis=1) / 2


@pytest.mark.parametrize("momentum", [0, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_no_rate_of_a_dense_scan_is_better(seed, momentum):
    data, shape = overfitting(seed), schedules.constant(1, 60)
    problem = problem_of(*data, noise="additive", noise_variance=0)
    best = tune(problem, shape, HeavyBall(momentum), minimise="test_loss")
    peaks = 2 * (1 + momentum) / problem.largest_eigenvalue * np.geomspace(1e-6, 0.9999, 5000)
    *scan, own = descent_losses(data, shape, np.r_[peaks, best.schedule.lr], momentum)
    assert best.risk.test_loss == pytest.approx(own, rel=1e-9)
    assert own <= min(scan) * 1.001


@pytest.mark.parametrize("fast_weight", [0.8, 1.25])
def test_the_better_of_two_distant_valleys(fast_weight):
    # The test rows want the fastest mode learnt, the middle one not, and the slowest learnt.
    X = np.diag([1, 0.1, 0.01])
    wanted = np.diag([1, 1, fast_weight])
    data, shape = (X, X.sum(axis=1), wanted, wanted @ [1, 0, 1]), schedules.constant(1, 40_000)
    problem = problem_of(*data, noise="additive", noise_variance=0)
    peaks = np.geomspace(1e-7, 5.99, 5000)
    weights = 1 - (1 - np.outer(peaks, np.diag(X) ** 2 / 3)) ** shape.steps
    scan = np.mean(((weights - [1, 0, 1]) @ wanted) ** 2, axis=1) / 2
    assert ((scan[1:-1] < scan[:-2]) & (scan[1:-1] < scan[2:])).any()
    best = tune(problem, shape, minimise="test_loss")
    assert best.risk.test_loss == pytest.approx(scan.min(), rel=1e-3)
    assert (best.schedule.lr < 0.1) == (fast_weight < 1)


def test_under_sampled_rows_it_beats_the_rate_that_is_best_for_training():
    problem, shape = problem_of(*overfitting(1, 12, 10)), schedules.linear(1, 150)
    held_out = tune(problem, shape, batch_size=4, minimise="test_loss")
    trained = tune(problem, shape, batch_size=4)
    peaks = trained.schedule.lr * np.geomspace(1e-3, 1, 40)
    scan = [risk(problem, shape.with_lr(lr), batch_size=4).test_loss for lr in peaks]
    assert held_out.risk.test_loss <= min(scan) < trained.risk.test_loss
    assert held_out.risk.total > trained.risk.total


def test_test_rows_that_learning_only_harms():
    X, y, *_ = overfitting(0)
    problem = problem_of(X, y, X, -y, noise="additive")
    best = tune(problem, schedules.constant(1, 20), minimise="test_loss")
    assert best.risk.test_loss == pytest.approx(np.mean(y**2) / 2)
    assert "not moving" in best.notes[0]


def test_compare_ranks_by_the_test_loss():
    problem = problem_of(*overfitting(0), noise="additive")
    shapes = [schedules.constant(1, 50), schedules.linear(1, 50)]
    table = compare(
        problem, shapes, [HeavyBall(0), HeavyBall(0.8)], minimise="test_loss"
    ).to_frame()
    assert table["test_loss"].is_monotonic_increasing
    assert not table["total"].is_monotonic_increasing
    assert np.allclose(table["vs_best"], table["test_loss"] / table["test_loss"][0], atol=0)


def test_refusals():
    shape = schedules.constant(1, 10)
    for problem in Problem([1.0], [1.0], noise_variance=1), Problem.from_data(*overfitting(0)[:2]):
        with pytest.raises(SpectralError, match="no test rows"):
            tune(problem, shape, minimise="test_loss")
        with pytest.raises(SpectralError, match="must be one of"):
            compare(problem, shape, minimise="accuracy")


def test_on_the_command_line(tmp_path):
    data = overfitting(0)
    np.savez(tmp_path / "d.npz", **dict(zip(("X", "y", "X_test", "y_test"), data, strict=True)))
    words = "--steps 30 --noise additive --minimise test-loss --json --data"
    given = [*words.split(), str(tmp_path / "d.npz")]
    shape = schedules.constant(1, 30)
    best = tune(problem_of(*data, noise="additive"), shape, minimise="test_loss")
    for command in "tune --schedule constant", "compare --schedules constant --methods sgd":
        shown = json.loads(CliRunner().invoke(app, [*command.split(), *given]).stdout)
        assert np.allclose(shown["test_loss"], best.risk.test_loss, atol=0)
    assert CliRunner().invoke(app, ["tune", "--optimal", *given]).exit_code == 2


@pytest.mark.parametrize(("minimise", "value"), [("risk", "total"), ("test_loss", "test_loss")])
def test_shuffled_epochs_are_what_is_tuned(minimise, value):
    problem, shape = problem_of(*overfitting(2, 22, 4)), schedules.constant(1, 30)
    options = {"batch_size": 4, "shuffle": True, "drop_last": True}
    (best,) = compare(problem, shape, minimise=minimise, **options).ranked
    peaks = best.schedule.lr * np.r_[1, np.geomspace(0.1, 2, 20)]
    own, *scan = (getattr(risk(problem, shape.with_lr(x), **options), value) for x in peaks)
    assert best.least == pytest.approx(own)
    assert own <= min(scan)


def test_steps_to_a_target_in_shuffled_epochs():
    problem, shape = problem_of(*overfitting(2, 22, 4)), schedules.linear(1, 30)
    result = steps_to_target(problem, shape, target=0.02, batch_sizes=[4], shuffle=True)
    (run,) = result.runs
    assert result.examples[0] == np.resize([4, 4, 4, 4, 4, 2], run.schedule.steps).sum()
    assert risk(problem, run.schedule, batch_size=4, shuffle=True).total <= 0.02
    assert risk(problem, run.schedule, batch_size=4).total > 0.02
