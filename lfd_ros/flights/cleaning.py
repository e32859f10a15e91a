"""From the rows of any log to a Flight: what every reader does after decoding."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.sampling import differentiate
from lfd_ros.geometry.quaternion import attitude_error, rotation_vector
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, unwrap_quaternions

log = logging.getLogger(__name__)

Place = Callable[[int], str]
"""Says where a row is in its file, such as "hover.csv, row 412"."""

# If more rows than this share repeat a time with other values, the clock is too coarse to tell them apart.
MAX_REPEATED_SHARE = 0.2
QUATERNION_TOLERANCE = 0.05
DERIVED_FROM = {"velocity": "position", "rates": "orientation"}


def clean_flight(raw: Flight, place: Place) -> Flight:
    """`raw` with increasing times, continuous unit quaternions, inputs in a fixed order and what can be derived."""
    flight = replace(raw, states=raw.states.copy())
    flight.states[:, ORIENTATION] = unit_quaternions(raw.orientations, place)
    flight = flight[distinct_rows(raw.times, np.c_[raw.states, raw.inputs], place)]
    derive(flight, [name for name, columns in CHANNELS.items() if np.isnan(flight.states[:, columns]).all()])
    flight = replace(flight, derived=tuple(name for name in CHANNELS if flight.has(name) and not raw.has(name)))
    if not flight.input_names:
        return replace(flight, inputs=np.full((len(flight), 4), np.nan), input_names=COMMAND_NAMES)
    names = COMMAND_NAMES if set(flight.input_names) == set(COMMAND_NAMES) else tuple(sorted(flight.input_names))
    return replace(flight, inputs=flight.inputs[:, list(map(flight.input_names.index, names))], input_names=names)


def distinct_rows(times: Array, values: Array, place: Place) -> Mask:
    """The rows to keep so that time increases: the last of those that share a stamp."""
    if not np.isfinite(times).all():
        raise LfdError(f"{place(int(np.isfinite(times).argmin()))}: the time is missing")
    steps = np.diff(times)
    if (steps < 0).any():
        row = int((steps < 0).argmax()) + 1
        raise LfdError(
            f"{place(row)}: time goes back from {times[row - 1]} s to {times[row]} s. "
            "If this is a second flight, split the file there."
        )
    repeats = np.flatnonzero(steps == 0)
    same = np.isclose(values[repeats], values[repeats + 1], rtol=0, atol=0, equal_nan=True).all(axis=1)
    if len(clashes := repeats[~same] + 1):
        repeat = (
            f"{place(int(clashes[0]))}: the time {times[clashes[0]]} s repeats with other values "
            f"({len(clashes)} of {len(times)} rows do)."
        )
        if len(clashes) > MAX_REPEATED_SHARE * len(times):
            raise LfdError(f"{repeat} If the times were rounded, save them with more digits.")
        log.warning("%s The last row of each time is kept.", repeat)
    return np.append(steps > 0, True)


def unit_quaternions(quaternions: Array, place: Place) -> Array:
    """Normalised, and without sign flips. Unknown rows stay as they are."""
    rows = np.flatnonzero(np.isfinite(quaternions).all(axis=1))
    given, result = quaternions[rows], quaternions.copy()
    norms = np.linalg.norm(given, axis=1)
    if (wrong := np.abs(norms - 1) > QUATERNION_TOLERANCE).any():
        first = wrong.argmax()
        raise LfdError(f"{place(int(rows[first]))}: the quaternion has length {norms[first]:.3g}, not 1")
    if len(rows):
        mended = unwrap_quaternions(given)
        # Normalising again would change the last digit of what was written exactly.
        result[rows] = np.where((np.abs(norms - 1) < 1e-12)[:, None], np.copysign(given, mended), mended)
    return result


def channel_increments(channel: str, values: Array) -> Array:
    """From each of a channel's values to the next. Those of an orientation are rotation vectors in the body frame."""
    if channel != "orientation":
        return np.diff(values, axis=0)
    return np.array(rotation_vector(attitude_error(values[1:].T, values[:-1].T))).T


def derive(flight: Flight, channels: Collection[str]) -> None:
    """Fill in the velocity and the rates, where they are among `channels`, from the position and the orientation."""
    for channel, source in DERIVED_FROM.items():
        values = flight.states[:, CHANNELS[source]]
        if channel in channels and (known := np.isfinite(values).all(axis=1)).sum() > 1:
            flight.states[known, CHANNELS[channel]] = differentiate(
                flight.times[known], channel_increments(source, values[known])
            )
