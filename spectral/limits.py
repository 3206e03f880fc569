"""Sizes past which input is refused. docs/limits.md lists them for users."""

STEPS = 2**64
DIMENSION = 10**300
LISTED_MODES = 5 * 10**7
LISTED_RATES = 3 * 10**7
DENSE_DIMENSION = 20_000
CURVE_POINTS = 10**5
FILE_BYTES = 4 * 2**30
DIGITS = 2_000

# Work in one call. An update is one step or one doubling of one mode.
FLOAT_UPDATES = 10**11
BALL_UPDATES = 5 * 10**7
BALL_BITS = 2**16
