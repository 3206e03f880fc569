"""The search over a run's other numbers, with the rate tuned at each of their settings."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from spectral.analysis.gap_bounds import convex_bounds
from spectral.analysis.rate_search import RateSearch
from spectral.analysis.run_coordinates import Count
from spectral.analysis.search import UNUSABLE, LineSearch, Probe
from spectral.analysis.search_scale import Coordinate
from spectral.arrays import Floats
from spectral.budget import NEGLIGIBLE, TINY
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError

_FEW_RATES, MANY_RATES, MOST_RATES = 50, 400, 5000
"""Rates to try: for a setting that cannot win, before a scan is cheaper, and in all."""
_TOLERANCE, COMPARED = 1e-6, 1e-4
"""Of a valley's bottom, and of each risk. Its error is then usually far under that bound."""
_FIRST_SETTINGS, _MOST_SETTINGS = 7, 60
"""Of one parameter. Each costs a search of the rate."""
_ROUNDS, _WORTH_A_ROUND = 4, 2e-3
"""Parameters take turns until a round gains less than a search of the rate resolves."""
_NEIGHBOURS, _COARSE = 3, 0.1
"""Counts to try on each side, since rounding makes the risk jagged. One that differs by this much
on its scale has the other numbers tuned anew."""

Settings = tuple[float, ...]
"""A point on each coordinate."""


