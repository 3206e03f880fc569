import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import CIFAR_SPECTRUM
from matplotlib.image import imread

from spectral import HeavyBall, Problem, TorchSGD, risk, schedules

LAW = "--power-law 3 2 --dim 100 --noise-variance 0.3"
PROBLEM = Problem.power_law(3, 2, 100, noise_variance=0.3)


@pytest.fixture
def as_json(spectral_cli):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return lambda line: json.loads(spectral_cli(f"{line} --json").stdout, parse_constant=refuse)


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    shapes = {"X": (40, 2), "y": 40, "X_test": (9, 2), "y_test": 9}
    arrays = {name: random.normal(size=shape) for name, shape in shapes.items()}
    np.savez(tmp_path / "data.npz", **arrays)
    pd.DataFrame({"u": arrays["X"][:, 0], "Price": arrays["y"], "v": arrays["X"][:, 1]}).to_csv(
        tmp_path / "train.csv"
    )
    test = {"v": arrays["X_test"][:, 1], "u": arrays["X_test"][:, 0], "price": arrays["y_test"]}
    pd.DataFrame(test).to_csv(tmp_path / "test.csv", sep=";", decimal=",", index=False)
    return arrays


def test_the_table_has_twelve_digits(spectral_cli):
    result = spectral_cli(
        "risk --noise-variance 0.3 --steps 1e6 --lr 1.4 --momentum 0.9", CIFAR_SPECTRUM
    )
    assert "bias      2.04837379480e-06\nvariance  5.77015487707e-03\n" in result.stdout
    assert result.stderr == (
        f"Read {CIFAR_SPECTRUM}: 5,000 rows; eigenvalue, target; header on line 1.\n"
    )


@pytest.mark.parametrize(
    ("options", "schedule", "method", "keywords"),
    [
        (
            "--steps 2^64 --lr 0.1 --gap 1e-9",
            schedules.step_decay(0.1, 2**64),
            HeavyBall(gap=1e-9),
            {},
        ),
        (
            "--steps 1_000 --lr 1 --schedule cosine --warmup 10%",
            schedules.cosine(1, 1000, warmup=100),
            HeavyBall(),
            {},
        ),
        (
            "--steps 50 --lr 1 --schedule WSD --decay 20",
            schedules.warmup_stable_decay(1, 50, decay=20),
            HeavyBall(),
            {},
        ),
        (
            "--steps 50 --lr 1 --schedule polynomial --power 3 --end-lr 0.1",
            schedules.polynomial(1, 50, 3, end_lr=0.1),
            HeavyBall(),
            {},
        ),
        (
            "--piecewise 0.5:1e2,0.1:28 --method nesterov --momentum 0.9 "
            "--batch-size 8 --average-last 50%",
            schedules.piecewise([(0.5, 100), (0.1, 28)]),
            TorchSGD(0.9, nesterov=True),
            {"batch_size": 8, "average_last": 64},
        ),
    ],
)
def test_options_mean_what_they_do_in_python(as_json, options, schedule, method, keywords):
    expected = risk(PROBLEM, schedule, method, **keywords)
    result = as_json(f"risk {LAW} {options}")
    assert (result["bias"], result["variance"]) == pytest.approx(
        (expected.bias, expected.variance), rel=1e-12
    )
    assert as_json(f"curve {LAW} {options}")["total"][-1] == pytest.approx(
        expected.total, rel=2e-12
    )
    assert as_json(f"bounds {LAW} {options}")["total"] == pytest.approx(expected.total, rel=2e-12)


