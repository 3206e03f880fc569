"""The final risk, mode by mode."""

import numpy as np

from spectral import progress
from spectral.calculator import minibatch
from spectral.calculator.additive import RiskTerms
from spectral.calculator.results import ModeRisks
from spectral.calculator.setup import TOLERANCE, Setup
from spectral.calculator.stability import instability_notes
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem
from spectral.schedules import Schedule
from spectral.sums.pieces import Direct

_MODES_AT_ONCE = 2**16


def risk_by_mode(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: int = 1,
    average_last: int | None = None,
    engine: str = "auto",
) -> ModeRisks:
    """Every mode's bias and variance after the last step, never compressed.

    An entry is right to 1e-12 of itself or of its column's mean, whichever is larger.
    """
    setup = Setup(problem, schedule, method, batch_size, average_last, engine, compress=False)
    spectrum, run = problem.spectrum.listed(), setup.run()
    coupled = None if problem.noise == "additive" else minibatch.variances(setup, run)
    terms = RiskTerms(setup, run, 0 if coupled else setup.noise_variance)
    terms.check_work(spectrum.size)
    value, error = np.empty((2, 2, spectrum.size))
    for first in progress.track(range(0, spectrum.size, _MODES_AT_ONCE), "Modes"):
        own = slice(first, first + _MODES_AT_ONCE)
        estimate = terms.estimate(Direct(spectrum.select(own)).nodes())
        value[:, own], error[:, own] = estimate.value[:, 0], estimate.error[:, 0]
    # Each value less its error, so that a wild one cannot excuse the others.
    typical = np.sum(np.maximum(value - error, 0) / spectrum.size, axis=1, keepdims=True)
    allowed = TOLERANCE / 2 * np.maximum(value, typical) + terms.floor / spectrum.size
    redo = np.flatnonzero((error > allowed).any(axis=0))
    if redo.size:
        value[:, redo] = terms.exact(Direct(spectrum.select(redo)).nodes())[:, 0]
    return ModeRisks(
        eigenvalues=spectrum.eigenvalues,
        bias=value[0],
        variance=coupled.by_mode if coupled else value[1],
        notes=instability_notes(setup),
    )
