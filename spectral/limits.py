"""Sizes past which input is refused. docs/limits.md lists them for users."""

STEPS = 2**64
SAMPLES = 2**128
DIMENSION = 10**100
LISTED_MODES = 5 * 10**7
LISTED_RATES = 3 * 10**7
COUPLED_MODES = 2 * 10**6
SINGLE_STEPS = 10**8
ADAPTIVE_STEPS = 10**12
EMPIRICAL_MODES = 1_500
EMPIRICAL_STEPS = 3 * 10**6
SHUFFLED_STEPS = 10**6  # under empirical noise
DENSE_DIMENSION = 20_000
CURVE_POINTS = 10**5
FILE_BYTES = 4 * 2**30
DIGITS = 2_000
SCHEDULER_CALLS = 3 * 10**6
JACOBIAN_ENTRIES = 5 * 10**7
FEATURES = 10**18
FEATURE_ATOMS = 8_000  # of the spectrum under their limit, which costs the square of that
DRAWN_ENTRIES = 2 * 10**8  # modes × features
DRAWN_WORK = 10**12  # that times the lesser of the two

# Work in one call. An update is one step or one doubling of one mode.
FLOAT_UPDATES = 10**11
ADAPTIVE_UPDATES = 2 * 10**9  # of the closure, which counts at least 1,000 modes
OWN_NUMBERS = 2 * 10**7  # in own coordinates: starts × outputs × (features × entries)²
OWN_WORK = 2 * 10**10  # about that times the steps
CHECKED_WORK = 4 * 10**8  # of the runs that check the closure: about runs × dimension × steps
BALL_UPDATES = 5 * 10**7
BALL_BITS = 2**16
EMPIRICAL_WORK = 10**13  # rows × rank² × steps
SHUFFLED_WORK = 10**12  # the same, in shuffled epochs
SHUFFLED_NUMBERS = 10**8  # their moments, and for a gradient those × √steps
SAMPLED_NUMBERS = 2 * 10**7  # runs × dimension
SAMPLED_WORK = 10**11  # runs × dimension × examples drawn
GRADIENT_RANK = 80  # under empirical noise
GRADIENT_NUMBERS = 2 * 10**7  # coupled modes × √steps
OPTIMISED_RATES = 10**6
OPTIMISED_STAGES = 10**4
SWEEP_POINTS = 10**6
