"""Schedules and methods side by side, each at its own best rate."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, Unpack

from spectral import progress
from spectral.analysis.coordinates import Parameters, names_of, ranges_of
from spectral.analysis.run_coordinates import options_of
from spectral.analysis.tuning import Tuned, tune
from spectral.budget import TINY
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.setup import check_kinds
from spectral.checks import as_list
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.adaptive import MODEL_NOTES
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule


@documented
@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """Tuned runs in order of merit.

    Attributes:
        ranked: A `Tuned` for each, the least risk first, or the least test loss if that was
            minimised.
    """

    ranked: tuple[Tuned, ...]
    notes: tuple[str, ...] = ()

    def columns(self) -> dict[str, Any]:
        table, best = _table_of([entry.row() for entry in self.ranked]), self.ranked[0].least
        behind = [1.0 if x.least == best else x.least / max(best, TINY) for x in self.ranked]
        if "kind" in table:
            table["kind"] = [x.risk.kind for x in self.ranked]
        for name in "steps", "warmup":  # a label leaves these out
            if len(set(column := [getattr(x.schedule, name) for x in self.ranked])) > 1:
                table[name] = column
        return {"rank": list(range(1, len(behind) + 1)), **table, "vs_best": behind}


@takes_run_options()
def compare(
    problem: Problem,
    schedules: Schedule | Iterable[Schedule],
    methods: Method | Iterable[Method] = SGD,
    *,
    minimise: str = "risk",
    tune_momentum: bool = False,
    parameters: Parameters = None,
    max_lr: float | None = None,
    samples: int | None = None,
    **options: Unpack[RunOptions],
) -> Comparison:
    """Tune each schedule with each method, and rank them.

    Args:
        schedules: One `Schedule` or several. Only their shapes and lengths matter, as in `tune`.
        methods: One `Method` or several.
        minimise: "risk", or "test_loss" to tune and rank by the problem's test loss.
        tune_momentum: Also tune each constant momentum. A method without one is left as it is, so
            that plain SGD is the baseline.
        parameters: As in `tune`. Each method has those tuned that it holds as numbers, and
            each schedule those that are its options.
        max_lr: As in `tune`.
        samples: As in `tune`.

    Returns:
        A `Comparison`, whose `ranked` has the best run first.
    """
    pairs = list(product(as_list(schedules), as_list(methods)))
    for schedule, method in pairs:
        check_kinds(schedule=schedule, method=method)
    if not pairs:
        raise SpectralError("Give at least one schedule and one method to compare.")
    shapes, among = [schedule for schedule, _ in pairs], [method for _, method in pairs]
    results = [
        tune(
            problem,
            schedule,
            method,
            minimise=minimise,
            max_lr=max_lr,
            samples=samples,
            **tuned_among(
                method, among, tune_momentum, _for_shape(schedule, method, shapes, parameters)
            ),
            **options,
        )
        for schedule, method in progress.track(pairs, "Candidates")
    ]
    ranked = sorted(results, key=lambda result: result.least)
    placed = [(rank, note) for rank, r in enumerate(ranked, 1) for note in r.notes]
    notes = [f"Rank {rank}: {note}" for rank, note in placed if note not in MODEL_NOTES]
    notes += [note for note in MODEL_NOTES if any(note in r.notes for r in ranked)]
    return Comparison(tuple(ranked), tuple(notes))


def tuned_among(
    method: Method, methods: list[Method], tune_momentum: bool, parameters: Parameters
) -> dict[str, Any]:
    """The keywords of `tune` for one of several methods, which has only what it holds tuned."""
    # A name that suits no method is passed on, for `tune` to refuse.
    own = {
        name: ends
        for name, ends in ranges_of(parameters).items()
        if _holds(method, name) or not any(_holds(other, name) for other in methods)
    }
    return {"tune_momentum": tune_momentum and _has_momentum(method), "parameters": own}


def _for_shape(
    schedule: Schedule, method: Method, shapes: list[Schedule], parameters: Parameters
) -> dict[str, Any]:
    """Without the options that only other schedules have."""
    foreign = {name for shape in shapes for name in options_of(shape)}
    foreign -= {*options_of(schedule), *names_of(method)}
    return {name: ends for name, ends in ranges_of(parameters).items() if name not in foreign}


def _holds(method: Method, name: str) -> bool:
    value = method.gap if name == "gap" else method.parameters.get(name)
    return name in names_of(method) and isinstance(value, float)


def _has_momentum(method: Method) -> bool:
    return _holds(method, "gap") and (bool(method.beta) or method.gap != 1)


def _table_of(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Every column that any of these rows has, in the order of each."""
    names: list[str] = []
    for row in rows:
        place = len(names)
        for name in reversed(row):
            if name in names:
                place = names.index(name)
            else:
                names.insert(place, name)
    return {name: [row.get(name) for row in rows] for name in names}
