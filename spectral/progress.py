"""Long work reports how far it is. Nothing shows unless a caller listens."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

Listener = Callable[[str, float], None]
Item = TypeVar("Item")

_PATIENCE_SECONDS = 1.0

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send each report inside the block to `listener(label, fraction_done)`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(label: str, fraction: float) -> None:
    if listener := _listener.get():
        listener(label, fraction)


def finish() -> None:
    """Take any bars down, before something else is printed."""
    report("", 1.0)


def track(items: Sequence[Item], label: str) -> Iterator[Item]:
    """The items one by one, each reported as it starts, and the end after the last."""
    for done, item in enumerate(items):
        report(label, done / len(items))
        yield item
    report(label, 1.0)


@contextmanager
def bars(enabled: bool = True) -> Iterator[None]:
    """Show progress bars on a terminal or in a notebook, once the block has taken a second."""
    if not enabled or _listener.get():
        yield
        return
    display = _Bars()
    try:
        with listening(display.update):
            yield
    finally:
        display.close()


class _Bars:
    """A bar for each kind of work that has gone on for a second. rich loads with the first."""

    def __init__(self) -> None:
        self.begun: dict[str, float] = {}
        self.tasks: dict[str, TaskID] = {}
        self.display: Progress | None = None

    def update(self, label: str, fraction: float) -> None:
        if not label:
            self.close()
        elif fraction >= 1:
            self.begun.pop(label, None)
            if self.display and label in self.tasks:
                self.display.remove_task(self.tasks.pop(label))
        elif self.display and label in self.tasks:
            self.display.update(self.tasks[label], completed=fraction)
        elif time.monotonic() - self.begun.setdefault(label, time.monotonic()) > _PATIENCE_SECONDS:
            self.tasks[label] = self._opened().add_task(label, total=1)

    def close(self) -> None:
        if self.display and not self.display.disable:
            self.display.stop()
        self.display, self.begun, self.tasks = None, {}, {}

    def _opened(self) -> "Progress":
        if self.display is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            hidden = not (console.is_terminal or console.is_jupyter)
            self.display = Progress(
                console=console, transient=True, disable=hidden, redirect_stdout=False
            )
            self.display.start()
        return self.display
