"""The risk of a method that is not linear, from the closure, wherever that is known to hold."""

import math
from collections.abc import Sequence

import numpy as np

from spectral import limits
from spectral.adaptive.course import Course
from spectral.adaptive.eigenbasis import Eigenbasis, Modes
from spectral.adaptive.integrator import Integrator
from spectral.adaptive.trust import CAUSES, Doubts
from spectral.arrays import Floats
from spectral.budget import COUPLED_TOLERANCE, Estimate
from spectral.calculator.noise.base import Outcome
from spectral.calculator.own_coordinates import rounding, stepped
from spectral.calculator.setup import Setup
from spectral.calculator.spot_check import confirmed
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.axes import Axes, axes_of
from spectral.model.problem import Problem
from spectral.model.quadrature import check_trace, law_rule, without_underflow
from spectral.model.spectra import LAST_INDEX, SmoothLaw

_HEAD, _PANELS, _ORDER = 24, 0.5, 3
"""A law's first modes, and Gauss's rule after them, which is good to about three digits."""
_NUMERICAL = 3e-3
"""The share by which strides and nodes may miss the closure's own value."""
_FIRST_TAIL = 10**8
_LARGEST_TARGET = 1e150
"""Its square has to be a float."""
_STILL = 1e-4
"""The share of the risk by which an infinite tail may move, since one node stands for it."""


class Doubtful(SpectralError):
    """The model may be far off at some `steps` to report. `rest` is its outcome at the others."""

    def __init__(self, message: str, steps: Sequence[int] = (), rest: Outcome | None = None):
        super().__init__(message)
        self.steps, self.rest = steps, rest


def solved(setup: Setup, at: Sequence[int], floor: float) -> Integrator:
    problem, shape, course = setup.problem, setup.adaptive, Course(setup.training, at[-1])
    assert shape is not None
    if at[-1] > limits.ADAPTIVE_STEPS:
        raise SpectralError("The model of an adaptive method takes at most 10¹² steps.")
    if problem.is_limit:
        raise SpectralError(
            "An adaptive method depends on the features' own coordinates, which their limit does "
            "not have. Give random_features a seed for one draw, or use a linear method."
        )
    tail = _FIRST_TAIL
    while True:
        space = Eigenbasis(
            _modes(problem, tail), problem.noise, problem.noise_variance, shape, course.averages
        )
        integrator = Integrator(space, course, at, floor, setup.numerics.blocks != "never")
        integrator.run()
        first, last = space.terms(space.first()), space.terms(integrator.history[-1])
        endless = isinstance(problem.spectrum, SmoothLaw) and problem.dim == math.inf
        if not endless or not np.abs(last - first)[:, -1].sum() > _STILL * last.sum():
            return integrator
        if (tail := tail**2) > LAST_INDEX:
            raise SpectralError(
                "This method moves too many modes of an infinite law. Use a finite dim."
            )


def adaptive_outcome(setup: Setup, at: Sequence[int]) -> Outcome:
    problem, axes = setup.problem, axes_of(setup.problem, setup.method)
    if setup.adaptive and setup.adaptive.by_batch and problem.noise == "rademacher":
        raise SpectralError(
            "A sign or a norm has no model under Rademacher noise. Use another, or simulate."
        )
    floor = problem.noise_variance * problem.outputs / 2
    floor = math.inf if problem.noise == "additive" else floor
    found = stepped(setup, axes, at, floor) if axes else solved(setup, at, floor)
    risks = np.maximum(np.where(np.isnan(found.risks), np.inf, found.risks), 0)
    modelled = at[-1] and setup.kind == "model"
    doubts = _doubtful(setup, axes, found.doubts, at, risks) if modelled else {}
    kept = [step not in doubts for step in at]
    bias, variance = map(Estimate.exact, risks[:2, kept])
    outcome = Outcome(bias, variance, found.work, risks[2, kept] if len(risks) > 2 else None)
    if axes and not setup.closed:
        outcome = _rounded(setup, outcome, rounding(axes, found)[kept])
    else:
        bias, variance = (x._replace(truncation=x.value * _NUMERICAL) for x in (bias, variance))
        outcome = outcome._replace(bias=bias, variance=variance)
    if doubts:
        first, others = min(doubts), ", or other steps to report" * (len(doubts) < len(at))
        raise Doubtful(
            f"The model of this method may be far off at step {count_text(first)}: "
            f"{doubts[first]}{others}. simulate samples the run.",
            list(doubts),
            outcome,
        )
    return outcome


@np.errstate(all="ignore")
def _doubtful(
    setup: Setup, axes: Axes | None, doubts: Doubts, at: Sequence[int], risks: Floats
) -> dict[int, str]:
    """The steps that neither the bound nor a check vouches for, each with its main cause."""
    by_cause, totals = doubts.at(at, risks[0], risks[1]), risks[:2].sum(axis=0)
    if not setup.closed:  # only its epochs are a model, and a run that overflows is called unstable
        by_cause[:-1] = by_cause[:, totals == math.inf] = 0
    unsure = [i for i, step in enumerate(at) if step and not by_cause[:, i].sum() <= 1]
    finite = {at[i]: totals[i] for i in unsure if totals[i] < math.inf}
    sure = confirmed(setup, axes, finite) if finite else set()
    causes = np.nan_to_num(by_cause).argmax(axis=0)
    return {at[i]: CAUSES[causes[i]] for i in unsure if at[i] not in sure}


def _rounded(setup: Setup, outcome: Outcome, errors: Floats) -> Outcome:
    """Groups of a linear method have only plain floats, and say so where those fall short."""
    outcome = outcome._replace(variance=outcome.variance._replace(rounding=errors))
    allowed = max(setup.numerics.tolerance, COUPLED_TOLERANCE) * outcome.total
    if setup.kind == "model" or not (short := errors > allowed).any():
        return outcome
    share = np.max(errors[short] / (outcome.total[short] + errors[short]))
    note = f"Parameter groups run in plain floats, whose rounding may be {share:.0e} of the risk."
    return outcome._replace(notes=(note,))


def _modes(problem: Problem, tail: int) -> Modes:
    spectrum = problem.spectrum
    check_trace(spectrum, "an adaptive method needs")
    if problem.dim == math.inf:
        problem.check_one_covariance("In infinite dimension, an adaptive method")
    if isinstance(spectrum, SmoothLaw):
        nodes = law_rule(
            spectrum, tail if spectrum.stop == math.inf else spectrum.stop, _HEAD, _PANELS, _ORDER
        )
        eigenvalues, counts, signals, index = nodes[:, nodes[0] > 0]
        target, zeros = np.sqrt(signals / counts) / np.sqrt(eigenvalues), np.zeros(len(counts))
        if target.max() > _LARGEST_TARGET:
            raise SpectralError(
                "An adaptive method follows the weights themselves, and this law's targets reach "
                f"{target.max():.0e}. Use a smaller a or dim, or a larger b."
            )
        others = (None if x is None else index**-x for x in (spectrum.noise, spectrum.test))
        return Modes(eigenvalues, target, zeros, zeros, counts, *others)
    listed = without_underflow(spectrum)
    optimum = listed.target if problem.start is None else problem.target
    start, spread = (0 * optimum if x is None else x for x in (problem.start, problem.start_spread))
    # A flat mode adds no risk, but its noise may count in a norm, and its error in a test loss.
    kept = (listed.weights > 0) & ((listed.eigenvalues > 0) | bool(problem.other_covariances))
    columns = listed.eigenvalues, optimum, start, spread, listed.weights, listed.noise, listed.test
    return Modes._make(x if x is None else x[kept] for x in columns)
