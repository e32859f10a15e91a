"""How noisy the logged state is, and a path with less of that noise."""

from collections.abc import Sequence
from dataclasses import replace
from math import comb, hypot

import numpy as np
from scipy.linalg import solveh_banded

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import find_gap_steps
from lfd_ros.geometry.state import POSITION, unwrap_quaternions

# A difference of this order leaves little of the motion, and multiplies white noise by a known factor.
DIFFERENCE_ORDER = 4
# The median size of a normal variable, in standard deviations.
MEDIAN_SIZE = 0.6745
# Less noise than this in a position is not worth removing.
MIN_NOISE_M = 0.01
# A logged velocity may be this far from the slope of the position, beyond its noise.
VELOCITY_BIAS_M_S = 0.2


def measure_noise(flights: Sequence[Flight]) -> Array:
    """(4,): the standard deviation on one axis of position, attitude, velocity and rates. Zero if not logged."""
    deviations = np.zeros(len(CHANNELS))
    for index, (channel, columns) in enumerate(CHANNELS.items()):
        differences = []
        for flight in flights:
            values = flight.states[np.isfinite(flight.states[:, columns]).all(axis=1), columns]
            if len(values) > DIFFERENCE_ORDER:
                # A quaternion moves by half the angle, and its four parts share the noise of three axes.
                values = unwrap_quaternions(values) * 2 * (4 / 3) ** 0.5 if channel == "orientation" else values
                differences.append(np.diff(values, DIFFERENCE_ORDER, axis=0))
        if differences:
            axes = np.median(np.abs(np.concatenate(differences)), axis=0) / MEDIAN_SIZE
            deviations[index] = np.sqrt(np.mean(axes**2) / comb(2 * DIFFERENCE_ORDER, DIFFERENCE_ORDER))
    return deviations


def denoise(flight: Flight) -> Flight:
    """`flight` with the positions that best fit both its noisy positions and its measured velocities."""
    position_noise, _, velocity_noise, _ = measure_noise([flight])
    rows = np.flatnonzero(np.isfinite(np.c_[flight.positions, flight.velocities]).all(axis=1))
    if position_noise < MIN_NOISE_M or "velocity" in flight.derived or len(rows) <= DIFFERENCE_ORDER:
        return flight
    known, steps = flight[rows], np.diff(flight.times[rows])[:, None]
    weights = (
        ~find_gap_steps(known.times)[:, None] * (position_noise / hypot(velocity_noise, VELOCITY_BIAS_M_S) / steps) ** 2
    )
    missed = np.diff(known.positions, axis=0) - steps * (known.velocities[1:] + known.velocities[:-1]) / 2
    links = weights[:, 0]
    bands = np.array([1 + np.r_[links, 0.0] + np.r_[0.0, links], np.r_[-links, 0.0]])
    states = flight.states.copy()
    states[rows, POSITION] += solveh_banded(bands, np.diff(weights * missed, axis=0, prepend=0, append=0), lower=True)
    return replace(flight, states=states)
