"""A spectrum file's columns for the noise's and the test loss's eigenvalues."""

import json

import pytest

from spectral import Problem, SpectralError, risk, schedules

ROWS = "2,1,0.5,0\n-1,1,7,7\n0,3,4,0.25\n"


def written(folder, header):
    (path := folder / "modes.csv").write_text(header + ROWS)
    return path


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Eigenvalues,target,Noise eigenvalues,test_eigenvalues\n", None),
        ("", "eigenvalue,target,noise_eigenvalue,test-eigenvalues"),
    ],
)
def test_they_follow_their_rows(tmp_path, header, columns):
    path = written(tmp_path, header)
    problem = Problem.from_file(path, noise_variance=1, columns=columns, negative="drop")
    assert problem.noise_eigenvalues.tolist() == [0.5, 4]
    assert problem.test_eigenvalues.tolist() == [0, 0.25]


def test_a_similar_name_is_not_ignored(tmp_path):
    path = written(tmp_path, "eigenvalue,target,noise,test_eig\n")
    with pytest.raises(SpectralError, match="eigenvalue,target,noise_eigenvalue,test_eigenvalue"):
        Problem.from_file(path, noise_variance=1, negative="drop")


def test_the_command_line_keeps_them_with_another_start(spectral_cli):
    words = "risk --power-law 2 3 --dim 5 --noise-exponent 1 --test-exponent 0 --start 0"
    words += " --noise-variance 1 --schedule constant --steps 9 --lr 0.1 --json"
    shown = json.loads(spectral_cli(words).stdout)
    problem = Problem.power_law(2, 3, 5, noise_variance=1, noise_exponent=1, test_exponent=0)
    expected = risk(problem, schedules.constant(0.1, 9)).test_loss
    assert shown["test_loss"] == pytest.approx(expected, rel=1e-12)
