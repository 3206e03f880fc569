"""The search for a proof: ever deeper, and with ever more time for z3 and for subdivision."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from spectral.theory.elementary import TRANSCENDENTAL, parts
from spectral.theory.intervals import Singular
from spectral.theory.prover import calculus, cases, facts
from spectral.theory.prover.goals import Goal, Point
from spectral.theory.prover.sampling import looks_false, sampled
from spectral.theory.prover.signs import OutOfTime, holds
from spectral.theory.prover.steps import Inapplicable
from spectral.theory.prover.subdivision import Subdivision

Rule = Callable[[Goal], cases.Ways]

_BY_CASES = (cases.over_the_reals, cases.by_faces, cases.by_branches)
_TIDYING = (cases.by_factors, cases.without_idle_variables)
"""The first rule of these two lists that applies is followed, at no cost in depth."""
_EXPLORING = (calculus.by_substitution, calculus.by_logarithms, calculus.by_derivatives)
_FIRST_SECONDS = 0.05
_FACTS_DEPTH = 3
"""At which z3 is asked about a transcendental goal as a whole, if its cases are still open."""
_LONGEST_CHAIN = 100


@dataclass
class Attempt:
    """What has been tried on one goal."""

    goal: Goal
    proved: bool = False
    hopeless: bool = False
    """No more time would prove it."""
    depth: int = -1
    asking: bool = True
    """z3 has given no answer yet."""
    model: Point | None = None
    subdivision: Subdivision | None = None
    simpler: list[list[Goal]] | None = None
    explored: list[list[Goal]] | None = None


@dataclass
class Search:
    deadline: float
    _attempts: dict[Goal, Attempt] = field(default_factory=dict)
    _chain: int = 0

    @property
    def boxes(self) -> int:
        return sum(x.subdivision.boxes for x in self._attempts.values() if x.subdivision)

    def parts_of(self, goal: Goal) -> list[Goal]:
        """The goals so far whose regions were split off this one's, and hold the cut."""
        whole = {formula for formula, _ in goal.region.constraints}
        return [
            other
            for other, attempt in self._attempts.items()
            if other.variables == goal.variables
            and not attempt.proved
            and any(not strict and f not in whole for f, strict in other.region.constraints)
        ]

    def attempt(self, goal: Goal) -> Attempt:
        if goal not in self._attempts:
            plain = (goal.formula, True) in goal.region.constraints or goal.region.is_empty
            self._attempts[goal] = Attempt(goal, plain, not plain and looks_false(goal))
        return self._attempts[goal]

    def proves(self, goal: Goal, depth: int) -> bool:
        """With at most this many exploring steps in a row. Raises `OutOfTime`."""
        attempt = self.attempt(goal)
        while not (attempt.proved or attempt.hopeless) and attempt.depth < depth:
            if self._chain >= _LONGEST_CHAIN:
                break
            self._left(0)
            attempt.depth += 1  # first, so that a circle ends here
            self._chain += 1
            try:
                attempt.proved |= self._deepen(attempt)
            finally:
                self._chain -= 1
        return attempt.proved

    def directly(self, attempt: Attempt, seconds: float) -> bool:
        """By subdivision or by z3, with this long for each."""
        attempt.subdivision = attempt.subdivision or Subdivision(attempt.goal)
        attempt.proved |= attempt.subdivision.proves(self._left(seconds), self.deadline)
        return attempt.proved or self._by_z3(attempt, seconds)

    def _deepen(self, attempt: Attempt) -> bool:
        goal, depth = attempt.goal, attempt.depth
        if attempt.simpler is None:
            if holds(goal.formula, goal.box, goal.strict, 0, self.deadline):
                return True
            split = self._first(_BY_CASES, goal)
            if not (split and _needs_calculus(goal)) and self._by_z3(attempt, _FIRST_SECONDS):
                return True
            attempt.simpler = split or self._first(_TIDYING, goal)
        simpler = self._open(attempt.simpler)[:1]
        if simpler and self._follows(simpler[0], depth):
            return True
        if depth == _FACTS_DEPTH and self._by_z3(attempt, _FIRST_SECONDS):
            return True
        if depth == 0 or attempt.hopeless:
            return False
        if attempt.explored is None:
            ways = chain(*(self._ways(rule, goal) for rule in self._rules(attempt)))
            attempt.explored = list({frozenset(way): way for way in ways}.values())
        # The likelier ways come first, and are followed deeper.
        for rank, way in enumerate(self._open(attempt.explored)[:depth], 1):
            if self._follows(way, depth - rank):
                return True
        # Boxes are slow in several variables, so there the rules have a head start.
        early = depth <= 2 * len(goal.variables) and self._open(attempt.explored)
        if early or self._open(attempt.simpler):
            return False
        if self.directly(attempt, seconds_at(depth)):
            return True
        stuck = attempt.subdivision and attempt.subdivision.stuck_at is not None
        attempt.hopeless |= bool(stuck) and not (attempt.asking or self._open(attempt.explored))
        return False

    @staticmethod
    def _rules(attempt: Attempt) -> tuple[Rule, ...]:
        goal = attempt.goal
        if any(x.is_integer for x in goal.variables):
            return (cases.by_branching,)
        return _EXPLORING if _needs_calculus(goal) and not attempt.simpler else ()

    def _first(self, rules: tuple[Rule, ...], goal: Goal) -> list[list[Goal]]:
        return next(filter(None, (self._ways(rule, goal) for rule in rules)), [])

    def _ways(self, rule: Rule, goal: Goal) -> list[list[Goal]]:
        ways = []
        with suppress(Inapplicable):
            for way in rule(goal):
                self._left(0)
                ways.append(way)
        return ways

    def _follows(self, way: list[Goal], depth: int) -> bool:
        return all(self.proves(goal, depth) for goal in way)

    def _open(self, ways: list[list[Goal]]) -> list[list[Goal]]:
        return [way for way in ways if not any(self.attempt(x).hopeless for x in way)]

    def _by_z3(self, attempt: Attempt, seconds: float) -> bool:
        if not attempt.asking:
            return False
        try:
            answer = facts.ask(attempt.goal, self._left(seconds))
        except Singular:
            attempt.asking = False
            return False
        attempt.asking, attempt.model = answer.model is None, answer.model
        attempt.proved |= bool(answer)
        attempt.hopeless |= answer.verdict == "refuted"
        return bool(answer)

    def _left(self, seconds: float) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return min(seconds, left)


def seconds_at(depth: int) -> float:
    """For z3 or subdivision on one goal."""
    return float(_FIRST_SECONDS * 2 ** min(depth / 2 - 1, 30))


def _needs_calculus(goal: Goal) -> bool:
    """It is not algebraic, and there are samples to steer by."""
    terms = (x for x in parts(goal.formula) if x.func in TRANSCENDENTAL)
    return any(x.free_symbols for x in terms) and sampled(goal).count > 0
