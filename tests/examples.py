"""Hypothesis strategies for whole runs, edges included."""

import numpy as np
from hypothesis import strategies as st

from spectral import HeavyBall, Problem, TorchSGD


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


@st.composite
def problems(draw, smallest=-30, noise="additive"):
    size = draw(st.integers(1, 4))

    def column(entries):
        return np.array(draw(st.lists(entries, min_size=size, max_size=size)))

    eigenvalues = column(st.just(1.0) | powers_of_ten(smallest, 0))
    target = column(st.sampled_from([1.0, -0.3, 0.0, 2.0])) / np.sqrt(eigenvalues)
    return Problem(
        eigenvalues,
        target,
        weights=column(st.sampled_from([1.0, 3.0])),
        noise_variance=draw(st.sampled_from([0.3, 0.0])),
        noise=noise,
    )


heavy_balls = st.one_of(
    st.sampled_from([0.0, 0.9, 0.25, 1.0, -0.3]).map(HeavyBall),
    powers_of_ten(-20, 0).map(lambda gap: HeavyBall(gap=gap)),
)
methods = st.one_of(
    heavy_balls,
    st.builds(TorchSGD, st.sampled_from([0.0, 0.3, 0.9, 0.999]), st.sampled_from([0.0, 0.1, 1.0])),
    st.floats(0.1, 0.99).map(lambda momentum: TorchSGD(momentum, nesterov=True)),
)
rates = st.one_of(
    st.sampled_from([0.0, 0.25, 1.0, 2.0]), st.floats(0.01, 2.5), powers_of_ten(-20, 0)
)
counts = st.integers(0, 61).flatmap(lambda bits: st.integers(2**bits, 2 ** (bits + 1) - 1))
stage_lists = st.lists(st.tuples(rates, counts), min_size=1, max_size=4)
short_stage_lists = st.lists(st.tuples(rates, st.integers(1, 15)), min_size=1, max_size=4)
