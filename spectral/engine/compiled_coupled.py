"""The compiled form of `DiagonalRecursion.advance`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from spectral.arrays import Floats
from spectral.engine.floats import COUNT, LANES, OWN, SIGN, XX, X, coupled_change
from spectral.engine.lanes import (
    add_to_sum,
    flush_decayed,
    get,
    get_row,
    get_step,
    inlined,
    kernel,
    move,
    source_checksum,
)


@inlined
def _moment(block: Floats, lane: int) -> Any:
    mean = get(block, X, lane)
    return get(block, SIGN, lane) * mean * mean + get(block, XX, lane)


@inlined
def _gather(block: Floats, totals: Floats) -> None:
    """Sums are kept lane by lane, so that they vectorise without being reassociated."""
    for lane in range(LANES):
        totals[lane] += _moment(block, lane)


@cache
def coupled_kernel(averaging: bool) -> Callable[[Floats, Floats, float, float], int]:
    checksum = source_checksum()

    @kernel
    def propagate(blocks: Floats, table: Floats, floor: float, share: float) -> int:
        totals = np.zeros(LANES)
        for number in range(len(blocks)):
            _gather(blocks[number], totals)
        for index in range(len(table)):
            row, common = get_row(table, index), floor + totals.sum()
            totals[:] = 0
            for number in range(len(blocks)):
                block = blocks[number]
                for lane in range(LANES):
                    own = get(block, OWN, lane) * _moment(block, lane)
                    level = (get(block, COUNT, lane) * common + own) * share
                    span, gain = coupled_change(get_step(block, lane, row), level)
                    if averaging:
                        add_to_sum(block, lane, 1.0, span.matrix, gain)
                    move(block, lane, 1.0, span)
                _gather(block, totals)
                if index % 32 == 31:
                    flush_decayed(block)
        return checksum

    return propagate
