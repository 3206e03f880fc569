"""The risk to any number of digits, with a proved bound on its error."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral import checks, limits
from spectral.arrays import Indices
from spectral.calculator.setup import Setup
from spectral.calculator.stability import instability_notes
from spectral.display import Tabular
from spectral.errors import SpectralError
from spectral.model.spectra import Listed, Spectrum

PARTS = ("bias", "variance", "total")


@dataclass(frozen=True, repr=False)
class Enclosure(Tabular):
    """mpmath numbers. They keep all their digits whatever mpmath's working precision is."""

    bias: Any
    variance: Any
    total: Any
    error: Any
    """Each of the three true values is provably within this of the one given."""
    intervals: dict[str, tuple[Any, Any]]
    """A proved (lower, upper) for "bias", "variance" and "total"."""
    digits: int
    stable: bool
    notes: tuple[str, ...] = ()

    def text(self) -> dict[str, str]:
        """The three values in decimal, to the digits asked for."""
        import mpmath

        return {
            part: mpmath.nstr(getattr(self, part), self.digits, strip_zeros=False) for part in PARTS
        }

    def columns(self) -> dict[str, Any]:
        """As text, since floats would lose the digits."""
        import mpmath

        texts = self.text() | {"error": mpmath.nstr(self.error, 2)}
        return {part: [text] for part, text in texts.items()}

    def __repr__(self) -> str:
        return "\n".join([*(f"{part:9}{text}" for part, text in self.text().items()), *self.notes])


def enclosure(setup: Setup, digits: int) -> Enclosure:
    """Floats are taken as exact. A law's powers and logarithms are the true ones."""
    digits = checks.whole("digits", digits, 1, limits.DIGITS)
    spectrum = setup.problem.spectrum
    if setup.problem.noise != "additive" or spectrum.size == math.inf:
        raise SpectralError(
            "digits needs a finite spectrum and additive noise. Leave digits out, or use those."
        )
    from spectral.engine import balls

    run, bits = setup.run(), math.ceil(digits * math.log2(10)) + 16

    def measure(chosen: Indices) -> balls.Balls:
        eigenvalues, signals, counts = _exact_modes(spectrum, chosen)
        (mean,), (variance,), _ = balls.propagate(run, eigenvalues)
        variance = variance * setup.problem.noise_variance / setup.batch_size
        return np.array([signals * mean * mean, variance]) * counts / 2

    terms = balls.enclose(run, spectrum.size, measure, bits, floor=None)
    with balls.precision(bits + 64):
        bias, variance = terms.sum(axis=-1)
        sums = dict(zip(PARTS, (bias, variance, bias + variance), strict=True))
        intervals = {part: (_mpf(x.lower()), _mpf(x.upper())) for part, x in sums.items()}
    bias, variance, total = (_mpf(x.mid()) for x in sums.values())
    error = max(_mpf(x.rad()) for x in sums.values())
    notes = instability_notes(setup)
    return Enclosure(bias, variance, total, error, intervals, digits, not notes, notes)


def _exact_modes(spectrum: Spectrum, chosen: Indices) -> tuple[Any, Any, Any]:
    """Eigenvalues, signals and counts as balls, by the spectrum's own formulas."""
    from spectral.engine.balls import from_floats

    if isinstance(spectrum, Listed):
        part = spectrum.select(chosen)
        part = Listed(*map(from_floats, (part.eigenvalues, part.target, part.weights)))
        return part.eigenvalues, part.signals, part.weights
    index = from_floats(chosen + 1.0)
    return spectrum.eigenvalue(index), spectrum.signal(index), 1


def _mpf(exact: Any) -> Any:
    import mpmath

    mantissa, exponent = exact.man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))
