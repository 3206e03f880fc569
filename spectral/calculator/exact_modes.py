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
from spectral.model.weights import TEST_SIGNAL


class ExactModes(NamedTuple):
    """At the current precision. Floats and fractions are taken as exact, and powers are the true
    ones.
    """

    start: Start
    signals: Array
    counts: Array
    noise_variance: Array
    noise: Array | None
    test: Array | None
    """ν/λ and τ/λ, which no preconditioner changes. They are 0 where λ is."""
    test_signals: Array | None

    @classmethod
    def of(cls, setup: Setup, chosen: Indices) -> "ExactModes":
        lift, given = Precision.BALL.lift, setup.problem.given
        variance = lift(setup.problem.exact_noise_variance).item()
        if not isinstance(given, Given):
            law = replace(given, **{name: lift(x).item() for name, x in given.exact.items()})
            index, ones = lift(chosen + 1.0), lift(np.ones(len(chosen)))
            start = Start.of(setup.run, law.eigenvalue(index), (-ones, ones))
            noise, test = (
                None if x is None else index**-x / law.base(index) for x in (law.noise, law.test)
            )
            on_test = law.other_weights(index).get(TEST_SIGNAL)
            return cls(start, law.signal(index), ones, variance, noise, test, on_test)
        own = given.select(chosen)
        eigenvalues, target, counts = map(lift, own[:3])
        errors = (0 if own.start is None else lift(own.start)) - target
        errors, raised = errors if own.way is None else -lift(own.way), eigenvalues
        if own.power != 1:
            raised = np.where(own.eigenvalues > 0, eigenvalues ** lift(own.power), eigenvalues)
        moving = own.eigenvalues > 0
        noise, test = (
            None
            if x is None
            else lift(np.where(moving, x, 0)) / lift(np.where(moving, own.eigenvalues, 1))
            for x in (own.noise, own.test)
        )
        start = Start.of(setup.run, raised, (errors, target))
        on_test = None if own.test is None else lift(own.test) * counts
        return cls(start, eigenvalues * counts, counts, variance, noise, test, on_test)


def enclosed_terms(setup: Setup, bits: int, *, tested: bool = False) -> Array:
    """[bias or additive variance, report, mode], of the risk or of the test loss."""

    def terms(chosen: Indices) -> Array:
        start, signals, counts, noise_variance, noise, test, on_test = ExactModes.of(setup, chosen)
        counts = counts if noise is None else counts * noise
        if tested and on_test is not None:
            signals, counts = on_test, counts * test
        mean, variance = ModeMoments(setup.run, setup.solver, start).enclosed(
            np.arange(len(chosen))
        )
        return np.array([signals * mean * mean / 2, variance * counts * noise_variance / 2])

    return BallRun(setup.run).enclose(terms, np.arange(setup.spectrum.size), bits)
