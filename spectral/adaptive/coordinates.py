"""A method in a problem's own coordinates, where the state has a full covariance matrix.

Outputs share their batches, but no loss sees a covariance between two of them. So each output of
each case of the start is a column by itself, and only a norm ties them together.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spectral.adaptive.batch_noise import BatchNoise, Pass, Point, diagonal
from spectral.adaptive.starts import Starts
from spectral.adaptive.step import Settings, Shape, Step
from spectral.adaptive.variables import Known
from spectral.arrays import Array, Floats
from spectral.budget import TINY
from spectral.model.epochs import Draw
from spectral.model.grouped import by_coordinate

_IN_CACHE = 2**15
"""The numbers of the covariance that are advanced at once."""


class Moments(NamedTuple):
    """A block is [column, feature, random entry, anything]."""

    means: Floats
    """[random entry, case, output × feature], as a `Step` takes them."""
    known: Floats
    covariance: Floats
    """A block, whose last axis is feature × entry."""
    drawn: Floats | None
    """A block: the factors on what is random in the start."""
    used: Floats | None = None
    """A block: the covariance with the standardised noise of a row, if that were in every batch
    of this epoch so far."""
    last: Pass | None = None
    step: int = 0


class Coordinates:
    def __init__(
        self, noise: BatchNoise, starts: Starts, shape: Shape, averages: bool, draws: Sequence[Draw]
    ) -> None:
        self.axes, self.noise, self.starts, self.shape = noise.axes, noise, starts, shape
        self.size = sum(shape.random) + averages
        self.shown = self.size - 1 if averages else 0
        self.cases, outputs, self.width = starts.means.shape
        self.nodes = outputs * self.width
        self.optimum = np.tile(self.axes.optimum, (self.cases, 1))
        self.chances = starts.chances.repeat(outputs)
        self.intercepts = np.arange(self.nodes) % self.width == self.width - 1
        self.draws = draws
        """Each step's batch, in shuffled epochs."""
        self.rows = draws[0].left if draws else 0

    def first(self) -> Moments:
        factors, known = self.shape.first(self.nodes)
        factors = np.append(factors, np.ones(self.size - len(factors)))
        means = np.multiply.outer(factors, self.starts.means.reshape(self.cases, -1))
        drawn = self.starts.spread[:, None] * factors[:, None]
        covariance = np.tensordot(drawn, drawn, (2, 2)).reshape(self.width, self.size, -1)
        each = partial(np.repeat, repeats=len(self.chances), axis=0)
        known = known[:, None].repeat(self.cases, axis=1)
        return Moments(
            means, known, each(covariance[None]), each(drawn[None]) if drawn.any() else None
        )

    def stepped(self, moments: Moments, settings: Settings) -> Moments:
        gradient = _Gradient(self, moments, settings)
        _, forms, known = self._run(moments, settings, gradient)
        loads = self.by_column(forms[:, 1 : self.size + 2])
        covariance = np.empty_like(moments.covariance)
        count = max(_IN_CACHE // covariance[0].size, 1)
        for first in range(0, len(loads), count):
            part = slice(first, first + count)
            moved, shared = partial(_moved, loads[part]), gradient.shared[part]
            with_state = moved(moments.covariance[part], _flat(shared).mT)
            with_gradient = _flat(moved(shared, gradient.covariance[part]))
            covariance[part] = moved(
                _flat(with_state).mT.reshape(with_state.shape), with_gradient.mT
            )
            # What rounding leaves unsymmetric would not follow a stable recursion.
            square = _flat(covariance[part])
            square[:] = (square + square.mT) / 2
        drawn, used = moments.drawn, None
        if drawn is not None:
            drawn = _moved(loads, drawn, self.axes.hessian @ gradient.at_point(drawn))
        if gradient.draw and not gradient.draw.last:
            before = np.zeros_like(gradient.shared) if moments.used is None else moments.used
            used = _moved(loads, before, gradient.of_used)
        entries = np.zeros_like(moments.known)
        for index, value in enumerate(known):
            entries[index] = value
        return Moments(
            forms[:, 0], entries, covariance, drawn, used, gradient.last, moments.step + 1
        )

    def reported(self, moments: Moments, entry: int | None = None) -> Floats:
        """The bias, the variance and any test loss. A start's own spread counts as bias."""
        entry, hessian = self.shown if entry is None else entry, self.axes.hessian
        means, covariance = self._of_entry(moments, entry)
        errors, spread = means - self.optimum, np.tensordot(self.chances, covariance, 1)
        bias, variance = (
            self.chances @ np.vecdot(errors @ hessian, errors),
            float(np.vdot(spread, hessian)),
        )
        if moments.drawn is not None:
            drawn = moments.drawn[:, :, entry]
            kept = self.chances @ (hessian @ drawn * drawn).sum(axis=(1, 2))
            bias, variance = bias + kept, variance - float(kept)
        found = [bias / 2, variance / 2]
        if self.axes.rows and (test := self.axes.rows.test):
            weights = means.reshape(self.starts.means.shape).mT.reshape(self.cases, -1)
            scattered = np.vecdot(test.features @ spread, test.features).mean() / 2
            found.append(self.starts.chances @ test.loss(weights) + scattered)
        return np.array(found)

    def doubts(self, moments: Moments, settings: Settings) -> Floats:
        """As in the eigenbasis, with each coordinate weighted by the risk of its error alone."""
        gradient = _Gradient(self, moments._replace(used=None), settings)
        self._run(moments, settings, gradient)
        point, batch = gradient.point, gradient.draw.size if gradient.draw else settings.batch_size
        kurtosis = 3 + (self.noise.kurtosis(point, gradient.last) - 3) / batch
        kurtosis = kurtosis.reshape(self.cases, -1)
        step, forms, _ = self._run(moments, settings._replace(lr=1), gradient, kurtosis)
        strays = step.strays(forms).reshape(point.error.shape)
        lasting = diagonal(point.scatter) / (diagonal(gradient.covariance) + point.slope**2 + TINY)
        risks = diagonal(self.axes.hessian) * np.abs(point.error**2 + diagonal(point.covariance))
        risks *= self.chances[:, None]
        return np.asarray(np.tensordot([strays, lasting], risks) / (risks.sum() + TINY))

    def by_column(self, values: Array) -> Floats:
        """From [..., case, output × feature] to [column, feature, ...]."""
        columns = values.real.reshape(*values.shape[:-2], -1, self.width)
        return np.ascontiguousarray(np.moveaxis(columns, (-2, -1), (0, 1)))

    def by_case(self, values: Floats) -> Floats:
        """From [..., column, feature] to [..., case, output × feature]."""
        return values.reshape(*values.shape[:-2], self.cases, -1)

    def _of_entry(self, moments: Moments, entry: int) -> tuple[Floats, Floats]:
        covariance = moments.covariance[:, :, entry, entry :: self.size]
        return self.by_column(moments.means[entry]), covariance

    def _run(
        self,
        moments: Moments,
        settings: Settings,
        gradient: "_Gradient",
        kurtosis: Floats | None = None,
    ) -> tuple[Step, Array, list[Array]]:
        blocks = moments.covariance.reshape(-1, self.width, self.size, self.width, self.size)
        within = self.by_case(np.einsum("cfafb->abcf", blocks))
        step = Step(moments.means, within, np.ones(self.nodes), gradient, kurtosis)
        lr, arguments = by_coordinate(
            settings.lr, settings.arguments, self.intercepts, partial(Known, closure=step)
        )
        settings = settings._replace(lr=lr, arguments=arguments)
        return step, *step.taken_by(self.shape, moments.known, settings)


class _Gradient:
    """It gives a `Step` the diagonals of a gradient's covariances, and keeps the rest."""

    def __init__(self, space: Coordinates, moments: Moments, settings: Settings) -> None:
        self.space, self.moments, self.share = space, moments, 1 / settings.batch_size
        self.draw: Draw | None = None
        if space.draws:
            self.draw = space.draws[moments.step]
            self.share = (space.rows / self.draw.size - 1) / max(space.rows - 1, 1)

    def __call__(self, form: Array, *_: Array) -> tuple[Array, Array, Array]:
        space, moments, hessian = self.space, self.moments, self.space.axes.hessian
        self.loads = space.by_column(form[1 : space.size + 1])[:, :, None]
        with_point = _transposed(self.at_point(moments.covariance), space.size)
        self.shared = (with_point.reshape(-1, space.width) @ hessian).reshape(with_point.shape)
        error = space.by_column(form[0]) - space.optimum
        scatter = hessian @ self.at_point(self.shared)
        self.point = Point(error, self.at_point(with_point), error @ hessian, scatter)
        noise, self.last = space.noise.at(self.point, moments.last)
        self.covariance = scatter + self.share * noise
        if self.draw:
            self._without_used_rows(noise)
        shared = np.zeros((space.size + 2, *form.shape[1:]))
        shared[: space.size] = space.by_case(np.einsum("cfaf->acf", self.shared))
        return space.by_case(self.point.slope), space.by_case(diagonal(self.covariance)), shared

    def at_point(self, block: Floats) -> Floats:
        return np.asarray((self.loads @ block)[:, :, 0])

    def _without_used_rows(self, noise: Floats) -> None:
        """Two batches of an epoch have the covariance −noise/(rows − 1).

        Only a row's noise at the mean iterate lasts, and that is taken to change only in size.
        """
        sizes = np.sqrt(np.abs(diagonal(noise))) + TINY
        deviations = np.fmin(np.sqrt(self.space.noise.steady(self.point)), sizes)
        self.of_used = noise * (deviations / sizes)[..., None] / sizes[:, None]
        if (used := self.moments.used) is not None:
            factors = deviations[:, None] / (1 - self.space.rows)
            through = self.space.axes.hessian @ self.at_point(used)
            self.of_used += through
            self.shared += used * factors[:, None]
            through *= factors
            self.covariance += through + through.mT


def _moved(loads: Floats, block: Floats, of_gradient: Floats) -> Floats:
    """The block after a step, from its values for the state and for the gradient."""
    # In this order in memory, since products of transposed blocks are many times slower.
    sources = np.empty((*block.shape[:2], loads.shape[-1], block.shape[-1]))
    sources[:, :, :-1], sources[:, :, -1] = block, of_gradient
    return loads @ sources


def _flat(block: Floats) -> Floats:
    """[column, feature × entry, anything]."""
    return block.reshape(len(block), -1, block.shape[-1])


def _transposed(matrices: Floats, size: int) -> Floats:
    """The block that is the transpose of [column, feature, feature × entry]."""
    return np.ascontiguousarray(matrices.mT).reshape(*matrices.shape[:2], size, -1)
