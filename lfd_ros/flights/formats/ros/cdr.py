"""Many messages at once, to and from their bytes, for types that are a header, perhaps more strings, and then doubles.

The messages are a NumPy record array with the fields of the ROS type. ROS 2 sends them as CDR; ROS 1 has its own form.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

LITTLE_ENDIAN = b"\0\1\0\0"
STAMP = struct.Struct("<iI")
"""It follows four bytes: the name of the encoding in CDR, and a sequence number in ROS 1."""
STRING_LENGTH = struct.Struct("<I")

_VECTOR = [(axis, "<f8") for axis in "xyz"]
_QUATERNION = [*_VECTOR, ("w", "<f8")]
_POSE = [("position", _VECTOR), ("orientation", _QUATERNION)]
_TWIST = [("linear", _VECTOR), ("angular", _VECTOR)]
_COVARIANCE = ("covariance", "<f8", 36)


@dataclass(frozen=True)
class Layout:
    """Where the doubles of one message type lie in its bytes."""

    type_name: str
    frames: tuple[str, ...]
    """The strings after the stamp, as we write them."""
    doubles: np.dtype[Any]

    def blank(self, count: int) -> Any:
        return np.zeros(count, self.doubles).view(np.recarray)

    @property
    def head(self) -> bytes:
        """All that comes before the doubles in CDR, with a stamp of zero."""
        frames = b""
        for frame in self.frames:
            frames += bytes(-len(frames) % 4) + STRING_LENGTH.pack(len(frame) + 1) + frame.encode() + b"\0"
        return LITTLE_ENDIAN + bytes(STAMP.size) + frames + bytes(-len(frames) % 8)

    def decode(self, serialised: Sequence[bytes], aligned: bool = True) -> Any:
        """ROS 1 is not `aligned`. Raises ValueError or struct.error if a message is too short."""
        bodies = []
        for data in serialised:
            # Alignment counts from the end of the four bytes that name the encoding.
            end = STAMP.size
            for _ in self.frames:
                end += -end % 4 * aligned
                end += 4 + STRING_LENGTH.unpack_from(data, 4 + end)[0]
            start = 4 + end + -end % 8 * aligned
            bodies.append(data[start : start + self.doubles.itemsize])
        return np.frombuffer(b"".join(bodies), self.doubles, len(serialised)).view(np.recarray)


ODOMETRY = Layout(
    "nav_msgs/msg/Odometry",
    ("odom", "base_link"),
    np.dtype([("pose", [("pose", _POSE), _COVARIANCE]), ("twist", [("twist", _TWIST), _COVARIANCE])]),
)
TWIST_STAMPED = Layout("geometry_msgs/msg/TwistStamped", ("base_link",), np.dtype([("twist", _TWIST)]))
POSE_STAMPED = Layout("geometry_msgs/msg/PoseStamped", ("odom",), np.dtype([("pose", _POSE)]))
POSE_WITH_COVARIANCE = Layout(
    "geometry_msgs/msg/PoseWithCovarianceStamped", ("odom",), np.dtype([("pose", [("pose", _POSE), _COVARIANCE])])
)
TRANSFORM_STAMPED = Layout(
    "geometry_msgs/msg/TransformStamped",
    ("odom", "base_link"),
    np.dtype([("transform", [("translation", _VECTOR), ("rotation", _QUATERNION)])]),
)
IMU = Layout(
    "sensor_msgs/msg/Imu",
    ("base_link",),
    np.dtype([("orientation", _QUATERNION), ("orientation_covariance", "<f8", 9), ("angular_velocity", _VECTOR)]),
)
LAYOUTS = {
    layout.type_name: layout
    for layout in (ODOMETRY, TWIST_STAMPED, POSE_STAMPED, POSE_WITH_COVARIANCE, TRANSFORM_STAMPED, IMU)
}
