"""Noticing when a run on a symbol may not show what a function does with plain numbers.

The symbol notices when it is asked what it is. The rest is read from the function beforehand: the
code that it can reach, and the numbers that a call could change.
"""

import builtins
import dis
import inspect
import numbers
import operator
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

_ARITHMETIC = ("fractions", "mpmath", "sympy", "spectral")
"""Packages that ask an operand's class only to choose how to compute with it."""
_KNOWN = (*_ARITHMETIC, "numpy", "math", "builtins", "functools", "operator", "typing")
"""Packages whose code need not be read."""
_CHANCE = ("random", "_random", "numpy.random", "secrets", "uuid", "time", "datetime")
_UNSEEN = (type, id, getattr, eval, exec, globals, vars)
"""Built-ins that examine an object without its knowing, or reach code by a name that is hidden."""
_OPERATORS = {f"__{name.strip('_')}__" for name in operator.__all__} - {"__eq__", "__ne__"}
"""Methods that are called without being named. A dataclass's `__eq__` is not the user's code."""
_MOST_ITEMS = 100
_doubts: ContextVar[list[str]] = ContextVar("doubts")


class Distrusted(Exception):
    """The function may do something else with a number than with the symbol."""


def doubt(cause: str) -> None:
    _doubts.get([]).append(cause)


def examined_by(frame: FrameType) -> None:
    """Record that this code asked the symbol what it is."""
    while _package(frame) == "abc" and frame.f_back:
        frame = frame.f_back
    if _package(frame) not in _ARITHMETIC:
        doubt("examines the type of t")


def watched(function: Callable[[Any], Any], argument: Any) -> Any:
    """The function's result, unless it examined its argument on the way."""
    doubts: list[str] = []
    token = _doubts.set(doubts)
    try:
        result = function(argument)
    finally:
        _doubts.reset(token)
    if doubts:
        raise Distrusted(doubts[0])
    return result


class Reach(NamedTuple):
    """All the objects that a call can get at, through the names that its code uses."""

    objects: list[Any]

    @classmethod
    def of(cls, function: object) -> "Reach":
        found, names = [function], {"__wrapped__", "__getattr__", *_OPERATORS}
        while True:  # code that is found may name more attributes of what was found before
            known, seen, found = len(names), {id(function)}, [function]
            for value in found:
                if isinstance(value, FunctionType) and not _is_from(value, _KNOWN):
                    names |= code_of(value.__code__).names
                for part in _parts(value, names):
                    if isinstance(part, numbers.Number) or id(part) not in seen:
                        seen.add(id(part))
                        found.append(part)
            if len(names) == known:
                return cls(found)

    @property
    def memory(self) -> list[object]:
        """It differs after a call that keeps state."""
        return [state for value in self.objects if (state := _state(value)) is not None]

    @property
    def draws(self) -> bool:
        """Whether it can draw random numbers, or read a clock."""
        return any(_is_from(value, _CHANCE) for value in self.objects)

    def check_traceable(self) -> None:
        for value in self.objects:
            if any(value is unseen for unseen in _UNSEEN):
                raise Distrusted(f"uses {value.__name__}(), which tells a symbol from a number")
            own = isinstance(value, FunctionType) and not _is_from(value, _KNOWN)
            if own and code_of(value.__code__).handles_errors:
                raise Distrusted("catches errors, with try or with")


class Code(NamedTuple):
    """What a function's code mentions, that of its inner functions included."""

    names: frozenset[str]
    globals: frozenset[str]
    imports: frozenset[str]
    handles_errors: bool


@lru_cache(maxsize=256)
def code_of(code: CodeType) -> Code:
    codes = [code]
    for each in codes:
        codes += [x for x in each.co_consts if isinstance(x, CodeType)]
    instructions = [x for each in codes for x in dis.get_instructions(each)]

    def named_by(operation: str) -> frozenset[str]:
        return frozenset(x.argval for x in instructions if x.opname == operation)

    names = frozenset(name for each in codes for name in each.co_names)
    handles = any(x.opname == "PUSH_EXC_INFO" for x in instructions)
    return Code(names, named_by("LOAD_GLOBAL"), named_by("IMPORT_NAME"), handles)


def _parts(value: Any, names: set[str]) -> list[Any]:
    if isinstance(value, numbers.Number | str | None) or _is_from(value, _CHANCE):
        return []
    if isinstance(value, FunctionType):
        return [] if _is_from(value, _KNOWN) else _variables(value)
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, dict | list | tuple | set):
        return list(islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS))
    if isinstance(value, ModuleType):  # NumPy loads its `random` only when it is asked for
        lazy = [value.random] if value.__name__ == "numpy" and "random" in names else []
        return [vars(value)[name] for name in sorted(names & vars(value).keys())] + lazy
    if _is_from(value, _KNOWN) and hasattr(value, "__self__"):  # a method of a built-in type
        return [] if isinstance(value.__self__, ModuleType) else [value.__self__]
    if _is_from(value, _KNOWN):  # a wrapper, such as np.vectorize or lru_cache, may hold code
        return [] if isinstance(value, type) else list(getattr(value, "__dict__", {}).values())
    attributes = (inspect.getattr_static(value, name, None) for name in sorted(names))
    return [getattr(x, "__get__")(value) if _is_slot(x, value) else x for x in attributes]  # noqa: B009


def _is_slot(attribute: object, owner: object) -> bool:
    filled = inspect.ismemberdescriptor(attribute) and hasattr(owner, attribute.__name__)
    return filled and not isinstance(owner, type)


def _variables(function: FunctionType) -> list[Any]:
    code, scope = code_of(function.__code__), function.__globals__
    found = [scope.get(name, vars(builtins).get(name)) for name in sorted(code.globals)]
    found += [sys.modules.get(name) for name in sorted(code.imports)]
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:  # a variable that has no value yet
            continue
    return [*found, function.__defaults__, function.__kwdefaults__, vars(function)]


def _state(value: Any) -> object:
    if isinstance(value, numbers.Number | str):
        return repr(value)  # a NaN would differ from itself
    if isinstance(value, Iterator):
        return object()  # its place cannot be read, so it counts as changed
    if isinstance(value, dict | list | set):
        return len(value)
    small_array = hasattr(value, "__array__") and not isinstance(value, type)
    return repr(value) if small_array else None


def _is_from(value: Any, modules: tuple[str, ...]) -> bool:
    """Whether one of these modules, or one within it, defines it or its class."""
    if isinstance(value, ModuleType):
        home = value.__name__
    elif inspect.isroutine(value) or isinstance(value, type):
        owner = type(getattr(value, "__self__", None))
        home = getattr(value, "__module__", None) or owner.__module__
    else:
        home = type(value).__module__
    return any(f"{home}.".startswith(f"{module}.") for module in modules)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
