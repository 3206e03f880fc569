"""How fast each mode forgets its past along a stretch: what an error there is still worth later."""

from bisect import bisect_left, bisect_right
from itertools import compress, pairwise

import numpy as np

from spectral.arithmetic.double_double import rounded
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.engine.batch import Batch
from spectral.engine.choice import Leg
from spectral.engine.frozen import Frozen, Roots
from spectral.engine.run import Run
from spectral.engine.segments import Segment
from spectral.engine.system import EMA
from spectral.formulas.expression import symbol

_EVEN_PARTS = 16
"""Of a leg. Toward its ends, where rates change most, the samples halve their distance too."""
_MOST_MARKS = 500
"""More samples would cost more than the blocks that they save."""
_COMPLETE = 2000
"""In e-folds. Far past the float range, since a report may come early in a gap."""
_DIED_DOWN = 30
"""In e-folds, after which a buffer's transient is under the tolerance."""
_UNRESOLVED_PHASE = 4
"""A polynomial may miss a transient that turns by more than this in its block."""


class DecayRates:
    """Decays are in e-folds of the mean. Between two samples the slower one's rate is taken."""

    def __init__(self, batch: Batch, leg: Leg) -> None:
        """A run that is redone gets samples wherever the slower rate would understate a decay."""
        (segment, start, stop, _), run = leg, batch.run
        eigenvalues = rounded(batch.eigenvalues[0, 0]) / float(run.system.unit)
        steps = stop - start
        near = [2**power for power in range(4, steps.bit_length() - 1)]
        even = (steps * part // _EVEN_PARTS for part in range(_EVEN_PARTS))
        marks = {
            0,
            steps,
            *((*near[::2], *even, *(steps - x for x in near)) if segment.smooth else ()),
        }
        self.marks, self.known_from = _plain_parts(segment, sorted(start + x for x in marks))
        while True:
            self.roots, rates = self._sampled(run, segment, eigenvalues)
            if (
                not batch.is_redone
                or len(rates) > _MOST_MARKS
                or not (middles := self._uneven(rates))
            ):
                break
            self.marks = sorted({*self.marks, *middles})
        rates = np.minimum(rates[:-1], rates[1:])
        self.rates, self.average_rates = np.hsplit(rates, [len(eigenvalues)])

    def _sampled(self, run: Run, segment: Segment, eigenvalues: Floats) -> tuple[Roots, Floats]:
        """At each mark, the roots, and the rates of the modes and then of any average."""
        times = np.array([min(mark, self.marks[-1] - 1) for mark in self.marks], np.uint64)
        decay, frequency = Frozen.at(run.system, [(segment, times)]).roots(eigenvalues)
        average = np.zeros((len(times), int(run.system.average is not None)))
        if run.system.average == EMA:
            average = segment.table((1 - symbol(EMA),), times)
        early = slice(bisect_left(self.marks, self.known_from))
        decay[:, early], frequency[:, early] = np.minimum(decay[:, early], 0), np.pi
        average[early] = 0
        return Roots(decay, frequency), np.hstack([decay.min(axis=0), average])

    def decays(self, first: int, last: int) -> Floats:
        """[own states or average, mode], between these steps.

        An average is fed by the iterate, so it forgets no faster.
        """
        lengths = self._lengths(first, last)
        own = lengths @ self.rates
        return np.array([own, *np.minimum(own, (lengths @ self.average_rates)[:, None])])

    def oscillation_damping(self, first: int, last: int) -> Floats:
        """For each mode, the least decay in a step of the transients that a block could miss."""
        inside = slice(bisect_right(self.marks, first) - 1, bisect_left(self.marks, last) + 1)
        decay, frequency = (x[:, inside] for x in self.roots)
        missed = frequency * float(last - first) > _UNRESOLVED_PHASE
        return np.asarray(np.where(missed, decay, np.inf).min(axis=(0, 1)))

    def least_frequency(self, step: int) -> tuple[float, int]:
        """Of all modes of two states, about then, and the step until which that holds.

        A mode that all but alternates counts with its beat.
        """
        place = bisect_right(self.marks, step)
        frequency = self.roots.frequency[0, place - 1 : place + 1]
        slowest = np.minimum(frequency, np.pi - frequency).min(axis=1).max()
        return max(float(slowest), TINY), self.marks[place]

    def buffer_steps(self) -> float:
        """About how long the buffers' transients last at the start."""
        decay = self.roots.decay[:, 0]
        return _DIED_DOWN / max(float(decay.max()), TINY) if len(decay) > 1 else 0

    def folds_before(self, stop: int) -> Floats:
        """[gap, mode]: the decay from each mark to the next, as far as it lies before `stop`."""
        return self._lengths(self.marks[0], min(stop, self.marks[-1]))[:, None] * self.rates

    def forgotten_until(self, stop: int, folds: float) -> int:
        """The last mark from which all modes still decay by so much before `stop`."""
        ahead = np.cumsum(self.folds_before(stop)[::-1], axis=0)
        return max(compress(self.marks, ahead.min(axis=1)[::-1] >= folds), default=0)

    def margin(self) -> float:
        """Over how many last steps the rates are about even, for the modes that still move."""
        lengths, rates = self._gaps[::-1], self.rates[::-1]
        freezing = (rates > 2 * rates[0]) & (np.cumsum(lengths[:, None] * rates, axis=0) > 2)
        even = np.cumsum(lengths) * 0.4  # the marks there are a factor of two apart
        return float(np.min(even, where=freezing.any(axis=1), initial=8 * lengths.sum()))

    def _uneven(self, rates: Floats) -> list[int]:
        """The middles of the gaps whose two ends disagree on a decay that is not complete."""
        ends = np.array([rates[:-1], rates[1:]]) * self._gaps[:, None]
        low, high = np.sort(ends, axis=0)
        # An eighth of a decay, or a twentieth of an e-fold, is within what `allowed` keeps in hand.
        uneven = ((high > low + np.abs(low) / 8 + 0.05) & (low < _COMPLETE)).any(axis=1)
        gaps = compress(pairwise(self.marks), uneven)
        return [(first + last) // 2 for first, last in gaps if last - first > 1]

    @property
    def _gaps(self) -> Floats:
        return self._lengths(self.marks[0], self.marks[-1])

    def _lengths(self, first: int, last: int) -> Floats:
        """How many of these steps each gap between two marks has."""
        lengths = np.zeros(len(self.marks) - 1)
        low, high = bisect_right(self.marks, first), bisect_left(self.marks, last)
        if first < last:
            edges = first, *self.marks[low:high], last
            lengths[low - 1 : high] = [b - a for a, b in pairwise(edges)]
        return lengths


def remembered(batch: Batch) -> list[Leg]:
    """The legs from the last step before which nothing reaches any report, even from past the
    float range. So a mode may overflow on its way, as one does that starts at an unstable rate.
    """
    legs, run = batch.choice.legs, batch.run
    horizon = run.reports[run.reports_after(run.first)]
    sampled = all(x.stop <= x.segment.stop and x.segment.has_one_stage for x in legs)
    if not (sampled and any(x.in_blocks for x in legs)) or run.system.pulled or run.system.average:
        return legs
    rates = [DecayRates(batch, leg) for leg in legs]
    early, whole = (np.vstack([x.folds_before(end) for x in rates]) for end in (horizon, 2**65))
    ahead = np.cumsum(early[::-1], axis=0)[::-1] + np.minimum(whole - early, 0).sum(axis=0)
    marks = [mark for x in rates for mark in x.marks[:-1]]
    forgotten = np.minimum.accumulate(ahead.min(axis=1)) >= _COMPLETE
    first = max(compress(marks, forgotten), default=run.first)
    return [leg._replace(start=max(leg.start, first)) for leg in legs if leg.stop > first]


def _plain_parts(segment: Segment, marks: list[int]) -> tuple[list[int], int]:
    """The marks, with more where they need it, and the step from which no spike hides between."""
    plain, halvings = [marks.pop()], 0
    while marks:
        first, last = marks[-1], plain[-1]
        if segment.is_plain(first, last):
            plain.append(marks.pop())
        elif last - first > 1 and (halvings := halvings + 1) <= _MOST_MARKS // 2:
            marks.append((first + last) // 2)
        else:
            break
    return marks + plain[::-1], plain[-1]
