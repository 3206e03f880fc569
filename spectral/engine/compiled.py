"""The compiled propagator: the same algebra and the same call as `vectorised`.

Given complex arrays, it computes in double-doubles.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from spectral.arrays import Counts, Floats, Indices
from spectral.engine import algebra
from spectral.engine.algebra import Power, Span, Sum, Tally
from spectral.engine.double_double import loaded, storable
from spectral.engine.floats import LANES, STATE_FIELDS, as_change, mend, reported_fields
from spectral.engine.lanes import (
    add_to_sum,
    flush_decayed,
    from_blocks,
    get_covariance,
    get_row,
    get_step,
    get_tally,
    get_three,
    inlined,
    kernel,
    move,
    put_three,
    source_checksum,
    to_blocks,
)

# The stage being doubled lies behind the state in each block.
POWER, NOISE, TALLY = STATE_FIELDS, STATE_FIELDS + 3, STATE_FIELDS + 6
FIELDS = STATE_FIELDS + 9

Row = tuple[float, float, float, float]


def advance(
    state: Floats, table: Floats, counts: Counts, slots: Indices, out: Floats, averaging: bool
) -> None:
    blocks = to_blocks(state, FIELDS)
    _kernel(averaging)(blocks, table, np.array(counts), slots, out)
    from_blocks(blocks, state)


@cache
def wide_coefficients() -> Callable[[Floats, Floats], Floats]:
    """`Run.coefficients` in double-doubles, from the rule as [fixed or slope, coefficient]."""
    checksum = source_checksum()

    @kernel
    def fill(rule: Floats, rates: Floats) -> tuple[Floats, int]:
        table = np.empty((len(rates), 4), rule.dtype)
        for row, place in np.ndindex(table.shape):
            table[row, place] = storable(
                loaded(rule[0, place]) + loaded(rule[1, place]) * rates[row]
            )
        return table, checksum

    return lambda rule, rates: fill(rule, np.array(rates))[0]


@inlined
def _get_power(block: Floats, lane: int) -> Power:
    s, p, q = get_three(block, POWER, lane)
    return Power(s, p, q)


@inlined
def _put_tally(block: Floats, lane: int, tally: Tally) -> None:
    put_three(block, TALLY, lane, (tally.cross.x, tally.cross.v, tally.variance))


@inlined
def _single_step(block: Floats, row: Row, averaging: bool) -> None:
    for lane in range(LANES):
        step = get_step(block, lane, row)
        span = algebra.first_change(step)
        if averaging:
            add_to_sum(block, lane, 1.0, span.matrix, algebra.first_sum(step))
        move(block, lane, 1.0, span)


@inlined
def _begin_stage(block: Floats, row: Row) -> None:
    for lane in range(LANES):
        step = get_step(block, lane, row)
        put_three(block, POWER, lane, (0.0, 1.0, 1.0))
        put_three(block, NOISE, lane, algebra.first_change(step).noise)
        _put_tally(block, lane, algebra.first_sum(step).tally)


@inlined
def _double(block: Floats, row: Row, averaging: bool) -> None:
    for lane in range(LANES):
        step, power = get_step(block, lane, row), _get_power(block, lane)
        noise, tally = get_covariance(block, NOISE, lane), get_tally(block, TALLY, lane)
        if averaging:
            _put_tally(block, lane, algebra.double_tally(step, power, noise, tally))
        put_three(block, NOISE, lane, algebra.double_noise(step, power, noise))
        put_three(block, POWER, lane, mend(step, algebra.double_power(step, power), averaging))


@inlined
def _grow(block: Floats, row: Row, averaging: bool) -> None:
    for lane in range(LANES):
        step, power = get_step(block, lane, row), _get_power(block, lane)
        noise, tally = get_covariance(block, NOISE, lane), get_tally(block, TALLY, lane)
        if averaging:
            _put_tally(block, lane, algebra.grow_tally(step, power, tally))
        put_three(block, NOISE, lane, algebra.grow_noise(step, power, noise))
        put_three(block, POWER, lane, mend(step, algebra.grow_power(step, power), averaging))


@inlined
def _take_stage(block: Floats, row: Row, averaging: bool) -> None:
    for lane in range(LANES):
        step, power = get_step(block, lane, row), _get_power(block, lane)
        keep, matrix = as_change(step, power)
        if averaging:
            gain = Sum(algebra.sum_row(step, power), get_tally(block, TALLY, lane))
            add_to_sum(block, lane, keep, matrix, gain)
        move(block, lane, keep, Span(matrix, get_covariance(block, NOISE, lane)))


@inlined
def _stage(block: Floats, row: Row, count: np.uint64, averaging: bool) -> None:
    _begin_stage(block, row)
    top = 63
    while not count >> np.uint64(top):
        top -= 1
    for bit in range(top - 1, -1, -1):
        _double(block, row, averaging)
        if count >> np.uint64(bit) & np.uint64(1):
            _grow(block, row, averaging)
    _take_stage(block, row, averaging)


@inlined
def _report(block: Floats, out: Floats, offset: int, averaging: bool) -> None:
    for place, field in enumerate(reported_fields(averaging)):
        for lane in range(min(LANES, out.shape[1] - offset)):
            out[place, offset + lane] = block[field * LANES + lane]


@cache
def _kernel(averaging: bool) -> Callable[[Floats, Floats, Counts, Indices, Floats], int]:
    checksum = source_checksum()

    @kernel
    def propagate(
        blocks: Floats, table: Floats, counts: Counts, slots: Indices, out: Floats
    ) -> int:
        for number in range(len(blocks)):
            block = blocks[number]
            for index in range(len(table)):
                if counts[index] == 1:
                    _single_step(block, get_row(table, index), averaging)
                else:
                    _stage(block, get_row(table, index), counts[index], averaging)
                if index % 32 == 31:
                    flush_decayed(block)
                if slots[index] >= 0:
                    _report(block, out[slots[index]], number * LANES, averaging)
        return checksum

    return propagate
