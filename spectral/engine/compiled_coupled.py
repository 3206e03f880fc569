"""The compiled form of `DiagonalRecursion.advance`."""

from collections.abc import Callable
from functools import cache

import numpy as np

from spectral.arrays import Floats
from spectral.engine.floats import (
    COUNT,
    LANES,
    MOMENT,
    OWN,
    SIGN,
    XX,
    X,
    coupled_change,
    noise_level,
)
from spectral.engine.lanes import (
    add_to_sum,
    flush_decayed,
    get,
    get_row,
    get_step,
    inlined,
    kernel,
    move,
    put,
    source_checksum,
)


@inlined
def _gather(block: Floats, sums: Floats) -> None:
    """Store the second moments, and keep in each lane the largest and the sum of the others.

    Lane by lane, these vectorise without being reassociated.
    """
    for lane in range(LANES):
        mean = get(block, X, lane)
        moment = get(block, SIGN, lane) * mean * mean + get(block, XX, lane)
        put(block, MOMENT, lane, moment)
        sums[LANES + lane] += min(sums[lane], moment)
        sums[lane] = max(sums[lane], moment)


@inlined
def _collect(sums: Floats) -> tuple[float, float]:
    """The largest moment and the sum of the others, over all lanes, which are then cleared."""
    top, rest = 0.0, 0.0
    for lane in range(LANES):
        rest += sums[LANES + lane] + min(top, sums[lane])
        top = max(top, sums[lane])
    sums[:] = 0
    return top, rest


@cache
def coupled_kernel(averaging: bool) -> Callable[[Floats, Floats, float, float], int]:
    checksum = source_checksum()

    @kernel
    def propagate(blocks: Floats, table: Floats, floor: float, share: float) -> int:
        sums = np.zeros(2 * LANES)
        for number in range(len(blocks)):
            _gather(blocks[number], sums)
        for index in range(len(table)):
            row, (top, rest) = get_row(table, index), _collect(sums)
            for number in range(len(blocks)):
                block = blocks[number]
                for lane in range(LANES):
                    count, own = get(block, COUNT, lane), get(block, OWN, lane)
                    level = share * noise_level(
                        count, own, get(block, MOMENT, lane), top, rest + floor
                    )
                    span, gain = coupled_change(get_step(block, lane, row), level)
                    if averaging:
                        add_to_sum(block, lane, 1.0, span.matrix, gain)
                    move(block, lane, 1.0, span)
                _gather(block, sums)
                if index % 32 == 31:
                    flush_decayed(block)
        return checksum

    return propagate
