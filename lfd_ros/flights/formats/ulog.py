"""PX4's on-board log."""

from __future__ import annotations

import logging
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from pyulog import ULog

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.formats.streams import Stream, merge_streams

log = logging.getLogger(__name__)

POSITION_TOPIC = "vehicle_local_position"
RATES_SETPOINT_TOPIC = "vehicle_rates_setpoint"
STATUS_TOPIC = "vehicle_status"
# By channel: the topic, its fields, the flags that say they are valid, and the counters of their resets.
SOURCES = {
    "position": (POSITION_TOPIC, "x y z", "xy_valid z_valid", "xy_reset_counter z_reset_counter"),
    "velocity": (POSITION_TOPIC, "vx vy vz", "v_xy_valid v_z_valid", "vxy_reset_counter vz_reset_counter"),
    "orientation": ("vehicle_attitude", "q[1] q[2] q[3] q[0]", "", "quat_reset_counter"),
    "rates": ("vehicle_angular_velocity", "xyz[0] xyz[1] xyz[2]", "", ""),
}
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
HELICOPTER_AIRFRAMES = (10, 11, 12)

Fields = dict[str, Any]


def read_ulog(path: Path) -> Flight:
    """Times are seconds since boot, and the inputs are the throttle and the commanded rates."""
    try:
        # The library prints what it thinks of a damaged file, which would spoil --json.
        with path.open("rb") as file, redirect_stdout(StringIO()):
            ulog = ULog(file, [RATES_SETPOINT_TOPIC, STATUS_TOPIC, *(source[0] for source in SOURCES.values())])
    except Exception as error:  # Its releases raise many kinds.
        raise LfdError(f"{path} is not a readable ULog: {error}") from None
    if ulog.file_corruption:
        log.warning("%s is damaged in places. The rest is read.", path.name)
    topics: dict[str, Fields] = {data.name: data.data for data in ulog.data_list if data.multi_id == 0}

    channels = {channel: stream for channel in SOURCES if (stream := _state(channel, topics))}
    inputs: dict[tuple[str, ...], Stream] = {}
    if "thrust_body[2]" in (asked := topics.get(RATES_SETPOINT_TOPIC, {})):
        command = [-asked["thrust_body[2]"], asked["roll"], asked["pitch"], asked["yaw"]]
        inputs[THROTTLE_NAMES] = Stream.from_autopilot(
            RATES_SETPOINT_TOPIC, "command", asked["timestamp"] / 1e6, command
        )
    status = topics.get(STATUS_TOPIC, {})
    states = zip(status.get("timestamp", ()), status.get("nav_state", ()), strict=False)
    return replace(
        merge_streams(path.name, channels, inputs),
        modes=mode_changes((stamp / 1e6, MODES.get(state, f"MODE_{state}")) for stamp, state in states),
        helicopter=ulog.initial_parameters.get("CA_AIRFRAME") in HELICOPTER_AIRFRAMES,
    )


def _state(channel: str, topics: dict[str, Fields]) -> Stream | None:
    topic, names, flags, counters = SOURCES[channel]
    fields = topics.get(topic, {})
    if not set(names.split()) <= set(fields):
        return None
    times = fields["timestamp"] / 1e6
    values = np.array([fields[name] for name in names.split()], dtype=float)
    for flag in set(flags.split()) & set(fields):
        values[:, fields[flag] == 0] = np.nan
    reset = np.zeros(len(times), dtype=bool)
    for counter in set(counters.split()) & set(fields):
        reset[1:] |= np.diff(fields[counter]) != 0
    return replace(Stream.from_autopilot(topic, channel, times, values), resets=times[reset])
