"""What a user knows about a vehicle. The simulated physics in the same file is read by `simulation` alone."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from lfd_ros.arrays import Array
from lfd_ros.documents import CONFIG, Section, read_yaml, shipped_or_file, validated
from lfd_ros.errors import LfdError
from lfd_ros.geometry.state import GRAVITY_M_S2
from lfd_ros.vehicle.thrust_curve import ThrustCurve

SHIPPED_VEHICLES = CONFIG / "vehicles"
MIN_LAG_S = 0.01  # A shorter lag is too stiff for the integrator, and acts like a delay anyway.
MAX_LAG_S = 2.0
MAX_DELAY_S = 0.5


class CommandLimits(Section):
    """The range of each command. `lower` and `upper` hold the thrust and then the three rates."""

    thrust: tuple[float, float]
    """The least and the most thrust per mass, in m/s²."""
    rates: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    """The fastest roll, pitch and yaw, in rad/s."""
    speed: PositiveFloat | None = None
    """The controller flies no faster, in m/s,"""
    tilt: float | None = Field(default=None, gt=0.0, lt=math.pi)
    """and tilts no further, in rad."""

    @model_validator(mode="after")
    def _can_hover(self) -> CommandLimits:
        if not self.thrust[0] < GRAVITY_M_S2 < self.thrust[1]:
            raise LfdError(
                f"thrust {list(self.thrust)} cannot hover: it is in m/s², "
                f"and must run from below {GRAVITY_M_S2} to above it"
            )
        return self

    @property
    def lower(self) -> tuple[float, ...]:
        return (self.thrust[0], *(-rate for rate in self.rates))

    @property
    def upper(self) -> tuple[float, ...]:
        return (self.thrust[1], *self.rates)

    def yaw_scarcity(self, thrust: Array) -> Array:
        """How many times more a yaw command costs at each thrust, in m/s², than in a hover.

        Rotors of fixed pitch yaw by large differences in thrust, which near idle leave nothing to roll and pitch with.
        """
        if self.thrust[0] < 0:
            return np.ones_like(thrust)
        return np.asarray(np.clip(GRAVITY_M_S2 / np.maximum(thrust, GRAVITY_M_S2 / 10), 1.0, None) ** 2)


class Fence(Section):
    """The box that a real flight must stay in, in the frame of `odom`, in m."""

    min: tuple[float, float, float]
    max: tuple[float, float, float]
    coasting: float = Field(default=0.0, ge=0.0)
    """The room to stop is at least this many seconds' travel, however hard the autopilot's settings say it brakes."""

    @model_validator(mode="after")
    def _has_room(self) -> Fence:
        for axis, low, high in zip("xyz", self.min, self.max, strict=True):
            if low >= high:
                raise LfdError(f"min must be below max, but along {axis} min is {low:g} and max is {high:g}")
        return self


class Nominal(Section):
    """The first guess at a vehicle's response: rate gains in 1/s, and lags and the delay in s."""

    rate_gains: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (15.0, 15.0, 8.0)
    thrust_lag: float = Field(default=0.03, ge=MIN_LAG_S, le=MAX_LAG_S)
    rate_lag: float = Field(default=0.03, ge=MIN_LAG_S, le=MAX_LAG_S)
    thrust_gain: PositiveFloat = 1.0
    delay: float = Field(default=0.0, ge=0.0, le=MAX_DELAY_S)

    @property
    def hover_thrust(self) -> float:
        return GRAVITY_M_S2 / self.thrust_gain


class Vehicle(Section):
    """The contents of a vehicle file."""

    read_elsewhere = ("simulation",)

    name: str
    limits: CommandLimits
    radius: PositiveFloat = 0.5
    """From its centre to the furthest tip of a rotor, in m."""
    thrust_curve: ThrustCurve | None = None
    fence: Fence | None = None
    nominal: Nominal = Nominal()
    safety: dict[str, float] | None = None
    """Overrides of the table in `safety.limits`, by name."""

    @model_validator(mode="after")
    def _curve_covers_limits(self) -> Vehicle:
        low, high = self.limits.thrust
        if (curve := self.thrust_curve) and (low < curve.thrust[0] or high > curve.thrust[-1]):
            raise LfdError(
                f"limits.thrust runs from {low:g} to {high:g} m/s², "
                f"but thrust_curve only from {curve.thrust[0]:g} to {curve.thrust[-1]:g}"
            )
        return self

    @classmethod
    def load(cls, vehicle: str | Path | Vehicle) -> Vehicle:
        """Read a vehicle file, or the shipped vehicle of that name."""
        if isinstance(vehicle, Vehicle):
            return vehicle
        path = vehicle_path(vehicle)
        return validated(cls, read_yaml(path), path)


def vehicle_path(vehicle: str | Path) -> Path:
    """The file of the shipped vehicle of that name, or else the file at that path."""
    return shipped_or_file("vehicle", vehicle)
