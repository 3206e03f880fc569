"""Running a user's torch objects without leaving a trace."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from spectral.errors import SpectralError


def loaded_torch() -> Any:
    """The torch module, or None. Whoever holds one of its objects has already imported it."""
    return sys.modules.get("torch")


@contextmanager
def without_randomness(refusal: str) -> Iterator[None]:
    """Refuse code that draws from a global generator, and put the generators back."""
    torch, numpy = loaded_torch(), np.random.mtrand._rand

    def states() -> tuple[Any, Any, Any]:
        return random.getstate(), numpy.get_state(), torch.get_rng_state()

    before = states()
    try:
        yield
    finally:
        after = states()
        random.setstate(before[0])
        numpy.set_state(before[1])
        torch.set_rng_state(before[2])
    same_numpy = all(map(np.array_equal, before[1], after[1]))
    if not (before[0] == after[0] and same_numpy and torch.equal(before[2], after[2])):
        raise SpectralError(refusal)
