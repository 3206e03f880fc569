"""Stages of a two-state system in floats: the fast case, on `algebra`.

NumPy takes many rows' stages at once, and a kernel takes them one by one in registers.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from spectral.arithmetic.protocols import Number, Numbers
from spectral.arrays import Array, Counts, Flags, Indices
from spectral.engine.backends.primitives import accumulate, flushed, select
from spectral.engine.stages import algebra
from spectral.engine.stages.algebra import Covariance, Matrix, Power, Span, Step, Vector

_NEAR_ONE = 0.5
"""Within this distance of 1, p is known better from s than by itself."""
_CACHED_NUMBERS = 2**13
"""Arrays of about this size stay in the processor's cache and outweigh NumPy's overhead."""


class Stage(NamedTuple):
    """k equal steps."""

    power: Power
    noise: Covariance


class Moments(NamedTuple):
    x: Number
    v: Number
    xx: Number
    xv: Number
    vv: Number


def nudged_step(row: Numbers, eigenvalue: Number, nudge: Number) -> Step:
    """The step for a row of `System.two_by_two`, with δ moved by nudge·(δ + aλ).

    Rounding aλ + δ changes the damping by about roundoff·aλ, however small δ is. The runs that
    estimate the error have a nudge of that size, and the others none.
    """
    al, e, cl, delta, det = algebra.step_of(
        row[0], row[1], row[2], row[3], row[4], row[5], eigenvalue
    )
    return Step(al, e, cl, delta + nudge * (delta + al), det)


def repaired(step: Step, power: Power) -> Power:
    """Restore p = 1 − det·s where s has kept more digits. Exactly, nothing changes."""
    moved = step.det * power.s
    return Power(power.s, select(abs(moved) < _NEAR_ONE, 1 - moved, power.p), power.q)


def first_stage(step: Step) -> Stage:
    zero = 0.0 * step.al
    return Stage(Power(zero, zero + 1, zero + 1), algebra.first_change(step).noise)


def doubled(step: Step, stage: Stage) -> Stage:
    power, noise = stage
    return Stage(
        repaired(step, algebra.double_power(step, power)), algebra.double_noise(step, power, noise)
    )


def grown(step: Step, stage: Stage) -> Stage:
    power, noise = stage
    return Stage(
        repaired(step, algebra.grow_power(step, power)), algebra.grow_noise(step, power, noise)
    )


def as_change(step: Step, stage: Stage) -> tuple[Number, Span]:
    """A^k as keep·I + N. Near I it is a small change to add; otherwise it replaces the state."""
    moved = step.det * stage.power.s
    near = abs(moved) < _NEAR_ONE
    matrix = algebra.combination(step, select(near, -moved, stage.power.p), stage.power.q)
    return select(near, 1.0, 0.0), Span(matrix, stage.noise)


def stages(step: Step, counts: Counts) -> Stage:
    """Walk the bits of each count from the top. `counts` broadcasts against the step's arrays."""

    def where(mask: Flags, new: Stage, old: Stage) -> Stage:
        if mask.all():
            return new
        power, noise = (
            np.where(mask, _stacked(a), _stacked(b)) for a, b in zip(new, old, strict=True)
        )
        return Stage(Power(*power), Covariance(*noise))

    stage = first_stage(step)
    for bit in reversed(range(int(counts.max()).bit_length() - 1)):
        prefix = counts >> np.uint64(bit)
        stage = where(prefix > 1, doubled(step, stage), stage)
        if (odd := (prefix > 1) & (prefix & np.uint64(1) == 1)).any():
            stage = where(odd, grown(step, stage), stage)
    return stage


def _stacked(numbers: Sequence[Number], axis: int = 0) -> Array:
    return np.stack(cast("list[Array]", numbers), axis)


