"""Fitting loss curves, against the exact calculator and a network that is really trained."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cases import ROOT
from small_network import train

from spectral import LossModel, Problem, SpectralError, fit, plots, risk, risk_curve, schedules
from spectral.fitting import read_curve
from spectral.fitting.curves import warmup_of
from spectral.fitting.planning import Planner

STORED = Path(__file__).with_name("model_v1.json")
LOGS = [ROOT / "examples" / "logs" / f"{name}.csv" for name in ("constant", "cosine", "drop")]
LR, STEPS, FLOOR = 0.01, 20000, 1.5
SIGNAL_EXPONENT, NOISE_EXPONENT, HEAD_START, MEMORY = 0.6, 1.4, 300, 150


def planted_problem():
    """Gamma laws of signal and of noise over the eigenvalues, by the trapezium rule in log λ."""
    eigenvalues = np.exp(np.arange(-22, 2.5, 0.25))

    def shares(exponent, steps):
        x = 2 * LR * steps * eigenvalues
        return 0.25 * x**exponent * np.exp(-x) / math.gamma(exponent)

    weights = 400 * shares(NOISE_EXPONENT, MEMORY) / eigenvalues**2
    target = np.sqrt(6 * shares(SIGNAL_EXPONENT, HEAD_START) / (weights * eigenvalues))
    return Problem(eigenvalues, target, weights=weights, noise_variance=0.02)


def computed(schedule, problem=None):
    steps = np.linspace(0, schedule.steps, 101)[2:].astype(int)
    curve = risk_curve(problem or planted_problem(), schedule, at=steps)
    return schedule, steps, FLOOR + curve.total


def three(lr, steps, warmup=0):
    return [
        schedules.constant(lr, steps, warmup=warmup),
        schedules.cosine(lr, steps, end_lr=lr / 20, warmup=warmup),
        schedules.piecewise([(lr, steps // 2 - warmup), (lr / 4, steps // 2)], warmup=warmup),
    ]


@pytest.fixture(scope="module")
def curves():
    return [computed(schedule) for schedule in three(LR, STEPS)]


@pytest.fixture(scope="module")
def model(curves):
    return fit(curves)


def test_planted_parameters_are_recovered(model):
    planted = {
        "floor": FLOOR,
        "signal": 3 * (1 + STEPS / HEAD_START) ** -SIGNAL_EXPONENT,
        "signal_exponent": SIGNAL_EXPONENT,
        "head_start": HEAD_START,
        "noise": risk(planted_problem(), schedules.constant(LR, STEPS)).variance,
        "noise_exponent": NOISE_EXPONENT,
        "noise_memory": MEMORY,
        "drift_power": 1,
        "noise_power": 2,
    }
    assert {name: model.parameters[name] for name in planted} == pytest.approx(planted, rel=0.03)


@pytest.mark.parametrize(
    "schedule",
    [
        schedules.cosine(LR, 3 * STEPS, warmup=1000),
        schedules.warmup_stable_decay(LR / 2, STEPS, cooldown="sqrt"),
        schedules.step_decay(LR, STEPS, stages=5),
        schedules.piecewise([(LR, 5000), (0, 5000), (LR, 5000)]),
    ],
    ids=repr,
)
def test_the_planted_problem_is_predicted_on_other_schedules(model, schedule):
    _, steps, losses = computed(schedule)
    assert model.predict(schedule, at=steps) - FLOOR == pytest.approx(losses - FLOOR, rel=0.01)


def test_the_model_is_a_problem_and_a_method_that_a_plain_loop_can_run(model):
    problem, method, floor = model.quadratic()
    schedule, found = schedules.cosine(LR, 300, warmup=20), model.parameters
    means, variances = problem.start, 0
    acting = model.acting(schedule)
    for share in acting.rates() / method.parameters["peak"]:
        kept = 1 - share ** found["drift_power"] * problem.eigenvalues
        means = kept * means
        variances = kept**2 * variances + share ** found["noise_power"] * problem.eigenvalues
    loss = floor + np.sum(problem.weights * problem.eigenvalues * (means**2 + variances)) / 2
    assert model.predict(schedule) == pytest.approx([loss], rel=1e-9)
    assert floor + risk(problem, acting, method).total == pytest.approx(loss, rel=1e-9)


def test_any_length_and_any_rate_is_predicted(model):
    for schedule in schedules.cosine(LR, 2**64 - 1), schedules.linear(LR, 10**9):
        (low,), (high,) = model.band(schedule)
        assert low < FLOOR + risk(planted_problem(), schedule).total < high
    assert np.isfinite(model.predict(schedules.cosine(100 * LR, STEPS)))


def test_a_power_law_of_listed_modes_is_predicted():
    problem = Problem.power_law(1.5, 2, 10**4, noise_variance=0.5)
    found = fit([computed(schedule, problem) for schedule in three(0.1, 5000)])
    schedule, steps, losses = computed(schedules.linear(0.1, 10000), problem)
    assert found.predict(schedule, steps) - FLOOR == pytest.approx(losses - FLOOR, rel=0.03)


def test_the_scales_of_rates_and_losses_do_not_matter(curves, model):
    scaled = fit([(s.scaled(1e-6), steps, 1e5 * losses) for s, steps, losses in curves])
    schedule = schedules.linear(LR, 2 * STEPS)
    expected = 1e5 * model.predict(schedule, [100, 40000])
    assert scaled.predict(schedule.scaled(1e-6), [100, 40000]) == pytest.approx(expected, rel=1e-4)


def test_a_trained_network_on_a_held_out_schedule():
    runs = [train(schedule, seed=seed) for seed, schedule in enumerate(three(0.1, 4000, 200))]
    found = fit(runs)
    schedule, steps, losses = train(schedules.warmup_stable_decay(0.1, 6000, warmup=200), seed=9)
    steps, losses = steps[8:], losses[8:]
    predicted, (low, high) = found.predict(schedule, steps), found.band(schedule, steps)
    assert np.mean((low <= losses) & (losses <= high)) > 0.85
    # The end is cooled, so it has little scatter, and it lies below all that was fitted.
    assert predicted[-10:].mean() == pytest.approx(losses[-10:].mean(), rel=0.03)
    ignoring_the_cooldown = found.predict(schedules.constant(0.1, 6000, warmup=200))
    assert abs(predicted[-1] - losses[-1]) < abs(ignoring_the_cooldown[0] - losses[-1]) / 2


def test_a_network_that_is_still_learning_features():
    found = fit([read_curve(log, warmup=200) for log in LOGS])
    schedule, steps, losses = train(schedules.linear(0.1, 6000, warmup=200), seed=9, hard=True)
    assert np.abs(found.predict(schedule, steps[8:]) / losses[8:] - 1).mean() < 0.015
    # This one gets further than any fitted run. The prediction is 7% high, which the band allows.
    further = schedules.warmup_stable_decay(0.1, 6000, warmup=200)
    low, high = found.band(further)
    assert low[0] < train(further, seed=9, hard=True)[2][-1] < high[0]


def test_the_best_schedule_is_best_by_the_exact_calculator_too(model, tmp_path):
    plan = model.best_schedule(30000, warmup=100)
    assert model.kind == plan.kind == "model"
    exact = {name: risk(planted_problem(), run).total for name, run in plan.schedules.items()}
    assert min(exact, key=exact.get) == next(iter(exact)) == "optimised"
    assert plan.losses - FLOOR == pytest.approx(list(exact.values()), rel=0.01)
    plan.save(tmp_path / "best.csv")
    rates = schedules.from_file(tmp_path / "best.csv").rates()
    assert (len(rates), rates[0]) == (30000, 0)
    assert rates.max() <= LR
    high = model.best_schedule(1000, max_lr=10 * LR, warmup=0.01)
    assert "divergence" in high.notes[0]
    assert high.schedule.warmup == 10


def test_the_peaks_range_holds_the_best_peaks_of_drawn_parameters(model):
    steps, cap = 10**6, 100 * LR
    shape = schedules.linear(cap, steps)

    def planner(**changes):
        return Planner(replace(model, **changes), cap, 1, 1)

    best = planner().tuned(shape)[1]
    # Wide beside the search's grid, and narrow enough for first order.
    covariance = 0.03**2 * np.eye(len(model.point))
    points = np.random.default_rng(0).multivariate_normal(model.point, covariance, 60)
    drawn = np.log([planner(point=point).tuned(shape)[1].lr for point in points])
    low, high = np.log(planner(covariance=covariance).peak_range(best))
    assert high - low == pytest.approx(2 * 1.96 * drawn.std(), rel=0.25)
    assert np.mean((low < drawn) & (drawn < high)) > 0.85


def test_a_plan_prints_three_digits_of_its_rate_and_keeps_all(model, spectral_cli):
    model.save("m.json")
    plan, line = (
        model.best_schedule(1000, max_lr=100 * LR),
        f"fit --model m.json --steps 1000 --max-lr {100 * LR}",
    )
    low, high = plan.lr_range
    assert low < plan.lr == plan.schedule.rates().max() < high
    for said in repr(plan), spectral_cli(line).stdout:
        assert f"peak rate {plan.lr:.3g} ({low:.3g} to {high:.3g})" in said
        assert float(re.search(r"optimised +(\S+)", said)[1]) == float(f"{plan.lr:.3g}")
    best = json.loads(spectral_cli(f"{line} --json").stdout)["best"]
    assert [best["lr"], *best["lr_range"]] == pytest.approx([plan.lr, low, high])


def test_late_noisy_curves_leave_the_start_undetermined_and_the_band_widens(curves, model):
    random = np.random.default_rng(0)
    late = fit([(s, t[40:], y[40:] * random.normal(1, 1e-3, len(y[40:]))) for s, t, y in curves])
    assert "head_start" in late.undetermined
    assert "head_start" not in model.undetermined
    low, high = late.band(schedules.constant(LR, 10**6), [200, 15000, 10**6])
    early, fitted, far = high - low
    assert early > 2 * fitted < far


def test_a_dense_noisy_log_is_averaged(curves, model):
    random, steps = np.random.default_rng(0), np.arange(400, STEPS, 4)
    noise = random.normal(1, 0.01, (3, len(steps)))
    found = fit(
        (s, steps, model.predict(s, steps) * x) for (s, _, _), x in zip(curves, noise, strict=True)
    )
    schedule = schedules.linear(LR, STEPS)
    assert found.predict(schedule) == pytest.approx(model.predict(schedule), rel=0.005)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, t, y: (schedules.constant(LR, STEPS, warmup=50), t, y), "one constant rate"),
        (lambda s, t, y: (s, t[::20], y[::20]), "too few points"),
        (lambda s, t, y: (s, t, np.where(t > 15000, np.nan, y)), "diverged"),
        (lambda s, t, y: (s, t, np.where(t > 15000, 2 * y, y)), "diverged"),
        (lambda s, t, y: (s, t, y * np.exp(t / 100)), "diverged"),
        (lambda s, t, y: (s, t + 1, y), "from 0 to the schedule's"),
        (lambda s, t, y: (s, t, y[1:]), "99 steps but 98 losses"),
        (lambda s, t, y: (s, t, y - 2), "positive"),
        (lambda s, t, y: ("cosine", t, y), "Expected a schedule"),
        (lambda s, t, y: (t, y), "list of curves"),
    ],
)
def test_refusals(curves, change, message):
    with pytest.raises(SpectralError, match=message):
        fit([change(*curve) for curve in curves])


def test_a_saved_model_comes_back(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, schedule = LossModel.load(tmp_path / "model.json"), schedules.linear(LR, 999)
    assert np.array_equal(loaded.band(schedule), model.band(schedule))
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize("lr", [1e-100, 1e100])
@pytest.mark.parametrize("loss", [1e-100, 1e100])
def test_the_most_extreme_units_that_load_only_rescale(lr, loss, tmp_path):
    record, usual = json.loads(STORED.read_text()), LossModel.load(STORED)
    record["units"] |= {"lr": lr, "loss": loss}
    (tmp_path / "model.json").write_text(json.dumps(record))
    band = LossModel.load(tmp_path / "model.json").band(schedules.constant(lr, 999))
    expected = np.array(usual.band(schedules.constant(usual.units.lr, 999))) / usual.units.loss
    assert np.array(band) / loss == pytest.approx(expected, rel=1e-6)


def test_a_file_of_version_1_keeps_its_meaning():
    """It is a fit of the planted curves."""
    schedule, steps, losses = computed(schedules.linear(LR, STEPS))
    assert LossModel.load(STORED).predict(schedule, steps) == pytest.approx(losses, rel=2e-3)


@pytest.mark.parametrize(
    ("schedule", "at", "then"),
    [
        (
            schedules.cosine(0.1, 6000, warmup=200),
            [0, 300, 6000],
            [0.054957559369768115, 0.05469477015630995, 0.04328677326166685],
        ),
        (schedules.step_decay(0.5, 10**9), None, [0.000389600223748398]),
        (
            schedules.warmup_stable_decay(0.01, 50000, cooldown="sqrt"),
            45000,
            [0.040358113549416534],
        ),
    ],
)
def test_a_file_of_version_1_predicts_what_its_release_did(schedule, at, then, tmp_path):
    """That release fitted it to the example logs, and gave these numbers."""
    stored = LossModel.load(STORED.with_name("network_v1.json"))
    stored.save(tmp_path / "again.json")
    for found in stored, LossModel.load(tmp_path / "again.json"):
        assert found.predict(schedule, at) == pytest.approx(then, rel=1e-11)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"point": {}}, "damaged"),
        ({"covariance": [[1]]}, "damaged"),
        ({"covariance": (1e308 * np.eye(10)).tolist()}, "covariance is larger"),
        ({"covariance": (-0.01 * np.eye(10)).tolist()}, "negative eigenvalue"),
        ({"covariance": (0.01 * np.tri(10)).tolist()}, "symmetric"),
        ({"scatter": 1e308}, "scatter must be at most"),
        ({"units": {"lr": 1e308, "steps": 1e4, "loss": 1}}, "lr must be at most"),
        ({"units": {"lr": 1, "steps": 1e4, "loss": 1e308}}, "loss must be at most"),
        ({"units": {"lr": 1, "steps": 1e4, "loss": 1e-300}}, "loss must be at least"),
        ({"warmup": 10**15}, "warmup is too large"),
        ({"first_step": 10**15}, "first_step is too large"),
        ({"first_step": None}, "first_step must be a number"),
        ({"loss_kind": 3}, "loss_kind"),
    ],
)
def test_other_files_are_refused(change, message, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(SpectralError, match=message):
        LossModel.load(tmp_path / "model.json")


@pytest.mark.parametrize("between", ["linear", "hold"])
@pytest.mark.parametrize("first", [50, 200, 1000])
def test_a_log_is_on_the_clock_of_its_run_wherever_it_begins(between, first, tmp_path):
    schedule = schedules.warmup_stable_decay(0.1, 4000, warmup=200)
    rows = [f"{t},{schedule.rates()[t]},{1 + 1 / t}" for t in range(first, 4000, 10)]
    (tmp_path / "log.csv").write_text("\n".join(["step,lr,loss", *rows]))
    curve = read_curve(tmp_path / "log.csv", between, warmup=200)
    assert curve.steps[0] == first
    assert curve.schedule.rates() == pytest.approx(schedule.rates()[:3990], abs=1.3e-3)


def test_a_log_that_ends_in_nan_is_refused(tmp_path):
    rows = [f"{t},0.1,{1 + 1 / t if t < 50 else 'nan'}" for t in range(1, 99)]
    (tmp_path / "log.csv").write_text("\n".join(["step,lr,loss", *rows]))
    with pytest.raises(SpectralError, match="diverged"):
        read_curve(tmp_path / "log.csv")


def test_the_command_goes_from_logs_to_a_schedule(spectral_cli):
    line = "fit --steps 6000 --json --save best.csv"
    first = spectral_cli(f"{line} --warmup 200 --save-model m.json --plot fit.png", *LOGS)
    again = spectral_cli(f"{line} --model m.json")
    assert json.loads(first.stdout)["schedules"] == json.loads(again.stdout)["schedules"]
    assert schedules.from_file("best.csv").steps == 6000
    assert Path("fit.png").stat().st_size
    assert "not an exact value" in first.stderr
    refused = spectral_cli("fit", LOGS[0], status=2).stderr
    assert "--warmup" in refused
    assert "one constant rate" in refused
    assert "overwrite" in spectral_cli("fit best.csv --steps 9 --save best.csv", status=2).stderr


@pytest.mark.parametrize("powers", [(0.5, 1.4), (1.25, 2.6)])
def test_powers_far_from_those_of_sgd_are_recovered(curves, model, powers):
    planted = replace(model, point=np.r_[model.point[:8], powers, model.point[10:]])
    found = fit([(s, steps, planted.predict(s, steps)) for s, steps, _ in curves]).parameters
    assert (found["drift_power"], found["noise_power"]) == pytest.approx(powers, rel=0.02)


@pytest.mark.parametrize(
    ("rates", "warmup"),
    [
        *((schedules.cosine(LR, 1000, warmup=x).rates(), x) for x in (0, 1, 5, 400, 700)),
        (schedules.constant(LR, 1000, warmup=400).rates(), 400),
        (np.repeat([0.2, 0.6, 1, 0.5], [50, 50, 400, 500]), 100),
        (np.r_[np.linspace(0, 1, 51), np.ones(449), np.full(500, 2)], 50),
        (np.r_[np.linspace(0, 1, 51), np.linspace(1, 0, 449), np.linspace(1.01, 0, 500)], 50),
        (np.repeat([0.05, 1], 500), 0),
        (np.linspace(0, 1, 1000), 0),
    ],
)
def test_a_warmup_is_found_in_listed_rates(rates, warmup):
    assert warmup_of(schedules.from_rates(rates)) == warmup


def test_runs_too_long_to_list_are_fitted_and_drawn():
    found = fit([computed(schedule) for schedule in three(LR / 5000, 5000 * STEPS)])
    schedule, steps, losses = computed(schedules.linear(LR / 5000, 10000 * STEPS))
    assert found.predict(schedule, steps) - FLOOR == pytest.approx(losses - FLOOR, rel=0.01)
    picture = plots.fitted(found, {}, {"long": schedules.cosine(LR / 5000, 2**64)})
    assert picture.axes[0].lines[0].get_xdata()[-1] == 2.0**64


def test_a_rate_in_other_units_is_refused(model):
    with pytest.raises(SpectralError, match="million times"):
        model.predict(schedules.cosine(1e300, 100))
    with pytest.raises(SpectralError, match="million times"):
        model.best_schedule(100, max_lr=1e200)


def test_a_dense_log_is_scored_by_its_averages(model, spectral_cli):
    schedule, steps = schedules.linear(LR, STEPS), np.arange(0, STEPS, 4)
    losses = model.predict(schedule, steps) * np.random.default_rng(0).normal(1, 0.01, len(steps))
    table = np.c_[steps, schedule.rates()[steps], losses]
    np.savetxt("log.csv", table, delimiter=",", header="step,lr,loss", comments="")
    scores = json.loads(spectral_cli("fit log.csv --json").stdout)["logs"]
    assert scores["in_band"][0] > 0.9


def test_a_long_list_of_rates_is_predicted_like_its_formula(model):
    schedule = schedules.warmup_stable_decay(LR, 200_000, warmup=500, cooldown="sqrt")
    steps = [0, 300, 501, 100_000, 190_000, 200_000]
    listed = model.predict(schedules.from_rates(schedule.rates()), steps)
    assert listed - FLOOR == pytest.approx(model.predict(schedule, steps) - FLOOR, rel=1e-3)
