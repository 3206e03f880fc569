"""What a fit reads, what it says about that, and what it draws."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spectral import LossModel, SpectralError, fit, plots, schedules
from spectral.fitting import read_curve, read_finals

STORED = Path(__file__).with_name("model_v1.json")
RUN = schedules.cosine(0.01, 4000, warmup=100)
STEPS = np.arange(0, 4000, 40)


@pytest.fixture(scope="module")
def model():
    return replace(LossModel.load(STORED), warmup=100, first_step=400, loss_kind="validation")


@pytest.fixture
def write(model, spectral_cli):
    """Writes a log whose first column of losses is the model's, the second 1 more, and so on."""

    def log(path, *names):
        losses = {name: model.predict(RUN, STEPS) + more for more, name in enumerate(names)}
        pd.DataFrame({"step": STEPS, "lr": RUN.rates()[STEPS], **losses}).to_csv(path, index=False)
        return path

    return log


@pytest.mark.parametrize(
    "names",
    [
        ("val_loss", "train_loss"),
        ("eval/loss", "loss", "test_loss"),
        ("Loss/val", "Loss/train"),
        ("test_loss", "loss"),
        ("loss", "val_accuracy"),
    ],
)
def test_the_least_noisy_loss_is_preferred(model, write, names):
    path, first = write("log.csv", *names), model.predict(RUN, STEPS)
    assert read_curve(path).losses == pytest.approx(first)
    assert read_curve(path, loss_column=names[1]).losses == pytest.approx(first + 1)


def test_two_validation_losses_are_refused_and_an_empty_one_is_passed_over(write):
    with pytest.raises(SpectralError, match=r"more than one loss.*loss_column"):
        read_curve(write("log.csv", "val_loss", "eval_loss"))
    table = pd.read_csv(write("log.csv", "loss")).assign(val_loss=np.nan)
    table.to_csv("log.csv", index=False)
    assert read_curve("log.csv").losses == pytest.approx(table["loss"].to_numpy())


def test_kinds_of_loss_are_not_mixed(model, write, spectral_cli):
    both, training = write("a.csv", "val_loss", "loss"), write("b.csv", "loss")
    for given in [both, training], [read_curve(both), read_curve(training)]:
        with pytest.raises(SpectralError, match="one kind"):
            fit(given)
    assert "--loss-column" in spectral_cli("fit a.csv --predict b.csv", status=2).stderr
    spectral_cli("fit a.csv --loss-column loss --predict b.csv --save-model m.json")
    refused = spectral_cli("fit --model m.json --predict a.csv", status=2).stderr
    assert "the model has the training loss" in " ".join(refused.split())


def test_the_command_says_what_it_read_and_explains_its_tables(write, spectral_cli):
    said = spectral_cli("fit --steps 900", write("a.csv", "val_loss", "train_loss")).stderr
    assert "Read a.csv: losses in val_loss, on 100 rows from step 0 to 3960; rates in lr" in said
    for words in "ignored train_loss", "mean_error is", "in_band is", "low to high", "wsd is":
        assert words in said
    assert "Nothing before step 120 was fitted" in said


@pytest.mark.parametrize("more", ["--schedule cosine", "--schedule cosine --lr 0.1", "--lr 0.1"])
def test_a_shape_meant_for_the_plan_is_refused_at_once(write, spectral_cli, more):
    for source in [write("a.csv", "loss")], ["--model", str(STORED)]:
        said = spectral_cli(f"fit --steps 900 {more}", *source, status=2).stderr
        assert "the shape's row" in " ".join(said.split())


def test_a_shape_for_a_table_leaves_the_logs_their_rates(write, spectral_cli):
    Path("t.csv").write_text("steps,loss\n1000,3\n")
    line = f"fit --model {STORED} --json --predict {write('a.csv', 'loss')}"
    alone, beside = (
        json.loads(spectral_cli(line + more).stdout)["logs"]["mean_error"][0]
        for more in ("", " --predict-finals t.csv --schedule constant --lr 0.001")
    )
    assert alone == beside


def test_a_tables_column_is_replaced_only_on_request(tmp_path):
    (path := tmp_path / "t.csv").write_text("steps,lr,schedule,loss\n1000,0.1,cosine,3\n")
    with pytest.raises(SpectralError, match=r"(?s)'schedule': 'none'.*shape's row"):
        read_finals(path, schedule="constant")
    (curve,) = read_finals(path, schedule="constant", columns={"schedule": "none"}).values()
    assert set(curve.schedule.rates()) == {0.1}


