"""Every function that runs something takes every keyword of a run, and says its result's kind."""

import inspect
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import spectral
from spectral import Problem, SpectralError, plots, risk, schedules
from spectral.calculator.options import RunOptions
from spectral.calculator.setup import Setup
from spectral.cli.app import app

X = np.random.default_rng(0).normal(size=(7, 2)) * [1, 0.5]
Y = X.sum(axis=1) + np.random.default_rng(1).normal(size=7) / 2
DATA = Problem.from_data(X, Y, noise="additive")
SHAPE = schedules.linear(0.2, 8)
RUN = DATA, SHAPE
TARGET = 0.002
SHUFFLED = {"batch_size": 4, "shuffle": True}


def drawn(**options):
    picture = plots.comparison(DATA, spectral.Tuned(SHAPE, SGD, risk(*RUN), 1), **options)
    return np.hstack([line.get_ydata() for line in picture.axes[1].lines])


def worst(**options):
    def run(lr):
        return DATA, SHAPE.with_lr(lr), SGD, options

    return spectral.worst_case(run, lambda: 1, lr=[0.2], evaluations=20).ratio


def swept(**options):
    table = spectral.sweep(DATA, {"lr": 0.2, "steps": 8}, **options)
    assert table.failure.isna().all(), table.failure[0]
    return table.total


SGD = spectral.HeavyBall()
CALLS = {
    "compare": lambda **o: spectral.compare(*RUN, **o).ranked[0].least,
    "final_risks": lambda **o: spectral.final_risks(*RUN, steps=[8, 9], **o).total,
    "largest_stable_lr": lambda **o: spectral.largest_stable_lr(DATA.with_noise("empirical"), **o),
    "optimal_schedule": lambda **o: spectral.optimal_schedule(DATA, 8, iterations=2, **o).least,
    "rates": lambda **o: spectral.rates(*RUN, steps=[8, 9, 10, 11], **o).curve.total,
    "risk": lambda **o: risk(*RUN, **o).total,
    "risk_by_mode": lambda **o: spectral.risk_by_mode(*RUN, **o).total,
    "risk_curve": lambda **o: spectral.risk_curve(*RUN, **o).total,
    "risk_deviation": lambda **o: spectral.risk_deviation(*RUN, **o),
    "risk_gradient": lambda **o: spectral.risk_gradient(*RUN, **o),
    "simulate": lambda **o: spectral.simulate(*RUN, **o).total,
    "simulate_curve": lambda **o: spectral.simulate_curve(*RUN, at=[8], **o).total,
    "steps_to_target": lambda **o: spectral.steps_to_target(*RUN, target=TARGET, **o).runs[0].least,
    "sweep": swept,
    "tune": lambda **o: spectral.tune(*RUN, **o).least,
    "plots.comparison": drawn,
    "worst_case": worst,
}
# Each keyword's value, and the others that it needs.
CHANGES = {
    "batch_size": (2, {}),
    "average_last": (0.9, {}),
    "ema": (0.5, {}),
    "shuffle": (True, {"batch_size": 2}),
    "drop_last": (True, SHUFFLED),
    "engine": ("numpy", {}),
    "compress": (False, {}),
    "tolerance": (1e-7, {}),
}
REFUSED = {("risk_deviation", "shuffle"), ("risk_deviation", "drop_last")}
# An average is stable where its iterates are.
UNMOVED = {("largest_stable_lr", "average_last"), ("largest_stable_lr", "ema")}


def test_none_is_left_out():
    assert set(CHANGES) == set(RunOptions.__annotations__)
    for name in spectral.__all__:
        if inspect.isfunction(function := getattr(spectral, name)):
            taken = set(inspect.signature(function).parameters)
            if "problem" in taken or name in CALLS:
                # These take no rows to shuffle, and so have tests of their own.
                assert name in CALLS or name in ("after", "frontier")
                assert set(CHANGES) <= taken, name


