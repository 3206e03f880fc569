"""Long work reports how far it is. Nothing shows unless a caller listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Listener = Callable[[str, float], None]
Item = TypeVar("Item")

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


def track(items: Sequence[Item], label: str) -> Iterator[Item]:
    """The items one by one, each reported as it starts, and the end after the last."""
    for done, item in enumerate(items):
        report(label, done / len(items))
        yield item
    report(label, 1.0)
