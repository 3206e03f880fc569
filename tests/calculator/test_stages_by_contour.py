"""Long stages under coupled noise, each in one block, against single steps and closed forms."""

import math

import numpy as np
import pytest
import smooth_cases

from spectral import HeavyBall, Problem, largest_stable_lr, risk, schedules
from spectral.calculator.risks import curve_at
from spectral.calculator.setup import Setup


def staged(seed):
    """Stages that rise and fall, at rates from tiny to unstable, by single steps and in blocks."""
    random = np.random.default_rng(seed)
    modes, method = random.integers(1, 6), smooth_cases.method_of(random)
    eigenvalues = np.append(1, 10 ** random.uniform(-6, 0, modes - 1))
    problem = Problem(
        eigenvalues,
        random.normal(size=modes) / np.sqrt(eigenvalues),
        noise_variance=random.choice([0.3, 0.3, 1e-8, 0]),
        noise=random.choice(["gaussian", "rademacher"]),
    )
    counts = (10 ** random.uniform(3.3, 4.5, random.integers(1, 5))).astype(int).tolist()
    edge = largest_stable_lr(problem, method, batch_size=3, steps=(steps := sum(counts)))
    shares = np.minimum(10 ** random.uniform(-4, 0.3, len(counts)), 1.001)
    rates = shares * (edge if 0 < edge < math.inf else 0.1)
    average = [{}, {}, {"average_last": steps // 2}, {"ema": 1 - 10 ** random.uniform(-4, -1)}]
    schedule, options = schedules.piecewise(zip(rates, counts, strict=True)), random.choice(average)
    setup = Setup.of(problem, schedule, method, engine="numba", batch_size=3, **options)
    at = [int(random.integers(steps)), steps]
    return problem, *(curve_at(setup.changed(blocks=x), at) for x in ("never", "always"))


@pytest.mark.parametrize("seed", range(20))
def test_stages_agree_with_single_steps(seed):
    assert smooth_cases.misses(*staged(seed)) == []


@pytest.mark.parametrize("steps", [10**4, 10**9, 2**64])
@pytest.mark.parametrize("folds", [1e-3, 1, 30])
def test_one_gaussian_mode_is_a_geometric_series(steps, folds):
    lr = folds / steps
    result = risk(
        Problem([1], [1], noise_variance=0.3, noise="gaussian"), schedules.constant(lr, steps)
    )
    change = 3 * lr * lr - 2 * lr
    added = math.expm1(steps * math.log1p(change))
    second_moment = math.exp(steps * math.log1p(change)) + 0.3 * lr * lr * added / change
    assert result.total == pytest.approx(second_moment / 2, rel=1e-12)


def test_step_decay_takes_one_block_for_each_stage():
    problem = Problem.power_law(1.5, 2, math.inf, noise_variance=0.3, noise="gaussian")
    result = risk(problem, schedules.step_decay(0.03, 2**50), HeavyBall(0.9), batch_size=10)
    assert (result.work.blocks, result.work.rejected) == (50, 0)
    assert result.total == pytest.approx(1.540508442151972e-07, rel=1e-10)  # by collocation
