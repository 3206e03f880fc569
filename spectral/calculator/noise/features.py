"""Features that are independent in the eigenbasis, which tie the modes only through their sum.

With m_j = λ_j·E x_j², mode j's gradient noise has the variance λ_j·(σ² + Σ m + own·m_j)/batch size.
With several outputs the sum is over one output's modes, so on average it is that share of all.
With noise eigenvalues ν, the part λ_j·σ² is ν_j·σ².
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from spectral import limits
from spectral.arrays import Array, Floats, Indices
from spectral.budget import COUPLED_TOLERANCE, TINY, TOLERANCE, Estimate
from spectral.calculator.exact_modes import ExactModes, enclosed_terms
from spectral.calculator.noise.base import Adjoint, Sampler
from spectral.calculator.noise.coupled import (
    CoupledNoise,
    CoupledSums,
    Variances,
    spectral_radius,
    variance_of,
)
from spectral.calculator.noise.covariances import BetweenModes
from spectral.calculator.noise.draws import group_sizes, least_squares, normals
from spectral.calculator.noise.passengers import Passengers
from spectral.calculator.panels import first_pieces
from spectral.calculator.setup import Setup
from spectral.calculator.terms import for_engine
from spectral.display import count_text
from spectral.engine.batch import Start
from spectral.engine.coupled import Feedback
from spectral.engine.cycles import Cycles
from spectral.engine.enclosing import BallRun
from spectral.engine.gradients import adjoint
from spectral.engine.run import Repeated, Run
from spectral.errors import SpectralError
from spectral.model.noise import OWN_SHARES
from spectral.model.spectra import Exponential, Listed
from spectral.model.weights import COUNT, NOISE, SIGNAL
from spectral.refinement import Evaluation, Itemwise
from spectral.sums.cover import cover
from spectral.sums.pieces import Direct, Nodes, Panel, Piece, weighted_nodes
from spectral.work import Work

_ADVICE = "Use a named schedule or a formula in place of listed rates, or additive noise."
_CANCELLING = 32
"""One trajectory adds up all the panels' checks, whose signs may hide so much of their error."""


