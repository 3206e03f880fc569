"""Overflow, instability, long runs and proved digits."""

import math

import mpmath
import numpy as np
import oracles
import pytest
from cases import CIFAR_SPECTRUM, assert_parts

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    risk,
    risk_curve,
    risk_deviation,
    schedules,
)
from spectral.arithmetic import balls
from spectral.calculator.setup import Setup
from spectral.calculator.terms import ModeMoments
from spectral.engine.batch import Start

ONE = Problem([1.0], [1.0], noise_variance=0)
TWO = Problem([1.0, 0.1], [1.0, 1.0], noise_variance=0.3)


def moments_of(problem, schedule, method, average_last):
    setup = Setup.of(problem, schedule, method, average_last=average_last, engine="numba")
    start = Start.of(setup.run, problem.eigenvalues, np.ones((2, problem.dim)))
    return ModeMoments(setup.run, setup.solver, start), np.arange(problem.dim)


def test_the_cifar_spectrum():
    problem = Problem.from_file(CIFAR_SPECTRUM, noise_variance=0.3)
    result = risk(problem, schedules.step_decay(1.4, 10**6), HeavyBall(0.9))
    assert (f"{result.bias:.11e}", f"{result.variance:.11e}") == (
        "2.04837379480e-06",
        "5.77015487707e-03",
    )


@pytest.mark.parametrize(
    ("rates", "method", "error"),
    [
        ([0.1, 0.01], HeavyBall(0.9), 0.801),
        ([0.1, 0.01], TorchSGD(0.9), 0.882),
        ([0, 0.1], HeavyBall(0.9), 0.9),
        ([0, 0.1], TorchSGD(0.9), 0.81),
        ([0.1], TorchSGD(0.9, dampening=0.9), 0.9),
        ([0.1], TorchSGD(0.9, nesterov=True), 0.81),
    ],
)
def test_small_cases_that_tell_the_methods_apart(engine, rates, method, error):
    result = risk(ONE, schedules.from_rates(rates), method, engine=engine)
    assert result.total == pytest.approx(error**2 / 2, rel=1e-14)


@pytest.mark.parametrize(
    "stages",
    [
        [(3.0, 2000), (0.5, 1990)],
        [(0.5, 2000), (3.0, 2010)],
        [(3.0, 2**60), (1.0, 1)],
        [(3.0, 520)],
    ],
    ids=["growth then decay", "decay then growth", "growth then the optimum", "just overflowing"],
)
@pytest.mark.parametrize("noise_variance", [0, 1e-20])
def test_leaving_the_float_range_on_the_way(engine, stages, noise_variance):
    problem = Problem([1.0, 0.1], [1e-10, 1.0], noise_variance=noise_variance)
    result = risk(problem, schedules.piecewise(stages), engine=engine)
    exact = (
        oracles.paper_risk(problem, stages, HeavyBall())
        if stages[0][1] < 2**60
        else (0, noise_variance / 2 * (1 + 0.81 * 0.3 / 1.7 + 0.01))
    )
    assert_parts(result, exact, problem)


def test_an_unstable_run_says_so_and_names_a_stable_rate():
    result = risk(
        Problem.power_law(1, 1, 10**5, noise_variance=1),
        schedules.constant(50, 2**64),
        HeavyBall(0.9),
    )
    assert (result.bias, result.variance, result.total, result.stable) == (math.inf,) * 3 + (False,)
    assert "unstable" in str(result)
    assert "below 3.8 " in str(result)
    assert risk(TWO, schedules.constant(3.79, 100), HeavyBall(0.9)).stable


def test_an_unstable_mode_that_nothing_excites_stays_at_zero():
    problem = Problem([100.0, 1.0], [0.0, 1.0], noise_variance=0)
    assert risk(problem, schedules.constant(0.5, 10**4)).total == 0
    assert risk_curve(problem, schedules.constant(0.5, 10**4), at=[3]).total == [1 / 128]


