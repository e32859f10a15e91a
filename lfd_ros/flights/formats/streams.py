"""Signals that a log holds at rates of their own, put on one clock."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.cleaning import clean_flight, complete_flight
from lfd_ros.flights.damage import Damage, Place, at_times
from lfd_ros.flights.flight import CHANNELS, Flight, Jump
from lfd_ros.flights.jumps import find_jumps, open_gaps
from lfd_ros.flights.ordering import order_rows
from lfd_ros.flights.sampling import average_held, find_gap_steps, interpolate, usual_step
from lfd_ros.geometry.frames import convert_channel

log = logging.getLogger(__name__)

MIN_ROW_STEP_S = 0.01  # Rows are not added to come closer than this.
MAX_COMMAND = (1.5, 100.0, 100.0, 100.0)  # A throttle, and rates in rad/s.
SLOW_SIGNAL_STEP_S = 0.3  # A slower signal is worth a warning.


@dataclass(frozen=True, eq=False)
class Stream:
    """One signal of a log: `times`, (N,), in s, and `values`, (N, columns)."""

    source: str
    """The topic or message that it came from."""
    times: Array
    values: Array
    resets: Array = field(default_factory=lambda: np.empty(0))
    """The log says that the values jumped just before these times."""

    is_stamped_on_arrival: bool = False
    """Whether its stamps may have been taken when the samples reached a computer."""
    damage: tuple[Damage, ...] = ()

    @classmethod
    def from_autopilot(cls, source: str, channel: str, times: Array, components: ArrayLike) -> Stream:
        """From the columns of a channel or the `command`, in north-east-down and forward-right-down."""
        stream = cls(source, times, np.column_stack(convert_channel(channel, np.asarray(components, dtype=float))))
        return stream.as_command() if channel == "command" else stream

    def as_command(self) -> Stream:
        """Without the throttles and rates that no autopilot asks for."""
        absurd = np.asarray((np.abs(self.values) > MAX_COMMAND).any(axis=1))
        damage = self.damage + at_times("a command is absurd, so it is unknown", self.times[absurd])
        return replace(self, values=np.where(absurd[:, None], np.nan, self.values), damage=damage)

    def place(self, log_name: str) -> Place:
        return lambda row: f"{log_name}, message {row + 1} on {self.source}"

    def in_order(self, log_name: str) -> Stream:
        rows, times, damage = order_rows(self.times, self.values, self.place(log_name))
        return replace(self, times=times, values=self.values[rows], damage=self.damage + damage)


def merge_streams(name: str, channels: Mapping[str, Stream], inputs: Mapping[tuple[str, ...], Stream]) -> Flight:
    """A row for each sample of the position, or else of the first channel there is, and more if others are faster.

    States are interpolated, but never across a gap or a jump. An input is its mean until the next row.
    """
    channels = _clean(name, {key: channels[key] for key in CHANNELS if key in channels and len(channels[key].times)})
    inputs = {names: stream.in_order(name) for names, stream in inputs.items() if len(stream.times)}
    if not channels:
        raise LfdError(f"{name} holds no position, orientation, velocity or rates")
    leader = next(iter(channels.values()))
    times = _clock(leader.times, channels.values())
    streams = {**channels, **{", ".join(names): stream for names, stream in inputs.items()}}
    for signal, stream in streams.items():
        if stream.times[0] > times[-1] or stream.times[-1] < times[0]:
            raise LfdError(
                f"{name}: {stream.source} is stamped from {stream.times[0]} to {stream.times[-1]} s, but "
                f"{leader.source} from {times[0]} to {times[-1]} s. They must use one clock."
            )
        if (step := usual_step(stream.times)) > max(SLOW_SIGNAL_STEP_S, 1.5 * usual_step(times)):
            log.warning("%s has %s only every %.2g s. What happened in between is filled in.", name, signal, step)

    states, jumps = np.full((len(times), 13), np.nan), []
    for channel, stream in channels.items():
        states[:, CHANNELS[channel]], found = _sample_channel(channel, stream, times)
        jumps += found
    held = [average_held(stream.times, stream.values, times) for stream in inputs.values()]
    names = tuple(each for group in inputs for each in group)
    rates = {signal: 1 / step for signal, stream in streams.items() if (step := usual_step(stream.times))}
    flight = Flight(times, states, np.hstack([np.empty((len(times), 0)), *held]), names, name, logged_hz=rates)
    # Several inputs may come from one topic.
    damage = {(stream.source, each.cause): each for stream in streams.values() for each in stream.damage}
    return open_gaps(complete_flight(replace(flight, damage=tuple(damage.values()))), jumps)


def _clean(name: str, channels: Mapping[str, Stream]) -> dict[str, Stream]:
    """The channels of one message are cleaned together, so that they keep one clock. The first has their damage."""
    cleaned = {}
    for source in dict.fromkeys(stream.source for stream in channels.values()):
        group = {channel: stream for channel, stream in channels.items() if stream.source == source}
        first = next(iter(group.values()))
        states = np.full((len(first.times), 13), np.nan)
        for channel, stream in group.items():
            states[:, CHANNELS[channel]] = stream.values
        raw = Flight(first.times, states, np.empty((len(states), 0)), damage=first.damage)
        flight = clean_flight(raw, first.place(name), may_retime=first.is_stamped_on_arrival)
        for channel, stream in group.items():
            values, damage = flight.states[:, CHANNELS[channel]].copy(), flight.damage if stream is first else ()
            cleaned[channel] = replace(stream, times=flight.times, values=values, damage=damage)
    return {channel: cleaned[channel] for channel in channels}


def _clock(times: Array, streams: Collection[Stream]) -> Array:
    """`times`, with each step but the gaps divided to about that of the fastest stream."""
    usual, fastest = usual_step(times), min(usual_step(stream.times) or np.inf for stream in streams)
    # The rows must follow the samples, and not the time that they span.
    sparsest = np.diff(times)[~find_gap_steps(times)].sum() / sum(len(stream.times) for stream in streams) / 2
    step = max(fastest, MIN_ROW_STEP_S, sparsest)
    if usual < 1.5 * step:
        return times
    pieces = np.where(find_gap_steps(times), 1, np.maximum(np.rint(np.diff(times) / step), 1)).astype(int)
    ticks = np.r_[0, np.cumsum(pieces)]
    return np.asarray(np.interp(np.arange(ticks[-1] + 1), ticks, times))


def _sample_channel(channel: str, stream: Stream, at: Array) -> tuple[Array, list[Jump]]:
    known = np.isfinite(stream.values).all(axis=1)
    times, values = stream.times[known], stream.values[known]
    reported = np.searchsorted(times, stream.resets)
    starts = np.union1d(np.flatnonzero(find_jumps(channel, times, values)) + 1, reported)
    starts = starts[(starts > 0) & (starts < len(times))]
    jumps = [Jump(float(times[start - 1]), channel) for start in starts]
    if np.array_equal(stream.times, at):
        return stream.values, jumps
    result = np.full((len(at), values.shape[1]), np.nan)
    for first, end in pairwise([0, *starts, len(times)]):
        if end - first > 1:
            rows = slice(np.searchsorted(at, times[first]), np.searchsorted(at, times[end - 1], side="right"))
            result[rows] = interpolate(times[first:end], values[first:end], at[rows])
    if channel == "orientation":
        result /= np.linalg.norm(result, axis=1, keepdims=True)
    return result, jumps
