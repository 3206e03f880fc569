"""Modes through a whole run in ball arithmetic, where every result carries a proved radius."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx, fmpq
from numpy.typing import ArrayLike

from spectral import limits, progress
from spectral.arrays import Floats, Indices
from spectral.display import count_text
from spectral.engine import algebra
from spectral.engine.algebra import Covariance, Matrix, Span, Sum, Tally, Vector
from spectral.engine.run import Run
from spectral.engine.spans import map_fields, stages
from spectral.errors import SpectralError

Balls = Any
"""A NumPy array of flint's arb objects."""

_CHUNK = 2**12
_precision_lock = threading.RLock()  # flint's precision is one setting for all threads


class Outcome(NamedTuple):
    """As an Estimate's values, in balls [report, mode], and the product of all the matrices."""

    mean: Balls
    variance: Balls
    matrix: Matrix


class _Effect(NamedTuple):
    span: Span
    gain: Sum


_NO_GAIN = Sum(Vector(0, 0), Tally(Vector(0, 0), 0))


@contextmanager
def precision(bits: int) -> Iterator[None]:
    with _precision_lock, ctx.workprec(bits):
        yield


def ball(value: Fraction) -> Any:
    return arb(fmpq(value.numerator, value.denominator))


def from_floats(values: ArrayLike) -> Balls:
    return np.asarray(np.frompyfunc(arb, 1, 1)(values))


def to_floats(balls: Balls) -> Floats:
    """The nearest floats, and inf past their range."""
    return np.array(balls, dtype=np.float64)


def check_work(run: Run, modes: int) -> None:
    if modes * run.updates > limits.BALL_UPDATES:
        raise SpectralError(
            f"{count_text(modes)} modes need high precision through {count_text(run.updates)} "
            f"updates each, past the limit of {count_text(limits.BALL_UPDATES)} in all. Unless "
            "digits were asked for, those modes are unstable, or ring with almost no damping: "
            "use a smaller rate or momentum, fewer steps or fewer modes."
        )


def enclose(
    run: Run,
    modes: int,
    measure: Callable[[Indices], Balls],
    bits: int = 56,
    *,
    floor: float | None,
) -> Balls:
    """`measure` [..., mode] for each mode, at a precision raised until it is good to `bits`.

    A radius under `floor` is small enough too. Without a floor, a value that may be exactly zero
    takes the highest precision, and keeps the radius that it has there.
    """
    check_work(run, modes * (1 + bits // 500))
    width = max(1, _CHUNK // max(min(len(run.rates), 64), len(run.reports)))
    least = bits + 72 + 2 * int(run.counts.max(initial=1)).bit_length()
    parts = []
    for first in progress.track(range(0, modes, width), "High precision"):
        chosen = np.arange(first, min(first + width, modes))
        parts.append(_settle(measure, chosen, least, bits, floor))
    return np.concatenate(parts, axis=-1)


def _settle(
    measure: Callable[[Indices], Balls],
    chosen: Indices,
    working: int,
    bits: int,
    floor: float | None,
) -> Balls:
    with precision(working):
        balls = measure(chosen)
    good = [x.rel_accuracy_bits() >= bits or x.rad() < (floor or 0) for x in balls.flat]
    wide = ~np.reshape(good, (-1, len(chosen))).all(axis=0)
    if wide.any() and 2 * working <= limits.BALL_BITS:
        balls[..., wide] = _settle(measure, chosen[wide], 2 * working, bits, floor)
    elif wide.any() and floor is not None:
        raise SpectralError(
            f"This run is so ill-conditioned that {working:,} bits do not settle it. "
            "Use a rate further from the edge of stability."
        )
    return balls


def propagate(run: Run, eigenvalues: Balls) -> Outcome:
    """At the current precision."""
    zero, one = (np.full(len(eigenvalues), arb(value)) for value in (0, 1))
    span = Span(Matrix(one, zero, zero, one), Covariance(zero, zero, zero))
    whole = _Effect(span, _NO_GAIN)
    mean, variance = [one] * len(run.reports), [zero] * len(run.reports)
    for rows in run.slices(max(1, _CHUNK // len(eigenvalues)), at_reports=True):
        averaging = run.averages(rows)
        whole = _compose(whole, _tree(_effects(run, rows, eigenvalues), averaging), averaging)
        if (slot := run.slots(rows)[-1]) < 0:
            continue
        if averaging:
            count = _steps_averaged(run, rows.stop)
            mean[slot] = whole.gain.row.x / count
            variance[slot] = whole.gain.tally.variance / count**2
        else:
            mean[slot], variance[slot] = whole.span.matrix.xx, whole.span.noise.xx
    return Outcome(np.array(mean), np.array(variance), whole.span.matrix)


def _steps_averaged(run: Run, stop: int) -> int:
    """As an exact integer, which `run.averaged` is not past 2^53."""
    counts = run.counts[run.average_from : stop]
    return int(counts[:-1].sum()) + int(counts[-1])


def _effects(run: Run, rows: slice, eigenvalues: Balls) -> _Effect:
    """Each row's stage, in arrays [row, mode]."""
    a, e, c, d = run.coefficients(rows, ball).T[:, :, None]
    step = algebra.step_of(a, e, c, d, ball(run.delta), eigenvalues)
    averaging = run.averages(rows)
    power, noise, tally = stages(step, run.counts[rows, None], averaging)
    gain = Sum(algebra.sum_row(step, power), tally) if averaging else _NO_GAIN
    effects = _Effect(Span(algebra.combination(step, power.p, power.q), noise), gain)
    shaped: _Effect = map_fields(lambda field: np.broadcast_to(field, step.al.shape), effects)
    return shaped


def _tree(effects: _Effect, averaging: bool) -> _Effect:
    """Compose rows in pairs. One after another, the radii would grow with every row."""
    count = len(effects.span.matrix.xx)
    if count == 1:
        return _take(effects, 0)
    paired = count - count % 2
    first, second = _take(effects, slice(0, paired, 2)), _take(effects, slice(1, paired, 2))
    result = _tree(_compose(first, second, averaging), averaging)
    return _compose(result, _take(effects, -1), averaging) if count % 2 else result


def _take(effects: _Effect, index: int | slice) -> _Effect:
    taken: _Effect = map_fields(lambda field: field[index], effects)
    return taken


def _compose(first: _Effect, second: _Effect, averaging: bool) -> _Effect:
    gain = algebra.compose_sums(*first, *second) if averaging else first.gain
    return _Effect(algebra.compose(first.span, second.span), gain)
