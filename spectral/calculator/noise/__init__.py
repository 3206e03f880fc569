"""The models of gradient noise. Each owns its level, its limits and its sampler."""

from weakref import WeakKeyDictionary

from spectral.calculator.noise.additive import Additive
from spectral.calculator.noise.base import Noise
from spectral.calculator.noise.empirical import Empirical
from spectral.calculator.noise.features import Gaussian, Rademacher
from spectral.model.problem import Problem

_MODELS = {model.name: model for model in (Additive, Gaussian, Rademacher, Empirical)}
_made: WeakKeyDictionary[Problem, Noise] = WeakKeyDictionary()


def noise_of(problem: Problem) -> Noise:
    """It lives as long as the problem, and keeps what it has worked out about it."""
    if problem not in _made:
        _made[problem] = _MODELS[problem.noise](problem)
    return _made[problem]
