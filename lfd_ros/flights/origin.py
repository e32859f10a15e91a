"""Where a flight came from: a simulator or a real vehicle, who flew it, and what was being tracked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array, rms
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import FLIERS, Flight
from lfd_ros.flights.sampling import SAME_TIME_S
from lfd_ros.flights.stretches import mode_spans
from lfd_ros.geometry.state import ORIENTATION, unwrap_quaternions

MIN_PAUSE_S = 0.3  # A longer gap in the setpoints lies between two passes of the reference.


def list_fliers(flight: Flight) -> list[str]:
    """Those of "pilot", "controller" and "recovery" that flew any of it, as far as it says."""
    return list(dict.fromkeys(span.mode.lower() for span in mode_spans(flight) if span.mode in FLIERS))


def is_take(flight: Flight) -> bool:
    """Whether it may be the pilot's from end to end."""
    return set(list_fliers(flight)) <= {"pilot"}


def check_one_origin(flights: Sequence[Flight]) -> None:
    """Raise if simulated flights are among real ones. One of unknown origin counts as real."""
    names = {flight.origin == "simulated": flight.name for flight in flights}
    if len(names) > 1:
        raise LfdError(
            f"{names[True]} is simulated, and {names[False]} is not known to be. "
            "Simulated and real flights are never learned from together"
        )


def make_setpoints(times: Array, states: Array) -> Flight | None:
    """From those of the rows, (N,) and (N, 13), that are known."""
    known = np.isfinite(states).all(axis=1) & np.isfinite(times)
    times, rows = np.unique(times[known], return_index=True)
    if len(times) < 2:
        return None
    states = states[known][rows]
    states[:, ORIENTATION] = unwrap_quaternions(states[:, ORIENTATION])
    return Flight(times, states, np.full((len(times), 4), np.nan))


def split_passes(flight: Flight) -> list[Flight]:
    """Each stretch in which the controller tracked its reference, with its own setpoints.

    One that the recording cuts off counts only if there is no other.
    """
    if not (setpoints := flight.setpoints):
        return []
    passes = []
    for rows in np.split(np.arange(len(setpoints)), np.flatnonzero(np.diff(setpoints.times) > MIN_PAUSE_S) + 1):
        start, end = setpoints.times[rows[[0, -1]]]
        part = flight[(flight.times > start - SAME_TIME_S) & (flight.times < end + SAME_TIME_S)]
        if len(part) > 1 and len(rows) > 1:
            passes.append(replace(part, setpoints=setpoints[rows]))
    first, last = flight.times[0] + MIN_PAUSE_S, flight.times[-1] - MIN_PAUSE_S
    return [part for part in passes if first < part.times[0] and part.times[-1] < last] or passes


def measure_tracking(flight: Flight) -> float | None:
    """The RMS distance from the setpoints, in m, if it has any."""
    passes = split_passes(flight)
    offsets = [part.positions - part.setpoints.resampled(part.times).positions for part in passes if part.setpoints]
    return rms(np.concatenate(offsets)) if offsets else None
