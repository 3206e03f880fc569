"""Other peaks, sizes and batch sizes, against a law that is stepped through by a plain loop."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spectral import LossModel, SpectralError, fit, plots, schedules
from spectral.fitting import read_finals
from spectral.fitting.runs import Query
from spectral.fitting.scores import score

STORED = Path(__file__).with_name("model_v1.json")
SIZES, BATCHES, PEAKS, SAMPLES = (1e6, 2e6, 4e6), (16, 64), (0.002, 0.008, 0.032), (2**14, 2**16)


def true_loss(schedule, size=1e6, batch_size=16, steps=None):
    """The weights' squared norm relaxes toward the rate, and bias and noise are power laws."""
    square, acting = 2e-4, []
    for rate in schedule.rates()[:steps].tolist():
        acting.append(rate / square**0.5)
        square += 0.5 * rate * (rate - square)
    moves = np.array(acting) * (batch_size / 16) ** 0.5
    times = moves.cumsum()
    noise = 2 * np.sum(np.square(acting) * (1 + (times[-1] - times) / 0.5) ** -1.3)
    return 1.7 + 60 * size**-0.3 + 6 * (1 + times[-1] / 2) ** -0.5 + noise


def final(size, batch_size, peak, samples):
    run = schedules.linear(peak, int(samples // batch_size), warmup=20)
    scales = {"size": size, "batch_size": batch_size}
    return run, run.steps, true_loss(run, **scales), scales


@pytest.fixture(scope="module")
def grid():
    random = np.random.default_rng(0)
    runs = [final(*settings) for settings in product(SIZES, BATCHES, PEAKS, SAMPLES)]
    return [(run, at, loss * random.normal(1, 5e-4), scales) for run, at, loss, scales in runs]


@pytest.fixture(scope="module")
def model(grid):
    """A fifth of its runs diverged."""
    wild = [final(*settings) for settings in product(SIZES, BATCHES, [0.2], SAMPLES)][:9]
    ends = [np.nan, np.inf, 7, 9, 5.5, 11, 6, 8, 40]
    return fit([*grid, *((run, at, x, y) for (run, at, _, y), x in zip(wild, ends, strict=True))])


@pytest.fixture(scope="module")
def one_peak():
    runs = (
        schedules.cosine(0.008, 2000, warmup=20),
        schedules.warmup_stable_decay(0.008, 3000, warmup=20),
    )
    steps = [np.linspace(100, run.steps, 30).astype(int) for run in runs]
    return fit(
        (run, at, [true_loss(run, steps=step) for step in at], {"size": 1e6})
        for run, at in zip(runs, steps, strict=True)
    )


def width(model, schedule, **scales):
    low, high = model.band(schedule, **scales)
    return np.log(high[0] / low[0])


@pytest.mark.parametrize(("factor", "allowed"), [(0.5, 0.01), (2, 0.01), (0.1, 0.03)])
def test_one_peak_predicts_others_within_a_wider_band(one_peak, factor, allowed):
    run = schedules.linear(0.008 * factor, 3000, warmup=20)
    (low,), (high,) = one_peak.band(run)
    assert one_peak.predict(run)[0] == pytest.approx(true_loss(run), rel=allowed)
    assert low < true_loss(run) < high
    assert width(one_peak, run) > 2 * width(one_peak, run.with_lr(0.008))
    assert "another peak is a guess" in " ".join(one_peak.cautions(run))


def test_longer_runs_widen_the_band_and_are_named(one_peak):
    runs = [schedules.linear(0.008, 3000 * times, warmup=20) for times in (1, 10, 1000)]
    same, longer, longest = (width(one_peak, run) for run in runs)
    assert 3 * same < longer < longest
    assert not one_peak.cautions(runs[0])
    assert "1,000 times as long" in one_peak.cautions(runs[2])[0]


@pytest.mark.parametrize("settings", [(1.6e7, 32, 0.004, 2**18), (4e6, 128, 0.016, 2**19)])
def test_final_losses_predict_a_larger_run(model, settings):
    run, _, loss, scales = final(*settings)
    (low,), (high,) = model.band(run, **scales)
    assert model.predict(run, **scales)[0] == pytest.approx(loss, rel=0.01)
    assert 0.9 * loss < low < loss < high < 1.1 * loss


def test_runs_that_diverged_are_left_out_and_set_no_cap(model):
    assert model.diverged == tuple(f"curve {number}" for number in range(39, 46))
    assert model.span.lr.high == max(PEAKS)
    assert "Left out 7 runs" in model.notes[0]


def test_the_stages_of_a_search_agree_with_the_engine(model):
    for run in schedules.cosine(0.03, 10**5, warmup=500), schedules.step_decay(0.002, 5000):
        for steps in np.array([1.0]) * run.steps, np.linspace(run.steps / 10, run.steps, 10):
            quick, _ = model.estimates([Query(run, steps, 3e6, 32)])
            assert quick == pytest.approx(
                model.predict(run, steps, size=3e6, batch_size=32), rel=1e-3
            )


def test_the_advice_for_a_budget_of_compute_is_near_the_true_best(model):
    compute = 8e6 * 2**17
    plan = model.best_run(compute=compute)
    assert plan.size * plan.batch_size * plan.schedule.steps == pytest.approx(compute, rel=0.01)
    reached = true_loss(plan.schedule, plan.size, plan.batch_size)
    others = product(plan.size * np.array([0.25, 1, 4]), (16, 64, 256), PEAKS)
    assert reached < 1.002 * min(final(*x, compute / x[0])[2] for x in others)
    assert plan.low[0] < reached < plan.high[0]
    assert repr(plan).startswith("Best: size ")


def test_a_best_rate_on_its_cap_is_marked(model):
    plan = model.best_schedule(500, max_lr=1e-4, size=1e6, batch_size=16)
    assert plan.at_cap[0]
    assert "(at its cap)" in plan.summary


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m, run: m.predict(run, size=2e6), "all had the size 1e.06"),
        (lambda m, run: m.band(run, batch_size=8), "did not give their batch size"),
        (lambda m, _: m.best_run(compute=1e12), "one size"),
        (lambda m, _: m.best_run(samples=1e6), "did not give their batch size"),
        (lambda m, _: m.best_run(), "either samples"),
    ],
)
def test_what_never_varied_is_refused(one_peak, ask, message):
    with pytest.raises(SpectralError, match=message):
        ask(one_peak, schedules.cosine(0.008, 100))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m, run: m.predict(run, size=1e6), "differ in batch size"),
        (lambda m, run: m.predict(run, size=2, batch_size=16), "units of the fitted runs"),
        (lambda m, _: m.best_run(samples=10, size=1e6), "gives no run"),
    ],
)
def test_what_varied_must_be_given_in_its_units(model, ask, message):
    with pytest.raises(SpectralError, match=message):
        ask(model, schedules.cosine(0.008, 100))


