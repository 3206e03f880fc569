"""The risk of a method that is not linear, from the closure, wherever that is known to hold."""

import math
from collections.abc import Sequence

import numpy as np

from spectral import limits
from spectral.adaptive.course import Course
from spectral.adaptive.eigenbasis import Eigenbasis, Modes
from spectral.adaptive.integrator import Integrator
from spectral.adaptive.trust import check_trusted
from spectral.arrays import ROUNDOFF
from spectral.budget import Estimate
from spectral.calculator.noise.base import Outcome
from spectral.calculator.own_coordinates import stepped
from spectral.calculator.setup import Setup
from spectral.errors import SpectralError
from spectral.model.axes import axes_of
from spectral.model.problem import Problem
from spectral.model.quadrature import law_rule
from spectral.model.spectra import LAST_INDEX, Exponential, SmoothLaw

_HEAD, _PANELS, _ORDER = 24, 0.5, 3
"""A law's first modes, and Gauss's rule after them, which is good to about three digits."""
_NUMERICAL = 3e-3
"""The share by which strides and nodes may miss the closure's own value."""
_FIRST_TAIL = 10**8
_STILL = 1e-4
"""The share of the risk by which an infinite tail may move, since one node stands for it."""


def solved(setup: Setup, at: Sequence[int]) -> Integrator:
    problem, shape, course = setup.problem, setup.adaptive, Course(setup.training, at[-1])
    assert shape is not None
    if at[-1] > limits.ADAPTIVE_STEPS:
        raise SpectralError("The model of an adaptive method takes at most 10¹² steps.")
    if shape.by_batch and problem.noise == "rademacher":
        raise SpectralError(
            "A sign or a norm is modelled under Gaussian or additive noise. Use one of those, or "
            "simulate."
        )
    problem.check_one_covariance("The model of an adaptive method")
    if problem.features:
        raise SpectralError(
            "An adaptive method depends on the features' own coordinates, which this problem "
            "does not keep. Use a linear method."
        )
    tail = _FIRST_TAIL
    while True:
        space = Eigenbasis(
            _modes(problem, tail), problem.noise, problem.noise_variance, shape, course.averages
        )
        integrator = Integrator(space, course, at, setup.numerics.blocks != "never")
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
    axes = axes_of(setup.problem, setup.method)
    found = stepped(setup, axes, at) if axes else solved(setup, at)
    assert setup.adaptive is not None
    if at[-1] and setup.closed:
        products = setup.problem.noise != "additive"
        excess = 2 + 6 * products * setup.training.steps / setup.training.examples
        check_trusted(np.array(found.path), at, excess, setup.adaptive.by_batch, bool(axes))
    risks, share = np.maximum(found.risks, 0), _NUMERICAL if setup.closed else ROUNDOFF * at[-1]
    bias, variance = (Estimate.exact(x)._replace(truncation=x * share) for x in risks[:2])
    return Outcome(bias, variance, found.work, *risks[2:])


def _modes(problem: Problem, tail: int) -> Modes:
    spectrum = problem.spectrum
    if isinstance(spectrum, SmoothLaw):
        if spectrum.size == math.inf and not spectrum.has_trace:
            raise SpectralError(
                "In infinite dimension an adaptive method needs a finite Σ λ, so a > 1. Use a "
                "finite dim."
            )
        nodes = law_rule(
            spectrum, tail if spectrum.stop == math.inf else spectrum.stop, _HEAD, _PANELS, _ORDER
        )
        eigenvalues, counts, signals = nodes[:, nodes[0] > 0]
        zeros = np.zeros(len(counts))
        return Modes(eigenvalues, np.sqrt(signals / counts / eigenvalues), zeros, zeros, counts)
    if isinstance(spectrum, Exponential):
        spectrum = spectrum.part(0, spectrum.last_nonzero // 2)
    listed = spectrum.listed()
    optimum = listed.target if problem.start is None else problem.target
    start, spread = (0 * optimum if x is None else x for x in (problem.start, problem.start_spread))
    kept = (listed.eigenvalues > 0) & (listed.weights > 0)
    return Modes._make(
        x[kept] for x in (listed.eigenvalues, optimum, start, spread, listed.weights)
    )
