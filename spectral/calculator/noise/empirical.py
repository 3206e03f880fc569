"""Noise from a data set's own rows, which needs the covariance of every pair of modes.

Features are divided by √λ and errors multiplied by it. Each output's residual is one more
feature, whose error never changes, so that the noise is linear in the second moments. These are
summed over the outputs.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial

import numpy as np

from spectral import limits
from spectral.arrays import Array, Flags, Floats, Indices
from spectral.calculator.noise.base import Adjoint, Sampler
from spectral.calculator.noise.coupled import (
    CoupledNoise,
    CoupledSums,
    Variances,
    spectral_radius,
    variance_of,
)
from spectral.calculator.noise.draws import group_sizes, least_squares
from spectral.calculator.noise.pairs import layered_pairs
from spectral.calculator.noise.rows import moment_passes, occurrences, row_passes
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine.batch import Start
from spectral.engine.coupled import Feedback
from spectral.engine.gradients import adjoint
from spectral.engine.run import Repeated, Run
from spectral.errors import SpectralError
from spectral.model.dataset import Dataset, Sample, by_output
from spectral.refinement import Itemwise
from spectral.sums.pieces import Piece
from spectral.work import Work

_FEW_PAIRS = 600
"""Up to this many, a kernel holds the rows' fourth moments, and takes many steps in one call."""
_MOST_PAIRS = 4000
"""The fourth moments of so many take 128 MB."""
_NUMBERS_AT_ONCE = 2**22
"""It bounds the temporary arrays of the fourth moments."""


class Empirical(CoupledNoise):
    stepwise = True
    dataset: Dataset

    def variances(self, setup: Setup, run: Run, tested: bool) -> Variances:
        left, right = np.triu_indices(self._width)
        sums = [self._counted]
        if tested and (test := self.dataset.test):
            rows = test.features[:, : self._rank] / np.sqrt(self.dataset.eigenvalues)
            rows = np.pad(rows, [(0, 0), (0, self.outputs)])
            sums.append((rows.T @ rows / len(rows))[left, right] * occurrences(self._width))
        found = self._solved(setup, run, np.array(sums), by_mode=False)
        return Variances(variance_of(found), found.estimate.value[-1, :, 0], found.work)

    def variance_by_node(
        self, setup: Setup, pieces: Sequence[Piece]
    ) -> tuple[Floats, Sequence[Piece], Work]:
        found = self._solved(setup, setup.run, self._counted[None], by_mode=True)
        each = found.estimate.value[1:, -1, 0].reshape(-1, len(self._counted))
        return each[:, self._counted > 0].ravel(), pieces, found.work

    def enclosed(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        raise SpectralError(
            "digits cannot be proved under empirical noise, which rests on features that were "
            "rotated in floats. Leave digits out, or use another model of noise."
        )

    def gain(self, repeated: Repeated, *, roughly: bool = False) -> float:
        eigenvalues, rows = self.dataset.eigenvalues, self._rows[:, : self._rank]
        gains = repeated.gains(eigenvalues)
        if not np.isfinite(gains).all():
            return math.inf
        # No row's squared error is fed by more than the largest of them.
        if (bound := float(np.max(gains @ (rows**2).T))) < 1 and roughly:
            return bound
        worst = np.argsort(gains.sum(axis=1))[-3:]
        return max(self._largest_gain(repeated.rows([row])) for row in worst)

    def adjoint(self, setup: Setup) -> Adjoint:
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
        pairs = adjoint.Weighted(sides, ones, np.outer([0, 0, -1.0], ones), counted, mixing, held)
        return Adjoint.over(setup, adjoint.risk_and_gradient, [pairs], single=True)

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        return row_sampler(self.dataset.train, random)

    def _solved(self, setup: Setup, run: Run, sums: Floats, by_mode: bool) -> Itemwise:
        """`sums` has a row of weights on the pairs for each."""
        self._check_work(run.steps)
        sides, held = self._sides(run, *np.triu_indices(self._width))
        layers, mixing, through = len(held[0]) // sums.shape[1], None, None
        with ExitStack() as stack:
            if len(held[0]) <= _FEW_PAIRS:
                mixing = _between_layers(
                    self._between_pairs * occurrences(self._width)[:, None], layers
                )
            else:
                through = partial(_through_layers, stack.enter_context(self._passes(run)), layers)
            feedback = Feedback(1.0, own=-1.0, mixing=mixing, through=through, held=held)
            pairs = CoupledSums(
                setup, run, sides, feedback, np.tile(sums, layers).T, by_mode=by_mode
            )
            pairs.check_work("Use rademacher or additive noise.")
            return pairs.solved()

    def _passes(self, run: Run) -> AbstractContextManager[Callable[[Floats], Floats]]:
        """The fourth moments take about a quarter as many passes to sum as there are pairs."""
        pairs = len(self._counted)
        quicker = 2 * pairs**2 < self._rows.size * self._width
        if quicker and pairs <= min(4 * run.steps, _MOST_PAIRS):
            return moment_passes(self._between_pairs, self._width)
        return row_passes(self._rows)

    @cached_property
    def _counted(self) -> Floats:
        """1 for each pair that is a mode with itself."""
        left, right = np.triu_indices(self._width)
        return np.asarray(1.0 * ((left == right) & (left < self._rank)))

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

    def _sides(self, run: Run, *pair: Indices) -> tuple[list[Start], tuple[Flags, ...]]:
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
    def _between_pairs(self) -> Floats:
        return self._fourth_moments(*np.triu_indices(self._width))

    def _largest_gain(self, repeated: Repeated) -> float:
        """For a single row. A period has a covariance at each of its steps."""
        rows, steady = self._rows[:, : self._rank], repeated.pair_response(self.dataset.eigenvalues)

        def fed(covariance: Floats) -> Floats:
            errors = np.vecdot(rows @ covariance, rows)[:, None] / len(rows)
            return steady((rows.T * errors) @ rows - covariance)

        return spectral_radius(fed, np.tile(np.eye(self._rank), (repeated.period, 1, 1)))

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


def row_sampler(train: Sample, random: np.random.Generator) -> Sampler:
    features, labels = train.features, by_output(train.labels)

    def gradient(weights: Floats, batch: int | Indices) -> Floats:
        numbers = len(weights) * (features.shape[1] + labels.shape[1])
        if isinstance(batch, np.ndarray):
            parts = len(group_sizes(batch.shape[1], numbers))
            groups: Iterable[Indices] = np.array_split(batch, parts, axis=1)
        else:
            sizes = group_sizes(batch, numbers)
            groups = (random.integers(len(labels), size=(x, len(weights))).T for x in sizes)
        return least_squares(weights, ((features[rows], labels[rows]) for rows in groups))

    return gradient
