"""Names for the array types and float constants that every layer uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.uint64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

Array = NDArray[Any]
"""Of floats, double-doubles or balls, as some `Precision` has them."""

ROUNDOFF = 2.0**-53
COMPLEX_STEP = 1e-60
"""An imaginary part this small has no square in floats, so it carries an exact derivative."""
