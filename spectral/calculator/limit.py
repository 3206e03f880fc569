"""A run on the limit of random features, whose nodes are checked against coarser ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from spectral.arrays import Floats
from spectral.budget import LIMIT_TOLERANCE, Estimate
from spectral.calculator.noise.base import Outcome
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stability
from spectral.refinement import refined

Solve = Callable[[Setup], Outcome]


def limit_outcome(setup: Setup, solve: Solve) -> Outcome:
    """Its errors include the distance from nodes of half the resolution."""
    coarse = solve(replace(setup, problem=setup.problem.at_resolution(1 / 2)))
    first = _Resolved(setup, solve, 1, solve(setup), coarse)
    found = refined(first, setup.solver.budget.at_least(LIMIT_TOLERANCE))
    bias, variance = (
        own._replace(quadrature=own.quadrature + apart)
        for own, apart in zip(found.fine[:2], found.estimate.quadrature, strict=True)
    )
    return found.fine._replace(
        bias=bias, variance=variance, work=found.fine.work + found.coarse.work
    )


@dataclass(frozen=True)
class _Resolved:
    """An `Approximation` of [bias or variance, report]."""

    setup: Setup
    solve: Solve
    resolution: int
    fine: Outcome
    coarse: Outcome

    @property
    def estimate(self) -> Estimate:
        fine, coarse = (
            np.array([x.bias.value, x.variance.value]) for x in (self.fine, self.coarse)
        )
        with np.errstate(invalid="ignore"):
            return Estimate.exact(fine)._replace(quadrature=np.nan_to_num(np.abs(fine - coarse)))

    @property
    def size(self) -> Floats:
        """A run that has diverged owes no digits, which would be those of the spectrum's edge."""
        total, setup = self.fine.total, self.setup
        diverged = total > 2 * setup.spectrum.risk_scale
        if diverged.any() and not stability(setup, total.max(), total[-1]).stable:
            return np.where(diverged, np.inf, total)
        return total

    def with_more_nodes(self, allowed: Floats) -> "_Resolved":
        finer = self.setup.problem.at_resolution(resolution := 2 * self.resolution)
        fine = self.solve(replace(self.setup, problem=finer))
        coarse = self.fine._replace(work=self.fine.work + self.coarse.work)
        return replace(self, resolution=resolution, fine=fine, coarse=coarse)

    def with_more_digits(self, allowed: Floats) -> "_Resolved":
        raise NotImplementedError
