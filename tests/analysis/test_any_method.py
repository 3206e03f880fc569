"""The searches for methods that are not heavy ball, against scans that share no code with them."""

import math

import numpy as np
import pytest
import updates

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    TorchSGD,
    compare,
    final_risks,
    largest_stable_lr,
    optimal_schedule,
    rates,
    risk,
    schedules,
    steps_to_target,
    tune,
    update_rule,
)

RULES = {
    name: update_rule(getattr(updates, name), start=start) for name, start in updates.START.items()
}
NOISES = "additive", "gaussian", "rademacher", "empirical"
SHARES = np.r_[np.geomspace(1e-8, 0.03, 300), np.sin(np.linspace(0.1, 1.569, 700)) ** 2]
EASY = Problem.power_law(1.5, 2, 20, noise_variance=0.3)


def scanned(problem, schedule, method, peaks, rows=None, batch_size=1, ema=0.0):
    """The risk at each peak rate, from the moments of the states and of their average."""
    lam, target, update = problem.eigenvalues, problem.target[:, None], method.rule.update
    first = (0 if problem.start is None else problem.start[:, None]) + 0 * target * peaks
    mean = np.array([x + 0 * first for x in (*method.rule.start(first), first)])
    left, right = np.indices((len(lam),) * 2).reshape(2, -1) if rows else np.diag_indices(len(lam))
    spread = np.zeros((len(mean), len(mean), len(left), len(peaks)))
    for step, rate in enumerate(schedule.rates()[:, None] / schedule.lr * peaks):
        values = {k: x(step) if callable(x) else x for k, x in method.parameters.items()}
        asked = []

        def moved(state, curvature, push=0, rate=rate, values=values, asked=asked):
            def gradient(point):
                asked.append(point)
                return curvature[:, None] * point + push

            own = update(tuple(state[:-1]), gradient, rate, **values)
            return np.array([*own, ema * state[-1] + (1 - ema) * own[0]])

        mean, half = moved(mean, lam, -lam[:, None] * target), moved(spread, lam[left])
        moved(asked[1], lam[right])
        error, doubt = asked[0] - target, asked[2]
        if rows:
            x, residuals = rows
            pairs = x[:, left] * x[:, right]
            squares = (x @ error - residuals[:, None]) ** 2 + pairs @ doubt
            second = doubt + error[left] * error[right]
            noise = pairs.T @ squares / len(x) - (lam[left] * lam[right])[:, None] * second
        else:
            loss = lam[:, None] * (error**2 + doubt)
            sign = {"additive": 0, "gaussian": 1, "rademacher": -1}[problem.noise]
            noise = lam[:, None] * (problem.noise_variance + abs(sign) * loss.sum(0) + sign * loss)
        kick = moved(np.zeros((len(mean), 1, len(peaks))), np.zeros(1), 1)
        spread = moved(half.swapaxes(0, 1), lam[right]).swapaxes(0, 1)
        spread += kick[:, None] * kick * noise / batch_size
    return lam @ ((mean[-1] - target) ** 2 + spread[-1, -1, left == right]) / 2


