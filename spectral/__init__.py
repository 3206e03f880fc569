"""The exact bias, variance and excess risk of SGD with momentum on a quadratic."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from spectral import baselines, bounds, schedules
from spectral.analysis.batches import StepsToTarget, steps_to_target
from spectral.analysis.comparison import Comparison, compare
from spectral.analysis.frontiers import Frontier, frontier
from spectral.analysis.grid import sweep
from spectral.analysis.optimal import optimal_schedule
from spectral.analysis.sampling import Simulation, simulate, simulate_curve
from spectral.analysis.scaling import Rates, final_risks, rates
from spectral.analysis.tuning import Tuned, tune
from spectral.calculator.by_mode import risk_by_mode
from spectral.calculator.continuing import after
from spectral.calculator.deviation import risk_deviation
from spectral.calculator.enclosure import Enclosure
from spectral.calculator.gradient import risk_gradient
from spectral.calculator.products import matrix_product
from spectral.calculator.results import ModeRisks, Risk, RiskCurve
from spectral.calculator.risks import risk, risk_curve
from spectral.calculator.stability import largest_stable_lr
from spectral.errors import SpectralError
from spectral.fitting import LossModel, fit
from spectral.frameworks.optax_schedules import from_optax
from spectral.frameworks.torch_networks import from_network
from spectral.frameworks.torch_optimisers import from_torch
from spectral.model.adaptive import (
    adagrad,
    adagrad_norm,
    adam,
    adamw,
    clipped_sgd,
    rmsprop,
    sign_sgd,
)
from spectral.model.grouped import with_intercept
from spectral.model.methods import Method, update_rule
from spectral.model.optimisers import HeavyBall, TorchSGD, optax_sgd
from spectral.model.problem import Problem
from spectral.model.published import (
    accelerated_sgd,
    classical_nesterov,
    dana,
    keras_nesterov,
    quasi_hyperbolic,
    schedule_free,
)
from spectral.paper.settings import theorem3_settings
from spectral.schedules import Schedule

if TYPE_CHECKING:
    from spectral import symbolic as symbolic
    from spectral.paper.claims import Results
    from spectral.theory import decide as decide
    from spectral.theory import worst_case as worst_case

_LAZY = ("decide", "plots", "symbolic", "worst_case")
"""These are slow to load, so `import *` leaves them out."""


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'spectral' has no attribute {name!r}")
    if name in ("plots", "symbolic"):
        return import_module(f"spectral.{name}")
    return getattr(import_module("spectral.theory"), name)


def verify(ids: str | Iterable[str] | None = None) -> "Results":
    """Prove, test or refute the paper's statements (docs/verifying.md).

    Args:
        ids: One statement's id, such as "lemma-B.1", or several, in any letter case. By default all
            of them.

    Returns:
        `Results`: a sequence with a `Result` for each, which prints as a table of verdicts.
    """
    from spectral.paper import claims  # sympy is slow to load

    return claims.verify(ids)


__all__ = [
    "Comparison",
    "Enclosure",
    "Frontier",
    "HeavyBall",
    "LossModel",
    "Method",
    "ModeRisks",
    "Problem",
    "Rates",
    "Risk",
    "RiskCurve",
    "Schedule",
    "Simulation",
    "SpectralError",
    "StepsToTarget",
    "TorchSGD",
    "Tuned",
    "accelerated_sgd",
    "adagrad",
    "adagrad_norm",
    "adam",
    "adamw",
    "after",
    "baselines",
    "bounds",
    "classical_nesterov",
    "clipped_sgd",
    "compare",
    "dana",
    "final_risks",
    "fit",
    "from_network",
    "from_optax",
    "from_torch",
    "frontier",
    "keras_nesterov",
    "largest_stable_lr",
    "matrix_product",
    "optax_sgd",
    "optimal_schedule",
    "quasi_hyperbolic",
    "rates",
    "risk",
    "risk_by_mode",
    "risk_curve",
    "risk_deviation",
    "risk_gradient",
    "rmsprop",
    "schedule_free",
    "schedules",
    "sign_sgd",
    "simulate",
    "simulate_curve",
    "steps_to_target",
    "sweep",
    "theorem3_settings",
    "tune",
    "update_rule",
    "verify",
    "with_intercept",
]
