"""How far a block's polynomials may be from the truth.

Collocation fails silently: a transient that still rings or grows is damped away. It then shows as
a jump after the block's first point, which puts its full size into the last Legendre coefficient.
"""

from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Floats, Indices
from spectral.engine.smooth.block import Block
from spectral.engine.system import System

_LEAST_BUFFER = 1e-60
"""A buffer this far below the iterate cannot move it, and is not followed on into underflow."""


class Misfit(NamedTuple):
    """Arrays [mean or variance, iterate or average, mode], each in its own units."""

    last: Floats
    """The size of the last coefficients."""
    excess: Floats
    """The part of it that rounding does not explain."""
    middle: Floats
    """The size of a middle coefficient, which shows how much longer the block could be."""
    rounding: Floats
    """What rounding in the block's own tables, which the copies share, may have added."""
    size: Floats
    """The value at the block's end. A mean may cross zero, so it has the largest near there."""
    opening: Floats
    """The value at its start."""

    def errors(self, share: Floats, rounding: float) -> Floats:
        """Where these shares of the last coefficients and of the rounding survive."""
        return self.last * share + self.rounding * rounding


def misfit_of(block: Block, system: System, places: Indices) -> Misfit:
    """A buffer counts in units of its standard deviation."""
    middle, before, last, nudged, rise, ending, earlier, latest, unsettled = block.sizes
    last, rounding = np.maximum(last, before / 8), 16 * ROUNDOFF * rise
    # Each refinement gains about as many digits as the last one did. Once it has settled, what is
    # left is rounding, which a shorter block would have too.
    unrefined = latest * np.fmin(latest / earlier, 1)
    excess = np.maximum(last + unrefined * unsettled - nudged - rounding, 0)
    own, noisy = system.own_states, system.noisy_states
    # A buffer may be ill-conditioned and yet harmless. The copies show what its rounding does.
    last += unrefined
    buffers = places[1:own]
    last[buffers] = excess[buffers]
    fields = np.array([last, excess, middle, rounding])

    diagonal = places.diagonal()[:noisy]
    opening = np.abs(rounded(block.start[0]))
    variances = np.abs(rounded(block.start[0, diagonal] + block.whole_rise[0, diagonal]))
    deviations = np.sqrt(np.maximum(opening[diagonal], variances))
    units = deviations[0] / deviations[:own]
    units = np.where(units < np.inf, np.minimum(units, 1 / _LEAST_BUFFER), 1)
    worst = np.empty((len(fields), 2, 1 + (noisy > own), last.shape[-1]))
    worst[:, 0, 0] = (fields[:, :own] * units).max(axis=1)
    worst[:, 1, 0] = (fields[:, places[:own, :own]] * units * units[:, None]).max(axis=(1, 2))
    if noisy > own:
        units = deviations[own] / deviations
        spreads = fields[:, places[own, :noisy]] * np.where(units < np.inf, units, 0)
        worst[:, 0, 1], worst[:, 1, 1] = fields[:, own], spreads.max(axis=1)
    shown = slice(0, min(noisy, own + 1), own)
    sizes = [ending[shown], variances[shown]], [opening[shown], opening[diagonal[shown]]]
    return Misfit._make([*worst, *np.array(sizes)])