def advance_arrays(
    moments: Array,
    eigenvalues: Array,
    nudges: Array,
    out: Array,
    table: Array,
    counts: Counts,
    slots: Indices,
) -> None:
    """Take the one pack through the table's rows, and report into `out`."""
    now, lost = _read(moments[0, 0]), _read(moments[0, 1])
    together = max(1, _CACHED_NUMBERS // nudges.size)
    for first in range(0, len(table), together):
        rows = slice(first, first + together)
        step = nudged_step(table[rows].T[..., None, None], eigenvalues[0, 0], nudges[0])
        keep, (matrix, noise) = as_change(step, stages(step, counts[rows, None, None]))
        fields, keeps = _stacked([*matrix, *noise], axis=1), cast(Array, keep)
        for each, kept, share, slot in zip(fields, keeps, table[rows, 6], slots[rows], strict=True):
            now, lost = _moved(
                now, lost, kept, Span(Matrix(*each[:4]), Covariance(*each[4:])), share
            )
            if slot >= 0:
                out[0, slot, 0], out[0, slot, 1] = now.x, now.xx
    _write(moments[0, 0], now)
    _write(moments[0, 1], lost)


def advance_rows(
    moments: Numbers,
    eigenvalues: Numbers,
    nudges: Numbers,
    out: Numbers,
    table: Numbers,
    counts: Counts,
    slots: Indices,
) -> None:
    """The same for a kernel."""
    for pack in range(len(moments)):
        now, lost = _read(moments[pack, 0]), _read(moments[pack, 1])
        for index in range(len(table)):
            step = nudged_step(table[index], eigenvalues[pack, 0], nudges[pack])
            if counts[index] == 1:
                now, lost = _moved(now, lost, 1.0, algebra.first_change(step), table[index, 6])
            else:
                keep, span = as_change(step, _stage(step, counts[index]))
                now, lost = _moved(now, lost, keep, span, table[index, 6])
            if index % 32 == 31:
                now, lost = _flushed(now), _flushed(lost)
            if slots[index] >= 0:
                out[pack, slots[index], 0] = now.x
                out[pack, slots[index], 1] = now.xx
        _write(moments[pack, 0], now)
        _write(moments[pack, 1], lost)


def _stage(step: Step, count: np.uint64) -> Stage:
    stage, top = first_stage(step), 63
    while not count >> np.uint64(top):
        top -= 1
    for bit in range(top - 1, -1, -1):
        stage = doubled(step, stage)
        if count >> np.uint64(bit) & np.uint64(1):
            stage = grown(step, stage)
    return stage


def _moved(
    now: Moments, lost: Moments, keep: Number, span: Span, share: Number
) -> tuple[Moments, Moments]:
    noise = Covariance(share * span.noise.xx, share * span.noise.xv, share * span.noise.vv)
    mean = algebra.apply(span.matrix, Vector(now.x, now.v))
    spread = algebra.covariance_change(keep, span.matrix, Covariance(now.xx, now.xv, now.vv), noise)
    x = accumulate(keep * now.x, keep * lost.x, mean.x)
    v = accumulate(keep * now.v, keep * lost.v, mean.v)
    xx = accumulate(keep * now.xx, keep * lost.xx, spread.xx)
    xv = accumulate(keep * now.xv, keep * lost.xv, spread.xv)
    vv = accumulate(keep * now.vv, keep * lost.vv, spread.vv)
    return Moments(x[0], v[0], xx[0], xv[0], vv[0]), Moments(x[1], v[1], xx[1], xv[1], vv[1])


def _flushed(moments: Moments) -> Moments:
    return Moments(flushed(moments.x), flushed(moments.v), moments.xx, moments.xv, moments.vv)


def _read(matrix: Numbers) -> Moments:
    """A system of one state gets a buffer of zero."""
    last = len(matrix) - 1
    both = 1.0 * last
    x, v = 1.0 * matrix[0, last + 1], both * matrix[last, last + 1]
    return Moments(x, v, 1.0 * matrix[0, 0], both * matrix[0, last], both * matrix[last, last])


def _write(matrix: Numbers, moments: Moments) -> None:
    if len(matrix) > 1:
        matrix[1, 2], matrix[1, 1] = moments.v, moments.vv
        matrix[0, 1], matrix[1, 0] = moments.xv, moments.xv
    matrix[0, len(matrix)], matrix[0, 0] = moments.x, moments.xx
