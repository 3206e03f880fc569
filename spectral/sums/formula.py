"""Sums of a closed formula over the modes."""

from collections.abc import Callable

import numpy as np

from spectral.arrays import Floats
from spectral.model.spectra import Listed, Spectrum
from spectral.sums import adaptive
from spectral.sums.adaptive import Summand, Terms
from spectral.sums.cover import cover
from spectral.sums.pieces import Modes

Factor = Callable[[Modes], Floats | float]


def formula_sums(spectrum: Spectrum, per_signal: Factor, per_mode: Factor) -> tuple[float, float]:
    """Σ signal·per_signal and Σ per_mode.

    Both must be smooth. In an infinite tail the first must level off and the second fall as λ².
    """
    pieces = cover(spectrum, compress=not isinstance(spectrum, Listed))
    first, second = adaptive.total(pieces, Formula(per_signal, per_mode), 1e-12).value[:, 0]
    return float(first), float(second)


class Formula(Summand):
    def __init__(self, per_signal: Factor, per_mode: Factor, floor: float = Summand.floor) -> None:
        self.factors, self.floor = (per_signal, per_mode), floor

    def estimate(self, modes: Modes) -> Terms:
        parts = zip(modes.weights, self.factors, strict=True)
        value = np.array([[np.where(w > 0, w * factor(modes), 0)] for w, factor in parts])
        return Terms(value, np.zeros_like(value))

    def exact(self, modes: Modes, negligible: Floats) -> Terms:
        return self.estimate(modes)

    def check_work(self, count: int) -> None:
        """Any spectrum that can be listed can be summed."""
