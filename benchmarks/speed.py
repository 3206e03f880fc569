"""Speed, as ratios to baselines in the same run: python benchmarks/speed.py"""

import math
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from baselines import matmul_doubling, step_loop
from measure import heading, row, seconds

from spectral import HeavyBall, Problem, Schedule, risk, risk_gradient, schedules, simulate, tune
from spectral.paper.panels import panel_curves

BETA = 0.9
METHOD = HeavyBall(BETA)
COSINE = schedules.cosine(0.1, 10**4)


def listed(dim: int, a: float = 3, noise: str = "additive") -> Callable[[], Problem]:
    """Builds the Problem anew at each call, from shuffled arrays, so that nothing is cached."""
    index = np.random.default_rng(0).permutation(dim) + 1.0
    eigenvalues, target = index**-a, index ** ((a - 2) / 2)
    return lambda: Problem(eigenvalues, target, noise_variance=0.3, noise=noise)


def exact(
    build: Callable[[], Problem], schedule: Schedule, repeats: int = 15, **options: object
) -> float:
    return seconds(lambda: risk(build(), schedule, METHOD, engine="numba", **options), repeats)


def baseline(
    method: Callable[..., float], problem: Problem, schedule: Schedule, **options: int
) -> float:
    """Its time, once it is seen to compute the same thing."""
    expected = risk(problem, schedule, METHOD, **options).total
    if not math.isclose(method(problem, schedule, BETA, **options), expected, rel_tol=1e-6):
        raise SystemExit(f"{method.__name__} disagrees with risk")
    return seconds(lambda: method(problem, schedule, BETA, **options), 2)


def additive() -> None:
    build, decay = listed(30_000), schedules.step_decay(0.1, 2**20)
    for name, method, schedule, targets in (
        ("`np.matmul` doubling / step decay", matmul_doubling, decay, (50, 500)),
        ("NumPy step loop / cosine", step_loop, COSINE, (1.5, 40)),
    ):
        plain = baseline(method, build(), schedule)
        row(
            f"{name}, every mode",
            plain,
            exact(build, schedule, 4, compress=False),
            least=targets[0],
        )
        row(f"{name}, default", plain, exact(build, schedule), least=targets[1])
    long = schedules.cosine(0.1, 10**5)
    large, small = (exact(listed(dim), long, 4) for dim in (10**6, 10**4))
    row("10⁶ / 10⁴ listed modes, cosine at T = 10⁵", large, small, most=5)


def infinite() -> None:
    schedule = schedules.step_decay(0.1, 2**40)
    endless = exact(lambda: Problem.power_law(3, 2, math.inf, noise_variance=0.3), schedule)
    each = exact(listed(30_000), schedule, 4, compress=False)
    row("d = ∞ / every one of 30,000 modes, T = 2^40", endless, each, most=1)
    # Two runs are the fewest that `simulate` takes, so one costs half.
    sampled = seconds(
        lambda: simulate(listed(30_000)(), schedules.step_decay(0.1, 2**17), METHOD, runs=2), 1
    )
    row(
        "all of Figure 5.1 / one sampled run of 2^17 steps",
        seconds(panel_curves, 1),
        sampled / 2,
        most=1,
    )


def coupled() -> None:
    for noise in "gaussian", "rademacher":
        build = listed(5000, 1.5, noise)
        plain = baseline(step_loop, build(), COSINE, batch_size=10)
        row(f"NumPy step loop / {noise} noise", plain, exact(build, COSINE, batch_size=10), least=5)
    each = exact(build, COSINE, 4, batch_size=10, compress=False)
    row("NumPy step loop / rademacher noise, every mode", plain, each)


def tuning() -> None:
    problem, schedule = (
        Problem.power_law(1.5, 3, 300, noise_variance=0.3),
        schedules.cosine(0.05, 1024),
    )
    for name, run in ("d = 300", (problem, schedule)), ("d = 30,000", (listed(30_000)(), COSINE)):
        gradient = seconds(lambda run=run: risk_gradient(*run, METHOD, engine="numba"))
        row(f"gradient / risk, {name}", gradient, exact(lambda run=run: run[0], run[1]), most=5)
    best = tune(problem, schedule, tune_momentum=True)
    row("risk evaluations to tune rate and momentum", best.evaluations, 1, most=400, unit="calls")


def start_up() -> None:
    def launch(*command: object) -> float:
        return seconds(
            lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), 9
        )

    line = "risk --power-law 3 2 --dim 100 --noise-variance 0.3 --steps 1e6 --lr 0.1 --momentum 0.9"
    ours = launch(Path(sys.executable).with_name("spectral"), *line.split())
    row(
        "small `spectral risk` / `import numpy`",
        ours,
        launch(sys.executable, "-c", "import numpy"),
        most=5,
    )


if __name__ == "__main__":
    heading()
    for section in additive, coupled, tuning, start_up, infinite:
        section()
