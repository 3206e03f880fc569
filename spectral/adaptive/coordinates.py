"""A method in a problem's own coordinates, where the state has a full covariance matrix.

Outputs share their batches, but no loss sees a covariance between two of them. So each output of
each case of the start is a column by itself, and only a norm ties them together.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from spectral.adaptive import signs
from spectral.adaptive.batch_noise import BatchNoise, diagonal
from spectral.adaptive.gauge import Gauge, responding
from spectral.adaptive.gradient import Batch, Gradient, Moments, by_case, by_column
from spectral.adaptive.sizes import error_sizes
from spectral.adaptive.starts import Starts
from spectral.adaptive.step import Settings, Shape, Step
from spectral.adaptive.used_rows import Epoch, batch_share
from spectral.arrays import Array, Floats
from spectral.budget import TINY
from spectral.model.epochs import Draw

_IN_CACHE = 2**15
"""The numbers of the covariance that are advanced at once."""
_SYMMETRIC = 8
"""Steps after which it is made symmetric, since the rest would not follow a stable recursion."""


class Coordinates:
    def __init__(
        self,
        noise: BatchNoise,
        starts: Starts,
        shape: Shape,
        averages: bool,
        epoch: Epoch | None = None,
        draws: Sequence[Draw] = (),
    ) -> None:
        self.axes, self.noise, self.starts, self.shape = noise.axes, noise, starts, shape
        self.size = sum(shape.random) + averages
        self.shown = self.size - 1 if averages else 0
        self.cases, outputs, self.width = starts.means.shape
        self.nodes = outputs * self.width
        self.optimum = np.tile(self.axes.optimum, (self.cases, 1))
        self.chances = starts.chances.repeat(outputs)
        self.intercepts = np.arange(self.nodes) % self.width == self.width - 1
        self.epoch, self.draws = epoch, draws
        """In shuffled epochs, their model and each step's batch."""
        self._by_size = shape.by_batch and noise.model == "gaussian" and not draws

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
        batch = self.batch(moments.step, settings)
        if self._by_size:
            sizes, chances = error_sizes(settings.batch_size)
            parts = [self._advanced(moments, settings, batch._replace(size=x)) for x in sizes]
            return self._mixed(parts, chances)
        return self._advanced(moments, settings, batch)

    def batch(self, step: int, settings: Settings) -> Batch:
        if not self.epoch:
            return Batch(1 / settings.batch_size)
        draw = self.draws[step]
        return Batch(batch_share(self.draws[0].left, draw), None, (self.epoch, draw))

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

    def gauge(self, moments: Moments, settings: Settings) -> Gauge:
        batch = self.batch(moments.step, settings)
        gradient = Gradient(self.noise, moments, batch._replace(epoch=None))
        _, response = responding(lambda x: self.run(moments, x, gradient)[:2], settings)
        point, cases = gradient.point, partial(by_case, cases=self.cases)
        curvature = np.resize(diagonal(self.axes.hessian), self.nodes)
        of_epochs = 0.0
        if batch.epoch and gradient.last:
            reach = by_column(response.reach, self.width).mean(axis=0) / self.draws[0].size
            of_epochs = batch.epoch[0].doubt * self.noise.leverage(point, gradient.last, reach)
        return Gauge(
            response,
            self.starts.chances[:, None],
            curvature,
            curvature / 2 * cases(point.error**2),
            curvature / 2 * cases(diagonal(point.covariance)),
            cases(point.slope**2),
            cases(diagonal(point.scatter)),
            cases(gradient.fresh),
            cases(gradient.cumulants[1]) * (not self._by_size),
            gradient.of_norm(self._by_size),
            of_epochs,
        )

    def run(
        self, moments: Moments, settings: Settings, gradient: Gradient
    ) -> tuple[Step, Array, list[Array]]:
        """The update on each coordinate's own moments."""
        blocks = moments.covariance.reshape(-1, self.width, self.size, self.width, self.size)
        within = by_case(np.einsum("cfafb->abcf", blocks), self.cases)
        step = Step(moments.means, within, np.ones(self.nodes), gradient, gradient.shape)
        return step, *step.taken_by(self.shape, moments.known, settings, self.intercepts)

    def _advanced(self, moments: Moments, settings: Settings, batch: Batch) -> Moments:
        gradient = Gradient(self.noise, moments, batch)
        step, forms, known = self.run(moments, settings, gradient)
        loads = by_column(forms[:, 1:-1], self.width)
        covariance = np.empty_like(moments.covariance)
        count = max(_IN_CACHE // covariance[0].size, 1)
        for first in range(0, len(loads), count):
            part = slice(first, first + count)
            moved, shared = partial(_moved, loads[part]), gradient.shared[part]
            with_state = moved(moments.covariance[part], _flat(shared).mT)
            with_gradient = _flat(moved(shared, gradient.covariance[part]))
            moved(
                _flat(with_state).mT.reshape(with_state.shape), with_gradient.mT, covariance[part]
            )
        if moments.step % _SYMMETRIC == 0:
            square = _flat(covariance)
            square[:] = (square + square.mT) / 2
        if step.ratio is not None:
            factors = forms[:, -1] * np.sqrt(np.abs(step.covariance[-1, -1]))
            covariance += self._of_signs(step.ratio, factors, gradient.covariance)
        drawn, used = moments.drawn, None
        if drawn is not None:
            drawn = _moved(loads, drawn, gradient.hessian @ gradient.at_point(drawn))
        if batch.epoch and gradient.of_used is not None and not batch.epoch[1].last:
            before = np.zeros(1) if moments.used is None else moments.used
            used = _moved(loads, before, gradient.of_used)
        entries = np.zeros_like(moments.known)
        for index, value in enumerate(known):
            entries[index] = value
        return Moments(
            forms[:, 0], entries, covariance, drawn, used, gradient.last, moments.step + 1
        )

    def _of_signs(self, ratio: Array, factors: Array, covariance: Floats) -> Floats:
        """The block of covariances from the part of the signs that is not linear."""
        deviations = np.sqrt(np.abs(diagonal(covariance)) + TINY)
        correlations = np.clip(covariance / deviations[..., None] / deviations[:, None], -1, 1)
        rest = signs.rest_between(by_column(ratio, self.width), correlations)
        loads = by_column(factors, self.width)
        right = (rest[..., None] * loads[:, None]).reshape(len(loads), self.width, 1, -1)
        return np.asarray(loads[..., None] * right)

    def _mixed(self, parts: list[Moments], chances: Floats) -> Moments:
        means, known, covariance = (
            np.tensordot(chances, [part[field] for part in parts], 1) for field in range(3)
        )
        moves = np.array([by_column(part.means - means, self.width) for part in parts])
        moves = np.moveaxis(moves.reshape(*moves.shape[:2], -1), 0, -1)
        covariance += ((moves * chances) @ moves.mT).reshape(covariance.shape)
        factors = [part.drawn for part in parts if part.drawn is not None]
        drawn = np.tensordot(chances, factors, 1) if factors else None
        return Moments(means, known, covariance, drawn, step=parts[0].step)

    def _of_entry(self, moments: Moments, entry: int) -> tuple[Floats, Floats]:
        covariance = moments.covariance[:, :, entry, entry :: self.size]
        return by_column(moments.means[entry], self.width), covariance


def _moved(loads: Floats, block: Floats, of_gradient: Floats, out: Floats | None = None) -> Floats:
    """The block after a step, from its values for the state and for the gradient."""
    # In this order in memory, since products of transposed blocks are many times slower.
    sources = np.empty((*loads.shape[:2], loads.shape[-1], of_gradient.shape[-1]))
    sources[:, :, :-1], sources[:, :, -1] = block, of_gradient
    return np.asarray(np.matmul(loads, sources, out=out))


def _flat(block: Floats) -> Floats:
    """[column, feature × entry, anything]."""
    return block.reshape(len(block), -1, block.shape[-1])
