"""A run as the engine sees it: a linear system in segments of time, and where to report."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spectral.arrays import Counts, Floats, Indices
from spectral.engine.cycles import Cycles
from spectral.engine.frozen import Frozen
from spectral.engine.linear_form import LR, NotLinear, linear_form
from spectral.engine.segments import Segment, segments_of
from spectral.engine.system import COUNTED, EMA, ENDS, FRESH, RECOIL, SHARE, System, system_of
from spectral.formulas.profiles import (
    LONGEST_PERIOD,
    Profile,
    Times,
    held,
    joined,
    spread,
)
from spectral.formulas.tables import Precision
from spectral.model.grouped import Grouped
from spectral.model.training import Training

_STEPS_JUDGED = 256
"""In all the periods that are tested for stability, each of which takes a product."""

Repeated = Frozen | Cycles
"""Steps of a run, or its periods, as if each went on for ever."""


class Rows(NamedTuple):
    """Stages of equal steps, often of one step each."""

    segment: Segment
    starts: Counts
    counts: Counts
    slots: Indices
    """For each row the index of the report that follows it, or −1."""
    repeats: int = 1
    """How often all of them are taken. The rows of a period are single steps."""

    @property
    def stop(self) -> int:
        return int(self.starts[-1]) + int(self.counts[-1]) + (self.repeats - 1) * len(self.starts)


@dataclass(frozen=True, eq=False)
class Run:
    system: System
    profiles: Mapping[str, Profile]
    reports: Sequence[int]
    """The steps after which to report, ascending and without repeats."""
    window: int
    """The step from which an average is reported in place of the iterate."""
    first: int = 0
    shuffling: Mapping[str, Profile] = field(default_factory=dict)
    """Profiles that only place the noise within an epoch, and so are not settings of the run."""

    @classmethod
    def of(cls, training: Training, at: Sequence[int] | None = None) -> "Run":
        if isinstance(training.method, Grouped):
            raise NotLinear(
                "A method with other settings for the intercept does not act on each mode by "
                "itself, which this needs. Use the same settings for all weights."
            )
        (profiles, window), steps = settings_of(training), training.steps
        average = next((name for name in (EMA, COUNTED) if name in profiles), None)
        form = linear_form(training.method.rule, training.arguments)
        system = system_of(form, average, training.schedule.lr)
        shuffling = {}
        if (epochs := training.epochs) and epochs.random:
            system = replace(system, shuffled=True)
            shuffling = {
                FRESH: epochs.fresh_shares(),
                RECOIL: epochs.recoils(),
                ENDS: epochs.ends(),
            }
        return cls(system, profiles, [steps] if at is None else at, window, shuffling=shuffling)

    @property
    def steps(self) -> int:
        return self.reports[-1] - self.first

    @cached_property
    def segments(self) -> list[Segment]:
        return segments_of({**self.profiles, **self.shuffling}, self.first, self.reports[-1])

    @cached_property
    def landmarks(self) -> list[tuple[Segment, Counts]]:
        """Steps that show the range of the settings: each profile's extremes, and a spread."""
        marks = {segment.start for segment in self.segments}
        for profile in self.profiles.values():
            steps, values = profile.outline
            if len(steps) <= 1:
                continue
            begin = steps.searchsorted(np.uint64(self.first))
            steps, values = steps[begin:], values[begin:]
            if len(steps):
                chosen = [*spread(len(steps), 16).tolist(), values.argmax(), values.argmin()]
                marks.update(steps[chosen].tolist())
        ordered = sorted(marks)
        place = partial(bisect_left, ordered)
        return [
            (x, np.array(ordered[place(x.start) : place(x.stop)], np.uint64)) for x in self.segments
        ]

    @cached_property
    def frozen(self) -> Frozen:
        return Frozen.at(self.system, self.landmarks)

    @cached_property
    def period(self) -> int:
        """The steps after which its settings repeat, or 1 if they do not."""
        period = math.lcm(*(x.period for x in self.profiles.values()))
        return period if period <= min(LONGEST_PERIOD, self.steps) else 1

    def repeated(
        self, places: list[tuple[Segment, Counts]], rates: Floats | None = None
    ) -> Repeated:
        """These steps as if they went on for ever, or in a periodic run the periods around them.

        With `rates`, each is taken at each of these peak rates.
        """
        if self.period == 1:
            return Frozen.at(self.system, places, rates)
        steps, period = np.concatenate([times for _, times in places]), np.uint64(self.period)
        last = np.uint64(self.reports[-1] - self.period)
        starts = np.unique(np.minimum(steps, last) // period * period)
        if len(starts) > (most := 2 + _STEPS_JUDGED // self.period):  # those with the highest rates
            rates_at = self.profiles[LR].at(
                (starts[:, None] + np.arange(period, dtype=np.uint64)).ravel()
            )
            starts = starts[np.argsort(rates_at.reshape(len(starts), -1).sum(axis=1))[-most:]]
        scales = None if rates is None else rates / self.profiles[LR].outline[1].max()
        return Cycles.at(self.system, self.profiles, starts, self.period, scales)

    @cached_property
    def steady(self) -> Repeated:
        """What decides its stability."""
        return self.frozen if self.period == 1 else self.repeated(self.landmarks)

    @cached_property
    def is_constant(self) -> bool:
        """Whether its settings are the same at every step."""
        changes = (len(x.outline[0]) > 1 for x in self.profiles.values())
        return len(self.segments) <= 1 and not any(changes)

    @cached_property
    def may_resonate(self) -> bool:
        """Whether a mode can oscillate while a setting rises more than once."""
        return self.system.own_states > 1 and any(x.oscillates for x in self.profiles.values())

    def reporting(self, reports: Sequence[int]) -> "Run":
        return self if reports == self.reports else replace(self, reports=reports)

    @property
    def for_means(self) -> "Run":
        """A run with the same means, which the order of the rows does not change in the model."""
        if not self.shuffling:
            return self
        return replace(self, system=replace(self.system, shuffled=False), shuffling={})

    def output(self, segment: Segment) -> int:
        """The state that is reported."""
        return self.system.own_states if segment.start >= self.window else 0

    @property
    def sums_iterates(self) -> bool:
        """Whether its average is kept as a sum."""
        return self.system.average == COUNTED

    @property
    def divisors(self) -> list[int]:
        """For each report, the number of iterates that its state has summed."""
        return [max(step - self.window, 1) if self.sums_iterates else 1 for step in self.reports]

    def reports_after(self, step: int) -> int:
        """The index of the first one."""
        return bisect_right(self.reports, step)

    def reports_in(self, start: int, stop: int) -> range:
        """The indices of those after `start`, up to `stop` included."""
        return range(self.reports_after(start), self.reports_after(stop))

    def rows(
        self, segment: Segment, start: int, stop: int, most: int, *, single: bool = False
    ) -> Iterator[Rows]:
        """These steps as whole stages where that can be, at most `most` rows at a time."""
        if stop > segment.stop:
            (rows,) = self.rows(segment, start, segment.stop, segment.stop - start)
            yield rows._replace(repeats=(stop - start) // (segment.stop - start))
            return
        periodic = segment.period > 1
        starts = segment.held_starts if periodic else segment.stage_starts
        if starts is None or single or segment.smooth:
            for first in range(start, stop, most):
                each = np.arange(min(most, stop - first), dtype=np.uint64) + np.uint64(first)
                yield self._rows(segment, each, min(first + most, stop))
            return
        if (start, stop) != (segment.start, segment.stop):
            starts = starts[(starts > start) & (starts < stop)]
            starts = np.concatenate([np.array([start], np.uint64), starts])
        if cuts := [self.reports[i] for i in self.reports_in(start, stop - 1)]:
            starts = np.union1d(starts, np.array(cuts, np.uint64))
        if periodic:
            for first, end in pairwise([*starts.tolist(), stop]):
                yield from self._periods(segment, first, end)
            return
        for first in range(0, len(starts), most):
            end = int(starts[first + most]) if first + most < len(starts) else stop
            yield self._rows(segment, starts[first : first + most], end)

    def _periods(self, segment: Segment, start: int, stop: int) -> Iterator[Rows]:
        """All whole periods at once but the last, whose steps may end in a report."""
        period = segment.period
        if (repeats := (stop - start - 1) // period) > 1:
            (rows,) = self.rows(segment, start, start + period, period, single=True)
            yield rows._replace(repeats=repeats)
            start += repeats * period
        yield from self.rows(segment, start, stop, 2 * period, single=True)

    def _rows(self, segment: Segment, starts: Counts, stop: int) -> Rows:
        counts = np.empty_like(starts)
        counts[:-1], counts[-1] = starts[1:] - starts[:-1], stop - int(starts[-1])
        slots, reports = np.full(len(starts), -1), self.reports_in(int(starts[0]), stop)
        lasts = np.array([self.reports[index] - 1 for index in reports], np.uint64)
        slots[starts.searchsorted(lasts, "right") - 1] = reports
        return Rows(segment, starts, counts, slots)

    def general_table(self, segment: Segment, times: Times, precision: Precision) -> Any:
        size = self.system.size
        return segment.table(self.system.general, times, precision).reshape(-1, size + 3, size)

    def scaled(self, eigenvalues: Floats) -> Floats:
        """In the system's unit."""
        return eigenvalues * float(self.system.unit)

    def updates(self, long: int | None = None, *, single: bool = False) -> int:
        """The steps and doublings of one mode. Stretches of `long` steps or more may be solved."""
        total = 0
        for segment in self.segments:
            if (counts := segment.stage_lengths) is None:
                total += segment.stop - segment.start
                continue
            if not (single or segment.smooth):
                counts = np.log2(counts) + 2 * segment.period - 1
            elif long and segment.period == 1:
                counts = np.minimum(counts, long)
            total += int(counts.sum())
        return total


def settings_of(training: Training) -> tuple[dict[str, Profile], int]:
    """The profile of each symbol, and the step from which an average is reported."""
    steps = window = training.steps
    profiles = {name: x for name, x in training.arguments.items() if isinstance(x, Profile)}
    profiles |= {LR: training.schedule.profile, SHARE: training.noise_shares}
    if (decay := training.ema_decay) is not None:
        window = 0
        profiles[EMA] = joined(held([decay], [steps])) if isinstance(decay, Fraction) else decay
    elif training.average_last:
        window = steps - training.average_last
        profiles[COUNTED] = joined(held([0], [window]), held([1], [training.average_last]))
    return profiles, window
