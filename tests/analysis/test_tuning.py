import math
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    compare,
    largest_stable_lr,
    optimal_schedule,
    progress,
    risk,
    risk_gradient,
    schedules,
    steps_to_target,
    tune,
)

EASY = Problem.power_law(1.5, 3, 300, noise_variance=0.3)
HARD = Problem.power_law(3, 2, 300, noise_variance=0.3)


def test_known_optima():
    cosine, linear = (tune(EASY, shape(1, 1024)) for shape in (schedules.cosine, schedules.linear))
    assert cosine.risk.total == pytest.approx(0.00367542, abs=1e-8)
    assert cosine.schedule.lr == pytest.approx(0.0563, abs=5e-5)
    assert linear.risk.total == pytest.approx(0.00354161, abs=1e-8)
    assert not cosine.on_limit
    best = optimal_schedule(EASY, 1024, max_lr=1)
    assert best.best_linear == pytest.approx(0.00259094, abs=1e-8)
    assert best.risk.total <= 0.003414
    assert best.risk.total == pytest.approx(risk(EASY, best.schedule).total, rel=1e-12)
    assert best.notes[0] == "This is a local optimum."


def test_advice_says_how_near_the_edge_it_is():
    # The edge is 2/λ_max.
    shape, mode = schedules.constant(0.1, 8), Problem([1.0], [1.0], noise_variance=0)
    slow = Problem([1.0, 0.25], [1.0, 4.0], noise_variance=0)  # its best rate is 2/(1 + 0.25)
    assert tune(slow, shape).notes == (
        "The peak rate is 20% under the edge of stability, 2. "
        "The noise of real mini-batches lowers that edge.",
    )
    assert "40% under the edge" in optimal_schedule(slow, 8, max_lr=1.2).notes[-1]
    assert "under the edge" not in str(tune(mode, shape, max_lr=0.9).notes)


def test_only_stable_rates_are_searched_unless_max_lr_says_otherwise():
    stable, free = (tune(HARD, schedules.cosine(1, 1024), max_lr=limit) for limit in (None, 5))
    assert 1.99 < stable.schedule.lr < 2
    assert (stable.on_limit, stable.risk.stable) == (True, True)
    assert "edge of stability" in stable.notes[0]
    assert 3.7 < free.schedule.lr < 4.1
    assert "unstable" in free.notes[-1]


@pytest.mark.parametrize(
    ("problem", "schedule", "method", "options"),
    [
        (
            Problem([1, 1e-3], [0.05, 3], noise_variance=0.3),
            schedules.constant(1, 500),
            HeavyBall(),
            {},
        ),
        (Problem([1], [1e-4], noise_variance=1), schedules.constant(1, 100), HeavyBall(), {}),
        (
            Problem.power_law(2, 3, math.inf, noise_variance=1),
            schedules.step_decay(1, 2**40),
            HeavyBall(0.9),
            {},
        ),
        (
            EASY.with_noise("gaussian"),
            schedules.linear(1, 200),
            TorchSGD(0.9),
            {"batch_size": 4, "average_last": 9},
        ),
    ],
    ids=["two valleys", "noise outweighs signal", "infinite", "coupled"],
)
def test_no_rate_on_a_fine_grid_does_better(problem, schedule, method, options):
    best = tune(problem, schedule, method, **options)
    limit = largest_stable_lr(problem, method, batch_size=options.get("batch_size", 1))
    grid = [
        risk(problem, schedule.with_lr(lr), method, **options).total
        for lr in limit * np.geomspace(1e-10, 0.99, 150)
    ]
    assert best.risk.total <= min(grid) * (1 + 1e-9)


def test_tuning_the_momentum_too():
    schedule = schedules.step_decay(1, 4096)
    best = tune(HARD, schedule, tune_momentum=True)
    assert best.evaluations <= 400
    for momentum in 0, 0.5, 0.8, 0.9, 0.95, 0.99:
        assert best.risk.total <= tune(HARD, schedule, HeavyBall(momentum)).risk.total * (1 + 1e-6)


@pytest.mark.parametrize(
    ("problem", "steps", "stages"),
    [(EASY, 2**30, 6), (EASY.with_noise("rademacher"), 64, None), (EASY, 2**64, 1)],
    ids=["stages", "coupled", "one stage of 2^64"],
)
def test_an_optimal_schedule_is_stationary(problem, steps, stages):
    best = optimal_schedule(problem, steps, HeavyBall(0.5), max_lr=0.3, stages=stages)
    rates = best.schedule.stages.rates
    slopes = rates * risk_gradient(problem, best.schedule, best.method) / best.risk.total
    assert best.schedule.steps == steps
    assert rates.max() <= 0.3
    assert abs(slopes.sum() if stages == 1 else slopes[rates < 0.2999]).max() < 1e-4


def test_a_comparison_is_ranked():
    shapes = [schedules.constant(1, 1024), schedules.linear(1, 1024), schedules.cosine(1, 1024)]
    table = compare(EASY, shapes).to_frame()
    assert table["schedule"].tolist() == ["linear", "cosine", "constant"]
    assert table["vs_best"].is_monotonic_increasing


def test_steps_scale_perfectly_and_then_reach_a_plateau_that_momentum_lowers():
    problem, shape = Problem.power_law(1, 1, 10_000, noise_variance=1), schedules.constant(1, 1)
    plain = steps_to_target(problem, shape, target=0.01, batch_sizes=[1, 4, 2**18, 2**20])
    assert plain.steps[0] / plain.steps[1] == pytest.approx(4, rel=0.01)
    assert plain.steps[2] / plain.steps[3] == pytest.approx(1, rel=0.01)
    (fast,) = steps_to_target(
        problem, shape, HeavyBall(0.95), target=0.01, batch_sizes=[2**20]
    ).runs
    assert plain.steps[3] > 20 * fast.schedule.steps
    shorter = tune(problem, shape.with_steps(plain.steps[3] - 1), batch_size=2**20)
    assert plain.runs[3].risk.total <= 0.01 < shorter.risk.total


