"""A table with a row for each run: its settings, and its final loss."""

import re
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral import checks, schedules
from spectral.advice import option
from spectral.arrays import Floats
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files import cells
from spectral.files.access import PathLike
from spectral.files.formats import read_table
from spectral.files.layout import Expected
from spectral.files.logs import names
from spectral.files.logs.order import NO_COLUMN
from spectral.files.table import FileTable, counted, listed, summaries
from spectral.fitting.curves import MOST_RUNS, SCALES, Curve, checked_curve, checked_scale
from spectral.fitting.plan import ROW_FOR_EACH_SHAPE
from spectral.model.shares import Steps

_OF_SHAPE = ("warmup", "end_lr", "decay")
_SHARES = "ratio|share|fraction"
_NAMES = {
    "steps": rf"(total |train(ing)? |max |final )?{names.LENGTHS}|step|k|t",
    "samples": r"(total |train(ing)? |num |n )?(samples|examples|sequences)",
    "lr": r"(peak|max|base|initial) (lr|learning ?rate)",
    "size": r"n",
    "batch_size": r"b|batch",
    "schedule": r"((lr|learning ?rate) )?(schedule|scheduler)( type| name)?|shape",
    "warmup": rf"(num |lr )?warm ?up( steps| iters| ({_SHARES}))?",
    "end_lr": r"(end|min|final) (lr|learning ?rate)|(lr|learning ?rate) (end|min|final)",
    "decay": rf"(decay|cool ?down) (steps|iters|{_SHARES})|decay|cool ?down",
}
"""What tables call each setting, beside the names that logs use."""
_ROLES = ("loss", *_NAMES)
_AS_IN_LOGS = ("loss", "lr", *SCALES)
_HEADER_NAMES = (*_ROLES, "final_loss", "val_loss", "learning_rate", "params")
_SUMMARY = re.compile(r"final|last", re.IGNORECASE)
_MANY_RESTARTS = 0.2
_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9}


@documented
def read_finals(
    path: PathLike,
    *,
    schedule: str | None = None,
    lr: float | None = None,
    warmup: Steps | None = None,
    end_lr: float | None = None,
    decay: Steps | None = None,
    size: float | None = None,
    batch_size: float | None = None,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
) -> dict[str, Curve]:
    """Read a table of final losses, with a row for each run (docs/fitting.md).

    It needs the columns `loss`, and `steps` or `samples`. Each setting below is a column of that
    name, or is given here for all rows. Rows without a finite loss are left out as diverged.

    Args:
        path: The table.
        schedule: The name of the shape, such as "cosine".
        lr: The peak rate.
        warmup: The steps of the warm-up, or their share. By default none.
        decay: For "wsd": the steps that decay, or their share.
        size: The model's size.
        batch_size: The batch size.
        columns: The name or the position of any column that is not recognised, as in
            {"size": "width"}. "none" sets a column aside, for a setting given here to replace.

    Returns:
        A `Curve` of one point for each row, by its place in the file, for `fit`.
    """
    settings = {"schedule": schedule, "lr": lr, "warmup": warmup, "end_lr": end_lr, "decay": decay}
    settings |= {"size": size, "batch_size": batch_size}
    given = {name: value for name, value in settings.items() if value is not None}
    table = read_table(path, Expected(_HEADER_NAMES, encoding=encoding))
    runs = _Runs.of(table, columns or {}, given)
    losses = runs.losses()
    ended = np.flatnonzero(np.isfinite(losses)).tolist()
    if not 0 < len(ended) <= MOST_RUNS:
        raise SpectralError(f"{path} has {len(ended):,} final losses. Give 1 to {MOST_RUNS:,}.")
    each = {name: runs.setting(name) for name in _NAMES if runs.has(name)}
    title = table.titles([runs.places["loss"]])
    kind, curves = names.kind(title), {}
    for row in ended:
        try:
            curve = _curve({name: values[row] for name, values in each.items()}, losses[row], kind)
        except SpectralError as error:
            raise SpectralError(f"{table.where(row)}: {error}") from None
        curves[table.where(row)] = curve
    runs.summarise(len(ended))
    if lost := [table.where(row) for row in np.flatnonzero(~np.isfinite(losses)).tolist()]:
        summaries.warning(f"Left out as diverged, with no finite loss: {listed(lost)}.")
    return curves


def has_many_runs(path: PathLike) -> bool:
    """Whether a file may be such a table: its steps often fail to rise, unlike a log's."""
    with suppress(SpectralError):
        table = read_table(path, Expected(_HEADER_NAMES))
        if (place := _find(table, "steps", set())) is not None:
            return bool(np.mean(np.diff(table.numbers(place), prepend=-1) <= 0) > _MANY_RESTARTS)
    return False


