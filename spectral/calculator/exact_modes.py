"""A problem's modes in balls, from its own unrounded numbers, and their terms to any precision."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array, Indices
from spectral.calculator.setup import Setup
from spectral.calculator.terms import ModeMoments
from spectral.engine.batch import Start
from spectral.engine.enclosing import BallRun
from spectral.formulas.tables import Precision
from spectral.model.eigenvalues import Given


class ExactModes(NamedTuple):
    """At the current precision. Floats and fractions are taken as exact, and powers are the true
    ones.
    """

    start: Start
    signals: Array
    counts: Array
    noise_variance: Array

    @classmethod
    def of(cls, setup: Setup, chosen: Indices) -> "ExactModes":
        lift, given = Precision.BALL.lift, setup.problem.given
        variance = lift(setup.problem.exact_noise_variance).item()
        if not isinstance(given, Given):
            law = replace(given, **{name: lift(x).item() for name, x in given.exact.items()})
            index, ones = lift(chosen + 1.0), lift(np.ones(len(chosen)))
            start = Start.of(setup.run, law.eigenvalue(index), (-ones, ones))
            return cls(start, law.signal(index), ones, variance)
        own = given.select(chosen)
        eigenvalues, target, counts = map(lift, own[:3])
        errors = (0 if own.start is None else lift(own.start)) - target
        raised = eigenvalues
        if own.power != 1:
            raised = np.where(own.eigenvalues > 0, eigenvalues ** lift(own.power), eigenvalues)
        return cls(
            Start.of(setup.run, raised, (errors, target)), eigenvalues * counts, counts, variance
        )


def enclosed_terms(setup: Setup, bits: int) -> Array:
    """[bias or additive variance, report, mode]."""

    def terms(chosen: Indices) -> Array:
        start, signals, counts, noise_variance = ExactModes.of(setup, chosen)
        mean, variance = ModeMoments(setup.run, setup.solver, start).enclosed(
            np.arange(len(chosen))
        )
        return np.array([signals * mean * mean / 2, variance * counts * noise_variance / 2])

    return BallRun(setup.run).enclose(terms, np.arange(setup.spectrum.size), bits)
