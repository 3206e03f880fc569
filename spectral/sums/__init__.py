"""Sums over the modes of any spectrum, whatever is being summed."""
