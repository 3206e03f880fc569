"""A fitted model of the loss: its predictions, their band, and its file."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.calculator.results import Kind
from spectral.calculator.risks import risk_curve
from spectral.display import Tabular, count_text
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike, reading, writing
from spectral.files.logs import LOSS_KINDS
from spectral.fitting import law, planning
from spectral.fitting.curves import checked_schedule, checked_steps, warmup_of
from spectral.fitting.law import Units
from spectral.fitting.runs import Runs, in_few_stages, whole_steps
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.shares import Steps
from spectral.schedules import Schedule

_FORMAT, _VERSION = "spectral loss model", 1
_MOST_BYTES = 1 << 20
COVERAGE, DEVIATIONS = 0.95, 1.96
_ROWS_AT_ONCE, _MOST_STAGES = 1 << 14, 10**5
_POOR_SCATTER = 0.02
_WIDEST = 50
"""The most by which a band differs from its middle, as a logarithm."""
_SCALES = 1e-100, 1e100
"""For a stored rate or loss. Further out, their products leave the range of floats."""


class Quadratic(NamedTuple):
    """A fitted model as a run that `risk` can compute.

    Attributes:
        problem: The fitted `Problem`.
        method: The fitted `Method`.
        floor: What to add to their risk to get the loss.
    """

    problem: Problem
    method: Method
    floor: float


class Band(NamedTuple):
    """A range around predicted losses.

    Attributes:
        low: Its lower end at each step.
        high: Its upper end at each step.
    """

    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False, repr=False)
class LossModel(Tabular):
    """A model of the training loss, from `fit`. It prints as its parameters, each with a range.

    Attributes:
        point: Internal: the parameters in `units`, most as logarithms.
        covariance: Internal: the uncertainty of `point`.
        scatter: How far the fitted points typically lie from the model, as a share of the loss.
        units: Internal: the scales of the rate, the steps and the loss.
        warmup: The steps of warm-up of the fitted run with the largest rate.
        first_step: The earliest step that was fitted.
        loss_kind: "validation", "test" or "training", if the fitted logs named their loss.
        kind: Always "model": its predictions are not exact values.
    """

    point: Floats
    covariance: Floats
    scatter: float
    units: Units
    warmup: int
    first_step: int
    loss_kind: str | None
    kind: Kind = "model"

    def quadratic(self, lr: float | None = None) -> Quadratic:
        """The model as a problem and a method, for use with `risk` and its relatives.

        Args:
            lr: The highest rate that it is to serve, by default twice the largest that was fitted.

        Returns:
            The `problem` and the `method`, whose risk plus `floor` is the loss.
        """
        found = law.LossLaw(self.units, 0 if lr is None else checks.real("lr", lr, low=0))
        method = found.method(*self.point[law.OF_METHOD])
        return Quadratic(found.problem(self.point), method, found.floor(self.point))

    @documented
    def predict(self, schedule: Schedule, at: ArrayLike | None = None) -> Floats:
        """Predict the loss of a run.

        Args:
            at: The numbers of steps after which to predict it, by default the last alone.

        Returns:
            An array with the loss at each.
        """
        schedule = checked_schedule(schedule)
        parts, curves = _checked_parts(schedule, at), []
        problem, method, floor = self.quadratic(schedule.lr)
        dense = len(schedule.profile.outline[0]) > _MOST_STAGES
        for steps in parts:
            run = in_few_stages(schedule, steps) if dense else schedule
            curves.append(risk_curve(problem, run, method, at=whole_steps(run, steps)).total)
        return floor + np.concatenate(curves)

    @documented
    def band(self, schedule: Schedule, at: ArrayLike | None = None) -> Band:
        """A range around `predict` that is meant to hold 95% of measured losses.

        It has the scatter and the parameters' uncertainty, but not what the model cannot describe.

        Args:
            at: The numbers of steps after which to give it, by default the last alone.

        Returns:
            A `Band` of the arrays `low` and `high`.
        """
        schedule, variances = checked_schedule(schedule), []
        for steps in _checked_parts(schedule, at):
            runs = Runs(law.LossLaw(self.units, schedule.lr), [(schedule, steps)])
            slopes = runs.sensitivities(self.point)
            variances.append(np.maximum((slopes @ self.covariance * slopes).sum(axis=1), 0))
        deviations = np.sqrt(np.concatenate(variances) + self.scatter**2)
        factor = np.exp(np.minimum(DEVIATIONS * deviations, _WIDEST))
        middle = self.predict(schedule, at)
        return Band(middle / factor, middle * factor)

    @documented
    def best_schedule(
        self, steps: int, *, max_lr: float | None = None, warmup: Steps | None = None
    ) -> planning.Plan:
        """The falling schedule with the least predicted final loss, and the best usual shapes.

        Args:
            max_lr: The highest rate. The model cannot foresee divergence, so by default this is the
                largest that was fitted.
            warmup: How many of the steps are warm-up, or their share. By default the model's.

        Returns:
            A `Plan`, with the best `schedule` and its `loss`.
        """
        lr = self.units.lr if max_lr is None else checks.real("max_lr", max_lr, low=TINY)
        problem, method, _ = self.quadratic(lr)
        warmup = self.warmup if warmup is None else warmup
        found = planning.candidates(problem, method, steps, lr, warmup)
        losses = {name: float(self.predict(schedule)[0]) for name, schedule in found.items()}
        ranked = {name: found[name] for name in sorted(found, key=losses.__getitem__)}
        low, high = np.array([self.band(schedule) for schedule in ranked.values()])[:, :, 0].T
        notes = (*self.cautions(next(iter(ranked.values()))), *planning.KEY)
        return planning.Plan(ranked, np.sort(list(losses.values())), low, high, notes)

    @documented
    def known_from(self, schedule: Schedule) -> int:
        """The first step of a run that the fit can speak for.

        Returns:
            The earliest fitted step, or the end of the schedule's warm-up if that is later.
        """
        return max(self.first_step, warmup_of(checked_schedule(schedule)))

    @documented
    def cautions(self, schedule: Schedule, at: ArrayLike | None = None) -> tuple[str, ...]:
        """Why the band may be too narrow for a schedule.

        Args:
            at: The numbers of steps after which the loss is wanted, by default the last alone.

        Returns:
            A sentence for each reason, if there is any.
        """
        schedule, found = checked_schedule(schedule), []
        if schedule.lr > 1.01 * self.units.lr:
            found.append(
                f"The rate {schedule.lr:.4g} is above any that was fitted ({self.units.lr:.4g}), "
                "and the model cannot foresee divergence."
            )
        if self.warmup and not warmup_of(schedule):
            found.append(
                f"The fitted runs warmed up for {count_text(self.warmup)} steps and this schedule "
                "does not, which the model cannot judge. Give it the same warm-up."
            )
        first = self.known_from(schedule)
        if min(steps.min() for steps in _checked_parts(schedule, at)) < float(first):
            where = "are warm-up" if first > self.first_step else "precede every fitted point"
            found.append(
                f"Steps before {count_text(first)} {where}. The real loss there may be far "
                "outside the band."
            )
        return tuple(found)

    @property
    def parameters(self) -> dict[str, float]:
        """The fitted numbers by name, in the curves' own units (docs/fitting.md)."""
        return dict(zip(law.PARAMETERS, self._values(self.point).tolist(), strict=True))

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the curves leave loose. Predictions may be firm all the same."""
        loose = self._errors > law.column("resolution")
        return tuple(name for name, is_loose in zip(law.PARAMETERS, loose, strict=True) if is_loose)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        """Sentences on how well the model fits."""
        notes = [
            "This is a fitted model, not an exact value. The fitted points scatter around it by "
            f"{100 * self.scatter:.2g}%."
        ]
        if self.scatter > _POOR_SCATTER:
            notes.append("That is a loose fit: the losses are noisy, or the model misses them.")
        if self.first_step:
            why = ", since the warm-up is left out" if self.first_step == self.warmup else ""
            notes.append(f"Nothing before step {count_text(self.first_step)} was fitted{why}.")
        if self.undetermined:
            notes.append(f"The curves leave undetermined: {', '.join(self.undetermined)}.")
        return tuple(notes)

    def columns(self) -> dict[str, Any]:
        low, high = (
            np.clip(self.point + side * self._errors, law.column("low"), law.column("high"))
            for side in (-DEVIATIONS, DEVIATIONS)
        )
        return {
            "parameter": list(law.PARAMETERS),
            "value": self._values(self.point),
            "low": self._values(low),
            "high": self._values(high),
            "determined": [name not in self.undetermined for name in law.PARAMETERS],
        }

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, whole or not at all.

        Args:
            path: The file to write.
        """
        record = {
            "format": _FORMAT,
            "version": _VERSION,
            "units": self.units._asdict(),
            "warmup": self.warmup,
            "first_step": self.first_step,
            "loss_kind": self.loss_kind,
            "scatter": self.scatter,
            "point": dict(zip(law.PARAMETERS, self.point.tolist(), strict=True)),
            "covariance": self.covariance.tolist(),
        }
        with writing(path) as draft:
            draft.write_text(json.dumps(record, indent=1) + "\n", "utf-8")

    @classmethod
    def load(cls, path: PathLike) -> "LossModel":
        """Read a saved model.

        Args:
            path: A file that `save` wrote.

        Returns:
            The `LossModel`.
        """
        with reading(path) as source, source.open("rb") as file:
            text = file.read(_MOST_BYTES)
        try:
            record = json.loads(text)
            if record["format"] != _FORMAT:
                raise KeyError("format")
            if (version := record["version"]) == _VERSION:
                return cls._of_record(record)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f" {error}" if isinstance(error, SpectralError) else ""
            raise SpectralError(
                f"{path} is not a saved loss model, or it is damaged.{cause} Fit and save it again."
            ) from None
        raise SpectralError(
            f"{path} has format version {version!r:.20}, and this release reads {_VERSION}. "
            "Upgrade spectral, or fit again."
        )

    @classmethod
    def _of_record(cls, record: dict[str, Any]) -> "LossModel":
        point = [
            checks.real(x, record["point"][x], p.low, p.high) for x, p in law.PARAMETERS.items()
        ]
        stored, kind = record["units"], record["loss_kind"]
        units = Units(
            checks.real("lr", stored["lr"], *_SCALES),
            checks.real("steps", stored["steps"], 1, limits.STEPS),
            checks.real("loss", stored["loss"], *_SCALES),
        )
        last = int(units.steps)
        return cls(
            np.array(point),
            _checked_covariance(record["covariance"]),
            checks.real("scatter", record["scatter"], 0, _WIDEST),
            units,
            checks.whole("warmup", record["warmup"], 0, last),
            checks.whole("first_step", record["first_step"], 0, last),
            None if kind is None else checks.named("loss_kind", str(kind), LOSS_KINDS),
        )

    @property
    def _errors(self) -> Floats:
        return np.sqrt(np.abs(np.diag(self.covariance)))

    def _values(self, point: Floats) -> Floats:
        scales = [getattr(self.units, p.unit) if p.unit else 1 for p in law.PARAMETERS.values()]
        return np.asarray(law.values_of(point) * scales)


def _checked_covariance(stored: Any) -> Floats:
    spreads = law.column("spread")
    matrix = checks.array("covariance", stored, 2).reshape(len(spreads), len(spreads))
    # Data only narrow the prior, but inverting a nearly singular matrix may overshoot it.
    if (np.abs(matrix) > 4 * np.outer(spreads, spreads)).any():
        raise SpectralError("covariance is larger than any fit leaves it.")
    rounding = checks.ROUNDING * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or np.linalg.eigvalsh(matrix)[0] < -rounding:
        raise SpectralError("covariance must be symmetric, with no negative eigenvalue.")
    return matrix


def _checked_parts(schedule: Schedule, at: ArrayLike | None) -> list[Floats]:
    """The steps, in parts that are small enough to compute at once."""
    given: Any = checks.as_list(schedule.steps if at is None else at, limits.LISTED_RATES + 1)
    steps = checked_steps("the steps `at`", given, schedule)
    return np.array_split(steps, -(-len(steps) // _ROWS_AT_ONCE))
