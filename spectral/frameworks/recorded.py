"""A recorded value for each stage of a run, in the form that is cheapest to compute with."""

from typing import Any

import numpy as np

from spectral import limits, schedules
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.schedules import Schedule


def as_schedule(name: str, values: Floats, steps: int, every: int = 1) -> Schedule:
    """Each value holds for `every` steps, and the last for what is left of `steps`."""
    if (wrong := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
        raise SpectralError(
            f"The {name} must be finite and not negative, but it is {values[wrong[0]]:g} at "
            f"t = {int(wrong[0]) * every:,}."
        )
    changes = np.flatnonzero(np.diff(values, prepend=np.nan))
    if len(changes) == 1:
        return schedules.constant(values[0], steps)
    if every == 1 and 2 * len(changes) > steps:
        return schedules.from_rates(values)
    starts = [index * every for index in changes.tolist()]
    counts = (end - start for start, end in zip(starts, [*starts[1:], steps], strict=True))
    return schedules.piecewise(zip(values[changes], counts, strict=True))


def as_parameter(name: str, values: Floats, steps: int, every: int) -> Any:
    """As `as_schedule`, but a plain number where it never changes."""
    schedule = as_schedule(name, values, steps, every)
    return float(values[0]) if (values == values[0]).all() else schedule


def check_calls(calls: int) -> None:
    if calls > limits.SCHEDULER_CALLS:
        raise SpectralError(
            f"Recording this run takes {calls:,} calls of the schedule, past the limit of "
            f"{limits.SCHEDULER_CALLS:,}. Use spectral.schedules: cosine or formula, say."
        )
