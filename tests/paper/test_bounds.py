import math

import mpmath
import numpy as np
import pytest

from spectral import HeavyBall, Problem, SpectralError, TorchSGD, bounds, risk, schedules
from spectral.paper.hypotheses import heavy_ball_at, log_factor

LAW = Problem.power_law(3, 2, 5000, noise_variance=0.3)
LISTED = Problem(LAW.eigenvalues[::-1], LAW.target[::-1], noise_variance=0.3)
SCHEDULE = schedules.step_decay(0.5, 2**24)


@pytest.mark.parametrize("problem", [LAW, LISTED], ids=["law", "listed"])
def test_the_bounds_are_the_papers_formulas(problem):
    steps, lam, squares = 2**24, LAW.eigenvalues, LAW.target**2
    q, a = 1 - math.sqrt(0.9), 256 * 24 * math.log(steps)
    k = int(np.sum(0.5 * lam >= q / steps))
    upper = bounds.theorem1(problem, SCHEDULE, HeavyBall(0.9))
    assert upper.effective_dimension == k
    bias = 1024 * 24**2 * (a * q / (0.5 * steps) * squares[:k].sum() + lam[k:] @ squares[k:])
    variance = 729 * 0.3 * ((0.25 + a**2) * k / steps + 0.25 * lam[k:] @ lam[k:] * steps / q**2)
    assert (upper.bias, upper.variance) == pytest.approx((bias, variance), rel=1e-11)
    signals, level = lam * squares, 0.3 / 1000
    assert bounds.theorem2(problem, 1000) == pytest.approx(
        np.minimum(signals, level).sum() / 8, rel=1e-12
    )
    least = np.sum(signals * level / (signals + level)) / 2
    assert bounds.best_linear(problem, 250, batch_size=4) == pytest.approx(least, rel=1e-12)


@pytest.mark.parametrize("steps", [10, 2**20, 2**64])
def test_infinite_dimension_against_closed_forms(steps):
    problem, level = Problem.power_law(3, 2, math.inf, noise_variance=2), mpmath.mpf(2) / steps
    root, count = mpmath.pi / mpmath.sqrt(level), math.isqrt(steps // 2)
    linear = level / 4 * (root * mpmath.coth(root) - 1)
    assert bounds.best_linear(problem, steps) == pytest.approx(linear, rel=1e-10, abs=0)
    lower = (count * level + mpmath.zeta(2, count + 1)) / 8
    assert bounds.theorem2(problem, steps) == pytest.approx(lower, rel=1e-10, abs=0)


def test_theorem_1_in_infinite_dimension_is_the_limit():
    finite, infinite = (
        bounds.theorem1(Problem.power_law(3, 2, dim, noise_variance=1), SCHEDULE)
        for dim in (10**18, math.inf)
    )
    assert (finite.bias, finite.variance) == pytest.approx(
        (infinite.bias, infinite.variance), rel=1e-11
    )


def test_settings_on_the_limits_are_inside_the_hypotheses():
    for steps in *range(41_821, 41_850), 2**20, 2**64:
        method = heavy_ball_at(log_factor(steps) / steps)
        assert bounds.theorem1(LAW, schedules.step_decay(1, steps), method).total > 0


@pytest.mark.parametrize("steps", [2, 3, 7, 16, 100, 41_820])
def test_theorem_1_bounds_short_runs_of_plain_sgd(steps):
    schedule = schedules.step_decay(1, steps)
    for x in 1, 0.3, 1 / steps, 0.99 / steps, 1e-9:
        problem = Problem([x], [1.0], noise_variance=1)
        exact, bound = risk(problem, schedule), bounds.theorem1(problem, schedule)
        assert 2 * exact.bias <= bound.bias
        assert 2 * exact.variance <= bound.variance


@pytest.mark.parametrize(
    ("problem", "schedule", "method", "cause"),
    [
        (LAW, schedules.step_decay(0.5, 41_820), HeavyBall(1e-9), "41,821"),
        (LAW, schedules.step_decay(0.5, 1), HeavyBall(), "at least 2 steps"),
        (LAW, SCHEDULE.scaled(2.1), HeavyBall(), "η₀·λ₁ ≤ 1"),
        (LAW, SCHEDULE, HeavyBall(0.999), "momentum"),
        (LAW, SCHEDULE, HeavyBall(-0.1), "momentum"),
        (LAW, SCHEDULE, TorchSGD(0.5), "HeavyBall"),
        (LAW, schedules.constant(0.5, 2**24), HeavyBall(), "step decay"),
        (LAW, schedules.step_decay(0.5, 2**24, warmup=1), HeavyBall(), "warm-up"),
        (LAW.with_noise("gaussian"), SCHEDULE, HeavyBall(), "additive"),
    ],
)
def test_a_failed_hypothesis_is_named(problem, schedule, method, cause):
    with pytest.raises(SpectralError, match=cause):
        bounds.theorem1(problem, schedule, method)


def test_weight_decay_is_no_method_that_best_linear_covers():
    """It knows where 0 is. Without it, the same run is above the bound."""
    problem, schedule = (
        Problem([1.0], [0.0], start=[1.0], noise_variance=1),
        schedules.constant(0.001, 100),
    )
    decayed, plain = (risk(problem, schedule, TorchSGD(0, weight_decay=x)).total for x in (500, 0))
    assert decayed < bounds.best_linear(problem, 100) < plain
