"""A velocity that agrees with the position.

An estimator keeps nudging its position towards its GPS or mocap, and leaves those nudges out of its velocity. On PX4
they add up to 0.5 m/s for seconds on end, which a controller that trusts both would answer with a steady offset.
"""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import POSITION, VELOCITY

MEMORY_S = 0.3  # The time constant with which the bias is followed.
MAX_STATE_GAP_S = 0.1  # It is not judged across a longer gap.
MAX_INNOVATION_M = 0.02  # A greater one in a single step is a jump.


class VelocityBiasFilter:
    """A first-order filter of how fast the position moves beyond its velocity."""

    def __init__(self) -> None:
        self._velocity_bias = np.zeros(3)
        self._before: tuple[float, Array] | None = None

    def step(self, t: float, state: Array) -> Array:
        """The rate at which the position moves beyond its velocity, in m/s."""
        if self._before and 0 < (step := t - self._before[0]) < MAX_STATE_GAP_S:
            earlier = self._before[1]
            velocity = (state[VELOCITY] + earlier[VELOCITY]) / 2 + self._velocity_bias
            innovation = state[POSITION] - earlier[POSITION] - step * velocity
            if np.isfinite(innovation).all():
                self._velocity_bias = (
                    self._velocity_bias + np.clip(innovation, -MAX_INNOVATION_M, MAX_INNOVATION_M) / MEMORY_S
                )
        self._before = t, state.copy()
        return self._velocity_bias
