"""A fitted model of the loss: its predictions, their band, and its advice."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks, limits
from spectral.advice import option
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.calculator.risks import risk_curve
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.files.access import PathLike
from spectral.fitting import cautions, storage
from spectral.fitting.budgets import Budget
from spectral.fitting.curves import checked_schedule, checked_steps
from spectral.fitting.fitted import Fitted
from spectral.fitting.law import LossLaw
from spectral.fitting.plan import KEY, Plan
from spectral.fitting.planning import Planner
from spectral.fitting.runs import Query
from spectral.fitting.span import SAME, Range
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.shares import Steps
from spectral.schedules import Schedule

_ROWS_AT_ONCE = 1 << 12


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


class LossModel(Fitted):
    """A model of the training loss, from `fit`. It prints as its parameters, each with a range.

    Its methods take the `size` and the `batch_size` of the run in question, in the units of the
    fitted runs. Each is needed if it varied among those, and otherwise cannot be changed.

    Attributes:
        names: Internal: the parameters that were fitted.
        point: Internal: those in `units`, most as logarithms.
        covariance: Internal: the uncertainty of `point`.
        scatter: How far the fitted points typically jitter, as a share of the loss.
        misfit: How far whole stretches of them typically lie from the model, as a share of the
            `lowest_loss`. It is more at higher losses.
        lowest_loss: The lowest loss that was fitted.
        units: Internal: the scales of the rate, the steps, the loss and the sizes.
        span: Internal: the ranges of the peaks, sizes, batch sizes and samples of the runs.
        warmup: The steps of warm-up of the fitted run with the largest rate.
        first_step: The earliest step that was fitted.
        loss_kind: "validation", "test" or "training", if the fitted logs named their loss.
        only_finals: Whether no fitted run had more than its final loss.
        diverged: The names of runs whose final loss was left out, as far too high.
        kind: Always "model": its predictions are not exact values.
    """

    @documented
    def predict(
        self,
        schedule: Schedule,
        at: ArrayLike | None = None,
        *,
        size: float | None = None,
        batch_size: float | None = None,
    ) -> Floats:
        """Predict the loss of a run.

        Args:
            at: The numbers of steps after which to predict it, by default the last alone.
            batch_size: The run's batch size, if that varied among the fitted runs.

        Returns:
            An array with the loss at each.
        """
        query, curves = self._query(schedule, at, size, batch_size), []
        law = LossLaw(self.units, query.schedule.lr)
        problem, method, floor = self.quadratic(law.lr, size=size, batch_size=batch_size)
        for part in _parts(query):
            run, reports = law.acting_schedule(self.values, part.schedule, part.steps)
            curves.append(risk_curve(problem, run, method, at=reports).total)
        return floor + np.concatenate(curves)

    @documented
    def band(
        self,
        schedule: Schedule,
        at: ArrayLike | None = None,
        *,
        size: float | None = None,
        batch_size: float | None = None,
    ) -> Band:
        """A range around `predict` that is meant to hold 95% of measured losses.

        It has the scatter and the parameters' uncertainty, and widens outside the fitted runs.

        Args:
            at: The numbers of steps after which to give it, by default the last alone.
            batch_size: As for `predict`.

        Returns:
            A `Band` of the arrays `low` and `high`.
        """
        query = self._query(schedule, at, size, batch_size)
        factor = np.concatenate([self.estimates([part])[1] for part in _parts(query)])
        middle = self.predict(query.schedule, query.steps, size=size, batch_size=batch_size)
        return Band(middle / factor, middle * factor)

    @documented
    def best_schedule(
        self,
        steps: int,
        *,
        max_lr: float | None = None,
        warmup: Steps | None = None,
        size: float | None = None,
        batch_size: float | None = None,
    ) -> Plan:
        """The falling schedule with the least predicted final loss, and the best usual shapes.

        Args:
            max_lr: The highest rate. The model cannot foresee divergence, so by default this is the
                largest that was fitted.
            warmup: How many of the steps are warm-up, or their share. By default the model's.
            batch_size: As for `predict`.

        Returns:
            A `Plan`, with the best `schedule`, its peak rate `lr` and its `loss`.
        """
        cap = self._cap(max_lr)
        scales = {"size": size, "batch_size": batch_size}
        planner = Planner(self, cap, *(self.span.scale(x, y) for x, y in scales.items()))
        found = planner.candidates(steps, self.warmup if warmup is None else warmup)
        bands = {name: np.ravel(self.band(run, **scales)) for name, run in found.items()}
        losses = {name: float(self.predict(run, **scales)[0]) for name, run in found.items()}
        ranked = {name: found[name] for name in sorted(found, key=losses.__getitem__)}
        at_cap = tuple(SAME * run.lr >= cap for run in ranked.values())
        notes = self.cautions(best := next(iter(ranked.values())), **scales)
        if at_cap[0]:
            notes += (
                f"The best peak rate lies on its cap of {cap:.4g}, so a higher one may be better, "
                f"or diverge. Fit a run with a higher peak, or raise {option('max_lr')}.",
            )
        if best.lr <= SAME * planner.min_lr:
            notes += (
                "The best peak rate is the lowest that was tried, so the true best may be lower. "
                f"Fit a run with a lower peak, or give a low {option('max_lr')}.",
            )
        if self.only_finals:
            notes += (
                "Final losses say little of a schedule's shape. To compare shapes, fit a curve "
                "too.",
            )
        if (peaks := Range(*planner.peak_range(best))).varies:
            notes += (
                f"Of the peaks tried, {planner.min_lr:.3g} to {cap:.3g}, the best lies in the peak "
                "rate's range at roughly 95%, if the model's form is right.",
            )
        low, high = np.array([bands[name] for name in ranked]).T
        return Plan(
            ranked,
            np.sort(list(losses.values())),
            low,
            high,
            at_cap,
            (peaks.low, peaks.high),
            planner.size if self.span.size else None,
            planner.batch_size if self.span.batch_size else None,
            (*notes, *KEY),
        )

    @documented
    def best_run(
        self,
        *,
        samples: float | None = None,
        compute: float | None = None,
        max_lr: float | None = None,
        warmup: Steps | None = None,
        size: float | None = None,
        batch_size: float | None = None,
    ) -> Plan:
        """The best batch size, peak rate and schedule for a budget, and for compute the best size.

        Args:
            samples: The budget as batch size × steps.
            compute: Or the budget as size × batch size × steps.
            max_lr: As for `best_schedule`.
            warmup: As for `best_schedule`.
            size: The model's size. With `compute`, by default the best of those that see as many
                samples for their size as some fitted run did.
            batch_size: By default the best, from the smallest fitted to four times the largest.

        Returns:
            A `Plan`, with the `size`, the `batch_size`, the best `schedule` and its `loss`.
        """
        if (samples is None) == (compute is None):
            raise SpectralError(f"Give either {option('samples')} or {option('compute')}.")
        name, amount = ("samples", samples) if compute is None else ("compute", compute)
        given = {"size": size, "batch_size": batch_size}
        budget = Budget(self, checks.real(name, amount, low=TINY), compute is not None, given)
        best = budget.best(self._cap(max_lr), self.warmup if warmup is None else warmup)
        known = {x: y for x, y in best.items() if getattr(self.span, x)}
        plan = self.best_schedule(budget.steps(**best), max_lr=max_lr, warmup=warmup, **known)
        return replace(plan, notes=(*budget.on_limits(best), *plan.notes))

    @documented
    def known_from(self, schedule: Schedule) -> int:
        """The first step of a run that the fit can speak for.

        Returns:
            The earliest fitted step, or the end of the schedule's warm-up if that is later.
        """
        return cautions.known_from(self, checked_schedule(schedule))

    @documented
    def cautions(
        self,
        schedule: Schedule,
        at: ArrayLike | None = None,
        *,
        size: float | None = None,
        batch_size: float | None = None,
    ) -> tuple[str, ...]:
        """Where a run lies outside what the fitted ones show.

        Args:
            at: The numbers of steps after which the loss is wanted, by default the last alone.
            batch_size: As for `predict`.

        Returns:
            A sentence for each reason, if there is any.
        """
        return tuple(cautions.cautions(self, self._query(schedule, at, size, batch_size)))

    @documented
    def quadratic(
        self, lr: float | None = None, *, size: float | None = None, batch_size: float | None = None
    ) -> Quadratic:
        """The model as a problem and a method, for use with `risk` and its relatives.

        Args:
            lr: The highest rate that it is to serve, by default twice the largest that was fitted.
            batch_size: As for `predict`.

        Returns:
            The `problem` and the `method`. Their risk under `acting(schedule)`, plus `floor`, is
            the loss. Under the schedule itself, it is that of weights whose norm stays the same.
        """
        law = LossLaw(self.units, 0 if lr is None else checks.real("lr", lr, low=0))
        sizes = np.array([self.span.scale("size", size) / self.units.size])
        batches = np.array([self.span.scale("batch_size", batch_size) / self.units.batch_size])
        floor = float(law.floor(self.values, sizes)[0])
        return Quadratic(law.problem(self.values, sizes, batches), law.method(self.values), floor)

    @documented
    def acting(self, schedule: Schedule) -> Schedule:
        """The rates that act: the schedule's, over the modelled norm of the weights.

        Returns:
            A `Schedule` in some hundreds of stages.
        """
        schedule = checked_schedule(schedule)
        end = np.array([float(schedule.steps)])
        return LossLaw(self.units, schedule.lr).acting_schedule(self.values, schedule, end)[0]

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, whole or not at all.

        Args:
            path: The file to write.
        """
        storage.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved model.

        Args:
            path: A file that `save` wrote, in this release or an earlier one.

        Returns:
            The `LossModel`.
        """
        return storage.load(cls, path)

    def _cap(self, max_lr: float | None) -> float:
        return self.span.lr.high if max_lr is None else checks.real("max_lr", max_lr, low=TINY)

    def _query(
        self, schedule: Schedule, at: ArrayLike | None, size: float | None, batch_size: float | None
    ) -> Query:
        schedule = checked_schedule(schedule)
        given = checks.as_list(schedule.steps if at is None else at, limits.LISTED_RATES + 1)
        steps = checked_steps("the steps `at`", given, schedule)
        scales = self.span.scale("size", size), self.span.scale("batch_size", batch_size)
        return Query(schedule, steps, *scales)


def _parts(query: Query) -> list[Query]:
    """With few enough steps to compute at once."""
    parts = np.array_split(query.steps, -(-len(query.steps) // _ROWS_AT_ONCE))
    return [query._replace(steps=steps) for steps in parts]
