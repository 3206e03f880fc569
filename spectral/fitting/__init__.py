"""A model of the loss, fitted to measured curves (docs/fitting.md)."""

from spectral.fitting.curves import Curve
from spectral.fitting.estimation import fit
from spectral.fitting.finals import read_finals
from spectral.fitting.model import Band, LossModel
from spectral.fitting.plan import Plan
from spectral.fitting.reading import read_curve, read_curves

__all__ = ["Band", "Curve", "LossModel", "Plan", "fit", "read_curve", "read_curves", "read_finals"]
