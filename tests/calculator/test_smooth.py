"""Long smooth stretches, which are solved in blocks, against single steps and closed forms."""

import math

import mpmath
import numpy as np
import pytest
import smooth_cases
from cases import assert_parts

from examples import PUBLISHED, published
from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    dana,
    risk,
    risk_curve,
    schedule_free,
    schedules,
    update_rule,
)
from spectral.engine.smooth.local_error import LocalError

SPREAD = Problem([1, 1e-6, 1e-13, 1e-19], [1, 1e2, 1e5, 1e8], noise_variance=0.3)
SEEDS = sorted(set(range(13, 56)) - {25, 35, 39, 53})  # those four accept no block
# Longer searches found these hard: growth, spikes, the edge of stability and a lone mode.
HARD_SEEDS = [76, 109, 143, 417, 4140, 4232, 4567, 5059, 5252, 6233]
HARD_SEEDS += [10943, 24373, 24650, 33636, 34563, 43812, 50770, 701139]


@pytest.mark.parametrize("seed", [*SEEDS, *HARD_SEEDS])
def test_blocks_agree_with_single_steps(seed):
    problem, stepped, solved = smooth_cases.both_ways(seed)
    assert stepped.work.blocks == 0 < solved.work.blocks
    assert smooth_cases.misses(problem, stepped, solved) == []


@pytest.mark.parametrize("seed", [53, 4426])
def test_blocks_that_all_fail_leave_the_run_to_single_steps(seed):
    problem, stepped, solved = smooth_cases.both_ways(seed)
    assert solved.work.blocks == 0 < solved.work.rejected
    assert smooth_cases.misses(problem, stepped, solved) == []


def tried(result):
    return result.work.blocks + result.work.rejected


@mpmath.workdps(80)
def bias_of_linear_decay(problem, lr, steps):
    """A ratio of gamma functions."""

    def factor(lam):
        scale = steps / (mpmath.mpf(lr) * lam)
        return mpmath.exp(
            mpmath.loggamma(scale) - mpmath.loggamma(scale - steps) - steps * mpmath.log(scale)
        )

    modes = zip(problem.eigenvalues, problem.target, strict=True)
    return float(sum(lam * (factor(lam) * w) ** 2 / 2 for lam, w in modes))


@pytest.mark.parametrize("steps", [10**6, 10**12 + 7, 2**64])
def test_linear_decay_is_a_ratio_of_gamma_functions(engine, steps):
    result = risk(SPREAD, schedules.linear(0.4, steps), engine=engine)
    assert result.bias == pytest.approx(bias_of_linear_decay(SPREAD, 0.4, steps), rel=1e-13)


@pytest.mark.parametrize("folds", [3, 10, 20, 33])
def test_a_bias_that_has_all_but_gone_keeps_its_digits_in_one_pass(engine, folds):
    problem, steps = Problem.power_law(2, 2, 2000, noise_variance=0), 10**10
    lr = 2 * folds / (steps * problem.eigenvalues[-1])
    result, exact = (
        risk(problem, schedules.linear(lr, steps), engine=engine),
        bias_of_linear_decay(problem, lr, steps),
    )
    assert abs(result.bias - exact) <= result.error <= 1e-12 * max(exact, 1e-30)
    assert result.work.passes == 1


@pytest.mark.parametrize("boost", [3, 30, 700])
def test_a_decay_whose_rate_cancels_keeps_its_digits(boost):
    @update_rule(start=lambda w: (w, 0, 0))
    def overshooting(state, gradient, lr):
        w, slow, fast = state
        g = gradient(w)
        slow, fast = 0.9 * slow + 0.1 * g, 0.7 * fast + 0.3 * g
        return w - lr * ((boost + 1) * slow - boost * fast), slow, fast

    problem, schedule = Problem([1, 1.3], 1, noise_variance=0), schedules.cosine(4e-4, 10**5)
    listed = risk(problem, schedules.from_rates(schedule.rates()), overshooting(), engine="numba")
    result = risk(problem, schedule, overshooting(), engine="numba")
    assert result.bias == pytest.approx(listed.bias, rel=1e-12, abs=0)


