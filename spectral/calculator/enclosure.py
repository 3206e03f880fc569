"""The risk to any number of digits, with a proved bound on its error."""

import math
from dataclasses import dataclass
from typing import Any

from spectral import checks, limits
from spectral.calculator.noise import noise_of
from spectral.calculator.results import Kind
from spectral.calculator.setup import Setup
from spectral.calculator.stability import stability
from spectral.display import Tabular
from spectral.docstrings import documented
from spectral.engine.enclosing import BallRun
from spectral.errors import SpectralError
from spectral.model.eigenvalues import Given

PARTS = ("bias", "variance", "total")


@documented
@dataclass(frozen=True, repr=False)
class Enclosure(Tabular):
    """A risk to many digits, with a proved bound on its error.

    The values are mpmath numbers, which keep their digits whatever mpmath's precision is.

    Attributes:
        total: The risk: bias plus variance.
        error: Each true value is provably within this of the one given.
        intervals: A proved (lower, upper) for each of "bias", "variance" and "total", and
            any "test_loss".
        test_loss: The loss under the problem's test eigenvalues, or None if it has none.
        digits: The significant digits that were asked for.
    """

    bias: Any
    variance: Any
    total: Any
    error: Any
    intervals: dict[str, tuple[Any, Any]]
    digits: int
    stable: bool = True
    notes: tuple[str, ...] = ()
    kind: Kind = "exact"
    test_loss: Any = None

    def text(self) -> dict[str, str]:
        """The values in decimal, to the digits asked for.

        Returns:
            The text of "bias", "variance", "total" and any "test_loss", by name.
        """
        import mpmath

        return {
            part: mpmath.nstr(getattr(self, part), self.digits, strip_zeros=False)
            for part in self.intervals
        }

    def columns(self) -> dict[str, Any]:
        """The table, as text, since floats would lose the digits.

        Returns:
            A list of one value for each column, by name.
        """
        import mpmath

        texts = self.text() | {"error": mpmath.nstr(self.error, 2)}
        return {part: [text] for part, text in texts.items()}

    def __repr__(self) -> str:
        return "\n".join([*(f"{part:8} {text}" for part, text in self.text().items()), *self.notes])


def enclosure(setup: Setup, digits: int) -> Enclosure:
    """Floats and fractions are taken as exact. Powers and logarithms are the true ones."""
    digits = checks.whole("digits", digits, 1, limits.DIGITS)
    if (size := setup.problem.spectrum.size) == math.inf:
        raise SpectralError(
            "digits needs a finite spectrum. Leave digits out, or give a finite dim."
        )
    if setup.problem.is_limit:
        raise SpectralError(
            "The limit of random features has four digits. Leave digits out, or give a seed."
        )
    if setup.problem.start_spread is not None:
        raise SpectralError(
            "digits needs a fixed start, and with several outputs a start of zero. Leave it out."
        )
    if (tested := setup.spectrum.test is not None) and _walks(setup):
        raise SpectralError(
            "digits cannot enclose a test loss that sees noise in a mode with the eigenvalue 0. "
            "Leave digits out, or give that mode a tiny eigenvalue."
        )
    from spectral.arithmetic import balls

    bits = math.ceil(digits * math.log2(10)) + 16
    BallRun(setup.run).check_work(size)
    terms = noise_of(setup).enclosed(setup, bits)
    on_test = noise_of(setup).enclosed_test_loss(setup, bits) if tested else ()
    with balls.precision(bits + 64):
        bias, variance = (part.sum() for part in terms)
        sums = dict(zip(PARTS, (bias, variance, bias + variance), strict=True))
        sums |= {"test_loss": sum(part.sum() for part in on_test)} if tested else {}
        intervals = {part: (_mpf(x.lower()), _mpf(x.upper())) for part, x in sums.items()}
    bias, variance, total, *test_loss = (_mpf(x.mid()) for x in sums.values())
    error = max(_mpf(x.rad()) for x in sums.values())
    stable, notes = stability(setup, total)
    return Enclosure(
        bias, variance, total, error, intervals, digits, stable, notes, setup.kind, *test_loss
    )


def _walks(setup: Setup) -> bool:
    """Whether the test loss sees noise in a flat mode, whose λ² times a variance says nothing."""
    modes = setup.problem.given
    if not (isinstance(modes, Given) and modes.noise is not None and setup.problem.noise_variance):
        return False
    return bool(((modes.eigenvalues == 0) & (modes.noise > 0) & (modes.test > 0)).any())


def _mpf(exact: Any) -> Any:
    import mpmath

    mantissa, exponent = exact.man_exp()
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(int(mantissa), int(exponent)))
