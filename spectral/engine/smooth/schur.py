"""A block's covariances under noise that ties the modes by their sum, one number at each point.

That sum is solved for by its Schur complement. A sweep solves each mode by itself with that sum
held fixed. From how the sum responds to itself, a small system then foresees where it will end up,
and the sweep is repeated with it held there.
"""

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Array, Floats
from spectral.engine.collocation import algebra
from spectral.engine.collocation.entries import Entries
from spectral.engine.coupled import Coupled
from spectral.engine.radau import DEGREE
from spectral.engine.smooth.polynomials import FURTHER_SWEEPS, Equations, Polynomials


class Schur:
    def __init__(self, batch: Coupled, polynomials: Polynomials, entries: Entries) -> None:
        self.batch, self.polynomials, self.entries = batch, polynomials, entries
        layout = self.layout = polynomials.layout
        self.totals = layout.zeros(np.zeros(0), len(polynomials.patterns) + DEGREE, DEGREE)
        weights = layout.pack(batch.weights[:, : len(polynomials.patterns), None])
        moments = layout.zeros(weights, DEGREE)
        self.arrays = *polynomials.views[:2], layout.view(weights), layout.view(moments)
        self._no_sources = layout.view(layout.zeros(weights, len(polynomials.patterns)))[:0]

    def solve(self, equations: Equations, query: Array) -> None:
        """The powers are 1, λ, λ², and λ² times the mode's own share and times its count."""
        polynomials, trajectories, (tier, terms, *_) = (
            self.polynomials,
            len(self.polynomials.patterns),
            equations,
        )
        readers = self._readers(query)
        seen = rounded(readers[1][:, tier.entries[: tier.unknowns]])
        pushes = np.ascontiguousarray(rounded(terms[2, ..., -1]))
        own = [*rounded(terms[..., :-1]), pushes[..., None] * seen[:, None]]
        refine = polynomials.refiner(equations, np.array(own), seen, pushes, self.totals)
        given = *self.arrays, self._sources(), *map(self.layout.coefficients, readers)
        fill_levels = self.layout.bound(algebra.fill_levels, lambda _: given, 0)

        floors, totals = self.batch.floor + np.zeros((trajectories, DEGREE)), self.totals
        for sweep in range(2 + FURTHER_SWEEPS):
            fill_levels(self._by_point(floors))
            refine(range(sweep, sweep + 1), fresh=not sweep)
            if not sweep:
                responses = _summed(totals[:, trajectories:])
                echoes = np.linalg.solve(np.eye(DEGREE) - responses, responses)
            fill_levels(self._by_point(floors + _summed(totals[:, :trajectories]) @ echoes))
            refine(range(sweep, sweep + 1), repeated=True)
            if sweep and polynomials.converged:
                break
        if len(self.entries.covariance_tiers) > 1:
            fill_levels(self._by_point(floors))

    def _sources(self) -> Array:
        if (sources := self.batch.sources) is None:
            return self._no_sources
        return self.layout.view(self.layout.pack(sources[: len(self.polynomials.patterns), None]))

    def _readers(self, query: Array) -> Array:
        """[mean or variance, point, entry]: what gives each at the gradient's point."""
        size, (rows, columns) = query.shape[1], self.entries.upper
        readers = self.batch.precision.zeros(2, DEGREE, len(self.entries.rows))
        readers[0, :, :size] = query
        readers[1, :, size:] = query[:, rows] * query[:, columns] * (1.0 + (rows != columns))
        return readers

    def _by_point(self, table: Array) -> Array:
        return self.layout.numbers(table) if self.layout.compiled else table[..., None, None]


def _summed(packed: Floats) -> Floats:
    """[side, point], over all modes."""
    return np.reshape((packed @ np.ones(packed.shape[-1])).sum(axis=0), (-1, DEGREE))
