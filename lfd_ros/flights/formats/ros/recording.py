"""Writes ROS 2 recordings in MCAP files, as a stream of serialised messages."""

from __future__ import annotations

import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.vehicle.thrust_curve import ThrustCurve

FLUSH_PERIOD_S = 0.5  # On the wall's clock or the stamps', whichever runs faster.

CHANNEL_METADATA = {"offered_qos_profiles": ""}
CURVE_RECORD = "thrust_curve"
ORIGIN_RECORD = "origin"
FLIERS_RECORD = "flown_by"  # It has a key for each time at which the flier changed.
LANDED_RECORD = "landed"  # And this one for each at which the autopilot landed or took off.
SETPOINT_TOPIC = "controller/setpoint"


class Topic(NamedTuple):
    """A topic of a bag, and how its messages are encoded."""

    name: str
    type_name: str
    encoding: str
    definition: str = ""
    """Of the type, as in a .msg file, if the bag holds that."""


@cache
def typestore() -> Typestore:
    """The standard message types. Those that we record are the same in every ROS 2 release."""
    return get_typestore(Stores.ROS2_HUMBLE)


def definition(type_name: str) -> bytes:
    """The text of a standard type's .msg file, with those of its fields."""
    return typestore().generate_msgdef(type_name, ros_version=2)[0].encode()


def curve_record(curve: ThrustCurve) -> dict[str, str]:
    """The thrust curve as the metadata of an MCAP file."""
    return {key: " ".join(map(repr, points)) for key, points in curve.model_dump().items()}


class Recording:
    """Streams messages to a new file. If the process dies or the disk fills, all but the last second can be read."""

    def __init__(
        self,
        path: str | Path,
        thrust_curve: ThrustCurve | None = None,
        origin: str = "unknown",
        flush_period_s: float = FLUSH_PERIOD_S,
    ) -> None:
        """`thrust_curve` is the one by which the commands to be recorded come from an autopilot's throttle."""
        self.path, self._flush_period = Path(path), flush_period_s
        self._types = typestore()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._file = self.path.open("xb")
        except FileExistsError:
            raise LfdError(f"{path} exists, and a recording never replaces a file") from None
        self._channels: dict[tuple[str, str], int] = {}
        self._flushed_at, self._flushed_stamp = time.monotonic(), 0
        self._writer = cast(Any, Writer(self._file))  # Its flush and finish have no types.
        self._writer.start(profile="ros2")
        try:
            if thrust_curve:
                self._writer.add_metadata(CURVE_RECORD, curve_record(thrust_curve))
            self._writer.add_metadata(ORIGIN_RECORD, {ORIGIN_RECORD: origin})
            self._writer.flush()
        except OSError as error:
            raise self._abandoned(error) from error

    def note_flier(self, t: float, flier: str) -> None:
        """From the time `t` on, in s, this one of `FLIERS` flies."""
        self.note(FLIERS_RECORD, {repr(t): flier})

    def note(self, record: str, entries: dict[str, str]) -> None:
        """Add a record of metadata."""
        try:
            self._writer.add_metadata(record, entries)
        except OSError as error:
            raise self._abandoned(error) from error

    def write(self, topic: str, type_name: str, stamp_ns: int, cdr_bytes: bytes) -> None:
        """Add a message of a standard type, such as "nav_msgs/msg/Odometry"."""
        if self._file.closed:
            raise LfdError(f"the recording {self.path} is closed")
        if stamp_ns < 0:
            raise LfdError(f"{self.path}: cannot record {topic} at a negative time, {stamp_ns} ns")
        key = (f"/{topic.lstrip('/')}", type_name)
        now = time.monotonic()
        try:
            if key not in self._channels:
                self._channels[key] = self._register(*key)
            self._writer.add_message(self._channels[key], stamp_ns, cdr_bytes, stamp_ns)
            if max(now - self._flushed_at, (stamp_ns - self._flushed_stamp) / NANOSECONDS) >= self._flush_period:
                self._writer.flush()
                self._flushed_at, self._flushed_stamp = now, stamp_ns
        except OSError as error:
            raise self._abandoned(error) from error

    def close(self) -> None:
        """Write the index. Closing again, or after a failure, does nothing."""
        if not self._file.closed:
            try:
                self._writer.finish()
                self._file.close()
            except OSError as error:
                raise self._abandoned(error) from error

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _register(self, topic: str, type_name: str) -> int:
        if type_name not in self._types.types:
            raise LfdError(f"cannot record {topic}: {type_name!r} is not a standard type like nav_msgs/msg/Odometry")
        schema = self._writer.register_schema(type_name, "ros2msg", definition(type_name))
        return int(self._writer.register_channel(topic, "cdr", schema, CHANNEL_METADATA))

    def _abandoned(self, error: OSError) -> LfdError:
        """Stop for good: anything written after half a record would hide where the file was cut."""
        with suppress(OSError):
            self._file.close()
        return LfdError(f"the recording {self.path} stopped: {error.strerror}")
