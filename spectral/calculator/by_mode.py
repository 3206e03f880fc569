"""The final risk, mode by mode."""

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.calculator.independent import ModeTerms, RiskTerms
from spectral.calculator.noise import noise_of
from spectral.calculator.results import ModeRisks
from spectral.calculator.risks import stability_facts
from spectral.calculator.setup import Setup
from spectral.engine.precision import settle
from spectral.model.methods import Method, Parameter
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.training import BatchSize
from spectral.schedules import Schedule
from spectral.sums.pieces import Direct


def risk_by_mode(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: BatchSize = 1,
    average_last: int | None = None,
    ema: Parameter = None,
    shuffle: bool = False,
    drop_last: bool = False,
    engine: str = "auto",
) -> ModeRisks:
    """Every mode's bias and variance after the last step, never compressed.

    An entry is right to 1e-12 of itself or of its column's mean, whichever is larger.
    """
    setup = Setup.of(
        problem,
        schedule,
        method,
        batch_size=batch_size,
        average_last=average_last,
        ema=ema,
        shuffle=shuffle,
        drop_last=drop_last,
        engine=engine,
        compress=False,
    )
    spectrum = setup.spectrum.listed()
    coupled = noise_of(problem).variances(setup, setup.run, by_mode=True)
    summand = RiskTerms(setup, setup.run, 0 if coupled else problem.noise_variance)
    summand.check_work(spectrum.size)
    terms = _Entries(setup.run, Direct(spectrum).nodes(), summand.noise_variance, setup.solver)
    terms.floor = summand.floor / spectrum.size
    (bias,), (variance,) = settle(terms, spectrum.size)[0]
    with np.errstate(over="ignore"):
        bias, variance = (
            np.maximum(parts.reshape(-1, len(problem.eigenvalues)).sum(axis=0), 0)
            for parts in (bias, coupled.by_mode if coupled else variance)
        )
        facts = stability_facts(setup, np.sum(bias + variance))
    return ModeRisks(eigenvalues=problem.eigenvalues, bias=bias, variance=variance, **facts)


class _Entries(ModeTerms):
    typical: Floats | None = None

    def allowed(self, value: Floats, error: Floats, items: Indices) -> Floats:
        if self.typical is None:
            # Each value less its error, so that a wild one cannot excuse the others.
            self.typical = np.sum(np.maximum(value - error, 0) / len(items), axis=-1, keepdims=True)
        return self.solver.tolerance / 2 * np.maximum(value, self.typical)
