"""The search for a run's best rate, and for any further coordinates around it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral import progress
from spectral.analysis.coordinates import Coordinate
from spectral.analysis.gap_bounds import convex_bounds
from spectral.analysis.rate_line import RateLine
from spectral.analysis.search import Line, Sample
from spectral.arrays import Floats
from spectral.calculator.risks import total_risk
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError

_TOLERANCE, _SURVEY_TOLERANCE = 1e-9, 1e-6
_ON_LIMIT = 1e-3
_FEW_RATES, _MANY_RATES, _MOST_RATES = 50, 400, 5000
_FIRST_SETTINGS, _MOST_SETTINGS = 7, 60
LEARNT = 1e-30
"""Under this share of the initial risk, valleys differ by little more than their rounding."""


class Found(NamedTuple):
    rates: RateLine
    settings: tuple[float, ...] = ()
    """Of the further coordinates, or none for the method as it was given."""


class Search:
    """Runs when it is made. `pace` is that of a search like this one, to start from.

    With `nearby` it finds only the bottom of the valley there.
    """

    def __init__(
        self,
        setup: Setup,
        max_lr: float | None,
        coordinates: Sequence[Coordinate] = (),
        pace: float | None = None,
        nearby: bool = False,
    ) -> None:
        if not setup.schedule.lr or not setup.problem.largest_eigenvalue:
            raise SpectralError(
                "There is nothing to tune: give a schedule with a step at a positive rate (any, as "
                "it is rescaled) and a problem with a positive eigenvalue."
            )
        self.given = setup.changed(tolerance=_TOLERANCE)
        self.max_lr, self.coordinates = max_lr, coordinates
        self.limit_name = "the edge of stability" if max_lr is None else "max_lr"
        self.learnt = LEARNT * setup.problem.spectrum.risk_scale
        self.evaluations, self.least_risk = 0, math.inf
        if nearby and pace is not None:
            rates = RateLine(self.given, max_lr, self._count)
            rates.bracket(pace, 0.1)
            self._offer(Found(rates))
        else:
            self._run(pace)
        progress.report("Tuning", 1.0)

    @property
    def pace(self) -> float:
        return self.found.rates.best

    def match_given(self) -> None:
        """Do at least as well as the schedule as it was given, unless `max_lr` forbids its rate."""
        lr = self.given.schedule.lr
        if self.max_lr is not None and lr > self.max_lr:
            return
        self.evaluations += 1
        try:
            risk = total_risk(self.given)
        except SpectralError:  # a rate that only stands for the shape need not be one that can run
            return
        if risk < self.least_risk and lr > self.found.rates.limit:
            self.max_lr, self.limit_name = lr, "the peak of the schedule as given"
            self._run(math.inf)
        if risk < self.least_risk:
            self.best_setup, self.least_risk = self.given, risk
        progress.report("Tuning", 1.0)

    def limits_met(self) -> list[str]:
        rates, settings = self.found
        notes = []
        if self.best_setup.schedule.lr > rates.limit * (1 - _ON_LIMIT):
            notes.append(f"The best rate lies on the search's limit, {self.limit_name}.")
        elif self.least_risk >= rates.initial_risks.sum() * (1 - _TOLERANCE):
            notes.append("The best rate lies on the search's lower limit: not moving is as good.")
        for coordinate, setting in zip(self.coordinates, settings, strict=False):
            notes += [
                f"The best {coordinate.name} lies on the search's limit, {coordinate.words(end)}."
                for end in (0, coordinate.end)
                if abs(setting - end) < _ON_LIMIT
            ]
        return notes

    def omissions(self) -> list[str]:
        notes = []
        if len(self.found.rates.samples) >= _MOST_RATES:
            notes.append(f"The search ended at its limit of {_MOST_RATES:,} rates.")
        if refusals := self.found.rates.refusals:
            notes.append(f"{len(refusals)} rates were left out. {refusals[0]}")
        return notes

    def _run(self, pace: float | None) -> None:
        rates = RateLine(self.given, self.max_lr, self._count)
        rates.spread(*((rates.high / 2, 1.5) if pace is None else (pace, 0.5)))
        self._finish(Found(rates))
        if self.coordinates:
            self.least_surveyed = self.least_risk
            loose = self.given.changed(tolerance=_SURVEY_TOLERANCE)
            self._finish(self._survey(loose, self.coordinates, self.pace))

    def _finish(self, found: Found) -> None:
        rates = found.rates
        rates.explore(lambda _: _MANY_RATES)
        if len(rates.samples) >= _MANY_RATES:
            rates.polish(_TOLERANCE, patience=3)  # the bottom of one valley may be zero
            rates.explore(lambda least: _MOST_RATES if least > self.learnt else 0)
        self._offer(found)

    def _offer(self, found: Found) -> None:
        """Polish the best of these rates, and keep it if it is the best run so far."""
        rates = found.rates
        rates.polish(_TOLERANCE / 10, patience=3)
        if rates.least <= self.least_risk * (1 + _TOLERANCE):
            self.found, self.least_risk = found, rates.least
            self.best_setup = rates.setup_at(rates.best)

    def _survey(self, setup: Setup, coordinates: Sequence[Coordinate], pace: float) -> Found:
        """The best along the first coordinate, with the others and the rate tuned at each point."""
        if not coordinates:
            return Found(self._surveyed_rates(setup, pace))
        coordinate, *others = coordinates
        found: dict[float, Found] = {}

        def least_at(point: float) -> Sample:
            alike = found[min(found, key=lambda p: abs(p - point))].rates.best if found else pace
            rates, settings = self._survey(coordinate.applied(setup, point), others, alike)
            found[point] = Found(rates, (point, *settings))
            return Sample(rates.least, 0, least_near=rates.floor / (10 if rates.rings else 2))

        first, last = 0, coordinate.end
        line = Line(least_at, min(first, last), max(first, last), convex_bounds, _setting_grain)
        for point in np.linspace(first, last, _FIRST_SETTINGS):
            line(point)
        enough = self.evaluations + _MOST_RATES
        line.explore(
            lambda least: _MOST_SETTINGS if least > self.learnt and self.evaluations < enough else 0
        )
        line.polish(_SURVEY_TOLERANCE, patience=2)
        return found[line.best]

    def _surveyed_rates(self, setup: Setup, pace: float) -> RateLine:
        """Searched only as far as it takes to compare this setting with the others."""
        rates = RateLine(setup, self.max_lr, self._count)
        rates.spread(pace, 1)

        def budget(least: float) -> int:
            deep = 2 * rates.floor < least < 30 * self.least_surveyed
            return _MANY_RATES if deep else _FEW_RATES

        if rates.floor < 2 * self.least_surveyed:
            if not rates.is_plain:
                rates.explore(budget)
            rates.polish(_SURVEY_TOLERANCE, patience=2)
        self.least_surveyed = min(self.least_surveyed, rates.least)
        return rates

    def _count(self) -> None:
        self.evaluations += 1
        usual = 10 ** (1 + len(self.coordinates))
        progress.report("Tuning", self.evaluations / (self.evaluations + usual))


def _setting_grain(depth: Floats) -> Floats:
    """Only ringing, which leaves such depth, gives a setting narrow valleys."""
    return np.where(depth > 0.8, 0.15, np.inf)
