"""Bags as Humble writes them: SQLite, with no definitions of the messages. They are packed here by hand."""

import sqlite3
import struct
from contextlib import closing

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.interfaces.log_writers import circling

NED_TO_ENU = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
FRD_TO_FLU = np.diag([1, -1, -1])
RECORDED_LATER_S = 1000.0
TABLES = """
CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT, offered_qos_profiles TEXT);
CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""


def cdr(*parts):
    """Each part is a code of `struct` and its numbers, or a text."""
    body = b""
    for part in parts:
        code, *numbers = ("I", len(part) + 1) if isinstance(part, str) else part
        body += bytes(-len(body) % struct.calcsize(code)) + struct.pack(f"<{len(numbers)}{code}", *numbers)
        body += part.encode() + b"\0" if isinstance(part, str) else b""
    return b"\0\1\0\0" + body


def header(t):
    return ("i", int(t)), ("I", round(t % 1 * 1e9)), "map"


def write_sqlite(path, topics):
    """`topics` have a type, and pairs of a time and a message."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(TABLES)
        for number, (name, (kind, messages)) in enumerate(topics.items(), start=1):
            database.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')", (number, name, kind))
            rows = ((number, round((t + RECORDED_LATER_S) * 1e9), data) for t, data in messages)
            database.executemany("INSERT INTO messages(topic_id, timestamp, data) VALUES (?, ?, ?)", rows)
    return path


def px4_topics(seconds, hertz=50):
    """PX4 1.16 in Offboard, after a second on the ground. The setpoints that it is sent have no stamps."""
    truth, odometry, setpoints = circling(seconds, hertz), [], []
    for t, position, turn, velocity, rates, throttle in zip(
        *truth[:2], truth.wxyz, truth.velocity, *truth[4:], strict=True
    ):
        stamps, unknown = ("Q", *[round(t * 1e6)] * 2), ("f", *[0] * 9)
        parts = ("B", 1), ("f", *position, *turn), ("B", 1), ("f", *velocity, *rates), unknown, ("B", 0, 0)
        odometry.append((t, cdr(stamps, *parts)))
        setpoints.append((t, cdr(("Q", 0), ("f", *rates, 0, 0, -throttle), ("B", 0))))
    first = round(truth.times[0] * 1e6)
    status = cdr(("Q", first, 0, 0), ("B", 2, 0, 0), ("Q", 0), ("B", 14, 14, *[0] * 40))
    landed = [(truth.times[0] + t, cdr(("Q", first + t * 10**6), ("B", 0, 0, 0, not t, *[0] * 8))) for t in (0, 1)]
    return {
        "/fmu/out/vehicle_odometry": ("px4_msgs/msg/VehicleOdometry", odometry),
        "/fmu/in/vehicle_visual_odometry": ("px4_msgs/msg/VehicleOdometry", [(t, odometry[0][1]) for t, _ in odometry]),
        "/fmu/in/vehicle_rates_setpoint": ("px4_msgs/msg/VehicleRatesSetpoint", setpoints),
        "/fmu/out/vehicle_status_v1": ("px4_msgs/msg/VehicleStatus", [(truth.times[0], status)]),
        "/fmu/out/vehicle_land_detected": ("px4_msgs/msg/VehicleLandDetected", landed),
    }


def mavros_topics(seconds, hertz=50):
    """Position hold, and Offboard from half-way. The setpoints that are sent before that are not flown."""
    truth, poses, twists, reported, sent = circling(seconds, hertz), [], [], [], []
    turns = Rotation.from_matrix(NED_TO_ENU @ truth.turn.as_matrix() @ FRD_TO_FLU).as_quat()
    table = truth.times, truth.position @ NED_TO_ENU, turns, truth.velocity @ NED_TO_ENU, truth.rates @ FRD_TO_FLU
    start, half = truth.times[0], truth.times[0] + seconds / 2
    for t, position, turn, velocity, rates, throttle in zip(*table, truth.throttle, strict=True):
        poses.append((t, cdr(*header(t), ("d", *position, *turn))))
        twists.append((t, cdr(*header(t), ("d", *velocity, 0, 0, 0))))
        reported.append((t, cdr(*header(t), ("B", 0), ("d", *turn, *rates), ("f", throttle if t < half else 0.9))))
        sent.append((t, cdr(*header(t), ("B", 128), ("d", 0, 0, 0, 1, *rates), ("f", 0.1 if t < half else throttle))))
    modes = [
        (t, cdr(*header(t), ("B", 1, 1, 0, 1), mode, ("B", 4)))
        for t, mode in ((start, "AUTO.LOITER"), (half, "OFFBOARD"))
    ]
    return {
        "/uav/mavros/local_position/pose": ("geometry_msgs/msg/PoseStamped", poses),
        "/uav/mavros/vision_pose/pose": ("geometry_msgs/msg/PoseStamped", poses),
        "/uav/mavros/local_position/velocity_local": ("geometry_msgs/msg/TwistStamped", twists),
        "/uav/mavros/setpoint_raw/target_attitude": ("mavros_msgs/msg/AttitudeTarget", reported),
        "/uav/mavros/setpoint_raw/attitude": ("mavros_msgs/msg/AttitudeTarget", sent),
        "/uav/mavros/state": ("mavros_msgs/msg/State", modes),
        "/uav/mavros/extended_state": ("mavros_msgs/msg/ExtendedState", [(start, cdr(*header(start), ("B", 0, 2)))]),
    }
