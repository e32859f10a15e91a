"""The random parts of a flight: gusts, sensor noise, and the process that they and the pilot's slips come from."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import retract_attitude
from lfd_ros.geometry.state import COMMAND_PERIOD_S, VX, WX, orientation_of, set_orientation
from lfd_ros.simulation.airframes.physics import Noise, Physics


def seeded_generator(seed: int, purpose: str) -> np.random.Generator:
    """Random numbers that are independent of those for any other seed or purpose."""
    if seed < 0:
        raise LfdError(f"the seed must be 0 or more, not {seed}")
    return np.random.default_rng([seed, *purpose.encode()])


class OrnsteinUhlenbeck:
    """Gaussian noise of standard deviation `sizes`, whose correlation falls by e in `memory` seconds."""

    def __init__(self, sizes: ArrayLike, memory: float, random: np.random.Generator) -> None:
        deviations = np.asarray(sizes, dtype=float)
        self._random = random
        self._kept = math.exp(-COMMAND_PERIOD_S / memory)
        self._fresh = deviations * math.sqrt(1 - self._kept**2)
        self._value: Array = deviations * random.standard_normal(len(deviations))

    def step(self) -> Array:
        self._value = self._kept * self._value + self._fresh * self._random.standard_normal(len(self._value))
        return np.asarray(self._value)


class Wind:
    """A level wind of `speed` m/s with gusts, which are half as strong vertically.

    It blows towards `direction`, in rad anticlockwise from east, or else towards a random one.
    """

    def __init__(
        self, speed: float, physics: Physics, random: np.random.Generator, direction: float | None = None
    ) -> None:
        # Always drawn, so that the gusts do not depend on whether a direction is given.
        drawn = random.uniform(0, 2 * np.pi)
        direction = drawn if direction is None else direction
        self._mean: Array = speed * np.array([np.cos(direction), np.sin(direction), 0.0])
        self._gusts = OrnsteinUhlenbeck(
            speed * physics.gust_strength * np.array([1.0, 1.0, 0.5]), physics.gust_time, random
        )

    def step(self) -> Array:
        """The air's velocity during the next tick."""
        return self._mean + self._gusts.step()


class Sensor:
    """Adds white noise to the true state."""

    def __init__(self, noise: Noise, random: np.random.Generator) -> None:
        self._sizes = np.repeat([noise.position, noise.attitude, noise.velocity, noise.rates], 3)
        self._random = random

    def measure(self, state: tuple[float, ...]) -> Array:
        measured = np.array(state)
        _disturb(measured, self._sizes * self._random.standard_normal(12))
        return measured


@kernel
def _disturb(state: Array, error: Array) -> None:
    """Move the state by a small error, in place."""
    set_orientation(state, retract_attitude(orientation_of(state), (error[3], error[4], error[5])))
    for axis in range(3):
        state[axis] += error[axis]
        state[VX + axis] += error[6 + axis]
        state[WX + axis] += error[9 + axis]
