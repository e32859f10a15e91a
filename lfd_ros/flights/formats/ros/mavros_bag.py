"""A bag of MAVROS, which needs no map. Its topics are in our frames already."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lfd_ros.arrays import Array
from lfd_ros.flights.damage import Damage, at_times
from lfd_ros.flights.flight import THROTTLE_NAMES, Flight, mode_changes
from lfd_ros.flights.formats.ros import cdr
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.flights.formats.ros.recording import Topic
from lfd_ros.flights.formats.ros.series import Series
from lfd_ros.flights.formats.streams import Stream

ODOMETRY, POSE = "local_position/odom", "local_position/pose"
VELOCITY, IMU = "local_position/velocity_local", "imu/data"
REPORTED, SENT = "setpoint_raw/target_attitude", "setpoint_raw/attitude"
STATE, EXTENDED_STATE = "state", "extended_state"
COMMAND_FIELDS = ["thrust", "body_rate.x", "body_rate.y", "body_rate.z"]
# Besides the poses: each topic's type, and its fields.
TOPICS = {
    VELOCITY: (cdr.TWIST_STAMPED.type_name, [f"twist.linear.{axis}" for axis in "xyz"]),
    IMU: (cdr.IMU.type_name, [f"angular_velocity.{axis}" for axis in "xyz"]),
    REPORTED: ("mavros_msgs/msg/AttitudeTarget", COMMAND_FIELDS),
    SENT: ("mavros_msgs/msg/AttitudeTarget", [*COMMAND_FIELDS, "type_mask"]),
    STATE: ("mavros_msgs/msg/State", ["mode", "armed"]),
    EXTENDED_STATE: ("mavros_msgs/msg/ExtendedState", ["landed_state"]),
}
RATES_ONLY, IGNORED = 128, 0b1100_0111  # A setpoint's mask, and the bits of it that say what to ignore.
OFFBOARD_MODES = ("OFFBOARD", "GUIDED", "GUIDED_NOGPS")
MAX_SETPOINT_AGE_S = 0.25
MAX_CLOCK_ERROR_S = 0.02  # A sender whose stamps are further from the times of recording has another clock.
LANDED_STATES = {0: None, 1: True}  # Any other is in the air.


def list_fields(topic: Topic) -> list[str] | None:
    """What to read from a topic that holds no pose, or None."""
    return next(
        (
            fields
            for end, (kind, fields) in TOPICS.items()
            if topic.type_name == kind and topic.name.endswith(f"/{end}")
        ),
        None,
    )


def find_namespaces(names: Mapping[str, Any]) -> list[str]:
    """Those that hold a local position, each with its last slash."""
    return sorted({name.removesuffix(end) for name in names for end in (ODOMETRY, POSE) if name.endswith(f"/{end}")})


def make_map(topics: Mapping[str, Series], namespace: str) -> dict[str, str]:
    """The sections of a map of the state. `topics` are named within the `namespace`."""
    sections = {"state": ODOMETRY} if ODOMETRY in topics else {"state": POSE, "velocity": VELOCITY}
    return {key: namespace + name for key, name in (sections | {"rates": IMU}).items() if name in topics}


def read_inputs(topics: Mapping[str, Series]) -> dict[tuple[str, ...], Stream]:
    """The rates and the throttle that were sent, while they were flown, and otherwise those that were reported."""
    times, values, sent_at = [], [], np.array([-np.inf])
    damage: tuple[Damage, ...] = ()
    if sent := topics.get(SENT):
        stamps = _find_sending_times(sent, topics.get(ODOMETRY) or topics[POSE])
        is_flown = sent.columns(["type_mask"])[:, 0].astype(int) & IGNORED == RATES_ONLY
        if modes := _read_modes(topics):
            is_offboard = np.array([False, *(mode in OFFBOARD_MODES for _, mode in modes)])
            is_flown &= is_offboard[np.searchsorted([time for time, _ in modes], stamps, side="right")]
        times, values = [stamps[is_flown]], [sent.columns(COMMAND_FIELDS)[is_flown]]
        sent_at = np.r_[sent_at, np.sort(times[0])]
        damage = tuple(
            each._replace(times=np.interp(each.times, sent.stream.times, stamps)) for each in sent.stream.damage
        )
    if reported := topics.get(REPORTED):
        stamps = reported.stream.times
        is_free = stamps - sent_at[np.searchsorted(sent_at, stamps, side="right") - 1] > MAX_SETPOINT_AGE_S
        # PX4 takes the stamp and the thrust from its attitude setpoint, which stands still while rates are flown.
        is_stale = np.diff(stamps, prepend=-np.inf) == 0
        damage += reported.stream.damage + at_times(
            "a reported setpoint is stale, and is left out", stamps[is_stale & is_free]
        )
        times.append(stamps[is_free & ~is_stale])
        values.append(reported.stream.values[is_free & ~is_stale])
    if not times:
        return {}
    order = np.argsort(every := np.concatenate(times), kind="stable")
    return {
        THROTTLE_NAMES: Stream("setpoint_raw", every[order], np.concatenate(values)[order], damage=damage).as_command()
    }


def add_status(flight: Flight, topics: Mapping[str, Series]) -> Flight:
    """`flight` with the flight modes, and with when it was on the ground."""
    landed: list[tuple[float, bool | None]] = []
    if extended := topics.get(EXTENDED_STATE):
        landed = [(time, LANDED_STATES.get(state, False)) for time, state in _pair(extended, "landed_state")]
    elif state := topics.get(STATE):
        landed = [(time, None if is_armed else True) for time, is_armed in _pair(state, "armed")]
    # A flight is whole without these, so no number of bad ones refuses it.
    status = (topics[name].stream for name in (STATE, EXTENDED_STATE) if name in topics)
    damage = tuple(Damage(each.cause, each.times) for stream in status for each in stream.damage)
    return replace(flight, modes=_read_modes(topics), landed=mode_changes(landed), damage=flight.damage + damage)


def _find_sending_times(sent: Series, pose: Series) -> Array:
    """On the clock of the `pose`. The sender's own stamps may be on another, or zero, or set only once."""
    offset = np.median(pose.stream.times - np.array(pose.received) / NANOSECONDS)
    stamps, recorded = sent.stream.times, np.array(sent.received) / NANOSECONDS + offset
    return stamps if np.median(np.abs(stamps - recorded)) < MAX_CLOCK_ERROR_S else recorded


def _read_modes(topics: Mapping[str, Series]) -> tuple[tuple[float, str], ...]:
    if not (state := topics.get(STATE)):
        return ()
    # As in the other logs, where PX4's AUTO.LOITER is LOITER.
    return mode_changes((time, state.texts[index].rpartition(".")[2].upper()) for time, index in _pair(state, "mode"))


def _pair(series: Series, field: str) -> list[tuple[float, int]]:
    return sorted(zip(series.stream.times.tolist(), series.columns([field])[:, 0].astype(int).tolist(), strict=True))
