"""The global error: what a block may add to it, and how that is carried on to the reports.

It ends up in the batch's truncated trajectory, whose distance from the first is the `truncation`
of the result.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from spectral.arrays import Array, Flags, Floats
from spectral.engine.batch import Batch
from spectral.engine.choice import Leg
from spectral.engine.smooth.decay_rates import DecayRates
from spectral.engine.smooth.integrating_factor import IntegratingFactor
from spectral.engine.smooth.local_error import LocalError
from spectral.engine.smooth.stepper import Block


class GlobalError(ABC):
    first_steps: ClassVar[float]
    """As in `Controller`."""

    def __init__(self, batch: Batch, leg: Leg, rates: DecayRates) -> None:
        self.batch, self.leg, self.rates = batch, leg, rates
        self.run, self.system = batch.run, batch.run.system
        self.tolerance = batch.choice.solver.budget.per_block(batch.is_redone)

    @abstractmethod
    def followed(self, now: int) -> Flags:
        """The modes that have not overflowed."""

    @abstractmethod
    def allowed(self, local: LocalError) -> Floats:
        """How large this block's last coefficients may be."""

    @abstractmethod
    def reported(self, block: Block, local: LocalError) -> tuple[Array, Array]:
        """The means and variances of its reports, with their errors in the truncated trajectory."""

    @abstractmethod
    def add_block(self, block: Block, local: LocalError) -> None:
        """The batch has been advanced through it."""

    def add_steps(self, start: int, stop: int) -> None:  # noqa: B027
        """The batch has been advanced through these single steps."""

    def hand_over(self) -> None:  # noqa: B027
        """Put all errors so far into the truncated trajectory, which single steps carry on."""

    def leaps(self) -> list[int]:
        """As in `Controller`."""
        return []

    def integrating_factor(
        self, start: int, stop: int, damping: Floats
    ) -> IntegratingFactor | None:
        """One that keeps the digits of this block's means. `damping` is as in `LocalError`."""
        return None
