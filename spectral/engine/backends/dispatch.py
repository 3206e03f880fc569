"""Choosing between NumPy and a compiled kernel, and sharing work among threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

Job = Callable[[], Any]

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


@contextmanager
def crew(threads: int) -> Iterator[Callable[[Sequence[Job]], list[Any]]]:
    """A function that runs jobs side by side and gives their results.

    The pool lives only this long, so that a later fork finds no threads.
    """
    if threads == 1:
        yield lambda jobs: [job() for job in jobs]
        return

    def share(jobs: Sequence[Job]) -> list[Any]:
        # The caller works from the far end, so it never waits for a thread that gets no core.
        offered = {place: pool.submit(job) for place, job in enumerate(jobs[:-1])}
        own = {
            place: jobs[place]()
            for place in reversed(range(len(jobs)))
            if place not in offered or offered[place].cancel()
        }
        return [own[x] if x in own else offered[x].result() for x in range(len(jobs))]

    with ThreadPoolExecutor(threads - 1) as pool:
        yield share


def run_all(jobs: Sequence[Job], threads: int) -> None:
    if len(jobs) == 1:
        jobs[0]()
        return
    with crew(threads) as share:
        share(jobs)
