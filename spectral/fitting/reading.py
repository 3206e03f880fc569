"""A training log as a measured curve."""

import numpy as np

from spectral import checks, schedules
from spectral.advice import option
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files import stretches
from spectral.files.access import PathLike
from spectral.files.logs import Log, Series, read_log
from spectral.files.table import counted, summaries
from spectral.fitting.curves import Curve, checked_curve


@documented
def read_curve(
    path: PathLike,
    between: str = "linear",
    *,
    warmup: int | None = None,
    run_steps: int | None = None,
    lr_column: str | int | None = None,
    loss_column: str | int | None = None,
    step_column: str | int | None = None,
    encoding: str | None = None,
) -> Curve:
    """Read the schedule and the losses in a training log (docs/files.md).

    Args:
        path: The log.
        between: The rates between its rows: "linear" or "hold".
        warmup: How many steps at the run's start rose in a line from zero. From there to the first
            row, that row's rate is taken to have held.
        run_steps: The run's length, which a log in epochs needs.
        loss_column: The column of the losses, by name or by position from 1. By default the
            validation loss, or else the test loss, or else the training loss.

    Returns:
        A `Curve` for `fit`.
    """
    between = checks.named("between", between, stretches.BETWEEN)
    log = read_log(path, step_column, encoding)
    rates, losses = log.series("lr", lr_column), log.series("loss", loss_column)
    if rates.place == losses.place:
        raise SpectralError(f"{path} needs a column of rates and another of losses.")
    _summarise(log, rates, losses)
    if log.last_time - losses.times[-1] > 2 * np.diff(losses.times, prepend=0).max():
        raise SpectralError(
            f"The losses in {path} are missing or NaN after {losses.times[-1]:.15g}, so the run "
            "may have diverged. Leave it out, or remove those rows."
        )
    if not log.in_epochs:
        rows = stretches.of_steps([int(time) for time in rates.times], int(log.last_time))
        steps, stop = losses.times, int(log.last_time)
    elif run_steps is None:
        raise SpectralError(f"{path} counts epochs. Add {option('run_steps')}, the run's length.")
    else:
        stop = checks.whole("run_steps", run_steps, 1)
        rows = stretches.of_epochs(rates.times, log.last_time, stop)
        # An epoch's loss is known at its end.
        ends = stretches.of_epochs(losses.times, log.last_time, stop).starts[1:]
        steps = np.array([*ends, stop], dtype=np.float64)
    if warmup is None and rows.unlogged:
        summaries.warning(
            f"{path} begins at step {rows.unlogged}, and its first rate is taken to hold before "
            f"that. If there was a warm-up, give its length in {option('warmup')}."
        )
    first = checks.whole("warmup", warmup or 0)
    if first >= stop:
        raise SpectralError(f"{path} ends at step {stop}, before any step after the warm-up.")
    if between == "linear":
        schedule = schedules.from_rates(rows.interpolated(rates.values, first, stop), warmup=first)
    else:
        # Rows inside the warm-up are replaced by it.
        later = min(int(np.searchsorted(rows.marks, first)), len(rows.marks) - 1)
        rows = rows._replace(starts=rows.starts[later:])
        stages = zip(rates.values[later:], rows.held(first, stop), strict=True)
        schedule = schedules.piecewise(stages, warmup=first)
    return checked_curve((schedule, steps, losses.values), str(path), log.loss_kind(losses.place))


def _summarise(log: Log, rates: Series, losses: Series) -> None:
    table, clock = log.table, [] if log.clock is None else [log.clock]
    span = f"from {table.titles(clock) or 'step'} {losses.times[0]:.15g} to {losses.times[-1]:.15g}"
    table.summarise(
        f"losses in {table.titles([losses.place])}, on {counted(len(losses.times), 'row')} {span}; "
        f"rates in {table.titles([rates.place])}",
        [losses.place, rates.place, *clock],
    )
