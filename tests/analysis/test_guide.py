"""A cheaper model of noise leads to the same best rate, in fewer true runs."""

import math

import numpy as np
import pytest

from spectral import HeavyBall, Problem, risk, schedules, tune
from spectral.analysis import guide


def table(heavy, scatter):
    random = np.random.default_rng(2)
    x = random.normal(size=(300, 8)) * np.arange(1, 9) ** -0.75
    x *= np.exp(heavy * random.normal(size=(300, 1)))
    noise = scatter * random.normal(size=300) * (abs(x[:, 0]) if heavy else 1)
    return Problem.from_data(x, x @ random.normal(size=8) + noise)


@pytest.mark.parametrize(
    ("heavy", "scatter", "momentum", "shuffle", "led"),
    [
        (0, 0.5, 0, False, True),
        (0.3, 0.5, 0.5, False, True),
        (0, 2, 0, True, True),
        (0, 0, 0, False, False),
        (0, 0.5, 0.99, False, False),
        (0.5, 0.5, 0.9, True, False),
    ],
)
def test_it_finds_what_true_runs_find(heavy, scatter, momentum, shuffle, led, monkeypatch):
    run = table(heavy, scatter), schedules.cosine(1, 100), HeavyBall(momentum)
    monkeypatch.setattr(guide, "_WORTH_GUIDING", math.inf)
    alone = tune(*run, batch_size=8, shuffle=shuffle)
    monkeypatch.setattr(guide, "_WORTH_GUIDING", 0)
    guided = tune(*run, batch_size=8, shuffle=shuffle)
    assert guided.least <= alone.least * (1 + 1e-9)
    assert guided.notes == alone.notes
    assert not led or guided.evaluations <= alone.evaluations / 2


@pytest.mark.parametrize("tolerance", [1e-12, 1e-6, 1e-2])
def test_a_search_keeps_its_tolerance(tolerance):
    problem, shape = Problem.power_law(1.5, 2, 10**4, noise_variance=0.3), schedules.cosine(1, 1000)
    best = tune(problem, shape, tolerance=tolerance)
    assert best.least == pytest.approx(risk(problem, best.schedule).total, rel=tolerance)
    assert best.least == pytest.approx(tune(problem, shape).least, rel=tolerance)
