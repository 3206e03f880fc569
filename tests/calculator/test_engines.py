"""When kernels and heavy libraries load, and that threads and forks are safe."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from spectral import HeavyBall, Problem, risk, schedules
from spectral.engine.backends import dispatch, ledger
from spectral.engine.backends.dispatch import IMPORT_SECONDS, LOAD_SECONDS, Chooser, compile_seconds
from spectral.engine.backends.sources import Kernel
from spectral.engine.stages import general, two_by_two

HEAVY = ("numba", "scipy", "pandas", "sympy", "mpmath", "flint", "matplotlib", "hypothesis", "rich")
KERNEL, OTHER = Kernel(general.advance), Kernel(two_by_two.advance_rows)
PRICE = IMPORT_SECONDS + compile_seconds(KERNEL)


def loaded_after(code):
    script = (
        f"import sys\n{code}\nprint(*(m for m in {HEAVY} if m in sys.modules), file=sys.stderr)"
    )
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stderr.split()


def test_a_small_calculation_loads_numpy_alone():
    code = """
from spectral import *
problem = Problem.power_law(3, 2, 30000, noise_variance=1)
schedule = schedules.step_decay(0.1, 2**30)
risk(problem, schedule, HeavyBall(0.9)), bounds.theorem1(problem, schedule)
from spectral.cli.app import app
line = "risk --power-law 3 2 --dim 99 --noise-variance 1 --steps 99 --lr 0.1"
app(line.split(), standalone_mode=False)
"""
    assert loaded_after(code) == []


def test_plots_load_when_they_are_first_named():
    code = "import spectral; assert 'spectral.plots' not in sys.modules; spectral.plots.curve"
    assert "matplotlib" not in loaded_after(code)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty ledger."""
    monkeypatch.setattr(ledger, "_folder", lambda: tmp_path)
    return tmp_path


def answers(chooser, *savings, steps=10**6):
    return [chooser.compiles("auto", [KERNEL], saving, steps) for saving in savings]


def test_a_named_engine_is_taken_at_any_cost():
    assert not Chooser().compiles("numpy", [KERNEL], 1e6, 10**6)
    assert Chooser().compiles("numba", [KERNEL], 0, 1)


def test_a_cached_kernel_loads_once_numpy_has_cost_as_much_and_then_stays(folder):
    (index := folder / "index").touch()
    Chooser().note_loaded(KERNEL, index)
    assert answers(Chooser(), *[0.4 * IMPORT_SECONDS] * 3, 0) == [False, False, True, True]
    assert answers(Chooser(), 2 * IMPORT_SECONDS) == [True]
    (chooser := Chooser()).note_loaded(OTHER, None)
    assert answers(chooser, *[0.6 * LOAD_SECONDS] * 2, steps=10) == [False, True]
    index.unlink()
    assert answers(Chooser(), 2 * IMPORT_SECONDS) == [False]


def test_a_kernel_compiles_once_it_has_been_missed_for_as_long(folder):
    assert answers(Chooser(), *[0.4 * PRICE] * 3) == [False, False, True]


def test_a_run_that_is_sure_to_pay_for_a_kernel_compiles_it_at_once(folder):
    assert not Chooser().compiles("auto", [KERNEL], 0, 10**6, in_all=0.9 * PRICE)
    assert Chooser().compiles("auto", [KERNEL], 0, 10**6, in_all=1.1 * PRICE)


def test_short_processes_add_up_to_a_kernel_unless_they_would_not_even_load_it(folder):
    for _ in range(50):
        assert answers(Chooser(), 0.9 * IMPORT_SECONDS) == [False]
    assert not list(folder.iterdir())
    found = [answers(Chooser(), IMPORT_SECONDS + 0.4 * PRICE) for _ in range(3)]
    assert found == [[False], [False], [True]]


def test_ten_steps_wait_for_no_compiler_whatever_went_before(folder):
    (chooser := Chooser()).note_loaded(OTHER, None)
    assert not any(answers(chooser, *[0.1 * PRICE] * 100, steps=10))
    assert sum(x.stat().st_size for x in folder.iterdir()) <= PRICE / ledger.TICK + 1
    assert answers(chooser, 0) == [True]


def test_a_ledger_that_cannot_be_written_leaves_each_process_to_itself(folder):
    folder.rmdir()
    for _ in range(3):
        chooser = Chooser()
        assert answers(chooser, 0.6 * PRICE, 0.6 * PRICE) == [False, True]
        chooser.note_loaded(KERNEL, folder / "index")


@pytest.mark.parametrize("noise", ["additive", "gaussian"])
@pytest.mark.parametrize("steps", [10, 10**6])
def test_the_kernels_that_are_asked_for_are_those_that_get_cached(noise, steps, monkeypatch):
    asked = set()
    monkeypatch.setattr(dispatch.chooser, "compiles", lambda _, x, *__: not asked.update(x))
    problem = Problem.power_law(2, 2, 20, noise_variance=1).with_noise(noise)
    risk(problem, schedules.cosine(0.01, steps), HeavyBall(0.5), engine="numba")
    assert asked
    assert asked <= dispatch.chooser.loaded
    assert all(ledger.Entry(kernel).is_cached() for kernel in asked)


def compiled_total(lr):
    problem = Problem.power_law(2, 2, 3000, noise_variance=1)
    return risk(
        problem, schedules.cosine(lr, 500), HeavyBall(0.99), engine="numba", compress=False
    ).total


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="forking is the habit only on Linux")
def test_concurrent_callers_and_forks_agree():
    rates = [0.1, 0.5, 1.0, 1.5]
    expected = pytest.approx([compiled_total(lr) for lr in rates], rel=1e-12)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(compiled_total, rates)) == expected
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as processes:
        assert list(processes.map(compiled_total, rates)) == expected


@pytest.mark.parametrize("name", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_the_environment_can_keep_a_worker_to_one_thread(name, monkeypatch):
    monkeypatch.setenv(name, "1")
    monkeypatch.setattr(dispatch, "ThreadPoolExecutor", None)
    assert compiled_total(0.5) > 0


def test_kernels_compile_where_no_cache_can_be_written():
    code = """
import tempfile
def refuse(*_, **__): raise PermissionError
tempfile.TemporaryFile = refuse  # how numba finds out whether it may write to a folder
from spectral import *
run = Problem([1], [1], noise_variance=0), schedules.constant(0.5, 2)
assert risk(*run, engine="numba").total == 1 / 32
"""
    assert "numba" in loaded_after(code)