@pytest.mark.parametrize(
    "line",
    [
        f"risk {LAW} --steps 100 --lr 0.1 --by-mode",
        f"risk {LAW} --steps 1e4 --lr 30",
        f"curve {LAW} --steps 2^64 --lr 0.1",
        f"curve {LAW} --steps 1e4 --lr 30 --schedule constant",
        f"curve {LAW} --steps 0 --lr 1",
        f"curve {LAW} --steps 2^4..2^8 --lr 1 --lr-exponent -0.5",
        "rates --log-law 2 --dim inf --noise-variance 1 --steps 2^10..2^14 --lr 0.1",
        "bounds --exponential --dim inf --noise-variance 1 --steps 2^14..2^17 --lr 1",
        f"tune {LAW} --steps 64 --optimal",
        f"compare {LAW} --steps 64 --schedules cosine,step_decay --methods sgd,torch",
        f"batches {LAW} --target-risk 0.05 --batch-sizes 1,64 --schedule constant",
        "figure 5.1b --steps 2^8..2^11",
        "figure 6.1 --data data.npz --runs 3",
    ],
)
def test_each_command_prints_draws_and_writes_its_numbers(spectral_cli, as_json, data, line):
    assert spectral_cli(f"{line} --csv out.csv --plot out.png").stdout.strip()
    assert imread("out.png")[..., :3].min() < 0.5
    table, values = pd.read_csv("out.csv"), as_json(line)
    column = "total" if "total" in table else "test_loss"
    np.testing.assert_allclose(table[column], values[column], rtol=1e-6)


def test_an_unstable_run_is_infinite_and_says_so(spectral_cli, as_json):
    line = f"risk {LAW} --steps 1e6 --lr 3 --schedule constant"
    assert as_json(line)["total"] == math.inf
    assert "below 2 are stable" in spectral_cli(line).stderr


def test_rates_with_theorem_3_and_with_powers_of_t(as_json):
    law = "rates --power-law 3 2 --dim inf --noise-variance 1 --steps 2^50..2^60"
    for settings in "--theorem3", "--lr 0.1 --gap 10 --gap-exponent -0.5":
        result = as_json(f"{law} {settings}")
        assert (result["exponent"], result["minimax"]) == (pytest.approx(-0.5, abs=0.01), -0.5)


def test_bounds_show_the_rest_where_theorem_1_fails(spectral_cli, as_json):
    line = f"bounds {LAW} --steps 1024,2^20 --lr 0.5 --momentum 0.5"
    result = as_json(line)
    assert result["theorem1"][0] is None
    assert (
        result["theorem2"][1]
        < result["best_linear"][1]
        < result["total"][1]
        < result["sharp"][1]
        < result["theorem1"][1]
    )
    assert "41,821" in spectral_cli(line).stderr


def test_bounds_give_the_sharp_one_wherever_it_applies(spectral_cli, as_json):
    line = f"bounds {LAW} --steps 1024,2^14 --lr 0.5 --momentum 0.9"
    result = as_json(line)
    assert result["theorem1"] == [None, None]
    assert result["sharp"][0] is None
    assert 1 < result["sharp/total"][1] < 30
    assert "No sharp bound at T = 1,024" in spectral_cli(line).stderr
    assert as_json(f"{line} --average-last 10")["sharp"] == [None, None]


def test_digits(as_json):
    result = as_json(
        "risk --power-law 0 0 --dim 1 --noise-variance 0 --piecewise 0.5:40 --digits 60"
    )
    assert result["bias"].startswith(f"4.{str(5**81)[1:]}")


def test_a_tuned_schedule_is_saved_and_runs_again(as_json):
    for search in "--schedule cosine", "--stages 3":
        best = as_json(f"tune {LAW} --steps 100 --momentum 0.5 --save best.csv {search}")
        again = as_json(f"risk {LAW} --schedule-file best.csv --momentum 0.5")
        assert again["total"] == pytest.approx(best["total"], rel=1e-12)


def test_data_from_arrays_and_tables_and_its_saved_spectrum(spectral_cli, as_json, data):
    run = "--steps 50 --lr 0.1 --batch-size 2"
    expected = risk(Problem.from_data(**data), schedules.step_decay(0.1, 50), batch_size=2)
    for source in "data.npz", "train.csv --label price --test-data test.csv":
        result = as_json(f"risk --data {source} {run} --simulate 2000")
        assert (result["noise"], result["test_loss"]) == (
            "empirical",
            pytest.approx(expected.test_loss),
        )
        assert abs(result["sampled_total"] - result["total"]) < 4 * result["standard_error"]
    saving = f"risk --data data.npz {run} --noise rademacher --save-spectrum s.csv"
    advice = spectral_cli(saving).stderr.split("Use it with ")[1].strip().removesuffix(".")
    assert as_json(f"risk s.csv {run} {advice}")["total"] == pytest.approx(as_json(saving)["total"])


