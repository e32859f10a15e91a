"""From the rows of any log to a Flight: what every reader does after decoding."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.bad_samples import SPIKE, find_odd_samples, find_spikes, find_zero_dropouts, mend_values
from lfd_ros.flights.damage import Damage, Place, at_rows, is_tolerable
from lfd_ros.flights.flight import CHANNELS, Flight
from lfd_ros.flights.held_poses import HELD, find_held_rows, refill_held_poses
from lfd_ros.flights.ordering import order_rows
from lfd_ros.flights.sampling import differentiate
from lfd_ros.flights.sensor_clock import Rows
from lfd_ros.geometry.quaternion import attitude_error, rotation_vector
from lfd_ros.geometry.state import COMMAND_NAMES, ORIENTATION, POSITION, VELOCITY

DROPOUT = "the tracker sends the origin in place of a position, so it is unknown"
DERIVED_FROM = {"velocity": "position", "rates": "orientation"}


def clean_flight(raw: Flight, place: Place, may_retime: bool = True, is_trusted: bool = False) -> Flight:
    """`raw` with increasing times and continuous unit quaternions, and without what cannot be true.

    It `may_retime` stamps that were taken on arrival. A flight that `is_trusted` keeps its times and its spikes.
    The states of `raw` are overwritten, as a copy of an hour is large.
    """
    states, damage, may_retime = raw.states, raw.damage, may_retime and not is_trusted
    logged = {channel: columns for channel, columns in CHANNELS.items() if _holds_any(states[:, columns])}
    if "position" in logged:
        damage += _remove_dropouts(raw.times, states, place, may_retime)
    for channel, columns in logged.items():
        states[:, columns], found = mend_values(channel, raw.times, states[:, columns], place)
        damage += found
    values = np.c_[states, raw.inputs] if raw.inputs.size else states
    motion, copies = None, np.zeros(len(raw), dtype=bool)
    if may_retime and (leader := next((each for each in logged.values() if _holds_any(states[:, each])), None)):
        motion = states[:, leader].copy()
        if leader in (POSITION, ORIENTATION) and (held := find_held_rows(raw.times, motion)).any():
            motion[held], copies = np.nan, _find_copies(held, values)
            damage += at_rows(HELD, copies, raw.times, place)
            motion, values = motion[~copies], values[~copies]
    rows = np.flatnonzero(~copies)
    kept, times, found = order_rows(raw.times[rows], values, _within(rows, place), motion, bool(copies.any()))
    rows, damage = rows[kept], damage + found
    states = states if np.array_equal(rows, np.arange(len(raw))) else states[rows]
    if may_retime:
        damage += at_rows(HELD, refill_held_poses(times, states), times, _within(rows, place))
    if not is_trusted:
        for channel, columns in logged.items():
            spikes = find_spikes(channel, times, states[:, columns])
            states[spikes, columns] = np.nan
            damage += at_rows(SPIKE.format(channel), spikes, times, _within(rows, place))
        for channel, rows_at_odds in find_odd_samples(times, states[:, POSITION], states[:, VELOCITY]).items():
            states[rows_at_odds, CHANNELS[channel]] = np.nan
            damage += at_rows(SPIKE.format(channel), rows_at_odds, times, _within(rows, place))
    return replace(raw, times=times, states=states, inputs=raw.inputs[rows], damage=damage)


def _holds_any(values: Array) -> bool:
    return not (np.isnan(values[:1]).all() and np.isnan(values).all())


def _remove_dropouts(times: Array, states: Array, place: Place, is_tracked: bool) -> tuple[Damage, ...]:
    """A tracker that has lost the body sends zeros, or the origin with no turn. They become unknown in `states`."""
    states[~states[:, : ORIENTATION.stop].any(axis=1), POSITION] = np.nan
    if not is_tracked or not (dropouts := find_zero_dropouts(times, states[:, POSITION])).any():
        return ()
    states[dropouts, POSITION] = np.nan
    states[dropouts & (np.abs(states[:, ORIENTATION]).max(axis=1) == 1), ORIENTATION] = np.nan
    return at_rows(DROPOUT, dropouts, times, place)


def _find_copies(held: Mask, values: Array) -> Mask:
    """The `held` rows that say nothing new. None if other columns go on, because those need an even rate."""
    rows, copies = np.flatnonzero(held), held.copy()
    copies[rows] = ((values[rows] == values[rows - 1]) | np.isnan(values[rows])).all(axis=1)
    return np.asarray(copies & is_tolerable(len(rows) - int(copies.sum()), len(rows)))


def _within(rows: Rows, place: Place) -> Place:
    return lambda row: place(int(rows[row]))


def complete_flight(raw: Flight) -> Flight:
    """`raw` with what can be derived, and its inputs in a fixed order."""
    flight = replace(raw, states=raw.states.copy())
    derive(flight, [name for name, columns in CHANNELS.items() if np.isnan(flight.states[:, columns]).all()])
    flight = replace(flight, derived=tuple(name for name in CHANNELS if flight.has(name) and not raw.has(name)))
    if not flight.input_names:
        return replace(flight, inputs=np.full((len(flight), 4), np.nan), input_names=COMMAND_NAMES)
    names = COMMAND_NAMES if set(flight.input_names) == set(COMMAND_NAMES) else tuple(sorted(flight.input_names))
    return replace(flight, inputs=flight.inputs[:, list(map(flight.input_names.index, names))], input_names=names)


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
