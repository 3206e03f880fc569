"""Least squares on a data set, turned into the eigenbasis of its Hessian."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits, progress
from spectral.arrays import ROUNDOFF, Floats
from spectral.errors import SpectralError
from spectral.model.eigenvalues import symmetric_matrix

KERNELS = ("linear", "ntk")
_SINGLE_ROUNDOFF = 2.0**-24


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

    @cached_property
    def test_weights(self) -> Floats:
        """What a unit of each mode's training variance adds to the test loss."""
        assert self.test is not None
        return np.asarray(np.mean(self.test.features**2, axis=0) / self.eigenvalues)

    @property
    def residuals(self) -> Floats:
        """The part of the labels that no mode can fit."""
        return self.train.labels - self.train.features @ self.target

    def preconditioned(self, power: float) -> "Dataset":
        """In the coordinates in which a plain gradient is the old one times H^−power."""
        scales = self.eigenvalues ** (power / 2)
        train, test = (
            x and x._replace(features=x.features / scales) for x in (self.train, self.test)
        )
        assert train is not None
        return Dataset(self.eigenvalues ** (1 - power), self.target * scales, train, test)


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
    shape = getattr(y, "shape", None) or np.asarray(y, dtype=object).shape
    in_a_line = len(shape) == 2 and 1 in shape
    features = checks.array(names[0], x, ndim=2)
    labels = checks.array(names[1], y, ndim=2 if in_a_line else 1).ravel()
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


def roundoff_of(given: Any, values: Floats) -> float:
    """The relative rounding in an input, from its type or from the bits that its values use."""
    if getattr(given, "dtype", None) == np.float16 and (values % 1).any():
        return float(np.finfo(np.float16).eps) / 2
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    if not np.array_equal(single, values):
        return ROUNDOFF
    # Counts and short binary fractions fit single precision without having been rounded to it.
    long = single[single.view(np.uint32) & 0xF != 0]
    return _SINGLE_ROUNDOFF if (long % 1).any() or (np.abs(long) > 2**24).any() else ROUNDOFF


def from_features(
    train: Sample, test: Sample | None, kernel: str, roundoff: float, unit_norm: bool = False
) -> Dataset:
    checks.choice("kernel", kernel, KERNELS)
    if unit_norm:
        train = train._replace(features=unit_rows(train.features))
        test = test and test._replace(features=unit_rows(test.features))
    rows = train.features
    size = len(rows) if kernel == "ntk" else min(rows.shape)
    if size > limits.DENSE_DIMENSION:
        raise SpectralError(
            f"This data gives {size:,} modes, past the limit of {limits.DENSE_DIMENSION:,} for a "
            "dense eigenproblem. Use a subsample of the rows."
        )
    if kernel == "ntk":
        with progress.waiting("Kernel"):
            test = test and test._replace(features=ntk(test.features, rows))
            train = train._replace(features=ntk(rows, rows))
        return from_gram(train, test, ROUNDOFF)
    with progress.waiting("Eigenvalues"):
        basis, singular, directions = np.linalg.svd(rows, full_matrices=False)
    # Rounding is relative to each entry, so a small mode is real if it lies along small columns.
    with np.errstate(over="ignore", invalid="ignore"):
        sizes = np.sqrt(directions**2 @ np.einsum("ij,ij->j", rows, rows))
    rounding = (
        8 * roundoff * (1 + np.sqrt(rows.shape[1] / len(rows))) * np.minimum(sizes, singular[0])
    )
    kept = singular > np.fmax(rounding, 2 * ROUNDOFF * max(rows.shape) * singular[0])
    test = test and test._replace(features=test.features @ directions[kept].T)
    return _dataset(basis[:, kept], singular[kept], train.labels, test)


def from_gram(train: Sample, test: Sample | None, roundoff: float) -> Dataset:
    """From a kernel matrix, and for test rows their kernel values with the training rows."""
    with progress.waiting("Eigenvalues"):
        matrix = symmetric_matrix("K", train.features, roundoff)
        values, basis = np.linalg.eigh(matrix)
    rounding = _rounding_by_mode(matrix, basis, roundoff)
    if values[0] < -max(checks.ROUNDING * values[-1], rounding[0]):
        raise SpectralError(
            f"K is not a kernel matrix: it has the negative eigenvalue {values[0]:g}."
        )
    # Rounding pushes zeros both ways, so the lowest eigenvalue also shows how large it is.
    floor = max(2 * ROUNDOFF * len(values) * values[-1], -2 * values[0])
    kept = np.flatnonzero(values > np.maximum(rounding, floor))[::-1]
    basis, singular = basis[:, kept], np.sqrt(values[kept])
    test = test and test._replace(features=test.features @ basis / singular)
    return _dataset(basis, singular, train.labels, test)


def _rounding_by_mode(matrix: Floats, basis: Floats, roundoff: float) -> Floats:
    """How far rounding each entry can move each eigenvalue, with the rows' scales taken out."""
    if roundoff == ROUNDOFF:  # no more than the eigensolver's own error
        return np.zeros(len(matrix))
    diagonal = np.abs(np.diag(matrix))
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    # Errors add up as a random matrix's do, except that repeated rows share theirs.
    distinct_rows = len(np.unique(matrix.sum(axis=1)))
    spread = np.sqrt(inverse @ matrix**2 @ inverse / distinct_rows)
    return np.asarray(16 * roundoff * spread * (diagonal @ basis**2))


def _dataset(basis: Floats, singular: Floats, labels: Floats, test: Sample | None) -> Dataset:
    if not singular.size:
        raise SpectralError("Every feature is zero, so there is nothing to learn.")
    if not 1e-100 < singular[0] < 1e100:
        raise SpectralError(f"Features of size {singular[0]:.1g} are out of range. Rescale them.")
    train = Sample(basis * singular, labels)
    return Dataset(singular**2 / len(labels), labels @ basis / singular, train, test)
