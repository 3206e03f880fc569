"""Teaches numba to compute with a row of modes as one number, as NumPy does with an array.

A kernel sees an array [..., lane] as an array of records. Indexing it gives a record, and
arithmetic on records gives vector instructions, in floats or in double-doubles.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_jitable,
    register_model,
    type_callable,
)

from spectral.arithmetic import double_double
from spectral.arithmetic.double_double import Pair
from spectral.engine.backends import primitives
from spectral.engine.backends.primitives import LANES

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_HALVINGS = LANES.bit_length() - 1
_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    """Floats, double-doubles or the flags that comparing them gives."""

    def __init__(self, name: str, layout: Any) -> None:
        super().__init__(f"spectral.{name}")
        self.layout = layout


NARROW = _Vector("floats", _FLOATS)
WIDE = _Vector("double-doubles", ir.ArrayType(_FLOATS, 2))
FLAGS = _Vector("flags", ir.VectorType(ir.IntType(1), LANES))
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.layout))


class _Register:
    """A vector in the code being generated. Double-doubles need each operation rounded alone."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def __add__(self, other: "_Register") -> "_Register":
        return _Register(self.builder, self.builder.fadd(self.value, other.value))

    def __sub__(self, other: "_Register") -> "_Register":
        return _Register(self.builder, self.builder.fsub(self.value, other.value))

    def __mul__(self, other: "_Register") -> "_Register":
        return _Register(self.builder, self.builder.fmul(self.value, other.value))

    def __neg__(self) -> "_Register":
        return _Register(self.builder, self.builder.fneg(self.value))

    def apply(self, name: str, *others: "_Register") -> "_Register":
        values = [x.value for x in (self, *others)]
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{LANES}f64"
        )
        return _Register(self.builder, self.builder.call(function, values))


def _kind(*operands: Any) -> _Vector | None:
    """The type of a result, or None if these are not ours."""
    if not any(isinstance(x, _Vector | types.Record) for x in operands):
        return None
    return WIDE if any(x == WIDE or (_is_record(x) and _is_wide(x)) for x in operands) else NARROW


def _is_record(kind: Any) -> bool:
    return isinstance(kind, types.Record)


def _is_wide(record: Any) -> bool:
    return bool(record.dtype[0].base == np.complex128)


def _picked(builder: Any, first: Any, second: Any, places: Any) -> Any:
    places = [int(place) for place in places]
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(places))(places))


