"""The paper's bounds on the excess risk, and the best that a linear method can do.

For every run that they all apply to, theorem2 ≤ best_linear ≤ the exact risk ≤ theorem1.
"""

from spectral.paper.bounds import C1, C2, UpperBound, best_linear, theorem1, theorem2
from spectral.paper.sharp import sharp

__all__ = ["C1", "C2", "UpperBound", "best_linear", "sharp", "theorem1", "theorem2"]
