import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from spectral import Problem, SpectralError


def sample(rows, rank):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(rows, rank)), random.normal(size=rows)
    return X, y, np.mean((X @ np.linalg.lstsq(X, y)[0] - y) ** 2) / 2


@pytest.mark.parametrize(("rows", "rank"), [(40, 4), (600, 1), (300, 200)])
@pytest.mark.parametrize("passed_as", [np.float32, np.float64])
def test_single_precision_adds_no_modes(rows, rank, passed_as):
    X, y, floor = sample(rows, rank)
    single, mixing = X.astype(np.float32), np.random.default_rng(1).normal(size=(rank, 3 * rank))
    for problem in (
        Problem.from_kernel((single @ single.T).astype(passed_as), y),
        Problem.from_data((single @ mixing.astype(np.float32)).astype(passed_as), y),
    ):
        assert (problem.dim, problem.loss_floor) == (rank, pytest.approx(floor, rel=1e-5, abs=0))


def test_half_precision_and_rows_of_unit_norm_add_no_modes():
    X, y, _ = sample(40, 4)
    assert Problem.from_kernel((X @ X.T).astype(np.float16), y).dim == 4
    assert Problem.from_data((X @ X.T).astype(np.float32), y, unit_norm=True).dim == 4


def test_small_modes_that_are_no_rounding_stay():
    X, y, _ = sample(40, 4)
    assert Problem.from_data((X * [1e4, 1, 1e-3, 1e-6]).astype(np.float32), y).dim == 4
    assert Problem.from_kernel(np.diag(np.float32([0.3, 1e-9])), [1, 1]).dim == 2
    assert Problem.from_data([[10**7, 10**7 + 1], [10**7 + 1, 10**7]], [1, 2]).dim == 2
    assert Problem.from_data(np.c_[X, X[:, 0] + 1e-9 * y], y).dim == 5


def test_sparse_matrices_booleans_and_labels_in_a_column():
    X, y, _ = sample(40, 3)
    X[:, 0], y = X[:, 0] > 0, y > 0
    frame = pd.DataFrame(X).astype({0: bool})
    expected = Problem.from_data(X, y.astype(float))
    for problem in (
        Problem.from_data(sparse.csr_matrix(X), y[:, None]),
        Problem.from_data(frame, pd.DataFrame(y)),
        Problem.from_kernel(sparse.coo_array(X @ X.T), y[:, None].tolist()),
    ):
        np.testing.assert_allclose(problem.eigenvalues, expected.eigenvalues, rtol=1e-12)
        assert problem.loss_floor == pytest.approx(expected.loss_floor, rel=1e-12, abs=0)


def test_a_huge_sparse_matrix_is_refused_before_it_is_filled_in():
    with pytest.raises(SpectralError, match="too large"):
        Problem.from_data(sparse.coo_array((10**6, 10**6)), np.ones(10**6))


def test_a_single_precision_kernel_may_be_a_few_roundings_from_symmetric():
    X, y, _ = sample(40, 4)
    K = (X @ X.T).astype(np.float32)
    K[0, 1] += 2e-6 * K.max()
    assert Problem.from_kernel(K, y).dim == 4


def test_single_precision_keeps_modes_above_its_noise_and_sees_through_repeated_rows():
    X, y, _ = sample(500, 10)
    offset = X * 1e-3 + 1  # nine modes near 1e-7 of the first
    assert Problem.from_kernel((offset @ offset.T).astype(np.float32), y).dim == 10
    for first in range(8):
        repeated = np.tile(X[first : first + 5, :4], (100, 1))
        assert Problem.from_kernel((repeated @ repeated.T).astype(np.float32), y).dim == 4
