"""Panels of a listed spectrum: the modes' weights move onto Chebyshev nodes in log λ."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from spectral.model.spectra import Listed
from spectral.sums import chebyshev
from spectral.sums.chebyshev import NODES
from spectral.sums.pieces import Direct, Modes, Panel, Piece


def pieces(spectrum: Listed) -> list[Piece]:
    """The largest mode stays by itself, since it alone can show that a run overflows."""
    if spectrum.size <= 8 * NODES:
        return [Direct(spectrum)]
    ordered = _ascending(spectrum)
    values = ordered.eigenvalues
    first, last = int(np.searchsorted(values, 0, side="right")), ordered.size - 1
    if first >= last:
        return [Direct(ordered.part(last, last + 1))]
    low, high = math.log(values[first]), math.log(values[last - 1])
    count = math.ceil((high - low) / chebyshev.WIDTH)
    edges = np.searchsorted(values, np.exp(np.linspace(low, high, count + 1)[1:-1]))
    return _cover(ordered, [first, *edges.tolist(), last, last + 1])


class ListedPanel(Panel):
    """Ascending modes with positive eigenvalues."""

    spectrum: Listed
    size = NODES

    def __init__(self, spectrum: Listed) -> None:
        self.spectrum = spectrum
        modes = Direct(spectrum).nodes()
        low, high = float(modes.eigenvalues[0]), float(modes.eigenvalues[-1])
        half = math.log(high / low) / 2
        points = np.log(modes.eigenvalues / low) / (half or 1) - 1
        moments = chebyshev.moments(points, modes.weights)
        mass = moments[:, :1]
        self.rule = np.empty((2, NODES, 1 + chebyshev.CHECKS.shape[1]))
        self.rule[..., 0] = moments / np.where(mass > 0, mass, 1) @ chebyshev.COEFFICIENTS.T
        self.rule[..., 1:] = chebyshev.CHECKS
        eigenvalues = np.minimum(low * np.exp(half * (1 + chebyshev.POINTS)), high)
        self._nodes = Modes(eigenvalues, np.full(NODES, np.nan), mass.repeat(NODES, axis=1))

    def nodes(self) -> Modes:
        """A node stands for modes of many signals, so it has none of its own."""
        return self._nodes

    def refined(self) -> list[Piece]:
        return self._halves

    @cached_property
    def _halves(self) -> list[Piece]:
        values = self.spectrum.eigenvalues
        middle = int(np.searchsorted(values, math.sqrt(values[0]) * math.sqrt(values[-1])))
        if len(values) < 8 * NODES or not 0 < middle < len(values):
            return [Direct(self.spectrum)]
        return _cover(self.spectrum, [0, middle, len(values)])


def _cover(spectrum: Listed, edges: list[int]) -> list[Piece]:
    """A panel between each pair of edges, except that thin stretches are listed, and joined."""
    result: list[Piece] = []
    listed_from = edges[0]
    for start, stop in pairwise(edges):
        if stop - start > 3 * NODES // 2:
            result += [
                Direct(spectrum.part(listed_from, start)),
                ListedPanel(spectrum.part(start, stop)),
            ]
            listed_from = stop
    result.append(Direct(spectrum.part(listed_from, edges[-1])))
    return [piece for piece in result if piece.size]


def _ascending(spectrum: Listed) -> Listed:
    values = spectrum.eigenvalues
    if (values[1:] <= values[:-1]).all():
        return spectrum.select(slice(None, None, -1))
    return spectrum if (values[1:] >= values[:-1]).all() else spectrum.select(values.argsort())
