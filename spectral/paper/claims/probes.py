"""The quantities that Lemmas 5.1 to 5.6 bound, for many (β, η0·λ) at once under step decay."""

from functools import reduce
from typing import NamedTuple

import flint
import numpy as np

from spectral import schedules
from spectral.arithmetic import balls
from spectral.arrays import Flags, Floats
from spectral.engine.stages import algebra, two_by_two
from spectral.engine.stages.algebra import Covariance, Matrix, Span, Step
from spectral.paper.claims.notation import LARGEST_X, A, L, Q, T, X, momentum_entries
from spectral.paper.claims.values import Values
from spectral.paper.hypotheses import horizon


class Probes(NamedTuple):
    """Single modes run for the same T. P_t is the product of the matrices after step t."""

    steps: int
    q: Floats
    x: Floats
    bias: Floats
    """The square of the first entry of M_{T−1} ⋯ M_0·(1, 1)."""
    variance: Floats
    """⟨H, C_T⟩/σ²."""
    norms_at_least: Floats
    norms_at_most: Floats
    """Σ x_t²·‖P_t‖² lies between these: the largest eigenvalue and the trace of Σ x_t²·P_t·P_tᵀ."""

    @property
    def values(self) -> Values:
        """Each mode is taken to be the largest of its problem."""
        run = horizon(self.steps, self.q)
        return {T: run.steps, L: run.log2, A: run.a, Q: self.q, X: self.x, LARGEST_X: self.x}

    @property
    def in_head(self) -> Flags:
        return self.x >= self.q / float(self.steps)


def probe(steps: int, q: Floats, x: Floats) -> Probes:
    rates, counts = schedules.step_decay(1.0, steps).stages
    gap = q * (2 - q)
    rate = rates[:, None]
    step = algebra.step_of(rate, (1 - q) ** 2, rate, rate, gap, 0, x)
    power, noise = two_by_two.stages(step, counts[:, None])
    matrix = algebra.combination(step, power.p, power.q)
    plain = _whole_run(Span(matrix, noise))
    both = _whole_run(Span(matrix, _noise_on_both_entries(step, matrix, noise)))
    xx, xv, vv, left, variance = np.array([*both.noise, plain.matrix.xx, plain.noise.xx])
    # The paper's state is (x, x + v).
    cross, second = xx + xv, xx + 2 * xv + vv
    trace = xx + second
    largest = (trace + np.hypot(xx - second, 2 * cross)) / 2
    return Probes(steps, q, x, left**2, variance, largest, trace)


def bias_by_matrices(modes: Probes) -> Floats:
    """`modes.bias` again, from powers of the paper's own matrices in 512 bits."""
    stages = schedules.step_decay(1.0, modes.steps).stages
    biases = []
    with balls.precision(512):
        for q, x in zip(balls.from_exact(modes.q), balls.from_exact(modes.x), strict=True):
            state = flint.arb_mat([[1], [1]])
            for rate, count in zip(*stages, strict=True):
                matrix = flint.arb_mat(momentum_entries((1 - q) ** 2, float(rate) * x))
                state = (matrix ** int(count) * state).mid()
            biases.append(float(state[0, 0] ** 2))
    return np.array(biases)


def _noise_on_both_entries(step: Step, power: Matrix, noise: Covariance) -> Covariance:
    """A stage's x²·Σ M^i·M^iᵀ, from its x²·Σ M^i·e1·e1ᵀ·M^iᵀ and M·e2 = −β·e1."""
    share, x_squared = 1 + step.e * step.e, step.al * step.al
    return Covariance(
        share * noise.xx - x_squared * (power.xv * power.xv),
        share * noise.xv - x_squared * power.xv * power.vv,
        share * noise.vv + x_squared * (1 - power.vv * power.vv),
    )


def _whole_run(stages: Span) -> Span:
    """Compose the stages, whose fields are arrays [stage, mode]."""
    matrices, noises = (np.array(x).swapaxes(0, 1) for x in stages)
    each = (Span(Matrix(*m), Covariance(*c)) for m, c in zip(matrices, noises, strict=True))
    return reduce(algebra.compose, each)
