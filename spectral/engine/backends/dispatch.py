"""Choosing between NumPy and a compiled kernel, and sharing work among threads."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from spectral.engine.backends import ledger
from spectral.engine.backends.sources import Kernel, body, reached

Job = Callable[[], Any]

ENGINES = ("auto", "numpy", "numba")
IMPORT_SECONDS = 0.7
"""About what it takes to import numba and set it up."""
LOAD_SECONDS = 0.02
"""And then to load one kernel from the cache."""
_FEW_STEPS = 100
"""So short a run is expected back at once, and does not wait for what only others would gain."""

_THREAD_SETTINGS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


class Chooser:
    """Takes a kernel once the time that it would have saved passes the time that it costs.

    Nobody knows how much work is still to come, and so at most twice the least is spent. Loading is
    paid by each process, and compiling once, so towards that the savings of all processes add up.
    """

    def __init__(self) -> None:
        self.loaded: set[Kernel] = set()
        self._saved: defaultdict[Kernel, float] = defaultdict(float)
        self._noted: defaultdict[Kernel, int] = defaultdict(int)
        self._entry = cache(ledger.Entry)

    def has(self, engine: str, kernels: Sequence[Kernel]) -> bool:
        """Whether these kernels run without any further decision."""
        return self.loaded.issuperset(kernels) if engine == "auto" else engine == "numba"

    def compiles(
        self, engine: str, kernels: Sequence[Kernel], saving: float, steps: int, in_all: float = 0
    ) -> bool:
        """Whether to take kernels that together save so many seconds of a run of so many steps.

        `in_all` is what they are sure to save in the whole run, which may ask again.
        """
        missing = [x for x in kernels if x not in self.loaded]
        if engine != "auto" or not missing:
            return self.has(engine, kernels)
        self._saved[missing[0]] += max(saving, 0)
        sure = max(saving, in_all)
        saved, start = self._saved[missing[0]], 0 if self.loaded else IMPORT_SECONDS
        by_all = sum(self._saved.copy().values())
        if max(saved, sure) < LOAD_SECONDS * len(missing) or max(by_all, sure) < start:
            return False
        if not (new := [x for x in missing if not self._entry(x).is_cached()]):
            return True
        price = start + sum(map(compile_seconds, new))
        if sure > price:
            return True
        # Had the kernels been cached, this process would still have had to load them.
        missed = self._missed(new[0], saved - start, price)
        return steps > _FEW_STEPS and max(saved, missed) > price

    def note_loaded(self, kernel: Kernel, index: Path | None) -> None:
        """`index` is its file in numba's cache."""
        self.loaded.add(kernel)
        if index and not self._entry(kernel).is_cached():
            self._entry(kernel).note_cached(index)

    def _missed(self, kernel: Kernel, own: float, price: float) -> float:
        """The savings of all processes, with this one's. Past the price they are not counted."""
        entry, ticks = self._entry(kernel), int(min(own, price) / ledger.TICK)
        if ticks > self._noted[kernel] and entry.missed() <= price:
            entry.note_missed(ticks - self._noted[kernel])
            self._noted[kernel] = ticks
        return entry.missed()


chooser = Chooser()


@cache
def compile_seconds(kernel: Kernel) -> float:
    """In proportion to the bytecode that goes into it. Most kernels are within twice this."""
    return 9e-4 * sum(len(body(x).__code__.co_code) for x in reached(kernel.function))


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
