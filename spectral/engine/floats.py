"""What float64 needs beside the algebra, shared by the NumPy loop and the compiled kernels."""

from typing import Any

import numpy as np

from spectral.engine.algebra import (
    Covariance,
    Matrix,
    Number,
    Power,
    Span,
    Step,
    Sum,
    Tally,
    combination,
    first_change,
    first_sum,
    scale,
    step_of,
)

# A mode's state is a column of these fields. LOST + field is what rounding has left out of a field.
X, V, XX, XV, VV, Y, XY, VY, YY = range(9)
LOST = 9
PEAK_Y, PEAK_YY = 18, 19
EIGENVALUE, DELTA, DRIFT = 20, 21, 22
STATE_FIELDS = 23
# Coupled noise adds how often a mode counts, how much its own error adds to its noise, the sign of
# its signal, which is negative at some nodes of a compressed spectrum, and its second moment.
COUNT, OWN, SIGN, MOMENT = range(STATE_FIELDS, STATE_FIELDS + 4)
COUPLED_FIELDS = STATE_FIELDS + 4

LANES = 64
"""The modes that a kernel takes together."""

_GENTLE = 0.5
"""Within this distance of 1, p is known better from s than by itself."""

# What a report holds. For an average, MEAN and VARIANCE are those of the sum y.
MEAN, VARIANCE, PEAK_MEAN, PEAK_VARIANCE = range(4)


def reported_fields(averaging: bool) -> tuple[int, int, int, int]:
    return Y if averaging else X, YY if averaging else XX, PEAK_Y, PEAK_YY


def select(condition: Any, if_true: Number, if_false: Number) -> Number:
    return np.where(condition, if_true, if_false)


def drifted_step(row: Any, eigenvalue: Number, delta: Number, drift: Number) -> Step:
    """The step for a row (a, e, c, d), with δ moved by drift·a.

    Rounding aλ + δ changes the damping by about roundoff·aλ, however small δ is. The runs that
    estimate the error have a drift of that size, and the others none.
    """
    a, e, c, d = row
    return step_of(a, e, c, d, delta + drift * a, eigenvalue)


def mend(step: Step, power: Power, averaging: bool) -> Power:
    """Restore p = 1 − det·s from whichever side has kept its digits. Exactly, nothing changes.

    Near p = 1 that is s. Elsewhere it is p, and doubling would amplify an error in s, which only
    an average goes on to use.
    """
    s, p, q = power
    moved = step.det * s
    gentle = abs(moved) < _GENTLE
    if averaging:
        s = select(gentle, s, (1 - p) / step.det)
    return Power(s, select(gentle, 1 - moved, p), q)


def as_change(step: Step, power: Power) -> tuple[Number, Matrix]:
    """A^k as keep·I + N. Near I it is a small change to add; otherwise it replaces the state."""
    moved = step.det * power.s
    gentle = abs(moved) < _GENTLE
    return select(gentle, 1.0, 0.0), combination(step, select(gentle, -moved, power.p), power.q)


def noise_level(count: Number, own: Number, moment: Number, top: Number, rest: Number) -> Number:
    """count·(top + rest) + own·moment, where `top` is the largest moment of any mode.

    In this order nothing cancels when that mode is left out of its own noise.
    """
    return count * (rest + (top - moment)) + (count + own) * moment


def coupled_change(step: Step, level: Number) -> tuple[Span, Sum]:
    """One step whose noise is `level` times the unit."""
    matrix, unit = first_change(step)
    row, tally = first_sum(step)
    noise = Covariance(level * unit.xx, level * unit.xv, level * unit.vv)
    return Span(matrix, noise), Sum(row, Tally(scale(level, tally.cross), level * tally.variance))
