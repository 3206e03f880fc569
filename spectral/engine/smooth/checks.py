"""How far a block's polynomials may be from the truth.

Collocation fails silently: a transient that still rings or grows is damped away. It then shows as
a jump after the block's first point, which puts its full size into the last Legendre coefficient.
"""

from typing import NamedTuple

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import ROUNDOFF, Floats
from spectral.engine.smooth import radau
from spectral.engine.smooth.block import Block, Polynomials, upper
from spectral.engine.smooth.pencils import times

_LEAST_BUFFER = 1e-60
"""A buffer this far below the iterate cannot move it, and is not followed on into underflow."""


class Misfit(NamedTuple):
    """Arrays [iterate or average, mode], in the units of that state's mean or variance."""

    last: Floats
    """The size of the last coefficients."""
    excess: Floats
    """The part of it that rounding does not explain."""
    middle: Floats
    """The size of a middle coefficient, which shows how much longer the block could be."""
    rounding: Floats
    """What rounding in the block's own tables, which the copies share, may have added."""
    size: Floats
    """The value at the block's end."""

    def left(self, share: Floats, rounding: float) -> "Misfit":
        """With the error as `last`, where these shares of it and of the rounding survive."""
        return self._replace(last=self.last * share + self.rounding * rounding)


def misfits(block: Block, own_states: int) -> tuple[Misfit, Misfit]:
    """Of the mean and of the variance. A buffer counts in units of its standard deviation."""
    mean, covariance = block
    rows, columns = upper(mean.start.shape[1])
    diagonal = rows == columns
    variances = [
        np.abs(rounded(x[0, diagonal]))
        for x in (covariance.start, covariance.whole_rise + covariance.start)
    ]
    deviations = np.sqrt(np.maximum(*variances))
    units = np.nan_to_num(deviations[0] / deviations[:own_states], nan=1, posinf=1)
    units = np.minimum(units, 1 / _LEAST_BUFFER)
    by_state, by_entry = map(_coefficients, block)
    own = columns < own_states
    means = [(by_state[:, :own_states] * units).max(axis=1)]
    spreads = [(by_entry[:, own] * units[rows[own]] * units[columns[own]]).max(axis=1)]
    shown = [0]
    if not own.all():
        shown.append(own_states)
        means.append(by_state[:, -1])
        units = np.nan_to_num(deviations[-1] / deviations, nan=0, posinf=0)
        spreads.append((by_entry[:, ~own] * units).max(axis=1))
    # A mean may cross zero, so its size is the largest over the last few points.
    ending = np.abs(rounded(mean.start[0, shown] + mean.rise[0, -4:][:, shown])).max(axis=0)
    of_mean = Misfit._make([*np.stack(means, axis=1), ending])
    return of_mean, Misfit._make([*np.stack(spreads, axis=1), variances[1][shown]])


def _coefficients(part: Polynomials) -> Floats:
    """[field of `Misfit`, entry, mode]."""
    rise = rounded(part.rise[0])
    middle, before, last = np.abs(times(radau.CHECKS, rise.reshape(radau.DEGREE, -1))).reshape(
        3, *rise.shape[1:]
    )
    last = np.maximum(last, before / 8) + part.unsettled
    nudged = np.abs(rounded(part.rise[1] - part.rise[0])).max(axis=0)
    nudged += np.abs(rounded(part.start[1] - part.start[0]))
    rounding = 16 * ROUNDOFF * np.abs(rise).max(axis=0)
    return np.array(
        [
            last,
            np.maximum(last - nudged - rounding, 0),
            middle,
            rounding,
        ]
    )
