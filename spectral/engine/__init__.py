"""Propagation of modes: arrays in, arrays out."""
