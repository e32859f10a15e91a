"""How noisy the logged state is."""

from collections.abc import Sequence
from math import comb

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.geometry.state import continuous

# A difference of this order leaves little of the motion, and multiplies white noise by a known factor.
ORDER = 4
# The median size of a normal variable, in standard deviations.
MEDIAN_SIZE = 0.6745


def measure_noise(flights: Sequence[Flight]) -> Array:
    """(4,): the standard deviation on one axis of position, attitude, velocity and rates. Zero if not logged."""
    deviations = np.zeros(len(CHANNELS))
    for index, (channel, columns) in enumerate(CHANNELS.items()):
        differences = []
        for flight in flights:
            values = flight.states[np.isfinite(flight.states[:, columns]).all(axis=1), columns]
            if len(values) > ORDER:
                # A quaternion moves by half the angle, and its four parts share the noise of three axes.
                values = continuous(values) * 2 * (4 / 3) ** 0.5 if channel == "orientation" else values
                differences.append(np.diff(values, ORDER, axis=0))
        if differences:
            axes = np.median(np.abs(np.concatenate(differences)), axis=0) / MEDIAN_SIZE
            deviations[index] = np.sqrt(np.mean(axes**2) / comb(2 * ORDER, ORDER))
    return deviations
