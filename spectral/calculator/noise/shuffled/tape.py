"""Arrays that remember how they were made, so that a step's derivative needs no formulas."""

from collections.abc import Callable, Iterable
from itertools import count
from types import EllipsisType

import numpy as np

from spectral.arrays import Floats

_Index = int | slice | EllipsisType | None
_Source = tuple["Taped", Callable[[Floats], Floats]]
"""An operand, and its derivative as a function of the result's."""
_clock = count()


class Taped:
    """It keeps only the operands that lead back to an input, so without one nothing is kept."""

    __slots__ = ("age", "sources", "value")
    __array_ufunc__ = None  # so that NumPy leaves array * Taped to this class

    def __init__(self, value: Floats, *sources: _Source, is_input: bool = False) -> None:
        self.value, self.sources = value, [x for x in sources if x[0].age]
        self.age: int = 1 + next(_clock) if is_input or self.sources else 0

    def __add__(self, other: "Taped | Floats") -> "Taped":
        right = _taped(other)
        return Taped(self.value + right.value, (self, np.asarray), (right, np.asarray))

    def __sub__(self, other: "Taped | Floats") -> "Taped":
        right = _taped(other)
        return Taped(self.value - right.value, (self, np.asarray), (right, np.negative))

    def __mul__(self, other: "Taped | Floats | float") -> "Taped":
        if not isinstance(other, Taped):
            return Taped(self.value * other, (self, lambda x: x * other))
        a, b = self.value, other.value
        return Taped(a * b, (self, lambda x: x * b), (other, lambda x: x * a))

    __rmul__ = __mul__

    def __matmul__(self, other: "Taped | Floats") -> "Taped":
        """Of matrices or stacks of them, not of vectors."""
        right = _taped(other)
        a, b = self.value, right.value
        return Taped(a @ b, (self, lambda x: x @ b.mT), (right, lambda x: a.mT @ x))

    def __rmatmul__(self, other: Floats) -> "Taped":
        return Taped(other) @ self

    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> "Taped":
        def placed(part: Floats) -> Floats:
            whole = np.zeros(self.shape)
            whole[index] = part
            return whole

        return Taped(self.value[index], (self, placed))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def swap(self, first: int = -2, second: int = -1) -> "Taped":
        """By default, the transpose of each matrix."""
        swapped = self.value.swapaxes(first, second)
        return Taped(swapped, (self, lambda x: x.swapaxes(first, second)))

    def reshape(self, *shape: int) -> "Taped":
        return Taped(self.value.reshape(shape), (self, lambda x: x.reshape(self.shape)))

    def sum(self, axis: int) -> "Taped":
        """The axis stays, with length 1."""
        total = self.value.sum(axis, keepdims=True)
        return Taped(total, (self, lambda x: np.broadcast_to(x, self.shape)))

    def dot(self, other: "Taped | Floats") -> "Taped":
        """Along the last axis, which stays with length 1."""
        right = _taped(other)
        a, b = self.value, right.value
        return Taped(np.vecdot(a, b)[..., None], (self, lambda x: x * b), (right, lambda x: x * a))

    def joined(self, other: "Taped") -> "Taped":
        """Along the second axis."""
        both, cut = np.concatenate([self.value, other.value], axis=1), self.shape[1]
        return Taped(both, (self, lambda x: x[:, :cut]), (other, lambda x: x[:, cut:]))

    def plus_transpose(self) -> "Taped":
        return self + self.swap()


def zeros(*shape: int) -> Taped:
    return Taped(np.zeros(shape))


def derivatives(results: Iterable[tuple[Taped, Floats]], inputs: Iterable[Taped]) -> list[Floats]:
    """Those of a number in the inputs, from its derivatives in the results."""
    pending: dict[Taped, Floats] = {}

    def add(array: Taped, part: Floats) -> None:
        if part.shape != array.shape:  # it was broadcast
            part = part.sum(tuple(range(part.ndim - len(array.shape))))
            part = part.sum(tuple(i for i, x in enumerate(array.shape) if x == 1), keepdims=True)
        pending[array] = pending[array] + part if array in pending else part

    for result in results:
        add(*result)
    found = {}
    while pending:
        derivative = pending.pop(latest := max(pending, key=lambda x: x.age))
        if not latest.sources:
            found[latest] = derivative
        for source, back in latest.sources:
            add(source, back(derivative))
    return [found[x] if x in found else np.zeros(x.shape) for x in inputs]


def _taped(value: Taped | Floats) -> Taped:
    return value if isinstance(value, Taped) else Taped(value)
