"""Coefficients in double-doubles, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from spectral.formulas.expression import symbol
from spectral.formulas.profiles import T, time_values
from spectral.formulas.tables import Precision, tabulate

TIMES = np.array([0, 1, 7, 10**6 + 1, 2**53 + 1, 2**64 - 1], np.uint64)


@pytest.mark.parametrize(
    "formula",
    [
        lambda t: t / (t + 3),
        lambda t: ((t + 1) / (3 * t + 7)) ** 2,
        lambda t: (t * 0 + 1) / (t + 3) - (t * 0 + 1) / (t + 4),  # cancels past 106 bits
        lambda t: (t * 0 + 2**1000) / (t + 2**1001),  # too large to be split in halves
    ],
)
def test_quotients_have_all_their_digits(formula):
    def symbols(precision, rows):
        return {T: time_values(TIMES[rows], precision)}

    table = np.asarray(tabulate([formula(symbol(T))], symbols, len(TIMES), Precision.WIDE))
    for t, number in zip(TIMES.tolist(), table[:, 0], strict=True):
        exact = formula(Fraction(t))
        assert abs(Fraction(number.real) + Fraction(number.imag) - exact) <= exact / 2**98
