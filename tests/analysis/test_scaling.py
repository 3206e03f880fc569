import math

import pytest

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    final_risks,
    plots,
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
    # The grid makes the curve too uneven for a logarithm, which would drag the exponent away.
    assert result.slopes.min() <= result.exponent <= result.slopes.max()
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


def test_the_constant_of_a_tail_average_is_the_classical_one():
    """Over the last T/2 steps the variance tends to σ²·d/T."""
    problem, steps = Problem.power_law(1, 2, 5, noise_variance=3), [2**k for k in range(24, 35)]
    fit = rates(problem, schedules.constant(0.5, 1), steps=steps, average_last=lambda t: t // 2)
    assert (fit.constant, fit.exponent) == pytest.approx((15, -1), rel=1e-4)
    assert (fit.log_power, fit.bias) == (0, None)


def test_bias_and_variance_have_their_own_laws():
    """With K = T/log₂T steps at the peak rate they are K^(−(b − 1)/a) and K^(1/a − 1)."""
    fit = rates(infinite(3, 2), schedules.step_decay(0.5, 16), steps=LATE)
    assert fit.bias[1:3] == pytest.approx((-1 / 3, 1 / 3), abs=1e-3)
    assert fit.variance[1:3] == pytest.approx((-2 / 3, 2 / 3), abs=fit.variance.log_power_error)
    law = fit.constant * LATE[3] ** fit.exponent * math.log(LATE[3]) ** fit.log_power
    assert law == pytest.approx(fit.curve.total[3], rel=1e-4)


@pytest.mark.parametrize("steps", [LATE, [2**36, 2**40, 2**44, 2**48]])
def test_a_risk_that_falls_as_a_logarithm_gets_no_power_of_t(steps):
    problem = Problem.log_law(3, math.inf, noise_variance=1)
    fit = rates(problem, schedules.step_decay(0.5, 16), steps=steps)
    assert fit.exponent == 0
    assert fit.log_power == pytest.approx(-2, abs=fit.total.log_power_error)
    assert "T^(" not in fit.summary()


def test_a_bending_curve_prints_its_slopes_alone():
    problem = Problem.power_law(2, 2, 300, noise_variance=1)
    fit = rates(problem, schedules.cosine(0.5, 16), steps=[2**k for k in range(10, 21)])
    assert "risk follows no power of T" in fit.summary()
    legend = plots.rates(fit).figure.axes[1].get_legend_handles_labels()[1]
    assert "local slope" in legend
    assert not any(label.startswith("fit") for label in legend)
