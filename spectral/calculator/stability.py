"""The rate past which a run diverges."""

import math
from collections.abc import Callable
from decimal import ROUND_FLOOR, Context
from weakref import WeakKeyDictionary

import numpy as np

from spectral import checks
from spectral.calculator.minibatch import noise_model
from spectral.calculator.setup import Setup, check_kinds, rule_of
from spectral.engine import diagonal, empirical
from spectral.model.methods import SGD, Method
from spectral.model.problem import Problem

# With coupled noise the limit takes a search, and tuning asks for it at every rate that it tries.
_known: WeakKeyDictionary[Problem, dict[tuple[Method, int], float]] = WeakKeyDictionary()


def largest_stable_lr(problem: Problem, method: Method = SGD, *, batch_size: int = 1) -> float:
    """The constant rate below which the risk stays bounded, with the problem's noise counted.

    >>> largest_stable_lr(Problem([1.0], [1.0], noise_variance=1))
    2.0
    >>> round(largest_stable_lr(Problem([1.0], [1.0], noise_variance=1, noise="gaussian")), 9)
    0.666666667
    """
    check_kinds(problem=problem, method=method)
    batch_size = checks.whole("batch_size", batch_size, low=1)
    edge = _noise_free_limit(problem, method)
    if problem.noise == "additive" or edge == math.inf:
        return edge
    known = _known.setdefault(problem, {})
    if (method, batch_size) not in known:
        known[method, batch_size] = _crossing(_noise_gain(problem, method, batch_size), edge)
    return known[method, batch_size]


def instability_notes(setup: Setup) -> tuple[str, ...]:
    """Why the run is unstable and which rate would not be. A stable run has no note."""
    problem, lr = setup.problem, setup.schedule.lr
    if not lr or _is_stable(problem, setup.method, setup.batch_size, lr):
        return ()
    limit = largest_stable_lr(problem, setup.method, batch_size=setup.batch_size)
    cause = (
        "" if problem.noise == "additive" else f" under {problem.noise} noise at this batch size"
    )
    shown = float(Context(prec=6, rounding=ROUND_FLOOR).create_decimal(limit * (1 + 1e-15)))
    cure = f"Rates below {shown:.6g} are stable." if limit else "Use less momentum."
    return (f"The run is unstable: at its peak rate of {lr:.6g} the error grows{cause}. {cure}",)


def _is_stable(problem: Problem, method: Method, batch_size: int, lr: float) -> bool:
    """One look at this rate, where finding the limit would take a search."""
    edge = _noise_free_limit(problem, method)
    if problem.noise == "additive" or not lr < edge < math.inf:
        return lr < edge
    return _noise_gain(problem, method, batch_size)(lr) < 1


def _noise_free_limit(problem: Problem, method: Method) -> float:
    top = problem.largest_eigenvalue
    return method.stability_edge / top if top else math.inf


def _noise_gain(problem: Problem, method: Method, batch_size: int) -> Callable[[float], float]:
    model = noise_model(problem, batch_size)

    def gain(rate: float) -> float:
        fixed, slope = np.array(rule_of(method, rate), dtype=np.float64)
        if isinstance(model, empirical.EmpiricalModel):
            return empirical.noise_gain(model, fixed + slope * rate, method.gap)
        return diagonal.noise_gain(model, fixed + slope * rate, method.gap)

    return gain


def _crossing(gain: Callable[[float], float], edge: float) -> float:
    """The rate under `edge` at which a rising gain passes 1."""
    from scipy.optimize import brentq

    def excess(log_share: float) -> float:
        return math.log(min(max(gain(edge * math.exp(log_share)), 1e-9), 1e9))

    high, low = -1e-9, -4.0
    if excess(high) <= 0:
        return edge
    while excess(low) > 0:
        high, low = low, 2 * low
        if low < -300:
            return 0.0
    return edge * math.exp(brentq(excess, low, high, xtol=1e-12))
