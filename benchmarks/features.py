"""The cost of random features, in units of one additive risk of a cosine on the featured problem.

Run it as `python benchmarks/features.py`.
"""

import math
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from spectral import Problem, frontier, risk, schedules

SOURCE = Problem.power_law(2, 2.4, math.inf, noise_variance=0.1)


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least processor time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def unit(features: int, steps: int) -> float:
    return seconds(partial(risk, SOURCE.random_features(features), schedules.cosine(0.2, steps)))


def row(name: str, taken: float, base: float) -> None:
    print(f"| {name} | {taken:.3g} / {base:.3g} s | {taken / base:.3g} |", flush=True)


def main() -> None:
    print("| Measure | Measured | Ratio |\n|---|---|---|")
    for power in 2, 6, 15:
        making = seconds(partial(SOURCE.random_features, 10**power))
        row(f"making 10^{power} features", making, unit(10**power, 10**6))
    base, budgets = unit(10**6, 10**6), np.geomspace(1e11, 1e20, 10)
    for noise, shape in ("gaussian", schedules.constant), ("additive", schedules.cosine):
        source = Problem.power_law(2, 2.4, math.inf, noise_variance=0, noise=noise)
        taken = seconds(partial(frontier, source, shape(0.2, 1), compute=budgets), 1)
        row(f"ten budgets up to 10^20: {shape.__name__}, {noise} noise", taken, base)


if __name__ == "__main__":
    main()
