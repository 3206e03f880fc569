"""Updates that a user writes, against exact fractions."""

import itertools
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import oracles
import pytest
import updates
from cases import assert_parts
from hypothesis import given
from hypothesis import strategies as st

from examples import PUBLISHED, published
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    largest_stable_lr,
    risk,
    risk_by_mode,
    risk_curve,
    risk_gradient,
    schedules,
    simulate,
    update_rule,
)
from spectral.calculator.setup import Setup

NOISES = ("additive", "gaussian", "rademacher")
STAGES = schedules.piecewise([(0.25, 5), (0.125, 4)])


def three_modes(noise="additive"):
    return Problem(
        [1, 0.25, 2**-8],
        [1, -2, 8],
        weights=[1, 3, 1],
        start=[0.5, 1, -4],
        noise_variance=0.25,
        noise=noise,
    )


def exact(problem, rates, name, **options):
    rule = getattr(updates, name), updates.START[name], PUBLISHED[name]
    return oracles.moments_of_update(problem, rates, *rule, **options)


@update_rule(start=lambda w: (w, w))
def nesterov(state, gradient, lr, momentum):
    w, before = state
    ahead = w + momentum * (w - before)
    return ahead - lr * gradient(ahead), w


@st.composite
def linear_updates(draw):
    """Any matrices at all, with a start and a point of the gradient that need not be at rest."""
    size, eighths = draw(st.integers(1, 8)), st.integers(-4, 4).map(lambda n: Fraction(n, 8))

    def vector():
        return draw(st.lists(eighths, min_size=size, max_size=size))

    matrix, push, query, rest = [vector() for _ in range(size)], vector(), vector(), vector()

    def update(state, gradient, lr, weight):
        g = gradient(state[0] + sum(x * q for x, q in zip(state, query, strict=True)))
        mixed = (sum(x * a for x, a in zip(state, row, strict=True)) for row in matrix)
        return tuple(
            m * weight + x / 2 + g * (lr * p) for m, x, p in zip(mixed, state, push, strict=True)
        )

    return update, lambda w: (w, *(w * share for share in rest[1:]))


@given(linear_updates(), st.sampled_from(NOISES), st.data())
def test_random_updates_match_exact_fractions(engine, rule, noise, data):
    update, start = rule
    weight = data.draw(st.sampled_from([0.5, lambda t: 1 / (t + 2), lambda t: t % 2]))
    options = data.draw(
        st.sampled_from([{}, {"ema": 0.75}, {"average_last": 4}, {"batch_size": [(2, 3), (5, 6)]}])
    )
    problem = Problem([1, 0.25], [1, -2], start=[0.5, 0], noise_variance=0.25, noise=noise)
    expected = oracles.moments_of_update(
        problem, STAGES.rates(), update, start, {"weight": weight}, **options
    )
    result = risk(
        problem, STAGES, update_rule(start=start)(update)(weight), engine=engine, **options
    )
    assert_parts(result, expected, problem)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", PUBLISHED)
def test_every_result_of_a_published_method(name, noise):
    problem, method, rates = three_modes(noise), published(name), STAGES.rates()
    options = {"ema": 0.5, "batch_size": [(2, 3), (4, 6)]}
    bias, variance = exact(problem, rates, name, **options)
    assert_parts(risk(problem, STAGES, method, **options), (bias, variance), problem)
    assert_parts(
        risk(problem, STAGES, method, digits=20, **options), (bias, variance), problem, 1e-14
    )
    split = risk_by_mode(problem, STAGES, method, **options)
    assert (split.bias.sum(), split.variance.sum()) == pytest.approx((bias, variance), rel=1e-12)
    curve = risk_curve(problem, STAGES, method, at=[4], ema=0.5)
    assert curve.total[0] == pytest.approx(sum(exact(problem, rates[:4], name, ema=0.5)), rel=1e-12)
    sampled = simulate(problem, STAGES, method, runs=4000, **options)
    assert abs(sampled.total - float(bias + variance)) < 4 * sampled.standard_error


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", PUBLISHED)
@mpmath.workprec(200)
def test_the_gradient_of_a_published_method(engine, name, noise):
    problem, step = three_modes(noise), mpmath.mpf(2) ** -80

    def total(first, second):
        rates = [0.25 + first] * 5 + [0.125 + second] * 4
        return sum(exact(problem, rates, name, average_last=3, number=mpmath.mpf))

    differences = [float((total(*moved) - total(0, 0)) / step) for moved in ((step, 0), (0, step))]
    gradient = risk_gradient(problem, STAGES, published(name), average_last=3, engine=engine)
    np.testing.assert_allclose(gradient, differences, rtol=1e-10)


