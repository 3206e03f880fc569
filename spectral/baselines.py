"""Offline estimators to compare SGD with."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral import checks
from spectral.arrays import Floats
from spectral.budget import TINY
from spectral.calculator.results import Kind
from spectral.calculator.setup import check_kinds
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.features.shrinkage import LEAST_SHRINKAGE, shrinkage
from spectral.model.problem import Problem
from spectral.model.spectra import Listed, SmoothLaw, Spectrum
from spectral.sums.formula import formula_sums

__all__ = ["Ridge", "ridge"]

_BEYOND = 1e9
"""This far outside the spectrum, a shrinkage acts as 0 or as ∞ would."""
_CUT_SHORT = "The eigenvalues fall below the least penalty that was tried. Less may do better."


@documented
@dataclass(frozen=True, repr=False)
class Ridge(Tabular):
    """The excess risk of ridge regression, ½ included.

    Attributes:
        bias: The risk that would remain with labels free of noise.
        variance: The part that is due to the labels' noise.
        penalty: The penalty, as given or as chosen.
    """

    bias: float
    variance: float
    penalty: float
    notes: tuple[str, ...] = (
        "An asymptotic equivalent for Gaussian features, not an exact value.",
    )
    kind: Kind = "limit"

    @property
    def total(self) -> float:
        """The risk: bias plus variance."""
        return self.bias + self.variance

    def columns(self) -> dict[str, Any]:
        names = "bias", "variance", "total", "penalty", "kind"
        return {name: [getattr(self, name)] for name in names}


def ridge(problem: Problem, samples: int, penalty: float | None = None) -> Ridge:
    """The risk of the w that minimises mean squared error + penalty·‖w‖² on Gaussian features.

    It is an asymptotic equivalent, whose relative error is of the order of 1/samples, and larger
    where a few modes carry the risk or the dimension is near the number of samples.

    Args:
        problem: Gives the features' covariance, the optimum and the variance of the labels' noise.
        samples: The number of examples.
        penalty: 0 gives the solution of minimum norm, and None the best penalty.

    Returns:
        The `bias`, `variance`, `total` and `penalty`.

    >>> problem = Problem.power_law(2, 2.5, math.inf, noise_variance=0.3)
    >>> [round(ridge(problem, 100, penalty).total, 4) for penalty in (0, 0.001, None)]
    [0.1496, 0.0379, 0.0214]
    """
    check_kinds(problem=problem)
    problem.check_one_covariance("Ridge regression's formula")
    regression = _Regression(problem, checks.whole("samples", samples, low=1))
    if penalty is None:
        return regression.best()
    penalty = checks.real("penalty", penalty, low=0)
    return Ridge(*regression.parts(regression.shrinkage(penalty)), penalty)


class _Regression:
    """With n samples, ridge acts as if it shrank each mode by λ/(λ + κ), for some κ ≥ penalty."""

    def __init__(self, problem: Problem, samples: int) -> None:
        self.samples, self.noise, spectrum = samples, problem.noise_variance, problem.spectrum
        if problem.start is not None:  # the penalty pulls to zero, wherever SGD would start
            spectrum = Listed(problem.eigenvalues, problem.target, problem.weights)
        self.spectrum, self.traced = spectrum, _with_eigenvalues_as_signals(spectrum)

    def parts(self, shrinkage: float) -> tuple[float, float]:
        def missed(lam: Floats) -> Floats:
            return np.where(lam > 0, shrinkage / np.maximum(lam + shrinkage, TINY), 1) ** 2

        unfitted = 0.0
        if not self._fits_every_mode(shrinkage):
            unfitted, _ = formula_sums(self.spectrum, lambda m: missed(m.eigenvalues), lambda _: 0)
        used = self._freedom(shrinkage, 2)
        bias, variance = (
            x / (1 - used) / 2 if used < 1 else (x and math.inf)
            for x in (unfitted, self.noise * used)
        )
        return bias, variance

    def shrinkage(self, penalty: float) -> float:
        """The κ at which Σ λ/(λ + κ)/n + penalty/κ = 1."""
        if not penalty and self.spectrum.size < math.inf and self._freedom(0, 1) <= 1:
            return 0.0
        return shrinkage(
            lambda x: self._freedom(x, 1),
            penalty,
            max(self.spectrum.largest_eigenvalue, penalty),
            "Give a penalty above 1e-240, or fewer samples.",
        )

    def best(self) -> Ridge:
        from scipy.optimize import minimize_scalar

        top = self.spectrum.largest_eigenvalue
        if not top:
            return Ridge(*self.parts(0), 0.0)
        unbounded = self.spectrum.size == math.inf or self._freedom(0, 1) > 1
        # Past the float range of eigenvalues there is no limit to find, nor any need of one.
        floor = max(self.spectrum.smallest_eigenvalue / _BEYOND, LEAST_SHRINKAGE)
        cut_short = unbounded and self._freedom(floor, 1) <= 1
        least = self.shrinkage(floor if cut_short else 0)
        logs = np.arange(math.log(least or floor), math.log(max(top, least) * _BEYOND), 2.0)

        def total(log: float) -> float:
            return sum(self.parts(math.exp(log)))

        place = int(np.argmin(list(map(total, logs))))
        around = logs[max(place - 1, 0)], logs[min(place + 1, len(logs) - 1)]
        inner = minimize_scalar(total, bounds=around, method="bounded", options={"xatol": 1e-7})
        best = min(least, math.exp(inner.x), key=lambda x: sum(self.parts(x)))
        found = Ridge(*self.parts(best), best * max(1 - self._freedom(best, 1), 0))
        if cut_short and self.parts(least)[1] < found.total:  # less penalty only adds variance
            return replace(found, notes=(*found.notes, _CUT_SHORT))
        return found

    def _freedom(self, shrinkage: float, power: int) -> float:
        """Σ (λ/(λ + κ))^power over the number of samples."""
        if self._fits_every_mode(shrinkage):
            return float(self.spectrum.size / self.samples)

        def kept(lam: Floats) -> Floats:
            return (lam / np.maximum(lam + shrinkage, TINY)) ** power

        return self._summed(kept) / self.samples

    def _fits_every_mode(self, shrinkage: float) -> bool:
        """A law's eigenvalues are all positive, even those that are zero in floats."""
        return not shrinkage and not isinstance(self.spectrum, Listed)

    def _summed(self, term: Callable[[Floats], Floats]) -> float:
        if self.traced is None:
            return formula_sums(self.spectrum, lambda _: 0, lambda m: term(m.eigenvalues))[1]
        return formula_sums(
            self.traced, lambda m: term(m.eigenvalues) / m.eigenvalues, lambda _: 0
        )[0]


def _with_eigenvalues_as_signals(spectrum: Spectrum) -> Spectrum | None:
    """For an infinite law, whose tail can be summed only in proportion to its signals or to λ²."""
    if spectrum.size < math.inf or not isinstance(spectrum, SmoothLaw):
        return None
    if spectrum.has_trace:
        return spectrum.with_unit_target()
    raise SpectralError(
        "In infinite dimension ridge needs a finite Σ λ, so a > 1, and takes no preconditioned "
        "log law. Use a finite dim."
    )
