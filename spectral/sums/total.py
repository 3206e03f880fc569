"""A sum over modes: of each weight times its term, at nodes that stand for many modes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arrays import ROUNDOFF, Floats, Indices
from spectral.budget import TINY, Budget, Estimate
from spectral.model.weights import Weight
from spectral.refinement import Itemwise, Quantity, refined
from spectral.sums.pieces import Direct, Nodes, Panel, Piece, rules_of
from spectral.work import Work

_TERMS_KEPT = 2**20
"""Listed modes with more terms are summed in chunks, each by itself, so that memory stays flat."""
_MANY_NODES = 1000
"""So many more are followed only to the outputs that need them."""
_PROBES = 1, 32
"""How many unknown terms are redone at first. If the run overflows, the first decides the sum."""


class Summand(ABC):
    """Non-negative terms for some weights, at each of several outputs."""

    weights: tuple[Weight, ...]
    outputs: int = 1

    @abstractmethod
    def at(self, nodes: Nodes) -> Quantity:
        """[weight, output, node], weights included."""

    def check_work(self, count: int) -> None:  # noqa: B027
        """Refuse if so many nodes are too many."""

    def only(self, outputs: Indices) -> "Summand":
        """The same for some of its outputs, if it has several."""
        raise NotImplementedError


class Total(NamedTuple):
    estimate: Estimate
    """[weight, output]."""
    pieces: list[Piece]
    """Those that proved good enough."""
    work: Work


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def total(
    pieces: Sequence[Piece], summand: Summand, budget: Budget, least: Floats | float = 0
) -> Total:
    """Each weight and output within the budget for its size, or for `least` if that is larger."""
    nothing = Total(Estimate.exact(np.zeros((len(summand.weights), summand.outputs))), [], Work())
    found = refined(_Sum(summand, budget, least, [], None, nothing).with_pieces(pieces), budget)
    estimate = found.estimate._replace(value=np.maximum(found.estimate.value, 0))
    work = found.closed.work + found.terms.work if found.terms else found.closed.work
    return Total(estimate, found.pieces + found.closed.pieces, work)


@dataclass(frozen=True)
class _Sum:
    """An `Approximation`."""

    summand: Summand
    budget: Budget
    least: Floats | float
    pieces: list[Piece]
    terms: Itemwise | None
    """At the pieces' nodes, side by side."""
    closed: Total
    """Of the modes that were summed in chunks."""
    apart: tuple[Indices, Estimate] | None = None
    """Outputs that were summed on more nodes than these, and their sums."""

    @cached_property
    def estimate(self) -> Estimate:
        if not self.terms:
            return self.closed.estimate
        value, quadrature = (x.sum(axis=-1) for x in self._by_piece)
        terms, shares = self.terms.estimate, self._shares
        rounding, truncation = (np.vecdot(x, shares) for x in (terms.rounding, terms.truncation))
        quadrature[np.isinf(rounding)] = 0  # while terms are unknown, so is the size of the sum
        estimate = Estimate(value, rounding, truncation, quadrature)
        if self.closed.pieces:
            estimate = estimate.plus(self.closed.estimate)
        if self.apart:
            for own, theirs in zip(estimate, self.apart[1], strict=True):
                own[:, self.apart[0]] = theirs
        return estimate

    @property
    def size(self) -> Floats:
        if not self.terms:
            return np.full_like(self.estimate.value, np.inf)
        whole = self.estimate.map(lambda x: x[..., None])
        size = self.terms.quantity.size(whole, int(self.terms.levels.max()))[..., 0]
        size = np.maximum(size, self.least)
        if self.apart:  # they have been judged already
            size[:, self.apart[0]] = np.inf
        return np.asarray(size)

    def with_more_nodes(self, allowed: Floats) -> "_Sum":
        """The panels with the largest errors are split, down to their true modes if need be."""
        failing = self.estimate.quadrature > allowed
        coarse = np.zeros(len(self.pieces), bool)
        coarse[_worst(self._by_piece[1][failing], allowed[failing])] = True
        panels = (x for x in compress(self.pieces, coarse) if isinstance(x, Panel))
        finer = [piece for panel in panels for piece in panel.refined()]
        outputs = np.flatnonzero(failing.any(axis=0))
        # Unless a third of the outputs are spared, the second sum costs more than it saves.
        few_need_them = 3 * len(outputs) <= 2 * self.summand.outputs and not self.apart
        if few_need_them and sum(piece.size for piece in finer) > _MANY_NODES:
            pieces = [*compress(self.pieces, ~coarse), *self.closed.pieces, *finer]
            theirs = total(pieces, self.summand.only(outputs), self.budget)
            closed = self.closed._replace(work=self.closed.work + theirs.work)
            return replace(self, closed=closed, apart=(outputs, theirs.estimate))
        return self.with_pieces(finer, ~coarse)

    def with_more_digits(self, allowed: Floats) -> "_Sum":
        """The nodes with the largest errors rise a level. Unknown ones go first, from the top."""
        assert self.terms
        failing, levels = self.estimate.integration > allowed, self.terms.levels
        errors = (self.terms.estimate.integration * self._shares)[failing]
        if (unknown := np.flatnonzero(np.isinf(errors).any(axis=0))).size:
            eigenvalues = np.concatenate([piece.nodes().eigenvalues for piece in self.pieces])
            found = np.count_nonzero(levels) - np.count_nonzero(levels[unknown])
            order = np.lexsort((-eigenvalues[unknown], -levels[unknown]))
            chosen = unknown[order][: next((x for x in _PROBES if x > found), None)]
        else:
            left = (allowed - self.closed.estimate.integration)[failing]
            chosen = _worst(errors, left * 7 / 8)  # the rest is for what is redone
        return replace(self, terms=self.terms.raised(chosen))

    def with_pieces(self, new: Sequence[Piece], kept: np.ndarray | None = None) -> "_Sum":
        """With these in place of the pieces that are not `kept`."""
        self.summand.check_work(size := sum(piece.size for piece in new))
        # Under some hundreds of modes, a chunk costs more to set up than to run.
        most = max(_TERMS_KEPT // self.summand.outputs, 256)
        longest = most // 4 if size > most else size
        long = [x for x in new if isinstance(x, Direct) and x.size > longest]
        pieces = [] if kept is None else list(compress(self.pieces, kept))
        pieces += [x for x in new if x.size and x not in long]
        terms, closed = None, self.closed
        if pieces:
            quantity = self.summand.at(Nodes.joined([piece.nodes() for piece in pieces]))
            if self.terms and kept is not None:
                nodes = kept.repeat([piece.size for piece in self.pieces])
                terms = self.terms.extended(np.flatnonzero(nodes), quantity)
            else:
                terms = Itemwise.of(quantity)
        elif self.terms:
            closed = closed._replace(work=closed.work + self.terms.work)
        found = replace(self, pieces=pieces, terms=terms, closed=closed)
        # Slow modes go first. They hold most of the bias, which then excuses errors of the others.
        chunks = [chunk for piece in long for chunk in piece.chunks(longest)]
        for chunk in progress.track(sorted(chunks, key=_slowest), "Modes") if chunks else ():
            least = np.fmax(found.estimate.value - found.estimate.error, 0) * (chunk.size / size)
            part = total([chunk], self.summand, self.budget.per_chunk(), least)
            estimate, done, work = found.closed
            closed = Total(estimate.plus(part.estimate), [*done, chunk], work + part.work)
            found = replace(found, closed=closed)
        return found

    @cached_property
    def _rules(self) -> Floats:
        return rules_of(self.pieces, self.summand.weights)[:, :, None]

    @cached_property
    def _shares(self) -> Floats:
        """[weight, 1, node]: how much of each node's error goes into the sum."""
        return np.asarray(np.abs(self._rules[0]) + TINY)

    @cached_property
    def _by_piece(self) -> tuple[Floats, Floats]:
        """[weight, output, piece]: each one's sum, and its error of quadrature."""
        assert self.terms
        values = self.terms.estimate.value
        starts = np.array([0, *accumulate(x.size for x in self.pieces[:-1])])
        together = self._rules.size * self.summand.outputs <= _TERMS_KEPT
        rules = [self._rules] if together else self._rules[:, None]
        rows = np.concatenate([np.add.reduceat(values * x, starts, axis=-1) for x in rules])
        sums, checks = rows[0], rows[1:]
        # The rules are sums of some tens of terms, each rounded.
        rules_rounding = 8 * ROUNDOFF * np.maximum.reduceat(values, starts, axis=-1)
        panels = [isinstance(piece, Panel) for piece in self.pieces]
        errors = np.where(panels, np.abs(checks).sum(axis=0) + rules_rounding, 0)
        # A node past the float range says nothing of the sum, which only its modes can decide.
        overflowed = ~np.isfinite(errors)
        sums[overflowed], errors[overflowed] = 0, np.inf
        return sums, errors


def _slowest(chunk: Direct) -> float:
    return chunk.spectrum.smallest_eigenvalue


def _worst(errors: Floats, allowed: Floats) -> Indices:
    """The largest of errors [sum, item], enough of them that the rest fit what each sum allows."""
    shares = errors / np.maximum(allowed, TINY)[:, None]
    order = np.argsort(shares.max(axis=0))
    fitting = (np.cumsum(shares[:, order], axis=1) <= 1).all(axis=0)
    return order[min(np.count_nonzero(fitting), len(order) - 1) :]
