"""Names for the array types and float constants that every layer uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.uint64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

ROUNDOFF = 2.0**-53