@pytest.mark.parametrize("noise", ["additive", "gaussian"])
@pytest.mark.parametrize("modes", [33, 1500])
def test_blocks_of_many_modes_agree_with_single_steps(noise, modes):
    """Rows of lanes, spare lanes, threads, and means that are gone in some rows only."""
    random = np.random.default_rng(modes)
    eigenvalues = 10 ** random.uniform(-5, 0, modes) / np.sqrt(modes)
    problem = Problem(eigenvalues, random.normal(size=modes), noise_variance=0.3, noise=noise)
    schedule = schedules.cosine(0.03, 40_000)
    solved, listed = (
        risk(problem, x, HeavyBall(0.9), engine="numba", compress=False)
        for x in (schedule, schedules.from_rates(schedule.rates()))
    )
    assert_parts(solved, listed, problem)


def test_the_error_of_a_mean_lasts_in_its_moving_average():
    """The slower mode excuses errors of the faster one, which alone has any signal."""
    run = schedules.cosine(32 / 30_000, 5 * 10**7, warmup=2 * 10**6), HeavyBall(0.9)
    alone, beside = (
        risk(Problem(lam, w, noise_variance=0), *run, ema=0.9, engine="numba")
        for lam, w in (([1.2e-4], [100]), ([1.2e-4, 1e-10], [100, 0]))
    )
    assert beside.bias == pytest.approx(alone.bias, rel=1e-12, abs=0)


@pytest.mark.parametrize("steps", [10**16, 2**64])
def test_dana_under_gaussian_noise_ends_at_the_level_of_plain_sgd(steps):
    """Its buffer is then so ill-conditioned that floats lose it, but it no longer matters."""
    problem = Problem.power_law(1.5, 2, 200, noise_variance=0.3, noise="gaussian")
    gains = 0.05 * problem.eigenvalues / (2 - 0.05 * problem.eigenvalues)
    feedback = math.fsum(gains / (1 - gains))
    result = risk(problem, schedules.constant(0.05, steps), dana(1))
    assert result.variance == pytest.approx(0.3 / 2 * feedback / (1 - feedback), rel=1e-11)
    assert result.error < 1e-11 * result.total


@pytest.mark.parametrize("dim", [5, 300])
def test_coupled_blocks_that_miss_too_much_are_redone_on_the_same_nodes(dim, monkeypatch):
    problem = Problem.power_law(1.5, 2, dim, noise_variance=0.3, noise="gaussian")
    plain = risk(problem, schedules.constant(0.05, 10**6), engine="numba")
    # The error of the last block in floats is made large.
    factors, given = iter([1e15]), LocalError.at_reports.fget
    monkeypatch.setattr(LocalError, "at_reports", property(lambda x: given(x) * next(factors, 1)))
    result = risk(problem, schedules.constant(0.05, 10**6), engine="numba")
    assert result.error < 1e-11 * result.total
    assert_parts(result, plain, problem)
    assert (plain.work.precision, result.work.precision) == ("float", "double-double")
    assert result.work.passes == plain.work.passes + 1
    assert result.work.nodes - plain.work.nodes <= plain.work.nodes / plain.work.passes


