"""The pieces with which a sum over any spectrum starts."""

import math
from weakref import WeakKeyDictionary

from spectral import limits
from spectral.budget import TOLERANCE
from spectral.errors import SpectralError
from spectral.model.spectra import Exponential, Listed, SmoothLaw, Spectrum
from spectral.sums import chebyshev, laws, listed
from spectral.sums.pieces import Direct, Piece

# Moving weights onto nodes is the only cost that grows with the dimension, so it is paid once
# for each width of panel.
_listed_pieces: WeakKeyDictionary[Listed, dict[float, list[Piece]]] = WeakKeyDictionary()


def cover(
    spectrum: Spectrum,
    *,
    compress: bool,
    tolerance: float = TOLERANCE,
    rough_above: float = math.inf,
    still_below: float = math.inf,
) -> list[Piece]:
    """Panels wherever they are allowed. A law too long to list has no other way.

    Terms may have features too narrow for any node to see at eigenvalues above `rough_above`, and
    are expected to have reached their limit under `still_below`.
    """
    if isinstance(spectrum, Exponential):
        return [Direct(spectrum.part(0, max(0, spectrum.last_nonzero - spectrum.start)))]
    if not spectrum.size or (not compress and spectrum.size <= limits.LISTED_MODES):
        return [Direct(spectrum)]
    if spectrum.largest_eigenvalue > rough_above:
        rough, smooth = spectrum.split(lambda eigenvalue, _: eigenvalue > rough_above)
        if rough.size > limits.LISTED_MODES:
            raise SpectralError(
                "Modes that some stretch of the run can amplify have to be taken one by one: those "
                "that are unstable, and those that oscillate under a rate that rises again and "
                "again. Here they are too many: use a smaller rate, dim or momentum."
            )
        rest = cover(smooth, compress=True, tolerance=tolerance, still_below=still_below)
        return [Direct(rough), *rest]
    if isinstance(spectrum, SmoothLaw):
        return laws.pieces(spectrum, still_below, tolerance)
    assert isinstance(spectrum, Listed)
    known, width = _listed_pieces.setdefault(spectrum, {}), chebyshev.width_for(tolerance)
    if width not in known:
        # A view, or the entry would keep its own key alive.
        known[width] = listed.pieces(spectrum.part(0, spectrum.size), width)
    return known[width]
