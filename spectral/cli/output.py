"""Results go to stdout as a table or JSON, and to files. Notes go to stderr."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import typer

from spectral import checks, plots, progress
from spectral.calculator.results import Kind, Risk, RiskCurve
from spectral.calculator.setup import exact_for
from spectral.cli import options
from spectral.display import Tabular, count_text
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.files.saving import write_table
from spectral.model.epochs import MODEL
from spectral.model.problem import Problem
from spectral.plots.scales import SCALES
from spectral.schedules import Schedule

_MOST_ROWS = 40
_SETTINGS = ("lr", "momentum", "gap")
_STRING_OR_INFINITY = re.compile(r'"(?:[^"\\]|\\.)*"|Infinity')


@dataclass(frozen=True)
class TextOutput:
    as_json: options.Json = False
    csv: options.Csv = None

    def show(
        self,
        result: Tabular,
        *,
        heading: Iterable[str] = (),
        footing: Iterable[str] = (),
        facts: Mapping[str, Any] | None = None,
        single: bool = False,
        printed: Mapping[str, Any] | None = None,
    ) -> None:
        """`facts` join the JSON. A `single` row stands as name and value, in JSON too."""
        progress.finish()
        columns = result.columns()
        if self.csv:
            write_table(self.csv, columns)
        facts, printed = dict(facts or {}), dict(printed or columns)
        if len(set(columns.get("kind", ()))) > 1:
            facts["kind"] = columns["kind"]
        else:  # the heading says it once
            printed.pop("kind", None)
        if self.as_json:
            values = {name: column[0] for name, column in columns.items()} if single else columns
            print_json({**values, **facts, "notes": result.notes})
        else:
            typer.echo("".join(f"{line}\n" for line in heading))
            (print_record if single else print_table)(printed)
            typer.echo("".join(f"\n{line}" for line in footing))
        for text in result.notes:
            note(text)
        if self.csv:
            note(f"Wrote {self.csv}.")


@dataclass(frozen=True)
class FigureOutput(TextOutput):
    plot: options.Plot = None

    def __post_init__(self) -> None:
        if self.plot:
            plots.check_format(self.plot)

    def draw(self, picture: Callable[[], plots.Picture]) -> None:
        if self.plot:
            with progress.waiting("Drawing"):
                picture().save(self.plot)
            note(f"Wrote {self.plot}.")


@dataclass(frozen=True)
class Output(FigureOutput):
    xscale: options.XScale = None
    yscale: options.YScale = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, scale in self.scales.items():
            checks.choice(f"--{name}", scale, SCALES)
            if not self.plot:
                raise SpectralError(f"--{name} goes with --plot. Add --plot FILE, or leave it out.")

    @property
    def scales(self) -> dict[str, Any]:
        """Those that were given, as keywords for a plot."""
        both = {"xscale": self.xscale, "yscale": self.yscale}
        return {name: scale for name, scale in both.items() if scale is not None}


def note(text: str) -> None:
    print(text, file=sys.stderr)  # rich keeps what is printed this way above its bars


def save_schedule(schedule: Schedule, path: PathLike) -> None:
    schedule.save(path)
    note(f"Wrote {path}. Run it with --schedule-file.")


@dataclass(frozen=True)
class Claim:
    """What kind of answer a table is, on its problem."""

    problem: Problem
    kind: Kind
    exact_for: str

    @classmethod
    def of(cls, problem: Problem, result: Risk | RiskCurve | Kind) -> "Claim":
        """A kind alone is enough for a linear method."""
        if isinstance(result, str):
            return cls(problem, result, exact_for(problem, result))
        return cls(problem, result.kind, result.exact_for)

    def heading(self, *run: object) -> list[str]:
        """The lines above the table, which end with what was run."""
        problem, opening = self.problem, "Exact for" if self.kind == "exact" else "This is"
        shuffled = self.exact_for == MODEL
        claim = "A model of shuffled epochs." if shuffled else f"{opening} {self.exact_for}."
        floor = [] if problem.loss_floor is None else [f"Loss floor {problem.loss_floor:.6g}."]
        return [str(problem), claim, *floor, ", ".join(map(str, run))]

    @property
    def facts(self) -> dict[str, Any]:
        problem = self.problem
        floor = {} if problem.loss_floor is None else {"loss_floor": problem.loss_floor}
        model = {"kind": self.kind, "noise": problem.noise, "exact_for": self.exact_for}
        return model | {"noise_variance": problem.noise_variance} | floor


def print_json(value: Any) -> None:
    """JSON has no infinity, but its readers turn 1e999 into one."""
    text = json.dumps(value, default=lambda array: array.tolist())
    typer.echo(_STRING_OR_INFINITY.sub(lambda m: "1e999" if m[0] == "Infinity" else m[0], text))


def print_record(columns: Mapping[str, Any]) -> None:
    width = max(map(len, columns)) + 2
    for name, (value,) in columns.items():
        text = _cell(value, name)
        if isinstance(value, float) and name != "error":
            text = f"{value:.11e}"
        typer.echo(f"{name:{width}}{text}")


def print_table(columns: Mapping[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    size = len(next(iter(columns.values())))
    shown = np.unique(np.linspace(0, size - 1, _MOST_ROWS).round().astype(int)).tolist()
    shown = shown if size > 2 * _MOST_ROWS else list(range(size))
    cells = {name: [_cell(column[row], name) for row in shown] for name, column in columns.items()}
    # rich would cut digits off to fit a terminal, so it gets any width, and blocks that fit.
    console = Console(width=10_000, markup=False, emoji=False, highlight=False)
    width = shutil.get_terminal_size().columns if console.is_terminal else console.width
    for number, names in enumerate(_blocks(cells, width)):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for name in names:
            table.add_column(name, justify="left" if isinstance(columns[name][0], str) else "right")
        for row in zip(*(cells[name] for name in names), strict=True):
            table.add_row(*row)
        console.print(table, new_line_start=number > 0)
    if len(shown) < size:
        note(f"{len(shown)} of {size:,} rows are shown. --csv and --json have them all.")


def _blocks(cells: dict[str, list[str]], width: int) -> list[list[str]]:
    """The columns in groups that fit the width, each led by the first column."""
    first, *others = widths = {name: 2 + max(map(len, [name, *c])) for name, c in cells.items()}
    blocks = [[first]]
    for name in others:
        if sum(widths[other] for other in [*blocks[-1], name]) - 2 > width:
            blocks.append([first])
        blocks[-1].append(name)
    return blocks


def _cell(value: Any, name: str = "") -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return count_text(int(value))
    if not isinstance(value, float):
        return "–" if value is None else str(value)
    if name in ("bias", "variance", "total", "error"):
        return f"{value:.0e}" if name == "error" else f"{value:.5e}"
    return f"{value:.7g}" if name in _SETTINGS else f"{value:.6g}"
