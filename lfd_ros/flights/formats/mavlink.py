"""An autopilot's MAVLink messages to our frames and units, for a live link and a telemetry log alike; and back."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pymavlink import mavutil
from pymavlink.dialects.v20 import common as dialect

from lfd_ros.arrays import Array, check_array
from lfd_ros.flights.flight import CHANNELS
from lfd_ros.geometry.frames import convert_channel, flu_frd, from_euler, from_wxyz
from lfd_ros.geometry.quaternion import to_world
from lfd_ros.vehicle.thrust_curve import ThrustCurve

# Where several messages hold a channel, the first of these that is being sent is used.
STATE_MESSAGES = ("ATTITUDE_QUATERNION", "LOCAL_POSITION_NED", "ATTITUDE", "ODOMETRY")
MESSAGES = (
    *STATE_MESSAGES,
    *("HEARTBEAT", "ATTITUDE_TARGET", "SET_ATTITUDE_TARGET", "MANUAL_CONTROL", "VFR_HUD", "STATUSTEXT"),
    "EXTENDED_SYS_STATE",
)
SOURCE_TIMEOUT_S = 1.5  # After this long without the best message for a channel, the next best is used.
MAX_SETPOINT_AGE_S = 0.25  # An older throttle or rate setpoint is not the one in force.
REBOOT_STEP_S = 3.0  # A clock that goes back by this much has started again.
# Some of these call themselves autopilots.
ACCESSORIES = tuple(
    getattr(dialect, f"MAV_TYPE_{kind}") for kind in ("GCS", "ONBOARD_CONTROLLER", "GIMBAL", "ADSB", "CAMERA")
)
RESET_TEXTS = ("lane switch", "yaw alignment complete", "yaw reset", "yaw re-aligned", "primary changed")


class Reading(NamedTuple):
    """One channel's values from one message, in our frames."""

    channel: str
    """position, orientation, velocity or rates; or command, which is the throttle from 0 to 1 and then the rates."""
    time: float
    """Seconds since the autopilot booted."""
    values: tuple[float, ...]
    source: str


