"""Compressed, huge and infinite spectra against their true modes."""

import math

import mpmath
import numpy as np
import pytest
from cases import assert_parts, assert_promised, initial_risk
from hypothesis import given
from hypothesis import strategies as st

from examples import PUBLISHED, powers_of_ten, published
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    risk,
    risk_by_mode,
    risk_curve,
    schedules,
)
from spectral.sums import total


@st.composite
def large_problems(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, decades = draw(st.integers(2000, 5000)), draw(st.sampled_from([0.01, 1, 3, 12]))
    eigenvalues = 10 ** (-decades * random.random(size))
    if draw(st.booleans()):  # clusters of equal eigenvalues, and zeros
        eigenvalues = random.choice(np.append(eigenvalues[:40], 0), size)
    target = random.normal(size=size) * (eigenvalues + 1e-12) ** draw(st.sampled_from([-0.5, 0, 4]))
    weights = 10 ** random.uniform(-3, 3, size) if draw(st.booleans()) else None
    return Problem(
        eigenvalues, target, weights=weights, noise_variance=draw(st.sampled_from([0, 1]))
    )


shapes = st.sampled_from([schedules.step_decay, schedules.constant, schedules.cosine])
oscillating = st.sampled_from([HeavyBall(), HeavyBall(0.9), HeavyBall(0.999), TorchSGD(0.99)])


@given(large_problems(), shapes, powers_of_ten(-2, 0.2), st.integers(4, 12), oscillating)
def test_compression_keeps_the_promise(problem, shape, lr, bits, method):
    schedule = shape(lr, 2 ** (min(bits, 9) if shape is schedules.cosine else bits))
    exact = risk(problem, schedule, method, compress=False, engine="numba")
    assert_parts(risk(problem, schedule, method, engine="numba"), exact, problem)


@pytest.mark.parametrize(
    ("schedule", "method"),
    [
        (schedules.step_decay(1, 2**12), HeavyBall(0.999)),
        (schedules.constant(1, 300), HeavyBall()),
        (schedules.from_rates(np.tile([0.9, 0.95, 1.0, 0.95], 500)), HeavyBall(0.97)),
    ],
    ids=["oscillating", "steeply decayed", "resonant"],
)
def test_compressed_curves_keep_the_promise(schedule, method):
    problem = Problem(np.linspace(0.1, 1, 3000), 1.0, noise_variance=1)
    at = [1, 30, schedule.steps // 2, schedule.steps]
    curve, exact = (risk_curve(problem, schedule, method, at=at, compress=c) for c in (True, False))
    for part in "bias", "variance":
        for value, expected in zip(getattr(curve, part), getattr(exact, part), strict=True):
            assert_promised(value, expected, initial_risk(problem))


@pytest.mark.parametrize(("compress", "least", "most"), [(True, 1, 600), (False, 10**5, 10**5)])
def test_the_switch_decides_how_many_modes_are_run(compress, least, most):
    problem = Problem(np.arange(1, 10**5 + 1) ** -2.0, 1.0, noise_variance=0.3)
    result = risk(problem, schedules.step_decay(0.1, 2**10), HeavyBall(0.9), compress=compress)
    assert least <= result.work.nodes <= most


@given(st.floats(-1, 6), st.floats(-2, 8), st.integers(1, 50_000), st.integers(4, 30), oscillating)
def test_a_law_equals_its_listed_modes(a, b, dim, bits, method):
    law = Problem.power_law(a, b, dim, noise_variance=0.3)
    listed = Problem(law.eigenvalues, law.target, noise_variance=0.3)
    schedule = schedules.step_decay(0.5 / law.largest_eigenvalue, 2**bits)
    exact = risk(listed, schedule, method, compress=False, engine="numba")
    assert_parts(risk(law, schedule, method), exact, listed)


@pytest.mark.parametrize(("a", "b"), [(0.6, 1.01), (1, 2), (3, 2), (25, 40)])
@pytest.mark.parametrize("dim", [10**15, math.inf])
def test_two_steps_on_a_power_law_are_zeta_sums(a, b, dim):
    def zeta(power):
        return mpmath.zeta(power) - (mpmath.zeta(power, dim + 1) if dim < math.inf else 0)

    # With rate ½, the bias factor is (1 − λ/2)⁴ and the variance is (λ/2)²·(1 + (1 − λ/2)²).
    bias = sum(math.comb(4, k) * (-0.5) ** k * zeta(b + k * a) for k in range(5)) / 2
    variance = (zeta(2 * a) / 2 - zeta(3 * a) / 4 + zeta(4 * a) / 16) / 2
    result = risk(Problem.power_law(a, b, dim, noise_variance=1), schedules.constant(0.5, 2))
    tolerance = 1e-12 if dim < math.inf else 1e-9
    assert (result.bias, result.variance) == pytest.approx((bias, variance), rel=tolerance, abs=0)
    assert abs(result.total - bias - variance) <= result.error + 1e-14 * result.total


@pytest.mark.parametrize("c", [1.1, 3])
def test_the_log_law_against_a_listed_head_and_an_integral(c):
    schedule, head = schedules.step_decay(0.1, 64), 10**6
    listed = risk(Problem.log_law(c, head, noise_variance=1), schedule, compress=False)
    start, reach = mpmath.mpf(head) + 0.5, schedule.rates().sum()

    def integral(function):
        return mpmath.quad(
            lambda u: function(mpmath.exp(u)) * mpmath.exp(u),
            mpmath.log(start) + np.array([0, 5, 20, 60]),
        )

    def lam(i):
        return 1 / (i * mpmath.log(i + 1) ** c)

    # Past the head a mode has moved by reach·λ, and Σ λ has a closed form up to a small rest.
    signal = mpmath.log(start + 1) ** (1 - c) / (c - 1) + integral(lambda i: lam(i) / (i + 1))
    squares = integral(lambda i: lam(i) ** 2)
    result = risk(Problem.log_law(c, math.inf, noise_variance=1), schedule)
    assert result.bias == pytest.approx(listed.bias + signal / 2 - reach * squares, rel=1e-9)
    extra = (schedule.rates() ** 2).sum() * squares / 2
    assert result.variance == pytest.approx(listed.variance + extra, rel=1e-9)


def test_the_exponential_law_is_its_first_modes():
    listed = Problem(np.exp(-np.arange(1.0, 200)), 2.0, noise_variance=1)
    schedule = schedules.step_decay(1, 2**50)
    law = Problem.exponential(math.inf, noise_variance=1, target=2)
    assert_parts(risk(law, schedule), risk(listed, schedule), listed)


def test_a_slow_spectrum_without_noise_has_a_finite_risk():
    result = risk(Problem.power_law(0.3, 2, math.inf, noise_variance=0), schedules.constant(1, 1))
    exact = (mpmath.zeta(2) - 2 * mpmath.zeta(2.3) + mpmath.zeta(2.6)) / 2
    assert (result.bias, result.variance) == (pytest.approx(exact, rel=1e-9), 0)


def test_a_tail_that_cannot_be_summed_is_refused():
    with pytest.raises(SpectralError, match="cannot be summed"):
        risk(Problem.power_law(0.01, 1.01, math.inf, noise_variance=0), schedules.constant(1, 100))


def test_terms_that_cannot_all_be_kept_are_redone_as_they_come(monkeypatch):
    problem = Problem(np.linspace(0.5, 1, 300), 1.0, noise_variance=0)
    run = problem, schedules.constant(1, 10**6), HeavyBall(gap=1e-6)
    exact = risk(*run, digits=20)
    monkeypatch.setattr(total, "_TERMS_KEPT", 64)
    assert_parts(risk(*run), exact, problem)


@pytest.mark.parametrize(
    ("schedule", "rates", "count"),
    [
        (schedules.piecewise([(5.83, 50_000), (1, 50_000)]), (5.83, 1), 50_000),
        (schedules.from_rates([5.828, 1] * 20_000), (5.828, 1), 20_000),
    ],
    ids=["in stages", "alternating"],
)
def test_a_narrow_band_that_is_amplified_is_not_missed(schedule, rates, count):
    lam = np.geomspace(1e-9, 1, 20_000)
    with np.errstate(divide="ignore"):
        exact = (
            lam @ np.exp(2 * count * np.log(abs((1 - rates[0] * lam) * (1 - rates[1] * lam)))) / 2
        )
    result = risk(Problem(lam, 1.0, noise_variance=0), schedule)
    assert result.bias == pytest.approx(exact, rel=1e-9)  # the closed form itself is in floats


@given(
    st.lists(st.tuples(powers_of_ten(-1, 0.8), st.integers(1, 40)), min_size=2, max_size=3),
    st.integers(1, 30),
    oscillating | st.sampled_from(sorted(PUBLISHED)).map(published),
    st.sampled_from([0, 1]),
)
def test_compression_keeps_the_promise_where_rates_overshoot_and_repeat(
    stages, repeats, method, noise
):
    problem = Problem(np.geomspace(1e-3, 1, 1000), 1.0, noise_variance=noise)
    run = problem, schedules.piecewise(stages * repeats), method
    assert_parts(risk(*run, engine="numba"), risk(*run, compress=False, engine="numba"), problem)


def test_a_float_dimension_is_read_as_typed():
    assert Problem.power_law(2, 2, 1e100, noise_variance=1).spectrum.size == 10**100
    with pytest.raises(ValueError, match="too large"):
        Problem.power_law(2, 2, 1.0000001e100, noise_variance=1)


@pytest.mark.parametrize("dim", [10**100, math.inf])
@pytest.mark.parametrize(("a", "b"), [(8, 2), (30, 2), (300, 2), (1e30, 1.5), (1e200, 1e200)])
def test_a_law_whose_eigenvalues_underflow(a, b, dim):
    """Past the first modes nothing moves, so the rest of the risk is a zeta function."""
    schedule = schedules.step_decay(0.1, 100)
    head = risk(Problem.power_law(a, b, 200, noise_variance=0.1), schedule).total
    expected = head + (float(mpmath.zeta(b, 201)) / 2 if b < 100 else 0)
    problem = Problem.power_law(a, b, dim, noise_variance=0.1)
    found = risk_curve(problem, schedule).total[-1], risk_by_mode(problem, schedule).total.sum()
    assert found == pytest.approx((expected, expected), rel=1e-9 if dim == math.inf else 1e-12)


def test_a_law_whose_signals_underflow():
    schedule = schedules.step_decay(0.1, 100)
    few, many = (Problem.power_law(2, 10**4, dim, noise_variance=0.1) for dim in (10**5, 10**100))
    assert risk(many, schedule).total == pytest.approx(risk(few, schedule).total, rel=1e-12)
