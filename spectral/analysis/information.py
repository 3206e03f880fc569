"""What the noise leaves unknown, whatever the schedule."""

from spectral.model.problem import Problem
from spectral.sums.formula import formula_sums


def least_linear_risk(problem: Problem, samples: int) -> float:
    """½ Σ s·ε/(s + ε), with s = λw² and ε = σ²/samples: each mode's mean, shrunk at its best."""
    level = problem.noise_variance / samples
    if not level:
        return 0.0
    return formula_sums(problem.spectrum, lambda m: level / (m.signals + level), lambda _: 0)[0] / 2
