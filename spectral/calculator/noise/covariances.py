"""What the covariances between modes add to a test loss, under independent features.

Such a covariance never feeds the sum that ties the modes. It is the product of the two first
errors times a smooth function of the two eigenvalues, so pairs of nodes stand for pairs of modes.
"""

from itertools import count

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from spectral import limits
from spectral.arrays import Floats, Indices
from spectral.calculator.nodes import amplified_above
from spectral.calculator.noise.coupled import CoupledSums
from spectral.calculator.noise.pairs import layered_pairs
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.run import Run
from spectral.engine.steps.coupled import Feedback
from spectral.errors import SpectralError
from spectral.sums import chebyshev
from spectral.sums.pieces import FROM_ZERO

_CHECKED_DEGREES = 4
_ADVICE = (
    "They are the pairs of modes on which the test loss depends. Leave out the test rows, or use "
    "additive noise or fewer steps."
)


class _Pairs(CoupledSums):
    scale: Floats

    def allowed(self, value: Floats, error: Floats, items: Indices) -> Floats:
        """The covariances may cancel, so their error counts against the whole loss."""
        return self.solver.tolerance / 4 * (np.abs(value) + self.scale[:, None])


def between_modes(setup: Setup, run: Run, diagonal: Floats) -> Floats:
    """By report. `diagonal` is what the modes' own variances add."""
    data = setup.problem.dataset
    assert data is not None and data.test is not None  # noqa: PT018
    rows = data.test.features[:, : data.rank] / np.sqrt(len(data.test.labels))
    offsets, alike = data.offsets, setup.spectrum.listed().offsets is None
    rough = amplified_above(run, data.eigenvalues.max()) if alike and setup.solver.compress else 0
    for halvings in count():
        eigenvalues, bases = _interpolation(data.eigenvalues, rough, chebyshev.WIDTH / 2**halvings)
        if len(eigenvalues) > limits.EMPIRICAL_MODES:
            raise SpectralError(
                f"{len(eigenvalues):,}² covariances are too many to follow. {_ADVICE}"
            )
        left, right = np.triu_indices(len(eigenvalues))
        if alike:
            start = Start.of(run, eigenvalues, FROM_ZERO.repeat(len(eigenvalues), axis=1))
            sides = [start.select(left), start.select(right)]
            squares = sum(_off_diagonal(rows * errors, bases) for errors in offsets[0].T)
        else:
            sides = layered_pairs(run, eigenvalues, offsets, 0 * eigenvalues, (left, right))
            squares = _off_diagonal(rows, bases)
        readout = np.asarray(squares)[:, left, right].T * np.where(left == right, 1, 2)[:, None]
        readout = np.resize(readout, (len(sides[0].eigenvalues), len(bases)))
        pairs = _Pairs(setup, run, sides, Feedback(1.0, own=1.0), readout)
        pairs.scale = diagonal + float(data.test.loss(data.start.ravel())) / 100
        (value, coarse), _ = pairs.settled(_ADVICE)
        with np.errstate(invalid="ignore"):
            if not (np.abs(value - coarse) > pairs.solver.tolerance / 4 * pairs.scale).any():
                break
    return np.asarray(value)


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