@pytest.mark.parametrize("name", ["torch_sgd", "three_sequence", "two_buffers"])
def test_the_gradient_of_long_stages(name):
    problem, method = three_modes(), published(name)

    def total(first, second):
        schedule = schedules.piecewise([(0.25 + first, 700), (0.125 + second, 300)])
        return risk(problem, schedule, method, ema=0.99).total

    differences = [(total(*moved) - total(*-moved)) / 2e-6 for moved in 1e-6 * np.eye(2)]
    schedule = schedules.piecewise([(0.25, 700), (0.125, 300)])
    np.testing.assert_allclose(
        risk_gradient(problem, schedule, method, ema=0.99), differences, rtol=1e-5
    )


@pytest.mark.parametrize("name", ["nesterov", "two_buffers"])
def test_empirical_noise_is_the_mean_over_every_sequence_of_rows(engine, name):
    random, rates = np.random.default_rng(0), [0.2, 0.1, 0.15]
    X, y = random.normal(size=(4, 2)), random.normal(size=4)

    def mean_loss(rates):
        losses = []
        for rows in itertools.product(range(4), repeat=3):
            state, average = updates.START[name](np.zeros(2)), 0
            for t, (rate, i) in enumerate(zip(rates, rows, strict=True)):
                values = {k: v(t) if callable(v) else v for k, v in PUBLISHED[name].items()}
                state = getattr(updates, name)(
                    state, lambda w, i=i: X[i] * (X[i] @ w - y[i]), rate, **values
                )
                average = (average + state[0]) / 2
            losses.append(np.mean((X @ average - y) ** 2) / 2)
        return np.mean(losses)

    run = Problem.from_data(X, y), schedules.from_rates(rates), published(name)
    assert risk(*run, ema=0.5, engine=engine).loss == pytest.approx(mean_loss(rates), rel=1e-12)
    slopes = [mean_loss(rates + 1e-20j * unit).imag / 1e-20 for unit in np.eye(3)]
    np.testing.assert_allclose(risk_gradient(*run, ema=0.5, engine=engine), slopes, rtol=1e-10)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("name", ["quasi_hyperbolic", "three_sequence", "two_buffers"])
def test_runs_diverge_just_past_the_largest_stable_rate(name, noise):
    problem, method = three_modes(noise), published(name)
    limit = largest_stable_lr(problem, method, batch_size=4)
    below, above = (
        risk(problem, schedules.constant(limit * share, 10**5), method, batch_size=4)
        for share in (0.99, 1.01)
    )
    assert (below.stable, above.stable) == (True, False)
    assert below.total < 1e4 < 1e20 < above.total


def not_linear(change):
    return update_rule(lambda w, gradient, lr: change(w, gradient, lr))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda w, g, lr: w - lr * np.sign(g(w) + w), "not linear.*such as a sign.*simulate"),
        (lambda w, g, lr: w - lr * np.sqrt(g(w)), "not linear.*sqrt"),
        (lambda w, g, lr: w - lr * math.sqrt(g(w)), "not linear.*sqrt"),
        (lambda w, g, lr: w - lr * np.clip(g(w), -1, 1), "not linear.*clipping"),
        (lambda w, g, lr: w - lr * max(g(w), 0), "not linear.*comparison"),
        (lambda w, g, lr: w - lr * g(w) * w, "not linear.*multiplies"),
        (lambda w, g, lr: w - lr * g(w) / (1 + w), "not linear.*divide"),
        (lambda w, g, lr: w - lr * g(w) / np.linalg.norm(w), "linear"),
        (lambda w, g, lr: w - lr * g(w) + 1, "not linear.*constant"),
        (lambda w, g, lr: w - lr * g(w - lr * g(w)), "two gradients"),
        (lambda w, g, lr: w, "never calls gradient"),
        (lambda w, g, lr: (w, g(w)), "returns 2 entries"),
        (lambda w, g, lr: w - min(lr, 0.1) * g(w), "varies from step to step"),
    ],
)
def test_what_is_not_a_linear_update_is_refused_with_the_cause(change, cause):
    for function in [risk] if "linear" in cause else [risk, simulate]:
        with pytest.raises(SpectralError, match=cause):
            function(three_modes(), STAGES, not_linear(change)())


