"""One logged quantity, and the steps of the run at which it was logged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral.arrays import Floats
from spectral.files.logs import stretches
from spectral.files.logs.columns import Column
from spectral.files.logs.names import EPOCHS, STEPS, TOKENS
from spectral.files.logs.stretches import Stretches

ROWS = "rows"
"""The unit of a log without a clock."""
FEWEST_ROWS = 3
"""Fewer are a final result, and no curve."""


@dataclass(frozen=True, eq=False)
class Series:
    column: Column
    clock: Column | None
    unit: str
    times: Floats
    """Rising, as the clock has them."""
    values: Floats
    end: float
    """The last step on any row. In another unit, how many of those the whole run has."""
    from_zero: bool = False
    """Epoch 0 is the first, and not the start."""
    run_steps: int | None = None
    """The run's length, if other rows count the steps that this clock does not."""
    notes: tuple[str, ...] = ()

    @property
    def span(self) -> str:
        clock = self.clock.title if self.clock else "row"
        return f"from {clock} {self.times[0]:.15g} to {self.times[-1]:.15g}"

    @cached_property
    def steps(self) -> list[int]:
        return list(map(int, self.times.tolist()))

    @property
    def counts_by_ones(self) -> bool:
        return bool(self.times[0] in (0, 1) and (np.diff(self.times) == 1).all())

    def as_epochs(self) -> "Series":
        """A count that was taken for steps."""
        if self.unit != STEPS:
            return self
        from_zero = bool(self.times[0] == 0)
        return replace(self, unit=EPOCHS, end=self.end + from_zero, from_zero=from_zero)

    def stretches(self, run_steps: int) -> Stretches:
        """As rates. A clock of steps needs no `run_steps`, and any other is scaled to them."""
        if self.unit == STEPS:
            return self._in_steps
        if self.unit == ROWS and run_steps == self.end:
            return stretches.of_steps([row - 1 for row in self.steps], run_steps - 1)
        marks = [round(time * run_steps / self.end) for time in self.times.tolist()]
        if self.from_zero:
            return Stretches(marks, marks, run_steps)
        late = self.unit == TOKENS and len(marks) > 1 and marks[0] > 2 * (marks[1] - marks[0])
        return Stretches(marks, [0, *marks[:-1]], run_steps, marks[0] if late else 0)

    @cached_property
    def _in_steps(self) -> Stretches:
        return stretches.of_steps(self.steps, int(self.end))

    def steps_done(self, run_steps: int, beside: "Series | None" = None) -> Floats:
        """As losses: how many steps came before each. An epoch's loss is known at its end."""
        if self.unit != STEPS:
            return np.round((self.times + self.from_zero) * run_steps / self.end)
        clocks = [x.steps for x in (self, beside) if x is not None and x.unit == STEPS]
        if not any(map(stretches.ends_from_zero, clocks)):
            return self.times
        # A log that counts 19, 39, … may have another row, such as its last, at 40.
        usual = stretches.usual_interval(self.steps)
        return np.where((usual > 1) & (self.times % usual == 0), self.times, self.times + 1)
