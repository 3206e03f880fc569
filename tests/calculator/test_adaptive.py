"""The model of Adam and its relatives on spectra, against sampled runs and single steps."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ks_2samp

import spectral
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    adagrad,
    adam,
    adamw,
    clipped_sgd,
    compare,
    limits,
    risk,
    risk_curve,
    rmsprop,
    schedules,
    sign_sgd,
    simulate,
    simulate_curve,
    steps_to_target,
    sweep,
    tune,
    update_rule,
)
from spectral.calculator.adaptive import solved
from spectral.calculator.risks import curve_at
from spectral.calculator.setup import Setup
from spectral.calculator.spot_check import gaussian_batches
from spectral.model.names import ADAPTIVE_METHODS, method_of

REFERENCE = json.loads((Path(__file__).parents[1] / "reference/adaptive.json").read_text())
SMALL = Problem.power_law(1.2, 1.8, 12, noise_variance=0.3, noise="gaussian")
COSINE = schedules.cosine(0.01, 300)


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["method"])
def test_the_model_has_the_means_of_sampled_runs(case):
    curve = risk_curve(
        Problem.power_law(
            case["a"],
            case["b"],
            case["dim"],
            noise_variance=case["noise_variance"],
            noise="gaussian",
        ),
        getattr(schedules, case["schedule"])(case["lr"], case["steps"]),
        getattr(spectral, case["method"])(**case["parameters"]),
        at=case["at"],
        batch_size=case["batch_size"],
    )
    expected, errors = np.array([case["risk"], case["standard_error"]])
    assert curve.kind == "model"
    assert (np.abs(curve.total - expected) <= case["tolerance"] * expected + 2 * errors).all()


@pytest.mark.parametrize(
    ("method", "noise", "options"),
    [
        (adam(weight_decay=0.05), "rademacher", {"ema": 0.95}),
        (rmsprop(0.999, momentum=0.5, eps=1), "gaussian", {"average_last": 100}),
        (adagrad(lr_decay=0.001, initial_accumulator_value=0.1), "additive", {}),
        (sign_sgd(), "additive", {}),
        (adamw(beta1=lambda t: 0.9 - t / 1000), "additive", {"batch_size": [(2, 100), (8, 200)]}),
    ],
)
def test_simulate_agrees_with_the_model(method, noise, options):
    problem = Problem(SMALL.eigenvalues, SMALL.target, start=-0.2, noise_variance=0.3, noise=noise)
    options = {"at": [50, 300], "batch_size": 4} | options
    sampled = simulate_curve(problem, COSINE, method, runs=300, **options)
    model = risk_curve(problem, COSINE, method, **options)
    assert (
        abs(model.total - sampled.total) < 0.03 * model.total + 3 * sampled.standard_error
    ).all()


@pytest.mark.parametrize("method", [adam(), sign_sgd(), clipped_sgd(0.5)], ids=str)
def test_noise_and_test_eigenvalues_agree_with_sampled_runs(method):
    others = {"noise_exponent": 0.5, "test_exponent": 0.8}
    problem = Problem.power_law(1.2, 1.8, 30, noise_variance=0.3, noise="gaussian", **others)
    run, options = (
        (problem, schedules.cosine(0.01, 200), method),
        {"at": [50, 200], "batch_size": 2},
    )
    model, sampled = risk_curve(*run, **options), simulate_curve(*run, runs=300, **options)
    assert model.total == pytest.approx(sampled.total, rel=0.04)
    assert model.test_loss == pytest.approx(sampled.test_loss, rel=0.04)


def test_a_draw_of_features_is_trained_in_the_features_own_coordinates():
    random, runs, count = np.random.default_rng(0), 400, 5
    matrix = np.random.default_rng(3).normal(0, count**-0.5, (12, count))
    schedule, state = schedules.cosine(0.02, 100), adam.start(np.zeros((runs, count)))

    def gradient(w):
        x = random.normal(size=(runs, 8, 12)) * np.sqrt(SMALL.eigenvalues)
        labels = x @ SMALL.target + random.normal(0, 0.3**0.5, (runs, 8))
        errors = np.vecdot(x @ matrix, w[:, None]) - labels
        return (x @ matrix * errors[..., None]).mean(axis=1)

    for lr in schedule.rates():
        state = adam.update(state, gradient, lr)
    real = np.mean((state[0] @ matrix.T - SMALL.target) ** 2 @ SMALL.eigenvalues) / 2
    found = risk(SMALL.random_features(count, seed=3), schedule, adam(), batch_size=8)
    assert found.loss == pytest.approx(real, rel=0.02)


def test_adam_as_its_paper_prints_it_is_the_named_one():
    @update_rule(start=lambda w: {"theta": w, "m": 0, "v": np.zeros_like(w)})
    def printed(state, gradient, lr, t):
        g = gradient(state["theta"])
        m = 0.9 * state["m"] + (1 - 0.9) * g
        v = 0.999 * state["v"] + (1 - 0.999) * g * g
        m_hat, v_hat = m / (1 - 0.9**t), v / (1 - 0.999**t)
        return {"theta": state["theta"] - lr * m_hat / (np.sqrt(v_hat) + 1e-8), "m": m, "v": v}

    own, named = (risk(SMALL, COSINE, x, batch_size=8) for x in (printed(lambda t: t + 1), adam()))
    assert own.total == pytest.approx(named.total, abs=named.error)


@pytest.mark.parametrize("method", [adamw(), sign_sgd(), clipped_sgd(1), adagrad()], ids=str)
def test_strides_and_nodes_agree_with_single_steps_of_every_mode(method):
    law = Problem.power_law(1.5, 2, 150, noise_variance=0.1, noise="gaussian")
    listed = Problem(law.eigenvalues, law.target, noise_variance=0.1, noise="gaussian")
    run, at = (schedules.cosine(0.004, 1500, warmup=300), method), [150, 700, 1500]
    quick = risk_curve(law, *run, at=at, batch_size=16)
    stepped = curve_at(Setup.of(listed, *run, batch_size=16).changed(blocks="never"), at)
    assert stepped.work.blocks == 0 < quick.work.blocks
    assert (abs(quick.total - stepped.total) < quick.error).all()


def test_the_work_grows_as_the_logarithm_of_the_steps_and_the_dimension():
    large, endless = (
        risk(
            Problem.power_law(1.5, 2, dim, noise_variance=0.1),
            schedules.cosine(1e-5, 10**10),
            adamw(),
        )
        for dim in (10**30, math.inf)
    )
    assert large.work.blocks + large.work.steps < 500
    assert endless.total == pytest.approx(large.total, abs=large.error)


def test_a_clip_that_never_acts_is_plain_sgd():
    run = SMALL, schedules.linear(0.1, 40)
    assert risk(*run, clipped_sgd(1e6)).total == pytest.approx(risk(*run).total, rel=1e-6)


@pytest.mark.parametrize(
    ("problem", "method", "lr", "cause"),
    [
        (SMALL, adam(beta2=0.5), 0.01, "vary too much"),
        (Problem([1, 0.1], 1, noise_variance=1e-6), sign_sgd(), 0.05, "own spread"),
        (SMALL.with_noise("rademacher"), sign_sgd(), 0.01, "Rademacher"),
        (SMALL.random_features(5), adam(), 0.01, "own coordinates"),
    ],
)
def test_where_the_model_fails_it_is_refused(problem, method, lr, cause):
    with pytest.raises(SpectralError, match=cause):
        risk(problem, schedules.constant(lr, 300), method)


def test_a_check_decides_where_the_bound_cannot_and_leaves_the_value(monkeypatch):
    problem = Problem.power_law(1.1, 2, 32, noise_variance=0.1, noise="gaussian")
    run = problem, schedules.constant(0.01, 300), adamw(beta2=0.95)
    found = risk(*run).total
    assert found == pytest.approx(simulate(*run, runs=300).total, rel=0.1)
    assert found == solved(Setup.of(*run), [300], 0.05).risks.sum()
    monkeypatch.setattr(limits, "CHECKED_WORK", 1000)
    with pytest.raises(SpectralError, match="far off"):
        risk(*run)


def test_a_whole_gaussian_batch_is_distributed_as_the_mean_of_its_examples():
    random, values, error = np.random.default_rng(0), np.array([2, 0.5]), np.array([1, -1.5])
    x = random.normal(size=(50_000, 3, 2)) * np.sqrt(values)
    real = (x * (x @ error + random.normal(0, 0.7, (50_000, 3)))[..., None]).mean(axis=1)
    whole = gaussian_batches(values, -error, 0.49, random)(0 * real, 3)
    for direction in [1, 0], [0, 1], [1, 1]:
        assert ks_2samp(real @ direction, whole @ direction).pvalue > 0.001


def test_a_default_curve_leaves_out_the_points_that_are_in_doubt():
    run = (
        Problem.power_law(1.5, 2, 8, noise_variance=0.1, noise="gaussian"),
        schedules.cosine(0.1, 200),
        adamw(),
    )
    curve = risk_curve(*run, batch_size=32)
    assert curve.steps[-1] == 200
    first = int(curve.notes[0].split()[3])
    assert first not in curve.steps
    with pytest.raises(SpectralError, match=f"far off at step {first}"):
        risk_curve(*run, batch_size=32, at=[first, 200])


def test_simulate_runs_what_the_closure_cannot_describe():
    @update_rule(start=lambda w: (w, 0))
    def lion(state, gradient, lr):
        w, m = state
        g = gradient(w)
        return w - lr * np.sign(0.9 * m + 0.1 * g) / np.linalg.norm(
            np.ones_like(w)
        ), 0.99 * m + 0.01 * g

    run = Problem([1, 1, 1, 1], 1, noise_variance=0), schedules.constant(0.1, 4), lion()
    assert simulate(*run, runs=4).total == pytest.approx(4 * 0.8**2 / 2)
    with pytest.raises(SpectralError, match="simulate runs any update"):
        risk(*run)


def test_a_sampled_norm_is_that_of_one_run():
    run = Problem([1, 1], [3, 4], noise_variance=0), schedules.constant(1, 2), clipped_sgd(1)
    assert simulate(*run, runs=2).total == pytest.approx(3**2 / 2)


def test_the_searches_take_an_adaptive_method(monkeypatch):
    monkeypatch.setattr(limits, "CHECKED_WORK", 0)  # as for a run that is too large to check
    shape = schedules.cosine(0.1, 300)
    best = tune(SMALL, shape, adam(), batch_size=16)
    rates = best.schedule.lr * np.array([0.7, 0.85, 1.2])
    grid = sweep(
        SMALL, {"lr": rates, "steps": 300, "schedule": "cosine", "method": "adam"}, batch_size=16
    )
    assert best.risk.total < grid["total"].min() + best.risk.error
    assert set(grid["kind"]) == {"model"}

    assert not best.on_limit
    assert tune(SMALL, shape.with_steps(100), adam(), batch_size=16).on_limit

    ranking = compare(SMALL, [shape], [HeavyBall(), adam()], batch_size=16)
    assert {run.risk.kind for run in ranking.ranked} == {"exact", "model"}
    assert any("model in which" in note for note in ranking.notes)

    (run,) = steps_to_target(SMALL, best.schedule, sign_sgd(), target=0.5, batch_size=16).runs
    assert 0.2 < run.risk.total <= 0.5


@pytest.mark.parametrize("name", ADAPTIVE_METHODS)
def test_a_method_has_the_name_that_chooses_it(name):
    needed = {"adagrad-norm": {"initial": 1}, "clipped-sgd": {"max_norm": 1}}
    assert method_of(name, **needed.get(name, {})).name == name


@pytest.mark.parametrize(
    "make",
    [lambda: adam(beta1=1), lambda: adam(eps=-1), lambda: rmsprop(2), lambda: clipped_sgd(0)],
)
def test_parameters_out_of_range_are_refused(make):
    with pytest.raises(SpectralError, match="must be"):
        make()


def test_targets_past_the_float_range_are_refused_as_such():
    problem = Problem.power_law(400, 2, 1000, noise_variance=0.3)
    with pytest.raises(SpectralError, match="targets reach"):
        risk(problem, schedules.cosine(1e-3, 100), adamw())