def test_an_update_that_arrays_cannot_run_is_not_sampled():
    with pytest.raises(SpectralError, match="minimum for min"):
        simulate(three_modes(), STAGES, not_linear(lambda w, g, lr: w - lr * max(g(w), 0))())


def test_an_update_may_use_its_parameters_and_its_state_in_any_ordinary_way():
    @update_rule(start=lambda w: [w, np.zeros_like(w)])
    def written(state, gradient, lr, root=0.25, plain=False):
        w, u = state
        before = w
        u *= 1.0 - (1.0 - math.sqrt(root)) if root > 0 and not plain else 0
        u += np.sqrt(lr) ** 2 * gradient(w)
        w -= u
        return [w, before - w]

    problem = three_modes()
    assert_parts(risk(problem, STAGES, written()), risk(problem, STAGES, HeavyBall(0.5)), problem)
    assert_parts(risk(problem, STAGES, written(plain=True)), risk(problem, STAGES), problem)
    ours, usual = (simulate(problem, STAGES, method) for method in (written(), HeavyBall(0.5)))
    assert ours.total == pytest.approx(usual.total, rel=1e-12)


def test_nothing_is_remembered_of_a_variable_that_has_changed():
    settings = {"momentum": 0.0}

    def update(state, gradient, lr, gain):
        return updates.heavy_ball(state, gradient, lr * gain, settings["momentum"])

    method = update_rule(start=lambda w: (w, 0))(update)(lambda t: 1 + settings["momentum"])
    for settings["momentum"] in 0.25, 0.5:
        beta = settings["momentum"]
        expected = risk(three_modes(), STAGES.scaled(1 + beta), HeavyBall(beta))
        assert_parts(risk(three_modes(), STAGES, method), expected, three_modes())


