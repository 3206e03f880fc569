"""One step of an update, run on the moments of its state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spectral.adaptive import signs
from spectral.adaptive.variables import Known, Random, refuse, value_of
from spectral.arrays import Array, Flags, Floats
from spectral.budget import TINY
from spectral.model.grouped import by_coordinate
from spectral.model.methods import UpdateRule
from spectral.model.states import entries_of, packed

Gradient = Callable[[Array, Array, Array], tuple[Array, Array, Array]]
"""From the point's form, its variance and its covariances with the sources, to the gradient's."""


class Settings(NamedTuple):
    """Of one step."""

    lr: float
    arguments: Mapping[str, Any]
    batch_size: float
    kept: float
    """The share of itself that an average keeps."""
    inflation: float = 1.0
    """A factor on each square, to see how the step responds."""


class Shape(NamedTuple):
    """What an update's state holds, and what it does with gradients."""

    rule: UpdateRule
    random: tuple[bool, ...]
    """For each entry of the state, whether it is random or known."""
    by_batch: bool = False
    """Whether its step depends on how large this batch's errors are: by a sign, or by a norm that
    is not pooled with earlier ones."""
    linear: bool = False
    """Whether the closure has no part in it."""
    signed: bool = False
    pooled: bool = False
    """Whether it takes a sign, and whether all its squares are summed over the coordinates."""

    @classmethod
    def of(cls, rule: UpdateRule, arguments: Mapping[str, Any]) -> "Shape":
        """An entry is random if it starts so, or once a step has made it so."""
        kinds = [type(x) for x in _started(rule)]
        for _ in range(len(kinds) + 1):
            step = _trial(kinds.count(Random))
            randoms = map(step.source, range(step.place), step.means)
            # One that is still a plain number may yet gather gradients, or their squares.
            state = [
                next(randoms)
                if kind is Random
                else Known(step.means[0], step)
                if kind is Known
                else x
                for kind, x in zip(kinds, _started(rule), strict=True)
            ]
            with np.errstate(all="ignore"):
                found = map(type, step.run(rule, state, 1.0, arguments))
            pairs = list(zip(kinds, found, strict=True))
            if any({Random, Known} == set(pair) for pair in pairs):
                refuse("keeps a square and a gradient in the same entry of its state")
            kinds = [new if new in (Random, Known) else old for old, new in pairs]
        signed, random = step.ratio is not None, tuple(kind is Random for kind in kinds)
        by_batch = signed or (step.sums > 0 and Known not in kinds)
        linear, pooled = not (signed or step.squares), 0 < step.squares <= step.sums
        return cls(rule, random, by_batch, linear, signed, pooled)

    def first(self, size: int) -> tuple[Floats, Floats]:
        """Each random entry's factor on the first iterate, and the known entries by coordinate."""
        entries = list(zip(_started(self.rule), self.random, strict=True))
        if any(random and not isinstance(x, Random) and x for x, random in entries):
            refuse("starts a buffer of gradients at a constant other than 0")
        factors = [
            x.form[0].item() if isinstance(x, Random) else 0 for x, random in entries if random
        ]
        return np.array(factors), np.outer(
            [x for x, random in entries if not random], np.ones(size)
        )


def _trial(count: int) -> "Step":
    """A step of one coordinate, for so many random entries."""
    one = np.ones((1, 1))
    return Step(np.ones((count, 1, 1)), one[0], one[0], lambda *given: (one, one, given[2]))


def _started(rule: UpdateRule) -> list[Any]:
    start = rule.start(_trial(1).source(0, np.ones(1)))
    return entries_of(start, start)


