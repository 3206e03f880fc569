"""Growth with size, each job in its own process: OMP_NUM_THREADS=1 python benchmarks/scale.py

Linux only. Memory is the process's peak resident size.
"""

import math
import resource
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context

import numpy as np
from baselines import law
from measure import duration, figure, one_thread, seconds

from spectral import HeavyBall, Problem, risk, risk_gradient
from spectral.schedules import cosine, step_decay

OPTIONS = {"method": HeavyBall(0.9), "batch_size": 10, "engine": "numba"}
DECAY = step_decay(0.03, 2**20)


def listed(dim: int) -> Callable[[], object]:
    """The problem is built anew at each call, from shuffled arrays."""
    arrays = np.random.default_rng(0).permutation(law(dim).eigenvalues), np.ones(dim)
    return lambda: risk(Problem(*arrays, noise_variance=0.3), DECAY, **OPTIONS)


def in_steps(
    function: Callable[..., object], problem: Problem, shape: Callable[..., object]
) -> Callable[[int], Callable[[], object]]:
    return lambda steps: partial(function, problem, shape(0.03, steps), **OPTIONS)


# Each has the job at a size, and two powers of ten for that size.
JOBS = {
    "d, a law, step decay": (lambda dim: partial(risk, law(dim), DECAY, **OPTIONS), 4, 12),
    "d, listed, step decay": (listed, 5, 7),
    "T, step decay, d = ∞": (in_steps(risk, law(math.inf), step_decay), 6, 18),
    "T, cosine, d = 10⁴": (in_steps(risk, law(10**4), cosine), 6, 12),
    "T, cosine, d = ∞": (in_steps(risk, law(math.inf), cosine), 6, 18),
    "T, cosine, Gaussian noise, d = ∞": (in_steps(risk, law(math.inf, "gaussian"), cosine), 6, 18),
    "T, the gradient of cosine, d = 10⁴": (in_steps(risk_gradient, law(10**4), cosine), 4, 6),
}


def measured(name: str) -> str:
    job, *powers = JOBS[name]
    small, large = (
        seconds(job(10**power), repeats) for power, repeats in zip(powers, (4, 2), strict=True)
    )
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    sizes = " → ".join(f"10^{power}" for power in powers)
    times = f"{duration(small)} → {duration(large)}"
    return f"| {name} | {sizes} | {times} | {figure(large / small)} | {figure(megabytes)} MB |"


if __name__ == "__main__":
    one_thread()
    print("| What grows | Size | Time | Ratio | Peak memory |\n|---|---|---|---|---|")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for line in pool.imap(measured, JOBS):
            print(line, flush=True)
