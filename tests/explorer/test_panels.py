"""Every choice on the page, without a browser."""

import io
import json
import shlex
import subprocess
import sys
from fractions import Fraction
from itertools import cycle

import numpy as np
import pytest

from spectral import HeavyBall, Problem, SpectralError, risk_by_mode, schedules
from spectral.explorer import calls, numbers, panels
from spectral.explorer.files import Files
from spectral.explorer.settings import FIELDS, METHODS, NOISES, SCHEDULES, Settings
from spectral.explorer.worker import answered

SMALL = {"a": "2", "b": "3", "dim": "5", "steps": "40", "batch_size": "16"}
CHOICES = [
    {"method": method, "schedule": schedule, "noise": noise}
    for method, schedule, noise in zip(METHODS, cycle(SCHEDULES), cycle(NOISES))
]


@pytest.fixture
def with_file(tmp_path, tmp_path_factory):
    """Settings with an upload, whose original lies where the command is run."""
    files = Files(tmp_path_factory.mktemp("kept"), None)

    def settings(content, **texts):
        (tmp_path / "mine.txt").write_bytes(content)
        chosen = files.keep("mine.txt", io.BytesIO(content))
        return Settings.read({"source": "file", **chosen, **texts}, files.kept)

    return settings


def assert_code_agrees(settings, spectral_cli):
    shown, names = panels.curve(settings), {}
    _, *words = shlex.split(calls.command(settings).replace("\\\n", ""))
    table = json.loads(spectral_cli("", *words, "--json").stdout)
    exec(calls.python(settings), names)
    line = "loss" if "features" in settings.values else "total"
    assert shown["kind"] == table["kind"]
    for values in table[line], getattr(names["curve"], line).tolist():
        assert shown["lines"]["loss"] == pytest.approx(values[1:], rel=1e-10)


@pytest.mark.parametrize("choice", CHOICES, ids=list(METHODS))
@pytest.mark.parametrize("more", [{}, {"momentum": "1-1e-5", "warmup": "10%", "ema": "0.9"}])
def test_each_choice_means_the_same_in_python_and_as_a_command(choice, more, spectral_cli):
    assert_code_agrees(Settings.read(SMALL | choice | more), spectral_cli)


def test_a_models_size(spectral_cli):
    settings = Settings.read({"steps": "64", "features": "12"})
    assert_code_agrees(settings, spectral_cli)
    assert panels.curve(settings)["kind"] == "limit"
    assert sum(panels.modes(settings)["total"]) == pytest.approx(100)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (".999", Fraction(999, 1000)),
        ("-0.5", Fraction(-1, 2)),
        ("1 - 1E-12", 1 - Fraction(1, 10**12)),
        ("1-2^-10", Fraction(1023, 1024)),
        ("0." + "9" * 40, 1 - Fraction(1, 10**40)),
        ("1_000", 1000),
    ],
)
def test_numbers_as_people_type_them(text, expected):
    assert numbers.exact(text) == expected == numbers.exact(numbers.written(numbers.exact(text)))


@pytest.mark.parametrize(
    "text",
    ["", "1-", "nan", "9/10", "2-1.1", "1-1-1", "0,001", "0^-1", "1e999", "1e-320", "9" * 9999],
)
@pytest.mark.parametrize("name", ["lr", "momentum", "steps"])
def test_other_text_is_refused_by_its_box(name, text):
    with pytest.raises(SpectralError, match=f"^“{FIELDS[name].label}” "):
        Settings.read({name: text})


def test_every_box_of_numbers_takes_a_power():
    boxes = [x for x in FIELDS.values() if callable(x.reader) and x.reader is not str]
    assert [box.read("2^20") for box in boxes] == [2**20] * 13


def test_a_box_that_is_not_in_use_is_not_read():
    unused = {"momentum": "x", "file_target": "x", "file": "x"}
    assert Settings.read({"method": "sgd", **unused}) == Settings.read({"method": " sgd"})


def test_no_text_names_a_file_on_disk(tmp_path):
    (path := tmp_path / "mine.csv").write_text("eigenvalue,target\n1,1\n")
    for text in str(path), path.name:
        with pytest.raises(SpectralError, match="Choose it again"):
            Settings.read(
                {"source": "file", "file": text, "name": text}, Files(tmp_path, None).kept
            )


