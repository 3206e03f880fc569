"""One logged run as a curve: its length, its schedule, and the steps of its losses."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral import checks, schedules
from spectral.advice import option
from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.files.logs import Log, Series, names, stretches
from spectral.files.logs.columns import Column
from spectral.files.logs.order import NO_COLUMN
from spectral.files.logs.series import FEWEST_ROWS, ROWS
from spectral.files.rates import LoggedRates, rates_in
from spectral.files.table import counted, summaries
from spectral.fitting.curves import SCALES, Curve, checked_curve
from spectral.fitting.divergence import Diverged
from spectral.schedules import Schedule

Shape = Callable[..., Schedule]
"""A function of (lr, steps, warmup=…), such as `schedules.cosine`."""

_MANY_EPOCHS = 200


@dataclass(frozen=True)
class RunFacts:
    """What the user says of a run, where its log does not."""

    between: str = "linear"
    warmup: int | None = None
    run_steps: int | None = None
    schedule: str | Shape | Schedule | None = None
    lr: float | None = None
    size: float | None = None
    batch_size: float | None = None


def logged_curve(log: Log, rates: Log | None, facts: RunFacts) -> Curve:
    """From the log of the losses, and the file of the rates if the facts give no schedule."""
    run = _Run.of(log, rates, facts)
    run.summarise()
    try:
        return run.curve()
    except Diverged as error:
        if (training := _falling_training_loss(run)) is None:
            raise
        raise SpectralError(
            f"In {log}, the {log.loss_kind(run.losses.column)} loss {error.rise or 'stops early'}, "
            "which the model cannot follow. The training loss goes on falling: to fit that, add "
            f"{option('loss_column', training.reference)}. Or else remove the later rows."
        ) from None


@dataclass(frozen=True)
class _Run:
    log: Log
    losses: Series
    rates: Series | Schedule | None
    """None where the facts name a shape."""
    facts: RunFacts
    scales: dict[str, tuple[Column, float]]

    @classmethod
    def of(cls, log: Log, rate_log: Log | None, facts: RunFacts) -> "_Run":
        losses = log.series("loss")
        rates: Series | Schedule | None = None
        if isinstance(facts.schedule, Schedule):
            rates = facts.schedule
        elif facts.schedule is None:
            rates = _rates_of(log, losses, rate_log, facts.between)
            losses = losses if rate_log is log else log.series("loss", _steps_of(rates))
        if isinstance(rates, Series) and rates.column is losses.column:
            raise SpectralError(f"{log} needs a column of rates and another of losses.")
        found = {x: log.scale(x) for x in SCALES if getattr(facts, x) is None}
        run = cls(log, losses, rates, facts, {x: y for x, y in found.items() if y})
        return run._in_true_units()._on_one_clock()

    def summarise(self) -> None:
        losses, rates = self.losses, self.rates
        used: list[Series | Column] = [losses, *(column for column, _ in self.scales.values())]
        rows = counted(len(losses.times), "row")
        parts = [f"losses in {losses.column.title}, on {rows} {losses.span}"]
        if losses.unit != names.STEPS:
            parts.append(f"a run of {counted(self._length, 'step')}")
        if isinstance(rates, Series) and rates.column in self.log.columns:
            used.append(rates)
            parts.append(f"rates in {rates.column.title}")
        elif isinstance(rates, Series):
            parts.append(f"rates in {rates.column.table.path}")
        else:
            parts.append(f"rates of {self._schedule(self._length)}")
        parts += [f"{column.title} {value:.15g}" for column, value in self.scales.values()]
        self.log.summarise("; ".join(parts), used)
        for caution in self._cautions():
            summaries.warning(caution)

    def curve(self) -> Curve:
        losses, length = self.losses, self._length
        if losses.end - losses.times[-1] > 2 * np.diff(losses.times, prepend=0).max() + 1:
            raise Diverged(
                f"The losses in {self.log} are missing or NaN after {losses.times[-1]:.15g}, so "
                "the run may have diverged."
            )
        kept = (steps := self._steps_done(length)) <= length
        scales = {x: getattr(self.facts, x) for x in SCALES}
        scales |= {name: value for name, (_, value) in self.scales.items()}
        points = self._schedule(length), steps[kept], losses.values[kept], scales
        return checked_curve(points, str(self.log), self.log.loss_kind(losses.column))

    @property
    def _series(self) -> list[Series]:
        return [x for x in (self.rates, self.losses) if isinstance(x, Series)]

    @property
    def _stated_length(self) -> int | None:
        if self.facts.run_steps is not None:
            return checks.whole("run_steps", self.facts.run_steps, 1)
        return self.rates.steps if isinstance(self.rates, Schedule) else None

    @cached_property
    def _counted_length(self) -> int | None:
        """As the log's own steps have it."""
        lengths = [x.run_steps or 0 for x in self._series]
        if isinstance(self.rates, Series) and self.rates.unit == names.STEPS:
            rows, marks = self.rates.stretches(0), self.rates.steps
            # Rows that give a schedule's corners, such as 0, 300, 400, 600, end with the run.
            corners = not marks[0] and marks[1:2] > [stretches.usual_interval(marks)]
            lengths.append(int(self.rates.end) if corners else rows.length or rows.shortest)
        elif self.losses.unit == names.STEPS:
            lengths += [stretches.length_of(self.losses.steps), int(self.losses.end)]
        if self.losses.unit == names.STEPS:
            lengths.append(int(self._steps_done(0)[-1]))
        return max(lengths) or None

    @cached_property
    def _length(self) -> int:
        if length := self._stated_length or self._counted_length:
            return length
        losses, stepwise = self.losses, self.log.reading.step_column == NO_COLUMN
        if losses.unit == ROWS and (stepwise or not self._may_count_epochs()):
            return int(losses.end)
        each = f" If each row is one step, add {option('step_column', NO_COLUMN)} instead."
        fault = "has no column of steps" if losses.unit == ROWS else f"counts {losses.unit}"
        raise SpectralError(
            f"{self.log} {fault}. Add {option('run_steps')}, the run's length in steps."
            + each * (losses.unit == ROWS)
        )

    def _may_count_epochs(self) -> bool:
        """Nobody validates after every step, or trains for only a few."""
        held_out = self.log.loss_kind(self.losses.column) in names.HELD_OUT
        few = self.losses.end < _MANY_EPOCHS
        return few or (held_out and self.losses.counts_by_ones)

    def _in_true_units(self) -> "_Run":
        """A stated length that is far from the count shows that the count is not of steps."""
        stated, own = self._stated_length, self._counted_length
        last = max(_steps_of(self.losses), default=0)
        if isinstance(self.rates, Schedule) and self.rates.steps < last:
            raise SpectralError(
                f"{self.log} counts to {last:,}, past the {counted(self.rates.steps, 'step')} of "
                "its "
                "schedule. Give the whole run's schedule, with any warm-up. If that count is not "
                "of "
                f"steps, say so in {option('step_unit')}."
            )
        if not (stated and own) or self.log.reading.step_unit or own < 2 * stated < 4 * own:
            return self
        if not (in_steps := [x for x in self._series if x.unit == names.STEPS]):
            return self
        if stated > own and any(x.counts_by_ones for x in in_steps) and self._may_count_epochs():
            rates = self.rates.as_epochs() if isinstance(self.rates, Series) else self.rates
            return replace(self, losses=self.losses.as_epochs(), rates=rates)
        other = names.EPOCHS if stated > own else names.TOKENS
        raise SpectralError(
            f"{self.log} counts to {own:,}, but its run is given {counted(stated, 'step')}. Add "
            f"{option('step_unit', other)} to spread that count over them, or "
            f"{option('step_unit', names.STEPS)} if it is of steps and the run "
            f"{'is unfinished' if stated > own else 'is to be cut'}."
        )

    def _on_one_clock(self) -> "_Run":
        """Rates for every epoch show where the epochs start and end, as a few losses may not."""
        losses, rates = self.losses, self.rates
        if not (isinstance(rates, Series) and rates.unit == losses.unit == names.EPOCHS):
            return self
        whole = rates.counts_by_ones and not (losses.times % 1).any()
        if not whole or losses.times[-1] > rates.times[-1]:
            return self
        return replace(self, losses=replace(losses, end=rates.end, from_zero=rates.from_zero))

    def _steps_done(self, length: int) -> Floats:
        return self.losses.steps_done(length, self.rates if self.rates in self._series else None)

    def _schedule(self, length: int) -> Schedule:
        rates, facts = self.rates, self.facts
        if isinstance(rates, Schedule):
            return rates
        warmup = checks.whole("warmup", facts.warmup or 0)
        if warmup >= length:
            raise SpectralError(f"{self.log} ends at step {length}, within the warm-up.")
        if rates is None:
            return _shape(facts.schedule)(_peak(facts), length, warmup=warmup)
        read = rates.stretches(length).rates(rates.values, facts.between, warmup, length)
        return schedules.from_read(read, None, warmup)

    def _cautions(self) -> list[str]:
        losses, length, found = self.losses, self._length, []
        steps = self._steps_done(length)
        if isinstance(self.rates, Series):
            rows = self.rates.stretches(length)
            if self.facts.warmup is None and rows.unlogged:
                found.append(
                    f"{self.log} begins at step {rows.unlogged}, and its first rate is taken to "
                    "hold before that. If there was a warm-up, give its length in "
                    f"{option('warmup')}."
                )
            if steps[-1] - rows.marks[-1] > 2 * np.diff(rows.marks, prepend=0).max() + 1:
                found.append(f"The last rate of {self.log}, at step {rows.marks[-1]}, goes on.")
        if steps[-1] > length:
            found.append(f"The losses of {self.log} after step {length} are left out.")
        unsaid = not (self._stated_length or self.log.reading.step_unit)
        if (
            unsaid
            and losses.unit == names.STEPS
            and losses.counts_by_ones
            and self._may_count_epochs()
        ):
            found.append(
                f"{self.log} has a loss for every step. If those are epochs, add "
                f"{option('run_steps')}, the run's length in steps."
            )
        return found


