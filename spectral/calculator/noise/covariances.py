"""What the covariances between modes add to a test loss, under independent features.

Such a covariance never feeds the sum that ties the modes. It is the product of the two first
errors times a smooth function of the two eigenvalues, so pairs of nodes stand for pairs of modes.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from spectral import limits
from spectral.arrays import Floats, Indices
from spectral.budget import COUPLED_TOLERANCE, Estimate
from spectral.calculator.noise.coupled import CoupledSums
from spectral.calculator.noise.pairs import layered_pairs
from spectral.calculator.panels import amplified_above
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.coupled import Feedback
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.refinement import Evaluation
from spectral.sums import chebyshev
from spectral.sums.pieces import FROM_ZERO

_CHECKED_DEGREES = chebyshev.CHECKS.shape[1]
ADVICE = (
    "They are the pairs of modes on which the test loss depends. Leave out the test rows, or use "
    "additive noise or fewer steps."
)


class BetweenModes(CoupledSums):
    """`diagonal` is what the modes' own variances add at each report. `width` is a panel's."""

    def __init__(
        self, setup: Setup, run: Run, diagonal: Floats, width: float = chebyshev.WIDTH
    ) -> None:
        self.setup, self.diagonal, self.width = setup, diagonal, width
        data = setup.problem.dataset
        assert data is not None and data.test is not None  # noqa: PT018
        self.first_loss = float(data.test.loss(data.start.ravel()))
        rows = data.test.features[:, : data.rank] / np.sqrt(len(data.test.labels))
        offsets, alike = data.offsets, setup.spectrum.listed().offsets is None
        compress = alike and setup.numerics.compress
        rough = amplified_above(run, data.eigenvalues.max()) if compress else 0
        eigenvalues, bases = _interpolation(data.eigenvalues, rough, width)
        if len(eigenvalues) > limits.EMPIRICAL_MODES:
            raise SpectralError(
                f"{len(eigenvalues):,}² covariances are too many to follow. {ADVICE}"
            )
        left, right = np.triu_indices(len(eigenvalues))
        if alike:
            start = Start.of(run, eigenvalues, FROM_ZERO.repeat(len(eigenvalues), axis=1))
            sides = [start.select(left), start.select(right)]
            squares = sum(_off_diagonal(rows * errors, bases) for errors in offsets[0].T)
        else:
            sides = layered_pairs(run, eigenvalues, offsets, 0 * eigenvalues, (left, right))
            squares = _off_diagonal(rows, bases)
        weights = np.asarray(squares)[:, left, right].T * np.where(left == right, 1, 2)[:, None]
        weights = np.resize(weights, (len(sides[0].eigenvalues), len(bases)))
        super().__init__(setup, run, sides, Feedback(1.0, own=1.0), weights)
        self.check_work(ADVICE)

    def evaluate(self, items: Indices, level: int) -> Evaluation:
        """The second sum is from a lower degree, and so shows the first one's error."""
        both, work = super().evaluate(items, level)
        quadrature = np.nan_to_num(np.abs(both.value[:1] - both.value[1:]))
        return Evaluation(both.map(lambda x: x[:1])._replace(quadrature=quadrature), work)

    def size(self, estimate: Estimate, level: int) -> Floats:
        """The covariances may cancel, so their error counts against the whole loss."""
        # The loss may have fallen far, so what its first value excuses ignores a looser tolerance.
        least = self.first_loss / 100 * (COUPLED_TOLERANCE / self.solver.budget.tolerance)
        return np.asarray(np.abs(estimate.value) + self.diagonal[:, None] + least)

    def on_more_nodes(self) -> "BetweenModes":
        return BetweenModes(self.setup, self.run, self.diagonal, self.width / 2)


def _off_diagonal(rows: Floats, bases: Floats) -> Floats:
    """rowsᵀ·rows without its diagonal, moved onto the nodes by each of the bases."""
    diagonal = np.sum(rows**2, axis=0)
    return np.array([(rows @ x).T @ (rows @ x) - (x.T * diagonal) @ x for x in bases])


def _interpolation(eigenvalues: Floats, rough: float, width: float) -> tuple[Floats, Floats]:
    """Nodes, and [2, mode, node] to interpolate from them, in full and to a lower degree."""
    logs = np.log(eigenvalues)
    panels = np.where(eigenvalues > rough, -1, (logs.max() - logs) // width)
    names, sizes = np.unique(panels, return_counts=True)
    names = names[(names >= 0) & (sizes > chebyshev.NODES)]
    single = np.flatnonzero(~np.isin(panels, names))
    nodes = [eigenvalues[single]]
    bases = np.zeros((2, len(eigenvalues), len(single) + len(names) * chebyshev.NODES))
    bases[:, single, np.arange(len(single))] = 1
    for name in names:
        own, first = panels == name, sum(map(len, nodes))
        low, half = logs[own].min(), np.ptp(logs[own]) / 2
        nodes.append(np.exp(low + half * (1 + chebyshev.POINTS)))
        values = chebvander((logs[own] - low) / (half or 1) - 1, chebyshev.NODES - 1)
        for basis, degrees in zip(bases, (slice(None), slice(-_CHECKED_DEGREES)), strict=True):
            basis[own, first : first + chebyshev.NODES] = (
                values[:, degrees] @ chebyshev.COEFFICIENTS.T[degrees]
            )
    return np.concatenate(nodes), bases