def small_case(seed):
    """Successive seeds go through every method under every noise."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    name, noise = list(RULES)[seed % 8], NOISES[seed // 8 % 4]
    size, steps, rows = one_of(1, 2, 3, 5), round(2 ** rng.uniform(2, 6)), None
    level, lam = one_of(0, 1e-4, 0.01, 1), 10 ** rng.uniform(-one_of(1, 3), 0, size)
    if noise == "empirical":
        x = rng.normal(size=(8, min(size, 2))) * np.sqrt(lam[:2])
        y = x @ rng.normal(size=x.shape[1]) + np.sqrt(level + 1e-8) * rng.normal(size=8)
        problem = Problem.from_data(x, y, noise=noise)
        x = x @ np.linalg.eigh(x.T @ x)[1][:, ::-1]
        x *= np.sign(x.T @ y * problem.target)
        rows = x, y - x @ problem.target
    else:
        start = one_of(None, 3 * rng.normal(size=size))
        target = rng.normal(size=size) * one_of(1, 0.1)
        problem = Problem(lam, target, noise_variance=level, noise=noise, start=start)
    top, beta = problem.largest_eigenvalue, one_of(0.5, 0.9, 0.98)
    decay, own = top * one_of(0.01, 0.3, 10), one_of(0.01, 0.1, 1) / top
    values = {
        "heavy_ball": [lambda t: beta - 0.4 / (1 + t / 5)],
        "torch_sgd": [beta, decay],
        "quasi_hyperbolic": [beta, one_of(0.3, 0.7)],
        "nesterov": [one_of(beta, lambda t: t / (t + 3))],
        "three_sequence": [beta, (1 - beta) * one_of(0.3, 1), own * one_of(1, 3)],
        "dana": [lambda t: 4 / (t + 4), lambda t: 0.3 * own * (1 + t) ** -0.75],
        "schedule_free": [beta, lambda t: 1 / (t + 1)],
        "two_buffers": [0.5, beta, one_of(0.5, 4), one_of(0, decay)],
    }
    shape = one_of(schedules.constant, schedules.cosine, schedules.linear, schedules.step_decay)
    schedule = shape(1e-12, steps, warmup=one_of(0, 0, steps // 3))
    options = {"batch_size": one_of(4, 64)} | one_of({}, {}, {"ema": one_of(0.5, 0.95)})
    return problem, schedule, RULES[name](*values[name]), rows, options


def least_scanned(problem, schedule, method, rows, options, shares=SHARES):
    size = options.get("batch_size", 1)
    limit = largest_stable_lr(problem, method, batch_size=size, steps=schedule.steps)
    if not limit:
        return math.inf
    return scanned(problem, schedule, method, limit * shares, rows, **options).min()


@pytest.mark.parametrize("seed", range(64))
def test_no_rate_of_a_dense_scan_is_better(seed):
    problem, schedule, method, rows, options = case = small_case(seed)
    best = tune(problem, schedule, method, **options)
    (again,) = scanned(problem, schedule, method, np.array([best.schedule.lr]), rows, **options)
    assert best.risk.total == pytest.approx(again, rel=1e-4, abs=1e-25)
    assert best.risk.total <= 1.01 * least_scanned(*case) + 1e-30


@pytest.mark.parametrize(
    ("name", "values", "parameter", "grid"),
    [
        ("torch_sgd", [0.5, 0], "weight_decay", np.geomspace(1e-5, 1, 12)),
        ("quasi_hyperbolic", [0.9, 0.3], "nu", np.linspace(0.05, 1, 12)),
        ("three_sequence", [0.9, 0.1, 1], "gamma", np.geomspace(1e-3, 3, 12)),
        ("dana", [0.1, 0.01], "gap", np.geomspace(1e-3, 1, 12)),
    ],
)
def test_no_value_of_a_parameter_is_better(name, values, parameter, grid):
    schedule, method = schedules.linear(1, 24), RULES[name](*values)
    best = tune(EASY, schedule, method, parameters=[parameter])
    others = (method.replace(**{parameter: value}) for value in grid)
    least = min(least_scanned(EASY, schedule, x, None, {}, SHARES[::8]) for x in others)
    assert best.risk.total <= 1.005 * least
    assert best.row()[parameter] == best.method.parameters[parameter]
    assert "momentum" not in best.row() or "momentum" in method.parameters


def test_the_average_and_the_momentum_are_tuned_together():
    schedule = schedules.constant(1, 24)
    best = tune(EASY, schedule, HeavyBall(0.5), parameters=["ema"], tune_momentum=True)
    least = min(
        least_scanned(EASY, schedule, HeavyBall(beta), None, {"ema": ema}, SHARES[::8])
        for beta in (0, 0.3, 0.6, 0.9)
        for ema in (0, 0.6, 0.8, 0.9, 0.95)
    )
    assert best.risk.total <= 1.005 * least
    assert best.risk.total == risk(EASY, best.schedule, best.method, ema=best.ema).total


def test_a_range_binds_even_the_value_as_given():
    ranges = {"weight_decay": (0.5, 1)}
    best = tune(EASY, schedules.linear(0.1, 24), TorchSGD(0.5), parameters=ranges)
    assert (best.row()["weight_decay"], best.on_limit) == (0.5, True)
    assert "The best weight_decay is 0.5, an end of the range tried." in best.notes


def test_a_value_at_which_no_rate_is_stable_is_left_behind():
    method = RULES["three_sequence"](0.9, 0.1, 300)
    assert tune(EASY, schedules.constant(1, 24), method, parameters="gamma").risk.stable


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        (HeavyBall(0.9), {"parameters": ["nu"]}, "no nu to tune.*momentum, gap, ema"),
        (HeavyBall(lambda t: t / (t + 3)), {"tune_momentum": True}, "function of t"),
        (RULES["three_sequence"](0.9, 0.1, 1), {"tune_momentum": True}, "no momentum to tune"),
        (HeavyBall(0.9), {"parameters": {"momentum": (0.9, 0.5)}}, "low under high"),
        (HeavyBall(0.9), {"parameters": {"momentum": (0, 2)}}, "at most 1"),
        (HeavyBall(0.9), {"parameters": ["ema"], "average_last": 2}, "leave out average_last"),
    ],
)
def test_what_cannot_be_tuned_is_refused(method, options, cause):
    with pytest.raises(SpectralError, match=cause):
        tune(EASY, schedules.constant(1, 24), method, **options)


def test_a_comparison_tunes_what_each_method_has():
    methods = HeavyBall(), RULES["quasi_hyperbolic"](lambda t: t / (t + 3), 0.7)
    ranked = compare(EASY, schedules.linear(1, 24), methods, parameters="nu", tune_momentum=True)
    assert {entry.tuned_parameters for entry in ranked.ranked} == {(), ("nu",)}
    assert set(ranked.columns()["momentum"]) == {0, "f(t)"}


@pytest.mark.parametrize("seed", [1, 4, 13, 22, 31])
def test_a_free_schedule_beats_a_tuned_shape(seed):
    problem, _, method, _, options = small_case(seed)
    best = optimal_schedule(problem, 12, method, iterations=100, **options)
    shaped = tune(problem, schedules.linear(1e-12, 12), method, **options)
    assert best.risk.total <= shaped.risk.total * (1 + 1e-9)
    assert best.risk.total == pytest.approx(risk(problem, best.schedule, method, **options).total)


def test_no_bound_is_claimed_where_weight_decay_finds_the_optimum():
    problem = Problem([1.0], [0.0], noise_variance=1, start=[5.0])
    bound = optimal_schedule(problem, 8).best_linear
    best = optimal_schedule(problem, 8, TorchSGD(weight_decay=100))
    assert best.risk.total < bound
    assert best.best_linear is None


def test_an_oscillating_run_in_many_modes_has_its_best_valley_found():
    problem, schedule = Problem.power_law(2, 2, 60, noise_variance=0), schedules.constant(1, 1500)
    best = tune(problem, schedule, HeavyBall(0.995))
    peaks = 3.99 * np.sin(np.linspace(0.5, np.pi / 2, 6000))[:, None] ** 2
    error, buffer = np.ones((len(peaks), 60)), 0
    for _ in range(schedule.steps):
        buffer = 0.995 * buffer + peaks * problem.eigenvalues * error
        error -= buffer
    assert best.risk.total <= 1.004 * (error**2 @ problem.eigenvalues).min() / 2


def test_averages_and_batches_follow_the_length():
    shape, stages = schedules.constant(0.1, 1), [(1, 1), (8, 3)]
    curve = final_risks(EASY, shape, steps=[40], ema=lambda n: 1 - 4 / n, batch_size=stages)
    alone = risk(EASY, shape.with_steps(40), ema=1 - 4 / 40, batch_size=[(1, 10), (8, 30)])
    assert curve.total[0] == alone.total


def test_a_smooth_shape_is_stretched_as_far_as_the_target_needs():
    problem = Problem([1.0], [1.0], noise_variance=1)
    (run,) = steps_to_target(problem, schedules.linear(1, 1), target=1e-6, ema=0.5).runs
    assert run.schedule.steps > 10**5
    assert run.risk.total == pytest.approx(1e-6, rel=1e-4)


@pytest.mark.parametrize(
    ("power", "noise", "advised"),
    [
        (0, "gaussian", True),
        (0.5, "gaussian", False),
        (0.5, "additive", True),
        (0.8, "additive", False),
    ],
)
def test_infinite_dimension_is_advised_only_where_it_runs(power, noise, advised):
    problem = EASY.preconditioned(power).with_noise(noise)
    fit = rates(problem, schedules.step_decay(0.01, 1), steps=[4, 8, 16, 32])
    assert fit.minimax == -0.5
    assert any("dim inf" in note for note in fit.notes) == advised
