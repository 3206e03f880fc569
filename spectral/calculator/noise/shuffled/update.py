"""One step of the method on all modes at once.

The states of all modes share an axis, as [mode, state] flattened. It is an array's last but one.
"""

from typing import NamedTuple

import numpy as np

from spectral.arrays import Floats
from spectral.calculator.noise.shuffled.tape import Taped


class Update(NamedTuple):
    """z' = A·z + g·noise, with the gradient taken at q·z."""

    matrices: Taped
    """A, as [mode, state, state]."""
    push: Taped
    """g, a column."""
    query: Taped
    """q, a row."""

    @classmethod
    def of(cls, row: Taped, eigenvalues: Floats, size: int) -> "Update":
        """For the first `size` states, from a row of the run's general table."""
        push, query = row[-3, :size, None], row[-2, None, :size]
        free = row[:size, :size] + np.eye(size)
        return cls(free + push * query * eigenvalues[:, None, None], push, query)

    def advanced(self, states: Taped) -> Taped:
        return (self.matrices @ self.by_mode(states)).reshape(*states.shape)

    def on_both_sides(self, moments: Taped) -> Taped:
        """A·M·Aᵀ for a symmetric M."""
        return self.advanced(self.advanced(moments).swap())

    def queried(self, states: Taped) -> Taped:
        *stack, _, columns = states.shape
        return (self.query @ self.by_mode(states)).reshape(*stack, self.matrices.shape[0], columns)

    def pushed(self, gradients: Taped) -> Taped:
        *stack, modes, columns = gradients.shape
        states = self.push * gradients[..., None, :]
        return states.reshape(*stack, modes * self.push.shape[0], columns)

    def gained(self, cross: Taped, own: Taped) -> Taped:
        """B, such that noise adds g·Bᵀ and its transpose to the covariance.

        `cross` is the covariance of the states with the noise, and `own` that of the noise.
        """
        return self.advanced(cross) + self.pushed(own * 0.5)

    def by_mode(self, states: Taped) -> Taped:
        *stack, _, columns = states.shape
        return states.reshape(*stack, *self.matrices.shape[:2], columns)
