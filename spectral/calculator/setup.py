"""A caller's arguments, checked: the problem, what is run on it, and how that is computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spectral import checks
from spectral.engine.backends.dispatch import ENGINES
from spectral.engine.batch import Solver
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.spectra import Spectrum
from spectral.model.training import Training
from spectral.schedules import Schedule


@dataclass(frozen=True)
class Setup:
    problem: Problem
    training: Training
    solver: Solver

    @classmethod
    def of(cls, problem: Problem, schedule: Schedule, method: Method, **options: Any) -> "Setup":
        """`options` are further fields of `Training` and `Solver`."""
        check_kinds(problem=problem, schedule=schedule, method=method)
        solver = Solver(**{name: options.pop(name) for name in Solver._fields if name in options})
        checks.choice("engine", solver.engine, ENGINES)
        rows = len(problem.dataset.train.features) if problem.dataset else None
        return cls(problem, Training(schedule, method, rows=rows, **options), solver)

    def changed(self, **changes: Any) -> "Setup":
        """With other values for some fields of its training and its solver."""
        solver = {name: changes.pop(name) for name in Solver._fields if name in changes}
        training = replace(self.training, **changes) if changes else self.training
        return Setup(self.problem, training, self.solver._replace(**solver))

    @property
    def schedule(self) -> Schedule:
        return self.training.schedule

    @property
    def method(self) -> Method:
        return self.training.method

    @cached_property
    def run(self) -> Run:
        """It reports after the last step."""
        return Run.of(self.training)

    @property
    def spectrum(self) -> Spectrum:
        return (
            self.problem.spectrum_with_optimum if self.run.system.pulled else self.problem.spectrum
        )


_KINDS = {
    "problem": (Problem, "Problem.power_law(3, 2, 1000, noise_variance=0.3)"),
    "schedule": (Schedule, "schedules.step_decay(lr, steps) or schedules.from_rates(array)"),
    "method": (Method, "HeavyBall(0.9), or an update rule called with its parameters"),
}


def check_kinds(**given: object) -> None:
    for name, value in given.items():
        kind, example = _KINDS[name]
        if not isinstance(value, kind):
            raise SpectralError(
                f"{name} must be a {kind.__name__}, such as {example}, not {type(value).__name__}."
            )
