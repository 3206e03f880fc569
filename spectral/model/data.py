"""Least squares on a data set, turned into the eigenbasis of its Hessian."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits, progress
from spectral.arrays import ROUNDOFF, Floats
from spectral.errors import SpectralError
from spectral.model.dataset import Dataset, Rows, Sample, by_output, root_mean_square
from spectral.model.eigenvalues import symmetric_matrix

KERNELS = ("linear", "ntk")
LOSSES = {"half-mse": 0.5, "mse": 1.0}
"""The factor on the mean of the squared errors, over rows and outputs."""
_SINGLE_ROUNDOFF = 2.0**-24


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


def standardised(train: ArrayLike, test: ArrayLike | None) -> tuple[Floats, Floats | None]:
    """Less the training rows' mean, over their deviation. A constant feature is only centred."""
    rows = checks.array("X", train, ndim=2)
    if not rows.size:
        raise SpectralError("X is empty. Give at least one row and one feature.")
    centre = np.where(np.ptp(rows, axis=0), rows.mean(axis=0), rows[0])
    deviations = root_mean_square((rows - centre).T)
    deviations[deviations == 0] = 1
    others = None if test is None else checks.array("X_test", test, ndim=2)
    if others is not None and others.shape[1] != len(centre):
        raise SpectralError(f"X_test must have {len(centre):,} columns, not {others.shape[1]:,}.")
    return (rows - centre) / deviations, None if others is None else (others - centre) / deviations


def untracked(values: Any) -> Any:
    """A torch tensor as an array, wherever it lives and whether or not it requires grad."""
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu().to_dense()
    return (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()


def _vector_or_matrix(name: str, values: Any) -> Floats:
    values = untracked(values)
    shape = getattr(values, "shape", None) or np.asarray(values, dtype=object).shape
    return checks.array(name, values, ndim=2 if len(shape) > 1 else 1)


def checked_sample(x: ArrayLike, y: ArrayLike, names: tuple[str, str] = ("X", "y")) -> Sample:
    features = checks.array(names[0], untracked(x), ndim=2)
    labels = _vector_or_matrix(names[1], y)
    if labels.shape in ((len(features), 1), (1, len(features))):
        labels = labels.ravel()
    if len(features) != len(labels) or not features.size or not labels.size:
        found = f"{len(labels):,} labels" if labels.ndim == 1 else f"shape {labels.shape}"
        raise SpectralError(
            f"{names[0]} has shape {features.shape} and {names[1]} has {found}. "
            "Give one row for each label, and at least one."
        )
    return Sample(features, labels)


def checked_test(
    x: ArrayLike | None, y: ArrayLike | None, name: str, train: Sample
) -> Sample | None:
    if x is None and y is None:
        return None
    if x is None or y is None:
        raise SpectralError(f"Give {name} and y_test together.")
    test = checked_sample(x, y, (name, "y_test"))
    for title, *arrays in zip((name, "y_test"), train, test, strict=True):
        wanted, found = (by_output(array).shape[1] for array in arrays)
        if found != wanted:
            raise SpectralError(f"{title} must have {wanted:,} columns, not {found:,}.")
    return test


def checked_start(start: ArrayLike | None, train: Sample) -> Floats:
    """[feature, output]."""
    shape = train.features.shape[1], by_output(train.labels).shape[1]
    if start is None:
        return np.broadcast_to(0.0, shape)
    given = _vector_or_matrix("start", start)
    if by_output(given).shape != shape:
        raise SpectralError(
            f"start must have shape {shape}, not {given.shape}: a row for each feature, then one "
            "for any intercept, and a column for each output. torch's weight is the transpose."
        )
    return by_output(given)


def prepared(sample: Sample, unit_norm: bool, intercept: bool) -> Sample:
    rows = unit_rows(sample.features) if unit_norm else sample.features
    return sample._replace(features=np.c_[rows, np.ones(len(rows))] if intercept else rows)


def with_loss(dataset: Dataset, loss: str) -> Dataset:
    factor = LOSSES[checks.choice("loss", loss, LOSSES)]
    return dataset.with_loss_times(2 * factor / dataset.outputs)


def in_training_order(test: Any, train: Any, name: str = "X") -> Any:
    """Where both are DataFrames, the test columns are matched by name."""
    names, test_names = (list(getattr(table, "columns", [])) for table in (train, test))
    if not names or not test_names or names == test_names or (name == "y" and len(names) == 1):
        return test
    if set(names) != set(test_names):
        raise SpectralError(
            f"{name} and {name}_test name different columns. Give them the same, or pass arrays."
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
    train: Sample,
    test: Sample | None,
    kernel: str,
    roundoff: float,
    start: Floats,
    variance: float,
    intercept: bool,
) -> Dataset:
    """`start` is [feature, output], and `variance` that of each of its entries."""
    checks.choice("kernel", kernel, KERNELS)
    moved = bool(variance or start.any())
    if moved and kernel != "linear":
        raise SpectralError(
            f"The {kernel} kernel has no weight for each feature, so it takes no start or start "
            "variance. Subtract the first predictions from the labels instead."
        )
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
    directions = directions[kept]
    given = Rows(train, test, directions, start, float(np.sqrt(variance)), intercept)
    if test and moved:
        directions = np.vstack([directions, _reached_only_by(test.features, directions)])
    test = test and test._replace(features=test.features @ directions.T)
    dataset = _dataset(basis[:, kept], singular[kept], train.labels, test)
    deviations = np.full(len(directions), np.sqrt(variance))
    return replace(dataset, start=directions @ start, deviations=deviations, rows=given)


def _reached_only_by(rows: Floats, directions: Floats) -> Floats:
    """Orthonormal directions for the part of these rows that lies outside the given ones."""
    outside = rows
    for _ in range(2):  # the second pass removes what the first one's rounding left
        outside = outside - outside @ directions.T @ directions
    _, singular, found = np.linalg.svd(outside, full_matrices=False)
    return np.asarray(found[singular > 8 * ROUNDOFF * np.linalg.norm(rows)])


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
    target = (by_output(labels).T @ basis / singular).T
    start, deviations = np.zeros_like(target), np.zeros_like(singular)
    return Dataset(singular**2 / len(labels), target, train, test, start, deviations)
