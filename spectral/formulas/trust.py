"""Noticing when a run on a symbol may not show what a function does with plain numbers."""

import numbers
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

_ARITHMETIC = ("fractions", "mpmath", "sympy", "spectral")
"""Packages that ask an operand's class only to choose how to compute with it."""
_UNSEEN = {"type", "id"}
"""Built-ins that examine an object without its knowing."""
_MOST_ITEMS = 100
_doubts: ContextVar[list[str]] = ContextVar("doubts")


class Distrusted(Exception):
    """The function may have told the symbol from a number."""


def doubt(cause: str) -> None:
    _doubts.get([]).append(cause)


def examined_by(frame: FrameType) -> None:
    """Record that this code asked the symbol what it is."""
    while _package(frame) == "abc" and frame.f_back:
        frame = frame.f_back
    if _package(frame) not in _ARITHMETIC:
        doubt("examines the type of t")


def watched(function: Callable[[Any], Any], argument: Any) -> Any:
    """The function's result, unless it examined its argument or caught an error on the way.

    Only the interpreter sees all of these: the symbol is not told of `type(t)`, or of an
    operator that it lacks.
    """
    own = sys._getframe()

    def on_call(frame: FrameType, *_: Any) -> Any:
        caller: FrameType | None = frame
        while caller and caller is not own:
            if _package(caller) in (*_ARITHMETIC, "importlib"):
                return None
            caller = caller.f_back
        if _package(frame) != "numpy" and _UNSEEN.intersection(frame.f_code.co_names):
            doubt("examines the type of t")
        frame.f_trace_lines = False
        return on_event

    def on_event(_: FrameType, event: str, detail: Any) -> Any:
        if event == "exception" and detail[0] not in (StopIteration, GeneratorExit):
            doubt("catches an error")
        return on_event

    doubts: list[str] = []
    token, before = _doubts.set(doubts), sys.gettrace()
    sys.settrace(on_call)
    try:
        result = function(argument)
    finally:
        sys.settrace(before)
        _doubts.reset(token)
    if doubts:
        raise Distrusted(doubts[0])
    return result


def memory(value: Any, depth: int = 5) -> Any:
    """The numbers that a function can reach, to show whether a call changes them."""
    if isinstance(value, numbers.Number):
        return value if value == value else None
    if isinstance(value, Iterator):
        return object()  # its place cannot be read, so it counts as changed
    if not depth or isinstance(value, ModuleType | type):
        return None
    if isinstance(value, FunctionType):
        scope, cells = value.__globals__, value.__closure__ or ()
        parts = [scope.get(name) for name in value.__code__.co_names]
        parts += [*cells, value.__defaults__, value.__kwdefaults__, vars(value)]
    elif isinstance(value, MethodType):
        parts = [value.__self__, value.__func__]
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, dict | list | tuple | set):
        items = value.values() if isinstance(value, dict) else value
        parts = [len(items), *(items if len(items) <= _MOST_ITEMS else ())]
    else:
        try:
            parts = [
                getattr(value, "cell_contents", None),
                *getattr(value, "__dict__", {}).values(),
            ]
        except ValueError:  # a variable that has no value yet
            return None
    return [memory(part, depth - 1) for part in parts]


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
