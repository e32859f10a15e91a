"""The state and its tangent space. Functions take one state, (13,), or many, (N, 13).

A state is position, orientation (x y z w, body to world), world velocity and body rates, in SI units.
The world is east-north-up and the body forward-left-up. An error has 12 entries: position, attitude
(a rotation vector in the reference's body frame), velocity and rates.
"""

import numpy as np
from numpy.typing import ArrayLike

from lfd_ros.arrays import Array
from lfd_ros.geometry.quaternion import conjugate, multiply, to_body

GRAVITY = 9.81

STATE_NAMES = ("px", "py", "pz", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "wx", "wy", "wz")
ERROR_NAMES = ("px", "py", "pz", "roll", "pitch", "yaw", "vx", "vy", "vz", "wx", "wy", "wz")
COMMAND_NAMES = ("thrust", "wx", "wy", "wz")
COMMAND_PERIOD = 0.01

POSITION = slice(0, 3)
ORIENTATION = slice(3, 7)
VELOCITY = slice(7, 10)
RATES = slice(10, 13)


def at_rest(position: ArrayLike, heading: float = 0.0) -> Array:
    """A level, motionless state. `heading` is in radians, anticlockwise from east."""
    state = np.zeros(13)
    state[POSITION] = position
    state[ORIENTATION] = 0.0, 0.0, np.sin(heading / 2), np.cos(heading / 2)
    return state


def heading(states: Array) -> Array:
    """The turn about the vertical that is left when the tilt is taken out. Undefined only when exactly inverted."""
    return np.asarray(np.angle((states[..., 6] + 1j * states[..., 5]) ** 2))


def body_velocity(states: Array) -> Array:
    """Velocity relative to the ground in the body frame (forward, left, up), in m/s."""
    return np.array(to_body(states[..., ORIENTATION].T, states[..., VELOCITY].T)).T


def body_rates(orientations: Array, slopes: Array) -> Array:
    """The rates, (N, 3), at which quaternions, (N, 4), turn, given their derivatives in time."""
    return np.array(multiply(conjugate(orientations.T), 2 * slopes.T)[:3]).T


def difference(states: Array, references: Array) -> Array:
    """The error of `states` from `references`, (..., 12). The signs of the quaternions do not matter."""
    from scipy.spatial.transform import Rotation  # Slow to import, and reading a log does without it.

    turn = np.array(multiply(conjugate(references[..., ORIENTATION].T), states[..., ORIENTATION].T)).T
    plain = states - references
    return np.concatenate([plain[..., POSITION], Rotation.from_quat(turn).as_rotvec(), plain[..., 7:]], axis=-1)


def retract(states: Array, errors: Array) -> Array:
    """The states that lie small `errors`, (..., 12), from `states`. It undoes `difference`, to second order."""
    half_turn = (*errors[..., 3:6].T / 2, 1.0)
    turned = np.array(multiply(states[..., ORIENTATION].T, half_turn)).T
    turned /= np.linalg.norm(turned, axis=-1, keepdims=True)
    return np.concatenate([states[..., POSITION] + errors[..., :3], turned, states[..., 7:] + errors[..., 6:]], axis=-1)


def continuous(quaternions: Array) -> Array:
    """The same rotations, (N, 4), normalised, and signed so that neighbours are close and can be interpolated."""
    flips = np.cumsum(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0)
    signs = np.r_[1.0, 1.0 - 2.0 * (flips % 2)]
    return np.asarray(quaternions * (signs / np.linalg.norm(quaternions, axis=1))[:, None])
