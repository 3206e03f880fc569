"""Files that a release wrote must open for ever. Never write them afresh."""

from pathlib import Path

import pytest

from spectral import Problem, schedules

FOLDER = Path(__file__).parent / "release"
pytestmark = pytest.mark.parametrize("ending", ["csv", "tsv", "npz"])


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("spectrum", [[2, 1 / 3, 1e-300], [0, 1, -0.1], [1, 1, 1]]),
        ("weighted", [[2, 1 / 3, 0], [1, 2, 3], [0.25, 0.75, 2]]),
    ],
)
def test_spectra(name, columns, ending):
    problem = Problem.from_file(FOLDER / f"{name}.{ending}", noise_variance=1)
    assert [c.tolist() for c in (problem.eigenvalues, problem.target, problem.weights)] == columns


def test_a_spectrum_with_a_start(ending):
    problem = Problem.from_file(FOLDER / f"started.{ending}", noise_variance=1)
    columns = problem.eigenvalues, problem.target, problem.weights, problem.start
    expected = [[2, 1 / 3, 0.1], [1, 2, 3], [0.25, 0.75, 2], [-0.5, 1 / 7, 0]]
    assert [column.tolist() for column in columns] == expected


def test_a_rate_for_each_step(ending):
    assert schedules.from_file(FOLDER / f"rates.{ending}").rates().tolist() == [0, 1 / 3, 0.1]


@pytest.mark.parametrize("between", [None, "linear"])
def test_stages_whose_lengths_rise_like_a_logs_steps(ending, between):
    rates, counts = schedules.from_file(FOLDER / f"stages.{ending}", between).stages
    assert (rates.tolist(), counts.tolist()) == ([0.2, 1 / 3, 0.01], [50, 100, 2**63 + 1])


def test_a_continued_run_with_other_covariances(ending):
    problem = Problem.from_file(FOLDER / f"shifted.{ending}", noise_variance=1)
    columns = problem.noise_eigenvalues, problem.test_eigenvalues, problem.start_spread
    expected = [[0.25, 0, 4], [0, 1 / 3, 0.1], [0.125, 0, 0.5]]
    assert [column.tolist() for column in columns] == expected
