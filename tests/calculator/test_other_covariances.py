"""Noise and a test loss with eigenvalues of their own."""

import math
from functools import partial

import mpmath
import numpy as np
import pytest
from covariances import losses

import spectral
from spectral import HeavyBall, Problem, SpectralError, TorchSGD, risk, schedules

NOISES = ["additive", "gaussian", "rademacher"]
LAMBDA, TARGET, START = [1.0, 0.25, 0.0, 1e-170], [1.0, -2.0, 3.0, 1.0], [0.5, 1.0, -1.0, 0.0]
NU, TAU = np.array([0.5, 0.0, 2.0, 1.0]), [0.0, 3.0, 0.5, 0.25]
RATES = [0.25, 0.125, 0.3, 0.1, 0.2]
close = partial(pytest.approx, rel=1e-12, abs=0)


def small(noise, eigenvalues=LAMBDA, **changes):
    given = {"start": START, "noise_eigenvalues": NU, "test_eigenvalues": TAU} | changes
    return Problem(eigenvalues, TARGET, noise_variance=0.5, noise=noise, **given)


def both(result):
    return [float(result.total), float(result.test_loss)]


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("own_noise", [True, False])
@pytest.mark.parametrize(("momentum", "decay", "ema"), [(0, 0, 0), (0.5, 0.125, 0.75)])
def test_against_the_full_covariance(noise, own_noise, momentum, decay, ema):
    problem = small(noise, noise_eigenvalues=NU if own_noise else None)
    method = TorchSGD(momentum=momentum, weight_decay=decay)
    found = risk(problem, schedules.from_rates(RATES), method, batch_size=2, ema=ema or None)
    stage = RATES, LAMBDA, TARGET, (NU if own_noise else np.array(LAMBDA)) / 2, TAU
    settings = {"momentum": momentum, "decay": decay, "ema": ema, "batch_size": 2}
    (expected,) = losses([stage], START, noise=noise, **settings)
    assert both(found) == close([float(x) for x in expected])


@pytest.mark.parametrize("noise", NOISES)
def test_digits(noise):
    nu = NU * [1, 1, 0, 1]
    found = risk(small(noise, noise_eigenvalues=nu), schedules.from_rates(RATES), digits=30)
    (expected,) = losses([(RATES, LAMBDA, TARGET, nu / 2, TAU)], START, noise=noise)
    with mpmath.workdps(50):
        assert abs(found.total / expected[0] - 1) < 1e-30
        assert abs(found.test_loss / expected[1] - 1) < 1e-30
    law = Problem.power_law(
        2, 3, 9, noise_variance=1, noise=noise, noise_exponent=1, test_exponent=0
    )
    run = law.preconditioned(0.25), schedules.constant(0.1, 9)
    assert both(risk(*run, digits=20)) == close(both(risk(*run)))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("top", [0, 1])
def test_a_flat_mode_walks_at_random(noise, top):
    given = {"noise_eigenvalues": [0, 3], "test_eigenvalues": [0, 5], "noise": noise}
    problem, steps = Problem([top, 0], [1, 2], noise_variance=0.5, **given), 10**12
    squares = 0.1**2 * (3 * steps / 8 + 0.5)  # Σ cos⁴(πt/2T)
    expected = 5 / 2 * (2**2 + 0.5 * 3 * squares)
    assert risk(problem, schedules.cosine(0.1, steps)).test_loss == close(expected, rel=1e-11)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("decay", [0, 0.01])
def test_compressed_sums_of_rough_weights(noise, decay):
    random, size = np.random.default_rng(0), 1500
    eigenvalues = np.r_[np.geomspace(1, 1e-2, size - 300) / 100, np.zeros(300)]
    target, start, nu, tau = random.lognormal(0, 2, (4, size))
    given = {"start": start, "noise_eigenvalues": nu, "test_eigenvalues": tau, "noise": noise}
    problem = Problem(eigenvalues, target, noise_variance=0.3, **given)
    run = problem, schedules.cosine(0.1, 60), TorchSGD(momentum=0.5, weight_decay=decay)
    found, each = risk(*run), risk(*run, compress=False)
    assert found.work.nodes < each.work.nodes
    assert both(found) == close(both(each), rel=1e-12 if noise == "additive" else 1e-11)
    assert spectral.risk_by_mode(*run).total.sum() == close(each.total, rel=1e-11)


