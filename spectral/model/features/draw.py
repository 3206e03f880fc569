"""One draw of random features, exactly."""

import math

import numpy as np

from spectral import limits
from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.eigenvalues import Given
from spectral.model.spectra import Listed, Spectrum, unit_weights


def drawn(spectrum: Spectrum, count: int, seed: int) -> tuple[Given, float]:
    """The spectrum that the features see, and the risk that they cannot remove."""
    size = spectrum.weights.sum() if isinstance(spectrum, Listed) else spectrum.size
    if size * count > limits.DRAWN_ENTRIES or size * count * min(size, count) > limits.DRAWN_WORK:
        raise SpectralError(
            f"One draw is a matrix of {count_text(size)} × {count_text(count)} entries. The limits "
            f"are {count_text(limits.DRAWN_ENTRIES)}, and {count_text(limits.DRAWN_WORK)} for that "
            "times the shorter side. Use a smaller dim or count, or no seed for the limit."
        )
    modes = spectrum.listed()
    if (modes.weights % 1).any():
        raise SpectralError(
            "One draw needs whole modes, but some weights are fractions. Leave out the seed."
        )
    modes = modes.select(np.repeat(np.arange(modes.size), modes.weights.astype(int)))
    matrix = np.random.default_rng(seed).normal(0, 1 / math.sqrt(count), (modes.size, count))
    # With the largest rows first, the small singular values keep most of their digits.
    order = np.argsort(-modes.eigenvalues, kind="stable")[: np.count_nonzero(modes.eigenvalues)]
    if not order.size:
        raise SpectralError("Every eigenvalue is zero, so features see nothing.")
    roots = np.sqrt(modes.eigenvalues[order])
    labels = roots * modes.target[order]
    both = np.column_stack([roots[:, None] * matrix[order], labels])
    triangle = np.asarray(np.linalg.qr(both, mode="r"))
    rank = min(count, len(order))
    basis, singular, directions = np.linalg.svd(triangle[:rank, :-1], full_matrices=False)
    seen, fitted = singular > 0, triangle[:rank, -1] @ basis
    missed = np.sum(triangle[rank:, -1] ** 2) + np.sum(fitted[~seen] ** 2)
    given = Given(singular[seen] ** 2, fitted[seen] / singular[seen], unit_weights(int(seen.sum())))
    return given._replace(basis=directions[seen]), float(missed) / 2
