"""Stability where settings change: passing first steps, and resonance."""

import math

import numpy as np
import pytest

from spectral import HeavyBall, Problem, largest_stable_lr, risk, risk_curve, schedules, tune
from spectral.model.published import classical_nesterov, dana, schedule_free

QUIET = Problem.power_law(1.5, 2, 100, noise_variance=0)
NOISY = Problem.power_law(1.5, 2, 100, noise_variance=0.001)
AT_OPTIMUM = Problem(NOISY.eigenvalues, np.zeros(100), noise_variance=0.001)
ALTERNATING = schedules.from_rates([1, 3] * 500)
WAVE = schedules.formula(lambda t: 0.1 + 0.1 * math.cos(0.63 * t), 2000)


def test_first_steps_do_not_cap_the_limit():
    assert largest_stable_lr(QUIET, schedule_free()) == pytest.approx(20, rel=1e-3)


@pytest.mark.parametrize("steps", [1000, 10**9])
@pytest.mark.parametrize("calculate", [risk, risk_curve])
def test_passing_growth_is_stable(calculate, steps):
    result = calculate(QUIET, schedules.constant(8, steps), schedule_free())
    assert (result.stable, result.notes) == (True, ())


@pytest.mark.parametrize("method", [schedule_free(), classical_nesterov(), dana(kappa=2 / 3)])
def test_tuning_matches_a_scan(method):
    rates = largest_stable_lr(QUIET, method, steps=1000) * np.linspace(0.03, 0.999, 40)
    least = min(risk(QUIET, schedules.constant(x, 1000), method).total for x in rates)
    assert tune(QUIET, schedules.constant(1, 1000), method).risk.total <= least * 1.001


@pytest.mark.parametrize(
    ("lr", "method"), [(18, schedule_free()), (3, HeavyBall(lambda t: 0 if t < 500 else 0.9))]
)
def test_an_opening_that_blows_up_is_unstable(lr, method):
    result = risk(QUIET, schedules.constant(lr, 10**4), method)
    assert not result.stable
    assert "at its start" in result.notes[0]


@pytest.mark.parametrize("problem", [QUIET, NOISY, AT_OPTIMUM])
@pytest.mark.parametrize("schedule", [ALTERNATING, WAVE])
def test_resonance_is_unstable(problem, schedule):
    result = risk(problem, schedule, HeavyBall(0.9))
    assert result.total > 1e30
    assert not result.stable
    assert "their changes amplify" in result.notes[0]


@pytest.mark.parametrize("noise_variance", [0, 1e12])
@pytest.mark.parametrize(
    ("rates", "momentum"), [([0.01, 0.03], 0.9), ([3.97, 3.9701], 0.99), ([0.01, 0.011], 1)]
)
def test_ringing_and_a_high_floor_are_stable(rates, momentum, noise_variance):
    problem = Problem.power_law(1.5, 2, 100, noise_variance=noise_variance)
    result = risk_curve(problem, schedules.from_rates(rates * 500), HeavyBall(momentum))
    assert (result.stable, result.notes) == (True, ())
