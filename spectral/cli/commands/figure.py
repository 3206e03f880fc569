import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from spectral import plots
from spectral.cli import counts, options
from spectral.cli.output import FigureOutput
from spectral.cli.problem_options import selection
from spectral.display import Tabular, count_text, rows_where
from spectral.errors import SpectralError
from spectral.files.access import check_writable
from spectral.files.datasets import read_data
from spectral.paper.experiment import kernel_experiment
from spectral.paper.panels import PAPER_DIM, STEPS, panel_curves
from spectral.paper.plane import SETTLED, measured_plane


def command(
    number: Annotated[str, typer.Argument(help="4.1, 5.1, a panel such as 5.1b, or 6.1.")],
    *,
    dim: Annotated[
        str | None, typer.Option(metavar="N", help="5.1: the finite dimension (30000).")
    ] = None,
    steps: Annotated[
        str | None, typer.Option(metavar="T", help="5.1: a range (2^8..2^40).")
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="6.1: sampled kernel runs.")] = 40,
    seed: options.Seed = None,
    data: options.Data = None,
    test_data: options.TestData = None,
    label: options.Label = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    output: FigureOutput,
) -> None:
    """Compute one of the paper's figures, and its numbers.

    By default they go to figure-NUMBER.png and figure-NUMBER.csv.
    """
    name = re.sub(r"[()\s]", "", number.lower())
    if not re.fullmatch(r"4\.1|5\.1[a-f]{0,6}|6\.1", name):
        raise SpectralError(
            f"There is no figure {number!r}. Choose 4.1, 5.1, 5.1a to 5.1f, or 6.1."
        )
    if (dim or steps) and not name.startswith("5.1"):
        raise SpectralError("--dim and --steps go with figure 5.1. Leave them out here.")
    if bool(data) != (name == "6.1"):
        raise SpectralError(
            "Figure 6.1, and no other, needs --data FILE with training and test rows."
        )
    output = _with_default_files(output, name)

    if data:
        arrays = read_data(data, test_data, selection(label, ignore, keep, header, encoding))
        if "X_test" not in arrays or "y_test" not in arrays:
            raise SpectralError(
                "Figure 6.1 needs features with test rows: X_test and y_test, or --test-data."
            )
        experiment = kernel_experiment(**arrays, runs=runs, seed=seed or 0)
        _show_final_rows(output, experiment)
        output.draw(lambda: plots.experiment(experiment))
    elif name == "4.1":
        plane = measured_plane()
        output.show(plane, footing=SETTLED)
        output.draw(lambda: plots.plane(plane))
    else:
        dims = dict.fromkeys([counts.dimension(dim) if dim else PAPER_DIM, math.inf])
        lengths = sorted(set(counts.counts("--steps", steps))) if steps else STEPS
        curves = panel_curves("".join(sorted(set(name[3:]))) or "abcdef", list(dims), lengths)
        _show_final_rows(output, curves, curves.reversals())
        output.draw(lambda: plots.panels(curves))


def _show_final_rows(output: FigureOutput, result: Tabular, remarks: Sequence[str] = ()) -> None:
    table = result.columns()
    last = max(table["steps"])
    footing = [
        f"Only the last T, {count_text(last)}, is shown. The CSV file has them all.",
        *remarks,
    ]
    output.show(result, printed=rows_where(table, "steps", last), footing=footing)


def _with_default_files(output: FigureOutput, name: str) -> FigureOutput:
    """Only a figure's own names are filled in, so that no other file is overwritten unasked."""
    folder = (output.plot or output.csv or Path("here")).parent
    plot, csv = (folder / f"figure-{name}{ending}" for ending in (".png", ".csv"))
    for path in plot, csv:
        check_writable(path)
    return replace(output, plot=output.plot or plot, csv=output.csv or csv)