def test_sizes_are_given_for_all_runs_or_none(grid):
    with pytest.raises(SpectralError, match="Only 35 of the 36 runs give their size"):
        fit([grid[0][:3], *grid[1:]])
    with pytest.raises(SpectralError, match="fourth entry"):
        fit([(*grid[0][:3], {"width": 3}), *grid[1:]])


def test_a_few_final_losses_give_a_band_that_holds(grid):
    few = fit(run for run in grid[::5])
    runs = [(few.band(run, **scales), loss) for run, _, loss, scales in grid[1::3]]
    assert all(low < loss < high for (low, high), loss in runs)


def test_a_model_of_sizes_comes_back_from_its_file(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, (run, *_, scales) = LossModel.load(tmp_path / "model.json"), final(9e6, 8, 0.1, 2**12)
    assert np.array_equal(loaded.band(run, **scales), model.band(run, **scales))
    assert (loaded.span, repr(loaded)) == (model.span, repr(model))


def test_the_commands_take_a_table(model, grid, spectral_cli):
    rows = [(y["size"], y["batch_size"], at, run.lr, loss) for run, at, loss, y in grid]
    pd.DataFrame(rows, columns=["N", "B", "K", "lr", "loss"]).to_csv("runs.csv", index=False)
    assert "--finals" in spectral_cli("fit runs.csv", status=2).stderr
    table = "runs.csv --schedule linear --warmup 20"
    said = spectral_cli(f"fit --finals {table} --samples 1e5 --size 8e6 --plot fit.png").stdout
    assert said.startswith("Best: size 8,000,000, batch size ")
    assert "parameter" not in said
    model.save("m.json")
    scores = json.loads(spectral_cli(f"fit --model m.json --json --predict-finals {table}").stdout)
    expected = score(model, read_finals("runs.csv", schedule="linear", warmup=20).values())
    assert [scores[name] for name in expected] == [[x] for x in expected.values()]
    assert (expected["in_band"], expected["mean_error"] < 0.005) == (1, True)
    run, _, loss, _ = final(2e6, 32, 0.01, 32000)
    line = f"predict m.json --schedule linear --lr 0.01 --steps {run.steps} --warmup 20 --json"
    got = json.loads(spectral_cli(f"{line} --size 2e6 --batch-size 32").stdout)
    assert got["loss"][-1] == pytest.approx(loss, rel=0.005)


@pytest.mark.parametrize(
    "text",
    [
        "size,batch_size,steps,lr,schedule,warmup,loss\n124000000,32,1000,0.003,cosine,10,3.5\n",
        "N;B;K;peak_lr;Scheduler;Warm-up;Final loss\n124M;32;1000;0,003;Cosine;1%;3,5\n",
        "params,bs,samples,learning_rate,shape,warmup_ratio,train_loss,final_val_loss\n"
        "0.124B,32,32000,3e-3,cosine,0.01,9,3.5\n0.124B,32,32000,1,cosine,0.01,9,diverged\n",
        "n_params,batch,total_steps,max_lr,min_lr,schedule,warmup_steps,loss\n"
        "1.24e8,32,1e3,0.003,,cosine,10,3.5\n1.24e8,32,1e3,9,,cosine,10,inf\n1,1,1,1,,cosine,0,\n",
    ],
)
def test_tables_as_people_keep_them(text, tmp_path):
    (tmp_path / "runs.csv").write_text(text)
    (curve,) = read_finals(tmp_path / "runs.csv").values()
    assert repr(curve.schedule) == "cosine(lr=0.003, steps=1,000, warmup=10)"
    assert (*curve.steps, *curve.losses, curve.size, curve.batch_size) == (1000, 3.5, 124e6, 32)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("steps,loss\n10,3\n", {}, "no column lr"),
        ("steps,lr,loss\n10,1,3\n", {"lr": 1}, "Leave out lr"),
        ("tokens,lr,loss\n10,1,3\n", {}, "no column steps"),
        ("steps,lr,val_loss,eval_loss\n10,1,3,4\n", {}, "more than one column"),
        ("steps,lr,loss\n10,1,3\n20,-1,3\n", {}, "line 3: .* negative"),
        ("steps,lr,size,loss\n10,1,big,3\n", {}, "line 2, column 'size'"),
        ("steps,lr,loss\n10,1,nan\n", {}, "0 final losses"),
    ],
)
def test_tables_that_are_refused(text, options, message, tmp_path):
    (tmp_path / "runs.csv").write_text(text)
    with pytest.raises(SpectralError, match=message):
        read_finals(tmp_path / "runs.csv", schedule="cosine", **options)


def test_a_wild_prediction_does_not_flatten_the_picture():
    stored, run = LossModel.load(STORED), schedules.cosine(0.01, 20000)
    steps = np.arange(10000, 20000, 200)
    losses = stored.predict(run, steps)
    axes = plots.fitted(stored, [(run, steps, losses)], {"idle": run.scaled(1e-4)}).axes[0]
    assert np.ptp(axes.get_ylim()) < 4 * np.ptp(losses)
    assert "idle (predicted) (ends out of view)" in [x.get_label() for x in axes.lines]


def test_final_losses_are_drawn_at_their_distance_from_the_model(model, grid):
    run, at, loss, scales = grid[0]
    (axes,) = plots.fitted(model, [*grid[1:], (run, at, 2 * loss, scales)]).axes
    assert axes.lines[-1].get_ydata()[-1] == pytest.approx(100, abs=1)
    assert axes.get_ylim()[1] < 10
