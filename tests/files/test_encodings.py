"""Text is UTF-8 unless the caller says otherwise, and is never guessed at."""

import json
from pathlib import Path

import pytest
from cases import ROOT

from spectral import Problem, SpectralError, schedules
from spectral.fitting import read_curve

TABLE = "eigenvalue,target,Größe\n1.5,-2,x\n0.25,3.5,y\n"
ENCODINGS = ["cp1252", "utf-16", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_another_encoding_is_read_once_it_is_named(encoding, tmp_path):
    (path := tmp_path / "s.csv").write_text(TABLE, encoding)
    with pytest.raises(SpectralError, match=r"line 1: the byte 0x.. is not utf-8.*encoding="):
        Problem.from_file(path, noise_variance=0)
    problem = Problem.from_file(path, noise_variance=0, encoding=encoding)
    assert (problem.eigenvalues.tolist(), problem.target.tolist()) == ([1.5, 0.25], [-2, 3.5])


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        ("\ufeffλ\r\n1\r\n".encode() + b"2\xe9\r\n", None, "line 3: the byte 0xe9"),
        ("eigenvalue\n1\n".encode("utf-16-le"), None, "the byte 0x00"),
        ("eigenvalue\n1\n".encode("utf-16"), "cp1252", "is not cp1252"),
        (b"eigenvalue\n12\n", "utf-16", "is not utf-16"),
        (b"1\n", "ansi-ish", "takes a name"),
        (b"1\n", "zip", "takes a name"),
    ],
)
def test_a_wrong_encoding_is_refused(content, encoding, cause, tmp_path):
    (path := tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(SpectralError, match=cause):
        Problem.from_file(path, noise_variance=0, target=1, encoding=encoding)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.csv", "lr\n0.5\n0.25\n"),
        ("r.json", '{"lr": [0.5, 0.25]}'),
        ("r.jsonl", '{"lr": 0.5}\n{"lr": 0.25}\n'),
    ],
)
@pytest.mark.parametrize(("written", "named"), [("utf-16", "utf-16"), ("utf-8-sig", None)])
def test_schedules(name, text, written, named, tmp_path):
    (tmp_path / name).write_text(text, written)
    assert schedules.from_file(tmp_path / name, encoding=named).rates().tolist() == [0.5, 0.25]


def test_each_file_of_a_command_may_have_its_own(command):
    Path("s.csv").write_text(TABLE, "cp1252")
    Path("r.csv").write_text("lr\n0.5\n", "utf-16")
    line = "risk s.csv --noise-variance 0 --schedule-file r.csv"
    line += f" {command.advice(line)[0]}"
    line += f" {command.advice(line)[1]}"
    assert line.endswith("--encoding cp1252 --schedule-encoding utf-16")
    one_step = (1.5 * (2 * 0.25) ** 2 + 0.25 * (3.5 * 0.875) ** 2) / 2
    assert command.value(line) == pytest.approx(one_step, rel=1e-12)
    Path("s.csv").write_text(TABLE, "utf-16")
    both = "risk s.csv --noise-variance 0 --schedule-file r.csv --encoding utf-16"
    assert command.value(both) == pytest.approx(one_step, rel=1e-12)


def test_an_encoding_without_a_file_is_refused(command):
    line = "risk --exponential --dim 3 --noise-variance 0 --steps 9 --lr 0.1 --encoding cp1252"
    assert "Leave it out" in command.refusal(line)


def test_logs_of_losses(command):
    original = ROOT / "examples/logs/cosine.csv"
    Path("log.csv").write_text(original.read_text("utf-8"), "utf-16")
    losses = read_curve("log.csv", encoding="utf-16").losses
    assert losses.tolist() == read_curve(original).losses.tolist()
    line = f"fit --model {ROOT / 'tests/fitting/model_v1.json'} --warmup 200 --predict"
    errors = [
        json.loads(command.run(f"{line} {log}").stdout)["logs"]["mean_error"]
        for log in (original, "log.csv --encoding utf-16")
    ]
    assert errors[0] == errors[1]
