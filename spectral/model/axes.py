"""A problem in the coordinates that it was given in, on which some methods depend."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral.arrays import Floats
from spectral.errors import SpectralError
from spectral.model.dataset import Rows, by_output
from spectral.model.eigenvalues import Given
from spectral.model.grouped import Grouped
from spectral.model.methods import Method
from spectral.model.problem_base import ProblemBase


@dataclass(frozen=True, eq=False)
class Axes:
    """Weights are [output, feature]."""

    eigenvalues: Floats
    basis: Floats
    """[mode, feature]."""
    optimum: Floats
    start: Floats
    rows: Rows | None = None

    @property
    def deviation(self) -> float:
        """Of each first weight."""
        return self.rows.deviation if self.rows else 0

    @cached_property
    def hessian(self) -> Floats:
        """From the rows if it can be, so that a feature that is always 0 has no gradient at all."""
        if self.rows:
            features = self.rows.train.features
            return features.T @ features / len(features)
        return np.asarray(self.basis.T * self.eigenvalues @ self.basis)

    @cached_property
    def labels(self) -> Floats:
        """[output, row]."""
        assert self.rows is not None
        return by_output(self.rows.train.labels).T


def axes_of(problem: ProblemBase, method: Method) -> Axes | None:
    """None for a spectrum, whose own coordinates are its eigenbasis."""
    data, given = problem.dataset, problem.given
    rows = data.rows if data else None
    if isinstance(method, Grouped) and not (rows and rows.intercept):
        raise SpectralError(
            "This method has other settings for the intercept (torch's bias), and this problem has "
            "none. Use Problem.from_data(…, intercept=True), or the same settings for all."
        )
    if data and rows:
        optimum = data.target.T @ rows.basis
        return Axes(data.eigenvalues, rows.basis, optimum, rows.start.T, rows)
    basis = given.basis if isinstance(given, Given) else None
    if data or (isinstance(given, Given) and basis is not None and given.power != 1):
        raise SpectralError(
            f"{method.name} depends on the weights' own coordinates, and a kernel or a "
            "preconditioned problem has none. Give the features themselves to Problem.from_data, "
            "or use a linear method."
        )
    if basis is None:
        return None
    if problem.start_spread is not None or problem.other_covariances:
        raise SpectralError(
            f"{method.name} depends on the weights' own coordinates, and what an earlier run left "
            "is "
            "known only by mode. Give the whole run as one schedule, or use a linear method."
        )
    start = 0 * problem.target if problem.start is None else problem.start
    return Axes(problem.eigenvalues, basis, problem.target[None] @ basis, start[None] @ basis)
