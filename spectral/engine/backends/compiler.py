"""Compiling the engine's plain functions. Importing this loads numba."""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, typeof
from numba.extending import register_jitable

from spectral import budget, progress
from spectral.arithmetic import double_double
from spectral.engine.backends import primitives, unrolling, vectors

_OPTIONS = {"error_model": "numpy"}
_COMPILED_IN = vectors, unrolling, double_double, budget
_compiled: set[Any] = set()
_registered: set[Any] = {*vectors.OVERLOADED}


def kernel(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """The function compiled for arguments like these, with all that it calls."""
    key = function, _kinds(arguments)
    dispatcher = _dispatcher(*key)
    if key not in _compiled:
        with progress.waiting("Compiling"):
            dispatcher.compile((typeof(arguments),))
        _compiled.add(key)
    return lambda *given: dispatcher(given)


def _kinds(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """What tells the versions of a kernel apart. numba's `typeof` is too slow for every call."""
    return tuple(_kinds(x) if type(x) is tuple else getattr(x, "dtype", None) for x in arguments)


@cache
def _dispatcher(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    # numba's cache misses changes in other files, but not in what a kernel closes over.
    modules = sorted({*_register(function), *(x.__name__ for x in _COMPILED_IN)})
    checksum = zlib.crc32(
        b"".join(Path(inspect.getfile(sys.modules[x])).read_bytes() for x in modules)
    )

    def run(arguments: tuple[Any, ...]) -> int:
        vectors.align_stack()
        function(*arguments)
        return checksum

    # numba names a record by a serial number, so versions cached by two processes could clash.
    version = zlib.crc32(repr(kinds).encode())
    run.__qualname__ = f"{function.__module__.rpartition('.')[2]}.{function.__name__}_{version}"
    # Threads call kernels side by side. numba's own `parallel` would break later forks.
    try:
        return njit(nogil=True, cache=True, **_OPTIONS)(run)
    except RuntimeError:  # there is no folder to which the cache could be written
        return njit(nogil=True, **_OPTIONS)(run)


def _register(function: Callable[..., Any]) -> set[str]:
    """Make it callable from kernels, with the package's functions that it names."""
    if function in vectors.OVERLOADED:
        return {function.__module__}
    body = primitives.LOOPS.get(function, function)
    if function not in _registered:
        _registered.add(function)
        if function in primitives.UNROLLED:
            unrolling.register(function)
        elif body is not function:
            vectors.compiled_as(function, lambda *_: body)
        else:
            register_jitable(forceinline=True, **_OPTIONS)(function)
    names, scope = body.__code__.co_names, body.__globals__
    named = [scope.get(name) for name in names]
    named += [getattr(x, name, None) for x in named if inspect.ismodule(x) for name in names]
    called = {x for x in named if inspect.isfunction(x) and x.__module__.startswith("spectral.")}
    return {function.__module__}.union(*map(_register, called))
