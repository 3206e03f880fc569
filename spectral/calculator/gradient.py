"""The exact derivative of the final risk in the schedule's rates."""

import math
from dataclasses import replace

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.setup import Setup
from spectral.calculator.shuffled.gradient import ShuffledGradient
from spectral.calculator.shuffled.risks import follows_rows
from spectral.docstrings import documented
from spectral.engine.batch import check_work
from spectral.engine.gradients import adjoint, independent
from spectral.engine.linear_form import LR
from spectral.errors import SpectralError
from spectral.formulas.profiles import Held, joined
from spectral.formulas.stages import Stages, check_listable
from spectral.model.methods import Method, Parameter
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.published import following
from spectral.model.training import BatchSize
from spectral.schedules import Schedule

_SHORT_STAGE = 64
"""Up to this mean length, stages are quicker taken step by step."""


@documented
def risk_gradient(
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
    compress: bool = True,
) -> Floats:
    """The derivative of the final risk with respect to the schedule's rates.

    Returns:
        An array with an entry for each of `schedule.stages.rates`: for each step, or for each whole
        stage of a schedule in stages.

    >>> from spectral import schedules
    >>> risk_gradient(Problem([1.0], [1.0], noise_variance=0), schedules.from_rates([0.5, 0.25]))
    array([-0.28125, -0.1875 ])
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
        compress=compress,
    )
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
        self.shuffled = ShuffledGradient(setup) if follows_rows(setup) else None
        self.run = run = self.shuffled.run if self.shuffled else setup.run
        self.setup, self.stages = setup, setup.schedule.stages
        noise = noise_of(setup.problem)
        self.adjoint = (adjoint if noise.couples else independent).risk_and_gradient
        varies = any(segment.smooth for segment in run.segments)
        self.single = noise.couples or varies or run.steps <= _SHORT_STAGE * len(self.stages.counts)
        if self.shuffled:
            return
        if self.single:
            check_listable(run.steps)
        self.groups = noise.weighted(setup)
        sizes = [len(group.signals) for group in self.groups]
        check_work(run, sum(sizes), run.updates(single=self.single), "Use fewer steps or modes.")
        if self.single and max(sizes) * math.isqrt(run.steps) > limits.GRADIENT_NUMBERS:
            raise SpectralError(
                "A gradient under coupled noise keeps modes × √steps states, which is past the "
                f"limit of {limits.GRADIENT_NUMBERS:,}. Use additive noise, or a smaller run."
            )

    def __call__(self, rates: Floats) -> tuple[float, Floats]:
        profile = joined(Held(Stages(rates, self.stages.counts)))
        run = replace(self.run, profiles={**self.run.profiles, LR: profile})
        table, engine = adjoint.Table.of(run, single=self.single), self.setup.solver.engine
        if self.shuffled:
            parts = [self.shuffled(table)]
        else:
            parts = [self.adjoint(run, table, group, engine) for group in self.groups]
        with np.errstate(all="ignore"):
            by_row = np.sum([gradient for _, gradient in parts], axis=0)
            gradient = np.add.reduceat(by_row, table.starts.searchsorted(self.stages.starts))
        return sum(risk for risk, _ in parts), gradient
