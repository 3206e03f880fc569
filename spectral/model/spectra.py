"""A spectrum with its target: listed mode by mode, or given by a law in the index i = 1, 2, …

Here the target is the way from the start to the optimum. A mode's signal is λ·target², twice its
initial risk.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.weights import (
    COUNT,
    NOISE,
    SIGNAL,
    TEST_COUNT,
    TEST_NOISE,
    TEST_SIGNAL,
    Weight,
    other_weights,
)

LAST_INDEX = 10**300
"""How far into an infinite law floats can follow."""
_UNDERFLOW = 745
"""e to minus more than this is zero in floats."""

Test = Callable[[Any, Any], Any]
"""A condition on (eigenvalue, signal)."""


@dataclass(frozen=True, eq=False)
class Listed:
    eigenvalues: Floats
    target: Floats
    weights: Floats
    offsets: Floats | None = None
    """[2, mode]: the first error and the optimum, in units of the target. None is (−1, 1)."""
    noise: Floats | None = None
    test: Floats | None = None
    """The eigenvalues of the additive noise and of the test loss, if they have their own."""

    @property
    def size(self) -> int:
        return len(self.eigenvalues)

    @property
    def signals(self) -> Floats:
        return self.eigenvalues * self.target * self.target

    def named_weights(self) -> dict[Weight, Floats]:
        named = {SIGNAL: self.signals * self.weights, COUNT: self.weights}
        if self.noise is None and self.test is None:
            return named
        others = other_weights(self.eigenvalues, self.target**2, self.noise, self.test)
        return named | {name: x * self.weights for name, x in others.items()}

    @cached_property
    def largest_eigenvalue(self) -> float:
        """Of the modes that count."""
        return float(self._counted.max(initial=0))

    @cached_property
    def smallest_eigenvalue(self) -> float:
        """Of those that count and are not zero."""
        counted, largest = self._counted, self.largest_eigenvalue
        return float(counted.min(initial=largest) or counted[counted > 0].min(initial=largest))

    @property
    def _counted(self) -> Floats:
        return self.eigenvalues if self.weights.all() else self.eigenvalues[self.weights > 0]

    @cached_property
    def risk_scale(self) -> float:
        """The initial risk."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.sum(self.signals * self.weights) / 2)

    @cached_property
    def test_scale(self) -> float:
        """The initial test loss, or 0 if there is none."""
        with np.errstate(over="ignore", invalid="ignore"):
            return 0.0 if self.test is None else float(self.named_weights()[TEST_SIGNAL].sum() / 2)

    def listed(self) -> Self:
        return self

    def part(self, start: int, stop: int) -> "Listed":
        return self.select(slice(start, stop))

    def select(self, index: Any) -> "Listed":
        offsets = None if self.offsets is None else self.offsets[:, index]
        own = self.eigenvalues[index], self.target[index], self.weights[index]
        noise, test = (None if x is None else x[index] for x in (self.noise, self.test))
        return Listed(*own, offsets, noise, test)

    def split(self, test: Test) -> tuple["Listed", "Listed"]:
        """The modes that pass, and the others."""
        passes = test(self.eigenvalues, self.signals)
        return self.select(passes), self.select(~passes)