def test_a_caution_names_its_logs(model, write, spectral_cli):
    replace(model, units=model.units._replace(steps=400)).save("m.json")
    logs = " ".join(f"--predict {write(name, 'val_loss')}" for name in ("a.csv", "b.csv"))
    said = spectral_cli(f"fit --model m.json {logs}").stderr
    assert "a.csv, b.csv: A run of 4,000 steps is 10 times as long" in said


@pytest.mark.parametrize(
    ("steps", "asked", "scale"),
    [(8000, None, "linear"), (40000, None, "log"), (40000, "linear", "linear")],
)
def test_a_much_longer_run_gets_a_log_axis(model, steps, asked, scale):
    curve, planned = (RUN, STEPS, model.predict(RUN, STEPS)), schedules.cosine(0.01, steps)
    picture = plots.fitted(model, {"a": curve}, {"best": planned}, xscale=asked)
    assert [axes.get_xscale() for axes in picture.axes] == [scale] * 2


def test_dicts_paths_and_arrays_of_rates_are_fitted_alike(write):
    schedule, steps, losses = curve = read_curve(write("a.csv", "loss"))
    expected = fit([curve]).predict(RUN)
    for given in {"a": curve}, ["a.csv"], {"a": Path("a.csv")}, [(schedule.rates(), steps, losses)]:
        assert fit(given).predict(RUN.rates()) == pytest.approx(expected)
    with pytest.raises(SpectralError, match="losses of mine"):
        fit({"mine": (schedule, steps, -losses)})


def test_predict_keeps_to_the_steps_that_were_fitted(model, spectral_cli):
    model.save("m.json")

    def predicted(more):
        got = json.loads(spectral_cli(f"predict m.json --json --lr 0.01 {more}").stdout)
        return got["steps"], " ".join(got["notes"])

    steps, notes = predicted("--steps 1000 --warmup 100")
    assert (400 <= steps[0] < 500, steps[-1]) == (True, 1000)
    assert "Steps before" not in notes
    assert "warmed up" not in notes
    assert "Steps before 400 precede" in predicted("--steps 1000 --at 399,1000")[1]
    assert "Steps before 600 are warm-up" in predicted("--steps 1000 --warmup 600 --at 500")[1]
    steps, notes = predicted("--steps 300 --plot short.png")
    assert steps == [300]
    assert "Steps before 400" in notes
    assert "warmed up for 100 steps" in notes


def test_a_predicted_curve_is_drawn_from_the_first_fitted_step_with_all_its_band(model):
    axes = plots.fitted(model, {}, {"cosine": RUN}).axes[0]
    assert axes.lines[0].get_xdata()[0] == 400
    low, high = model.band(RUN, [400, 4000])
    assert axes.get_ylim()[0] < low.min() < high.max() < axes.get_ylim()[1]


@pytest.mark.parametrize("xscale", ["linear", "log"])
def test_dense_logs_are_drawn_as_markers_that_stand_apart(model, xscale):
    steps = np.arange(4000)
    curve = RUN, steps, model.predict(RUN, steps) * np.random.default_rng(0).normal(1, 0.1, 4000)
    picture = plots.fitted(model, {"a": curve}, {"c": RUN}, held_out={"b": curve}, xscale=xscale)
    axes = picture.axes[0]
    legend = [text.get_text() for text in axes.get_legend().get_texts()]
    assert legend == ["a", "b (held out)", "c (predicted)", "95% band of c"]
    filled, hollow = (x for x in axes.lines if x.get_linestyle() == "None")
    assert filled.get_markerfacecolor() != hollow.get_markerfacecolor() == "none"
    at, means = filled.get_data()
    assert at.min() >= RUN.warmup
    assert 30 < len(at) < 50
    assert np.abs(means / model.predict(RUN, at) - 1).mean() < 0.04  # single rows are 8% off


def test_the_warmup_of_a_long_log_is_drawn_straight(model):
    run = schedules.from_rates(schedules.cosine(0.01, 70000).rates(), warmup=2000)
    steps, rates = plots.fitted(model, {}, {"long": run}).axes[1].lines[0].get_data()
    assert np.diff(rates[steps <= 2100]).max() < 0.01 / 50
