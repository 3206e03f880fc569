"""Whether a linear step in a problem's own coordinates would be stable if it were held."""

import numpy as np

from spectral.adaptive.batch_noise import Point
from spectral.adaptive.coordinates import Coordinates
from spectral.adaptive.gauge import responding
from spectral.adaptive.gradient import Batch, Gradient, by_column
from spectral.adaptive.step import Settings
from spectral.arrays import Floats
from spectral.budget import TINY

_NEUTRAL = 1e-9
"""A direction without curvature has an eigenvalue this near 1."""
_NUDGE = 1 - 1e-7
"""On the rate, since critical damping would leave the step too few eigenvectors."""
_MOST_ROUNDS = 100


def fastest(space: Coordinates, steps: list[Settings]) -> Settings:
    """That at which a gradient moves the iterate furthest."""
    moments = space.first()
    gradient = Gradient(space.noise, moments, Batch(0))
    responses = (responding(lambda x: space.run(moments, x, gradient)[:2], x) for x in steps)
    return steps[int(np.argmax([x.reach.max() for _, x in responses]))]


def is_stable(space: Coordinates, settings: Settings) -> bool:
    """In the mean square. The space has no average, and no noise in its labels."""
    from scipy.linalg import block_diag

    moments, hessian = space.first(), space.axes.hessian
    gradient = Gradient(space.noise, moments, Batch(0))
    _, forms, _ = space.run(moments, settings._replace(lr=settings.lr * _NUDGE), gradient)
    loads = by_column(forms[:, 1:-1], space.width)[0]
    free, push = block_diag(*loads[..., :-1]), block_diag(*loads[..., -1:])
    query = gradient.at_point(np.eye(len(free)).reshape(1, space.width, space.size, -1))[0]
    values, vectors = np.linalg.eig(free + push @ hessian @ query)
    if np.abs(values).max() > 1 + _NEUTRAL:
        return False
    into, out = np.linalg.solve(vectors, push), query @ vectors
    gaps = (1 + 4 * _NEUTRAL - np.outer(values, values.conj())) * settings.batch_size
    zeros, rows = np.zeros((1, space.width)), 0 * gradient.point.by_row[:1]

    def fed(covariance: Floats) -> Floats:
        """The steady covariance under the noise that this one makes."""
        point = Point(zeros, covariance[None], zeros, hessian @ covariance[None] @ hessian, rows)
        noise = space.noise.at(point, None)[0][0]
        return np.asarray((out @ (into @ noise @ into.conj().T / gaps) @ out.conj().T).real)

    covariance, gain = np.diag(1 / (np.diag(hessian) + np.trace(hessian) * _NEUTRAL)), np.inf
    for _ in range(_MOST_ROUNDS):
        covariance = fed(covariance / (np.vdot(covariance, hessian) + TINY))
        before, gain = gain, float(np.vdot(covariance, hessian))
        if abs(gain - before) < abs(gain - 1) / 100:
            break
    return gain < 1
