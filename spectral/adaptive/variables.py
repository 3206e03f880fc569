"""The numbers that an adaptive update is run on: random ones, and those that the closure knows.

Their arrays end in the coordinate. They may be complex, for a derivative by a complex step.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from spectral.arrays import Array
from spectral.errors import SpectralError


class Beyond(SpectralError):
    """The update does something that the closure cannot describe."""


class Closure(Protocol):
    """What stands for each operation that is not linear."""

    def square(self, left: "Random", right: "Random") -> Array: ...
    def sign(self, value: "Random") -> "Random": ...
    def total(self, values: Array) -> Array: ...


class _Variable(NDArrayOperatorsMixin):
    closure: Closure

    def __array_function__(self, function: Any, _: Any, given: Any, named: Any) -> Any:
        if function is np.linalg.norm and len(given) == 1 and not named:
            return np.sqrt(np.sum(self * self))
        if function is np.sum and len(given) == 1 and not named:
            return self.sum()
        if function in (np.dot, np.vdot):
            return np.sum(given[0] * given[1])
        if function not in (np.zeros_like, np.ones_like):
            refuse(f"applies {function.__name__} to a state or a gradient")
        return float(function is np.ones_like)

    def __matmul__(self, other: Any) -> Any:
        return np.sum(self * other)

    def sum(self) -> "Known":
        refuse("sums a state or a gradient over the coordinates")

    def __bool__(self) -> NoReturn:
        refuse("branches on a state or a gradient, where np.minimum or np.maximum may do")

    def __float__(self) -> NoReturn:
        refuse("turns a state or a gradient into a float, where NumPy's functions may do")

    # An update may write w -= …, which must not change other names for the same value.
    __iadd__, __isub__ = NDArrayOperatorsMixin.__add__, NDArrayOperatorsMixin.__sub__
    __imul__, __itruediv__ = NDArrayOperatorsMixin.__mul__, NDArrayOperatorsMixin.__truediv__


_SMOOTH = (
    *(np.add, np.subtract, np.multiply, np.divide, np.power, np.negative, np.positive),
    *(np.sqrt, np.square, np.exp, np.log, np.minimum, np.maximum),
)


class Known(_Variable):
    """Made of expected squares, and so not random."""

    _functions: tuple[np.ufunc, ...] = _SMOOTH

    def __init__(self, value: Array, closure: Closure) -> None:
        self.value, self.closure = value, closure

    def __array_ufunc__(self, function: Any, method: str, *given: Any, **named: Any) -> Any:
        if any(isinstance(x, Random) for x in given):
            return NotImplemented
        if function not in self._functions or method != "__call__" or named:
            refuse(f"applies {function.__name__} to a state or a gradient")
        return self._with(function(*map(value_of, given)))

    def sum(self) -> "Known":
        return self._with(self.closure.total(self.value))

    def _with(self, value: Array) -> "Known":
        return Known(value, self.closure)


class Sampled(Known):
    """[run, coordinate]: the values in real runs, which need no closure."""

    _functions = (*_SMOOTH, np.sign)

    def __init__(self, value: Array) -> None:
        self.value = value

    def sum(self) -> "Sampled":
        return Sampled(self.value.sum(axis=-1, keepdims=True))

    def _with(self, value: Array) -> "Sampled":
        return Sampled(value)


class Random(_Variable):
    """Row 0 of `form` is its mean, and each other row its factor on one of the step's sources."""

    def __init__(
        self, form: Array, closure: Closure, root: object = None, fresh: bool = False
    ) -> None:
        self.form, self.closure = form, closure
        self.fresh = fresh
        """Whether this step's gradient is in it. The square of a state alone has no closure."""
        self.root = root or object()
        """Shared with its multiples, whose products with it are squares."""

    def __array_ufunc__(self, function: Any, method: str, *given: Any, **named: Any) -> Any:
        if function not in _LINEAR or method != "__call__" or named:
            refuse(f"applies {function.__name__} to a state or a gradient")
        return _LINEAR[function](*given)

    def scaled(self, factor: Any) -> "Random":
        return Random(self.form * value_of(factor), self.closure, self.root, self.fresh)


def value_of(number: Any) -> Any:
    if isinstance(number, np.ndarray) and number.ndim:
        refuse("uses an array as a factor")
    return number.value if isinstance(number, Known) else number


def refuse(cause: str) -> NoReturn:
    raise Beyond(cause)


def _combined(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Random]:
    def combine(*both: Any) -> Random:
        if any(isinstance(x, Known) or (not isinstance(x, Random) and x) for x in both):
            refuse("adds a constant or a square to a state or a gradient")
        forms = (x.form if isinstance(x, Random) else 0 for x in both)
        randoms = [x for x in both if isinstance(x, Random)]
        return Random(operation(*forms), randoms[0].closure, fresh=any(x.fresh for x in randoms))

    return combine


def _product(left: Any, right: Any) -> Random | Known:
    if not isinstance(left, Random):
        left, right = right, left
    if not isinstance(right, Random):
        return Random.scaled(left, right)
    if left.root is not right.root:
        refuse("multiplies different states or gradients together")
    return Known(left.closure.square(left, right), left.closure)


def _quotient(left: Any, right: Any) -> Random:
    if isinstance(right, Random):
        refuse("divides by a state or a gradient that is not made of squares")
    return Random.scaled(left, 1 / right)


def _power(base: Any, exponent: Any) -> Random | Known:
    if isinstance(exponent, _Variable) or exponent != 2:
        refuse("takes a power of a state or a gradient that is not its square")
    return _product(base, base)


_LINEAR: dict[Any, Callable[..., Any]] = {
    np.add: _combined(operator.add),
    np.subtract: _combined(operator.sub),
    np.multiply: _product,
    np.divide: _quotient,
    np.power: _power,
    np.square: lambda x: _product(x, x),
    np.negative: lambda x: x.scaled(-1),
    np.positive: lambda x: x,
    np.sign: lambda x: x.closure.sign(x),
}
