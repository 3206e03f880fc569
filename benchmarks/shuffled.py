"""The models of shuffled epochs against sampled runs: the worst error over five epochs' ends.

Each setting runs at half the largest stable rate. Name data sets to run only those.
"""

import sys
from pathlib import Path

import numpy as np

from spectral import risk_curve, simulate_curve

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from shuffled_cases import SETTINGS, case

RUNS = {
    "diabetes": 10_000,
    "wine": 20_000,
    "breast cancer": 20_000,
    "digits": 1_000,
    "Student t": 100_000,
    "lognormal norms": 100_000,
    "one outlier": 100_000,
    "lognormal norms, 3,000 × 64": 2_000,
}


def errors(name: str, setting: str) -> list[float]:
    (problem, *run), options = case(name, setting)
    sampled = simulate_curve(problem, *run, runs=RUNS[name], **options)
    rows, *others = (
        risk_curve(problem.with_noise(noise), *run, **options)
        for noise in ("empirical", "rademacher", "additive")
    )
    return [
        np.abs(x).max()
        for x in (
            rows.loss / sampled.loss - 1,
            rows.test_loss / sampled.test_loss - 1,
            [
                sampled.standard_error / sampled.loss,
                sampled.test_standard_error / sampled.test_loss,
            ],
            *(curve.loss / sampled.loss - 1 for curve in others),
        )
    ]


if __name__ == "__main__":
    print("| Data | Training loss | Test loss | Standard error | Rademacher | Additive |")
    print("|---|---|---|---|---|---|")
    for name in sys.argv[1:] or RUNS:
        worst = np.max([errors(name, setting) for setting in SETTINGS], axis=0)
        print(f"| {name} | {' | '.join(f'{x:.1%}' for x in worst)} |", flush=True)
