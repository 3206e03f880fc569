"""Where a few nodes may stand for many modes, and where each mode has to be taken by itself."""

import math
from collections.abc import Sequence

import numpy as np

from spectral.budget import HUGE
from spectral.calculator.setup import Setup
from spectral.engine.frozen import Roots
from spectral.engine.run import Run
from spectral.model.weights import SIGNAL
from spectral.sums.cover import cover
from spectral.sums.formula import Formula
from spectral.sums.pieces import Piece
from spectral.sums.total import total

_LADDER = 2.0 ** -np.arange(0, 160, 0.25)
"""Shares of the largest eigenvalue, at which modes are tried."""
_STILL = 1e-7
"""The tail of an infinite spectrum first starts at modes that move only this share of their way."""


def first_pieces(setup: Setup, proven: Sequence[Piece] = (), margin: float = 1) -> list[Piece]:
    """`proven` are those that summed a run like this one. They check themselves again.

    New ones are laid out for an error that is `margin` times under the tolerance.
    """
    spectrum, run, tolerance = setup.spectrum, setup.run, setup.numerics.tolerance / margin
    if not run.steps:
        return cover(spectrum, compress=setup.numerics.compress)
    rough = rough_above(setup)
    if proven and rough == math.inf:
        return list(proven)
    moved = reach(run) if spectrum.size == math.inf else 0
    return cover(
        spectrum,
        compress=setup.numerics.compress,
        tolerance=tolerance,
        rough_above=rough,
        still_below=max(_STILL, tolerance) / moved if moved else math.inf,
    )


def ready_for_decay(setup: Setup, pieces: list[Piece]) -> list[Piece]:
    """Once all modes have decayed, the bias is steep in λ and needs finer panels.

    A formula shows which, for far less than a second pass through a smooth run would cost.
    """
    if setup.spectrum.size == math.inf or not any(x.smooth for x in setup.run.segments):
        return pieces
    if (moved := reach(setup.run)) * setup.spectrum.smallest_eigenvalue < 1:
        return pieces
    bias, budget = (
        Formula({SIGNAL: lambda x: np.exp(-2 * moved * x.eigenvalues)}),
        setup.solver.budget,
    )
    # The floor is lower because the reach is rough.
    return total(pieces, bias, budget._replace(negligible=budget.negligible / 1e4)).pieces


def rough_above(setup: Setup) -> float:
    """`amplified_above` for the setup's own modes, which most runs need not search for."""
    run = setup.run
    plain = run.system.own_states <= 2 and not run.may_resonate and run.period == 1
    if run.is_constant or (plain and setup.means_are_stable):
        return math.inf
    return amplified_above(run, setup.spectrum.largest_eigenvalue)


def amplified_above(run: Run, largest: float) -> float:
    """Under this eigenvalue no stretch of the run amplifies a mode.

    Growth that later decay undoes can leave a band of modes far too narrow for any node to see.
    A mode grows at a step that is unstable for it, or by resonance, if it oscillates while a
    setting rises more than once.
    """
    if run.is_constant:
        return math.inf
    ladder = largest * _LADDER
    amplified = ~run.frozen.stable(ladder).all(axis=0)
    if run.period > 1:
        amplified |= ~run.steady.stable(ladder).all(axis=0)
    if run.may_resonate:
        amplified |= _oscillates(run.steady.roots(ladder))
    if not amplified.any():
        return math.inf
    return float(np.append(ladder, 0)[np.flatnonzero(amplified)[-1] + 1])


def reach(run: Run) -> float:
    """About the share of its way that a slow mode moves in the run, per unit of eigenvalue."""
    steps = np.concatenate([times for _, times in run.landmarks]).astype(np.float64)
    with np.errstate(all="ignore"):
        speeds = np.nan_to_num(run.steady.speeds(run.steps), posinf=math.sqrt(HUGE))
    if run.period > 1:
        return float(run.steps * speeds.mean())
    return float(np.diff(steps, append=float(run.steps)) @ speeds)


def _oscillates(roots: Roots) -> np.ndarray:
    """Whether at some step a mode's longest-lived transient turns or alternates."""
    decay, frequency = roots
    # One that dies within a step, or turns by next to nothing in its life, cannot resonate.
    lasting = (decay <= 2 * decay.min(axis=0)) & (decay < 5)
    return np.asarray((lasting & (frequency > 1e-3 * decay)).any(axis=(0, 1)))
