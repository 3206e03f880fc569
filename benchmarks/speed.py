"""Speed, as ratios to baselines in the same run.

    OMP_NUM_THREADS=1 python benchmarks/speed.py [SECTION ...]

The sections are ordinary, corners, sampling and commands. The first run compiles kernels.
"""

import math
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from baselines import (
    SEARCH,
    law,
    matmul_doubling,
    random_table,
    sampled_runs,
    step_loop,
    step_seconds,
    table_loop,
)
from kernels import warm_up
from measure import heading, one_thread, row, seconds

from spectral import (
    HeavyBall,
    Problem,
    classical_nesterov,
    dana,
    risk,
    risk_by_mode,
    risk_curve,
    risk_gradient,
    tune,
)
from spectral.schedules import constant, cosine, formula, from_rates, step_decay

BETA = 0.9
METHOD = HeavyBall(BETA)
SHORT = cosine(0.01, 100)


def warm(job: Callable[[], object]) -> float:
    """A job of some seconds is run only once."""
    first = seconds(job, 1)
    return first if first > 5 else min(first, seconds(job, 2 if first > 0.3 else 7))


def agree(plain: float, exact: float) -> None:
    if not math.isclose(plain, exact, rel_tol=1e-6):
        raise SystemExit(f"A baseline gives {plain}, and risk gives {exact}.")


def loop(problem: Problem, steps: int, beta: float = BETA) -> float:
    """The seconds of the step loop, once it is seen to compute the same thing."""
    agree(step_loop(problem, SHORT.rates(), beta), risk(problem, SHORT, HeavyBall(beta)).total)
    return steps * step_seconds(lambda x: step_loop(problem, x, beta), int(problem.dim))


def table(rows: int, columns: int, steps: int) -> tuple[Problem, float]:
    """A table's problem, and the seconds of its loop."""
    X, y = random_table(rows, columns)
    problem = Problem.from_data(X, y, noise="empirical")
    agree(table_loop(X, y, SHORT.rates(), BETA), risk(problem, SHORT, METHOD).total)
    return problem, steps * step_seconds(lambda x: table_loop(X, y, x, BETA), X.size)


def ordinary() -> None:
    heading("Work", "NumPy")
    problem, gaussian = law(30_000), law(5000, "gaussian")
    decay, short, long = step_decay(0.03, 2**20), cosine(0.03, 10**4), cosine(0.03, 10**6)
    doubled = partial(matmul_doubling, problem, decay, BETA)
    agree(doubled(), risk(problem, decay, METHOD).total)
    doubling, step, coupled = seconds(doubled, 1), loop(problem, 1), loop(gaussian, 1)
    listed = from_rates(long.rates())
    for name, plain, job in (
        (
            "step decay, T = 2^20, against `np.matmul` doubling",
            doubling,
            partial(risk, problem, decay),
        ),
        ("the same, every mode", doubling, partial(risk, problem, decay, compress=False)),
        ("cosine, T = 10⁴", 1e4 * step, partial(risk, problem, short)),
        ("the same, every mode", 1e4 * step, partial(risk, problem, short, compress=False)),
        ("its gradient, against 2 loops", 2e4 * step, partial(risk_gradient, problem, short)),
        ("cosine, T = 10⁶", 1e6 * step, partial(risk, problem, long)),
        ("the same, from listed rates", 1e6 * step, partial(risk, problem, listed)),
        ("its curve", 1e6 * step, partial(risk_curve, problem, long)),
        (f"its `tune`, against {SEARCH} loops", SEARCH * 1e6 * step, partial(tune, problem, long)),
        (
            "Gaussian noise, d = 5,000, cosine, T = 10⁴",
            1e4 * coupled,
            partial(risk, gaussian, short, batch_size=10),
        ),
        ("the same, T = 10⁶", 1e6 * coupled, partial(risk, gaussian, long, batch_size=10)),
    ):
        row(name, plain, warm(partial(job, METHOD)))
    for rows, columns in (400, 10), (2000, 50):
        data, plain = table(rows, columns, 1000)
        job = partial(risk, data, cosine(0.03, 1000), METHOD, batch_size=32)
        row(f"a {rows:,} × {columns} table, cosine, T = 1,000", plain, warm(job))


