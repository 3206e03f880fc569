"""A caller's arguments, checked: the problem, what is run on it, and how that is computed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from spectral import checks
from spectral.adaptive.course import shape_of
from spectral.adaptive.step import Shape
from spectral.arrays import Floats
from spectral.budget import INFINITE_TOLERANCE, Budget
from spectral.calculator.options import Numerics, RunOptions, checked_tolerance
from spectral.calculator.results import Kind
from spectral.engine.backends.dispatch import ENGINES
from spectral.engine.choice import Solver
from spectral.engine.linear_form import NotLinear
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.epochs import MODEL
from spectral.model.features.record import LIMIT
from spectral.model.methods import Method
from spectral.model.noise import NOISE_MODELS, OWN_COVARIANCE
from spectral.model.problem import Problem
from spectral.model.spectra import Law, Spectrum
from spectral.model.training import Training
from spectral.schedules import Schedule


@dataclass(frozen=True)
class Setup:
    problem: Problem
    training: Training
    numerics: Numerics

    @classmethod
    def of(
        cls, problem: Problem, schedule: Schedule, method: Method, **options: Unpack[RunOptions]
    ) -> "Setup":
        check_kinds(problem=problem, schedule=schedule, method=method)
        if unknown := options.keys() - RunOptions.__annotations__.keys():
            names = ", ".join(RunOptions.__annotations__)
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}. A run takes {names}.")
        numerics, training = _split(options)
        checks.choice("engine", options.get("engine", "auto"), ENGINES)
        if "tolerance" in options:
            numerics["tolerance"] = checked_tolerance(options["tolerance"])
        rows = len(problem.dataset.train.features) if problem.dataset else None
        run = Training(schedule, method, rows=rows, **training)
        setup = cls(problem, run, Numerics(**numerics))
        by_rows = run.modelled or (not problem.noise_is_chosen and not setup.by_mode)
        return replace(setup, problem=problem.for_shuffling) if by_rows else setup

    def changed(self, **changes: object) -> "Setup":
        """With other values for some fields of its training and its numerics."""
        numerics, training = _split(changes)
        run = replace(self.training, **training) if training else self.training
        return Setup(self.problem, run, self.numerics._replace(**numerics))

    def with_lr(self, lr: float) -> "Setup":
        return Setup(self.problem, self.training.with_lr(lr), self.numerics)

    @cached_property
    def solver(self) -> Solver:
        engine, _, tolerance, negligible, blocks = self.numerics
        scale = self.spectrum.risk_scale
        budget = Budget(tolerance, negligible * min(scale, self.spectrum.test_scale or scale))
        endless = self.spectrum.size == math.inf
        return Solver(engine, budget.at_least(INFINITE_TOLERANCE * endless), blocks)

    @property
    def kind(self) -> Kind:
        return "model" if self.training.modelled or self.closed else kind_of(self.problem)

    @property
    def closed(self) -> bool:
        """Whether squares are replaced by their means, which groups of a linear method avoid."""
        return bool(self.adaptive and not self.adaptive.linear)

    @property
    def by_mode(self) -> bool:
        """Whether its method acts on each mode by itself, and so the same in any coordinates."""
        try:
            self.run  # noqa: B018
        except NotLinear:
            return False
        return True

    @cached_property
    def adaptive(self) -> Shape | None:
        """What the closure makes of its method, or None if that is linear."""
        try:
            self.run  # noqa: B018
        except NotLinear as refusal:
            return shape_of(self.training, refusal)
        return None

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

    @property
    def probes(self) -> Floats:
        """Eigenvalues at which to test stability.

        For two states its conditions are linear in λ, so the spectrum's ends decide.
        """
        spectrum = self.problem.spectrum
        low, high = spectrum.smallest_eigenvalue, spectrum.largest_eigenvalue
        if self.run.system.own_states <= 2 and self.run.period == 1:
            return np.array([low, high])
        if spectrum.size <= 64:
            return np.clip(self.problem.eigenvalues, low, high)
        if self.run.period == 1:
            return np.geomspace(low, high, 64)
        # A period resonates with narrow bands of modes, so it matters where the largest lie.
        ordered = spectrum.part(0, 64).listed() if isinstance(spectrum, Law) else spectrum
        largest = np.clip(np.sort(ordered.eigenvalues)[-32:], low, high)
        below = np.geomspace(max(low, largest[0] / 1e4), largest[0], 64)
        return np.concatenate([[low], below, largest, [high]])

    @cached_property
    def means_are_stable(self) -> bool:
        """At the probes, if any of the run's landmark steps or periods went on for ever."""
        return bool(self.run.steady.stable(self.probes).all())


def kind_of(problem: Problem) -> Kind:
    """Of its results, unless the run itself is a model."""
    return "limit" if problem.is_limit else "exact"


def exact_for(problem: Problem, kind: Kind) -> str:
    noise = NOISE_MODELS[problem.noise] + OWN_COVARIANCE * (problem.spectrum.noise is not None)
    return {"exact": noise, "limit": LIMIT, "model": MODEL}[kind]


def _split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of `Numerics`, and the others."""
    numerics = {name: options[name] for name in Numerics._fields if name in options}
    return numerics, {name: value for name, value in options.items() if name not in numerics}


_TYPES = {
    "problem": (Problem, "Problem.power_law(3, 2, 1000, noise_variance=0.3)"),
    "schedule": (Schedule, "schedules.step_decay(lr, steps) or schedules.from_rates(array)"),
    "method": (Method, "HeavyBall(0.9), or an update rule called with its parameters"),
}


def check_kinds(**given: object) -> None:
    for name, value in given.items():
        kind, example = _TYPES[name]
        if not isinstance(value, kind):
            raise SpectralError(
                f"{name} must be a {kind.__name__}, such as {example}, not {type(value).__name__}."
            )
