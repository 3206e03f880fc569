"""What every model of noise provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Array, Floats, Indices
from spectral.budget import Estimate
from spectral.calculator.setup import Setup
from spectral.engine.choice import check_work
from spectral.engine.gradients.adjoint import Table, Weighted
from spectral.engine.run import Repeated, Run
from spectral.errors import SpectralError
from spectral.formulas.stages import check_listable
from spectral.model.problem import Problem
from spectral.model.weights import COUNT, NOISE, Weight
from spectral.sums.pieces import Piece
from spectral.work import Work

Sampler = Callable[[Floats, int | Indices], Floats]
"""From weights [run, mode] and a batch size to one stochastic gradient for each run.

Under empirical noise, the batch's rows [run, example] may stand in place of its size.
"""


class Outcome(NamedTuple):
    """A run's whole result. Arrays are by report."""

    bias: Estimate
    variance: Estimate
    work: Work
    test_loss: Floats | None = None
    pieces: Sequence[Piece] = ()
    """Those from which the sum for a run like this one can start."""
    notes: tuple[str, ...] = ()

    @property
    def total(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.bias.value + self.variance.value


class NodeRisks(NamedTuple):
    """What each node of some pieces adds to the final risk. A mode may come in several parts."""

    bias: Floats
    variance: Floats
    pieces: Sequence[Piece]
    work: Work


class Adjoint(NamedTuple):
    """How the final risk of a run with any rates is differentiated."""

    run: Run
    single: bool
    """Whether the rows of its table have to be single steps."""
    sweep: Callable[[Run, Table], tuple[float, Floats]]
    """It gives the risk, and its derivative in each row's rate."""

    @classmethod
    def over(
        cls,
        setup: Setup,
        sweep: Callable[[Run, Table, Weighted, str], tuple[float, Floats]],
        groups: Sequence[Weighted],
        *,
        single: bool,
    ) -> "Adjoint":
        """For groups of modes that know nothing of each other."""
        run, sizes = setup.run, [len(group.signals) for group in groups]
        check_listable(run.steps * single)
        check_work(run, sum(sizes), run.updates(single=single), "Use fewer steps or modes.")
        if single and max(sizes) * math.isqrt(run.steps) > limits.GRADIENT_NUMBERS:
            raise SpectralError(
                "A gradient under coupled noise keeps modes × √steps states, which is past the "
                f"limit of {limits.GRADIENT_NUMBERS:,}. Use additive noise, or a smaller run."
            )

        def summed(run: Run, table: Table) -> tuple[float, Floats]:
            parts = [sweep(run, table, group, setup.solver.engine) for group in groups]
            return sum(risk for risk, _ in parts), np.sum([slopes for _, slopes in parts], axis=0)

        return cls(run, single, summed)


class Noise(ABC):
    weights: tuple[Weight, ...]
    """Those whose terms can be summed with each mode by itself."""
    couples: ClassVar[bool] = True
    """Whether its level depends on the iterate, which ties the modes together."""
    stepwise: ClassVar[bool] = False
    """Whether a run costs in proportion to its steps, however smooth it is."""

    def __init__(self, problem: Problem) -> None:
        self.name, self.spectrum, self.dataset = problem.noise, problem.spectrum, problem.dataset
        self.variance, self.outputs = problem.noise_variance, problem.outputs
        self.floor_weight = COUNT if self.spectrum.noise is None else NOISE
        """The weight of the variance that σ² makes."""
        self.stable_rates: dict[object, float] = {}
        """Those that have been found, since each takes a search."""

    @abstractmethod
    def outcome(
        self, setup: Setup, at: Sequence[int], *, tested: bool = False, proven: Sequence[Piece] = ()
    ) -> Outcome:
        """After these ascending numbers of steps, with the test loss if it is `tested`."""

    @abstractmethod
    def by_node(self, setup: Setup, pieces: Sequence[Piece]) -> NodeRisks:
        """On these pieces, or on finer ones."""

    @abstractmethod
    def enclosed(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        """Balls that add up to the final bias, and to the variance."""

    def enclosed_test_loss(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        """The same under test eigenvalues. Models that need rows never have them."""
        raise NotImplementedError

    @abstractmethod
    def adjoint(self, setup: Setup) -> Adjoint: ...

    @abstractmethod
    def gain(self, repeated: Repeated, *, roughly: bool = False) -> float:
        """The factor by which noise feeds itself at the worst of these steps. Under 1 is stable.

        `roughly` allows any value on the same side of 1.
        """

    @abstractmethod
    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        """It shares no formula with the exact calculation."""

    def noise_eigenvalues(self) -> Floats | None:
        """For a sampler: the problem's own, with each mode as often as it counts."""
        if self.spectrum.noise is None:
            return None
        listed = self.spectrum.listed()
        return np.repeat(np.asarray(listed.noise), listed.weights.astype(np.intp))
