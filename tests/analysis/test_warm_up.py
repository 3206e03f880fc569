"""Free schedules with a warm-up, an average and sampled rows."""

import json

import numpy as np
import pytest
from scipy.optimize import minimize
from typer.testing import CliRunner

from spectral import Problem, SpectralError, optimal_schedule, risk, schedules
from spectral.cli.app import app


@pytest.mark.parametrize(
    ("warmup", "stages", "options"),
    [
        (0, 3, {"ema": 0.6}),
        (6, 3, {"average_last": 4}),
        (9, None, {"ema": 0.5}),
        (1, 1, {}),
        (3, 3, {"shuffle": True}),
    ],
)
def test_a_search_without_the_gradient_does_no_better(warmup, stages, options):
    random = np.random.default_rng(0)
    X = random.normal(size=(12, 3)) * [1, 0.6, 0.3]
    problem = Problem.from_data(X, X.sum(axis=1) + random.normal(size=12), noise="empirical")
    options, size = options | {"batch_size": 2}, stages or 12 - warmup

    def rates_of(free):
        return np.r_[free[0] * np.arange(warmup) / warmup, np.repeat(free, (12 - warmup) // size)]

    def total(free):
        return risk(problem, schedules.from_rates(rates_of(free)), **options).total

    best = optimal_schedule(problem, 12, warmup=warmup, stages=stages, max_lr=1, **options)
    free = best.schedule.rates()[warmup :: (12 - warmup) // size]
    assert best.schedule.rates() == pytest.approx(rates_of(free))
    assert best.risk.total == pytest.approx(total(free), rel=1e-9)
    other = minimize(total, np.full(size, 0.3), bounds=[(0, 1)] * size)
    assert best.risk.total <= other.fun * (1 + 1e-6)


@pytest.mark.parametrize("options", [{"warmup": 10}, {"warmup": -1}, {"warmup": 8, "stages": 3}])
def test_refusals(options):
    with pytest.raises(SpectralError, match=list(options)[-1]):
        optimal_schedule(Problem([1.0], [1.0], noise_variance=1), 10, **options)


def test_on_the_command_line():
    words = "tune --power-law 2 2 --dim 20 --noise-variance 1 --steps 40 --optimal --warmup 25%"
    shown = json.loads(CliRunner().invoke(app, [*words.split(), "--json"]).stdout)
    best = optimal_schedule(Problem.power_law(2, 2, 20, noise_variance=1), 40, warmup=10)
    assert shown["total"] == pytest.approx(best.risk.total)
