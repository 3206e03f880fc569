"""Panels of a listed spectrum: the modes' weights move onto Chebyshev nodes in log λ."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from spectral.arrays import Floats, Indices
from spectral.model.spectra import Listed
from spectral.model.weights import Weight
from spectral.sums import chebyshev
from spectral.sums.chebyshev import NODES
from spectral.sums.pieces import FROM_ZERO, Direct, Nodes, Panel, Piece

_FEWEST_MODES = 3 * NODES // 2
"""Fewer are as quickly followed one by one."""
_MODES_AT_ONCE = 2**19
"""It bounds the temporary arrays."""
DIRECTIONS = np.array([[-1.0, 1, 0], [1, 0, 1]])
"""A mode's terms are quadratic in its two offsets, so those of three pairs give any other's."""


def pieces(spectrum: Listed, width: float) -> list[Piece]:
    """The largest mode stays by itself, since it alone can show that a run overflows."""
    if spectrum.size <= 8 * NODES:
        return [Direct(spectrum)]
    order, edges = grouped(spectrum.eigenvalues, width)
    # Only a test loss sees the modes with λ = 0.
    flat = (
        [] if spectrum.test is None or not edges[0] else [_Flat(spectrum.select(order[: edges[0]]))]
    )
    return [*_cover(spectrum, order, edges), *flat]


def grouped(eigenvalues: Floats, width: float) -> tuple[Indices, list[int]]:
    """An order of the modes, and the edges in it of panels this wide."""
    groups = _groups(eigenvalues, width)
    # On 16-bit keys a stable sort is a radix sort, so the cost is linear.
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups.take(order), prepend=np.int16(0)))
    return order, [*starts.tolist(), len(order)]


def _groups(eigenvalues: Floats, width: float) -> NDArray[np.int16]:
    """0 for zeros, then a number for each panel, and last the largest mode."""
    top = eigenvalues.argmax()
    with np.errstate(divide="ignore", invalid="ignore"):
        place = np.log(eigenvalues)
        place -= place[top]
    place /= width
    # Counted down from the top. No two floats are this many panels apart.
    last = math.ceil(1500 / width)
    groups = (np.fmax(place, -last, out=place) + last).astype(np.int16)
    groups[top] = last + 1
    return groups


class ListedPanel(Panel):
    """The modes at `index`, which have positive eigenvalues. It keeps no copy of them."""

    def __init__(self, spectrum: Listed, index: Indices) -> None:
        self._spectrum, self._index = spectrum, index
        span = chebyshev.Span.of(spectrum.eigenvalues.take(index))
        directions = FROM_ZERO if spectrum.offsets is None else DIRECTIONS
        count, sums, sizes = directions.shape[1], [], []
        for first in range(0, len(index), _MODES_AT_ONCE):
            modes = spectrum.select(index[first : first + _MODES_AT_ONCE])
            weights = by_direction(modes.named_weights(), modes.offsets)
            points = span.points(modes.eigenvalues)
            sums.append(chebyshev.moments(points, np.concatenate(list(weights.values()))))
            sizes.append([np.abs(rows).sum() for rows in weights.values()])
        moved, totals = iter(np.sum(sums, axis=0) @ chebyshev.COEFFICIENTS.T), np.sum(sizes, axis=0)
        checks = np.kron(np.eye(count), chebyshev.CHECKS.T) if count > 1 else chebyshev.CHECKS.T
        self.rules = {}
        for (name, rows), size in zip(weights.items(), totals, strict=True):
            rule = np.zeros((count, NODES))
            rule[: len(rows)] = [next(moved) / (size or 1) for _ in rows]
            self.rules[name] = np.vstack([rule.ravel(), checks])
        self._nodes = nodes_in(span, directions, dict(zip(weights, totals, strict=True)))

    def refined(self) -> list[Piece]:
        return self._halves

    @cached_property
    def _halves(self) -> list[Piece]:
        spectrum, index = self._spectrum, self._index
        lower = spectrum.eigenvalues[index] < np.sqrt(self._nodes.eigenvalues[[0, -1]]).prod()
        count = int(np.count_nonzero(lower))
        if len(index) < 8 * NODES or not 0 < count < len(index):
            return [Direct(spectrum.select(index))]
        return _cover(
            spectrum, np.concatenate([index[lower], index[~lower]]), [0, count, len(index)]
        )


class _Flat(Panel):
    """Modes with λ = 0. They share their terms, so a node for each direction sums them exactly."""

    def __init__(self, modes: Listed) -> None:
        self._modes, directions = modes, FROM_ZERO if modes.offsets is None else DIRECTIONS
        zeros, sizes, self.rules = np.zeros(directions.shape[1]), {}, {}
        for name, rows in by_direction(modes.named_weights(), modes.offsets).items():
            size = np.abs(rows).sum()
            rule = np.pad(rows.sum(axis=1), (0, len(zeros) - len(rows))) / (size or 1)
            sizes[name], self.rules[name] = zeros + size, rule[None]
        self._nodes = Nodes(zeros, zeros, sizes, directions)

    def refined(self) -> list[Piece]:
        return [Direct(self._modes)]


def nodes_in(span: chebyshev.Span, directions: Floats, weights: Mapping[Weight, float]) -> Nodes:
    """For each direction in turn. A node stands for modes of many signals, so it has none."""
    eigenvalues = np.tile(span.nodes, directions.shape[1])
    named = {name: np.full_like(eigenvalues, x) for name, x in weights.items()}
    return Nodes(eigenvalues, eigenvalues * np.nan, named, directions.repeat(NODES, axis=1))


def by_direction(named: Mapping[Weight, Floats], offsets: Floats | None) -> dict[Weight, Floats]:
    """[direction, mode]. A weight of variances, which no start changes, needs only the first."""
    weights = {name: values[None] for name, values in named.items()}
    if offsets is None:
        return weights
    a, b = offsets
    shares = np.array([-a * b, a * (a + b), b * (a + b)])
    return {name: x * shares if name.of_means else x for name, x in weights.items()}


def _cover(spectrum: Listed, order: Indices, edges: list[int]) -> list[Piece]:
    """A panel between each pair of edges in `order`, except that thin stretches are listed."""
    stretches = [order[start:stop] for start, stop in pairwise(edges)]
    thin = [index for index in stretches if len(index) <= _FEWEST_MODES]
    panels = [ListedPanel(spectrum, index) for index in stretches if len(index) > _FEWEST_MODES]
    return [*panels, Direct(spectrum.select(np.concatenate([order[:0], *thin])))]
