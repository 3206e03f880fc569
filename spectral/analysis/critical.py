"""The batch size at which a run needs twice the fewest examples that any batch size needs."""

from collections.abc import Sequence
from typing import NamedTuple

from spectral.display import count_text

_LEVEL = 0.1
"""Batches under the smallest that was run may promise to save at most this share of examples."""


class Critical(NamedTuple):
    size: float | None
    note: str


def critical_batch(sizes: Sequence[int], needed: Sequence[int | None]) -> Critical:
    """From ascending batch sizes, and the examples that each needs if it reaches the target.

    Between two sizes the examples are taken as a line. That is exact if S = S_min·(1 + B_crit/B).
    """
    runs = [(size, count) for size, count in zip(sizes, needed, strict=True) if count]
    if len(runs) < 2:
        return _unknown("fewer than two of them reach the target")
    examples = [count for _, count in runs]
    least = min(examples)
    (smallest, first), (second_size, second) = runs[:2]
    at_one = first - (second - first) * (smallest - 1) / (second_size - smallest)
    if at_one < least * (1 - _LEVEL):
        return _unknown("the examples needed still fall at the smallest. Add smaller ones")
    past = [i for i in range(examples.index(least), len(runs)) if examples[i] >= 2 * least]
    if not past:
        return _unknown("the examples needed have not doubled by the largest. Add larger ones")
    (low, fewer), (high, more) = runs[past[0] - 1], runs[past[0]]
    size = low + (high - low) * (2 * least - fewer) / (more - fewer)
    return Critical(
        size,
        f"The critical batch size is about {size_text(size)}: between {count_text(low)} and "
        f"{count_text(high)}, the examples needed reach twice their least.",
    )


def size_text(size: float) -> str:
    """To the two digits that an interpolation deserves."""
    return count_text(float(f"{size:.2g}"))


def _unknown(reason: str) -> Critical:
    return Critical(None, f"These batch sizes do not determine the critical one: {reason}.")