@pytest.mark.parametrize("length", [1, 3], ids=["single steps", "short stages"])
def test_a_million_rows_lose_no_digits(length):
    problem = Problem([1e-7, 1e-13], [1e3, 1e6], noise_variance=0.3)
    schedule = schedules.from_rates(np.full(10**6, 0.3))
    if length > 1:
        schedule = schedules.piecewise([(0.3, length)] * 10**5)
    exact = oracles.paper_risk(problem, [(0.3, schedule.steps)], HeavyBall(0.9))
    assert_parts(risk(problem, schedule, HeavyBall(0.9), engine="numba"), exact, problem, 1e-13)


@pytest.mark.parametrize("average_last", [None, 10**8])
def test_double_doubles_agree_with_balls_where_floats_do_not(average_last):
    problem = Problem([1.0, 0.37, 1e-3], 1.0, noise_variance=1)
    schedule = schedules.piecewise([(0.7, 10**9), (0.1, 1), (0.3, 10**9 + 1)])
    moments, modes = moments_of(problem, schedule, TorchSGD(gap=1e-9, dampening=0.1), average_last)
    with balls.precision(400):
        exact = balls.to_floats(moments.enclosed(modes))
    floats, wide = (moments.evaluate(modes, level).estimate for level in (0, 1))
    np.testing.assert_allclose(wide.value, exact, rtol=1e-15)
    assert (wide.error[1] < 1e-14 * wide.value[1]).all()
    assert not np.allclose(floats.value, exact, rtol=1e-10, atol=0)


@pytest.mark.parametrize("steps", [100, 2**40])
def test_digits_enclose_the_true_value(steps):
    schedule, method = schedules.step_decay(0.1, steps), HeavyBall(0.3)
    problem = Problem([1.0, 1e-11], [1.0, 3.0], weights=[1, 7], noise_variance=0.3)
    result = risk(problem, schedule, method, digits=50)
    with mpmath.workprec(oracles.BITS):
        bias, variance = oracles.paper_risk(problem, oracles.stages_of(schedule), method)
        for part, exact in {"bias": bias, "variance": variance, "total": bias + variance}.items():
            low, high = result.intervals[part]
            assert low <= exact <= high
            assert high - low < exact * 1e-50
            assert abs(getattr(result, part) - exact) <= result.error


def test_digits_take_a_laws_powers_exactly():
    result = risk(Problem.power_law(3, 2, 3, noise_variance=0), schedules.constant(0, 1), digits=60)
    with mpmath.workdps(80):
        assert abs(result.total - mpmath.mpf(49) / 72) < 1e-60


def test_digits_refuse_what_they_cannot_prove():
    data = Problem.from_data(np.eye(2), [1, 2])
    for problem, cause in (
        (data, "empirical"),
        (Problem.exponential(math.inf, noise_variance=1), "finite"),
    ):
        with pytest.raises(SpectralError, match=cause):
            risk(problem, schedules.constant(0.1, 10), digits=30)


def test_the_deviation_is_that_of_sampled_runs():
    random, runs = np.random.default_rng(0), 200_000
    error, buffer = np.tile(-TWO.target, (runs, 1)), 0
    for _ in range(10):
        noise = np.sqrt(0.3 * TWO.eigenvalues) * random.standard_normal((runs, 2))
        buffer = 0.5 * buffer + 0.2 * (TWO.eigenvalues * error + noise)
        error -= buffer
    sampled = np.std(error**2 @ TWO.eigenvalues / 2)
    exact = risk_deviation(TWO, schedules.constant(0.2, 10), HeavyBall(0.5))
    assert exact == pytest.approx(sampled, rel=0.015)


