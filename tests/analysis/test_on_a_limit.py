"""What is computed on the limit of random features says that it is one."""

import json
from pathlib import Path

import pytest

import spectral
from spectral import Problem, bounds, plots, risk, schedules
from spectral.paper.sandwich import risk_between_bounds

SOURCE = Problem.power_law(1.5, 2, 200, noise_variance=0.1)
LIMIT, SCHEDULE = SOURCE.random_features(12), schedules.step_decay(0.3, 64)
FLAGS = "--power-law 1.5 2 --dim 200 --noise-variance 0.1 --features 12"
RUN, LENGTHS = (LIMIT, SCHEDULE), [16, 32, 64, 128]


def tuned_picture(result):
    return plots.comparison(LIMIT, result)


RESULTS = {
    "risk": (lambda: risk(*RUN), None),
    "curve": (lambda: spectral.risk_curve(*RUN), plots.curve),
    "modes": (lambda: spectral.risk_by_mode(*RUN), plots.modes),
    "rates": (lambda: spectral.rates(*RUN, steps=LENGTHS), plots.rates),
    "tune": (lambda: spectral.tune(*RUN), tuned_picture),
    "compare": (lambda: spectral.compare(LIMIT, [SCHEDULE]), None),
    "optimal": (lambda: spectral.optimal_schedule(LIMIT, 8), None),
    "batches": (lambda: spectral.steps_to_target(*RUN, target=0.2), plots.batches),
    "sandwich": (lambda: risk_between_bounds(*RUN, steps=LENGTHS), plots.bounds),
    "ridge": (lambda: spectral.baselines.ridge(LIMIT, 100), None),
    "theorem1": (lambda: bounds.theorem1(*RUN), None),
    "sharp": (lambda: bounds.sharp(*RUN), None),
}


def test_a_sweep():
    assert list(spectral.sweep(LIMIT, {"lr": [0.1, 0.2], "steps": 8})["kind"]) == 2 * ["limit"]


@pytest.mark.parametrize("name", RESULTS)
def test_tables_and_pictures(name):
    compute, draw = RESULTS[name]
    result = compute()
    assert set(result.columns()["kind"]) == {"limit"}
    if draw:
        labels = [line.get_label() for axes in draw(result).axes for line in axes.lines]
        assert any("(limit)" in label for label in labels)
        assert not any("exact" in label for label in labels)


@pytest.mark.parametrize(
    "line",
    [
        "risk --steps 64 --lr 0.3 --deviation",
        "curve --steps 64 --lr 0.3",
        "rates --steps 16..128 --lr 0.3",
        "tune --steps 64",
        "compare --steps 64 --schedules constant --methods sgd",
        "batches --target-risk 0.2 --batch-sizes 1 --methods sgd",
        "bounds --steps 64 --lr 0.3 --ridge",
        "stability",
    ],
)
def test_commands(line, spectral_cli):
    assert json.loads(spectral_cli(f"{line} {FLAGS} --json").stdout)["kind"] == "limit"
    text = spectral_cli(f"{line} {FLAGS} --csv table.csv").stdout
    assert "This is the limit" in text
    assert "Exact" not in text
    assert "limit" in Path("table.csv").read_text().splitlines()[1]


def test_a_seed_gives_that_draw(spectral_cli):
    line = f"risk --steps 64 --lr 0.3 {FLAGS}"
    printed = json.loads(spectral_cli(f"{line} --feature-seed 0 --json").stdout)
    assert printed["kind"] == "exact"
    assert printed["loss"] == pytest.approx(risk(SOURCE.random_features(12, 0), SCHEDULE).loss)
    alone = line.replace("--features", "--feature-seed")
    assert "goes with --features" in spectral_cli(alone, status=2).stderr
    assert "--feature-seed" in spectral_cli(f"{line} --save-spectrum a.csv", status=2).stderr
