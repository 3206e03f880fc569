"""The advice of a fitted model, as a table."""

import html
from dataclasses import dataclass
from typing import Any

from spectral.arrays import Floats
from spectral.calculator.results import Kind
from spectral.display import Columns, Tabular, count_text
from spectral.docstrings import documented
from spectral.files.access import PathLike
from spectral.fitting.curves import SCALES
from spectral.fitting.span import WORDS, Range
from spectral.schedules import Schedule

KEY = (
    "lr is the peak rate, loss the model's final loss, and low to high its 95% band.",
    "wsd is warm-up, stable, decay: 'over N' holds the peak, then falls in the last N steps.",
)
ROW_FOR_EACH_SHAPE = (
    "For the best peak rate of a shape such as cosine, leave that option out, and read the "
    "shape's row in the table of best schedules."
)


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Plan(Tabular):
    """Schedules in order of their predicted final loss, the best first.

    Attributes:
        schedules: Each `Schedule`, by name.
        losses: The predicted final loss of each.
        low: The lower end of each prediction's 95% band.
        high: The upper end.
        at_cap: Whether each peak rate lies on the highest that was allowed.
        lr_range: A rough 95% range for `lr`, from the parameters' uncertainty. It keeps to the
            peaks that were tried, and takes the model's form to be right.
        size: The model's size, if the fitted runs gave theirs.
        batch_size: The batch size, if the fitted runs gave theirs.
        kind: Always "model": the losses are those of a fit.
    """

    schedules: dict[str, Schedule]
    losses: Floats
    low: Floats
    high: Floats
    at_cap: tuple[bool, ...]
    lr_range: tuple[float, float]
    size: float | None
    batch_size: float | None
    notes: tuple[str, ...] = ()
    kind: Kind = "model"

    @property
    def schedule(self) -> Schedule:
        """The best schedule."""
        return next(iter(self.schedules.values()))

    @property
    def lr(self) -> float:
        """The best schedule's peak rate."""
        return self.schedule.lr

    @property
    def loss(self) -> float:
        """The best schedule's predicted final loss."""
        return float(self.losses[0])

    @property
    def summary(self) -> str:
        """The best run and its loss, in a sentence."""
        scales = {WORDS[name]: getattr(self, name) for name in SCALES}
        peaks = Range(*self.lr_range)
        remarks = ["at its cap"] * self.at_cap[0]
        remarks += [f"{peaks.low:.3g} to {peaks.high:.3g}"] * peaks.varies
        parts = [
            *(f"{words} {count_text(value)}" for words, value in scales.items() if value),
            f"{count_text(self.schedule.steps)} steps",
            f"peak rate {self.lr:.3g}" + f" ({'; '.join(remarks)})" * bool(remarks),
            f"schedule '{next(iter(self.schedules))}'",
        ]
        band = f"{self.low[0]:.4g} to {self.high[0]:.4g}"
        return f"Best: {', '.join(parts)}. Final loss {self.loss:.4g} ({band})."

    def save(self, path: PathLike) -> None:
        """Write the best schedule for a training script (docs/files.md).

        Args:
            path: The file to write, such as "schedule.csv".
        """
        self.schedule.save(path)

    def columns(self) -> dict[str, Any]:
        peaks = [schedule.lr for schedule in self.schedules.values()]
        losses = {"loss": self.losses, "low": self.low, "high": self.high}
        return {"schedule": list(self.schedules), "lr": peaks, **losses, "at_cap": self.at_cap}

    def __repr__(self) -> str:
        return f"{self.summary}\n{Columns(as_printed(self.columns()), self.notes)!r}"

    def _repr_html_(self) -> str:
        table = Columns(as_printed(self.columns()), self.notes)
        return f"<p>{html.escape(self.summary)}</p>{table._repr_html_()}"


def as_printed(columns: dict[str, Any]) -> dict[str, Any]:
    """A plan's table with no more digits than its summary."""
    digits = {"lr": 3, "loss": 4, "low": 4, "high": 4}
    return columns | {x: [float(f"{y:.{n}g}") for y in columns[x]] for x, n in digits.items()}
