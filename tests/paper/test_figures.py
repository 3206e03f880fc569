import numpy as np
import pytest
from sklearn.datasets import load_digits

from spectral import plots
from spectral.paper.experiment import kernel_experiment
from spectral.paper.panels import panel_curves
from spectral.paper.plane import measured_plane


def test_the_plane_has_the_exponents_that_the_tail_sums_give(tmp_path):
    plane = measured_plane([1.5, 3, 5], [2, 3])
    a, b = plane.a, plane.b
    np.testing.assert_allclose(plane.sgd, np.maximum(-1 + 1 / b, (1 - b) / a), atol=0.01)
    np.testing.assert_allclose(plane.momentum, np.maximum(-1 + 1 / b, 2 * (1 - b) / a), atol=0.01)
    plots.plane(plane).save(tmp_path / "plane.svg")
    assert "<svg" in (tmp_path / "plane.svg").read_text()


def test_the_kernel_experiment_predicts_sampled_runs_and_a_wide_network():
    images, digits = load_digits(return_X_y=True)
    X, y = images - images.mean(axis=0), np.where(digits < 5, 1.0, -1.0)
    table = kernel_experiment(X[:600], y[:600], X[600:900], y[600:900], runs=100).to_frame()
    final = table[table["steps"] == 60]
    assert final["momentum"].tolist() == [0, 0.5, 0.9]
    assert final["test_loss"].tolist() == pytest.approx(
        final["sampled_test_loss"].tolist(), rel=0.1
    )
    assert final["network_test_loss"].tolist()[:2] == pytest.approx(
        final["test_loss"].tolist()[:2], rel=0.3
    )


def test_a_panel_says_when_the_finite_dimension_changes_the_winner():
    (sentence,) = panel_curves("f", steps=[2**16, 2**40]).reversals()
    assert "η₀ = 1 has the least risk" in sentence
    assert "as late as T = 2^16" in sentence
    assert panel_curves("f", steps=[2**16]).reversals() == []
