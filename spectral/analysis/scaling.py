"""How the final risk falls as the number of steps T grows."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral import progress
from spectral.analysis.exponents import FEWEST_POINTS, Fit, fit_law
from spectral.arrays import Floats
from spectral.calculator.options import takes_run_options
from spectral.calculator.results import RiskCurve, kind_column, step_array
from spectral.calculator.risks import checked_steps, risk
from spectral.display import Tabular, count_text
from spectral.docstrings import documented
from spectral.errors import SpectralError
from spectral.model.adaptive import MODEL_NOTES
from spectral.model.batch_sizes import stretched_batches
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.spectra import Exponential, Law, LogLaw, PowerLaw
from spectral.schedules import Schedule
from spectral.work import Work

_FIT_SPAN = 2**10
"""Only runs within this factor of the longest are fitted, since short ones follow no law yet."""


@takes_run_options()
def final_risks(
    problem: Problem,
    schedule: Schedule | Callable[[int], Schedule],
    method: Method | Callable[[int], Method] = SGD,
    *,
    steps: Iterable[int],
    **options: Any,
) -> RiskCurve:
    """The final risk of a separate run for each of several lengths T.

    Args:
        schedule: A `Schedule`, which is stretched to each T, or a function from T to one. A
            `formula` keeps its f(t), so stretch it yourself: `lambda T: schedules.formula(lambda t:
            0.1 * (1 - t / T), T)`.
        method: A `Method`, or a function from T to one.
        steps: The lengths T.
        batch_size: As in `risk`, except that a function is one of T, which may return one of
            t. Stages are stretched to each T.
        average_last: As in `risk`, or a function of T.
        ema: As in `risk`, except that a function is one of T.

    Returns:
        A `RiskCurve` with an entry for each of `steps`.
    """
    lengths = checked_steps("steps", steps)
    if isinstance(options.get("batch_size"), Iterator):
        options["batch_size"] = list(options["batch_size"])
    results = {}
    # The longest run goes first, so that one past a limit is refused before any work is spent.
    for length in progress.track(sorted(set(lengths), reverse=True), "Runs"):
        own = {name: at_steps(value, length) for name, value in options.items()}
        own["batch_size"] = stretched_batches(own.get("batch_size", 1), length)
        results[length] = risk(problem, at_steps(schedule, length), at_steps(method, length), **own)
    each = [results[length] for length in lengths]
    fields = {"bias", "variance", "error", "test_loss"} & set(each[0].values())
    arrays: dict[str, Any] = {name: np.array([getattr(r, name) for r in each]) for name in fields}
    notes = [f"At T = {count_text(t)}: {r.notes[0]}" for t, r in results.items() if not r.stable]
    least_sure = max(each, key=lambda result: result.kind != "exact")
    return RiskCurve(
        steps=step_array(lengths),
        noise=least_sure.noise,
        stable=all(result.stable for result in each),
        notes=(*notes[:1], *(note for note in least_sure.notes if note in MODEL_NOTES)),
        kind=least_sure.kind,
        exact_for=least_sure.exact_for,
        work=sum((result.work for result in results.values()), Work()),
        loss_floor=problem.loss_floor,
        **arrays,
    )


@documented
@dataclass(frozen=True, repr=False, eq=False)
class Rates(Tabular):
    """Final risks, and the fit risk ≈ constant·T^exponent·(ln T)^log_power to the longest runs.

    A factor that the local slopes do not support is left out, and its power is 0.

    Attributes:
        curve: The final risk for each T, as a `RiskCurve`.
        total: The fit to the whole risk.
        bias: The fit to the bias, or None if that is zero or leaves the float range.
        variance: The same for the variance.
        fitted_from: The shortest T in the fit.
        minimax: The best exponent that any algorithm has on the problem's law in infinite
            dimension, or None if that is not known.
    """

    curve: RiskCurve
    total: Fit
    bias: Fit | None
    variance: Fit | None
    fitted_from: int
    minimax: float | None
    notes: tuple[str, ...] = ()

    @property
    def constant(self) -> float:
        """The fitted factor in front."""
        return self.total.constant

    @property
    def exponent(self) -> float:
        """The fitted power of T."""
        return self.total.exponent

    @property
    def log_power(self) -> float:
        """The fitted power of ln T."""
        return self.total.log_power

    @property
    def exponent_error(self) -> float:
        """How far the exponent moves if a run is left out or a correction in 1/ln T is allowed."""
        return self.total.exponent_error

    @property
    def slopes(self) -> Floats:
        """d log risk / d log T between each run and the one before it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            rises = np.diff(np.log(self.curve.total))
        return np.asarray(rises / np.diff(np.log(self.curve.steps.astype(np.float64))))

    def summary(self) -> str:
        """The fits in words. An exponent that is less sure than 0.05 is not printed.

        Returns:
            A line each for the risk, the bias and the variance.
        """
        span = f"{count_text(self.fitted_from)}..{count_text(int(self.curve.steps[-1]))}"
        minimax = "" if self.minimax is None else f"; minimax exponent {self.minimax:.4f}"
        parts = (
            f"The {name} {fit}" for name in ("bias", "variance") if (fit := getattr(self, name))
        )
        return "\n".join([f"Over {span}: risk {self.total}{minimax}", *parts])

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.summary()}"

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}<pre>{self.summary()}</pre>"

    def columns(self) -> dict[str, Any]:
        parts = {name: getattr(self.curve, name) for name in ("steps", "bias", "variance", "total")}
        kind = kind_column(self.curve.kind, len(self.curve.steps))
        return parts | {"slope": [None, *self.slopes.tolist()]} | kind