@pytest.mark.parametrize("noise", NOISES[:2])
def test_blocks_of_steps_against_a_plain_recursion(noise):
    index, schedule = np.arange(1.0, 3001), schedules.cosine(0.2, 5000)
    eigenvalues, squares = index**-1.5, index**-0.5
    for rate in schedule.rates():
        fed = eigenvalues * (eigenvalues @ squares + eigenvalues * squares) * (noise != "additive")
        squares = (1 - rate * eigenvalues) ** 2 * squares + rate**2 * (0.3 * index**-0.5 + fed)
    given = {"noise_exponent": 0.5, "test_exponent": 0.25, "noise": noise}
    found = risk(
        Problem.power_law(1.5, 2, 3000, noise_variance=0.3, **given), schedule, engine="numpy"
    )
    assert found.work.blocks
    assert both(found) == close([eigenvalues @ squares / 2, index**-0.25 @ squares / 2], rel=1e-11)


@pytest.mark.parametrize("noise", NOISES[:2])
@pytest.mark.parametrize("nu", [None, 0.25])
def test_infinite_dimension_against_zeta_functions(noise, nu):
    """After a few steps each mode's second moment is a sum of powers of its index."""
    a, b, tau, rate, squares = 1.5, 1.75, 0.875, 0.25, {0.25: 1.0}

    def loss(exponent):
        return sum(x * float(mpmath.zeta(exponent + power)) for power, x in squares.items()) / 2

    for _ in range(4):
        coupled = noise == "gaussian"
        terms = [(nu or a, 0.3 * rate**2), (a, coupled * 2 * loss(a) * rate**2)]
        for power, x in squares.items():
            factors = 1, -2 * rate, (1 + coupled) * rate**2
            terms += [(power + k * a, x * factor) for k, factor in enumerate(factors)]
        squares = {power: sum(x for p, x in terms if p == power) for power, _ in terms}
    given = {"noise_exponent": nu, "test_exponent": tau, "noise": noise}
    problem = Problem.power_law(a, b, math.inf, noise_variance=0.3, **given)
    run = problem, schedules.constant(rate, 4)
    assert both(risk(*run)) == close([loss(a), loss(tau)], rel=1e-9)
    assert spectral.risk_by_mode(*run).total.sum() == close(loss(a), rel=1e-9)


@pytest.mark.parametrize("noise", NOISES[:2])
def test_the_hessians_own_eigenvalues_change_nothing(noise):
    law = partial(Problem.power_law, 2, 1.5, math.inf, noise_variance=0.3, noise=noise)
    run = schedules.constant(0.02, 10**6), HeavyBall(0.5)
    expected = risk(law(), *run).total
    assert both(risk(law(noise_exponent=2, test_exponent=2), *run)) == close(
        [expected] * 2, rel=1e-9
    )


def test_test_eigenvalues_may_grow_for_ever():
    problem = Problem.power_law(3, 6, math.inf, noise_variance=2, test_exponent=-1)
    zeta = [float(mpmath.zeta(power)) for power in (2, 5, 8)]
    expected = (zeta[0] - zeta[1] + zeta[2] / 4) / 2 + zeta[0] / 4
    assert risk(problem, schedules.constant(0.5, 1)).test_loss == close(expected, rel=1e-9)


