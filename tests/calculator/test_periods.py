"""Methods whose settings repeat: stability by the product over a period, and runs of any length."""

import math

import numpy as np
import pytest
from cases import assert_parts

from spectral import (
    HeavyBall,
    Problem,
    largest_stable_lr,
    risk,
    risk_curve,
    risk_gradient,
    schedules,
    tune,
    update_rule,
)
from spectral.calculator.noise import noise_of
from spectral.calculator.setup import Setup

ONE = Problem([1.0], [1.0], noise_variance=0.3)
FEW = Problem([1, 0.3, 1e-3, 1e-9], [1, -2, 3, 1e4], noise_variance=0.3)


@update_rule(start=lambda w: (w, 0))
def accumulation(state, gradient, lr, apply, count=4):
    w, total = state
    total = total + gradient(w)
    return w - apply * lr * total / count, (1 - apply) * total


@update_rule(start=lambda w: (w, w))
def lookahead(state, gradient, lr, sync):
    fast, slow = state
    fast = fast - lr * gradient(fast)
    slow = slow + sync * (fast - slow) / 2
    return fast + sync * (slow - fast), slow


def every(count):
    return lambda t: t % count == count - 1


def listed(count, steps):
    return 1.0 * every(count)(np.arange(steps))


@pytest.mark.parametrize("apply", [every(4), listed(4, 400)])
@pytest.mark.parametrize("problem", [ONE, Problem.power_law(1.5, 2, math.inf, noise_variance=0.3)])
def test_accumulation_is_as_stable_as_the_steps_that_it_takes(problem, apply):
    method = accumulation(apply)
    assert largest_stable_lr(problem, method) == pytest.approx(2, rel=1e-10)
    assert risk(problem, schedules.constant(1.99, 400), method).stable
    diverging = risk(problem, schedules.constant(2.1, 400), method)
    assert not diverging.stable
    assert "Rates below 2 are stable" in diverging.notes[0]


def test_a_periodic_schedule_is_judged_by_its_product():
    assert risk(ONE, schedules.from_rates([0.5, 2.9] * 50)).stable
    assert not risk(ONE, schedules.from_rates([0.5, 3.1] * 50)).stable


def data(noise):
    random = np.random.default_rng(0)
    return Problem.from_data(random.normal(size=(20, 3)), random.normal(size=20), noise=noise)


@pytest.mark.parametrize("noise", ["gaussian", "rademacher", "empirical"])
def test_accumulation_under_coupled_noise_is_a_larger_batch(noise):
    found = largest_stable_lr(data(noise), accumulation(every(4)))
    assert found == pytest.approx(largest_stable_lr(data(noise), batch_size=4), rel=1e-8)


@pytest.mark.parametrize("noise", ["additive", "gaussian", "rademacher", "empirical"])
def test_lookahead_diverges_just_past_its_limit(noise):
    problem, method = data(noise), lookahead(every(5))
    limit = largest_stable_lr(problem, method)
    under, over = (risk(problem, schedules.constant(x * limit, 5000), method) for x in (0.98, 1.02))
    assert (under.stable, over.stable) == (True, False)
    assert under.total < 1e3 < 1e6 < over.total
    best = tune(problem, schedules.constant(1, 200), method).risk.total
    scan = (schedules.constant(x * limit, 200) for x in np.geomspace(1e-3, 0.99, 20))
    assert best <= min(risk(problem, x, method).total for x in scan)


@pytest.mark.parametrize("options", [{}, {"ema": 0.99}, {"average_last": 777}])
@pytest.mark.parametrize(("rule", "count"), [(accumulation, 4), (lookahead, 5)])
def test_a_power_of_the_period_is_its_steps(rule, count, options, engine):
    schedule, at = schedules.step_decay(0.9, 5003, stages=3), [1, 8, 1700, 1703, 4000, 5003]
    powers, steps = (
        risk_curve(FEW, schedule, rule(x), at=at, engine=engine, **options)
        for x in (every(count), listed(count, 5003))
    )
    np.testing.assert_allclose(powers.bias, steps.bias, rtol=1e-12)
    np.testing.assert_allclose(powers.variance, steps.variance, rtol=1e-12)


@pytest.mark.parametrize("digits", [None, 20])
def test_accumulation_reaches_the_longest_run(digits):
    problem = Problem([1, 1e-10, 1e-19, 1e-25], [1, 1e5, 1e9, 1e12], noise_variance=0.3)
    found = risk(problem, schedules.constant(0.5, 2**64), accumulation(every(4)), digits=digits)
    larger = risk(problem, schedules.constant(0.5, 2**62), batch_size=4, digits=20)
    assert_parts(found, larger, problem)


def test_accumulation_in_infinite_dimension():
    problem = Problem.power_law(1.5, 2, math.inf, noise_variance=0.3)
    found = risk(problem, schedules.step_decay(0.5, 2**64, stages=4), accumulation(every(4)))
    larger = risk(problem, schedules.step_decay(0.5, 2**62, stages=4), batch_size=4)
    assert found.stable
    assert found.total == pytest.approx(larger.total, rel=1e-9)


def test_the_gradient_of_a_periodic_run():
    schedule = schedules.step_decay(0.1, 2000, stages=2)
    traced = risk_gradient(FEW, schedule, HeavyBall(lambda t: 0.9 * (t % 2)))
    np.testing.assert_allclose(traced, risk_gradient(FEW, schedule, HeavyBall([0, 0.9] * 1000)))


def test_many_listed_restarts_are_judged_by_their_periods():
    problem = Problem([1, 1e-2], 1, noise_variance=0.3)
    listed = schedules.from_rates(np.tile(np.linspace(0.1, 0.001, 50), 40))
    assert risk(problem, listed).total == pytest.approx(
        float(risk(problem, listed, digits=20).total), rel=1e-12
    )


@pytest.mark.parametrize("share", [0.5, 1.5])
def test_a_rough_gain_is_on_the_true_side_of_one(share):
    problem = Problem([1, 0.3, 0.01], 1, noise_variance=0.3, noise="gaussian")
    shape = schedules.formula(lambda t: 0.5 + (t % 20) / 40, 2000)
    rates = shape.with_lr(share * 0.6)
    setup = Setup.of(problem, rates, HeavyBall())
    rough, exact = (noise_of(setup).gain(setup.run.steady, roughly=x) for x in (True, False))
    grows = risk(problem, rates).total > 1e3
    assert setup.run.period == 20
    assert (rough > 1) == (exact > 1) == grows == (share > 1)
