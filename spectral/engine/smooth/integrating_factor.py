"""An integrating factor takes a long decay out of a block's means, so that their polynomials have
little left to do.

A mean is scaled down as the block starts, and back up by a constant factor after every step. At the
end it is the true one again. Otherwise each block could span only a few e-folds, and what is left
after them would be the difference of far larger numbers.
"""

from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Array, Floats
from spectral.engine.trajectories import SAFETY

_MOST_NUDGES = 8
"""How many nudges the exponent of a well-conditioned decay may add up, each of them in full."""


class IntegratingFactor(NamedTuple):
    """Arrays by mode."""

    folds: Floats
    gain: Floats
    """Each step multiplies by 1 + gain."""
    kept: Floats
    """The share of the mean that the block starts with."""

    @classmethod
    def of(cls, folds: Floats, steps: int) -> "IntegratingFactor":
        gain = np.expm1(folds / steps)
        return cls(folds, gain, np.exp(-float(steps) * np.log1p(gain)))

    @property
    def rounding(self) -> Floats:
        """Relative to the mean: that of `kept`, of the rate and of λ."""
        return 8 * ROUNDOFF * self.folds

    def tighten(self, start: Array, change: Array, nudge: float) -> None:
        """Count once, and not SAFETY times, what plain decay explains of the nudges' drift.

        That factor guards against nudges that happen to cancel where rounding does not. Here
        `rounding` does so. The means are [given or nudged trajectory, state, mode].
        """
        gains = rounded(change[:, 0]) / rounded(start[:, 0])
        drift = np.nan_to_num((gains[1:] - gains[0]) / (1 + gains[0]))
        most = _MOST_NUDGES * nudge * self.folds
        excess = np.minimum(np.maximum(drift, -most), most) * (1 - 1 / SAFETY)
        change[1:] -= (start[1:] + change[1:]) * excess[:, None]
