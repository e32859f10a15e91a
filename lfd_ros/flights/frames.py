"""Between our frames and an autopilot's: a north-east-down world, and a forward-right-down body.

Each conversion is its own inverse. As in `geometry.quaternion`, a component may be a number or an array.
"""

import math
from typing import Any

import numpy as np

from lfd_ros.geometry.quaternion import Quaternion, Vector

HALF_ROOT = math.sqrt(0.5)


def other_world(vector: Any) -> Vector:
    """A position or velocity: north-east-down to east-north-up, or back."""
    return vector[1], vector[0], -vector[2]


def other_body(vector: Any) -> Vector:
    """Body rates: forward-right-down to forward-left-up, or back."""
    return vector[0], -vector[1], -vector[2]


def other_orientation(quaternion: Any) -> Quaternion:
    """An orientation (x y z w), with both the world and the body exchanged."""
    x, y, z, w = quaternion
    return HALF_ROOT * (x + y), HALF_ROOT * (x - y), HALF_ROOT * (w - z), HALF_ROOT * (w + z)


def from_wxyz(quaternion: Any) -> Quaternion:
    return quaternion[1], quaternion[2], quaternion[3], quaternion[0]


def from_euler(angles: Any) -> Quaternion:
    """The quaternion of roll, pitch and yaw in radians, in the frames that they are in."""
    halves = np.asarray(angles) / 2
    (cos_roll, cos_pitch, cos_yaw), (sin_roll, sin_pitch, sin_yaw) = np.cos(halves), np.sin(halves)
    return (
        sin_roll * cos_pitch * cos_yaw - cos_roll * sin_pitch * sin_yaw,
        cos_roll * sin_pitch * cos_yaw + sin_roll * cos_pitch * sin_yaw,
        cos_roll * cos_pitch * sin_yaw - sin_roll * sin_pitch * cos_yaw,
        cos_roll * cos_pitch * cos_yaw + sin_roll * sin_pitch * sin_yaw,
    )


def other_command(command: Any) -> tuple[Any, Any, Any, Any]:
    """Thrust or throttle, which is upwards in both, and then the rates."""
    return (command[0], *other_body(command[1:]))


def converted(channel: str, components: Any) -> tuple[Any, ...]:
    """A channel of the state, or the `command`, in the other frames."""
    conversions = {"orientation": other_orientation, "rates": other_body, "command": other_command}
    return conversions.get(channel, other_world)(components)