def test_a_target_out_of_reach_is_reported():
    result = steps_to_target(EASY, schedules.constant(1, 1), target=1e-6, max_steps=1000)
    assert result.steps == [None]
    assert "do not reach" in result.notes[0]


def test_a_search_that_cannot_run_is_refused():
    with pytest.raises(SpectralError, match="nothing to tune"):
        tune(EASY, schedules.constant(0, 10))
    with pytest.raises(SpectralError, match="step by step"):
        tune(Problem.from_data(np.eye(2), [1, 2]), schedules.constant(1, 2**40))
    with pytest.raises(SpectralError, match="stages instead"):
        optimal_schedule(EASY, 2**40, max_lr=1)


@pytest.mark.parametrize(
    ("schedule", "momentum", "better"),
    [(schedules.cosine(1, 100), 0.95, 0.8345), (schedules.constant(1, 50), 0.9, 0.4728)],
)
def test_the_narrow_valleys_of_an_oscillating_run_are_found(schedule, momentum, better):
    problem, method = Problem.power_law(2, 3, 100, noise_variance=1e-4), HeavyBall(momentum)
    known = risk(problem, schedule.with_lr(better), method).total
    assert tune(problem, schedule, method).risk.total <= known


def test_with_nothing_to_learn_the_best_rates_are_zero():
    problem = Problem.power_law(1.5, 3, 100, noise_variance=0.3, target=0)
    assert optimal_schedule(problem, 20).risk.total < 1e-20


def test_a_shape_that_starts_at_zero_reaches_a_target():
    shape = schedules.piecewise([(0, 1), (1, 10)])
    assert steps_to_target(EASY, shape, target=0.5).steps == [2]


@pytest.mark.parametrize("tune_momentum", [False, True])
def test_a_schedule_that_peaks_past_the_stable_rate_is_not_made_worse(tune_momentum):
    problem = Problem(np.linspace(0.002, 1, 200), 1.0, noise_variance=0)
    powers = [(t & -t).bit_length() - 2 for t in range(1, 64)]
    silver = schedules.from_rates(1 + (1 + math.sqrt(2)) ** np.array(powers))
    given = risk(problem, silver).total
    assert tune(problem, silver, tune_momentum=tune_momentum).risk.total <= given
    bound = tune(problem, silver, max_lr=2)
    assert bound.schedule.lr <= 2
    assert bound.risk.total > given


def test_a_rate_that_only_stands_for_the_shape_does_not_matter():
    wild, tame = (tune(HARD, schedules.cosine(lr, 1024)) for lr in (1e6, 1e-6))
    assert wild.risk.stable
    assert wild.risk.total == pytest.approx(tame.risk.total, rel=1e-9)


@pytest.mark.parametrize("shape", [schedules.cosine(1, 2000), schedules.step_decay(1, 2**30)])
def test_a_smooth_problem_takes_few_evaluations(shape):
    problem = Problem.power_law(1.5, 2, math.inf, noise_variance=0.3)
    assert tune(problem, shape, HeavyBall(0.9)).evaluations <= 20


def test_the_fewest_steps_are_found_where_modes_oscillate():
    problem = Problem.power_law(1, 1, 10_000, noise_variance=1)
    shape, method = schedules.constant(1, 1), HeavyBall(0.95)
    (run,) = steps_to_target(problem, shape, method, target=0.01, batch_sizes=[2**20]).runs
    shorter = tune(problem, shape.with_steps(run.schedule.steps - 1), method, batch_size=2**20)
    assert run.risk.total <= 0.01 < shorter.risk.total


@pytest.mark.parametrize("abnormal_stops", [1, math.inf])
def test_an_abnormal_stop_is_not_taken_for_an_optimum(monkeypatch, abnormal_stops):
    import scipy.optimize

    expected, minimize, calls = optimal_schedule(EASY, 32), scipy.optimize.minimize, []

    def stopping(function, start, **options):
        calls.append(start)
        if len(calls) > abnormal_stops:
            return minimize(function, start, **options)
        return scipy.optimize.OptimizeResult(x=start, fun=function(start)[0], nit=0, status=2)

    monkeypatch.setattr(scipy.optimize, "minimize", stopping)
    best = optimal_schedule(EASY, 32)
    recovered = best.risk.total == pytest.approx(expected.risk.total)
    assert ("local optimum" in best.notes[0]) == recovered == (abnormal_stops == 1)


def tuned_with_momentum(at_each_evaluation=lambda: None):
    with progress.listening(lambda label, _: label == "Tuning" and at_each_evaluation()):
        best = tune(HARD, schedules.step_decay(1, 64), tune_momentum=True, engine="numpy")
    return best.risk.total


def test_two_threads_tune_in_step():
    both = threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(tuned_with_momentum, [both.wait] * 2)) == [tuned_with_momentum()] * 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_child_forked_while_a_thread_tunes_can_tune():
    evaluations, turn = [], threading.Barrier(2, timeout=60)
    expected = tuned_with_momentum(lambda: evaluations.append(None))
    del evaluations[:20]

    def pause_near_the_end():
        if len(evaluations) == 1:
            turn.wait()
            turn.wait()
        del evaluations[:1]

    with ThreadPoolExecutor(1) as threads:
        paused = threads.submit(tuned_with_momentum, pause_near_the_end)
        turn.wait()
        with multiprocessing.get_context("fork").Pool(1) as children:
            in_child = children.apply_async(tuned_with_momentum).get(60)
        turn.wait()
    assert in_child == paused.result() == expected
