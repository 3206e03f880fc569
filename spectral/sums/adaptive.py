"""A sum over modes to a stated accuracy.

Two errors are watched. A panel whose nodes do not resolve the terms is refined, down to its true
modes if need be. Nodes at which floats lose too much are done again exactly.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arrays import ROUNDOFF, Floats, Indices
from spectral.errors import SpectralError
from spectral.sums.pieces import Direct, Modes, Panel, Piece, concatenate

_TERMS_AT_ONCE = 2**16
_SHARE = 0.4
"""Of the tolerance, what each of the two errors may take."""


class Terms(NamedTuple):
    """Arrays [part, output, node], weights included. An unknown term is 0 with infinite error."""

    value: Floats
    error: Floats

    @classmethod
    def checked(cls, value: Floats, error: Floats, weights: Floats) -> "Terms":
        """Marks what overflowed as unknown, unless it has no weight."""
        unknown = ~(np.isfinite(value) & np.isfinite(error))
        if unknown.any():
            value = np.where(unknown, 0, value)
            error = np.where(unknown, np.where(weights > 0, np.inf, 0), error)
        return cls(value, error)


class Summand(ABC):
    """Non-negative terms in two parts, for each of several outputs."""

    outputs: int = 1
    floor: float = 1e-300
    """An absolute error that is always small enough."""

    @abstractmethod
    def estimate(self, modes: Modes) -> Terms: ...

    @abstractmethod
    def exact(self, modes: Modes) -> Floats:
        """The terms right to rounding, at whatever cost."""

    @abstractmethod
    def check_work(self, nodes: int) -> None:
        """Refuse if estimating this many nodes is too much."""


class Total(NamedTuple):
    """Arrays [part, output], and the pieces that proved good enough."""

    value: Floats
    error: Floats
    pieces: list[Piece]


def total(pieces: Sequence[Piece], summand: Summand, tolerance: float) -> Total:
    """Each part and output to a relative `tolerance`."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        parts = _evaluate(pieces, summand, tolerance)
        patience = 1
        while True:
            value = _stacked(parts, "value", summand).sum(axis=-1)
            truncation, rounding = (_stacked(parts, n, summand) for n in ("truncation", "rounding"))
            allowed = _SHARE * np.maximum(tolerance * np.abs(value), summand.floor)
            unknown = np.isinf(rounding).any(axis=-1) & np.isfinite(value)
            # While some terms are unknown, so is the size of the sum that errors are measured by.
            coarse = set(worst(truncation, np.where(unknown, np.inf, allowed)).tolist())
            if coarse:
                finer = [piece for i in sorted(coarse) for piece in parts[i].refined()]
                parts = [part for i, part in enumerate(parts) if i not in coarse]
                parts += _evaluate(finer, summand, tolerance)
            elif worst(rounding, allowed).size:
                _sharpen(parts, summand, allowed, patience if unknown.any() else None)
                patience *= 32
            else:
                break
        error = np.where(np.isinf(value), np.inf, (truncation + rounding).sum(axis=-1))
    return Total(np.maximum(value, 0), error, [part.piece for part in parts])


def worst(errors: Floats, allowed: Floats) -> Indices:
    """The largest errors along the last axis, enough of them that the rest fit `allowed`."""
    watched = np.isfinite(allowed)
    if (errors.sum(axis=-1) <= allowed)[watched].all():
        return np.zeros(0, dtype=np.intp)
    shares = errors[watched] / np.maximum(allowed[watched], 1e-320)[:, None]
    order = np.argsort(shares.max(axis=0))
    return order[~(np.cumsum(shares[:, order], axis=1) <= 1).all(axis=0)]


