"""Products of the paper's matrices A_t = [[1 + β − η_t·λ, −β], [1, 0]]."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks
from spectral.arrays import Floats
from spectral.budget import TOLERANCE, UNDERFLOWING, Budget, Estimate
from spectral.calculator.options import checked_tolerance
from spectral.calculator.setup import check_kinds
from spectral.calculator.terms import ADVICE, ModeMoments
from spectral.docstrings import documented
from spectral.engine.backends.dispatch import ENGINES
from spectral.engine.batch import Start
from spectral.engine.choice import Solver
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.optimisers import SGD, HeavyBall
from spectral.model.problem import Problem
from spectral.model.training import Training
from spectral.refinement import within
from spectral.schedules import Schedule

_COLUMNS = np.array([[1.0, 0], [-1, 1]])
"""The paper's state is (w_t, w_{t−1}) = (x, x + v). These are its unit vectors as (x, v)."""
_FLOOR = 1e10 * UNDERFLOWING
"""An absolute error that is allowed. Far enough above the means that are flushed to zero."""


class _Columns(ModeMoments):
    """The items are the first column of each matrix, and then the second of each."""

    def size(self, estimate: Estimate, level: int) -> Floats:
        largest = np.tile(estimate.assured[0].reshape(-1, self.count // 2).max(axis=0), 2)
        means = np.maximum(largest, np.abs(estimate.value[0]).max(axis=0))
        return np.array(np.broadcast_arrays(means, np.full_like(estimate.value[1], np.inf)))


@documented
def matrix_product(
    eigenvalues: ArrayLike | Problem,
    schedule: Schedule,
    method: HeavyBall = SGD,
    start: int = 0,
    stop: int | None = None,
    *,
    engine: str = "auto",
    tolerance: float = TOLERANCE,
) -> Floats:
    """The product A_{stop−1} ⋯ A_start of the paper's matrices, for each eigenvalue λ.

    A_t = [[1 + β − η_t·λ, −β], [1, 0]] takes a mode's last two errors through step t.

    Args:
        eigenvalues: The values of λ, or a `Problem` that has them.
        method: A `HeavyBall`, which gives β.
        start: The first step of the product.
        stop: The step before which it ends, by default T.
        tolerance: The error allowed, from 1e-12 to 0.1, relative to a matrix's largest entry.

    Returns:
        An array [mode, 2, 2]. Entries are right to that tolerance, or to 1e-190.

    >>> from spectral import schedules
    >>> matrix_product([1.0], schedules.constant(0.25, 1), HeavyBall(0.5)).tolist()
    [[[1.25, -0.5], [1.0, 0.0]]]
    """
    check_kinds(schedule=schedule, method=method)
    tolerance = checked_tolerance(tolerance)
    budget = Budget(tolerance, _FLOOR / tolerance)
    # Blocks follow a mean only as far down as a risk needs.
    solver = Solver(checks.choice("engine", engine, ENGINES), budget, blocks="never")
    if not isinstance(method, HeavyBall):
        raise SpectralError("The paper's matrices are those of HeavyBall, not of other methods.")
    given = eigenvalues.eigenvalues if isinstance(eigenvalues, Problem) else eigenvalues
    values = checks.array("eigenvalues", [given] if np.isscalar(given) else given)  # type: ignore[arg-type]
    checks.non_negative("eigenvalues", values)
    stop = schedule.steps if stop is None else checks.whole("stop", stop, high=schedule.steps)
    if (start := checks.whole("start", start, high=stop)) == stop or not values.size:
        return np.tile(np.eye(2), (len(values), 1, 1))
    # A product's second row is the first row of the product that is one step shorter.
    run = replace(Run.of(Training(schedule, method), [stop - 1, stop]), first=start)
    states = _COLUMNS[: run.system.size].repeat(len(values), axis=1)
    columns = _Columns(run, solver, Start(np.tile(values, 2), states))
    columns.check_work(ADVICE)
    means: Floats = within(budget, columns).estimate.value[0]
    return np.moveaxis(means[::-1].reshape(2, 2, -1), -1, 0)
