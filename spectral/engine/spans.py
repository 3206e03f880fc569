"""Stages of K equal steps in O(log K), for arrays of any number type."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Counts, Floats
from spectral.engine import algebra
from spectral.engine.algebra import Covariance, Matrix, Power, Span, Step, Tally


class Stage(NamedTuple):
    """k equal steps. The tally is left at k = 1 unless the stage is averaged."""

    power: Power
    noise: Covariance
    tally: Tally


def stages(
    step: Step,
    counts: Counts,
    averaging: bool,
    mend: Callable[[Step, Power, bool], Power] = lambda step, power, averaging: power,
) -> Stage:
    """Walk the bits of each count from the top. `counts` broadcasts against the step's arrays."""
    stage = Stage(Power(0, 1, 1), algebra.first_change(step).noise, algebra.first_sum(step).tally)
    for bit in reversed(range(int(counts.max()).bit_length() - 1)):
        prefix = counts >> np.uint64(bit)
        begun = prefix > 1
        power, noise, tally = stage
        doubled = Stage(
            mend(step, algebra.double_power(step, power), averaging),
            algebra.double_noise(step, power, noise),
            algebra.double_tally(step, power, noise, tally) if averaging else tally,
        )
        power, noise, tally = stage = _where(begun, doubled, stage)
        odd = begun & (prefix & np.uint64(1) == 1)
        if odd.any():
            grown = Stage(
                mend(step, algebra.grow_power(step, power), averaging),
                algebra.grow_noise(step, power, noise),
                algebra.grow_tally(step, power, tally) if averaging else tally,
            )
            stage = _where(odd, grown, stage)
    return stage


def from_fields(fields: Floats) -> Span:
    """A span from the rows of an array: four of its matrix, then three of its noise."""
    return Span(Matrix(*fields[:4]), Covariance(*fields[4:]))


def map_fields(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to the matching numbers of nested named tuples."""
    if not isinstance(first, tuple):
        return function(first, *others)
    return type(first)(
        *(map_fields(function, *fields) for fields in zip(first, *others, strict=True))
    )


def _where(mask: Any, new: Stage, old: Stage) -> Stage:
    if mask.all():
        return new
    chosen: Stage = map_fields(lambda a, b: a if a is b else np.where(mask, a, b), new, old)
    return chosen
