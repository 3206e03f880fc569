"""Ordinary calls at random, each against a plain NumPy loop over its modes and steps.

    OMP_NUM_THREADS=1 python benchmarks/draw.py [--seed 0] [--calls 300] [--only NUMBER ...]

The first run compiles kernels, so read the second. Commands run inside this process. Unix only.
"""

import argparse
import math
import random
import signal
import statistics
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from baselines import SEARCH, law, random_table, sampled_runs, step_loop, step_seconds, table_loop
from kernels import warm_up
from measure import duration, figure, one_thread, seconds
from typer.testing import CliRunner

import spectral
from spectral import Problem, SpectralError
from spectral.cli.app import app
from spectral.engine.backends.dispatch import chooser

LENGTHS = 10
"""The lengths that a bisection tries to find a number of steps to three digits."""
MOST_MODES = 10**5
"""The loop takes only so many modes of an infinite spectrum."""
NOTICED = 0.1
"""Ratios are summed up over the calls whose loop takes more seconds than this."""

METHODS = {
    "HeavyBall()": "--method sgd",
    "HeavyBall(0.9)": "--method heavy-ball --momentum 0.9",
    "HeavyBall(0.99)": "--method heavy-ball --momentum 0.99",
    "HeavyBall(0.999)": "--method heavy-ball --momentum 0.999",
    "TorchSGD(0.9, nesterov=True)": "--method nesterov --momentum 0.9",
    "classical_nesterov()": "--method classical-nesterov",
    "dana(0.7)": "--method dana --set kappa=0.7",
    "schedule_free()": "--method schedule-free",
    "quasi_hyperbolic()": "--method quasi-hyperbolic",
}
METHOD_WEIGHTS = 5, 5, 2, 1, 2, 1, 1, 1, 1
SHAPES = {
    "constant": "constant",
    "cosine": "cosine",
    "linear": "linear",
    "step_decay": "step-decay",
    "warmup_stable_decay": "wsd",
}


class Kind(NamedTuple):
    """A call, and the passes of the loop that would do its job."""

    text: str
    loops: float = 1
    weight: int = 1
    most_steps: int = 10**9
    most_modes: float = math.inf
    only_additive: bool = False


RUN = "{problem}, {schedule}, {method}, {options}"
LINE = "{problem_flags} {run_flags} --steps {steps} --schedule {shape}"
EIGHTHS = "steps=[{steps} // 8, {steps} // 4, {steps} // 2, {steps}]"
KINDS = (
    Kind(f"risk({RUN})", weight=8),
    Kind(f"risk_curve({RUN})", weight=4),
    Kind(f"risk_by_mode({RUN})", weight=2),
    Kind(f"risk_deviation({RUN})", only_additive=True),
    Kind(f"risk_gradient({RUN})", 2, 2, 10**5),
    Kind(f"final_risks({RUN}, {EIGHTHS})", 15 / 8),
    Kind(f"rates({RUN}, {EIGHTHS})", 15 / 8),
    Kind(f"simulate({RUN}, runs=10)", 1, 1, 1000, 1000),
    Kind(f"simulate_curve({RUN}, runs=10, at=[10, {{steps}}])", 1, 1, 1000, 1000),
    Kind("largest_stable_lr({problem}, {method}, steps={steps}, {options})", SEARCH),
    Kind(f"tune({RUN})", SEARCH, 3, 10**6),
    Kind(
        "compare({problem}, [{schedule}, schedules.polynomial(1, {steps})], {method}, {options})",
        2 * SEARCH,
        most_steps=10**5,
    ),
    Kind(f"steps_to_target({RUN}, target={{reached}})", SEARCH * LENGTHS, most_steps=10**4),
    Kind("optimal_schedule({problem}, {steps}, {method}, {options}, iterations=30)", 60, 1, 1000),
    Kind(
        "sweep({problem}, dict(lr=[{lr} / 4, {lr} / 2, {lr}], steps={steps}, schedule='{shape}', "
        "method={method}), {options})",
        3,
    ),
    Kind(f"spectral risk {LINE} --lr {{lr}}", weight=2),
    Kind(f"spectral curve {LINE} --lr {{lr}}"),
    Kind(f"spectral rates {LINE} --lr {{lr}}".replace("{steps}", "{lengths}"), 15 / 8),
    Kind(f"spectral tune {LINE}", SEARCH, most_steps=10**6),
    Kind(
        "spectral batches {problem_flags} {plural_flags} --schedule {shape} "
        "--target-risk {reached}",
        SEARCH * LENGTHS,
        most_steps=10**4,
    ),
    Kind(
        "spectral compare {problem_flags} {plural_methods} --steps {steps} "
        "--schedules {shape},polynomial",
        2 * SEARCH,
        most_steps=10**5,
    ),
    Kind("spectral stability {problem_flags} {run_flags}", SEARCH),
)


