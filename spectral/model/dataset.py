"""Least squares in the eigenbasis of its Hessian, with one output or several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.model.eigenvalues import Given, checked_spectrum


def by_output(values: Floats) -> Floats:
    """With a column for each output, even if there is only one."""
    return values if values.ndim == 2 else values[:, None]


class Sample(NamedTuple):
    """Rows of features with their labels, which are [row] or [row, output]."""

    features: Floats
    labels: Floats

    def loss(self, weights: Floats) -> Floats:
        """Half the mean squared error, summed over the outputs.

        The last axis of `weights` is [feature, output] flattened. Any further entries are unused.
        """
        labels, width = by_output(self.labels), self.features.shape[1]
        matrices = weights.reshape(*weights.shape[:-1], -1, labels.shape[1])[..., :width, :]
        errors = np.tensordot(matrices, self.features, (-2, 1)) - labels.T
        return np.asarray(np.mean(errors**2, axis=-1).sum(axis=-1) / 2)


class Rows(NamedTuple):
    """The data in the coordinates that they were given in."""

    train: Sample
    test: Sample | None
    basis: Floats
    """[mode, feature]."""
    start: Floats
    """[feature, output]."""
    deviation: float
    intercept: bool
    """Whether the last feature is one that `from_data` added."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features in the eigenbasis, so that featuresᵀ·features/n = diag(eigenvalues).

    A direction is a mode or, after the modes, one that only test rows reach. No gradient moves
    those, so they are kept only where the start is not zero.
    """

    eigenvalues: Floats
    target: Floats
    """[mode, output]."""
    train: Sample
    test: Sample | None
    """It has a feature for each direction."""
    start: Floats
    """[direction, output]: the mean of the first weights."""
    deviations: Floats
    """[direction]: their standard deviation."""
    rows: Rows | None = None
    """None for a kernel and after a preconditioner, which leave no such coordinates."""

    @property
    def rank(self) -> int:
        return len(self.eigenvalues)

    @property
    def outputs(self) -> int:
        return int(self.target.shape[1])

    @property
    def step_cost(self) -> int:
        """Of empirical noise: rows × rank²."""
        return int(self.train.features.size * self.rank)

    @cached_property
    def loss_floor(self) -> float:
        return float(self.train.loss(self.target.ravel()))

    @cached_property
    def test_squares(self) -> Floats:
        """Each direction's mean square on the test rows."""
        assert self.test is not None
        return np.asarray(np.mean(self.test.features**2, axis=0))

    @property
    def test_weights(self) -> Floats:
        """What a unit of each mode's training variance adds to the test loss."""
        return self.test_squares[: self.rank] / self.eigenvalues

    @property
    def residuals(self) -> Floats:
        """[row, output]: the part of the labels that no mode can fit."""
        return by_output(self.train.labels) - self.train.features @ self.target

    @property
    def offsets(self) -> Floats:
        """[first error or optimum, mode, output]."""
        return np.array([self.start[: self.rank] - self.target, self.target])

    def in_every_direction(self, by_mode: Floats) -> Floats:
        """With zeros for the directions that are not modes."""
        rest = np.zeros((len(self.start) - self.rank, *by_mode.shape[1:]))
        return np.concatenate([by_mode, rest])

    def spectrum(self) -> Given:
        """Each mode counts once for each output, with their second moments of start and optimum.

        What of the start is not in proportion to the optimum then acts as a random start does.
        """
        start, spread = self.start[: self.rank], self.deviations[: self.rank]
        optimum, first = self.target[:, 0], start[:, 0]
        if self.outputs > 1:
            optimum = root_mean_square(self.target)
            unit = self.target / np.where(optimum, optimum, 1)[:, None]
            first = np.mean(start * unit, axis=1)
            spread = np.hypot(spread, root_mean_square(start - first[:, None] * unit))
        counts = np.full(self.rank, float(self.outputs))
        moved = first.any() or spread.any()
        given = checked_spectrum(self.eigenvalues, optimum, counts, None, first if moved else None)
        return given._replace(spread=spread if spread.any() else None)

    def with_loss_times(self, factor: float) -> "Dataset":
        """The weights keep their meaning."""
        if factor == 1:
            return self
        root = np.sqrt(factor)

        def scaled(data: "Dataset | Rows") -> dict[str, Any]:
            samples = {"train": data.train, "test": data.test}
            return {k: x and Sample(x.features * root, x.labels * root) for k, x in samples.items()}

        rows = self.rows and self.rows._replace(**scaled(self.rows))
        return replace(self, eigenvalues=self.eigenvalues * factor, rows=rows, **scaled(self))

    def preconditioned(self, power: float) -> "Dataset":
        """In the coordinates in which a plain gradient is the old one times H^−power."""
        scales = np.ones(len(self.start))
        scales[: self.rank] = own = self.eigenvalues ** (power / 2)
        return Dataset(
            self.eigenvalues ** (1 - power),
            self.target * own[:, None],
            self.train._replace(features=self.train.features / own),
            self.test and self.test._replace(features=self.test.features / scales),
            self.start * scales[:, None],
            self.deviations * scales,
        )


def root_mean_square(values: Floats) -> Floats:
    """Of each row, without overflow."""
    return np.asarray(np.hypot.reduce(np.abs(values), axis=1) / np.sqrt(values.shape[1]))
