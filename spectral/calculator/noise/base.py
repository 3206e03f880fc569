"""What every model of noise provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.setup import Setup
from spectral.engine.batch import Start
from spectral.engine.cycles import Cycles
from spectral.engine.frozen import Frozen
from spectral.engine.gradients.adjoint import Weighted
from spectral.engine.precision import Quantity
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.problem import Problem
from spectral.sums.pieces import Piece

Sampler = Callable[[Floats, Any], Floats]
"""From weights [run, mode] and a batch size to one stochastic gradient for each run.

Under empirical noise, the batch's rows [run, example] may stand in place of its size.
"""


class Variances(NamedTuple):
    """Arrays by report."""

    total: Floats
    error: Floats
    test: Floats
    """What the variance adds to the loss on test rows, if there are any."""
    by_mode: Floats
    """At the last report, for each mode or node followed. A mode may be listed in several parts."""
    pieces: Sequence[Piece] = ()
    """Those that the nodes belong to, in order."""


class Noise(ABC):
    name: ClassVar[str]
    couples: ClassVar[bool] = True
    """Whether its level depends on the iterate, which ties the modes together."""
    stepwise: ClassVar[bool] = False
    """Whether a run costs in proportion to its steps, however smooth it is."""

    def __init__(self, problem: Problem) -> None:
        self.spectrum, self.dataset = problem.spectrum, problem.dataset
        self.variance, self.outputs = problem.noise_variance, problem.outputs
        self.stable_rates: dict[Any, float] = {}
        """Those that have been found, since each takes a search."""

    @abstractmethod
    def variances(
        self, setup: Setup, run: Run, *, by_mode: Sequence[Piece] = ()
    ) -> Variances | None:
        """None if the modes are independent, so that the variance is summed like the bias.

        `by_mode` has the pieces to start from, where the variance is wanted for each of them.
        """

    def sums(
        self, setup: Setup, run: Run, start: Start, signals: Any, counts: Any, floor: Any
    ) -> Quantity:
        """The coupled variance of these modes, whose numbers may be balls."""
        raise SpectralError(
            f"digits cannot be proved under {self.name} noise, which rests on features that were "
            "rotated in floats. Leave digits out, or use another model of noise."
        )

    @abstractmethod
    def gain(self, frozen: Frozen | Cycles, *, roughly: bool = False) -> float:
        """The factor by which noise feeds itself at the worst of these steps. Under 1 is stable.

        `roughly` allows any value on the same side of 1.
        """

    @abstractmethod
    def weighted(self, setup: Setup) -> list[Weighted]:
        """The modes that a gradient follows, in groups that are independent of each other."""

    @abstractmethod
    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        """It shares no formula with the exact calculation."""


def least_squares(weights: Floats, examples: Iterable[tuple[Floats, Floats]]) -> Floats:
    """The mean gradient over groups of features and labels, each [run, example, column].

    `weights` is [run, direction × output]. Directions past the features have no gradient.
    """
    total, count = np.zeros(weights.shape), 0
    for features, labels in examples:
        shape, width = (len(weights), -1, labels.shape[2]), features.shape[2]
        errors = features @ weights.reshape(shape)[:, :width] - labels
        product = np.multiply if features.shape[1] == 1 else np.matmul  # the same, and quicker
        total.reshape(shape)[:, :width] += product(features.mT, errors)
        count += features.shape[1]
    return total / count
