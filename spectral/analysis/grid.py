"""A grid of settings as a tidy table, on any executor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, as_completed
from functools import partial
from itertools import chain, product
from typing import TYPE_CHECKING, Any, Unpack

from spectral import checks, limits, progress
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.results import Risk
from spectral.calculator.risks import risk
from spectral.display import Tabular
from spectral.errors import SpectralError
from spectral.model.methods import Method, UpdateRule
from spectral.model.names import METHODS, Choice, method_of, parameter_names
from spectral.model.problem import Problem
from spectral.schedules import SHAPES, shape_options

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

_RUN_SETTINGS = tuple(RunOptions.__annotations__)
_SETTINGS = ("lr", "steps", "schedule", "method", *_RUN_SETTINGS)


@takes_run_options()
def sweep(
    subject: Problem | Callable[..., Any],
    grid: Mapping[str, Any],
    *,
    executor: Executor | None = None,
    show_progress: bool = True,
    **options: Unpack[RunOptions],
) -> pd.DataFrame:
    """Compute every combination of some settings, as a table.

    A keyword of the run may be given here, for every combination, or in the grid.

    Args:
        subject: A `Problem`, whose `risk` is computed. Or a function that is called with each
            combination as keywords, and returns a result, a mapping or a number.
        grid: One value or a list for each name. A problem needs lr and steps, and also takes
            schedule (a name such as "cosine", by default "step-decay"), method (a name as on the
            command line, an update rule or a `Method`), the keywords of a run, the schedule's
            options and the method's parameters.
        executor: A `concurrent.futures.Executor` on which to run the combinations in parallel.
        show_progress: Show a bar on a terminal or in a notebook, if the sweep is long.

    Returns:
        A pandas DataFrame with a row for each combination, in order. One that fails has its reason
        in the column `failure`. If any result is not exact, the column `kind` says which.

    >>> problem = Problem([1.0], [1.0], noise_variance=0)
    >>> sweep(problem, {"lr": [0.5, 0.75], "steps": 1})[["lr", "total"]]
         lr    total
    0  0.50  0.12500
    1  0.75  0.03125
    """
    import pandas as pd

    points = _points(grid)
    for name in options:
        if checks.choice("a keyword of sweep", name, _RUN_SETTINGS) in grid:
            raise SpectralError(f"Give {name} in the grid or as a keyword, not both.")
    if isinstance(subject, Problem):
        _check_names(points)
        subject = partial(_risk_at, subject)
    elif not callable(subject):
        raise SpectralError("sweep takes a Problem, or a function of the grid's settings.")

    results: dict[int, Row] = {}
    with progress.bars(show_progress):
        attempt = partial(_attempt, partial(subject, **options))
        for index, row in _outcomes(attempt, points, executor):
            results[index] = row
            progress.report("Points", len(results) / len(points))
    if any(str(row.get("kind")) in ("limit", "model") for row in results.values()):
        for row in results.values():
            row.setdefault("kind", "exact" if "total" in row else None)
    # A result that shares a setting's name, such as a tuned lr, does not replace the setting.
    rows = [
        point | {f"result_{k}" if k in point else k: v for k, v in results[index].items()}
        for index, point in enumerate(points)
    ]
    table = pd.DataFrame(rows)
    return table.assign(failure=table.pop("failure"))


def _points(grid: Mapping[str, Any]) -> list[Row]:
    if not isinstance(grid, Mapping) or not grid or "failure" in grid:
        raise SpectralError('grid maps names (not "failure") to values: {"lr": [0.1, 1], …}.')
    axes = {name: checks.as_list(values, limits.SWEEP_POINTS + 1) for name, values in grid.items()}
    size = math.prod(map(len, axes.values()))
    if not 0 < size <= limits.SWEEP_POINTS:
        raise SpectralError(f"A grid must have 1 to {limits.SWEEP_POINTS:,} points.")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _check_names(points: list[Row]) -> None:
    """A name that only some methods or shapes take fails at the other points, not here."""
    methods = {id(method := point.get("method")): method for point in points}.values()
    own = (parameter_names(x) for x in methods if isinstance(x, Method | UpdateRule))
    known = chain(_SETTINGS, *map(shape_options, SHAPES), *map(parameter_names, METHODS), *own)
    names = dict.fromkeys(known)
    for name in points[0]:
        checks.choice("a setting", name, names)
    if not {"lr", "steps"} <= set(points[0]):
        raise SpectralError("The grid needs lr and steps, each as one value or a list.")


def _outcomes(
    attempt: Callable[[Row], Row], points: list[Row], executor: Executor | None
) -> Iterator[tuple[int, Row]]:
    if executor is None:
        yield from enumerate(map(attempt, points))
        return
    futures: dict[Future[Row], int] = {}
    try:
        for index, point in enumerate(points):
            try:
                futures[executor.submit(attempt, point)] = index
            except Exception as error:  # a broken pool must not lose the finished points
                yield index, _failed(error)
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except Exception as error:
                yield futures[future], _failed(error)
    finally:
        for future in futures:
            future.cancel()


def _attempt(function: Callable[..., Any], point: Row) -> Row:
    try:
        result = function(**point)
    except Exception as error:
        return _failed(error)
    if isinstance(result, Risk):
        kind = {} if result.kind == "exact" else {"kind": result.kind}
        result = result.values() | {"stable": result.stable} | kind
    elif isinstance(result, Tabular):
        result = {name: v[0] if len(v) == 1 else v for name, v in result.columns().items()}
    return {**(result if isinstance(result, Mapping) else {"value": result}), "failure": None}


def _failed(error: Exception) -> Row:
    return {"failure": f"{type(error).__name__}: {error}"}


def _risk_at(
    problem: Problem,
    *,
    lr: float,
    steps: int,
    schedule: str = "step-decay",
    method: Choice = "heavy-ball",
    **settings: Any,
) -> Risk:
    shape = checks.named("schedule", schedule, SHAPES)
    run = {name: settings.pop(name) for name in _RUN_SETTINGS if name in settings}
    details = {name: settings.pop(name) for name in shape_options(shape) if name in settings}
    known = parameter_names(method)
    for name in known:
        if name in details or name in run:
            raise SpectralError(f"{name} is also a setting of the run. Rename it in the update.")
    for name, value in settings.items():
        of_a_shape = any(name in shape_options(other) for other in SHAPES)
        if of_a_shape and name not in known and value is not None:
            takes = ", ".join(shape_options(shape))
            raise SpectralError(f"The schedule {shape} has no {name}: it takes {takes}.")
    rates = SHAPES[shape](lr, steps, **{name: x for name, x in details.items() if x is not None})
    result: Risk = risk(problem, rates, method_of(method, **settings), **run)
    return result
