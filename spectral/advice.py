"""A refusal names an option as its reader would type it: a keyword, or a command's flag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, object], str]


def _keyword(name: str, value: object) -> str:
    return f"{name}={'…' if value is None else repr(value)}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_keyword)


def option(name: str, value: object = None) -> str:
    """
    >>> option("between", "hold"), option("dim")
    ("between='hold'", 'dim=…')
    """
    return _spelling.get()(name, value)


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