@dataclass(frozen=True)
class _Runs:
    table: FileTable
    places: dict[str, int]
    given: dict[str, Any]

    @classmethod
    def of(
        cls, table: FileTable, columns: Mapping[str, str | int], given: dict[str, Any]
    ) -> "_Runs":
        named = {checks.choice("a column's role", x, _ROLES): y for x, y in columns.items()}
        places = {x: table.place("columns", y) for x, y in named.items() if y != NO_COLUMN}
        for role in _ROLES:
            if (
                role not in named
                and (place := _find(table, role, set(places.values()))) is not None
            ):
                places[role] = place
        for role in (x for x in given if x in places):
            raise SpectralError(
                f"{table.path} has the {role} of each run in {table.titles([places[role]])}. Leave "
                f"out {option(role)}, or add {option('columns', {role: NO_COLUMN})} to replace it."
                + f"\n{ROW_FOR_EACH_SHAPE}"
                * (role in ("schedule", "lr"))
            )
        if "steps" in places:
            places.pop("samples", None)
        runs = cls(table, places, given)
        for role in "loss", "batch_size" if "samples" in places else "steps", "lr", "schedule":
            if not runs.has(role):
                for_all = "" if role in ("loss", "steps") else f", or give {option(role)} for all"
                raise SpectralError(
                    f"{table.path} has no column {role}, among {table.titles(table.places)}. Name "
                    f"it with {_naming(role)}{for_all}."
                )
        return runs

    def has(self, role: str) -> bool:
        return role in self.places or role in self.given

    def losses(self) -> Floats:
        """NaN where a run has none."""
        place = self.places["loss"]
        lost = [
            re.fullmatch(r"\+?inf(inity)?|diverged", str(x).lower()) for x in self._cells(place)
        ]
        column = self.table.columns[place].copy()
        if any(lost):
            column[[bool(x) for x in lost]] = "" if column.dtype == object else np.nan
        return self._with(place, column).numbers(place, gaps=True)

    def setting(self, role: str) -> list[Any]:
        """For each row. An empty cell of a shape's option is 0, which leaves its default."""
        if role in self.given:
            return [self.given[role]] * len(self.table.columns[0])
        place = self.places[role]
        if role == "schedule":
            return [str(cell) for cell in self._cells(place)]
        if role in ("steps", "samples"):
            return self.table.counts(place)
        if role in ("warmup", "decay"):
            return self._steps_or_shares(place)
        if role in SCALES:
            values, endings = self._with_endings(place, _MULTIPLES)
            return [x * _MULTIPLES.get(y, 1) for x, y in zip(values, endings, strict=True)]
        return list(np.nan_to_num(self.table.numbers(place, gaps=role == "end_lr")).tolist())

    def summarise(self, rows: int) -> None:
        roles = [f"{role} in {self.table.titles([place])}" for role, place in self.places.items()]
        found = f"{counted(rows, 'run')}, with {', '.join(roles)}"
        self.table.summarise(found, self.places.values())
        if not self.has("warmup"):
            summaries.warning(
                f"The runs are taken to have no warm-up. Else give {option('warmup')}."
            )

    def _steps_or_shares(self, place: int) -> list[Steps]:
        values, endings = self._with_endings(place, "%", gaps=True)
        if re.search(_SHARES, self.table.titles([place]).lower()):
            values, endings = (
                [x if y else 100 * x for x, y in zip(values, endings, strict=True)],
                ["%"] * len(values),
            )
        return [f"{x:.12g}%" if x and y else x for x, y in zip(values, endings, strict=True)]

    def _with_endings(
        self, place: int, allowed: Container[str], *, gaps: bool = False
    ) -> tuple[list[float], list[str]]:
        """The numbers in cells such as 124M or 1%, and what follows each."""
        texts = [str(cell) for cell in self._cells(place)]
        endings = [
            x[-1].lower() if cells.is_number(x[:-1]) and x[-1].lower() in allowed else ""
            for x in texts
        ]
        bare = cells.as_cells(x[:-1] if y else x for x, y in zip(texts, endings, strict=True))
        table = self._with(place, bare) if any(endings) else self.table
        return np.nan_to_num(table.numbers(place, gaps=gaps)).tolist(), endings

    def _with(self, place: int, column: Any) -> FileTable:
        columns = [column if i == place else x for i, x in enumerate(self.table.columns)]
        return replace(self.table, columns=columns)

    def _cells(self, place: int) -> list[Any]:
        return list(self.table.columns[place].tolist())


def _find(table: FileTable, role: str, taken: set[int]) -> int | None:
    """The column with the surest name for the role."""

    def rank(name: str) -> names.Rank | None:
        if role in _NAMES and re.fullmatch(_NAMES[role], names.words(name)):
            return (2 if len(name) == 1 else 0,)
        found = (
            names.rank(role, _SUMMARY.sub("", name) if role == "loss" else name)
            if role in _AS_IN_LOGS
            else None
        )
        return found and (1, *found)

    ranks = {
        i: x for i, name in enumerate(table.names or []) if i not in taken and (x := rank(name))
    }
    surest = [place for place, x in ranks.items() if x == min(ranks.values())]
    if len(surest) > 1:
        raise SpectralError(
            f"{table.path} has more than one column that may be the {role}: "
            f"{table.titles(surest)}. Choose with {_naming(role)}."
        )
    return surest[0] if surest else None


def _naming(role: str) -> str:
    return option("columns", {role: "NAME"})


def _curve(row: dict[str, Any], loss: float, loss_kind: str | None) -> Curve:
    shape = checks.named("schedule", row["schedule"], schedules.SHAPES)
    batch = checked_scale("batch_size", row.get("batch_size"))
    steps = row["steps"] if "steps" in row else round(row["samples"] / (batch or 1))
    details = {x: row[x] for x in _OF_SHAPE if row.get(x) and x in schedules.shape_options(shape)}
    schedule = schedules.SHAPES[shape](row["lr"], steps, **details)
    scales = {name: row.get(name) for name in SCALES}
    return checked_curve((schedule, steps, loss, scales), "this run", loss_kind)
