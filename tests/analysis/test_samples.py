"""Tuning on a number of samples, and of a shape's options, against plain grids."""

import json

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from spectral import HeavyBall, Problem, SpectralError, compare, largest_stable_lr, risk, tune
from spectral import schedules as shapes

PROBLEM = Problem.power_law(1.5, 2, 8, noise_variance=0.3)
SHAPE, WSD = shapes.linear(1e-3, 100), shapes.warmup_stable_decay


def best_over_rates(problem, schedule, **options):
    def at(lr):
        return risk(problem, schedule.with_lr(lr), **options).total

    rates = largest_stable_lr(problem, batch_size=options.get("batch_size", 1)) * GRID
    index = np.argmin([at(lr) for lr in rates[1:-1]])
    return minimize_scalar(at, bounds=rates[[index, index + 2]], options={"xatol": 1e-3}).fun


GRID = np.geomspace(0.01, 1 - 1e-6, 7)


def check(problem, best, grid):
    assert best.least <= min(grid) * (1 + 1e-4)
    again = risk(problem, best.schedule, best.method, **best.options)
    assert again.total == best.least


@pytest.mark.parametrize(
    "problem", [PROBLEM.with_noise("gaussian"), PROBLEM.random_features(4)], ids=["law", "features"]
)
def test_the_batch_size(problem):
    best = tune(problem, SHAPE, samples=60, parameters={"batch_size": (12, 30)})
    sizes = 12, 15, 20, 30  # the largest for each number of steps
    check(
        problem,
        best,
        (best_over_rates(problem, SHAPE.with_steps(60 // x), batch_size=x) for x in sizes),
    )
    assert best.batch_size in sizes
    assert best.samples == best.batch_size * best.schedule.steps <= 60


def test_a_batch_size_inside_its_range():
    """A large constant rate is worth its noise only if batches lower that."""
    one = Problem([1.0], [1.0], noise_variance=1)
    best = tune(one, shapes.constant(0.1, 1), samples=120, parameters="batch_size", max_lr=0.3)
    size, lr = np.arange(1, 121)[:, None], np.linspace(1e-3, 0.3, 3000)
    kept = (1 - lr) ** (2 * (120 // size))
    risks = (kept + (1 - kept) * lr / (2 - lr) / size) / 2
    check(one, best, [risks.min()])
    assert best.batch_size == 1 + risks.min(axis=1).argmin() > 1


def test_the_cooldown_and_its_length():
    best = tune(PROBLEM, WSD(1, 6), parameters=["cooldown", "decay"])
    names = "linear", "sqrt", "cosine"
    grid = [WSD(1, 6, decay=n, cooldown=name) for n in range(4, 7) for name in names]
    check(PROBLEM, best, (best_over_rates(PROBLEM, x) for x in grid))
    again = WSD(best.schedule.lr, 6, **{x: best.settings[x] for x in ("decay", "cooldown")})
    assert again.rates() == pytest.approx(best.schedule.rates(), rel=1e-14)


@pytest.mark.parametrize(
    ("shape", "name", "values"),
    [
        (shapes.polynomial, "power", [0.25, 0.5, 1, 2, 4]),
        (shapes.polynomial, "end_lr", [0, 0.03, 0.1, 0.3, 1]),
        (shapes.cosine, "warmup", [0, 1, 2, 10]),
        (shapes.inverse_power, "offset", [0.3, 1, 3, 10, 100]),
        (shapes.step_decay, "stages", [1, 2, 3, 4, 5]),
        (shapes.step_decay, "factor", [0.1, 0.3, 0.5, 0.7, 1]),
    ],
)
def test_an_option_of_a_shape(shape, name, values):
    best = tune(PROBLEM, shape(1, 40), parameters=name)
    check(PROBLEM, best, (best_over_rates(PROBLEM, shape(1, 40, **{name: x})) for x in values))
    again = shape(best.schedule.lr, 40, **{name: best.settings[name]})
    assert again.rates() == pytest.approx(best.schedule.rates(), rel=1e-12)


def test_the_average_with_the_batch_size():
    best = tune(
        PROBLEM, shapes.constant(1, 1), samples=6, parameters=["average_last", "batch_size"]
    )
    grid = (
        best_over_rates(PROBLEM, shapes.constant(1, 6 // size), batch_size=size, average_last=last)
        for size in (1, 2, 3, 6)
        for last in range(1, 6 // size + 1)
    )
    check(PROBLEM, best, grid)
    assert best.row()["average_last"] == best.average_last


def test_ranges_bind():
    ranges = {"warmup": (10, 12), "decay": ("20%", 0.25), "cooldown": ["cosine"]}
    chosen = tune(
        PROBLEM, WSD(1, 40, decay=30), max_lr=0.01, parameters=ranges, tolerance=1e-4
    ).settings
    assert 10 <= chosen["warmup"] <= 12
    assert 8 <= chosen["decay"] <= 10
    assert chosen["cooldown"] == "cosine"


@pytest.mark.parametrize(
    ("batch_size", "steps", "used"),
    [
        (7, 14, 98),
        (lambda t: 1 + t, 13, 91),
        ([(2, 0.5), (8, 0.5)], 20, 100),
        ([(1, 3), (5, 1)], 51, 99),
    ],
)
def test_how_samples_are_counted(batch_size, steps, used):
    best = tune(PROBLEM, SHAPE, samples=100, batch_size=batch_size, average_last=0.5)
    assert (best.schedule.steps, best.samples, best.average_last) == (steps, used, -(-steps // 2))
    check(PROBLEM, best, [best.least])


def test_short_batches_count_as_what_they_hold():
    random = np.random.default_rng(0)
    data = Problem.from_data(random.normal(size=(10, 2)), random.normal(size=10))
    best = tune(data, SHAPE, samples=30, batch_size=4, shuffle=True)
    assert (best.schedule.steps, best.samples) == (9, 30)


def test_compare_tunes_the_options_that_each_shape_has():
    ranked = compare(PROBLEM, [SHAPE, WSD(1, 10)], samples=40, batch_size=2, parameters="decay")
    assert {x.schedule.name: x.tuned_parameters for x in ranked.ranked} == {
        "linear": (),
        "warmup_stable_decay": ("decay",),
    }
    assert ranked.columns()["steps"] == [20, 20]


def test_the_command(spectral_cli):
    line = (
        "tune --power-law 1.5 2 --dim 8 --noise-variance 0.3 --schedule wsd --samples 64 "
        "--average-last 25% --tune batch-size=2:4 --json"
    )
    shown = json.loads(spectral_cli(line).stdout)
    ranges = {"batch_size": (2, 4)}
    best = tune(PROBLEM, WSD(1e9, 64), samples=64, average_last=0.25, parameters=ranges)
    for name in "batch_size", "steps", "samples", "total":
        assert shown[name] == pytest.approx(best.row()[name], rel=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": "batch_size"}, "give samples"),
        ({"samples": 0}, "samples must be at least 1"),
        ({"samples": 5, "batch_size": 8}, "do not fill the first batch"),
        ({"samples": 2**65}, "larger batch_size"),
        ({"samples": 9, "parameters": {"batch_size": (10, 20)}}, "No batch size over 9"),
        ({"samples": 9, "parameters": {"batch_size": (1.5, 4)}}, "whole number"),
        ({"samples": 9, "parameters": "batch_size", "batch_size": lambda t: 1}, "Only one batch"),
        ({"samples": 9, "parameters": {"batch_size": None, "warmup": (0, 4)}}, "in shares"),
        ({"parameters": "cooldown"}, "nor has the schedule linear.*end_lr, warmup"),
        ({"parameters": {"end_lr": (0, 2)}}, "shares of the peak"),
        ({"parameters": {"warmup": (0, 200)}}, "warmup is too large"),
        ({"parameters": "average_last", "ema": 0.9}, "leave out ema"),
        ({"parameters": ["average_last", "ema"]}, "not both"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(SpectralError, match=message):
        tune(PROBLEM, SHAPE, HeavyBall(), **options)
