"""The best peak rate for a schedule's shape, and the best parameters with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Unpack

from spectral.analysis.coordinates import Parameters, coordinates_of
from spectral.analysis.held_out_line import HeldOutLine, line_for
from spectral.analysis.run_coordinates import options_of
from spectral.analysis.run_search import RunSearch
from spectral.analysis.samples import on_samples
from spectral.calculator.options import RUN_DEFAULTS, RunOptions, takes_run_options
from spectral.calculator.results import Risk
from spectral.calculator.risks import final_risk
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stable_limit
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.model.methods import Method, Parameter
from spectral.model.optimisers import SGD, HeavyBall, TorchSGD
from spectral.model.problem import Problem
from spectral.schedules import Schedule

_NEAR_EDGE = 0.5
"""From this share of the largest stable rate, doubling the rate would diverge."""


@documented
@dataclass(frozen=True, repr=False, eq=False)
class Tuned(Tabular):
    """The best run that a search found.

    Attributes:
        schedule: The schedule, with the rates that were found.
        method: The method, with any parameters that were tuned.
        risk: The final `Risk` of that run.
        evaluations: How often the search computed the risk, with or without its gradient.
        on_limit: Whether the best point lies on a limit of the search. The notes say which.
        best_linear: From `optimal_schedule` under additive noise, the least risk of any method that
            is linear in the gradients. Otherwise None.
        ema: The moving average's decay, as given or as tuned. Very near 1 it is a fraction, since a
            float would round it.
        tuned_parameters: The names of what was tuned besides the rate.
        minimised: "risk" or "test_loss".
        options: The keywords that repeat the run, as given or as tuned:
            `risk(problem, best.schedule, best.method, **best.options)`.
        samples: The examples that the run uses, if their number was limited. Otherwise None.
    """

    schedule: Schedule
    method: Method
    risk: Risk
    evaluations: int
    on_limit: bool = False
    best_linear: float | None = None
    notes: tuple[str, ...] = ()
    ema: Parameter = None
    tuned_parameters: tuple[str, ...] = ()
    minimised: str = "risk"
    options: Mapping[str, Any] = field(default_factory=dict)
    samples: int | None = None

    @property
    def batch_size(self) -> Any:
        """As given or as tuned."""
        return self.options.get("batch_size", 1)

    @property
    def average_last(self) -> int | None:
        """The number of iterates that are averaged, as given or as tuned."""
        return self.options.get("average_last")

    @property
    def least(self) -> float:
        """The value of what was minimised."""
        return self.risk.values()["total" if self.minimised == "risk" else self.minimised]

    @property
    def settings(self) -> dict[str, Any]:
        """The rate, the method's parameters and all else that was chosen, as a table shows them."""
        method = self.method
        values = dict(method.parameters)
        if isinstance(method, HeavyBall | TorchSGD):
            shown = (*self.tuned_parameters, "weight_decay" if values.get("weight_decay") else "")
            values = {name: value for name, value in values.items() if name in shown}
            values = {"momentum": method.momentum, "gap": method.gap} | values
        if self.ema is not None:
            values["ema"] = float(self.ema) if isinstance(self.ema, Fraction) else self.ema
        return (
            {"lr": self.schedule.lr}
            | {
                name: value if isinstance(value, float | bool | None) else "f(t)"
                for name, value in values.items()
            }
            | self._run_settings()
        )

    def _run_settings(self) -> dict[str, Any]:
        held: dict[str, Any] = options_of(self.schedule) | {"average_last": self.average_last}
        chosen = (x for x in self.tuned_parameters if x in held and x not in self.method.parameters)
        values = {x: float(held[x]) if isinstance(held[x], Fraction) else held[x] for x in chosen}
        if self.samples is None:
            return values
        size = self.batch_size if isinstance(self.batch_size, int) else "f(t)"
        return values | {"batch_size": size, "steps": self.schedule.steps, "samples": self.samples}

    def row(self) -> dict[str, Any]:
        """The run as one row of a table.

        Returns:
            The schedule's label, the method's name, the settings, the risks and their kind unless
            it is exact, by column.
        """
        return {
            "schedule": self.schedule.label,
            "method": self.method.name,
            **self.settings,
            **{name: value for name, value in self.risk.values().items() if name != "error"},
            **({} if self.best_linear is None else {"best_linear": self.best_linear}),
            **({} if self.risk.kind == "exact" else {"kind": self.risk.kind}),
            "on_limit": self.on_limit,
        }

    def columns(self) -> dict[str, Any]:
        return {name: [value] for name, value in self.row().items()}