@pytest.mark.parametrize(
    "function",
    [
        lambda t: 0.9 * (t % 2),
        lambda t: 0.9 if t < 1000 else 0.1,
        lambda t: 0.5 + 0.4 * (t == 1234),
        lambda t: 0.9 if t / 3000 < 0.1 else 0.2,
        lambda t: min(0.9, t / 777),
        lambda t: 0.9 * 0.5 ** (t // 1100),
        lambda t: 0.5 + 0.4 * math.cos(math.pi * t),
        lambda t: 0.5 + 0.4 * np.exp(-(((t - 2990) / 3) ** 2)),
        lambda t: abs(t - 1500) / 2000,
        lambda t: [0.1, 0.5, 0.9][t % 3],
        lambda t: float(np.interp(t, [0, 3000], [0.9, 0.1])),
    ],
)
def test_a_function_with_jumps_or_a_period_is_its_values(function):
    problem, values = three_modes(), [function(t) for t in range(3000)]
    np.testing.assert_allclose(schedules.formula(function, 3000).rates(), values, rtol=1e-14)
    schedule = schedules.constant(0.01, 3000)
    for make in HeavyBall, lambda x: HeavyBall(gap=x), lambda x: TorchSGD(0.5, x), nesterov:
        assert_parts(
            risk(problem, schedule, make(function)), risk(problem, schedule, make(values)), problem
        )


def test_two_states_take_the_fast_case_and_three_do_not():
    def fast(method):
        return Setup.of(three_modes(), STAGES, method).run.system.two_by_two is not None

    assert [name for name in PUBLISHED if not fast(published(name))] == ["torch_sgd", "two_buffers"]
    assert fast(published("torch_sgd", weight_decay=0))


def test_a_method_is_compared_changed_and_pickled_by_its_parameters():
    method = nesterov(gap=1e-20)
    assert pickle.loads(pickle.dumps(method)) == method != nesterov(1)
    assert (repr(method), method.replace(momentum=0.5)) == ("nesterov(gap=1e-20)", nesterov(0.5))
    with pytest.raises(SpectralError, match=r"takes momentum.*lr comes from the schedule"):
        nesterov(lr=0.1, momentum=0.9)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("dim", [3, 3000])
def test_a_preconditioner_multiplies_the_gradient(dim, noise):
    law = Problem.power_law(2, 1.5, dim, noise_variance=0.25, noise=noise)
    lam, run = law.eigenvalues, (STAGES, TorchSGD(0.5, weight_decay=0.125))
    expected = risk(
        Problem(lam**0.5, law.target * lam**0.25, noise_variance=0.25, noise=noise),
        *run,
        compress=False,
    )
    for problem in law, Problem(lam, law.target, noise_variance=0.25, noise=noise):
        assert_parts(risk(problem.preconditioned(0.5), *run), expected, law, 1e-11)
    # One mode with λ = 4 gets gradients that are half as large.
    one = Problem([4], 1, start=3, noise_variance=1, noise=noise)
    assert_parts(risk(one.preconditioned(0.5), STAGES), risk(one, STAGES.scaled(0.5)), one)


@pytest.mark.parametrize("noise", NOISES)
def test_compression_under_weight_decay_from_any_start(noise):
    random = np.random.default_rng(0)
    target, start = random.normal(size=(2, 5000))
    problem = Problem(
        10 ** random.uniform(-6, -1, 5000), target, start=start, noise_variance=1, noise=noise
    )
    run = problem, schedules.step_decay(0.5, 2**10), TorchSGD(0.5, weight_decay=1e-3)
    assert_parts(risk(*run, batch_size=999), risk(*run, batch_size=999, compress=False), problem)


def test_weight_decay_in_infinite_dimension_ends_at_the_ridge_solution():
    problem = Problem.power_law(2, 1.5, math.inf, noise_variance=0)
    result = risk(problem, schedules.constant(0.5, 2**60), TorchSGD(0.9, weight_decay=0.25))
    # A mode keeps the share decay/(λ + decay) of its way.
    exact = mpmath.zeta(1.5) + mpmath.nsum(
        lambda i: i**-1.5 * ((1 + 4 / i**2) ** -2 - 1), [1, mpmath.inf], method="e"
    )
    assert result.bias == pytest.approx(float(exact) / 2, rel=1e-9)


def test_digits_take_fractions_exactly():
    third, tenth = Fraction(1, 3), Fraction(1, 10)
    problem = Problem([third], [1], noise_variance=0)
    for schedule in (
        schedules.constant(tenth, 1),
        schedules.from_rates([tenth]),
        schedules.cosine(tenth, 1),
        schedules.linear(1, 1).with_lr(tenth),
        schedules.formula(lambda t: tenth / (1 + t), 1),
    ):
        low, high = risk(problem, schedule, digits=40).intervals["total"]
        with mpmath.workprec(400):
            assert low <= mpmath.mpf(841) / 5400 <= high < low + 1e-40


def test_digits_take_every_number_of_a_run_exactly():
    numbers = [Fraction(1, n) for n in (3, 7, 11, 13, 17, 19, 23)]
    lam, target, start, weight, noise, rate, beta = numbers
    problem = Problem([lam], target, start=[start], weights=[weight], noise_variance=noise)
    first = 1 - rate * lam
    factor = first * (first + beta) - beta
    bias = weight * lam * ((start - target) * factor) ** 2 / 2
    variance = weight * noise / 3 * (rate * lam) ** 2 * (1 + (first + beta) ** 2) / 2
    result = risk(problem, schedules.constant(rate, 2), HeavyBall(beta), batch_size=3, digits=40)
    with mpmath.workprec(400):
        assert abs(result.bias / oracles.exact(bias) - 1) < 1e-40
        assert abs(result.variance / oracles.exact(variance) - 1) < 1e-40
