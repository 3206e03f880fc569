"""Methods that are not linear. Their risks are a model, and `simulate` runs them as they are."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spectral.docstrings import documented
from spectral.model.epochs import MODEL_NOTE
from spectral.model.methods import Range, Update, UpdateRule

CLOSURE = "a model in which each square of a gradient is its expectation"
CLOSURE_NOTE = f"The risk is from {CLOSURE}. simulate samples the real thing."
MODEL_NOTES = MODEL_NOTE, CLOSURE_NOTE

_RANGES: dict[str, Range] = {
    **dict.fromkeys(
        ("beta1", "beta2", "alpha", "momentum"), (lambda x: 0 <= x < 1, "at least 0 and under 1")
    ),
    **dict.fromkeys(
        ("eps", "weight_decay", "lr_decay", "initial", "initial_accumulator_value"),
        (lambda x: x >= 0, "at least 0"),
    ),
    "max_norm": (lambda x: x > 0, "positive"),
}


def _rule(buffers: int) -> Callable[[Update], UpdateRule]:
    """Its state is the iterate and so many buffers, which start at 0."""
    return lambda update: UpdateRule(
        update, lambda w: (w, *[0] * buffers) if buffers else w, _RANGES
    )


def _adam_step(state: Any, g: Any, lr: Any, beta1: Any, beta2: Any, eps: Any) -> Any:
    w, m, v, step = state
    m, v, step = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2, step + 1
    return w - m * (lr / (1 - beta1**step) / (np.sqrt(v / (1 - beta2**step)) + eps)), m, v, step


@documented
@_rule(buffers=3)
def adam(
    state: Any,
    gradient: Any,
    lr: Any,
    beta1: Any = 0.9,
    beta2: Any = 0.999,
    eps: Any = 1e-8,
    weight_decay: Any = 0,
) -> Any:
    """Adam (Kingma and Ba 2015) as in `torch.optim.Adam`, whose weight decay adds to the gradient.

    Returns:
        The `Method`.
    """
    return _adam_step(state, gradient(state[0]) + weight_decay * state[0], lr, beta1, beta2, eps)


@documented
@_rule(buffers=3)
def adamw(
    state: Any,
    gradient: Any,
    lr: Any,
    beta1: Any = 0.9,
    beta2: Any = 0.999,
    eps: Any = 1e-8,
    weight_decay: Any = 0.01,
) -> Any:
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019), as in `torch.optim.AdamW`.

    Args:
        weight_decay: Each step first multiplies the weights by 1 − η times this.

    Returns:
        The `Method`.
    """
    w, *buffers = state
    return _adam_step((w * (1 - lr * weight_decay), *buffers), gradient(w), lr, beta1, beta2, eps)


@documented
@_rule(buffers=2)
def rmsprop(
    state: Any,
    gradient: Any,
    lr: Any,
    alpha: Any = 0.99,
    eps: Any = 1e-8,
    weight_decay: Any = 0,
    momentum: Any = 0,
) -> Any:
    """RMSProp as in `torch.optim.RMSprop`, not centred.

    Args:
        alpha: The decay of the mean square of the gradient.

    Returns:
        The `Method`.
    """
    w, buffer, v = state
    g = gradient(w) + weight_decay * w
    v = alpha * v + (1 - alpha) * g**2
    buffer = momentum * buffer + g / (np.sqrt(v) + eps)
    return w - lr * buffer, buffer, v


@documented
@_rule(buffers=2)
def adagrad(
    state: Any,
    gradient: Any,
    lr: Any,
    lr_decay: Any = 0,
    weight_decay: Any = 0,
    initial_accumulator_value: Any = 0,
    eps: Any = 1e-10,
) -> Any:
    """AdaGrad (Duchi, Hazan and Singer 2011) as in `torch.optim.Adagrad`.

    Args:
        lr_decay: The rate at step t is divided by 1 + t times this.
        initial_accumulator_value: What the sum of the squares starts from.

    Returns:
        The `Method`.
    """
    w, squares, step = state
    g = gradient(w) + weight_decay * w
    squares = squares + g**2
    scale = (1 + step * lr_decay) * (np.sqrt(initial_accumulator_value + squares) + eps)
    return w - g * (lr / scale), squares, step + 1


@_rule(buffers=1)
def adagrad_norm(state: Any, gradient: Any, lr: Any, initial: Any) -> Any:
    """AdaGrad-Norm: the step η·g/√(initial + Σ‖g‖²), with this step's gradient g in the sum.

    Args:
        initial: What that sum starts from.

    Returns:
        The `Method`.
    """
    w, squares = state
    g = gradient(w)
    squares = squares + np.sum(g**2)
    return w - g * (lr / np.sqrt(initial + squares)), squares


@_rule(buffers=0)
def sign_sgd(w: Any, gradient: Any, lr: Any) -> Any:
    """Sign descent: the step η·sign(g), in each coordinate of the gradient g.

    Returns:
        The `Method`.
    """
    return w - lr * np.sign(gradient(w))


@_rule(buffers=0)
def clipped_sgd(w: Any, gradient: Any, lr: Any, max_norm: Any) -> Any:
    """SGD with the batch's gradient g clipped: the step η·g·min(1, max_norm/‖g‖).

    Args:
        max_norm: The largest norm of a gradient that is left as it is.

    Returns:
        The `Method`.
    """
    g = gradient(w)
    return w - g * (lr * max_norm / np.maximum(np.linalg.norm(g), max_norm))
