"""How far a flight was from where it should have been, in metres."""

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.alignment import cheapest_pairs, evenly
from lfd_ros.skills.reference import Reference

STEP = 0.01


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


def rms(vectors: Array) -> float:
    """The root mean square of the lengths of the rows that are known. NaN if none is."""
    squares = np.sum(vectors**2, axis=1)
    known = squares[np.isfinite(squares)]
    return float(np.sqrt(known.mean())) if len(known) else np.nan