def test_rounding_does_not_hold_the_blocks_short():
    """The average starts where a buffer's thirteenth digit is noise, in a block of any length."""
    steps, problem = 28 * 10**16, Problem([1, 4.8e-13, 2.8e-12], 1, noise_variance=0)
    method = schedule_free(momentum=0.875)
    result = risk(problem, schedules.linear(5.4, steps), method, average_last=steps // 2)
    assert result.total < 1e-30
    assert tried(result) < 500


@pytest.mark.parametrize("noise", ["additive", "gaussian"])
def test_a_formula_that_cancels_in_floats_is_the_named_shape(noise):
    steps, problem = 2**60, SPREAD.with_noise(noise)

    def written(t):
        if t < steps // 8:
            return 0.03 * t / (steps // 8)
        return 0.03 * (1 + math.cos(math.pi * (t - steps // 8) / (steps - steps // 8))) / 2

    named = risk(problem, schedules.cosine(0.03, steps, warmup=steps // 8), HeavyBall(0.9))
    assert_parts(risk(problem, schedules.formula(written, steps), HeavyBall(0.9)), named, problem)


@pytest.mark.parametrize("name", sorted(set(PUBLISHED) - {"nesterov"}))
def test_a_constant_formula_equals_its_stage_at_2_to_the_64(name):
    """Doubling and collocation share nothing but the step."""
    constants = {"dana": {"gap": 0.125, "buffer_lr": 0.01}, "schedule_free": {"share": 2**-10}}
    method, flat = (
        published(name, **constants.get(name, {})),
        schedules.formula(lambda t: 0.1 * (np.sin(t / 1e19) ** 2 + np.cos(t / 1e19) ** 2), 2**64),
    )
    assert not flat.profile.in_stages
    staged = risk(SPREAD, schedules.constant(0.1, 2**64), method, average_last=2**62)
    assert_parts(risk(SPREAD, flat, method, average_last=2**62), staged, SPREAD)


def test_a_spike_between_the_points_of_a_block_is_not_missed():
    steps, problem = 2**50, Problem([1e-3], [1], noise_variance=0)
    spike = schedules.formula(lambda t: 1e-14 + np.exp(-(((t - 3 * 10**14) / 50) ** 2)), steps)
    near = 1e-3 * np.exp(-((np.arange(-2000, 2001) / 50) ** 2))
    exact = 1e-3 / 2 * math.exp(2 * (np.log1p(-near).sum() - 1e-17 * steps))
    assert risk(problem, spike).bias == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize("noise", ["additive", "rademacher"])
def test_the_blocks_grow_in_number_as_the_logarithm_of_the_steps(noise):
    curve = risk_curve(SPREAD.with_noise(noise), schedules.cosine(0.03, 2**64), HeavyBall(0.9))
    assert np.isfinite(curve.total).all()
    assert 20 < tried(curve) < 4 * 64


def test_oscillation_that_is_forgotten_costs_nothing():
    problem, method = Problem([1, 0.01], 1, noise_variance=1), HeavyBall(gap=1e-9)
    warm = schedules.join(schedules.cosine(0.5, 2**60, end_lr=0.1), schedules.constant(0.1, 2**40))
    assert_parts(
        risk(problem, warm, method), risk(problem, schedules.constant(0.1, 2**40), method), problem
    )


def test_an_unstable_start_that_is_forgotten_is_skipped():
    problem = Problem([1, 0.9], 1, noise_variance=0.3)
    schedule = schedules.cosine(3, 30_000, warmup=500)
    result = risk(problem, schedule, engine="numba")
    assert result.work.steps < 30_000
    assert_parts(result, risk(problem, schedules.from_rates(schedule.rates()), digits=20), problem)


@pytest.mark.parametrize("rate", [lambda t: 0.5 + 1e-9 * t, lambda t: 0.5])
def test_a_mean_that_underflows_and_grows_again_is_not_lost(rate):
    schedule = schedules.join(schedules.formula(rate, 20_000), schedules.constant(3, 20_000))
    expected = math.exp(2 * math.fsum(np.log(np.abs(1 - schedule.rates())))) / 2
    curve = risk_curve(
        Problem([1], 1, noise_variance=0), schedule, at=[20_000, 40_000], engine="numba"
    )
    assert curve.bias[-1] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("method", [HeavyBall(), HeavyBall(0.9), published("two_buffers")])
def test_restarts_are_one_matrix_and_its_power(method):
    problem = Problem([1, 1e-2, 1e-5], 1, noise_variance=0.3)
    schedule = schedules.formula(
        lambda t: 0.05 + 0.05 * math.cos(math.pi * (t % 1000) / 1000), 40_000
    )
    curve = risk_curve(problem, schedule, method, at=[19_975, 40_000])
    assert curve.work.steps <= 4000
    listed = risk_curve(
        problem, schedules.from_rates(schedule.rates()), method, at=[19_975, 40_000]
    )
    assert curve.bias == pytest.approx(listed.bias, rel=1e-12)
    assert curve.variance == pytest.approx(listed.variance, rel=1e-12)


def test_divergence_from_noise_is_infinite_or_refused():
    problem = SPREAD.with_noise("gaussian")
    result = risk(problem, schedules.constant(0.7, 2**60))
    assert (result.variance, result.stable) == (math.inf, False)
    with pytest.raises(SpectralError, match="unstable"):
        risk(problem, schedules.step_decay(0.7, 2**60))


@pytest.mark.parametrize("noise", ["gaussian", "rademacher"])
def test_coupled_noise_in_infinite_dimension_is_the_limit(noise):
    run = schedules.cosine(0.05, 300), HeavyBall(0.9)
    endless, large = (
        Problem.power_law(3, 4, dim, noise_variance=0.3, noise=noise) for dim in (math.inf, 10**5)
    )
    assert_parts(risk(endless, *run), risk(large, *run, compress=False), large, 1e-9)


def test_an_ill_conditioned_coupled_variance_is_redone():
    """One Rademacher mode is left out of the whole sum, so its noise is additive."""
    one, run = (
        Problem([1], 1, noise_variance=1),
        (schedules.constant(1, 30_000), HeavyBall(gap=1e-7)),
    )
    result = risk(one.with_noise("rademacher"), *run)
    assert_parts(result, risk(one, *run, digits=20), one, 1e-11)
    assert result.error < 1e-11 * result.total


@pytest.mark.parametrize("steps", [10**9, 10**15])
@pytest.mark.parametrize("momentum", [0, 0.9])
def test_a_rate_may_decay_past_the_float_range(steps, momentum):
    """After 60 e-folds the rate moves nothing, so a run that can be stepped has the same risk."""
    problem = Problem([1, 0.3, 0.01], [1, -2, 3], noise_variance=0.3)

    def decay(t):
        return 0.1 * math.exp(-t / 2000)

    listed = schedules.from_rates([decay(t) for t in range(120_000)])
    long, short = (
        risk(problem, x, HeavyBall(momentum)) for x in (schedules.formula(decay, steps), listed)
    )
    assert_parts(long, short, problem)


@pytest.mark.parametrize("dim", [3, 200])
def test_a_long_curve_passes_the_zeros_of_its_means(dim):
    """Schedule-free modes cross zero, where only the sum can keep its digits."""
    problem = Problem.power_law(4.2 if dim == 3 else 1.5, 2, dim, noise_variance=0.3)
    long, short = (schedules.constant(0.01, steps) for steps in (10**9, 10**5))
    curve = risk_curve(problem, long, schedule_free())
    early = curve.steps <= short.steps
    stepped = risk_curve(
        problem, schedules.from_rates(short.rates()), schedule_free(), at=curve.steps[early]
    )
    assert curve.total[early] == pytest.approx(stepped.total, rel=2e-12, abs=0)
    assert (curve.error <= 1e-12 * curve.total).all()


@pytest.mark.parametrize("folds", [100, 300])
@mpmath.workdps(50)
def test_a_mean_that_was_gone_at_a_report_grows_back(folds):
    steps, growing = 2**16, int(folds / math.log(1.5))
    lr = 2 * folds / steps
    schedule = schedules.join(schedules.linear(lr, steps), schedules.constant(2.5, growing))
    scale = steps / mpmath.mpf(lr)
    mean = mpmath.rf(scale - steps, steps) / scale**steps * mpmath.mpf(1.5) ** growing
    problem, at = Problem([1], 1, noise_variance=0), [steps, schedule.steps]
    curve = risk_curve(problem, schedule, at=at, engine="numba")
    assert curve.bias[-1] == pytest.approx(float(mean**2 / 2), rel=1e-12)


def test_a_wavy_formula_is_redone_in_blocks():
    """Single steps would tabulate it in double-doubles, which takes several times as long."""
    schedule = schedules.formula(lambda t: 1e-4 * np.exp(3 * np.cos(t / 1e4) - 3), 10**6)
    exact = math.exp(2 * math.fsum(np.log1p(-schedule.rates()))) / 2
    result = risk(Problem([1], 1, noise_variance=0), schedule, engine="numba")
    assert result.bias == pytest.approx(exact, rel=1e-12, abs=0)
    assert result.work.steps < schedule.steps / 4


@pytest.mark.parametrize("noise", ["additive", "gaussian"])
@pytest.mark.parametrize("options", [{}, {"average_last": 2**60}])
def test_eigenvalues_whose_squares_underflow_take_no_more_blocks(noise, options):
    endless, head = (
        Problem.exponential(d, noise_variance=0.3, noise=noise) for d in (math.inf, 99)
    )
    run = schedules.cosine(0.03, 2**64), HeavyBall(0.9)
    result = risk(endless, *run, **options)
    assert tried(result) < 400
    assert_parts(result, risk(head, *run, **options), head, 1e-9)


def test_a_faint_variance_keeps_its_digits_where_it_is_all_there_is():
    """The mode barely moves, so it gathers (λ·rate)² at each step."""
    steps, problem = 10**12, Problem([1e-120], 0, noise_variance=1)
    result = risk(problem, schedules.inverse_power(1, steps, 1, offset=1))
    assert result.variance == pytest.approx(1e-240 * (math.pi**2 / 6 - 1e-12) / 2, rel=1e-12, abs=0)


@pytest.mark.parametrize("steps", [10**9, 2**64])
def test_a_moving_average_that_lengthens_is_the_plain_mean(steps):
    problem, schedule = Problem([1, 0.1], 1, noise_variance=0.3), schedules.constant(0.3, steps)
    moving = risk(problem, schedule, ema=lambda t: t / (t + 1))
    assert_parts(moving, risk(problem, schedule, average_last=steps), problem)


def test_a_report_near_a_zero_of_the_mean_needs_no_single_steps():
    steps, problem = 5_950_000_000, Problem([1], 1, noise_variance=0.3)
    schedule, method = schedules.cosine(6.12e-6, steps), HeavyBall(0.999)
    at = np.geomspace(1, steps, 30).round().astype(int)
    curve = risk_curve(problem, schedule, method, at=at, average_last=21_003_500, engine="numba")
    rates = 6.12e-6 * np.cos(np.pi * np.arange(at[13]) / (2 * steps)) ** 2
    stepped = risk_curve(problem, schedules.from_rates(rates), method, at=at[:14], engine="numba")
    assert curve.total[:14] == pytest.approx(stepped.total, rel=1e-12, abs=0)


def test_a_faint_bias_does_not_stop_a_curve_under_coupled_noise():
    """A lone Rademacher mode has additive noise, and its mean crosses zero again and again."""
    problem, schedule = (
        Problem([1.1e-9], 1, noise_variance=0.3),
        schedules.cosine(0.256, 4 * 10**15),
    )
    coupled, additive = (
        risk_curve(x, schedule, schedule_free(momentum=0.875), engine="numba")
        for x in (problem.with_noise("rademacher"), problem)
    )
    assert coupled.total == pytest.approx(additive.total, rel=1e-11, abs=0)


def test_a_variance_that_falls_far_below_its_early_errors():
    """DANA's buffer forgets slowly, but the iterate does not, and ends at the last steps' noise."""
    steps, problem = 4 * 10**16, Problem([1], 1, noise_variance=0.3)
    schedule = schedules.polynomial(0.59, steps, 0.5)
    result = risk(problem, schedule, dana(1), engine="numba")
    assert_parts(result, risk(problem, schedule, engine="numba"), problem, 1e-9)
    assert result.error < 1e-12 * result.total
