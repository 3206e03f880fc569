"""Published methods beyond heavy ball and PyTorch's, each in its source's own terms."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from spectral.docstrings import documented
from spectral.model.methods import Method, Parameter, update_rule
from spectral.model.schedule import Schedule


# Defaults that vary are named functions, since a lambda cannot be pickled.
def _rising_momentum(t: Any) -> Any:
    return t / (t + 3)


def _steps_done(t: Any) -> Any:
    return t


def _equal_share(t: Any) -> Any:
    return 1 / (t + 1)


@documented
@update_rule(start=lambda w: (w, w))
def classical_nesterov(state: Any, gradient: Any, lr: Any, momentum: Any = _rising_momentum) -> Any:
    """Nesterov's method in its textbook form, which takes the gradient g at a point ahead.

    With the rate η: y = w + β·(w − w_before), then w ← y − η·g(y). By default β = t/(t + 3).

    Returns:
        The `Method`.
    """
    w, before = state
    ahead = w + momentum * (w - before)
    return ahead - lr * gradient(ahead), w


@documented
@update_rule(start=lambda w: (w, 0))
def keras_nesterov(state: Any, gradient: Any, lr: Any, momentum: Any = 0.9) -> Any:
    """Nesterov momentum as in `keras.optimizers.SGD(nesterov=True)`.

    With the rate η and the gradient g: v ← β·v − η·g, then w ← w + β·v − η·g.

    Returns:
        The `Method`.
    """
    w, velocity = state
    g = gradient(w)
    velocity = momentum * velocity - lr * g
    return w + momentum * velocity - lr * g, velocity


@documented
@update_rule(start=lambda w: (w, 0))
def quasi_hyperbolic(
    state: Any, gradient: Any, lr: Any, momentum: Any = 0.999, nu: Any = 0.7, weight_decay: Any = 0
) -> Any:
    """Quasi-hyperbolic momentum (Ma and Yarats 2019), a mix of the gradient g and its average.

    With the rate η: m ← β·m + (1 − β)·g, then w ← w − η·((1 − nu)·g + nu·m).

    Args:
        nu: The average's share of the step. 0 is plain SGD.

    Returns:
        The `Method`.
    """
    w, m = state
    g = gradient(w) + weight_decay * w
    m = momentum * m + (1 - momentum) * g
    return w - lr * ((1 - nu) * g + nu * m), m


@update_rule(start=lambda w: (w, w))
def accelerated_sgd(state: Any, gradient: Any, lr: Any, alpha: Any, beta: Any, ratio: Any) -> Any:
    """Accelerated SGD (Jain et al. 2018), with a short step for x and a long one for v.

    The risk is that of x. With the rate η and the gradient g at y = alpha·x + (1 − alpha)·v:

        x ← y − η·g
        v ← beta·y + (1 − beta)·v − ratio·η·g

    Args:
        alpha: The share of x in the point y.
        beta: The share of y in the next v.
        ratio: The long step over the short one.

    Returns:
        The `Method`.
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
    """DANA (Ferbach et al. 2025), whose momentum y has a memory that grows with the step t.

    With the rate η and the gradient g:

        y ← (1 − delta/(delta + t))·y + g
        w ← w − η·(g + ratio·y/(1 + t)^kappa)

    Args:
        kappa: How fast the momentum's rate falls. DANA-decaying has 1/a for eigenvalues i^-a, and
            DANA-constant has 0.
        ratio: The momentum's rate over the gradient's, at t = 0.
        delta: How fast the momentum forgets. Its memory is about t/delta steps.
        clock: The t of these formulas, as a function of the step. By default the step itself.

    Returns:
        The `Method`.
    """
    w, y = state
    g = gradient(w)
    y = (1 - delta / (delta + clock)) * y + g
    return w - lr * (g + ratio * (1 + clock) ** -kappa * y), y


@documented
@update_rule(start=lambda w: (w, w))
def schedule_free(
    state: Any,
    gradient: Any,
    lr: Any,
    momentum: Any = 0.9,
    weight_decay: Any = 0,
    share: Any = None,
) -> Any:
    """Schedule-free SGD (Defazio et al. 2024), which averages in place of lowering the rate η.

    The risk is that of the average x. With the gradient g at y = β·x + (1 − β)·z:

        z ← z − η·g
        x ← (1 − share)·x + share·z

    Args:
        share: The newest z's share of the average. By default each z weighs as the square of the
            largest rate so far, as the authors have it. That is 1/(t + 1) unless the rate rises.

    Returns:
        The `Method`.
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
