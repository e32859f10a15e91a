import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd_ros.flights.flight import Flight


@pytest.fixture(scope="session")
def tumble():
    """The flight at given times of a body that circles, turns at 1 rad/s about the vertical and rolls at 3 rad/s."""

    def at(times, start=0.0):
        t = np.asarray(times, dtype=float)
        turn = Rotation.from_rotvec(np.outer(t, [0, 0, 1])) * Rotation.from_rotvec(np.outer(t, [3, 0, 0]))
        position = np.c_[np.sin(2 * t), np.cos(2 * t), t**2]
        velocity = np.c_[2 * np.cos(2 * t), -2 * np.sin(2 * t), 2 * t]
        rates = np.c_[3 + 0 * t, np.sin(3 * t), np.cos(3 * t)]
        inputs = np.random.default_rng(0).normal(size=(len(t), 4))
        return Flight(start + t, np.c_[position, turn.as_quat(), velocity, rates], inputs)

    return at
