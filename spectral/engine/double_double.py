"""Numbers of about 106 bits for the compiled kernels: a float and what it rounded away.

The operators below let numba run the unchanged algebra on them. In arrays they are stored as
complex numbers, with the low part as the imaginary one.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic, overload, register_jitable

# Without contraction: these sums are exact only if each operation rounds by itself.
_EXACT = {"forceinline": True, "fastmath": False, "error_model": "numpy"}


class Pair(NamedTuple):
    high: float
    low: float


def _fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


_fma = intrinsic(_fused)


def _renormalised(high: float, low: float) -> Pair:
    total = high + low
    return Pair(total, low - (total - high))


def _add(a: Pair, b: Pair) -> Pair:
    total = a.high + b.high
    part = total - a.high
    return _renormalised(total, (a.high - (total - part)) + (b.high - part) + (a.low + b.low))


def _negate(a: Pair) -> Pair:
    return Pair(-a.high, -a.low)


def _subtract(a: Pair, b: Pair) -> Pair:
    return _add(a, _negate(b))


def _multiply(a: Pair, b: Pair) -> Pair:
    product = a.high * b.high
    rest = _fma(a.high, b.low, _fma(a.low, b.high, _fma(a.high, b.high, -product)))
    return _renormalised(product, rest)


def _divide(a: Pair, b: Pair) -> Pair:
    quotient = a.high / b.high
    return _renormalised(quotient, _subtract(a, _multiply(b, Pair(quotient, 0.0))).high / b.high)


def loaded(stored: Any) -> Any:
    """An array's entry as a number to compute with. Kernels only."""
    raise NotImplementedError


def storable(number: Any) -> Any:
    """A number as an array's entry. Kernels only."""
    raise NotImplementedError


def _as_pair(number: Any) -> Any:
    raise NotImplementedError


def _is_pair(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Pair


def _when_compiled(function: Any, choose: Callable[..., Any]) -> None:
    """`choose` sees the arguments' types, and returns the code for them or None."""
    overload(function, jit_options=_EXACT)(choose)


def _on_pairs(operation: Callable[[Pair, Pair], Pair]) -> Callable[..., Any]:
    return lambda a, b: (
        (lambda a, b: operation(_as_pair(a), _as_pair(b))) if _is_pair(a) or _is_pair(b) else None
    )


for _function in _renormalised, _add, _negate, _subtract, _multiply, _divide:
    register_jitable(**_EXACT)(_function)
_when_compiled(operator.add, _on_pairs(_add))
_when_compiled(operator.sub, _on_pairs(_subtract))
_when_compiled(operator.mul, _on_pairs(_multiply))
_when_compiled(operator.truediv, _on_pairs(_divide))
_when_compiled(operator.neg, lambda x: (lambda x: _negate(x)) if _is_pair(x) else None)
# Sizes are only ever compared, so a float will do.
_when_compiled(abs, lambda x: (lambda x: abs(x.high)) if _is_pair(x) else None)
_when_compiled(_as_pair, lambda x: (lambda x: x) if _is_pair(x) else lambda x: Pair(1.0 * x, 0.0))
_when_compiled(storable, lambda x: (lambda x: complex(x[0], x[1])) if _is_pair(x) else lambda x: x)
_when_compiled(
    loaded, lambda x: (lambda x: Pair(x.real, x.imag)) if x == types.complex128 else lambda x: x
)
