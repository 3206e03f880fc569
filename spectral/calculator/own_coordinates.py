"""The risk of a method that depends on the coordinates of a data set or of a dense Hessian."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from spectral import limits
from spectral.adaptive import held
from spectral.adaptive.batch_noise import BatchNoise
from spectral.adaptive.coordinates import Coordinates
from spectral.adaptive.course import Course
from spectral.adaptive.gradient import Moments
from spectral.adaptive.starts import Starts
from spectral.adaptive.stepper import Stepper
from spectral.adaptive.used_rows import ByRow, Pooled
from spectral.arrays import ROUNDOFF, Floats
from spectral.calculator.noise.rows import blas_threads
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.axes import Axes, axes_of

_DRIFT = 0.1
"""Of the rows' squared errors, after which their noise is summed anew."""
_MOST_CASES, _FEWEST_CASES, _CHEAP = 64, 4, 2 * 10**5
"""A random start gets as many cases as keep a step's covariances within so many numbers."""
_BY_ROW = 2**19
"""In shuffled epochs each row is followed, if that takes no more numbers than these."""
_ROUNDINGS = 2 * ROUNDOFF
"""What a step adds to each moment, as a share of it."""
_LANDMARKS = 16
_LEAST_STEP = 2 * 10**4
"""What NumPy's overhead costs a step, in those numbers."""


def stepped(setup: Setup, axes: Axes, at: Sequence[int], floor: float) -> Stepper[Moments]:
    problem, shape, course = setup.problem, setup.adaptive, Course(setup.training, at[-1])
    assert shape is not None
    (outputs, width), epochs = axes.start.shape, setup.training.epochs
    states = width * (sum(shape.random) + course.averages)
    rows = len(axes.rows.train.features) if axes.rows and problem.noise == "empirical" else 0
    fewest = _FEWEST_CASES if axes.deviation and not shape.linear else 1
    by_row = setup.training.modelled and 1 < rows <= _BY_ROW // (fewest * outputs * states)
    numbers = outputs * states * (states + by_row * rows)
    most = min(max(1 << (_CHEAP // numbers).bit_length() >> 1, _FEWEST_CASES), _MOST_CASES)
    _check_work(axes, numbers, rows, at[-1], 1)  # before anything of that size is made
    starts = Starts.of(axes, 1 if shape.linear else most)
    _check_work(axes, numbers, rows, at[-1], len(starts.chances))
    drift = 0 if shape.linear or by_row else _DRIFT
    noise = BatchNoise(axes, problem.noise, problem.noise_variance, drift)
    epoch = ByRow(noise) if by_row else Pooled(noise, epochs.rows) if epochs else None
    draws = list(islice(epochs.draws(), at[-1])) if epochs else []
    space = Coordinates(noise, starts, shape, course.averages, epoch, draws)
    stepper = Stepper(space, course, at, floor)
    with blas_threads(axes.hessian):
        stepper.run()
    return stepper


def rounding(axes: Axes, found: Stepper[Moments] | Stepper[Floats]) -> Floats:
    """Of each reported risk. Weights are rounded as they are, however near the optimum."""
    at, total = np.array(found.at), np.abs(found.risks[:2].sum(axis=0))
    scale = np.sum(np.diag(axes.hessian) * (axes.optimum**2 + axes.start**2)) / 2
    sizes = np.interp(at, [*found.sizes] or [0], [*found.sizes.values()] or [0])
    return np.asarray(_ROUNDINGS * np.sqrt(at + 1) * (sizes + total + np.sqrt(total * scale)))


def instability_of_groups(setup: Setup) -> tuple[str, ...]:
    """A note, if the peak rate or the fastest step would be unstable if it were held."""
    problem, axes, shape = setup.problem, axes_of(setup.problem, setup.method), setup.adaptive
    assert axes is not None and shape is not None  # noqa: PT018
    # A method's first step may be unlike the others.
    steps = list(Course(setup.changed(steady=True).training, setup.schedule.steps))
    if not steps:
        return ()
    space = Coordinates(BatchNoise(axes, problem.noise, 0, 0), Starts.of(axes, 1), shape, False)
    peak = max(steps, key=lambda x: x.lr)
    with blas_threads(axes.hessian), np.errstate(all="ignore"):
        other = held.fastest(space, [peak, *steps[:: 1 + len(steps) // _LANDMARKS]])
        if held.is_stable(space, peak) and (other is peak or held.is_stable(space, other)):
            return ()
    return (
        f"The run is unstable: with a peak rate of {peak.lr:.6g}, some of its steps would let the "
        f"error grow under {problem.noise} noise if they were held. Lower the rate.",
    )


def _check_work(axes: Axes, numbers: int, rows: int, steps: int, cases: int) -> None:
    """A product of matrices does about a hundred multiplications for the cost of one number."""
    outputs, width = axes.start.shape
    products = width * (numbers + outputs * rows * width) // 100
    work = max(cases * (numbers + products), _LEAST_STEP) * steps
    if cases * numbers > limits.OWN_NUMBERS or work > limits.OWN_WORK:
        raise SpectralError(
            f"This method is followed step by step, with a full covariance for each output, and "
            f"{count_text(steps)} steps of {width:,} features × {outputs:,} outputs are past the "
            "limit for that. Use fewer steps or features, or simulate."
        )
