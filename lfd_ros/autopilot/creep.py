"""A velocity that agrees with the position.

An estimator keeps nudging its position towards its GPS or mocap, and leaves those nudges out of its velocity. On PX4
they add up to 0.5 m/s for seconds on end, which a controller that trusts both would answer with a steady offset.
"""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.geometry.state import POSITION, VELOCITY

# The time constant with which the creep is followed, and the longest step that it is judged over, in s.
MEMORY, LONGEST_STEP = 0.3, 0.1
# A greater surprise in one step is a jump, in m.
LARGEST_SURPRISE = 0.02


class Creep:
    def __init__(self) -> None:
        self._creep = np.zeros(3)
        self._before: tuple[float, Array] | None = None

    def step(self, t: float, state: Array) -> Array:
        """The rate at which the position moves beyond its velocity, in m/s."""
        if self._before and 0 < (step := t - self._before[0]) < LONGEST_STEP:
            earlier = self._before[1]
            velocity = (state[VELOCITY] + earlier[VELOCITY]) / 2 + self._creep
            surprise = state[POSITION] - earlier[POSITION] - step * velocity
            if np.isfinite(surprise).all():
                self._creep = self._creep + np.clip(surprise, -LARGEST_SURPRISE, LARGEST_SURPRISE) / MEMORY
        self._before = t, state.copy()
        return self._creep
