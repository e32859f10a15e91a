"""PX4's own topics, from 1.8 on, as its on-board log and a bag of px4_msgs both hold them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.formats.streams import Stream, merge_streams
from lfd_ros.geometry.quaternion import to_world

Fields = Mapping[str, Any]
"""The columns of one topic by name, with `timestamp` in µs."""


class Source(NamedTuple):
    """Where a channel may be. Each text holds names of fields."""

    topic: str
    fields: str
    flags: str = ""
    """They say that it is valid."""
    counters: str = ""
    """They count its resets."""


_POSITION, _ODOMETRY, _ATTITUDE = "vehicle_local_position", "vehicle_odometry", "vehicle_attitude"
_QUATERNION, _OLD_RATES = "q[1] q[2] q[3] q[0]", "rollspeed pitchspeed yawspeed"
# The first that the log holds is used.
SOURCES = {
    "position": (
        Source(_POSITION, "x y z", "xy_valid z_valid", "xy_reset_counter z_reset_counter"),
        Source(_ODOMETRY, "position[0] position[1] position[2]", counters="reset_counter"),
        Source(_ODOMETRY, "x y z", counters="reset_counter"),
    ),
    "orientation": (
        Source(_ATTITUDE, _QUATERNION, counters="quat_reset_counter"),
        Source(_ODOMETRY, _QUATERNION, counters="reset_counter"),
    ),
    "velocity": (
        Source(_POSITION, "vx vy vz", "v_xy_valid v_z_valid", "vxy_reset_counter vz_reset_counter"),
        Source(_ODOMETRY, "velocity[0] velocity[1] velocity[2]"),
        Source(_ODOMETRY, "vx vy vz"),
    ),
    "rates": (
        Source("vehicle_angular_velocity", "xyz[0] xyz[1] xyz[2]"),
        Source(_ATTITUDE, _OLD_RATES),
        Source(_ODOMETRY, "angular_velocity[0] angular_velocity[1] angular_velocity[2]"),
        Source(_ODOMETRY, _OLD_RATES),
        Source("sensor_combined", "gyro_rad[0] gyro_rad[1] gyro_rad[2]"),
    ),
}
SETPOINT_TOPIC = "vehicle_rates_setpoint"
STATUS_TOPIC = "vehicle_status"
LANDED_TOPIC = "vehicle_land_detected"
_OTHERS = (
    Source(SETPOINT_TOPIC, "roll pitch yaw thrust thrust_body[2]"),
    Source(STATUS_TOPIC, "nav_state"),
    Source(LANDED_TOPIC, "landed"),
    Source(_ODOMETRY, "velocity_frame"),
)
BODY_FRAME = 3  # Of an odometry's velocity.
# By `nav_state`, under the names that they have in a telemetry log.
MODES = {
    0: "MANUAL",
    1: "ALTCTL",
    2: "POSCTL",
    3: "MISSION",
    4: "LOITER",
    5: "RTL",
    10: "ACRO",
    12: "DESCEND",
    13: "TERMINATION",
    14: "OFFBOARD",
    15: "STABILIZED",
    17: "TAKEOFF",
    18: "LAND",
    19: "FOLLOWME",
    20: "PRECLAND",
    21: "ORBIT",
}


def list_fields(topic: str) -> list[str]:
    """All that any release may have of use in a topic. Empty for one that is of none."""
    sources = (*(source for each in SOURCES.values() for source in each), *_OTHERS)
    return [name for source in sources if source.topic == topic for text in source[1:] for name in text.split()]


def assemble_flight(name: str, topics: Mapping[str, Fields]) -> Flight:
    """The inputs are the throttle and the commanded rates."""
    channels = {}
    for channel, sources in SOURCES.items():
        streams = (_read_state(channel, source, topics.get(source.topic, {})) for source in sources)
        if stream := next(filter(None, streams), None):
            channels[channel] = stream
    inputs: dict[tuple[str, ...], Stream] = {}
    asked = topics.get(SETPOINT_TOPIC, {})
    throttle = -asked["thrust_body[2]"] if "thrust_body[2]" in asked else asked.get("thrust")
    if throttle is not None and {"roll", "pitch", "yaw"} <= set(asked):
        command = [throttle, asked["roll"], asked["pitch"], asked["yaw"]]
        inputs[THROTTLE_NAMES] = Stream.from_autopilot(SETPOINT_TOPIC, "command", _seconds(asked), command)
    states, landed = (
        sorted(zip(_seconds(fields).tolist(), fields[key].astype(int).tolist(), strict=True)) if key in fields else []
        for fields, key in ((topics.get(STATUS_TOPIC, {}), "nav_state"), (topics.get(LANDED_TOPIC, {}), "landed"))
    )
    return replace(
        merge_streams(name, channels, inputs),
        modes=mode_changes((time, MODES.get(state, f"MODE_{state}")) for time, state in states),
        landed=mode_changes((time, bool(flag)) for time, flag in landed),
    )


def _read_state(channel: str, source: Source, fields: Fields) -> Stream | None:
    if not set(source.fields.split()) <= set(fields):
        return None
    times, values = _seconds(fields), np.array([fields[name] for name in source.fields.split()], dtype=float)
    for flag in set(source.flags.split()) & set(fields):
        values[:, fields[flag] == 0] = np.nan
    # PX4 marks a whole vector as unknown by its first entry, which for a quaternion is our last.
    values[:, np.isnan(values[-1 if channel == "orientation" else 0])] = np.nan
    if np.isnan(values).any(axis=0).all():
        return None
    if channel == "velocity" and "velocity_frame" in fields:
        turned = to_world([fields[name] for name in _QUATERNION.split()], values)
        values = np.where(fields["velocity_frame"] == BODY_FRAME, turned, values)
    reset = np.zeros(len(times), dtype=bool)
    for counter in set(source.counters.split()) & set(fields):
        reset[1:] |= np.diff(fields[counter]) != 0
    return replace(Stream.from_autopilot(source.topic, channel, times, values), resets=times[reset])


def _seconds(fields: Fields) -> Array:
    return np.asarray(fields["timestamp"] / 1e6)
