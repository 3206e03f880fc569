"""A torch loop's prediction against real runs: its time and its worst errors.

Needs the `frameworks` extra and OMP_NUM_THREADS=1. The loop is that of docs/training.md.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from measure import heading, one_thread, row, seconds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from real_runs import DIABETES, DIABETES_ADAMW, DIGITS, DIGITS_ADAMW, RUNS, Loop, network_errors


def ten_runs(loop: Loop) -> None:
    for _ in range(10):
        loop.plain(loop.layer(torch.float32))


def times() -> None:
    heading("A loop's prediction", "Ten real runs")
    for loop in DIGITS, DIABETES:
        predicted = seconds(loop.predicted, 3)
        real = seconds(lambda loop=loop: ten_runs(loop), 1)
        row(loop.data, real, predicted)


def errors() -> None:
    print("\n| Worst epoch | Training loss | Test loss | Standard error |\n|---|---|---|---|")
    for averaged in DIGITS, DIABETES, DIGITS_ADAMW, DIABETES_ADAMW:
        for loop in averaged, replace(averaged, ema=0):
            mean, error = loop.sampled(RUNS[loop.data])
            train, test = np.abs(loop.predicted() / mean - 1).max(axis=1)
            name = f"{loop.data}, {'moving average' if loop.ema else 'last weights'}"
            name += ", AdamW" * loop.adamw
            print(f"| {name} | {train:.2%} | {test:.2%} | {(error / mean).max():.2%} |")
    for lr in 0.001, 0.01:
        train, test = network_errors(width=256, runs=50, lr=lr).max(axis=1)
        print(f"| linearised network of width 256, rate {lr} | {train:.2%} | {test:.2%} | |")


if __name__ == "__main__":
    one_thread()
    times()
    errors()
