"""The full mean and second moment of all modes' states in mpmath, as an oracle for small runs."""

import mpmath
import numpy as np

OWN = {"gaussian": 1, "rademacher": -1}


def numbers(values):
    return np.array([mpmath.mpf(x) for x in values], dtype=object)


@mpmath.workdps(50)
def losses(stages, start, *, noise="additive", momentum=0, decay=0, ema=0, batch_size=1):
    """(risk, test loss) after each stage (rates, λ, target, σ²·ν, τ) of torch's SGD.

    The state is (w, buffer, moving average, 1). A stage starts from the last one's average.
    """
    size, found = len(start), []
    one, none = np.diag(numbers([1] * size)), np.zeros((size, size), object)
    first = np.r_[numbers(start), numbers([0] * size), numbers(start), 1]
    moment, (momentum, decay, ema) = np.outer(first, first), numbers([momentum, decay, ema])
    column, last = np.zeros((size, 1), object), np.array([[0] * 3 * size + [1]], object)
    weights, buffer, average = (
        np.hstack([*np.roll([one, none, none], k, 0), column]) for k in range(3)
    )
    restart = np.vstack([average, 0 * average, average, last])
    for rates, *columns in stages:
        eigenvalues, target, levels, test = map(numbers, columns)
        errors, hessian = weights - target[:, None] * last, np.diag(eigenvalues)
        for rate in numbers(rates):
            covariance = np.diag(levels)
            if noise != "additive":  # E[x·xᵀ·M·x·xᵀ] − H·M·H, with every entry of M
                error = errors @ moment @ errors.T
                between = hessian @ error @ hessian
                covariance = covariance + between + hessian * np.trace(hessian @ error)
                covariance += (OWN[noise] - 1) * np.diag(np.diag(between))
            pushed = momentum * buffer + hessian @ errors + decay * weights
            moved = weights - rate * pushed
            step = np.vstack([moved, pushed, ema * average + (1 - ema) * moved, last])
            push = np.vstack([-rate * one, one, -rate * (1 - ema) * one, column.T])
            moment = step @ moment @ step.T + push @ covariance @ push.T / batch_size
        moment = restart @ moment @ restart.T
        squares = np.diag(errors @ moment @ errors.T)
        found.append((squares @ eigenvalues / 2, squares @ test / 2))
    return found
