"""Published methods beyond heavy ball and PyTorch's, each in its source's own terms."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from spectral.model.methods import Method, Parameter, update_rule
from spectral.schedules import Schedule


# Defaults that vary are named functions, since a lambda cannot be pickled.
def _rising_momentum(t: Any) -> Any:
    return t / (t + 3)


def _steps_done(t: Any) -> Any:
    return t


def _equal_share(t: Any) -> Any:
    return 1 / (t + 1)


@update_rule(start=lambda w: (w, w))
def classical_nesterov(state: Any, gradient: Any, lr: Any, momentum: Any = _rising_momentum) -> Any:
    """y = w + β·(w − w_before), then w ← y − η·g(y). By default β = t/(t + 3)."""
    w, before = state
    ahead = w + momentum * (w - before)
    return ahead - lr * gradient(ahead), w


@update_rule(start=lambda w: (w, 0))
def keras_nesterov(state: Any, gradient: Any, lr: Any, momentum: Any = 0.9) -> Any:
    """`keras.optimizers.SGD(nesterov=True)`: v ← β·v − η·g, then w ← w + β·v − η·g."""
    w, velocity = state
    g = gradient(w)
    velocity = momentum * velocity - lr * g
    return w + momentum * velocity - lr * g, velocity


@update_rule(start=lambda w: (w, 0))
def quasi_hyperbolic(
    state: Any, gradient: Any, lr: Any, momentum: Any = 0.999, nu: Any = 0.7, weight_decay: Any = 0
) -> Any:
    """Ma and Yarats (2019): m ← β·m + (1 − β)·g, then w ← w − η·((1 − `nu`)·g + `nu`·m)."""
    w, m = state
    g = gradient(w) + weight_decay * w
    m = momentum * m + (1 - momentum) * g
    return w - lr * ((1 - nu) * g + nu * m), m


@update_rule(start=lambda w: (w, w))
def accelerated_sgd(state: Any, gradient: Any, lr: Any, alpha: Any, beta: Any, ratio: Any) -> Any:
    """Jain et al. (2018), with the short step δ = η and the long step `ratio`·η.

    The risk is that of x, not of the point y at which the gradient is taken.
    """
    x, v = state
    y = alpha * x + (1 - alpha) * v
    g = gradient(y)
    return y - lr * g, beta * y + (1 - beta) * v - ratio * lr * g


@update_rule(start=lambda w: (w, 0))
def dana(
    state: Any,
    gradient: Any,
    lr: Any,
    kappa: Any,
    ratio: Any = 0.2,
    delta: Any = 8,
    clock: Any = _steps_done,
) -> Any:
    """Ferbach et al. (2025): y ← (1 − δ/(δ + t))·y + g, then w ← w − η·(g + `ratio`·y/(1 + t)^κ).

    DANA-decaying has κ = 1/a for eigenvalues i^-a, and DANA-constant has κ = 0. `clock` gives t.
    """
    w, y = state
    g = gradient(w)
    y = (1 - delta / (delta + clock)) * y + g
    return w - lr * (g + ratio * (1 + clock) ** -kappa * y), y


@update_rule(start=lambda w: (w, w))
def schedule_free(
    state: Any,
    gradient: Any,
    lr: Any,
    momentum: Any = 0.9,
    weight_decay: Any = 0,
    share: Any = None,
) -> Any:
    """Defazio et al. (2024). The risk is that of the average x, which takes `share` of each z.

    By default each z weighs as the square of the largest rate so far, as the authors have it.
    That is 1/(t + 1) unless the rate rises.
    """
    x, z = state
    y = momentum * x + (1 - momentum) * z
    z = z - lr * (gradient(y) + weight_decay * y)
    return (1 - share) * x + share * z, z


def _shares(schedule: Schedule) -> Parameter:
    """The `share` under which each z weighs as the square of the largest rate so far.

    >>> from spectral import schedules
    >>> share = _shares(schedules.constant(0.1, 100, warmup=2))
    >>> [round(share(t), 3) for t in range(4)]
    [0.0, 1.0, 0.8, 0.444]
    """
    steps, rates = schedule.profile.outline
    later = rates[steps >= schedule.warmup]
    if not (later > later[:1]).any():
        return _after_warmup(schedule.warmup) if schedule.warmup else _equal_share
    # Extended precision keeps the digits of a long running sum.
    weights = np.maximum.accumulate(schedule.rates() / schedule.lr, dtype=np.longdouble) ** 2
    return (weights / np.where(weights, weights.cumsum(), 1)).astype(np.float64)


def following(method: Method, schedule: Schedule) -> Method:
    """The method as its authors run it on this schedule. Only schedule-free SGD depends on that."""
    if method.rule is schedule_free and method.parameters["share"] is None:
        return method.replace(share=_shares(schedule))
    return method


@lru_cache
def _after_warmup(warmup: int) -> Parameter:
    """The same function each time, so that a search studies it once."""
    return partial(_share_with_warmup, warmup)


def _share_with_warmup(warmup: int, t: Any) -> Any:
    """The weights min(t, warmup)² in closed form, so that a run of any length has them."""
    if t <= warmup:
        return 6 * t / ((t + 1) * (2 * t + 1))
    return 6 * warmup / ((warmup + 1) * (2 * warmup + 1) + 6 * warmup * (t - warmup))