@dataclass
class _Part:
    """A piece's share of the sum and of its two errors, each [part, output]."""

    piece: Piece
    terms: Terms | None
    """Dropped, to save memory, once it is clear that they are accurate enough."""
    value: Floats
    truncation: Floats
    rounding: Floats

    @classmethod
    def of(cls, piece: Piece, terms: Terms) -> "_Part":
        rounding = _rounding_by_node(piece, terms).sum(axis=-1)
        if not isinstance(piece, Panel):
            value = terms.value.sum(axis=-1)
            return cls(piece, terms, value, np.zeros_like(value), rounding)
        columns = terms.value @ piece.rule
        truncation = np.abs(columns[..., 1:]).sum(axis=-1) + 8 * ROUNDOFF * terms.value.max(axis=-1)
        # A node past the float range says nothing of the sum, which only its modes can settle.
        overflowed = ~np.isfinite(columns).all(axis=-1)
        truncation = np.where(overflowed, np.inf, np.where(np.isinf(rounding), 0, truncation))
        return cls(piece, terms, np.where(overflowed, 0, columns[..., 0]), truncation, rounding)

    def refined(self) -> list[Piece]:
        assert isinstance(self.piece, Panel)
        return self.piece.refined()


def _rounding_by_node(piece: Piece, terms: Terms) -> Floats:
    if not isinstance(piece, Panel):
        return terms.error
    return terms.error * (np.abs(piece.rule[:, None, :, 0]) + 1e-300)


def _stacked(parts: list[_Part], name: str, summand: Summand) -> Floats:
    fields = [getattr(part, name) for part in parts] or [np.zeros((2, summand.outputs))]
    return np.stack(fields, axis=-1)


def _evaluate(pieces: Sequence[Piece], summand: Summand, tolerance: float) -> list[_Part]:
    size = sum(piece.size for piece in pieces)
    summand.check_work(size)
    parts, done, listed_sum = [], 0, np.zeros((2, summand.outputs))
    for batch in _batches(pieces, max(64, _TERMS_AT_ONCE // summand.outputs)):
        terms = summand.estimate(concatenate([piece.nodes() for piece in batch]))
        first = 0
        for piece in batch:
            own = slice(first, first := first + piece.size)
            part = _Part.of(piece, Terms(terms.value[..., own], terms.error[..., own]))
            if size > _TERMS_AT_ONCE // summand.outputs and isinstance(piece, Direct):
                listed_sum += part.value
                fair = np.maximum(tolerance * listed_sum, summand.floor) * (piece.size / size)
                if (part.rounding <= _SHARE / 3 * (fair + tolerance * part.value)).all():
                    part.terms = None
            parts.append(part)
        progress.report("Modes", (done := done + first) / size)
    return parts


def _batches(pieces: Sequence[Piece], most: int) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for whole in pieces:
        for piece in whole.chunks(most) if isinstance(whole, Direct) else [whole]:
            if batch and size + piece.size > most:
                yield batch
                batch, size = [], 0
            batch.append(piece)
            size += piece.size
    if batch:
        yield batch


def _sharpen(parts: list[_Part], summand: Summand, allowed: Floats, most: int | None) -> None:
    """Redo the nodes with the largest errors.

    With `most`, only that many unknown ones are redone, from the largest eigenvalue down: if the
    run overflows, the first settles the sum.
    """
    kept = [(i, part.piece, part.terms) for i, part in enumerate(parts) if part.terms]
    errors = np.concatenate([_rounding_by_node(piece, terms) for _, piece, terms in kept], axis=-1)
    modes = concatenate([piece.nodes() for _, piece, _ in kept])
    if most is None:
        settled = sum(part.rounding for part in parts if not part.terms)
        chosen = worst(errors, np.maximum(allowed - settled, allowed / 4))
    else:
        unknown = np.flatnonzero(np.isinf(errors[np.isfinite(allowed)]).any(axis=0))
        chosen = unknown[np.argsort(-modes.eigenvalues[unknown])][: most if most < 64 else None]
    if not chosen.size:
        raise SpectralError("Rounding keeps this sum from the promised accuracy. Ask for digits.")
    chosen = np.sort(chosen)
    exact = summand.exact(modes.select(chosen))
    first = 0
    for index, piece, terms in kept:
        low, high = np.searchsorted(chosen, [first, first + piece.size])
        if low < high:
            terms.value[..., chosen[low:high] - first] = exact[..., low:high]
            terms.error[..., chosen[low:high] - first] = 0
            parts[index] = _Part.of(piece, terms)
        first += piece.size
