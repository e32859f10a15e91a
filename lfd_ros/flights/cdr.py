"""Many messages at once, to and from CDR, for types that are a header, perhaps more strings, and then only doubles.

The messages are a NumPy record array with the fields of the ROS type.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

LITTLE_ENDIAN = b"\0\1\0\0"
STAMP = struct.Struct("<iI")
STRING_LENGTH = struct.Struct("<I")

_VECTOR = [(axis, "<f8") for axis in "xyz"]
_POSE = [("position", _VECTOR), ("orientation", [*_VECTOR, ("w", "<f8")])]
_TWIST = [("linear", _VECTOR), ("angular", _VECTOR)]
_COVARIANCE = ("covariance", "<f8", 36)


@dataclass(frozen=True)
class Layout:
    type_name: str
    frames: tuple[str, ...]
    """The strings after the stamp, as we write them."""
    doubles: np.dtype[Any]

    def blank(self, count: int) -> Any:
        return np.zeros(count, self.doubles).view(np.recarray)

    def encode(self, stamps: Sequence[tuple[int, int]], messages: Any) -> list[bytes]:
        frames = b""
        for frame in self.frames:
            frames += bytes(-len(frames) % 4) + STRING_LENGTH.pack(len(frame) + 1) + frame.encode() + b"\0"
        frames += bytes(-len(frames) % 8)
        bodies = messages.view(np.ndarray).view(f"V{self.doubles.itemsize}").tolist()
        return [LITTLE_ENDIAN + STAMP.pack(*stamp) + frames + body for stamp, body in zip(stamps, bodies, strict=True)]

    def decode(self, serialised: Sequence[bytes]) -> Any:
        """Raises ValueError or struct.error if a message is too short."""
        bodies = []
        for data in serialised:
            # Alignment counts from the end of the four bytes that name the encoding.
            end = STAMP.size
            for _ in self.frames:
                end += -end % 4
                end += 4 + STRING_LENGTH.unpack_from(data, 4 + end)[0]
            start = 4 + end + -end % 8
            bodies.append(data[start : start + self.doubles.itemsize])
        return np.frombuffer(b"".join(bodies), self.doubles, len(serialised)).view(np.recarray)


ODOMETRY = Layout(
    "nav_msgs/msg/Odometry",
    ("odom", "base_link"),
    np.dtype([("pose", [("pose", _POSE), _COVARIANCE]), ("twist", [("twist", _TWIST), _COVARIANCE])]),
)
TWIST_STAMPED = Layout("geometry_msgs/msg/TwistStamped", ("base_link",), np.dtype([("twist", _TWIST)]))
