"""The NumPy propagator: the algebra on arrays of modes."""

from typing import Any

import numpy as np

from spectral.arrays import Counts, Floats, Indices
from spectral.engine import algebra, spans
from spectral.engine.algebra import Covariance, Matrix, Number, Span, Sum, Tally, Vector
from spectral.engine.floats import (
    DELTA,
    DRIFT,
    EIGENVALUE,
    LOST,
    PEAK_Y,
    PEAK_YY,
    VV,
    VY,
    XV,
    XX,
    XY,
    YY,
    V,
    X,
    Y,
    as_change,
    drifted_step,
    mend,
    reported_fields,
)

CACHED_NUMBERS = 2**13
"""Arrays of about this size stay in the processor's cache and outweigh NumPy's overhead."""


def advance(
    state: Floats, table: Floats, counts: Counts, slots: Indices, out: Floats, averaging: bool
) -> None:
    """Take `state` [field, mode] through rows of coefficients, and fill the reports in `out`."""
    together = max(1, CACHED_NUMBERS // state.shape[1])
    for first in range(0, len(table), together):
        rows = slice(first, first + together)
        keeps, changes, gains = _leaps(state, table[rows], counts[rows], averaging)
        for row, slot in enumerate(slots[rows]):
            span = spans.from_fields(changes[row])
            if averaging:
                gain = gains[row]
                gained = Sum(Vector(*gain[:2]), Tally(Vector(*gain[2:4]), gain[4]))
                add_to_sum(state, keeps[row], span.matrix, gained)
            move(state, keeps[row], span)
            if slot >= 0:
                out[slot] = state[list(reported_fields(averaging))]


def move(state: Floats, keep: Number, span: Span) -> None:
    mean = algebra.apply(span.matrix, Vector(state[X], state[V]))
    spread = algebra.covariance_change(keep, span.matrix, _covariance(state), span.noise)
    _add(state, X, keep, [*mean, *spread])


def add_to_sum(state: Floats, keep: Number, matrix: Matrix, gain: Sum) -> None:
    tally = Tally(Vector(state[XY], state[VY]), state[YY])
    change = algebra.tally_change(keep, matrix, gain, _covariance(state), tally)
    _add(state, Y, 1, [algebra.dot(gain.row, Vector(state[X], state[V]))])
    _add(state, XY, keep, change.cross)
    _add(state, YY, 1, [change.variance])
    state[PEAK_Y] = np.maximum(state[PEAK_Y], np.abs(state[Y]))
    state[PEAK_YY] = np.maximum(state[PEAK_YY], state[YY])


def _covariance(state: Floats) -> Covariance:
    return Covariance(state[XX], state[XV], state[VV])


def _add(state: Floats, field: int, keep: Number, changes: Any) -> None:
    total, lost = state[field : field + len(changes)], state[LOST + field :][: len(changes)]
    total[:], lost[:] = algebra.accumulate(keep * total, keep * lost, np.array(changes))


def _leaps(
    state: Floats, table: Floats, counts: Counts, averaging: bool
) -> tuple[Floats, Floats, Floats]:
    """Many rows' stages at once, each as arrays [row, field, mode]."""
    step = drifted_step(table.T[:, :, None], state[EIGENVALUE], state[DELTA], state[DRIFT])
    power, noise, tally = spans.stages(step, counts[:, None], averaging, mend)
    keep, matrix = as_change(step, power)
    gain = [*algebra.sum_row(step, power), *tally.cross, tally.variance] if averaging else [keep]
    changes, gains = (np.stack(np.broadcast_arrays(*f), axis=1) for f in ([*matrix, *noise], gain))
    return keep, changes, gains
