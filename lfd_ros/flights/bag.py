"""A flight as a ROS 2 recording: `odom`, and `applied_command` or other named `inputs`."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rosbags.serde import SerdeError

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights import messages
from lfd_ros.flights.cdr import LITTLE_ENDIAN, ODOMETRY, STAMP, TWIST_STAMPED
from lfd_ros.flights.cleaning import cleaned, distinct_rows
from lfd_ros.flights.flight import Flight
from lfd_ros.flights.messages import NANOSECONDS
from lfd_ros.flights.recording import Recording, Topic, read_messages, typestore
from lfd_ros.flights.sampling import held_means
from lfd_ros.geometry.state import COMMAND_NAMES

# The one standard type that holds stamped numbers with names. Inputs that are not the command go in its `effort`.
NAMED_VALUES = "sensor_msgs/msg/JointState"
TYPES = {"odom": ODOMETRY.type_name, "applied_command": TWIST_STAMPED.type_name, "inputs": NAMED_VALUES}
# Messages are converted this many at a time, to bound the memory that their bytes take.
BATCH = 10_000


class Stamp(NamedTuple):
    sec: int
    nanosec: int


@dataclass
class Series:
    """The messages of one topic, as rows of numbers."""

    path: Path
    topic: Topic
    names: tuple[str, ...] = COMMAND_NAMES
    waiting: list[bytes] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    batches: list[Array] = field(default_factory=list)

    def add(self, data: bytes) -> None:
        if len(self.waiting) == BATCH:
            self._decode()
        self.waiting.append(data)

    def finish(self) -> tuple[Array, Array]:
        """The stamps, and the rows."""
        self._decode()
        return np.array(self.times), np.concatenate(self.batches)

    def place(self, row: int) -> str:
        return f"{self.path}, message {row + 1} on {self.topic.name}"

    def _decode(self) -> None:
        batch, self.waiting = self.waiting, []
        if self.topic.encoding != "cdr" or not all(data.startswith(LITTLE_ENDIAN[:2]) for data in batch):
            raise LfdError(f"{self.path}: the messages on {self.topic.name} are not in little-endian CDR")
        try:
            self.times += [messages.stamp_seconds(Stamp(*STAMP.unpack_from(data, 4))) for data in batch]
            self.batches.append(self._rows(batch))
        except (ValueError, struct.error, SerdeError):
            raise LfdError(f"{self.path}: a message on {self.topic.name} is not a {self.topic.type_name}") from None

    def _rows(self, batch: list[bytes]) -> Array:
        if self.topic.type_name == ODOMETRY.type_name:
            return messages.state_from_odometry(ODOMETRY.decode(batch))
        if self.topic.type_name == TWIST_STAMPED.type_name:
            return messages.command_from_twist(TWIST_STAMPED.decode(batch))
        named = [vars(typestore().deserialize_cdr(data, NAMED_VALUES)) for data in batch]
        if not self.batches:
            self.names = tuple(named[0]["name"])
        return np.array([[row["effort"][row["name"].index(name)] for name in self.names] for row in named])


def read_bag(path: Path) -> Flight:
    """One row for each `odom`, with the mean of the inputs from its stamp to the next one's."""
    found: dict[Topic, Series | None] = {}
    for topic, data in read_messages(path):
        if topic not in found:
            wanted = TYPES.get(topic.name.rpartition("/")[2]) == topic.type_name
            found[topic] = Series(path, topic) if wanted else None
        if series := found[topic]:
            series.add(data)
    by_name = {f"/{topic.name.lstrip('/')}": series for topic, series in found.items() if series}

    namespaces = [name.removesuffix("odom") for name in by_name if name.endswith("/odom")]
    if not namespaces:
        held = ", ".join(f"{topic.name} ({topic.type_name})" for topic in found) or "no messages"
        raise LfdError(f"{path} has no topic odom ({ODOMETRY.type_name}). It holds {held}")
    if len(namespaces) > 1:
        raise LfdError(f"{path} holds several vehicles: {', '.join(namespaces)}. Record one namespace in each file.")
    odom = by_name[f"{namespaces[0]}odom"]
    times, states = odom.finish()
    flight = cleaned(Flight(times, states, np.empty((len(times), 0)), (), path.name), odom.place)

    source = by_name.get(f"{namespaces[0]}applied_command") or by_name.get(f"{namespaces[0]}inputs")
    if source is None:
        return flight
    times, values = source.finish()
    rows = distinct_rows(times, values, source.place)
    inputs = held_means(times[rows], values[rows], flight.times)
    if np.isnan(inputs).all() and not np.isnan(values).all():
        raise LfdError(
            f"{path}: {source.topic.name} is stamped from {times[0]} to {times[-1]} s, but {odom.topic.name} "
            f"from {flight.times[0]} to {flight.times[-1]} s. They must use one clock."
        )
    return Flight(flight.times, flight.states, inputs, source.names, flight.name)


def write_bag(flight: Flight, path: Path) -> None:
    """Times are kept to the nanosecond."""
    if (farthest := np.abs(flight.times).max()) >= 2**31 - 1:
        raise LfdError(f"{flight.name}: a ROS stamp cannot hold the time {farthest:g} s. Is it in seconds?")
    seconds = np.floor(flight.times)
    stamps = seconds.astype(np.int64) * NANOSECONDS + np.rint((flight.times - seconds) * NANOSECONDS).astype(np.int64)
    # A header's stamp may be negative, but the time of recording may not.
    start = min(0, int(stamps[0]))
    with Recording(path) as recording:
        for first in range(0, len(flight), BATCH):
            batch = stamps[first : first + BATCH].tolist()
            topics = dict(_serialised(flight[first : first + BATCH], [divmod(stamp, NANOSECONDS) for stamp in batch]))
            if np.isnan(flight.inputs).all():
                topics = {"odom": topics["odom"]}
            for row, stamp in enumerate(batch):
                for topic, serialised in topics.items():
                    recording.write(topic, TYPES[topic], stamp - start, serialised[row])


def _serialised(flight: Flight, stamps: list[tuple[int, int]]) -> Iterator[tuple[str, list[bytes]]]:
    odometry = ODOMETRY.blank(len(flight))
    messages.fill_odometry(odometry, flight.states)
    yield "odom", ODOMETRY.encode(stamps, odometry)
    if flight.input_names == COMMAND_NAMES:
        twists = TWIST_STAMPED.blank(len(flight))
        messages.fill_twist(twists, flight.inputs)
        yield "applied_command", TWIST_STAMPED.encode(stamps, twists)
    else:
        store, none = typestore(), np.empty(0)
        time, header, named = map(
            store.types.__getitem__, ("builtin_interfaces/msg/Time", "std_msgs/msg/Header", NAMED_VALUES)
        )
        rows = (
            named(header(time(*stamp), ""), list(flight.input_names), none, none, values)
            for stamp, values in zip(stamps, np.ascontiguousarray(flight.inputs, dtype=float), strict=True)
        )
        yield "inputs", [bytes(store.serialize_cdr(row, NAMED_VALUES)) for row in rows]
