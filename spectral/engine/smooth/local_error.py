"""The local error estimate: how far one block's polynomials may be from the true steps.

Collocation fails silently: a transient that still oscillates or grows is damped away. It then shows
as a jump after the block's first point, which puts its full size into the last Legendre
coefficient. The shares below were measured against single steps.
"""

from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import Wide, rounded
from spectral.arrays import ROUNDOFF, Flags, Floats
from spectral.budget import HUGE, NEGLIGIBLE
from spectral.engine.collocation.entries import entries_of
from spectral.engine.radau import DEGREE
from spectral.engine.run import Run
from spectral.engine.smooth.stepper import Block
from spectral.engine.system import System

_END_SHARE = 0.02
"""Of the last coefficient, what is left at a block's end, where Radau's points do far better."""
_STIFF_END_SHARE = 0.25
"""The same for a fast mode. It soon forgets that error, so only a report shows it."""
_STEEP_START = 20
"""The points suit an integral, not a sum, which leaves DEGREE/steps of it times this where a
formula changes in the block's first few steps, and times the factor by which the variance rises."""
_WIDE_TABLES = 1 / 16
"""In double-doubles only the rounding of the points themselves is left."""


class Ratios(NamedTuple):
    """Of a block's local errors to those allowed."""

    worst: float
    foreseen: float
    """The worst as it would be without rounding, which hides how much longer the block could be."""
    wait: int
    """The steps in which oscillations would decay to what is allowed."""


class LocalError(NamedTuple):
    """Arrays are [mean or variance, iterate or average, mode], each in its own units, or [mode]."""

    start: int
    stop: int
    last: Floats
    """The size of the last coefficients."""
    excess: Floats
    """The part of it that rounding does not explain."""
    middle: Floats
    """The size of a middle coefficient. The last one falls as its square."""
    rounding: Floats
    """What the block's own tables, which the trajectories share, may add between its ends."""
    size: Floats
    """The value at the block's end. A mean may cross zero, so it has the largest near there."""
    opening: Floats
    """The value at its start."""
    damping: Floats
    """[mode]: the least decay in a step of the oscillations that it may have missed."""
    survival: Floats
    """[mode]: the share of the last coefficients that is left at the block's end."""
    shown: Floats
    """[mode]: the largest share that is left at the end or at a report."""
    inside: bool
    """Whether it has a report before its end."""

    @classmethod
    def of(cls, block: Block, run: Run, damping: Floats) -> "LocalError":
        last, excess, middle, rounding, size, opening = _in_units(block, run.system)
        if block.reports:
            reported = size[1, int(block.output > 0)]
            np.minimum(reported, np.abs(rounded(block.variances[:, 0])).min(axis=0), out=reported)
        steps = float(block.stop - block.start)
        rise = np.fmin(size[1, 0] / opening[1, 0], 1e3)  # from zero, it is no worse than that
        missed = np.exp(-steps * np.minimum(damping, 2 * damping))  # variances grow twice as fast
        survival = _END_SHARE + DEGREE / steps * (_STEEP_START + rise) + 2 * missed
        inside = bool(block.reports) and run.reports[block.reports.start] < block.stop
        shown = np.maximum(survival, 1 if inside else _STIFF_END_SHARE * bool(block.reports))
        rounding *= _WIDE_TABLES if isinstance(block.first, Wide) else 1
        sizes = last, excess, middle, rounding, size, opening
        return cls(block.start, block.stop, *sizes, damping, survival, shown, inside)

    @property
    def at_end(self) -> Floats:
        return self.last * self.survival + self.rounding / 2

    @property
    def at_reports(self) -> Floats:
        return self.last * self.shown + self.rounding / (1 if self.inside else 2)

    def ratios(self, allowed: Floats, followed: Flags) -> Ratios:
        """`allowed` is for the last coefficients. Only the `followed` modes have to pass."""
        ratios = np.where(followed & (self.excess != 0), self.excess / allowed, 0)
        ratios = np.fmin(ratios, HUGE).max(axis=(0, 1))
        if (worst := float(ratios.max())) > 1:
            waiting = (ratios > 1) & (self.damping > 0)
            wait = np.max(np.log(ratios) / self.damping, where=waiting, initial=0)
            return Ratios(worst, worst, int(min(wait, HUGE)))
        foreseen = np.maximum(np.fmin(self.last, self.middle**2 / self.size), self.excess)
        foreseen /= np.maximum(allowed, self.last - self.excess)
        return Ratios(worst, float(np.fmax.reduce(foreseen, None, initial=NEGLIGIBLE)), 0)


def _in_units(block: Block, system: System) -> list[Floats]:
    """The six arrays of sizes. A buffer counts in units of its standard deviation."""
    middle, before, last, nudged, rise, ending, earlier, latest, unconverged = block.sizes
    own, noisy, places = system.own_states, system.noisy_states, entries_of(system).places
    # One coefficient may vanish by chance, and each is about an eighth of the one before.
    last, rounding = np.maximum(last, before / 8), DEGREE * ROUNDOFF * rise
    # Each sweep of refinement gains about as many digits as the last one did. Once it has
    # converged, what is left is rounding, which a shorter block would have too.
    unrefined = latest * np.fmin(latest / earlier, 1)
    excess = np.maximum(last + unrefined * unconverged - nudged - rounding, 0)
    # A buffer may be ill-conditioned and yet harmless. The nudges show what its rounding does.
    last += unrefined
    buffers = places[1:own]
    last[buffers] = excess[buffers]
    fields = np.array([last, excess, middle, rounding])

    diagonal = places.diagonal()[:noisy]
    opening = np.abs(rounded(block.first[0]))
    variances = np.abs(rounded(block.first[0, diagonal] + block.change[0, diagonal]))
    deviations = np.sqrt(np.maximum(opening[diagonal], variances))
    # A buffer far below the iterate cannot move it, and is not followed on into underflow.
    units = deviations[0] / deviations[:own]
    units = np.where(units < np.inf, np.minimum(units, NEGLIGIBLE**-2), 1)
    worst = np.empty((len(fields), 2, 1 + (noisy > own), last.shape[-1]))
    worst[:, 0, 0] = (fields[:, :own] * units).max(axis=1)
    worst[:, 1, 0] = (fields[:, places[:own, :own]] * units * units[:, None]).max(axis=(1, 2))
    if noisy > own:
        units = deviations[own] / deviations
        spreads = fields[:, places[own, :noisy]] * np.where(units < np.inf, units, 0)
        worst[:, 0, 1], worst[:, 1, 1] = fields[:, own], spreads.max(axis=1)
    shown = slice(0, min(noisy, own + 1), own)
    sizes = [ending[shown], variances[shown]], [opening[shown], opening[diagonal[shown]]]
    return [*worst, *np.array(sizes)]
