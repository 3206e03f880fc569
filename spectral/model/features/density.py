"""The eigenvalues that many random features see, as nodes on the real line.

With w = count/features for each atom, κ = −u + i√v runs along the curve Σ w·λ²/|λ + κ|² = 1
(Silverstein and Choi, 1995). There the features have the eigenvalue l = |κ|²·Σ w·λ/|λ + κ|², and
the densities of their count and signal are the imaginary parts of two Stieltjes transforms.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from spectral.arrays import Floats, Indices
from spectral.model.features.atoms import Atoms

_ORDER = 8
"""The points of an arc at the usual resolution. Other resolutions must share none of them, or two
would agree on a narrow bump that neither resolves."""
_ROUGH = 0.01
"""Gauss's rule has twice the degree, so its error is under the square of these coefficients."""
_MOST_HALVINGS = 14
"""Of an arc. That reaches 1e-8 of its length from an edge, where few digits of v are left."""
_LAST_FOLDS = 16
"""A decay is resolved at the least eigenvalue until it has fallen by some multiples of this."""
_CONVERGED = 1e-7
"""Newton's method then has about twice as many digits."""
_MOST_CORRECTIONS = 60
_ENTRIES_AT_ONCE = 2**15


class _Arcs(NamedTuple):
    """Parts of the support, each around one atom: u − λ runs from `low` to `high` as a sine's
    square, which is smooth at an edge. `first` and `last` are shares of that quarter turn.
    """

    atom: Indices
    low: Floats
    high: Floats
    first: Floats
    last: Floats

    def select(self, index: np.ndarray) -> "_Arcs":
        return _Arcs._make(x[index] for x in self)

    def halved(self) -> "_Arcs":
        middle = (self.first + self.last) / 2
        halves = self._replace(last=middle), self._replace(first=middle)
        return _Arcs._make(map(np.concatenate, zip(*halves, strict=True)))

    def quadrature(self, points: Floats, rule: Floats) -> tuple[Floats, Floats]:
        """[arc, point]: u − λ, and the weights of an integral in u."""
        half, width = np.pi / 4 * (self.last - self.first)[:, None], (self.high - self.low)[:, None]
        angles = np.pi / 2 * self.first[:, None] + half * (1 + points)
        offsets = self.low[:, None] + width * np.sin(angles) ** 2
        return offsets, width * np.sin(2 * angles) * half * rule


def seen(atoms: Atoms, features: int, resolution: float) -> Atoms:
    """Without the eigenvalues that are zero. An arc spans at most 1/resolution e-folds."""
    unit = math.sqrt(atoms.eigenvalues[0]) * math.sqrt(atoms.eigenvalues[-1])
    curve = _Curve(atoms.eigenvalues / unit, atoms.counts / features, atoms.signals)
    arcs, parts = curve.arcs(), []
    order = round(_ORDER + 2 * math.log2(resolution))
    points, gauss = legendre.leggauss(order)
    last_coefficients = legendre.legvander(points, order - 1)[:, -2:] * (order - 1)
    for halvings in range(_MOST_HALVINGS + 1):
        offsets, rule = arcs.quadrature(points, gauss)
        found = _chunked(curve.densities, arcs.atom.repeat(order), offsets.ravel(), curve.size)
        values, *densities = found.reshape(3, -1, order)
        masses = np.array(densities) * rule
        rough = np.abs(masses @ last_coefficients).sum(axis=-1) > _ROUGH * masses.sum(axis=-1)
        spans = np.log(values[:, -1] / values[:, 0]) * resolution
        spans[(arcs.atom == 0) & (arcs.first == 0)] *= _LAST_FOLDS
        # An edge that is all but closed stays rough at every scale, while its mass soon vanishes.
        rough &= arcs.last - arcs.first > 1 / 16
        coarse = (rough.any(axis=0) | (spans > 1)) & (halvings < _MOST_HALVINGS)
        parts.append(Atoms._make(x[~coarse].ravel() for x in (values * unit, *masses)))
        if not coarse.any():
            break
        arcs = arcs.select(coarse).halved()
    nodes = Atoms.joined(parts)
    kept = np.flatnonzero(nodes.counts > 0)
    nodes = nodes.select(kept[np.argsort(-nodes.eigenvalues[kept])])
    return nodes._replace(counts=nodes.counts * features)


