import math

import pytest

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    final_risks,
    rates,
    risk,
    schedules,
    theorem3_settings,
)

LATE = [2**power for power in range(50, 61)]


def infinite(a, b):
    return Problem.power_law(a, b, math.inf, noise_variance=1)


@pytest.mark.parametrize(
    ("a", "b", "slope"), [(1.5, 3, -0.632), (2, 2, -0.487), (3, 2, -0.473), (4, 2, -0.480)]
)
def test_theorem_3s_settings_reach_the_minimax_exponent(a, b, slope):
    settings = {steps: theorem3_settings(a, b, steps) for steps in LATE}
    result = rates(
        infinite(a, b), lambda t: settings[t].schedule, lambda t: settings[t].method, steps=LATE
    )
    assert result.minimax == -1 + 1 / b
    assert result.exponent == pytest.approx(-1 + 1 / b, abs=0.01)
    assert result.slopes.mean() == pytest.approx(slope, abs=1e-3)


def test_plain_sgd_falls_short_on_a_hard_problem():
    result = rates(infinite(3, 2), schedules.step_decay(0.5, 16), steps=LATE)
    assert result.exponent == pytest.approx(-1 / 3, abs=1e-3)


def test_no_momentum_reaches_the_minimax_exponent_past_a_equal_2b():
    problem, steps = infinite(5, 2), [2**power for power in (30, 35, 40, 45)]

    def best_momentum(t):
        grid = (HeavyBall(gap=min(2.0**power / t, 1)) for power in [*range(5, 12), 16, 24, 45])
        return min(
            grid, key=lambda method: risk(problem, schedules.step_decay(0.5, t), method).total
        )

    result = rates(problem, schedules.step_decay(0.5, 16), best_momentum, steps=steps)
    # The grid makes the curve too uneven for a fit with a logarithm, so the slopes are read.
    assert result.slopes == pytest.approx(-0.4, abs=0.03)


def test_an_undefined_momentum_gives_the_least_steps_that_work():
    assert theorem3_settings(3, 2, 50_288_032_911).method.momentum < 1e-20
    with pytest.raises(SpectralError, match="50,288,032,911"):
        theorem3_settings(3, 2, 50_288_032_910)
    with pytest.raises(SpectralError, match="a ≤ 2b"):
        theorem3_settings(5, 2, 2**40)


def test_final_risks_are_separate_runs():
    problem = infinite(2, 2)
    curve = final_risks(
        problem, schedules.cosine(1, 5), steps=[40, 10], average_last=lambda t: t // 2
    )
    expected = [risk(problem, schedules.cosine(1, t), average_last=t // 2).total for t in (40, 10)]
    assert curve.total.tolist() == pytest.approx(expected, rel=1e-12)


def test_a_fit_that_makes_no_sense_is_refused():
    with pytest.raises(SpectralError, match="at least four"):
        rates(infinite(2, 2), schedules.constant(1, 1), steps=[10, 100])
    with pytest.raises(SpectralError, match="unstable"):
        rates(infinite(2, 2), schedules.constant(3, 1), steps=LATE)
