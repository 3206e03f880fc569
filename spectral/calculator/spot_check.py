"""A few seeded runs settle whether the closure holds where its own bound cannot tell.

They only ever decide between an answer and a refusal. The answer is still the closure's.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from spectral import limits
from spectral.adaptive.course import Course
from spectral.adaptive.variables import Sampled
from spectral.arrays import Floats, Indices
from spectral.budget import TINY
from spectral.calculator.noise import noise_of
from spectral.calculator.noise.base import Sampler
from spectral.calculator.noise.empirical import row_sampler
from spectral.calculator.own_runs import OwnRuns, each_mode
from spectral.calculator.setup import Setup
from spectral.model.axes import Axes
from spectral.model.grouped import by_coordinate
from spectral.model.states import entries_of, packed

_ALLOWED, _ERRORS = 0.13, 2
"""The share by which the closure may be off, with so many standard errors on top."""
_ROUNDS = 64, 192, 768
"""The runs that are added while a step is undecided."""
_MOST_MODES = 10**4
"""With more, a check would take half a minute and reach only the first few steps."""
_LEAST_STEP = 4000
"""What NumPy's overhead costs a step, in numbers."""


def confirmed(setup: Setup, axes: Axes | None, risks: Mapping[int, float]) -> set[int]:
    """The steps at which these risks are shown to be near enough, if that is little work."""
    if not axes and (setup.problem.dim > _MOST_MODES or (setup.problem.weights % 1).any()):
        return set()
    cost, left = _cost(setup, axes), float(limits.CHECKED_WORK)
    samples: dict[int, list[float]] = {step: [] for step in risks}
    random, found = np.random.default_rng(0), set()
    for runs in _ROUNDS:
        each = runs * cost + _LEAST_STEP
        at = sorted(x for x in samples if x * each <= left)
        if not at or runs * max(cost, setup.training.rows or 0) > limits.SAMPLED_NUMBERS:
            break
        left -= at[-1] * each
        for step, values in zip(at, _risks(setup, axes, at, runs, random), strict=True):
            samples[step].extend(values)
            mean = np.mean(samples[step])
            room = _ALLOWED * mean - abs(risks[step] - mean)
            if not abs(room) < _ERRORS * np.std(samples[step]) / len(samples[step]) ** 0.5:
                found |= {step} if np.isfinite(mean) and room > 0 else set()
                del samples[step]
    return found


def _cost(setup: Setup, axes: Axes | None) -> float:
    """Of a step of one run, in numbers. Products of matrices count for less."""
    problem, batch = setup.problem, setup.training.examples / setup.training.steps
    outputs, width = axes.start.shape if axes else (1, problem.dim)
    if _by_rows(setup):
        return float(width * (outputs + batch * (1 + outputs / 8) / 8))
    draws = 1 if problem.noise == "additive" or _at_once(setup) else batch
    return float(outputs * width * (draws + bool(axes) * width / 100))


def _by_rows(setup: Setup) -> bool:
    return setup.training.shuffle or setup.problem.noise == "empirical"


def _at_once(setup: Setup) -> bool:
    problem = setup.problem
    return problem.noise == "gaussian" and problem.outputs == 1 and problem.spectrum.noise is None


def gaussian_batches(
    eigenvalues: Floats, target: Floats, variance: float, random: np.random.Generator
) -> Sampler:
    """A whole batch for the cost of one example: given its errors' size, it is Gaussian."""
    roots = np.sqrt(eigenvalues)

    def gradient(weights: Floats, size: int | Indices) -> Floats:
        errors, across = roots * (weights - target), random.standard_normal(weights.shape)
        level = np.vecdot(errors, errors)[:, None] + variance
        along = np.vecdot(errors, across)[:, None] / (level + np.sqrt(level * variance) + TINY)
        squares = random.chisquare(size, level.shape)
        scale = np.sqrt(squares * level) / size
        return np.asarray(roots * (errors * (squares / size - scale * along) + scale * across))

    return gradient


def _risks(
    setup: Setup, axes: Axes | None, at: Sequence[int], runs: int, random: np.random.Generator
) -> Iterator[Floats]:
    """Each run's, after each of these steps."""
    problem, rule, course = setup.problem, setup.method.rule, Course(setup.training, at[-1])
    own = axes and OwnRuns(axes)
    eigenvalues, target, start, deviations = own.modes if own else each_mode(problem)
    if axes and axes.rows and _by_rows(setup):
        sampler = row_sampler(axes.rows.train, random)
    else:
        if _at_once(setup):
            sampler = gaussian_batches(eigenvalues, target, problem.noise_variance, random)
        else:
            sampler = noise_of(setup).sampler(eigenvalues, target, random)
        sampler = own.turned(sampler) if own else sampler
    shown = random.normal(start, deviations, (runs, len(start)))
    state = first = rule.start(Sampled(shown))
    batches, reports = setup.training.batches(runs, random), set(at)
    for step, (settings, batch) in enumerate(zip(course, batches, strict=False), 1):
        lr, arguments = settings.lr, settings.arguments
        if own:
            lr, arguments = by_coordinate(lr, arguments, own.intercepts, Sampled)
        after = rule.update(state, partial(_gradient, sampler, batch), lr, **arguments)
        entries = entries_of(after, first)
        state, weights = packed(entries, first), entries[0].value
        shown = weights + settings.kept * (shown - weights) if settings.kept else weights
        if step in reports:
            yield ((own.in_modes(shown) if own else shown) - target) ** 2 @ eigenvalues / 2


def _gradient(sampler: Sampler, batch: int | Indices, point: Sampled) -> Sampled:
    return Sampled(sampler(point.value, batch))