@pytest.mark.parametrize(
    "texts",
    [
        {"a": "400", "dim": "10000"},
        {"a": "400", "b": "400", "dim": "inf"},
        {"a": "400", "dim": "10000", "method": "adamw"},
        {"a": "400", "dim": "10000", "features": "3"},
        {"a": "2^20"},
        {"a": "-400"},
        {"b": "-400"},
        {"lr": "1e-100"},
        {"lr": "1e100"},
        {"lr": "0"},
        {"steps": "0"},
        {"steps": "1e100"},
        {"batch_size": "1e100"},
        {"noise_variance": "1e100"},
        {"momentum": "1-1e-100"},
        {"momentum": "1e100", "method": "classical-nesterov"},
        {"ema": "1"},
        {"warmup": "200%"},
        {"features": "0"},
    ],
    ids=str,
)
def test_extreme_values_get_an_answer_or_a_plain_refusal(texts):
    settings = Settings.read(SMALL | texts)
    curve = answered("curve", settings)
    jobs = ["limits"] * ("refusal" not in curve) + ["modes"] * curve.get("splits", False)
    answers = [panels.source(settings), curve, *(answered(job, settings) for job in jobs)]
    assert "a fault in spectral" not in json.dumps(answers, allow_nan=False)


def test_the_upper_bounds_are_not_claimed_for_an_average():
    found = panels.limits(Settings.read({"ema": "0.9"}))
    assert ["value" in bound for bound in found.values()] == [False, False, True, True]


def test_a_refused_file_names_the_controls(with_file):
    with pytest.raises(SpectralError, match=r"^mine\.txt ") as refusal:
        panels.curve(with_file(b"-0.5 0.4\n0.1 0.5\n2 0.1\n"))
    message = str(refusal.value)
    assert "=" not in message
    for words in "the box “target”", "“abs” in the menu “negative”", "in the box “columns”":
        assert words in message


def test_options_for_reading_a_file(with_file, spectral_cli):
    content = "-0.5 0.4\n0.1 0.5\n2 0.1\n".encode("utf-16")
    with pytest.raises(SpectralError, match="“utf-16” in the box “encoding”"):
        panels.curve(with_file(content))
    reading = {"columns": "eigenvalue,weight", "negative": "abs", "header": "no"}
    reading |= {"encoding": "utf-16", "target": "-2", "dim": "50"}
    texts = {f"file_{name}": text for name, text in reading.items()}
    assert_code_agrees(with_file(content, steps="100", **texts), spectral_cli)


def test_a_kept_file_outlasts_changes_to_the_named_one(tmp_path):
    (path := tmp_path / "mine.csv").write_text("first")
    files = Files(tmp_path, path)
    first = files.newest()
    path.write_text("and then")
    second = files.newest()
    path.unlink()
    assert files.newest() == second
    assert [files.kept[x["file"]].read_text() for x in (first, second)] == ["first", "and then"]


def test_bars_of_bands_follow_the_listed_modes():
    bars = panels.modes(Settings.read({}))
    problem = Problem.power_law(1.5, 2, 10000, noise_variance=0.3)
    listed = risk_by_mode(problem, schedules.step_decay(0.01, 2**20), HeavyBall(0.8))
    above = [
        100 * listed.total[listed.eigenvalues > x].sum() / listed.total.sum() for x in bars["left"]
    ]
    # In points of a percentage: within a band the chart does not know where the risk lies.
    assert np.cumsum(bars["total"]).tolist() == pytest.approx(above, abs=3)


def test_other_commands_do_not_load_the_explorer():
    script = "import sys, spectral.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"bokeh", "tornado", "asyncio", "spectral.explorer"} & set(loaded)


def test_bars_keep_the_risk_of_eigenvalues_that_underflow():
    bars = panels.modes(Settings.read({"a": "300", "dim": "1e100", "steps": "100"}))
    assert sum(bars["total"]) == pytest.approx(100)
    assert min(bars["left"]) > 0
