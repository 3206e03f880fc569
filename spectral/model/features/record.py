"""What a problem remembers of its random features."""

from fractions import Fraction
from typing import NamedTuple

from spectral.display import count_text
from spectral.errors import SpectralError
from spectral.model.features.limit import Limit

LIMIT = "the limit of many random features, to four digits"


class Features(NamedTuple):
    size: int
    missed: float
    """The risk that they cannot remove."""
    limit: Limit | None
    """None for one draw."""

    def added_variance(self, noise: str) -> Fraction:
        """To a model with Gaussian inputs, what it cannot see is noise in the labels."""
        if noise not in ("additive", "gaussian"):
            raise SpectralError(
                f"Random features mix the coordinates, so {noise} noise has no meaning for them. "
                "Use 'gaussian' or 'additive' noise."
            )
        return Fraction(2 * self.missed if noise == "gaussian" else 0)

    def __str__(self) -> str:
        kind = "in the limit" if self.limit else "as drawn"
        return f"{count_text(self.size)} random features {kind}"
