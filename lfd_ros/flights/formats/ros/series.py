"""The messages of one topic of a bag, as columns of numbers."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.formats.ros.cdr import LAYOUTS, LITTLE_ENDIAN, ODOMETRY, STAMP, TWIST_STAMPED
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.flights.formats.ros.recording import Topic, typestore
from lfd_ros.flights.formats.streams import Stream

# The one standard type that holds stamped numbers with names. Inputs that are not the command go in its `effort`.
NAMED_VALUES = "sensor_msgs/msg/JointState"
OUR_TYPES = {"odom": ODOMETRY.type_name, "applied_command": TWIST_STAMPED.type_name, "inputs": NAMED_VALUES}
# Messages are converted this many at a time, to bound the memory that their bytes take.
BATCH_MESSAGES = 10_000


class Series:
    """Gathers one topic's serialised messages, and decodes the chosen fields."""

    def __init__(self, path: Path, topic: Topic, fields: Sequence[str]) -> None:
        """`fields` are such as "pose.position.x" or "axes[2]". With none, the topic holds named values."""
        self.path, self.topic, self.fields = path, topic, list(dict.fromkeys(fields))
        self._by_name = not fields
        self._waiting: list[bytes] = []
        self._received: list[int] = []
        self._stamps: list[int] = []
        self._batches: list[Array] = []

    def add(self, received_ns: int, data: bytes) -> None:
        if len(self._waiting) == BATCH_MESSAGES:
            self._decode()
        self._waiting.append(data)
        self._received.append(received_ns)

    @cached_property
    def stream(self) -> Stream:
        """All the fields, at their headers' stamps or, if those are absent or never set, at the times of recording."""
        self._decode()
        stamps = self._stamps if any(self._stamps) or len(self._stamps) == 1 else self._received
        times = np.array([stamp / NANOSECONDS for stamp in stamps])
        values, self._batches = np.concatenate(self._batches), []
        return Stream(self.topic.name, times, values).distinct(str(self.path))

    def columns(self, fields: Sequence[str]) -> Array:
        return self.stream.values[:, [self.fields.index(field) for field in fields]]

    def _decode(self) -> None:
        batch, self._waiting, topic = self._waiting, [], self.topic
        is_cdr = topic.encoding == "cdr" and all(data.startswith(LITTLE_ENDIAN[:2]) for data in batch)
        if not is_cdr and topic.encoding != "ros1":
            raise LfdError(f"{self.path}: the messages on {topic.name} are not in little-endian CDR")
        try:
            if layout := LAYOUTS.get(topic.type_name):
                messages = layout.decode(batch, aligned=is_cdr)
                self._batches.append(np.column_stack([self._field(messages, field) for field in self.fields]))
            else:
                deserialise = self._types.deserialize_cdr if is_cdr else self._types.deserialize_ros1
                self._batches.append(np.array([self._row(deserialise(data, topic.type_name)) for data in batch]))
            if layout or self._types.fielddefs[topic.type_name][1][0][0] == "header":
                stamps = (STAMP.unpack_from(data, 4) for data in batch)
                self._stamps += [seconds * NANOSECONDS + nanoseconds for seconds, nanoseconds in stamps]
        except LfdError:
            raise
        except (ValueError, KeyError, AssertionError, struct.error, SerdeError, TypesysError):
            raise LfdError(f"{self.path}: a message on {topic.name} is not a {topic.type_name}") from None

    @cached_property
    def _types(self) -> Typestore:
        if self.topic.definition:
            types = get_typestore(Stores.EMPTY)
            types.register(get_types_from_msg(self.topic.definition, self.topic.type_name))
            return types
        if self.topic.type_name not in typestore().types:
            raise LfdError(f"{self.path} does not hold the definition of {self.topic.type_name}, on {self.topic.name}")
        return typestore()

    def _row(self, message: Any) -> list[Any]:
        if not self._by_name:
            return [self._field(message, field) for field in self.fields]
        self.fields = self.fields or list(message.name)
        values = dict(zip(message.name, message.effort, strict=True))
        return [values[name] for name in self.fields]

    def _field(self, message: Any, field: str) -> Any:
        """A number of a message, or a column of a record array of messages."""
        many, value = isinstance(message, np.recarray), message
        try:
            for step in re.findall(r"\w+", field):
                value = np.asarray(value)[..., int(step)] if step.isdigit() else getattr(value, step)
            if np.ndim(value) == many and np.asarray(value).dtype.kind in "fiub":
                return np.asarray(value, dtype=float)
        except (AttributeError, IndexError):
            pass
        raise LfdError(f"{self.path}: {self.topic.name} ({self.topic.type_name}) has no number called {field}")
