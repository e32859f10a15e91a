"""The thrust curve, which turns an autopilot's throttle of 0 to 1 into thrust per mass."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
from pydantic import model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import Section, read_yaml, shipped_or_file, validated
from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight
from lfd_ros.geometry.state import COMMAND_NAMES

NO_CURVE = (
    "The inputs hold the autopilot's throttle, and the vehicle has no thrust curve, so the model cannot be flown. "
    "Run `lfd vehicle FLIGHT... --out FILE`, and give that file to --vehicle."
)


class ThrustCurve(Section):
    """Thrust per mass, in m/s², at each of the autopilot's throttles: straight between the points, flat beyond them."""

    throttle: tuple[float, ...]
    thrust: tuple[float, ...]

    @model_validator(mode="after")
    def _is_invertible(self) -> ThrustCurve:
        if not len(self.throttle) == len(self.thrust) >= 2:
            raise LfdError(
                "throttle and thrust need the same number of points, at least 2, "
                f"not {len(self.throttle)} and {len(self.thrust)}"
            )
        for name, points in (("throttle", self.throttle), ("thrust", self.thrust)):
            for before, after in pairwise(points):
                if after <= before:
                    raise LfdError(f"{name} must rise from point to point, but goes from {before:g} to {after:g}")
        if self.throttle[0] < 0 or self.throttle[-1] > 1:
            raise LfdError(f"throttle must lie within 0 to 1, not {self.throttle[0]:g} to {self.throttle[-1]:g}")
        return self

    def thrust_at(self, throttle: float | Array) -> Array:
        return np.asarray(np.interp(throttle, self.throttle, self.thrust))

    def throttle_for(self, thrust: float | Array) -> Array:
        return np.asarray(np.interp(thrust, self.thrust, self.throttle))


class HasCurve(Protocol):
    @property
    def thrust_curve(self) -> ThrustCurve | None: ...


def curve_of(vehicle: str | Path | HasCurve | None) -> ThrustCurve | None:
    """The curve of a Vehicle, a vehicle file or a shipped vehicle, if it has one."""
    if not isinstance(vehicle, str | Path):
        return vehicle.thrust_curve if vehicle else None
    path = shipped_or_file("vehicle", vehicle)
    points = read_yaml(path).get("thrust_curve")
    return None if points is None else validated(ThrustCurve, points, f"{path}, thrust_curve")


def through_curve(flight: Flight, curve: ThrustCurve | None) -> Flight:
    """`flight` with the thrust that `curve` gives for its throttle. One that never had a throttle is left alone."""
    if curve is None or curve == flight.thrust_curve or (raw := with_throttle(flight)).input_names != THROTTLE_NAMES:
        return flight
    inputs = np.c_[curve.thrust_at(raw.inputs[:, 0]), raw.inputs[:, 1:]]
    return replace(flight, inputs=inputs, input_names=COMMAND_NAMES, thrust_curve=curve)


def with_throttle(flight: Flight) -> Flight:
    """`flight` as it was before it went through a curve."""
    if flight.thrust_curve is None or flight.input_names != COMMAND_NAMES:
        return flight
    inputs = np.c_[flight.thrust_curve.throttle_for(flight.inputs[:, 0]), flight.inputs[:, 1:]]
    return replace(flight, inputs=inputs, input_names=THROTTLE_NAMES, thrust_curve=None)
