"""The deterministic equivalent of random features, to which draws tend as they grow."""

from spectral import limits
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.eigenvalues import Given
from spectral.model.features import density
from spectral.model.features.atoms import Atoms
from spectral.model.features.shrinkage import shrinkage
from spectral.model.quadrature import check_trace
from spectral.model.spectra import Listed, Spectrum

_AT_THE_RANK = 1e-4
"""Nearer to it than this share, the least eigenvalues are lost in the rounding of the others."""
_WIDEST_RANGE = 1e250
"""Of the eigenvalues that matter, whose squares have to be floats."""


class Limit:
    """Its nodes are a quadrature, which can be had at any resolution."""

    def __init__(self, spectrum: Spectrum, count: int) -> None:
        self.spectrum, self.count = spectrum, count
        check_trace(spectrum, "random features need")
        atoms = Atoms.of(spectrum, count, 1)
        rank = atoms.counts.sum() if isinstance(spectrum, Listed) else float(spectrum.size)
        if not rank:
            raise SpectralError("Every eigenvalue is zero, so features see nothing.")
        if abs(count - rank) <= _AT_THE_RANK * count:
            raise SpectralError(
                f"{count_text(count)} features are as many as the rank, where the least "
                "eigenvalues of one draw differ from those of the next. Give a seed for one draw, "
                f"or a count that is {_AT_THE_RANK:.2%} or more away."
            )
        self.shrinkage = 0.0
        if count < rank:
            self.shrinkage = shrinkage(
                lambda x: float(atoms.counts @ atoms.kept(x)) / count,
                0,
                atoms.eigenvalues[-1],
                "Use fewer features.",
            )
        self.floor = (
            float(atoms.signals @ (self.shrinkage / (atoms.eigenvalues + self.shrinkage))) / 2
        )
        self._given: dict[float, Given] = {}

    def given(self, resolution: float = 1) -> Given:
        if resolution not in self._given:
            atoms = Atoms.of(self.spectrum, self.count, resolution)
            atoms = atoms.compressed(self.shrinkage, resolution)
            if atoms.eigenvalues[-1] / _WIDEST_RANGE > atoms.eigenvalues[0]:
                raise SpectralError(
                    "The eigenvalues that these features see span over 250 powers of ten. Use "
                    "fewer features."
                )
            if max(len(atoms.counts), resolution) > limits.FEATURE_ATOMS:
                raise SpectralError(
                    "The limit of random features cannot be had to four digits here: its modes "
                    "oscillate for too long, or the target is too uneven. Use less momentum, or a "
                    "seed for one exact draw."
                )
            values, counts, signals = density.seen(atoms, self.count, resolution)
            self._given[resolution] = Given(values, (signals / counts / values) ** 0.5, counts)
        return self._given[resolution]