@dataclass(frozen=True)
class Call:
    number: int
    text: str
    loop: float
    """The seconds of its plain loops."""


class Timing(NamedTuple):
    call: Call
    seconds: float
    outcome: str

    @property
    def ratio(self) -> float:
        return self.call.loop / self.seconds


class OutOfTime(BaseException):
    pass


@cache
def table(rows: int, columns: int) -> Problem:
    return Problem.from_data(*random_table(rows, columns), noise="empirical")


NAMES = {name: getattr(spectral, name) for name in spectral.__all__}
NAMES |= {"law": law, "table": table, "inf": math.inf}


@cache
def plain_step(
    size: Any, noise: str, beta: float, batch_size: int, sampled: bool, ema: float
) -> float:
    """Every run with a buffer or an average is held to heavy ball's loop, which is the cheapest."""
    if noise == "empirical":
        X, y = random_table(*size)
        return step_seconds(lambda x: table_loop(X, y, x, beta), X.size)
    problem = law(min(size, MOST_MODES), noise)
    if sampled:
        return step_seconds(
            lambda x: sampled_runs(problem, x, beta, batch_size, 10, ema), 100 * size
        )
    return step_seconds(lambda x: step_loop(problem, x, beta), int(problem.dim))


def drawn(seed: int, number: int) -> Call:
    rng = random.Random(f"{seed} {number}")
    (kind,) = rng.choices(KINDS, [x.weight for x in KINDS])
    (method,) = rng.choices(list(METHODS), METHOD_WEIGHTS)
    is_command, sampled = kind.text.startswith("spectral"), kind.text.startswith("simulate")
    noises = ["additive", "gaussian", "rademacher", "empirical"]
    (noise,) = rng.choices(noises, [6, 2, 1, not (is_command or sampled)])
    noise = "additive" if kind.only_additive else noise
    a, shape = rng.choice([1.2, 1.5, 2, 3]), rng.choice(list(SHAPES))
    dims = [10, 100, 1000, 10**4, 10**5, math.inf]
    size: Any = rng.choice([x for x in dims if x <= kind.most_modes])
    problem, most_steps = f"law({size}, '{noise}', a={a})", kind.most_steps
    if noise == "empirical":
        size = rng.choice([(400, 10), (2000, 30)])
        problem, most_steps = f"table{size}", min(most_steps, 1000)
    lengths = [100, 1000, 10**4, 10**5, 10**6, 10**9]
    steps = rng.choice([x for x in lengths if x <= most_steps])
    batch_size = rng.choice([1, 8] if noise == "additive" else [8, 32])
    options, flags = f"batch_size={batch_size}", f"{METHODS[method]} --batch-size {batch_size}"
    if rng.random() < 0.1:
        options, flags = f"{options}, ema=0.99", f"{flags} --ema 0.99"
    fields = {"problem": problem, "method": method, "options": options, "steps": steps}
    limit = eval(
        "largest_stable_lr({problem}, {method}, steps={steps}, {options})".format(**fields), NAMES
    )
    lr = float(f"{min(limit, 2) * rng.choice([0.03, 0.1, 0.5]):.2g}")
    warmup = rng.choice(["", "", f", warmup={steps // 20}"])
    fields |= {
        "lr": lr,
        "shape": SHAPES[shape],
        "schedule": f"schedules.{shape}({lr}, {steps}{warmup})",
        "problem_flags": f"--power-law {a} 2 --dim {size} --noise-variance 0.3 --noise {noise}",
        "run_flags": flags,
        "plural_methods": (plural := flags.replace("--method", "--methods")),
        "plural_flags": plural.replace("--batch-size", "--batch-sizes"),
        "lengths": ",".join(str(steps // x) for x in (8, 4, 2, 1)),
    }
    if "{reached}" in kind.text:  # a target that takes about so many steps
        fields["reached"] = f"{eval(f'tune({RUN})'.format(**fields), NAMES).risk.total:.3g}"
    ema = 0.99 * ("ema" in options)
    beta = 0 if method == "HeavyBall()" and (sampled or not ema) else 0.9
    step = plain_step(size, noise, beta, batch_size if sampled else 1, sampled, ema * sampled)
    return Call(number, kind.text.format(**fields), kind.loops * steps * step)


def perform(text: str) -> None:
    if not text.startswith("spectral"):
        eval(text, NAMES)
    elif (result := CliRunner().invoke(app, text.split()[1:], catch_exceptions=False)).exit_code:
        raise SpectralError(result.stderr)


def stop(*_: object) -> None:
    """A kernel that is being compiled is waited for, or it would never be cached."""
    if not any("numba" in Path(x.filename).parts for x in traceback.extract_stack()):
        raise OutOfTime


def once(call: Call, patience: float) -> Timing:
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, patience, 0.5)
    try:
        # While that timer runs, the process's clock has coarse ticks.
        return Timing(call, seconds(lambda: perform(call.text), 1, time.thread_time), "")
    except OutOfTime:
        return Timing(call, patience, "stopped")
    except SpectralError as error:
        return Timing(call, math.nan, f"refused: {' '.join(str(error).split())}")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def timed(call: Call, patience: float) -> Timing:
    """A call that had to load a kernel or a module is made again."""
    loaded = len(chooser.loaded), len(sys.modules)
    first = once(call, patience)
    return first if loaded == (len(chooser.loaded), len(sys.modules)) else once(call, patience)


def lines(title: str, timings: list[Timing]) -> Iterator[str]:
    yield f"\n| {title} | Loop | spectral | Ratio | Call |\n|---|---|---|---|---|"
    for x in timings:
        ours, ratio = duration(x.seconds), figure(x.ratio)
        if x.outcome:
            ours, ratio = f"over {ours}", f"under {ratio}"
        yield f"| {x.call.number} | {duration(x.call.loop)} | {ours} | {ratio} | `{x.call.text}` |"


def report(timings: list[Timing], shown: int) -> Iterator[str]:
    done = sorted((x for x in timings if x.seconds > 0), key=lambda x: -x.seconds)
    noticed = sorted((x for x in done if x.call.loop > NOTICED), key=lambda x: x.ratio)
    yield from lines("Longest", done[:shown])
    yield from lines("Least ratio", noticed[:shown])
    yield ""
    yield from (
        f"{x.call.number} `{x.call.text}` was {x.outcome}" for x in timings if x not in done
    )
    if noticed:
        yield (
            f"{len(done)} calls: the median takes {duration(done[len(done) // 2].seconds)}, "
            "nine in ten at most "
            f"{duration(done[len(done) // 10].seconds)}, and {sum(x.seconds > 1 for x in done)} "
            f"over 1 s, of which {sum(bool(x.outcome) for x in done)} were stopped.\n"
            f"{len(noticed)} loops take over {NOTICED} s: the median ratio is "
            f"{figure(statistics.median(x.ratio for x in noticed))}, and "
            f"{sum(x.ratio < 1 for x in noticed)} calls are slower than theirs."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", help="the numbers of the calls to make")
    parser.add_argument(
        "--patience", type=float, default=4, help="seconds before a call is stopped"
    )
    parser.add_argument("--show", type=int, default=20, help="rows in each table")
    asked = parser.parse_args()
    one_thread()
    warm_up()
    calls = (drawn(asked.seed, number) for number in asked.only or range(asked.calls))
    print(*report([timed(x, asked.patience) for x in calls], asked.show), sep="\n")
