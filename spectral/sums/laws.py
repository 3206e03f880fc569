"""Panels of a law, summed without listing their modes, and the tail of an infinite one.

A panel interpolates H(u) = i·term(i) in u = log i. The sum over its integers is the integral of H
plus Euler–Maclaurin's corrections at the two ends, and both are linear in the values at the nodes.
"""

import math
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.budget import HUGE, INFINITE_TOLERANCE, TOLERANCE
from spectral.errors import SpectralError
from spectral.model.spectra import LAST_INDEX, SmoothLaw
from spectral.sums import chebyshev
from spectral.sums.chebyshev import NODES
from spectral.sums.pieces import Direct, Few, Nodes, Panel, Piece

_FEWEST_MODES = 2 * NODES
"""With fewer, the corrections' derivatives would amplify rounding."""
_DEEPEST_SPLIT = 10
"""A thousandth of a panel that is still not resolved oscillates, and is listed."""
_LAST_TAIL_START = LAST_INDEX // 2**18
_MIDPOINT_CORRECTIONS = {1: -1 / 24, 3: 7 / 5760, 5: -31 / 967680, 7: 127 / 154828800}
_ORDERS = np.arange(8)


def _end_derivatives() -> Floats:
    """[end, order, node]: the interpolant's derivatives at −1 and 1, from T_k's closed form."""
    degrees = np.arange(NODES)
    factors = (degrees**2 - _ORDERS[:-1, None] ** 2) / (2 * _ORDERS[:-1, None] + 1)
    right = np.cumprod(np.vstack([np.ones(NODES), factors]), axis=0)
    left = right * (-1.0) ** (degrees + _ORDERS[:, None])
    return np.asarray([left, right] @ chebyshev.COEFFICIENTS.T)


_END_DERIVATIVES = _end_derivatives()
_INTEGRAL = chebyshev.COEFFICIENTS[:, ::2] @ (2 / (1 - np.arange(0, NODES, 2) ** 2))
# The k-th derivative of H/i in i is i^(−k−1)·(D − 1)(D − 2)…(D − k) H, where D = d/du.
_CORRECTIONS = np.array(
    [
        factor * np.pad(np.poly(np.arange(1, order + 1))[::-1], (0, _ORDERS[-1] - order))
        for order, factor in _MIDPOINT_CORRECTIONS.items()
    ]
)
_CORRECTION_POWERS = -1.0 - np.array(list(_MIDPOINT_CORRECTIONS))


class _Layout(NamedTuple):
    head: int
    """The first modes, which are too far apart for Euler–Maclaurin's corrections."""
    width: float

    @classmethod
    @lru_cache(maxsize=16)
    def of(cls, endless: bool, tolerance: float) -> "_Layout":
        # The last correction falls as a power of the index. It is the only check of the others and
        # can vanish by chance, so it gets just half of the digits that a looser tolerance gives up.
        head = _FEWEST_MODES * (tolerance / TOLERANCE) ** (0.5 / _CORRECTION_POWERS[-1])
        wanted = max(tolerance, INFINITE_TOLERANCE * endless)
        return cls(math.ceil(head), chebyshev.width_for(wanted))


def pieces(law: SmoothLaw, still_below: float, tolerance: float) -> list[Piece]:
    """An infinite law's tail starts about where the eigenvalues fall under `still_below`."""
    layout = _Layout.of(law.size == math.inf, tolerance)
    if law.size != math.inf:
        return list(_pieces_until(law, law.stop, law.stop, layout))
    edges = [max(law.start, layout.head)]
    while law.eigenvalue(np.float64(edges[-1])) > still_below and edges[-1] < _LAST_TAIL_START:
        edges.append(_next_edge(law, edges[-1], layout.width))
    # Just above the tail modes barely move, and the widest panel does for several.
    slow = edges[max(len(edges) - 1 - int(chebyshev.WIDEST / layout.width), 0)]
    return list(_pieces_until(law, slow, edges[-1], layout))


@lru_cache(maxsize=16)
def _pieces_until(law: SmoothLaw, slow: int, edge: int, layout: _Layout) -> tuple[Piece, ...]:
    """One panel from `slow` to the edge, and a tail past it. A search asks again and again."""
    tail = [Tail(law.between(edge, law.stop), layout)] if edge < law.stop else []
    wide = [_piece(law, slow, edge, _depth(chebyshev.WIDEST))] if slow < edge else []
    return *_cover(law, slow, layout), *wide, *tail