def corners() -> None:
    heading("Work", "NumPy")
    steep, gaussian = law(1000, a=5), law(1000, "gaussian")
    curve = partial(
        risk_curve,
        gaussian,
        constant(0.3, 10**9),
        dana(2 / 3),
        batch_size=10,
        at=np.unique(np.geomspace(1, 1e9, 100).round().astype(int)),
    )
    plain_sgd = partial(risk, law(10**4), cosine(0.3, 10**5))
    restarts = formula(lambda t: 0.015 * (1 + math.cos(math.pi * (t % 10**4) / 10**4)), 10**6)
    data, stepped = table(2000, 50, 10**4)
    for name, plain, job in (
        (
            "1 − β = 64/T, a = 5, d = 1,000, cosine, T = 2^24",
            loop(steep, 2**24),
            partial(risk, steep, cosine(0.1, 2**24), HeavyBall(gap=2**-18)),
        ),
        (
            "classical Nesterov, a curve, d = 1,000, T = 10⁵",
            loop(law(1000), 10**5),
            partial(risk_curve, law(1000), constant(0.1, 10**5), classical_nesterov()),
        ),
        ("DANA, a curve, Gaussian noise, d = 1,000, T = 10⁹", long := loop(gaussian, 10**9), curve),
        ("the same, `tolerance=1e-3`", long, partial(curve, tolerance=1e-3)),
        ("plain SGD, cosine, d = 10⁴, T = 10⁵", sgd := loop(law(10**4), 10**5, 0), plain_sgd),
        ("the same, `tolerance=1e-5`", sgd, partial(plain_sgd, tolerance=1e-5)),
        (
            "plain SGD, an unstable cosine from 3, d = 10⁵, T = 10⁶",
            loop(law(10**5), 10**6, 0),
            partial(risk, law(10**5), cosine(3, 10**6)),
        ),
        (
            "100 cosine restarts as a formula, d = 10⁵, T = 10⁶",
            loop(law(10**5), 10**6),
            partial(risk, law(10**5), restarts, METHOD),
        ),
        (
            "`risk_by_mode`, cosine, d = T = 10⁶",
            loop(law(10**6), 10**6),
            partial(risk_by_mode, law(10**6), cosine(0.03, 10**6), METHOD),
        ),
        (
            f"`tune` on a 2,000 × 50 table, T = 10⁴, against {SEARCH} loops",
            SEARCH * stepped,
            partial(tune, data, cosine(0.03, 10**4), METHOD, batch_size=32),
        ),
    ):
        row(name, plain, warm(job))


def sampling() -> None:
    heading("Work", "100 sampled runs")
    schedule = cosine(0.03, 10**4)
    for name in "additive", "Gaussian":
        problem = law(1000, name.lower())
        step = step_seconds(
            partial(sampled_runs, problem, beta=BETA, batch_size=10, runs=100), 10**6
        )
        ours = warm(partial(risk, problem, schedule, METHOD, batch_size=10))
        row(f"{name} noise, d = 1,000, cosine, T = 10⁴", schedule.steps * step, ours)


def commands() -> None:
    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def launch(*words: str) -> float:
        job = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        return seconds(job, 5, children)

    heading("A new process", "`import numpy`")
    line = (
        "-m spectral risk --power-law 1.5 2 --dim 30000 --noise-variance 0.3 "
        "--steps 1e6 --lr 0.03 --momentum 0.9 --schedule"
    )
    bare = launch("-c", "import numpy")
    for shape in "step-decay", "cosine":
        row(f"`spectral risk`, {shape}, T = 10⁶", bare, launch(*line.split(), shape))


if __name__ == "__main__":
    one_thread()
    warm_up()
    sections = {x.__name__: x for x in (ordinary, corners, sampling, commands)}
    for section in sys.argv[1:] or sections:
        sections[section]()
