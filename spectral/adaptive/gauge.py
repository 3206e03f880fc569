"""What is measured of a step, to judge the closure by. Arrays are [case, coordinate]."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectral.adaptive.step import Settings, Step
from spectral.arrays import Array, Floats
from spectral.budget import TINY

_DOUBLINGS = 10
"""A buffer is followed for two to so many steps."""


class Response(NamedTuple):
    """Of the update to one gradient."""

    weight: Floats
    """The share that this step's square has in the mean square that scales the step."""
    reach: Floats
    """How far a unit of gradient moves the iterate in the end."""
    lag: Floats
    """About how many steps that takes."""


class Gauge(NamedTuple):
    response: Response
    counts: Floats
    """How often each coordinate counts, times the chance of its case."""
    curvature: Floats
    bias: Floats
    variance: Floats
    """Each coordinate's, as if it alone were in error."""
    steady: Floats
    lasting: Floats
    fresh: Floats
    """The gradient's square: from the mean iterate, from its spread, and from the batch."""
    excess: Floats | float
    """The excess kurtosis of the batch's noise."""
    of_norm: Floats
    """[case]: the relative variance that the batch gives the gradient's squared norm."""
    of_epochs: float = 0.0
    """The doubt in the model of shuffled epochs."""


def responding(
    run: Callable[[Settings], tuple[Step, Array]], settings: Settings
) -> tuple[Step, Response]:
    """`run` takes a step, and gives it with the next random entries' forms."""
    moving = settings._replace(lr=settings.lr or 1.0)
    (step, forms), (_, doubled) = run(moving), run(moving._replace(inflation=2))
    first, second = (np.abs(x[0, 1 + step.place]) + TINY for x in (forms, doubled))
    loads = np.moveaxis(forms[:, 1 : 2 + step.place], (0, 1), (-2, -1)).copy()
    power, push, reach = loads[..., :-1], loads[..., -1], first
    for _ in range(_DOUBLINGS * (step.place > 1)):
        reach, power = np.fmax(reach, np.abs(np.vecdot(power[..., 0, :], push))), power @ power
    weight = np.fmin(np.abs((first / second) ** 2 - 1), 1)
    return step, Response(weight, reach * bool(settings.lr), reach / first)
