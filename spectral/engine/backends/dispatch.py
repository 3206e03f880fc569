"""Choosing between NumPy and a compiled kernel, and sharing work among threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

ENGINES = ("auto", "numpy", "numba")
LOAD_SECONDS = 0.5
"""About what importing numba and loading a cached kernel take."""

_THREAD_SETTINGS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


class Chooser:
    """Picks the kernels once NumPy's time, spent and foreseen, passes the cost of loading them."""

    def __init__(self) -> None:
        self.numpy_seconds = 0.0
        self.loaded = False

    def compiles(self, engine: str, numpy_seconds: float = 0.0) -> bool:
        if engine == "numpy":
            return False
        self.numpy_seconds += numpy_seconds
        if engine == "numba" or self.numpy_seconds > LOAD_SECONDS:
            self.loaded = True
        return self.loaded


compiles = Chooser().compiles


def thread_count() -> int:
    """The available cores, or fewer if the environment says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = (os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_SETTINGS)
    return max(1, min([cores or 1, *(int(text) for text in asked if text.isdecimal())]))


def run_all(jobs: Sequence[Callable[[], object]], threads: int) -> None:
    """The pool lives only for the call, so that a later fork finds no threads."""
    if min(threads, len(jobs)) == 1:
        for job in jobs:
            job()
        return
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(job) for place, job in enumerate(jobs) if place % threads]
        run_all(jobs[::threads], 1)
        for other in others:
            other.result()
