"""Variance under the noise of real mini-batches. The bias is the same under any noise."""

from functools import partial

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.calculator.additive import resonant_above
from spectral.calculator.setup import Setup
from spectral.display import count_text
from spectral.engine import coupled, diagonal, empirical
from spectral.engine.diagonal import DiagonalModel, DiagonalRecursion
from spectral.engine.pairs import PairRecursion
from spectral.engine.run import Run
from spectral.errors import SpectralError
from spectral.model.data import Dataset
from spectral.model.noise import OWN_SHARES
from spectral.model.problem import Problem
from spectral.sums.cover import cover
from spectral.sums.pieces import Panel, Piece, weighted_nodes

TOLERANCE = 1e-11
_USELESS_ERROR = 1e-5
_FEW_MODES = 1000


def variances(setup: Setup, run: Run) -> coupled.Variances:
    model, steps = noise_model(setup.problem, setup.batch_size), setup.schedule.steps
    check_coupled_work(setup.problem, steps)
    if isinstance(model, empirical.EmpiricalModel):
        start = partial(PairRecursion, model)
        result = coupled.follow(run, start, start)
    else:
        result = _on_nodes(setup, run, model) or _diagonal(setup, run, model, model)
    # Without label noise a variance can be exactly zero, and rounding is then all that is left.
    floor = 1e-14 * setup.problem.spectrum.risk_scale
    if (result.error > np.maximum(_USELESS_ERROR * result.total, floor)).any():
        raise SpectralError(
            f"This run is too ill-conditioned for {setup.problem.noise} noise, which has no "
            "high-precision form. Use a rate further from the edge of stability, or additive noise."
        )
    return result


def _on_nodes(setup: Setup, run: Run, model: DiagonalModel) -> coupled.Variances | None:
    """On a compressed spectrum, if a second run on nodes twice as far apart agrees.

    Each mode's second moment is smooth in λ and linear in its signal, as under additive noise.
    """
    same_rule = np.ptp(model.own) == 0 and not model.held_out_weights.any()
    if not (setup.compress and same_rule and len(model.own) > _FEW_MODES):
        return None
    coarse = cover(setup.problem.spectrum, compress=True, rough_above=resonant_above(setup))
    fine = [part for p in coarse for part in (p.refined() if isinstance(p, Panel) else [p])]
    if 2 * sum(piece.size for piece in fine) > len(model.own):
        return None

    def standing_in(pieces: list[Piece]) -> DiagonalModel:
        eigenvalues, _, (signals, counts) = weighted_nodes(pieces)
        size = len(eigenvalues)
        noise = model.noise_variance, model.batch_size
        return DiagonalModel(
            eigenvalues, signals, counts, np.full(size, model.own[0]), *noise, np.zeros(size)
        )

    result = _diagonal(setup, run, standing_in(fine), standing_in(coarse))
    agrees = np.isfinite(result.total) & (result.error <= TOLERANCE / 4 * result.total)
    return result if agrees.all() else None


def _diagonal(
    setup: Setup, run: Run, model: DiagonalModel, check: DiagonalModel
) -> coupled.Variances:
    averaging = setup.average_last is not None
    compiled = diagonal.compiles(model, setup.schedule.steps, averaging, setup.engine)
    return coupled.follow(run, *(partial(DiagonalRecursion, m, compiled) for m in (model, check)))


def noise_model(problem: Problem, batch_size: int) -> DiagonalModel | empirical.EmpiricalModel:
    spectrum, data = problem.spectrum.listed(), problem.dataset
    if problem.noise == "empirical" and data is not None:
        if spectrum.size > limits.EMPIRICAL_MODES:
            raise SpectralError(
                f"Empirical noise is limited to {limits.EMPIRICAL_MODES:,} modes. Use rademacher."
            )
        rows = data.train.features / np.sqrt(data.eigenvalues)
        return empirical.EmpiricalModel(*whitened(data), batch_size, rows, data.residuals)
    # A Rademacher mode is left out of its own noise, as far as it counts in the total at all.
    counts = spectrum.weights
    own = np.maximum(OWN_SHARES[problem.noise], -counts)
    return DiagonalModel(
        spectrum.eigenvalues,
        spectrum.signals * counts,
        counts,
        own,
        problem.noise_variance,
        batch_size,
        held_out_weights(problem),
    )


def whitened(data: Dataset) -> tuple[Floats, Floats, Floats]:
    """The eigenvalues, the initial error times √λ, and the test rows, if any, over √λ."""
    root = np.sqrt(data.eigenvalues)
    test = data.test.features if data.test else data.train.features[:0]
    return data.eigenvalues, -root * data.target, test / root


def held_out_weights(problem: Problem) -> Floats:
    """What a unit of each mode's training variance adds to the test loss."""
    data = problem.dataset
    if data is None or data.test is None:
        return np.zeros(problem.spectrum.size)
    return np.asarray(np.mean(data.test.features**2, axis=0) / data.eigenvalues)


def check_coupled_work(problem: Problem, steps: int) -> None:
    modes, data = problem.spectrum.size, problem.dataset
    most, instead = min(limits.COUPLED_STEPS, limits.FLOAT_UPDATES // modes), "additive noise"
    if problem.noise == "empirical" and data is not None:
        most = min(
            limits.EMPIRICAL_STEPS, limits.EMPIRICAL_WORK // (modes * data.train.features.size)
        )
        instead = "rademacher or additive noise"
    if steps > most:
        raise SpectralError(
            f"{problem.noise} noise couples the modes and goes step by step. At this size the "
            f"limit is {count_text(most)} steps, and {count_text(steps)} are too many. "
            f"Use {instead}; additive noise reaches 2^64 steps."
        )
