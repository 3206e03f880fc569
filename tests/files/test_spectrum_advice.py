"""The totals come from a NumPy recursion that shares no code with the package."""

from pathlib import Path

import numpy as np
import pytest

from spectral import Problem

THREE_MODES = pytest.approx(0.0136459363, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("line", "total"),
    [
        ("SPEC series.csv", 0.0136459363),
        ("SPEC three_probes.csv --dim 1000", 4.5301935506),
        ("SPEC grid_density.csv --columns eigenvalue,weight --dim 1000", 2.2703128246),
        (
            "risk small_negatives.csv --negative abs --target 0.01 --noise-variance 0.1 "
            "--steps 1e6 --lr 0.003 --schedule constant",
            0.0517418452,
        ),
    ],
)
def test_totals(command, line, total):
    assert command.value(line) == pytest.approx(total, rel=1e-8, abs=0)


@pytest.mark.parametrize("columns", [None, "eigenvalue"])
@pytest.mark.parametrize("name", ["r_vector.csv", "decimal_commas.csv"])
def test_one_column_that_looks_like_two(command, name, columns):
    problem = Problem.from_file(name, columns=columns, target=1, noise_variance=0)
    assert problem.eigenvalues.tolist() == [2.5, 1.25, 0.5, 0.125, 0.03]


@pytest.mark.parametrize("text", ["1,0.1,0.01", "1 0.1 0.01\n", "1;0,1;0,01", "1\n0,1\n0,01\n"])
def test_a_row_of_eigenvalues_or_a_column(command, text):
    Path("s.txt").write_text(text)
    assert command.value("SPEC s.txt") == THREE_MODES


@pytest.mark.parametrize(
    "text",
    [
        "0,1.0\n1,0.1\n2,0.01\n",
        "k,lambda\n1,1\n2,0.1\n3,0.01\n",
        "name,value\na,1\nb,0.1\nc,0.01\n",
        "count,eig\n1,1\n1,0.1\n1,0.01\n",
    ],
)
def test_following_the_advice_on_columns(command, text):
    Path("s.csv").write_text(text)
    assert command.value(f"SPEC s.csv {command.advice('SPEC s.csv')[0]}") == THREE_MODES


def test_following_the_advice_on_commas_that_may_be_decimal(command):
    Path("s.csv").write_text("2,5\n1,25\n")
    command.run(f"SPEC s.csv {command.advice('SPEC s.csv')[0]} --save-spectrum read.csv")
    assert Problem.from_file("read.csv", noise_variance=0).eigenvalues.tolist() == [2.5, 1.25]


def test_an_index_cannot_be_made_the_spectrum(command):
    assert "numbers the rows" in command.refusal("SPEC series.csv --columns eigenvalue,target")


def test_shares_need_a_dimension_and_their_own_sum_keeps_them(command):
    assert "--columns eigenvalue,weight" in command.advice("SPEC grid_density.csv")
    assert "give their sum, 3.0" in command.refusal("SPEC three_probes.csv")
    kept = pytest.approx(4.5301935506 * 3 / 1000, rel=1e-8, abs=0)
    assert command.value("SPEC three_probes.csv --dim 3.0") == kept


def test_a_density_on_a_log_grid_counts_for_the_width_of_its_cells(tmp_path):
    grid = np.geomspace(1e-4, 30, 400)
    np.savetxt(tmp_path / "s.txt", np.transpose([grid, np.exp(-grid)]))
    options = {"columns": "eigenvalue,weight", "target": 1, "dim": 1000}
    problem = Problem.from_file(tmp_path / "s.txt", noise_variance=0, **options)
    assert problem.eigenvalues @ problem.weights == pytest.approx(1000, rel=1e-3, abs=0)
