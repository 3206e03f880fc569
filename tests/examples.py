"""Hypothesis strategies for whole runs, edges included."""

import numpy as np
import updates
from hypothesis import strategies as st

from spectral import HeavyBall, Problem, TorchSGD, update_rule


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


PUBLISHED = {
    "heavy_ball": {"momentum": 0.75},
    "torch_sgd": {"momentum": 0.75, "weight_decay": 0.125},
    "quasi_hyperbolic": {"momentum": 0.875, "nu": 0.75},
    "nesterov": {"momentum": lambda t: t / (t + 3)},
    "three_sequence": {"alpha": 0.75, "beta": 0.125, "gamma": 0.25},
    "dana": {"gap": lambda t: 4 / (t + 4), "buffer_lr": lambda t: 0.03 / (1 + t)},
    "schedule_free": {"momentum": 0.875, "share": lambda t: 1 / (t + 1)},
    "two_buffers": {"fast": 0.5, "slow": 0.9375, "mix": 2, "weight_decay": 0.0625},
}
"""Parameters for each function of `updates`."""


def published(name, **changes):
    rule = update_rule(start=updates.START[name])(getattr(updates, name))
    return rule(**PUBLISHED[name] | changes)
