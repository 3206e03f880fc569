"""Timing, and a table of ratios."""

import os
import time
from collections.abc import Callable


def one_thread() -> None:
    """Process time adds up all threads, and the baselines have one."""
    if os.environ.get("OMP_NUM_THREADS") != "1":
        raise SystemExit("Set OMP_NUM_THREADS=1, so that both sides use one core.")


def seconds(
    job: Callable[[], object], repeats: int = 5, clock: Callable[[], float] = time.process_time
) -> float:
    """The least time of some runs. Where there are several, the first one warms up."""
    times = []
    for _ in range(repeats):
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def heading(work: str, baseline: str) -> None:
    print(f"\n| {work} | {baseline} | spectral | Ratio |\n|---|---|---|---|")


def figure(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if 100 <= rounded < 1e7 else f"{rounded:g}"


def duration(value: float) -> str:
    for unit, size in ("days", 86_400), ("h", 3600):
        if value >= 2 * size:
            return f"{figure(value / size)} {unit}"
    return f"{figure(1000 * value)} ms" if value < 0.0995 else f"{figure(value)} s"


def row(name: str, baseline: float, ours: float) -> None:
    cells = name, duration(baseline), duration(ours), figure(baseline / ours)
    print(f"| {' | '.join(cells)} |", flush=True)
