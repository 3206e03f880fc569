"""Timing, and a table of ratios against their targets."""

import time
from collections.abc import Callable


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The best of some runs. Where there are several, the first one warms up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def heading() -> None:
    print("| Measure | Measured | Ratio | Target |\n|---|---|---|---|")


def row(
    name: str, top: float, bottom: float, *, least: float = 0, most: float = 0, unit: str = "s"
) -> None:
    """The ratio top/bottom, and whether it meets its target."""
    ratio = top / bottom
    target = f"≥ {least:g}" if least else f"≤ {most:g}" if most else "none"
    missed = "" if least <= ratio <= (most or ratio) else " MISSED"
    print(f"| {name} | {top:.3g} / {bottom:.3g} {unit} | {ratio:.3g} | {target}{missed} |")
