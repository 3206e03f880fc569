"""Every choice on the page, without a browser."""

import json
import shlex
import subprocess
import sys
from itertools import cycle

import numpy as np
import pytest

from spectral import HeavyBall, Problem, SpectralError, risk_by_mode, schedules
from spectral.explorer import panels
from spectral.explorer.settings import (
    METHODS,
    NOISES,
    SCHEDULES,
    FileSource,
    LawSource,
    MomentumChoice,
    PageState,
)


def assert_command_agrees(settings, spectral_cli):
    _, *words = shlex.split(settings.command().replace("\\\n", ""))
    table = json.loads(spectral_cli("", *words, "--json").stdout)
    assert panels.curve(settings).total.tolist() == pytest.approx(table["total"], rel=1e-10)


@pytest.mark.parametrize(
    ("method", "schedule", "noise"), list(zip(METHODS, SCHEDULES, cycle(NOISES)))
)
def test_each_choice_means_the_same_on_the_command_line(method, schedule, noise, spectral_cli):
    assert noise in NOISES[noise]
    for beta in map(MomentumChoice.typed, ("0.7", "1-0.3")):
        settings = PageState(LawSource(2, 3, 5), 0.1, noise, method, schedule, 0.1, beta, 2, 40)
        assert_command_agrees(settings, spectral_cli)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" .999", ("momentum", 0.999)),
        ("0.999999", ("momentum", 0.999999)),
        ("0", ("momentum", 0)),
        ("1", ("momentum", 1)),
        ("-0.5", ("momentum", -0.5)),
        ("1e-1", ("momentum", 0.1)),
        ("1 - 1E-12", ("gap", 1e-12)),
        ("0." + "9" * 40, ("gap", 1e-40)),
    ],
)
def test_momenta_as_people_type_them(text, expected):
    beta = MomentumChoice(*expected)
    assert MomentumChoice.typed(text) == beta == MomentumChoice.typed(str(beta))


@pytest.mark.parametrize("text", ["", "1-", "nan", "9/10", "2-1.1", "1-1-1", "1e999", "9" * 999])
def test_other_text_is_no_momentum(text):
    with pytest.raises(SpectralError, match="1-1e-12"):
        MomentumChoice.typed(text)


def test_a_refused_file_names_the_controls(tmp_path):
    (path := tmp_path / "stored.txt").write_text("-0.5 0.4\n0.1 0.5\n2 0.1\n")
    with pytest.raises(SpectralError) as refusal:
        panels.curve(PageState(FileSource(path, "mine.txt")))
    message = str(refusal.value)
    assert "=" not in message
    for words in "the box “target”", "“abs” in the menu “negative”", "in the box “columns”":
        assert words in message


def test_options_for_reading_a_file(spectral_cli, tmp_path):
    (path := tmp_path / "density.txt").write_text("-0.5 0.4\n0.1 0.5\n2 0.1\n", "utf-16")
    with pytest.raises(SpectralError, match="“utf-16” in the box “encoding”"):
        panels.curve(PageState(FileSource(path, path.name)))
    reading = {"columns": "eigenvalue,weight", "negative": "abs", "header": False}
    reading["encoding"] = "utf-16"
    file = FileSource(path, path.name, (*reading.items(), ("target", -2.0), ("dim", 50.0)))
    assert_command_agrees(PageState(file, steps=100), spectral_cli)


def test_bars_of_bands_follow_the_listed_modes():
    bars = panels.modes(PageState())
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
    bars = panels.modes(PageState(LawSource(300, 2, 10**100), steps=100))
    assert bars["total"].sum() == pytest.approx(100)
    assert bars["left"].min() > 0