@takes_run_options()
def rates(
    problem: Problem,
    schedule: Schedule | Callable[[int], Schedule],
    method: Method | Callable[[int], Method] = SGD,
    *,
    steps: Iterable[int],
    **options: Any,
) -> Rates:
    """The rate of convergence: the power of the run's length T at which the final risk falls.

    It is fitted over the last ten doublings of T, and at least four runs.

    Args:
        schedule: As in `final_risks`: a `Schedule` to stretch, or a function from T to one.
        method: A `Method`, or a function from T to one.
        steps: At least four lengths T, each 2 or more. For step decay use powers of two, since its
            number of stages jumps at each.
        batch_size: As in `final_risks`.
        average_last: As in `final_risks`.
        ema: As in `final_risks`.

    Returns:
        `Rates`, with the `curve` of final risks, the fitted `exponent` and the `minimax` one.

    >>> from spectral import HeavyBall, schedules
    >>> hard = Problem.power_law(3, 2, math.inf, noise_variance=1)
    >>> shape, steps = schedules.step_decay(0.1, 16), [2**k for k in range(40, 51, 2)]
    >>> found = rates(hard, shape, lambda T: HeavyBall(gap=10 / T**0.5), steps=steps)
    >>> round(found.exponent, 3), found.minimax
    (-0.5, -0.5)
    """
    lengths = sorted(set(checked_steps("steps", steps)))
    if len(lengths) < FEWEST_POINTS or lengths[0] < 2:
        raise SpectralError(
            "A fit needs at least four different numbers of steps, each 2 or more: 2^10..2^20, say."
        )
    curve = final_risks(problem, schedule, method, steps=lengths, **options)
    fitted = max(FEWEST_POINTS, sum(t * _FIT_SPAN >= lengths[-1] for t in lengths))
    total, bias, variance = (
        fit_law(lengths[-fitted:], part[-fitted:])
        for part in (curve.total, curve.bias, curve.variance)
    )
    if total is None:
        cause = "The risk is zero or falls faster than a power." if curve.stable else curve.notes[0]
        raise SpectralError(f"No exponent can be fitted. {cause}")
    # The bound counts examples, which are in proportion to T only at a fixed batch size.
    minimax = None if callable(options.get("batch_size")) else minimax_exponent(problem)
    notes = curve.notes
    if minimax is not None and problem.dim != math.inf and _runs_at_any_dim(problem):
        notes += ("A finite dimension bends the curve once its last mode is learnt: try dim inf.",)
    return Rates(curve, total, bias, variance, lengths[-fitted], minimax, notes)


def minimax_exponent(problem: Problem) -> float | None:
    """Up to logarithms: −1 + 1/b for a power law, 0 for the log law and −1 for e^-i.

    It rests on the signals λ·w² alone, which a preconditioner leaves as they are.
    """
    law = problem.spectrum
    if not (problem.noise_variance and law.risk_scale) or law.noise is not None:
        return None
    if isinstance(law, PowerLaw):
        return -1 + 1 / law.b if law.b > 1 else None
    if isinstance(law, LogLaw):
        return 0.0 if law.c > 1 else None
    return -1.0 if isinstance(law, Exponential) else None


def _runs_at_any_dim(problem: Problem) -> bool:
    """Additive noise needs Σ λ² to be finite, and noise that couples the modes Σ λ."""
    law, needed = problem.spectrum, 0.5 if problem.noise == "additive" else 1
    if problem.other_covariances:
        return False
    if isinstance(law, LogLaw) and law.falloff == needed == 1:
        return law.c > 1
    return isinstance(law, Law) and law.falloff > needed


def doublings(first: int, last: int, factor: int = 2) -> list[int]:
    """`first`, `factor` times that and so on, and `last`.

    >>> doublings(3, 20)
    [3, 6, 12, 20]
    """
    if not 1 <= first <= last:
        raise SpectralError(f"A range must rise from at least 1, not go from {first} to {last}.")
    terms = (first * factor**power for power in range((last // first).bit_length()))
    return sorted({min(term, last) for term in terms} | {last})


def at_steps(setting: Any, steps: int) -> Any:
    """A setting's value at this T. A schedule is stretched to it."""
    value = setting(steps) if callable(setting) else setting
    return value.with_steps(steps) if isinstance(value, Schedule) else value
