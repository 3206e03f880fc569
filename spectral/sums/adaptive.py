"""A sum over modes to a stated accuracy.

Two errors are watched. A panel whose nodes do not resolve the terms is refined, down to its true
modes if need be. Nodes at which floats lose too much are done again exactly.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arrays import ROUNDOFF, Floats, Indices
from spectral.errors import SpectralError
from spectral.sums.pieces import Direct, Modes, Panel, Piece, concatenate

_TERMS_AT_ONCE = 2**16
_TERMS_KEPT = 2**21
_MANY_NODES = 1000
_PROBES = (1, 32)
"""How many unknown terms are redone at first. If the run overflows, the first settles the sum."""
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
    def exact(self, modes: Modes, negligible: Floats) -> Terms:
        """At whatever cost, the terms well within the tolerance or to these absolute errors."""

    @abstractmethod
    def check_work(self, count: int) -> None:
        """Refuse if estimating this many nodes is too much."""

    def only(self, outputs: Indices) -> "Summand":
        """The same for some of its outputs, if it has several."""
        raise NotImplementedError


class Total(NamedTuple):
    """Arrays [part, output], and the pieces that proved good enough."""

    value: Floats
    error: Floats
    pieces: list[Piece]


def total(pieces: Sequence[Piece], summand: Summand, tolerance: float) -> Total:
    """Each part and output to a relative `tolerance`."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        parts = _evaluate(pieces, summand, tolerance)
        probes, apart = iter(_PROBES), np.zeros(0, np.intp)
        while True:
            _, truncation, rounding, _ = sums = _stacked(parts, summand)
            value, missed, rounded, remaining = sums.sum(axis=-1)
            allowed = _SHARE * np.maximum(tolerance * np.abs(value), summand.floor)
            allowed[:, apart] = np.inf
            if (np.maximum(missed, rounded) <= allowed).all():
                break
            unknown = np.isinf(rounding).any(axis=-1) & np.isfinite(allowed)
            # While some terms are unknown, so is the size of the sum that errors are measured by.
            coarse = set(worst(truncation, watched := np.where(unknown, np.inf, allowed)).tolist())
            if coarse:
                finer = [piece for i in sorted(coarse) for piece in parts[i].refined()]
                kept = [part for i, part in enumerate(parts) if i not in coarse]
                failing = np.flatnonzero((missed > watched).any(axis=0))
                # Along a curve few steps need many nodes, so the others are spared them.
                if (
                    not apart.size
                    and 3 * len(failing) <= 2 * summand.outputs
                    and sum(x.size for x in finer) > _MANY_NODES
                ):
                    apart, theirs = (
                        failing,
                        total([*(x.piece for x in kept), *finer], summand.only(failing), tolerance),
                    )
                else:
                    parts = kept + _evaluate(finer, summand, tolerance)
            elif worst(rounding, allowed).size:
                if unknown.any():
                    _probe(parts, summand, allowed, next(probes, None))
                else:
                    _sharpen(parts, summand, allowed)
            else:
                break
        error = np.where(np.isinf(value), np.inf, missed + rounded + remaining)
    if apart.size:
        value[:, apart], error[:, apart], _ = theirs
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
    piece: Piece
    terms: Terms | None
    sums: Floats
    """[4, part, output]: its share of the sum, then the errors of truncation, of rounding and of
    the nodes that have been redone."""

    @property
    def value(self) -> Floats:
        return self.sums[0, ...]

    @property
    def rounding(self) -> Floats:
        return self.sums[2, ...]

    @property
    def assured(self) -> Floats:
        """Its least true value. A wild estimate must not excuse the errors of others."""
        return np.asarray(np.fmax(self.value - self.rounding, 0))

    def refined(self) -> list[Piece]:
        assert isinstance(self.piece, Panel)
        return self.piece.refined()


def _parts(pieces: list[Piece], terms: Terms) -> Iterator[_Part]:
    """From all their terms side by side. Neighbours of one shape are added up together."""
    first = 0
    for _, group in groupby(pieces, lambda x: x.rule.shape if isinstance(x, Panel) else x.size):
        alike = list(group)
        shape = *terms.value.shape[:2], len(alike), alike[0].size
        own = slice(first, first := first + len(alike) * alike[0].size)
        values, errors = (x[..., own].reshape(shape).transpose(2, 0, 1, 3) for x in terms)
        yield from map(_Part, alike, map(Terms, values, errors), _added_up(alike, values, errors))


def _added_up(alike: list[Piece], values: Floats, errors: Floats) -> Floats:
    """Each piece's `_Part.sums`, from arrays [piece, part, output, node]."""
    sums = np.zeros((len(alike), 4, *values.shape[1:3]))
    if not (listed := [piece.rule for piece in alike if isinstance(piece, Panel)]):
        sums[:, 0], sums[:, 2] = values.sum(axis=-1), errors.sum(axis=-1)
        return sums
    rules = np.array(listed)
    columns = values @ rules
    sums[:, 0] = columns[..., 0]
    sums[:, 1] = np.abs(columns[..., 1:]).sum(axis=-1) + 8 * ROUNDOFF * values.max(axis=-1)
    sums[:, 2] = np.vecdot(errors, _error_weights(rules))
    if not np.isfinite(sums).all():
        sums[:, 1][np.isinf(sums[:, 2])] = 0
        # A node past the float range says nothing of the sum, which only its modes can settle.
        overflowed = ~np.isfinite(columns).all(axis=-1)
        sums[:, 0][overflowed], sums[:, 1][overflowed] = 0, np.inf
    return sums


