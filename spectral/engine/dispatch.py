"""Choosing between NumPy and a compiled kernel, and sharing work among threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

ENGINES = ("auto", "numpy", "numba")
LOAD_SECONDS = 0.7
"""About what importing numba and loading a cached kernel take."""
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Chooser:
    """Picks a kernel once NumPy's time, spent and foreseen, passes the cost of loading it."""

    def __init__(self) -> None:
        self.numpy_seconds = 0.0
        self.loaded = False

    def compiles(self, engine: str, numpy_seconds: float) -> bool:
        if engine == "numpy":
            return False
        self.numpy_seconds += numpy_seconds
        if not self.loaded and (engine == "numba" or self.numpy_seconds > LOAD_SECONDS):
            self.loaded = True
        return self.loaded


def run_each(job: Callable[[Item], object], items: Sequence[Item], threaded: bool) -> None:
    """The pool lives only for the call, so that a later fork finds no threads."""
    if not threaded or len(items) == 1 or THREADS == 1:
        for item in items:
            job(item)
        return
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(job, items))
