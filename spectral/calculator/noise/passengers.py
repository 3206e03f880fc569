"""The test loss's variance under noise that ties the modes by their sum.

A true mode's variance is just read with the factor τ/λ. A node of a panel has no such factor, as
its variance comes partly from its count and partly from its signal, whose modes differ in τ. Nor
has a flat mode. Each of those gets a passenger: a copy with the test loss's weights, which feels
the same noise, and is scaled down so far that it adds nothing to it.
"""

from collections.abc import Sequence

import numpy as np

from spectral.calculator.setup import Setup
from spectral.calculator.terms import for_engine, lifted
from spectral.model.weights import COUNT, NOISE, SIGNAL, TEST_COUNT, TEST_NOISE, TEST_SIGNAL
from spectral.sums.pieces import Nodes, Panel, Piece, weighted_nodes

_LIGHT = 2.0**-120
"""About the share by which the passengers' own noise changes the test loss."""


class Passengers:
    def __init__(self, setup: Setup, pieces: Sequence[Piece]) -> None:
        self.setup, nodes = setup, weighted_nodes(pieces)
        fed = TEST_NOISE if setup.spectrum.noise is None else TEST_COUNT
        self.seats = {SIGNAL: TEST_SIGNAL, COUNT: fed, NOISE: TEST_NOISE}
        """For each weight of a node, the one that its passenger has in that place."""
        eigenvalues, counts = lifted(setup, nodes.eigenvalues), nodes.weights[COUNT]
        in_panel = np.repeat([isinstance(x, Panel) for x in pieces], [x.size for x in pieces])
        self.carried = in_panel | (eigenvalues > nodes.eigenvalues)
        top, trace = setup.problem.largest_eigenvalue or 1, np.abs(nodes.weights[fed]).sum()
        self.scale = _LIGHT * min(top * top / (trace or 1), 1 / _LIGHT)
        read = ~self.carried & (counts > 0)
        factors = nodes.weights[fed] / eigenvalues**2 / np.where(read, counts, np.inf)
        self.readout = np.r_[factors, np.full(self.carried.sum(), 1 / self.scale)]
        """What turns the variances of the nodes, and then the passengers, into the test loss's."""

    def of(self, nodes: Nodes, like: Nodes) -> Nodes:
        """Those of these nodes, with the weights that `like` has."""
        seats = {name: self.seats[name] for name in like.weights}
        copies = for_engine(self.setup, nodes.select(self.carried), list(seats.values()))
        weights = {name: self.scale * copies.weights[own] for name, own in seats.items()}
        return copies._replace(weights=weights)