def _pointer(builder: Any, record: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.VectorType(ir.DoubleType(), record.size // 8).as_pointer())


def _loaded(context: Any, builder: Any, kind: Any, value: Any) -> Pair:
    """Any operand as a pair of registers. A single number goes into every lane."""
    high, low = value, _FLOATS([0.0] * LANES)
    if kind == WIDE:
        high, low = builder.extract_value(value, 0), builder.extract_value(value, 1)
    elif _is_record(kind):
        stored, parts = builder.load(_pointer(builder, kind, value), align=8), 1 + _is_wide(kind)
        places = np.arange(LANES) * parts % (kind.size // 8)
        high = _picked(builder, stored, stored, places)
        low = _picked(builder, stored, stored, places + 1) if parts == 2 else low
    elif kind != NARROW:
        one = builder.insert_element(
            low, context.cast(builder, value, kind, types.float64), _INDEX(0)
        )
        high = _picked(builder, one, one, [0] * LANES)
    return Pair(_Register(builder, high), _Register(builder, low))


def _packed(builder: Any, kind: _Vector, pair: Pair) -> Any:
    if kind == NARROW:
        return pair.high.value
    return cgutils.pack_array(builder, [pair.high.value, pair.low.value])


def _define(
    function: Any, arity: int, result: Callable[..., Any], emit: Callable[..., Any]
) -> None:
    """`emit` gets the builder, the kind of the operands and each as a pair of registers."""

    def typer(*operands: Any) -> Any:
        return (kind := _kind(*operands)) and result(kind)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (_loaded(context, builder, *x) for x in zip(signature.args, values, strict=True))
        return emit(builder, _kind(*signature.args), *operands)

    fixed = (lambda a: typer(a)) if arity == 1 else (lambda a, b: typer(a, b))
    type_callable(function)(lambda context: fixed)
    ours = (_Vector, types.Record)
    for kinds in [(a,) for a in ours] if arity == 1 else _mixed_pairs(ours):
        lower_builtin(function, *kinds)(lower)


def _mixed_pairs(ours: tuple[Any, ...]) -> list[tuple[Any, Any]]:
    every = (*ours, types.Number)
    return [(a, b) for a in every for b in every if a in ours or b in ours]


def _product(a: Pair, b: Pair) -> Pair:
    return double_double.multiply(a, b, lambda x, y, product: x.apply("fma", y, -product))


def _arithmetic(instruction: str, wide: Callable[[Pair, Pair], Pair]) -> Callable[..., Any]:
    def emit(builder: Any, kind: _Vector, a: Pair, b: Pair) -> Any:
        if kind == WIDE:
            return _packed(builder, kind, wide(a, b))
        # Fusing is allowed, reassociation not: it would optimise the compensated sums away.
        return getattr(builder, instruction)(a.high.value, b.high.value, flags=("contract",))

    return emit


for _operator, _instruction, _wide in (
    (operator.add, "fadd", double_double.add),
    (operator.sub, "fsub", double_double.subtract),
    (operator.mul, "fmul", _product),
):
    _define(_operator, 2, lambda kind: kind, _arithmetic(_instruction, _wide))
_define(operator.pos, 1, lambda kind: kind, _packed)
_define(operator.neg, 1, lambda kind: kind, lambda b, kind, a: _packed(b, kind, Pair(-a[0], -a[1])))
# Quotients only steer an elimination, which refinement in any precision corrects.
_define(operator.truediv, 2, lambda _: NARROW, lambda b, _, x, y: b.fdiv(x[0].value, y[0].value))
_define(double_double.rounded, 1, lambda _: NARROW, lambda _, __, a: a.high.value)
# Sizes are only ever compared, so the high parts will do.
_define(abs, 1, lambda _: NARROW, lambda _, __, a: a.high.apply("fabs").value)
_define(
    operator.lt, 2, lambda _: FLAGS, lambda b, _, x, y: b.fcmp_ordered("<", x[0].value, y[0].value)
)


def _evens(vector: Any) -> Any:
    """Lanes 0, 2, 4, … and then the same again. Kernels only."""


def _odds(vector: Any) -> Any:
    """Lanes 1, 3, 5, … and then the same again. Kernels only."""


def _every_other(first: int) -> Callable[..., Any]:
    def emit(builder: Any, kind: _Vector, pair: Pair) -> Any:
        places = np.arange(first, 2 * LANES, 2)
        parts = (_Register(builder, _picked(builder, x.value, x.value, places)) for x in pair)
        return _packed(builder, kind, Pair(*parts))

    return emit


_define(_evens, 1, lambda kind: kind, _every_other(0))
_define(_odds, 1, lambda kind: kind, _every_other(1))


@intrinsic  # type: ignore[untyped-decorator]
def _select(typing: Any, flags: Any, if_true: Any, if_false: Any) -> Any:
    kind = _kind(if_true, if_false) or NARROW

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (_loaded(context, builder, signature.args[i], values[i]) for i in (1, 2))
        chosen = (builder.select(values[0], x.value, y.value) for x, y in zip(a, b, strict=True))
        return _packed(builder, kind, Pair(*(_Register(builder, x) for x in chosen)))

    return kind(flags, if_true, if_false), emit


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing: Any, record: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        high, low = (x.value for x in _loaded(context, builder, signature.args[1], values[1]))
        if _is_wide(record):
            high = _picked(builder, high, low, np.arange(2 * LANES).reshape(2, -1).T.ravel())
        builder.store(high, _pointer(builder, record, values[0]), align=8)
        return context.get_dummy_value()

    return types.none(record, number), emit


@intrinsic  # type: ignore[untyped-decorator]
def align_stack(typing: Any) -> Any:
    """Vectors that registers cannot hold wait on the stack, slowly if they straddle cache lines."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # One aligned variable aligns the whole frame. The empty assembly keeps it alive.
        variable = cgutils.alloca_once(builder, _INDEX)
        variable.align = 64
        builder.asm(ir.FunctionType(ir.VoidType(), [variable.type]), "", "r", [variable], True)
        return context.get_dummy_value()

    return types.none(), emit


def compiled_as(function: Any, implementation: Callable[..., Any]) -> None:
    overload(function, jit_options={"forceinline": True}, strict=False)(implementation)


def _set_item(array: Any, index: Any, value: Any) -> Any:
    ours = isinstance(array, types.Array) and _is_record(array.dtype) and not _is_record(value)
    return (lambda array, index, value: _store(array[index], value)) if ours else None


compiled_as(operator.setitem, _set_item)
compiled_as(primitives.select, lambda flags, a, b: lambda flags, a, b: _select(flags, a, b))


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _merged(top: Any, rest: Any, other: Any) -> tuple[Any, Any]:
    passed = abs(top) < abs(other)
    return _select(passed, other, top), rest + _select(passed, top, other)


def _largest_and_rest(packs: Any) -> tuple[Any, Any]:
    top, rest = 1.0 * packs[0], 0.0 * packs[0]
    for pack in range(1, len(packs)):
        top, rest = _merged(top, rest, packs[pack])
    for _ in range(_HALVINGS):
        top, rest = _merged(_evens(top), _evens(rest) + _odds(rest), _odds(top))
    return top, rest


compiled_as(primitives.largest_and_rest, lambda packs: _largest_and_rest)