def test_a_column_of_text_is_refused_until_it_is_ignored(spectral_cli, as_json):
    Path("rows.csv").write_text("x,remark,label\n2,checked,1\n")
    line = "risk --data rows.csv --steps 1 --lr 0.125"
    assert "--ignore" in spectral_cli(line, status=2).stderr
    assert as_json(f"{line} --ignore Remark")["total"] == pytest.approx(1 / 8)


def test_a_label_position_is_never_taken_for_a_name_in_the_rows(as_json):
    Path("rows.csv").write_text("5,1\n2,3\n1,1\n")
    result = as_json("risk --data rows.csv --label 2 --steps 0 --lr 0")
    assert result["loss"] == pytest.approx((1 + 9 + 1) / 6)


def test_printed_names_are_accepted_and_a_printed_rate_is_stable(spectral_cli, as_json):
    table = spectral_cli(f"tune {LAW} --steps 1024 --schedule wsd").stdout.split("\n\n")[1]
    best = dict(line.split() for line in table.splitlines())
    names = f"--schedule {best['schedule']} --method {best['method']} --lr {best['lr']}"
    assert (best["on_limit"], as_json(f"risk {LAW} --steps 1024 {names}")["stable"]) == (
        "yes",
        True,
    )


def test_numbers_with_gaps_are_saved_without_pickling(spectral_cli):
    spectral_cli(f"bounds {LAW} --steps 16,2^64 --lr 0.5 --csv out.npz")
    assert np.load("out.npz")["steps"].tolist() == [16, 2**64]


def test_stability(as_json):
    result = as_json("stability --power-law 0 0 --dim 1 --noise-variance 1 --noise gaussian")
    assert (result["largest_stable_lr"], result["without_noise"]) == (pytest.approx(2 / 3), 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("risk --steps 1 --lr 1", "Give one problem"),
        ("risk --power-law 3 2 --noise-variance 1 --steps 1 --lr 1", "--dim"),
        ("risk --power-law 3 2 --dim 9 --steps 1 --lr 1", "--noise-variance"),
        (f"risk {LAW} --steps 10", "--lr"),
        (f"risk {LAW} --lr 1 --steps 2.5", "whole number"),
        (f"risk {LAW} --lr 1 --steps 9^9^9", "whole number"),
        (f"risk {LAW} --lr 1 --steps 2^65", "limit of 2^64"),
        (f"risk {LAW} --lr nan --steps 1", "finite"),
        (f"risk {LAW} --lr 1 --steps 9 --power 2", "polynomial"),
        (f"risk {LAW} --lr 1 --steps 9 --dampening 0.5", "torch"),
        (f"risk {LAW} --lr 1 --steps 9 --plot out.txt", ".png"),
        (f"risk {LAW} --lr 1 --steps 9 --csv absent/out.csv", "folder"),
        ("risk [red]s.csv --noise-variance 1 --lr 1 --steps 9", "[red]s.csv"),
        ("risk s.csv --noise-variance 1 --lr 1 --steps 9 --csv s.csv", "overwrite"),
        (f"curve {LAW} --lr 1 --steps 1,000,000,5", "commas"),
        (f"rates {LAW} --steps 2^10..2^20 --theorem3", "50,288,032,911"),
        (f"bounds {LAW} --steps 100 --lr 0.1 --noise gaussian", "additive"),
        (f"tune {LAW} --steps 9 --save rates.json", ".csv"),
        (f"compare {LAW} --steps 9 --methods sgd --momentum 0.5", "has momentum"),
        ("figure 7", "no figure"),
        ("figure 6.1", "--data"),
    ],
)
def test_a_refusal_is_a_message_and_status_2(spectral_cli, line, cause):
    result = spectral_cli(line, status=2)
    assert (cause in result.stderr, result.stdout, list(Path().iterdir())) == (True, "", [])
