"""Products of the paper's matrices A_t = [[1 + β − η_t·λ, −β], [1, 0]]."""

import numpy as np
from numpy.typing import ArrayLike

from spectral import checks
from spectral.arrays import Floats, Indices
from spectral.calculator.setup import TOLERANCE, check_kinds, run_of
from spectral.engine import algebra, propagate
from spectral.engine.algebra import Vector
from spectral.engine.dispatch import ENGINES
from spectral.engine.floats import XX, V, X
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.methods import SGD, HeavyBall
from spectral.model.problem import Problem
from spectral.model.stages import Stages
from spectral.schedules import Schedule

# The paper's state is (w_t, w_{t−1}) = (x, x + v). These are its unit vectors as (x, v).
_COLUMNS = (Vector(1, -1), Vector(0, 1))
_FLOOR = 1e-190
_MODES_AT_ONCE = 2**16


def matrix_product(
    eigenvalues: ArrayLike | Problem,
    schedule: Schedule,
    method: HeavyBall = SGD,
    start: int = 0,
    stop: int | None = None,
    *,
    engine: str = "auto",
) -> Floats:
    """A_{stop−1} ⋯ A_start for each eigenvalue, as an array [mode, 2, 2].

    Entries are right to 1e-12 of their matrix's largest, or to 1e-190.

    >>> from spectral import schedules
    >>> matrix_product([1.0], schedules.constant(0.25, 1), HeavyBall(0.5)).tolist()
    [[[1.25, -0.5], [1.0, 0.0]]]
    """
    check_kinds(schedule=schedule, method=method)
    checks.choice("engine", engine, ENGINES)
    if not isinstance(method, HeavyBall):
        raise SpectralError("The paper's matrices are those of HeavyBall, not of other methods.")
    given = eigenvalues.eigenvalues if isinstance(eigenvalues, Problem) else eigenvalues
    values = checks.array("eigenvalues", [given] if np.isscalar(given) else given)  # type: ignore[arg-type]
    checks.non_negative("eigenvalues", values)
    stop = schedule.steps if stop is None else checks.whole("stop", stop, high=schedule.steps)
    stages, (first, last) = schedule.stages.cut([checks.whole("start", start, high=stop), stop])
    rows = Stages(stages.rates[first:last], stages.counts[first:last])
    run = run_of(rows, method, np.array([last - first]), last - first, [0])
    propagate.check_work(run, len(values))

    product, poor = np.empty((len(values), 2, 2)), np.empty(len(values), dtype=bool)
    for low in range(0, len(values), _MODES_AT_ONCE):
        own = slice(low, low + _MODES_AT_ONCE)
        product[own], poor[own] = _in_floats(run, values[own], engine)
    if poor.any():
        product[poor] = _in_balls(run, values[poor])
    return product


def _in_floats(run: Run, eigenvalues: Floats, engine: str) -> tuple[Floats, np.ndarray]:
    """The products, and which of them floats did not settle."""
    state = np.hstack([propagate.nudged_states(run, eigenvalues, start) for start in _COLUMNS])
    propagate.propagate(run, state, engine)
    with np.errstate(all="ignore"):
        copies = np.array([state[X], state[X] + state[V]]).reshape(2, 2, 3, -1)
        product, error = copies[:, :, 0], propagate.nudge_error(copies)
        good = error.max(axis=(0, 1)) < TOLERANCE * np.abs(product).max(axis=(0, 1)) + _FLOOR
    return np.moveaxis(product, -1, 0), ~(good & np.isfinite(state[XX, : len(eigenvalues)]))


def _in_balls(run: Run, eigenvalues: Floats) -> Floats:
    from spectral.engine import balls

    def measure(chosen: Indices) -> balls.Balls:
        matrix = balls.propagate(run, balls.from_floats(eigenvalues[chosen])).matrix
        x, v = np.array([algebra.apply(matrix, start) for start in _COLUMNS]).swapaxes(0, 1)
        return np.array([x, x + v])

    exact = balls.enclose(run, len(eigenvalues), measure, floor=_FLOOR)
    return np.moveaxis(balls.to_floats(exact), -1, 0)
