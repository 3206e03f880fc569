"""The exact derivative of the final risk in the schedule's rates."""

import math

import numpy as np

from spectral import limits
from spectral.arrays import Counts, Floats
from spectral.calculator.additive import RiskTerms, summed
from spectral.calculator.minibatch import check_coupled_work, noise_model
from spectral.calculator.setup import Setup, run_of
from spectral.engine import adjoint, propagate
from spectral.engine.adjoint import Weighted
from spectral.engine.diagonal import DiagonalModel
from spectral.errors import SpectralError
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem
from spectral.model.stages import Stages, check_listable, each_once
from spectral.schedules import Schedule
from spectral.sums.pieces import weighted_nodes

_SHORT_STAGE = 64
"""Up to this mean length, stages are quicker taken step by step."""
_MODES_AT_ONCE = 2**11


def risk_gradient(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: int = 1,
    engine: str = "auto",
    compress: bool = True,
) -> Floats:
    """d total / d rate for each of `schedule.stages.rates`: each step, or each whole stage.

    >>> from spectral import schedules
    >>> risk_gradient(Problem([1.0], [1.0], noise_variance=0), schedules.from_rates([0.5, 0.25]))
    array([-0.28125, -0.1875 ])
    """
    setup = Setup(problem, schedule, method, batch_size, None, engine, compress)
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
        self.check(setup.problem)
        self.setup, self.counts = setup, setup.schedule.stages.counts
        steps, coupled = setup.schedule.steps, setup.problem.noise != "additive"
        self.stepwise = coupled or steps <= _SHORT_STAGE * len(self.counts)
        if self.stepwise:
            check_listable(steps)
        self.chunks = [_coupled_modes(setup)] if coupled else _additive_modes(setup)

    @staticmethod
    def check(problem: Problem) -> None:
        if problem.noise == "empirical":
            raise SpectralError(
                "Empirical noise has no gradient here. Optimise under rademacher noise, the "
                "nearest model, and check the result under this one."
            )

    def __call__(self, rates: Floats) -> tuple[float, Floats]:
        given = Stages(rates, self.counts)
        # PyTorch's first step has a rule of its own, so it is always a row of its own.
        rows = each_once(given.each_step()) if self.stepwise else given.cut([1])[0]
        size = len(rows.rates)
        run = run_of(rows, self.setup.method, np.array([size]), size, [0])
        propagate.check_work(run, sum(len(chunk.eigenvalues) for chunk in self.chunks))
        parts = [adjoint.risk_and_gradient(run, chunk, self.setup.engine) for chunk in self.chunks]
        with np.errstate(all="ignore"):
            gradient = _by_stage(
                np.sum([part for _, part in parts], axis=0), rows.starts, given.starts
            )
        return sum(risk for risk, _ in parts), gradient


def _by_stage(gradient: Floats, row_starts: Counts, stage_starts: Counts) -> Floats:
    return np.add.reduceat(gradient, np.searchsorted(row_starts, stage_starts))


def _additive_modes(setup: Setup) -> list[Weighted]:
    nodes = weighted_nodes(
        summed(setup, RiskTerms(setup, setup.run(), setup.noise_variance)).pieces
    )
    signals, counts = nodes.weights
    table = np.array(
        [nodes.eigenvalues, signals, counts * setup.noise_variance, 0 * counts, 0 * counts]
    )
    return [
        Weighted(*part) for part in np.array_split(table, 1 + len(counts) // _MODES_AT_ONCE, axis=1)
    ]


def _coupled_modes(setup: Setup) -> Weighted:
    model, steps = noise_model(setup.problem, setup.batch_size), setup.schedule.steps
    assert isinstance(model, DiagonalModel)
    check_coupled_work(setup.problem, steps)
    if len(model.counts) * math.isqrt(steps) > limits.GRADIENT_NUMBERS:
        raise SpectralError(
            "A gradient under coupled noise keeps modes × √steps states, which is past the limit "
            f"of {limits.GRADIENT_NUMBERS:,}. Use additive noise, or a smaller run."
        )
    shares = model.counts / setup.batch_size
    return Weighted(
        model.eigenvalues,
        model.signals,
        shares * model.noise_variance,
        shares,
        model.own / setup.batch_size,
    )
