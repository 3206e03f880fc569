"""The weights of many sampled runs, which an update sees as those of one."""

from typing import Any

import numpy as np

_REDUCTIONS = np.sum, np.mean, np.max, np.min, np.std, np.var, np.median, np.linalg.norm


class Iterates(np.ndarray[Any, np.dtype[np.float64]]):
    """[run, coordinate]. An update's w -= … must not change other names for the same array."""

    __iadd__, __isub__ = np.ndarray.__add__, np.ndarray.__sub__  # type: ignore[assignment]
    __imul__, __itruediv__ = np.ndarray.__mul__, np.ndarray.__truediv__  # type: ignore[assignment]


class ByRun(Iterates):
    """For an update that is not linear. A sum or a norm is over one run's coordinates."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)
        if ufunc is np.matmul:
            return np.sum(inputs[0] * inputs[1])
        if method == "reduce":
            options |= {"axis": -1, "keepdims": True}
        result = getattr(ufunc, method)(*map(np.asarray, inputs), **options)
        return np.asarray(result).view(ByRun)

    def __array_function__(self, function: Any, kinds: Any, given: Any, named: Any) -> Any:
        if function in (np.dot, np.vdot, np.inner):
            return given[0] @ given[1]
        if function in _REDUCTIONS:
            given, named = (
                (np.asarray(given[0]), *given[1:]),
                {**named, "axis": -1, "keepdims": True},
            )
            return function(*given, **named).view(ByRun)
        found = super().__array_function__(function, kinds, given, named)
        return found.view(ByRun) if isinstance(found, np.ndarray) else found

    def mean(self, *_: Any, **__: Any) -> Any:
        return np.mean(self)

    def dot(self, other: Any, out: Any = None) -> Any:
        return self @ other