class Decoder:
    """Feed it every message of a link. It follows `system`, by default the first autopilot to send a heartbeat."""

    def __init__(self, system: int | None = None) -> None:
        self.system = system
        self.component: int | None = None
        self.px4 = self.helicopter = self.armed = False
        self.mode = ""
        self.time = 0.0
        """The latest stamp on a state."""
        self.latest: dict[str, Reading] = {}
        self.resets = 0
        """Rises when the autopilot says that its estimate jumped, or when it reboots."""
        self.reboots = 0
        self._reset_counter: int | None = None
        self._throttles: dict[str, tuple[float, float]] = {}
        self._lowest_stick = -1000
        self._landed_state = dialect.MAV_LANDED_STATE_UNDEFINED

    @property
    def landed(self) -> bool | None:
        """Whether the autopilot says that it is on the ground. None if it is armed, and has not said."""
        if self.armed and self._landed_state == dialect.MAV_LANDED_STATE_UNDEFINED:
            return None
        return not self.armed or self._landed_state == dialect.MAV_LANDED_STATE_ON_GROUND

    @property
    def state(self) -> Array | None:
        """The latest of each channel, (13,), once all four have come. `latest` tells their ages."""
        if not all(channel in self.latest for channel in CHANNELS):
            return None
        return np.concatenate([self.latest[channel].values for channel in CHANNELS])

    def command(self, curve: ThrustCurve) -> Array | None:
        """The setpoint in force, (4,), whoever flies. None if it is stale, or if its throttle is not known."""
        reading = self.latest.get("command")
        if reading is None or self.time - reading.time > MAX_SETPOINT_AGE_S or math.isnan(reading.values[0]):
            return None
        return np.array([curve.thrust_at(reading.values[0]), *reading.values[1:]])

    def feed(self, message: Any) -> list[Reading]:
        """Take in a pymavlink message, and return what was new in it. Feed the SET_ATTITUDE_TARGET you send, too."""
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self._heartbeat(message)
        elif kind == "SET_ATTITUDE_TARGET":
            if message.target_system in (0, self.system):
                self._throttles["sent"] = (self.time, message.thrust)
        elif kind == "MANUAL_CONTROL" and not self._is_ours(message):
            if message.target == self.system:  # A ground station's joystick.
                self._throttles["joystick"] = (self.time, message.z / 1000)
        elif kind in MESSAGES and self._is_ours(message):
            readings = self._states(kind, message) if kind in STATE_MESSAGES else self._others(kind, message)
            return [reading for reading in readings if self._accept(reading)]
        return []

    def _is_ours(self, message: Any) -> bool:
        return bool(message.get_srcSystem() == self.system and message.get_srcComponent() == self.component)

    def _heartbeat(self, message: Any) -> None:
        is_autopilot = message.autopilot != dialect.MAV_AUTOPILOT_INVALID and message.type not in ACCESSORIES
        if self.component is None and is_autopilot and self.system in (None, message.get_srcSystem()):
            self.system, self.component = message.get_srcSystem(), message.get_srcComponent()
        if self._is_ours(message):
            self.px4 = message.autopilot == dialect.MAV_AUTOPILOT_PX4
            self.helicopter = message.type == dialect.MAV_TYPE_HELICOPTER
            self.armed = bool(message.base_mode & dialect.MAV_MODE_FLAG_SAFETY_ARMED)
            self.mode = mavutil.mode_string_v10(message)

    def _states(self, kind: str, message: Any) -> Iterator[Reading]:
        time = message.time_usec / 1e6 if kind == "ODOMETRY" else message.time_boot_ms / 1e3
        # ODOMETRY may be on a companion's clock instead. Then it only counts resets.
        if kind == "ODOMETRY":
            self.resets += self._reset_counter not in (None, message.reset_counter)
            self._reset_counter = message.reset_counter
            if abs(time - self.time) > REBOOT_STEP_S and any(each.source != kind for each in self.latest.values()):
                return
        if time < self.time - REBOOT_STEP_S:
            self.time, self.latest, self._throttles = time, {}, {}
            self.reboots += 1
            self.resets += 1
        self.time = max(self.time, time)
        for channel, components in _channels(kind, message).items():
            yield Reading(channel, time, convert_channel(channel, components), kind)

    def _others(self, kind: str, message: Any) -> Iterator[Reading]:
        if kind == "ATTITUDE_TARGET":
            time, throttle = message.time_boot_ms / 1e3, message.thrust
            # PX4 takes the stamp and the thrust from its attitude setpoint, which stands still while rates are flown.
            if self.px4 and time < self.time - MAX_SETPOINT_AGE_S:
                time, throttle = self.time, self._rate_mode_throttle()
            rates = flu_frd((message.body_roll_rate, message.body_pitch_rate, message.body_yaw_rate))
            yield Reading("command", time, (throttle, *rates), kind)
        elif kind == "MANUAL_CONTROL":
            self._throttles["stick"] = (self.time, message.z)
        elif kind == "VFR_HUD" and self.armed and self.mode == "ACRO" and "stick" in self._throttles:
            # The stick runs from -1000 in some PX4 releases and from 0 in others. This rounded throttle tells which.
            stick = self._throttles["stick"][1]
            errors = {low: abs((stick - low) / (1000 - low) - message.throttle / 100) for low in (-1000, 0)}
            if min(errors.values()) < 0.02 and max(errors.values()) > 0.1:
                self._lowest_stick = min(errors, key=errors.__getitem__)
        elif kind == "EXTENDED_SYS_STATE":
            self._landed_state = message.landed_state
        elif kind == "STATUSTEXT":
            self.resets += any(text in message.text.lower() for text in RESET_TEXTS)

    def _rate_mode_throttle(self) -> float:
        """A stick is a throttle only in Acro."""
        fresh = {
            source: value for source, (time, value) in self._throttles.items() if self.time - time <= MAX_SETPOINT_AGE_S
        }
        if self.mode == "ACRO" and "stick" in fresh:
            return (fresh["stick"] - self._lowest_stick) / (1000 - self._lowest_stick)
        return fresh.get({"ACRO": "joystick", "OFFBOARD": "sent"}.get(self.mode, ""), math.nan)

    def _accept(self, reading: Reading) -> bool:
        if last := self.latest.get(reading.channel):
            if reading.time <= last.time:
                return False
            worse = reading.source != last.source and (
                STATE_MESSAGES.index(reading.source) > STATE_MESSAGES.index(last.source)
            )
            if worse and reading.time - last.time < SOURCE_TIMEOUT_S:
                return False
        self.latest[reading.channel] = reading
        return True


def attitude_target(command: Array, curve: ThrustCurve) -> dict[str, Any]:
    """The fields of the SET_ATTITUDE_TARGET that asks for `command`, all but the stamp and the target."""
    thrust, *rates = check_array("the command", command, 4).tolist()
    return {
        "type_mask": dialect.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE,
        "q": [1.0, 0.0, 0.0, 0.0],
        **dict(zip(("body_roll_rate", "body_pitch_rate", "body_yaw_rate"), flu_frd(rates), strict=True)),
        "thrust": float(curve.throttle_for(thrust)),
    }


def _channels(kind: str, message: Any) -> dict[str, Any]:
    """What a state message holds, in the autopilot's frames."""
    if kind == "LOCAL_POSITION_NED":
        return {"position": (message.x, message.y, message.z), "velocity": (message.vx, message.vy, message.vz)}
    rates = (message.rollspeed, message.pitchspeed, message.yawspeed)
    if kind == "ATTITUDE":
        return {"orientation": from_euler((message.roll, message.pitch, message.yaw)), "rates": rates}
    if kind == "ATTITUDE_QUATERNION":
        return {"orientation": (message.q2, message.q3, message.q4, message.q1), "rates": rates}
    if message.frame_id not in (dialect.MAV_FRAME_LOCAL_NED, dialect.MAV_FRAME_LOCAL_FRD):
        return {}
    orientation, velocity = from_wxyz(message.q), (message.vx, message.vy, message.vz)
    if message.child_frame_id in (dialect.MAV_FRAME_BODY_FRD, dialect.MAV_FRAME_BODY_NED):
        velocity = to_world(orientation, velocity)
    position = (message.x, message.y, message.z)
    return {"position": position, "orientation": orientation, "velocity": velocity, "rates": rates}
