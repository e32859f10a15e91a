"""PX4's on-board log."""

from __future__ import annotations

import struct
from contextlib import redirect_stdout
from dataclasses import replace
from io import BytesIO, StringIO
from pathlib import Path

import numpy as np
from pyulog import ULog

from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import CUT_OFF, UNREADABLE, at_times
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats import px4

# The other two sources are large, and every release logs the same in these. Each has one of its lists of fields.
TOPICS = {
    "vehicle_local_position": ["x y z vx vy vz"],
    "vehicle_attitude": ["q[0] q[1] q[2] q[3]"],
    "vehicle_angular_velocity": ["xyz[0] xyz[1] xyz[2]"],
    px4.SETPOINT_TOPIC: ["roll pitch yaw thrust_body[2]", "roll pitch yaw thrust"],
    px4.STATUS_TOPIC: ["nav_state"],
    px4.LANDED_TOPIC: ["landed"],
}
HELICOPTER_AIRFRAMES = (10, 11, 12)

FILE_HEAD_BYTES = 16
MESSAGE_HEAD = struct.Struct("<HB")
"""The size of the rest, and the kind."""
DATA, DATA_STAMP = ord("D"), struct.Struct("<5xQ")
MAX_DATA_BYTES = 2048
# The most bytes of each kind of message. Other letters are kinds that later releases may add.
MAX_BYTES = [2**16 if chr(kind) in "BFIMPQ" else MAX_DATA_BYTES if 64 < kind < 91 else -1 for kind in range(256)]
SOUND_MESSAGES = 6  # After damage, this many in a row show where the messages begin again.


def read_ulog(path: Path) -> Flight:
    """Times are seconds since boot, and the inputs are the throttle and the commanded rates."""
    data = path.read_bytes()
    if not data.startswith(ULog.HEADER_BYTES):
        raise LfdError(f"{path} is not a ULog")
    data, damaged, is_cut = _drop_damage(data)
    try:
        # The library prints what it thinks of a damaged file, which would spoil --json.
        with redirect_stdout(StringIO()):
            ulog = ULog(BytesIO(data), list(TOPICS))
    except Exception as error:  # Its releases raise many kinds.
        raise LfdError(f"{path} is not a readable ULog: {error!r:.100}") from None
    topics = {each.name: each.data for each in ulog.data_list if each.multi_id == 0 and "timestamp" in each.data}
    flight = px4.assemble_flight(path.name, topics)
    damage = at_times(UNREADABLE, damaged or [np.nan] * ulog.file_corruption) + at_times(CUT_OFF, [np.inf] * is_cut)
    for topic in ulog.data_list:
        if not any({"timestamp", *fields.split()} <= set(topic.data) for fields in TOPICS[topic.name]):
            damage += at_times(
                f"the log's definition of {topic.name} lacks a field, whose signal is left out", [np.nan]
            )
    is_helicopter = ulog.initial_parameters.get("CA_AIRFRAME") in HELICOPTER_AIRFRAMES
    return replace(flight, damage=damage + flight.damage, helicopter=is_helicopter)


def _drop_damage(data: bytes) -> tuple[bytes, list[float], bool]:
    """The whole messages, the time of each damaged place, and whether the last message is cut off.

    After one bad length, the library skips up to 64 kB, or stops without a word.
    """
    parts, times, start, at = [], [], 0, FILE_HEAD_BYTES
    last, unpack = len(data) - MESSAGE_HEAD.size, MESSAGE_HEAD.unpack_from
    while at <= last:
        size, kind = unpack(data, at)
        if 0 < size <= MAX_BYTES[kind] and at + size <= last:
            at += MESSAGE_HEAD.size + size
            continue
        if (resumed := _find_sound_place(data, at + 1)) is None:
            break
        parts.append(data[start:at])
        times.append(DATA_STAMP.unpack_from(data, resumed)[0] / 1e6)
        start = at = resumed
    return b"".join([*parts, data[start:at]]), times, at < len(data)


def _find_sound_place(data: bytes, start: int) -> int | None:
    """That of the next data message which others follow, as they should."""
    while 0 <= (start := data.find(DATA, start + 2) - 2) <= len(data) - DATA_STAMP.size:
        at = start
        for _ in range(SOUND_MESSAGES):
            size, kind = MESSAGE_HEAD.unpack_from(data, at) if at + MESSAGE_HEAD.size <= len(data) else (0, 0)
            if not 0 < size <= min(MAX_BYTES[kind], MAX_DATA_BYTES):
                break
            at += MESSAGE_HEAD.size + size
        else:
            return start
        start += 1
    return None
