"""The final risk, mode by mode or in bands of modes."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np

from spectral import limits
from spectral.arrays import Floats
from spectral.calculator.noise import noise_of
from spectral.calculator.options import RunOptions, takes_run_options
from spectral.calculator.panels import first_pieces
from spectral.calculator.results import ModeRisks
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stability
from spectral.calculator.terms import RiskTerms
from spectral.model.methods import Method
from spectral.model.optimisers import SGD
from spectral.model.problem import Problem
from spectral.model.spectra import Law
from spectral.schedules import Schedule
from spectral.sums.laws import LawPanel, Tail
from spectral.sums.pieces import Direct, Piece
from spectral.sums.total import total
from spectral.work import Work

_WIDEST_BAND = 3.0
"""The ratio of the eigenvalues at its ends, unless they underflow."""


@takes_run_options(compress=False)
def risk_by_mode(
    problem: Problem, schedule: Schedule, method: Method = SGD, **options: Unpack[RunOptions]
) -> ModeRisks:
    """Where the final risk lies: the bias and variance of each mode, or of each band of modes.

    A mode is one eigenvector of the Hessian. A law with more than 5·10^7 modes, or infinitely
    many, gives its first modes one by one and the rest in bands of neighbouring eigenvalues.

    A listed mode is right to `tolerance` of itself or of its column's mean, whichever is larger.
    With bands, a column's errors add up to no more than `risk` allows for its sum.

    Args:
        compress: Give bands for a law of any size, which is far quicker if it has many modes. A
            spectrum that was given as a list is always split mode by mode.

    Returns:
        A `ModeRisks`, whose entries add up to what `risk` gives.
    """
    law = problem.spectrum
    wanted = options.get("compress", False)
    options["compress"] = banded = isinstance(law, Law) and (
        wanted or law.size > limits.LISTED_MODES
    )
    setup = Setup.of(problem, schedule, method, **options)
    with np.errstate(over="ignore", invalid="ignore"):
        fields, work = _by_band(setup) if banded else _by_mode(setup)
        stable, notes = stability(setup, np.sum(fields["bias"] + fields["variance"]))
    return ModeRisks(**fields, kind=setup.kind, work=work, stable=stable, notes=notes)


def _by_mode(setup: Setup) -> tuple[dict[str, Floats], Work]:
    found, eigenvalues = (
        noise_of(setup).by_node(setup, [Direct(setup.spectrum.listed())]),
        setup.problem.eigenvalues,
    )
    bias, variance = (np.maximum(x.reshape(-1, len(eigenvalues)).sum(axis=0), 0) for x in found[:2])
    return {"eigenvalues": eigenvalues, "bias": bias, "variance": variance}, found.work


def _by_band(setup: Setup) -> tuple[dict[str, Floats], Work]:
    """The pieces on which the sum over modes reaches its accuracy are the bands."""
    noise = noise_of(setup)
    terms = RiskTerms(setup, setup.run, noise.weights)
    _, pieces, work = total(list(_narrow(first_pieces(setup))), terms, setup.solver.budget)
    found = noise.by_node(setup, pieces)
    edges = np.cumsum([piece.size for piece in found.pieces])[:-1]
    parts = np.split(np.array(found[:2]), edges, axis=1)
    table = np.hstack([_rows(x, own) for x, own in zip(found.pieces, parts, strict=True) if x.size])
    names = "eigenvalues", "lowest", "counts", "bias", "variance"
    return dict(zip(names, table[1:, np.argsort(table[0])], strict=True)), work + found.work


def _narrow(pieces: Sequence[Piece]) -> Iterator[Piece]:
    for piece in pieces:
        if isinstance(piece, LawPanel) and (
            (law := piece.spectrum).largest_eigenvalue
            > _WIDEST_BAND * max(law.smallest_eigenvalue, sys.float_info.min)
        ):
            yield from _narrow(piece.refined())
        else:
            yield piece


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
