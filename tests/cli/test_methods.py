"""The options for methods, shapes, averages and batches mean what they do in Python."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

import spectral
from spectral import HeavyBall, Problem, TorchSGD, risk, schedules

LAW = "--power-law 3 2 --dim 20 --noise-variance 0.3"
PROBLEM = Problem.power_law(3, 2, 20, noise_variance=0.3)
RUN = f"{LAW} --steps 50 --lr 0.5"
WARM = schedules.step_decay(0.5, 50, warmup=10)
FREE = spectral.schedule_free()
STARTED = Problem(PROBLEM.eigenvalues, PROBLEM.target, start=2, noise_variance=0.3)

OPTIONS = {
    "--method classical-nesterov": {"method": spectral.classical_nesterov()},
    "--method classical_nesterov --gap 0.25": {"method": spectral.classical_nesterov(0.75)},
    "--method keras-nesterov --momentum 0.5": {"method": spectral.keras_nesterov(0.5)},
    "--method quasi-hyperbolic --set nu=0.3": {"method": spectral.quasi_hyperbolic(nu=0.3)},
    "--method accelerated-sgd --set alpha=0.9 --set beta=0.1 --set ratio=3": {
        "method": spectral.accelerated_sgd(0.9, 0.1, 3)
    },
    "--method dana --set kappa=0.4": {"method": spectral.dana(0.4)},
    "--method schedule-free --warmup 20%": {"method": FREE, "schedule": WARM},
    "--method nesterov --momentum 0.5 --weight-decay 0.1 --start 2": {
        "method": TorchSGD(0.5, nesterov=True, weight_decay=0.1),
        "problem": STARTED,
    },
    "--method sgd --momentum 0 --dampening 0": {},
    "--precondition 0.5": {"problem": PROBLEM.preconditioned(0.5)},
    "--ema 0.9": {"ema": 0.9},
    "--batch-size 8:10,64:40": {"batch_size": [(8, 10), (64, 40)]},
    "--batch-size 2:25%,2^3:75%": {"batch_size": [(2, 13), (8, 37)]},
    "--factor 0.5 --decay-stages 3": {
        "schedule": schedules.step_decay(0.5, 50, factor=0.5, stages=3)
    },
    "--schedule cosine --end-lr 0.1": {"schedule": schedules.cosine(0.5, 50, end_lr=0.1)},
    "--schedule linear --end-lr 0.1": {"schedule": schedules.linear(0.5, 50, end_lr=0.1)},
    "--schedule inverse-power --power 1 --offset 5": {
        "schedule": schedules.inverse_power(0.5, 50, 1, offset=5)
    },
    "--schedule wsd --cooldown sqrt --end-lr 0.1": {
        "schedule": schedules.warmup_stable_decay(0.5, 50, cooldown="sqrt", end_lr=0.1)
    },
}


@pytest.fixture
def as_json(spectral_cli):
    return lambda line: json.loads(spectral_cli(f"{line} --json").stdout)


@pytest.mark.parametrize("options", OPTIONS)
def test_options_mean_what_they_do_in_python(as_json, options):
    usual = {"problem": PROBLEM, "schedule": schedules.step_decay(0.5, 50)}
    expected = pytest.approx(risk(**usual | OPTIONS[options]).total, rel=2e-12)
    assert as_json(f"risk {RUN} {options}")["total"] == expected
    assert sum(as_json(f"risk {RUN} {options} --by-mode")["total"]) == expected
    assert as_json(f"curve {RUN} {options}")["total"][-1] == expected
    assert as_json(f"curve {LAW} --steps 50,50 --lr 0.5 {options}")["total"][0] == expected


def test_tune_takes_parameters_and_their_ranges(as_json):
    line = f"tune {LAW} --steps 50 --method quasi-hyperbolic --momentum 0.9 --set nu=0.3"
    result = as_json(f"{line} --tune nu=0.2:0.6")
    method = spectral.quasi_hyperbolic(0.9, result["nu"])
    assert 0.3 < result["nu"] <= 0.6
    again = risk(PROBLEM, schedules.step_decay(result["lr"], 50), method)
    assert result["total"] == pytest.approx(again.total, rel=1e-12)


def test_a_tuned_average_is_shown_and_drawn(spectral_cli):
    line = f"tune {LAW} --steps 50 --schedule constant --tune ema --plot out.png"
    assert "moving average with decay" in spectral_cli(line).stdout
    assert imread("out.png")[..., :3].min() < 0.5


def test_a_free_schedule_takes_averages_and_stages(as_json):
    run = "--ema 0.5 --batch-size 1:50%,4:50%"
    best = as_json(f"tune {LAW} --steps 20 --optimal {run} --save best.csv")
    again = as_json(f"risk {LAW} --schedule-file best.csv {run}")
    assert again["total"] == pytest.approx(best["total"], rel=1e-12)


def test_compare_gives_each_method_its_own_parameters(as_json):
    methods = "--methods sgd,heavy-ball,dana,schedule-free --set kappa=0.5"
    table = as_json(f"compare {LAW} --steps 50 --schedules step-decay --warmup 10 {methods}")
    known = {"sgd": HeavyBall(), "heavy-ball": HeavyBall(0.9), "schedule-free": FREE}
    known["dana"] = spectral.dana(0.5)
    assert sorted(table["method"]) == sorted(known)
    for name, lr, total in zip(table["method"], table["lr"], table["total"], strict=True):
        assert total == pytest.approx(risk(PROBLEM, WARM.with_lr(lr), known[name]).total, rel=1e-12)


def test_batches_lines_up_methods_with_different_parameters(as_json):
    table = as_json(
        f"batches {LAW} --target-risk 0.3 --batch-sizes 4 --schedule constant --ema 0.5 "
        "--methods sgd,dana --set kappa=0.5 --tune ratio=0.1:0.3"
    )
    assert (table["momentum"], table["ratio"][0]) == ([0, None], None)
    schedule = schedules.constant(table["lr"][1], table["steps"][1])
    again = risk(PROBLEM, schedule, spectral.dana(0.5, table["ratio"][1]), batch_size=4, ema=0.5)
    assert table["total"][1] == pytest.approx(again.total, rel=1e-12)


def test_stability_of_a_method_that_varies(as_json):
    result = as_json(f"stability {LAW} --method classical-nesterov --steps 4")
    assert result["largest_stable_lr"] == pytest.approx(2 * (1 + 0.5) / (1 + 2 * 0.5))


def test_only_a_rate_that_was_given_may_pass_the_stable_ones(as_json):
    # The stiff mode starts at its optimum, so the unstable rate 1 would end at zero risk.
    Path("s.csv").write_text("eigenvalue,target\n4,0\n1,1\n")
    run = "s.csv --noise-variance 0 --steps 3"
    assert as_json(f"tune {run} --schedule constant")["lr"] <= 0.5
    assert as_json(f"compare {run} --schedules constant --methods sgd")["lr"][0] <= 0.5
    assert as_json(f"tune {run} --schedule constant --lr 1")["lr"] == pytest.approx(1)


def test_a_small_risk_loads_no_heavy_library(tmp_path):
    (tmp_path / "s.csv").write_text("eigenvalue,target\n1,1\n")
    line = "risk s.csv --noise-variance 1 --steps 100 --lr 0.1 --method dana --set kappa=0.5"
    command = [sys.executable, "-X", "importtime", "-m", "spectral", *line.split()]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {row.rpartition("|")[2].strip() for row in imports.stderr.splitlines()}
    assert loaded & {"numpy", "sympy", "numba"} == {"numpy"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"risk {RUN} --set nu=0.7", "quasi-hyperbolic"),
        (f"risk {RUN} --weight-decay 0.1", "torch"),
        (f"risk {RUN} --method dana", "--set kappa=NUMBER"),
        (f"risk {RUN} --method dana --set kappa=1/2", "NAME=NUMBER"),
        (f"risk {RUN} --method dana --set kappa", "NAME=NUMBER"),
        (f"risk {RUN} --method dana --set kappa=nan", "finite"),
        (f"risk {RUN} --method dana --set choice=1", "has no choice"),
        (f"risk {RUN} --momentum 0.5 --set momentum=0.9", "twice"),
        (f"risk {RUN} --ema 0.9 --average-last 5", "not both"),
        (f"risk {RUN} --batch-size 8:10,64:10", "add up to 20"),
        (f"risk {RUN} --batch-size 8:10,64", "SIZE:STEPS"),
        (f"risk {RUN} --cooldown sqrt", "wsd"),
        (f"risk {LAW} --piecewise 0.1:5 --factor 0.5", "step-decay"),
        ("risk --exponential --dim inf --noise-variance 1 --steps 5 --lr 1 --start 1", "--dim"),
        (f"bounds {RUN} --ema 0.9", "moving average"),
        (f"stability {LAW} --steps 5", "varies"),
        (f"tune {RUN} --tune momentum=0.5", "LOW:HIGH"),
        (f"tune {RUN} --tune nu", "no nu"),
        (f"tune {LAW} --steps 5 --optimal --tune ema", "leave out --samples, --tune"),
        (f"compare {LAW} --steps 5 --set nu=1", "None of"),
        (f"compare {LAW} --steps 5 --methods sgd,torch --weight-decay 0.1", "sgd has no"),
    ],
)
def test_refusals_name_the_cause(spectral_cli, line, cause):
    assert cause in spectral_cli(line, status=2).stderr
