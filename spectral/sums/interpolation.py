"""Each mode's own terms, read off the polynomial through a few nodes around it."""

from itertools import pairwise

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.budget import Estimate
from spectral.refinement import Evaluation, Quantity
from spectral.sums import chebyshev, listed
from spectral.sums.chebyshev import NODES
from spectral.sums.pieces import FROM_ZERO, Nodes
from spectral.sums.total import Summand

_WIDTH = chebyshev.WIDTH / 8
"""A panel's error is that of its largest term, which its smallest has to afford too."""
_FEWEST_MODES = 4 * NODES
"""With fewer, a panel would save less than one that fails costs."""
_LEBESGUE = 2 / np.pi * np.log(NODES) + 1
"""Interpolation magnifies the nodes' errors by at most this."""


def interpolated(summand: Summand, modes: Nodes, rough_above: float) -> Quantity:
    """As `summand.at(modes)`, but quicker where they lie close together, up to `rough_above`."""
    smooth = np.where(modes.eigenvalues > rough_above, 0, modes.eigenvalues)
    order, edges = listed.grouped(smooth, _WIDTH)
    stretches = (order[start:stop] for start, stop in pairwise(edges))
    panels = [x for x in stretches if len(x) > _FEWEST_MODES and smooth[x[0]]]
    return _Interpolated(summand, modes, panels) if panels else summand.at(modes)


class _Panel:
    def __init__(self, modes: Nodes) -> None:
        self.offsets = None if (modes.offsets == FROM_ZERO).all() else modes.offsets
        self.modes, self.span = modes, chebyshev.Span.of(modes.eigenvalues)
        self.scales = {name: float(x.max()) or 1 for name, x in modes.weights.items()}
        directions = FROM_ZERO if self.offsets is None else listed.DIRECTIONS
        self.nodes = listed.nodes_in(self.span, directions, self.scales)

    def at_modes(self, terms: Estimate, summand: Summand) -> Floats:
        """[value or error, weight, output, mode], from the terms at its nodes."""
        values, errors = (x.reshape(*x.shape[:2], -1, NODES) for x in (terms.value, terms.error))
        bounds = _LEBESGUE * errors.max(axis=-1) + np.abs(values @ chebyshev.CHECKS).sum(axis=-1)
        each = chebyshev.interpolated(self.span.points(self.modes.eigenvalues), values)
        weights = listed.by_direction(self.modes.weights, self.offsets)
        found = np.empty((2, *each.shape[:2], each.shape[-1]))
        for row, name in enumerate(summand.weights):
            shares = weights[name] / self.scales[name]
            found[0, row] = (each[row, :, : len(shares)] * shares).sum(axis=1)
            found[1, row] = (bounds[row, :, : len(shares), None] * np.abs(shares)).sum(axis=1)
        return found


class _Interpolated(Quantity):
    """Level 0 interpolates. A mode for which that is not enough goes through the usual levels."""

    def __init__(self, summand: Summand, modes: Nodes, panels: list[Indices]) -> None:
        self.summand, self.modes, self.panels = summand, modes, panels
        self.exact, self.count = summand.at(modes), len(modes.eigenvalues)

    @np.errstate(over="ignore", invalid="ignore")
    def evaluate(self, items: Indices, level: int) -> Evaluation:
        if level:
            return self.exact.evaluate(items, level - 1)
        assert len(items) == self.count
        single = np.delete(items, np.concatenate(self.panels))
        panels = [_Panel(self.modes.select(index)) for index in self.panels]
        nodes = [self.modes.select(single), *(panel.nodes for panel in panels)]
        quantity = self.summand.at(Nodes.joined(nodes))
        found, work = quantity.evaluate(np.arange(quantity.count), 0)
        edges = np.cumsum([len(x.eigenvalues) for x in nodes[:-1]])
        own, *parts = np.split(np.array(found), edges, axis=-1)
        fields = np.zeros((*own.shape[:-1], self.count))
        fields[..., single] = own
        for index, panel, terms in zip(self.panels, panels, parts, strict=True):
            fields[:2, ..., index] = panel.at_modes(Estimate._make(terms), self.summand)
        return Evaluation(Estimate._make(fields).unless(~np.isfinite(fields[:2]).all(axis=0)), work)

    def level_above(self, level: int, count: int) -> int | None:
        higher = self.exact.level_above(level - 1, count) if level else 0
        return None if higher is None else higher + 1

    def size(self, estimate: Estimate, level: int) -> Floats:
        return self.exact.size(estimate, max(level - 1, 0))