@pytest.mark.parametrize("keyword", CHANGES)
@pytest.mark.parametrize("name", CALLS)
def test_each_keyword_has_its_effect(name, keyword, monkeypatch):
    call, (value, others) = CALLS[name], CHANGES[keyword]
    if (name, keyword) in REFUSED:
        with pytest.raises(SpectralError, match="shuffle"):
            call(**others, **{keyword: value})
        return
    usual, made, of = call(**others), [], Setup.of
    monkeypatch.setattr(Setup, "of", lambda *a, **k: made.append(of(*a, **k)) or made[-1])
    changed = call(**others, **{keyword: value})
    how = keyword in ("engine", "compress", "tolerance")
    assert np.allclose(changed, usual, rtol=1e-6, atol=0) == (how or (name, keyword) in UNMOVED)
    assert not how or getattr(made[-1].numerics, keyword) == value


@pytest.mark.parametrize("last", [0.5, 3, 40])
def test_the_fewest_steps_with_an_average(last):
    problem = Problem.power_law(2, 2, 10, noise_variance=1)
    shape = schedules.constant(1, 10)
    (best,) = spectral.steps_to_target(problem, shape, target=0.1, average_last=last).runs
    steps = best.schedule.steps
    assert risk(problem, best.schedule, average_last=last).total == best.least <= 0.1
    if steps != last:
        assert spectral.tune(problem, shape.with_steps(steps - 1), average_last=last).least > 0.1
    words = "batches --power-law 2 2 --dim 10 --noise-variance 1 --schedule constant --json "
    words += "--target-risk 0.1 --batch-sizes 1 --methods sgd --average-last "
    shown = CliRunner().invoke(app, [*words.split(), "50%" if last < 1 else str(last)]).stdout
    assert (json.loads(shown)["steps"], json.loads(shown)["kind"]) == ([steps], "exact")


@pytest.mark.parametrize("sizes", [{"batch_size": [(1, 8)]}, {"batch_size": 2, "batch_sizes": [4]}])
def test_the_fewest_steps_need_plain_sizes(sizes):
    with pytest.raises(SpectralError, match="not both, and no stages"):
        spectral.steps_to_target(*RUN, target=TARGET, **sizes)


def test_shares_follow_each_length():
    options = {"average_last": 0.5, "batch_size": [(1, 0.25), (2, 0.75)]}
    expected = risk(DATA, SHAPE.with_steps(20), average_last=10, batch_size=[(1, 5), (2, 15)])
    assert spectral.final_risks(*RUN, steps=[20], **options).total[0] == expected.total


@pytest.mark.parametrize(
    "table",
    [
        lambda **o: spectral.tune(*RUN, **o).to_frame(),
        lambda **o: spectral.compare(*RUN, **o).to_frame(),
        lambda **o: spectral.steps_to_target(*RUN, target=TARGET, **o).to_frame(),
        lambda **o: spectral.rates(*RUN, steps=[8, 9, 10, 11], **o).to_frame(),
        lambda **o: spectral.sweep(DATA, {"lr": 0.2, "steps": 8} | o),
    ],
)
def test_a_table_says_its_kind_unless_that_is_exact(table):
    assert "kind" not in table()
    assert set(table(**SHUFFLED)["kind"]) == {"model"}


def test_a_sweep_tells_kinds_apart():
    table = spectral.sweep(DATA, {"lr": 0.2, "steps": 8, "shuffle": [False, True]}, batch_size=2)
    assert table["kind"].tolist() == ["exact", "model"]
    with pytest.raises(SpectralError, match="not both"):
        spectral.sweep(DATA, {"lr": 0.2, "steps": 8, "ema": 0.5}, ema=0.5)


@pytest.mark.parametrize("words", ["risk --lr 0.1", "curve --lr 0.1", "tune", "compare"])
def test_the_command_line_says_the_kind_once(words, tmp_path):
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    given = [*words.split(), "--data", str(tmp_path / "data.npz"), "--steps", "8", "--shuffle"]
    assert json.loads(CliRunner().invoke(app, [*given, "--json"]).stdout)["kind"] == "model"
    assert CliRunner().invoke(app, given).stdout.count("model") == 1


def test_a_comparison_tells_schedules_apart():
    wsd = schedules.warmup_stable_decay
    shapes = wsd(1, 20), wsd(1, 20, cooldown="sqrt"), wsd(1, 20, warmup=0.1)
    table = spectral.compare(DATA, shapes).to_frame()
    assert not table.duplicated(["schedule", "warmup"]).any()
