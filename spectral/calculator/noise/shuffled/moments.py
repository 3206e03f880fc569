"""The mean and covariance of the iterate under shuffled epochs, one step at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.noise.shuffled.heavy import HeavyRows, Sets
from spectral.calculator.noise.shuffled.light import LightRows, Memory
from spectral.calculator.noise.shuffled.tape import Taped, zeros
from spectral.calculator.noise.shuffled.update import Update
from spectral.engine.system import System
from spectral.model.dataset import Dataset, Sample
from spectral.model.epochs import Draw, Epochs

_MOST_HEAVY = 5
_HIGH, _VERY_HIGH = 0.05, 0.15
"""Leverages. A heavy row's is also over twice the median."""
_SET_NUMBERS = 2**17
"""The room for the covariances of all sets of heavy rows. Very high leverage may take more."""


class EpochMoments(NamedTuple):
    mean: Taped
    """[state, output], with the optimum if it is a state."""
    sets: Sets
    memory: Memory

    def arrays(self) -> Iterator[Taped]:
        yield from (self.mean, *self.sets, *self.memory)

    @classmethod
    def of(cls, arrays: Sequence[Taped]) -> "EpochMoments":
        cut = 1 + len(Sets._fields)
        return cls(arrays[0], Sets(*arrays[1:cut]), Memory(*arrays[cut:]))


class Recursion:
    def __init__(self, data: Dataset, system: System) -> None:
        self.data, self.system, root = data, system, math.sqrt(system.unit)
        self.eigenvalues = data.eigenvalues * float(system.unit)
        self.states = data.rank * system.noisy_states
        features, residuals = data.train.features * root, data.residuals * root
        rows, squares = len(features), features**2
        # The longest row bounds the rate, and so how far a mode can move in an epoch. The rate
        # itself is left out, so that the risk is a smooth function of it.
        leverages = squares @ (1 / (rows * self.eigenvalues + squares.sum(axis=1).max()))
        heavy, light = np.split(np.argsort(-leverages), [self._heavy_count(leverages)])
        few, rest = (Sample(features[x], residuals[x]) for x in (heavy, light))
        self.heavy, self.light = HeavyRows(few, rest), LightRows(rest, leverages[light], features)

    def start(self) -> EpochMoments:
        data, system = self.data, self.system
        mean = np.stack(system.starts(*data.offsets), axis=1).reshape(-1, data.outputs)
        drawn = np.array(system.starts(1.0, 0.0))[: system.noisy_states]
        variances = data.deviations[: data.rank] ** 2 * data.outputs
        covariance = np.kron(np.diag(variances), np.outer(drawn, drawn))[None]
        sets = Sets(
            Taped(np.ones((1, 1, 1))), zeros(1, self.states, data.outputs), Taped(covariance)
        )
        return EpochMoments(Taped(mean), sets, self.light.forgotten(self.states))

    def step(self, moments: EpochMoments, row: Taped, draw: Draw) -> EpochMoments:
        """`row` is from the run's general table."""
        mean, sets, memory = moments
        if draw.left == self.light.rows:
            sets, memory = self.heavy.unused(sets), self.light.forgotten(self.states)
        whole = update = Update.of(row, self.eigenvalues, self.system.size)
        if self.system.pulled:
            update = Update.of(row, self.eigenvalues, self.system.noisy_states)
        point, covariance = whole.queried(mean), sets.second.sum(0)[0]
        memory, light, gained = self.light.step(memory, update, point, covariance, draw)
        sets, heavy = self.heavy.step(sets, update, point, draw)
        sets = sets._replace(second=sets.second + sets.chances * gained)
        return EpochMoments(whole.advanced(mean) + whole.pushed(light + heavy), sets, memory)

    def shown(self, moments: EpochMoments, state: int, divisor: int) -> tuple[Taped, Taped]:
        """The mean error [mode, output] and the covariance [mode, mode] of one of the states."""
        noisy = slice(state, None, self.system.noisy_states)
        mean = moments.mean[state :: self.system.size] * (1 / divisor)
        return mean, moments.sets.second[:, noisy, noisy].sum(0)[0] * (1 / divisor**2)

    def numbers(self, epochs: Epochs, steps: int) -> int:
        """About the most that the moments hold in so many steps."""
        longest = max(-(-epochs.rows // size) for size, _ in epochs.stages)
        past = epochs.rows * min(longest, steps, 2 * self.states)
        return past * max(self.data.outputs, 2) + ((1 << self.heavy.count) + 1) * self.states**2

    def _heavy_count(self, leverages: Floats) -> int:
        if len(leverages) <= _MOST_HEAVY:
            return len(leverages)
        high = leverages[leverages > 2 * np.median(leverages)]

        def count(least: float, room: int) -> int:
            fitting = (room // self.states**2 or 1).bit_length() - 1
            return min(int(np.sum(high > least)), fitting, _MOST_HEAVY)

        in_proportion = max(len(leverages) * self.data.rank**2 // 4, 4 * self.states**2)
        return max(count(_HIGH, _SET_NUMBERS), count(_VERY_HIGH, in_proportion))
