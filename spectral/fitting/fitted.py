"""What a fit found: its parameters, their uncertainty, and the band that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.results import Kind
from spectral.display import Tabular, count_text
from spectral.files.table import counted, listed
from spectral.fitting.curves import SCALES
from spectral.fitting.law import Units
from spectral.fitting.parameters import PARAMETERS, Values, column, values_of
from spectral.fitting.runs import Query, Runs
from spectral.fitting.scatter import growth
from spectral.fitting.span import Span

DEVIATIONS = 1.96
WIDEST = 50
"""The most by which a band differs from its middle, as a logarithm."""
_DRIFT = 0.08
"""The share by which a power law is doubted, for each factor of e past the fitted runs."""
_POOR_SCATTER = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Tabular):
    """The fields are described with `LossModel`."""

    names: tuple[str, ...]
    point: Floats
    covariance: Floats
    scatter: float
    misfit: float
    lowest_loss: float
    units: Units
    span: Span
    warmup: int
    first_step: int
    loss_kind: str | None
    only_finals: bool = False
    diverged: tuple[str, ...] = ()
    kind: Kind = "model"

    @cached_property
    def values(self) -> Values:
        """Internal: every parameter, in `units`."""
        return values_of(self.names, self.point)

    def estimates(self, queries: Sequence[Query]) -> tuple[Floats, Floats]:
        """Internal: the losses on a few stages, and the factor by which the band differs from them.

        Args:
            queries: Runs, each with some steps.

        Returns:
            Both, for each step of each run in turn.
        """
        runs = Runs.of(self.units, queries)
        losses = np.exp(runs.log_losses(self.values))
        slopes = runs.sensitivities(self.names, self.point)
        shares = dict(zip(self.names, slopes.T, strict=True))
        distances = np.hstack([self._distances(query) for query in queries])
        outside, by_size = np.linalg.norm(distances, axis=0), distances[0]
        gained = self._gain(np.concatenate([query.steps for query in queries])) / losses
        doubted = (
            np.maximum(shares["signal"] * outside, gained) + shares.get("size_loss", 0) * by_size
        )
        variances = (
            self.variances(slopes)
            + self.scatter**2
            + (self.misfit * growth(losses, self.lowest_loss)) ** 2 * (1 + outside**2)
            + (_DRIFT * doubted) ** 2
        )
        return losses, np.exp(np.minimum(DEVIATIONS * np.sqrt(variances), WIDEST))

    def variances(self, slopes: Floats) -> Floats:
        """Internal: what the parameters' uncertainty does to some quantities.

        Args:
            slopes: A row for each, with its derivatives in `point`.

        Returns:
            The variance of each.
        """
        return np.asarray(np.maximum((slopes @ self.covariance * slopes).sum(axis=1), 0))

    @property
    def parameters(self) -> dict[str, float]:
        """The fitted numbers by name, in the curves' own units (docs/fitting.md)."""
        return dict(zip(self.names, self._in_own_units(self.point), strict=True))

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the curves leave loose. Predictions may be firm all the same."""
        loose = self._errors > column(self.names, "resolution")
        return tuple(name for name, is_loose in zip(self.names, loose, strict=True) if is_loose)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        """Sentences on how well the model fits."""
        misfit = self.misfit * growth(np.array(self.units.loss), self.lowest_loss)
        scatter, notes = float(np.hypot(self.scatter, misfit)), []
        if scatter > _POOR_SCATTER:
            notes.append("The fit is loose: the losses are noisy, or the model misses them.")
        if self.diverged:
            notes.append(
                f"Left out {counted(len(self.diverged), 'run')} that diverged, or ended far above "
                f"what the others suggest: {listed(self.diverged)}."
            )
        notes.append(
            "This is a fitted model, not an exact value. The fitted points scatter around it by "
            f"{100 * scatter:.2g}%."
        )
        if self.first_step:
            why = ", since the warm-up is left out" if self.first_step == self.warmup else ""
            notes.append(f"Nothing before step {count_text(self.first_step)} was fitted{why}.")
        return tuple(notes)

    def columns(self) -> dict[str, Any]:
        bounds = column(self.names, "low"), column(self.names, "high")
        low, high = (
            np.clip(self.point + x * self._errors, *bounds) for x in (-DEVIATIONS, DEVIATIONS)
        )
        return {
            "parameter": list(self.names),
            "value": self._in_own_units(self.point),
            "low": self._in_own_units(low),
            "high": self._in_own_units(high),
            "determined": [name not in self.undetermined for name in self.names],
        }

    def _gain(self, steps: Floats) -> Floats:
        """The bias, integrated over log time past the fitted steps. Doubt outlasts the bias."""
        start, exponent = self.values.head_start, self.values.signal_exponent
        times = (np.maximum(steps / self.units.steps, 1) + start) / (1 + start)
        return np.asarray(self.units.loss * self.values.signal * (1 - times**-exponent) / exponent)

    def _distances(self, query: Query) -> Floats:
        """[size, batch size, peak rate or time; step]: how far outside the fitted runs, in logs."""
        settings = {x: getattr(query, x) for x in SCALES} | {
            "lr": query.schedule.lr or self.units.lr
        }
        outside = [
            x.distance(settings[name]) if (x := getattr(self.span, name)) else 0
            for name in settings
        ]
        inside = query.steps.clip(self.first_step, self.units.steps)
        return np.array(np.broadcast_arrays(*outside, np.log1p(query.steps) - np.log1p(inside)))

    @property
    def _errors(self) -> Floats:
        return np.sqrt(np.abs(np.diag(self.covariance)))

    def _in_own_units(self, point: Floats) -> list[float]:
        values, units = values_of(self.names, point), self.units._asdict()
        return [getattr(values, x) * units.get(PARAMETERS[x].unit or "", 1) for x in self.names]
