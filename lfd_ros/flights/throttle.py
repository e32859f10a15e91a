"""A flight's inputs, from an autopilot's throttle to thrust and back."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.geometry.state import COMMAND_NAMES
from lfd_ros.vehicle.thrust_curve import ThrustCurve

NO_CURVE = (
    "The inputs hold the autopilot's throttle, and the vehicle has no thrust curve, so the model cannot be flown. "
    "Run `lfd vehicle FLIGHT... --out FILE`, and give that file to --vehicle."
)


def apply_thrust_curve(flight: Flight, curve: ThrustCurve | None) -> Flight:
    """`flight` with the thrust that `curve` gives for its throttle. One that never had a throttle is left alone."""
    if (
        curve is None
        or curve == flight.thrust_curve
        or (raw := undo_thrust_curve(flight)).input_names != THROTTLE_NAMES
    ):
        return flight
    inputs = np.c_[curve.thrust_at(raw.inputs[:, 0]), raw.inputs[:, 1:]]
    return replace(flight, inputs=inputs, input_names=COMMAND_NAMES, thrust_curve=curve)


def undo_thrust_curve(flight: Flight) -> Flight:
    """`flight` as it was before it went through a curve."""
    if flight.thrust_curve is None or flight.input_names != COMMAND_NAMES:
        return flight
    inputs = np.c_[flight.thrust_curve.throttle_for(flight.inputs[:, 0]), flight.inputs[:, 1:]]
    return replace(flight, inputs=inputs, input_names=THROTTLE_NAMES, thrust_curve=None)
