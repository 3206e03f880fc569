"""Noise from a data set's own rows, which needs the covariance of every pair of modes.

Features are divided by √λ and errors multiplied by it. The residual of the labels is one more
feature, whose error never changes, so that the noise is linear in the second moments.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from spectral import limits
from spectral.arrays import Flags, Floats, Indices
from spectral.calculator.noise.base import Noise, Sampler, Variances, least_squares
from spectral.calculator.noise.coupled import CoupledSums
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine.batch import Start
from spectral.engine.frozen import Frozen
from spectral.engine.gradients.adjoint import Weighted
from spectral.engine.run import Run
from spectral.engine.steps.coupled import Feedback
from spectral.errors import SpectralError
from spectral.model.data import Dataset
from spectral.sums.pieces import Direct

_FEW_PAIRS = 600
"""Up to this many, the rows' fourth moments are summed once, in place of a pass at every step."""
_NUMBERS_AT_ONCE = 2**22


class Empirical(Noise):
    name, stepwise = "empirical", True
    dataset: Dataset

    def variances(self, setup: Setup, run: Run, *, by_mode: bool = False) -> Variances:
        self._check_work(run.steps)
        left, right = np.triu_indices(self._rank + 1)
        readout = [(left == right) & (left < self._rank)]
        if test := self.dataset.test:
            rows = np.pad(test.features / np.sqrt(self.dataset.eigenvalues), [(0, 0), (0, 1)])
            readout.append((rows.T @ rows / len(rows))[left, right] * np.where(left == right, 1, 2))
        sides, held = self._sides(setup, run, left, right)
        few = len(left) <= _FEW_PAIRS
        mixing, through = (self._mixing, None) if few else (None, self._through_rows)
        feedback = Feedback(1.0, own=-1.0, mixing=mixing, through=through, held=held)
        sums = CoupledSums(setup, run, sides, feedback, np.array(readout, dtype=np.float64).T)
        value, error = sums.settled("Use rademacher or additive noise.")
        each = sums.by_mode[readout[0]]
        return Variances(np.maximum(value[0], 0), error[0], value[-1], np.maximum(each, 0))

    def gain(self, frozen: Frozen, *, roughly: bool = False) -> float:
        eigenvalues, rows = self.dataset.eigenvalues, self._rows[:, :-1]
        gains = frozen.gains(eigenvalues)
        if not np.isfinite(gains).all():
            return math.inf
        # No row's squared error is fed by more than the largest of them.
        if (bound := float(np.max(gains @ (rows**2).T))) < 1 and roughly:
            return bound
        worst = np.argsort(gains.sum(axis=1))[-3:]
        return max(self._largest_gain(frozen.rows([row]).pair_gains(eigenvalues)) for row in worst)

    def weighted(self, setup: Setup) -> list[Weighted]:
        self._check_work(setup.run.steps)
        if self._rank > limits.GRADIENT_RANK:
            raise SpectralError(
                f"A gradient under empirical noise is limited to {limits.GRADIENT_RANK} modes. "
                "Optimise under rademacher noise, the nearest model, and check under this one."
            )
        left, right = np.indices((self._rank + 1,) * 2).reshape(2, -1)
        sides, held = self._sides(setup, setup.run, left, right)
        levels = np.outer([0, 0, -1.0], np.ones(len(left)))
        counted, mixing = (left == right) & ~held[0], self._fourth_moments(left, right)
        return [Weighted(sides, np.ones(len(left)), levels, counted, mixing, held)]

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        features, labels = self.dataset.train

        def gradient(weights: Floats, batch: int | Indices) -> Floats:
            given = iter(batch.T) if isinstance(batch, np.ndarray) else None

            def example(runs: int) -> tuple[Floats, Floats]:
                rows = next(given) if given else random.integers(len(labels), size=runs)
                return features[rows], labels[rows]

            size = batch.shape[1] if isinstance(batch, np.ndarray) else batch
            return least_squares(example)(weights, size)

        return gradient

    @property
    def _rank(self) -> int:
        return len(self.dataset.eigenvalues)

    @cached_property
    def _residual(self) -> float:
        return math.sqrt(2 * self.dataset.loss_floor)

    @cached_property
    def _rows(self) -> Floats:
        if self._rank > limits.EMPIRICAL_MODES:
            raise SpectralError(
                f"Empirical noise is limited to {limits.EMPIRICAL_MODES:,} modes. Use rademacher."
            )
        features = self.dataset.train.features / np.sqrt(self.dataset.eigenvalues)
        return np.column_stack([features, -self.dataset.residuals / (self._residual or 1)])

    def _sides(self, setup: Setup, run: Run, *pair: Indices) -> tuple[list[Start], tuple[Any, ...]]:
        """The modes on each side of these pairs, and which of them are the residual."""
        modes = Direct(setup.spectrum).nodes()
        errors = modes.offsets * (np.sqrt(modes.eigenvalues) * setup.spectrum.listed().target)
        offsets = np.column_stack([errors, [self._residual, -self._residual]])
        start = Start.of(run, np.append(modes.eigenvalues, 0), offsets)
        return [start.select(side) for side in pair], tuple(side == self._rank for side in pair)

    def _fourth_moments(self, left: Indices, right: Indices) -> Floats:
        total, height = np.zeros((len(left),) * 2), max(_NUMBERS_AT_ONCE // len(left), 1)
        for first in range(0, len(self._rows), height):
            rows = self._rows[first : first + height]
            products = rows[:, left] * rows[:, right]
            total += products.T @ products
        return total / len(self._rows)

    @cached_property
    def _mixing(self) -> Floats:
        left, right = np.triu_indices(self._rank + 1)
        return self._fourth_moments(left, right) * np.where(left == right, 1, 2)[:, None]

    @cached_property
    def _upper(self) -> Flags:
        return np.ascontiguousarray(np.tri(self._rank + 1, dtype=bool).T)

    def _through_rows(self, moments: Floats) -> Floats:
        upper = self._upper
        square = np.zeros(upper.shape)
        square[upper] = square.T[upper] = moments
        return np.asarray(_weighted_by_errors(self._rows, square)[upper])

    def _largest_gain(self, settled: Floats) -> float:
        from scipy.sparse.linalg import LinearOperator, eigs

        rows, rank = self._rows[:, :-1], self._rank

        # The added identity and two spare entries meet ARPACK's needs when the map is 0 or tiny.
        def shifted(flat: Floats) -> Floats:
            covariance = flat[:-2].reshape(rank, rank)
            fed = settled * (_weighted_by_errors(rows, covariance, signed=True) - covariance)
            return np.asarray(flat + np.append(fed, [0.0, 0.0]))

        operator = LinearOperator((rank**2 + 2,) * 2, shifted, dtype=np.float64)
        start = np.r_[np.eye(rank).ravel(), 1, 0]
        (largest,) = eigs(operator, k=1, which="LR", v0=start, tol=1e-10, return_eigenvectors=False)
        return float(largest.real) - 1

    def _check_work(self, steps: int) -> None:
        pairs = (self._rank + 1) * (self._rank + 2) // 2
        by_step = pairs**2 if pairs <= _FEW_PAIRS else self._rank * self._rows.size
        if steps > (most := min(limits.EMPIRICAL_STEPS, limits.EMPIRICAL_WORK // by_step)):
            raise SpectralError(
                f"Empirical noise goes step by step. At this size the limit is {count_text(most)} "
                f"steps, and {count_text(steps)} are too many. Use rademacher or additive noise, "
                "which reach 2^64 steps."
            )


def _weighted_by_errors(rows: Floats, moments: Floats, *, signed: bool = False) -> Floats:
    """The mean of x·xᵀ times the row's squared error xᵀ·moments·x."""
    errors = np.vecdot(rows @ moments, rows) / len(rows)
    if signed:
        return np.asarray((rows.T * errors) @ rows)
    scaled = rows * np.sqrt(np.abs(errors))[:, None]  # a product with itself takes half the work
    return np.asarray(scaled.T @ scaled)
