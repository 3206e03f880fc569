"""Choosing between NumPy and a compiled kernel, and sharing work among threads."""

import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

ENGINES = ("auto", "numpy", "numba")
LOAD_SECONDS = 0.7
"""About what importing numba and loading a cached kernel take."""
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Chooser:
    """Picks a kernel once NumPy's time, spent and foreseen, passes the cost of loading it."""

    def __init__(self, load_seconds: float = LOAD_SECONDS) -> None:
        self.load_seconds = load_seconds
        self.numpy_seconds = 0.0
        self.loaded = False

    def compiles(self, engine: str, numpy_seconds: float) -> bool:
        if engine == "numpy":
            return False
        self.numpy_seconds += numpy_seconds
        if engine == "numba" or self.numpy_seconds > self.load_seconds:
            self.loaded = True
        return self.loaded


def run_all(jobs: Sequence[Callable[[], object]], threaded: bool) -> None:
    """The pool lives only for the call, so that a later fork finds no threads."""
    if not threaded or len(jobs) == 1 or THREADS == 1:
        for job in jobs:
            job()
        return
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(operator.call, jobs))
