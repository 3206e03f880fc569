"""Schedules and methods side by side, each at its own best rate."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from spectral import progress
from spectral.analysis.tuning import Tuned, tune
from spectral.calculator.setup import check_kinds
from spectral.checks import as_list
from spectral.display import Tabular
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    ranked: tuple[Tuned, ...]
    """The least risk first."""
    notes: tuple[str, ...] = ()

    def columns(self) -> dict[str, Any]:
        rows, best = [entry.row() for entry in self.ranked], self.ranked[0].risk.total
        table = {name: [row[name] for row in rows] for name in rows[0]}
        behind = [1.0 if total == best else total / max(best, 1e-300) for total in table["total"]]
        return {"rank": list(range(1, len(rows) + 1)), **table, "vs_best": behind}


def compare(
    problem: Problem,
    schedules: Schedule | Iterable[Schedule],
    methods: Method | Iterable[Method] = SGD,
    *,
    tune_momentum: bool = False,
    **options: Any,
) -> Comparison:
    """`tune` for each schedule with each method, ranked. It takes the options of `tune`.

    With `tune_momentum`, a method without momentum is left so, as the baseline.
    """
    pairs = list(product(as_list(schedules), as_list(methods)))
    for schedule, method in pairs:
        check_kinds(schedule=schedule, method=method)
    if not pairs:
        raise SpectralError("Give at least one schedule and one method to compare.")
    results = [
        tune(
            problem, schedule, method, tune_momentum=tune_momentum and bool(method.beta), **options
        )
        for schedule, method in progress.track(pairs, "Candidates")
    ]
    ranked = sorted(results, key=lambda result: result.risk.total)
    notes = [f"Rank {rank}: {note}" for rank, r in enumerate(ranked, 1) for note in r.notes]
    return Comparison(tuple(ranked), tuple(notes))
