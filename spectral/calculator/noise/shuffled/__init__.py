"""Shuffled epochs on a data set's own rows: a model with its own solver, in plain floats."""
