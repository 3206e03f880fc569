"""Smooth schedules, coupled noise and searches: python benchmarks/long_runs.py RELEASE

RELEASE is a folder with the package as it was at commit 7bc1bfc, against which some rows are
measured: mkdir RELEASE && git archive 7bc1bfc spectral | tar -x -C RELEASE
"""

import os
import subprocess
import sys
import tracemalloc

from baselines import step_loop
from measure import heading, row, seconds

PRELUDE = """
import math, sys
import numpy as np
from sklearn.datasets import load_diabetes, load_digits
from spectral import *
from spectral.schedules import constant, cosine, from_rates, step_decay
M = HeavyBall(0.9)
def law(dim, a=1.5, **options): return Problem.power_law(a, 2, dim, noise_variance=0.3, **options)
def table(load):
    X, y = load(return_X_y=True)
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)
    return Problem.from_data(X, y - y.mean(), noise="empirical")
small, large = table(load_diabetes), table(load_digits)
index = np.random.default_rng(0).permutation(30_000) + 1.0
eigenvalues, target = index**-3, index**0.5
flat = Problem.power_law(1, 1, 10**4, noise_variance=1)
risk(law(9), constant(0.1, 9), engine="numba")
"""

# A name, the job, the ratio that is wanted, and how often to run it.
AGAINST_RELEASE = (
    ("`tune` of cosine, d = 10⁴, T = 10⁵", "tune(law(10**4), cosine(0.03, 10**5), M)", 5, 2),
    (
        "`tune` with momentum, a = 5, d = ∞, step decay, 2^40",
        "tune(law(math.inf, 5), step_decay(0.03, 2**40), M, tune_momentum=True)",
        8,
        2,
    ),
    (
        "empirical noise, 442 × 10, 1,000 steps",
        "risk(small, cosine(0.003, 1000), M, batch_size=8)",
        15,
        5,
    ),
    ("its `tune` on 300 steps", "tune(small, cosine(0.003, 300), M, batch_size=8)", 10, 3),
    (
        "empirical noise, 1,797 × 64, 1,000 steps",
        "risk(large, cosine(3e-4, 1000), M, batch_size=8)",
        3,
        3,
    ),
    (
        "the `batches` example of tuning.md",
        "[steps_to_target(flat, constant(1e-9, 1000), HeavyBall(beta), target=0.01, "
        "batch_sizes=[1, 32, 1024, 32768, 2**20]) for beta in (0, 0.95)]",
        5,
        2,
    ),
    (
        "`risk_curve`, d = ∞, step decay from 0.5, 2^30, gap 10⁻⁶",
        "risk_curve(law(math.inf), step_decay(0.5, 2**30), HeavyBall(gap=1e-6))",
        3,
        2,
    ),
    ("step decay, d = 30,000, T = 2^20", "risk(law(30_000), step_decay(0.03, 2**20), M)", 2, 50),
    (
        "the same from shuffled arrays",
        "risk(Problem(eigenvalues, target, noise_variance=0.3), step_decay(0.03, 2**20), M)",
        2,
        50,
    ),
)


def printed(code: str, package: str | None = None) -> list[float]:
    """By a new process."""
    paths = {"PYTHONPATH": os.path.abspath(package)} if package else {}  # noqa: PTH100
    result = subprocess.run(
        [sys.executable, "-c", f"{PRELUDE}\n{code}"],
        cwd=sys.path[0],
        env=os.environ | paths,
        stdout=subprocess.PIPE,
        check=True,
    )
    return [float(x) for x in result.stdout.split()]


def in_process(job: str, repeats: int, package: str | None) -> float:
    return printed(
        f"from measure import seconds\nprint(seconds(lambda: {job}, {repeats}))", package
    )[0]


def resident(jobs: list[str]) -> list[float]:
    """A process's peak size in megabytes, after each of these in turn. Linux only."""
    # Unlike getrusage, this does not start from the parent's peak.
    peak = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1000)"
    return printed("\n".join(f"{job}; {peak}" for job in jobs))


def by_itself() -> None:
    names: dict = {}
    exec(PRELUDE, names)

    def timed(job: str, repeats: int = 7) -> float:
        return seconds(lambda: eval(job, names), repeats)

    def peak(job: str) -> float:
        tracemalloc.start()
        eval(job, names)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        return megabytes

    smooth = "risk(law(10**4), cosine(0.03, {}), M)".format
    names["listed"] = eval("from_rates(cosine(0.03, 10**6).rates())", names)
    million = timed(smooth(10**6))
    row(
        "listed rates / cosine, d = 10⁴, T = 10⁶",
        timed("risk(law(10**4), listed, M)", 3),
        million,
        least=20,
    )
    row("cosine, T = 10¹² / T = 10⁶", timed(smooth(10**12)), million, most=4)

    gaussian = 'risk(law(1000, noise="gaussian"), constant(0.03, {}), M, batch_size=10)'.format
    short = eval('law(1000, noise="gaussian"), constant(0.03, 10**4)', names)
    loop = 100 * seconds(lambda: step_loop(*short, 0.9, 10), 3)
    row(
        "NumPy step loop / Gaussian noise, d = 1,000, T = 10⁶",
        loop,
        timed(gaussian(10**6)),
        least=700,
    )
    endless = 'risk(law(math.inf, noise="{}"), cosine(0.03, 10**12), M, batch_size=10)'.format
    row(
        "Gaussian / additive noise, cosine, d = ∞, T = 10¹²",
        *(timed(endless(x), 3) for x in ("gaussian", "additive")),
        most=10,
    )

    unbounded = "risk(law(math.inf), cosine(0.03, {}), M)".format
    for name, job in ("cosine", smooth), ("cosine, d = ∞", unbounded), ("Gaussian noise", gaussian):
        jobs = [job(10**power) for power in range(6, 20)]
        for what, values, most, unit in (
            ("time", [timed(x) for x in jobs], 1.5, "s"),
            ("the process", resident(jobs), 1.05, "MB"),
            ("its arrays", [peak(x) for x in jobs], 1.05, "MB"),
        ):
            worst = max(zip(values[1:], values, strict=False), key=lambda pair: pair[0] / pair[1])
            row(f"{name}, the worst 10 × T from 10⁶ to 10¹⁹: {what}", *worst, most=most, unit=unit)

    exec(THREE_STATES, names)
    staged = "risk(law(30_000), step_decay(0.03, 2**40), {})".format
    row(
        "three states / heavy ball, d = 30,000, step decay, 2^40",
        timed(staged("three")),
        timed(staged("M")),
        most=10,
    )


THREE_STATES = """
@update_rule(start=lambda w: (w, 0, 0))
def two_buffers(state, gradient, lr, fast, slow):
    w, m, n = state
    g = gradient(w)
    m, n = fast * m + (1 - fast) * g, slow * n + (1 - slow) * g
    return w - lr * (m + 2 * n), m, n
three = two_buffers(0.9, 0.99)
"""

if __name__ == "__main__":
    heading()
    by_itself()
    for title, work, least, count in AGAINST_RELEASE if sys.argv[1:] else ():
        times = (in_process(work, count, package) for package in (sys.argv[1], None))
        row(f"release / {title}", *times, least=least)
