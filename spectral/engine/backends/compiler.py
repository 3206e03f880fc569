"""Compiling the engine's plain functions. Importing this loads numba."""

import os
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, typeof
from numba.extending import register_jitable

from spectral import progress
from spectral.engine.backends import dispatch, primitives, sources, unrolling, vectors

# Kernels allocate nothing, so they need no counting of references, which is slow to compile.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_compiled: set[Any] = set()
_registered: set[Any] = {*primitives.INTRINSICS}


def kernel(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """The function compiled for arguments like these, with all that it calls."""
    key = function, _kinds(arguments)
    dispatcher = _dispatcher(*key)
    if key not in _compiled:
        with progress.waiting("Compiling"):
            dispatcher.compile((typeof(arguments),))
        dispatch.chooser.note_loaded(sources.Kernel.of(*key), _index(dispatcher))
        _compiled.add(key)
    return lambda *given: dispatcher(given)


def _kinds(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """What tells the versions of a kernel apart. numba's `typeof` is too slow for every call."""
    kinds: list[Any] = []
    for x in arguments:
        kinds += _kinds(x) if type(x) is tuple else [getattr(x, "dtype", None)]
    return tuple(kinds)


def _index(dispatcher: Any) -> Path | None:
    """The file in which numba lists what it has cached of this kernel."""
    folder, python = dispatcher.stats.cache_path, "py{}{}".format(*sys.version_info)
    pattern = f"*.{dispatcher.py_func.__qualname__}-*.{python}*.nbi"
    return max(Path(folder).glob(pattern), key=os.path.getmtime, default=None) if folder else None


@cache
def _dispatcher(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    for each in sources.reached(function) - _registered:
        _register(each)
    # numba's cache misses changes in other files, but not in what a kernel closes over.
    checksum = sources.checksum(function)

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


def _register(function: Callable[..., Any]) -> None:
    """Make it callable from kernels."""
    if function in primitives.UNROLLED:
        unrolling.register(function)
    elif (body := sources.body(function)) is not function:
        vectors.compiled_as(function, lambda *_: body)
    else:
        register_jitable(forceinline=True, **_OPTIONS)(function)
    _registered.add(function)
