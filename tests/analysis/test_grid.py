import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
from dask.distributed import Client, LocalCluster

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    dana,
    progress,
    risk,
    schedule_free,
    schedules,
    sweep,
    tune,
    update_rule,
)

PROBLEM = Problem.power_law(2, 2, 50, noise_variance=0.3)


@contextmanager
def dask_executor():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor()


EXECUTORS = {
    "none": nullcontext,
    "threads": ThreadPoolExecutor,
    "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
    "dask": dask_executor,
}


@pytest.mark.parametrize("kind", EXECUTORS)
def test_one_failing_point_loses_no_other(kind):
    with EXECUTORS[kind]() as executor:
        grid = {"lr": [0.1, -1, 0.5], "steps": [16, 2**30], "momentum": 0.5}
        table = sweep(PROBLEM, grid, executor=executor)
    assert table["failure"].notna().tolist() == [False, False, True, True, False, False]
    assert "must not be negative" in table["failure"][2]
    for row in table[table["failure"].isna()].itertuples():
        expected = risk(PROBLEM, schedules.step_decay(row.lr, row.steps), HeavyBall(0.5))
        assert row.total == pytest.approx(expected.total, rel=1e-12)


def test_a_function_can_return_any_result_and_progress_is_reported():
    seen = []
    with progress.listening(lambda label, done: seen.append(done) if label == "Points" else None):
        table = sweep(lambda lr: tune(PROBLEM, schedules.constant(lr, 20)), {"lr": [1, 2]})
    assert table["lr"].tolist() == [1, 2]
    assert table["result_lr"][0] == table["result_lr"][1]
    assert seen == [0.5, 1]


def test_an_executor_that_takes_no_work_is_recorded():
    (pool := ThreadPoolExecutor()).shutdown()
    assert "shutdown" in sweep(lambda x: x, {"x": [1]}, executor=pool)["failure"][0]


def test_a_misspelt_setting_is_refused_before_any_work():
    with pytest.raises(SpectralError, match="momentun"):
        sweep(PROBLEM, {"lr": 1, "steps": 1, "momentun": [0.9]})


@update_rule
def shrinking(w, gradient, lr, decay):
    return (1 - decay) * w - lr * gradient(w)


WARM = schedules.step_decay(0.1, 20, warmup=5)


@pytest.mark.parametrize(
    ("grid", "run"),
    [
        ({"method": shrinking, "decay": 0.1}, {"method": shrinking(0.1)}),
        ({"method": dana(0.5, delta=4), "ratio": 0.1}, {"method": dana(0.5, 0.1, 4)}),
        ({"method": HeavyBall(0.9), "gap": 0.5}, {"method": HeavyBall(0.5)}),
        ({"method": "torch", "weight_decay": 0.1}, {"method": TorchSGD(weight_decay=0.1)}),
        ({"method": "sgd", "momentum": 0, "gap": None, "dampening": 0}, {}),
        (
            {"method": "schedule-free", "warmup": 5},
            {"method": schedule_free(), "schedule": WARM},
        ),
        ({"factor": 0.5}, {"schedule": schedules.step_decay(0.1, 20, factor=0.5)}),
        ({"ema": 0.9}, {"ema": 0.9}),
        ({"batch_size": [[(1, 5), (4, 15)]]}, {"batch_size": [(1, 5), (4, 15)]}),
    ],
)
def test_a_grid_sets_methods_shapes_and_averages(grid, run):
    expected = risk(PROBLEM, **{"schedule": schedules.step_decay(0.1, 20)} | run)
    table = sweep(PROBLEM, {"lr": 0.1, "steps": 20} | grid)
    assert table["total"].tolist() == [pytest.approx(expected.total, rel=1e-12)]


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"nu": 0.5}, "heavy-ball has no nu"),
        ({"end_lr": 0.01}, "step-decay has no end_lr"),
        ({"method": shrinking, "schedule": "wsd", "decay": 1}, "Rename"),
    ],
)
def test_a_setting_that_a_point_cannot_take_is_its_failure(grid, cause):
    assert cause in sweep(PROBLEM, {"lr": 0.1, "steps": 20} | grid)["failure"][0]
