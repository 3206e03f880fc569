"""How fast each mode forgets its past along a stretch: what an error there is still worth later."""

from itertools import pairwise

import numpy as np

from spectral.arrays import Floats
from spectral.engine.frozen import Frozen, Roots
from spectral.engine.run import Run
from spectral.engine.segments import Segment
from spectral.engine.system import EMA
from spectral.formulas.expression import symbol

_EVEN_PARTS = 16
_UNRESOLVED_PHASE = 4
"""A polynomial may miss a transient that turns by more than this in its block."""


class Forgetting:
    """Decays are in e-folds of the mean. Between two samples the slower one's rate is taken."""

    def __init__(
        self, run: Run, segment: Segment, start: int, stop: int, eigenvalues: Floats
    ) -> None:
        steps = stop - start
        near = [2**power for power in range(4, steps.bit_length() - 1)]
        even = (steps * part // _EVEN_PARTS for part in range(_EVEN_PARTS))
        marks = {
            0,
            steps,
            *((*near[::2], *even, *(steps - x for x in near)) if segment.smooth else ()),
        }
        self.marks = sorted(start + mark for mark in marks)
        times = np.array([min(mark, stop - 1) for mark in self.marks], np.uint64)
        self.roots = Frozen.at(run.system, [(segment, times)]).roots(eigenvalues)
        unknown = [
            last for first, last in pairwise(self.marks) if not segment.is_plain(first, last)
        ]
        self.known_from = max(unknown, default=start)
        """Before this step a formula may have a spike between the samples."""
        early = np.array([mark < self.known_from for mark in self.marks])[:, None]
        decay, frequency = self.roots
        self.roots = Roots(
            np.where(early, np.minimum(decay, 0), decay), np.where(early, np.pi, frequency)
        )
        slowest = self.roots.decay.min(axis=0)
        self.rates = np.minimum(slowest[:-1], slowest[1:])
        self.average_rates = np.zeros(len(self.rates))
        if run.system.average == EMA and EMA not in segment.formulas:
            self.average_rates = 1 - segment.table((symbol(EMA),), times[:-1])[:, 0]

    def decay(self, first: int, last: int) -> tuple[Floats, float]:
        """Of each mode's own states between these steps, and of an average."""
        lengths = self._lengths(first, last)
        return lengths @ self.rates, float(lengths @ self.average_rates)

    def ringing_rate(self, first: int, last: int) -> Floats:
        """For each mode, the least decay in a step of the transients that a block could miss."""
        inside = np.flatnonzero(self._lengths(first, last))
        decay, frequency = (x[:, inside[0] : inside[-1] + 2] for x in self.roots)
        missed = frequency * float(last - first) > _UNRESOLVED_PHASE
        return np.asarray(np.where(missed, decay, np.inf).min(axis=(0, 1)))

    def _lengths(self, first: int, last: int) -> Floats:
        pairs = pairwise(self.marks)
        return np.array([max(min(b, last) - max(a, first), 0) for a, b in pairs], dtype=np.float64)
