"""Noise from a data set's own rows, which needs the covariance of every pair of modes.

Features are divided by √λ and errors multiplied by it. Each output's residual is one more
feature, whose error never changes, so that the noise is linear in the second moments. These are
summed over the outputs.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

import numpy as np

from spectral import limits
from spectral.arrays import Floats, Indices
from spectral.calculator.noise.base import Noise, Sampler, Variances, least_squares
from spectral.calculator.noise.coupled import CoupledSums
from spectral.calculator.noise.pairs import layered_pairs
from spectral.calculator.noise.rows import row_passes
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine.batch import Start
from spectral.engine.cycles import Cycles
from spectral.engine.frozen import Frozen
from spectral.engine.gradients.adjoint import Weighted
from spectral.engine.run import Run
from spectral.engine.steps.coupled import Feedback
from spectral.errors import SpectralError
from spectral.model.dataset import Dataset, by_output
from spectral.sums.pieces import Piece

_FEW_PAIRS = 600
"""Up to this many, the rows' fourth moments are summed once, in place of a pass at every step."""
_NUMBERS_AT_ONCE = 2**22
_SAMPLED_AT_ONCE = 2**18


class Empirical(Noise):
    name, stepwise = "empirical", True
    dataset: Dataset

    def variances(self, setup: Setup, run: Run, *, by_mode: Sequence[Piece] = ()) -> Variances:
        self._check_work(run.steps)
        left, right = np.triu_indices(self._width)
        readout = [(left == right) & (left < self._rank)]
        if test := self.dataset.test:
            rows = test.features[:, : self._rank] / np.sqrt(self.dataset.eigenvalues)
            rows = np.pad(rows, [(0, 0), (0, self.outputs)])
            readout.append((rows.T @ rows / len(rows))[left, right] * np.where(left == right, 1, 2))
        sides, held = self._sides(run, left, right)
        layers = len(held[0]) // len(left)
        feedback = Feedback(1.0, own=-1.0, held=held)
        with ExitStack() as stack:
            if layers * len(left) <= _FEW_PAIRS:
                feedback = feedback._replace(mixing=_between_layers(self._mixing, layers))
            else:
                passes = stack.enter_context(row_passes(self._rows))
                feedback = feedback._replace(through=partial(_through_layers, passes, layers))
            weights = np.tile(1.0 * np.array(readout), layers).T
            sums = CoupledSums(setup, run, sides, feedback, weights)
            value, error = sums.settled("Use rademacher or additive noise.")
        each = sums.by_mode[np.tile(readout[0], layers)]
        return Variances(np.maximum(value[0], 0), error[0], value[-1], each)

    def gain(self, frozen: Frozen | Cycles, *, roughly: bool = False) -> float:
        eigenvalues, rows = self.dataset.eigenvalues, self._rows[:, : self._rank]
        gains = frozen.gains(eigenvalues)
        if not np.isfinite(gains).all():
            return math.inf
        # No row's squared error is fed by more than the largest of them.
        if (bound := float(np.max(gains @ (rows**2).T))) < 1 and roughly:
            return bound
        worst = np.argsort(gains.sum(axis=1))[-3:]
        return max(self._largest_gain(frozen.rows([row])) for row in worst)

    def weighted(self, setup: Setup) -> list[Weighted]:
        self._check_work(setup.run.steps)
        if self._width - 1 > limits.GRADIENT_RANK:
            raise SpectralError(
                f"A gradient under empirical noise is limited to {limits.GRADIENT_RANK} modes, "
                "less one for each further output. "
                "Optimise under rademacher noise, the nearest model, and check under this one."
            )
        left, right = np.indices((self._width,) * 2).reshape(2, -1)
        sides, held = self._sides(setup.run, left, right)
        ones, layers = np.ones(len(held[0])), len(held[0]) // len(left)
        counted = np.tile(left == right, layers) & ~held[0]
        mixing = _between_layers(self._fourth_moments(left, right), layers)
        return [Weighted(sides, ones, np.outer([0, 0, -1.0], ones), counted, mixing, held)]

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        features, labels = self.dataset.train.features, by_output(self.dataset.train.labels)

        def gradient(weights: Floats, batch: int | Indices) -> Floats:
            most = max(_SAMPLED_AT_ONCE // (len(weights) * self._width), 1)
            if isinstance(batch, np.ndarray):
                groups = (batch[:, x : x + most] for x in range(0, batch.shape[1], most))
            else:
                sizes = (min(most, batch - x) for x in range(0, batch, most))
                groups = (random.integers(len(labels), size=(x, len(weights))).T for x in sizes)
            return least_squares(weights, ((features[rows], labels[rows]) for rows in groups))

        return gradient

    @property
    def _rank(self) -> int:
        return self.dataset.rank

    @property
    def _width(self) -> int:
        """The features, residuals included."""
        return self._rank + self.outputs

    @cached_property
    def _residual(self) -> float:
        return math.sqrt(2 * self.dataset.loss_floor)

    @cached_property
    def _rows(self) -> Floats:
        checked_modes(self.dataset)
        features = self.dataset.train.features / np.sqrt(self.dataset.eigenvalues)
        return np.column_stack([features, -self.dataset.residuals / (self._residual or 1)])

    def _sides(self, run: Run, *pair: Indices) -> tuple[list[Start], tuple[Any, ...]]:
        """The modes on each side of these pairs, in layers, and which of them are residuals."""
        data, roots, rest = self.dataset, np.sqrt(self.dataset.eigenvalues), (0, self.outputs)
        residuals = np.multiply.outer([self._residual, -self._residual], np.eye(self.outputs))
        offsets = np.hstack([data.offsets * roots[:, None], residuals])
        deviations = np.pad(data.deviations[: self._rank] * roots * math.sqrt(self.outputs), rest)
        sides = layered_pairs(run, np.pad(data.eigenvalues, rest), offsets, deviations, pair)
        return sides, tuple(np.resize(x >= self._rank, len(sides[0].eigenvalues)) for x in pair)

    def _fourth_moments(self, left: Indices, right: Indices) -> Floats:
        total, height = np.zeros((len(left),) * 2), max(_NUMBERS_AT_ONCE // len(left), 1)
        for first in range(0, len(self._rows), height):
            rows = self._rows[first : first + height]
            products = rows[:, left] * rows[:, right]
            total += products.T @ products
        return total / len(self._rows)

    @cached_property
    def _mixing(self) -> Floats:
        left, right = np.triu_indices(self._width)
        return self._fourth_moments(left, right) * np.where(left == right, 1, 2)[:, None]

    def _largest_gain(self, frozen: Frozen | Cycles) -> float:
        """For a single row. A period has a covariance at each of its steps."""
        from scipy.sparse.linalg import LinearOperator, eigs

        rows, rank, eigenvalues = self._rows[:, : self._rank], self._rank, self.dataset.eigenvalues
        settled: Callable[[Floats], Floats]
        if isinstance(frozen, Cycles):
            pairs = eigenvalues.repeat(rank), np.tile(eigenvalues, rank)
            phases, settled = len(frozen.push), frozen.response(*pairs)
        else:
            phases, settled = 1, partial(np.multiply, frozen.pair_gains(eigenvalues).ravel())

        # The added identity and two spare entries meet ARPACK's needs when the map is 0 or tiny.
        def shifted(flat: Floats) -> Floats:
            covariance = flat[:-2].reshape(phases, rank, rank)
            errors = np.vecdot(rows @ covariance, rows)[:, None] / len(rows)
            fed = settled(((rows.T * errors) @ rows - covariance).reshape(phases, 1, -1))
            return np.asarray(flat + np.append(fed, [0.0, 0.0]))

        operator = LinearOperator((phases * rank**2 + 2,) * 2, shifted, dtype=np.float64)
        start = np.r_[np.tile(np.eye(rank).ravel(), phases), 1, 0]
        (largest,) = eigs(operator, k=1, which="LR", v0=start, tol=1e-10, return_eigenvectors=False)
        return float(largest.real) - 1

    def _check_work(self, steps: int) -> None:
        pairs = self._width * (self._width + 1) // 2
        by_step = pairs**2 if pairs <= _FEW_PAIRS else (self._width - 1) * self._rows.size
        if steps > (most := min(limits.EMPIRICAL_STEPS, limits.EMPIRICAL_WORK // by_step)):
            raise SpectralError(
                f"Empirical noise goes step by step. At this size the limit is {count_text(most)} "
                f"steps, and {count_text(steps)} are too many. Use rademacher or additive noise, "
                "which reach 2^64 steps."
            )


def checked_modes(data: Dataset) -> int:
    """Each further output counts as one."""
    if (modes := data.rank + data.outputs - 1) > limits.EMPIRICAL_MODES:
        raise SpectralError(
            f"Empirical noise is limited to {limits.EMPIRICAL_MODES:,} modes, less one for "
            "each further output. Use rademacher."
        )
    return modes


def _between_layers(mixing: Floats, layers: int) -> Floats:
    """The layers' moments add up, and they share the noise."""
    return np.tile(mixing / layers, (layers, layers))


def _through_layers(passes: Callable[[Floats], Floats], layers: int, moments: Floats) -> Floats:
    return np.tile(passes(moments.reshape(layers, -1).sum(axis=0) / layers), layers)
