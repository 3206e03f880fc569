"""The exact derivative of the final risk in the schedule's rates."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.setup import Setup
from spectral.engine.gradients.adjoint import Table
from spectral.engine.linear_form import LR
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held, joined
from spectral.formulas.stages import Stages
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.published import following
from spectral.schedules import Schedule


@takes_run_options()
def risk_gradient(
    problem: Problem, schedule: Schedule, method: Method = SGD, **options: Unpack[RunOptions]
) -> Floats:
    """The derivative of the final risk with respect to the schedule's rates.

    Returns:
        An array with an entry for each of `schedule.stages.rates`: for each step, or for each whole
        stage of a schedule in stages.

    >>> from spectral import schedules
    >>> risk_gradient(Problem([1.0], [1.0], noise_variance=0), schedules.from_rates([0.5, 0.25]))
    array([-0.28125, -0.1875 ])
    """
    setup = Setup.of(problem, schedule, method, **options)
    if not schedule.steps:
        return np.zeros(0)
    gradient = Objective(setup)(schedule.stages.rates)[1]
    if not np.isfinite(gradient).all():
        raise SpectralError("The run overflows, so it has no gradient in floats. Lower the rate.")
    return gradient


class Objective:
    """The risk and its gradient for any rates over the setup's stages.

    It keeps the nodes that summed the setup's own schedule, so it is surest near that one.
    """

    def __init__(self, setup: Setup) -> None:
        # Weights that a method takes from its schedule stay as they are for this one.
        setup = setup.changed(method=following(setup.method, setup.schedule))
        self.setup, self.stages = setup, setup.schedule.stages
        self.adjoint = noise_of(setup).adjoint(setup)

    @np.errstate(all="ignore")
    def __call__(self, rates: Floats) -> tuple[float, Floats]:
        run, single, sweep = self.adjoint
        profile = joined(Held(Stages(rates, self.stages.counts)))
        run = replace(run, profiles={**run.profiles, LR: profile})
        risk, by_row = sweep(run, table := Table.of(run, single=single))
        return risk, np.add.reduceat(by_row, table.starts.searchsorted(self.stages.starts))
