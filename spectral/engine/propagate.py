"""Independent modes through a whole run in float64, with an estimate of the rounding error."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spectral import limits, progress
from spectral.arrays import ROUNDOFF, Counts, Floats, Indices
from spectral.display import count_text
from spectral.engine import dispatch, vectorised
from spectral.engine.floats import (
    DELTA,
    DRIFT,
    EIGENVALUE,
    LANES,
    MEAN,
    PEAK_MEAN,
    PEAK_VARIANCE,
    STATE_FIELDS,
    VARIANCE,
    V,
    X,
)
from spectral.engine.run import Run
from spectral.errors import SpectralError

Advance = Callable[[Floats, Floats, Counts, Indices, Floats, bool], None]

NUDGE = 8 * ROUNDOFF
WIDE_NUDGE = 2.0**-96
WIDE_COST = 25
"""About how many float updates one in double-doubles costs."""
SAFETY = 8
_EIGENVALUE_NUDGES = np.array([0, 1, -1])
_DELTA_NUDGES = np.array([[0], [-1], [-1]])
_TRUSTED_VARIANCE_ERROR = 1e-6
"""Past this the error is no longer linear in the nudge, and its estimate means nothing."""
_UPDATES_PER_REPORT = 2 * 10**8
_FEW_BALL_UPDATES = 2000
_UPDATES_WORTH_THREADS = 10**6

_choosers = {False: dispatch.Chooser(), True: dispatch.Chooser()}
_wide_chooser = dispatch.Chooser(load_seconds=2.0)


class Estimate(NamedTuple):
    """Arrays [report, mode]: the mean error from a start at 1, and λ·variance per unit of σ².

    Where floats cannot be trusted at all, the values are 0 and the errors infinite.
    """

    mean: Floats
    variance: Floats
    mean_error: Floats
    variance_error: Floats


def check_work(run: Run, modes: int) -> None:
    if modes * run.updates > limits.FLOAT_UPDATES:
        raise SpectralError(
            f"This run is too large: {count_text(modes)} modes have to be followed one by one "
            f"through {count_text(run.updates)} updates each, past the limit of "
            f"{count_text(limits.FLOAT_UPDATES)} in all. Use a schedule in stages, fewer steps "
            "or a smaller dimension."
        )


def worth_widening(run: Run, modes: int, engine: str) -> bool:
    """Whether to try double-doubles on modes that floats failed, before the far slower balls."""
    updates = modes * run.updates
    if engine == "numpy" or WIDE_COST * updates > limits.FLOAT_UPDATES:
        return False
    return updates > _FEW_BALL_UPDATES and _wide_chooser.compiles("auto", 10e-6 * updates)


def estimate(run: Run, eigenvalues: Floats, engine: str, *, wide: bool = False) -> Estimate:
    """Run three times, twice with λ and δ nudged, and take the error from the differences.

    `wide` does so in compiled double-doubles, with a nudge to match.
    """
    state = _wide_states(run, eigenvalues) if wide else nudged_states(run, eigenvalues)
    out = propagate(run, state, engine).real
    out[:, PEAK_MEAN:] *= WIDE_NUDGE if wide else NUDGE
    out = out.reshape(len(out), -1, 3, len(eigenvalues))
    count = np.maximum(run.averaged, 1)[:, None]
    with np.errstate(all="ignore"):
        mean, mean_error = _with_error(out[:, MEAN], out[:, PEAK_MEAN, 0], count)
        variance, error = _with_error(out[:, VARIANCE], out[:, PEAK_VARIANCE, 0], count * count)
        trusted = (error <= _TRUSTED_VARIANCE_ERROR * variance + 1e-300) & np.isfinite(mean_error)
    trusted &= np.isfinite(variance)
    if not trusted.all():
        mean[~trusted] = variance[~trusted] = 0
        mean_error[~trusted] = error[~trusted] = np.inf
    return Estimate(mean, variance, mean_error, error)


def nudged_states(run: Run, eigenvalues: Floats, start: tuple[int, int] = (1, 0)) -> Floats:
    """Starting states for three copies of the modes: as given, and nudged up and down."""
    state = np.zeros((STATE_FIELDS, 3, len(eigenvalues)))
    state[X], state[V] = start
    state[EIGENVALUE] = np.outer(1 + NUDGE * _EIGENVALUE_NUDGES, eigenvalues)
    state[DELTA] = float(run.delta) * (1 + NUDGE * _DELTA_NUDGES)
    state[DRIFT] = NUDGE * _DELTA_NUDGES * eigenvalues
    return state.reshape(STATE_FIELDS, -1)


def nudge_error(copies: Floats) -> Floats:
    """The error of the first of three copies, along the last axis but one."""
    given, up, down = np.moveaxis(copies, -2, 0)
    return np.asarray(SAFETY * np.maximum(np.abs(up - given), np.abs(down - given)))


def propagate(run: Run, state: Floats, engine: str) -> Floats:
    """Advance `state` [field, mode] to the last report, and return [report, field, mode]."""
    modes, wide = state.shape[1], np.iscomplexobj(state)
    advance = _propagator(run, modes, "numba" if wide else engine)
    cost = 100 if advance is vectorised.advance else WIDE_COST if wide else 1
    threaded = (
        advance is not vectorised.advance and cost * modes * run.updates > _UPDATES_WORTH_THREADS
    )
    width = vectorised.CACHED_NUMBERS
    if threaded:
        width = min(width, LANES * -(-modes // (LANES * dispatch.THREADS)))
    # Each chunk of modes reports into an array of its own, as kernels want them contiguous.
    chunks = [state[:, first : first + width] for first in range(0, modes, width)]
    outs = [np.zeros((len(run.reports), 4, chunk.shape[1]), state.dtype) for chunk in chunks]
    for chunk, out in zip(chunks, outs, strict=True):
        out[0, MEAN] = chunk[X]

    for rows in run.slices(min(2**16, max(64, _UPDATES_PER_REPORT // cost // max(modes, 500)))):
        shared = _table(run, rows, wide), run.counts[rows], run.slots(rows)
        jobs = [
            partial(advance, chunk, *shared, out, run.averages(rows))
            for chunk, out in zip(chunks, outs, strict=True)
        ]
        with np.errstate(all="ignore"):
            dispatch.run_all(jobs, threaded)
        progress.report("Steps", rows.stop / int(run.reports[-1]))
    return outs[0] if len(outs) == 1 else np.concatenate(outs, axis=2)


def _propagator(run: Run, modes: int, engine: str) -> Advance:
    averaging = run.average_from < len(run.rates)
    seconds = 40e-6 * len(run.rates) + 50e-9 * modes * run.updates + 2e-3
    if not _choosers[averaging].compiles(engine, seconds):
        return vectorised.advance
    from spectral.engine import compiled

    return compiled.advance


def _wide_states(run: Run, eigenvalues: Floats) -> Any:
    state = np.zeros((STATE_FIELDS, 3, len(eigenvalues)), np.complex128)
    state[X] = 1
    state[EIGENVALUE] = eigenvalues + 1j * WIDE_NUDGE * np.outer(_EIGENVALUE_NUDGES, eigenvalues)
    state[DELTA] = _wide(run.delta) + 1j * WIDE_NUDGE * float(run.delta) * _DELTA_NUDGES
    state[DRIFT] = WIDE_NUDGE * _DELTA_NUDGES * eigenvalues
    return state.reshape(STATE_FIELDS, -1)


def _wide(value: Fraction) -> complex:
    return complex(float(value), float(value - Fraction(float(value))))


def _table(run: Run, rows: slice, wide: bool) -> Any:
    if not wide:
        return run.coefficients(rows)
    from spectral.engine.compiled import wide_coefficients

    rule = np.array([[_wide(value) for value in part] for part in run.rule_of(rows)])
    return wide_coefficients()(rule, run.rates[rows])


def _with_error(copies: Floats, peak_error: Floats, count: Floats) -> tuple[Floats, Floats]:
    """A sum that was larger on the way keeps the rounding error that it had there."""
    value = copies[:, 0]
    error = nudge_error(copies) + np.maximum(peak_error, NUDGE * np.abs(value))
    return value / count, error / count