class _Curve:
    """A point is an atom and u − λ there, which keeps the digits of a narrow bump."""

    def __init__(self, eigenvalues: Floats, shares: Floats, signals: Floats) -> None:
        self.eigenvalues, self.size = eigenvalues, len(eigenvalues)
        self.squares = shares * eigenvalues**2
        self.linear = np.array([shares * eigenvalues, signals * eigenvalues]).T

    def arcs(self) -> _Arcs:
        """From each atom to the support's edges, or to where it is thinnest toward the next."""
        atoms = np.arange(self.size)
        pinches = _chunked(self._pinch, atoms[:-1], np.diff(self.eigenvalues), self.size)[0]
        far = 2 * math.sqrt(self.squares.sum())
        ends = np.concatenate([[-far], pinches - np.diff(self.eigenvalues), pinches, [far]])
        low, high = _chunked(self._edge, np.tile(atoms, 2), ends, self.size).reshape(2, -1)
        return _Arcs(atoms, low, high, np.zeros(self.size), np.ones(self.size))

    def densities(self, atoms: Indices, offsets: Floats) -> Floats:
        """l, and the densities in u of the count per feature and of the signal."""
        apart = self._apart(atoms, offsets)
        squares = apart * apart
        # 1/Σ is concave in v, so Newton's method rises to the root from the own atom's.
        v = np.maximum(self.squares[atoms] - offsets**2, 0)
        for _ in range(_MOST_CORRECTIONS):
            inverse = 1 / (squares + v[:, None])
            terms = inverse * self.squares
            total, slope = terms.sum(axis=1), np.vecdot(terms, inverse)
            v, before = np.maximum(v + total * (total - 1) / slope, 0), v
            if (np.abs(v - before) <= _CONVERGED * v).all():
                break
        modulus = (self.eigenvalues[atoms] + offsets) ** 2 + v
        trace, signal = (inverse @ self.linear).T
        skew = np.vecdot(terms, inverse * apart)
        values, rise = modulus * trace, 2 * (v * slope + skew * (skew / slope))  # l and dl/du
        density = np.sqrt(v) * rise / np.pi
        return np.array([values, density / modulus, density * signal / values])

    def _apart(self, atoms: Indices, offsets: Floats) -> Floats:
        """[point, atom]: λ − u."""
        return np.asarray((self.eigenvalues - self.eigenvalues[atoms, None]) - offsets[:, None])

    def _pinch(self, atoms: Indices, gaps: Floats) -> Floats:
        """Where Σ w·λ²/(λ − u)² is least on the way to the next atom.

        The slopes of the two sides are each taken as that of one pole, whose balance is known.
        """
        offsets, below = gaps / 2, np.arange(self.size) <= atoms[:, None]
        for _ in range(_MOST_CORRECTIONS):
            inverse = 1 / self._apart(atoms, offsets)
            slopes = self.squares * inverse * inverse * (np.abs(inverse) * gaps[:, None])
            left, right = (np.cbrt(slopes.sum(axis=1, where=side)) for side in (below, ~below))
            left, right = left * offsets, right * (gaps - offsets)
            offsets, before = gaps * left / (left + right), offsets
            if (np.abs(offsets - before) <= _ROUGH * np.fmin(offsets, gaps - offsets)).all():
                break
        return offsets[None]

    def _edge(self, atoms: Indices, ends: Floats) -> Floats:
        """The first offset toward an end at which that sum has fallen to 1, or else the end."""
        signs, ends = np.sign(ends), np.abs(ends)
        reach = np.fmin(np.sqrt(self.squares[atoms]), ends)
        for _ in range(_MOST_CORRECTIONS):
            inverse = 1 / self._apart(atoms, signs * reach)
            terms = self.squares * inverse * inverse
            total, fall = terms.sum(axis=1), -signs * np.vecdot(terms, inverse)
            step = np.where(fall > 0, total * (np.sqrt(total) - 1) / fall, np.inf)  # for 1/√Σ
            reach, before = np.fmin(reach + np.where(total > 1, step, 0), ends), reach
            if (reach - before <= _CONVERGED * reach).all():
                break
        return np.asarray(signs * reach)[None]


def _chunked(
    function: Callable[[Indices, Floats], Floats], atoms: Indices, offsets: Floats, size: int
) -> Floats:
    """Each point meets every atom, so a few at a time stay in the cache."""
    most = max(_ENTRIES_AT_ONCE // size, 1)
    firsts = range(0, max(len(atoms), 1), most)
    with np.errstate(all="ignore"):
        return np.hstack([function(atoms[x : x + most], offsets[x : x + most]) for x in firsts])