def _rates_of(log: Log, losses: Series, rate_log: Log | None, between: str) -> Series | Schedule:
    if rate_log is None and log.reading.lr_column is None:
        raise _no_rates(log)
    if rate_log is None or rate_log is log:
        return log.series("lr")
    read = rates_in(rate_log.for_its_rates(), between, beside=_steps_of(losses))
    return read.series if isinstance(read, LoggedRates) else schedules.from_read(read, None, 0)


def _steps_of(logged: Series | Schedule) -> list[int]:
    return logged.steps if isinstance(logged, Series) and logged.unit == names.STEPS else []


def _shape(given: object) -> Shape:
    if callable(given):
        return given
    return schedules.SHAPES[checks.named("the schedule", given, schedules.SHAPES)]


def _peak(facts: RunFacts) -> float:
    if facts.lr is None:
        raise SpectralError(f"Add {option('lr')}, the peak rate of the {option('schedule')}.")
    return facts.lr


def _no_rates(log: Log) -> SpectralError:
    return SpectralError(
        f"{log} has no rates among {log.titles}. Add one of:\n"
        f"  {option('schedule', 'cosine')} with {option('lr')} (the run's peak rate, and its "
        "shape: constant, cosine, linear, wsd and so on)\n"
        f"  {option('schedule_file')} (another log of the run, or its saved rates)\n"
        f"  {option('lr_column')} (if one of those columns has them)"
    )


def _falling_training_loss(run: _Run) -> Column | None:
    """A training loss that can be fitted in place of a validation loss that rose."""
    log = run.log
    if log.loss_kind(run.losses.column) not in names.HELD_OUT:
        return None
    training = [x for x in log.columns if names.loss_kind(x.name) == names.TRAINING]
    with suppress(SpectralError):
        plain = replace(log.reading, loss_column=None)
        column = replace(log, columns=training, reading=plain).candidates("loss")[:1]
        if column and len(column[0].rows) >= FEWEST_ROWS:
            other = replace(log, reading=replace(plain, loss_column=column[0].reference))
            replace(run, log=other, losses=other.series("loss")).curve()
            return column[0]
    return None
