"""The random parts of a flight: gusts, sensor noise, and the process that they and the pilot's slips come from."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.compiled.cache import kernel
from lfd_ros.errors import LfdError
from lfd_ros.geometry.quaternion import multiply
from lfd_ros.simulation.airframe import PERIOD
from lfd_ros.simulation.physics import Noise, Physics


def generator(seed: int, purpose: str) -> np.random.Generator:
    """Random numbers that are independent of those for any other seed or purpose."""
    if seed < 0:
        raise LfdError(f"the seed must be 0 or more, not {seed}")
    return np.random.default_rng([seed, *purpose.encode()])


class Wander:
    """Gaussian noise of standard deviation `sizes`, whose correlation falls by e in `memory` seconds."""

    def __init__(self, sizes: ArrayLike, memory: float, random: np.random.Generator) -> None:
        deviations = np.asarray(sizes, dtype=float)
        self._random = random
        self._kept = math.exp(-PERIOD / memory)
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
        self._gusts = Wander(speed * physics.gust_strength * np.array([1.0, 1.0, 0.5]), physics.gust_time, random)

    def step(self) -> Array:
        """The air's velocity during the next tick."""
        return self._mean + self._gusts.step()


class Sensor:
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
    turned = multiply((state[3], state[4], state[5], state[6]), (error[3] / 2, error[4] / 2, error[5] / 2, 1.0))
    length = math.sqrt(turned[0] ** 2 + turned[1] ** 2 + turned[2] ** 2 + turned[3] ** 2)
    for index in range(4):
        state[3 + index] = turned[index] / length
    for axis in range(3):
        state[axis] += error[axis]
        state[7 + axis] += error[6 + axis]
        state[10 + axis] += error[9 + axis]