def test_a_default_curve_has_the_stage_ends_up_to_2_to_the_64():
    schedule = schedules.step_decay(0.5, 2**64)
    curve = risk_curve(TWO, schedule)
    assert {0, 1, *(stage * 2**58 for stage in range(65))} <= set(curve.steps)
    assert curve.total[-1] == pytest.approx(risk(TWO, schedule).total, rel=2e-12)
    assert list(curve.to_frame()) == ["steps", "bias", "variance", "total", "error"]
    assert "<table" in curve._repr_html_()


@pytest.mark.parametrize("gap", [1e-5, 3e-6, 1e-7])
@pytest.mark.parametrize("lr", [1.0, 0.5, 2.0])
def test_a_gap_that_is_rounded_away_beside_the_rate(engine, lr, gap):
    """Nudging λ and δ by relative amounts leaves the rounding of ηλ + δ the same in every run."""
    problem, method = Problem([1.0], [0.0], noise_variance=0.3), HeavyBall(gap=gap)
    for steps in 2**17, 2**17 - 1, 2**30:
        result = risk(problem, schedules.constant(lr, steps), method, engine=engine)
        assert_parts(result, oracles.paper_risk(problem, [(lr, steps)], method), problem)


def test_an_average_at_the_edge_of_stability_keeps_its_digits_in_double_doubles():
    problem, method = Problem([1.0], [1.0], noise_variance=1), HeavyBall(gap=2e-11)
    schedule = schedules.constant(4 - 1e-9, 5000)
    exact = risk(problem, schedule, method, average_last=5000, digits=20)
    moments, modes = moments_of(problem, schedule, method, 5000)
    mean = moments.evaluate(modes, 1).estimate.value[0].item()
    assert mean**2 / 2 == pytest.approx(float(exact.bias), rel=1e-14)


@pytest.mark.parametrize(("target", "noise", "lr"), [(1, 0.3, 3), (1e-90, 1e-180, 0.01)])
def test_a_deviation_whose_square_is_past_the_float_range(target, noise, lr):
    problem = Problem([1.0], [target], noise_variance=noise)
    bias, variance = oracles.paper_risk(problem, [(lr, 300)], HeavyBall())
    exact = float(mpmath.sqrt(4 * bias * variance + 2 * variance**2))
    assert risk_deviation(problem, schedules.constant(lr, 300)) == pytest.approx(
        exact, rel=1e-11, abs=0
    )


def test_a_curve_at_every_step_of_a_long_run():
    curve = risk_curve(ONE, schedules.constant(2**-10, 20_000), at=range(20_001))
    np.testing.assert_allclose(curve.total, (1 - 2**-10) ** (2 * curve.steps) / 2, rtol=1e-12)


def test_a_run_that_converges_past_the_stable_rate_is_not_said_to_grow():
    silver = [1 + (1 + 2**0.5) ** ((t & -t).bit_length() - 2) for t in range(1, 64)]
    result = risk(
        Problem(np.linspace(0.01, 1, 50), 1, noise_variance=0), schedules.from_rates(silver)
    )
    assert result.total < 0.01
    assert "grows" not in result.notes[0]
    assert "would be unstable if held" in result.notes[0]


def test_a_wild_first_estimate_does_not_excuse_the_error_of_the_second():
    """Growth lifts rounding by 1e33, while the true mean has long since settled."""
    decay, target = 0.02, 0.5
    schedule = schedules.warmup_stable_decay(3.7365, 7397, warmup=3698)
    problem = Problem([1], [target], noise_variance=1e-8)
    found = risk(problem, schedule, TorchSGD(0.9, weight_decay=decay), engine="numba")
    assert found.variance > 1e55
    assert found.bias == pytest.approx((target * decay / (1 + decay)) ** 2 / 2, rel=1e-12)


@pytest.mark.parametrize("shape", [schedules.step_decay, schedules.cosine])
def test_a_subnormal_rate_leaves_the_first_risk(shape):
    problem = Problem([1, 0.1], [1, 2], noise_variance=0.3)
    assert risk(problem, shape(1e-320, 1024), HeavyBall(0.9)).total == pytest.approx(0.7, rel=1e-12)
