"""The rate past which a run diverges."""

import math
from collections.abc import Callable
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from spectral import checks, schedules
from spectral.arrays import Flags, Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.setup import Setup, check_kinds
from spectral.engine.frozen import Frozen
from spectral.engine.linear_form import LR
from spectral.engine.run import Run
from spectral.formulas.profiles import Profile
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem

_RATES_AT_ONCE = 512
_SCALES = 2.0 ** np.arange(-100, 100)
_USUAL_STEPS = 2**20


def largest_stable_lr(
    problem: Problem, method: Method = SGD, *, batch_size: int = 1, steps: int | None = None
) -> float:
    """The constant rate below which the risk stays bounded, with the problem's noise counted.

    Where a parameter varies, the rate is stable at each of its values over a run of `steps`, by
    default 2^20. A method with a second rate of its own may also be unstable far below this one.

    >>> largest_stable_lr(Problem([1.0], [1.0], noise_variance=1))
    2.0
    >>> round(largest_stable_lr(Problem([1.0], [1.0], noise_variance=1, noise="gaussian")), 9)
    0.666666667
    """
    check_kinds(problem=problem, method=method)
    listed = [x.steps for x in method.exact_parameters.values() if isinstance(x, Profile)]
    length = min(listed, default=_USUAL_STEPS) if steps is None else checks.whole("steps", steps, 1)
    size = checks.whole("batch_size", batch_size, low=1)
    return stable_limit(Setup.of(problem, schedules.constant(1, length), method, batch_size=size))


def stable_limit(setup: Setup) -> float:
    """For the setup's method and batches, whatever its schedule."""
    problem, noise = setup.problem, noise_of(setup.problem)
    if not (top := problem.largest_eigenvalue):
        return math.inf
    run = setup.changed(
        schedule=schedules.constant(1 / top, setup.schedule.steps),
        ema=None,
        average_last=None,
        steady=True,
    ).run

    def frozen(rates: Floats) -> Frozen:
        return Frozen.at(run.system, run.landmarks, rates)

    def stable(rates: Floats) -> Flags:
        flags = frozen(rates).stable(_probes(problem, run)).all(axis=1)
        return np.asarray(flags.reshape(-1, len(rates)).all(axis=0))

    key = run.system, np.concatenate(run.frozen[:3]).tobytes(), run.frozen.shares.tobytes()
    if key not in noise.stable_rates:
        edge = _edge(stable, _SCALES / top, max(_RATES_AT_ONCE // len(run.frozen.shares), 8))
        if noise.couples and 0 < edge < math.inf:
            edge = _crossing(lambda rate: noise.gain(frozen(np.array([rate]))), edge)
        noise.stable_rates[key] = edge
    return noise.stable_rates[key]


def is_stable(setup: Setup) -> bool:
    """Whether each of the run's steps, if it were held, would keep the risk bounded."""
    usual = setup.method.arguments() == setup.method.arguments(first_step=True)
    run, problem = (setup if usual else setup.changed(steady=True)).run, setup.problem
    if not (run.steps and problem.largest_eigenvalue):
        return True
    frozen = run.frozen
    if not frozen.stable(_probes(problem, run)).all():
        return False
    if not (noise := noise_of(problem)).couples:
        return True
    if all(len(x.outline[0]) == 1 for name, x in run.profiles.items() if name != LR):
        frozen = frozen.rows([frozen.speeds(run.steps).argmax()])  # noise grows with the rate
    return noise.gain(frozen, roughly=True) < 1


def instability_notes(setup: Setup, grew: Any) -> tuple[str, ...]:
    """For a run that is not stable. `grew` says whether its risk was seen above the initial one."""
    problem, lr, limit = setup.problem, setup.schedule.lr, stable_limit(setup)
    cause = f" under {problem.noise} noise at this batch size" if noise_of(problem).couples else ""
    shown = float(
        Context(prec=6, rounding=ROUND_FLOOR).create_decimal(min(limit * (1 + 1e-15), 1e308))
    )
    where, cure = f"its peak rate of {lr:.6g}", f"Rates below {shown:.6g} are stable."
    if not limit:
        cure = "No rate is stable with this method's parameters, batch size and spectrum."
    elif lr < limit * (1 - 1e-9):
        where, cure = "its lowest rates", "The method's other parameters need a larger rate."
    if grew:
        return (f"The run is unstable: at {where} the error grows{cause}. {cure}",)
    held = f"{where} would be unstable{cause} if held"
    return (f"The risk shown is not above the initial one, though {held}. {cure}",)


def _probes(problem: Problem, run: Run) -> Floats:
    """For two states the conditions are linear in λ, so the spectrum's ends decide."""
    spectrum = problem.spectrum
    low, high = spectrum.smallest_eigenvalue, spectrum.largest_eigenvalue
    if run.system.own_states <= 2:
        return np.array([low, high])
    if spectrum.size <= 64:
        return np.clip(problem.eigenvalues, low, high)
    return np.geomspace(low, high, 64)


def _edge(stable: Callable[[Floats], Flags], rates: Floats, count: int) -> float:
    """The first unstable float above the lowest stable one of these rates."""
    flags = stable(rates)
    falls = np.flatnonzero(flags[:-1] & ~flags[1:])
    if not falls.size:
        return math.inf if flags[-1] else 0.0
    low, high = rates[falls[0]], rates[falls[0] + 1]
    while np.nextafter(low, high) < high:
        rates = np.linspace(low, high, count)
        first = np.argmin(stable(rates))
        low, high = rates[first - 1], rates[first]
    return float(high)


def _crossing(gain: Callable[[float], float], edge: float) -> float:
    """The rate under `edge` at which a rising gain passes 1."""
    from scipy.optimize import brentq

    def excess(log_share: float) -> float:
        return math.log(min(max(gain(edge * math.exp(log_share)), 1e-9), 1e9))

    high, low = -1e-9, -1.0
    if excess(high) <= 0:
        return edge
    while excess(low) > 0:
        high, low = low, 2 * low
        if low < -300:
            return 0.0
    return edge * math.exp(brentq(excess, low, high, xtol=1e-12))
