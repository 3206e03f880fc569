"""The search for a run's best rate, and for any further coordinates around it."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

from spectral import progress
from spectral.analysis.closure_line import ClosureLine
from spectral.analysis.guide import follow, guide_for, has_one_valley, least_risk_of
from spectral.analysis.rate_line import PLACEHOLDER_LR, RateLine
from spectral.analysis.rate_search import RateSearch
from spectral.analysis.run_coordinates import Choice
from spectral.analysis.search_scale import ON_LIMIT, Coordinate
from spectral.analysis.survey import COMPARED, MANY_RATES, MOST_RATES, Survey
from spectral.budget import NEGLIGIBLE
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError

_TOLERANCE = 1e-9
"""Enough to compare runs. Only the best is computed in full."""
_LITTLE_ROOM, _SOME_RATES = 3e-2, 100
"""Where no valley can gain this share, more rates than these are not worth their time."""


class RunSearch:
    """Runs when it is made. `pace` is that of a search like this one, to start from.

    With `nearby` it finds only the bottom of the valley there. It looks for no other valley once
    it has a risk that is low `enough`. `line` says what is minimised, here called the risk.
    """

    def __init__(
        self,
        setup: Setup,
        max_lr: float | None,
        coordinates: Sequence[Coordinate | Choice] = (),
        pace: float | None = None,
        nearby: bool = False,
        enough: float = 0.0,
        line: type[RateLine] = RateLine,
    ) -> None:
        if not setup.schedule.lr or not setup.problem.largest_eigenvalue:
            raise SpectralError(
                "There is nothing to tune: give a schedule with a step at a positive rate (any, as "
                "it is rescaled) and a problem with a positive eigenvalue."
            )
        for coordinate in coordinates:
            setup = coordinate.confined(setup)
        self.tolerance = min(setup.numerics.tolerance, COMPARED)
        """For the run that is reported. Any looser, and errors would pass for valleys."""
        self.precision = max(self.tolerance, _TOLERANCE)
        self.given = setup.changed(tolerance=self.precision)
        self.max_lr, self.coordinates, self.enough = max_lr, coordinates, enough
        self.line = line
        usual = "a million times the rate given" if setup.adaptive else "the edge of stability"
        self.limit_name = usual if max_lr is None else "max_lr"
        self.learnt = NEGLIGIBLE * setup.problem.spectrum.risk_scale
        self.evaluations, self.least_risk = 0, math.inf
        self.guided = False
        """Whether a cheaper model of noise has ruled out the stable rates that were not run."""
        self.found: RateSearch
        self.as_given: RateSearch | None = None
        """The rates with the parameters as they were given, if those can run."""
        if nearby and pace is not None:
            rates = self._rates(self.given)
            rates.bracket(pace, 0.1)
            self._offer(rates)
        else:
            self._run(pace)
        progress.report("Tuning", 1.0)

    @property
    def pace(self) -> float:
        return self.found.best

    def match_given(self) -> None:
        """Do at least as well as the schedule as it was given, unless `max_lr` forbids its rate."""
        lr = self.given.schedule.lr
        if lr == PLACEHOLDER_LR or (self.max_lr is not None and lr > self.max_lr):
            return
        if (rates := self.as_given) and (rates.rules_out(lr) or (self.guided and lr < rates.limit)):
            return
        try:
            if self.guided and least_risk_of(self.given) > self.least_risk:
                return
            self.evaluations += 1
            risk = self.line.value_of(self.given)
        except SpectralError:  # a rate that only stands for the shape need not be one that can run
            return
        if risk < self.least_risk and lr > (self.as_given or self.found).limit:
            self.max_lr, self.limit_name = lr, "the peak of the schedule as given"
            self._run(math.inf)
        if risk < self.least_risk:
            self.best_setup, self.least_risk = self.given, risk
            self.found = self.as_given or self.found
        progress.report("Tuning", 1.0)

    def limits_met(self) -> list[str]:
        rates, notes = self.found, []
        if self.best_setup.schedule.lr > rates.limit * (1 - ON_LIMIT):
            notes.append(f"The best rate lies on the search's limit, {self.limit_name}.")
        elif note := rates.end_met:
            notes.append(note)
        for coordinate in self.coordinates:
            notes += [
                f"The best {coordinate.name} is {end}, an end of the range tried."
                for end in coordinate.ends_met(self.best_setup)
            ]
        return notes

    def omissions(self) -> list[str]:
        notes = []
        if len(self.found.samples) >= MOST_RATES:
            notes.append(f"The search ended at its limit of {MOST_RATES:,} rates.")
        if refusals := self.found.refusals:
            notes.append(f"{len(refusals)} of the rates could not be run. {refusals[0]}")
        return notes

    def _run(self, pace: float | None) -> None:
        try:
            rates = self._rates(self.given)
            self.guided = self._guided(rates, pace)
            if not self.guided:
                _spread(rates, rates.best if rates.samples else pace)
        except SpectralError as error:
            if not self.coordinates:
                raise
            refusal = error  # other values of the parameters may do
        else:
            if self.guided:
                self._keep(rates)
            else:
                self._finish(rates, thoroughly=not self.coordinates)
            self.as_given, pace = rates, self.pace
        if self.coordinates:
            if found := self._surveyed(pace):
                self._finish(found)
            if self.least_risk == math.inf:
                raise refusal
            if self.found is not found and not self.guided:
                self._finish(self.found)

    def _surveyed(self, pace: float | None) -> RateSearch | None:
        """The rates at the best of the other settings, from a survey for each named choice."""
        numbers = [x for x in self.coordinates if isinstance(x, Coordinate)]
        choices = [x for x in self.coordinates if isinstance(x, Choice)]

        def rates_of(values: tuple[str, ...], setup: Setup) -> RateSearch:
            for choice, value in zip(choices, values, strict=True):
                setup = choice.applied(setup, value)
            return self._rates(setup)

        surveys = (
            Survey(self.given, numbers, partial(rates_of, values), pace, self.least_risk).best()
            for values in product(*(choice.values for choice in choices))
        )
        return min(filter(None, surveys), key=lambda rates: rates.least, default=None)

    def _guided(self, rates: RateSearch, pace: float | None) -> bool:
        """Whether a cheaper model of noise has led to the best of these rates."""
        if type(rates) is not RateLine or not (cheaper := guide_for(rates.setup)):
            return False
        guide = RateLine(cheaper, rates.limit)
        try:
            _spread(guide, pace)
            guide.explore(lambda _: _SOME_RATES)
            self._polish(guide)
            trusted = (
                len(guide.samples) < _SOME_RATES and not guide.refusals and has_one_valley(guide)
            )
            return trusted and follow(guide, rates, self.precision)
        except SpectralError:  # the true run may still be possible
            return False

    def _rates(self, setup: Setup) -> RateSearch:
        if setup.adaptive:
            return ClosureLine(setup, self.max_lr, self._count, self.line.value_of)
        return self.line(setup, self.max_lr, self._count)

    def _finish(self, rates: RateSearch, thoroughly: bool = True) -> None:
        def budget(most: int, enough: float, least: float) -> int:
            if least <= enough:
                return 0
            # Spikes of an oscillating variance never fit, but only the bias has deep valleys.
            return most if rates.floor < least * (1 - _LITTLE_ROOM) else _SOME_RATES

        rates.explore(partial(budget, MANY_RATES, self.enough))
        if thoroughly and len(rates.samples) >= MANY_RATES:
            rates.polish(self.precision, patience=3)  # the bottom of one valley may be zero
            if not rates.scan():
                rates.explore(partial(budget, MOST_RATES, self.learnt))
        self._offer(rates)

    def _offer(self, rates: RateSearch) -> None:
        """Polish the best of these rates, and keep it if it is the best run so far."""
        self._polish(rates)
        self._keep(rates)

    def _polish(self, rates: RateSearch) -> None:
        rates.polish(self.precision / 10, patience=3, wanted=self.enough or math.inf)

    def _keep(self, rates: RateSearch) -> None:
        setup, least = rates.setup_at(rates.best), rates.least
        if setup.numerics.tolerance > self.precision and not setup.adaptive:
            self._count()
            least = self.line.value_of(setup.changed(tolerance=self.precision))
        if least <= self.least_risk * (1 + self.precision):
            self.found, self.best_setup, self.least_risk = rates, setup, least

    def _count(self) -> None:
        self.evaluations += 1
        usual = 10 ** (1 + len(self.coordinates))
        progress.report("Tuning", self.evaluations / (self.evaluations + usual))


def _spread(rates: RateSearch, pace: float | None) -> None:
    rates.spread(*((rates.high / 2, 1.5) if pace is None else (pace, 0.5)))