@takes_run_options()
def tune(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    minimise: str = "risk",
    tune_momentum: bool = False,
    parameters: Parameters = None,
    max_lr: float | None = None,
    samples: int | None = None,
    **options: Unpack[RunOptions],
) -> Tuned:
    """Scale a schedule to its least final risk, and choose other parameters with it.

    Args:
        schedule: The shape and the length. All its rates are multiplied by one factor.
        minimise: "risk", or "test_loss" for the loss on test rows or under test eigenvalues.
        max_lr: The highest peak rate to try, by default the largest stable one. Without it, a
            schedule that peaks past that and beats every stable rate is searched up to its own
            peak, so it is never made worse.
        samples: The most examples to use. The schedule is then stretched to as many steps as they
            fill, and `parameters` may name `batch_size`.

    Returns:
        A `Tuned` with the best `schedule`, `method` and `options`, and their `risk`.

    >>> from spectral import schedules
    >>> problem = Problem.power_law(1.5, 3, 300, noise_variance=0.3)
    >>> best = tune(problem, schedules.cosine(1, 1024))
    >>> f"{best.schedule.lr:.3g} {best.risk.total:.4g}"
    '0.0563 0.003675'
    """
    if samples is None:
        setup, budget = Setup.of(problem, schedule, method, **options), None
    else:
        setup, budget = on_samples(samples, problem, schedule, method, **options)
    line = line_for(minimise, setup)
    coordinates = coordinates_of(setup, parameters, tune_momentum, budget)
    search = RunSearch(setup, max_lr, coordinates, line=line)
    search.match_given()
    best = tuned(search)
    return replace(best, samples=search.best_setup.training.examples) if budget else best


def tuned(search: RunSearch) -> Tuned:
    setup, limits = search.best_setup, search.limits_met()
    risk = final_risk(setup.changed(tolerance=search.tolerance))
    names = tuple(coordinate.name for coordinate in search.coordinates)
    if "average_last" in names and "average_last" not in setup.method.parameters:
        setup = setup.changed(average_last=setup.training.average_last or 1)
    notes = (*limits, *nearness_to_edge(setup), *search.omissions(), *risk.notes)
    return Tuned(
        setup.schedule,
        setup.method,
        risk,
        search.evaluations + 1,
        bool(limits),
        notes=notes,
        ema=shown_ema(setup),
        tuned_parameters=names,
        minimised="test_loss" if search.line is HeldOutLine else "risk",
        options=run_options(setup, names),
    )


def nearness_to_edge(setup: Setup) -> list[str]:
    """A note for a rate that has little room. A rate past the edge has its risk's own note."""
    if setup.adaptive:
        return []
    lr, edge = setup.schedule.lr, stable_limit(setup)
    if not _NEAR_EDGE * edge < lr < edge:
        return []
    note = f"The peak rate is {100 * (1 - lr / edge):.2g}% under the edge of stability, {edge:.6g}."
    if setup.problem.noise == "additive":
        note += " The noise of real mini-batches lowers that edge."
    return [note]


def run_options(setup: Setup, chosen: tuple[str, ...] = ()) -> dict[str, Any]:
    """The keywords of its training that were chosen, or are not the default."""
    given = {name: getattr(setup.training, name) for name in RUN_DEFAULTS}
    given["ema"] = shown_ema(setup)
    chosen = tuple(name for name in chosen if name not in setup.method.parameters)
    return {name: x for name, x in given.items() if name in chosen or x != RUN_DEFAULTS[name]}


def shown_ema(setup: Setup) -> Parameter:
    ema = setup.training.ema
    return float(ema) if isinstance(ema, Fraction) and float(ema) == ema else ema
