"""The compiled form of the adjoint's two sweeps, for runs of single steps."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from spectral.arrays import Floats
from spectral.engine.adjoint import Rows, Weighted
from spectral.engine.algebra import Covariance, Step, step_of
from spectral.engine.lanes import get_row, inlined, kernel, source_checksum
from spectral.engine.sensitivity import (
    earlier_weight,
    fed_level,
    next_moment,
    pairing,
    sensitivity,
    single_slope,
    single_span,
)


@register_jitable(fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _total(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@inlined
def _step(row: tuple[float, float, float, float], delta: float, eigenvalue: float) -> Step:
    return step_of(row[0], row[1], row[2], row[3], delta, eigenvalue)


@inlined
def _get(moments: Floats, mode: int) -> Covariance:
    return Covariance(moments[0, mode], moments[1, mode], moments[2, mode])


@inlined
def _put(moments: Floats, mode: int, value: Covariance) -> None:
    """What has decayed is flushed before it turns subnormal, which is slow."""
    moments[0, mode] = 0.0 if abs(value.xx) < 1e-250 else value.xx
    moments[1, mode] = 0.0 if abs(value.xv) < 1e-250 else value.xv
    moments[2, mode] = 0.0 if abs(value.vv) < 1e-250 else value.vv


@cache
def sweeps() -> tuple[Callable[..., Any], Callable[..., Any]]:
    checksum = source_checksum()

    @kernel
    def forward(table: Floats, delta: float, modes: Floats, history: Floats) -> int:
        eigenvalues, floors, shares, own = modes[0], modes[2], modes[3], modes[4]
        for index in range(len(table)):
            row, before, after = get_row(table, index), history[index], history[index + 1]
            total = _total(before[0])
            for j in range(len(eigenvalues)):
                moment, span = _get(before, j), single_span(_step(row, delta, eigenvalues[j]))
                level = fed_level(floors[j], shares[j], own[j], total, moment.xx)
                _put(after, j, next_moment(span, level, moment))
        return checksum

    @kernel
    def backward(
        table: Floats,
        slopes: Floats,
        delta: float,
        modes: Floats,
        history: Floats,
        weight: Floats,
        out: Floats,
    ) -> int:
        eigenvalues, floors, shares, own = modes[0], modes[2], modes[3], modes[4]
        terms, shared = np.empty(len(own)), np.empty(len(own))
        for index in range(len(table) - 1, -1, -1):
            row, slope_row, before = get_row(table, index), get_row(slopes, index), history[index]
            total = _total(before[0])
            for j in range(len(eigenvalues)):
                step, moment = _step(row, delta, eigenvalues[j]), _get(before, j)
                slope = single_slope(step, _step(slope_row, 0.0, eigenvalues[j]))
                level = fed_level(floors[j], shares[j], own[j], total, moment.xx)
                terms[j] = sensitivity(single_span(step), slope, level, moment, _get(weight, j))
            for j in range(len(eigenvalues)):
                span, after = single_span(_step(row, delta, eigenvalues[j])), _get(weight, j)
                fed = pairing(after, span.noise)
                shared[j] = shares[j] * fed
                _put(weight, j, earlier_weight(span.matrix, after, own[j] * fed))
            out[index] = _total(terms)
            weight[0] += _total(shared)
        return checksum

    def sweep_forward(rows: Rows, modes: Weighted, history: Floats) -> None:
        forward(rows.coefficients, rows.delta, np.array(modes), history)

    def sweep_backward(rows: Rows, modes: Weighted, *arrays: Floats) -> None:
        backward(rows.coefficients, rows.slopes, rows.delta, np.array(modes), *arrays)

    return sweep_forward, sweep_backward
