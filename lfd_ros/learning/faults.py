"""Rows that a model of free flight must not learn from. Flights here are on an even clock, with NaN in their gaps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lfd_ros.arrays import Array
from lfd_ros.dynamics.channels import STILL
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.flights.sampling import usual_step
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY, body_rates
from lfd_ros.skills.vehicle import Vehicle

Mask = NDArray[np.bool_]

GAP = "the log has a gap"
GROUND = "it is on or near the ground"
RATES_DISAGREE = "the rates disagree with the orientation"
VELOCITY_DISAGREES = "the velocity disagrees with the position"
WILD = "an input or a rate is far out of its range"

# Sensors are compared over this long, and a fault is taken to reach this far beyond where it shows, in s.
AVERAGING = 0.2
MARGIN = 0.5
# Sensors disagree if they differ by this, in m/s or rad/s, and by half of what they show besides.
LARGEST_MISMATCH = 1.0
# They may also differ by this many deviations of the noise, as far as that is credible, in m or rad.
NOISE_DEVIATIONS = 6.0
MOST_NOISE = 0.3
# A value is wild if it lies this many times its signal's usual range from the middle.
WILDEST = 30.0
# Skids bounce, and the ground cushions the air, up to this far above the height at rest, in m.
CLEARANCE = 0.2
# On the ground, an autopilot's estimate may drift or rock this fast, in m/s or rad/s.
DRIFT = 2.0
# No vehicle hovers on less throttle than this.
IDLE_THROTTLE = 0.06


def faults(flights: Sequence[Flight], channels: Sequence[str], vehicle: Vehicle, noise: Array) -> list[dict[str, Mask]]:
    """For each flight, the rows to leave out by reason. No row has two. `noise` is as in a model."""
    found = [_broken(flight, channels, noise) for flight in flights]
    still = [_still(flight) for flight in flights]
    signals = [np.c_[flight.inputs, flight.rates] for flight in flights]
    flying = np.concatenate(
        [
            values[~np.any([rest, *reasons.values()], axis=0)]
            for values, rest, reasons in zip(signals, still, found, strict=True)
        ]
    )
    low, high = _usual_range(flying, flights[0].input_names, vehicle)
    for flight, values, rest, reasons in zip(flights, signals, still, found, strict=True):
        reasons[GROUND] = _grounded(flight, rest & _idle(flight, flying, vehicle) | _held_up(flight, vehicle))
        wild = np.abs(values - (low + high) / 2) > WILDEST * (high - low)
        reasons[WILD] = _widened(flight, wild[:, high > low].any(axis=1))
        taken = np.zeros(len(flight), dtype=bool)
        for rows in reasons.values():
            rows &= ~taken
            taken |= rows
    return found


def _broken(flight: Flight, channels: Sequence[str], noise: Array) -> dict[str, Mask]:
    needed = {"rates": flight.rates, "orientation": flight.orientations}
    needed |= {"velocity": flight.velocities, "position": flight.positions}
    known = np.isfinite(np.hstack([flight.inputs, *(needed[channel] for channel in channels)])).all(axis=1)
    step = usual_step(flight.times)
    turning = body_rates(flight.orientations, np.gradient(flight.orientations, step, axis=0))
    return {
        GAP: ~known,
        RATES_DISAGREE: _disagree(flight, flight.rates, turning, noise[1]),
        VELOCITY_DISAGREES: _disagree(flight, flight.velocities, np.gradient(flight.positions, step, axis=0), noise[0]),
    }


def _disagree(flight: Flight, measured: Array, implied: Array, noise: float) -> Mask:
    """`implied` is the slope of a signal that has this `noise`."""
    least = LARGEST_MISMATCH + NOISE_DEVIATIONS * min(noise, MOST_NOISE) / AVERAGING
    allowed = least + np.minimum(_size(flight, measured), _size(flight, implied)) / 2
    return _widened(flight, _size(flight, measured - implied) > allowed)


def _still(flight: Flight) -> Mask:
    return np.maximum(_size(flight, flight.velocities), _size(flight, flight.rates)) < STILL


def _idle(flight: Flight, flying: Array, vehicle: Vehicle) -> Mask:
    """Where the inputs could not hold a hover, which is what tells resting from hovering."""
    if flight.input_names == COMMAND_NAMES:
        return np.abs(flight.inputs[:, 0]) * vehicle.nominal.thrust_gain < GRAVITY / 3
    if not len(flying):
        return np.full(len(flight), not np.nanstd(flight.inputs, axis=0).any())
    low, high = np.quantile(flying[:, :-3], [0.1, 0.9], axis=0)
    beyond = np.maximum(low - flight.inputs, flight.inputs - high) > high - low
    return np.asarray(beyond[:, high > low].any(axis=1))


def _held_up(flight: Flight, vehicle: Vehicle) -> Mask:
    """Where it stays slow for a while, though with so little upward thrust it would fall: it has landed, or crashed."""
    push, upward = flight.inputs[:, 0], to_world(flight.orientations.T, (0.0, 0.0, 1.0))[2]
    if flight.input_names == COMMAND_NAMES:
        weak = push * vehicle.nominal.thrust_gain * upward < GRAVITY / 3
    elif flight.input_names == THROTTLE_NAMES:
        lifting = push[(push > IDLE_THROTTLE) & (upward > 0)]
        weak = (upward > 0) & (push < max(np.median(lifting) / 3 if len(lifting) else 1.0, IDLE_THROTTLE))
    else:
        return np.zeros(len(flight), dtype=bool)
    accelerations = np.gradient(flight.velocities, flight.times, axis=0)
    slow = np.maximum(_size(flight, flight.velocities), _size(flight, flight.rates)) < DRIFT
    held = weak & slow & (_size(flight, accelerations) < GRAVITY / 3)
    return ~(_running_mean(flight, (~held).astype(float), MARGIN) > 0)


def _grounded(flight: Flight, resting: Mask) -> Mask:
    """Around any rest and, if the flight goes no lower than where it rests, whenever it is that low."""
    heights = flight.positions[:, 2]
    grounded = _widened(flight, resting)
    if np.isfinite(heights[resting]).any() and (floor := np.nanmin(heights[resting])) < np.nanmin(heights) + CLEARANCE:
        grounded |= heights < floor + CLEARANCE
    return grounded


def _usual_range(signals: Array, input_names: tuple[str, ...], vehicle: Vehicle) -> tuple[Array, Array]:
    """Of the inputs and the rates. Each value counts once, so that neither a resting stick nor a stuck one sets it."""
    ranges = [np.quantile(np.unique(values), [0.05, 0.95]) if len(values) else (0.0, 0.0) for values in signals.T]
    low, high = np.array(ranges).T
    # A lone flip in a long hover is not wild: the limits say what is possible.
    spans = np.subtract(vehicle.limits.upper, vehicle.limits.lower)
    possible = np.r_[spans if input_names == COMMAND_NAMES else np.zeros(len(input_names)), spans[1:]]
    return low, np.maximum(high, low + 3 * possible / WILDEST)


def _size(flight: Flight, vectors: Array) -> Array:
    """The length of the running mean."""
    return np.asarray(np.linalg.norm([_running_mean(flight, values, AVERAGING) for values in vectors.T], axis=0))


def _widened(flight: Flight, rows: Mask) -> Mask:
    return _running_mean(flight, rows.astype(float), 2 * MARGIN) > 0


def _running_mean(flight: Flight, values: Array, seconds: float) -> Array:
    half = round(seconds / 2 / (flight.times[1] - flight.times[0]))
    return np.convolve(np.pad(values, half, mode="symmetric"), np.full(2 * half + 1, 1 / (2 * half + 1)), mode="valid")