class Remainder(NamedTuple):
    """Σ weight·(λ_i/λ_n)^order over all modes past index n, with a bound on its relative error."""

    total: float
    error: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Law(ABC):
    """The modes start < i ≤ stop. Its formulas are monotone, and take real indices and balls."""

    stop: Any
    start: int = 0
    scale: float = 1.0
    """A factor on the whole target."""
    power: float = 1.0
    """A preconditioner raises the eigenvalues to this, and leaves the signals."""
    noise: float | None = None
    test: float | None = None
    """Of a power law: the noise's and the test loss's own eigenvalues are i to minus these."""
    exact: dict[str, Fraction] = field(default_factory=dict)
    """The parameters as they were given, by name."""

    @abstractmethod
    def base(self, index: Any) -> Any:
        """The eigenvalue without a preconditioner."""

    def eigenvalue(self, index: Any) -> Any:
        return self.base(index) if self.power == 1 else self.base(index) ** self.power

    def signal(self, index: Any) -> Any:
        return self.base(index) * self.scale * self.scale

    def named_weights(self, index: Floats) -> dict[Weight, Floats]:
        named = {SIGNAL: self.signal(index), COUNT: np.ones_like(index)}
        return named | self.other_weights(index)

    def other_weights(self, index: Any) -> dict[Weight, Any]:
        return {}

    def target(self, index: Floats) -> Floats:
        return np.asarray(self.scale * self.base(index) ** ((1 - self.power) / 2))

    def changed(self, **parameters: Fraction) -> Self:
        floats: dict[str, Any] = {name: float(value) for name, value in parameters.items()}
        return replace(self, exact=self.exact | parameters, **floats)

    def raised(self, power: Fraction) -> Self:
        """With each eigenvalue to this power."""
        return self.changed(power=self.exact.get("power", 1) * power)

    def with_unit_target(self) -> Self:
        """Its signals are then its `base` eigenvalues, so a sum in λ can use their remainder."""
        return replace(self, scale=1.0)

    @property
    @abstractmethod
    def falloff(self) -> float:
        """Up to logarithms, the eigenvalues fall as i to minus this."""

    @property
    def has_trace(self) -> bool:
        """Whether Σ λ is finite in infinite dimension, and `with_unit_target` gives its tail."""
        return self.falloff > 1

    @property
    def size(self) -> Any:
        return self.stop - self.start

    @cached_property
    def largest_eigenvalue(self) -> float:
        return float(self._at_ends.max())

    @cached_property
    def smallest_eigenvalue(self) -> float:
        return max(float(self._at_ends.min()), 1e-100 * self.largest_eigenvalue)

    @cached_property
    def risk_scale(self) -> float:
        """A lower bound on the initial risk."""
        return float(self.signal(self.ends).max() / 2)

    @cached_property
    def test_scale(self) -> float:
        """A lower bound on the initial test loss, or 0 if there is none."""
        return float(np.max(self.other_weights(self.ends).get(TEST_SIGNAL, 0)) / 2)

    @cached_property
    def _at_ends(self) -> Floats:
        return np.asarray(self.eigenvalue(self.ends))

    @cached_property
    def ends(self) -> Floats:
        return np.array([self.start + 1, min(self.stop, LAST_INDEX)], dtype=np.float64)

    def indices(self) -> Floats:
        if self.size > limits.LISTED_MODES:
            raise SpectralError(
                f"This needs every mode listed, and a dimension of {count_text(self.size)} is past "
                f"the limit of {count_text(limits.LISTED_MODES)} for that. Use a smaller dim."
            )
        return np.arange(1, self.size + 1, dtype=np.float64) + float(self.start)

    def listed(self) -> Listed:
        index = self.indices()
        own = self.eigenvalue(index), self.target(index), unit_weights(len(index))
        noise, test = (None if x is None else index**-x for x in (self.noise, self.test))
        return Listed(*own, None, noise, test)

    def part(self, start: int, stop: Any) -> Self:
        return self.between(min(self.start + start, self.stop), min(self.start + stop, self.stop))

    def between(self, start: int, stop: Any) -> Self:
        """The modes start < i ≤ stop."""
        return replace(self, start=start, stop=stop)

    def split(self, test: Test) -> tuple[Self, Self]:
        """The modes that pass a test which changes its answer at most once, and the others."""

        def passes(index: int) -> bool:
            point = np.float64(index)
            return bool(test(self.eigenvalue(point), self.signal(point)))

        low, high = self.start + 1, min(self.stop, LAST_INDEX)
        first = passes(low)
        if first == passes(high):
            low = self.size
        else:
            while high - low > 1:
                middle = max(math.isqrt(low * high), low + 1)
                low, high = (middle, high) if passes(middle) == first else (low, middle)
            low -= self.start
        head = self.part(0, low)
        rest = self.part(0, 0) if low == self.size else self.part(low, self.size)
        return (head, rest) if first else (rest, head)


