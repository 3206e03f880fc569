"""One step of an update, run on the moments of its state."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from spectral.adaptive.variables import Known, Random, refuse, value_of
from spectral.arrays import COMPLEX_STEP, Array, Floats
from spectral.budget import TINY
from spectral.model.methods import UpdateRule
from spectral.model.states import entries_of, packed

_CERTAIN = 10
"""Past this, erf is ±1 in floats."""

Gradient = Callable[[Array, Array, Array], tuple[Array, Array, Array]]
"""From the point's form, its variance and its covariances with the sources, to the gradient's."""


class Settings(NamedTuple):
    """Of one step."""

    lr: float | Known
    arguments: Mapping[str, Any]
    batch_size: float
    kept: float
    """The share of itself that an average keeps."""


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
        by_batch = step.signed is not None or (step.summed and Known not in kinds)
        return cls(rule, tuple(kind is Random for kind in kinds), by_batch, not step.closed)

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
        kurtosis: float | Floats | None = None,
    ) -> None:
        """With the noise's `kurtosis`, each square gets an imaginary part: how far it strays."""
        self.means, self.counts, self.kurtosis = means, counts, kurtosis
        self._gradient, self.place = gradient, len(means)
        kind = means.dtype if kurtosis is None else complex
        self.covariance = np.zeros((self.place + 2, self.place + 2, *means.shape[1:]), kind)
        self.covariance[: self.place, : self.place] = covariance
        self.taken: Random | None = None
        self.signed: Random | None = None
        self.closed = self.summed = False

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

    def taken_by(self, shape: Shape, known: Array, settings: Settings) -> tuple[Array, list[Array]]:
        """The next random entries' forms, with any average last, and the next known entries."""
        sources, others = list(map(self.source, range(self.place), self.means)), iter(known)
        randoms = iter(sources)
        state = [next(randoms) if x else Known(next(others), self) for x in shape.random]
        entries = self.run(shape.rule, state, settings.lr, settings.arguments)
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
        self.closed, steady = True, left.form[0] * right.form[0]
        varying = (right.form[1:] * self._with_sources(left)).sum(axis=0)
        if self.kurtosis is not None:
            strays = np.sqrt(np.abs((self.kurtosis - 1) * varying**2 + 4 * steady * varying))
            varying = varying + 1j * COMPLEX_STEP * strays
        return np.asarray(steady + varying)

    def sign(self, value: Random) -> Random:
        """Its best linear fit for a Gaussian, by Stein's lemma, and noise for the rest."""
        from scipy.special import erf

        if self.taken is None or value.root is not self.taken.root or self.signed is not None:
            refuse("takes a sign of something other than the gradient, or takes two")
        self.closed = True
        variance = (value.form[1:] * self._with_sources(value)).sum(axis=0) + TINY
        ratio = value.form[0] / np.sqrt(2 * variance)
        mean = erf(
            ratio := np.where(np.abs(ratio) < _CERTAIN, ratio, _CERTAIN * np.sign(ratio.real))
        )
        slope = np.exp(-(ratio**2)) * math.sqrt(2 / math.pi)
        self.covariance[-1, -1] = 1 - mean**2 - slope**2
        self.signed = self.source(self.place + 1, mean)
        self.signed.form[1:] += value.form[1:] * (slope / np.sqrt(variance))
        return self.signed

    def total(self, values: Array) -> Array:
        """A derivative by a complex step leaves it out, and so stays within each coordinate."""
        self.summed, total = True, (values.real @ self.counts)[..., None]
        if self.kurtosis is None:
            return np.asarray(total)
        strays = np.sqrt(np.abs((values.imag / COMPLEX_STEP) ** 2 @ self.counts))
        return np.asarray(total + 1j * COMPLEX_STEP * strays[..., None])

    def strays(self, forms: Array) -> Floats:
        """How far this step's square alone moves the iterate's step, as a share of that."""
        assert self.kurtosis is not None
        push = forms[0, 1 + self.place]
        moved = np.abs(push.imag / COMPLEX_STEP) / (np.abs(push.real) + TINY)
        return np.asarray(moved * np.sqrt(self.kurtosis - 1))

    def _with_sources(self, value: Random) -> Array:
        return np.asarray((self.covariance * value.form[1:]).sum(axis=1))
