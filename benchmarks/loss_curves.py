"""Errors of `fit` on the language-model curves of Luo et al. 2025, beside their multi-power law's.

    python benchmarks/loss_curves.py FOLDER [--cross-validate]

FOLDER has a folder for each model, such as 25M, with a file of step,lr,loss for each schedule.
The curves are published in the repository thu-yao-01-luo/MultiPowerLaw.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from spectral import fit, schedules
from spectral.files.logs import read_log
from spectral.fitting import Curve

PEAK, END, WARMUP = 3e-4, 3e-5, 2160
FITTED = ("cosine_24000", "constant_24000", "wsdcon_9")
REPORTED = {"25M": 0.00376, "100M": 0.00435}
"""The multi-power law's mean absolute error on the other six curves, as its authors give it."""


def published_schedules():
    stable = schedules.constant(PEAK, 20000, warmup=WARMUP)
    geometric = schedules.from_rates(np.geomspace(PEAK, END, 4000, endpoint=False))
    found = {
        "wsd_20000_24000": schedules.join(stable, geometric),
        "wsdld_20000_24000": schedules.join(stable, schedules.linear(PEAK, 4000, end_lr=END)),
    }
    for steps in (24000, 72000):
        found[f"constant_{steps}"] = schedules.constant(PEAK, steps, warmup=WARMUP)
        found[f"cosine_{steps}"] = schedules.cosine(PEAK, steps, end_lr=END, warmup=WARMUP)
    for low in (3, 9, 18):
        stages = [(PEAK, 8000 - WARMUP), (low * 1e-5, 8000)]
        found[f"wsdcon_{low}"] = schedules.piecewise(stages, warmup=WARMUP)
    return found


def read(folder):
    curves = {}
    for name, schedule in published_schedules().items():
        losses = read_log(folder / f"{name}.csv").series("loss")
        curves[name] = Curve(schedule, losses.times, losses.values)
    return curves


def score(name, model, curve):
    """Prints and returns the mean absolute error, the share covered and the band's half-width."""
    schedule, steps, losses = curve
    low, high = model.band(schedule, steps)
    error = np.abs(model.predict(schedule, steps) - losses).mean()
    row = error, np.mean((low <= losses) & (losses <= high)), np.mean(high - low) / 2
    show(name, row)
    return row


def show(name, row):
    print(f"  {name:28}error {row[0]:.5f}   covered {row[1]:4.0%}   band ±{row[2]:.4f}")


def held_out(curves):
    start = time.perf_counter()
    model = fit([curves[name] for name in FITTED])
    print(f"  fitted in {time.perf_counter() - start:.1f} s")
    return [score(name, model, curve) for name, curve in curves.items() if name not in FITTED]


def cross_validated(curves):
    """On the fitted curves alone: each from the other two, and their late parts from the early."""

    def part(name, early):
        schedule, steps, losses = curves[name]
        kept = (steps < 10800) == early
        return schedule, steps[kept], losses[kept]

    rows = [score(x, fit([curves[y] for y in FITTED if y != x]), curves[x]) for x in FITTED]
    model = fit([part(name, early=True) for name in FITTED])
    return rows + [score(f"{name}, late", model, part(name, early=False)) for name in FITTED]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cross-validate", action="store_true", help="use no held-out curve")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.folder.glob(f"*/{FITTED[0]}.csv"))
    if not folders:
        parser.error(f"{arguments.folder} has no folder with {FITTED[0]}.csv in it")
    for folder in folders:
        print(folder.name)
        rows = (cross_validated if arguments.cross_validate else held_out)(read(folder))
        show("mean", np.mean(rows, axis=0))
        if folder.name in REPORTED and not arguments.cross_validate:
            print(f"  {'multi-power law, reported':28}error {REPORTED[folder.name]:.5f}")


if __name__ == "__main__":
    main()
