"""The phase function, which takes many oscillations at once, against single steps."""

import math

import numpy as np
import pytest
import smooth_cases

from spectral import HeavyBall, Problem, TorchSGD, classical_nesterov, risk, schedules
from spectral.calculator.risks import curve_at
from spectral.calculator.setup import Setup
from spectral.engine.smooth.oscillating import OscillatingStepper


def case(seed):
    """Modes that start or stop oscillating on the way, as the rate rises and falls."""
    random = np.random.default_rng(seed)
    steps, modes = int(10 ** random.uniform(4.3, 5.3)), random.integers(1, 5)
    eigenvalues = np.append(1, 10 ** random.uniform(-5, 0, modes - 1))
    problem = Problem(eigenvalues, random.normal(size=modes), noise_variance=0.3)
    gap = 10 ** random.uniform(0, 1.8) / steps
    method, lr = [
        (HeavyBall(gap=gap), 10 ** random.uniform(-2, 1)),
        (TorchSGD(gap=gap, nesterov=True), gap * 10 ** random.uniform(-2, 0)),
        (classical_nesterov(), 10 ** random.uniform(-6, -4)),
    ][random.integers(3)]
    warmup = int(random.choice([0, steps // 10]))
    schedule = [
        schedules.cosine(lr, steps, warmup=warmup),
        schedules.linear(lr, steps, warmup=warmup),
        schedules.polynomial(lr, steps, 3),
        schedules.formula(lambda t: lr * math.sin(math.pi * t / steps) ** 2, steps),
    ][random.integers(4)]
    at = (
        [steps]
        if random.random() < 0.5
        else [*sorted(random.integers(1, steps, 4).tolist()), steps]
    )
    return Setup.of(problem, schedule, method, engine="numba"), at


@pytest.fixture
def taken(monkeypatch):
    """The steps of each block that the phase function has taken."""
    lengths, advance = [], OscillatingStepper.advance

    def noted(self, now, *rest):
        lengths.append((end := advance(self, now, *rest)) - now)
        return end

    monkeypatch.setattr(OscillatingStepper, "advance", noted)
    return lengths


@pytest.mark.parametrize(
    "seed", sorted(set(range(16)) - {6, 7, 12, 13})
)  # those have too few radians
def test_the_phase_function_agrees_with_single_steps_through_turning_points(seed, taken):
    setup, at = case(seed)
    stepped = curve_at(setup.changed(blocks="never"), at)
    assert not taken
    solved = curve_at(setup.changed(blocks="always"), at)
    assert sum(taken) > 0
    assert smooth_cases.misses(setup.problem, stepped, solved) == []


def test_oscillation_to_the_end_of_a_long_run_takes_few_blocks():
    """Far from turning points a mode keeps its action, so a slower run only scales its variance."""
    problem = Problem([1, 0.3], 0, noise_variance=0.3)
    short, long = (
        risk(problem, schedules.linear(0.1, steps, end_lr=0.05), HeavyBall(gap=4 / steps))
        for steps in (10**9, 10**15)
    )
    assert long.work.blocks + long.work.rejected < 200
    assert long.variance == pytest.approx(1e6 * short.variance, rel=1e-3)