def _error_weights(rule: Floats) -> Floats:
    return np.abs(rule[..., None, :, 0]) + 1e-300


def _rounding_by_node(piece: Piece, errors: Floats) -> Floats:
    return errors * _error_weights(piece.rule) if isinstance(piece, Panel) else errors


def _stacked(parts: list[_Part], summand: Summand) -> Floats:
    """[4, part, output, piece]."""
    sums = np.array([part.sums for part in parts] or [np.zeros((4, 2, summand.outputs))])
    return np.ascontiguousarray(sums.transpose(1, 2, 3, 0))


def _evaluate(pieces: Sequence[Piece], summand: Summand, tolerance: float) -> list[_Part]:
    """In a large sum, listed modes keep their terms only while they may need redoing."""
    size = sum(piece.size for piece in pieces)
    summand.check_work(size)
    most = max(64, _TERMS_AT_ONCE // summand.outputs)
    parts, done, kept, listed_sum = [], 0, 0, np.zeros((2, summand.outputs))
    for batch in _batches(pieces, most):
        terms = summand.estimate(concatenate([piece.nodes() for piece in batch]))
        for part in _parts(batch, terms):
            piece = part.piece
            if size > most and isinstance(piece, Direct) and np.isfinite(part.rounding).all():
                listed_sum += part.assured
                share = np.maximum(tolerance * listed_sum, summand.floor) * (piece.size / size)
                fair = _SHARE / 3 * (share + tolerance * part.assured)
                if (part.rounding <= fair).all():
                    part.terms = None
                elif (kept := kept + piece.size * summand.outputs) > _TERMS_KEPT:
                    _sharpen([part], summand, fair)
                    part.terms = None
            parts.append(part)
        progress.report("Modes", (done := done + terms.value.shape[-1]) / size)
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


def _sharpen(parts: list[_Part], summand: Summand, allowed: Floats) -> None:
    """Redo the nodes with the largest errors, until the rest fit."""
    settled = sum(part.rounding for part in parts if not part.terms)
    shares = _error_shares(parts, np.maximum(allowed - settled, allowed / 4))
    assured = sum(part.assured for part in parts) / np.abs(sum(part.value for part in parts))
    spare = np.fmax(allowed * np.fmax(np.fmin(assured, 1), 1e-300), _SHARE * summand.floor) / 8
    _redo(parts, summand, worst(shares[None], np.ones(1)), spare)


def _probe(parts: list[_Part], summand: Summand, allowed: Floats, most: int | None) -> None:
    """Redo unknown terms, from the largest eigenvalue down."""
    watched = np.isfinite(allowed)
    parts = [part for part in parts if math.inf in part.rounding[watched].tolist()]
    unknown = np.flatnonzero(np.isinf(_error_shares(parts, np.where(watched, 1, np.inf))))
    eigenvalues = np.concatenate([part.piece.nodes().eigenvalues for part in parts if part.terms])
    _redo(parts, summand, unknown[np.argsort(-eigenvalues[unknown])][:most], np.zeros_like(allowed))


def _error_shares(parts: list[_Part], allowed: Floats) -> Floats:
    """For each node that has kept its terms, the most that it takes of any allowance."""
    watched = np.isfinite(allowed)
    limits = np.maximum(allowed[watched], 1e-320)[:, None]
    errors = (_rounding_by_node(part.piece, part.terms.error) for part in parts if part.terms)
    return np.concatenate([[], *((error[watched] / limits).max(axis=0) for error in errors)])


def _redo(parts: list[_Part], summand: Summand, chosen: Indices, spare: Floats) -> None:
    """Make these nodes exact, but for an error that adds up to `spare`.

    They are numbered through the parts that have kept their terms.
    """
    if not chosen.size:
        raise SpectralError("Rounding keeps this sum from the promised accuracy. Ask for digits.")
    kept = [(part, part.terms) for part in parts if part.terms]
    chosen, edges = np.sort(chosen), np.cumsum([0, *(part.piece.size for part, _ in kept)])
    cuts = chosen.searchsorted(edges)
    touched = [
        (*kept[i], slice(cuts[i], cuts[i + 1]), chosen[cuts[i] : cuts[i + 1]] - edges[i])
        for i in np.flatnonzero(np.diff(cuts))
    ]
    modes = concatenate([part.piece.nodes().select(nodes) for part, _, _, nodes in touched])
    weights = np.concatenate(
        [_rounding_by_node(x.piece, np.ones(x.piece.size)).ravel()[i] for x, _, _, i in touched]
    )
    exact = summand.exact(modes, spare[..., None] / (len(chosen) * weights))
    for part, terms, own, nodes in touched:
        left = np.zeros_like(terms.error)
        terms.value[..., nodes], terms.error[..., nodes] = exact.value[..., own], 0
        left[..., nodes] = exact.error[..., own]
        part.sums[:3] = _added_up([part.piece], terms.value[None], terms.error[None])[0, :3]
        part.sums[3] += _rounding_by_node(part.piece, left).sum(axis=-1)
