"""The messages of one topic of a bag, as columns of numbers."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import TypesysError
from rosbags.typesys.store import Typestore

from lfd_ros.arrays import Array
from lfd_ros.errors import LfdError
from lfd_ros.flights.damage import MAX_DAMAGED_SHARE, UNREADABLE, at_times, limit_damage
from lfd_ros.flights.formats.ros.cdr import LAYOUTS, LITTLE_ENDIAN, ODOMETRY, STAMP, TWIST_STAMPED
from lfd_ros.flights.formats.ros.definitions import find_types, make_flat_layout
from lfd_ros.flights.formats.ros.messages import NANOSECONDS
from lfd_ros.flights.formats.ros.recording import Topic
from lfd_ros.flights.formats.streams import Stream

# The one standard type that holds stamped numbers with names. Inputs that are not the command go in its `effort`.
NAMED_VALUES = "sensor_msgs/msg/JointState"
OUR_TYPES = {"odom": ODOMETRY.type_name, "applied_command": TWIST_STAMPED.type_name, "inputs": NAMED_VALUES}
# Messages are converted this many at a time, to bound the memory that their bytes take.
BATCH_MESSAGES = 10_000
BAD_MESSAGE = (ValueError, KeyError, IndexError, AssertionError, MemoryError, struct.error, SerdeError, TypesysError)


class Series:
    """Gathers one topic's serialised messages, and decodes the chosen fields."""

    def __init__(self, path: Path, topic: Topic, definitions: Mapping[str, str]) -> None:
        """`definitions` are the user's, by type."""
        self.path, self.topic, self._definitions = path, topic, definitions
        self.fields: list[str] = []
        """Such as "pose.position.x" or "axes[2]". With none, the topic holds named values, which then set them."""
        self.texts: list[str] = []
        """The field `mode` holds text, and gives the index of its value here."""
        self.received: list[int] = []
        """The time of recording of each message that could be decoded, in ns."""
        self._waiting: list[tuple[int, bytes]] = []
        self._stamps: list[int] = []
        self._lost: list[int] = []
        self._batches: list[Array] = []

    def has(self, field: str) -> bool:
        """Whether the type has the first part of such a field."""
        if layout := LAYOUTS.get(self.topic.type_name):
            return _split(field)[0] in ("header", *(layout.doubles.names or ()))
        return _split(field)[0] in dict(self._types.fielddefs[self.topic.type_name][1])

    def add(self, received_ns: int, data: bytes) -> None:
        if len(self._waiting) == BATCH_MESSAGES:
            self._decode_waiting()
        self._waiting.append((received_ns, data))

    @cached_property
    def stream(self) -> Stream:
        """All the fields, at their headers' stamps or, if those are absent or never set, at the times of recording."""
        self._decode_waiting()
        refusal = f"{self.path}: a message on {self.topic.name} is not a {self.topic.type_name} in little-endian CDR"
        if not self.received:
            raise LfdError(refusal)
        stamps = self._stamps if any(self._stamps) or len(self._stamps) == 1 else self.received
        times = np.array([stamp / NANOSECONDS for stamp in stamps])
        values, self._batches = np.concatenate(self._batches), []
        damage = at_times(UNREADABLE, np.interp(self._lost, self.received, times) if self._lost else ())
        # One bad message is damage, however slow its topic is.
        damage = limit_damage(damage, max(len(self._lost) + len(times), round(1 / MAX_DAMAGED_SHARE)), refusal)
        return Stream(self.topic.name, times, values, is_stamped_on_arrival=True, damage=damage)

    def columns(self, fields: Sequence[str]) -> Array:
        return self.stream.values[:, [self.fields.index(field) for field in fields]]

    def _decode_waiting(self) -> None:
        batch, self._waiting = self._waiting, []
        self._decode_or_skip(batch)

    def _decode_or_skip(self, batch: list[tuple[int, bytes]]) -> None:
        """Halving a batch that fails finds its few bad messages quickly."""
        received, serialised = zip(*batch, strict=True)
        try:
            values = self._decode(serialised)
            stamps = [STAMP.unpack_from(data, 4) for data in serialised] if self._has_header else []
        except LfdError:
            raise
        except BAD_MESSAGE:
            if len(batch) == 1:
                self._lost += received
            else:
                self._decode_or_skip(batch[: len(batch) // 2])
                self._decode_or_skip(batch[len(batch) // 2 :])
        else:
            self._batches.append(values)
            self.received += received
            self._stamps += [seconds * NANOSECONDS + nanoseconds for seconds, nanoseconds in stamps]

    def _decode(self, serialised: Sequence[bytes]) -> Array:
        type_name, is_cdr = self.topic.type_name, self.topic.encoding != "ros1"
        if is_cdr and not all(data.startswith(LITTLE_ENDIAN[:2]) for data in serialised):
            raise ValueError
        if layout := LAYOUTS.get(type_name):
            messages = layout.decode(serialised, aligned=is_cdr)
        elif (flat := self._flat_layout) is not None:
            start = len(LITTLE_ENDIAN) * is_cdr
            bodies = b"".join(data[start : start + flat.itemsize] for data in serialised)
            messages = np.frombuffer(bodies, flat, len(serialised))
        else:
            deserialise = self._types.deserialize_cdr if is_cdr else self._types.deserialize_ros1
            return np.array([self._row(deserialise(data, type_name)) for data in serialised], dtype=float)
        return np.column_stack([self._field(messages, field) for field in self.fields]).astype(float)

    @cached_property
    def _types(self) -> Typestore:
        if (types := find_types(self.topic, self._definitions)) is None:
            raise LfdError(
                f"{self.path} does not hold the definition of {self.topic.type_name}, on {self.topic.name}. "
                "Name its .msg file in a map, as definitions: [PATH]"
            )
        return types

    @cached_property
    def _flat_layout(self) -> np.dtype[Any] | None:
        return make_flat_layout(self._types, self.topic.type_name, self.topic.encoding != "ros1")

    @cached_property
    def _has_header(self) -> bool:
        type_name = self.topic.type_name
        return type_name in LAYOUTS or self._types.fielddefs[type_name][1][0][0] == "header"

    @cached_property
    def _is_named(self) -> bool:
        return not self.fields

    def _row(self, message: Any) -> list[Any]:
        if not self._is_named:
            return [self._field(message, field) for field in self.fields]
        self.fields = self.fields or list(message.name)
        values = dict(zip(message.name, message.effort, strict=True))
        return [values[name] for name in self.fields]

    def _field(self, message: Any, field: str) -> Any:
        """A number of a message, or a column of a record array of messages."""
        many, value = isinstance(message, np.ndarray), message
        try:
            for step in _split(field):
                if isinstance(step, int):
                    value = value[:, step] if many else value[step]
                else:
                    value = value[step] if many else getattr(value, step)
            if isinstance(value, str) and field == "mode":
                self.texts += [value] * (value not in self.texts)
                return self.texts.index(value)
            if hasattr(value, "nanosec"):
                return value.sec + value.nanosec / NANOSECONDS
            if isinstance(value, int | float) or (np.ndim(value) == many and np.asarray(value).dtype.kind in "fiub"):
                return value
        except (AttributeError, IndexError, TypeError, ValueError):
            pass
        raise LfdError(f"{self.path}: {self.topic.name} ({self.topic.type_name}) has no number called {field}")


@cache
def _split(field: str) -> tuple[Any, ...]:
    return tuple(int(step) if step.isdigit() else step for step in re.findall(r"\w+", field)) or ("",)
