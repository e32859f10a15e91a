"""What a model takes from a flight: the channels that it can follow, and the inputs as they take effect."""

from __future__ import annotations

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import average_held
from lfd_ros.geometry.state import at_rest


def modelled_channels(flight: Flight) -> list[str]:
    """The channels of `flight` that a model can follow. Each is driven by the one before."""
    channels = []
    for channel in ("rates", "orientation", "velocity", "position"):
        if not flight.has(channel):
            break
        channels.append(channel)
    return channels


def fill_channels(states: Array, channels: list[str]) -> Array:
    """`states`, level and at rest at the origin in all but `channels`."""
    return np.where(_columns(channels), states, at_rest((0.0, 0.0, 0.0)))


def blank_channels(states: Array, channels: list[str]) -> Array:
    """`states`, unknown in all but `channels`."""
    return np.where(_columns(channels), states, np.nan)


def _columns(channels: list[str]) -> list[bool]:
    return [name in channels for name, columns in CHANNELS.items() for _ in range(columns.start, columns.stop)]


def delayed_inputs(flight: Flight, times: Array, delay: float) -> Array:
    """The mean of each input as it takes effect, from each of `times` to the next. Each may have its own rate."""
    columns = []
    for values in flight.inputs.T:
        known = np.isfinite(values)
        stamps = flight.times[known]
        # The first input is taken to have been in force before its time.
        at = np.where(times >= stamps[0], np.maximum(times - delay, stamps[0]), times - delay)
        columns.append(average_held(stamps, values[known, None], at))
    return np.hstack(columns)