def test_a_preconditioner_keeps_both_losses():
    eigenvalues, rate = np.array([4.0, 0.25, 0.0, 2.0]), 0.1
    scales = rate / np.sqrt(np.where(eigenvalues, eigenvalues, 1))
    squares = ((1 - scales * eigenvalues) * np.subtract(TARGET, START)) ** 2 + scales**2 * NU / 2
    found = risk(small("additive", eigenvalues).preconditioned(0.5), schedules.constant(rate, 1))
    assert both(found) == close([eigenvalues @ squares / 2, TAU @ squares / 2])
    law = Problem.power_law(2, 3, 4, noise_variance=1, noise_exponent=1, test_exponent=0)
    others = {"noise_eigenvalues": law.noise_eigenvalues, "test_eigenvalues": law.test_eigenvalues}
    listed = Problem(law.eigenvalues, law.target, noise_variance=1, **others)
    results = [risk(x.preconditioned(0.5), schedules.constant(rate, 9)) for x in (law, listed)]
    assert both(results[0]) == close(both(results[1]))


@pytest.mark.parametrize("noise", NOISES[:2])
def test_the_gradient_against_differences_of_the_full_covariance(noise):
    def final(change):
        rates = [RATES[0], mpmath.mpf(RATES[1]) + change, *RATES[2:]]
        return losses([(rates, LAMBDA, TARGET, NU / 2, TAU)], START, noise=noise)[0][0]

    with mpmath.workdps(50):
        expected = float((final(1e-15) - final(-1e-15)) / 2e-15)
    assert spectral.risk_gradient(small(noise), schedules.from_rates(RATES))[1] == close(expected)


@pytest.mark.parametrize("noise", NOISES)
def test_sampled_runs(noise):
    run = small("additive", weights=[1, 2, 1, 3]).with_noise(noise), schedules.constant(0.2, 20)
    exact, sampled = risk(*run, batch_size=2), spectral.simulate(*run, batch_size=2, runs=4000)
    assert abs(sampled.total - exact.total) < 4 * sampled.standard_error
    assert abs(sampled.test_loss - exact.test_loss) < 4 * sampled.test_standard_error


def test_tuning_for_the_test_loss():
    problem, shape = small("additive"), schedules.constant(1, 30)
    tuned = spectral.tune(problem, shape, minimise="test_loss")
    tried = [risk(problem, shape.with_lr(x)).test_loss for x in np.geomspace(0.01, 1.9, 30)]
    assert tuned.risk.test_loss <= min(tried) * (1 + 1e-6)


@pytest.mark.parametrize(
    ("given", "need"),
    [
        ({"noise_exponent": -1}, r"a \+ noise_exponent > 1"),
        ({"test_exponent": 0}, r"test_exponent \+ b − a > 1"),
        ({"test_exponent": 0.9, "noise_exponent": 0.1}, r"test_exponent \+ noise_exponent > 1"),
        ({"test_exponent": -1, "noise_exponent": 3, "target": 0, "noise": "gaussian"}, r"\+ a > 1"),
    ],
)
def test_sums_that_diverge_are_refused(given, need):
    with pytest.raises(SpectralError, match=need):
        Problem.power_law(2, 3, math.inf, noise_variance=1, **given)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: x.random_features(3), "Random features"),
        (lambda x: spectral.baselines.ridge(x, 10), "Ridge"),
        (lambda x: spectral.bounds.theorem2(x, 10), "bounds cannot take noise or test"),
        (lambda x: spectral.bounds.sharp(x, schedules.step_decay(0.1, 64)), "bounds cannot"),
        (lambda x: spectral.risk_deviation(x, schedules.constant(0.1, 3)), "Use simulate"),
        (lambda x: risk(x, schedules.constant(0.1, 3), digits=20), "eigenvalue 0"),
        (lambda _: small("additive", test_eigenvalues=[1, 2]), "test_eigenvalues has 2"),
        (lambda _: small("additive", noise_eigenvalues=-1), "noise_eigenvalues"),
        (lambda _: small("additive", noise_eigenvalues=1e80), "Rescale"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(SpectralError, match=words):
        call(small("additive"))


def test_floors_for_noise_like_the_hessian_are_not_claimed():
    problem = Problem.power_law(2, 3, 20, noise_variance=1, noise_exponent=4)
    assert (
        spectral.rates(problem, schedules.constant(0.1, 8), steps=[8, 16, 32, 64]).minimax is None
    )
    assert "least of any" not in " ".join(spectral.optimal_schedule(problem, 4).notes)
