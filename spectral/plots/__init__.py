"""Pictures of results. Each function returns a `Picture`, which shows in a notebook and saves."""

from spectral.plots.canvas import Picture, check_format
from spectral.plots.choices import batches, comparison
from spectral.plots.curves import curve
from spectral.plots.figures import experiment, panels, plane
from spectral.plots.fits import fitted
from spectral.plots.frontiers import frontier
from spectral.plots.risks import bounds, modes, rates

__all__ = [
    "Picture",
    "batches",
    "bounds",
    "check_format",
    "comparison",
    "curve",
    "experiment",
    "fitted",
    "frontier",
    "modes",
    "panels",
    "plane",
    "rates",
]
