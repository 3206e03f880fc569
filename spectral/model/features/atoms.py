"""Any spectrum as some hundreds of atoms with positive weights, which act as it does."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.model.quadrature import gauss_rule, law_rule, without_underflow
from spectral.model.spectra import LAST_INDEX, SmoothLaw, Spectrum

_ORDER = 6
"""The atoms of a panel. Over one e-fold they sum a decay to about seven digits."""
_HEAD = 512
"""Past so many modes, a law's sum is its integral to six digits."""
_UNSEEN = 1e-7
"""Eigenvalues under this share of the shrinkage act only through their sum."""
_EQUAL = 1e-10
"""Eigenvalues as close as this are one."""


class Atoms(NamedTuple):
    eigenvalues: Floats
    counts: Floats
    signals: Floats
    """Of all the modes that an atom stands for."""

    @classmethod
    def of(cls, spectrum: Spectrum, features: int, resolution: float) -> "Atoms":
        """Ascending and positive: a list's own modes, or a quadrature of a law."""
        if isinstance(spectrum, SmoothLaw):
            atoms = _of_law(spectrum, features, resolution)
        else:
            modes = without_underflow(spectrum)
            atoms = cls(modes.eigenvalues, modes.weights, modes.signals * modes.weights)
        kept = np.flatnonzero((atoms.eigenvalues > 0) & (atoms.counts > 0))
        return atoms.select(kept[np.argsort(atoms.eigenvalues[kept], kind="stable")])

    @classmethod
    def joined(cls, parts: list["Atoms"]) -> "Atoms":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def select(self, index: slice | np.ndarray) -> "Atoms":
        return Atoms._make(x[index] for x in self)

    def kept(self, shrinkage: float) -> Floats:
        """The share λ/(λ + κ) of each mode that the features hold."""
        return self.eigenvalues / (self.eigenvalues + shrinkage)

    def compressed(self, shrinkage: float, resolution: float) -> "Atoms":
        """Gauss's rule on panels of log(λ + κ), which keeps the sums that set κ and the floor."""
        kept = self.kept(shrinkage)
        held = Atoms(self.eigenvalues, self.counts * kept, self.signals * kept)
        panels = np.floor(np.log(self.eigenvalues + shrinkage) * resolution)
        edges = [0, *(np.flatnonzero(np.diff(panels)) + 1), len(panels)]
        found = Atoms.joined(
            [x for ends in pairwise(edges) for x in _gauss(held.select(slice(*ends)))]
        )
        kept = found.kept(shrinkage)
        return Atoms(found.eigenvalues, found.counts / kept, found.signals / kept)


def _gauss(panel: Atoms) -> Iterator[Atoms]:
    """The counts choose the nodes. A panel is halved until its signals are positive on them too."""
    values, counts, signals = panel
    middle, half = values[-1] / 2 + values[0] / 2, (values[-1] - values[0]) / 2
    if half <= _EQUAL * middle:
        yield Atoms._make(np.array([[middle], [counts.sum()], [signals.sum()]]))
        return
    distinct = 1 + np.count_nonzero(np.diff(values) > _EQUAL * middle)
    if distinct == len(values) <= _ORDER:
        yield panel
        return
    if distinct > _ORDER:
        nodes, weights = gauss_rule(values, np.array([counts, signals]), _ORDER)
        found = Atoms(nodes, *weights)
        if found.signals.min() >= 0 and found.counts.min() > 0:
            yield found
            return
    cut = int(values.searchsorted(middle))
    yield from _gauss(panel.select(slice(cut)))
    yield from _gauss(panel.select(slice(cut, None)))


def _of_law(law: SmoothLaw, features: int, resolution: float) -> Atoms:
    stop = law.stop
    if stop == math.inf:
        # The shrinkage is at least the eigenvalue of mode 2·features.
        unseen = _UNSEEN * law.eigenvalue(np.float64(2 * features))
        stop = min(max(law.split(lambda x, _: x > unseen)[0].size, _HEAD), LAST_INDEX)
    return Atoms._make(
        law_rule(law, stop, math.ceil(_HEAD * max(resolution, 1)), 4 * resolution, _ORDER)[:3]
    )
