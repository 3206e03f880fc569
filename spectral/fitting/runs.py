"""The modelled losses of many runs at once, quickly enough to be asked for thousands of times.

The engine takes one run at a time. A search needs no more than `law.held` and a few stages.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from spectral.arrays import Floats
from spectral.fitting.law import LossLaw, Units, held
from spectral.fitting.parameters import Values, values_of
from spectral.fitting.staging import Staged
from spectral.schedules import Schedule

_NUDGE, _UNMOVED = 1e-6, 3e-4
_CELLS_AT_ONCE = 1 << 16
_OF_METHOD = ("drift_power", "noise_power", "norm_growth", "norm_decay")


class Query(NamedTuple):
    """A run, and the steps at which its loss is wanted."""

    schedule: Schedule
    steps: Floats
    size: float
    batch_size: float


class Runs:
    """The losses are linear in the modes' weights, so the modes advance only for a new method."""

    def __init__(self, law: LossLaw, staged: Staged, scales: Floats) -> None:
        """`scales` has the size and the batch size for each of the reports."""
        self.law, self.staged = law, staged
        relative = scales / [law.units.size, law.units.batch_size]
        distinct, groups = np.unique(relative, axis=0, return_inverse=True)
        (self._sizes, self._batches), self._groups = distinct.T, groups.ravel()
        pull = (
            max(law.lr / law.units.lr, 1) ** 2 * np.add.reduceat(staged.counts, staged.first).max()
        )
        # The last of these stands for all slower ones.
        self._moving = max(int(np.sum(law.eigenvalues * pull > _UNMOVED)), 1)
        self._responses = lru_cache(maxsize=len(_OF_METHOD) + 2)(self._responses_to)

    @classmethod
    def of(cls, units: Units, queries: Sequence[Query], detail: int = 1) -> Self:
        law = LossLaw(units, max(query.schedule.lr for query in queries))
        scales = np.repeat([x[2:] for x in queries], [len(x.steps) for x in queries], axis=0)
        return cls(law, Staged.of((x[:2] for x in queries), detail), scales)

    def log_losses(self, values: Values) -> Floats:
        method = Values._make(getattr(values, x) if x in _OF_METHOD else 0 for x in Values._fields)
        weights = self.law.weights(values, self._sizes, self._batches)
        weights = np.add.reduceat(weights, np.arange(self._moving), axis=2)
        risks = np.einsum("psm,psm->s", self._responses(method), weights[:, self._groups])
        return np.asarray(np.log(self.law.floor(values, self._sizes)[self._groups] + risks))

    def sensitivities(self, names: Sequence[str], point: Floats) -> Floats:
        """The derivatives of `log_losses`, with a column for each coordinate."""
        points = [point, *(point + _NUDGE * np.eye(len(point)))]
        here, *moved = (self.log_losses(values_of(names, x)) for x in points)
        return np.asarray((np.array(moved) - here).T / _NUDGE)

    def _responses_to(self, method: Values) -> Floats:
        """[bias or variance, report, mode], for weights of 1."""
        staged, shares, found = self.staged, self.law.acting(method, self.staged), []
        together = max(_CELLS_AT_ONCE // len(shares), 1)
        moving = self.law.eigenvalues[: self._moving, None]
        for eigenvalues in np.split(moving, range(together, len(moving), together)):
            kept, noise = held(shares, staged.counts, eigenvalues, method)
            start = np.zeros_like(kept)
            start[:, staged.first] = 1
            found.append([staged.recurrence(kept, x)[:, staged.reports].T for x in (start, noise)])
        return np.concatenate(found, axis=2)
