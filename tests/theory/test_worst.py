import math

import pytest

from spectral import HeavyBall, Problem, SpectralError, schedules
from spectral.theory import worst_case


def run(lr, steps, eigenvalue=1, momentum=0):
    problem = Problem([eigenvalue], [1], noise_variance=1)
    return problem, schedules.constant(lr, steps), HeavyBall(momentum), {"engine": "numpy"}


def test_an_inner_maximum_is_found_and_confirmed():
    """λ(1 − λ)^2T is largest at λ = 1/(2T + 1)."""
    ranges = {"lr": [1], "steps": [50], "eigenvalue": (1e-6, 1)}
    result = worst_case(run, lambda steps: 0.09 / steps, part="bias", evaluations=200, **ranges)
    peak = (100 / 101) ** 100 / 202
    assert result.verdict == "refuted"
    assert result.witness["eigenvalue"] == pytest.approx(1 / 101, rel=1e-2)
    assert result.ratio == pytest.approx(peak * 50 / 0.09, rel=1e-4)
    assert float(result.enclosure.bias) == pytest.approx(result.risk, rel=1e-12)


def test_a_true_bound_that_is_reached_is_only_tested():
    def stationary(lr, momentum):
        return lr * (1 + momentum) / (2 * (1 - momentum) * (2 + 2 * momentum - lr))

    ranges = {"lr": (0.01, 1), "steps": range(1, 10**12), "momentum": (0, 0.9)}
    result = worst_case(run, stationary, part="variance", evaluations=60, **ranges)
    assert (result.verdict, result.ratio) == ("tested", pytest.approx(1))
    assert result.evaluations <= 60


def test_points_outside_the_hypotheses_are_left_out():
    def small(lr):
        return run(lr, 1) if lr <= 0.5 else None

    result = worst_case(small, lambda: 1, part="variance", evaluations=100, lr=(0, 3))
    assert 0.49 < result.witness["lr"] <= 0.5


def test_an_excess_that_balls_cannot_confirm_is_not_a_refutation():
    def infinite(lr):
        return Problem.power_law(2, 2, math.inf, noise_variance=1), *run(lr, 4)[1:]

    assert worst_case(infinite, lambda: 1e-3, evaluations=20, lr=(0.1, 1)).verdict == "undecided"


@pytest.mark.parametrize(
    ("ranges", "words"),
    [
        ({"lr": (0, 1)}, "steps"),
        ({"lr": (0, 1), "steps": (1, 100)}, "whole"),
        ({"lr": (1, 0), "steps": [1]}, "high end"),
        ({"lr": (0, 1), "steps": [1], "beta": (0, 1)}, "beta"),
        ({"lr": 1, "steps": [1]}, "list of choices"),
    ],
)
def test_bad_input_is_refused(ranges, words):
    with pytest.raises(SpectralError, match=words):
        worst_case(run, lambda: 1, **ranges)
