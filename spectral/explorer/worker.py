"""Processes that compute for the page, so that slow work can be killed."""

import asyncio
import json
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from spectral import SpectralError, progress
from spectral.explorer import panels
from spectral.explorer.panels import Answer
from spectral.explorer.settings import Settings

JOBS: dict[str, Callable[[Settings], Answer]] = {
    "curve": panels.curve,
    "limits": panels.limits,
    "modes": panels.modes,
    "tune": panels.tuned,
    "tune-both": partial(panels.tuned, momentum_too=True),
}
Listener = Callable[[Answer], None]
"""Hears how far a job is, as {"progress": {"preparing": …, "done": …}}."""

_MOST_IDLE = 3
_REPORT_SECONDS = 0.2
_LONGEST_LINE = 2**24


class Worker:
    """One process, which does one job at a time."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process, self.is_new = process, True

    async def run(self, job: str, settings: Settings, listener: Listener) -> Answer:
        assert self.process.stdin
        assert self.process.stdout
        if self.is_new:
            listener(_progress(preparing=True))
        self.is_new = False
        self.process.stdin.write(pickle.dumps((job, settings)))
        async for line in self.process.stdout:
            if "progress" not in (message := json.loads(line)):
                return dict(message)
            listener(message)
        await self.process.wait()
        return {"refusal": "The calculation was cut off, perhaps for lack of memory."}

    @property
    def alive(self) -> bool:
        return self.process.returncode is None

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()


class Workers:
    """Keeps a spare worker started, so that killing one costs no wait."""

    def __init__(self) -> None:
        self._started: list[Worker] = []
        self._idle: list[Worker] = []
        """The last was used last, and has the most at hand."""

    async def keep_spare(self) -> None:
        self._idle = [worker for worker in self._idle if worker.alive]
        if not self._idle:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", f"from {__name__} import work; work()"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                limit=_LONGEST_LINE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the server, which then ends its workers
            )
            self._started = [*(x for x in self._started if x.alive), spare := Worker(process)]
            self._idle.insert(0, spare)

    async def run(self, job: str, settings: Settings, listener: Listener) -> Answer:
        """Cancelling this kills the work."""
        await self.keep_spare()
        worker = self._idle.pop()
        try:
            await self.keep_spare()
            answer = await worker.run(job, settings, listener)
        except BaseException:
            worker.kill()
            raise
        self._idle.append(worker)
        if len(self._idle) > _MOST_IDLE:
            self._idle.pop(0).kill()
        return answer

    async def close(self) -> None:
        for worker in self._started:
            worker.kill()
            await worker.process.wait()


def work() -> None:
    """A worker's life: jobs come pickled on stdin, and lines of JSON leave on stdout."""
    replies, sys.stdout = sys.stdout, sys.stderr
    jobs: queue.SimpleQueue[tuple[str, Settings]] = queue.SimpleQueue()
    lock = threading.Lock()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
        os._exit(0)  # the server has gone, however it ended

    def reply(message: Answer) -> None:
        with lock:
            print(json.dumps(message, allow_nan=False), file=replies, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    panels.warm_up()
    reply(_progress())
    while True:
        job, settings = jobs.get()
        with progress.listening(_Reporter(reply)):
            reply(answered(job, settings))


def answered(job: str, settings: Settings) -> Answer:
    """The job's answer, or a refusal that says why there is none."""
    try:
        return JOBS[job](settings)
    except SpectralError as refusal:
        return {"refusal": str(refusal)}
    except MemoryError:
        return {"refusal": "There is not enough memory for this. Use fewer modes or steps."}
    except OverflowError:
        return {"refusal": "These settings pass the range of floats. Use less extreme values."}
    except Exception as error:
        traceback.print_exc()
        return {"refusal": f"This is a fault in spectral: {error!r}. The terminal has details."}


class _Reporter:
    """Passes on the progress of a search, or else of the latest work, a few times a second."""

    def __init__(self, listener: Listener) -> None:
        self.listener, self.due = listener, time.monotonic() + _REPORT_SECONDS
        self.searched: float | None = None

    def __call__(self, label: str, fraction: float) -> None:
        if label == "Tuning":
            self.searched = fraction
        if label == "Compiling":
            self.listener(_progress(preparing=fraction < 1))
        elif fraction < 1 and (now := time.monotonic()) > self.due:
            self.due = now + _REPORT_SECONDS
            self.listener(_progress(done=self.searched or fraction))


def _progress(preparing: bool = False, done: float = 0.0) -> Answer:
    """A worker is `preparing` while it starts or compiles, which another would have to repeat."""
    return {"progress": {"preparing": preparing, "done": float(done)}}
