"""A copy that can be run without changing its original.

`copy.deepcopy` shares functions, and with them all that they remember: their closures, defaults,
attributes and global variables. It also fails on whatever holds an open file.
"""

import dis
import io
import pickle
import random
import site
import sysconfig
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from spectral.frameworks.borrowing import loaded_torch

_PLAIN = {type(None), bool, int, float, str, bytes, tuple, list, dict, set, CellType, MethodType}
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_MOST_ENTRIES = 10**6
"""A larger array is data that a schedule happens to reach, and may not fit in memory twice."""


def independent_copy(value: Any, replacements: dict[int, Any]) -> Any:
    """An object whose id is among `replacements` becomes the one given there."""
    # Draws from the global generators have to show in them.
    generators = random.random.__self__, np.random.mtrand._rand  # type: ignore[attr-defined]
    stream = io.BytesIO()
    writer = _Writer(stream, {id(x): x for x in generators} | replacements)
    writer.dump(value)

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return writer.kept[key]

    return Reader(io.BytesIO(stream.getvalue())).load()


class _Writer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, kept: dict[int, Any]) -> None:
        super().__init__(stream)
        self.kept = kept
        self._alive: list[Any] = []  # so that no id in `kept` comes again

    def persistent_id(self, value: Any) -> int | None:
        if id(value) not in self.kept:
            if type(value) in _PLAIN or (substitute := _substitute(value)) is None:
                return None
            self.kept[id(value)] = substitute
            self._alive.append(value)
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, MethodType):
            return MethodType, (value.__func__, value.__self__)
        if isinstance(value, CellType):
            filled = value != CellType()
            return CellType, (), (value.cell_contents,) if filled else None, None, None, _fill_cell
        if hasattr(type(value), "__getattr__") and not hasattr(type(value), "__setstate__"):
            # pickle would ask the empty copy for __setstate__, and a wrapper passes that on.
            parts = (*value.__reduce_ex__(pickle.DEFAULT_PROTOCOL), None, None, None)[:5]
            return (*parts, _fill_wrapper) if isinstance(parts[2], dict) else parts
        if not isinstance(value, FunctionType):
            return NotImplemented
        code, scope = value.__code__, value.__globals__
        if id(scope) not in self.kept:
            self.kept[id(scope)] = dict(scope)
        names = () if code.co_filename.startswith(_LIBRARIES) else _global_names(code)
        variables = {name: scope[name] for name in names if name in scope}
        state = variables, value.__defaults__, value.__kwdefaults__, vars(value)
        parts = code, scope, value.__name__, None, value.__closure__
        return FunctionType, parts, state, None, None, _fill_function


def _substitute(value: Any) -> Any:
    """What stands for the value in the copy, or None if it is to be rebuilt from its parts."""
    if isinstance(value, FunctionType):
        return value if value in (_fill_cell, _fill_function, _fill_wrapper) else None
    if isinstance(value, loaded_torch().Tensor):
        return value if value.numel() > _MOST_ENTRIES else value.detach().clone()
    if isinstance(value, np.ndarray):
        return value if value.size > _MOST_ENTRIES else value.copy()
    if isinstance(value, type | ModuleType) or type(value) is object:
        return value
    if _can_be_rebuilt(value):
        return None
    used_up = isinstance(value, Iterator) and not isinstance(value, io.IOBase)
    return _Unavailable() if used_up else value


def _can_be_rebuilt(value: Any) -> bool:
    if hasattr(type(value), "__del__"):  # the copy would close what the original still uses
        return False
    try:
        return not isinstance(value.__reduce_ex__(pickle.DEFAULT_PROTOCOL), str)
    except Exception:
        return False


class _Unavailable:
    def __next__(self) -> Any:
        raise TypeError("it takes from an iterator that cannot be copied, so index a list instead")


def _global_names(code: CodeType) -> set[str]:
    own = {x.argval for x in dis.get_instructions(code) if x.opname.endswith("_GLOBAL")}
    return own.union(*(_global_names(x) for x in code.co_consts if isinstance(x, CodeType)))


def _fill_cell(cell: CellType, state: tuple[Any]) -> None:
    (cell.cell_contents,) = state


def _fill_wrapper(wrapper: Any, state: dict[str, Any]) -> None:
    vars(wrapper).update(state)


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    variables, function.__defaults__, function.__kwdefaults__, function.__dict__ = state
    function.__globals__.update(variables)
