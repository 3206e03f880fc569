"""The named weights that a spectrum gives its modes. Each sum over modes is of one times a term.

A mode has the eigenvalue λ, the noise eigenvalue ν and the test eigenvalue τ.
"""

from typing import Any, NamedTuple


class Weight(NamedTuple):
    name: str
    of_means: bool
    """Whether its term is a mode's squared mean, which depends on the start, or else its variance.
    """
    order: int = 0
    """In modes that barely move, its term is proportional to λ to this power.

    A variance's term is λ^order times the variance under noise of variance σ².
    """


SIGNAL = Weight("signal", of_means=True)
"""λ·(target − start)², for each time that the mode counts."""
COUNT = Weight("count", of_means=False, order=2)
"""How many times the mode counts."""
NOISE = Weight("noise", of_means=False)
"""λ·ν for each time. Its term leaves out COUNT's λ², as ν/λ may have no bound."""
TEST_SIGNAL = Weight("test signal", of_means=True)
"""τ·(target − start)² for each time."""
TEST_NOISE = Weight("test noise", of_means=False)
"""τ·ν for each time."""
TEST_COUNT = Weight("test count", of_means=False)
"""τ·λ for each time, for the noise of drawing features. Without ν, TEST_NOISE is the same."""


def other_weights(eigenvalues: Any, squares: Any, noise: Any, test: Any) -> dict[Weight, Any]:
    """Of one mode, for whichever of ν and τ is not None. `squares` is (target − start)²."""
    found = {} if noise is None else {NOISE: eigenvalues * noise}
    if test is not None:
        found[TEST_SIGNAL] = test * squares
        found[TEST_NOISE] = test * (eigenvalues if noise is None else noise)
        if noise is not None:
            found[TEST_COUNT] = test * eigenvalues
    return found
