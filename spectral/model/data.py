"""Least squares on a data set, turned into the eigenbasis of its Hessian."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.arrays import ROUNDOFF, Floats
from spectral.errors import SpectralError
from spectral.model.eigenvalues import clearly_negative, symmetric_matrix

KERNELS = ("linear", "ntk")


class Sample(NamedTuple):
    """Rows of features with their labels."""

    features: Floats
    labels: Floats

    def loss(self, weights: Floats) -> Floats:
        """Half the mean squared error, for weights along the last axis."""
        return np.asarray(np.mean((weights @ self.features.T - self.labels) ** 2, axis=-1) / 2)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features in the eigenbasis, so that featuresᵀ·features/n = diag(eigenvalues)."""

    eigenvalues: Floats
    target: Floats
    train: Sample
    test: Sample | None

    @cached_property
    def loss_floor(self) -> float:
        return float(self.train.loss(self.target))

    @property
    def residuals(self) -> Floats:
        """The part of the labels that no mode can fit."""
        return self.train.labels - self.train.features @ self.target


def ntk(first: Floats, second: Floats) -> Floats:
    """The paper's kernel ⟨x, y⟩·(π − angle(x, y))/2π between two sets of rows."""
    inner = first @ second.T
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    cosine = np.divide(inner, lengths, out=lengths, where=lengths > 0)
    # arccos turns rounding at ±1 into errors of 1e-8, so rows parallel to rounding count as such.
    parallel = np.abs(cosine) > 1 - 32 * ROUNDOFF
    cosine[parallel] = np.sign(cosine[parallel])
    inner *= 0.5 - np.arccos(cosine, out=cosine) / (2 * np.pi)
    return inner


def unit_rows(features: Floats) -> Floats:
    """Each row scaled to length 1. A row of zeros stays."""
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    return np.asarray(features / np.where(lengths > 0, lengths, 1))


def checked_sample(x: ArrayLike, y: ArrayLike, names: tuple[str, str] = ("X", "y")) -> Sample:
    features, labels = checks.array(names[0], x, ndim=2), checks.array(names[1], y)
    if len(features) != len(labels) or not features.size:
        raise SpectralError(
            f"{names[0]} has shape {features.shape} and {names[1]} has {len(labels):,} labels. "
            "Give one row for each label, and at least one."
        )
    return Sample(features, labels)


def checked_test(x: ArrayLike | None, y: ArrayLike | None, name: str, width: int) -> Sample | None:
    if x is None and y is None:
        return None
    if x is None or y is None:
        raise SpectralError(f"Give {name} and y_test together.")
    test = checked_sample(x, y, (name, "y_test"))
    if test.features.shape[1] != width:
        raise SpectralError(f"{name} must have {width:,} columns, not {test.features.shape[1]:,}.")
    return test


def in_training_order(test: Any, train: Any) -> Any:
    """Where both are DataFrames, the test columns are matched by name."""
    names, test_names = (list(getattr(table, "columns", [])) for table in (train, test))
    if not names or not test_names or names == test_names:
        return test
    if set(names) != set(test_names):
        raise SpectralError(
            "X and X_test name different columns. Give them the same, or pass arrays."
        )
    return test[names]


def from_features(train: Sample, test: Sample | None, kernel: str) -> Dataset:
    checks.choice("kernel", kernel, KERNELS)
    rows = train.features
    size = len(rows) if kernel == "ntk" else min(rows.shape)
    if size > limits.DENSE_DIMENSION:
        raise SpectralError(
            f"This data gives {size:,} modes, past the limit of {limits.DENSE_DIMENSION:,} for a "
            "dense eigenproblem. Use a subsample of the rows."
        )
    if kernel == "ntk":
        test = test and test._replace(features=ntk(test.features, rows))
        return from_gram(train._replace(features=ntk(rows, rows)), test)
    basis, singular, directions = np.linalg.svd(rows, full_matrices=False)
    kept = singular > 2 * ROUNDOFF * max(rows.shape) * singular[0]
    test = test and test._replace(features=test.features @ directions[kept].T)
    return _dataset(basis[:, kept], singular[kept], train.labels, test)


def from_gram(train: Sample, test: Sample | None) -> Dataset:
    """From a kernel matrix, and for test rows their kernel values with the training rows."""
    values, basis = np.linalg.eigh(symmetric_matrix("K", train.features))
    if clearly_negative(values):
        raise SpectralError(
            f"K is not a kernel matrix: it has the negative eigenvalue {values[0]:g}."
        )
    kept = np.flatnonzero(values > 2 * ROUNDOFF * len(values) * values[-1])[::-1]
    basis, singular = basis[:, kept], np.sqrt(values[kept])
    test = test and test._replace(features=test.features @ basis / singular)
    return _dataset(basis, singular, train.labels, test)


def _dataset(basis: Floats, singular: Floats, labels: Floats, test: Sample | None) -> Dataset:
    if not singular.size:
        raise SpectralError("Every feature is zero, so there is nothing to learn.")
    if not 1e-100 < singular[0] < 1e100:
        raise SpectralError(f"Features of size {singular[0]:.1g} are out of range. Rescale them.")
    train = Sample(basis * singular, labels)
    return Dataset(singular**2 / len(labels), labels @ basis / singular, train, test)