class _IndependentFeatures(CoupledNoise):
    own: ClassVar[float]
    """What a mode's own second moment adds to its noise, beside its part in the sum."""

    @abstractmethod
    def draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        """Features of variance 1."""

    def variances(self, setup: Setup, run: Run, tested: bool) -> Variances:
        found, _ = self._solved(setup, run, (), tested=tested)
        on_test_rows, work = found.estimate.value[-1, :, 0], found.work
        if tested and run.steps:
            between = BetweenModes(setup, run, on_test_rows).solved()
            on_test_rows, work = on_test_rows + between.estimate.value[0, :, 0], work + between.work
        return Variances(variance_of(found), on_test_rows, work)

    def variance_by_node(
        self, setup: Setup, pieces: Sequence[Piece]
    ) -> tuple[Floats, Sequence[Piece], Work]:
        found, pieces = self._solved(setup, setup.run, pieces, by_mode=True)
        return found.estimate.value[1:, -1, 0], pieces, found.work

    def test_loss(self, setup: Setup, run: Run, bias: Floats) -> tuple[Floats, Work]:
        found, _ = self._solved(setup, run, (), test_bias=bias)
        with np.errstate(over="ignore"):
            return bias + variance_of(found).value, found.work

    def enclosed(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        return self._enclosed(setup, bits, tested=False)

    def enclosed_test_loss(self, setup: Setup, bits: int) -> tuple[Array, Array]:
        return self._enclosed(setup, bits, tested=True)

    def _enclosed(self, setup: Setup, bits: int, *, tested: bool) -> tuple[Array, Array]:
        size = setup.spectrum.size

        def variance(only: Indices) -> Array:
            start, signals, counts, level, noise, test, _ = ExactModes.of(setup, np.arange(size))
            feedback = self.feedback(
                signals, counts, level, None if noise is None else [counts * noise]
            )
            read = test if tested and test is not None else np.ones(size)
            return CoupledSums(setup, setup.run, [start], feedback, read[:, None]).enclosed(only)

        variances = BallRun(setup.run, size).enclose(variance, np.arange(1), bits)
        return enclosed_terms(setup, bits, tested=tested)[0], variances

    def feedback(
        self,
        signals: Array,
        counts: Array,
        noise_variance: Array | float,
        sources: Sequence[Array] | None = None,
    ) -> Feedback:
        """Under noise eigenvalues, `sources` take the place of the counts for σ²."""
        found = Feedback(signals, counts / self.outputs, self._own(counts))
        if sources is None or not self.variance:
            return found._replace(floor=noise_variance * self.outputs)
        return found._replace(sources=np.array(sources) * noise_variance)

    def followed(self, setup: Setup, nodes: Nodes) -> Nodes:
        """As the engine takes them."""
        return for_engine(setup, nodes, (SIGNAL, COUNT, self.floor_weight))

    def adjoint(self, setup: Setup) -> Adjoint:
        nodes = weighted_nodes(self._solved(setup, setup.run, ())[1])
        eigenvalues, _, weights, offsets = self.followed(setup, nodes)
        floors = weights[self.floor_weight] * self.variance
        counts, start = weights[COUNT], Start.of(setup.run, eigenvalues, offsets)
        levels = np.array([floors, counts / self.outputs, self._own(counts) + 0 * counts])
        modes = adjoint.Weighted([start], weights[SIGNAL], levels)
        return Adjoint.over(setup, adjoint.risk_and_gradient, [modes], single=True)

    def gain(self, repeated: Repeated, *, roughly: bool = False) -> float:
        """A mode's steady m is g·(Σ m + own·m), where g is its gain under unit noise."""
        eigenvalues, counts = self._counted
        if counts is None:
            return math.inf if repeated.speeds(1).any() else 0.0
        gains, own = repeated.gains(eigenvalues), self._own(counts)
        if not ((gains >= 0) & (gains < np.inf)).all():
            return math.inf
        if not isinstance(repeated, Cycles):
            slack = 1 - own * gains
            return (
                float(np.max(gains / slack @ counts)) / self.outputs
                if slack.min() > 0
                else math.inf
            )
        steady = repeated.rows([np.argmax(gains @ counts)]).response(eigenvalues, eigenvalues)

        def fed(levels: Floats) -> Floats:
            moments = steady(levels)
            return np.asarray((moments @ counts)[..., None] / self.outputs + own * moments)

        return spectral_radius(fed, np.ones((repeated.period, 1, len(eigenvalues))), roughly)

    def sampler(self, eigenvalues: Floats, target: Floats, random: np.random.Generator) -> Sampler:
        scales, own = np.sqrt(eigenvalues), self.noise_eigenvalues()
        of_labels = math.sqrt(self.variance) * (own is None)

        def examples(runs: int, count: int) -> tuple[Floats, Floats]:
            """With features of variance 1, and labels that are noise alone."""
            features = self.draw(random, (runs, count, len(scales) // self.outputs))
            return features, random.normal(0, of_labels, (runs, count, self.outputs))

        def gradient(weights: Floats, size: int | Indices) -> Floats:
            groups = (examples(len(weights), x) for x in group_sizes(int(size), weights.size))
            found = least_squares((weights - target) * scales, groups) * scales
            if own is None:
                return found
            return found + random.normal(0, np.sqrt(own * self.variance / size), weights.shape)

        return gradient

    def _solved(
        self,
        setup: Setup,
        run: Run,
        first: Sequence[Piece],
        *,
        tested: bool = False,
        by_mode: bool = False,
        test_bias: Floats | None = None,
    ) -> tuple[Itemwise, Sequence[Piece]]:
        """From these pieces, if there are any. Test rows need the true modes."""
        if tested or self._shares_differ:
            first = [Direct(setup.spectrum)]
        first = first or first_pieces(setup, margin=_margin(setup))
        found = _OnNodes(self, setup, run, first, tested, by_mode, test_bias).solved()
        assert isinstance(found.quantity, _OnNodes)
        return found, found.quantity.pieces

    def _own(self, counts: Array) -> Array | float:
        """A mode is left out of its own noise only as far as it counts in the sum."""
        return np.where(counts < -self.own, -counts, self.own) if self._shares_differ else self.own

    @cached_property
    def _shares_differ(self) -> bool:
        weights = self.spectrum.weights if isinstance(self.spectrum, Listed) else np.ones(1)
        return bool(((weights > 0) & (weights < -self.own)).any())

    @cached_property
    def _counted(self) -> tuple[Floats, Floats | None]:
        """Eigenvalues and counts for a sum of terms that are linear in small λ. None diverges."""
        spectrum = self.spectrum
        if isinstance(spectrum, Listed):
            moving = (spectrum.eigenvalues > 0) & (spectrum.weights > 0)
            return spectrum.eigenvalues[moving], spectrum.weights[moving]
        plain = spectrum.with_unit_target()
        endless = spectrum.size == math.inf and not isinstance(spectrum, Exponential)
        if endless and (spectrum.falloff, getattr(spectrum, "c", 0)) <= (1, 1):
            return np.zeros(0), None
        by_signal = endless and plain.power == 1
        plain = plain if by_signal else plain.part(0, limits.DIMENSION)
        found = weighted_nodes(
            cover(plain, compress=True, still_below=TOLERANCE * plain.largest_eigenvalue)
        )
        counts = found.weights[SIGNAL] / found.eigenvalues if by_signal else found.weights[COUNT]
        return found.eigenvalues, counts


class _OnNodes(CoupledSums):
    """The variance, and if it is `tested` what the modes' own variances add on the test rows.

    With a `test_bias` it is the variance under test eigenvalues instead.
    """

    def __init__(
        self,
        noise: _IndependentFeatures,
        setup: Setup,
        run: Run,
        pieces: Sequence[Piece],
        tested: bool,
        by_mode: bool,
        test_bias: Floats | None,
    ) -> None:
        self.pieces, self.test_bias = pieces, test_bias
        self._again = partial(
            _OnNodes, noise, setup, run, tested=tested, by_mode=by_mode, test_bias=test_bias
        )
        if (size := sum(piece.size for piece in pieces)) > limits.COUPLED_MODES:
            raise SpectralError(
                f"{noise.name} noise couples the modes, and {count_text(size)} would have to be "
                f"followed one by one, past the limit of {limits.COUPLED_MODES:,}. Use "
                "additive noise, less momentum or a smaller dim."
            )
        passengers = None if test_bias is None else Passengers(setup, pieces)

        def followed(*, reweighted: bool) -> Nodes:
            given = weighted_nodes(pieces, reweighted=reweighted)
            own = noise.followed(setup, given)
            return Nodes.joined([own, passengers.of(given, own)]) if passengers else own

        nodes, reweighted, negligible = followed(reweighted=False), None, TINY
        moved = named = nodes.weights
        if any(isinstance(piece, Panel) for piece in pieces):
            moved = followed(reweighted=True).weights
            reweighted = moved[SIGNAL], moved[COUNT] / noise.outputs
        fades = not noise.variance and run.steps and run.steady.stable(nodes.eigenvalues).all()
        if fades and noise.gain(run.steady, roughly=True) < 1:
            negligible = setup.solver.budget.per_item * (
                min(passengers.scale, 1) if passengers else 1
            )
        sources = [named[NOISE], moved[NOISE]] if NOISE in named else None
        feedback = noise.feedback(named[SIGNAL], named[COUNT], noise.variance, sources)
        weights = [passengers.readout if passengers else np.ones(size)]
        if tested and noise.dataset:
            weights.append(np.resize(noise.dataset.test_weights, size))
        super().__init__(
            setup,
            run,
            [Start.of(run, nodes.eigenvalues, nodes.offsets)],
            feedback._replace(reweighted=reweighted, negligible=negligible),
            np.column_stack(weights),
            by_mode=by_mode,
        )
        self.margin = _margin(setup)
        self.check_work(_ADVICE)

    def evaluate(self, items: Indices, level: int) -> Evaluation:
        found, work = super().evaluate(items, level)
        return Evaluation(found._replace(quadrature=self.margin * found.quadrature), work)

    def size(self, estimate: Estimate, level: int) -> Floats:
        size = super().size(estimate, level)
        return size if self.test_bias is None else size + self.test_bias[:, None]

    def on_more_nodes(self) -> "_OnNodes":
        finer = (piece.refined() if isinstance(piece, Panel) else [piece] for piece in self.pieces)
        return self._again([piece for parts in finer for piece in parts])


def _margin(setup: Setup) -> float:
    """The usual panels have digits to spare. Those of a looser tolerance must be made to."""
    return min(max(setup.numerics.tolerance / COUPLED_TOLERANCE, 1), _CANCELLING)


class Gaussian(_IndependentFeatures):
    own = OWN_SHARES["gaussian"]

    def draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return normals(random, *shape)


class Rademacher(_IndependentFeatures):
    own = OWN_SHARES["rademacher"]

    def draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        return 2.0 * random.integers(2, size=shape, dtype=np.bool_) - 1