class SmoothLaw(Law):
    """A law that changes slowly with log i, so that long sums over it are nearly integrals."""

    @abstractmethod
    def steepness(self, index: float) -> float:
        """About the largest |d log λ / d log i| from this index on, and at least 1.

        What has underflowed to zero is flat, however steeply it fell.
        """

    @abstractmethod
    def remainders(self, n: float) -> dict[Weight, Remainder]: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerLaw(SmoothLaw):
    a: float
    b: float

    def base(self, index: Any) -> Any:
        return index**-self.a

    def raised(self, power: Fraction) -> Self:
        a = self.exact["a"]
        others = {x: self.exact[x] + a * (power - 1) for x in ("noise", "test") if x in self.exact}
        return self.changed(a=a * power, **others)

    @cached_property
    def exponents(self) -> dict[Weight, Any]:
        """Each of its `other_weights` falls as i to minus this."""
        found = {} if self.noise is None else {NOISE: self.a + self.noise}
        if self.test is not None:
            found[TEST_SIGNAL] = 0 if self.scale == 0 else self.test - self.a + self.b
            found[TEST_NOISE] = self.test + (self.a if self.noise is None else self.noise)
            if self.noise is not None:
                found[TEST_COUNT] = self.test + self.a
        return found

    def other_weights(self, index: Any) -> dict[Weight, Any]:
        """Each as one power, since its factors may leave the float range where it does not."""
        found = {name: index**-x for name, x in self.exponents.items()}
        if TEST_SIGNAL in found:
            found[TEST_SIGNAL] = found[TEST_SIGNAL] * self.scale * self.scale
        return found

    def with_unit_target(self) -> Self:
        return replace(self, b=self.a, scale=1.0, noise=None, test=None)

    @property
    def falloff(self) -> float:
        return self.a

    def signal(self, index: Any) -> Any:
        return index**-self.b * self.scale * self.scale

    def target(self, index: Floats) -> Floats:
        return self.scale * index ** ((self.a - self.b) / 2)

    def steepness(self, index: float) -> float:
        exponents = self.a, self.b, *self.exponents.values()
        a, *others = (abs(x) if x * math.log(index) < _UNDERFLOW else 0 for x in exponents)
        return max(1.0, a, max(others) / 4)

    def remainders(self, n: float) -> dict[Weight, Remainder]:
        signal = _power_remainder(self.b, n, self.signal(n))
        others = self.other_weights(n).items()
        return {SIGNAL: signal, COUNT: _power_remainder(COUNT.order * self.a, n)} | {
            name: _power_remainder(self.exponents[name], n, x) for name, x in others
        }


def _power_remainder(power: float, n: float, factor: float = 1.0) -> Remainder:
    """Σ factor·(n/i)^power over i > n, by Euler–Maclaurin.

    A sum that diverges gives 0. A Problem admits one only where its factor is 0.
    """
    if power <= 1:
        return Remainder(0.0, 0.0)
    # By a ratio of 5 the error already covers the whole sum, and far past it would overflow.
    error = min((power + 2) / n, 5) ** 4 / 360
    return Remainder(factor * (n / (power - 1) - 1 / 2 + power / (12 * n)), error)


@dataclass(frozen=True, eq=False, kw_only=True)
class LogLaw(SmoothLaw):
    c: float

    def base(self, index: Any) -> Any:
        return np.log(index + 1) ** -self.c / index

    @property
    def falloff(self) -> float:
        return self.power

    @property
    def has_trace(self) -> bool:
        return self.power == 1 and self.c > 1

    def steepness(self, index: float) -> float:
        fall = math.log(index) + self.c * math.log(math.log(index + 1))
        powers = [abs(x) for x in (self.power, 1) if x * fall < _UNDERFLOW]
        return (1 + abs(self.c) / 8) * max(*powers, 1) if powers else 1

    def remainders(self, n: float) -> dict[Weight, Remainder]:
        signal = self.scale**2 * math.log(n + 1) ** (1 - self.c) / (self.c - 1) if self.scale else 0
        # The squares lie between 0 and twice this. They are far too small to need more than that.
        squares = _power_remainder(COUNT.order * self.power, n, 1 / 2)
        return {SIGNAL: Remainder(signal, self.c / n), COUNT: squares._replace(error=1.0)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Exponential(Law):
    def base(self, index: Any) -> Any:
        return np.exp(-index)

    def eigenvalue(self, index: Any) -> Any:
        return np.exp(-index * self.power)

    @property
    def falloff(self) -> float:
        return math.inf if self.power > 0 else 0

    @property
    def last_nonzero(self) -> float:
        """Past this index the eigenvalues and the signals underflow."""
        return math.ceil(_UNDERFLOW / min(self.power, 1)) if self.power > 0 else self.stop


Spectrum = Listed | Law


def unit_weights(size: int) -> Floats:
    return np.broadcast_to(np.float64(1), (size,))
