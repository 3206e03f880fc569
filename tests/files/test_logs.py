"""The totals come from a NumPy recursion that shares no code with the package."""

import json
from pathlib import Path

import numpy as np
import pytest

from spectral import SpectralError, schedules
from spectral.files.logs import read_log

TOTAL = pytest.approx(0.01678250449, rel=1e-9, abs=0)


@pytest.fixture
def log(tmp_path):
    def read(text, *between, **options):
        (tmp_path / "log.csv").write_text(text.replace(" / ", "\n"))
        return schedules.from_file(tmp_path / "log.csv", *between, **options)

    return read


@pytest.mark.parametrize(
    "name",
    [
        "log_every_50.tsv",
        "log_running_steps.csv",
        "board_export.csv",
        "prefixed_log.csv",
        "gappy_log.csv",
        "state.json",
    ],
)
def test_each_loggers_record_of_one_run(command, name):
    advice = command.advice(f"LOG {name}")
    assert advice[:2] == ["--between hold", "--between linear"]
    assert command.value(f"LOG {name} {advice[0]}") == TOTAL
    assert command.value(f"LOG {name} {advice[0]} --steps 500") == TOTAL
    assert schedules.from_file(name, "linear").steps == 500


def test_a_log_of_epochs_needs_the_runs_length(command):
    assert "--steps" in command.refusal("LOG log_per_epoch.csv --between hold")
    assert "--between" in command.refusal("LOG log_per_epoch.csv --steps 500")
    assert command.value("LOG log_per_epoch.csv --between hold --steps 500") == TOTAL


def test_stage_lengths_under_another_name(command):
    rates = schedules.from_file("stage_lengths.csv").rates()
    assert rates.tolist() == np.repeat([0.25, 0.2, 0.15, 0.1, 0.05], 100).tolist()


@pytest.mark.parametrize(
    ("text", "options", "counts"),
    [
        ("step,lr / 1,3 / 11,2 / 21,1", {}, [10, 10, 10]),
        ("step,lr / 1,4 / 10,3 / 20,2 / 30,1", {}, [1, 9, 10, 10]),
        ("step,lr / 0,4 / 10,3 / 20,2 / 24,1", {}, [10, 10, 4, 1]),
        ("step,lr / 20,1 / 10,2 / 0,3", {}, [10, 10, 10]),
        ("step,lr / 10,2 / 10,2 / 20,1", {}, [10, 10]),
        ("step,lr,loss / 10,2,9 / 20,1,8 / 23,,7", {}, [10, 13]),
        ("step,lr / 0,3 / 20,2 / 30,1", {"steps": 35}, [20, 10, 5]),
        ("step,lr / 0,2 / 10,1 / 20,0", {"steps": 15}, [10, 5]),
        ("epoch,lr / 1,2 / 2,1", {"steps": 20}, [10, 10]),
        ("epoch,lr / 0.25,2 / 1,1", {"steps": 20}, [5, 15]),
        ("Step,a - lr,a - lr__MIN,a - lr__MAX / 5,2,0,9 / 10,1,0,9", {}, [5, 5]),
        ("step,lr-SGD,lr-SGD-momentum / 4,2,0.9 / 9,1,0.9 / 14,0,0.9", {}, [5, 5, 5]),
        ("n,a,b / 5,9,2 / 10,9,1", {"lr_column": "b", "step_column": 1}, [5, 5]),
        ("lr,steps / 3,10 / 2,20 / 1,30", {}, [10, 20, 30]),
        ("lr;steps / 2,5;2.000 / 1,5;10", {}, [2000, 10]),
    ],
)
def test_how_long_each_rate_holds(log, text, options, counts):
    rates = log(text, "hold", **options).rates()
    assert (np.diff(rates) <= 0).all()
    assert np.unique(rates, return_counts=True)[1][::-1].tolist() == counts


@pytest.mark.parametrize(
    ("between", "after"), [("hold", [8, 6, 4, 4]), ("linear", [8, 7, 6, 5])], ids=["hold", "linear"]
)
def test_a_warm_up_stands_for_the_steps_before_a_late_first_row(log, between, after):
    text = "step,lr / 8,8 / 10,6 / 12,4"
    with pytest.raises(SpectralError, match="warmup=8"):
        log(text)
    assert log(text, between, warmup=8).rates().tolist() == [*range(8), *after]


@pytest.mark.parametrize(
    ("text", "steps_by_advice"),
    [
        (
            "lr,n / 2,10 / 1,20",
            {"--step-column n": 20, "--length-column n": 30, "--step-column none": 2},
        ),
        ("step,lr,steps / 1,2,20 / 2,1,10", {"--step-column step": 2, "--length-column steps": 30}),
        ("step,lr/a,lr/b / 5,2,3 / 10,1,3", {"--lr-column lr/a": 10}),
        ("epoch,step,lr / 0,0,1 / 0,1,1 / 1,0,1 / 1,1,1", {"--step-column none": 4}),
    ],
)
def test_an_ambiguous_file_runs_under_each_advice(command, text, steps_by_advice):
    Path("log.csv").write_text(text.replace(" / ", "\n"))
    line = "curve modes.csv --noise-variance 0 --lr 0.1 --schedule-file log.csv --between hold"
    assert set(steps_by_advice) <= set(command.advice(line))
    for advice, steps in steps_by_advice.items():
        assert json.loads(command.run(f"{line} {advice}").stdout)["steps"][-1] == steps


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step,lr / 0,3 / 20,2 / 30,1", "steps=…"),
        ("step,lr / 0,3 / 0,4 / 5,2 / 5,1", "line 3: step 0 comes a second time"),
        ("step,lr / 0,3 / ,2", "line 3.*empty"),
        ("step,lr / 0.5,3 / 1,2", "plain count"),
        ("step,loss / 0,3 / 1,2", "no column named lr"),
    ],
)
def test_a_bad_log_names_the_cause(log, text, cause):
    with pytest.raises(SpectralError, match=cause):
        log(text, "hold")


def test_one_reading_serves_a_range_of_lengths(command):
    result = command.run(
        "curve modes.csv --noise-variance 0.1 --schedule-file state.json --between hold "
        "--steps 100,500"
    )
    assert json.loads(result.stdout)["total"][-1] == TOTAL
    assert result.stderr.count("Read state.json") == 1


def test_the_loss_is_read_from_its_own_rows(command):
    series = read_log("gappy_log.csv").series("loss")
    steps, losses = series.times, series.values
    assert (steps[:2].tolist(), losses[:2].tolist(), len(steps)) == ([49, 99], [1, 0.5], 10)


def test_a_log_of_very_many_steps_stays_in_stages(log):
    assert log("step,lr / 1e15,2 / 2e15,1", "hold").stages.counts.tolist() == [10**15] * 2
