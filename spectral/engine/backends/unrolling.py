"""Compiling a function without its loops, by running it on the values of the code being generated.

Python takes the loops and holds the working memory, so only the arithmetic is left, in registers.
LLVM does not get there by itself: numba optimises each function before its sizes are known.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from spectral.engine.backends.vectors import compiled_as


class _Value:
    """A number or an array in a kernel. Constant zeros and ones leave no instruction."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind, self.value = context, builder, kind, value

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else self._emit(operator.add, self, other)

    def __mul__(self, other: Any) -> Any:
        return 0.0 if other == 0 else self if other == 1 else self._emit(operator.mul, self, other)

    def __sub__(self, other: Any) -> Any:
        return self._emit(operator.sub, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __getitem__(self, index: Any) -> Any:
        item = self._emit(operator.getitem, self, index)
        # A record only points to its lanes, which may be overwritten before they are used.
        return self._emit(operator.pos, item) if isinstance(item.kind, types.Record) else item

    def __setitem__(self, index: Any, value: Any) -> None:
        self._emit(operator.setitem, self, index, value)

    def reshape(self, shape: tuple[int, ...]) -> "_Value":
        """Only to the shape that it has, which Python then knows."""
        self.shape = shape
        return self

    def _emit(self, operation: Any, *operands: Any) -> "_Value":
        context, typing = self.context, self.context.typing_context
        given = [self._lifted(x) for x in operands]
        function = typing.resolve_value_type(operation)
        signature = typing.resolve_function_type(function, tuple(x.kind for x in given), {})
        values = [
            context.cast(self.builder, x.value, x.kind, kind)
            for x, kind in zip(given, signature.args, strict=True)
        ]
        result = context.get_function(function, signature)(self.builder, values)
        return _Value(context, self.builder, signature.return_type, result)

    def _lifted(self, operand: Any) -> "_Value":
        context, builder = self.context, self.builder
        if isinstance(operand, _Value):
            return operand
        if isinstance(operand, tuple):
            parts = [self._lifted(x) for x in operand]
            kind = types.Tuple([x.kind for x in parts])
            value = context.make_tuple(builder, kind, [x.value for x in parts])
            return _Value(context, builder, kind, value)
        kind = context.typing_context.resolve_value_type(operand)
        return _Value(context, builder, kind, context.get_constant(kind, operand))


def register(function: Callable[..., Any]) -> None:
    """For a function whose last argument is from `Layout.workspace`."""

    @intrinsic  # type: ignore[untyped-decorator]
    def straight(typing: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = cgutils.unpack_tuple(builder, values[0])
            inputs = map(partial(_Value, context, builder), arguments.types[:-1], given)
            function(*inputs, tuple(np.empty(_shape(x), object) for x in arguments[-1]))
            return context.get_dummy_value()

        return types.none(arguments), emit

    def implementation(*arguments: Any) -> Any:
        return (lambda *arguments: straight(arguments)) if _shape(arguments[-1][0]) else function

    compiled_as(function, implementation)


def _shape(array: Any) -> tuple[int, ...]:
    """That of one record, without its lanes."""
    return tuple(array.dtype.dtype["lanes"].shape[:-1])
