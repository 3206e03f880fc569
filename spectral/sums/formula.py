"""Sums of a closed formula over the modes."""

from collections.abc import Callable, Mapping

import numpy as np

from spectral.arrays import Floats, Indices
from spectral.budget import Budget, Estimate
from spectral.model.spectra import Listed, Spectrum
from spectral.model.weights import COUNT, SIGNAL, Weight
from spectral.refinement import Evaluation, Quantity
from spectral.sums.cover import cover
from spectral.sums.pieces import Nodes
from spectral.sums.total import Summand, total
from spectral.work import Work

Term = Callable[[Nodes], Floats | float]


def formula_sums(spectrum: Spectrum, per_signal: Term, per_mode: Term) -> tuple[float, float]:
    """Σ signal·per_signal and Σ per_mode.

    Both must be smooth. In an infinite tail the first must level off and the second fall as λ².
    """
    pieces = cover(spectrum, compress=not isinstance(spectrum, Listed))
    sums = total(pieces, Formula({SIGNAL: per_signal, COUNT: per_mode}), Budget()).estimate.value
    return float(sums[0, 0]), float(sums[1, 0])


class Formula(Summand):
    def __init__(self, terms: Mapping[Weight, Term]) -> None:
        self.terms, self.weights = terms, tuple(terms)

    def at(self, nodes: Nodes) -> Quantity:
        parts = ((nodes.weights[weight], term(nodes)) for weight, term in self.terms.items())
        return _Known(np.array([[np.where(weights > 0, weights * x, 0)] for weights, x in parts]))


class _Known(Quantity):
    def __init__(self, values: Floats) -> None:
        self.values, self.count = values, values.shape[-1]

    def evaluate(self, items: Indices, level: int) -> Evaluation:
        return Evaluation(Estimate.exact(self.values[..., items]), Work())
