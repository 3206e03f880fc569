"""The parts that make coupled steps fast: unrolled kernels, passes over rows and shared jobs."""

import threading

import numpy as np
import pytest

from spectral import HeavyBall, Problem, TorchSGD, risk, risk_curve, schedules
from spectral.calculator.noise import empirical
from spectral.calculator.noise.rows import row_passes
from spectral.engine.backends import dispatch, layout


@pytest.mark.parametrize("noise", ["gaussian", "empirical"])
@pytest.mark.parametrize("method", [HeavyBall(0.9), TorchSGD(0.5, nesterov=True, weight_decay=0.1)])
def test_unrolled_steps_agree_with_loops_and_with_numpy(noise, method, monkeypatch):
    """Both problems fill more than one block of lanes."""
    random = np.random.default_rng(0)
    rows = random.standard_normal((80, 40 if noise == "gaussian" else 9))
    problem = Problem.from_data(rows, random.standard_normal(80), noise=noise)

    def variances(engine):
        run = problem, schedules.cosine(0.01, 70), method
        return risk_curve(*run, at=[1, 32, 33, 70], batch_size=4, engine=engine).variance

    unrolled = variances("numba")
    np.testing.assert_allclose(unrolled, variances("numpy"), rtol=1e-13)
    monkeypatch.setattr(layout, "_MOST_UNROLLED", 0)
    np.testing.assert_allclose(unrolled, variances("numba"), rtol=1e-13)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(1, 1), (70, 24), (2500, 53)])
def test_a_pass_over_rows_is_the_fourth_moment(shape, threads, monkeypatch):
    monkeypatch.setattr(dispatch, "thread_count", lambda: threads)
    random, upper = np.random.default_rng(0), np.triu_indices(shape[1])
    rows = random.standard_normal(shape)
    with row_passes(rows) as passed:
        for root in random.standard_normal((2, shape[1], 3)):
            expected = sum(np.outer(x, x) * np.sum((x @ root) ** 2) for x in rows) / len(rows)
            found = passed((root @ root.T)[upper])
            np.testing.assert_allclose(found, expected[upper], rtol=0, atol=1e-13 * expected.max())


def test_summed_fourth_moments_give_what_passes_over_the_rows_do(monkeypatch):
    random = np.random.default_rng(0)
    X = random.standard_normal((900, 36)) / np.arange(1, 37)
    problem = Problem.from_data(X, X.sum(axis=1) + random.normal(size=900), noise="empirical")
    run = problem, schedules.cosine(0.1, 200), HeavyBall(0.5)
    with monkeypatch.context() as patch:
        patch.delattr(empirical, "row_passes")
        summed = risk(*run)
    monkeypatch.setattr(empirical, "_MOST_PAIRS", 0)
    assert summed.variance == pytest.approx(risk(*run).variance, rel=1e-12)


def test_a_crew_runs_each_job_once_and_passes_on_errors():
    before, done = threading.active_count(), []
    with dispatch.crew(3) as share:
        assert share([lambda x=x: done.append(x) or x for x in range(50)]) == list(range(50))
        with pytest.raises(ZeroDivisionError):
            share([lambda: 1 / 0, lambda: 1])
    assert sorted(done) == list(range(50))
    assert threading.active_count() == before
