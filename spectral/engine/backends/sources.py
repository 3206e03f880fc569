"""What a kernel is made of, found without numba."""

import inspect
import sys
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spectral import budget
from spectral.arithmetic import double_double
from spectral.engine.backends import primitives

Shapes = tuple[tuple[int, ...], ...]

_COMPILED_IN = (
    *(Path(__file__).with_name(f"{name}.py") for name in ("vectors", "unrolling")),
    *(Path(inspect.getfile(module)) for module in (double_double, budget)),
)


class Kernel(NamedTuple):
    """One compiled version of a function."""

    function: Callable[..., Any]
    wide: bool = False
    """Whether it computes in double-doubles."""
    unrolled: Shapes = ()
    """Those of its workspace, if it is compiled for these alone."""

    @classmethod
    def of(cls, function: Callable[..., Any], kinds: Iterable[np.dtype[Any] | None]) -> "Kernel":
        """The version that takes arguments of these types."""
        lanes = [x["lanes"] for x in kinds if x is not None and x.names]
        shapes = tuple(x.shape[:-1] for x in lanes if x.ndim > 1)
        return cls(function, any(x.base.kind == "c" for x in lanes), shapes)

    @property
    def name(self) -> str:
        module = self.function.__module__.rpartition(".")[2]
        return f"{module}.{self.function.__name__}_{zlib.crc32(repr(self[1:]).encode())}"


def body(function: Callable[..., Any]) -> Callable[..., Any]:
    """What a kernel runs in its place."""
    return primitives.LOOPS.get(function, function)


@cache
def reached(function: Callable[..., Any]) -> frozenset[Callable[..., Any]]:
    """Itself, the package's functions that it names, those that they name, and so on."""
    if function in primitives.INTRINSICS:
        return frozenset({function})
    names, scope = body(function).__code__.co_names, body(function).__globals__
    named = [scope.get(name) for name in names]
    named += [getattr(x, name, None) for x in named if inspect.ismodule(x) for name in names]
    called = {x for x in named if inspect.isfunction(x) and x.__module__.startswith("spectral.")}
    return frozenset({function}).union(*map(reached, called))


@cache
def checksum(function: Callable[..., Any]) -> int:
    """Of the files that its kernels come from."""
    files = {Path(inspect.getfile(sys.modules[x.__module__])) for x in reached(function)}
    return zlib.crc32(b"".join(x.read_bytes() for x in sorted({*files, *_COMPILED_IN})))
