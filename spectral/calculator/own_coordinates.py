"""The risk of a method that depends on the coordinates of a data set or of a dense Hessian."""

from collections.abc import Sequence
from itertools import islice

from spectral import limits
from spectral.adaptive.batch_noise import BatchNoise
from spectral.adaptive.coordinates import Coordinates, Moments
from spectral.adaptive.course import Course
from spectral.adaptive.starts import Starts
from spectral.adaptive.stepper import Stepper
from spectral.budget import TINY
from spectral.calculator.noise.rows import blas_threads
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.axes import Axes

_DRIFT = 0.1
"""Of the rows' squared errors, after which their noise is summed anew."""
_MOST_CASES, _FEWEST_CASES, _CHEAP = 64, 4, 2 * 10**5
"""A random start gets as many cases as keep a step's covariances within so many numbers."""
_DIVERGED = 1000
"""Groups of a linear method have no test of stability but the growth of their risk."""
_LEAST_STEP = 2 * 10**4
"""What NumPy's overhead costs a step, in those numbers."""


def stepped(setup: Setup, axes: Axes, at: Sequence[int]) -> Stepper[Moments]:
    problem, shape, course = setup.problem, setup.adaptive, Course(setup.training, at[-1])
    assert shape is not None
    if shape.by_batch:
        raise SpectralError(
            "A sign, or the norm of one batch's gradient, has a model only on a spectrum. On data "
            "or a dense Hessian, use simulate."
        )
    outputs, width = axes.start.shape
    numbers = outputs * (width * (sum(shape.random) + course.averages)) ** 2
    most = min(max(1 << (_CHEAP // numbers).bit_length() >> 1, _FEWEST_CASES), _MOST_CASES)
    rows = len(axes.rows.train.features) if axes.rows and problem.noise == "empirical" else 0
    _check_work(axes, numbers, rows, at[-1], 1)  # before anything of that size is made
    starts = Starts.of(axes, 1 if shape.linear else most)
    _check_work(axes, numbers, rows, at[-1], len(starts.chances))
    noise = BatchNoise(axes, problem.noise, problem.noise_variance, 0 if shape.linear else _DRIFT)
    draws = list(islice(epochs.draws(), at[-1])) if (epochs := setup.training.epochs) else []
    space = Coordinates(noise, starts, shape, course.averages, draws)
    stepper = Stepper(space, course, at)
    with blas_threads(axes.hessian):
        stepper.run()
    if shape.linear and at[-1]:
        # With the noise, since a run may start at the optimum.
        usual = stepper.path[0][1] + problem.noise_variance * outputs
        if not (stepper.risks[:2].sum(axis=0) <= _DIVERGED * usual + TINY).all():
            raise SpectralError(
                f"This run diverges: its risk grows more than {_DIVERGED:,} times. Use a lower "
                "rate."
            )
    return stepper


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
