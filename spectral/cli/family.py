"""A family of runs, one for each T, whose rate and gap may be powers of T."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from spectral import checks
from spectral.cli import counts, options
from spectral.cli.method_options import MethodOptions
from spectral.cli.problem_options import refuse_unused
from spectral.cli.run_options import ShapeOptions
from spectral.errors import SpectralError
from spectral.model.methods import Method
from spectral.model.problem import Problem
from spectral.model.spectra import PowerLaw
from spectral.paper.settings import theorem3_settings
from spectral.schedules import Schedule


class Family(NamedTuple):
    steps: list[int]
    schedule: Callable[[int], Schedule]
    method: Callable[[int], Method]


@dataclass(frozen=True)
class FamilyOptions:
    steps: options.StepRange = None
    lr: options.Lr = None
    lr_exponent: options.LrExponent = None
    gap_exponent: options.GapExponent = None
    theorem3: options.Theorem3 = False

    def build(self, problem: Problem, shape: ShapeOptions, method: MethodOptions) -> Family:
        if self.steps is None:
            steps = [shape.build(self.lr, None).steps]
        else:
            steps = counts.counts("--steps", self.steps)
        if self.theorem3:
            return self._theorem3(steps, problem, shape, method)
        for name, base in (("lr", self.lr), ("gap", method.gap)):
            if base is None:
                refuse_unused(self, (f"{name}_exponent",), f"--{name}, its coefficient")

        def schedule(t: int) -> Schedule:
            return shape.build(_power(self.lr, t, self.lr_exponent), t)

        def method_at(t: int) -> Method:
            return replace(method, gap=_power(method.gap, t, self.gap_exponent)).build()

        return Family(steps, schedule, method_at)

    def _theorem3(
        self, steps: list[int], problem: Problem, shape: ShapeOptions, method: MethodOptions
    ) -> Family:
        law = problem.spectrum
        if not isinstance(law, PowerLaw):
            raise SpectralError("--theorem3 needs the exponents of a --power-law.")
        problem.check_one_covariance("Theorem 3")
        if (shape, method) != (ShapeOptions(), MethodOptions()) or self != FamilyOptions(
            self.steps, theorem3=True
        ):
            raise SpectralError("--theorem3 sets the schedule, rate and momentum. Leave those out.")
        settings = {t: theorem3_settings(law.a, law.b, t) for t in steps}
        return Family(steps, lambda t: settings[t].schedule, lambda t: settings[t].method)


def _power(coefficient: float | None, steps: int, exponent: float | None) -> float | None:
    if coefficient is None or exponent is None:
        return coefficient
    return float(coefficient * max(steps, 1) ** checks.real("an exponent of T", exponent, -10, 10))
