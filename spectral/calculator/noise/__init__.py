"""The models of gradient noise. Each gives a run's whole result, its stability and its sampler."""

from weakref import WeakKeyDictionary

from spectral.calculator.noise.additive import Additive
from spectral.calculator.noise.base import Noise
from spectral.calculator.noise.empirical import Empirical
from spectral.calculator.noise.features import Gaussian, Rademacher
from spectral.calculator.noise.shuffled.model import ShuffledRows
from spectral.calculator.setup import Setup
from spectral.model.problem import Problem

_MODELS: dict[str, type[Noise]] = {
    "additive": Additive,
    "gaussian": Gaussian,
    "rademacher": Rademacher,
    "empirical": Empirical,
}
_made: WeakKeyDictionary[Problem, dict[type[Noise], Noise]] = WeakKeyDictionary()


def noise_of(setup: Setup) -> Noise:
    """It lives as long as the problem, and keeps what it has worked out about it."""
    model, made = _MODELS[setup.problem.noise], _made.setdefault(setup.problem, {})
    model = ShuffledRows if model is Empirical and setup.training.modelled else model
    if model not in made:
        made[model] = model(setup.problem)
    return made[model]
