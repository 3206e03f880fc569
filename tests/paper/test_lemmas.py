"""Each lemma's inequality on the engine's own products, for runs that reach the edges."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spectral import HeavyBall, Problem, bounds, matrix_product, risk, schedules, strategies
from spectral.paper.bounds import head_bias, tail_bias
from spectral.paper.claims.by_mode import norm_sum_bound
from spectral.paper.claims.one_stage import radius_bound
from spectral.paper.claims.probes import probe
from spectral.paper.hypotheses import horizon

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
slow = settings(seeded, max_examples=15)
ROUNDING = 1 + 1e-11
UNDERFLOW = 1e-180
shares = st.fractions(0, 1, max_denominator=1000)


def discriminant(mode):
    return (mode.q**2 - mode.x) * ((2 - mode.q) ** 2 - mode.x)


def radius_gap(mode):
    """1 − ρ, without cancellation."""
    if discriminant(mode) < 0:
        return mode.q
    return 2 * mode.x / (mode.method.gap + mode.x + math.sqrt(discriminant(mode)))


def radius_power(mode, k):
    gap = radius_gap(mode)
    return math.exp(k * math.log1p(-gap)) if gap < 1 else 0.0**k


def power(x, k, method):
    return matrix_product([1.0], schedules.constant(x, k), method, engine="numpy")[0]


def applicable(bound, mode):
    head, tail = bound(horizon(mode.steps, mode.q), mode.x, mode.x)
    return head if mode.x >= mode.q / mode.steps else tail


def bias_bound(run, x, _):
    return head_bias(run, x), tail_bias(run)


def one_probe(mode):
    return probe(mode.steps, np.array([mode.q]), np.array([mode.x]))


def exact_risk(mode):
    problem = Problem([1.0], [1.0], noise_variance=1.0)
    return risk(problem, mode.schedule, mode.method, engine="numpy")


@seeded
@given(strategies.modes())
def test_b1_the_discriminant_factors(mode):
    step = mode.product(0, 1)
    assert np.trace(step) ** 2 - 4 * np.linalg.det(step) == pytest.approx(
        discriminant(mode), abs=1e-14
    )


@seeded
@given(strategies.modes())
def test_b2_bounds_the_spectral_radius(mode):
    radius = abs(np.linalg.eigvals(mode.product(0, 1))).max()
    # Near a double root, eigenvalues have half the digits of the entries.
    assert radius == pytest.approx(1 - radius_gap(mode), abs=1e-7)
    if discriminant(mode) >= 0:
        assert 1 - radius_gap(mode) <= radius_bound(mode.q, mode.x) + 1e-15


@seeded
@given(strategies.modes(), st.integers(0, 40), st.integers(1, 3))
def test_b3_bounds_powers(mode, doublings, more):
    k = 2**doublings + more
    norm = np.linalg.norm(power(mode.x, k, mode.method))
    assert np.linalg.norm(mode.product(0, 1)) <= 3
    assert norm <= 3 * k * radius_power(mode, k - 2) + UNDERFLOW
    assert norm * math.sqrt(abs(discriminant(mode))) <= 4 * radius_power(mode, k - 1) + 1e-15


@seeded
@given(strategies.modes("real"), shares, shares)
def test_b4_the_last_matrix_dominates(mode, first, second):
    start, last = sorted(int(share * (mode.steps - 1)) for share in (first, second))
    stages = mode.schedule.stages
    last_rate = stages.rates[last * len(stages.rates) // mode.steps]
    dominant = power(last_rate, last + 1 - start, mode.method)
    product = mode.product(start, last + 1)
    assert np.linalg.norm(product) <= ROUNDING * np.linalg.norm(dominant) + UNDERFLOW


def test_b4_needs_steps_that_never_rise():
    product = matrix_product([1.0], schedules.from_rates([0.25, 0.5]))[0]
    assert np.linalg.norm(product) > np.linalg.norm(power(0.5, 2, HeavyBall()))


@seeded
@given(strategies.modes("complex"))
def test_b5_an_underdamped_stage_does_not_expand(mode):
    assert np.linalg.norm(mode.product(0, mode.stage_length), 2) <= 1


@seeded
@given(strategies.modes("slow"))
def test_b6_a_slow_stage_barely_turns(mode):
    stage = mode.product(0, mode.stage_length)
    a, before = stage.sum(axis=1)
    error = 1e-11 * abs(stage).max()
    assert -error <= a <= 1 + error
    assert abs(before - a) <= 8 * mode.x / mode.q + error


@slow
@given(strategies.modes(most_steps=2**18))
def test_b7_expands_the_product(mode):
    starts = [*mode.schedule.stages.starts.tolist(), mode.steps]
    weight, total = 1.0, np.zeros(2)
    for start, stop in pairwise(starts):
        a, before = mode.product(start, stop).sum(axis=1)
        total += (before - a) * weight * mode.product(stop)[:, 1]
        weight *= a
    assert total + weight == pytest.approx(mode.product().sum(axis=1), abs=1e-10)


@seeded
@given(strategies.modes())
def test_5_3_and_5_4_bound_the_variance(mode):
    sums = one_probe(mode)
    assert 2 * exact_risk(mode).variance <= ROUNDING * sums.norms_at_least[0]
    assert sums.norms_at_most[0] <= applicable(norm_sum_bound, mode)


@seeded
@given(strategies.modes())
def test_5_5_and_5_6_bound_the_bias(mode):
    product, squared = mode.product(), 2 * exact_risk(mode).bias
    assert math.sqrt(squared) == pytest.approx(
        abs(product[0].sum()), abs=1e-11 * abs(product).max() + 1e-15
    )
    assert squared <= applicable(bias_bound, mode)


@seeded
@given(strategies.runs())
def test_the_exact_risk_lies_between_the_bounds(run):
    exact, upper = risk(*run, engine="numpy"), bounds.theorem1(*run)
    linear = bounds.best_linear(run.problem, run.schedule.steps)
    assert bounds.theorem2(run.problem, run.schedule.steps) <= linear <= ROUNDING * exact.total
    assert 2 * exact.bias <= upper.bias  # Lemma 5.2
    assert 2 * exact.variance <= upper.variance  # Lemma 5.1
