"""The state and its tangent space. Functions take one state, (13,), or many, (N, 13).

A state is position, orientation (x y z w, body to world), world velocity and body rates, in SI units.
The world is east-north-up and the body forward-left-up. An error has 12 entries: position, attitude
(a rotation vector in the reference's body frame), velocity and rates.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import (
    Quaternion,
    attitude_error,
    conjugate,
    multiply,
    retract_attitude,
    rotation_vector,
    to_body,
)

GRAVITY_M_S2 = 9.81

STATE_NAMES = ("px", "py", "pz", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "wx", "wy", "wz")
ERROR_NAMES = ("px", "py", "pz", "roll", "pitch", "yaw", "vx", "vy", "vz", "wx", "wy", "wz")
COMMAND_NAMES = ("thrust", "wx", "wy", "wz")
COMMAND_PERIOD_S = 0.01

POSITION = slice(0, 3)
ORIENTATION = slice(3, 7)
VELOCITY = slice(7, 10)
RATES = slice(10, 13)
PX, PY, PZ, QX, QY, QZ, QW, VX, VY, VZ, WX, WY, WZ = range(len(STATE_NAMES))
MAX_STATE_NORM = 1e8  # A longer state is garbage, and would overflow.


def at_rest(position: ArrayLike, heading: float = 0.0) -> Array:
    """A level, motionless state. `heading` is in radians, anticlockwise from east."""
    state = np.zeros(13)
    state[POSITION] = position
    state[ORIENTATION] = 0.0, 0.0, np.sin(heading / 2), np.cos(heading / 2)
    return state


def heading(states: Array) -> Array:
    """The turn about the vertical that is left when the tilt is taken out. Undefined only when exactly inverted."""
    return np.asarray(np.angle((states[..., QW] + 1j * states[..., QZ]) ** 2))


def body_velocity(states: Array) -> Array:
    """Velocity relative to the ground in the body frame (forward, left, up), in m/s."""
    return np.array(to_body(states[..., ORIENTATION].T, states[..., VELOCITY].T)).T


def body_rates(orientations: Array, slopes: Array) -> Array:
    """The rates, (N, 3), at which quaternions, (N, 4), turn, given their derivatives in time."""
    return np.array(multiply(conjugate(orientations.T), 2 * slopes.T)[:3]).T


def state_error(states: Array, references: Array) -> Array:
    """The error of `states` from `references`, (..., 12). The signs of the quaternions do not matter."""
    turn = np.array(rotation_vector(attitude_error(states[..., ORIENTATION].T, references[..., ORIENTATION].T))).T
    plain = states - references
    return np.concatenate([plain[..., POSITION], turn, plain[..., VX:]], axis=-1)


def retract(states: Array, errors: Array) -> Array:
    """The states that lie small `errors`, (..., 12), from `states`. It undoes `state_error`, to second order."""
    turned = np.array(retract_attitude(states[..., ORIENTATION].T, errors[..., 3:6].T)).T
    return np.concatenate([states[..., POSITION] + errors[..., :3], turned, states[..., VX:] + errors[..., 6:]], -1)


def unwrap_quaternions(quaternions: Array) -> Array:
    """The same rotations, (N, 4), normalised, and signed so that neighbours are close and can be interpolated."""
    flips = np.cumsum(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0)
    signs = np.r_[1.0, 1.0 - 2.0 * (flips % 2)]
    return np.asarray(quaternions * (signs / np.linalg.norm(quaternions, axis=1))[:, None])


def orientation_of(state: Any) -> Quaternion:
    """Of one state, as a tuple, which kernels keep in registers."""
    return (state[QX], state[QY], state[QZ], state[QW])


def set_orientation(state: Any, q: Quaternion) -> None:
    """Write `q` into one state, in place."""
    state[QX], state[QY], state[QZ], state[QW] = q


def tilt_cosine(state: Any) -> Any:
    """The upward part of the body's z axis: 1 if level, −1 if inverted. `state` is (13,), or (13, N)."""
    return 1 - 2 * (state[QX] ** 2 + state[QY] ** 2)


def is_usable(state: Sequence[float]) -> bool:
    """Whether a state is finite, of a sane size, and has a quaternion of about unit length."""
    return math.hypot(*state) < MAX_STATE_NORM and 0.5 < math.hypot(*state[ORIENTATION]) < 2
