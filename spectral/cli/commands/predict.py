from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spectral import plots
from spectral.cli import counts, options
from spectral.cli.output import Output
from spectral.cli.run_options import ShapeOptions, one_length
from spectral.display import Columns, count_text
from spectral.fitting import LossModel

_scale = partial(typer.Option, rich_help_panel="If they varied among the fitted runs")
_ROWS = 20
_KEY = "low to high is the band that is meant to hold 95% of measured losses."


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Written by fit --save-model.")],
    *,
    steps: options.Steps = None,
    lr: options.Lr = None,
    shape: ShapeOptions,
    at: options.At = None,
    size: Annotated[str | None, _scale(metavar="N", help="The model's size.")] = None,
    batch_size: Annotated[str | None, _scale(metavar="B", help="The batch size.")] = None,
    output: Output,
) -> None:
    """Predict a schedule's loss curve from a fitted model.

    The band from low to high is meant to hold 95% of measured losses.
    Steps before the first fitted one, or in the warm-up, are shown only with --at.
    """
    found, schedule = LossModel.load(model), shape.build(lr, one_length(steps))
    scales: dict[str, Any] = {
        "size": None if size is None else counts.number("--size", size),
        "batch_size": None if batch_size is None else counts.number("--batch-size", batch_size),
    }
    if at is None:
        span = max(schedule.steps - found.known_from(schedule), 0)
        marks = sorted({schedule.steps - span * row // _ROWS for row in range(_ROWS)})
    else:
        marks = counts.counts("--at", at)
    table: dict[str, Any] = {"steps": marks, "loss": found.predict(schedule, marks, **scales)}
    table |= found.band(schedule, marks, **scales)._asdict()
    notes = (*found.cautions(schedule, marks, **scales), *found.notes, _KEY)
    step, loss, low, high = (column[-1] for column in table.values())
    answer = (
        f"Loss {loss:.4g} ({low:.4g} to {high:.4g}) after {count_text(step)} steps of {schedule}."
    )
    output.show(Columns(table, notes), heading=[answer], facts={"kind": found.kind})
    output.draw(
        lambda: plots.fitted(found, {}, {schedule.label: schedule}, **scales | output.scales)
    )
