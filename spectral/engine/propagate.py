"""Independent modes through a whole run in float64, with an estimate of the rounding error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral import limits, progress
from spectral.arrays import ROUNDOFF, Counts, Floats, Indices
from spectral.display import count_text
from spectral.engine import dispatch, vectorised
from spectral.engine.floats import (
    DELTA,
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
SAFETY = 4
_TRUSTED_VARIANCE_ERROR = 1e-6
"""Past this the error is no longer linear in the nudge, and its estimate means nothing."""
_UPDATES_PER_REPORT = 2 * 10**8
_UPDATES_WORTH_THREADS = 10**6

_choosers = {False: dispatch.Chooser(), True: dispatch.Chooser()}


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


def estimate(run: Run, eigenvalues: Floats, engine: str) -> Estimate:
    """Run three times, twice with λ and δ nudged, and take the error from the differences."""
    out = propagate(run, nudged_states(run, eigenvalues), engine)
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
    state[EIGENVALUE] = np.outer([1, 1 + NUDGE, 1 - NUDGE], eigenvalues)
    state[DELTA] = float(run.delta) * np.array([[1], [1 - NUDGE], [1 - NUDGE]])
    return state.reshape(STATE_FIELDS, -1)


def nudge_error(copies: Floats) -> Floats:
    """The error of the first of three copies, along the last axis but one."""
    given, up, down = np.moveaxis(copies, -2, 0)
    return np.asarray(SAFETY * np.maximum(np.abs(up - given), np.abs(down - given)))


def propagate(run: Run, state: Floats, engine: str) -> Floats:
    """Advance `state` [field, mode] to the last report, and return [report, field, mode]."""
    modes = state.shape[1]
    advance = _propagator(run, modes, engine)
    compiled = advance is not vectorised.advance
    threaded = compiled and modes * run.updates > _UPDATES_WORTH_THREADS
    width = vectorised.CACHED_NUMBERS
    if threaded:
        width = min(width, LANES * -(-modes // (LANES * dispatch.THREADS)))
    # Each chunk of modes reports into an array of its own, as kernels want them contiguous.
    chunks = [state[:, first : first + width] for first in range(0, modes, width)]
    outs = [np.zeros((len(run.reports), 4, chunk.shape[1])) for chunk in chunks]
    for chunk, out in zip(chunks, outs, strict=True):
        out[0, MEAN] = chunk[X]

    budget = _UPDATES_PER_REPORT if compiled else _UPDATES_PER_REPORT // 100
    for rows in run.slices(min(2**16, max(64, budget // max(modes, 500)))):
        shared = run.coefficients(rows), run.counts[rows], run.slots(rows)

        def job(
            index: int, rows: slice = rows, shared: tuple[Floats, Counts, Indices] = shared
        ) -> None:
            with np.errstate(all="ignore"):
                advance(chunks[index], *shared, outs[index], run.averages(rows))

        dispatch.run_each(job, range(len(chunks)), threaded)
        progress.report("Steps", rows.stop / int(run.reports[-1]))
    return outs[0] if len(outs) == 1 else np.concatenate(outs, axis=2)


def _propagator(run: Run, modes: int, engine: str) -> Advance:
    averaging = run.average_from < len(run.rates)
    seconds = 40e-6 * len(run.rates) + 50e-9 * modes * run.updates + 2e-3
    if not _choosers[averaging].compiles(engine, seconds):
        return vectorised.advance
    from spectral.engine import compiled

    return compiled.advance


def _with_error(copies: Floats, peak: Floats, count: Floats) -> tuple[Floats, Floats]:
    """A sum that was larger on the way keeps the rounding error that it had there."""
    value = copies[:, 0]
    error = nudge_error(copies) + NUDGE * np.maximum(peak, np.abs(value))
    return value / count, error / count
