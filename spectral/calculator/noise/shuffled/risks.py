"""The risk of shuffled epochs at a run's reports."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spectral import limits, progress
from spectral.arrays import ROUNDOFF, Floats
from spectral.calculator.noise.empirical import checked_modes
from spectral.calculator.noise.rows import blas_threads
from spectral.calculator.noise.shuffled.moments import EpochMoments, Recursion
from spectral.calculator.noise.shuffled.tape import Taped
from spectral.calculator.noise.shuffled.update import Update
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.formulas.tables import Precision
from spectral.model.dataset import Dataset
from spectral.model.epochs import Epochs

_STEPS_AT_ONCE = 2**10


class Risks(NamedTuple):
    parts: Floats
    """[bias or variance, report]."""
    error: Floats
    """Rounding only: it says nothing of the distance from real shuffling."""
    test_loss: Floats
    """Zeros if there are no test rows."""
    by_mode: Floats
    """[bias or variance, mode], at the last report."""


def prepared(setup: Setup, at: Sequence[int]) -> tuple[Run, Epochs, Recursion]:
    """A run that is too much work is refused."""
    data, epochs = setup.problem.dataset, setup.training.epochs
    assert data is not None and epochs is not None  # noqa: PT018
    width = checked_modes(data)
    most = min(limits.SHUFFLED_STEPS, limits.SHUFFLED_WORK // (epochs.rows * data.rank * width))
    if at[-1] > most:
        raise SpectralError(
            f"Shuffled epochs go step by step. At this size the limit under empirical noise is "
            f"{count_text(most)} steps, and {count_text(at[-1])} are too many. Use fewer, or "
            "rademacher noise."
        )
    run = setup.changed(shuffle=False, drop_last=False).run.reporting(at)
    recursion = Recursion(data, run.system)
    if (numbers := recursion.numbers(epochs, at[-1])) > limits.SHUFFLED_NUMBERS:
        raise SpectralError(
            f"These shuffled epochs keep {numbers:,} numbers under empirical noise, which is past "
            f"the limit of {limits.SHUFFLED_NUMBERS:,}. Use rademacher noise."
        )
    return run, epochs, recursion


def shuffled_risks(setup: Setup, at: Sequence[int]) -> Risks:
    """`at` is ascending, without repeats."""
    run, epochs, recursion = prepared(setup, at)
    with np.errstate(all="ignore"), blas_threads(recursion.data.train.features):
        return _followed(run, epochs, recursion)


def _followed(run: Run, epochs: Epochs, recursion: Recursion) -> Risks:
    data, system, at = recursion.data, run.system, run.reports
    # The share of its start that each direction keeps under the mean gradient.
    eigenvalues = data.in_every_direction(recursion.eigenvalues)
    kept = Taped(np.tile(system.starts(1.0, 0.0), len(eigenvalues))[:, None])
    moments, steps = recursion.start(), zip(_table(run), epochs.draws(), strict=False)
    values, done, by_mode = np.full((3, len(at)), np.inf), 0, np.empty(0)
    for slot, (stop, divisor) in enumerate(zip(at, run.divisors, strict=True)):
        for step in range(done, stop):
            row, draw = next(steps)
            moments = recursion.step(moments, row, draw)
            if data.deviations.any() or len(eigenvalues) > data.rank:
                kept = Update.of(row, eigenvalues, system.size).advanced(kept)
            progress.report("Steps", (step + 1) / at[-1])
            if draw.last and _overflowed(moments):
                by_mode = np.full((2, data.rank), np.inf)
                return Risks(values[:2], _rounding(values, at), values[2], by_mode)
        done, state = stop, shown_state(run, stop)
        mean, covariance = (x.value for x in recursion.shown(moments, state, divisor))
        shares = kept.value[state :: system.size, 0] / divisor
        by_mode = _or_infinite(_by_mode(data, mean, covariance, shares))
        values[:, slot] = *by_mode.sum(axis=1), _test_loss(data, mean, covariance, shares)
    return Risks(values[:2], _rounding(values, at), _or_infinite(values[2]), by_mode)


def shown_state(run: Run, step: int) -> int:
    return run.system.own_states if step > run.window else 0


def _table(run: Run) -> Iterator[Taped]:
    for segment in run.segments:
        for rows in run.rows(segment, segment.start, segment.stop, _STEPS_AT_ONCE, single=True):
            yield from map(Taped, run.general_table(segment, rows.starts, Precision.FLOAT))


def _overflowed(moments: EpochMoments) -> bool:
    return not np.isfinite(moments.sets.second.value).all()


def _or_infinite(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.inf, values)


def _rounding(values: Floats, at: Sequence[int]) -> Floats:
    return np.asarray(ROUNDOFF * (np.array(at) + 1) * values[:2].sum(axis=0))


def _by_mode(data: Dataset, mean: Floats, covariance: Floats, kept: Floats) -> Floats:
    """What the mean gradient leaves of a random start counts as bias."""
    spread = np.abs(np.diag(covariance))
    drawn = np.minimum((kept * data.deviations)[: data.rank] ** 2 * data.outputs, spread)
    parts = np.array([np.sum(mean**2, axis=1) + drawn, spread - drawn])
    return np.asarray(parts * data.eigenvalues / 2)


def _test_loss(data: Dataset, mean: Floats, covariance: Floats, kept: Floats) -> float:
    if data.test is None:
        return 0.0
    weights = kept[:, None] * data.start
    weights[: data.rank] = mean + data.target
    rows, unseen = data.test.features[:, : data.rank], slice(data.rank, None)
    spread = np.abs(np.vecdot(rows @ covariance, rows).mean())
    drawn = (kept * data.deviations)[unseen] ** 2 @ data.test_squares[unseen] * data.outputs
    return float(data.test.loss(weights.ravel()) + (spread + drawn) / 2)
