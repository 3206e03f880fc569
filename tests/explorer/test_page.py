"""The page in a real browser."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

import spectral
from spectral import HeavyBall, Problem, TorchSGD, bounds, risk, schedules, tune
from spectral.explorer.settings import METHODS

PROBLEM = Problem.power_law(1.5, 2, 10000, noise_variance=0.3)
SCHEDULE, METHOD = schedules.step_decay(0.01, 2**20), HeavyBall(0.8)
CIFAR = Path(__file__).parents[2] / "examples" / "cifar2_ntk_spectrum.csv"
SHOWN = 1e-5  # the page prints six digits


def finals(result):
    return pytest.approx([result.total, result.bias, result.variance], rel=SHOWN)


def usual_run(eigenvalues, target):
    return risk(Problem(eigenvalues, target, noise_variance=0.3), SCHEDULE, METHOD)


def assert_reproduced(explorer, shown, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "text": True, "env": os.environ | {"PATH": path}}
    script = [sys.executable, "-c", explorer["python"].text_content()]
    printed = subprocess.check_output(script, **options).split()
    assert list(map(float, printed)) == pytest.approx(shown, rel=SHOWN)
    command = explorer["command"].text_content() + " --json"
    table = json.loads(subprocess.check_output(["sh", "-c", command], **options))
    assert explorer.drawn("lines")["loss"] == pytest.approx(table["total"][1:], rel=1e-9)


def begin_slow_run(explorer):
    """Long work, since under this noise each of many stages takes many blocks."""
    explorer.type(steps="2^10")
    explorer.choose(noise="gaussian")
    explorer.settled("gaussian")
    explorer.type(steps="2^62")
    expect(explorer["command"]).to_contain_text("2^62")
    expect(explorer["status"]).to_have_text("Computing…")


def test_sliders_move_the_numbers_the_charts_and_the_bounds(explorer, tmp_path):
    moves = {"rate": "--lr 0.011", "Momentum": "tum 0.82", "Batch": "size 2", "Steps": "2^21"}
    for label, words in moves.items():
        explorer.slider(label).press("ArrowRight")
        shown = explorer.settled(words)
    expect(explorer.slider("Steps")).to_have_attribute("aria-valuetext", "2^21")
    run = PROBLEM, schedules.step_decay(0.011, 2**21), HeavyBall(0.82)
    exact = risk(*run, batch_size=2)
    assert shown == finals(exact)
    assert_reproduced(explorer, shown, tmp_path)
    share = pytest.approx(100 * exact.bias / exact.total, rel=1e-4)
    assert sum(explorer.drawn("bars")["bias"]) == share
    limits = {
        "theorem1": bounds.theorem1(*run, batch_size=2).total,
        "sharp": bounds.sharp(*run, batch_size=2).total,
        "best_linear": bounds.best_linear(PROBLEM, 2**22),
        "theorem2": bounds.theorem2(PROBLEM, 2**22),
    }
    for name, value in limits.items():
        assert explorer[name].locator("td").text_content().startswith(f"{value:.4g}, or ")


def test_a_drag_to_the_longest_run_in_infinite_dimension(explorer):
    explorer.type(dim="inf")
    explorer.slider("Steps").hover()
    explorer.page.mouse.down()
    explorer.page.mouse.move(400, 500, steps=20)
    explorer.page.mouse.up()
    problem = Problem.power_law(1.5, 2, float("inf"), noise_variance=0.3)
    assert explorer.settled("2^64") == finals(risk(problem, SCHEDULE.with_steps(2**64), METHOD))
    assert sum(explorer.drawn("bars")["total"]) == pytest.approx(100)
    assert explorer.page.url.endswith("?dim=inf&steps=2%5E64")


def test_each_kind_of_result(explorer):
    explorer.type(steps="200", dim="50", batch_size="16", warmup="5%", ema="0.9")
    explorer.choose(schedule="cosine", noise="gaussian")
    problem = Problem.power_law(1.5, 2, 50, noise_variance=0.3, noise="gaussian")
    schedule, options = schedules.cosine(0.01, 200, warmup=10), {"batch_size": 16, "ema": 0.9}
    assert explorer.settled("gaussian") == finals(risk(problem, schedule, METHOD, **options))
    expect(explorer["kind"]).to_have_text("exact")
    expect(explorer["theorem1"]).to_contain_text("Only for step decay")
    expect(explorer["best_linear"]).to_contain_text("additive")

    explorer.choose(method="AdamW")
    model = risk(problem, schedule, spectral.adamw(0.8), **options)
    assert explorer.settled("adamw")[0] == pytest.approx(model.total, abs=model.error)
    expect(explorer["kind"]).to_have_text("model")
    expect(explorer["unsplit"]).to_contain_text("Only a linear method")
    explorer.press("Pin")

    explorer.choose(method="heavy ball")
    explorer.type(features="2^3")
    explorer.press("Pin")
    limit = risk(problem.random_features(8), schedule, METHOD, **options)
    ends, labels = explorer.pinned()
    expect(explorer["kind"]).to_have_text("limit")
    assert [float(explorer["loss"].text_content()), ends[1]] == pytest.approx(
        [limit.loss] * 2, rel=1e-4
    )
    assert [x.partition(" · ")[2] for x in labels] == ["model", "limit, with its floor"]


TUNED = {
    "sgd": HeavyBall(),
    "heavy-ball": HeavyBall(0.8),
    "torch": TorchSGD(0.8),
    "nesterov": TorchSGD(0.8, nesterov=True),
    "classical-nesterov": spectral.classical_nesterov(0.8),
    "quasi-hyperbolic": spectral.quasi_hyperbolic(0.8),
    "schedule-free": spectral.schedule_free(0.8),
    "adamw": spectral.adamw(0.8),
}


@pytest.mark.parametrize("name", METHODS)
def test_tuning_with_momentum_finds_what_the_library_finds(name, server, visit):
    explorer = visit(server.url, method=name, dim=8, noise_variance=0.01, steps=32, batch_size=16)
    before = explorer.settled()[0]
    explorer.press("Tune" if name == "sgd" else "Tune with momentum")
    problem = Problem.power_law(1.5, 2, 8, noise_variance=0.01)
    parameters = {"sgd": [], "adamw": ["beta1"]}.get(name, ["momentum"])
    best = tune(problem, SCHEDULE.with_steps(32), TUNED[name], parameters=parameters, batch_size=16)
    after = explorer.settled()[0]
    assert before > after == pytest.approx(best.risk.total, rel=SHOWN, abs=2 * best.risk.error)
    assert (explorer.box("momentum").input_value() == "0.8") == (name == "sgd")


def test_a_best_run_that_needs_many_digits(server, visit):
    explorer = visit(server.url, noise_variance=0, steps=1024)
    explorer.settled()
    explorer.press("Tune with momentum")
    assert explorer.settled()[0] == pytest.approx(0.00029175, rel=1e-3)  # four digits give 0.0104
    expect(explorer["advice"]).to_contain_text("edge of stability")


def test_presses_wait_their_turn_behind_a_search(explorer):
    before = explorer.settled()[0]
    with explorer.delaying("tune"):
        explorer.press("Pin", "Clear", "Pin", "Tune", "Pin")
        explorer.choose(method="plain SGD")
        explorer.type(steps="1000")
        expect(explorer["status"]).to_have_text("Tuning…")
    best = tune(PROBLEM, SCHEDULE, METHOD)
    assert explorer.pinned()[0] == pytest.approx([before, best.risk.total], rel=SHOWN)
    last = schedules.step_decay(float(explorer.box("lr").input_value()), 1000)
    assert last.lr == pytest.approx(best.schedule.lr, rel=1e-2)
    assert explorer.settled("--method sgd") == finals(risk(PROBLEM, last))


def test_presses_while_the_curve_is_computed(explorer):
    with explorer.delaying("curve"):
        explorer.type(lr="0.02")
        explorer.press("Pin", "Clear")
    assert explorer.pinned() == ([], [])
    with explorer.delaying("curve"):
        explorer.type(lr="0.03")
        explorer.press("Pin")
        explorer.choose(method="plain SGD")
        explorer.press("Pin")
        expect(explorer.page.locator(".stale #total")).to_have_count(1)
    runs = [risk(PROBLEM, SCHEDULE.with_lr(0.03), x).total for x in (METHOD, HeavyBall())]
    assert explorer.pinned()[0] == pytest.approx(runs, rel=SHOWN)
    explorer.press("Remove pin 1")
    assert explorer.pinned()[0] == pytest.approx(runs[1:], rel=SHOWN)


def test_a_search_ends_on_stop_or_a_new_setting(explorer):
    for interrupt in (lambda: explorer.press("Stop"), lambda: explorer.type(steps="1000")):
        with explorer.delaying("tune"):
            explorer.press("Tune")
            interrupt()
            expect(explorer["advice"]).to_contain_text("Not tuned")
        explorer.settled("--lr 0.01 ")


def test_back_a_reload_and_a_second_tab(explorer, server, visit):
    explorer.press("Pin")
    explorer.type(lr="0.02", momentum="1-1e-5")
    explorer.choose(method="PyTorch SGD")
    view = explorer.settled("torch"), explorer.pinned()
    other = visit(explorer.page.url)
    assert (other.settled(), other.pinned()) == view

    explorer.page.goto(f"{server.url}style.css")
    other.type(lr="0.005")
    other.press("Clear")
    for come_back in explorer.page.go_back, explorer.page.reload:
        come_back()
        assert (explorer.settled(), explorer.pinned()) == view
        expect(explorer.box("momentum")).to_have_value("1-1e-5")
        expect(explorer.box("method")).to_have_value("torch")
    explorer.type(steps="1000")
    explorer.settled("--lr 0.02 --steps 1000")
    other.settled("--lr 0.005 --steps '2^20'")


def test_an_address_is_only_text(server, visit):
    explorer = visit(server.url, method="<img src=x>", rate="1", pin="lr=<img src=x>")
    expect(explorer["refusal"]).to_contain_text("“Method” must be one of sgd, ")
    expect(explorer["advice"]).to_have_text("There is no setting called rate.")
    expect(explorer["pins"]).to_contain_text("not '<img src=x>'")
    assert explorer.page.locator("img").count() == 0
    explorer.choose(method="plain SGD")
    explorer.settled("sgd")
    explorer = visit(server.url, source="file", file=CIFAR, name=CIFAR, watched="yes")
    expect(explorer["refusal"]).to_contain_text("Choose it again")


def test_instability_and_refusals(explorer):
    first = explorer.settled()
    explorer.type(lr="10")
    expect(explorer["notes"]).to_contain_text("unstable")
    expect(explorer["unsplit"]).to_contain_text("Only a finite final risk")
    explorer.settled()
    assert explorer.drawn("bars")["total"] == []
    explorer.type(lr="0.01", b="1", dim="inf")
    with pytest.raises(ValueError, match="b") as refusal:
        Problem.power_law(1.5, 1, float("inf"), noise_variance=0.3)
    expect(explorer["refusal"]).to_have_text(str(refusal.value))
    expect(explorer["total"]).to_be_empty()
    assert explorer.drawn("lines")["loss"] == []
    explorer.type(b="2", dim="10000", momentum="x")
    expect(explorer["refusal"]).to_contain_text("“Momentum β” must be")
    explorer.choose(method="plain SGD")
    explorer.settled("sgd")
    expect(explorer.box("momentum")).to_be_hidden()
    explorer.choose(method="heavy ball")
    explorer.type(momentum="0.8")
    assert explorer.settled("heavy-ball") == first


def test_several_uploads_in_a_row(explorer, tmp_path):
    (path := tmp_path / "mine.csv").write_text("eigenvalue\n1\n0.00001\n")
    explorer.upload(path)
    expect(explorer["refusal"]).to_contain_text("the box “target”")
    for target in (2, 1):
        explorer.type(file_target=str(target))
        assert explorer.settled(f"--target {target}") == finals(usual_run([1, 1e-5], target))
        explorer.press("Pin")
    assert ["target 2" in label for label in explorer.pinned()[1]] == [True, False]

    explorer.upload(CIFAR)
    assert explorer.settled(CIFAR.name)[0] == pytest.approx(0.2067, abs=5e-5)
    expect(explorer.box("file_target")).to_have_value("")
    expect(explorer["read"]).to_contain_text("5,000 rows; eigenvalue, target")

    path.write_text("eigenvalue,target\n1,oops\n")
    explorer.upload(path)
    expect(explorer["refusal"]).to_contain_text("oops")
    for target in (3, 4):
        path.write_text(f"eigenvalue,target\n0.00001,{target}\n")
        explorer.upload(path)
        assert explorer.settled(path.name) == finals(usual_run([1e-5], target))

    with (large := tmp_path / "large.csv").open("wb") as file:
        file.truncate(10**8 + 1)
    explorer.upload(large)
    expect(explorer["advice"]).to_contain_text("large.csv was not read")
    explorer.page.reload()
    assert explorer.settled(path.name) == finals(usual_run([1e-5], 4))
    assert len(explorer.pinned()[0]) == 2


def test_an_upload_whose_name_looks_like_markup(explorer, tmp_path):
    path = tmp_path / "-<img src=x> $$it's$$ & more.csv.gz"
    path.write_bytes(gzip.compress(b"eigenvalue\n1\n0.01\n"))
    with explorer.delaying("upload"):
        explorer.upload(path)
        explorer.type(file_target="3")
        explorer.press("Pin")
    shown = explorer.settled("--target 3")
    assert shown == finals(usual_run([1, 0.01], 3))
    assert_reproduced(explorer, shown, tmp_path)
    explorer.page.get_by_label("Power law").check()
    expect(explorer["pins"]).to_contain_text(path.name)
    assert explorer.page.locator("img").count() == 0


def test_a_file_on_the_command_line_is_followed_as_it_is_edited(start, visit, tmp_path):
    (path := tmp_path / "mine.csv").write_text("eigenvalue,target\n0.00001,1\n")
    explorer = visit(start(path.name, "--no-browser", "--port", "0", folder=tmp_path).url)
    explorer.settled("mine.csv")
    explorer.press("Pin")
    explorer.pinned()
    path.write_text("eigenvalue,target\n0.00001,2\n")
    explorer.press("Pin")
    ends, labels = explorer.pinned()
    assert ends == pytest.approx([usual_run([1e-5], x).total for x in (1, 2)], rel=SHOWN)
    assert labels[0] != labels[1]
    path.write_text("eigenvalue,target\n0.00001,3\n")
    expect(explorer["total"]).to_have_text(f"{usual_run([1e-5], 3).total:.6g}")


CUT_OFF = """() => {
    const pen = document.createElement("canvas").getContext("2d"), arrow = 28
    return [...document.querySelectorAll("option")].filter(({text, parentNode: menu}) => {
        pen.font = getComputedStyle(menu).font
        return menu.clientWidth && pen.measureText(text).width > menu.clientWidth - arrow
    }).map((option) => option.text)
}"""


def test_a_narrow_window(explorer):
    explorer.page.set_viewport_size({"width": 700, "height": 700})
    explorer.press("Pin")
    for part in "total", "curve", "legend", "pins", "pin":
        expect(explorer[part]).to_be_in_viewport(ratio=0.99)
    explorer.page.get_by_label("Own file").check()
    assert explorer.page.evaluate(CUT_OFF) == []


def test_slow_work_shows_its_progress_and_is_given_up(start, visit):
    server = start("--no-browser", "--port", "0")
    explorer = visit(server.url)
    first = explorer.settled()
    begin_slow_run(explorer)
    expect(explorer.page.locator("progress")).to_be_visible()
    workers = psutil.Process(server.pid).children()
    explorer.type(steps="2^20")
    explorer.choose(noise="additive")
    assert explorer.settled("additive") == first
    assert not all(worker.is_running() for worker in workers)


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
    expect(explorer["lost"]).to_be_visible()
    assert explorer.page.locator(".stale #lost, #lost.stale").count() == 0
    if number == signal.SIGINT:
        assert server.wait() == 130
        assert not any(worker.is_running() for worker in workers)
        assert list(tmp_path.iterdir()) == []
        explorer.type(steps="100")
        start("--no-browser", "--port", str(urlsplit(server.url).port))
        explorer.settled("--steps 100")
        expect(explorer["lost"]).to_be_hidden()
