"""Write a whole flight as a ROS 2 recording in MCAP: `odom`, and `applied_command` or other named `inputs`."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from lfd_ros.errors import LfdError
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.formats.ros import messages
from lfd_ros.flights.formats.ros.cdr import LITTLE_ENDIAN, ODOMETRY, STAMP, TWIST_STAMPED
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.flights.formats.ros.recording import (
    LANDED_RECORD,
    SETPOINT_TOPIC,
    Recording,
    typestore,
)
from lfd_ros.flights.formats.ros.series import NAMED_VALUES, OUR_TYPES
from lfd_ros.flights.origin import list_fliers
from lfd_ros.geometry.state import COMMAND_NAMES

BATCH_ROWS = 3000  # Rows are serialised this many at a time, to bound the memory.


def write_bag(flight: Flight, path: Path) -> None:
    """Times are kept to the nanosecond."""
    if (farthest := np.abs(flight.times).max()) >= 2**31 - 1:
        raise LfdError(f"{flight.name}: a ROS stamp cannot hold the time {farthest:g} s. Is it in seconds?")
    topics = ["odom"]
    if not np.isnan(flight.inputs).all():
        topics.append("applied_command" if flight.input_names == COMMAND_NAMES else "inputs")
    with Recording(path, flight.thrust_curve, flight.origin, flush_period_s=math.inf) as recording:
        for t, flier in flight.modes if list_fliers(flight) else ():
            recording.note_flier(t, flier)
        if flight.landed:
            recording.note(LANDED_RECORD, {repr(t): json.dumps(landed) for t, landed in flight.landed})
        _write_rows(recording, flight, topics)
        if flight.setpoints:
            _write_rows(recording, flight.setpoints, [SETPOINT_TOPIC])


def _write_rows(recording: Recording, flight: Flight, topics: list[str]) -> None:
    seconds = np.floor(flight.times)
    stamps = seconds.astype(np.int64) * NANOSECONDS + np.rint((flight.times - seconds) * NANOSECONDS).astype(np.int64)
    # A header's stamp may be negative, but the time of recording may not.
    received = stamps - min(0, int(stamps[0]))
    for first in range(0, len(flight), BATCH_ROWS):
        rows = slice(first, first + BATCH_ROWS)
        parts = [
            (topic, OUR_TYPES.get(topic, ODOMETRY.type_name), *_serialise(flight[rows], topic)) for topic in topics
        ]
        for row, (stamp, time) in enumerate(zip(stamps[rows].tolist(), received[rows].tolist(), strict=True)):
            packed = LITTLE_ENDIAN + STAMP.pack(*divmod(stamp, NANOSECONDS))
            for topic, type_name, head, doubles in parts:
                recording.write(topic, type_name, time, packed + head[len(packed) :] + doubles[row].tobytes())


def _serialise(flight: Flight, topic: str) -> tuple[bytes, Any]:
    """The bytes that each of a topic's messages starts with, and the doubles that each ends with."""
    if topic == "inputs":
        types, none, count = typestore().types, np.empty(0), len(flight.input_names)
        header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
        sample = types[NAMED_VALUES](header, list(flight.input_names), none, none, np.zeros(count))
        return bytes(typestore().serialize_cdr(sample, NAMED_VALUES))[: -8 * count], flight.inputs
    layout = TWIST_STAMPED if topic == "applied_command" else ODOMETRY
    filled = layout.blank(len(flight))
    if layout is ODOMETRY:
        messages.fill_odometry(filled, flight.states)
    else:
        messages.fill_twist(filled, flight.inputs)
    return layout.head, np.asarray(filled).view("<f8").reshape(len(flight), -1)
