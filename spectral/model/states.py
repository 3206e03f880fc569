"""An update's state: one number, or a tuple, list, named tuple or dict of them."""

from collections.abc import Sequence
from typing import Any

from spectral.errors import SpectralError


def entries_of(state: Any, start: Any) -> list[Any]:
    """In the order that they have in `start`."""
    if isinstance(state, dict) and isinstance(start, dict) and state.keys() == start.keys():
        return [state[key] for key in start]
    if isinstance(state, dict) or isinstance(start, dict):
        raise SpectralError(
            "An update and its start must return dicts with the same keys, or none."
        )
    return list(state) if isinstance(state, tuple | list) else [state]


def packed(entries: Sequence[Any], start: Any) -> Any:
    """In the same kind of container as `start`."""
    if isinstance(start, dict):
        return dict(zip(start, entries, strict=True))
    if isinstance(start, tuple | list):
        return getattr(start, "_make", type(start))(entries)
    return entries[0]
