"""Between our frames and an autopilot's: a north-east-down world, and a forward-right-down body.

Each of those conversions is its own inverse. As in `geometry.quaternion`, a component may be a number or an array.
"""

import math
from typing import Any

import numpy as np

from lfd_ros.geometry.quaternion import Quaternion, Vector

HALF_ROOT = math.sqrt(0.5)
# Of WGS 84.
EARTH_RADIUS_M = 6_378_137.0
EARTH_ECCENTRICITY_SQUARED = 6.69437999014e-3


def enu_ned(vector: Any) -> Vector:
    """A position or velocity: north-east-down to east-north-up, or back."""
    return vector[1], vector[0], -vector[2]


def flu_frd(vector: Any) -> Vector:
    """Body rates: forward-right-down to forward-left-up, or back."""
    return vector[0], -vector[1], -vector[2]


def enu_ned_orientation(quaternion: Any) -> Quaternion:
    """An orientation (x y z w), with both the world and the body exchanged."""
    x, y, z, w = quaternion
    return HALF_ROOT * (x + y), HALF_ROOT * (x - y), HALF_ROOT * (w - z), HALF_ROOT * (w + z)


def from_wxyz(quaternion: Any) -> Quaternion:
    """A quaternion (x y z w) from one that has its scalar first."""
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


def flu_frd_command(command: Any) -> tuple[Any, Any, Any, Any]:
    """Thrust or throttle, which is upwards in both, and then the rates."""
    return (command[0], *flu_frd(command[1:]))


def convert_channel(channel: str, components: Any) -> tuple[Any, ...]:
    """A channel of the state, or the `command`, in the other frames."""
    conversions = {"orientation": enu_ned_orientation, "rates": flu_frd, "command": flu_frd_command}
    return conversions.get(channel, enu_ned)(components)


def convert_y_up(channel: str, components: Any) -> tuple[Any, ...]:
    """As `convert_channel`, from a world and a body whose y is up, as in motion capture. x stays as it is."""
    if channel == "command":
        return (components[0], *convert_y_up("rates", components[1:]))
    return (components[0], -components[2], components[1], *components[3:])


def from_geodetic(place: Any, origin: Any) -> Vector:
    """East, north and up from `origin`, in m. Both are latitude and longitude in degrees, and altitude in m."""
    latitude = math.radians(origin[0])
    flattening = 1 - EARTH_ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    across = EARTH_RADIUS_M / math.sqrt(flattening)
    along = across * (1 - EARTH_ECCENTRICITY_SQUARED) / flattening
    east = np.radians((place[1] - origin[1] + 180) % 360 - 180) * (across + origin[2]) * np.cos(np.radians(place[0]))
    # A parallel bends towards the pole.
    north = np.radians(place[0] - origin[0]) * (along + origin[2]) + east**2 * math.tan(latitude) / (2 * across)
    return east, north, place[2] - origin[2]
