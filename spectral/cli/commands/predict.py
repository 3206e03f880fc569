from pathlib import Path
from typing import Annotated

import typer

from spectral import plots
from spectral.cli import counts, options
from spectral.cli.output import Output
from spectral.cli.run_options import ShapeOptions, one_length
from spectral.display import Columns
from spectral.fitting import LossModel

_ROWS = 20
_KEY = "low to high is the band that is meant to hold 95% of measured losses."


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="Written by fit --save-model.")],
    *,
    steps: options.Steps = None,
    lr: options.Lr = None,
    shape: ShapeOptions,
    at: options.At = None,
    output: Output,
) -> None:
    """Predict a schedule's loss curve from a fitted model.

    The band from low to high is meant to hold 95% of measured losses.
    Steps before the first fitted one, or in the warm-up, are shown only with --at.
    """
    found, schedule = LossModel.load(model), shape.build(lr, one_length(steps))
    if at is None:
        span = max(schedule.steps - found.known_from(schedule), 0)
        marks = sorted({schedule.steps - span * row // _ROWS for row in range(_ROWS)})
    else:
        marks = counts.counts("--at", at)
    table = {"steps": marks, "loss": found.predict(schedule, marks)}
    table |= found.band(schedule, marks)._asdict()
    notes = (_KEY, *found.notes, *found.cautions(schedule, marks))
    output.show(Columns(table, notes), heading=[str(schedule)], facts={"kind": found.kind})
    output.draw(lambda: plots.fitted(found, {}, {schedule.label: schedule}, **output.scales))
