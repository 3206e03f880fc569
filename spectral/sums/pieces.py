"""A spectrum in pieces. Each stands for its modes by a few nodes, or lists them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.model.spectra import Listed, Spectrum


class Modes(NamedTuple):
    """Points of a spectrum, real or standing for many.

    Every sum has two parts. The first weighs a point by `weights[0]`, which is signal, and the
    second by `weights[1]`, which is a count of modes.
    """

    eigenvalues: Floats
    signals: Floats
    weights: Floats

    def select(self, index: slice | np.ndarray) -> "Modes":
        return Modes(*(field[..., index] for field in self))


def concatenate(parts: Sequence[Modes]) -> Modes:
    return Modes(*(np.concatenate(fields, axis=-1) for fields in zip(*parts, strict=True)))


class Piece(ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes."""

    @abstractmethod
    def nodes(self) -> Modes: ...


@dataclass(frozen=True, eq=False)
class Direct(Piece):
    """Modes taken one by one. Their terms are simply added."""

    spectrum: Spectrum

    @property
    def size(self) -> int:
        return int(self.spectrum.size)

    def nodes(self) -> Modes:
        if isinstance(self.spectrum, Listed):
            eigenvalues, signals = self.spectrum.eigenvalues, self.spectrum.signals
            counts = self.spectrum.weights
        else:
            index = self.spectrum.indices()
            eigenvalues, signals = self.spectrum.eigenvalue(index), self.spectrum.signal(index)
            counts = np.ones_like(index)
        return Modes(eigenvalues, signals, np.array([signals * counts, counts]))

    def chunks(self, most: int) -> list["Direct"]:
        if self.size <= most:
            return [self] if self.size else []
        return [Direct(self.spectrum.part(i, i + most)) for i in range(0, self.size, most)]


class Panel(Piece):
    """Many modes, summed from the terms at a few nodes."""

    rule: Floats
    """[part, node, column]. Column 0 turns terms into the sum; each other one measures error."""
    _nodes: Modes

    def nodes(self) -> Modes:
        return self._nodes

    @abstractmethod
    def refined(self) -> list[Piece]:
        """Pieces for the same modes that do better."""


def weighted_nodes(pieces: Sequence[Piece]) -> Modes:
    """All the nodes, with weights (some negative) under which their terms are simply added."""
    parts = []
    for piece in pieces:
        modes = piece.nodes()
        factor = piece.rule[..., 0] if isinstance(piece, Panel) else 1
        parts.append(modes._replace(weights=modes.weights * factor))
    return concatenate(parts)
