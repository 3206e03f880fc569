"""A looser tolerance is kept, and takes fewer nodes."""

import json
import math

import numpy as np
import pytest
from smooth_cases import method_of, shape_of
from typer.testing import CliRunner

from spectral import (
    HeavyBall,
    Problem,
    SpectralError,
    largest_stable_lr,
    matrix_product,
    risk,
    risk_by_mode,
    risk_curve,
    schedules,
)
from spectral.calculator.setup import Setup
from spectral.calculator.terms import RiskTerms
from spectral.cli.app import app
from spectral.model.weights import COUNT, SIGNAL
from spectral.refinement import within
from spectral.sums.pieces import Direct

TOLERANCES = [10.0**-digits for digits in range(2, 11)]
LAW = Problem.power_law(1.5, 2, 10**4, noise_variance=0.3)
COSINE = schedules.cosine(0.3, 10**5)


def problem_of(random, kind):
    noise = random.choice(["additive", "additive", "gaussian", "rademacher"])
    options = {"noise_variance": random.choice([0.3, 1e-6]), "noise": noise}
    if kind == "listed":
        values = 10 ** random.uniform(-random.uniform(1, 6), 0, 600)
        start = random.normal(size=600) if random.random() < 0.5 else None
        return Problem(values, random.normal(size=600), start=start, **options)
    dim = math.inf if kind == "infinite" else int(10 ** random.uniform(2, 5))
    return Problem.power_law(random.uniform(1.2, 3), random.uniform(1.3, 4), dim, **options)


def case(seed):
    random = np.random.default_rng(seed)
    problem = problem_of(random, ["finite", "infinite", "listed"][seed % 3])
    steps, method = int(10 ** random.uniform(2, 3.7)), method_of(random)
    edge = largest_stable_lr(problem, method, batch_size=30, steps=steps)
    lr = 10 ** random.uniform(-2, -0.1) * (edge if 0 < edge < math.inf else 0.1)
    average = [{}, {}, {"average_last": 0.5}, {"ema": 0.99}][random.integers(4)]
    at = [steps] if random.random() < 0.5 else [*random.integers(steps, size=3).tolist(), steps]
    run = problem, shape_of(random, steps).with_lr(lr), method
    return run, {"at": at, "batch_size": 30, **average}


def check(run, options, tolerances=TOLERANCES):
    full = risk_curve(*run, **options)
    floor = 1e-30 * run[0].spectrum_with_optimum.risk_scale
    for tolerance in tolerances:
        loose = risk_curve(*run, **options, tolerance=tolerance)
        allowed = max(tolerance, 1e-9 * (run[0].spectrum.size == math.inf))
        for name in {"bias", "variance", "test_loss"} & set(full.values()):
            expected = pytest.approx(full.values()[name], rel=allowed, abs=floor)
            assert loose.values()[name] == expected, (name, tolerance)
        assert (abs(loose.total - full.total) <= loose.error + full.error + floor).all(), tolerance
        assert (loose.error <= allowed * loose.total + floor).all(), tolerance
        assert loose.stable == full.stable


# In the last four, checks of the nodes cancel under coupled noise.
@pytest.mark.parametrize("seed", [*range(15), 16, 33, 76, 133])
def test_each_tolerance_is_kept(seed):
    check(*case(seed))


@pytest.mark.parametrize("noise", ["additive", "gaussian", "rademacher", "empirical"])
@pytest.mark.parametrize("scatter", [0.5, 1e-3])
def test_a_test_loss_keeps_it(noise, scatter):
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 5)) * [1, 0.8, 0.6, 0.5, 0.4]
    y = x.sum(axis=1) + scatter * random.normal(size=60)
    problem = Problem.from_data(x[:40], y[:40], X_test=x[40:], y_test=y[40:], noise=noise)
    check((problem, schedules.cosine(0.2, 1500)), {"at": [100, 1500], "batch_size": 4})


@pytest.mark.parametrize(
    ("problem", "method"),
    [
        (Problem.power_law(1.5, 2, 20000, noise_variance=0.3), HeavyBall()),
        (Problem(np.linspace(0, 1, 5000), 1, noise_variance=0.3), HeavyBall(0.99)),
        (Problem(np.linspace(0, 50, 5000), 1, noise_variance=0), HeavyBall()),
        (
            Problem(
                np.linspace(0, 1e-2, 5000),
                np.sin(range(5000)),
                start=np.ones(5000),
                noise_variance=1,
            ),
            HeavyBall(0.5),
        ),
    ],
)
def test_interpolated_modes_keep_it(problem, method):
    schedule = schedules.cosine(0.05, 500)
    setup = Setup.of(problem, schedule, method)
    each = RiskTerms(setup, setup.run, (SIGNAL, COUNT)).at(Direct(setup.spectrum).nodes())
    expected = within(setup.solver.budget, each).estimate.value[:, 0]
    sizes = np.maximum(expected, expected.mean(axis=1, keepdims=True))
    for tolerance in [*TOLERANCES, 1e-12]:
        found = risk_by_mode(problem, schedule, method, tolerance=tolerance)
        assert (abs([found.bias, found.variance] - expected) <= tolerance * sizes).all()


def test_few_modes_of_many_are_followed():
    problem = Problem.power_law(1.5, 2, 10**5, noise_variance=0.3)
    assert risk_by_mode(problem, COSINE).work.nodes < 5000


@pytest.mark.parametrize("tolerance", TOLERANCES)
def test_bands_keep_it(tolerance):
    full, bands = risk(LAW, COSINE), risk_by_mode(LAW, COSINE, compress=True, tolerance=tolerance)
    sums = bands.bias.sum(), bands.variance.sum()
    assert sums == pytest.approx((full.bias, full.variance), rel=tolerance)
    assert bands.counts.sum() == 10**4


@pytest.mark.parametrize(
    "problem",
    [
        LAW,
        Problem.power_law(1.5, 2, math.inf, noise_variance=0.3),
        Problem(LAW.eigenvalues, 1, noise_variance=0.3),
    ],
)
def test_it_takes_fewer_nodes(problem):
    loose = risk(problem, COSINE, tolerance=1e-5).work
    assert loose.passes == 1
    assert loose.nodes < 0.7 * risk(problem, COSINE).work.nodes


@pytest.mark.parametrize("tolerance", [0, 1e-13, 0.5, -1e-3, math.nan, "loose", None])
def test_its_range(tolerance):
    advice = "digits" if tolerance in (0, 1e-13) else "tolerance"
    with pytest.raises(SpectralError, match=advice):
        risk(LAW, COSINE, tolerance=tolerance)
    with pytest.raises(SpectralError, match=advice):
        matrix_product([1.0], COSINE, tolerance=tolerance)


def test_the_command_line_takes_it():
    words = "risk --power-law 1.5 2 --dim 1e4 --noise-variance 0.3 --schedule cosine --lr 0.3 "
    shown = CliRunner().invoke(app, f"{words} --steps 1e5 --json --tolerance 1e-5".split())
    assert 1e-12 < json.loads(shown.stdout)["error"] / risk(LAW, COSINE).total < 1e-5