class Survey:
    """`pace` and `least` are those of the best run that is known, if there is one."""

    def __init__(
        self,
        setup: Setup,
        coordinates: Sequence[Coordinate],
        rates_of: Callable[[Setup], RateSearch],
        pace: float | None,
        least: float,
    ) -> None:
        self.setup, self.coordinates = setup.changed(tolerance=COMPARED), coordinates
        self.rates_of, self.pace, self.least = rates_of, pace, least
        self.learnt = NEGLIGIBLE * setup.problem.spectrum.risk_scale
        self.lines: dict[Settings, RateSearch] = {}

    def best(self) -> RateSearch | None:
        """Each coordinate is searched over its whole range. Several are then moved together."""
        given = tuple(coordinate.point_in(self.setup) for coordinate in self.coordinates)
        if not given:
            self._sample(given)
        elif len(given) == 1:
            self._sweep(0, given)
        else:
            for settings in given, *self._scattered():
                self._sample(settings)
            self._alternate()
        while self.lines and self._step_aside():
            pass
        return self.lines[self._best_settings] if self.lines else None

    @property
    def _best_settings(self) -> Settings:
        """Of those that tie but for rounding, the first."""
        least = min(rates.least for rates in self.lines.values()) * (1 + 1e-11)
        return next(settings for settings, rates in self.lines.items() if rates.least <= least)

    def _scattered(self) -> list[Settings]:
        """Spread evenly, since one parameter may hide what another can do."""
        count = len(self.coordinates)
        shares = np.outer(np.arange(1, 8 * count), 2 ** (np.arange(1, count + 1) / (count + 1))) % 1
        return list(map(tuple, (shares * [x.end for x in self.coordinates]).tolist()))

    def _alternate(self) -> None:
        for _ in range(_ROUNDS if self.lines else 0):
            self._descend(self._best_settings, range(len(self.coordinates)))
            before = self.least
            for index in range(len(self.coordinates)):
                self._sweep(index, self._best_settings)
            if self.least >= before * (1 - _WORTH_A_ROUND) or self.least <= self.learnt:
                return

    def _sweep(self, index: int, through: Settings) -> None:
        def sample(point: float) -> Probe:
            return self._sample(_moved(through, index, point))

        def budget(least: float) -> int:
            return _MOST_SETTINGS if least > self.learnt and self._rates_run < enough else 0

        if not (end := self.coordinates[index].end):  # a range of one value
            sample(0)
            return
        line = LineSearch(sample, end, 0, convex_bounds, _grain)
        for point in np.linspace(0, end, _FIRST_SETTINGS):
            line(point)
        if self.lines and (len(through) > 1 or line.least > self.least):
            line(through[index])
        enough = self._rates_run + MOST_RATES
        line.explore(budget)
        line.polish(_TOLERANCE, patience=2)

    def _step_aside(self) -> bool:
        """Whether a count near the best is better. A search on a scale sees only their stairs."""
        before = self.lines[self._best_settings].least
        for index, count in enumerate(self.coordinates):
            if not isinstance(count, Count):
                continue
            best = self._best_settings
            others = [other for other in range(len(best)) if other != index]
            for places in range(-_NEIGHBOURS, _NEIGHBOURS + 1):
                point = count.beside(self.lines[best].setup, places)
                self._sample(settings := _moved(best, index, point))
                if others and abs(places) == 1 and abs(point - best[index]) > _COARSE:
                    self._descend(settings, others)
        return self.learnt < self.lines[self._best_settings].least < before * (1 - COMPARED)

    def _descend(self, settings: Settings, free: Sequence[int]) -> None:
        """To the bottom of the valley there, in the rate and these coordinates at once."""
        from scipy.optimize import minimize

        ends = [self.coordinates[index].end for index in free]

        def settings_at(point: Floats) -> Settings:
            moved = dict(zip(free, np.clip(point[1:], ends, 0).tolist(), strict=True))
            return tuple(moved.get(index, x) for index, x in enumerate(settings))

        def log_risk(point: Floats) -> float:
            with suppress(SpectralError):
                return math.log(
                    max(self.rates_of(self._setup_at(settings_at(point)))(point[0]).value, TINY)
                )
            return UNUSABLE

        start = np.array([self._pace_near(settings), *(settings[index] for index in free)])
        inward = np.where(start < np.r_[-np.inf, ends] / 2, 0.4, -0.4)
        options: Any = {
            "initial_simplex": [start, *(start + np.diag(inward))],
            "xatol": np.inf,
            "fatol": _TOLERANCE,
            "maxfev": 150 * len(start),
        }
        result = minimize(log_risk, start, method="Nelder-Mead", options=options)
        self._sample(settings_at(result.x), result.x[0])

    @property
    def _rates_run(self) -> int:
        return sum(len(rates.samples) for rates in self.lines.values())

    def _setup_at(self, settings: Settings) -> Setup:
        setup = self.setup
        for coordinate, point in zip(self.coordinates, settings, strict=True):
            setup = coordinate.applied(setup, point)
        return setup

    def _pace_near(self, settings: Settings) -> float:
        return self.lines[min(self.lines, key=lambda x: math.dist(x, settings))].best

    def _sample(self, settings: Settings, pace: float | None = None) -> Probe:
        try:
            setup = self._setup_at(settings)
            # Many points round to one count, which is searched once.
            placed = zip(self.coordinates, settings, strict=True)
            settings = tuple(x.point_in(setup) if isinstance(x, Count) else p for x, p in placed)
            if (known := self.lines.get(settings)) is None or pace is not None:
                if pace is None and self.lines:
                    pace = self._pace_near(settings)
                found = self._searched(self.rates_of(setup), pace)
                self.lines[settings] = known if known and known.least < found.least else found
        except SpectralError:  # no rate is stable, or none can be run
            return Probe(math.inf, 0, least_near=math.inf)
        rates = self.lines[settings]
        near = max(rates.floor / (10 if rates.oscillates else 2), rates.least * rates.dip)
        return Probe(rates.least, 0, least_near=near)

    def _searched(self, rates: RateSearch, pace: float | None) -> RateSearch:
        """Only as far as it takes to compare this setting with the others."""
        rates.spread(next(x for x in (pace, self.pace, rates.high / 2) if x is not None), 1)

        def budget(least: float) -> int:
            may_win = least * max(rates.dip, 1 / 30) < self.least
            return MANY_RATES if may_win and 2 * rates.floor < least else _FEW_RATES

        if max(rates.floor, rates.least * rates.dip**2) < 2 * self.least:
            if not rates.is_plain:
                rates.explore(budget)
            rates.polish(_TOLERANCE, patience=2)
        self.least = min(self.least, rates.least)
        return rates


def _moved(settings: Settings, index: int, point: float) -> Settings:
    return *settings[:index], point, *settings[index + 1 :]


def _grain(depth: Floats) -> Floats:
    """Only oscillation, which leaves such depth, gives a setting narrow valleys."""
    return np.where(depth > 0.8, 0.15, np.inf)
