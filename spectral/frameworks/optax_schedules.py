"""The rates of an optax schedule."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.frameworks.recorded import as_schedule, check_calls
from spectral.schedules import Schedule


def from_optax(schedule: Callable[[Any], Any], steps: int) -> Schedule:
    """Read the rates of an optax schedule.

    The method of `optax.sgd(schedule, momentum, nesterov)` is `optax_sgd(momentum, nesterov)`.

    Args:
        schedule: An optax schedule, or any function from the step t to its rate.
        steps: The number of steps T, up to 3·10⁷.

    Returns:
        The `Schedule` with those rates for t = 0 … T − 1. They are the ones that jax computes, so
        by default they are rounded to single precision.
    """
    if not callable(schedule):
        raise SpectralError(
            "from_optax takes a schedule, such as optax.cosine_decay_schedule(0.1, 1000), not "
            f"{type(schedule).__name__}. For optax.sgd, give the schedule that it was given, and "
            "use optax_sgd(momentum) as the method."
        )
    steps = checks.whole("steps", steps, 1, limits.LISTED_RATES)
    rates = _all_at_once(schedule, steps)
    if rates is None:
        rates = _one_by_one(schedule, steps)
    # In single precision, a rate that falls to zero can land just under it.
    rounding = np.finfo(np.float32).eps * rates[np.isfinite(rates)].max(initial=0)
    return as_schedule("rate", np.where((-rounding <= rates) & (rates < 0), 0, rates), steps)


def _all_at_once(schedule: Callable[[Any], Any], steps: int) -> Floats | None:
    if (jax := sys.modules.get("jax")) is None:
        return None
    # Python's `if` and `math` cannot be mapped. A true fault shows again, step by step.
    with suppress(Exception):
        counts = jax.numpy.arange(steps, dtype="int32")  # as optax counts its updates
        return np.asarray(jax.vmap(schedule)(counts), dtype=np.float64).reshape(steps)
    return None


def _one_by_one(schedule: Callable[[Any], Any], steps: int) -> Floats:
    check_calls(steps)
    rates = np.empty(steps)
    for t in range(steps):
        try:
            rates[t] = float(schedule(t))
        except Exception as error:
            raise SpectralError(
                f"The schedule must give one number for each step, but at t = {t:,}: {error}"
            ) from error
    return rates
