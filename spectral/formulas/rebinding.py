"""A copy of a user's function in which `math`, `float` and `range` let a traced number through.

NumPy's functions do that by themselves. The original is not touched.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from spectral.formulas.expression import FUNCTIONS
from spectral.formulas.tracing import BY_OTHERS, Traced, applied, formula_of
from spectral.formulas.trust import code_of


def traceable(value: Any, depth: int = 3) -> Any:
    """`depth` counts the functions that call each other."""
    if isinstance(value, ModuleType) and value.__name__ in ("math", "sympy", "mpmath"):
        names = {*FUNCTIONS, *BY_OTHERS} & set(vars(value))
        return SimpleNamespace(**vars(value) | {x: traceable(vars(value)[x]) for x in names})
    if isinstance(value, range):
        return _Range(value)
    if isinstance(value, type) or not callable(value):
        return value
    home, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    if str(home).partition(".")[0] in ("math", "sympy") and name in (*FUNCTIONS, *BY_OTHERS):
        return partial(_passing, value, name)
    if isinstance(value, partial):
        return partial(traceable(value.func, depth), *value.args, **value.keywords)
    if not depth:
        return value
    if isinstance(value, FunctionType):
        return _copy(value, depth)
    method = value if isinstance(value, MethodType) else value.__call__
    if isinstance(method, MethodType) and isinstance(method.__func__, FunctionType):
        return _Instance(method.__self__, depth)._rebound(method)
    return value


_BUILT_INS = {
    "float": lambda x: x if isinstance(x, Traced) else float(x),
    "range": lambda *ends: _Range(range(*ends)),
}


def _copy(function: FunctionType, depth: int) -> FunctionType:
    code, known = function.__code__, function.__globals__
    used = {x: traceable(known[x], depth - 1) for x in code_of(code).globals if x in known}
    cells = tuple(_traceable_cell(cell, depth - 1) for cell in function.__closure__ or ())
    scope = _BUILT_INS | known | used
    copy = FunctionType(code, scope, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _traceable_cell(cell: CellType, depth: int) -> CellType:
    try:
        return CellType(traceable(cell.cell_contents, depth))
    except ValueError:  # a variable that has no value yet
        return cell


def _passing(function: Callable[..., Any], name: str, *arguments: Any) -> Any:
    if name == "log" and len(arguments) == 2 and isinstance(arguments[0], Traced):
        base = Traced(formula_of(arguments[1]), arguments[0].bounds)
        return applied("log", arguments[0]) / applied("log", base)
    traced = isinstance(arguments[0], Traced) and (name in BY_OTHERS or len(arguments) == 1)
    return applied(name, *arguments) if traced else function(*arguments)


class _Instance:
    """Stands for `self`, so that the methods and functions that it holds are copies too."""

    def __init__(self, original: object, depth: int) -> None:
        self.__original, self.__depth = original, depth

    def _rebound(self, method: MethodType) -> MethodType:
        return MethodType(traceable(method.__func__, self.__depth), self)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__original)  # for super()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__original, name)
        own = isinstance(value, MethodType) and value.__self__ is self.__original
        vars(self)[name] = self._rebound(value) if own else traceable(value, self.__depth - 1)
        return vars(self)[name]


class _Range:
    """A range compares anything but an int with each of its entries in turn."""

    def __init__(self, entries: range) -> None:
        self.entries = entries

    def __contains__(self, value: Any) -> bool:
        if not (isinstance(value, Traced) and self.entries):
            return bool(self.entries) and value in self.entries
        low, high = sorted((self.entries[0], self.entries[-1]))
        return bool(low <= value <= high and (value - low) % self.entries.step == 0)

    def __iter__(self) -> Iterator[int]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return self.entries[index]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.entries, name)
