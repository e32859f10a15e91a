"""How far a flight was from where it should have been, and how calmly it flew."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.alignment import cheapest_pairs, evenly
from lfd_ros.skills.reference import Reference
from lfd_ros.skills.vehicle import Limits

STEP = 0.01
# Shaking is what is left of the rates when they are smoothed over the first time, in any stretch of the second.
SHAKING_TIME_S = 0.1
SHAKING_STRETCH_S = 2.0
# A command is at a limit within this share of its range.
LIMIT_BAND = 0.005


def path_distance(flight: Flight, intended: Flight) -> float:
    """The RMS distance between the positions that plain dynamic time warping pairs, end to end, at 100 Hz.

    Timing is forgiven. An offset, or a part that was not flown, is not.
    """
    flown, meant = evenly(flight, STEP).positions, evenly(intended, STEP).positions
    rows, matches = cheapest_pairs(flown, meant).T
    return rms(flown[rows] - meant[matches])


def tracking_error(flight: Flight, reference: Reference) -> float:
    """The RMS distance from the reference, which starts at the flight's first row. Rows after its end do not count."""
    flight.require("position", purpose="a tracking error")
    errors = flight.positions - reference.as_flight().resampled(flight.times - flight.times[0]).positions
    return rms(errors)


def measure_shaking(rate_errors: Array, step: float) -> float:
    """The RMS of the quick part of `rate_errors`, (N, 3) and `step` seconds apart, where it is worst, in rad/s."""
    return worst_rms(rate_errors - gaussian_filter1d(rate_errors, SHAKING_TIME_S / step, axis=0), step)


def worst_rms(vectors: Array, step: float) -> float:
    """The greatest RMS length of rows that are `step` seconds apart, over any `SHAKING_STRETCH_S`."""
    return float(uniform_filter1d(np.sum(vectors**2, axis=1), max(round(SHAKING_STRETCH_S / step), 1)).max() ** 0.5)


def find_saturation(commands: Array, limits: Limits) -> NDArray[np.bool_]:
    """Which of `commands`, (N, 4), are at a limit or beyond."""
    band = LIMIT_BAND * np.subtract(limits.upper, limits.lower)
    return np.asarray((commands <= limits.lower + band) | (commands >= limits.upper - band))


def rms(vectors: Array) -> float:
    """The root mean square of the lengths of the rows that are known. NaN if none is."""
    squares = np.sum(vectors**2, axis=1)
    known = squares[np.isfinite(squares)]
    return float(np.sqrt(known.mean())) if len(known) else np.nan
