"""Runs whose noise depends on the iterate, so that the modes go step by step together.

Errors are carried times √λ. The second moments are then homogeneous, and one power of two can
rescale a run that grows past the float range and comes back.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.arrays import Floats
from spectral.engine import dispatch
from spectral.engine.propagate import NUDGE, SAFETY
from spectral.engine.run import Run

_LARGE = 2.0**200


class Recursion(ABC):
    """Second moments under one noise model. `state` is all that changes."""

    state: Floats
    steps_at_once = 256
    """Between checks of its size, and reports of progress."""
    compiled = False
    """A kernel releases the interpreter, so two of them can run side by side."""

    @abstractmethod
    def advance(self, table: Floats, averaging: bool, exponent: int) -> None:
        """One step for each row (a, e, c, d). The true errors are the state's times 2^exponent."""

    @abstractmethod
    def size(self) -> float:
        """The largest second moment."""

    @abstractmethod
    def rescale(self, exponent: int) -> None:
        """Multiply the errors by 2^exponent."""

    @abstractmethod
    def variances(self, averaging: bool) -> tuple[Floats, float]:
        """Twice each mode's variance, and twice the test loss's, of the iterate or the sum."""


class Variances(NamedTuple):
    """Arrays by report, and the split by mode at the last."""

    total: Floats
    error: Floats
    test: Floats
    by_mode: Floats


Start = Callable[[float, float], Recursion]
"""Makes a recursion from a nudge and δ. The nudge raises λ and lowers δ, as in `propagate`."""


def follow(run: Run, start: Start, check: Start) -> Variances:
    """The error comes from a second run, made by `check` with λ and δ nudged."""
    delta = float(run.delta)
    copies = [_Scaled(start(0, delta)), _Scaled(check(NUDGE, delta))]
    totals, test = np.zeros((2, len(run.reports))), np.zeros(len(run.reports))
    by_mode = np.zeros_like(copies[0].recursion.variances(False)[0])
    stride = copies[0].recursion.steps_at_once
    done, steps = 0, int(run.counts[: run.reports[-1]].sum())
    for rows in run.slices(stride, at_reports=True):
        averaging, table = run.averages(rows), run.coefficients(rows)
        ends = np.cumsum(run.counts[rows].astype(np.intp))
        for first in range(0, ends[-1], stride):
            now = np.arange(first, min(first + stride, ends[-1]))
            part = table[np.searchsorted(ends, now, side="right")]
            threaded = copies[0].recursion.compiled and len(part) * len(by_mode) > 4 * 10**5
            dispatch.run_all([partial(copy.advance, part, averaging) for copy in copies], threaded)
            progress.report("Steps", (done := done + len(part)) / steps)
        if (slot := run.slots(rows)[-1]) >= 0:
            factor = 0.5 / max(run.averaged[slot], 1) ** 2
            (by_mode, test[slot]), (nudged, _) = (c.variances(averaging, factor) for c in copies)
            with np.errstate(over="ignore", invalid="ignore"):
                totals[:, slot] = np.maximum([by_mode.sum(), nudged.sum()], 0)
    with np.errstate(invalid="ignore", over="ignore"):
        error = SAFETY * np.abs(totals[1] - totals[0]) + NUDGE * totals[0]
    return Variances(
        totals[0], np.where(np.isnan(error), np.inf, error), test, np.maximum(by_mode, 0)
    )


class _Scaled:
    """A recursion that is kept inside the float range."""

    def __init__(self, recursion: Recursion) -> None:
        self.recursion = recursion
        self.exponent = 0
        self.overflowed = False

    def advance(self, table: Floats, averaging: bool) -> None:
        if self.overflowed:
            return
        before = self.recursion.state.copy()
        with np.errstate(all="ignore"):
            self.recursion.advance(table, averaging, self.exponent)
            size = self.recursion.size()
        lost = not size < _LARGE**4 or (self.exponent > 0 and size < _LARGE**-3)
        if lost and len(table) > 1:
            self.recursion.state[:] = before
            for half in np.array_split(table, 2):
                self.advance(half, averaging)
        elif not math.isfinite(size):
            self.overflowed = True
        elif size > _LARGE or self.exponent:
            shift = max(math.frexp(size)[1] // 2, -self.exponent)
            self.recursion.rescale(-shift)
            self.exponent += shift

    def variances(self, averaging: bool, factor: float) -> tuple[Floats, float]:
        with np.errstate(all="ignore"):
            modes, test = self.recursion.variances(averaging)
            if self.overflowed:
                return np.full_like(modes, np.inf), math.inf
            exponent = min(2 * self.exponent, 10**4)
            modes = np.ldexp(factor * modes, exponent)
            return modes, float(np.ldexp(factor * test, exponent))