@lru_cache(maxsize=512)
def _quadrature(start: int, stop: int) -> tuple[Floats, Floats]:
    """The nodes' indices and the rule for a sum over start < i ≤ stop, whatever the law."""
    ends = np.array([start + 0.5, stop + 0.5])
    half = math.log1p((stop - start) / ends[0]) / 2
    derivatives = _END_DERIVATIVES * (half**-_ORDERS)[:, None]
    scales = ends[:, None] ** _CORRECTION_POWERS
    left, right = scales[..., None] * (_CORRECTIONS @ derivatives)
    corrections = right - left
    rule = np.empty((NODES, 2 + chebyshev.CHECKS.shape[1]))
    rule[:, 0] = half * _INTEGRAL + corrections.sum(axis=0)
    rule[:, 1] = corrections[-1]
    rule[:, 2:] = 2 * half * chebyshev.CHECKS
    index = ends[0] * np.exp(half * (1 + chebyshev.POINTS))
    index.flags.writeable = rule.flags.writeable = False
    return index, rule.T


class LawPanel(Panel):
    """The law's modes start < i ≤ stop."""

    def __init__(self, law: SmoothLaw, start: int, stop: int, depth: int) -> None:
        self._law, self._ends, self._depth = law, (start, stop), depth
        index, rule = _quadrature(start, stop)
        weights = {name: index * x for name, x in law.named_weights(index).items()}
        self._nodes = Nodes.of(law.eigenvalue(index), law.signal(index), weights)
        self.rules = dict.fromkeys(weights, rule)

    @property
    def spectrum(self) -> SmoothLaw:
        return self._law.between(*self._ends)

    def refined(self) -> list[Piece]:
        return self._parts

    @cached_property
    def _parts(self) -> list[Piece]:
        law = self.spectrum
        # Listing is cheaper than the few halvings that are left.
        if law.size < 8 * NODES or (self._depth >= 6 and law.size <= 2**12):
            return [Few(law)]
        if self._depth < _DEEPEST_SPLIT:
            # A wide one is cut in three, and so is then no worse off than a usual one.
            count, width = 3 if self._depth < 0 else 2, math.log1p(law.size / law.start)
            inner = (int(law.start * math.expm1(width * x / count)) for x in range(1, count))
            edges = law.start, *(law.start + x for x in inner), law.stop
            return [_piece(law, *ends, self._depth + count - 1) for ends in pairwise(edges)]
        if law.stop <= limits.LISTED_MODES:
            return [Direct(law)]
        raise SpectralError(
            f"The sum over modes cannot be done to the promised accuracy: the modes near number "
            f"{float(law.start):.3g} still oscillate, and are too many to take one by one. "
            "Use less momentum or a smaller dimension."
        )


class Tail(Panel):
    """All modes past some index, in the limit of small λ.

    There each weight's terms are proportional to a power of λ. A node far down gives the limit, and
    one at the tail's start shows how far from it the terms still are.
    """

    _FAR = 2.0**-60

    def __init__(self, law: SmoothLaw, layout: _Layout) -> None:
        self.spectrum, self._layout, start = law, layout, np.float64(law.start)
        remainders = law.remainders(start)
        weights = {
            name: np.array([min(float(total) / self._FAR**name.order, HUGE), total])
            for name, (total, _) in remainders.items()
        }
        eigenvalues = law.eigenvalue(start) * np.array([self._FAR, 1])
        self._nodes = Nodes.of(eigenvalues, np.array([0, law.signal(start)]), weights)
        self.rules = {x: np.array([[1, 0], [1, -1], [e, 0]]) for x, (_, e) in remainders.items()}

    def refined(self) -> list[Piece]:
        law = self.spectrum
        if law.start >= _LAST_TAIL_START:
            raise SpectralError(
                "The tail of this spectrum cannot be summed to the promised accuracy: it falls so "
                "slowly that modes past number 10^294 still matter. Use a finite dim."
            )
        edge = _next_edge(law, law.start, chebyshev.WIDEST)
        return list(_pieces_until(law, law.start, edge, self._layout))


def _depth(width: float) -> int:
    """Minus the halvings that bring a panel to the usual width."""
    return math.floor(math.log2(chebyshev.WIDTH / width))


def _next_edge(law: SmoothLaw, index: int, width: float) -> int:
    return max(index + 1, int(index * math.exp(width / law.steepness(index))))


def _cover(law: SmoothLaw, stop: int, layout: _Layout) -> list[Piece]:
    """The head one by one, until a panel's width holds enough modes, and then panels."""
    edge = max(law.start, layout.head)
    while edge < min(wanted := _first_panel(law.steepness(edge), layout), stop):
        edge = min(wanted, 2 * edge)
    edge = min(edge, stop)
    result: list[Piece] = [Few(law.between(law.start, edge))]
    while edge < stop:
        start, edge = edge, min(_next_edge(law, edge, layout.width), stop)
        result.append(_piece(law, start, edge, _depth(layout.width)))
    return result


def _first_panel(steepness: float, layout: _Layout) -> int:
    return math.ceil(layout.head / math.expm1(min(chebyshev.WIDTH / steepness, 1))) + 1


def _piece(law: SmoothLaw, start: int, stop: int, depth: int) -> Piece:
    if stop - start < _FEWEST_MODES:
        return Few(law.between(start, stop))
    return LawPanel(law, start, stop, depth)
