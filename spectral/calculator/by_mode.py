"""The final risk, mode by mode or in bands of modes."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spectral import limits
from spectral.arrays import Floats, Indices
from spectral.calculator.independent import ModeTerms, RiskTerms
from spectral.calculator.nodes import first_pieces, tolerance_of
from spectral.calculator.noise import noise_of
from spectral.calculator.results import ModeRisks
from spectral.calculator.risks import stability_facts
from spectral.calculator.setup import Setup
from spectral.calculator.shuffled.risks import follows_rows, shuffled_risks
from spectral.docstrings import documented
from spectral.engine.precision import settle
from spectral.model.methods import Method, Parameter
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.spectra import Law
from spectral.model.training import BatchSize
from spectral.schedules import Schedule
from spectral.sums import adaptive
from spectral.sums.laws import LawPanel, Tail
from spectral.sums.pieces import Direct, Modes, Panel, Piece, concatenate

_WIDEST_BAND = 3.0
"""The ratio of the eigenvalues at its ends, unless they underflow."""


@documented
def risk_by_mode(
    problem: Problem,
    schedule: Schedule,
    method: Method = SGD,
    *,
    batch_size: BatchSize = 1,
    average_last: int | None = None,
    ema: Parameter = None,
    shuffle: bool = False,
    drop_last: bool = False,
    engine: str = "auto",
    compress: bool = False,
) -> ModeRisks:
    """Where the final risk lies: the bias and variance of each mode, or of each band of modes.

    A mode is one eigenvector of the Hessian. A law with more than 5·10^7 modes, or infinitely
    many, gives its first modes one by one and the rest in bands of neighbouring eigenvalues.

    A listed mode is right to 1e-12 of itself or of its column's mean, whichever is larger. With
    bands, a column's errors add up to no more than `risk` allows for its sum.

    Args:
        compress: Give bands for a law of any size, which is far quicker if it has many modes. A
            spectrum that was given as a list is always split mode by mode.

    Returns:
        A `ModeRisks`, whose entries add up to what `risk` gives.
    """
    law = problem.spectrum
    banded = isinstance(law, Law) and (compress or law.size > limits.LISTED_MODES)
    setup = Setup.of(
        problem,
        schedule,
        method,
        batch_size=batch_size,
        average_last=average_last,
        ema=ema,
        shuffle=shuffle,
        drop_last=drop_last,
        engine=engine,
        compress=banded,
    )
    with np.errstate(over="ignore", invalid="ignore"):
        fields = _by_band(setup) if banded else _by_mode(setup)
        facts = stability_facts(setup, np.sum(fields["bias"] + fields["variance"]))
    return ModeRisks(**fields, **facts)


def _by_mode(setup: Setup) -> dict[str, Any]:
    if follows_rows(setup):
        bias, variance = shuffled_risks(setup, [setup.schedule.steps]).by_mode
        return {"eigenvalues": setup.problem.eigenvalues, "bias": bias, "variance": variance}
    problem, piece = setup.problem, Direct(setup.spectrum.listed())
    coupled = noise_of(problem).variances(setup, setup.run, by_mode=[piece])
    summand = RiskTerms(setup, setup.run, 0 if coupled else problem.noise_variance)
    summand.check_work(piece.size)
    bias, variance = _terms(summand, piece.nodes())
    eigenvalues = problem.eigenvalues
    bias, variance = (
        np.maximum(parts.reshape(-1, len(eigenvalues)).sum(axis=0), 0)
        for parts in (bias, coupled.by_mode if coupled else variance)
    )
    return {"eigenvalues": eigenvalues, "bias": bias, "variance": variance}


def _by_band(setup: Setup) -> dict[str, Any]:
    """The pieces on which the sum over modes reaches its accuracy are the bands."""
    noise = noise_of(setup.problem)
    summand = RiskTerms(setup, setup.run, 0 if noise.couples else setup.problem.noise_variance)
    pieces = adaptive.total(list(_narrow(first_pieces(setup))), summand, tolerance_of(setup)).pieces
    if coupled := noise.variances(setup, setup.run, by_mode=pieces):
        pieces = list(coupled.pieces)
    pieces = [piece for piece in pieces if piece.size]
    terms = _terms(summand, concatenate([piece.nodes() for piece in pieces]))
    rules = np.hstack([_rule(piece) for piece in pieces])
    terms = np.where(rules == 0, 0, terms * rules)
    if coupled:
        terms[1] = coupled.by_mode
    edges = np.cumsum([piece.size for piece in pieces])[:-1]
    table = np.hstack(list(map(_rows, pieces, np.split(terms, edges, axis=1))))
    names = "eigenvalues", "lowest", "counts", "bias", "variance"
    return dict(zip(names, table[1:, np.argsort(table[0])], strict=True))


def _narrow(pieces: Sequence[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, LawPanel) and (
            (law := piece.spectrum).largest_eigenvalue
            > _WIDEST_BAND * max(law.smallest_eigenvalue, sys.float_info.min)
        ):
            yield from _narrow(piece.refined())
        else:
            yield piece


def _rule(piece: Piece) -> Floats:
    """[bias or variance, node]: how much of each node's term goes into the sum."""
    rule = piece.rule[..., 0] if isinstance(piece, Panel) else 1.0
    return np.broadcast_to(rule, (2, piece.size))


def _rows(piece: Piece, terms: Floats) -> Floats:
    """A column for each entry: first index, largest and smallest λ, count, bias and variance."""
    assert isinstance(piece, Direct | LawPanel | Tail)
    law = piece.spectrum
    assert isinstance(law, Law)
    if isinstance(piece, Direct):
        values = piece.nodes().eigenvalues
        return np.array([law.indices(), values, values, np.ones_like(values), *terms.clip(0)])
    lowest = 0 if law.size == math.inf else law.smallest_eigenvalue
    sums = np.where(np.isfinite(terms).all(axis=1), terms.sum(axis=1).clip(0), np.inf)
    return np.array([law.ends[0], law.largest_eigenvalue, lowest, float(law.size), *sums])[:, None]


def _terms(summand: RiskTerms, modes: Modes) -> Floats:
    """[bias or variance, mode]."""
    count = len(modes.eigenvalues)
    terms = _Entries(summand.run, modes, summand.noise_variance, summand.solver)
    terms.floor = summand.floor / count
    return settle(terms, count)[0][:, 0]


class _Entries(ModeTerms):
    typical: Floats | None = None

    def allowed(self, value: Floats, error: Floats, items: Indices) -> Floats:
        if self.typical is None:
            # Each value less its error, so that a wild one cannot excuse the others.
            self.typical = np.sum(np.maximum(value - error, 0) / len(items), axis=-1, keepdims=True)
        return self.solver.tolerance / 2 * np.maximum(value, self.typical)
