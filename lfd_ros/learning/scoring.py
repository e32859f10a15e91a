"""How far a flight was from where it should have been."""

from lfd_ros.arrays import rms
from lfd_ros.flights.flight import Flight
from lfd_ros.learning.alignment import resample_evenly
from lfd_ros.learning.time_warping import dtw_path
from lfd_ros.trajectory.reference import Reference

COMPARISON_STEP_S = 0.01


def path_distance(flight: Flight, intended: Flight) -> float:
    """The RMS distance between the positions that plain dynamic time warping pairs, end to end, at 100 Hz.

    Timing is forgiven. An offset, or a part that was not flown, is not.
    """
    flown, meant = (
        resample_evenly(flight, COMPARISON_STEP_S).positions,
        resample_evenly(intended, COMPARISON_STEP_S).positions,
    )
    rows, matches = dtw_path(flown, meant).T
    return rms(flown[rows] - meant[matches])


def tracking_error(flight: Flight, reference: Reference) -> float:
    """The RMS distance from the reference, which starts at the flight's first row. Rows after its end do not count."""
    flight.require("position", purpose="a tracking error")
    errors = flight.positions - reference.as_flight().resampled(flight.times - flight.times[0]).positions
    return rms(errors)
