"""Rows that a model of free flight must not learn from. Flights here are on an even clock, with NaN in their gaps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lfd_ros.arrays import Array, Mask
from lfd_ros.flights.consistency import find_inconsistent_rows, measure_mean_size
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.flights.sampling import running_mean
from lfd_ros.geometry.state import COMMAND_NAMES, GRAVITY_M_S2, tilt_cosine
from lfd_ros.vehicle.file import Vehicle
from lfd_ros.vehicle.ground import IDLE_THROTTLE, MIN_LIFT_SHARE, cannot_hover, is_at_rest

GAP = "the log has a gap"
GROUND = "it is on or near the ground"
RATES_DISAGREE = "the rates disagree with the orientation"
VELOCITY_DISAGREES = "the velocity disagrees with the position"
WILD = "an input or a rate is far out of its range"

THRUST_NAMES = (COMMAND_NAMES, THROTTLE_NAMES)  # The inputs whose first is known to lift.
FAULT_MARGIN_S = 0.5  # A fault is taken to reach this far beyond where it shows.
# A value is wild if it lies this many times its signal's usual range from the middle.
MAX_RANGES_FROM_MIDDLE = 30.0
GROUND_EFFECT_HEIGHT_M = 0.2  # Skids bounce, and the ground cushions the air, up to this far above the height at rest.
# On the ground, an autopilot's estimate may drift or rock this fast, in m/s or rad/s.
MAX_GROUND_DRIFT = 2.0


def find_bad_rows(
    flights: Sequence[Flight], landed: Sequence[Array], channels: Sequence[str], vehicle: Vehicle, noise: Array
) -> list[dict[str, Mask]]:
    """For each flight, the rows to leave out by reason. No row has two.

    `landed` is what the autopilot said at each row, as `Flight.find_landed` gives it. `noise` is as in a model.
    """
    found = [_find_broken(flight, channels, noise) for flight in flights]
    still = [_find_resting(flight) | (on_ground == 1) for flight, on_ground in zip(flights, landed, strict=True)]
    signals = [np.c_[flight.inputs, flight.rates] for flight in flights]
    flying = np.concatenate(
        [
            values[~np.any([rest, *reasons.values()], axis=0)]
            for values, rest, reasons in zip(signals, still, found, strict=True)
        ]
    )
    low, high = _usual_range(flying, flights[0].input_names, vehicle)
    for flight, values, rest, on_ground, reasons in zip(flights, signals, still, landed, found, strict=True):
        # The autopilot's word beats a guess from other inputs than thrust. It is blind to a crash, though.
        is_idle = _find_idle(flight, flying, vehicle) & ((on_ground != 0) | (flight.input_names == COMMAND_NAMES))
        reasons[GROUND] = _find_grounded(flight, (on_ground == 1) | rest & is_idle | _find_held_up(flight, vehicle))
        wild = np.abs(values - (low + high) / 2) > MAX_RANGES_FROM_MIDDLE * (high - low)
        reasons[WILD] = _widen(flight, wild[:, high > low].any(axis=1))
        taken = np.zeros(len(flight), dtype=bool)
        for rows in reasons.values():
            rows &= ~taken
            taken |= rows
    return found


def _find_broken(flight: Flight, channels: Sequence[str], noise: Array) -> dict[str, Mask]:
    needed = {"rates": flight.rates, "orientation": flight.orientations}
    needed |= {"velocity": flight.velocities, "position": flight.positions}
    known = np.isfinite(np.hstack([flight.inputs, *(needed[channel] for channel in channels)])).all(axis=1)
    return {
        GAP: ~known,
        RATES_DISAGREE: _widen(flight, find_inconsistent_rows(flight, "rates", noise[1])),
        VELOCITY_DISAGREES: _widen(flight, find_inconsistent_rows(flight, "velocity", noise[0])),
    }


def _find_resting(flight: Flight) -> Mask:
    # On a bench indoors, an autopilot has no velocity.
    speeds = measure_mean_size(flight, flight.velocities)
    speeds = np.nan_to_num(speeds) if flight.input_names in THRUST_NAMES else speeds
    return np.asarray(is_at_rest(speeds, measure_mean_size(flight, flight.rates)))


def _find_idle(flight: Flight, flying: Array, vehicle: Vehicle) -> Mask:
    """Where the inputs could not hold a hover, which is what tells resting from hovering."""
    if flight.input_names == COMMAND_NAMES:
        return np.asarray(cannot_hover(flight.inputs[:, 0], vehicle.nominal))
    if flight.input_names == THROTTLE_NAMES:
        usual = np.median(flying[:, 0]) if len(flying) else 0.0
        is_weak = (flight.inputs[:, 0] < MIN_LIFT_SHARE * usual) & ~(tilt_cosine(flight.states.T) < 0)
        # A hover may cut its throttle for a moment, but then it begins to fall.
        is_idle = is_weak | (flight.inputs[:, 0] < IDLE_THROTTLE)
        return ~(running_mean(flight.times, (~is_idle).astype(float), FAULT_MARGIN_S) > 0)
    if not len(flying):
        return np.full(len(flight), not np.nanstd(flight.inputs, axis=0).any())
    low, high = np.quantile(flying[:, :-3], [0.1, 0.9], axis=0)
    beyond = np.maximum(low - flight.inputs, flight.inputs - high) > high - low
    return np.asarray(beyond[:, high > low].any(axis=1))


def _find_held_up(flight: Flight, vehicle: Vehicle) -> Mask:
    """Where it stays slow for a while, though with so little upward thrust it would fall: it has landed, or crashed."""
    push, upward = flight.inputs[:, 0], tilt_cosine(flight.states.T)
    if flight.input_names == COMMAND_NAMES:
        weak = push * vehicle.nominal.thrust_gain * upward < GRAVITY_M_S2 / 3
    elif flight.input_names == THROTTLE_NAMES:
        lifting = push[(push > IDLE_THROTTLE) & (upward > 0)]
        weak = (upward > 0) & (push < max(np.median(lifting) / 3 if len(lifting) else 1.0, IDLE_THROTTLE))
    else:
        return np.zeros(len(flight), dtype=bool)
    accelerations = np.gradient(flight.velocities, flight.times, axis=0)
    slow = (
        np.maximum(measure_mean_size(flight, flight.velocities), measure_mean_size(flight, flight.rates))
        < MAX_GROUND_DRIFT
    )
    held = weak & slow & (measure_mean_size(flight, accelerations) < GRAVITY_M_S2 / 3)
    return ~(running_mean(flight.times, (~held).astype(float), FAULT_MARGIN_S) > 0)


def _find_grounded(flight: Flight, resting: Mask) -> Mask:
    """Around any rest and, if the flight goes no lower than where it rests, whenever it is that low."""
    heights = flight.positions[:, 2]
    grounded = _widen(flight, resting)
    if (
        np.isfinite(heights[resting]).any()
        and (floor := np.nanmin(heights[resting])) < np.nanmin(heights) + GROUND_EFFECT_HEIGHT_M
    ):
        grounded |= heights < floor + GROUND_EFFECT_HEIGHT_M
    return grounded


def _usual_range(signals: Array, input_names: tuple[str, ...], vehicle: Vehicle) -> tuple[Array, Array]:
    """Of the inputs and the rates. Each value counts once, so that neither a resting stick nor a stuck one sets it."""
    ranges = [np.quantile(np.unique(values), [0.05, 0.95]) if len(values) else (0.0, 0.0) for values in signals.T]
    low, high = np.array(ranges).T
    # A lone flip in a long hover is not wild: the limits say what is possible.
    spans = np.subtract(vehicle.limits.upper, vehicle.limits.lower)
    possible = np.r_[spans if input_names == COMMAND_NAMES else np.zeros(len(input_names)), spans[1:]]
    return low, np.maximum(high, low + 3 * possible / MAX_RANGES_FROM_MIDDLE)


def _widen(flight: Flight, rows: Mask) -> Mask:
    return running_mean(flight.times, rows.astype(float), 2 * FAULT_MARGIN_S) > 0
