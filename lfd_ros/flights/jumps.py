"""Jumps of an estimate, as when an estimator resets or motion capture swaps markers. None may pass for motion."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.cleaning import DERIVED_FROM, channel_increments, derive
from lfd_ros.flights.flight import CHANNELS, Flight, Jump
from lfd_ros.flights.sampling import MIN_GAP_S, MIN_GAP_STEPS, find_gap_steps, usual_step

MIN_JUMP = 0.1  # A step is a jump if it differs from its neighbours by this, in m or rad, beyond motion and noise.
MAX_ACCELERATION = 50.0  # In m/s² or rad/s².
NOISE_MULTIPLE = 10.0


def find_jumps(channel: str, times: Array, values: Array) -> Mask:
    """Which of the N − 1 steps of a channel's finite values are jumps. They show only in position and orientation."""
    steps = np.diff(times)
    if channel not in DERIVED_FROM.values() or len(steps) < 5:
        return np.zeros(len(steps), dtype=bool)
    moves = channel_increments(channel, values)
    slopes = np.pad(moves / steps[:, None], [(2, 2), (0, 0)], mode="reflect")
    expected = np.sort(np.lib.stride_tricks.sliding_window_view(slopes, 5, axis=0), axis=2)[..., 2]
    innovation = np.linalg.norm(moves - expected * steps[:, None], axis=1)
    spans = np.maximum(steps, usual_step(times))
    # A stamp that is two steps off looks like a jump along the path.
    motion = 2 * np.linalg.norm(expected, axis=1) * spans + MAX_ACCELERATION * spans**2 / 2
    return np.asarray(innovation > MIN_JUMP + motion + NOISE_MULTIPLE * np.median(innovation))


def mask_jumps(flight: Flight) -> Flight:
    """`flight` with a gap after each jump that shows in its rows."""
    jumps = []
    for channel in DERIVED_FROM.values():
        values = flight.states[:, CHANNELS[channel]]
        known = np.isfinite(values).all(axis=1)
        times = flight.times[known]
        steps = np.flatnonzero(find_jumps(channel, times, values[known]))
        jumps += [Jump(float(times[step]), channel) for step in steps]
    return open_gaps(flight, jumps)


def open_gaps(flight: Flight, jumps: list[Jump]) -> Flight:
    """Each jump's channel is unknown for just long enough that nothing is derived or interpolated across it."""
    if not jumps:
        return flight
    states = flight.states.copy()
    length = 1.05 * max(MIN_GAP_S, MIN_GAP_STEPS * usual_step(flight.times))
    for time, channel in jumps:
        first, last = np.searchsorted(flight.times, [time, time + length], side="right")
        states[first:last, CHANNELS[channel]] = np.nan
    for channel in flight.derived:
        states[:, CHANNELS[channel]] = np.nan
    flight = replace(flight, states=states, jumps=tuple(sorted({*flight.jumps, *jumps})))
    derive(flight, flight.derived)
    return flight


def stitch_path(flight: Flight) -> Flight:
    """`flight` as one path: where its position is off after a gap by more than it could move, the rest is shifted."""
    rows = np.flatnonzero(np.isfinite(np.c_[flight.positions, flight.velocities]).all(axis=1))
    holes = np.flatnonzero(find_gap_steps(flight.times[rows]))
    before, after = rows[holes], rows[holes + 1]
    spans = (flight.times[after] - flight.times[before])[:, None]
    coasted = spans * (flight.velocities[before] + flight.velocities[after]) / 2
    offsets = flight.positions[after] - flight.positions[before] - coasted
    jumped = np.linalg.norm(offsets, axis=1) > MIN_JUMP + MAX_ACCELERATION * spans[:, 0] ** 2 / 8
    if not jumped.any():
        return flight
    shifts = np.zeros_like(flight.states)
    shifts[after[jumped], :3] = offsets[jumped]
    return replace(flight, states=flight.states - shifts.cumsum(axis=0))
