"""A spectrum in pieces. Each stands for its modes by a few nodes, or lists them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.model.spectra import Listed, Spectrum
from spectral.model.weights import Weight

FROM_ZERO = np.array([[-1.0], [1.0]])
"""The offsets of a mode that starts at w = 0."""


class Nodes(NamedTuple):
    """Points of a spectrum: real modes, or ones that stand for many."""

    eigenvalues: Floats
    signals: Floats
    """Those of one mode there, where that is known."""
    weights: Mapping[Weight, Floats]
    offsets: Floats
    """[2, node]: the first error and the optimum, in units of √(signal/λ)."""

    @classmethod
    def of(
        cls,
        eigenvalues: Floats,
        signals: Floats,
        weights: Mapping[Weight, Floats],
        offsets: Floats | None = None,
    ) -> "Nodes":
        plain = FROM_ZERO.repeat(len(eigenvalues), axis=1) if offsets is None else offsets
        return cls(eigenvalues, signals, weights, plain)

    @classmethod
    def joined(cls, parts: Sequence["Nodes"]) -> "Nodes":
        eigenvalues, signals, weights, offsets = zip(*parts, strict=True)
        named = {name: np.concatenate([x[name] for x in weights]) for name in weights[0]}
        return cls(
            np.concatenate(eigenvalues), np.concatenate(signals), named, np.concatenate(offsets, 1)
        )

    def select(self, index: slice | np.ndarray) -> "Nodes":
        weights = {name: values[index] for name, values in self.weights.items()}
        return Nodes(self.eigenvalues[index], self.signals[index], weights, self.offsets[:, index])


class Piece(ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes."""

    @abstractmethod
    def nodes(self) -> Nodes: ...


@dataclass(frozen=True, eq=False)
class Direct(Piece):
    """Modes taken one by one. Their terms are simply added."""

    spectrum: Spectrum

    @cached_property
    def size(self) -> int:
        return int(self.spectrum.size)

    def nodes(self) -> Nodes:
        if isinstance(listed := self.spectrum, Listed):
            return Nodes.of(
                listed.eigenvalues, listed.signals, listed.named_weights(), listed.offsets
            )
        law, index = listed, listed.indices()
        return Nodes.of(law.eigenvalue(index), law.signal(index), law.named_weights(index))

    def chunks(self, most: int) -> list["Direct"]:
        return [Direct(self.spectrum.part(i, i + most)) for i in range(0, self.size, most)]


class Few(Direct):
    """So few that their nodes are kept, for a search that comes back to them."""

    def nodes(self) -> Nodes:
        return self._nodes

    @cached_property
    def _nodes(self) -> Nodes:
        return super().nodes()


class Panel(Piece):
    """Many modes, summed from the terms at a few nodes."""

    rules: Mapping[Weight, Floats]
    """[row, node]. Row 0 turns the weighted terms into their sum, and each other measures error."""
    _nodes: Nodes

    @property
    def size(self) -> int:
        return len(self._nodes.eigenvalues)

    def nodes(self) -> Nodes:
        return self._nodes

    @abstractmethod
    def refined(self) -> list[Piece]:
        """Pieces for the same modes that do better."""


def rules_of(pieces: Sequence[Piece], weights: Sequence[Weight]) -> Floats:
    """[row, weight, node]: the rules of all these pieces side by side."""
    rows = max((len(x.rules[weights[0]]) for x in pieces if isinstance(x, Panel)), default=1)
    rules, first = np.zeros((rows, len(weights), sum(piece.size for piece in pieces))), 0
    rules[0] = 1
    for piece in pieces:
        own = slice(first, first := first + piece.size)
        if isinstance(piece, Panel):
            for place, rule in enumerate(map(piece.rules.__getitem__, weights)):
                rules[: len(rule), place, own] = rule
    return rules


def weighted_nodes(pieces: Sequence[Piece], *, reweighted: bool = False) -> Nodes:
    """All the nodes, with weights (some negative) under which their terms are simply added.

    If they are `reweighted`, a sum is off by about its error of quadrature.
    """
    nodes = Nodes.joined([piece.nodes() for piece in pieces])
    rules = rules_of(pieces, list(nodes.weights))
    factors = zip(nodes.weights.items(), rules.sum(axis=0) if reweighted else rules[0], strict=True)
    return nodes._replace(weights={name: values * x for (name, values), x in factors})
