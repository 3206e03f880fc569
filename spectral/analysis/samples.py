"""The longest run that a number of samples pays for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack

from spectral import checks, limits
from spectral.calculator.options import RunOptions
from spectral.calculator.setup import Setup, check_kinds
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.batch_sizes import stretched_batches
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.shares import Steps, counted, share_of
from spectral.schedules import Schedule, constant


@dataclass(frozen=True)
class Samples:
    """Keeps the shape and the average as they were given, so that each length rounds them once."""

    count: int
    shape: Schedule
    average_last: Steps | None

    @property
    def fewest_steps(self) -> int:
        """A count of iterates to average needs as many steps."""
        last = self.average_last
        return (
            1
            if last is None or share_of("average_last", last)
            else counted("average_last", last, 1)
        )

    def spent(self, setup: Setup, batch_size: Any) -> Setup:
        """That setup in these batches, for as many steps as they can all be filled."""
        if not (steps := self._steps(setup, batch_size)):
            raise SpectralError(
                f"{count_text(self.count)} samples do not fill the first batch. Give more samples "
                "or a smaller batch_size."
            )
        return setup.changed(
            schedule=self.shape.with_steps(steps),
            batch_size=stretched_batches(batch_size, steps),
            average_last=self.average_last,
        )

    def _steps(self, setup: Setup, batch_size: Any) -> int:
        def fits(steps: int) -> bool:
            run = {
                "schedule": constant(1, steps),
                "batch_size": stretched_batches(batch_size, steps),
            }
            return replace(setup.training, **run, average_last=None).examples <= self.count

        if isinstance(batch_size, int) and not setup.training.shuffle:
            low = self.count // checks.whole("batch_size", batch_size, low=1)
        else:
            low, high, most = 0, 1, min(self.count, limits.STEPS)
            while high <= most and fits(high):
                low, high = high, min(2 * high, most + 1)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if fits(middle) else (low, middle)
        if low > limits.STEPS:
            raise SpectralError(
                f"{count_text(self.count)} samples take more than {count_text(limits.STEPS)} "
                "steps. Give fewer samples or a larger batch_size."
            )
        return low


def on_samples(
    samples: int, problem: Problem, shape: Schedule, method: Method, **options: Unpack[RunOptions]
) -> tuple[Setup, Samples]:
    """The run as given, stretched to use these samples."""
    check_kinds(schedule=shape)
    count = checks.whole("samples", samples, 1, limits.SAMPLES)
    budget, sizes = (
        Samples(count, shape, options.pop("average_last", None)),
        options.pop("batch_size", 1),
    )
    setup = Setup.of(problem, shape, method, **options)
    return budget.spent(setup, list(sizes) if isinstance(sizes, Iterator) else sizes), budget