class Step:
    """A `Closure`. Its sources are the random entries, then the gradient, then a sign's own noise.

    Arrays are [..., case, coordinate]. `covariance` is that of the sources within each coordinate.
    """

    def __init__(
        self,
        means: Array,
        covariance: Array,
        counts: Floats,
        gradient: Gradient,
        shape: Callable[[], tuple[Floats | float, Floats | float]] = lambda: (0, 0),
    ) -> None:
        """`shape` gives the skew and the excess kurtosis of the gradient that was taken."""
        self.means, self.counts, self.place = means, counts, len(means)
        self._gradient, self._shape, self._inflation = gradient, shape, 1.0
        self.covariance = np.zeros((self.place + 2, self.place + 2, *means.shape[1:]), means.dtype)
        self.covariance[: self.place, : self.place] = covariance
        self.taken: Random | None = None
        self.ratio: Array | None = None
        """If the gradient's sign was taken, its mean over its deviation."""
        self.squares = self.sums = 0

    def source(self, place: int, mean: Array) -> Random:
        form = np.zeros((self.place + 3, *self.means.shape[1:]), self.covariance.dtype)
        form[0], form[1 + place] = mean, 1
        return Random(form, self, fresh=place == self.place)

    def run(
        self, rule: UpdateRule, state: list[Any], lr: float | Known, arguments: Mapping[str, Any]
    ) -> list[Any]:
        """From the entries of a state to those of the next."""
        start = rule.start(state[0])
        entries = entries_of(
            rule.update(packed(state, start), self.gradient, lr, **arguments), start
        )
        if len(entries) != len(state) or self.taken is None or not isinstance(entries[0], Random):
            refuse("must call gradient once, and return as many entries as its start")
        return entries

    def taken_by(
        self, shape: Shape, known: Array, settings: Settings, intercepts: Flags | None = None
    ) -> tuple[Array, list[Array]]:
        """The next random entries' forms, with any average last, and the next known entries."""
        sources, others = list(map(self.source, range(self.place), self.means)), iter(known)
        randoms = iter(sources)
        state = [next(randoms) if x else Known(next(others), self) for x in shape.random]
        given, self._inflation = (settings.lr, settings.arguments), settings.inflation
        if intercepts is not None:
            given = by_coordinate(*given, intercepts, partial(Known, closure=self))
        entries = self.run(shape.rule, state, *given)
        pairs = list(zip(entries, shape.random, strict=True))
        forms = [
            x.form if isinstance(x, Random) else 0 * sources[0].form
            for x, random in pairs
            if random
        ]
        forms += [x.form + (1 - settings.kept) * (forms[0] - x.form) for x in randoms]
        return np.array(forms), [value_of(x) for x, random in pairs if not random]

    def gradient(self, point: Any) -> Random:
        if self.taken is not None or not isinstance(point, Random):
            refuse("must call gradient once, at a point that is linear in the state")
        shared = self._with_sources(point)
        mean, variance, shared = self._gradient(
            point.form, (point.form[1:] * shared).sum(axis=0), shared
        )
        self.covariance[self.place] = self.covariance[:, self.place] = shared
        self.covariance[self.place, self.place] = variance
        self.taken = self.source(self.place, mean)
        return self.taken

    def square(self, left: Random, right: Random) -> Array:
        if not left.fresh:
            refuse("squares a state, and not a gradient")
        self.squares += 1
        steady = left.form[0] * right.form[0]
        varying = (right.form[1:] * self._with_sources(left)).sum(axis=0)
        return np.asarray((steady + varying) * self._inflation)

    def sign(self, value: Random) -> Random:
        """Its best linear fit, and noise for the rest. A gradient that is always 0 has neither."""
        if self.taken is None or value.root is not self.taken.root or self.ratio is not None:
            refuse("takes a sign of something other than the gradient, or takes two")
        factor = np.sign(value.form[1 + self.place].real)
        mean, variance = self.taken.form[0], self.covariance[self.place, self.place]
        varies = variance.real > TINY
        deviation = np.sqrt(np.where(varies, variance, TINY))
        self.ratio, mean, slope = signs.fit(mean / deviation, *self._shape())
        self.covariance[-1, -1] = varies * (1 - mean**2 - slope**2)
        signed = self.source(self.place + 1, mean)
        signed.form[1 + self.place] = varies * slope / deviation
        return signed.scaled(Known(factor, self))

    def total(self, values: Array) -> Array:
        """A derivative by a complex step leaves it out, and so stays within each coordinate."""
        self.sums += 1
        return np.asarray(values.real @ self.counts)[..., None]

    def _with_sources(self, value: Random) -> Array:
        return np.asarray((self.covariance * value.form[1:]).sum(axis=1))
