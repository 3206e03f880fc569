"""Tools for a conjecture of your own: a search for its worst case, and a proof."""

from spectral.theory.inequalities import Decision, decide
from spectral.theory.worst import WorstCase, worst_case

__all__ = ["Decision", "WorstCase", "decide", "worst_case"]
