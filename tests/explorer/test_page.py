"""The page in a real browser."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from spectral import HeavyBall, Problem, bounds, risk, schedules, tune

PROBLEM = Problem.power_law(1.5, 2, 10000, noise_variance=0.3)
METHOD = HeavyBall(0.8)
SHOWN = 1e-5  # the page prints six digits


def finals(result):
    return pytest.approx([result.total, result.bias, result.variance], rel=SHOWN)


def assert_reproduced(explorer, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "text": True, "env": os.environ | {"PATH": path}}
    script = [sys.executable, "-c", explorer["python"].text_content()]
    printed = subprocess.check_output(script, **options).split()
    assert list(map(float, printed)) == pytest.approx(shown, rel=SHOWN)
    command = explorer["command"].text_content() + " --json"
    table = json.loads(subprocess.check_output(["sh", "-c", command], **options))
    assert [table[x][-1] for x in ("total", "bias", "variance")] == pytest.approx(shown, rel=SHOWN)
    assert explorer.drawn("curve", 1)["total"] == pytest.approx(table["total"][1:], rel=1e-9)


def begin_slow_run(explorer):
    """Long work, since under this noise each of many stages takes many blocks."""
    explorer.type(steps="2^10")
    explorer.choose(noise="gaussian features")
    explorer.settled("gaussian")
    explorer.type(steps="2^62")
    expect(explorer["command"]).to_contain_text("2^62")
    expect(explorer["status"]).to_have_text("Computing…")


def test_sliders_move_the_numbers_the_charts_and_the_bounds(explorer, tmp_path):
    moves = {"lr": "--lr 0.011", "momentum": "tum 0.82", "batch_size": "size 2", "steps": "2^21"}
    for name, words in moves.items():
        explorer.page.locator(f".{name}-slider [role=slider]").press("ArrowRight")
        shown = explorer.settled(words)
    run = PROBLEM, schedules.step_decay(0.011, 2**21), HeavyBall(0.82)
    exact = risk(*run, batch_size=2)
    assert shown == finals(exact)
    assert_reproduced(explorer, shown, tmp_path)
    assert sum(explorer.drawn("modes", 0)["bias"]) == pytest.approx(100 * exact.bias / exact.total)
    limits = {
        "theorem1": bounds.theorem1(*run, batch_size=2).total,
        "sharp": bounds.sharp(*run, batch_size=2).total,
        "best_linear": bounds.best_linear(PROBLEM, 2**22),
        "theorem2": bounds.theorem2(PROBLEM, 2**22),
    }
    for name, value in limits.items():
        assert explorer[name].locator("td").first.text_content() == f"{value:.4g}"


def test_a_drag_to_the_longest_run_in_infinite_dimension(explorer, tmp_path):
    explorer.type(dim="inf")
    explorer.page.locator(".steps-slider [role=slider]").hover()
    explorer.page.mouse.down()
    explorer.page.mouse.move(400, 500, steps=20)
    explorer.page.mouse.up()
    shown = explorer.settled("2^64")
    assert_reproduced(explorer, shown, tmp_path)
    assert sum(explorer.drawn("modes", 0)["total"]) == pytest.approx(100)


def test_menus_and_the_reasons_why_bounds_fail(explorer, tmp_path):
    explorer.type(steps="1000", dim="50")
    explorer.choose(method="PyTorch Nesterov", schedule="cosine", noise="gaussian features")
    assert_reproduced(explorer, explorer.settled("gaussian"), tmp_path)
    expect(explorer["theorem1"].locator("td")).to_have_text("Only for step decay.")
    expect(explorer["theorem1"]).to_contain_text("very large constants")
    expect(explorer["best_linear"]).to_contain_text("additive")


def test_the_momentum_is_taken_as_typed(explorer, tmp_path):
    for text, keyword, value in ("0.9", "momentum", 0.9), ("1-1e-12", "gap", 1e-12):
        explorer.type(dim="5", steps="1000", momentum=text)
        shown = explorer.settled(f"--{keyword} {value}")
        expect(explorer["python"]).to_contain_text(f"HeavyBall({keyword}={value})")
        problem = Problem.power_law(1.5, 2, 5, noise_variance=0.3)
        method = HeavyBall(**{keyword: value})
        assert shown == finals(risk(problem, schedules.step_decay(0.01, 1000), method))
    assert_reproduced(explorer, shown, tmp_path)


def test_pin_tune_and_clear(explorer):
    before = explorer.settled()[0]
    explorer.press("Pin")
    explorer.press("Tune")
    expect(explorer.box("lr")).not_to_have_value("0.01")
    explorer.press("Pin")
    after = explorer.settled(f"--lr {explorer.box('lr').input_value()} ")[0]
    best = tune(PROBLEM, schedules.step_decay(1, 2**20), METHOD).risk.total
    assert before > after == pytest.approx(best, rel=SHOWN)
    expect(explorer["pins"].locator("td:first-child")).to_have_text([str(before), str(after)])
    ends = [line[-1] for line in explorer.page.evaluate(PINNED_LINES)]
    assert ends == pytest.approx([before, after], rel=SHOWN)
    explorer.press("Clear")
    expect(explorer["pins"]).to_be_empty()
    assert explorer.page.evaluate(PINNED_LINES) == []


PINNED_LINES = """Bokeh.documents[0].get_model_by_name("curve").renderers[0]
    .data_source.data.total.map((line) => [...line])"""


def test_tuning_the_momentum_too(explorer):
    explorer.type(a="3", dim="100", noise_variance="0.001", steps="1024")
    explorer.page.get_by_text("with momentum").click()
    explorer.press("Tune")
    expect(explorer.box("momentum")).not_to_have_value("0.8")
    shown = explorer.settled(f"--momentum {explorer.box('momentum').input_value()}")
    problem = Problem.power_law(3, 2, 100, noise_variance=0.001)
    best = tune(problem, schedules.step_decay(0.01, 1024), METHOD, tune_momentum=True)
    assert shown[0] == pytest.approx(best.risk.total, rel=1e-3)  # four digits of each setting
    expect(explorer["advice"]).to_have_text("\n".join(best.notes))


def test_instability_and_refusals(explorer):
    first = explorer.settled()
    explorer.type(lr="10")
    expect(explorer["notes"]).to_contain_text("unstable")
    expect(explorer["unsplit"]).to_have_text("The final risk is inf, so there is nothing to split.")
    explorer.settled()
    assert explorer.drawn("modes", 0)["total"] == []
    explorer.type(lr="0.01", b="1", dim="inf")
    with pytest.raises(ValueError, match="b") as refusal:
        Problem.power_law(1.5, 1, float("inf"), noise_variance=0.3)
    expect(explorer["refusal"]).to_have_text(str(refusal.value))
    expect(explorer["total"]).to_be_empty()
    assert explorer.drawn("curve", 1)["total"] == []
    explorer.type(b="<b>1+1</b>")
    expect(explorer["refusal"]).to_contain_text("not '<b>1+1</b>'")
    explorer.type(b="2", dim="10000")
    assert explorer.settled("--dim 10000") == first


def test_an_upload_whose_name_looks_like_markup(explorer, tmp_path):
    name, content = "-<img src=x> $$it's$$.csv.gz", gzip.compress(b"eigenvalue\n1\n0.01\n")
    (tmp_path / name).write_bytes(content)
    explorer.upload(name, content)
    expect(explorer["refusal"]).to_contain_text(f"{name} needs")
    explorer.type(file_target="3")
    shown = explorer.settled("--target 3")
    problem = Problem([1, 0.01], 3, noise_variance=0.3)
    assert shown == finals(risk(problem, schedules.step_decay(0.01, 2**20), METHOD))
    assert_reproduced(explorer, shown, tmp_path)
    explorer.press("Pin")
    expect(explorer["pins"]).to_contain_text(name)
    assert explorer.page.locator("img").count() == 0
    explorer.upload("other.csv", b"eigenvalue\n0.5\n")
    assert explorer.settled("other.csv") != shown


def test_a_file_on_the_command_line(start, visit, tmp_path):
    (tmp_path / "mine.csv").write_text("eigenvalue,target\n1,1\n0.01,3\n")
    server = start("mine.csv", "--no-browser", "--port", "0", folder=tmp_path)
    explorer = visit(server.url)
    assert_reproduced(explorer, explorer.settled("mine.csv"), tmp_path)


def test_slow_work_is_marked_and_given_up(start, visit):
    server = start("--no-browser", "--port", "0")
    explorer = visit(server.url)
    first = explorer.settled()
    workers = psutil.Process(server.pid).children()
    begin_slow_run(explorer)
    expect(explorer.page.locator(".stale #total")).to_have_count(1)
    explorer.choose(noise="additive")
    explorer.type(steps="2^20")
    assert explorer.settled("2^20") == first
    assert not all(worker.is_running() for worker in workers)
    assert len(psutil.Process(server.pid).children()) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_no_worker_outlives_the_command(number, start, visit, tmp_path):
    server = start("--no-browser", "--port", "0", TMPDIR=str(tmp_path))
    explorer = visit(server.url)
    begin_slow_run(explorer)
    workers = psutil.Process(server.pid).children()
    assert workers
    assert list(tmp_path.iterdir())
    os.killpg(server.pid, number)
    # The workers share this stream, so it ends only when they all have.
    assert server.stderr.read().splitlines() == ["The explorer is at that address. Ctrl-C ends it."]
    if number == signal.SIGINT:
        assert server.wait() == 130
        assert not any(worker.is_running() for worker in workers)
        assert list(tmp_path.iterdir()) == []
    expect(explorer["refusal"]).to_contain_text("has lost spectral explore")
