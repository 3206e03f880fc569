"""The adjoint of modes that noise does not tie together, which needs only vectors.

The final error is u·z for the state z at any row, plus later noise, and this readout u is carried
back from the end by Aᵀ. Of the second moment S only the product y = S·u then matters, which follows
y' = A·y + N·u'. A row changes the risk by u'ᵀ·dA·y + ½·u'ᵀ·dN·u'.
"""

import math
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arithmetic.protocols import Number, Numbers
from spectral.arrays import COMPLEX_STEP, Floats
from spectral.budget import UNDERFLOWING
from spectral.engine import matrices
from spectral.engine.backends import dispatch
from spectral.engine.backends.layout import Layout
from spectral.engine.backends.primitives import flushed
from spectral.engine.backends.sources import Kernel
from spectral.engine.gradients.adjoint import Table, Weighted
from spectral.engine.gradients.sweeps import FLOOR
from spectral.engine.run import Run
from spectral.engine.stages import general

_NUMBERS_KEPT = 2**19
"""Readouts of 4 MB cost little, and save a short run its second sweep back."""


def risk_and_gradient(run: Run, table: Table, modes: Weighted, engine: str) -> tuple[float, Floats]:
    """Readouts are kept at every √T-th row, and recomputed in between."""
    size, count, rows = run.system.size, len(modes.signals), len(table.counts)
    staged, seconds = table.counts.max() > 1, rows * size**2 * (30e-6 + 15e-9 * count)
    kernels = Kernel(steps_back), Kernel(steps_forward)
    compiled = not staged and dispatch.chooser.compiles(engine, kernels, seconds, rows)
    layout = Layout(compiled, 1, count)
    numbers = count * size * (4 * size if staged else 1)
    length = min(max(math.isqrt(rows), _NUMBERS_KEPT // numbers, 1), rows)
    parts = [table.part(slice(first, first + length)) for first in range(0, rows, length)]
    (start,), output, divisor = modes.sides, run.output(run.segments[-1]), float(run.divisors[-1])
    sweep = (_Stages if staged else _Steps)(
        layout, run.scaled(start.eigenvalues), modes.levels[FLOOR], length, size
    )
    readouts, products = sweep.readouts, sweep.products
    ends = [np.zeros_like(products)]
    ends[0][:, output] = 1 / divisor
    with np.errstate(all="ignore"):
        for part in progress.track(parts[::-1], "Steps back"):
            readouts[:, len(part.counts)] = ends[-1]
            sweep.back(part)
            ends.append(readouts[:, 0].copy())
        states, signals = layout.pack(start.states[:, None]), layout.pack(modes.signals[None, None])
        products[...] = states * signals * (states * ends.pop()).sum(axis=1, keepdims=True)
        gradient = []
        for part in progress.track(parts, "Steps"):
            readouts[:, len(part.counts)] = ends.pop()
            if part is not parts[0]:
                sweep.back(part)
            gradient.append(sweep.forward(part))
        return float(products[:, output].sum()) / divisor / 2, np.concatenate(gradient)


class _Steps:
    """Rows of one step, whose matrix is never formed."""

    def __init__(
        self, layout: Layout, eigenvalues: Floats, levels: Floats, length: int, size: int
    ) -> None:
        self.layout, self.readouts = layout, layout.zeros(levels, length + 1, size)
        self.products, self.work = layout.zeros(levels, size), layout.scratch(levels, size)
        arrays = self.readouts, layout.pack(eigenvalues[None])
        more = self.products, layout.pack((levels * eigenvalues * eigenvalues)[None])
        self._back = layout.bound(steps_back, lambda _: tuple(map(layout.view, arrays)), 0)
        self._forward = layout.bound(
            steps_forward, lambda _: tuple(map(layout.view, arrays + more)), 0
        )

    def back(self, part: Table) -> None:
        self._back(part.rows)

    def forward(self, part: Table) -> Floats:
        out = np.zeros((len(part.counts), *self.products.shape[2:]))
        self._forward(part.rows, part.slopes, self.work, self.layout.view(out))
        return np.asarray(out.reshape(len(out), -1).sum(axis=1))


def steps_back(readouts: Numbers, eigenvalues: Numbers, table: Numbers) -> None:
    """From readouts[pack, len(table)], fill in those before each row."""
    size = readouts.shape[2]
    for pack in range(len(readouts)):
        for index in range(len(table) - 1, -1, -1):
            row, after = table[index], readouts[pack, index + 1]
            pushed = eigenvalues[pack] * _dot(row[size], after)
            for j in range(size):
                change = _dot(row[:, j], after) + pushed * row[size + 1, j]
                readouts[pack, index, j] = flushed(after[j] + change)


def steps_forward(
    readouts: Numbers,
    eigenvalues: Numbers,
    products: Numbers,
    strengths: Numbers,
    table: Numbers,
    slopes: Numbers,
    work: Numbers,
    out: Numbers,
) -> None:
    """Take `products` through the rows, and add their derivatives to `out`."""
    size = len(work)
    for pack in range(len(readouts)):
        product = products[pack]
        for index in range(len(table)):
            row, slope, after = table[index], slopes[index], readouts[pack, index + 1]
            heard = matrices.noise_push(row, size, 0) * after[0]
            for i in range(1, size):
                heard = heard + matrices.noise_push(row, size, i) * after[i]
            noise = strengths[pack] * row[size + 2, 0] * heard
            fed = eigenvalues[pack] * _dot(row[size + 1], product)
            moved = eigenvalues[pack] * _dot(slope[size + 1], product) * _dot(row[size], after)
            total = moved + _dot(slope[size], after) * (fed + noise)
            for i in range(size):
                total = total + after[i] * _dot(slope[i], product)
                pushed = row[size, i] * fed + matrices.noise_push(row, size, i) * noise
                work[i] = _dot(row[i], product) + pushed
            for i in range(size):
                product[i] = flushed(product[i] + work[i])
            out[index] = out[index] + total


def _dot(factors: Numbers, vector: Numbers) -> Number:
    total = factors[0] * vector[0]
    for i in range(1, len(vector)):
        total = total + factors[i] * vector[i]
    return total


class _Spans(NamedTuple):
    """A and N of some stages, and their derivatives in the rate, as [row, i, j, 1, mode]."""

    matrix: Floats
    noise: Floats
    matrix_slope: Floats
    noise_slope: Floats


class _Stages:
    """Rows of many equal steps, in NumPy."""

    def __init__(
        self, layout: Layout, eigenvalues: Floats, levels: Floats, length: int, size: int
    ) -> None:
        self.eigenvalues, self.levels = eigenvalues, levels
        self.readouts = layout.zeros(levels, length + 1, size)
        self.products = layout.zeros(levels, size)
        self._latest: tuple[Table, _Spans] | None = None

    def back(self, part: Table) -> None:
        readouts = self.readouts[0]
        for index, matrix in reversed(list(enumerate(self._spans(part).matrix))):
            readouts[index] = _applied(matrix.swapaxes(0, 1), readouts[index + 1])

    def forward(self, part: Table) -> Floats:
        gradient, product = [], self.products[0]
        for after, *row in zip(self.readouts[0, 1:], *self._spans(part), strict=False):
            span = _Spans(*row)
            moved = _applied(span.matrix_slope, product) + _applied(span.noise_slope, after) / 2
            gradient.append(np.sum(after * moved))
            product[...] = _applied(span.matrix, product) + _applied(span.noise, after)
        return np.array(gradient)

    def _spans(self, part: Table) -> _Spans:
        """A complex step carries the derivative through the doubling."""
        if self._latest and self._latest[0] is part:
            return self._latest[1]
        size, eigenvalues = self.products.shape[1], self.eigenvalues
        spans = np.zeros((4, len(part.counts), size, size, 1, len(eigenvalues)))
        tiny = COMPLEX_STEP / max(np.abs(part.slopes).max() * eigenvalues.max(), UNDERFLOWING)
        nudged = part.rows + 1j * tiny * part.slopes
        for count in np.unique(part.counts):
            chosen = part.counts == count
            rows = np.moveaxis(nudged[chosen], 0, -1)[..., None]
            found = np.array(general.span_of(rows, eigenvalues, count))
            found = np.moveaxis(found, 3, 1)[..., None, :]
            spans[:2, chosen], spans[2:, chosen] = found.real, found.imag / tiny
        spans[1::2] *= self.levels
        self._latest = part, _Spans(*spans)
        return self._latest[1]


def _applied(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray((matrix * vector).sum(axis=1))
