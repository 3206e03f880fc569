"""The named weights that a spectrum gives its modes. Each sum over modes is of one times a term."""

from typing import NamedTuple


class Weight(NamedTuple):
    name: str
    of_means: bool
    """Whether its term is a mode's squared mean, which depends on the start, or else its variance.
    """

    @property
    def order(self) -> int:
        """In modes that barely move, its term is proportional to λ to this power."""
        return 0 if self.of_means else 2


SIGNAL = Weight("signal", of_means=True)
"""λ·(target − start)², for each time that the mode counts."""
COUNT = Weight("count", of_means=False)
"""How many times the mode counts."""
